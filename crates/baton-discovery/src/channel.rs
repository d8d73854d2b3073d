//! A client channel, and the form that it has in `MQSERVER`.

use std::fmt;
use std::net::Ipv6Addr;

pub const DEFAULT_PORT: u16 = 1414;
pub const MAX_ADDRESSES: usize = 64;
const MAX_NAME_BYTES: usize = 255;
const FORM: &str = "expected CHANNEL/TCP/HOST(PORT)";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Channel {
    pub name: String,
    pub is_tls: bool,
    /// At least one, in the order in which to try them.
    pub addresses: Vec<Address>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Channel {
    /// Reads `CHANNEL/TCP/HOST(PORT)[,HOST(PORT)...]`.
    pub fn parse(text: &str) -> Result<Self, String> {
        // A channel's name may have slashes of its own.
        let mut parts = unquoted(text).rsplitn(3, '/').map(str::trim);
        let (Some(list), Some(transport), Some(name)) = (parts.next(), parts.next(), parts.next())
        else {
            return Err(FORM.to_owned());
        };
        if !transport.eq_ignore_ascii_case("TCP") {
            return Err(format!("{FORM}; no transport but TCP is supported"));
        }
        let addresses = unquoted(list).split(',').map(Address::parse);
        Self::new(name, false, addresses.collect::<Result<_, _>>()?)
    }

    pub(crate) fn new(name: &str, is_tls: bool, addresses: Vec<Address>) -> Result<Self, String> {
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(['\'', '"']) {
            Err(format!("a channel's name has 1 to {MAX_NAME_BYTES} bytes, and no quotes"))
        } else if !(1..=MAX_ADDRESSES).contains(&addresses.len()) {
            let count = addresses.len();
            Err(format!("channel {name} has {count} addresses, and needs 1 to {MAX_ADDRESSES}"))
        } else {
            Ok(Self { name: name.to_owned(), is_tls, addresses })
        }
    }
}

impl Address {
    fn parse(text: &str) -> Result<Self, String> {
        match text.trim().strip_suffix(')').and_then(|rest| rest.split_once('(')) {
            Some((host, port)) => Self::new(host, Some(port)),
            None => Self::new(text, None),
        }
    }

    pub(crate) fn new(host: &str, port: Option<&str>) -> Result<Self, String> {
        let host = host.trim();
        let host = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host);
        let is_name = (1..=MAX_NAME_BYTES).contains(&host.len())
            && host.chars().all(|c| c.is_alphanumeric() || ".-_".contains(c));
        if !is_name && host.parse::<Ipv6Addr>().is_err() {
            let hint = if host.contains(':') { "; a port is written as HOST(1414)" } else { "" };
            return Err(format!("`{host:.80}` is not a host{hint}"));
        }
        let port = port.map(str::trim).map_or(Ok(DEFAULT_PORT), |digits| {
            let port = digits.parse().ok().filter(|port| *port != 0);
            port.ok_or_else(|| format!("the port `{digits:.20}` is not from 1 to 65535"))
        })?;
        Ok(Self { host: host.to_owned(), port })
    }
}

/// The quotes that a shell needs around parentheses find their way into files and variables.
pub fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let within = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    within('"').or_else(|| within('\'')).map_or(text, str::trim)
}

/// As `MQSERVER` would have it, which cannot tell of TLS.
impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses = self.addresses.iter().map(|it| format!("{}({})", it.host, it.port));
        write!(f, "{}/TCP/{}", self.name, Vec::from_iter(addresses).join(","))
    }
}
