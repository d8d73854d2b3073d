//! A message's identifiers and body, as both APIs take and give them.

use axum::http::StatusCode;
use baton_amqp::{Body, Contents, DecodeError, Id, Message, SectionWalk, Timestamp, Value};
use baton_model::clock::wall_clock;
use baton_model::keys::NO_PREFIX;
use baton_model::limits::CHUNK_BYTES;
use baton_model::wire::DEFLATE_ENCODING;
use baton_model::{ReasonCode, Refusal, Selector};
use bytes::Bytes;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};

use super::Failure;
use super::session::Visit;
use crate::amqp::fields::{jms_id, scan_head};

/// The longest body that is put or given.
pub const MAX_BODY_BYTES: usize = 8 << 20;
/// The same with all that may come before it.
pub const MAX_MESSAGE_BYTES: usize = MAX_BODY_BYTES + CHUNK_BYTES;
/// A map or a list takes many times its length once decoded.
const MAX_STRUCTURE_BYTES: usize = 256 << 10;

pub fn random<const BYTES: usize>() -> Result<[u8; BYTES], Refusal> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|why| {
        Refusal::new(
            ReasonCode::Q_MGR_NOT_AVAILABLE,
            "",
            format!("it has no random numbers: {why}"),
        )
    })
}

/// An identifier as JMS writes it, which keeps its AMQP type.
pub fn id_text(id: &Value) -> Option<String> {
    let id = match id {
        Value::String(text) => Id::Text(text),
        other => Id::Other(other.clone()),
    };
    jms_id(id, "").map(String::from)
}

/// The reverse of [`id_text`].
pub fn id_value(text: &str) -> Value {
    let typed = || match text.strip_prefix("ID:AMQP_")?.split_once(':')? {
        ("ULONG", digits) => digits.parse().ok().map(Value::Ulong),
        ("BINARY", digits) => hex::decode(digits).ok().map(|bytes| Value::Binary(bytes.into())),
        ("UUID", digits) => {
            hex::decode(digits.replace('-', "")).ok()?.try_into().ok().map(Value::Uuid)
        }
        ("STRING" | "NO_PREFIX", rest) => Some(rest.into()),
        _ => None,
    };
    typed().unwrap_or_else(|| text.into())
}

/// Gives a message the time of its put, and unless it has one an id as MQ's. Returns the id.
pub fn stamp(message: &mut Message) -> Result<String, Refusal> {
    let fresh = format!("ID:{}", hex::encode(random::<24>()?));
    let properties = message.properties.get_or_insert_default();
    let (now, ttl) = (wall_clock().cast_signed(), message.header.and_then(|header| header.ttl));
    properties.creation_time = Some(Timestamp(now));
    properties.absolute_expiry_time = ttl.map(|ttl| Timestamp(now + i64::from(ttl)));
    Ok(id_text(properties.message_id.get_or_insert(fresh.into())).unwrap_or_default())
}

/// All that are given must hold. The identifiers are as [`id_text`] gives them.
pub fn selector(
    queue: &str,
    message_id: Option<&str>,
    correlation_id: Option<&str>,
    condition: Option<&str>,
) -> Result<Option<Selector>, Refusal> {
    let parse = |text: &str| Selector::parse(text).map_err(|error| error.refusal(queue));
    let is = |field, prefix, id: &str| format!("{field} = '{prefix}{}'", id.replace('\'', "''"));
    let prefix = |id: &str| if id.starts_with("ID:") { "" } else { NO_PREFIX };
    // By itself first, so that it cannot close the bracket that it is put in.
    let condition = condition.map(parse).transpose()?.filter(|it| !it.as_str().is_empty());
    let parts = [
        message_id.map(|id| is("JMSMessageID", prefix(id), id)),
        correlation_id.map(|id| is("JMSCorrelationID", "", id)),
        condition.map(|condition| format!("({})", condition.as_str())),
    ];
    let whole = Vec::from_iter(parts.into_iter().flatten()).join(" AND ");
    (!whole.is_empty()).then(|| parse(&whole)).transpose()
}

pub enum Omission {
    TooLong,
    Malformed(String),
}

impl Omission {
    /// For a request that cannot do without the body.
    pub fn failure(&self, queue: &str) -> Failure {
        let (code, cause) = match self {
            Self::TooLong => {
                let most = MAX_BODY_BYTES >> 20;
                let cause = format!(
                    "the message is too long for HTTP, which gives {most} MiB of text or bytes"
                );
                (ReasonCode::TRUNCATED_MSG_FAILED, cause)
            }
            Self::Malformed(why) => {
                (ReasonCode::FORMAT_ERROR, format!("the message is malformed: {why}"))
            }
        };
        let refusal = Refusal::new(code, queue, cause).with_remedy("It stays. Get it over AMQP.");
        Failure::new(StatusCode::CONFLICT, refusal)
    }
}

/// A message from a queue.
pub struct Received {
    pub message: Message,
    /// Why it lacks its body.
    pub omission: Option<Omission>,
    /// Its producer sent a string.
    pub is_text: bool,
    /// What it takes in memory, near enough.
    pub bytes: usize,
}

impl Received {
    /// Inflates a body that one of Baton's clients has compressed.
    pub fn decode(bytes: &Bytes, is_whole: bool, visit: &Visit) -> Result<Self, Failure> {
        let (mut message, mut omission) = decode_within_limits(bytes, is_whole);
        let (mut length, mut is_text) = (bytes.len(), has_string(bytes));
        let encoding = &mut message.properties.get_or_insert_default().content_encoding;
        if omission.is_none()
            && encoding.as_deref() == Some(DEFLATE_ENCODING)
            && let Body::Data(parts) = &message.body
        {
            match decompress_to_vec_zlib_with_limit(&parts.concat(), MAX_MESSAGE_BYTES) {
                Ok(plain) => {
                    length += plain.len();
                    visit.reserve(plain.len())?;
                    is_text = has_string(&plain);
                    match decode_within_limits(&plain.into(), true) {
                        (_, Some(Omission::Malformed(_))) => {}
                        (inner, lack) => {
                            (message.body, omission, *encoding) = (inner.body, lack, None);
                        }
                    }
                }
                Err(error) if error.status == TINFLStatus::HasMoreOutput => {
                    (length, omission) = (length + MAX_MESSAGE_BYTES, Some(Omission::TooLong));
                }
                // A damaged one stays as it came, with its content encoding.
                Err(_) => {}
            }
        }
        Ok(Self { message, omission, is_text, bytes: length })
    }

    /// The body, unless it is a structure such as a JMS map.
    pub fn contents(&self) -> Option<Bytes> {
        match &self.message.body {
            Body::None | Body::Value(Value::Null) => Some(Bytes::new()),
            Body::Data(parts) if parts.len() == 1 => Some(parts[0].clone()),
            Body::Data(parts) => Some(parts.concat().into()),
            Body::Value(Value::Binary(bytes)) => Some(bytes.clone()),
            Body::Value(value) => value.as_str().map(|text| text.to_owned().into()),
            Body::Sequence(_) => None,
        }
    }
}

fn has_string(message: &[u8]) -> bool {
    let body = scan_head(message).map_or(&[][..], |scan| &message[scan.body_offset..]);
    let mut start = Bytes::copy_from_slice(&body[..body.len().min(SectionWalk::PREAMBLE_BYTES)]);
    let mut contents = Contents::default();
    contents.next(&mut start).is_ok() && contents.first().is_some_and(|first| first.is_text)
}

/// Gives what it can, since one bad message must not hide the others of a browse.
fn decode_within_limits(bytes: &Bytes, is_whole: bool) -> (Message, Option<Omission>) {
    let Some(scan) = scan_head(bytes) else {
        return (Message::default(), Some(Omission::Malformed("it is not AMQP".to_owned())));
    };
    let (head, body) = (bytes.slice(..scan.body_offset), bytes.slice(scan.body_offset..));
    let malformed = |why: DecodeError| Omission::Malformed(why.to_string());
    let omission =
        match (is_whole && body.len() <= MAX_STRUCTURE_BYTES).then(|| Message::decode(bytes)) {
            Some(Ok(message)) => return (message, None),
            Some(Err(why)) => malformed(why),
            None => Omission::TooLong,
        };
    match (Message::decode(&head), is_whole.then(|| joined_contents(body)).flatten()) {
        (Ok(message), Some(bytes)) => (Message { body: Body::Data(vec![bytes]), ..message }, None),
        (Ok(message), None) => (message, Some(omission)),
        (Err(why), _) => {
            (Message { header: Some(scan.header), ..Message::default() }, Some(malformed(why)))
        }
    }
}

/// `None` for a body that is neither bytes nor text.
fn joined_contents(mut body: Bytes) -> Option<Bytes> {
    let (mut contents, mut joined) = (Contents::default(), Vec::with_capacity(body.len()));
    while let Some(run) = contents.next(&mut body).ok()? {
        joined.extend_from_slice(&run);
    }
    contents.finish().ok().map(|()| joined.into())
}
