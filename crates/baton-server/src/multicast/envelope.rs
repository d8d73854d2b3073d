//! What a PGM message holds: a byte for its kind, the length of its topic in two bytes, the topic,
//! and then the AMQP message.

use baton_model::TopicName;
use bytes::{Buf, BufMut, Bytes};

const MESSAGE: u8 = 1;
const TOO_LONG: u8 = 2;

#[derive(Debug, PartialEq)]
pub struct Envelope {
    pub topic: TopicName,
    /// Absent if it was too long to send.
    pub message: Option<Bytes>,
}

impl Envelope {
    pub fn seal(topic: &str, message: Option<&[u8]>) -> Bytes {
        let length = message.map_or(0, <[u8]>::len);
        let mut sealed = Vec::with_capacity(3 + topic.len() + length);
        sealed.put_u8(if message.is_some() { MESSAGE } else { TOO_LONG });
        sealed.put_u16(topic.len() as u16);
        sealed.put_slice(topic.as_bytes());
        sealed.put_slice(message.unwrap_or_default());
        sealed.into()
    }

    pub fn open(mut sealed: Bytes) -> Option<Self> {
        let (kind, length) = (sealed.try_get_u8().ok()?, sealed.try_get_u16().ok()?.into());
        let topic = TopicName::new(str::from_utf8(sealed.get(..length)?).ok()?).ok()?;
        let message = (kind == MESSAGE).then(|| sealed.slice(length..));
        [MESSAGE, TOO_LONG].contains(&kind).then_some(Self { topic, message })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_envelope_opens_unless_it_is_damaged() {
        let sealed = Envelope::seal("a.b", Some(b"text"));
        assert_eq!(&sealed[..], b"\x01\x00\x03a.btext");
        assert_eq!(Envelope::open(sealed).unwrap().message.unwrap(), "text");
        assert_eq!(Envelope::open(Envelope::seal("a.b", None)).unwrap().message, None);
        for bad in [&b""[..], b"\x01\x00", b"\x01\x00\x09a", b"\x01\x00\x01\xff", b"\x07\x00\x01a"]
        {
            assert_eq!(Envelope::open(bad.into()), None);
        }
    }
}
