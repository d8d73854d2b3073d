//! Messages, decoded only when someone looks inside.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use baton_amqp::{Body, Header, Message as Sections, Properties, Value};
use baton_model::{ReasonCode, wire};
use bytes::Bytes;

use crate::compression;

/// A byte body of this size is sent from the caller's buffer instead of being copied first.
const SHARED_BODY_BYTES: usize = 512;
/// The constructors of a binary with an 8-bit length, and a 32-bit one.
const SHORT_BINARY: u8 = 0xa0;
const LONG_BINARY: u8 = 0xb0;
const DATA_SECTION_START: [u8; 4] = [0x00, 0x53, 0x75, LONG_BINARY];

/// A message to put, or one that was received. Cheap to clone.
///
/// A new message is persistent, has priority 4 and never expires. A received message that is put
/// again goes out byte for byte, unless it was changed.
///
/// ```
/// use baton_client::Message;
/// use std::time::Duration;
///
/// let order = Message::text("one anvil")
///     .with_priority(7)
///     .with_time_to_live(Duration::from_secs(60))
///     .with_property("quantity", 1);
/// assert_eq!(order.as_text(), Some("one anvil"));
/// assert!(order.is_persistent());
/// ```
#[derive(Clone)]
pub struct Message {
    source: Source,
    sections: OnceLock<Arc<Sections>>,
}

/// What a message's sections are made from, when someone asks for them.
#[derive(Clone)]
enum Source {
    /// They were there from the start.
    None,
    Encoded(Bytes),
    /// The body of a new message that has nothing else set.
    Data(Bytes),
}

/// Why a message was set aside, and from where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeadLetter<'a> {
    /// Such as [`ReasonCode::BACKOUT_THRESHOLD_REACHED`].
    pub reason: ReasonCode,
    /// The queue that it came from.
    pub source: &'a str,
    /// The cause in words.
    pub detail: &'a str,
}

impl Message {
    /// A text message, which JMS sees as a `TextMessage`.
    pub fn text(text: impl Into<String>) -> Self {
        Self::value(text.into())
    }

    /// A message of bytes, which JMS sees as a `BytesMessage`.
    pub fn bytes(bytes: impl Into<Bytes>) -> Self {
        Self { source: Source::Data(bytes.into()), sections: OnceLock::new() }
    }

    /// A message whose body is any AMQP value.
    pub fn value(value: impl Into<Value>) -> Self {
        Self::new(Body::Value(value.into()))
    }

    /// A message with any body.
    pub fn new(body: Body) -> Self {
        Self::from_sections(new_sections(body))
    }

    /// Replaces the body and keeps the rest.
    #[must_use]
    pub fn with_body(self, body: Body) -> Self {
        self.edit(|sections| {
            compression::forget(sections);
            sections.body = body;
        })
    }

    /// Sets whether the message survives a restart of the broker.
    #[must_use]
    pub fn with_persistence(self, persistent: bool) -> Self {
        self.edit(|sections| sections.header.get_or_insert_default().durable = persistent)
    }

    /// Sets the priority, from 0 to 9. Higher goes first, and above 9 counts as 9.
    #[must_use]
    pub fn with_priority(self, priority: u8) -> Self {
        self.edit(|sections| sections.header.get_or_insert_default().priority = priority)
    }

    /// Makes the message expire this long after its put: from 1 ms to 49 days, AMQP's limit.
    #[must_use]
    pub fn with_time_to_live(self, time: Duration) -> Self {
        let millis = u32::try_from(time.as_millis()).unwrap_or(u32::MAX).max(1);
        self.edit(|sections| sections.header.get_or_insert_default().ttl = Some(millis))
    }

    /// Makes the message live for ever.
    #[must_use]
    pub fn without_expiry(self) -> Self {
        self.edit(|sections| {
            sections.header.iter_mut().for_each(|header| header.ttl = None);
            sections.properties.iter_mut().for_each(|all| all.absolute_expiry_time = None);
        })
    }

    /// Sets the message id: a string, a `u64`, a UUID or bytes.
    #[must_use]
    pub fn with_message_id(self, id: impl Into<Value>) -> Self {
        self.with_standard_properties(|all| all.message_id = Some(id.into()))
    }

    /// Sets the correlation id, which has the same types as a message id.
    #[must_use]
    pub fn with_correlation_id(self, id: impl Into<Value>) -> Self {
        self.with_standard_properties(|all| all.correlation_id = Some(id.into()))
    }

    /// Names the queue for replies.
    #[must_use]
    pub fn with_reply_to(self, queue: impl Into<String>) -> Self {
        self.with_standard_properties(|all| all.reply_to = Some(queue.into()))
    }

    /// Changes any of AMQP's standard properties, such as the subject or the content type.
    #[must_use]
    pub fn with_standard_properties(self, change: impl FnOnce(&mut Properties)) -> Self {
        self.edit(|sections| change(sections.properties.get_or_insert_default()))
    }

    /// Sets an application property, replacing any of that name.
    #[must_use]
    pub fn with_property(self, name: &str, value: impl Into<Value>) -> Self {
        self.edit(|sections| sections.application_properties.insert(name, value))
    }

    /// Encodes the message now, so that putting it many times encodes nothing more.
    #[must_use]
    pub fn encoded(self) -> Self {
        let encoded = self.encoding().cloned().unwrap_or_else(|| encode(self.sections()).into());
        Self::from_encoded(encoded)
    }

    /// The body. A received message that is not valid AMQP has all its bytes as a data body.
    pub fn body(&self) -> &Body {
        &self.sections().body
    }

    /// The body, if it is a string or bytes that are valid UTF-8.
    pub fn as_text(&self) -> Option<&str> {
        match self.body() {
            Body::Value(Value::String(text)) => Some(text),
            _ => str::from_utf8(self.as_bytes()?).ok(),
        }
    }

    /// The body, if it is one run of bytes or a string. An absent body is empty.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Source::Data(body) = &self.source {
            return Some(body);
        } else if self.sections.get().is_none()
            && let Some(body) = self.encoding().and_then(|encoded| lone_data(encoded))
        {
            return Some(body);
        }
        match self.body() {
            Body::None | Body::Value(Value::Null) => Some(&[]),
            Body::Data(parts) if parts.len() == 1 => Some(&parts[0]),
            Body::Value(Value::Binary(bytes)) => Some(bytes),
            Body::Value(value) => value.as_str().map(str::as_bytes),
            _ => None,
        }
    }

    /// The body, if it is an AMQP value.
    pub fn as_value(&self) -> Option<&Value> {
        match self.body() {
            Body::Value(value) => Some(value),
            _ => None,
        }
    }

    /// Whether the message survives a restart of the broker.
    pub fn is_persistent(&self) -> bool {
        self.header().durable
    }

    /// The priority. Higher goes first.
    pub fn priority(&self) -> u8 {
        self.header().priority
    }

    /// How long it lives; for a received message, how long it had left.
    pub fn time_to_live(&self) -> Option<Duration> {
        self.header().ttl.map(|millis| Duration::from_millis(millis.into()))
    }

    /// How many earlier deliveries failed or may have: 0 the first time.
    pub fn delivery_count(&self) -> u32 {
        self.header().delivery_count
    }

    /// The message id, if the producer set one.
    pub fn message_id(&self) -> Option<&Value> {
        self.standard_properties()?.message_id.as_ref()
    }

    /// The correlation id.
    pub fn correlation_id(&self) -> Option<&Value> {
        self.standard_properties()?.correlation_id.as_ref()
    }

    /// The queue for replies.
    pub fn reply_to(&self) -> Option<&str> {
        self.standard_properties()?.reply_to.as_deref()
    }

    /// All of AMQP's standard properties, if any is set.
    pub fn standard_properties(&self) -> Option<&Properties> {
        self.sections().properties.as_ref()
    }

    /// One application property.
    pub fn property(&self, name: &str) -> Option<&Value> {
        self.sections().application_properties.get(name)
    }

    /// Every application property, in the producer's order.
    pub fn properties(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.sections().application_properties.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Why the message was set aside, if it was.
    pub fn dead_letter(&self) -> Option<DeadLetter<'_>> {
        let text = |name| self.property(name).and_then(Value::as_str);
        let number = text(wire::DLQ_REASON)?.split(' ').next()?.parse().ok()?;
        Some(DeadLetter {
            reason: ReasonCode(number),
            source: text(wire::DLQ_SOURCE).unwrap_or_default(),
            detail: text(wire::DLQ_DETAIL).unwrap_or_default(),
        })
    }

    pub(crate) fn from_encoded(encoded: Bytes) -> Self {
        Self { source: Source::Encoded(encoded), sections: OnceLock::new() }
    }

    pub(crate) fn from_sections(sections: Sections) -> Self {
        Self { source: Source::None, sections: Arc::new(sections).into() }
    }

    /// The bytes that it came as, unless it has been changed.
    pub(crate) fn encoding(&self) -> Option<&Bytes> {
        if let Source::Encoded(encoded) = &self.source { Some(encoded) } else { None }
    }

    /// Spares the decoding of a received message that does not have the property.
    pub(crate) fn without_property(self, name: &str) -> Self {
        let scanned = self.encoding().and_then(|bytes| baton_amqp::scan(bytes, true).ok());
        if scanned.is_some_and(|scan| scan.application_property(name) == Ok(None)) {
            return self;
        }
        self.edit(|sections| drop(sections.application_properties.remove(name)))
    }

    /// The encoding, in two parts to be sent one after the other.
    pub(crate) fn into_parts(self) -> [Bytes; 2] {
        match self.source {
            Source::Encoded(encoded) => return [encoded, Bytes::new()],
            Source::Data(body) if (SHARED_BODY_BYTES..u32::MAX as usize).contains(&body.len()) => {
                let length = (body.len() as u32).to_be_bytes();
                let head = [&new_header().encode()[..], &DATA_SECTION_START, &length];
                return [head.concat().into(), body];
            }
            _ => {}
        }
        let sections = self.sections();
        let length = match &sections.body {
            Body::Data(parts) if parts.len() == 1 => u32::try_from(parts[0].len()).unwrap_or(0),
            _ => 0,
        };
        if (length as usize) < SHARED_BODY_BYTES
            || !sections.footer.is_empty()
            || compression::is_wanted(sections)
        {
            return [encode(sections).into(), Bytes::new()];
        }
        let mut sections = self.sections.into_inner().expect("it was read above");
        let sections = Arc::make_mut(&mut sections);
        let Body::Data(mut parts) = std::mem::take(&mut sections.body) else {
            unreachable!("its length was found above")
        };
        let mut head = Vec::with_capacity(64);
        sections.encode(&mut head);
        head.extend(DATA_SECTION_START.into_iter().chain(length.to_be_bytes()));
        [head.into(), parts.swap_remove(0)]
    }

    fn header(&self) -> Header {
        self.sections().header.unwrap_or_default()
    }

    pub(crate) fn sections(&self) -> &Arc<Sections> {
        self.sections.get_or_init(|| {
            if let Source::Data(body) = &self.source {
                return Arc::new(new_sections(Body::Data(vec![body.clone()])));
            }
            let encoded = self.encoding().cloned().unwrap_or_default();
            Arc::new(Sections::decode(&encoded).map(compression::inflate).unwrap_or_else(|why| {
                tracing::warn!(
                    name: "BTN1107",
                    "a message is not valid AMQP ({why}), so its body is its whole encoding"
                );
                Sections::data(encoded)
            }))
        })
    }

    pub(crate) fn edit(self, change: impl FnOnce(&mut Sections)) -> Self {
        let mut sections = self.sections().clone();
        // Letting go of the other reference spares a copy.
        drop(self);
        change(Arc::make_mut(&mut sections));
        Self { source: Source::None, sections: sections.into() }
    }
}

fn new_header() -> Header {
    Header { durable: true, ..Header::default() }
}

fn new_sections(body: Body) -> Sections {
    Sections { header: Some(new_header()), body, ..Sections::default() }
}

/// The body of a message that has only a header and one data section, found without allocating.
fn lone_data(encoded: &[u8]) -> Option<&[u8]> {
    let (_, start) = baton_amqp::scan_front(encoded).ok()?;
    let (length, body) = match encoded[start..].strip_prefix(&DATA_SECTION_START[..3])? {
        [SHORT_BINARY, length, body @ ..] => (u32::from(*length), body),
        [LONG_BINARY, a, b, c, d, body @ ..] => (u32::from_be_bytes([*a, *b, *c, *d]), body),
        _ => return None,
    };
    (length as usize == body.len()).then_some(body)
}

fn encode(sections: &Sections) -> Vec<u8> {
    let compressed = compression::is_wanted(sections).then(|| compression::deflate(sections));
    let sections = compressed.as_ref().unwrap_or(sections);
    let body_bytes = match &sections.body {
        Body::Data(parts) => parts.iter().map(Bytes::len).sum(),
        Body::Value(Value::String(text)) => text.len(),
        _ => 0,
    };
    let mut out = Vec::with_capacity(body_bytes + 128);
    sections.encode(&mut out);
    out
}

macro_rules! message_from {
    ($($type:ty => $make:expr),* $(,)?) => {$(
        impl From<$type> for Message {
            fn from(source: $type) -> Self {
                $make(source)
            }
        }
    )*};
}

message_from! {
    &str => Message::text,
    String => Message::text,
    &String => Message::text,
    Vec<u8> => Message::bytes,
    Bytes => Message::bytes,
    &[u8] => |bytes| Message::bytes(Bytes::copy_from_slice(bytes)),
    Value => Message::value,
    &Message => Message::clone,
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sections().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_body_is_shared_and_encodes_the_same() {
        let body = Bytes::from(vec![7; SHARED_BODY_BYTES]);
        let plain = Message::bytes(body.clone());
        for message in [plain.clone(), plain.with_property("n", 1)] {
            let parts = message.clone().into_parts();
            assert_eq!(parts[1].as_ptr(), body.as_ptr());
            assert_eq!(message.clone().encoded().as_bytes(), Some(&body[..]));
            assert_eq!(parts.concat(), message.encoded().into_parts().concat());
        }
    }

    #[test]
    fn bytes_read_the_same_before_and_after_decoding() {
        let bytes = || Message::bytes("anvil");
        let in_two = Message::new(Body::Data(vec!["an".into(), "vil".into()]));
        for message in [bytes(), bytes().with_compression(true), Message::text("anvil"), in_two] {
            assert_eq!(message.clone().encoded().as_bytes(), message.as_bytes());
        }
    }

    #[test]
    fn a_malformed_message_keeps_its_bytes() {
        let message = Message::from_encoded(Bytes::from_static(b"junk"));
        assert_eq!(message.as_text(), Some("junk"));
        assert_eq!(message.into_parts().concat(), b"junk");
    }
}
