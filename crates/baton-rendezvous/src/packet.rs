//! After the greeting, each end sends packets: messages whose fields say what to do.

use bytes::{Buf, Bytes, BytesMut};

use crate::message::{HEADER_BYTES, MARK, RawField, RawFields, Writer, kind, text_of};
use crate::{Failure, FormatError, MAX_MESSAGE_BYTES, Message, Subject, Value};

/// Room for a packet's own fields.
const ENVELOPE_BYTES: usize = 1024;

const TYPE: &str = "mtype";
const SUBJECT: &str = "sub";
const REPLY: &str = "return";
const DATA: &str = "data";
/// Rendezvous's name for data that an old client sent bare, outside any message.
const BARE_DATA: &str = "_data_";

pub const INITIALISE: &str = "I";
pub const LISTEN: &str = "L";
pub const CANCEL: &str = "C";
const PUBLISH: &str = "D";

/// A packet that has only its type so far.
pub fn of_type(packet_type: &str) -> Message {
    Message::default().with(TYPE, packet_type.into())
}

pub fn about(packet_type: &str, subject: &Subject) -> Result<Vec<u8>, FormatError> {
    of_type(packet_type).with(SUBJECT, Value::Subject(subject.clone())).encode()
}

/// A message on a subject. Its fields are read only on demand, so that one with bad fields can
/// still be told by its subject, and kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Publication {
    pub subject: Subject,
    pub reply: Option<String>,
    /// The encoded message.
    pub data: Bytes,
}

impl Publication {
    pub fn new(
        subject: Subject,
        reply: Option<&Subject>,
        message: &Message,
    ) -> Result<Self, FormatError> {
        if subject.has_wildcard() || reply.is_some_and(Subject::has_wildcard) {
            return Err(FormatError::Subject("has a wildcard"));
        }
        Ok(Self { subject, reply: reply.map(Subject::to_string), data: message.encode()?.into() })
    }

    pub fn message(&self) -> Result<Message, FormatError> {
        Message::decode(&self.data)
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>, FormatError> {
        let mut envelope = Message::default()
            .with(SUBJECT, Value::Subject(self.subject.clone()))
            .with(TYPE, PUBLISH.into());
        if let Some(reply) = &self.reply {
            envelope.push(REPLY, reply.as_str().into());
        }
        Writer::wrap(&envelope, DATA, &self.data)
    }

    /// Everything that a daemon sends has this form, whatever its type.
    pub(crate) fn decode(packet: &Bytes) -> Result<Self, FormatError> {
        let (mut subject, mut reply, mut data) = (None, None, None);
        for field in RawFields::of(packet)? {
            let field = field?;
            match (str::from_utf8(field.name), field.kind) {
                (Ok(SUBJECT), _) => subject = Some(Subject::decode(field.value)?),
                (Ok(REPLY), kind::STRING) => reply = Some(text(&field)).filter(|it| !it.is_empty()),
                (Ok(DATA), _) => data = Some(field),
                _ => {}
            }
        }
        let data = match data {
            Some(field) => contents(packet, &field)?,
            None => Message::default().encode()?.into(),
        };
        Ok(Self { subject: subject.ok_or(FormatError::Subject("is missing"))?, reply, data })
    }
}

fn text(field: &RawField<'_>) -> String {
    text_of(field.value.strip_suffix(&[0]).unwrap_or(field.value))
}

fn contents(packet: &Bytes, data: &RawField<'_>) -> Result<Bytes, FormatError> {
    let bare = match data.kind {
        kind::MESSAGE => return Ok(packet.slice_ref(data.value)),
        kind::STRING => Value::String(text(data)),
        _ => Value::Opaque(packet.slice_ref(data.value)),
    };
    Ok(Message::default().with(BARE_DATA, bare).encode()?.into())
}

/// The subject, if it comes before whatever is wrong or missing.
pub fn subject_in(start: &[u8]) -> Option<Subject> {
    let mut fields = RawFields::of(start).ok()?.flatten();
    Subject::decode(fields.find(|field| field.name == SUBJECT.as_bytes())?.value).ok()
}

pub enum Packet {
    Whole(Bytes),
    /// It is being passed over.
    TooLong(Option<Subject>),
}

/// Cuts the daemon's bytes into packets.
#[derive(Debug, Default)]
pub struct Splitter {
    to_skip: usize,
}

impl Splitter {
    pub fn next(&mut self, input: &mut BytesMut) -> Result<Option<Packet>, Failure> {
        loop {
            let skipped = self.to_skip.min(input.len());
            input.advance(skipped);
            self.to_skip -= skipped;
            let Some(&[a, b, c, d, ref mark @ ..]) = input.first_chunk::<HEADER_BYTES>() else {
                return Ok(None);
            };
            let length = u32::from_be_bytes([a, b, c, d]) as usize;
            if *mark != MARK || length < HEADER_BYTES {
                return Err(Failure::Protocol("a packet has no valid header"));
            } else if length == HEADER_BYTES {
                // An empty packet only keeps the connection alive.
                self.to_skip = length;
            } else if length <= MAX_MESSAGE_BYTES + ENVELOPE_BYTES {
                let is_whole = input.len() >= length;
                return Ok(is_whole.then(|| Packet::Whole(input.split_to(length).freeze())));
            } else {
                let Some(start) = input.get(..ENVELOPE_BYTES) else { return Ok(None) };
                self.to_skip = length;
                return Ok(Some(Packet::TooLong(subject_in(start))));
            }
        }
    }
}
