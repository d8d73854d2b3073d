//! Keeping web pages of other origins out. A browser lends them its credentials and its place in
//! the network, which under `--dev` is all that they need.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};

use super::Failure;

const FETCH_SITE: &str = "sec-fetch-site";

fn all(headers: &HeaderMap, name: &str) -> Vec<String> {
    let values = headers.get_all(name).into_iter();
    values.map(|it| String::from_utf8_lossy(it.as_bytes()).to_ascii_lowercase()).collect()
}

fn is_address(host: &str) -> bool {
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

/// `names` are those of `--http-host`.
pub fn check_host(
    headers: &HeaderMap,
    has_tls: bool,
    names: &[String],
) -> Result<Authority, Failure> {
    let hosts = all(headers, header::HOST.as_str());
    let authority = match &hosts[..] {
        [only] if !only.contains('@') => only.parse::<Authority>().ok(),
        _ => None,
    };
    let authority = authority.ok_or_else(|| Failure::bad("it needs one valid Host header"))?;
    let host = authority.host();
    let is_listed = names.iter().any(|name| name == host);
    // A page's own name may be made to resolve to this host, but no certificate here would have it.
    if !(has_tls || is_listed || is_address(host) || host == "localhost") {
        let cause = format!("this queue manager is not known as {host:.256}");
        return Err(Failure::of(StatusCode::FORBIDDEN, cause)
            .with_remedy("Use its address, or start it with --http-host and that name."));
    }
    Ok(authority)
}

pub fn check(headers: &HeaderMap, has_tls: bool, names: &[String]) -> Result<(), Failure> {
    let (authority, all) = (check_host(headers, has_tls, names)?, |name: &str| all(headers, name));
    // A listed name may be that of a proxy which speaks TLS.
    let may_be_proxy = names.iter().any(|name| name == authority.host() && !is_address(name));
    let schemes = [("https://", has_tls || may_be_proxy), ("http://", !has_tls)];
    let is_ours = |url: &String| {
        schemes.iter().filter(|(_, is_possible)| *is_possible).any(|(scheme, _)| {
            let rest = url.strip_prefix(scheme).and_then(|it| it.strip_prefix(authority.as_str()));
            rest.is_some_and(|path| path.is_empty() || path.starts_with('/'))
        })
    };
    let pages = [all(header::ORIGIN.as_str()), all(header::REFERER.as_str())].concat();
    // An image or a link comes without an Origin, and perhaps without a Referer.
    let is_own_site = all(FETCH_SITE).iter().all(|it| it == "same-origin" || it == "none");
    if is_own_site && pages.iter().all(is_ours) {
        return Ok(());
    }
    Err(Failure::of(StatusCode::FORBIDDEN, "the request comes from a web page on another origin")
        .with_remedy("Call the API from a program."))
}
