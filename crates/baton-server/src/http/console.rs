//! The web console's files, which are in `console/` and are served as they are.

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderName, Method, header};
use axum::routing::get;

pub const PAGE: &str = "/";
/// The console sends it with every request.
pub const HEADER: &str = "baton-console";

/// Only our own files run, and no string can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../console/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files! {
    "index.html" "keys.js" "lib/api.js" "lib/chart.js" "lib/dialogs.js" "lib/dom.js" "lib/format.js"
    "lib/history.js" "lib/icons.js" "lib/poller.js" "lib/table.js" "lib/widgets.js" "logo.svg"
    "main.js" "pages/access.js" "pages/alerts.js" "pages/connections.js" "pages/dead-letters.js"
    "pages/login.js" "pages/network.js" "pages/overview.js" "pages/prompt.js" "pages/queue.js"
    "pages/queues.js" "pages/replicas.js" "pages/stores.js" "pages/subscriptions.js"
    "pages/topics.js" "pages/trace.js" "parts/body.js" "parts/browser.js" "parts/consumers.js"
    "parts/handling.js" "parts/map.js" "parts/problems.js" "parts/put.js" "parts/queue-cells.js"
    "parts/stopping.js" "parts/viewer.js" "routes.js" "shell.js" "style/base.css" "style/parts.css"
    "style/pictures.css" "style/shell.css"
};

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    }
}

pub fn router() -> Router {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let path = if name == "index.html" { PAGE.to_owned() } else { format!("/console/{name}") };
        let headers = [
            (header::CONTENT_TYPE, media_type(name)),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::REFERRER_POLICY, "same-origin"),
            // A page that opened it cannot go on steering it.
            (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
        ];
        router.route(&path, get(move || async move { (headers, text) }))
    })
}

/// Whether a browser wants it for a tab of its own.
pub fn is_being_opened(request: &Request) -> bool {
    let destination = request.headers().get("sec-fetch-dest");
    request.method() == Method::GET && destination.is_none_or(|it| it == "document")
}
