//! IBM MQ's REST API: messaging, the `mqsc` action, and the login that goes with them.

mod admin;
mod cookies;
mod descriptor;
mod login;
mod messages;
mod mqsc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::MethodFilter;
use baton_model::{ReasonCode, Refusal};
pub use cookies::Cookies;
use serde_json::{Value as Json, json};

use super::Failure;
use super::call::{Call, handle};
use super::session::Session;

pub const PREFIX: &str = "/ibmmq/rest";
const CSRF_HEADER: &str = "ibm-mq-rest-csrf-token";
const Q_MGR_NAME_ERROR: ReasonCode = ReasonCode(2058);
const COMPLETION_FAILED: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    Two,
    Three,
}

pub fn router() -> Router {
    use MethodFilter as Method;
    let mut router = Router::new();
    for (name, version) in [("v2", Version::Two), ("v3", Version::Three)] {
        let message = "messaging/qmgr/{manager}/queue/{queue}/message";
        let routes = [
            ("login", handle(Method::POST, login::log_in)),
            ("login", handle(Method::GET, login::show)),
            ("login", handle(Method::DELETE, login::log_out)),
            ("admin/installation", handle(Method::GET, admin::installation)),
            ("admin/qmgr", handle(Method::GET, admin::manager)),
            ("admin/qmgr/{manager}", handle(Method::GET, admin::manager)),
            ("admin/action/qmgr/{manager}/mqsc", handle(Method::POST, mqsc::run)),
            (message, handle(Method::POST, move |call| messages::put(call, version))),
            (message, handle(Method::GET, move |call| messages::browse(call, version))),
            (message, handle(Method::DELETE, move |call| messages::get(call, version))),
            (
                "messaging/qmgr/{manager}/queue/{queue}/messagelist",
                handle(Method::GET, move |call| messages::list(call, version)),
            ),
            (
                "messaging/qmgr/{manager}/topic/{*rest}",
                handle(Method::POST, move |call| messages::publish(call, version)),
            ),
        ];
        for (path, handler) in routes {
            router = router.route(&format!("{PREFIX}/{name}/{path}"), handler);
        }
    }
    router
}

/// Any value will do: no page on another origin can send the header at all.
fn require_csrf_header(call: &Call) -> Result<(), Failure> {
    if call.head.headers.contains_key(CSRF_HEADER) {
        return Ok(());
    }
    Err(Failure::of(StatusCode::FORBIDDEN, format!("the header {CSRF_HEADER} is missing"))
        .with_remedy("Send it, with any value."))
}

/// Logs in, for the queue manager that the path names.
async fn enter(call: &Call) -> Result<Session, Failure> {
    let session = login::session(call).await?;
    match call.names.get("manager") {
        Some(other) if *other != session.shared().name => {
            let cause = format!("this is the queue manager {}", session.shared().name);
            let refusal = Refusal::new(Q_MGR_NAME_ERROR, other, cause);
            Err(Failure::new(StatusCode::NOT_FOUND, refusal.with_remedy("Use that name.")))
        }
        _ => Ok(session),
    }
}

async fn enter_with_csrf_header(call: &Call) -> Result<Session, Failure> {
    require_csrf_header(call)?;
    enter(call).await
}

pub fn error(refusal: &Refusal) -> Json {
    json!({"error": [{
        "type": "rest",
        "msgId": refusal.code.name(),
        "message": refusal.to_string(),
        "explanation": refusal.cause,
        "action": refusal.remedy,
        "completionCode": COMPLETION_FAILED,
        "reasonCode": refusal.code.0,
    }]})
}
