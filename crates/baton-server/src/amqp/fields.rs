//! A message's fields as selectors see them, which is as the getters of Qpid JMS return them.

use std::fmt::Write;

use baton_amqp::{Scan, Value, scan};
use baton_model::limits::CHUNK_BYTES;
use baton_model::selector::{Field, Operand};

pub const DELIVERY_TIME: &str = "x-opt-delivery-time";

/// Marks that a JMS identifier stands for something other than a string that begins with `ID:`.
const ID_MARKERS: [&str; 5] =
    ["AMQP_UUID:", "AMQP_ULONG:", "AMQP_BINARY:", "AMQP_STRING:", "AMQP_NO_PREFIX:"];

/// Reads from a message's first chunk. What cannot be decoded is null.
pub fn read_field<'a>(head: &'a [u8], field: &Field) -> Operand<'a> {
    let scanned = scan(head, head.len() < CHUNK_BYTES);
    scanned.ok().and_then(|scan| read(&scan, field)).unwrap_or(Operand::Null)
}

fn read(scan: &Scan<'_>, field: &Field) -> Option<Operand<'static>> {
    if let Field::Property(name) = field {
        return scan.application_property(name).ok()?.map(operand);
    }
    let properties = scan.decode_properties().ok()?;
    let text = |text: String| Operand::Text(text.into());
    // Those getters return a primitive, so they cannot say null.
    let time =
        |time: Option<baton_amqp::Timestamp>| Operand::Exact(time.map_or(0, |time| time.0).into());
    match field {
        Field::MessageId => jms_id(properties.message_id?, "ID:AMQP_NO_PREFIX:").map(text),
        Field::CorrelationId => jms_id(properties.correlation_id?, "").map(text),
        Field::Type => properties.subject.map(text),
        Field::GroupId => properties.group_id.map(text),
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

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02X}");
        text
    })
}

/// `plain` goes before a string that does not begin with `ID:`.
fn jms_id(id: Value, plain: &str) -> Option<String> {
    Some(match id {
        Value::Ulong(number) => format!("ID:AMQP_ULONG:{number}"),
        Value::Binary(bytes) => format!("ID:AMQP_BINARY:{}", hex(&bytes)),
        Value::Uuid(bytes) => {
            let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group]));
            format!("ID:AMQP_UUID:{}", groups.join("-").to_lowercase())
        }
        Value::String(text) => match text.strip_prefix("ID:") {
            None => format!("{plain}{text}"),
            Some(rest) if ID_MARKERS.iter().any(|marker| rest.starts_with(marker)) => {
                format!("ID:AMQP_STRING:{text}")
            }
            Some(_) => text,
        },
        _ => return None,
    })
}
