//! `amqp://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...]`.
//!
//! No error here quotes the URL: in a malformed one, any part may be the password.

use std::fmt;
use std::net::Ipv6Addr;

use crate::{Error, ReasonCode, Result};

const DEFAULT_PORT: u16 = 5672;

#[derive(Clone, Debug, PartialEq)]
pub struct Url {
    pub credentials: Option<Credentials>,
    pub endpoints: Vec<Endpoint>,
}

#[derive(Clone, PartialEq)]
pub struct Credentials {
    pub user: String,
    pub password: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        if scheme.eq_ignore_ascii_case("amqps") {
            return Err(bad_url("this client does not support TLS (amqps://)"));
        } else if !scheme.eq_ignore_ascii_case("amqp") {
            return Err(bad_url("the URL does not start with amqp://"));
        }
        let (credentials, hosts) = match rest.rsplit_once('@') {
            Some((credentials, hosts)) => (Some(Credentials::parse(credentials)?), hosts),
            None => (None, rest),
        };
        let hosts = hosts.strip_suffix('/').unwrap_or(hosts);
        if hosts.contains(['/', '?', '#']) {
            return Err(bad_url("the URL has a path or options"));
        }
        let endpoints = hosts.split(',').map(Endpoint::parse).collect::<Result<_>>()?;
        Ok(Self { credentials, endpoints })
    }
}

impl Credentials {
    fn parse(text: &str) -> Result<Self> {
        let (user, password) = text.split_once(':').unwrap_or((text, ""));
        match (percent_decode(user), percent_decode(password)) {
            (Some(user), Some(password)) => Ok(Self { user, password }),
            _ => Err(bad_url("the URL's user or password has a bad % escape; write % as %25")),
        }
    }
}

impl Endpoint {
    fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (host, port) = match text.strip_prefix('[') {
            Some(rest) => (rest.split_once(']'))
                .filter(|(host, _)| host.parse::<Ipv6Addr>().is_ok())
                .ok_or_else(|| bad_url("the URL has a malformed IPv6 address"))?,
            None if text.matches(':').count() > 1 => {
                return Err(bad_url("an IPv6 address needs brackets, as in [::1]:5672"));
            }
            None => text.split_at(text.find(':').unwrap_or(text.len())),
        };
        if host.is_empty() {
            return Err(bad_url("the URL lacks a host"));
        }
        let port = match port {
            "" => DEFAULT_PORT,
            _ => (port.strip_prefix(':').and_then(|digits| digits.parse().ok()))
                .filter(|port| *port != 0)
                .ok_or_else(|| bad_url("the URL has a port that is not from 1 to 65535"))?,
        };
        Ok(Self { host: host.to_owned(), port })
    }
}

fn percent_decode(text: &str) -> Option<String> {
    let mut decoded = Vec::with_capacity(text.len());
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        decoded.push(if byte == b'%' { (digit()? * 16 + digit()?) as u8 } else { byte });
    }
    String::from_utf8(decoded).ok()
}

fn bad_url(cause: &str) -> Error {
    let remedy = "Use amqp://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...].";
    Error::invalid(ReasonCode::OPTIONS_ERROR, "", cause, remedy)
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("user", &self.user).finish_non_exhaustive()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_ports_and_escapes_are_read() {
        let url = Url::parse("amqp://a%20b:p%40s:s@one,[::1]:7,two:9/").unwrap();
        let endpoints: Vec<_> = url.endpoints.iter().map(Endpoint::to_string).collect();
        assert_eq!(endpoints, ["one:5672", "[::1]:7", "two:9"]);
        assert!(!format!("{url:?}").contains("p@s"));
        let Credentials { user, password } = url.credentials.unwrap();
        assert_eq!((&*user, &*password), ("a b", "p@s:s"));
    }

    #[test]
    fn errors_name_the_fault_and_never_the_password() {
        for (text, fault) in [
            ("u:secret@host", "amqp://"),
            ("amqps://u:secret@host", "TLS"),
            ("amqp://u:secret", "port"),
            ("amqp://u:secret%@host", "escape"),
            ("amqp://u:secret@", "host"),
            ("amqp://u:secret@host,", "host"),
            ("amqp://u:secret@::1", "brackets"),
            ("amqp://u:secret@[::1", "IPv6"),
            ("amqp://u:secret@host:0", "port"),
            ("amqp://u:secret@host/path", "path"),
        ] {
            let error = Url::parse(text).unwrap_err();
            assert!(error.refusal().cause.contains(fault), "{text}: {error}");
            assert!(!format!("{error:?}").contains("secret"));
        }
    }
}
