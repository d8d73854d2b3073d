//! Records on their way to the stores, and the effects that wait for them.

use std::collections::VecDeque;

use baton_model::load::Load;
use baton_model::record::{Change, Content, Definition, ObjectKind, QueueId, Record, RecordNumber};

use crate::effect::Purpose;
use crate::{ConnectionId, Effect, LoadTicket, Output, StoreId};

/// Successive commands share a record up to about this size. That only widens what is atomic.
const SHARED_RECORD_BYTES: usize = 64 << 10;

/// Something of which only the latest statement matters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Counts(QueueId),
    Session(u128),
}

#[derive(Default)]
struct OpenRecord {
    changes: Vec<Change>,
    bytes: usize,
    /// The latest such statement, and which change it is.
    stated: Option<(Subject, usize)>,
}

#[derive(Default)]
pub struct Outbox {
    pub output: Output,
    open: [OpenRecord; 2],
    sealed: RecordNumber,
    durable: RecordNumber,
    /// Element n waits for record `durable + 1 + n`.
    held: VecDeque<Vec<(ConnectionId, Effect)>>,
    /// Counts changes and records for the journal, to tell whether a command made any.
    pub writes: u64,
    /// The newest record that made, changed or deleted an object.
    pub last_definition: RecordNumber,
}

impl Outbox {
    /// The journal's newest record, sealed or not.
    pub fn latest(&self) -> RecordNumber {
        self.sealed + u64::from(!self.open[StoreId::Journal as usize].changes.is_empty())
    }

    /// The journal record that the next change will be part of.
    pub fn open_record(&self) -> RecordNumber {
        self.sealed + 1
    }

    pub fn is_durable(&self, record: RecordNumber) -> bool {
        record <= self.durable
    }

    /// Adds to the store's open commit record. Nothing but [`Self::record`], [`Self::boundary`]
    /// and [`Self::seal`] ends that, so all changes between those calls are atomic.
    pub fn change(&mut self, store: StoreId, change: Change) {
        let open = &mut self.open[store as usize];
        open.bytes += match &change {
            Change::Put { content: Content::Inline(bytes), .. } => 64 + bytes.len(),
            _ => 32,
        };
        open.changes.push(change);
        self.writes += u64::from(store == StoreId::Journal);
    }

    /// Adds to the journal's open record, if possible in place of an earlier change to `subject`.
    pub fn restate(&mut self, subject: Subject, change: Change) {
        let open = &mut self.open[StoreId::Journal as usize];
        match open.stated {
            Some((earlier, index)) if earlier == subject => {
                open.changes[index] = change;
                self.writes += 1;
            }
            _ => {
                open.stated = Some((subject, open.changes.len()));
                self.change(StoreId::Journal, change);
            }
        }
    }

    pub fn record(&mut self, store: StoreId, record: Record) {
        self.seal_one(store);
        let defines = matches!(record, Record::Define { .. } | Record::Delete { .. });
        self.push(store, record);
        if defines && store == StoreId::Journal {
            self.last_definition = self.sealed;
        }
        self.writes += u64::from(store == StoreId::Journal);
    }

    /// A dynamic queue may be made in the middle of a commit, so it does not end the record.
    pub fn define(&mut self, queue: QueueId, definition: Definition) {
        if definition.kind == ObjectKind::DynamicQueue {
            self.change(
                StoreId::Journal,
                Change::Define { queue, definition: Box::new(definition) },
            );
            self.last_definition = self.latest();
        } else {
            self.record(StoreId::Journal, Record::Define { queue, definition });
        }
    }

    /// A point where the open records may end.
    pub fn boundary(&mut self) {
        for store in StoreId::ALL {
            if self.open[store as usize].bytes >= SHARED_RECORD_BYTES {
                self.seal_one(store);
            }
        }
    }

    pub fn seal(&mut self) {
        StoreId::ALL.into_iter().for_each(|store| self.seal_one(store));
    }

    fn seal_one(&mut self, store: StoreId) {
        let open = std::mem::take(&mut self.open[store as usize]);
        if !open.changes.is_empty() {
            self.push(store, Record::Commit(open.changes));
        }
    }

    fn push(&mut self, store: StoreId, record: Record) {
        self.sealed += u64::from(store == StoreId::Journal);
        self.output.stores[store as usize].records.push(record);
    }

    pub fn load(&mut self, store: StoreId, purpose: Purpose, load: Load) {
        self.output.stores[store as usize].loads.push((LoadTicket(purpose), load));
    }

    /// Outputs `effect` once journal record `after` is durable. Effects that wait for the same
    /// record keep their order.
    pub fn emit(&mut self, connection: ConnectionId, after: RecordNumber, effect: Effect) {
        let Some(distance) = after.checked_sub(self.durable + 1) else {
            return self.output.effects.push((connection, effect));
        };
        if distance as usize >= self.held.len() {
            self.held.resize_with(distance as usize + 1, Vec::new);
            self.output.stores[StoreId::Journal as usize].urgent = true;
        }
        self.held[distance as usize].push((connection, effect));
    }

    pub fn release(&mut self, durable: RecordNumber) {
        assert!(
            (self.durable..=self.sealed).contains(&durable),
            "the store misreported its progress"
        );
        let count = ((durable - self.durable) as usize).min(self.held.len());
        self.held.drain(..count).for_each(|mut effects| self.output.effects.append(&mut effects));
        self.durable = durable;
    }
}
