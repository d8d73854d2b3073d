//! A notice as JSON in one POST, on a connection of its own. Redirects are not followed.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::pin::pin;

use baton_tls::{ClientFiles, ClientSession, Connector, read_secret};
use bytes::{Bytes, BytesMut};
use http_body_util::Full;
use hyper::client::conn::http1;
use hyper::header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE, HOST, HeaderValue, USER_AGENT};
use hyper::{Request, Uri};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::net::TcpStream;

use super::off_thread;
use crate::config::anchor;
use crate::notice::Notice;

const CHUNK_BYTES: usize = 16 << 10;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    url: Option<String>,
    url_file: Option<PathBuf>,
    token_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
}

/// A URL's path may be a secret, so no message has it.
impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").finish_non_exhaustive()
    }
}

struct Target {
    uri: Uri,
    host: String,
    port: u16,
    authorization: Option<HeaderValue>,
    tls: Option<Connector>,
}

impl Webhook {
    pub fn check(&mut self, directory: &Path) -> Result<(), String> {
        let files = [&mut self.url_file, &mut self.token_file, &mut self.ca_file];
        anchor(directory, files.into_iter().flatten());
        self.target().map(drop)
    }

    /// Reads the files, so that new ones need no restart.
    fn target(&self) -> Result<Target, String> {
        let url = match (&self.url, &self.url_file) {
            (Some(url), None) => url.clone(),
            (None, Some(path)) => read_secret(path)?,
            _ => return Err("a webhook needs either `url` or `url_file`".to_owned()),
        };
        let malformed = || "expected a URL like https://HOST:PORT/PATH".to_owned();
        let uri: Uri = url.parse().map_err(|_| malformed())?;
        let (authority, is_tls) = match (uri.authority(), uri.scheme_str()) {
            (Some(authority), Some(scheme @ ("http" | "https"))) => (authority, scheme == "https"),
            _ => return Err(malformed()),
        };
        if authority.as_str().contains('@') {
            return Err("the URL may not hold a user or a password; use `token_file`".to_owned());
        }
        let port = match authority.as_str() == authority.host() {
            true if is_tls => 443,
            true => 80,
            false => authority.port_u16().ok_or_else(malformed)?,
        };
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        let is_loopback =
            host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.is_loopback());
        if !is_tls && (self.ca_file.is_some() || self.token_file.is_some() && !is_loopback) {
            return Err("`ca_file` and `token_file` need https://".to_owned());
        }
        let authorization = self.token_file.as_deref().map(bearer).transpose()?;
        let files = ClientFiles { ca: self.ca_file.clone(), ..ClientFiles::default() };
        let tls =
            is_tls.then(|| Connector::load(files)).transpose().map_err(|it| it.to_string())?;
        Ok(Target { uri, host, port, authorization, tls })
    }

    pub async fn send(&self, notice: &Notice) -> Result<(), String> {
        let settings = self.clone();
        let target = off_thread(move || settings.target()).await?;
        let request = target.request(notice)?;
        let Target { host, port, tls, .. } = target;
        let connected = TcpStream::connect((host.as_str(), port)).await;
        let mut socket =
            connected.map_err(|it| format!("cannot connect to {host}:{port}: {it}"))?;
        let Some(tls) = tls else { return post(socket, request).await };
        let session = tls.connect(&host, &mut socket).await.map_err(|error| error.to_string())?;
        let (ours, hypers) = tokio::io::duplex(CHUNK_BYTES);
        let mut posted = pin!(post(hypers, request));
        tokio::select! {
            outcome = &mut posted => outcome,
            // The answer may have come before the connection broke.
            carried = carry(session, socket, ours) => {
                posted.await.map_err(|problem| carried.err().unwrap_or(problem))
            }
        }
    }
}

fn bearer(path: &Path) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", read_secret(path)?))
        .map_err(|_| format!("{}: a token has no control characters", path.display()))?;
    value.set_sensitive(true);
    Ok(value)
}

impl Target {
    fn request(&self, notice: &Notice) -> Result<Request<Full<Bytes>>, String> {
        let query = self.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let mut request = Request::post(format!("{}{query}", self.uri.path()))
            .header(HOST, self.uri.authority().map_or("", |it| it.as_str()))
            .header(USER_AGENT, concat!("baton/", env!("CARGO_PKG_VERSION")))
            .header(CONTENT_TYPE, "application/json")
            .header(CONNECTION, "close");
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let body = serde_json::to_vec(notice).map_err(|error| error.to_string())?;
        request.body(Full::new(body.into())).map_err(|error| error.to_string())
    }
}

async fn post(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Full<Bytes>>,
) -> Result<(), String> {
    let (mut sender, connection) =
        http1::handshake(TokioIo::new(stream)).await.map_err(|error| error.to_string())?;
    let mut answer = pin!(sender.send_request(request));
    let response = tokio::select! {
        response = &mut answer => response,
        _ = connection => answer.await,
    };
    match response.map_err(|error| error.to_string())?.status() {
        status if status.is_success() => Ok(()),
        status => Err(format!("it answered {status}")),
    }
}

/// Encrypts what comes from `plain`, and decrypts into it, until either side ends.
async fn carry(
    mut session: ClientSession,
    mut socket: TcpStream,
    mut plain: DuplexStream,
) -> Result<(), String> {
    let broken = |error: std::io::Error| format!("the connection broke: {error}");
    let (mut outgoing, mut incoming) = (vec![0; CHUNK_BYTES], vec![0; CHUNK_BYTES]);
    loop {
        let mut sealed = Vec::new();
        session.flush(&mut sealed).map_err(broken)?;
        socket.write_all(&sealed).await.map_err(broken)?;
        tokio::select! {
            read = plain.read(&mut outgoing) => match read.map_err(broken)? {
                0 => return Ok(()),
                // The session has just been emptied, so it takes a whole chunk.
                length => session.encrypt(&outgoing[..length]).map_err(broken)?,
            },
            read = socket.read(&mut incoming) => {
                let (length, mut opened) = (read.map_err(broken)?, BytesMut::new());
                if length == 0 {
                    return Ok(());
                }
                session.decrypt(&incoming[..length], &mut opened).map_err(|it| it.to_string())?;
                plain.write_all(&opened).await.map_err(broken)?;
                length
            }
        };
    }
}
