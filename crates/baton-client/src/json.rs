//! AMQP values as the command line and the REST API show them.

use baton_amqp::{Body, Value};
use serde_json::{Map, Value as Json, json};

/// A value without JSON's quotes.
pub fn value_text(value: &Value) -> String {
    match value_json(value) {
        Json::String(text) => text,
        other => other.to_string(),
    }
}

/// A body that is neither text nor bytes, such as a JMS map.
pub fn structured_body(body: &Body) -> Json {
    match body {
        Body::Value(value) => value_json(value),
        Body::Sequence(lists) => lists.iter().flatten().map(value_json).collect(),
        Body::None | Body::Data(_) => Json::Null,
    }
}

pub fn value_json(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(value) => json!(value),
        Value::Ubyte(_) | Value::Ushort(_) | Value::Uint(_) | Value::Ulong(_) => {
            json!(value.as_u64())
        }
        Value::Byte(_) | Value::Short(_) | Value::Int(_) | Value::Long(_) => json!(value.as_i64()),
        Value::Float(number) if number.is_finite() => json!(number),
        Value::Double(number) if number.is_finite() => json!(number),
        Value::Float(number) => json!(number.to_string()),
        Value::Double(number) => json!(number.to_string()),
        Value::Decimal32(bytes) => json!(hex(bytes)),
        Value::Decimal64(bytes) => json!(hex(bytes)),
        Value::Decimal128(bytes) => json!(hex(bytes)),
        Value::Char(character) => json!(character),
        Value::Timestamp(time) => json!(time.0),
        Value::Uuid(id) => {
            json!([&id[..4], &id[4..6], &id[6..8], &id[8..10], &id[10..]].map(hex).join("-"))
        }
        Value::Binary(bytes) => json!(hex(bytes)),
        Value::String(_) | Value::Symbol(_) => json!(value.as_str()),
        Value::List(items) => items.iter().map(value_json).collect(),
        Value::Array(array) => array.items().iter().map(value_json).collect(),
        Value::Map(pairs) => {
            let pairs = pairs.iter().map(|(key, value)| (key_text(key), value_json(value)));
            pairs.collect::<Map<_, _>>().into()
        }
        Value::Described(described) => value_json(&described.value),
    }
}

fn key_text(key: &Value) -> String {
    match key {
        Value::Described(described) => key_text(&described.value),
        Value::List(_) | Value::Array(_) | Value::Map(_) => within_key(key),
        scalar => value_text(scalar),
    }
}

/// As JSON, but a key that is a structure is not quoted. Each quoting doubles the backslashes within
/// it, so keys within keys would make gigabytes of a hundred bytes.
fn within_key(value: &Value) -> String {
    let list =
        |items: &[Value]| format!("[{}]", Vec::from_iter(items.iter().map(within_key)).join(","));
    match value {
        Value::List(items) => list(items),
        Value::Array(array) => list(array.items()),
        Value::Map(pairs) => {
            let pair = |(key, value): &(Value, Value)| {
                format!("{}:{}", within_key(key), within_key(value))
            };
            format!("{{{}}}", Vec::from_iter(pairs.iter().map(pair)).join(","))
        }
        Value::Described(described) => within_key(&described.value),
        scalar => value_json(scalar).to_string(),
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
