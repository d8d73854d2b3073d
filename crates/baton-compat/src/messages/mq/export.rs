//! A message as IBM MQ would have it.

use baton_amqp::{ApplicationProperties, Body, Message, Properties, Value};
use baton_model::address::{Address, Kind};
use bytes::Bytes;

use super::charset::{Charset, UTF_8};
use super::descriptor::{Descriptor, Field};
use super::folders::Folders;
use super::{AMQP_BODY, MqMessage, STRING, headers, jms};
use crate::messages::view::{Content, View};

const REQUEST: i32 = 1;
const IN_GROUP: i32 = 8;

pub fn export(view: &View, now: i64) -> MqMessage {
    let head = &view.head;
    let (mut descriptor, mut properties) = describe(head, now);
    let (domain, body) = body(view, &mut descriptor);
    let dead_letter = headers::take_dead_letter(&mut properties);
    let folders = folders(head, &descriptor, properties, domain);
    let mut front = Vec::new();
    if !folders.is_empty() {
        front = headers::write_rfh2(&mut descriptor, &folders.into_xml());
    }
    if let Some(fields) = dead_letter {
        front = [headers::write_dead_letter(&mut descriptor, &fields), front].concat();
    }
    let data = if front.is_empty() { body } else { [&front[..], &body].concat().into() };
    MqMessage { descriptor, data }
}

/// The descriptor of a message with a body of bytes, and the properties that are left over.
pub fn describe(head: &Message, now: i64) -> (Descriptor, ApplicationProperties) {
    let (mut descriptor, mut properties) =
        (Descriptor::default(), head.application_properties.clone());
    let (header, standard) =
        (head.header.unwrap_or_default(), head.properties.clone().unwrap_or_default());
    descriptor.set_number(Field::Persistence, header.durable.into());
    descriptor.set_number(Field::Priority, header.priority.into());
    descriptor.set_number(Field::BackoutCount, header.delivery_count.cast_signed());
    let expires = standard.absolute_expiry_time.filter(|at| at.0 > 0);
    if let Some(left) = header.ttl.map(i64::from).or(expires.map(|at| at.0.saturating_sub(now))) {
        let tenths = left.max(1).cast_unsigned().div_ceil(100);
        descriptor.set_number(Field::Expiry, tenths.try_into().unwrap_or(i32::MAX));
    }
    describe_standard(&mut descriptor, head, &standard);

    let mut report = 0;
    for (name, bits) in jms::REPORTS {
        if let Some(number) = properties.get(name).and_then(Value::as_i64) {
            report |= number as i32 & bits;
            properties.remove(name);
        }
    }
    descriptor.set_number(Field::Report, report);
    for (field, name) in Field::ALL.iter().filter_map(|field| Some((*field, field.property()?))) {
        if properties.get(name).is_some_and(|value| descriptor.take_value(field, value)) {
            properties.remove(name);
        }
    }
    (descriptor, properties)
}

fn describe_standard(descriptor: &mut Descriptor, head: &Message, standard: &Properties) {
    let group = standard.group_id.clone().map(Value::from);
    let ids = [
        (Field::MessageId, &standard.message_id),
        (Field::CorrelationId, &standard.correlation_id),
        (Field::GroupId, &group),
    ];
    for (field, id) in ids {
        descriptor.set_bytes(field, &id.as_ref().map(id_bytes).unwrap_or_default());
    }
    if group.is_some() {
        descriptor.set_number(Field::Flags, IN_GROUP);
        descriptor.set_number(Field::Sequence, standard.group_sequence.unwrap_or(1).cast_signed());
    }
    descriptor.set_bytes(Field::User, standard.user_id.as_deref().unwrap_or_default());
    if let Some((date, time)) = standard.creation_time.and_then(|at| jms::put_date_and_time(at.0)) {
        descriptor.set_text(Field::PutDate, &date);
        descriptor.set_text(Field::PutTime, &time);
    }
    let reply_to = standard.reply_to.as_deref().map(|to| uri(head, to, jms::REPLY_KIND));
    let address = reply_to.as_deref().and_then(|to| Address::parse(to).ok());
    if let Some(address) = address.filter(|address| address.kind == Some(Kind::Queue)) {
        descriptor.set_number(Field::MessageType, REQUEST);
        descriptor.set_text(Field::ReplyQueue, address.name);
        descriptor.set_text(Field::ReplyManager, address.queue_manager.unwrap_or_default());
    }
}

/// The descriptor cuts them to its length.
fn id_bytes(id: &Value) -> Vec<u8> {
    match id {
        Value::Binary(bytes) => bytes.to_vec(),
        Value::Uuid(bytes) => bytes.to_vec(),
        Value::Ulong(number) => number.to_be_bytes().to_vec(),
        _ => {
            let text = id.as_str().unwrap_or_default();
            // Generated ids differ at their ends.
            let start = match text.starts_with("ID:") {
                true => text.len().saturating_sub(super::descriptor::ID_BYTES),
                false => 0,
            };
            jms::id_bytes(text).unwrap_or_else(|| text.as_bytes()[start..].to_vec())
        }
    }
}

/// An address as IBM's JMS client writes it.
fn uri(head: &Message, address: &str, kind_annotation: &str) -> String {
    match head.message_annotations.get(kind_annotation).and_then(Value::as_i64) {
        _ if address.starts_with("queue://") || address.starts_with(jms::TOPIC_PREFIX) => {
            address.to_owned()
        }
        Some(1 | 3) => format!("{}{address}", jms::TOPIC_PREFIX),
        _ => format!("queue:///{address}"),
    }
}

/// The body's bytes, and its JMS type if the header must state that.
fn body(view: &View, descriptor: &mut Descriptor) -> (Option<&'static str>, Bytes) {
    let stated = view.head.message_annotations.get(jms::BODY_TYPE).and_then(Value::as_i64);
    let content_type = view.head.properties.as_ref().and_then(|it| it.content_type.as_deref());
    let bytes_domain = match content_type == Some(jms::OBJECT_TYPE) {
        true => Some(jms::OBJECT),
        false => stated.map(|_| jms::BYTES),
    };
    let mut as_text = |text: &str| -> Bytes {
        descriptor.set_text(Field::Format, STRING);
        let charset = Charset::of(descriptor.number(Field::CharacterSet));
        let converted = charset.and_then(|charset| charset.encode(text));
        if converted.is_none() {
            descriptor.set_number(Field::CharacterSet, UTF_8);
        }
        converted.unwrap_or_else(|| text.into()).into()
    };
    let encoded = match &view.content {
        Content::Encoded(bytes) => bytes.clone(),
        Content::Plain(Body::None | Body::Value(Value::Null)) => {
            descriptor.set_text(Field::Format, "");
            return (Some(jms::NONE), Bytes::new());
        }
        Content::Plain(Body::Value(Value::String(text))) => {
            return (stated.map(|_| jms::TEXT), as_text(text));
        }
        Content::Plain(Body::Value(Value::Binary(bytes))) => return (bytes_domain, bytes.clone()),
        Content::Plain(Body::Data(parts)) if parts.len() == 1 => {
            return (bytes_domain, parts[0].clone());
        }
        Content::Plain(Body::Data(parts)) => return (bytes_domain, parts.concat().into()),
        Content::Plain(body) => {
            if let Some((domain, xml)) = jms::body_xml(body) {
                return (Some(domain), as_text(&xml));
            }
            let mut encoded = Vec::new();
            Message { body: body.clone(), ..Message::default() }.encode(&mut encoded);
            encoded.into()
        }
    };
    descriptor.set_text(Field::Format, AMQP_BODY);
    (None, encoded)
}

/// There are none if the descriptor says everything.
fn folders(
    head: &Message,
    descriptor: &Descriptor,
    properties: ApplicationProperties,
    domain: Option<&str>,
) -> Folders {
    let (mut folders, standard) = (Folders::default(), head.properties.clone().unwrap_or_default());
    let is_raw = descriptor.text(Field::Format) == AMQP_BODY;
    domain.into_iter().for_each(|domain| folders.add(jms::DOMAIN, domain));
    standard.subject.into_iter().for_each(|subject| folders.add("mcd.Type", subject));
    standard.to.iter().for_each(|to| folders.add("jms.Dst", uri(head, to, jms::DESTINATION_KIND)));
    let texts = [
        ("jms.Cid", standard.correlation_id.as_ref().and_then(Value::as_str)),
        ("jms.Gid", standard.group_id.as_deref()),
    ];
    for (path, id) in texts {
        id.into_iter()
            .filter(|id| jms::id_bytes(id).is_none())
            .for_each(|id| folders.add(path, id));
    }
    for (name, value) in properties.0 {
        match name.contains('.') {
            true if name == jms::DOMAIN && (domain.is_some() || is_raw) => {}
            true => folders.add(&name, value),
            false => folders.add(&format!("usr.{name}"), value),
        }
    }
    if let Some(to) = standard.reply_to.map(|to| uri(head, &to, jms::REPLY_KIND)) {
        let [queue, manager] =
            [Field::ReplyQueue, Field::ReplyManager].map(|it| descriptor.text(it));
        if !folders.is_empty() || to != format!("queue://{manager}/{queue}") {
            folders.add("jms.Rto", to);
        }
    }
    if !folders.is_empty() {
        let times =
            [("jms.Tms", standard.creation_time), ("jms.Exp", standard.absolute_expiry_time)];
        for (path, time) in times {
            time.into_iter().for_each(|time| folders.add(path, time.0.to_string()));
        }
        standard.group_sequence.into_iter().for_each(|it| folders.add("jms.Seq", it.to_string()));
        folders.add("jms.Dlv", (descriptor.number(Field::Persistence) + 1).to_string());
    }
    folders
}
