//! How long a store's writes take.

use std::time::{Duration, Instant};

use baton_model::admin::Histogram;
use parking_lot::Mutex;

/// Only the store's thread writes to it, twice a batch.
#[derive(Default)]
pub struct Meter(Mutex<Option<Box<Reading>>>);

#[derive(Clone, Default)]
pub struct Reading {
    pub store: String,
    pub syncs: Histogram,
    pub is_unavailable: bool,
    writing_since: Option<Instant>,
}

impl Reading {
    /// How long the batch that is being written has taken so far.
    pub fn writing_for(&self) -> Duration {
        self.writing_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Meter {
    /// `None` while no store has this place.
    pub fn read(&self) -> Option<Reading> {
        self.0.lock().as_deref().cloned()
    }

    pub(super) fn install(&self, store: &str) {
        *self.0.lock() = Some(Box::new(Reading { store: store.to_owned(), ..Reading::default() }));
    }

    pub(super) fn remove(&self) {
        *self.0.lock() = None;
    }

    /// Returns the time. A write that is tried again has been under way since its first try.
    pub(super) fn begin_write(&self) -> Instant {
        let now = Instant::now();
        self.change(|it| it.writing_since = it.writing_since.or(Some(now)));
        now
    }

    /// Returns the time.
    pub(super) fn end_write(&self, has_written: bool) -> Instant {
        let now = Instant::now();
        self.change(|it| {
            if let Some(since) = it.writing_since.take().filter(|_| has_written) {
                it.syncs.record((now - since).as_micros() as u64);
            }
        });
        now
    }

    pub(super) fn set_unavailable(&self, is_unavailable: bool) {
        self.change(|it| it.is_unavailable = is_unavailable);
    }

    fn change(&self, change: impl FnOnce(&mut Reading)) {
        if let Some(reading) = self.0.lock().as_deref_mut() {
            change(reading);
        }
    }
}
