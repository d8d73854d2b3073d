//! The thread that waits for the lease, and then renews it.
//!
//! The lease decides only when to take over. The stores keep a former owner out by themselves, so
//! no clock needs to be right.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use baton_store::shared::Claim;
use baton_store::shared::text::{after_heading, heading};
use baton_store::{Sighting, StoreError};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::ServerError;
use crate::front_desk::FindActive;

/// A notice's heading has the version of the whole lease.
pub const KIND: &str = "lease";
const POLL: Duration = Duration::from_millis(50);
const BEATS_A_LEASE: u32 = 10;
/// A standby that was itself held up has not seen the holder silent for all that time.
const LONGEST_STEP: Duration = Duration::from_millis(200);
/// How long a stop waits for storage that does not answer.
const RELEASE_WAIT: Duration = Duration::from_secs(1);

/// The right to open the stores.
#[derive(Clone)]
pub struct Title {
    pub generation: u64,
    /// Absent if all stores are in a database.
    pub claim: Option<Arc<Claim>>,
}

/// The open stores that have a `path` of their own, with that path.
pub type Outside = Arc<Mutex<BTreeMap<String, String>>>;

pub trait Lease: Send {
    /// How messages refer to it.
    fn place(&self, generation: u64) -> String;
    fn look(&mut self) -> Result<Sighting, ServerError>;
    /// Takes the generation after `last`, unless another instance has.
    fn seize(&mut self, last: u64, notice: &str) -> Result<Option<Title>, ServerError>;
    /// Says whether it is still ours.
    fn renew(&mut self, notice: &str) -> Result<bool, ServerError>;
    /// Why this instance could not open the store that `generation` has at `path`.
    fn why_unshared(&self, generation: u64, path: &str) -> Option<String>;
    fn release(&mut self);
}

pub struct Terms {
    pub address: String,
    pub duration: Duration,
    /// Otherwise an instance that is alive is an error.
    pub waits: bool,
    pub outside: Outside,
}

/// What the holder writes at every beat.
#[derive(Serialize, Deserialize)]
struct Notice {
    address: String,
    lease_ms: u64,
    beat: u64,
    outside: BTreeMap<String, String>,
}

pub enum Event {
    Waiting,
    Won(Title),
}

/// The thread ends when this is dropped.
pub struct Keeper {
    events: UnboundedReceiver<Result<Event, ServerError>>,
    active: Arc<Mutex<Option<String>>>,
    stop: mpsc::Sender<()>,
}

impl Keeper {
    pub fn start(lease: Box<dyn Lease>, terms: Terms) -> Result<Self, ServerError> {
        let ((report, events), (stop, stopped)) = (unbounded_channel(), mpsc::channel());
        let active = Arc::<Mutex<_>>::default();
        let thread =
            Thread { lease, terms, active: active.clone(), report, stopped, trouble: None };
        let spawned = std::thread::Builder::new().name("lease".into()).spawn(|| thread.run());
        spawned.map_err(ServerError::system("start a thread"))?;
        Ok(Self { events, active, stop })
    }

    pub fn find_active(&self) -> FindActive {
        let active = self.active.clone();
        Box::new(move || active.lock().clone())
    }

    pub async fn next(&mut self) -> Result<Event, ServerError> {
        let crashed = || ServerError::system("go on")("the lease's thread crashed");
        self.events.recv().await.ok_or_else(crashed)?
    }

    pub async fn title(&mut self) -> Result<Title, ServerError> {
        loop {
            if let Event::Won(title) = self.next().await? {
                return Ok(title);
            }
        }
    }

    pub async fn failure(&mut self) -> ServerError {
        loop {
            if let Err(error) = self.next().await {
                return error;
            }
        }
    }

    pub async fn release(mut self) {
        drop(self.stop);
        let _ = tokio::time::timeout(RELEASE_WAIT, self.events.recv()).await;
    }
}

struct Thread {
    lease: Box<dyn Lease>,
    terms: Terms,
    active: Arc<Mutex<Option<String>>>,
    report: UnboundedSender<Result<Event, ServerError>>,
    stopped: mpsc::Receiver<()>,
    /// The last failure that was logged, unless a call has worked since.
    trouble: Option<String>,
}

/// What a standby has seen of one holder.
struct Watch {
    generation: u64,
    notice: String,
    lease: Duration,
    silence: Duration,
    /// We were cut off, and so perhaps was the holder: its lock may be free although it lives.
    doubts_lock: bool,
    /// Its last notice had a store that we cannot reach. One that is being deleted looks so, once.
    had_unshared: bool,
    is_announced: bool,
}

impl Thread {
    fn run(mut self) {
        let outcome = self.wait().and_then(|title| title.map_or(Ok(()), |title| self.hold(title)));
        if let Err(error) = outcome {
            drop(self.report.send(Err(error)));
        }
        self.lease.release();
    }

    fn stops_within(&self, time: Duration) -> bool {
        self.stopped.recv_timeout(time) != Err(RecvTimeoutError::Timeout)
    }

    fn notice(&self, beat: u64) -> String {
        let Terms { address, duration, outside, .. } = &self.terms;
        let (address, lease_ms) = (address.clone(), duration.as_millis() as u64);
        let notice = Notice { address, lease_ms, beat, outside: outside.lock().clone() };
        heading(KIND) + &serde_json::to_string(&notice).expect("it has only text and numbers")
    }

    /// Logs a failure once, however often it repeats.
    fn bear<T>(&mut self, action: &str, outcome: Result<T, ServerError>) -> Option<T> {
        let trouble = outcome.as_ref().err().map(ToString::to_string);
        if let Some(cause) = trouble.as_ref().filter(|_| trouble != self.trouble) {
            tracing::warn!(
                name: "BTN0406",
                "cannot {action} the lease, and will keep trying: {cause}"
            );
        }
        self.trouble = trouble;
        outcome.ok()
    }

    /// `None` if it is stopped first.
    fn wait(&mut self) -> Result<Option<Title>, ServerError> {
        let mut sighting = Some(self.lease.look()?);
        let mut watch = Watch::of(u64::MAX, self.terms.duration);
        let mut looked_at = Instant::now();
        loop {
            let step = std::mem::replace(&mut looked_at, Instant::now()).elapsed();
            match sighting {
                None => (watch.doubts_lock, watch.silence) = (true, Duration::ZERO),
                Some(sighting) => {
                    if self.may_take(&mut watch, sighting, step.min(LONGEST_STEP))? {
                        *self.active.lock() = None;
                        match self.lease.seize(watch.generation, &self.notice(0)) {
                            Ok(None) | Err(ServerError::Store(StoreError::Unavailable(_))) => {}
                            seized => return seized,
                        }
                    }
                }
            }
            if self.stops_within(POLL) {
                return Ok(None);
            }
            let looked = self.lease.look();
            sighting = self.bear("read", looked);
        }
    }

    fn may_take(
        &self,
        watch: &mut Watch,
        Sighting { generation, is_released, notice }: Sighting,
        step: Duration,
    ) -> Result<bool, ServerError> {
        let read = after_heading(KIND, &notice, &self.lease.place(generation))?;
        let read = read.and_then(|json| serde_json::from_str(json).ok());
        if generation != watch.generation {
            *watch = Watch::of(generation, self.terms.duration);
        }
        let has_beaten = notice != watch.notice;
        watch.doubts_lock &= !has_beaten || is_released;
        if is_released && !watch.doubts_lock {
            if watch.is_announced {
                tracing::info!(name: "BTN0403", "the active instance has ended; taking over");
            }
            return Ok(true);
        } else if has_beaten {
            let is_first = std::mem::replace(&mut watch.notice, notice).is_empty();
            watch.silence = Duration::ZERO;
            // One that was read while it was written is a sign of life all the same.
            if let Some(notice) = read {
                self.heed(watch, notice, is_first)?;
            }
        } else {
            watch.silence += step;
        }
        let has_lapsed = watch.silence >= watch.lease;
        if has_lapsed {
            tracing::warn!(
                name: "BTN0404",
                "the active instance has been silent for {:?}; taking over",
                watch.lease
            );
        }
        Ok(has_lapsed)
    }

    fn heed(&self, watch: &mut Watch, notice: Notice, is_first: bool) -> Result<(), ServerError> {
        let Notice { address, lease_ms, outside, .. } = notice;
        watch.lease = Duration::from_millis(lease_ms);
        if !self.terms.waits {
            // Only a second notice shows that the holder lives.
            if !is_first {
                return Err(ServerError::ActiveElsewhere { address });
            }
            tracing::info!(
                name: "BTN0402",
                "waiting up to {:?} for a sign of the instance at {address}",
                watch.lease
            );
            return Ok(());
        }
        let unshared = outside.into_iter().find_map(|(name, path)| {
            let cause = self.lease.why_unshared(watch.generation, &path)?;
            Some(ServerError::Unshared { name, cause })
        });
        let is_repeated = std::mem::replace(&mut watch.had_unshared, unshared.is_some());
        if let Some(error) = unshared {
            return if is_repeated { Err(error) } else { Ok(()) };
        }
        *self.active.lock() = Some(address.clone());
        if !std::mem::replace(&mut watch.is_announced, true) {
            tracing::info!(name: "BTN0401", "this instance is a standby for the one at {address}");
            drop(self.report.send(Ok(Event::Waiting)));
        }
        Ok(())
    }

    fn hold(&mut self, title: Title) -> Result<(), ServerError> {
        drop(self.report.send(Ok(Event::Won(title))));
        let mut beat = 0;
        while !self.stops_within(self.terms.duration / BEATS_A_LEASE) {
            beat += 1;
            let renewed = self.lease.renew(&self.notice(beat));
            if self.bear("renew", renewed) == Some(false) {
                return Err(ServerError::TakenOver);
            }
        }
        Ok(())
    }
}

impl Watch {
    /// `lease` holds until the holder has given its own.
    fn of(generation: u64, lease: Duration) -> Self {
        let (notice, silence, doubts_lock, had_unshared, is_announced) = Default::default();
        Self { generation, notice, lease, silence, doubts_lock, had_unshared, is_announced }
    }
}
