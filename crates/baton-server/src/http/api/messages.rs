//! The routes that put, get and browse.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use baton_amqp::{Header, Message};
use baton_engine::Node;
use baton_model::limits::CHUNK_BYTES;
use baton_model::{Position, ReasonCode, Refusal, Selector};
use serde_json::json;

use super::message_json::{Outgoing, browsed_json, to_json};
use crate::http::call::{Call, JSON, Query};
use crate::http::content::{MAX_BODY_BYTES, MAX_MESSAGE_BYTES, selector, stamp};
use crate::http::failure::{Answer, Failure, json_answer, json_text_answer};
use crate::http::messaging::{self, DEFAULT_BROWSED, MAX_BROWSED, MAX_WAIT_MS};
use crate::http::session::Session;

pub const BYTES: &str = "application/octet-stream";
pub const MAX_CUT_BYTES: u64 = 64 << 10;
/// Room for the longest body in base64.
const MAX_JSON_BYTES: usize = MAX_BODY_BYTES / 2 * 3;

pub async fn put(session: &mut Session, to: Node, call: &Call) -> Answer {
    messaging::check_long_put(session, &to, call).await?;
    let mut message = match &*call.media_type()? {
        JSON => call.required_json::<Outgoing>(MAX_JSON_BYTES).await?.into_message()?,
        BYTES => {
            let header = Some(Header { durable: true, ..Header::default() });
            Message { header, ..Message::data(call.body(MAX_BODY_BYTES).await?) }
        }
        _ => {
            let cause = format!("the Content-Type must be {JSON} or {BYTES}");
            return Err(Failure::of(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause));
        }
    };
    let id = stamp(&mut message)?;
    messaging::put(session, to, message).await?;
    Ok(json_answer(StatusCode::CREATED, &json!({"message_id": id})))
}

pub async fn get(session: Session, call: &Call, query: &Query) -> Answer {
    let wait = Duration::from_millis(query.number("wait_ms", MAX_WAIT_MS)?.unwrap_or(0));
    messaging::get(session, source(call, query)?, wait, |received| {
        Ok(match received {
            Some(received) => json_answer(StatusCode::OK, &to_json(&received)),
            None => StatusCode::NO_CONTENT.into_response(),
        })
    })
    .await
}

pub async fn browse(session: &mut Session, call: &Call, query: &Query) -> Answer {
    let limit = query.number("limit", MAX_BROWSED)?.unwrap_or(DEFAULT_BROWSED);
    let from = query.text("after")?.map(position).transpose()?.map(successor).transpose()?;
    let cut = query.number("body_bytes", MAX_CUT_BYTES)?.map(|bytes| bytes as usize);
    let longest = if cut.is_some() { CHUNK_BYTES } else { MAX_MESSAGE_BYTES };
    let mut shown = Vec::new();
    let show = |received, spot| shown.push(browsed_json(&received, &spot, cut).to_string());
    messaging::browse(session, source(call, query)?, from, (limit, longest), show).await?;
    Ok(json_text_answer(StatusCode::OK, format!("[{}]", shown.join(","))))
}

/// Shows the one message at a position.
pub async fn peek(session: &mut Session, call: &Call) -> Answer {
    let (queue, at, mut found) = (call.name("name"), position(&call.name("position"))?, None);
    let show = |received, spot: messaging::Spot| {
        found = (spot.position == at).then(|| browsed_json(&received, &spot, None));
    };
    messaging::browse(session, (queue.clone(), None), Some(at), (1, MAX_MESSAGE_BYTES), show)
        .await?;
    found.map(|it| json_answer(StatusCode::OK, &it)).ok_or_else(|| {
        let cause = format!("the message at {at} has gone, or a consumer holds it");
        let refusal = Refusal::new(ReasonCode::NO_MSG_AVAILABLE, &queue, cause);
        Failure::new(StatusCode::NOT_FOUND, refusal.with_remedy("Browse the queue again."))
    })
}

fn position(text: &str) -> Result<Position, Failure> {
    text.parse().map_err(|_| Failure::bad(format!("`{text:.64}` is not a position from a browse")))
}

fn successor(position: Position) -> Result<Position, Failure> {
    let next = Position::from_bits(position.bits() + 1);
    next.ok_or_else(|| Failure::bad("no position comes after that one"))
}

fn source(call: &Call, query: &Query) -> Result<(String, Option<Selector>), Failure> {
    let queue = call.name("name");
    let (message_id, correlation_id) = (query.text("message_id")?, query.text("correlation_id")?);
    let selector = selector(&queue, message_id, correlation_id, query.text("selector")?)?;
    Ok((queue, selector))
}
