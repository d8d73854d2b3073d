//! Each store's records in order, and the commit that spans stores.
//!
//! Such a commit is a `Prepare` in each named store, then the journal's own part with the
//! decision, then a `Settle` in each. A store is given nothing further until the step before is
//! durable, so after a crash only its very last record can be in doubt.

use std::collections::VecDeque;

use baton_model::load::Load;
use baton_model::record::{BodyId, Change, Content, QueueId, Record, RecordNumber};

use crate::store_id::{StoreId, StoreSet};
use crate::{LoadTicket, StoreWork};

/// The bodies staged for a `Prepare` are numbered from here, clear of all others.
const FIRST_PREPARED_BODY: u64 = 1 << 63;

/// A store's having made so many records durable.
type Milestone = (StoreId, RecordNumber);

pub enum Item {
    Record(Record),
    Load(LoadTicket, Load),
    Cut(u64),
    Destroy,
    /// Nothing behind this goes to the store until it is reached.
    Gate(Milestone),
}

#[derive(Default)]
pub struct Lane {
    object: Option<QueueId>,
    pub is_async: bool,
    /// The number of its last part in a commit that spans stores.
    prepared: u64,
    /// The records that must come before any other.
    preamble: Vec<Record>,
    /// What is behind a gate.
    queued: VecDeque<Item>,
    given: RecordNumber,
    durable: RecordNumber,
    /// The numbers of the records that effects wait for, each with what makes it safe.
    unsafe_records: VecDeque<(u64, Milestone)>,
}

#[derive(Default)]
pub struct Lanes {
    lanes: Vec<Lane>,
    /// The stores that have something queued.
    pub gated: StoreSet,
    /// Named stores go no further than the journal's definitions, or a crash could leave messages
    /// on a queue that never was.
    definitions: RecordNumber,
    staged: u64,
}

impl Lanes {
    pub fn get(&mut self, store: StoreId) -> &mut Lane {
        if store.index() >= self.lanes.len() {
            self.lanes.resize_with(store.index() + 1, Lane::default);
        }
        &mut self.lanes[store.index()]
    }

    pub fn open_named(&mut self, store: StoreId, object: QueueId, decided: u64, epoch: u64) {
        let preamble = vec![Record::Settle(decided), Record::Epoch(epoch)];
        *self.get(store) =
            Lane { object: Some(object), prepared: decided, preamble, ..Lane::default() };
    }

    fn is_reached(&self, (store, count): Milestone) -> bool {
        self.lanes[store.index()].durable >= count
    }

    pub fn is_behind(&self, store: StoreId) -> bool {
        !self.is_reached((store, self.lanes[store.index()].given))
    }

    /// The journal's records so far include definitions.
    pub fn note_definitions(&mut self) {
        self.definitions = self.get(StoreId::JOURNAL).given;
    }

    /// Has a named store's next item wait for the definitions so far.
    pub fn follow_definitions(&mut self, store: StoreId, work: &mut [StoreWork]) {
        self.gate(store, (StoreId::JOURNAL, self.definitions), work);
    }

    pub fn greet(&mut self, store: StoreId, work: &mut [StoreWork]) {
        for record in std::mem::take(&mut self.get(store).preamble) {
            self.follow_definitions(store, work);
            self.add(store, record, work);
        }
    }

    /// Returns what makes it durable.
    pub fn write(&mut self, store: StoreId, record: Record, work: &mut [StoreWork]) -> Milestone {
        if self.get(store).object.is_some() {
            self.greet(store, work);
            self.follow_definitions(store, work);
        }
        self.add(store, record, work)
    }

    fn add(&mut self, store: StoreId, record: Record, work: &mut [StoreWork]) -> Milestone {
        work[store.index()].weight += record.weight();
        self.get(store).given += 1;
        self.push(store, Item::Record(record), work);
        (store, self.get(store).given)
    }

    fn gate(&mut self, store: StoreId, until: Milestone, work: &mut [StoreWork]) {
        if !self.is_reached(until) {
            work[until.0.index()].urgent = true;
            self.get(store).queued.push_back(Item::Gate(until));
            self.gated.insert(store);
        }
    }

    pub fn push(&mut self, store: StoreId, item: Item, work: &mut [StoreWork]) {
        match self.gated.contains(store) {
            true => self.get(store).queued.push_back(item),
            false => hand_over(item, &mut work[store.index()]),
        }
    }

    /// Writes the parts of one commit, and returns what decides it.
    pub fn write_spanning(
        &mut self,
        parts: Vec<(StoreId, Vec<Change>)>,
        work: &mut [StoreWork],
    ) -> Milestone {
        let (mut decision, mut prepared) = (Vec::new(), Vec::new());
        for (store, mut changes) in parts {
            let Some(object) = self.get(store).object else {
                decision.append(&mut changes);
                continue;
            };
            changes.iter_mut().for_each(|change| self.stage(store, change, work));
            self.get(store).prepared += 1;
            let number = self.get(store).prepared;
            prepared.push(self.write(store, Record::Prepare { number, changes }, work));
            decision.push(Change::Decide { store: object, number });
        }
        prepared.iter().for_each(|part| self.gate(StoreId::JOURNAL, *part, work));
        let decided = self.add(StoreId::JOURNAL, Record::Commit(decision), work);
        for (store, _) in prepared {
            self.gate(store, decided, work);
            let settle = Record::Settle(self.get(store).prepared);
            self.add(store, settle, work);
        }
        decided
    }

    /// Takes a put's bytes out of a change, since a checkpoint may have to keep a prepared part.
    fn stage(&mut self, store: StoreId, change: &mut Change, work: &mut [StoreWork]) {
        if let Change::Put { content, .. } = change
            && let Content::Inline(bytes) = content
        {
            self.staged += 1;
            let (body, bytes) = (BodyId(FIRST_PREPARED_BODY + self.staged), std::mem::take(bytes));
            *content = Content::Staged(body);
            self.write(store, Record::Chunk { body, bytes }, work);
        }
    }

    pub fn await_record(&mut self, store: StoreId, number: u64, safe_at: Milestone) {
        self.get(store).unsafe_records.push_back((number, safe_at));
    }

    /// The first record of the store that must still be waited for.
    pub fn first_unsafe(&mut self, store: StoreId) -> Option<u64> {
        loop {
            let &(number, safe_at) = self.get(store).unsafe_records.front()?;
            if !self.is_reached(safe_at) {
                return Some(number);
            }
            self.get(store).unsafe_records.pop_front();
        }
    }

    /// Opens the gates that waited for this.
    pub fn note_durable(&mut self, store: StoreId, count: RecordNumber, work: &mut [StoreWork]) {
        let lane = self.get(store);
        assert!((lane.durable..=lane.given).contains(&count), "the store misreported its progress");
        lane.durable = count;
        for store in self.gated.iter() {
            while let Some(item) = self.get(store).queued.pop_front() {
                if matches!(item, Item::Gate(until) if !self.is_reached(until)) {
                    self.get(store).queued.push_front(item);
                    break;
                }
                // Nobody waits for a `Settle`, so it can ride on the next batch.
                let may_ride = matches!(item, Item::Gate(_) | Item::Record(Record::Settle(_)));
                work[store.index()].urgent |= !may_ride;
                hand_over(item, &mut work[store.index()]);
            }
            if self.get(store).queued.is_empty() {
                self.gated = self.gated.without(store);
            }
        }
    }
}

fn hand_over(item: Item, work: &mut StoreWork) {
    match item {
        Item::Record(record) => work.records.push(record),
        Item::Load(ticket, load) => work.loads.push((work.records.len(), ticket, load)),
        Item::Cut(cut) => work.cuts.push((work.records.len(), cut)),
        Item::Destroy => work.destroy = true,
        Item::Gate(_) => {}
    }
}
