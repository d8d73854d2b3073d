//! The numbers by which a broker recognises a put or a commit whose answer was lost.

use baton_model::wire;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;

use crate::random;

const ID_BYTES: usize = 16;
const SEQUENCE_BYTES: usize = size_of::<u64>();
const KEY: &[u8] = wire::SEQUENCE.as_bytes();
const ENTRY_BYTES: usize = 2 + KEY.len() + 2 + ID_BYTES + SEQUENCE_BYTES;
const SECTION_BYTES: usize = 6 + ENTRY_BYTES;

/// A line of numbers. The broker remembers how far each has come.
pub struct Session {
    /// A delivery-annotations section, ready but for the number at its end.
    section: [u8; SECTION_BYTES],
    latest: u64,
}

impl Session {
    pub fn new() -> Self {
        const SECTION_AND_MAP8: [u8; 4] = [0x00, 0x53, 0x71, 0xc1];
        const SYMBOL8: u8 = 0xa3;
        const BINARY8: u8 = 0xa0;
        let parts: [&[u8]; 6] = [
            &SECTION_AND_MAP8,
            &[1 + ENTRY_BYTES as u8, 2, SYMBOL8, KEY.len() as u8],
            KEY,
            &[BINARY8, (ID_BYTES + SEQUENCE_BYTES) as u8],
            &random::id().to_be_bytes(),
            &[0; SEQUENCE_BYTES],
        ];
        Self { section: parts.concat().try_into().expect("the sizes add up"), latest: 0 }
    }

    pub fn id(&self) -> Bytes {
        let end = SECTION_BYTES - SEQUENCE_BYTES;
        Bytes::copy_from_slice(&self.section[end - ID_BYTES..end])
    }

    pub fn latest(&self) -> u64 {
        self.latest
    }

    pub fn advance(&mut self) -> u64 {
        self.latest += 1;
        self.latest
    }

    /// The encoded section that gives a message this number.
    pub fn annotation(&mut self, sequence: u64) -> &[u8] {
        self.section[SECTION_BYTES - SEQUENCE_BYTES..].copy_from_slice(&sequence.to_be_bytes());
        &self.section
    }
}

/// A time whose distance is never underestimated: the monotonic clock stands still while the
/// machine is suspended, and the wall clock can be set back.
#[derive(Clone, Copy)]
pub struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    pub fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_annotation_is_the_id_and_then_the_number() {
        let mut session = Session::new();
        let encoded = Bytes::copy_from_slice(session.annotation(258));
        let annotations = baton_amqp::Message::decode(&encoded).unwrap().delivery_annotations;
        let expected = Bytes::from([&session.id()[..], &[0, 0, 0, 0, 0, 0, 1, 2]].concat());
        assert_eq!(annotations.get(wire::SEQUENCE), Some(&expected.into()));
        assert_ne!(session.id(), Session::new().id());
    }
}
