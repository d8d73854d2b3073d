//! Records on their way to the stores, and the effects that wait for them.

mod barrier;
mod lanes;

pub use barrier::Barrier;
use barrier::{Frontier, Held};
use baton_model::load::Load;
use baton_model::record::{Change, Content, Definition, ObjectKind, QueueId, Record, RecordNumber};
use lanes::{Item, Lanes};

use crate::effect::Purpose;
use crate::store_id::StoreSet;
use crate::{ConnectionId, Effect, LoadTicket, Output, StoreId, StoreWork};

/// Successive commands share a record up to about this size. That only widens what is atomic.
const SHARED_RECORD_BYTES: usize = 64 << 10;

/// Something of which only the latest statement matters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Counts(QueueId),
    Session(u128),
}

/// One store's changes in the open record.
#[derive(Default)]
struct Part {
    changes: Vec<Change>,
    /// The latest such statement, and which change it is.
    stated: Option<(Subject, usize)>,
}

/// The commit record that changes are added to. The scratch store is no part of it.
#[derive(Default)]
struct OpenRecord {
    stores: StoreSet,
    bytes: usize,
    /// It is waited for even in an asynchronous store.
    must_sync: bool,
    defines: bool,
}

pub struct Outbox {
    pub output: Output,
    lanes: Lanes,
    /// The durable stores, but for those that are being destroyed.
    open_stores: StoreSet,
    parts: Vec<Part>,
    open: OpenRecord,
    scratch_bytes: usize,
    /// The number of the last record before the open one.
    sealed: u64,
    /// The stores written since the last boundary.
    recent: StoreSet,
    /// The open record has changed since then, so it cannot end before the next.
    is_mid_change: bool,
    /// Definitions join the open record, which no boundary ends.
    keeps_together: bool,
    frontier: Frontier,
    held: Held,
    /// Effects have begun to wait for these in this step.
    wanted: Barrier,
    /// These follow the records of the step that asked for them.
    loads: Vec<(StoreId, Item)>,
    /// Counts durable changes and records, to tell whether a command made any.
    pub writes: u64,
    /// The newest record that made, changed or deleted an object.
    pub last_definition: Barrier,
}

fn weight(change: &Change) -> usize {
    match change {
        Change::Put { content: Content::Inline(bytes), .. } => 64 + bytes.len(),
        _ => 32,
    }
}

impl Outbox {
    pub fn new(epoch: u64) -> Self {
        let mut outbox = Self {
            output: Output::default(),
            lanes: Lanes::default(),
            open_stores: StoreSet::of(StoreId::JOURNAL),
            parts: Vec::new(),
            open: OpenRecord::default(),
            scratch_bytes: 0,
            sealed: 0,
            recent: StoreSet::EMPTY,
            is_mid_change: false,
            keeps_together: false,
            frontier: Frontier::default(),
            held: Held::default(),
            wanted: Barrier::EPOCH,
            loads: Vec::new(),
            writes: 0,
            last_definition: Barrier::EPOCH,
        };
        outbox.make_room_for(StoreId::SCRATCH);
        outbox.record(StoreId::JOURNAL, Record::Epoch(epoch));
        outbox.lanes.note_definitions();
        outbox
    }

    fn make_room_for(&mut self, store: StoreId) {
        let count = self.parts.len().max(store.index() + 1);
        self.parts.resize_with(count, Part::default);
        self.output.stores.resize_with(count, StoreWork::default);
        self.lanes.get(store);
    }

    pub fn open_store(&mut self, store: StoreId, object: QueueId, decided: u64, epoch: u64) {
        self.make_room_for(store);
        self.open_stores.insert(store);
        self.lanes.open_named(store, object, decided, epoch);
    }

    /// Begins the epoch in a named store. One that was never written to takes next to no room, and
    /// so has no reserve and cannot tell that its disk is full.
    pub fn greet(&mut self, store: StoreId) {
        self.lanes.greet(store, &mut self.output.stores);
    }

    pub fn set_async(&mut self, store: StoreId, is_async: bool) {
        self.lanes.get(store).is_async = is_async;
    }

    pub fn is_async(&mut self, store: StoreId) -> bool {
        self.lanes.get(store).is_async
    }

    /// Follows the deletion of the store's definition.
    pub fn destroy_store(&mut self, store: StoreId) {
        self.lanes.follow_definitions(store, &mut self.output.stores);
        self.open_stores = self.open_stores.without(store);
        self.loads.push((store, Item::Destroy));
    }

    /// Marks the same point between records in each of these stores.
    pub fn cut(&mut self, stores: StoreSet, cut: u64) {
        self.seal_open();
        stores.iter().for_each(|it| self.lanes.push(it, Item::Cut(cut), &mut self.output.stores));
    }

    /// All that was written since the last boundary.
    pub fn latest(&self) -> Barrier {
        Barrier {
            up_to: self.sealed + u64::from(!self.open.stores.is_empty()),
            stores: self.recent,
        }
    }

    /// All that these stores have been given so far.
    pub fn all_in(&self, stores: StoreSet) -> Barrier {
        Barrier { stores, ..self.latest() }
    }

    /// Makes these stores part of the open record, whether or not it changes them, and returns
    /// [`Self::latest`].
    pub fn involve(&mut self, stores: StoreSet) -> Barrier {
        stores.common(self.open_stores).iter().for_each(|store| self.enter(store));
        self.latest()
    }

    /// Makes what follows in `store` come after all that `others` were given, even asynchronously.
    pub fn order_after(&mut self, others: StoreSet, store: StoreId) {
        let is_behind = |it: &StoreId| self.open.stores.contains(*it) || self.lanes.is_behind(*it);
        let behind: StoreSet = others.durable().without(store).iter().filter(is_behind).collect();
        if !behind.is_empty() {
            self.involve(behind.union(StoreSet::of(store)));
        }
    }

    /// The stores in which a change made now would be durable together with `barrier`.
    pub fn still_open(&self, barrier: Barrier) -> StoreSet {
        if barrier.up_to > self.sealed {
            barrier.stores.common(self.open.stores)
        } else {
            StoreSet::EMPTY
        }
    }

    /// The stores that `barrier` still waits for.
    pub fn awaited(&self, barrier: Barrier) -> StoreSet {
        self.frontier.remainder(barrier).stores
    }

    pub fn is_durable(&self, barrier: Barrier) -> bool {
        self.awaited(barrier).is_empty()
    }

    /// Waits for what is left of both.
    pub fn join(&self, one: Barrier, other: Barrier) -> Barrier {
        self.frontier.remainder(one).union(self.frontier.remainder(other))
    }

    /// Has the open record waited for even by an asynchronous store.
    pub fn insist(&mut self) {
        self.open.must_sync = true;
    }

    /// A write that an engine which has been replaced cannot make. "It never happened" must wait
    /// for one, since it may have happened under the successor.
    pub fn prove_ownership(&mut self) -> Barrier {
        self.enter(StoreId::JOURNAL);
        self.insist();
        self.latest()
    }

    /// Has these records written at once, though no effect waits for them yet.
    pub fn hurry(&mut self, barrier: Barrier) {
        self.wanted = self.join(self.wanted, barrier);
    }

    fn enter(&mut self, store: StoreId) {
        if !self.open.stores.contains(store) {
            // Only what must be atomic is worth a commit that spans stores.
            if !self.is_mid_change {
                self.seal_open();
            }
            self.open.stores.insert(store);
            self.update_frontier(store);
        }
        self.recent.insert(store);
        self.is_mid_change = true;
    }

    /// Adds to the open commit record. Nothing but [`Self::record`], [`Self::boundary`] and
    /// [`Self::seal`] lets that end, so all changes between those calls are atomic, in any stores.
    pub fn change(&mut self, store: StoreId, change: Change) {
        if store.is_durable() {
            self.enter(store);
            self.open.bytes += weight(&change);
            self.writes += 1;
        } else {
            self.scratch_bytes += weight(&change);
        }
        self.parts[store.index()].changes.push(change);
    }

    /// Adds to the open record, if possible in place of an earlier change to `subject`.
    pub fn restate(&mut self, store: StoreId, subject: Subject, change: Change) {
        self.enter(store);
        let part = &mut self.parts[store.index()];
        match part.stated {
            Some((earlier, index)) if earlier == subject => {
                part.changes[index] = change;
                self.writes += 1;
            }
            _ => {
                part.stated = Some((subject, part.changes.len()));
                self.change(store, change);
            }
        }
    }

    /// The change to `subject` that [`Self::restate`] would replace, to be changed in place instead.
    pub fn stated(&mut self, store: StoreId, subject: Subject) -> Option<&mut Change> {
        self.enter(store);
        let part = &mut self.parts[store.index()];
        let (_, index) = part.stated.filter(|(earlier, _)| *earlier == subject)?;
        self.writes += 1;
        Some(&mut part.changes[index])
    }

    pub fn record(&mut self, store: StoreId, record: Record) {
        if !store.is_durable() {
            self.seal_scratch();
            self.lanes.write(store, record, &mut self.output.stores);
            return;
        }
        self.seal_open();
        let defines = matches!(record, Record::Define { .. } | Record::Delete { .. });
        self.sealed += 1;
        self.write_alone(store, record, false);
        self.update_frontier(store);
        self.recent.insert(store);
        self.writes += 1;
        if defines && store == StoreId::JOURNAL {
            self.last_definition = Barrier { up_to: self.sealed, ..Barrier::EPOCH };
            self.lanes.note_definitions();
        }
    }

    /// A dynamic queue may be made in the middle of a commit, so it does not end the record.
    pub fn define(&mut self, queue: QueueId, definition: Definition) {
        if definition.kind == ObjectKind::DynamicQueue || self.keeps_together {
            self.change(
                StoreId::JOURNAL,
                Change::Define { queue, definition: Box::new(definition) },
            );
            self.open.defines = true;
            self.last_definition = Barrier { up_to: self.sealed + 1, ..Barrier::EPOCH };
        } else {
            self.record(StoreId::JOURNAL, Record::Define { queue, definition });
        }
    }

    pub fn keep_together(&mut self, keeps_together: bool) {
        self.keeps_together = keeps_together;
    }

    /// A point where the open records may end.
    pub fn boundary(&mut self) {
        if self.keeps_together {
            return;
        }
        (self.recent, self.is_mid_change) = (StoreSet::EMPTY, false);
        if self.open.bytes >= SHARED_RECORD_BYTES {
            self.seal_open();
        }
        if self.scratch_bytes >= SHARED_RECORD_BYTES {
            self.seal_scratch();
        }
    }

    /// Ends a step.
    pub fn seal(&mut self) {
        self.boundary();
        self.seal_scratch();
        // One that spans stores could not be written behind a gate anyway, so it gathers more.
        let stores = self.open.stores;
        let gathers = stores.has_several() && !stores.common(self.lanes.gated).is_empty();
        if !gathers || !self.loads.is_empty() {
            self.seal_open();
        }
        for (store, load) in self.loads.drain(..) {
            self.lanes.push(store, load, &mut self.output.stores);
        }
        let wanted = std::mem::take(&mut self.wanted);
        self.awaited(wanted)
            .iter()
            .for_each(|store| self.output.stores[store.index()].urgent = true);
    }

    /// Everything has been handed to the stores.
    pub fn is_drained(&self) -> bool {
        self.open.stores.union(self.lanes.gated).is_empty()
    }

    fn take_changes(&mut self, store: StoreId) -> Vec<Change> {
        std::mem::take(&mut self.parts[store.index()]).changes
    }

    fn seal_scratch(&mut self) {
        if std::mem::take(&mut self.scratch_bytes) > 0 {
            let record = Record::Commit(self.take_changes(StoreId::SCRATCH));
            self.lanes.write(StoreId::SCRATCH, record, &mut self.output.stores);
        }
    }

    fn seal_open(&mut self) {
        self.is_mid_change = false;
        let OpenRecord { stores, must_sync, defines, .. } = std::mem::take(&mut self.open);
        let Some(first) = stores.iter().next() else { return };
        self.sealed += 1;
        if stores.has_several() {
            let parts = stores.iter().map(|store| (store, self.take_changes(store))).collect();
            let decided = self.lanes.write_spanning(parts, &mut self.output.stores);
            stores.iter().for_each(|store| self.lanes.await_record(store, self.sealed, decided));
        } else {
            let changes = self.take_changes(first);
            if !changes.is_empty() || must_sync {
                self.write_alone(first, Record::Commit(changes), must_sync);
            }
        }
        if defines {
            self.lanes.note_definitions();
        }
        if self.update_frontier(first) {
            self.held.release(&self.frontier, &mut self.output.effects);
        }
    }

    fn write_alone(&mut self, store: StoreId, record: Record, must_sync: bool) {
        let is_data = matches!(record, Record::Commit(_) | Record::Chunk { .. });
        let durable = self.lanes.write(store, record, &mut self.output.stores);
        if must_sync || !is_data || !self.is_async(store) {
            self.lanes.await_record(store, self.sealed, durable);
        }
    }

    /// Says whether it moved forward.
    fn update_frontier(&mut self, store: StoreId) -> bool {
        let open = self.open.stores.contains(store).then_some(self.sealed + 1);
        self.frontier.set(store, self.lanes.first_unsafe(store).or(open))
    }

    pub fn load(&mut self, store: StoreId, purpose: Purpose, load: Load) {
        self.loads.push((store, Item::Load(LoadTicket(purpose), load)));
    }

    /// Outputs `effect` once `after` is durable. Effects that wait for the same keep their order.
    pub fn emit(&mut self, connection: ConnectionId, after: Barrier, effect: Effect) {
        let after = self.frontier.remainder(after);
        if after == Barrier::NONE {
            self.output.effects.push((connection, effect));
        } else if self.held.add(after, (connection, effect)) {
            self.hurry(after);
        }
    }

    /// The store has made this many records durable.
    pub fn release(&mut self, store: StoreId, durable: RecordNumber) {
        self.lanes.note_durable(store, durable, &mut self.output.stores);
        // The journal's records decide for other stores too.
        let named = StoreId::named().take(self.parts.len() - 2);
        for store in named.chain([StoreId::JOURNAL]) {
            self.update_frontier(store);
        }
        self.held.release(&self.frontier, &mut self.output.effects);
    }
}
