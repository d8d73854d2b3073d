//! What the hub has for one store's thread.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use baton_engine::{LoadTicket, StoreWork};
use baton_model::attribute::StoreAttributes;
use baton_model::load::Load;
use baton_model::record::Record;
use baton_store::Store;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;

use super::meter::Meter;

/// This much is worth a write of its own, whether or not anyone waits.
const WORTH_WRITING_BYTES: usize = 512 << 10;

/// Runs on a store's thread, and is given the store's name.
pub type Visit = Arc<dyn Fn(&str, &mut dyn Store) + Send + Sync>;

#[derive(Default)]
pub struct Inbox {
    pub(super) state: Mutex<State>,
    pub(super) roused: Condvar,
    rousings: AtomicU64,
    /// For a thread that runs the connections as it waits.
    bell: Notify,
    pub meter: Meter,
}

#[derive(Default)]
pub(super) struct State {
    pub records: Vec<Record>,
    pub weight: usize,
    /// How many records have come in all, and how many of those are wanted at once.
    pub received: u64,
    pub wanted: u64,
    /// Each with the number of records that it must see.
    pub loads: VecDeque<(u64, LoadTicket, Load)>,
    /// Likewise, and these must see no more.
    pub visits: VecDeque<(u64, Visit)>,
    pub attributes: Option<Box<StoreAttributes>>,
    pub finished_jobs: usize,
    /// The queue manager has stopped, so a store that cannot go on should give up.
    pub stopping: bool,
    /// No more records will come.
    pub closing: bool,
    pub destroy: bool,
    /// The thread should give back its free memory when it next has nothing to do.
    pub tidy: bool,
    /// The thread will look again soon even if nobody rouses it.
    pub watchful: bool,
}

impl Inbox {
    /// Takes the work, and says whether the thread must be roused for it.
    pub fn add(&self, work: &mut StoreWork, mut visit_of: impl FnMut(u64) -> Visit) -> bool {
        let destroy = std::mem::take(&mut work.destroy);
        let urgent = std::mem::take(&mut work.urgent)
            || destroy
            || !work.loads.is_empty()
            || !work.cuts.is_empty();
        if work.records.is_empty() && !urgent {
            return false;
        }
        let state = &mut *self.state.lock();
        let before = state.received;
        let after = |records: usize| before + records as u64;
        state.received = after(work.records.len());
        state.weight += work.records.iter().map(Record::weight).sum::<usize>();
        state.records.append(&mut work.records);
        state
            .loads
            .extend(work.loads.drain(..).map(|(at, ticket, load)| (after(at), ticket, load)));
        state.visits.extend(work.cuts.drain(..).map(|(at, cut)| (after(at), visit_of(cut))));
        state.destroy |= destroy;
        if urgent || state.weight >= WORTH_WRITING_BYTES {
            state.wanted = state.received;
        }
        state.wanted == state.received || !std::mem::replace(&mut state.watchful, true)
    }

    pub fn rouse(&self) {
        self.rousings.fetch_add(1, Ordering::Relaxed);
        self.roused.notify_one();
        self.bell.notify_one();
    }

    pub(super) fn rousings(&self) -> u64 {
        self.rousings.load(Ordering::Relaxed)
    }

    pub(super) async fn until_roused_after(&self, seen: u64) {
        while self.rousings() == seen {
            self.bell.notified().await;
        }
    }

    /// Waits without sleeping until roused or `until`, giving way to any thread that can run.
    pub(super) fn watch(&self, state: &mut MutexGuard<'_, State>, until: Instant) {
        let seen = self.rousings();
        MutexGuard::unlocked(state, || {
            while self.rousings() == seen && Instant::now() < until {
                std::thread::yield_now();
            }
        });
    }

    pub fn configure(&self, attributes: Box<StoreAttributes>) {
        self.state.lock().attributes = Some(attributes);
        self.rouse();
    }

    pub fn ask_to_tidy(&self) {
        self.state.lock().tidy = true;
        self.rouse();
    }

    /// With `close`, the thread stores what it was given, closes its store and ends.
    pub fn stop(&self, close: bool) {
        let mut state = self.state.lock();
        (state.stopping, state.closing) = (true, state.closing || close);
        drop(state);
        self.rouse();
    }

    /// Makes it ready for another store.
    pub(super) fn clear(&self) {
        self.meter.remove();
        let mut state = self.state.lock();
        *state = State { stopping: state.stopping, closing: state.closing, ..State::default() };
    }

    /// Blocks until there is something to do. `false` if the inbox was closed without any.
    pub(super) fn wait_for_work(&self) -> bool {
        let mut state = self.state.lock();
        self.roused.wait_while(&mut state, |state| state.received == 0 && !state.closing);
        state.received > 0
    }

    /// Blocks for `time`, or until the queue manager stops, and says whether it has.
    pub(super) fn stops_within(&self, time: Duration) -> bool {
        let mut state = self.state.lock();
        self.roused.wait_while_for(&mut state, |state| !state.stopping, time);
        state.stopping
    }
}
