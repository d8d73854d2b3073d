//! The console's login: a cookie that serves the whole API.

use std::time::Duration;

use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use serde::Deserialize;
use serde_json::json;

use super::PREFIX;
use crate::http::call::Call;
use crate::http::cookies::{Cookies, MAX_LOGIN_BYTES};
use crate::http::failure::{Answer, Failure, json_answer};

/// A long shift.
const LIFETIME: Duration = Duration::from_secs(12 * 3600);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Credentials {
    user: String,
    password: String,
}

pub fn cookies() -> Cookies {
    Cookies::new(PREFIX, LIFETIME, cookie_name)
}

/// A browser keeps cookies by host, and one host may have several queue managers.
fn cookie_name(call: &Call) -> String {
    let host = call.header(header::HOST.as_str()).ok().flatten();
    match host.and_then(|host| host.parse::<Authority>().ok()?.port_u16()) {
        Some(port) => format!("baton-{port}"),
        None => "baton".to_owned(),
    }
}

pub async fn log_in(call: &Call) -> Answer {
    // A parser's complaint could repeat the password.
    let Credentials { user, password } =
        call.required_json(MAX_LOGIN_BYTES).await.map_err(|failure| {
            failure.with_cause(r#"it takes JSON of at most 16 KiB, with "user" and "password""#)
        })?;
    call.visit.site.cookies.log_in(call, user, password).await
}

pub async fn show(call: &Call) -> Answer {
    let site = &call.visit.site;
    let (has_header, is_dev) = (call.proof()?.is_some(), site.board.auth.secret().is_none());
    let by_cookie = !has_header && site.cookies.sent_with(call).is_some();
    // The console asks whenever it is opened, which must not count as a failed login.
    if !(is_dev || has_header || by_cookie || call.visit.has_certificate()) {
        let failure = Failure::of(StatusCode::UNAUTHORIZED, "nobody has logged in");
        return Err(failure.with_remedy("Log in."));
    }
    let session = site.cookies.session(call).await?;
    let shown = json!({
        "user": session.peer().user,
        "manager": site.board.name,
        "administrator": session.may_administer(),
        "dev": is_dev,
        "by_cookie": by_cookie,
    });
    Ok(json_answer(StatusCode::OK, &shown))
}
