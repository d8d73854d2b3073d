//! The HTTP listener: health checks, metrics, the console, the REST API, and IBM's.
//!
//! To add a route, merge it into [`router`]. Every path but the health checks is behind the check of
//! [`origin`], and a handler that calls [`call::Call::log_in`] has an engine connection as its user.

mod api;
mod call;
mod connection;
mod console;
mod content;
mod cookies;
mod failure;
mod ibm;
mod messaging;
mod metrics;
mod origin;
mod scripting;
mod session;
mod written;

use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{MethodFilter, get};
use call::{Call, handle};
use cookies::Cookies;
use failure::{Answer, Failure};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

use crate::Config;
use crate::board::Board;
use crate::listener::{Entrance, next_connection};
use crate::security::Lobby;

const HEALTH: &str = "/healthz";
const READINESS: &str = "/readyz";
/// For connections that have not logged in.
const LOBBY_PLACES: usize = 64;
/// For the long requests and messages of all connections together.
const BUDGET_BYTES: usize = 64 << 20;

/// What the connections of the listener have in common.
pub struct Site {
    board: Arc<Board>,
    entrance: Arc<Entrance>,
    /// Those of AMQP connections too. A connection takes one when it leaves the lobby.
    seats: Arc<Semaphore>,
    budget: Arc<Semaphore>,
    hosts: Vec<String>,
    cookies: Cookies,
    ibm_cookies: Cookies,
    /// Many queue managers never need it.
    router: OnceLock<Router>,
}

impl Site {
    pub fn new(
        config: &Config,
        entrance: &Entrance,
        board: Arc<Board>,
        seats: Arc<Semaphore>,
    ) -> Arc<Self> {
        Arc::new(Self {
            board,
            entrance: Arc::new(Entrance { lobby: Lobby::new(LOBBY_PLACES), ..entrance.clone() }),
            seats,
            budget: Arc::new(Semaphore::new(BUDGET_BYTES)),
            hosts: config.http_hosts.clone(),
            cookies: api::cookies(),
            ibm_cookies: ibm::cookies(),
            router: OnceLock::new(),
        })
    }

    fn has_tls(&self) -> bool {
        self.entrance.tls.is_some()
    }
}

fn router() -> Router {
    let refuse = |status: StatusCode, cause: &'static str| {
        move |request: Request| async move {
            let remedy = "See /api/v1/openapi.json.";
            Failure::of(status, cause).with_remedy(remedy).render(request.uri().path())
        }
    };
    Router::new()
        .route(HEALTH, get(async || "ok\n"))
        .route(READINESS, handle(MethodFilter::GET, readiness))
        .route("/metrics", handle(MethodFilter::GET, metrics::scrape))
        .merge(console::router())
        .merge(api::router())
        .merge(ibm::router())
        .fallback(refuse(StatusCode::NOT_FOUND, "nothing has this path"))
        .method_not_allowed_fallback(refuse(
            StatusCode::METHOD_NOT_ALLOWED,
            "this path does not take that method",
        ))
}

async fn readiness(call: Call) -> Answer {
    Ok(match call.visit.site.board.readiness() {
        Ok(()) => "ready\n".into_response(),
        Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason + "\n").into_response(),
    })
}

/// Once it is dropped, each connection ends after the answer that it owes.
pub async fn serve(listener: TcpListener, site: Arc<Site>) {
    if let Ok(address) = listener.local_addr() {
        let scheme = if site.has_tls() { "https" } else { "http" };
        let (root, api) = (format!("{scheme}://{address}"), api::PREFIX);
        tracing::info!(name: "BTN0950", "the console is at {root}/ and the REST API is at {root}{api}");
    }
    let serving = watch::Sender::new(());
    loop {
        let accepted = next_connection(&listener).await;
        let ticket = site.entrance.lobby.enter(accepted.1.ip()).await;
        tokio::spawn(connection::serve(site.clone(), accepted, ticket, serving.subscribe()));
    }
}
