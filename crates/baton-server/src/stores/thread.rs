//! The thread that drives a store.
//!
//! Whatever arrives during one sync forms the next batch, so load sets the batch size and there is
//! no linger timer. Only records that nobody waits for are held back, to ride on a later batch.

use std::sync::Arc;
use std::time::{Duration, Instant};

use baton_engine::{LoadTicket, StoreId};
use baton_model::attribute::StoreAttributes;
use baton_model::load::Load;
use baton_model::record::Record;
use baton_store::{Store, StoreError, Upkeep};
use parking_lot::MutexGuard;

use super::RETRY_INTERVAL;
use super::inbox::{Inbox, Visit};
use super::pace::{Pace, Synced};
use crate::ServerError;
use crate::hub::Hub;
use crate::mailbox::Knock;

/// The longest that a record which nobody waits for is held back.
const RIDE_WAIT: Duration = Duration::from_millis(3);
/// Sending to more connections than this could hold up the next batch.
const MOST_SENT_HERE: usize = 4;

/// What the thread woke to do.
struct Turn {
    /// How many records it may write.
    write: usize,
    load: Option<(LoadTicket, Load)>,
    visit: Option<Visit>,
    attributes: Option<Box<StoreAttributes>>,
    /// A job has finished or is due, which may make room.
    upkeep: bool,
    stopping: bool,
    /// Nothing is left to do but for `pending` and running jobs.
    closing: bool,
}

/// How a thread ended, if not by an error.
#[derive(PartialEq, Eq)]
pub enum End {
    Closed,
    Destroyed,
}

pub struct StoreThread {
    id: StoreId,
    name: String,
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
    disk_bytes: u64,
    is_unavailable: bool,
    running_jobs: usize,
    pace: Pace,
}

impl StoreThread {
    pub fn new(id: StoreId, name: &str, store: Box<dyn Store>, hub: Arc<Hub>) -> Self {
        Self {
            id,
            name: name.to_owned(),
            store,
            hub,
            started: Instant::now(),
            pending: Vec::new(),
            stored: 0,
            write_by: None,
            blocked: false,
            full: false,
            reported_stall: false,
            disk_bytes: 0,
            is_unavailable: false,
            running_jobs: 0,
            pace: Pace::default(),
        }
    }

    pub fn run(mut self) -> Result<End, ServerError> {
        let hub = self.hub.clone();
        let inbox = &hub.inboxes[self.id.index()];
        inbox.meter.install(&self.name);
        let mut upkeep_at = Some(Instant::now());
        loop {
            let mut turn = self.wait(inbox, upkeep_at);
            let mut outcome = self.take_turn(&mut turn);
            while let Err(ServerError::Store(StoreError::Unavailable(cause))) = outcome {
                self.report(Some(cause));
                if inbox.stops_within(RETRY_INTERVAL) {
                    return Ok(self.give_up("cannot be reached"));
                }
                turn.attributes = inbox.state.lock().attributes.take();
                outcome = self.take_turn(&mut turn);
            }
            upkeep_at = outcome?;
            if self.is_unavailable || (turn.upkeep && self.disk_bytes != self.store.disk_bytes()) {
                self.report(None);
            }
            if turn.closing && self.running_jobs == 0 && self.pending.is_empty() {
                let destroy = inbox.state.lock().destroy;
                return self.end(destroy);
            } else if turn.upkeep {
                self.blocked = false;
            } else if turn.stopping && self.blocked && self.running_jobs == 0 {
                return Ok(self.give_up("has no room"));
            }
        }
    }

    /// Leaves in `turn` what an error kept it from doing. Returns when upkeep is next due.
    fn take_turn(&mut self, turn: &mut Turn) -> Result<Option<Instant>, ServerError> {
        turn.attributes.take().into_iter().for_each(|attributes| self.store.configure(&attributes));
        turn.visit.take().into_iter().for_each(|visit| visit(&self.name, &mut *self.store));
        if let Some((ticket, load)) = turn.load {
            let loaded = self.store.load(load)?;
            turn.load = None;
            self.hub.with_engine(|engine, _| engine.loaded(ticket, loaded));
        }
        if turn.write > 0 {
            self.append(turn.write)?;
            turn.write = 0;
        }
        if turn.closing && self.pending.is_empty() { Ok(None) } else { self.upkeep() }
    }

    fn report(&mut self, trouble: Option<String>) {
        match (&trouble, std::mem::replace(&mut self.is_unavailable, trouble.is_some())) {
            (Some(cause), false) => {
                tracing::warn!(
                    name: "BTN0303",
                    "store {} is unavailable, and work on it waits: {cause}",
                    self.name
                )
            }
            (None, true) => {
                tracing::info!(name: "BTN0304", "store {} is available again", self.name)
            }
            _ => {}
        }
        self.hub.inboxes[self.id.index()].meter.set_unavailable(self.is_unavailable);
        self.disk_bytes = self.store.disk_bytes();
        self.hub.with_engine(|engine, _| engine.set_condition(self.id, self.disk_bytes, trouble));
    }

    /// The other stores may be waiting for this one, so they end too.
    fn give_up(&self, why: &str) -> End {
        tracing::warn!(
            name: "BTN0305",
            "store {} {why}, so its last records were not written",
            self.name
        );
        self.hub.inboxes.iter().for_each(|inbox| inbox.stop(true));
        End::Closed
    }

    fn end(mut self, destroy: bool) -> Result<End, ServerError> {
        if !destroy {
            return match self.store.close() {
                Ok(()) | Err(StoreError::Unavailable(_)) => Ok(End::Closed),
                Err(error) => Err(error.into()),
            };
        }
        if let Err(error) = self.store.destroy() {
            tracing::warn!(
                name: "BTN0306",
                "store {} is deleted, but was not all removed: {error}",
                self.name
            );
        }
        Ok(End::Destroyed)
    }

    /// Sleeps until there is something to write, a load to answer, or upkeep to do.
    fn wait(&mut self, inbox: &Inbox, upkeep_at: Option<Instant>) -> Turn {
        let mut state = inbox.state.lock();
        // A busy store expects more, and spares the hub from rousing it for every acknowledgement.
        let watch_until = Instant::now() + RIDE_WAIT;
        loop {
            let now = Instant::now();
            let unwritten = state.received > self.stored;
            if unwritten {
                self.write_by.get_or_insert(now + RIDE_WAIT);
            }
            let upkeep_due = state.finished_jobs > 0 || upkeep_at.is_some_and(|at| at <= now);
            let overdue = self.write_by.is_some_and(|by| by <= now);
            let visit = state.visits.pop_front_if(|(after, _)| *after == self.stored);
            let write = unwritten
                && !self.blocked
                && (state.wanted > self.stored || overdue || state.stopping);
            let load = state.loads.pop_front_if(|(after, ..)| *after <= self.stored);
            let closing = state.visits.is_empty()
                && (state.closing || (state.destroy && state.loads.is_empty()));
            let may_end = closing && !unwritten && self.running_jobs == 0;
            let is_asked = load.is_some() || visit.is_some() || state.attributes.is_some();
            if write || is_asked || may_end || upkeep_due {
                self.running_jobs -= std::mem::take(&mut state.finished_jobs);
                if write || closing {
                    self.pending.append(&mut state.records);
                    state.weight = 0;
                }
                // Records that come during a write will be seen straight after it.
                state.watchful = true;
                let last = state.visits.front().map_or(state.received, |(after, _)| *after);
                return Turn {
                    write: if write { (last - self.stored) as usize } else { 0 },
                    load: load.map(|(_, ticket, load)| (ticket, load)),
                    visit: visit.map(|(_, visit)| visit),
                    attributes: state.attributes.take(),
                    upkeep: upkeep_due,
                    stopping: state.stopping,
                    closing,
                };
            }
            if self.pace.linger(inbox, &mut state) {
                continue;
            }
            if std::mem::take(&mut state.tidy) {
                state.records.shrink_to_fit();
                self.pending.shrink_to_fit();
                MutexGuard::unlocked(&mut state, baton_memory::release);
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

    fn append(&mut self, most: usize) -> Result<(), ServerError> {
        let inbox = &self.hub.inboxes[self.id.index()];
        let began = inbox.meter.begin_write();
        let count = self.store.append_confirming(&self.pending[..most], &mut |count| {
            let now = inbox.meter.end_write(true);
            self.stored += count as u64;
            let bytes = self.pending[..count].iter().map(Record::weight).sum();
            let (knocks, commands) = self.hub.stored(self.id, self.stored, bytes);
            let (answered, is_alone) = (knocks.len(), inbox.state.lock().wanted <= self.stored);
            // With no batch to write, this thread is the quickest way to the sockets.
            let here = self.pace.has_helm() || (is_alone && answered <= MOST_SENT_HERE);
            knocks.into_iter().for_each(if here { Knock::deliver_here } else { Knock::wake });
            self.pace.note(&Synced { began, bytes, commands, answered, is_alone }, now);
        })?;
        self.blocked = count == 0;
        let stalled = self.blocked && self.full && self.running_jobs == 0;
        if stalled && !self.reported_stall {
            tracing::warn!(
                name: "BTN0308",
                "the disk has no room even for acknowledgements; work on store {} waits until some is freed",
                self.name
            );
        }
        self.reported_stall = self.blocked && (stalled || self.reported_stall);
        if count > 0 {
            self.write_by = (count < self.pending.len()).then(Instant::now);
            self.pending.drain(..count);
        } else {
            inbox.meter.end_write(false);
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
        while let Some(damage) = self.store.take_damage() {
            tracing::error!(
                name: "BTN0310",
                "the scrub of store {} found that {damage}",
                self.name
            );
        }
        if self.full != self.store.is_full() {
            self.full = !self.full;
            match self.full {
                true => {
                    tracing::warn!(
                        name: "BTN0307",
                        "the disk is full: puts are refused (2056) until there is room in store {}",
                        self.name
                    )
                }
                false => {
                    tracing::info!(
                        name: "BTN0309",
                        "the disk has room again for store {}",
                        self.name
                    )
                }
            }
            self.hub.with_engine(|engine, _| engine.set_full(self.id, self.full));
        }
        Ok(again)
    }

    fn spawn(&mut self, job: baton_store::Job) -> Result<(), ServerError> {
        let (hub, id) = (self.hub.clone(), self.id);
        let spawned = std::thread::Builder::new().name("upkeep".into()).spawn(move || {
            job();
            let inbox = &hub.inboxes[id.index()];
            inbox.state.lock().finished_jobs += 1;
            inbox.rouse();
        });
        spawned.map_err(ServerError::system("start a thread"))?;
        self.running_jobs += 1;
        Ok(())
    }
}
