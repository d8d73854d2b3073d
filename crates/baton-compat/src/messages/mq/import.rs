//! An IBM MQ message as AMQP has it.

use std::collections::HashMap;

use baton_amqp::{ApplicationProperties, Body, Header, Message, Properties, Timestamp, Value};
use baton_model::limits::CHUNK_BYTES;
use baton_model::{ReasonCode, Refusal};
use bytes::Bytes;

use super::charset::{Charset, UTF_8};
use super::descriptor::{Descriptor, Field};
use super::folders::{self, Leaf};
use super::{AMQP_BODY, MqMessage, STRING, describe, headers, jms};
use crate::messages::view::{Content, View};

const MAX_HEADERS: usize = 16;
/// More could not fit before an AMQP body.
const MAX_FOLDER_ELEMENTS: usize = CHUNK_BYTES / 4;

/// What a message's headers say.
#[derive(Default)]
struct Headers {
    leaves: Vec<Leaf>,
    dead_letter: Option<ApplicationProperties>,
}

/// Never fails: what cannot be read stays bytes, and the warning says why.
pub fn import(message: &MqMessage, now: i64) -> (View, Option<Refusal>) {
    let (mut descriptor, mut data) = (message.descriptor.clone(), message.data.clone());
    if descriptor.number(Field::CharacterSet) == 0 {
        descriptor.set_number(Field::CharacterSet, UTF_8);
    }
    let mut headers = Headers::default();
    let unread = headers.read(&mut descriptor, &mut data).err();
    let mut head = head_of(&descriptor, now);
    add_folders(&mut head, headers.leaves);
    for (name, value) in headers.dead_letter.unwrap_or_default().0 {
        head.application_properties.insert(&name, value);
    }
    let content = unread.map_or_else(|| content(&mut head, &descriptor, &data), Err);
    let is_bytes = matches!(content, Err(_) | Ok(Content::Plain(Body::Data(_))));
    keep_the_rest(&mut head, &descriptor, is_bytes, now);
    head.properties.take_if(|standard| *standard == Properties::default());
    let (content, warning) = match content {
        Ok(content) => (content, None),
        Err(warning) => (Content::data(data), Some(warning)),
    };
    (View { head, content }, warning)
}

fn stays_bytes(code: ReasonCode, cause: String) -> Refusal {
    Refusal::new(code, "", format!("{cause}, so it stays bytes")).with_remedy("")
}

impl Headers {
    /// Takes the headers off the data, up to any that is malformed.
    fn read(&mut self, descriptor: &mut Descriptor, data: &mut Bytes) -> Result<(), Refusal> {
        for _ in 0..MAX_HEADERS {
            let (format, mut next) = (descriptor.text(Field::Format), descriptor.clone());
            let length = match format {
                headers::RFH2 => self.read_rfh2(&mut next, data),
                // Only the latest of a dead letter's headers has a place.
                headers::DEAD_LETTER if self.dead_letter.is_none() => {
                    headers::read_dead_letter(&mut next, data).map(|(length, fields)| {
                        self.dead_letter = Some(fields);
                        length
                    })
                }
                _ => break,
            };
            let length = length.map_err(|why| {
                let cause = format!("the {format} header is malformed ({why:.200})");
                stays_bytes(ReasonCode::FORMAT_ERROR, cause)
            })?;
            (*descriptor, *data) = (next, data.slice(length..));
        }
        Ok(())
    }

    fn read_rfh2(&mut self, descriptor: &mut Descriptor, data: &[u8]) -> Result<usize, String> {
        let (length, folders) = headers::read_rfh2(descriptor, data)?;
        let mut leaves = Vec::new();
        for folder in folders {
            let room = MAX_FOLDER_ELEMENTS - self.leaves.len() - leaves.len();
            leaves.extend(folders::parse(&folder, room)?);
        }
        self.leaves.extend(leaves);
        Ok(length)
    }
}

fn head_of(descriptor: &Descriptor, now: i64) -> Message {
    let id = |field| jms::id_text(&descriptor.bytes(field));
    let text = |field| Some(descriptor.text(field)).filter(|text| !text.is_empty());
    let lifetime = Some(i64::from(descriptor.number(Field::Expiry)) * 100).filter(|it| *it >= 0);
    let ttl = lifetime.and_then(|millis| u32::try_from(millis.max(1)).ok());
    let header = Header {
        // Where the queue is to decide, keeping the message is the safe side.
        durable: descriptor.number(Field::Persistence) != 0,
        priority: match descriptor.number(Field::Priority) {
            ..0 => Header::DEFAULT_PRIORITY,
            priority => priority.try_into().unwrap_or(u8::MAX),
        },
        ttl,
        first_acquirer: false,
        delivery_count: descriptor.number(Field::BackoutCount).cast_unsigned(),
    };
    let (date, time) = (descriptor.text(Field::PutDate), descriptor.text(Field::PutTime));
    let standard = Properties {
        message_id: id(Field::MessageId).map(Value::from),
        correlation_id: id(Field::CorrelationId).map(Value::from),
        user_id: text(Field::User).map(|user| user.to_owned().into()),
        reply_to: text(Field::ReplyQueue).map(|queue| match text(Field::ReplyManager) {
            Some(manager) => format!("queue://{manager}/{queue}"),
            None => queue.to_owned(),
        }),
        absolute_expiry_time: (lifetime.filter(|_| ttl.is_none()))
            .map(|millis| Timestamp(now.saturating_add(millis))),
        creation_time: jms::put_millis(date, time).map(Timestamp),
        group_id: id(Field::GroupId),
        group_sequence: id(Field::GroupId)
            .map(|_| descriptor.number(Field::Sequence).cast_unsigned()),
        ..Properties::default()
    };
    Message { header: Some(header), properties: Some(standard), ..Message::default() }
}

fn add_folders(head: &mut Message, leaves: Vec<Leaf>) {
    let standard = head.properties.get_or_insert_default();
    let mut counts = HashMap::new();
    for Leaf { path, value, .. } in leaves {
        let text = value.as_str().map(str::to_owned);
        let number = value.as_i64().or_else(|| text.as_deref()?.trim().parse().ok());
        let mut address = |annotation: &str| {
            let uri = text.as_deref()?;
            if uri.starts_with(jms::TOPIC_PREFIX) {
                head.message_annotations.insert(annotation, jms::TOPIC_KIND);
            }
            let bare = uri.strip_prefix("queue:///").filter(|name| !name.contains('?'));
            Some(bare.unwrap_or(uri).to_owned())
        };
        match path.as_str() {
            "mcd.Type" if text.is_some() => standard.subject = text,
            "jms.Dst" if text.is_some() => standard.to = address(jms::DESTINATION_KIND),
            "jms.Rto" if text.is_some() => standard.reply_to = address(jms::REPLY_KIND),
            "jms.Cid" if text.is_some() => standard.correlation_id = Some(value),
            "jms.Gid" if text.is_some() => standard.group_id = text,
            "jms.Seq" if number.is_some() => standard.group_sequence = number.map(|it| it as u32),
            "jms.Tms" if number.is_some() => standard.creation_time = number.map(Timestamp),
            // The descriptor has the last word on these.
            "jms.Exp" | "jms.Dlv" | "jms.Pri" => {}
            _ => {
                let name = path.strip_prefix("usr.").unwrap_or(&path).to_owned();
                let count = counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
                let name = if *count == 1 { name } else { format!("{name}_{count}") };
                head.application_properties.0.push((name, value));
            }
        }
    }
}

/// Reads the body as its JMS type says, or else its format.
fn content(head: &mut Message, descriptor: &Descriptor, data: &Bytes) -> Result<Content, Refusal> {
    let text = || {
        let ccsid = descriptor.number(Field::CharacterSet);
        let cause = match Charset::of(ccsid).map(|charset| charset.decode(data)) {
            Some(Some(text)) => return Ok(text),
            Some(None) => format!("the text is not valid in CCSID {ccsid}"),
            None => format!("the text is in CCSID {ccsid}, not 1208, 819, 1386, 37 or 500"),
        };
        Err(stays_bytes(ReasonCode::NOT_CONVERTED, cause))
    };
    let domain = head.application_properties.get(jms::DOMAIN).and_then(Value::as_str);
    let kind = jms::DOMAINS.iter().position(|known| Some(*known) == domain);
    let content = match (kind.map(|kind| jms::DOMAINS[kind]), descriptor.text(Field::Format)) {
        (None, AMQP_BODY) => Content::Encoded(data.clone()),
        (Some(jms::NONE), _) if data.is_empty() => Content::Plain(Body::None),
        (Some(jms::NONE), _) => return Ok(Content::data(data.clone())),
        (Some(jms::TEXT), _)
            if head.application_properties.remove("mcd.msgbody").is_some() && data.is_empty() =>
        {
            Content::Plain(Body::Value(Value::Null))
        }
        (Some(jms::TEXT), _) | (None, STRING) => Content::text(text()?),
        (Some(domain @ (jms::MAP | jms::STREAM)), _) => {
            Content::Plain(jms::parse_body(domain, &text()?).map_err(|why| {
                let cause = format!("the {domain} body is malformed ({why:.200})");
                stays_bytes(ReasonCode::FORMAT_ERROR, cause)
            })?)
        }
        (Some(jms::OBJECT), _) => {
            head.properties.get_or_insert_default().content_type = Some(jms::OBJECT_TYPE.into());
            Content::data(data.clone())
        }
        _ => Content::data(data.clone()),
    };
    if let Some(kind) = kind {
        head.application_properties.remove(jms::DOMAIN);
        head.message_annotations.insert(jms::BODY_TYPE, kind as i8);
    }
    Ok(content)
}

/// Adds a property for each field that could not otherwise be written again as it was.
fn keep_the_rest(head: &mut Message, descriptor: &Descriptor, is_bytes: bool, now: i64) {
    let report = descriptor.number(Field::Report);
    for (name, bits) in jms::REPORTS.into_iter().filter(|(_, bits)| report & bits != 0) {
        head.application_properties.insert(name, report & bits);
    }
    let (derived, _) = describe(head, now);
    for field in Field::ALL.iter().copied().filter(|field| is_bytes || *field != Field::Format) {
        if let Some(name) = field.property()
            && derived.text(field) != descriptor.text(field)
        {
            head.application_properties.insert(name, descriptor.value(field));
        }
    }
}
