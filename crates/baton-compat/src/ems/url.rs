//! EMS's URLs.

use super::words::Parsed;

/// One `tcp://HOST:PORT` or `ssl://HOST:PORT`. The host may be empty.
pub struct Endpoint<'a> {
    pub is_tls: bool,
    pub host: &'a str,
    pub port: u16,
}

impl<'a> Endpoint<'a> {
    /// The error does not repeat the URL, which may have a password.
    pub fn parse(text: &'a str) -> Parsed<Self> {
        let wrong = || "Invalid URL; expected tcp://HOST:PORT or ssl://HOST:PORT".to_owned();
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("tcp", text.trim()));
        let (is_tls, usual_port) = match scheme.to_ascii_lowercase().as_str() {
            "tcp" => (false, "7222"),
            "ssl" | "tls" => (true, "7243"),
            _ => return Err(wrong()),
        };
        let rest = rest.trim_end_matches('/');
        let (host, port) = match rest.rsplit_once(':') {
            Some(parts) if !rest.ends_with(']') => parts,
            _ if rest.bytes().all(|byte| byte.is_ascii_digit()) => ("", rest),
            _ => (rest, usual_port),
        };
        let is_sound = match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
            None => host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)),
        };
        let port = port.parse().ok().filter(|_| is_sound).ok_or_else(wrong)?;
        Ok(Self { is_tls, host, port })
    }
}

pub fn is_amqp(url: &str) -> bool {
    url.starts_with("amqp://") || url.starts_with("amqps://")
}

/// The same addresses as Baton's clients write them. An AMQP URL stays as it is.
pub fn amqp_url(url: &str) -> Parsed<String> {
    if is_amqp(url) {
        return Ok(url.to_owned());
    }
    let endpoints: Vec<_> = url.split(',').map(Endpoint::parse).collect::<Parsed<_>>()?;
    let (is_tls, mut addresses) = (endpoints.iter().any(|it| it.is_tls), Vec::new());
    if is_tls && !endpoints.iter().all(|it| it.is_tls) {
        return Err("Invalid URL; its addresses must be all tcp:// or all ssl://".to_owned());
    }
    for Endpoint { host, port, .. } in endpoints {
        let address = format!("{}:{port}", if host.is_empty() { "localhost" } else { host });
        if !addresses.contains(&address) {
            addresses.push(address);
        }
    }
    Ok(format!("amqp{}://{}", if is_tls { "s" } else { "" }, addresses.join(",")))
}
