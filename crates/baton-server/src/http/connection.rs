//! One HTTP connection, from its socket to the router.

use std::convert::Infallible;
use std::future::pending;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderName, HeaderValue, Request, Response, header};
use baton_engine::ConnectionId;
use baton_model::access::ANONYMOUS;
use baton_model::admin::Peer;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::call::READ_TIME;
use super::session::Visit;
use super::written::{Stream, Watched, WatchedBody};
use super::{HEALTH, READINESS, Site, console, origin, router};
use crate::security::Ticket;

const MAX_HEAD_BYTES: usize = 32 << 10;
/// A client that is silent for this long after its last answer has no more to send.
const LINGER_PAUSE: Duration = Duration::from_secs(5);
const DISCARDED_AT_ONCE: usize = 16 << 10;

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
    let mut connection = http.serve_connection(stream, service);
    let mut turned_out = pin!(async {
        tokio::select! {
            biased;
            () = visit.seated.notified() => {}
            _ = &mut ticket.turned_out => return,
        }
        drop(ticket);
        pending().await
    });
    let is_stopping = tokio::select! {
        biased;
        // What went wrong is the client's to know.
        _ = &mut connection => false,
        () = &mut turned_out => return,
        _ = serving.changed() => true,
    };
    if is_stopping {
        Pin::new(&mut connection).graceful_shutdown();
        let _ = connection.await;
        return;
    }
    let stream = connection.into_parts().io.into_inner();
    visit.log_out();
    tokio::select! {
        _ = timeout(READ_TIME, linger(stream)) => {}
        () = turned_out => {}
        _ = serving.changed() => {}
    }
}

/// Discards what the client is still sending. To close with that unread would reset the connection,
/// and a client that reads only once it has sent everything would never see its answer.
async fn linger(mut stream: Watched) {
    let mut discarded = vec![0; DISCARDED_AT_ONCE];
    if stream.shutdown().await.is_ok() {
        while let Ok(Ok(1..)) = timeout(LINGER_PAUSE, stream.read(&mut discarded)).await {}
    }
}

async fn answer(
    visit: Arc<Visit>,
    request: Request<Incoming>,
) -> Result<Response<WatchedBody>, Infallible> {
    let (site, mut request) = (&visit.site, request.map(Body::new));
    visit.begin_request(!request.body().is_end_stream());
    let checked = match request.uri().path() {
        HEALTH | READINESS => Ok(()),
        // A link may lead to the console, which does nothing but show until its user acts.
        console::PAGE if console::is_being_opened(&request) => {
            origin::check_host(request.headers(), site.has_tls(), &site.hosts).map(drop)
        }
        _ => origin::check(request.headers(), site.has_tls(), &site.hosts),
    };
    let is_from_console = request.headers().contains_key(console::HEADER);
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
    // A browser would answer a Basic challenge with a dialog of its own.
    if let Some(challenge) = headers.get_mut(header::WWW_AUTHENTICATE).filter(|_| is_from_console) {
        *challenge = HeaderValue::from_static(r#"Cookie realm="Baton""#);
    }
    if visit.must_close() {
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    } else {
        // So that a client's pool gives the connection up before we do.
        let hint = format!("timeout={}", site.entrance.handshake_timeout.as_secs());
        headers.insert("keep-alive", HeaderValue::try_from(hint).expect("it is ASCII"));
    }
    Ok(response.map(|body| WatchedBody::new(body, visit.clone())))
}
