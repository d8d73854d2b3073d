//! The `login` resource, and logging in by its cookie.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;

use super::cookies::LIFETIME;
use super::{PREFIX, require_csrf_header};
use crate::amqp::Proof;
use crate::http::call::Call;
use crate::http::failure::{Answer, Failure, json_answer};
use crate::http::session::Session;

pub const COOKIE: &str = "LtpaToken2";
/// The password may be a token.
const MAX_LOGIN_BYTES: usize = 16 << 10;

#[derive(Deserialize)]
struct Credentials {
    username: String,
    password: String,
}

fn cookie_of(call: &Call) -> Option<&str> {
    let lines = call.headers(header::COOKIE.as_str()).unwrap_or_default();
    let mut pairs = lines.into_iter().flat_map(|line| line.split(';'));
    pairs.find_map(|pair| pair.trim().strip_prefix(COOKIE)?.strip_prefix('='))
}

/// The Authorization header comes first, then the cookie, then any certificate.
pub async fn session(call: &Call) -> Result<Session, Failure> {
    let (None, Some(cookie)) = (call.proof()?, cookie_of(call)) else { return call.log_in().await };
    let cookies = &call.visit.site.cookies;
    let proof = cookies.proof(cookie).ok_or_else(|| {
        Failure::of(StatusCode::UNAUTHORIZED, "the cookie's login has ended, or is another node's")
            .with_remedy("Log in again.")
    })?;
    call.log_in_by(proof).await.inspect_err(|failure| {
        if failure.is_failed_login() {
            cookies.withdraw(cookie);
        }
    })
}

fn setting(call: &Call, cookie: &str, seconds: u64) -> Response {
    let secure = if call.visit.site.has_tls() { "; Secure" } else { "" };
    let line = format!(
        "{COOKIE}={cookie}; Path={PREFIX}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}"
    );
    (StatusCode::NO_CONTENT, [(header::SET_COOKIE, line)]).into_response()
}

pub async fn log_in(call: Call) -> Answer {
    // A parser's complaint could repeat the password.
    let Credentials { username: user, password } =
        call.required_json(MAX_LOGIN_BYTES).await.map_err(|failure| {
            failure.with_cause(r#"it takes JSON of at most 16 KiB, with "username" and "password""#)
        })?;
    call.log_in_by(Proof::Password { user: user.clone(), password: password.clone() }).await?;
    let cookie = call.visit.site.cookies.issue(user, password)?;
    Ok(setting(&call, &cookie, LIFETIME.as_secs()))
}

pub async fn show(call: Call) -> Answer {
    let session = session(&call).await?;
    // MQWebUser is the role that leaves everything to the user's own grants.
    let roles = session.may_administer().then_some("MQWebAdmin").into_iter().chain(["MQWebUser"]);
    let user = json!({"name": session.peer().user, "role": Vec::from_iter(roles)});
    Ok(json_answer(StatusCode::OK, &json!({"user": [user]})))
}

pub async fn log_out(call: Call) -> Answer {
    require_csrf_header(&call)?;
    cookie_of(&call).into_iter().for_each(|cookie| call.visit.site.cookies.withdraw(cookie));
    Ok(setting(&call, "", 0))
}
