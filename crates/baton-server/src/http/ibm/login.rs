//! The `login` resource, and logging in by its cookie.

use std::time::Duration;

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::{PREFIX, require_csrf_header};
use crate::http::call::Call;
use crate::http::cookies::{Cookies, MAX_LOGIN_BYTES};
use crate::http::failure::{Answer, Failure, json_answer};
use crate::http::session::Session;

pub const COOKIE: &str = "LtpaToken2";
/// As IBM's.
const LIFETIME: Duration = Duration::from_secs(2 * 3600);

#[derive(Deserialize)]
struct Credentials {
    username: String,
    password: String,
}

pub fn cookies() -> Cookies {
    Cookies::new(PREFIX, LIFETIME, |_| COOKIE.to_owned())
}

pub async fn session(call: &Call) -> Result<Session, Failure> {
    call.visit.site.ibm_cookies.session(call).await
}

pub async fn log_in(call: Call) -> Answer {
    // A parser's complaint could repeat the password.
    let Credentials { username: user, password } =
        call.required_json(MAX_LOGIN_BYTES).await.map_err(|failure| {
            failure.with_cause(r#"it takes JSON of at most 16 KiB, with "username" and "password""#)
        })?;
    call.visit.site.ibm_cookies.log_in(&call, user, password).await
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
    Ok(call.visit.site.ibm_cookies.log_out(&call))
}
