//! Records inside a batch.
//!
//! Both directions also report where each piece of message content lies in the batch, in order,
//! which is what the index keeps in place of the bytes.

use std::ops::Range;

use baton_model::record::{Change, Content, Record};
use bytes::Bytes;

use super::BlockBuffer;
use super::fields::{Field, get_bytes, put_bytes};

const EPOCH: u8 = 1;
const DEFINE: u8 = 2;
const DELETE: u8 = 3;
const PURGE: u8 = 4;
const CHUNK: u8 = 5;
const COMMIT: u8 = 6;
const PREPARE: u8 = 7;
const SETTLE: u8 = 8;
/// Begins a batch that has no records, only something for replication itself.
pub const NOTE: u8 = 9;

const PUT_INLINE: u8 = 1;
const PUT_STAGED: u8 = 2;
const REMOVE: u8 = 3;
const RETRY: u8 = 4;
const MOVE: u8 = 5;
const MARK: u8 = 6;
const COUNT: u8 = 7;
const DISCARD: u8 = 8;
const PUT_SAME: u8 = 9;
const RAISE_EPOCH: u8 = 10;
const HALT: u8 = 11;
const REMEMBER: u8 = 12;
const FORGET: u8 = 13;
const SESSION: u8 = 14;
const FORGET_SESSIONS: u8 = 15;
const DEFINE_WITH: u8 = 16;
const KEEP: u8 = 17;
const DECIDE: u8 = 18;
const BRANCH: u8 = 19;
const REMOVE_SIZED: u8 = 20;

macro_rules! put {
    ($encoder:expr; $($field:expr),*) => {{
        $($field.put($encoder.batch.tail());)*
    }};
}

pub struct Encoder<'a> {
    pub batch: &'a mut BlockBuffer,
    pub contents: &'a mut Vec<Range<usize>>,
}

impl Encoder<'_> {
    pub fn record(&mut self, record: &Record) {
        match record {
            Record::Epoch(epoch) => put!(self; EPOCH, epoch),
            Record::Define { queue, definition } => put!(self; DEFINE, queue, definition),
            Record::Delete { queue } => put!(self; DELETE, queue),
            Record::Purge { queue, keep, removed } => put!(self; PURGE, queue, keep, removed),
            Record::Chunk { body, bytes } => {
                put!(self; CHUNK, body);
                self.content(bytes);
            }
            Record::Commit(changes) => {
                put!(self; COMMIT, changes.len() as u32);
                changes.iter().for_each(|change| self.change(change));
            }
            Record::Prepare { number, changes } => {
                put!(self; PREPARE, number, changes.len() as u32);
                changes.iter().for_each(|change| self.change(change));
            }
            Record::Settle(number) => put!(self; SETTLE, number),
        }
    }

    fn change(&mut self, change: &Change) {
        match change {
            Change::Put { at, info, content: Content::Inline(bytes) } => {
                put!(self; PUT_INLINE, at, info);
                self.content(bytes);
            }
            Change::Put { at, info, content: Content::Staged(body) } => {
                put!(self; PUT_STAGED, at, info, body);
            }
            Change::Put { at, info, content: Content::Same(other) } => {
                put!(self; PUT_SAME, at, info, other);
            }
            Change::Discard { body } => put!(self; DISCARD, body),
            Change::Keep { body } => put!(self; KEEP, body),
            Change::Decide { store, number } => put!(self; DECIDE, store, number),
            Change::Remove { at, size: None } => put!(self; REMOVE, at),
            Change::Remove { at, size: Some(size) } => put!(self; REMOVE_SIZED, at, size),
            Change::Retry { at, attempts } => put!(self; RETRY, at, attempts),
            Change::Move { from, to, info } => put!(self; MOVE, from, to, info),
            Change::Mark { at } => put!(self; MARK, at),
            Change::Count { queue, removed } => put!(self; COUNT, queue, removed),
            Change::Define { queue, definition } => put!(self; DEFINE_WITH, queue, definition),
            Change::Epoch(epoch) => put!(self; RAISE_EPOCH, epoch),
            Change::Halt { queue, group, halt } => put!(self; HALT, queue, group, halt),
            Change::Remember { queue, seen } => put!(self; REMEMBER, queue, seen),
            Change::Forget { queue, number } => put!(self; FORGET, queue, number),
            Change::Session { key, progress } => put!(self; SESSION, key, progress),
            Change::ForgetSessions { keys, age } => put!(self; FORGET_SESSIONS, keys, age),
            Change::Branch { xid, branch } => put!(self; BRANCH, xid, branch),
        }
    }

    fn content(&mut self, bytes: &[u8]) {
        put_bytes(bytes, self.batch.tail());
        self.contents.push(self.batch.len() - bytes.len()..self.batch.len());
    }
}

/// The first of `records`, up to the one that takes their weight to `target`.
pub fn up_to_weight(records: &[Record], target: usize) -> &[Record] {
    let mut weight = 0;
    let has_room = |record: &&Record| {
        let had_room = weight < target;
        weight += record.weight();
        had_room
    };
    &records[..records.iter().take_while(has_room).count()]
}

/// Decodes the records that fill `batch` from `start` on.
pub fn decode(
    batch: &Bytes,
    start: usize,
    contents: &mut Vec<Range<usize>>,
) -> Option<Vec<Record>> {
    let mut decoder = Decoder { batch, input: batch.get(start..)?, contents };
    let mut records = Vec::new();
    if decoder.input.first() == Some(&NOTE) {
        return Some(records);
    }
    while !decoder.input.is_empty() {
        records.push(decoder.record()?);
    }
    Some(records)
}

/// A record by itself, as a manifest holds one.
impl Field for Record {
    fn put(&self, out: &mut Vec<u8>) {
        let mut batch = BlockBuffer::default();
        Encoder { batch: &mut batch, contents: &mut Vec::new() }.record(self);
        put_bytes(batch.contents(), out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let records = decode(&Bytes::copy_from_slice(get_bytes(input)?), 0, &mut Vec::new())?;
        <[Self; 1]>::try_from(records).ok().map(|[record]| record)
    }
}

struct Decoder<'a> {
    batch: &'a Bytes,
    input: &'a [u8],
    contents: &'a mut Vec<Range<usize>>,
}

impl Decoder<'_> {
    fn get<T: Field>(&mut self) -> Option<T> {
        T::get(&mut self.input)
    }

    fn record(&mut self) -> Option<Record> {
        Some(match self.get()? {
            EPOCH => Record::Epoch(self.get()?),
            DEFINE => Record::Define { queue: self.get()?, definition: self.get()? },
            DELETE => Record::Delete { queue: self.get()? },
            PURGE => Record::Purge { queue: self.get()?, keep: self.get()?, removed: self.get()? },
            CHUNK => Record::Chunk { body: self.get()?, bytes: self.content()? },
            COMMIT => Record::Commit(self.changes()?),
            PREPARE => Record::Prepare { number: self.get()?, changes: self.changes()? },
            SETTLE => Record::Settle(self.get()?),
            _ => return None,
        })
    }

    fn changes(&mut self) -> Option<Vec<Change>> {
        (0..self.get::<u32>()?).map(|_| self.change()).collect()
    }

    fn change(&mut self) -> Option<Change> {
        Some(match self.get()? {
            tag @ (PUT_INLINE | PUT_STAGED | PUT_SAME) => Change::Put {
                at: self.get()?,
                info: self.get()?,
                content: match tag {
                    PUT_INLINE => Content::Inline(self.content()?),
                    PUT_STAGED => Content::Staged(self.get()?),
                    _ => Content::Same(self.get()?),
                },
            },
            DISCARD => Change::Discard { body: self.get()? },
            KEEP => Change::Keep { body: self.get()? },
            DECIDE => Change::Decide { store: self.get()?, number: self.get()? },
            REMOVE => Change::Remove { at: self.get()?, size: None },
            REMOVE_SIZED => Change::Remove { at: self.get()?, size: Some(self.get()?) },
            RETRY => Change::Retry { at: self.get()?, attempts: self.get()? },
            MOVE => Change::Move { from: self.get()?, to: self.get()?, info: self.get()? },
            MARK => Change::Mark { at: self.get()? },
            COUNT => Change::Count { queue: self.get()?, removed: self.get()? },
            DEFINE_WITH => Change::Define { queue: self.get()?, definition: self.get()? },
            RAISE_EPOCH => Change::Epoch(self.get()?),
            HALT => Change::Halt { queue: self.get()?, group: self.get()?, halt: self.get()? },
            REMEMBER => Change::Remember { queue: self.get()?, seen: self.get()? },
            FORGET => Change::Forget { queue: self.get()?, number: self.get()? },
            SESSION => Change::Session { key: self.get()?, progress: self.get()? },
            FORGET_SESSIONS => Change::ForgetSessions { keys: self.get()?, age: self.get()? },
            BRANCH => Change::Branch { xid: self.get()?, branch: self.get()? },
            _ => return None,
        })
    }

    fn content(&mut self) -> Option<Bytes> {
        let length = get_bytes(&mut self.input)?.len();
        let end = self.batch.len() - self.input.len();
        self.contents.push(end - length..end);
        Some(self.batch.slice(end - length..end))
    }
}

/// Reads one record, or one change, for a test that finds out which tags are in use.
#[cfg(test)]
pub(super) fn skip(is_change: bool, input: &mut &[u8]) -> bool {
    let batch = Bytes::copy_from_slice(input);
    let mut decoder = Decoder { batch: &batch, input: &batch, contents: &mut Vec::new() };
    let is_read = if is_change { decoder.change().is_some() } else { decoder.record().is_some() };
    *input = &input[input.len() - decoder.input.len()..];
    is_read
}
