//! What an entry holds: records, a note, or nothing.

use baton_model::record::Record;
use bytes::Bytes;

use crate::format::BlockBuffer;
use crate::format::record::{self, Encoder, NOTE};

/// Encodes records until there are `target` bytes, and says how many that took.
pub fn encode(records: &[Record], target: usize) -> (Bytes, usize) {
    let (mut batch, mut contents, mut count) = (BlockBuffer::default(), Vec::new(), 0);
    let records = record::up_to_weight(records, target);
    batch.tail().reserve(records.iter().map(Record::weight).sum());
    for record in records {
        Encoder { batch: &mut batch, contents: &mut contents }.record(record);
        count += 1;
        if batch.len() >= target {
            break;
        }
    }
    (std::mem::take(batch.tail()).into(), count)
}

pub fn decode(payload: &Bytes) -> Option<Vec<Record>> {
    record::decode(payload, 0, &mut Vec::new())
}

/// A payload that means nothing to the store.
pub fn note(text: &[u8]) -> Bytes {
    [&[NOTE], text].concat().into()
}

pub fn read_note(payload: &[u8]) -> Option<&[u8]> {
    payload.strip_prefix(&[NOTE])
}
