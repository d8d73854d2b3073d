//! A store's state as records. Backups, checks and salvage all read a store this way.

pub(crate) mod catalog;
mod import;
mod index;

use baton_model::record::{BodyId, Record};

pub use import::Import;
pub(crate) use index::IndexExport;

use crate::StoreError;

/// About how much [`Export::next`] gives at a time.
pub(crate) const PIECE_BYTES: usize = 512 << 10;
/// Each large message is put before the next is staged, and real staged bodies come after all.
pub(crate) const BODY: BodyId = BodyId(0);
/// Bodies of one chunk stay shared only while fewer than this many are.
pub(crate) const MOST_SHARED: usize = 100_000;

/// A store as it was at one moment. Appending its records to a new store makes an equal one.
///
/// The epoch, the definitions and the XA branches come before any message. Staged bodies that the
/// next epoch would drop may be left out. What the store keeps for an export is let go when it is
/// dropped.
pub trait Export: Send {
    /// The next records; none at the end.
    fn next(&mut self) -> Result<Vec<Record>, StoreError>;
}
