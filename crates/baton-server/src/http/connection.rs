//! One HTTP connection, from its socket to the router.

use std::convert::Infallible;
use std::future::pending;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, Request, Response, header};
use baton_engine::ConnectionId;
use baton_model::access::ANONYMOUS;
use baton_model::admin::Peer;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::Instant;

use super::session::Visit;
use super::written::{Stream, Watched, WatchedBody};
use super::{HEALTH, Site, origin, router};
use crate::security::Ticket;

const MAX_HEAD_BYTES: usize = 32 << 10;

/// An answer has these unless it sets its own. With them a browser runs, frames and keeps nothing.
const PRECAUTIONS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'; sandbox"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub async fn serve(
    site: Arc<Site>,
    (socket, address): (TcpStream, SocketAddr),
    mut ticket: Ticket,
    serving: watch::Receiver<()>,
) {
    // It fails only on a socket that is already dead, which the first read will find.
    let _ = socket.set_nodelay(true);
    let deadline = Instant::now() + site.entrance.handshake_timeout;
    let (stream, certificate): (Box<dyn Stream>, _) = match &site.entrance.tls {
        None => (Box::new(socket), None),
        Some(tls) => match Box::pin(tls.accept((socket, address), &mut ticket, deadline)).await {
            Ok((stream, certificate)) => (Box::new(stream), certificate),
            Err(cause) => {
                if let Some((cause, shared)) = cause.zip(site.board.current()) {
                    let (user, address) = (ANONYMOUS.to_owned(), address.to_string());
                    let peer = Peer { user, address, ..Peer::default() };
                    let cause = format!("TLS for HTTP failed: {cause}");
                    shared.hub.note_failed_login(ConnectionId(0), peer, cause);
                }
                return;
            }
        },
    };
    converse(stream, Visit::new(site, address, certificate), ticket, serving).await;
}

async fn converse(
    stream: Box<dyn Stream>,
    visit: Arc<Visit>,
    mut ticket: Ticket,
    mut serving: watch::Receiver<()>,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).max_buf_size(MAX_HEAD_BYTES);
    http.header_read_timeout(visit.site.entrance.handshake_timeout);
    let service = service_fn({
        let visit = visit.clone();
        move |request| answer(visit.clone(), request)
    });
    let stream = TokioIo::new(Watched::new(stream, visit.clone()));
    let mut connection = pin!(http.serve_connection(stream, service));
    let turned_out = async move {
        tokio::select! {
            biased;
            () = visit.seated.notified() => {}
            _ = &mut ticket.turned_out => return,
        }
        drop(ticket);
        pending().await
    };
    tokio::select! {
        biased;
        // What went wrong is the client's to know.
        _ = connection.as_mut() => return,
        () = turned_out => return,
        _ = serving.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

async fn answer(
    visit: Arc<Visit>,
    request: Request<Incoming>,
) -> Result<Response<WatchedBody>, Infallible> {
    visit.begin_request();
    let (site, mut request) = (&visit.site, request.map(Body::new));
    let checked = match request.uri().path() {
        HEALTH => Ok(()),
        _ => origin::check(request.headers(), site.has_tls(), &site.hosts),
    };
    let mut response = match checked {
        Ok(()) => {
            request.extensions_mut().insert(visit.clone());
            TowerToHyperService::new(site.router.get_or_init(router).clone()).call(request).await?
        }
        Err(failure) => failure.render(request.uri().path()),
    };
    let headers = response.headers_mut();
    for (name, value) in PRECAUTIONS {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    if visit.has_lost_login() {
        // Or it would keep its seat, with no limit on connections counting it.
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    Ok(response.map(|body| WatchedBody::new(body, visit.clone())))
}
