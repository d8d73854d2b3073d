//! One HTTP request on a connection of its own. Redirects are not followed.

use std::pin::pin;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1;
use hyper::header::{ACCEPT, CONNECTION, HOST, USER_AGENT};
use hyper::http::request::Builder;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;

use crate::endpoint::{Endpoint, Protocol};
use crate::identity::Failure;

pub const HTTP: Protocol = Protocol { scheme: "http", port: 80, tls_port: 443 };
pub const JSON: &str = "application/json";
pub const MAX_BODY_BYTES: usize = 256 * 1024;

/// A GET, unless the caller changes it.
pub fn request(endpoint: &Endpoint) -> Builder {
    let uri = &endpoint.uri;
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    Request::get(format!("{}{query}", uri.path()))
        .header(HOST, uri.authority().map_or("", |it| it.as_str()))
        .header(USER_AGENT, concat!("baton/", env!("CARGO_PKG_VERSION")))
        .header(ACCEPT, JSON)
        .header(CONNECTION, "close")
}

pub async fn send(
    endpoint: &Endpoint,
    request: Builder,
    body: Bytes,
) -> Result<(StatusCode, Bytes), Failure> {
    endpoint.call(converse(endpoint, request, body)).await
}

async fn converse(
    endpoint: &Endpoint,
    request: Builder,
    body: Bytes,
) -> Result<(StatusCode, Bytes), String> {
    let request = request.body(Full::new(body)).map_err(|error| error.to_string())?;
    let stream = TokioIo::new(endpoint.secure(endpoint.connect().await?).await?);
    let (mut sender, connection) = http1::handshake(stream).await.map_err(|it| it.to_string())?;
    let mut answer = pin!(async {
        let response = sender.send_request(request).await.map_err(|error| error.to_string())?;
        let status = response.status();
        let body = Limited::new(response.into_body(), MAX_BODY_BYTES).collect().await;
        Ok((status, body.map_err(|error| format!("cannot read its answer: {error}"))?.to_bytes()))
    });
    // Driven here and not spawned, so that it ends with the login.
    tokio::select! {
        answered = &mut answer => answered,
        _ = connection => answer.await,
    }
}

/// The error gives only the place, since Serde's own would quote what may be a secret.
pub fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    serde_json::from_slice(body).map_err(|error| {
        format!("not the expected JSON, at line {}, column {}", error.line(), error.column())
    })
}
