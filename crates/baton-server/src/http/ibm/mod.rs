//! IBM MQ's REST API: messaging, the `mqsc` action, and the login that goes with them.

mod admin;
mod descriptor;
mod login;
mod messages;
mod mqsc;
mod openapi;
mod routes;

use axum::http::StatusCode;
use baton_model::{ReasonCode, Refusal};
pub use login::{COOKIE, cookies};
pub use openapi::{error_schema, paths};
pub use routes::router;
use serde_json::{Value as Json, json};

use super::Failure;
use super::call::Call;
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
