//! A message as bytes, as text for a terminal, and as JSON.

use std::borrow::Cow;
use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
pub use baton_client::json::value_text;
use baton_client::json::{structured_body, value_json};
use baton_client::{Body, Message};
use serde::Serialize;
use serde_json::Value as Json;

#[derive(Serialize)]
struct MessageJson<'a> {
    body: Json,
    body_encoding: &'static str,
    properties: Json,
    priority: u8,
    persistent: bool,
    delivery_count: u32,
    message_id: Option<Json>,
    correlation_id: Option<Json>,
    reply_to: Option<&'a str>,
    ttl_ms: Option<u128>,
    group: Option<&'a str>,
    content_encoding: Option<&'a str>,
}

pub fn to_json(message: &Message) -> String {
    let (body, body_encoding) = match raw_body(message) {
        None => (structured_body(message.body()), "json"),
        Some(bytes) => match str::from_utf8(&bytes) {
            Ok(text) => (text.into(), "utf-8"),
            Err(_) => (BASE64.encode(&bytes).into(), "base64"),
        },
    };
    describe(message, body, body_encoding)
}

/// What [`to_json`] would have before and after the characters of a body that `head` lacks.
pub fn json_around(head: &Message, is_text: bool) -> (&'static str, String) {
    const BEFORE: &str = r#"{"body":""#;
    let json = describe(head, "".into(), if is_text { "utf-8" } else { "base64" });
    (BEFORE, json.strip_prefix(BEFORE).expect("the body comes first").to_owned())
}

fn describe(message: &Message, body: Json, body_encoding: &'static str) -> String {
    let shown = MessageJson {
        body,
        body_encoding,
        properties: properties(message),
        priority: message.priority(),
        persistent: message.is_persistent(),
        delivery_count: message.delivery_count(),
        message_id: message.message_id().map(value_json),
        correlation_id: message.correlation_id().map(value_json),
        reply_to: message.reply_to(),
        ttl_ms: message.time_to_live().map(|time| time.as_millis()),
        group: message.group(),
        content_encoding: (message.standard_properties())
            .and_then(|all| all.content_encoding.as_deref()),
    };
    serde_json::to_string(&shown).expect("a message is plain data")
}

/// The body's exact bytes. One that has none, such as a JMS map, is given as JSON.
pub fn body(message: &Message) -> Cow<'_, [u8]> {
    raw_body(message)
        .unwrap_or_else(|| structured_body(message.body()).to_string().into_bytes().into())
}

pub fn properties(message: &Message) -> Json {
    message.properties().map(|(name, value)| (name, value_json(value))).collect()
}

/// Escapes what could drive a terminal, and bytes that are not UTF-8. Lines and tabs stay.
pub fn for_terminal(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character.is_control() && !matches!(character, '\n' | '\t') {
                true => text.extend(character.escape_default()),
                false => text.push(character),
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// JSON leaves DEL and the C1 controls bare, and some terminals obey those.
pub fn json_for_terminal(json: &str) -> String {
    let escape = |character: char| match character.is_control() {
        true => format!("\\u{:04x}", u32::from(character)),
        false => character.to_string(),
    };
    json.chars().map(escape).collect()
}

fn raw_body(message: &Message) -> Option<Cow<'_, [u8]>> {
    match message.body() {
        Body::Data(parts) if parts.len() != 1 => Some(parts.concat().into()),
        _ => message.as_bytes().map(Cow::Borrowed),
    }
}

#[cfg(test)]
mod tests {
    use baton_client::Value;

    use super::*;

    #[test]
    fn a_terminal_is_sent_no_controls() {
        assert_eq!(for_terminal(b"a\x1b[2J\r\n\t\xff"), "a\\u{1b}[2J\\r\n\t\\xff");
        assert_eq!(json_for_terminal("\"\u{9b}é\""), "\"\\u009bé\"");
    }

    #[test]
    fn a_map_body_is_shown_as_json() {
        let message = Message::value(Value::Map(vec![("n".into(), 1.into())]));
        assert_eq!(&*body(&message), br#"{"n":1}"#);
    }
}
