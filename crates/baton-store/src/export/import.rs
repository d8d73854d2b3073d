//! Filling a new store with exported records, on one thread.

use std::time::Instant;

use baton_model::record::Record;

use crate::encryption::Keyring;
use crate::{Store, StoreError, Upkeep};

/// Records gather up to this weight, to share a sync.
const BATCH_BYTES: usize = 2 << 20;

pub struct Import {
    store: Box<dyn Store>,
    /// How errors refer to it.
    place: String,
    pending: Vec<Record>,
    weight: usize,
    started: Instant,
}

impl Import {
    pub fn new(store: Box<dyn Store>, place: String) -> Self {
        Self { store, place, pending: Vec::new(), weight: 0, started: Instant::now() }
    }

    pub fn add(&mut self, records: Vec<Record>) -> Result<(), StoreError> {
        self.weight += records.iter().map(Record::weight).sum::<usize>();
        self.pending.extend(records);
        if self.weight >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    /// As [`Store::rekey`].
    pub fn rekey(&mut self, keys: &Keyring) -> Result<(), StoreError> {
        self.store.rekey(keys)
    }

    /// Makes everything durable, and closes the store.
    pub fn finish(&mut self) -> Result<(), StoreError> {
        self.flush()?;
        self.store.close()
    }

    /// Removes the store, finished or not.
    pub fn abandon(mut self) -> Result<(), StoreError> {
        self.store.destroy()
    }

    fn flush(&mut self) -> Result<(), StoreError> {
        while !self.pending.is_empty() {
            let count = self.store.append(&self.pending)?;
            self.pending.drain(..count);
            let mut has_progressed = count > 0;
            while let Upkeep::Run(job) = self.store.upkeep(self.started.elapsed())? {
                job();
                has_progressed = true;
            }
            // Nothing will be consumed, so a full store stays full.
            if !has_progressed || self.store.is_full() {
                return Err(StoreError::no_room(self.place.clone()));
            }
        }
        self.weight = 0;
        Ok(())
    }
}
