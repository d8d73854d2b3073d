//! Baton's own REST API. One table gives both its routes and its OpenAPI document.

mod commands;
mod dead_letters;
mod fields;
mod login;
mod message_json;
mod messages;
mod openapi;
mod prompt;
mod replies;
mod routes;

use axum::Router;
use axum::http::StatusCode;
use baton_engine::Node;
pub use fields::{object, reference};
pub use login::cookies;
pub use routes::Method;
use routes::{Action, ROUTES, Route};

use super::call::{Call, handle};
use super::failure::{Answer, json_answer};

pub const PREFIX: &str = "/api/v1";

pub fn router() -> Router {
    ROUTES.iter().fold(Router::new(), |router, route| {
        let handler = handle(route.method.filter(), move |call| answer(route, call));
        router.route(&format!("{PREFIX}{}", route.path), handler)
    })
}

async fn answer(route: &'static Route, call: Call) -> Answer {
    let (call, cookies) = (&call, &call.visit.site.cookies);
    let needs_login =
        !matches!(route.action, Action::LogIn(_) | Action::ShowLogin(_) | Action::LogOut(_));
    let session = if needs_login { Some(cookies.session(call).await?) } else { None };
    let in_query = route.fields().filter(|_| !route.method.has_body()).map(|field| field.name);
    let query = &call.query(&Vec::from_iter(in_query))?;
    if !route.method.has_body() {
        call.refuse_body().await?;
    }
    let user = || session.expect("the route needs a login");
    match route.action {
        Action::Command(_) | Action::AnyCommand => {
            commands::carry_out(&mut user(), route, call, query).await
        }
        Action::Put => messages::put(&mut user(), Node::Queue(call.name("name")), call).await,
        Action::Publish => messages::put(&mut user(), Node::Topic(call.name("name")), call).await,
        Action::Browse => messages::browse(&mut user(), call, query).await,
        Action::Get => messages::get(user(), call, query).await,
        Action::Peek(_) => messages::peek(&mut user(), call).await,
        Action::DeadLetters(_) => dead_letters::group(&mut user(), call).await,
        Action::BriefFigures(_) => commands::brief_figures(&mut user(), query).await,
        Action::Mqsc(_) => prompt::mqsc(user(), call).await,
        Action::Ems(_) => prompt::ems(user(), call).await,
        Action::LogIn(_) => login::log_in(call).await,
        Action::ShowLogin(_) => login::show(call).await,
        Action::LogOut(_) => Ok(cookies.log_out(call)),
        Action::Describe => Ok(json_answer(StatusCode::OK, &openapi::document())),
    }
}
