//! Admin commands: a request becomes the JSON that `$admin` takes.

use std::cmp::Reverse;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::limits::CHUNK_BYTES;
use serde_json::{Map, Value as Json};

use super::fields::Field;
use super::routes::{Action, Route};
use crate::amqp::MAX_REQUEST_BYTES;
use crate::http::call::{Call, Query};
use crate::http::failure::{Answer, Failure, json_text_answer};
use crate::http::messaging::{DEFAULT_BROWSED, MAX_BROWSED};
use crate::http::session::Session;

pub async fn carry_out(session: &mut Session, route: &Route, call: &Call, query: &Query) -> Answer {
    let request = if route.method.has_body() {
        let limit = if session.may_administer() { MAX_REQUEST_BYTES } else { CHUNK_BYTES };
        match route.action {
            Action::AnyCommand => to_request(call.required_json(limit).await?)?,
            _ => from_parts(route, call, call.json(limit).await?.unwrap_or_default())?,
        }
    } else {
        from_parts(route, call, from_query(route, query)?)?
    };
    let is_query = request.is_query();
    let response = match session.ask(request).await? {
        AdminReply::Done => StatusCode::NO_CONTENT.into_response(),
        reply => json_text_answer(StatusCode::OK, contents(&reply)),
    };
    if is_query { call.visit.hold(response) } else { Ok(response) }
}

/// For whoever asks often: 10,000 queues are megabytes of JSON.
pub async fn brief_figures(session: &mut Session, query: &Query) -> Answer {
    let limit = query.number("limit", MAX_BROWSED)?.unwrap_or(DEFAULT_BROWSED) as usize;
    let only = query.text("queue")?;
    let flag = |text| Field::of("", "topics").read(text);
    let wants_topics = query.text("topics")?.map(flag).transpose()? == Some(Json::Bool(true));
    let mut reply = session.ask(AdminRequest::Figures { latency: false }).await?;
    if let AdminReply::Figures(figures) = &mut reply {
        let queues = &mut figures.queues;
        queues.retain(|queue| only.is_none_or(|name| queue.name == name));
        queues.sort_by_cached_key(|queue| Reverse((queue.depth, queue.enqueued)));
        queues.truncate(limit);
        figures.topics.retain(|_| wants_topics);
    }
    Ok(json_text_answer(StatusCode::OK, contents(&reply)))
}

fn from_query(route: &Route, query: &Query) -> Result<Map<String, Json>, Failure> {
    let mut fields = Map::new();
    for field in route.fields() {
        if let Some(text) = query.text(field.name)? {
            fields.insert(field.name.to_owned(), field.read(text)?);
        }
    }
    Ok(fields)
}

fn from_parts(
    route: &Route,
    call: &Call,
    mut fields: Map<String, Json>,
) -> Result<AdminRequest, Failure> {
    let known = Vec::from_iter(route.fields().map(|field| field.name));
    if let Some(other) = fields.keys().find(|name| !known.contains(&name.as_str())) {
        return Err(Failure::bad(format!("the field `{other:.64}` is not among {known:?}")));
    }
    for field in route.fields() {
        fields.get(field.name).into_iter().try_for_each(|value| field.check(value))?;
    }
    for field in route.path_fields() {
        fields.insert(field.name.to_owned(), field.read(&call.name(field.name))?);
    }
    fields.insert("command".to_owned(), route.name.into());
    to_request(fields)
}

fn to_request(fields: Map<String, Json>) -> Result<AdminRequest, Failure> {
    let mut command = Json::Object(fields);
    spell_attributes(&mut command)?;
    // By way of text, so that the binary has only the one reader of commands.
    serde_json::from_slice(command.to_string().as_bytes()).map_err(|why| {
        let why = why.to_string();
        Failure::bad(why.rsplit_once(" at line ").map_or(&*why, |(cause, _)| cause))
    })
}

/// Commands take attributes as text, but answers give some as numbers and booleans.
fn spell_attributes(holder: &mut Json) -> Result<(), Failure> {
    let attributes = holder.get_mut("attributes").and_then(Json::as_object_mut);
    for (name, value) in attributes.into_iter().flatten() {
        if value.is_boolean() || value.is_u64() || value.is_i64() {
            *value = value.to_string().into();
        } else if !value.is_string() {
            let cause =
                format!("the attribute `{name:.64}` is a string, a whole number or a boolean");
            return Err(Failure::bad(cause));
        }
    }
    holder.get_mut("entry").into_iter().try_for_each(spell_attributes)?;
    let commands = holder.get_mut("commands").and_then(Json::as_array_mut);
    commands.into_iter().flatten().try_for_each(spell_attributes)
}

/// What the reply holds, as `--json` prints it. A bare number keeps its name.
fn contents(reply: &AdminReply) -> String {
    let whole = serde_json::to_string(reply).expect("replies are plain data");
    let inner = whole.split_once(':').and_then(|(_, rest)| rest.strip_suffix('}'));
    inner.filter(|inner| inner.starts_with(['{', '['])).map(str::to_owned).unwrap_or(whole)
}
