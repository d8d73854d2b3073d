//! The file store as a replicated log. Each batch is an entry, which is written first, and later
//! either applied or cut off. Checkpoints cover only what was applied.

pub mod payload;
mod wounds;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use baton_model::attribute::StoreAttributes;
use baton_model::load::{Load, Loaded, Recovered};
use baton_model::record::Place;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use wounds::Wound;

use crate::encryption::Keyring;
use crate::export::IndexExport;
use crate::file_store::Recovery;
pub use crate::file_store::is_store_file;
use crate::files::FileId;
use crate::journal::{Cursor, Spot, spots_before};
use crate::{Disk, Export, FileStore, Opening, Store, StoreConfig, StoreError, TornTail, Upkeep};

/// Names an entry. Of two logs, the one whose last entry has the higher stamp is the fresher.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    pub term: u64,
    pub index: u64,
}

/// After any error it must be dropped.
pub struct LogStore {
    store: FileStore,
    /// The point before the first entry that can still be read.
    base: Cursor,
    spots: VecDeque<Spot>,
    applied: Cursor,
    config: StoreConfig,
}

fn stamp(cursor: Cursor) -> Stamp {
    Stamp { term: cursor.term, index: cursor.index }
}

impl LogStore {
    /// Applies nothing that the last checkpoint lacks.
    pub fn open(
        disk: Arc<dyn Disk>,
        config: StoreConfig,
        opening: Opening,
        keys: Option<&Keyring>,
    ) -> Result<(Self, Option<TornTail>), StoreError> {
        let mut later = Vec::new();
        let Recovery { mut store, saved: applied, torn_tail, .. } =
            FileStore::recover(disk, config, opening, keys, &mut |_, start, header, _| {
                later.push(Spot::new(start, header));
                Ok(Spot::new(start, header).end())
            })?;
        // With these, a replica that is a little behind at a restart needs no snapshot.
        let mut spots = VecDeque::from(spots_before(&store.index.files, store.id, applied)?);
        let base = spots.pop_front().map_or(applied, |first| first.end());
        spots.extend(later);
        store.maintenance.keep_log_from(base.segment, &store.index);
        Ok((Self { store, base, spots, applied, config }, torn_tail))
    }

    pub fn identity(&self) -> u64 {
        self.store.id
    }

    /// The last entry that can no longer be read.
    pub fn base(&self) -> Stamp {
        stamp(self.base)
    }

    pub fn applied(&self) -> Stamp {
        stamp(self.applied)
    }

    pub fn last(&self) -> Stamp {
        stamp(self.store.journal.cursor)
    }

    /// Counts the puts in all that was applied.
    pub fn puts(&self) -> u64 {
        self.store.index.catalog.puts
    }

    fn spot(&self, index: u64) -> Option<Spot> {
        self.spots.get(index.checked_sub(self.base.index + 1)? as usize).copied()
    }

    fn expect(&self, index: u64) -> Result<Spot, StoreError> {
        self.spot(index).ok_or_else(|| StoreError::Inconsistent(format!("entry {index}")))
    }

    pub fn stamp_at(&self, index: u64) -> Option<Stamp> {
        self.spot(index).map(|spot| stamp(spot.end()))
    }

    /// Writes and syncs the next entry. `false` means that the store must have upkeep first.
    pub fn append(&mut self, entry: Stamp, payload: &Bytes) -> Result<bool, StoreError> {
        if entry.index != self.last().index + 1 || entry.term < self.last().term {
            return Err(StoreError::Inconsistent(format!("{entry:?} after {:?}", self.last())));
        }
        let FileStore { index, journal, maintenance, .. } = &mut self.store;
        while !maintenance.is_behind(index) {
            if let Some(spot) = journal.append_encoded(entry.term, payload, &index.files)? {
                maintenance.appended(spot.bytes(), journal.cursor);
                self.spots.push_back(spot);
                return Ok(true);
            } else if !maintenance.may_roll(journal.cursor) {
                break;
            }
            journal.roll(&index.files)?;
        }
        Ok(false)
    }

    pub fn read(&mut self, index: u64) -> Result<Bytes, StoreError> {
        self.expect(index)?.read(&mut self.store.index.files)
    }

    /// Applies the entry after the last applied, given its payload.
    pub fn apply_next(&mut self, payload: &Bytes) -> Result<(), StoreError> {
        let spot = self.expect(self.applied.index + 1)?;
        spot.apply(payload, &mut self.store.index)?;
        self.applied = spot.end();
        Ok(())
    }

    /// Durably removes the entries after `index`.
    pub fn cut_after(&mut self, index: u64) -> Result<(), StoreError> {
        if index < self.applied.index {
            return Err(StoreError::Inconsistent(format!("applied entry {}", index + 1)));
        }
        let files = &self.store.index.files;
        // From the end, since a batch that outlasted an earlier one would look like damage.
        while let Some(spot) = self.spots.pop_back_if(|spot| spot.header.index > index) {
            Cursor { offset: spot.offset, ..spot.end() }.erase(files)?;
        }
        self.store.journal.move_to(files, self.spots.back().map_or(self.base, Spot::end))
    }

    /// Removes what is left of a torn write, which after a cut would pass for a later batch.
    pub fn erase_torn_tail(&mut self) -> Result<(), StoreError> {
        let (end, files) = (self.store.journal.cursor, &self.store.index.files);
        if files.list()?.contains(&FileId::segment(end.segment + 1).name()) {
            end.at_start_of(end.segment + 1).erase(files)?;
        }
        end.erase(files)
    }

    /// Lets go of the applied entries up to `index`.
    pub fn forget_up_to(&mut self, index: u64) {
        let index = index.min(self.applied.index);
        while let Some(spot) = self.spots.pop_front_if(|spot| spot.header.index <= index) {
            self.base = spot.end();
        }
        self.store.maintenance.keep_log_from(self.base.segment, &self.store.index);
    }

    /// The last entry to forget, for the rest to take about `bytes`.
    pub fn index_leaving(&self, bytes: u64) -> u64 {
        let last = self.store.journal.cursor.segment;
        let first = last.saturating_sub(bytes / self.config.segment_bytes);
        self.base.index + self.spots.partition_point(|spot| spot.segment < first) as u64
    }

    /// Turns a store that was filled from a snapshot into the log that ends at `end`, and closes it.
    pub fn rebase(mut self, end: Stamp, puts: u64) -> Result<(), StoreError> {
        while let Upkeep::Run(job) = self.upkeep(Duration::ZERO)? {
            job();
        }
        let FileStore { index, journal, maintenance, .. } = &mut self.store;
        let path = index.files.directory();
        // The batches that filled it are no entries, so they stay behind in their segment.
        let next = journal.cursor.at_start_of(journal.cursor.segment + 1);
        let cursor = Cursor { term: end.term, index: end.index, ..next };
        if maintenance.may_roll(journal.cursor) && maintenance.has_saved(journal.cursor) {
            index.catalog.puts = puts;
            if maintenance.save(index, cursor)? {
                return Ok(());
            }
        }
        Err(StoreError::no_room(path))
    }

    pub fn outline(&mut self) -> Result<Recovered, StoreError> {
        self.store.index.outline()
    }

    pub fn load(&mut self, load: Load) -> Result<Loaded, StoreError> {
        self.store.load(load)
    }

    /// For a backup.
    pub fn export(&mut self) -> Result<Box<dyn Export>, StoreError> {
        self.store.export()
    }

    /// For a replica that will go on with the next entry.
    pub fn snapshot(&mut self) -> Box<dyn Export> {
        Box::new(IndexExport::within_epoch(self.store.index.hold()))
    }

    /// The definitions, and only the messages that `wants` picks.
    pub fn excerpt(&mut self, wants: impl Fn(Place) -> bool + Send + 'static) -> Box<dyn Export> {
        let mut held = self.store.index.hold();
        // These may name messages that are left out.
        let catalog = &mut held.index.catalog;
        (catalog.branches, catalog.kept) = Default::default();
        catalog.queues.values_mut().for_each(|queue| queue.halts.clear());
        let mut export = IndexExport::new(held);
        export.wants = Box::new(wants);
        Box::new(export)
    }

    /// As [`Store::upkeep`].
    pub fn upkeep(&mut self, now: Duration) -> Result<Upkeep, StoreError> {
        self.store.upkeep_at(self.applied, now)
    }

    pub fn is_full(&self) -> bool {
        self.store.is_full()
    }

    pub fn disk_bytes(&self) -> u64 {
        self.store.disk_bytes()
    }

    pub fn take_damage(&mut self) -> Option<StoreError> {
        self.store.take_damage()
    }

    pub fn configure(&mut self, attributes: &StoreAttributes) {
        self.store.configure(attributes);
    }

    /// As [`Store::rekey`].
    pub fn rekey(&mut self, keys: &Keyring) -> Result<(), StoreError> {
        self.store.rekey(keys)
    }

    /// Checkpoints what was applied. No job may still be running.
    pub fn close(mut self) -> Result<(), StoreError> {
        let FileStore { index, journal, maintenance, .. } = &mut self.store;
        maintenance.finish(index, (self.applied, journal.cursor))?;
        self.store.mend_keychain()
    }
}
