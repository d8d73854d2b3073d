//! Records on disk: a journal, per-queue index pages, checkpoints and compaction.
//!
//! The rest of Baton sees only [`Store`]. [`FileStore`] implements it on a [`Disk`], which is a
//! directory in production and a faulty fake in simulation. `docs/storage.md` gives the format.

mod checkpoint;
mod compaction;
mod config;
pub mod disk;
mod error;
mod file_store;
mod files;
mod format;
mod index;
mod journal;
mod maintenance;

use std::time::Duration;

use baton_model::load::{Load, Loaded};
use baton_model::record::Record;

pub use config::StoreConfig;
pub use disk::Disk;
pub use error::StoreError;
pub use file_store::{FileStore, Opened};
pub use journal::TornTail;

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
/// only reopening it, which recovers from the disk, can tell what was kept.
pub trait Store: Send {
    /// Writes and syncs a prefix of `records` as one batch, and returns its length. 0 means that
    /// the store must have upkeep first.
    fn append(&mut self, records: &[Record]) -> Result<usize, StoreError>;

    fn load(&mut self, load: Load) -> Result<Loaded, StoreError>;

    /// Takes in finished jobs and hands out the next. `now` is the time since any fixed moment.
    fn upkeep(&mut self, now: Duration) -> Result<Upkeep, StoreError>;

    /// The room that is left is kept for consumers, so no more messages should be put.
    fn is_full(&self) -> bool;

    /// Writes a last checkpoint, if there is room. No job may still be running.
    fn close(&mut self) -> Result<(), StoreError>;
}
