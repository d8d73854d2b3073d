//! IBM's messaging routes, whose bodies are text.

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use baton_amqp::Body;
use baton_engine::Node;
use baton_model::{ReasonCode, Refusal, Selector};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde_json::json;

use super::descriptor::{self, MESSAGE_ID};
use super::{Version, enter_with_csrf_header};
use crate::http::call::{Call, JSON, Query};
use crate::http::content::{MAX_BODY_BYTES, MAX_MESSAGE_BYTES, Received, selector, stamp};
use crate::http::failure::{Answer, Failure, json_answer};
use crate::http::messaging::{self, DEFAULT_BROWSED, MAX_BROWSED, MAX_WAIT_MS};

const IDS: [&str; 2] = ["messageId", "correlationId"];

pub async fn put(call: Call, version: Version) -> Answer {
    send(&call, version, Node::Queue(call.name("queue"))).await
}

/// A topic string may have slashes.
pub async fn publish(call: Call, version: Version) -> Answer {
    let unknown = || Failure::of(StatusCode::NOT_FOUND, "the path must end in /message");
    let topic = call.name("rest").strip_suffix("/message").ok_or_else(unknown)?.to_owned();
    send(&call, version, Node::Topic(topic)).await
}

async fn send(call: &Call, version: Version, to: Node) -> Answer {
    let mut session = enter_with_csrf_header(call).await?;
    call.query(&[])?;
    let mut message = descriptor::from_headers(call, version, &session.shared().name)?;
    messaging::check_long_put(&mut session, &to, call).await?;
    message.body = Body::Value(text_of(call).await?.into());
    let id = stamp(&mut message)?;
    messaging::put(&mut session, to, message).await?;
    let mut headers = HeaderMap::new();
    descriptor::set(&mut headers, MESSAGE_ID, &version.write_id(&id));
    Ok((StatusCode::CREATED, headers).into_response())
}

async fn text_of(call: &Call) -> Result<String, Failure> {
    let unsupported = |cause: &str| Failure::of(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause);
    let media_type = call.media_type()?;
    if !(media_type.starts_with("text/") || [JSON, "application/xml"].contains(&&*media_type)) {
        return Err(unsupported("the Content-Type must be text/*, JSON or XML"));
    }
    let whole = call.header(header::CONTENT_TYPE.as_str())?.unwrap_or_default();
    let mut parameters = whole.split(';').filter_map(|part| part.split_once('='));
    let label = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"));
    let encoding = label.map_or(Some(UTF_8), |(_, label)| {
        Encoding::for_label(label.trim().trim_matches('"').as_bytes())
    });
    let encoding = encoding.ok_or_else(|| unsupported("the charset is unknown"))?;
    let bytes = call.body(MAX_BODY_BYTES).await?;
    // The name UTF-16 leaves the order of bytes to a mark, which is no part of the text.
    let marked = Encoding::for_bom(&bytes).filter(|_| [UTF_16LE, UTF_16BE].contains(&encoding));
    let (encoding, start) = marked.unwrap_or((encoding, 0));
    match encoding.decode_without_bom_handling_and_without_replacement(&bytes[start..]) {
        None => Err(Failure::bad(format!("the body is not {}", encoding.name()))),
        Some(text) if text.len() > MAX_BODY_BYTES => {
            let cause = format!("the body may have at most {MAX_BODY_BYTES} bytes in UTF-8");
            Err(Failure::of(StatusCode::PAYLOAD_TOO_LARGE, cause).with_remedy("Use AMQP."))
        }
        Some(text) => Ok(text.into()),
    }
}

fn source(
    call: &Call,
    query: &Query,
    version: Version,
) -> Result<(String, Option<Selector>), Failure> {
    let [message_id, correlation_id] =
        IDS.map(|name| query.text(name)?.map(|text| version.read_id(name, text)).transpose());
    let queue = call.name("queue");
    let selector = selector(&queue, message_id?.as_deref(), correlation_id?.as_deref(), None)?;
    Ok((queue, selector))
}

/// Whatever its producer called it, a body is given as plain text, which no browser runs.
fn render(call: &Call, version: Version, received: Option<Received>) -> Answer {
    let Some(received) = received else { return Ok(StatusCode::NO_CONTENT.into_response()) };
    if let Some(omission) = &received.omission {
        return Err(omission.failure(&call.name("queue")));
    }
    let Some(text) = received.contents().filter(|bytes| str::from_utf8(bytes).is_ok()) else {
        let refusal = Refusal::new(ReasonCode::FORMAT_ERROR, call.name("queue"), "it is not text")
            .with_remedy("The message stays. Get it under /api/v1, or over AMQP.");
        return Err(Failure::new(StatusCode::CONFLICT, refusal));
    };
    let mut headers =
        descriptor::to_headers(&received.message, version, &call.visit.site.board.name);
    descriptor::set(&mut headers, "content-type", "text/plain;charset=utf-8");
    Ok((headers, text).into_response())
}

pub async fn get(call: Call, version: Version) -> Answer {
    let session = enter_with_csrf_header(&call).await?;
    let query = call.query(&[IDS[0], IDS[1], "wait"])?;
    call.refuse_body().await?;
    let wait = Duration::from_millis(query.number("wait", u64::MAX)?.unwrap_or(0).min(MAX_WAIT_MS));
    let source = source(&call, &query, version)?;
    messaging::get(session, source, wait, |received| render(&call, version, received)).await
}

pub async fn browse(call: Call, version: Version) -> Answer {
    let mut session = enter_with_csrf_header(&call).await?;
    let (source, mut first) = (source(&call, &call.query(&IDS)?, version)?, None);
    let keep = |received, _| first = Some(received);
    messaging::browse(&mut session, source, None, (1, MAX_MESSAGE_BYTES), keep).await?;
    render(&call, version, first)
}

pub async fn list(call: Call, version: Version) -> Answer {
    let mut session = enter_with_csrf_header(&call).await?;
    let query = call.query(&[IDS[0], IDS[1], "limit"])?;
    let limit = query.number("limit", u64::MAX)?.unwrap_or(DEFAULT_BROWSED).min(MAX_BROWSED);
    let mut listed = Vec::new();
    let show = |received: Received, _| {
        let is_text = received.is_text;
        let ids = received.message.properties.unwrap_or_default();
        let mut summary = json!({"format": if is_text { "MQSTR" } else { "" }});
        for (name, id) in IDS.into_iter().zip([ids.message_id, ids.correlation_id]) {
            version.shown_id(id.as_ref()).into_iter().for_each(|id| summary[name] = id.into());
        }
        listed.push(summary);
    };
    let source = source(&call, &query, version)?;
    messaging::browse(&mut session, source, None, (limit, 0), show).await?;
    Ok(json_answer(StatusCode::OK, &json!({"messages": listed})))
}
