//! The state that is kept whole in memory, and the edits to rows that each record comes to.
//!
//! Table `catalog` has it as it was after some batch, then the records of each later batch without
//! their content.

use std::collections::BTreeMap;

use baton_model::MessageInfo;
use baton_model::message::Attempts;
use baton_model::record::{BodyId, Change, Content, Place, QueueId, Record};
use bytes::Bytes;

use super::rows::{Body, Chunk, Key, Shelf};
use super::session::{Session, call};
use crate::StoreError;
use crate::encryption::{Binding, Sealer};
use crate::format::fields::{Field, fields};
use crate::index::{Catalog, seen};

#[derive(Default)]
pub struct Ledger {
    pub catalog: Catalog,
    pub shelves: BTreeMap<QueueId, Shelf>,
    pub staged: BTreeMap<BodyId, Body>,
    /// Shelves and bodies are numbered together, from 1.
    last_number: u64,
}

fields!(Ledger { catalog, shelves, staged, last_number });

pub enum Edit {
    Write(Chunk),
    Put {
        at: Key,
        info: MessageInfo,
        body: Body,
    },
    /// Puts the body of another entry, and without `info` its metadata too.
    Copy {
        from: Key,
        to: Key,
        info: Option<MessageInfo>,
    },
    Remove(Key),
    Retry(Key, Attempts),
    /// Drops a body that was never put.
    Discard(Body),
    /// Gives a shelf to a queue, or leaves it to be swept.
    Assign(Shelf, Option<QueueId>),
}

/// A row of table `catalog`.
pub struct Note {
    /// It is a ledger, rather than records.
    pub is_whole: bool,
    pub bytes: Vec<u8>,
}

impl Note {
    pub fn of(records: &[Record]) -> Self {
        let mut bytes = Vec::new();
        records.iter().map(without_content).collect::<Vec<_>>().put(&mut bytes);
        Self { is_whole: false, bytes }
    }

    fn binding(&self, batch: i64) -> Binding {
        Binding::Catalog { batch: batch.cast_unsigned(), is_whole: self.is_whole }
    }

    pub fn sealed(&self, batch: i64, sealer: &mut Sealer) -> Self {
        Self { bytes: sealer.seal(self.binding(batch), &self.bytes), ..*self }
    }

    fn unsealed(self, batch: i64, session: &Session) -> Option<Self> {
        Some(Self { bytes: session.unseal(self.binding(batch), self.bytes)?, ..self })
    }

    pub fn checksum(&self) -> i32 {
        crc32fast::hash(&self.bytes).cast_signed()
    }
}

fn without_content(record: &Record) -> Record {
    let mut record = record.clone();
    match &mut record {
        Record::Chunk { bytes, .. } => bytes.clear(),
        Record::Commit(changes) => {
            for change in changes {
                if let Change::Put { content: Content::Inline(bytes), .. } = change {
                    bytes.clear();
                }
            }
        }
        _ => {}
    }
    record
}

impl Ledger {
    pub fn whole(&self) -> Note {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        Note { is_whole: true, bytes }
    }

    /// `last` is the batch that the rows must end with.
    pub fn read(session: &mut Session, last: i64) -> Result<Self, StoreError> {
        let all = call!("SELECT batch, checksum, whole, bytes FROM catalog ORDER BY batch");
        let (mut ledger, mut next) = (Self::default(), None);
        for row in session.rows(all)? {
            let batch: i64 = session.get(&row, 0)?;
            let note = Note { is_whole: session.get(&row, 2)?, bytes: session.get(&row, 3)? };
            if !next.map_or(note.is_whole, |next| next == batch) {
                return Err(session.damaged(format!("table catalog lacks batch {}", batch - 1)));
            }
            if note.checksum() != session.get::<i32>(&row, 1)?
                || note.unsealed(batch, session).and_then(|it| ledger.replay(&it)).is_none()
            {
                let what = format!("batch {batch} in table catalog fails its checksum");
                return Err(session.damaged(what));
            }
            next = Some(batch.wrapping_add(1));
        }
        match next == last.checked_add(1) {
            true => Ok(ledger),
            false => Err(session.damaged(format!("table catalog does not end with batch {last}"))),
        }
    }

    fn replay(&mut self, note: &Note) -> Option<()> {
        if note.is_whole {
            *self = Self::get_all(&note.bytes)?;
            return Some(());
        }
        let records = Vec::<Record>::get_all(&note.bytes)?;
        records.iter().try_for_each(|record| self.apply(record, &mut Vec::new()).ok())
    }

    pub fn apply(&mut self, record: &Record, edits: &mut Vec<Edit>) -> Result<(), StoreError> {
        self.catalog.record(record);
        match record {
            Record::Epoch(_) => {
                let lapsed = self.staged.extract_if(.., |id, _| !self.catalog.kept.contains(id));
                edits.extend(lapsed.map(|(_, body)| Edit::Discard(body)));
            }
            Record::Delete { queue } => {
                self.clear(*queue, edits);
                self.clear(seen::shadow(*queue), edits);
            }
            Record::Purge { queue, keep, .. } => {
                let places = keep.iter().map(|&position| Place { queue: *queue, position });
                let kept: Vec<Key> =
                    places.clone().map(|at| self.expect(at)).collect::<Result<_, _>>()?;
                self.clear(*queue, edits);
                for (from, at) in kept.into_iter().zip(places) {
                    let to = self.shelve(at, edits);
                    edits.extend([Edit::Copy { from, to, info: None }, Edit::Remove(from)]);
                }
            }
            Record::Chunk { body: id, bytes } => {
                let mut body = self.staged.get(id).copied().unwrap_or_else(|| self.new_body());
                edits.push(Edit::Write(body.extend(bytes)));
                self.staged.insert(*id, body);
            }
            Record::Commit(changes) => changes.iter().try_for_each(|it| self.change(it, edits))?,
            Record::Settle(decided) => {
                self.catalog.settle(*decided).iter().try_for_each(|it| self.change(it, edits))?;
            }
            Record::Define { .. } | Record::Prepare { .. } => {}
        }
        Ok(())
    }

    fn change(&mut self, change: &Change, edits: &mut Vec<Edit>) -> Result<(), StoreError> {
        self.catalog.change(change);
        match change {
            Change::Put { at, info, content } => {
                let (at, info) = (self.shelve(*at, edits), info.clone());
                let edit = match content {
                    Content::Inline(bytes) => {
                        Edit::Put { at, info, body: self.write(bytes, edits) }
                    }
                    Content::Staged(id) => {
                        let unknown = || StoreError::Inconsistent(format!("{id:?}"));
                        Edit::Put { at, info, body: self.staged.remove(id).ok_or_else(unknown)? }
                    }
                    Content::Same(other) => {
                        Edit::Copy { from: self.expect(*other)?, to: at, info: Some(info) }
                    }
                };
                edits.push(edit);
            }
            Change::Move { from, to, info } => {
                let (from, to) = (self.expect(*from)?, self.shelve(*to, edits));
                edits.push(Edit::Copy { from, to, info: Some(info.clone()) });
                edits.extend((from != to).then_some(Edit::Remove(from)));
            }
            Change::Remove { at, .. } => edits.extend(self.key(*at).map(Edit::Remove)),
            Change::Retry { at, attempts } => {
                edits.extend(self.key(*at).map(|key| Edit::Retry(key, *attempts)));
            }
            Change::Discard { body } => edits.extend(self.staged.remove(body).map(Edit::Discard)),
            Change::Remember { queue, seen } => {
                let at = self.shelve(seen::place(*queue, seen.number), edits);
                edits.push(Edit::Put { at, info: seen::to_entry(*seen).info, body: Body::NONE });
            }
            Change::Forget { queue, number } => {
                edits.extend(self.key(seen::place(*queue, *number)).map(Edit::Remove));
            }
            _ => {}
        }
        Ok(())
    }

    /// `None` if the queue has had no message since it was last cleared.
    pub fn key(&self, at: Place) -> Option<Key> {
        Some(Key { shelf: *self.shelves.get(&at.queue)?, position: at.position })
    }

    fn expect(&self, at: Place) -> Result<Key, StoreError> {
        self.key(at).ok_or_else(|| StoreError::Inconsistent(format!("{at:?}")))
    }

    fn shelve(&mut self, at: Place, edits: &mut Vec<Edit>) -> Key {
        let shelf = *self.shelves.entry(at.queue).or_insert_with(|| {
            self.last_number += 1;
            edits.push(Edit::Assign(Shelf(self.last_number), Some(at.queue)));
            Shelf(self.last_number)
        });
        Key { shelf, position: at.position }
    }

    fn clear(&mut self, queue: QueueId, edits: &mut Vec<Edit>) {
        edits.extend(self.shelves.remove(&queue).map(|shelf| Edit::Assign(shelf, None)));
    }

    fn write(&mut self, bytes: &Bytes, edits: &mut Vec<Edit>) -> Body {
        let mut body = self.new_body();
        edits.push(Edit::Write(body.extend(bytes)));
        body
    }

    fn new_body(&mut self) -> Body {
        self.last_number += 1;
        Body { id: self.last_number, chunks: 0 }
    }
}
