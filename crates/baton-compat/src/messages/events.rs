//! Event messages in AMQP: JSON text, with the same facts as properties that a selector can ask.

use baton_amqp::{Message, Properties, Timestamp, Value};
use baton_model::admin::EventMessage;
use bytes::Bytes;

/// The details that are longs. All others are strings, whatever they look like.
const NUMBERS: [&str; 9] = [
    "reason_code",
    "cause_code",
    "depth",
    "max_depth",
    "bytes",
    "max_bytes",
    "conn_connid",
    "message_seq",
    "message_size",
];

pub fn render_event(
    EventMessage { event, message_id, manager, topic }: &EventMessage<'_>,
) -> Bytes {
    let json = serde_json::to_string(event).expect("an event is plain data");
    let mut message = Message::value(json.as_str());
    message.properties = Some(Properties {
        message_id: Some(Value::from(*message_id)),
        to: topic.map(str::to_owned),
        subject: Some(event.kind.clone()),
        creation_time: Some(Timestamp(event.at.cast_signed())),
        ..Properties::default()
    });
    if topic.is_some() {
        message.message_annotations.insert("x-opt-jms-dest", 1_i8);
    }
    let properties = &mut message.application_properties;
    properties.insert("event", event.kind.as_str());
    properties.insert("object", event.object.as_str());
    properties.insert("server", *manager);
    for (name, text) in &event.details {
        match text.parse::<i64>() {
            Ok(number) if NUMBERS.contains(&name.as_str()) => properties.insert(name, number),
            _ => properties.insert(name, text.as_str()),
        }
    }
    let mut bytes = Vec::new();
    message.encode(&mut bytes);
    bytes.into()
}
