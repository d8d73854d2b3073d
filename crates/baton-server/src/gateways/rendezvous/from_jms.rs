//! A JMS message as a Rendezvous message, by EMS's rules.

use baton_amqp::{
    Body, Encode, Id, Message, Properties, Timestamp, Value, ValueType, count_values,
};
use baton_model::keys::NO_PREFIX;
use baton_model::wire::{DEFLATE_ENCODING, ORIGINAL_TYPE, REPORT_PREFIX};
use baton_rendezvous::{self as rv, FormatError};
use bytes::Bytes;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use super::names::{self, body};
use crate::amqp::fields::{BODY_TYPE, DELIVERY_TIME, jms_id};

/// As many AMQP values as the fullest Rendezvous message comes to.
pub const MAX_VALUES: usize = rv::MAX_ITEMS + 2 * rv::MAX_FIELDS;

/// Decodes a message within the limits, and inflates its body.
pub fn decode(bytes: &Bytes) -> Result<Message, String> {
    let mut message = sections(bytes)?;
    let encoding = message.properties.as_ref().and_then(|it| it.content_encoding.as_deref());
    if let (Some(DEFLATE_ENCODING), Body::Data(parts)) = (encoding, &message.body) {
        let plain = decompress_to_vec_zlib_with_limit(&parts.concat(), rv::MAX_MESSAGE_BYTES)
            .map_err(|_| "its compressed body is damaged or too long")?;
        message.body = sections(&plain.into())?.body;
        let kind = message.message_annotations.remove(ORIGINAL_TYPE);
        message.message_annotations.insert(BODY_TYPE, kind.unwrap_or_default());
    }
    Ok(message)
}

fn sections(bytes: &Bytes) -> Result<Message, String> {
    match count_values(bytes) {
        Ok(..=MAX_VALUES) => Message::decode(bytes).map_err(|why| why.to_string()),
        Ok(_) => Err(format!("it has more than {MAX_VALUES} values")),
        Err(why) => Err(why.to_string()),
    }
}

pub fn convert(
    message: &Message,
    with_headers: bool,
    with_properties: bool,
) -> Result<rv::Message, String> {
    let (mut converted, none) = (rv::Message::default(), Properties::default());
    let standard = message.properties.as_ref().unwrap_or(&none);
    if with_headers {
        converted.push(names::HEADERS, rv::Value::Message(headers(message, standard)));
    }
    if with_properties {
        let properties = properties(message, standard)?;
        if !properties.fields.is_empty() {
            converted.push(names::PROPERTIES, rv::Value::Message(properties));
        }
    }
    converted.fields.extend(contents(message, standard)?.fields);
    Ok(converted)
}

fn headers(message: &Message, standard: &Properties) -> rv::Message {
    let header = message.header.unwrap_or_default();
    let time = |time: Timestamp| rv::Value::U64(time.0.cast_unsigned());
    let id = |id: &Option<Value>, prefix| {
        let id = id.as_ref()?;
        let text = jms_id(id.as_str().map_or_else(|| Id::Other(id.clone()), Id::Text), prefix)?;
        Some(rv::Value::String(text.into_owned()))
    };
    let delivery_time = message.message_annotations.get(DELIVERY_TIME).and_then(|it| match it {
        Value::Timestamp(time) => Some(*time),
        number => number.as_i64().map(Timestamp),
    });
    let all = [
        ("JMSDeliveryMode", Some(rv::Value::U8(if header.durable { 2 } else { 1 }))),
        ("JMSDeliveryTime", delivery_time.map(time)),
        (names::PRIORITY, Some(rv::Value::U8(header.priority))),
        (names::TIMESTAMP, standard.creation_time.map(time)),
        ("JMSExpiration", standard.absolute_expiry_time.map(time)),
        (names::TYPE, standard.subject.clone().map(rv::Value::String)),
        (names::MESSAGE_ID, id(&standard.message_id, NO_PREFIX)),
        (names::CORRELATION_ID, id(&standard.correlation_id, "")),
        ("JMSRedelivered", Some(rv::Value::Bool(header.delivery_count > 0))),
    ];
    let present = all.into_iter().filter_map(|(name, value)| Some((name, value?)));
    present.fold(rv::Message::default(), |headers, (name, value)| headers.with(name, value))
}

fn properties(message: &Message, standard: &Properties) -> Result<rv::Message, String> {
    let own = message.application_properties.iter().filter(|it| !it.0.starts_with(REPORT_PREFIX));
    let mut properties = fields(own.map(|(name, value)| Ok((&**name, value))))?;
    if let Some(group) = &standard.group_id {
        properties.push(names::GROUP_ID, group.as_str().into());
        if let Some(number) = standard.group_sequence {
            properties.push(names::GROUP_SEQUENCE, rv::Value::I32(number.cast_signed()));
        }
    }
    Ok(properties)
}

/// Tells the types of body apart as Qpid JMS does.
fn contents(message: &Message, standard: &Properties) -> Result<rv::Message, String> {
    let lone = |name, value| Ok(rv::Message::default().with(name, value));
    let stream = |items: &Vec<Value>| rv::Value::Opaque(items.encode_to_vec().into());
    let content_type = standard.content_type.as_deref().unwrap_or_default();
    let kind = match message.message_annotations.get(BODY_TYPE) {
        Some(Value::Byte(kind)) => Some(*kind),
        _ if content_type == names::JAVA_OBJECT => Some(body::OBJECT),
        _ if content_type.starts_with("text/") => Some(body::TEXT),
        _ => None,
    };
    let bytes = match &message.body {
        Body::None | Body::Value(Value::Null) if kind == Some(body::BYTES) => Bytes::new(),
        Body::None | Body::Value(Value::Null) => return Ok(rv::Message::default()),
        Body::Value(Value::Map(entries)) => return map(entries),
        Body::Value(Value::String(text)) => return lone(names::TEXT, text.as_str().into()),
        Body::Value(Value::List(items)) => return lone(names::STREAM, stream(items)),
        Body::Sequence(lists) => return lone(names::STREAM, stream(&lists.concat())),
        Body::Value(Value::Binary(bytes)) => bytes.clone(),
        Body::Data(parts) => parts.concat().into(),
        Body::Value(other) => return Err(format!("its body is {}", unmatched(other))),
    };
    match (kind, str::from_utf8(&bytes)) {
        (Some(body::OBJECT), _) => lone(names::OBJECT, rv::Value::Opaque(bytes)),
        (Some(body::TEXT), Ok(text)) => lone(names::TEXT, text.into()),
        _ => lone(names::BYTES, rv::Value::Opaque(bytes)),
    }
}

fn unmatched(value: &Value) -> String {
    format!("an AMQP {:?}, which has no counterpart", value.value_type())
}

fn map(entries: &[(Value, Value)]) -> Result<rv::Message, String> {
    let not_text = || "a map has a key that is not a string".to_owned();
    fields(entries.iter().map(|(key, value)| Ok((key.as_str().ok_or_else(not_text)?, value))))
}

/// Rendezvous has no null, and JMS reads an absent name as one.
fn fields<'a>(
    entries: impl Iterator<Item = Result<(&'a str, &'a Value), String>>,
) -> Result<rv::Message, String> {
    let mut message = rv::Message::default();
    for entry in entries {
        match entry? {
            (_, Value::Null) => {}
            (name, own) => {
                message.push(name, value(own).map_err(|it| format!("{name:.64}: {it}"))?)
            }
        }
        if message.fields.len() > rv::MAX_FIELDS {
            return Err(FormatError::TooManyFields.to_string());
        }
    }
    Ok(message)
}

fn value(value: &Value) -> Result<rv::Value, String> {
    Ok(match value {
        Value::Bool(flag) => rv::Value::Bool(*flag),
        Value::Byte(number) => rv::Value::I8(*number),
        Value::Short(number) => rv::Value::I16(*number),
        Value::Int(number) => rv::Value::I32(*number),
        Value::Long(number) | Value::Timestamp(Timestamp(number)) => rv::Value::I64(*number),
        Value::Ubyte(number) => rv::Value::U8(*number),
        Value::Ushort(number) => rv::Value::U16(*number),
        Value::Uint(number) => rv::Value::U32(*number),
        Value::Ulong(number) => rv::Value::U64(*number),
        Value::Float(number) => rv::Value::F32(*number),
        Value::Double(number) => rv::Value::F64(*number),
        Value::Char(character) => rv::Value::String(character.to_string()),
        Value::String(text) => text.as_str().into(),
        Value::Symbol(text) => text.as_str().into(),
        Value::Binary(bytes) => rv::Value::Opaque(bytes.clone()),
        Value::Uuid(bytes) => rv::Value::Opaque(Bytes::copy_from_slice(bytes)),
        Value::Map(entries) => rv::Value::Message(map(entries)?),
        Value::Array(all) => rv::Value::Array(array(all.item_type(), all.items())?),
        Value::List(items) => {
            rv::Value::Array(array(items.first().map_or(ValueType::Map, Value::value_type), items)?)
        }
        other => return Err(unmatched(other)),
    })
}

fn array(kind: ValueType, items: &[Value]) -> Result<rv::Array, String> {
    macro_rules! each {
        ($($from:ident => $to:ident, $convert:expr;)*) => {
            match kind {
                $(ValueType::$from => {
                    let item = |item: &Value| match item {
                        Value::$from(inner) => $convert(inner),
                        _ => Err("a list of values of more than one type".to_owned()),
                    };
                    items.iter().map(item).collect::<Result<_, _>>().map(rv::Array::$to)
                })*
                _ => Err(format!("an array of AMQP {kind:?}, which has no counterpart")),
            }
        };
    }
    fn same<T: Clone>(item: &T) -> Result<T, String> {
        Ok(item.clone())
    }
    each! {
        Bool => I8, |flag: &bool| Ok(i8::from(*flag));
        Byte => I8, same;
        Short => I16, same;
        Int => I32, same;
        Long => I64, same;
        Ubyte => U8, same;
        Ushort => U16, same;
        Uint => U32, same;
        Ulong => U64, same;
        Float => F32, same;
        Double => F64, same;
        String => String, same;
        Map => Message, map;
    }
}
