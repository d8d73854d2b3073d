//! A queue manager without sockets or threads. A seed decides what its stores do when.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use baton_engine::{
    Command, Config, ConnectionId, Effect, Encoding, Engine, LoadTicket, Notice, StoreId,
    StoreRequest,
};
use baton_model::Timestamp;
use baton_model::attribute::StoreSpec;
use baton_model::load::Load;
use baton_model::position::PAGE_SLOTS;
use baton_model::record::Record;
use baton_model::selector::{Field, Operand};
use baton_store::encryption::Keyring;
use baton_store::{
    FileStore, Job, Opened, Opening, Store, StoreConfig, StoreError, TornTail, Upkeep,
};
use fastrand::Rng;

use crate::SimDisk;

#[derive(Clone)]
pub struct Setup {
    pub engine: Config,
    pub store: StoreConfig,
    /// With these, a seed replays all but the bytes on disk, since salts stay truly random.
    pub keys: Option<Keyring>,
}

/// A simulated message begins with its number, which every field of a selector reads.
fn read_field<'a>(head: &'a [u8], field: &Field) -> Operand<'a> {
    match (head.first_chunk().map(|bytes| u64::from_le_bytes(*bytes)), field) {
        (None, _) => Operand::Null,
        (Some(number), Field::CorrelationId) => Operand::Text(number.to_string().into()),
        (Some(number), _) => Operand::Exact(number.into()),
    }
}

impl Setup {
    /// A cache of two small pages and segments of a few batches, so that a short run pages, rolls,
    /// checkpoints, recycles and compacts.
    pub fn cramped() -> Self {
        let engine = Config {
            cache_pages: 2,
            page_fill: 4,
            create_on_use: true,
            encoding: Encoding { read_field, ..Encoding::default() },
            ..Config::default()
        };
        let store = StoreConfig {
            segment_bytes: 24 << 10,
            checkpoint_bytes: 48 << 10,
            checkpoint_entries: 40,
        };
        Self { engine, store, keys: None }
    }

    /// Whole pages and real segments, for deep queues.
    pub fn roomy() -> Self {
        let engine = Config { cache_pages: 64, page_fill: PAGE_SLOTS, ..Self::cramped().engine };
        let store = StoreConfig {
            segment_bytes: 8 << 20,
            checkpoint_bytes: 64 << 20,
            checkpoint_entries: 32_768,
        };
        Self { engine, store, keys: None }
    }
}

struct Driven {
    store: Box<dyn Store>,
    records: Vec<Record>,
    stored: u64,
    /// Each with the number of records that it must see.
    loads: VecDeque<(u64, LoadTicket, Load)>,
    jobs: Vec<Job>,
    destroy: bool,
}

pub struct Node {
    pub engine: Engine,
    pub disk: SimDisk,
    pub now: Timestamp,
    pub torn_tail: Option<TornTail>,
    /// What clients have been told. The test takes it.
    pub effects: VecDeque<(ConnectionId, Effect)>,
    pub notices: Vec<Notice>,
    /// How many loads the engine has had answered.
    pub loads: u64,
    started: Timestamp,
    /// These stores do nothing, as if their disks hung.
    pub stalled: BTreeSet<StoreId>,
    stores: BTreeMap<StoreId, Driven>,
    to_create: Vec<(StoreId, Box<StoreSpec>)>,
    pub setup: Setup,
    rng: Rng,
}

impl Driven {
    fn new(store: Box<dyn Store>) -> Self {
        let (records, loads, jobs) = Default::default();
        Self { store, records, stored: 0, loads, jobs, destroy: false }
    }
}

fn open_named(disk: &SimDisk, setup: &Setup, spec: &StoreSpec) -> Result<Opened, StoreError> {
    let disk = Arc::new(disk.directory(&spec.name));
    let mut opened = FileStore::open(disk, setup.store, Opening::of(spec), setup.keys.as_ref())?;
    opened.store.configure(&spec.attributes);
    Ok(opened)
}

impl Node {
    /// The journal is at the top of `disk`, and each named store in a directory of its name.
    pub fn start(
        disk: SimDisk,
        setup: &Setup,
        now: Timestamp,
        seed: u64,
    ) -> Result<Self, StoreError> {
        let mut rng = Rng::with_seed(seed);
        let mut open = |disk| {
            let opening = Opening::Any { new_id: rng.u64(..) };
            FileStore::open(Arc::new(disk), setup.store, opening, setup.keys.as_ref())
        };
        let (journal, scratch) = (open(disk.clone())?, open(SimDisk::new(seed))?);
        let mut stores = BTreeMap::from([
            (StoreId::JOURNAL, Driven::new(journal.store)),
            (StoreId::SCRATCH, Driven::new(scratch.store)),
        ]);
        let (mut named, mut torn_tail) = (Vec::new(), journal.torn_tail);
        let specs = StoreSpec::all(&journal.recovered, seed).expect("it reads its own definitions");
        for (id, spec) in StoreId::named().zip(specs).filter(|_| !setup.engine.replicated) {
            let opened = open_named(&disk, setup, &spec)?;
            stores.insert(id, Driven::new(opened.store));
            torn_tail = torn_tail.or(opened.torn_tail);
            named.push((spec, opened.recovered));
        }
        let engine = Engine::new(setup.engine.clone(), &journal.recovered, &named, now);
        let mut node = Self {
            engine: engine.expect("the engine reads its own definitions"),
            disk,
            now,
            torn_tail,
            effects: VecDeque::new(),
            notices: Vec::new(),
            loads: 0,
            started: now,
            stalled: BTreeSet::new(),
            stores,
            to_create: Vec::new(),
            setup: setup.clone(),
            rng,
        };
        node.step();
        Ok(node)
    }

    /// Runs a command. Nothing reaches the disk before [`Self::work`].
    pub fn send(&mut self, from: ConnectionId, command: Command) {
        self.engine.handle(from, command, self.now);
        self.step();
    }

    pub fn step(&mut self) {
        let output = self.engine.step(self.now);
        self.effects.extend(output.effects.drain(..));
        self.notices.append(&mut output.notices);
        for (id, driven) in &mut self.stores {
            let Some(work) = output.stores.get_mut(id.index()) else { continue };
            let before = driven.stored + driven.records.len() as u64;
            driven.records.append(&mut work.records);
            driven.loads.extend(
                work.loads.drain(..).map(|(at, ticket, load)| (before + at as u64, ticket, load)),
            );
            driven.destroy |= std::mem::take(&mut work.destroy);
        }
        for request in std::mem::take(&mut output.requests) {
            match request {
                StoreRequest::Create(id, spec) => self.to_create.push((id, spec)),
                StoreRequest::Configure(id, attributes) => {
                    self.driven(id).store.configure(&attributes)
                }
            }
        }
    }

    fn driven(&mut self, id: StoreId) -> &mut Driven {
        self.stores.get_mut(&id).expect("the store is open")
    }

    /// Does one thing that a store's thread or a timer could do. `false` if nothing is waiting.
    /// Jobs are often left running, so that records and loads meet checkpoints half done.
    pub fn work(&mut self) -> Result<bool, StoreError> {
        let mut worked = false;
        if let Some((id, spec)) = self.to_create.pop() {
            self.stores.insert(id, Driven::new(open_named(&self.disk, &self.setup, &spec)?.store));
            self.engine.store_created(id, Ok(()));
            worked = true;
        }
        let timer_due = self.engine.next_deadline().is_some_and(|due| due <= self.now);
        let mut ids: Vec<_> =
            self.stores.keys().copied().filter(|id| !self.stalled.contains(id)).collect();
        self.rng.shuffle(&mut ids);
        for id in ids {
            worked = worked || self.work_on(id)?;
        }
        self.step();
        Ok(worked || timer_due)
    }

    fn work_on(&mut self, id: StoreId) -> Result<bool, StoreError> {
        self.upkeep(id)?;
        let driven = self.stores.get_mut(&id).expect("the store is open");
        if !driven.jobs.is_empty() && self.rng.u8(..8) == 0 {
            driven.jobs.swap_remove(self.rng.usize(..driven.jobs.len()))();
            return Ok(true);
        }
        let load_first = driven.records.is_empty() || self.rng.bool();
        if let Some((_, ticket, load)) =
            driven.loads.pop_front_if(|l| load_first && l.0 <= driven.stored)
        {
            self.engine.loaded(ticket, driven.store.load(load)?);
            self.loads += 1;
            return Ok(true);
        } else if driven.records.is_empty() && driven.destroy {
            driven.jobs.drain(..).for_each(|job| job());
            driven.store.destroy()?;
            self.stores.remove(&id);
            self.engine.store_destroyed(id);
            return Ok(true);
        } else if driven.records.is_empty() {
            return Ok(false);
        }
        let offered = self.rng.usize(1..=2 * driven.records.len()).min(driven.records.len());
        let count = driven.store.append(&driven.records[..offered])?;
        driven.records.drain(..count);
        driven.stored += count as u64;
        if count > 0 {
            self.engine.durable(id, driven.stored);
        }
        Ok(count > 0 || !driven.jobs.is_empty() || !driven.loads.is_empty() && !load_first)
    }

    fn upkeep(&mut self, id: StoreId) -> Result<(), StoreError> {
        let now = Duration::from_millis(self.now - self.started);
        let driven = self.driven(id);
        while let Upkeep::Run(job) = driven.store.upkeep(now)? {
            driven.jobs.push(job);
        }
        let full = driven.store.is_full();
        self.engine.set_full(id, full);
        Ok(())
    }

    /// Works until no record, load or timer is waiting.
    pub fn settle(&mut self) -> Result<(), StoreError> {
        while self.work()? {}
        Ok(())
    }

    /// Also runs every job, and those that follow from them.
    pub fn settle_fully(&mut self) -> Result<(), StoreError> {
        loop {
            self.settle()?;
            let jobs: Vec<Job> =
                self.stores.values_mut().flat_map(|driven| driven.jobs.drain(..)).collect();
            if jobs.is_empty() {
                return Ok(());
            }
            jobs.into_iter().for_each(|job| job());
        }
    }

    pub fn rekey(&mut self, keys: &Keyring) -> Result<(), StoreError> {
        self.stores.values_mut().try_for_each(|driven| driven.store.rekey(keys))
    }

    /// Stops as `baton stop --immediate` does.
    pub fn stop(&mut self) -> Result<(), StoreError> {
        self.engine.stop(true, None, self.now);
        self.step();
        self.settle_fully()?;
        assert!(self.engine.is_finished(), "a record never reached its store");
        self.stores.values_mut().try_for_each(|driven| driven.store.close())
    }
}
