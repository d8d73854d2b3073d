//! A message's identifiers and body, as both APIs take and give them.

use axum::http::StatusCode;
use baton_amqp::{Body, Contents, Id, Message, SectionWalk, Timestamp, Value};
use baton_model::keys::NO_PREFIX;
use baton_model::limits::CHUNK_BYTES;
use baton_model::wire::DEFLATE_ENCODING;
use baton_model::{ReasonCode, Refusal, Selector};
use bytes::Bytes;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};

use super::Failure;
use super::session::Visit;
use crate::amqp::fields::{jms_id, scan_head};
use crate::hub::wall_clock;

/// The longest body that is put or given.
pub const MAX_BODY_BYTES: usize = 8 << 20;
/// The same with all that may come before it.
pub const MAX_MESSAGE_BYTES: usize = MAX_BODY_BYTES + CHUNK_BYTES;
/// A map or a list takes many times its length once decoded.
const MAX_STRUCTURE_BYTES: usize = 256 << 10;

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair[0])? * 16 + digit(*pair.get(1)?)?) as u8);
    text.as_bytes().chunks(2).map(byte).collect()
}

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
        ("BINARY", digits) => from_hex(digits).map(|bytes| Value::Binary(bytes.into())),
        ("UUID", digits) => from_hex(&digits.replace('-', ""))?.try_into().ok().map(Value::Uuid),
        ("STRING" | "NO_PREFIX", rest) => Some(rest.into()),
        _ => None,
    };
    typed().unwrap_or_else(|| text.into())
}

/// Gives a message the time of its put, and unless it has one an id as MQ's. Returns the id.
pub fn stamp(message: &mut Message) -> Result<String, Refusal> {
    let fresh = format!("ID:{}", hex(&random::<24>()?));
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

/// A message from a queue.
pub struct Received {
    pub message: Message,
    /// If not, its body was too long to be read.
    pub has_body: bool,
    /// Its producer sent a string.
    pub is_text: bool,
    /// What it takes in memory, near enough.
    pub bytes: usize,
}

impl Received {
    /// Inflates a body that one of Baton's clients has compressed.
    pub fn decode(bytes: &Bytes, is_whole: bool, visit: &Visit) -> Result<Self, Failure> {
        let (mut message, mut has_body) = decode_within_limits(bytes, is_whole)?;
        let (mut length, mut is_text) = (bytes.len(), has_string(bytes));
        let encoding = &mut message.properties.get_or_insert_default().content_encoding;
        if has_body
            && encoding.as_deref() == Some(DEFLATE_ENCODING)
            && let Body::Data(parts) = &message.body
        {
            match decompress_to_vec_zlib_with_limit(&parts.concat(), MAX_MESSAGE_BYTES) {
                Ok(plain) => {
                    length += plain.len();
                    visit.reserve(plain.len())?;
                    is_text = has_string(&plain);
                    if let Ok((inner, fits)) = decode_within_limits(&plain.into(), true) {
                        (message.body, has_body, *encoding) = (inner.body, fits, None);
                    }
                }
                Err(error) if error.status == TINFLStatus::HasMoreOutput => {
                    (length, has_body) = (length + MAX_MESSAGE_BYTES, false);
                }
                // A damaged one stays as it came, with its content encoding.
                Err(_) => {}
            }
        }
        Ok(Self { message, has_body, is_text, bytes: length })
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

/// Also says whether the body is there.
fn decode_within_limits(bytes: &Bytes, is_whole: bool) -> Result<(Message, bool), Failure> {
    let unreadable = |why: String| {
        let refusal = Refusal::new(ReasonCode::FORMAT_ERROR, "", format!("a message is {why}"));
        let remedy = "It stays on its queue. Read it over AMQP.";
        Failure::new(StatusCode::CONFLICT, refusal.with_remedy(remedy))
    };
    let scan = scan_head(bytes).ok_or_else(|| unreadable("not valid AMQP".to_owned()))?;
    let (head, body) = (bytes.slice(..scan.body_offset), bytes.slice(scan.body_offset..));
    let decode = |bytes| Message::decode(bytes).map_err(|why| unreadable(format!("bad: {why}")));
    if is_whole && body.len() <= MAX_STRUCTURE_BYTES {
        return Ok((decode(bytes)?, true));
    }
    let mut message = decode(&head)?;
    let contents = is_whole.then(|| joined_contents(body)).flatten();
    let has_body = contents.is_some();
    message.body = Body::Data(Vec::from_iter(contents));
    Ok((message, has_body))
}

/// `None` for a body that is neither bytes nor text.
fn joined_contents(mut body: Bytes) -> Option<Bytes> {
    let (mut contents, mut joined) = (Contents::default(), Vec::with_capacity(body.len()));
    while let Some(run) = contents.next(&mut body).ok()? {
        joined.extend_from_slice(&run);
    }
    contents.finish().ok().map(|()| joined.into())
}
