//! The HTTP listener, which so far answers health checks.

use axum::Router;
use axum::routing::get;
use tokio::net::TcpListener;

pub async fn serve(listener: TcpListener) {
    let router = Router::new().route("/healthz", get(async || "ok\n"));
    if let Err(error) = axum::serve(listener, router).await {
        tracing::warn!("the HTTP listener stopped: {error}");
    }
}
