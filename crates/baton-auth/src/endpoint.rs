//! Another server that a login depends on: where it is, how it is trusted, and how long it may take.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hyper::Uri;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio_rustls::TlsConnector;

use crate::config::Url;
use crate::identity::Failure;

const DEFAULT_TIMEOUT_SECONDS: u32 = 5;
const MAX_CALLS_AT_ONCE: usize = 32;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// A scheme, whose form with TLS ends in `s`, and the default ports of both.
pub struct Protocol {
    pub scheme: &'static str,
    pub port: u16,
    pub tls_port: u16,
}

pub struct Settings<'a> {
    pub url: &'a Url,
    /// Whether a connection that starts plain is upgraded.
    pub start_tls: bool,
    pub ca_file: Option<&'a Path>,
    pub allow_plaintext: bool,
    pub timeout_seconds: Option<u32>,
}

pub struct Endpoint {
    pub uri: Uri,
    /// The URL without its path and query, which may hold secrets.
    origin: String,
    host: String,
    port: u16,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    timeout: Duration,
    calls: Semaphore,
}

impl Endpoint {
    pub fn new(protocol: &Protocol, settings: &Settings) -> Result<Self, String> {
        let scheme = protocol.scheme;
        let malformed = || format!("expected a URL like {scheme}s://HOST:PORT");
        let uri: Uri = settings.url.0.parse().map_err(|_| malformed())?;
        let (given_scheme, authority) =
            uri.scheme_str().zip(uri.authority()).ok_or_else(malformed)?;
        if authority.as_str().contains('@') {
            return Err("the URL may not hold a user or a password".to_owned());
        }
        let (is_tls, default_port) = match given_scheme.strip_prefix(scheme) {
            Some("s") if settings.start_tls => return Err(format!("start_tls needs {scheme}://")),
            Some("s") => (true, protocol.tls_port),
            Some("") => (settings.start_tls, protocol.port),
            _ => return Err(malformed()),
        };
        let port = match authority.as_str() == authority.host() {
            true => default_port,
            false => authority.port_u16().ok_or_else(malformed)?,
        };
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        let name = ServerName::try_from(host.clone()).map_err(|_| malformed())?;
        let origin = format!("{given_scheme}://{authority}");
        if !is_tls && !is_loopback(&host) && !settings.allow_plaintext {
            return Err(format!(
                "{origin} is not encrypted; use {scheme}s://, or set allow_plaintext"
            ));
        }
        if !is_tls && settings.ca_file.is_some() {
            return Err(format!("ca_file is set, but {origin} does not use TLS"));
        }
        let timeout = match settings.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS) {
            0 => return Err("timeout_seconds must be at least 1".to_owned()),
            seconds => Duration::from_secs(seconds.into()),
        };
        let tls = if is_tls { Some((connector(settings.ca_file)?, name)) } else { None };
        Ok(Self { uri, origin, host, port, tls, timeout, calls: Semaphore::new(MAX_CALLS_AT_ONCE) })
    }

    /// Runs one conversation, within the limits on time and on calls at once.
    pub async fn call<T>(
        &self,
        talk: impl Future<Output = Result<T, String>>,
    ) -> Result<T, Failure> {
        let in_turn = async {
            let _place = self.calls.acquire().await;
            talk.await
        };
        let late = |_| Err(format!("no answer in {} s", self.timeout.as_secs()));
        let answer = tokio::time::timeout(self.timeout, in_turn).await.unwrap_or_else(late);
        answer.map_err(|problem| self.unavailable(&problem))
    }

    pub fn unavailable(&self, problem: &str) -> Failure {
        Failure::Unavailable(format!("{} failed: {problem}", self.origin))
    }

    pub async fn connect(&self) -> Result<Box<dyn Stream>, String> {
        let connected = TcpStream::connect((self.host.as_str(), self.port)).await;
        let socket = connected.and_then(|socket| socket.set_nodelay(true).map(|()| socket));
        Ok(Box::new(socket.map_err(|error| format!("cannot connect: {error}"))?))
    }

    /// Starts TLS, if this endpoint uses it.
    pub async fn secure(&self, stream: Box<dyn Stream>) -> Result<Box<dyn Stream>, String> {
        let Some((connector, name)) = &self.tls else { return Ok(stream) };
        let secured = connector.connect(name.clone(), stream).await;
        Ok(Box::new(secured.map_err(|error| format!("TLS: {error}"))?))
    }
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
}

fn connector(ca_file: Option<&Path>) -> Result<TlsConnector, String> {
    let certificates = match ca_file {
        Some(path) => CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        return Err(match ca_file {
            Some(path) => format!("{} holds no certificate in PEM form", path.display()),
            None => "this system trusts no certificate authority; set ca_file".to_owned(),
        });
    }
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds in seconds")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}
