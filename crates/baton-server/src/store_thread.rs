//! The thread that drives a store.
//!
//! Whatever arrives during one sync forms the next batch, so load sets the batch size and there is
//! no linger timer. Only records that nobody waits for are held back, to ride on a later batch.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use baton_engine::{LoadTicket, StoreId, StoreWork};
use baton_model::load::Load;
use baton_model::record::Record;
use baton_store::{Store, Upkeep};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::ServerError;
use crate::hub::Hub;
use crate::mailbox::Knock;

/// The longest that a record which nobody waits for is held back.
const RIDE_WAIT: Duration = Duration::from_millis(3);
/// This much is worth a write of its own, whether or not anyone waits.
const WORTH_WRITING_BYTES: usize = 512 << 10;
/// Sending to more connections than this could hold up the next batch.
const MOST_SENT_HERE: usize = 4;
/// While each batch follows the last within this time, the thread stays awake between them: a
/// client that waits for every sync would otherwise wait for a wake-up too.
const STAY_AWAKE: Duration = Duration::from_micros(250);
/// It does so only after this many batches in a row during which nobody began to wait. Several
/// clients at work need the processor more.
const LONE_BATCHES: u32 = 8;

/// What the hub has for one store's thread.
#[derive(Default)]
pub struct Inbox {
    state: Mutex<State>,
    roused: Condvar,
    rousings: AtomicU64,
}

#[derive(Default)]
struct State {
    records: Vec<Record>,
    weight: usize,
    /// How many records have come in all, and how many of those are wanted at once.
    received: u64,
    wanted: u64,
    /// Each with the number of records that it must see.
    loads: VecDeque<(u64, LoadTicket, Load)>,
    finished_jobs: usize,
    closing: bool,
    /// The thread will look again within [`RIDE_WAIT`] even if nobody rouses it.
    watchful: bool,
}

impl Inbox {
    /// Takes the work, and says whether the thread must be roused for it.
    pub fn add(&self, work: &mut StoreWork, weight: usize) -> bool {
        let urgent = std::mem::take(&mut work.urgent) || !work.loads.is_empty();
        if work.records.is_empty() && !urgent {
            return false;
        }
        let state = &mut *self.state.lock();
        state.received += work.records.len() as u64;
        state.records.append(&mut work.records);
        state.weight += weight;
        let received = state.received;
        state.loads.extend(work.loads.drain(..).map(|(ticket, load)| (received, ticket, load)));
        if urgent || state.weight >= WORTH_WRITING_BYTES {
            state.wanted = received;
        }
        state.wanted == received || !std::mem::replace(&mut state.watchful, true)
    }

    pub fn rouse(&self) {
        self.rousings.fetch_add(1, Ordering::Relaxed);
        self.roused.notify_one();
    }

    /// Waits without sleeping until roused or `until`, giving way to any thread that can run.
    fn watch(&self, state: &mut MutexGuard<'_, State>, until: Instant) {
        let seen = self.rousings.load(Ordering::Relaxed);
        MutexGuard::unlocked(state, || {
            while self.rousings.load(Ordering::Relaxed) == seen && Instant::now() < until {
                std::thread::yield_now();
            }
        });
    }

    /// Has the thread store what it was given, close its store and end.
    pub fn close(&self) {
        self.state.lock().closing = true;
        self.rouse();
    }

    /// Blocks until there is something to do. `false` if the inbox was closed without any.
    pub fn wait_for_work(&self) -> bool {
        let mut state = self.state.lock();
        self.roused.wait_while(&mut state, |state| state.received == 0 && !state.closing);
        state.received > 0
    }

    /// Blocks for `time`, or until the inbox is closed, and says whether it is.
    pub fn closes_within(&self, time: Duration) -> bool {
        let mut state = self.state.lock();
        self.roused.wait_while_for(&mut state, |state| !state.closing, time);
        state.closing
    }
}

/// What the thread woke to do.
struct Turn {
    write: bool,
    load: Option<(LoadTicket, Load)>,
    /// A job has finished or is due, which may make room.
    upkeep: bool,
    closing: bool,
}

pub struct StoreThread {
    id: StoreId,
    store: Box<dyn Store>,
    hub: Arc<Hub>,
    started: Instant,
    /// Taken from the inbox, but not yet in the store.
    pending: Vec<Record>,
    stored: u64,
    /// When records that nobody waits for must be written anyway.
    write_by: Option<Instant>,
    /// The store has no room, and will not have before its next upkeep.
    blocked: bool,
    full: bool,
    reported_stall: bool,
    running_jobs: usize,
    /// The last batch was wanted within [`STAY_AWAKE`] of the one before.
    brisk: bool,
    lone_batches: u32,
}

impl StoreThread {
    pub fn new(id: StoreId, store: Box<dyn Store>, hub: Arc<Hub>) -> Self {
        Self {
            id,
            store,
            hub,
            started: Instant::now(),
            pending: Vec::new(),
            stored: 0,
            write_by: None,
            blocked: false,
            full: false,
            reported_stall: false,
            running_jobs: 0,
            brisk: false,
            lone_batches: 0,
        }
    }

    pub fn run(mut self) -> Result<(), ServerError> {
        let hub = self.hub.clone();
        let inbox = &hub.inboxes[self.id as usize];
        let mut upkeep_at = self.upkeep()?;
        loop {
            let Turn { write, load, upkeep, closing } = self.wait(inbox, upkeep_at);
            if let Some((ticket, load)) = load {
                let loaded = self.store.load(load)?;
                hub.with_engine(|engine, _| engine.loaded(ticket, loaded));
            }
            if write {
                self.append()?;
            }
            if closing && self.running_jobs == 0 && self.pending.is_empty() {
                return Ok(self.store.close()?);
            }
            let needs_upkeep = !closing || !self.pending.is_empty();
            upkeep_at = if needs_upkeep { self.upkeep()? } else { None };
            if upkeep {
                self.blocked = false;
            } else if closing && self.blocked && self.running_jobs == 0 {
                tracing::warn!(
                    "the disk is too full for the last records, which were never confirmed"
                );
                return Ok(());
            }
        }
    }

    /// Sleeps until there is something to write, a load to answer, or upkeep to do.
    fn wait(&mut self, inbox: &Inbox, upkeep_at: Option<Instant>) -> Turn {
        let mut state = inbox.state.lock();
        let began = Instant::now();
        // A busy store expects more, and spares the hub from rousing it for every acknowledgement.
        let watch_until = began + RIDE_WAIT;
        loop {
            let now = Instant::now();
            let unwritten = state.received > self.stored;
            if unwritten {
                self.write_by.get_or_insert(now + RIDE_WAIT);
            }
            let upkeep_due = state.finished_jobs > 0 || upkeep_at.is_some_and(|at| at <= now);
            let overdue = self.write_by.is_some_and(|by| by <= now);
            let write = unwritten
                && !self.blocked
                && (state.wanted > self.stored || overdue || state.closing);
            let load = state.loads.pop_front_if(|(after, ..)| *after <= self.stored);
            let may_end = state.closing && !unwritten && self.running_jobs == 0;
            if write || load.is_some() || may_end || upkeep_due {
                self.running_jobs -= std::mem::take(&mut state.finished_jobs);
                if write || state.closing {
                    self.pending.append(&mut state.records);
                    state.weight = 0;
                }
                self.brisk = write && now < began + STAY_AWAKE && self.lone_batches >= LONE_BATCHES;
                // Records that come during a write will be seen straight after it.
                state.watchful = true;
                let load = load.map(|(_, ticket, load)| (ticket, load));
                return Turn { write, load, upkeep: upkeep_due, closing: state.closing };
            }
            if self.brisk && now < began + STAY_AWAKE {
                inbox.watch(&mut state, began + STAY_AWAKE);
                continue;
            }
            let look_again = match self.write_by.filter(|_| !self.blocked) {
                None if now < watch_until => Some(watch_until),
                write_by => write_by,
            };
            state.watchful = look_again.is_some();
            match look_again.into_iter().chain(upkeep_at).min() {
                Some(until) => drop(inbox.roused.wait_until(&mut state, until)),
                None => inbox.roused.wait(&mut state),
            }
        }
    }

    fn append(&mut self) -> Result<(), ServerError> {
        let count = self.store.append(&self.pending)?;
        self.blocked = count == 0;
        let stalled = self.blocked && self.full && self.running_jobs == 0;
        if stalled && !self.reported_stall {
            tracing::warn!(
                "the disk has no room even for acknowledgements; work waits until some is freed"
            );
        }
        self.reported_stall = self.blocked && (stalled || self.reported_stall);
        if count > 0 {
            self.stored += count as u64;
            self.write_by = (count < self.pending.len()).then(Instant::now);
            let weight = self.pending[..count].iter().map(Record::weight).sum();
            let knocks = self.hub.stored(self.id, self.stored, weight);
            // With no batch to write, this thread is the quickest way to the sockets.
            let is_idle = self.hub.inboxes[self.id as usize].state.lock().wanted <= self.stored;
            self.lone_batches = if is_idle { self.lone_batches.saturating_add(1) } else { 0 };
            let here = is_idle && knocks.len() <= MOST_SENT_HERE;
            knocks.into_iter().for_each(if here { Knock::deliver_here } else { Knock::wake });
            self.pending.drain(..count);
        }
        Ok(())
    }

    /// Starts the jobs that are due, and says when to ask again.
    fn upkeep(&mut self) -> Result<Option<Instant>, ServerError> {
        let again = loop {
            match self.store.upkeep(self.started.elapsed())? {
                Upkeep::Run(job) => self.spawn(job)?,
                Upkeep::WaitUntil(time) => break Some(self.started + time),
                Upkeep::Idle => break None,
            }
        };
        if self.full != self.store.is_full() {
            self.full = !self.full;
            match self.full {
                true => {
                    tracing::warn!("the disk is full: puts are refused (2056) until there is room")
                }
                false => tracing::info!("the disk has room again"),
            }
            self.hub.with_engine(|engine, _| engine.set_full(self.id, self.full));
        }
        Ok(again)
    }

    fn spawn(&mut self, job: baton_store::Job) -> Result<(), ServerError> {
        let (hub, id) = (self.hub.clone(), self.id);
        let spawned = std::thread::Builder::new().name("upkeep".into()).spawn(move || {
            job();
            let inbox = &hub.inboxes[id as usize];
            inbox.state.lock().finished_jobs += 1;
            inbox.rouse();
        });
        spawned.map_err(ServerError::system("start a thread"))?;
        self.running_jobs += 1;
        Ok(())
    }
}
