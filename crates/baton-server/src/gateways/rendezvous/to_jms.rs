//! A Rendezvous message as a JMS message, by EMS's rules.

use std::collections::{HashMap, HashSet};

use baton_amqp::{Array, Body, Decode, Message, Reader, Timestamp, Value, ValueType, count_values};
use baton_model::wire::{IMPORTED, REPORT_PREFIX};
use baton_rendezvous as rv;

use super::from_jms::MAX_VALUES;
use super::names::{self, body};
use crate::amqp::fields::BODY_TYPE;

/// All but what depends on the destination.
pub fn convert(mut original: rv::Message) -> Result<Message, String> {
    let mut message = Message::default();
    if let Some(headers) = take_flat(&mut original, names::HEADERS) {
        restore_headers(&mut message, &headers);
    }
    if let Some(properties) = take_flat(&mut original, names::PROPERTIES) {
        restore_properties(&mut message, properties);
    }
    message.application_properties.insert(IMPORTED, true);
    message.application_properties.insert(names::EXTENDED, true);

    let lone = match &mut original.fields[..] {
        [field] => lone_body(field)?,
        _ => None,
    };
    let (kind, contents) = lone.unwrap_or_else(|| (body::MAP, Body::Value(map(original))));
    if kind == body::OBJECT {
        message.properties.get_or_insert_default().content_type = Some(names::JAVA_OBJECT.into());
    }
    message.message_annotations.insert(BODY_TYPE, kind);
    message.body = contents;
    Ok(message)
}

/// Removes a nested message that has only single values, as headers and properties do.
fn take_flat(from: &mut rv::Message, name: &str) -> Option<rv::Message> {
    let index = from.fields.iter().position(|field| field.name == name)?;
    let rv::Value::Message(inner) = &mut from.fields[index].value else { return None };
    let is_compound =
        |it: &rv::Field| matches!(it.value, rv::Value::Message(_) | rv::Value::Array(_));
    let flat = (!inner.fields.iter().any(is_compound)).then(|| std::mem::take(inner))?;
    from.fields.remove(index);
    Some(flat)
}

fn restore_headers(message: &mut Message, headers: &rv::Message) {
    let text = |name| headers.get(name).and_then(rv::Value::as_str);
    let number = |name| headers.get(name).and_then(rv::Value::as_u64);
    let properties = message.properties.get_or_insert_default();
    properties.message_id = text(names::MESSAGE_ID).map(Value::from);
    properties.correlation_id = text(names::CORRELATION_ID).map(Value::from);
    properties.subject = text(names::TYPE).map(str::to_owned);
    properties.creation_time = number(names::TIMESTAMP).map(|it| Timestamp(it.cast_signed()));
    if let Some(priority) = number(names::PRIORITY) {
        message.header.get_or_insert_default().priority = priority.min(9) as u8;
    }
}

fn restore_properties(message: &mut Message, properties: rv::Message) {
    let standard = message.properties.get_or_insert_default();
    for (name, value) in entries(properties) {
        match (name.as_str(), value) {
            (names::GROUP_ID, Value::String(group)) => standard.group_id = Some(group),
            (names::GROUP_SEQUENCE, Value::Int(number)) => {
                standard.group_sequence = Some(number.cast_unsigned());
            }
            // A report would be put with the transport's rights, wherever the publisher chose.
            _ if name.starts_with(REPORT_PREFIX) => {}
            (_, value) => message.application_properties.0.push((name, value)),
        }
    }
}

/// A field that is a whole body. Beside other fields it is not, since they would be lost.
fn lone_body(field: &mut rv::Field) -> Result<Option<(i8, Body)>, String> {
    Ok(Some(match (field.name.as_str(), &mut field.value) {
        (names::TEXT, rv::Value::String(text)) => {
            (body::TEXT, Body::Value(std::mem::take(text).into()))
        }
        (names::BYTES, rv::Value::Opaque(bytes)) => (body::BYTES, Body::Data(vec![bytes.clone()])),
        (names::OBJECT, rv::Value::Opaque(bytes)) => {
            (body::OBJECT, Body::Data(vec![bytes.clone()]))
        }
        (names::STREAM, rv::Value::Opaque(bytes)) => {
            let items =
                stream(bytes).ok_or("its JMSStream is not in the form that Baton writes")?;
            (body::STREAM, Body::Sequence(vec![items]))
        }
        _ => return Ok(None),
    }))
}

/// An AMQP list. EMS has a form of its own, which is not published.
fn stream(bytes: &[u8]) -> Option<Vec<Value>> {
    count_values(bytes).ok().filter(|count| *count <= MAX_VALUES)?;
    let reader = &mut Reader::new(bytes);
    Vec::read(reader).ok().filter(|_| reader.rest().is_empty())
}

fn map(message: rv::Message) -> Value {
    Value::Map(entries(message).into_iter().map(|(name, value)| (name.into(), value)).collect())
}

/// The first field of a name has it for its key, as Rendezvous's getters would find it. The next
/// are `NAME#2`, `NAME#3` and so on, and one without a name is `#ID`.
fn entries(message: rv::Message) -> Vec<(String, Value)> {
    let name_of = |field: &rv::Field| match field.name.as_str() {
        "" => format!("#{}", field.id),
        name => name.to_owned(),
    };
    let taken: HashSet<String> = message.fields.iter().map(name_of).collect();
    let mut counts = HashMap::<String, u32>::new();
    let entry = |field: rv::Field| {
        let name = name_of(&field);
        let count = counts.entry(name.clone()).or_default();
        let key = loop {
            *count += 1;
            if *count == 1 {
                break name;
            }
            let numbered = format!("{name}#{count}");
            if !taken.contains(&numbered) {
                break numbered;
            }
        };
        (key, value(field.value))
    };
    message.fields.into_iter().map(entry).collect()
}

/// JMS has no unsigned types. Each takes the next wider one, or failing that keeps its bits.
fn value(value: rv::Value) -> Value {
    match value {
        rv::Value::Bool(flag) => flag.into(),
        rv::Value::I8(number) => number.into(),
        rv::Value::U8(number) => i16::from(number).into(),
        rv::Value::I16(number) => number.into(),
        rv::Value::U16(number) => i32::from(number).into(),
        rv::Value::I32(number) => number.into(),
        rv::Value::U32(number) => i64::from(number).into(),
        rv::Value::I64(number) => number.into(),
        rv::Value::U64(number) => number.cast_signed().into(),
        rv::Value::F32(number) => number.into(),
        rv::Value::F64(number) => number.into(),
        rv::Value::Port(port) => port.cast_signed().into(),
        rv::Value::Address(address) => address.to_bits().cast_signed().into(),
        rv::Value::DateTime(time) => time.millis().into(),
        rv::Value::String(text) => text.into(),
        rv::Value::Subject(subject) => subject.as_str().into(),
        rv::Value::Opaque(bytes) | rv::Value::Xml(bytes) | rv::Value::Custom(_, bytes) => {
            bytes.into()
        }
        rv::Value::Message(message) => map(message),
        rv::Value::Array(items) => array(items),
    }
}

fn array(array: rv::Array) -> Value {
    fn of<T, U: Into<Value>>(kind: ValueType, items: Vec<T>, widen: fn(T) -> U) -> Value {
        let items = items.into_iter().map(|item| widen(item).into()).collect();
        Array::new(kind, items).expect("the items are of that type").into()
    }
    match array {
        rv::Array::I8(items) => Value::Binary(items.into_iter().map(i8::cast_unsigned).collect()),
        rv::Array::U8(items) => of(ValueType::Short, items, i16::from),
        rv::Array::I16(items) => of(ValueType::Short, items, i16::from),
        rv::Array::U16(items) => of(ValueType::Int, items, i32::from),
        rv::Array::I32(items) => of(ValueType::Int, items, i32::from),
        rv::Array::U32(items) => of(ValueType::Long, items, i64::from),
        rv::Array::I64(items) => of(ValueType::Long, items, i64::from),
        rv::Array::U64(items) => of(ValueType::Long, items, u64::cast_signed),
        rv::Array::F32(items) => of(ValueType::Float, items, f32::from),
        rv::Array::F64(items) => of(ValueType::Double, items, f64::from),
        rv::Array::String(items) => of(ValueType::String, items, String::from),
        // As a list, Baton's JMS client gives it as a stream of map messages.
        rv::Array::Message(items) => Value::List(items.into_iter().map(map).collect()),
    }
}
