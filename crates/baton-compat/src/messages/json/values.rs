//! AMQP's values in JSON. What JSON lacks is an object whose one key names the type.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use baton_amqp::{Decode, Encode, Map, MapKey, Timestamp, Value};
use bytes::Bytes;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value as Json, json};

/// Deeper values are written in their encoding, since JSON's readers limit nesting.
const MAX_DEPTH: usize = 16;
/// Many programs read JSON's numbers as doubles.
const MAX_EXACT: u64 = 1 << 53;

pub fn base64(bytes: &[u8]) -> Json {
    BASE64.encode(bytes).into()
}

pub fn from_base64(json: &Json) -> Result<Bytes, String> {
    let text = json.as_str().ok_or("expected a string in base64")?;
    BASE64.decode(text).map(Bytes::from).map_err(|why| format!("it is not base64: {why}"))
}

pub fn to_json(value: &Value) -> Json {
    nested(value, 0)
}

fn nested(value: &Value, depth: usize) -> Json {
    let inner = |value| nested(value, depth + 1);
    match value {
        Value::Null => Json::Null,
        Value::Bool(truth) => json!(truth),
        Value::String(text) => json!(text),
        Value::Long(number) if number.unsigned_abs() < MAX_EXACT => json!(number),
        Value::Long(number) => json!({ "long": number.to_string() }),
        Value::Ulong(number @ ..MAX_EXACT) => json!({ "ulong": number }),
        Value::Ulong(number) => json!({ "ulong": number.to_string() }),
        Value::Byte(number) => json!({ "byte": number }),
        Value::Short(number) => json!({ "short": number }),
        Value::Int(number) => json!({ "int": number }),
        Value::Ubyte(number) => json!({ "ubyte": number }),
        Value::Ushort(number) => json!({ "ushort": number }),
        Value::Uint(number) => json!({ "uint": number }),
        Value::Float(number) => json!({ "float": format!("{number:?}") }),
        Value::Double(number) => json!({ "double": format!("{number:?}") }),
        Value::Char(character) => json!({ "char": character }),
        Value::Timestamp(time) => json!({ "timestamp": time.0 }),
        Value::Uuid(id) => {
            let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&id[group]));
            json!({ "uuid": groups.join("-") })
        }
        Value::Binary(bytes) => json!({ "binary": base64(bytes) }),
        Value::Symbol(symbol) => json!({ "symbol": symbol.as_str() }),
        Value::List(items) if depth < MAX_DEPTH => items.iter().map(inner).collect(),
        Value::Map(entries) if depth < MAX_DEPTH => {
            let pairs = entries.iter().map(|(key, value)| json!([inner(key), inner(value)]));
            json!({ "map": pairs.collect::<Json>() })
        }
        _ => json!({ "amqp": base64(&value.encode_to_vec()) }),
    }
}

pub fn from_json(json: &Json) -> Result<Value, String> {
    Ok(match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => (*truth).into(),
        Json::String(text) => text.as_str().into(),
        Json::Number(number) => (number.as_i64().map(Value::Long))
            .or(number.as_u64().map(Value::Ulong))
            .unwrap_or(Value::Double(number.as_f64().unwrap_or(f64::NAN))),
        Json::Array(items) => Value::List(items.iter().map(from_json).collect::<Result<_, _>>()?),
        Json::Object(object) => match object.iter().next().filter(|_| object.len() == 1) {
            Some((kind, json)) => typed(kind, json)?,
            None => return Err(NOT_TYPED.into()),
        },
    })
}

const NOT_TYPED: &str = r#"an object must have one key, which names a type, such as {"int": 3} or {"map": [["key", "value"]]}"#;

fn typed(kind: &str, json: &Json) -> Result<Value, String> {
    fn scalar<T: FromStr + Into<Value>>(text: &str) -> Option<Value> {
        text.parse::<T>().ok().map(Into::into)
    }
    let text = || json.as_str().map_or_else(|| json.to_string(), str::to_owned);
    let value = match kind {
        "byte" => scalar::<i8>(&text()),
        "short" => scalar::<i16>(&text()),
        "int" => scalar::<i32>(&text()),
        "long" => scalar::<i64>(&text()),
        "ubyte" => scalar::<u8>(&text()),
        "ushort" => scalar::<u16>(&text()),
        "uint" => scalar::<u32>(&text()),
        "ulong" => scalar::<u64>(&text()),
        "float" => scalar::<f32>(&text()),
        "double" => scalar::<f64>(&text()),
        "char" => scalar::<char>(&text()),
        "timestamp" => text().parse().ok().map(|millis| Timestamp(millis).into()),
        "uuid" => hex::FromHex::from_hex(text().replace('-', "")).ok().map(Value::Uuid),
        "symbol" => json.as_str().map(Value::symbol),
        "binary" => Some(from_base64(json)?.into()),
        "amqp" => Value::decode(&from_base64(json)?).ok(),
        "map" => {
            let pair = |pair: &Json| match pair.as_array().map(Vec::as_slice) {
                Some([key, value]) => Ok((from_json(key)?, from_json(value)?)),
                _ => Err("a map's entry must be [key, value]".to_owned()),
            };
            let entries = json.as_array().map(|pairs| pairs.iter().map(pair).collect());
            entries.transpose()?.map(Value::Map)
        }
        _ => return Err(NOT_TYPED.into()),
    };
    value.ok_or_else(|| format!("`{:.40}` is no {kind}", text()))
}

/// An object whose keys keep their order.
#[derive(Default)]
pub struct Entries(Vec<(String, Json)>);

impl Entries {
    pub fn of(map: &Map<impl MapKey>) -> Self {
        let named =
            map.iter().filter_map(|(key, value)| Some((key.name()?.into(), to_json(value))));
        Self(named.collect())
    }

    pub fn to_map<K: MapKey>(&self) -> Result<Map<K>, String> {
        let entry = |(name, json): &(String, Json)| {
            let value = from_json(json).map_err(|why| format!("{name:.64}: {why}"))?;
            Ok((name.as_str().into(), value))
        };
        self.0.iter().map(entry).collect::<Result<_, String>>().map(Map)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Entries {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, json)| (name, json)))
    }
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
