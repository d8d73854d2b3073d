//! Where a Rendezvous daemon listens.

use std::fmt;

const DEFAULT_PORT: u16 = 7500;
const FORM: &str = "expected [tcp:][HOST:]PORT, as in tcp:localhost:7500";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DaemonAddress {
    pub host: String,
    pub port: u16,
}

impl Default for DaemonAddress {
    fn default() -> Self {
        Self { host: "localhost".to_owned(), port: DEFAULT_PORT }
    }
}

impl DaemonAddress {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let rest = match text.split_once(':') {
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("ssl") => {
                return Err("a secure daemon has no public protocol, so it is not supported".into());
            }
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("tcp") => rest,
            _ => text,
        };
        let (host, port) = match rest.rsplit_once(':') {
            Some(parts) if !rest.ends_with(']') => parts,
            _ if rest.bytes().all(|byte| byte.is_ascii_digit()) => ("", rest),
            _ => (rest, ""),
        };
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let fits = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let is_sound = match bracketed {
            Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
            None => host.chars().all(fits),
        };
        let port = if port.is_empty() { Some(DEFAULT_PORT) } else { port.parse().ok() };
        let port = port.filter(|port| *port != 0 && is_sound).ok_or(FORM)?;
        Ok(match bracketed.unwrap_or(host) {
            "" => Self { port, ..Self::default() },
            host => Self { host: host.to_owned(), port },
        })
    }
}

impl fmt::Display for DaemonAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        match host.contains(':') {
            true => write!(f, "tcp:[{host}]:{port}"),
            false => write!(f, "tcp:{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_may_be_left_out() {
        for (text, full) in [
            ("", "tcp:localhost:7500"),
            ("7474", "tcp:localhost:7474"),
            ("TCP:7474", "tcp:localhost:7474"),
            ("rv1", "tcp:rv1:7500"),
            ("rv1:7474", "tcp:rv1:7474"),
            ("tcp:10.0.0.1:1", "tcp:10.0.0.1:1"),
            ("[::1]", "tcp:[::1]:7500"),
        ] {
            let address = DaemonAddress::parse(text).unwrap();
            assert_eq!(address.to_string(), full);
            assert_eq!(DaemonAddress::parse(full), Ok(address));
        }
    }

    #[test]
    fn what_is_no_address_is_refused() {
        for text in ["rv1:70000", "0", "a b:1", "udp:rv1:1", "rv1:port", "[x]:1"] {
            assert_eq!(DaemonAddress::parse(text), Err(FORM.to_owned()), "{text}");
        }
        assert!(DaemonAddress::parse("ssl:rv1:7500").unwrap_err().contains("secure daemon"));
    }
}
