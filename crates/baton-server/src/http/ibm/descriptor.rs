//! The headers that stand for a message's descriptor and properties.

use axum::http::{HeaderMap, HeaderValue};
use baton_amqp::{Header, Message, Properties, Value};
use baton_client::json::value_text;
use baton_compat::user_properties::{self, Property};
use baton_model::address::Address;
use baton_model::refusal::Printable;

use super::Version;
use crate::http::Failure;
use crate::http::call::{Call, number};
use crate::http::content::{id_text, id_value};

pub const MESSAGE_ID: &str = "ibm-mq-md-messageid";
const CORRELATION_ID: &str = "ibm-mq-md-correlationid";
const EXPIRY: &str = "ibm-mq-md-expiry";
const PERSISTENCE: &str = "ibm-mq-md-persistence";
const PRIORITY: &str = "ibm-mq-md-priority";
const REPLY_TO: &str = "ibm-mq-md-replyto";
const PROPERTIES: &str = "ibm-mq-usr";
pub const HEADERS: [&str; 7] =
    [MESSAGE_ID, CORRELATION_ID, EXPIRY, PERSISTENCE, PRIORITY, REPLY_TO, PROPERTIES];
const ID_DIGITS: usize = 48;
const MAX_CORRELATION_CHARS: usize = 256;

fn is_mq_id(digits: &str) -> bool {
    digits.len() == ID_DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Version {
    /// To an identifier as JMS writes it. Only version 3 takes free text.
    pub fn read_id(self, name: &str, text: &str) -> Result<String, Failure> {
        match text.strip_prefix("ID:").or((self == Self::Two).then_some(text)) {
            Some(digits) if is_mq_id(digits) => Ok(format!("ID:{}", digits.to_ascii_lowercase())),
            _ if text.chars().count() > MAX_CORRELATION_CHARS => Err(Failure::bad(format!(
                "{name} has more than {MAX_CORRELATION_CHARS} characters"
            ))),
            _ if self == Self::Three || text.starts_with("ID:") => Ok(text.to_owned()),
            _ => Err(Failure::bad(format!("{name} must be {ID_DIGITS} hex digits in version 2"))),
        }
    }

    /// So that [`Self::read_id`] gives the same identifier again.
    pub fn write_id(self, id: &str) -> String {
        match (self, id.strip_prefix("ID:")) {
            (Self::Two, Some(digits)) if is_mq_id(digits) => digits.to_owned(),
            _ => id.to_owned(),
        }
    }

    pub fn shown_id(self, id: Option<&Value>) -> Option<String> {
        id.and_then(id_text).map(|id| self.write_id(&id))
    }
}

/// A message that lacks only its body.
pub fn from_headers(call: &Call, version: Version, manager: &str) -> Result<Message, Failure> {
    let word = |name| call.header(name).map(|value| value.map(str::to_ascii_lowercase));
    if let Some(name) =
        [PRIORITY, PROPERTIES].iter().find(|it| call.head.headers.contains_key(**it))
        && version == Version::Two
    {
        return Err(Failure::bad(format!("{name} needs version 3")));
    }
    let durable = match word(PERSISTENCE)?.as_deref() {
        None | Some("nonpersistent") => false,
        Some("persistent") => true,
        _ => return Err(Failure::bad(format!("{PERSISTENCE} is persistent or nonPersistent"))),
    };
    let ttl = match word(EXPIRY)?.as_deref() {
        None | Some("unlimited") => None,
        Some(text) => Some(number(EXPIRY, text, u32::MAX.into())?.max(1) as u32),
    };
    let priority = match word(PRIORITY)?.as_deref() {
        None | Some("asdestination") => Header::DEFAULT_PRIORITY,
        Some(text) => number(PRIORITY, text, 9)? as u8,
    };
    let id = |name| -> Result<_, Failure> {
        let given = call.header(name)?.filter(|text| !text.is_empty());
        given.map(|text| version.read_id(name, text).map(|id| id_value(&id))).transpose()
    };
    let reply_to = call.header(REPLY_TO)?.filter(|text| !text.is_empty());
    let reply_to = reply_to.map(|text| match text.rsplit_once('@') {
        Some((queue, other)) if other != manager => format!("queue://{other}/{queue}"),
        Some((queue, _)) => queue.to_owned(),
        None => text.to_owned(),
    });
    let (message_id, correlation_id) = (id(MESSAGE_ID)?, id(CORRELATION_ID)?);
    let mut message = Message {
        header: Some(Header { durable, priority, ttl, ..Header::default() }),
        properties: Some(Properties { message_id, correlation_id, reply_to, ..Default::default() }),
        ..Message::default()
    };
    let wrong = |why| Failure::bad(format!("{PROPERTIES}: {why}"));
    for property in user_properties::parse(&call.headers(PROPERTIES)?.join(",")).map_err(wrong)? {
        message.application_properties.insert(&property.name, typed(&property).map_err(wrong)?);
    }
    Ok(message)
}

fn typed(Property { name, value, kind }: &Property) -> Result<Value, String> {
    let parsed = match &**kind {
        "string" => Some(value.as_str().into()),
        "boolean" => value.to_ascii_lowercase().parse().ok().map(Value::Bool),
        "byte" => value.parse().ok().map(Value::Byte),
        "short" => value.parse().ok().map(Value::Short),
        "integer" | "int" => value.parse().ok().map(Value::Int),
        "long" => value.parse().ok().map(Value::Long),
        "float" => value.parse().ok().filter(|it: &f32| it.is_finite()).map(Value::Float),
        "double" => value.parse().ok().filter(|it: &f64| it.is_finite()).map(Value::Double),
        _ => return Err(format!("{name:.64} has the unknown type {kind:.64}")),
    };
    parsed.ok_or_else(|| format!("the value of {name:.64} is no {kind}"))
}

fn as_text(name: &str, value: &Value) -> Property {
    let (kind, value) = match value {
        Value::Bool(_) => ("boolean", value_text(value)),
        Value::Byte(_) => ("byte", value_text(value)),
        Value::Short(_) => ("short", value_text(value)),
        Value::Int(_) => ("integer", value_text(value)),
        Value::Float(number) => ("float", format!("{number:?}")),
        Value::Double(number) => ("double", format!("{number:?}")),
        _ if value.as_i64().is_some() => ("long", value_text(value)),
        _ => ("string", value_text(value)),
    };
    Property { name: name.to_owned(), value, kind: kind.to_owned() }
}

pub fn to_headers(message: &Message, version: Version, manager: &str) -> HeaderMap {
    let header = message.header.unwrap_or_default();
    let Properties { message_id, correlation_id, reply_to, .. } =
        message.properties.clone().unwrap_or_default();
    let reply_to = reply_to.as_deref().and_then(|address| Address::parse(address).ok());
    let is_three = version == Version::Three;
    let own = message.application_properties.iter().filter(|(_, value)| **value != Value::Null);
    let own = Vec::from_iter(own.map(|(name, value)| as_text(name, value)));
    let texts = [
        (MESSAGE_ID, version.shown_id(message_id.as_ref())),
        (CORRELATION_ID, version.shown_id(correlation_id.as_ref())),
        (EXPIRY, Some(header.ttl.map_or("unlimited".to_owned(), |ttl| ttl.to_string()))),
        (PERSISTENCE, Some(if header.durable { "persistent" } else { "nonPersistent" }.to_owned())),
        (
            REPLY_TO,
            reply_to.map(|to| format!("{}@{}", to.name, to.queue_manager.unwrap_or(manager))),
        ),
        (PRIORITY, is_three.then(|| header.priority.to_string())),
        (PROPERTIES, (is_three && !own.is_empty()).then(|| user_properties::print(&own))),
    ];
    let mut headers = HeaderMap::new();
    for (name, text) in texts {
        text.into_iter().for_each(|text| set(&mut headers, name, &text));
    }
    headers
}

/// The text is a producer's, and must stay within its header.
pub fn set(headers: &mut HeaderMap, name: &'static str, text: &str) {
    if let Ok(value) = HeaderValue::from_bytes(Printable(text).to_string().as_bytes()) {
        headers.insert(name, value);
    }
}
