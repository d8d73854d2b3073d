//! A message as JSON, with the fields of `baton get --json`.

use std::fmt;

use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use baton_amqp::{Body, Header, Message, Properties, Value};
use baton_client::json::{structured_body, value_json};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value as Json, json};

use super::fields::object;
use crate::http::Failure;
use crate::http::content::{MAX_BODY_BYTES, Received, id_text, id_value};
use crate::http::messaging::Spot;

const MAX_PROPERTIES: usize = 1000;
const MAX_PRIORITY: u8 = 9;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outgoing {
    body: String,
    body_encoding: Option<Encoding>,
    properties: Option<Scalars>,
    priority: Option<u8>,
    persistent: Option<bool>,
    message_id: Option<String>,
    correlation_id: Option<String>,
    reply_to: Option<String>,
    ttl_ms: Option<u32>,
    group: Option<String>,
}

#[derive(Deserialize)]
enum Encoding {
    #[serde(rename = "utf-8")]
    Text,
    #[serde(rename = "base64")]
    Base64,
}

impl Outgoing {
    pub fn into_message(self) -> Result<Message, Failure> {
        let (length, body) = match self.body_encoding {
            None | Some(Encoding::Text) => (self.body.len(), Body::Value(self.body.into())),
            Some(Encoding::Base64) => {
                let bytes = BASE64.decode(self.body);
                let bytes =
                    bytes.map_err(|why| Failure::bad(format!("`body` is not base64: {why}")))?;
                (bytes.len(), Body::Data(vec![bytes.into()]))
            }
        };
        let priority = self.priority.unwrap_or(Header::DEFAULT_PRIORITY);
        if length > MAX_BODY_BYTES {
            let cause = format!("`body` may have at most {MAX_BODY_BYTES} bytes");
            return Err(Failure::of(StatusCode::PAYLOAD_TOO_LARGE, cause).with_remedy("Use AMQP."));
        } else if priority > MAX_PRIORITY {
            return Err(Failure::bad(format!("`priority` is from 0 to {MAX_PRIORITY}")));
        }
        let (durable, ttl) = (self.persistent.unwrap_or(true), self.ttl_ms.filter(|ttl| *ttl > 0));
        let mut message = Message {
            header: Some(Header { durable, priority, ttl, ..Header::default() }),
            properties: Some(Properties {
                message_id: self.message_id.as_deref().map(id_value),
                correlation_id: self.correlation_id.as_deref().map(id_value),
                reply_to: self.reply_to,
                group_id: self.group,
                ..Properties::default()
            }),
            body,
            ..Message::default()
        };
        for (name, value) in self.properties.into_iter().flat_map(|it| it.0) {
            message.application_properties.insert(&name, value);
        }
        Ok(message)
    }
}

pub fn to_json(received: &Received) -> Json {
    to_json_within(received, None).0
}

/// With at most `cut` bytes of its body.
pub fn browsed_json(received: &Received, spot: &Spot, cut: Option<usize>) -> Json {
    let (mut shown, is_cut) = to_json_within(received, cut);
    let standard = received.message.properties.as_ref();
    shown["position"] = spot.position.to_string().into();
    shown["size"] = spot.size.into();
    shown["cut"] = is_cut.into();
    shown["created_at"] = standard.and_then(|it| it.creation_time).map(|it| it.0).into();
    shown["content_type"] = json!(standard.and_then(|it| it.content_type.as_deref()));
    shown
}

/// Also says whether the body was cut short.
fn to_json_within(received: &Received, cut: Option<usize>) -> (Json, bool) {
    let (most, mut is_cut) = (cut.unwrap_or(usize::MAX), false);
    let Message { header, properties, application_properties, body, .. } = &received.message;
    let (body, encoding) = match received.contents() {
        _ if received.omission.is_some() => (Json::Null, "omitted"),
        None => match structured_body(body) {
            whole if cut.is_none() || whole.to_string().len() <= most => (whole, "json"),
            _ => (Json::Null, "omitted"),
        },
        Some(bytes) => {
            is_cut = bytes.len() > most;
            match str::from_utf8(&bytes) {
                Ok(text) => {
                    let end = (0..=most.min(text.len())).rfind(|at| text.is_char_boundary(*at));
                    (text[..end.unwrap_or(0)].into(), "utf-8")
                }
                Err(_) => (BASE64.encode(&bytes[..most.min(bytes.len())]).into(), "base64"),
            }
        }
    };
    let (header, standard) = (header.unwrap_or_default(), properties.clone().unwrap_or_default());
    let own = application_properties.iter().map(|(name, value)| (name.as_str(), value_json(value)));
    let mut shown = json!({
        "body_encoding": encoding,
        "properties": Json::from_iter(own),
        "priority": header.priority,
        "persistent": header.durable,
        "delivery_count": header.delivery_count,
        "message_id": standard.message_id.as_ref().and_then(id_text),
        "correlation_id": standard.correlation_id.as_ref().and_then(id_text),
        "reply_to": standard.reply_to,
        "ttl_ms": header.ttl,
        "group": standard.group_id,
        "content_encoding": standard.content_encoding.as_deref(),
    });
    // The macro would copy it.
    shown["body"] = body;
    (shown, is_cut)
}

pub fn schemas() -> [(&'static str, Json); 3] {
    let of = |name| json!({"type": name});
    let or_null = |name| json!({"type": [name, "null"]});
    let up_to = |most: u32| json!({"type": "integer", "minimum": 0, "maximum": most});
    let scalars = json!({
        "type": "object",
        "additionalProperties": {"type": ["string", "number", "boolean"]},
        "maxProperties": MAX_PROPERTIES,
    });
    let outgoing = [
        ("body", of("string")),
        ("body_encoding?", json!({"enum": ["utf-8", "base64"]})),
        ("properties?", scalars),
        ("priority?", up_to(MAX_PRIORITY.into())),
        ("persistent?", json!({"type": "boolean", "default": true})),
        ("message_id?", of("string")),
        ("correlation_id?", of("string")),
        ("reply_to?", of("string")),
        ("ttl_ms?", up_to(u32::MAX)),
        ("group?", of("string")),
    ];
    let received = [
        ("body", json!({})),
        ("body_encoding", json!({"enum": ["utf-8", "base64", "json", "omitted"]})),
        ("properties", of("object")),
        ("priority", of("integer")),
        ("persistent", of("boolean")),
        ("delivery_count", of("integer")),
        ("message_id", or_null("string")),
        ("correlation_id", or_null("string")),
        ("reply_to", or_null("string")),
        ("ttl_ms", or_null("integer")),
        ("group", or_null("string")),
        ("content_encoding", or_null("string")),
    ];
    let spot = [
        ("position", of("string")),
        ("size", of("integer")),
        ("cut", of("boolean")),
        ("created_at", or_null("integer")),
        ("content_type", or_null("string")),
    ];
    let browsed = object(received.clone().into_iter().chain(spot));
    [("NewMessage", object(outgoing)), ("Message", object(received)), ("BrowsedMessage", browsed)]
}

/// Read without ever holding a nested value, or more than may be kept.
#[derive(Default)]
struct Scalars(Vec<(String, Value)>);

struct Scalar(Value);

impl<'de> Deserialize<'de> for Scalars {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Scalars {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of properties")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, Scalar(value))) = map.next_entry()? {
            if self.0.len() == MAX_PROPERTIES {
                return Err(Error::custom(format!("more than {MAX_PROPERTIES} properties")));
            }
            self.0.push((name, value));
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self(Value::Null))
    }
}

impl Visitor<'_> for Scalar {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, a number or a boolean")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self, E> {
        Ok(Self(Value::Bool(value)))
    }

    /// JMS reads an int as a long too, but not a long as an int.
    fn visit_i64<E>(self, value: i64) -> Result<Self, E> {
        Ok(Self(i32::try_from(value).map_or(Value::Long(value), Value::Int)))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Self, E> {
        i64::try_from(value).map_or(Ok(Self(Value::Ulong(value))), |signed| self.visit_i64(signed))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self, E> {
        Ok(Self(Value::Double(value)))
    }

    fn visit_str<E>(self, value: &str) -> Result<Self, E> {
        Ok(Self(value.into()))
    }
}
