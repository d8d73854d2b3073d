//! A message's fields as selectors see them, which is as the getters of Qpid JMS return them.

use std::borrow::Cow;

use baton_amqp::{Id, Scan, Value, scan};
use baton_model::keys::NO_PREFIX;
use baton_model::selector::{Field, Operand};

pub const DELIVERY_TIME: &str = "x-opt-delivery-time";
pub const BODY_TYPE: &str = "x-opt-jms-msg-type";

/// Marks that a JMS identifier stands for something other than a string that begins with `ID:`.
const ID_MARKERS: [&str; 5] =
    ["AMQP_UUID:", "AMQP_ULONG:", "AMQP_BINARY:", "AMQP_STRING:", "AMQP_NO_PREFIX:"];

/// Scans a message's first chunk, which may be all of it.
pub fn scan_head(head: &[u8]) -> Option<Scan<'_>> {
    scan(head, false).or_else(|_| scan(head, true)).ok()
}

/// Up to `most` bytes of a body: its text or data, or else its encoding.
pub fn body_start<'a>(head: &'a [u8], scan: &Scan<'_>, most: usize) -> &'a [u8] {
    let contents = scan.first_contents().unwrap_or(scan.body_offset as u64..head.len() as u64);
    let rest = head.get(contents.start as usize..).unwrap_or_default();
    &rest[..rest.len().min(most).min((contents.end - contents.start) as usize)]
}

/// Reads from a message's first chunk. What cannot be decoded is null.
pub fn read_field<'a>(head: &'a [u8], field: &Field) -> Operand<'a> {
    scan_head(head).and_then(|scan| read(&scan, field)).unwrap_or(Operand::Null)
}

fn read<'a>(scan: &Scan<'a>, field: &Field) -> Option<Operand<'a>> {
    match field {
        Field::Property(name) => scan.application_property(name).ok()?.map(operand),
        Field::MessageId => jms_id(scan.message_id()?, NO_PREFIX).map(Operand::Text),
        Field::CorrelationId => jms_id(scan.correlation_id()?, "").map(Operand::Text),
        Field::GroupId => scan.group_id.map(|group| Operand::Text(group.into())),
        _ => read_decoded(scan, field),
    }
}

fn read_decoded(scan: &Scan<'_>, field: &Field) -> Option<Operand<'static>> {
    let properties = scan.decode_properties().ok()?;
    let text = |text: String| Operand::Text(text.into());
    // Those getters return a primitive, so they cannot say null.
    let time =
        |time: Option<baton_amqp::Timestamp>| Operand::Exact(time.map_or(0, |time| time.0).into());
    match field {
        Field::Type => properties.subject.map(text),
        Field::GroupSequence => {
            Some(Operand::Exact(properties.group_sequence?.cast_signed().into()))
        }
        Field::UserId => {
            String::from_utf8(properties.user_id?.into()).ok().filter(|id| !id.is_empty()).map(text)
        }
        Field::Timestamp => Some(time(properties.creation_time)),
        Field::Expiration => Some(time(properties.absolute_expiry_time)),
        Field::DeliveryTime => match scan.message_annotation(DELIVERY_TIME).ok()? {
            Some(annotated) => Some(operand(annotated)),
            None => Some(time(properties.creation_time)),
        },
        // The engine knows the rest.
        _ => None,
    }
}

fn operand(value: Value) -> Operand<'static> {
    match value {
        Value::Null => Operand::Null,
        Value::Bool(truth) => Operand::Bool(truth),
        Value::Ulong(number) => Operand::Exact(number.into()),
        Value::Timestamp(time) => Operand::Exact(time.0.into()),
        Value::Float(number) => Operand::Approximate(number.into()),
        Value::Double(number) => Operand::Approximate(number),
        Value::String(text) => Operand::Text(text.into()),
        Value::Symbol(symbol) => Operand::Text(symbol.0.into()),
        other => other.as_i64().map_or(Operand::Opaque, |number| Operand::Exact(number.into())),
    }
}

/// `plain` goes before a string that does not begin with `ID:`.
pub fn jms_id<'a>(id: Id<'a>, plain: &str) -> Option<Cow<'a, str>> {
    Some(Cow::Owned(match id {
        Id::Other(Value::Ulong(number)) => format!("ID:AMQP_ULONG:{number}"),
        Id::Other(Value::Binary(bytes)) => format!("ID:AMQP_BINARY:{}", hex::encode_upper(&bytes)),
        Id::Other(Value::Uuid(bytes)) => {
            let groups =
                [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode_upper(&bytes[group]));
            format!("ID:AMQP_UUID:{}", groups.join("-").to_lowercase())
        }
        Id::Other(_) => return None,
        Id::Text(text) => match text.strip_prefix("ID:") {
            None if !plain.is_empty() => format!("{plain}{text}"),
            Some(rest) if ID_MARKERS.iter().any(|marker| rest.starts_with(marker)) => {
                format!("ID:AMQP_STRING:{text}")
            }
            _ => return Some(text.into()),
        },
    }))
}
