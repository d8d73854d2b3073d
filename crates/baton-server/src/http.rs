//! The HTTP listener, which answers health checks and reveals nothing else.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use baton_model::refusal::Printable;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::time::Instant;

use crate::listener::next_connection;
use crate::security::{Lobby, Ticket, Tls};

/// Nobody logs in here, so every connection stays in the lobby.
const MAX_CONNECTIONS: usize = 64;
const MAX_HEAD_BYTES: usize = 32 << 10;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub async fn serve(listener: TcpListener, tls: Option<Arc<Tls>>, timeout: Duration) {
    let router = Router::new().route("/healthz", get(async || "ok\n"));
    let lobby = Lobby::new(MAX_CONNECTIONS);
    loop {
        let (socket, address) = next_connection(&listener).await;
        let (mut ticket, router, tls) =
            (lobby.enter(address.ip()).await, router.clone(), tls.clone());
        tokio::spawn(async move {
            let Some(tls) = tls else {
                return answer(Box::new(socket), router, ticket, timeout).await;
            };
            match tls.accept((socket, address), &mut ticket, Instant::now() + timeout).await {
                Ok((stream, _)) => answer(Box::new(stream), router, ticket, timeout).await,
                Err(Some(cause)) => {
                    tracing::warn!("refused HTTP from {address}: {}", Printable(&cause))
                }
                Err(None) => {}
            }
        });
    }
}

async fn answer(stream: Box<dyn Stream>, router: Router, mut ticket: Ticket, timeout: Duration) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(timeout).max_buf_size(MAX_HEAD_BYTES);
    tokio::select! {
        // What went wrong is the client's to know.
        _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)) => {}
        _ = &mut ticket.turned_out => {}
    }
}
