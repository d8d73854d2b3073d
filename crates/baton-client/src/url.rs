//! `amqp[s]://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...][?OPTION=VALUE&...]`.
//!
//! No error here quotes the URL: in a malformed one, any part may be the password.

use std::fmt;
use std::net::Ipv6Addr;

use crate::security::{OPTIONS, Security};
use crate::{Error, ReasonCode, Result};

const DEFAULT_PORT: u16 = 5672;
const DEFAULT_TLS_PORT: u16 = 5671;

#[derive(Clone, Debug, PartialEq)]
pub struct Url {
    pub is_tls: bool,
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
    /// The URL, and what its options set.
    pub fn parse(text: &str) -> Result<(Self, Security)> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let is_tls = scheme.eq_ignore_ascii_case("amqps");
        if !is_tls && !scheme.eq_ignore_ascii_case("amqp") {
            return Err(bad_url("the URL does not start with amqp:// or amqps://"));
        }
        let (credentials, rest) = match rest.rsplit_once('@') {
            Some((credentials, rest)) => (Some(Credentials::parse(credentials)?), rest),
            None => (None, rest),
        };
        let (hosts, options) = rest.split_once('?').unwrap_or((rest, ""));
        let hosts = hosts.strip_suffix('/').unwrap_or(hosts);
        if hosts.contains(['/', '#']) {
            return Err(bad_url("the URL has a path"));
        }
        let port = if is_tls { DEFAULT_TLS_PORT } else { DEFAULT_PORT };
        let endpoints = hosts.split(',').map(|host| Endpoint::parse(host, port));
        let endpoints = endpoints.collect::<Result<_>>()?;
        Ok((Self { is_tls, credentials, endpoints }, parse_options(options)?))
    }
}

fn parse_options(text: &str) -> Result<Security> {
    let mut security = Security::default();
    for option in text.split('&').filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let value = percent_decode(value)
            .ok_or_else(|| bad_url("an option of the URL has a bad % escape; write % as %25"))?;
        security.set(name, value).map_err(|cause| bad_url(&cause))?;
    }
    Ok(security)
}

impl Credentials {
    fn parse(text: &str) -> Result<Self> {
        // Otherwise the rest of that option would be taken for the host, and given the password.
        if OPTIONS.iter().any(|name| text.contains(&format!("?{name}="))) {
            return Err(bad_url("an option of the URL has an @; write it as %40"));
        }
        let (user, password) = text.split_once(':').unwrap_or((text, ""));
        match (percent_decode(user), percent_decode(password)) {
            (Some(user), Some(password)) => Ok(Self { user, password }),
            _ => Err(bad_url("the URL's user or password has a bad % escape; write % as %25")),
        }
    }
}

impl Endpoint {
    fn parse(text: &str, default_port: u16) -> Result<Self> {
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
            "" => default_port,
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
    let remedy = "Use amqp[s]://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...].";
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
        let (url, _) = Url::parse("amqp://a%20b:p%40s:s@one,[::1]:7,two:9/").unwrap();
        let endpoints: Vec<_> = url.endpoints.iter().map(Endpoint::to_string).collect();
        assert_eq!(endpoints, ["one:5672", "[::1]:7", "two:9"]);
        assert!(!format!("{url:?}").contains("p@s"));
        let Credentials { user, password } = url.credentials.unwrap();
        assert_eq!((&*user, &*password), ("a b", "p@s:s"));
    }

    #[test]
    fn tls_has_its_own_port_and_options() {
        let (url, security) = Url::parse("AMQPS://u:p?q@host/?ca=/a%26b.pem&channel=APP").unwrap();
        assert!(url.is_tls);
        assert_eq!(url.endpoints[0].to_string(), "host:5671");
        assert_eq!(url.credentials.unwrap().password, "p?q");
        assert_eq!(security.files.ca, Some("/a&b.pem".into()));
        assert_eq!(security.channel.as_deref(), Some("APP"));
    }

    #[test]
    fn errors_name_the_fault_and_never_the_password() {
        for (text, fault) in [
            ("u:secret@host", "amqp://"),
            ("amqps://u:secret@host?secret", "options other than"),
            ("amqps://u:secret@host?ca=", "no value"),
            ("amqps://u:secret@host?cert=me@example.pem", "%40"),
            ("amqp://u:secret@host?allow_plaintext_password=secret", "true or false"),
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
