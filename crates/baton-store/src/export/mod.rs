//! A store's state as records. Backups, checks and salvage all read a store this way.

pub(crate) mod catalog;
mod import;
mod index;

use baton_model::position::LANES;
use baton_model::record::{Change, Content, Place, QueueId, Record};
use baton_model::{MessageInfo, Position};
use bytes::Bytes;

pub use import::Import;
pub(crate) use index::IndexExport;

use crate::StoreError;

/// About how much [`Export::next`] gives at a time.
pub const PIECE_BYTES: usize = 512 << 10;

/// A store as it was at one moment. Appending its records to a new store makes an equal one.
///
/// The epoch, the definitions and the XA branches come before any message. Staged bodies that the next epoch would
/// drop may be left out. What the store keeps for an export is let go when it is dropped.
pub trait Export: Send {
    /// The next records; none at the end.
    fn next(&mut self) -> Result<Vec<Record>, StoreError>;
}

/// Sets a queue's next sequence numbers and delivery marks. It must have no messages yet.
pub fn lane_changes(
    queue: QueueId,
    next_sequence: &[u64; LANES],
    marks: &[u64; LANES],
) -> Vec<Change> {
    let mut changes = Vec::new();
    for lane in 0..LANES {
        let place = |sequence| Place { queue, position: Position::new(lane, sequence) };
        // Only a put raises the next sequence number, so an empty message comes and goes.
        if let Some(at) = next_sequence[lane].checked_sub(1).map(place) {
            let (info, content) = (MessageInfo::default(), Content::Inline(Bytes::new()));
            changes.extend([Change::Put { at, info, content }, Change::Remove { at, size: None }]);
        }
        changes.extend((marks[lane] > 0).then(|| Change::Mark { at: place(marks[lane]) }));
    }
    changes
}
