//! Delivering a body of several data sections as one.
//!
//! A producer that does not know a body's length has to send it in sections, and some clients
//! read only one of those. If it asks, and all but the last are of one size, they are joined on
//! the way out: the message's size then gives the body's length before any more of it is read.

use std::collections::VecDeque;

use baton_amqp::{PREAMBLE_BYTES, Preamble, Scan, SectionShape, Value};
use baton_model::limits::CHUNK_BYTES;
use baton_model::wire;
use bytes::{Buf, Bytes};

use super::fields::scan_head;

const SECTION_BYTES: usize = PREAMBLE_BYTES + CHUNK_BYTES;

/// A message that was joined before and is put again keeps the annotation, but has one section.
pub fn is_asked(message: &[u8], scan: &Scan<'_>) -> bool {
    message[scan.body_offset..].starts_with(&Preamble::data(CHUNK_BYTES as u32).encode())
        && scan.message_annotation(wire::JOIN_SECTIONS) == Ok(Some(Value::Bool(true)))
}

/// What the sections of an arriving message have been like.
#[derive(Default)]
pub struct Layout {
    /// The length of the latest data section's contents.
    latest: Option<u64>,
    /// The preambles of the data sections after the first, which are no part of the body's length.
    pub framing: u64,
    /// They cannot be joined.
    pub is_uneven: bool,
}

impl Layout {
    pub fn note(&mut self, section: SectionShape) {
        let SectionShape { is_data, preamble, contents } = section;
        if let Some(latest) = self.latest {
            let is_usual = is_data && preamble == PREAMBLE_BYTES as u64;
            self.is_uneven |= !is_usual || latest != CHUNK_BYTES as u64 || contents > latest;
            self.framing += if is_data { preamble } else { 0 };
        }
        if is_data {
            self.latest = Some(contents);
        }
    }
}

/// Drops the preambles from a stored message's later chunks.
pub struct Joiner {
    /// How far the next byte is into its section.
    offset: usize,
}

impl Joiner {
    /// If a message of `size` is to be joined, gives its first chunk the whole body's length.
    pub fn begin(head: &mut Bytes, size: usize) -> Option<Self> {
        let start = scan_head(head).filter(|scan| is_asked(head, scan))?.body_offset;
        let body = size.checked_sub(start)?;
        let length = body.checked_sub(body.div_ceil(SECTION_BYTES) * PREAMBLE_BYTES)?;
        let preamble = Preamble::data(length.try_into().ok()?).encode();
        *head = [&head[..start], &preamble, &head[start + PREAMBLE_BYTES..]].concat().into();
        Some(Self { offset: (head.len() - start) % SECTION_BYTES })
    }

    pub fn push(&mut self, mut chunk: Bytes, parts: &mut VecDeque<Bytes>) {
        while !chunk.is_empty() {
            let dropped = PREAMBLE_BYTES.saturating_sub(self.offset).min(chunk.len());
            chunk.advance(dropped);
            let kept = (SECTION_BYTES - self.offset - dropped).min(chunk.len());
            self.offset = (self.offset + dropped + kept) % SECTION_BYTES;
            parts.extend(Some(chunk.split_to(kept)).filter(|part| !part.is_empty()));
        }
    }
}

#[cfg(test)]
mod tests {
    use baton_amqp::Message;

    use super::*;

    #[test]
    fn the_sections_become_one_wherever_the_chunks_cut_them() {
        let body: Vec<u8> = (0..2 * CHUNK_BYTES + 5).map(|index| (index % 251) as u8).collect();
        // The longer paddings bring the end of a chunk into a preamble.
        for padding in [0, 1000].into_iter().chain(CHUNK_BYTES - 85..CHUNK_BYTES - 70) {
            let mut message = Message::default();
            message.message_annotations.insert(wire::JOIN_SECTIONS, true);
            message.application_properties.insert("padding", "x".repeat(padding));
            let mut stored = Vec::new();
            message.encode(&mut stored);
            for section in body.chunks(CHUNK_BYTES) {
                stored.extend(Preamble::data(section.len() as u32).encode());
                stored.extend(section);
            }
            let mut chunks = stored.chunks(CHUNK_BYTES).map(Bytes::copy_from_slice);
            let mut head = chunks.next().unwrap();
            let mut joiner = Joiner::begin(&mut head, stored.len()).unwrap();
            let mut parts = VecDeque::from([head]);
            chunks.for_each(|chunk| joiner.push(chunk, &mut parts));
            let joined = Message::decode(&parts.make_contiguous().concat().into()).unwrap();
            assert!(joined.body == Message::data(body.clone()).body, "with {padding}");
        }
    }
}
