//! JSON Lines: an object for each message.

mod values;

use std::io::{self, Read, Write};

use baton_amqp::{Body, Header, Message, Properties, Timestamp, Value};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::lines::{Lines, MAX_LINE_BYTES};
use super::view::{Content, Parts, View};
use super::{Fault, Loaded};
use values::{Entries, base64, from_base64, from_json, to_json};

/// Leaves a line room for all that is not the body.
const MAX_ESCAPED_BYTES: usize = MAX_LINE_BYTES - (32 << 20);

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum BodyEncoding {
    #[serde(rename = "utf-8")]
    Text,
    Base64,
    /// Any other single value.
    Value,
    /// A list for each section.
    Sequence,
    /// The sections as they are encoded.
    Amqp,
}

macro_rules! record {
    ($($optional:ident: $type:ty,)*) => {
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields, expecting = "an object, all on one line")]
        struct Record {
            $(#[serde(skip_serializing_if = "Option::is_none")] $optional: Option<$type>,)*
        }
    };
}

record! {
    persistent: bool,
    priority: u8,
    ttl_ms: u32,
    delivery_count: u32,
    message_id: Json,
    correlation_id: Json,
    user: String,
    to: String,
    subject: String,
    reply_to: String,
    content_type: String,
    content_encoding: String,
    created_at: i64,
    expires_at: i64,
    group: String,
    group_sequence: u32,
    reply_to_group: String,
    annotations: Entries,
    properties: Entries,
    body_encoding: BodyEncoding,
    body: Json,
    amqp: Json,
}

pub fn write(out: &mut dyn Write, parts: &Parts) -> io::Result<()> {
    let (record, exact) = parts.show(Record::of, Record::own_view);
    serde_json::to_writer(&mut *out, &Record { amqp: exact.as_deref().map(base64), ..record })?;
    out.write_all(b"\n")
}

pub fn read(lines: &mut Lines<impl Read>) -> Result<Option<Loaded>, Fault> {
    let Some(text) = lines.peek()? else { return Ok(None) };
    let record = match text[0] {
        b'{' => serde_json::from_slice::<Record>(text).map_err(|why| {
            let cause = why.to_string().replace(" at line 1 column", " at column");
            let hint = "; the message was cut short, or is not all on one line";
            format!("{cause:.600}{}", if why.is_eof() { hint } else { "" })
        }),
        _ => Err("JSON Lines has one object on each line, and nothing else".into()),
    };
    let line = lines.number();
    lines.consume();
    let encoded = record.and_then(Record::into_encoded).map_err(|cause| Fault::new(line, cause))?;
    Ok(Some(Loaded { encoded, line, warning: None }))
}

fn is_too_long_escaped(text: &str) -> bool {
    let escaped = |byte| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        ..b' ' => 6,
        _ => 1,
    };
    text.len() > MAX_ESCAPED_BYTES / 6
        && text.bytes().map(escaped).sum::<usize>() > MAX_ESCAPED_BYTES
}

fn show(content: &Content) -> Option<(BodyEncoding, Json)> {
    Some(match content {
        Content::Plain(Body::None) => return None,
        Content::Encoded(bytes) => (BodyEncoding::Amqp, base64(bytes)),
        // It does not read back as text, so the writer falls back on its encoding.
        Content::Plain(Body::Value(Value::String(text))) if is_too_long_escaped(text) => {
            return None;
        }
        Content::Plain(Body::Value(Value::String(text))) => {
            (BodyEncoding::Text, text.as_str().into())
        }
        Content::Plain(Body::Value(value)) => (BodyEncoding::Value, to_json(value)),
        Content::Plain(Body::Data(parts)) => match &parts[..] {
            [part] => (BodyEncoding::Base64, base64(part)),
            _ => (BodyEncoding::Base64, parts.iter().map(|part| base64(part)).collect()),
        },
        Content::Plain(Body::Sequence(lists)) => {
            let lists = lists.iter().map(|list| list.iter().map(to_json).collect::<Json>());
            (BodyEncoding::Sequence, lists.collect())
        }
    })
}

impl Record {
    fn of(view: &View) -> Self {
        let View { head, content } = view;
        let header = head.header.unwrap_or_default();
        let standard = head.properties.clone().unwrap_or_default();
        let (body_encoding, body) = show(content).unzip();
        Self {
            persistent: Some(header.durable),
            priority: Some(header.priority),
            ttl_ms: header.ttl,
            delivery_count: Some(header.delivery_count).filter(|count| *count > 0),
            message_id: standard.message_id.as_ref().map(to_json),
            correlation_id: standard.correlation_id.as_ref().map(to_json),
            user: standard.user_id.map(|user| String::from_utf8_lossy(&user).into_owned()),
            to: standard.to,
            subject: standard.subject,
            reply_to: standard.reply_to,
            content_type: standard.content_type.map(|symbol| symbol.0),
            content_encoding: standard.content_encoding.map(|symbol| symbol.0),
            created_at: standard.creation_time.map(|time| time.0),
            expires_at: standard.absolute_expiry_time.map(|time| time.0),
            group: standard.group_id,
            group_sequence: standard.group_sequence,
            reply_to_group: standard.reply_to_group_id,
            annotations: Some(Entries::of(&head.message_annotations)).filter(|it| !it.is_empty()),
            properties: Some(Entries::of(&head.application_properties)).filter(|it| !it.is_empty()),
            body_encoding,
            body,
            amqp: None,
        }
    }

    /// Were it unreadable, the exact bytes would make up for all of it.
    fn own_view(&self) -> View {
        self.view()
            .unwrap_or(View { head: Message::default(), content: Content::Plain(Body::None) })
    }

    fn view(&self) -> Result<View, String> {
        let within = |field: &'static str| move |why: String| format!("{field}: {why}");
        let value = |json: &Option<Json>| json.as_ref().map(from_json).transpose();
        let header = Header {
            durable: self.persistent.unwrap_or(true),
            priority: self.priority.unwrap_or(Header::DEFAULT_PRIORITY),
            ttl: self.ttl_ms,
            first_acquirer: false,
            delivery_count: self.delivery_count.unwrap_or(0),
        };
        let standard = Properties {
            message_id: value(&self.message_id).map_err(within("message_id"))?,
            user_id: self.user.clone().map(Bytes::from),
            to: self.to.clone(),
            subject: self.subject.clone(),
            reply_to: self.reply_to.clone(),
            correlation_id: value(&self.correlation_id).map_err(within("correlation_id"))?,
            content_type: self.content_type.clone().map(Into::into),
            content_encoding: self.content_encoding.clone().map(Into::into),
            absolute_expiry_time: self.expires_at.map(Timestamp),
            creation_time: self.created_at.map(Timestamp),
            group_id: self.group.clone(),
            group_sequence: self.group_sequence,
            reply_to_group_id: self.reply_to_group.clone(),
        };
        let none = Entries::default();
        let [annotations, properties] =
            [&self.annotations, &self.properties].map(|it| it.as_ref().unwrap_or(&none));
        let head = Message {
            header: Some(header),
            message_annotations: annotations.to_map().map_err(within("annotations"))?,
            properties: Some(standard).filter(|it| *it != Properties::default()),
            application_properties: properties.to_map().map_err(within("properties"))?,
            ..Message::default()
        };
        Ok(View { head, content: self.content().map_err(within("body"))? })
    }

    fn content(&self) -> Result<Content, String> {
        let list = |json: &Json| match from_json(json)? {
            Value::List(items) => Ok(items),
            _ => Err("a sequence is a list of lists".to_owned()),
        };
        let body = match (self.body_encoding, self.body.as_ref().unwrap_or(&Json::Null)) {
            (None, Json::Null) => Body::None,
            (None | Some(BodyEncoding::Text), Json::String(text)) => {
                Body::Value(text.as_str().into())
            }
            (None | Some(BodyEncoding::Text), _) => {
                return Err("it must be a string, unless body_encoding says otherwise".into());
            }
            (Some(BodyEncoding::Value), json) => Body::Value(from_json(json)?),
            (Some(BodyEncoding::Base64), Json::Array(parts)) => {
                Body::Data(parts.iter().map(from_base64).collect::<Result<_, _>>()?)
            }
            (Some(BodyEncoding::Base64), json) => Body::Data(vec![from_base64(json)?]),
            (Some(BodyEncoding::Sequence), json) => {
                let lists = json.as_array().ok_or("a sequence is a list of lists")?;
                Body::Sequence(lists.iter().map(list).collect::<Result<_, _>>()?)
            }
            (Some(BodyEncoding::Amqp), json) => return from_base64(json).map(Content::Encoded),
        };
        Ok(Content::Plain(body))
    }

    fn into_encoded(self) -> Result<Bytes, String> {
        let damaged = |why: String| format!("amqp: {why}");
        let exact = self.amqp.as_ref().map(from_base64).transpose().map_err(damaged)?;
        let view = self.view()?;
        drop(self);
        view.restore(exact, |view| Self::of(view).own_view())
            .map_err(|why| damaged(why.to_string()))
    }
}
