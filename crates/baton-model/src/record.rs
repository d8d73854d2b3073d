//! Records: the only way in which stored state changes. Each is atomic.
//!
//! They name a message by queue and position, never by a place on disk, so that they mean the
//! same in any store and on any node.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::attribute::Settings;
use crate::message::Attempts;
use crate::{MessageInfo, Position};

/// A queue's identity in records. Topics and subscriptions are numbered along with queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct QueueId(pub u64);

/// Names the chunks of a message that is not yet on a queue. Unique within an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BodyId(pub u64);

/// Counts the records that a store was given since it was opened; the first is 1.
pub type RecordNumber = u64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// The queue manager started. Bodies staged before are dropped.
    Epoch(u64),
    /// Creates an object or replaces its definition.
    Define { queue: QueueId, definition: Definition },
    /// Deletes an object with its messages.
    Delete { queue: QueueId },
    /// Removes all of a queue's messages but those that consumers hold.
    Purge { queue: QueueId, keep: Vec<Position>, removed: Removed },
    /// Adds a chunk to a staged body.
    Chunk { body: BodyId, bytes: Bytes },
    /// Changes messages, on any queues, all together.
    Commit(Vec<Change>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Put {
        at: Place,
        info: MessageInfo,
        content: Content,
    },
    Remove {
        at: Place,
    },
    /// The message came back from a consumer.
    Retry {
        at: Place,
        attempts: Attempts,
    },
    /// Gives a message a new place and metadata without copying its bytes.
    Move {
        from: Place,
        to: Place,
        info: MessageInfo,
    },
    /// Messages before this one in its lane may have been delivered.
    Mark {
        at: Place,
    },
    /// Drops a staged body that will never be put.
    Discard {
        body: BodyId,
    },
    /// Replaces a queue's counters.
    Count {
        queue: QueueId,
        removed: Removed,
    },
}

/// Where a message is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub queue: QueueId,
    pub position: Position,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Inline(Bytes),
    /// The bytes came in earlier [`Record::Chunk`]s.
    Staged(BodyId),
    /// The bytes of this other message, which are then kept once for both.
    Same(Place),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub kind: ObjectKind,
    pub name: String,
    pub settings: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Queue,
    Topic,
    Subscription,
}

/// How many messages left a queue without being consumed, since it was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Removed {
    pub expired: u64,
    pub purged: u64,
    pub dead_lettered: u64,
}

impl Record {
    /// Roughly the bytes that the record takes, for pacing.
    pub fn weight(&self) -> usize {
        const OVERHEAD: usize = 64;
        let inline = |change: &Change| match change {
            Change::Put { content: Content::Inline(bytes), .. } => bytes.len(),
            _ => 0,
        };
        match self {
            Self::Chunk { bytes, .. } => OVERHEAD + bytes.len(),
            Self::Commit(changes) => changes.iter().map(|change| OVERHEAD + inline(change)).sum(),
            Self::Purge { keep, .. } => OVERHEAD + 8 * keep.len(),
            _ => OVERHEAD,
        }
    }
}
