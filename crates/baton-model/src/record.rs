//! Records: the only way in which stored state changes. Each is atomic.
//!
//! They name a message by queue and position, never by a place on disk, so that they mean the
//! same in any store and on any node.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::attribute::Settings;
use crate::keys::GroupKey;
use crate::message::Attempts;
use crate::xa::{StoredBranch, Xid};
use crate::{MessageInfo, Position, Timestamp};

/// A queue's identity in records. Other objects are numbered along with queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct QueueId(pub u64);

/// Names the chunks of a message that is not yet on a queue. Unique among those that exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BodyId(pub u64);

/// Counts the records that a store was given since it was opened; the first is 1.
pub type RecordNumber = u64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// The queue manager started. Staged bodies are dropped, unless they are kept.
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
    /// This store's part of a commit that spans stores. It has no inline content, takes no effect
    /// yet, and the next record is a `Settle`. A store's parts are numbered from 1.
    Prepare { number: u64, changes: Vec<Change> },
    /// The parts up to this number committed. A later one, if it is prepared, did not.
    Settle(u64),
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
        /// Given where removals are scattered, it spares a start from reading the page.
        size: Option<u32>,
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
    /// Lets a staged body outlast the epoch, until it is put or discarded.
    Keep {
        body: BodyId,
    },
    /// Commits another store's prepared part, along with this record.
    Decide {
        store: QueueId,
        number: u64,
    },
    /// Replaces a queue's counters.
    Count {
        queue: QueueId,
        removed: Removed,
    },
    /// A definition that goes with others, or a dynamic queue for a message that is moving to it.
    Define {
        queue: QueueId,
        definition: Box<Definition>,
    },
    /// Raises the epoch without a start, when the fence has used up its numbers.
    Epoch(u64),
    /// Halts a group of an ordered queue, or lets it go on.
    Halt {
        queue: QueueId,
        group: GroupKey,
        halt: Option<Box<Halt>>,
    },
    /// Adds a duplicate id to a queue's window.
    Remember {
        queue: QueueId,
        seen: SeenId,
    },
    /// Drops the duplicate id that has this number.
    Forget {
        queue: QueueId,
        number: u64,
    },
    /// Replaces what is known of a client's session.
    Session {
        key: u128,
        progress: Progress,
    },
    /// Drops sessions, none of which was used in the last `age` milliseconds.
    ForgetSessions {
        keys: Vec<u128>,
        age: u64,
    },
    /// Stores, replaces or drops a branch of a global transaction. Only in `$sys.meta`.
    Branch {
        xid: Box<Xid>,
        branch: Option<Arc<StoredBranch>>,
    },
}

/// Why an ordered queue, or one of its groups, delivers nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Halt {
    pub position: Position,
    pub since: Timestamp,
    pub deliveries: u32,
    pub group: Option<String>,
    pub message_id: Option<String>,
    pub last_consumer: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SeenId {
    /// Counts a queue's ids.
    pub number: u64,
    pub id: u128,
    /// When it stops counting.
    pub until: Timestamp,
}

/// Which of a session's numbered puts or units of work took effect. Under a key whose upper 64 bits
/// are all set, it holds the numbers of one end of a link between queue managers instead.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The highest that did; 0 for none.
    pub last: u64,
    /// The first and last of each recent run of puts that did not, in order.
    pub gaps: Vec<(u64, u64)>,
    /// Nothing is known of numbers below this.
    pub known_from: u64,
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
    /// A queue that a wildcard entry allowed, and that goes when it is idle.
    DynamicQueue,
    Bridge,
    /// The queue manager's own attributes.
    Manager,
    Store,
    User,
    Group,
    Grant,
    Channel,
    Gateway,
    /// What lasts of another server's word on its routes and subscriptions.
    Advert,
    /// An [`Entry`](crate::admin::Entry).
    Entry,
}

/// How many messages left a queue without being consumed, since it was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
#[warn(missing_docs)]
pub struct Removed {
    /// Their time to live ran out.
    pub expired: u64,
    /// An administrator removed them.
    pub purged: u64,
    /// They were set aside.
    pub dead_lettered: u64,
    /// By an overflow policy, or at their producer's request in place of dead-lettering.
    pub discarded: u64,
    /// Puts that were confirmed and dropped for their duplicate id.
    pub duplicates: u64,
}

impl Removed {
    /// Each count at the higher of its two values.
    #[must_use]
    #[doc(hidden)]
    pub fn highest(self, other: Self) -> Self {
        Self {
            expired: self.expired.max(other.expired),
            purged: self.purged.max(other.purged),
            dead_lettered: self.dead_lettered.max(other.dead_lettered),
            discarded: self.discarded.max(other.discarded),
            duplicates: self.duplicates.max(other.duplicates),
        }
    }
}

impl Record {
    /// Roughly the bytes that the record takes, for pacing.
    pub fn weight(&self) -> usize {
        const OVERHEAD: usize = 64;
        let inline = |change: &Change| match change {
            Change::Put { content: Content::Inline(bytes), .. } => bytes.len(),
            Change::Define { definition, .. } => {
                definition.settings.iter().map(|(name, value)| 8 + name.len() + value.len()).sum()
            }
            Change::Branch { branch: Some(branch), .. } => OVERHEAD * (4 + branch.messages()),
            _ => 0,
        };
        match self {
            Self::Chunk { bytes, .. } => OVERHEAD + bytes.len(),
            Self::Commit(changes) | Self::Prepare { changes, .. } => {
                changes.iter().map(|change| OVERHEAD + inline(change)).sum()
            }
            Self::Purge { keep, .. } => OVERHEAD + 8 * keep.len(),
            _ => OVERHEAD,
        }
    }
}
