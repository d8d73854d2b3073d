//! IBM's routes. One table gives both the router and their part of the OpenAPI document.

use axum::Router;

use super::{PREFIX, Version, admin, login, messages, mqsc};
use crate::http::api::Method::{self, Delete, Get, Post};
use crate::http::call::{Call, handle};
use crate::http::failure::Answer;

#[derive(Clone, Copy)]
pub enum Action {
    LogIn,
    ShowLogin,
    LogOut,
    Installation,
    Manager,
    Mqsc,
    Put,
    Publish,
    Browse,
    Get,
    List,
}

pub const VERSIONS: [(&str, Version); 2] = [("v2", Version::Two), ("v3", Version::Three)];
const MESSAGE: &str = "messaging/qmgr/{manager}/queue/{queue}/message";

/// Each with its path under a version, and its name.
pub const ROUTES: [(Method, &str, &str, Action); 12] = [
    (Post, "login", "log_in", Action::LogIn),
    (Get, "login", "login", Action::ShowLogin),
    (Delete, "login", "log_out", Action::LogOut),
    (Get, "admin/installation", "installation", Action::Installation),
    (Get, "admin/qmgr", "managers", Action::Manager),
    (Get, "admin/qmgr/{manager}", "manager", Action::Manager),
    (Post, "admin/action/qmgr/{manager}/mqsc", "mqsc", Action::Mqsc),
    (Post, MESSAGE, "put", Action::Put),
    (Get, MESSAGE, "browse", Action::Browse),
    (Delete, MESSAGE, "get", Action::Get),
    (Get, "messaging/qmgr/{manager}/queue/{queue}/messagelist", "list", Action::List),
    (Post, "messaging/qmgr/{manager}/topic/{*rest}", "publish", Action::Publish),
];

pub fn router() -> Router {
    let mut router = Router::new();
    for (word, version) in VERSIONS {
        for (method, path, _, action) in ROUTES {
            let handler = handle(method.filter(), move |call| answer(action, call, version));
            router = router.route(&format!("{PREFIX}/{word}/{path}"), handler);
        }
    }
    router
}

async fn answer(action: Action, call: Call, version: Version) -> Answer {
    match action {
        Action::LogIn => login::log_in(call).await,
        Action::ShowLogin => login::show(call).await,
        Action::LogOut => login::log_out(call).await,
        Action::Installation => admin::installation(call).await,
        Action::Manager => admin::manager(call).await,
        Action::Mqsc => mqsc::run(call).await,
        Action::Put => messages::put(call, version).await,
        Action::Publish => messages::publish(call, version).await,
        Action::Browse => messages::browse(call, version).await,
        Action::Get => messages::get(call, version).await,
        Action::List => messages::list(call, version).await,
    }
}
