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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use baton_model::gateway::{Cargo, Heading, Transit};
    use baton_model::keys::Keys;
    use baton_model::message::{Attempts, Delay, Extras, Traits};
    use baton_model::record::*;
    use baton_model::report::{Report, ReportOptions, ReportRequest};
    use baton_model::xa::*;
    use baton_model::*;

    use super::*;

    #[test]
    fn every_kind_of_record_reads_back_and_no_prefix_does() {
        let queue = QueueId(3);
        let at = Place { queue, position: Position::new(5, 77) };
        let name = QueueName::trusted("Q");
        let attempts = Attempts { backouts: 2, losses: 1, seen: true };
        let why =
            DeadLetter { reason: ReasonCode::EXPIRED, source: name.clone(), detail: "é".into() };
        let dead_letter = Some(Arc::new(why));
        let heading = Arc::new(Heading {
            cargo: Cargo::Demand { into: "R".into(), count: 3, is_more: true },
            name: "Q".into(),
            managers: vec!["B".into()],
            origin: "A".into(),
            hops: 1,
            is_copy: true,
        });
        let info = MessageInfo {
            size: 2,
            durable: true,
            put_at: 1,
            expires_at: 9,
            attempts,
            dead_letter,
            delay: Some(Box::new(Delay { until: 5, priority: Priority::DEFAULT })),
            keys: Keys { message_id: 1, correlation_id: 2, group: 3 },
            traits: Traits::TRACE,
            extras: Some(Arc::new(Extras {
                sender: Some("admin".into()),
                reports: Some(ReportRequest {
                    options: ReportOptions(256),
                    reply_to: "R".into(),
                    manager: Some("QM".into()),
                }),
                transit: Some(Transit { number: 7, seen: true, heading: heading.clone() }),
                report: Some(Report {
                    feedback: ReasonCode::COA,
                    options: ReportOptions(768),
                    serial: 6,
                }),
            })),
        };
        let halt = Halt {
            position: at.position,
            since: 1,
            deliveries: 2,
            group: None,
            message_id: Some("ID:1".into()),
            last_consumer: "c".into(),
        };
        let progress = Progress { last: 9, gaps: vec![(3, 4)], known_from: 2 };
        let removed =
            Removed { expired: 1, purged: 2, dead_lettered: 3, discarded: 4, duplicates: 5 };
        let settings = QueueAttributes::default().of_topic();
        let definition = Definition { kind: ObjectKind::Manager, name: name.to_string(), settings };
        let route = PreparedRoute {
            heading: Some(heading),
            queue,
            store: Some(QueueId(4)),
            is_subscription: true,
            is_copy: true,
            is_repeat: false,
            source_key: 5,
            topic: Some(0),
        };
        let branch = StoredBranch {
            state: BranchState::RolledBack,
            user: "admin".into(),
            client_id: "c".into(),
            began_at: 1,
            gets: vec![PreparedGet { at, answer: Answer::Rejected, words: "no".into() }],
            puts: vec![PreparedPut {
                body: BodyId(8),
                priority: Priority::DEFAULT,
                info: info.clone(),
                dedup_id: Some(7),
                routes: vec![route],
            }],
            topics: vec![definition.settings.clone()],
        };
        let xid = Box::new(Xid::new(1, b"global", b"").unwrap());
        let records = [
            Record::Epoch(4),
            Record::Define { queue, definition: definition.clone() },
            Record::Delete { queue },
            Record::Purge { queue, keep: vec![at.position], removed },
            Record::Chunk { body: BodyId(8), bytes: "chunk".into() },
            Record::Prepare { number: 2, changes: vec![Change::Keep { body: BodyId(8) }] },
            Record::Settle(2),
            Record::Commit(vec![
                Change::Decide { store: queue, number: 2 },
                Change::Put { at, info: info.clone(), content: Content::Inline("hi".into()) },
                Change::Put { at, info: info.clone(), content: Content::Staged(BodyId(8)) },
                Change::Put { at, info: info.clone(), content: Content::Same(at) },
                Change::Discard { body: BodyId(8) },
                Change::Remove { at, size: None },
                Change::Remove { at, size: Some(7) },
                Change::Retry { at, attempts },
                Change::Move { from: at, to: at, info },
                Change::Mark { at },
                Change::Count { queue, removed },
                Change::Define { queue, definition: Box::new(definition) },
                Change::Epoch(5),
                Change::Halt { queue, group: 7, halt: Some(Box::new(halt)) },
                Change::Remember { queue, seen: SeenId { number: 1, id: u128::MAX, until: 2 } },
                Change::Forget { queue, number: 1 },
                Change::Session { key: 8, progress },
                Change::ForgetSessions { keys: vec![8], age: 3 },
                Change::Branch { xid, branch: Some(Arc::new(branch)) },
            ]),
        ];
        for record in records {
            let (mut batch, mut written, mut read) = (BlockBuffer::default(), vec![], vec![]);
            Encoder { batch: &mut batch, contents: &mut written }.record(&record);
            let bytes = Bytes::copy_from_slice(batch.contents());
            assert_eq!(decode(&bytes, 0, &mut read), Some(vec![record]));
            assert_eq!(read, written);
            for end in 1..bytes.len() {
                assert_eq!(decode(&bytes.slice(..end), 0, &mut read), None);
            }
        }
    }
}
