//! A queue manager without sockets or threads. A seed decides what its stores do when.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use baton_engine::{
    Command, Config, ConnectionId, Effect, Encoding, Engine, LoadTicket, Notice, StoreId,
};
use baton_model::Timestamp;
use baton_model::load::Load;
use baton_model::position::PAGE_SLOTS;
use baton_model::record::Record;
use baton_model::selector::{Field, Operand};
use baton_store::{FileStore, Job, Opening, Store, StoreConfig, StoreError, TornTail, Upkeep};
use fastrand::Rng;

use crate::SimDisk;

#[derive(Clone)]
pub struct Setup {
    pub engine: Config,
    pub store: StoreConfig,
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
        Self { engine, store }
    }

    /// Whole pages and real segments, for deep queues.
    pub fn roomy() -> Self {
        let engine = Config { cache_pages: 64, page_fill: PAGE_SLOTS, ..Self::cramped().engine };
        let store = StoreConfig {
            segment_bytes: 8 << 20,
            checkpoint_bytes: 64 << 20,
            checkpoint_entries: 32_768,
        };
        Self { engine, store }
    }
}

struct Driven {
    id: StoreId,
    store: Box<dyn Store>,
    records: Vec<Record>,
    stored: u64,
    /// Each with the number of records that it must see.
    loads: VecDeque<(u64, LoadTicket, Load)>,
    jobs: Vec<Job>,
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
    stores: [Driven; 2],
    rng: Rng,
}

impl Driven {
    fn new(id: StoreId, store: Box<dyn Store>) -> Self {
        Self { id, store, records: Vec::new(), stored: 0, loads: VecDeque::new(), jobs: Vec::new() }
    }
}

impl Node {
    pub fn start(
        disk: SimDisk,
        setup: &Setup,
        now: Timestamp,
        seed: u64,
    ) -> Result<Self, StoreError> {
        let mut rng = Rng::with_seed(seed);
        let journal = FileStore::open(
            Arc::new(disk.clone()),
            setup.store,
            Opening::Any { new_id: rng.u64(..) },
        )?;
        let scratch = FileStore::open(
            Arc::new(SimDisk::new(seed)),
            setup.store,
            Opening::Any { new_id: rng.u64(..) },
        )?;
        let engine = Engine::new(setup.engine.clone(), journal.recovered, now);
        let mut node = Self {
            engine: engine.expect("the engine reads its own definitions"),
            disk,
            now,
            torn_tail: journal.torn_tail,
            effects: VecDeque::new(),
            notices: Vec::new(),
            loads: 0,
            started: now,
            stores: [
                Driven::new(StoreId::Journal, journal.store),
                Driven::new(StoreId::Scratch, scratch.store),
            ],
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
        for (driven, work) in self.stores.iter_mut().zip(&mut output.stores) {
            driven.records.append(&mut work.records);
            let after = driven.stored + driven.records.len() as u64;
            driven.loads.extend(work.loads.drain(..).map(|(ticket, load)| (after, ticket, load)));
        }
    }

    /// Does one thing that a store's thread or a timer could do. `false` if nothing is waiting.
    /// Jobs are often left running, so that records and loads meet checkpoints half done.
    pub fn work(&mut self) -> Result<bool, StoreError> {
        let first = self.rng.usize(..2);
        let timer_due = self.engine.next_deadline().is_some_and(|due| due <= self.now);
        let worked = self.work_on(first)? || self.work_on(1 - first)? || timer_due;
        self.step();
        Ok(worked)
    }

    fn work_on(&mut self, index: usize) -> Result<bool, StoreError> {
        self.upkeep(index)?;
        let driven = &mut self.stores[index];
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
        } else if driven.records.is_empty() {
            return Ok(false);
        }
        let offered = self.rng.usize(1..=2 * driven.records.len()).min(driven.records.len());
        let count = driven.store.append(&driven.records[..offered])?;
        driven.records.drain(..count);
        driven.stored += count as u64;
        if count > 0 && driven.id == StoreId::Journal {
            self.engine.durable(driven.stored);
        }
        Ok(count > 0 || !driven.jobs.is_empty() || !driven.loads.is_empty() && !load_first)
    }

    fn upkeep(&mut self, index: usize) -> Result<(), StoreError> {
        let driven = &mut self.stores[index];
        while let Upkeep::Run(job) =
            driven.store.upkeep(Duration::from_millis(self.now - self.started))?
        {
            driven.jobs.push(job);
        }
        self.engine.set_full(driven.id, driven.store.is_full());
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
                self.stores.iter_mut().flat_map(|driven| driven.jobs.drain(..)).collect();
            if jobs.is_empty() {
                return Ok(());
            }
            jobs.into_iter().for_each(|job| job());
        }
    }

    /// Stops as `baton stop --immediate` does.
    pub fn stop(&mut self) -> Result<(), StoreError> {
        self.engine.stop(true, None, self.now);
        self.step();
        self.settle_fully()?;
        self.stores[0].store.close()
    }
}
