//! The bytes or text of a body that is never all in memory.

use bytes::{Buf, Bytes};

use super::SectionWalk;
use crate::codec::{code, descriptor};
use crate::{DecodeError, Reader};

/// The size of an [encoded](Preamble::encode) preamble.
pub const PREAMBLE_BYTES: usize = 8;

/// What comes before the contents of a body section.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Preamble {
    /// The section holds a string, rather than bytes.
    pub is_text: bool,
    /// The length of the contents.
    pub length: u32,
}

impl Preamble {
    /// That of a data section.
    pub fn data(length: u32) -> Self {
        Self { is_text: false, length }
    }

    /// The descriptor, the constructor and a length of four bytes.
    pub fn encode(self) -> [u8; PREAMBLE_BYTES] {
        let (section, constructor) = match self.is_text {
            true => (descriptor::AMQP_VALUE, code::STRING32),
            false => (descriptor::DATA, code::BINARY32),
        };
        let [a, b, c, d] = self.length.to_be_bytes();
        [code::DESCRIBED, code::SMALL_ULONG, section as u8, constructor, a, b, c, d]
    }

    /// Gives `None` for the footer.
    fn read(bytes: &[u8]) -> Result<Option<Self>, DecodeError> {
        let mut reader = Reader::new(bytes);
        let section = reader.descriptor()?;
        let other = Err(DecodeError::Expected("a body of bytes or text"));
        match section {
            descriptor::FOOTER => return Ok(None),
            descriptor::DATA | descriptor::AMQP_VALUE => {}
            _ => return other,
        }
        let constructor = reader.byte()?;
        let length = match constructor {
            code::NULL => 0,
            code::BINARY8 | code::STRING8 => reader.byte()?.into(),
            code::BINARY32 | code::STRING32 => u32::from_be_bytes(reader.fixed()?),
            _ => return other,
        };
        Ok(Some(Self { is_text: matches!(constructor, code::STRING8 | code::STRING32), length }))
    }
}

/// Picks the contents out of a message's body sections, however those are cut into pieces.
#[derive(Debug, Default)]
pub struct Contents {
    first: Option<Preamble>,
    /// What is still to come of the current section's contents.
    left: usize,
    /// The next section's preamble, as far as it has come.
    preamble: Vec<u8>,
    is_in_footer: bool,
}

impl Contents {
    /// Takes the next run of contents from `input`. `None` means that `input` is used up.
    pub fn next(&mut self, input: &mut Bytes) -> Result<Option<Bytes>, DecodeError> {
        while !input.is_empty() {
            if self.is_in_footer {
                input.clear();
            } else if self.left > 0 {
                let run = input.split_to(self.left.min(input.len()));
                self.left -= run.len();
                return Ok(Some(run));
            } else {
                self.preamble.push(input.get_u8());
                match Preamble::read(&self.preamble) {
                    Err(DecodeError::Truncated)
                        if self.preamble.len() < SectionWalk::PREAMBLE_BYTES => {}
                    read => self.begin_section(read?),
                }
            }
        }
        Ok(None)
    }

    fn begin_section(&mut self, preamble: Option<Preamble>) {
        self.preamble.clear();
        self.first = self.first.or(preamble);
        self.is_in_footer = preamble.is_none();
        self.left = preamble.map_or(0, |preamble| preamble.length as usize);
    }

    /// The preamble of the first section, once that has been read.
    pub fn first(&self) -> Option<Preamble> {
        self.first
    }

    /// Fails if the message may not end here.
    pub fn finish(&self) -> Result<(), DecodeError> {
        if self.left == 0 && self.preamble.is_empty() {
            Ok(())
        } else {
            Err(DecodeError::Truncated)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Body, Message, Value};

    fn encoded(body: Body) -> Vec<u8> {
        let mut bytes = Vec::new();
        Message { body, ..Message::default() }.encode(&mut bytes);
        bytes
    }

    fn contents(body: &[u8], piece: usize) -> Result<Vec<u8>, DecodeError> {
        let (mut contents, mut all) = (Contents::default(), Vec::new());
        for mut piece in body.chunks(piece).map(Bytes::copy_from_slice) {
            while let Some(run) = contents.next(&mut piece)? {
                all.extend(run);
            }
        }
        contents.finish().map(|()| all)
    }

    #[test]
    fn any_cuts_give_the_same_contents() {
        let long = "anvil".repeat(60);
        let parts = vec![long[..3].to_owned().into(), Bytes::new(), long[3..].to_owned().into()];
        let mut signed = Message::data(long.clone());
        signed.footer.insert("signature", "x");
        let mut with_footer = Vec::new();
        signed.encode(&mut with_footer);
        let by_hand = [&Preamble { is_text: true, length: 300 }.encode(), long.as_bytes()].concat();
        assert_eq!(by_hand, encoded(Body::Value(long.as_str().into())));
        for body in [encoded(Body::Data(parts)), with_footer, by_hand] {
            for piece in [1, 2, 7, 1000] {
                assert_eq!(contents(&body, piece).unwrap(), long.as_bytes());
            }
        }
    }

    #[test]
    fn a_short_or_structured_body_is_an_error() {
        let body = encoded(Body::Data(vec!["anvil".into()]));
        for length in 1..body.len() {
            assert_eq!(contents(&body[..length], 3), Err(DecodeError::Truncated));
        }
        let list = encoded(Body::Value(Value::List(vec![1.into()])));
        assert!(matches!(contents(&list, 3), Err(DecodeError::Expected(_))));
    }
}
