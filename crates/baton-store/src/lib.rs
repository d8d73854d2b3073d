//! Records on disk: a journal, per-queue index pages, checkpoints and compaction.
//!
//! The rest of Baton sees only [`Store`]. [`FileStore`] implements it on a [`Disk`], which is a
//! directory in production and a faulty fake in simulation. `docs/storage.md` gives the format.
//! [`PostgresStore`] implements it on a database.
//!
//! This crate is internal to Baton, and has no stable interface.

mod checkpoint;
mod compaction;
mod config;
pub mod disk;
pub mod encryption;
mod error;
pub mod export;
mod file_store;
mod files;
mod format;
mod index;
pub mod inspect;
mod journal;
pub mod log;
mod maintenance;
mod postgres;
mod scrub;
pub mod shared;
mod shared_bodies;

use std::time::Duration;

use baton_model::attribute::{StoreAttributes, StoreSpec};
use baton_model::load::{Load, Loaded, Recovered};
use baton_model::record::Record;

pub use config::StoreConfig;
pub use disk::Disk;
use encryption::Keyring;
pub use error::StoreError;
pub use export::Export;
pub use file_store::FileStore;
pub use format::backup;
pub use journal::TornTail;
pub use postgres::{PostgresLease, PostgresStore, Sighting};

/// Which store is expected in a place. Identities are drawn at random.
#[derive(Clone, Copy, Debug)]
pub enum Opening {
    /// Whichever is there, or else a new one.
    Any { new_id: u64 },
    /// A new one. It replaces only a store that was never given a record.
    New { id: u64 },
    /// This one, whose parts of spanning commits up to `decided` committed.
    Existing { id: u64, decided: u64 },
}

impl Opening {
    /// A named store is made if its definition is new, and must exist otherwise.
    pub fn of(spec: &StoreSpec) -> Self {
        let id = spec.identity;
        spec.decided.map_or(Self::New { id }, |decided| Self::Existing { id, decided })
    }
}

/// A store that has been recovered or created, and what it holds.
pub struct Opened {
    pub store: Box<dyn Store>,
    pub recovered: Recovered,
    pub torn_tail: Option<TornTail>,
}

/// Slow work that may run on any thread while the store goes on.
pub type Job = Box<dyn FnOnce() + Send>;

/// What a store wants done next.
pub enum Upkeep {
    /// Run this, and ask again both now and when it has finished.
    Run(Job),
    /// Ask again at this time.
    WaitUntil(Duration),
    /// Nothing until the next append, or the end of a running job.
    Idle,
}

/// Durable records, and reads of the queues that they add up to.
///
/// One thread calls [`append`](Store::append) and [`load`](Store::load), and
/// [`upkeep`](Store::upkeep) between them. After any error the store refuses all further work:
/// only reopening it, which recovers from the disk, can tell what was kept. The exception is
/// [`StoreError::Unavailable`], after which the same call is made again; an append may then have
/// more records behind the same ones.
pub trait Store: Send {
    /// Writes and syncs a prefix of `records` as one batch, and returns its length. 0 means that
    /// the store must have upkeep first.
    fn append(&mut self, records: &[Record]) -> Result<usize, StoreError>;

    /// The same, but gives `confirm` any length but 0 as soon as that many are durable.
    fn append_confirming(
        &mut self,
        records: &[Record],
        confirm: &mut dyn FnMut(usize),
    ) -> Result<usize, StoreError> {
        let count = self.append(records)?;
        if count > 0 {
            confirm(count);
        }
        Ok(count)
    }

    fn load(&mut self, load: Load) -> Result<Loaded, StoreError>;

    /// Takes in finished jobs and hands out the next. `now` is the time since any fixed moment.
    fn upkeep(&mut self, now: Duration) -> Result<Upkeep, StoreError>;

    /// The room that is left is kept for consumers, so no more messages should be put.
    fn is_full(&self) -> bool;

    /// The space that it takes, as last measured.
    fn disk_bytes(&self) -> u64;

    /// Damage that upkeep has come across. The store goes on until it needs what is damaged.
    fn take_damage(&mut self) -> Option<StoreError> {
        None
    }

    /// Called once it is open, and whenever its attributes change.
    fn configure(&mut self, attributes: &StoreAttributes);

    /// Durably puts an encrypted store under the current one of `keys`. It rewrites no message.
    /// If that finds the disk full, the store goes on as it was.
    fn rekey(&mut self, _keys: &Keyring) -> Result<(), StoreError> {
        Ok(())
    }

    /// What it holds now, to be read on another thread while it goes on.
    fn export(&mut self) -> Result<Box<dyn Export>, StoreError>;

    /// Removes it for good. No job may still be running.
    fn destroy(&mut self) -> Result<(), StoreError>;

    /// Writes a last checkpoint, if there is room. No job may still be running.
    fn close(&mut self) -> Result<(), StoreError>;
}
