//! What the engine reads back from a store: a summary at start, then pages and chunks on demand.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use crate::keys::GroupKey;
use crate::position::LANES;
use crate::record::{BodyId, Definition, Halt, Place, Progress, QueueId, Removed, SeenId};
use crate::xa::{StoredBranch, Xid};
use crate::{MessageInfo, PageId, Position, Timestamp};

/// A read. Its answer reflects every record that the store was given before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    /// All the messages in a page, with about `head_bytes` of first chunks from `heads_from` on.
    Page { queue: QueueId, heads_from: Position, head_bytes: usize },
    /// One chunk of a message.
    Chunk { at: Place, index: u32 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loaded {
    Page(Vec<StoredMessage>),
    /// `None` if the message is gone.
    Chunk(Option<Bytes>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredMessage {
    pub position: Position,
    pub info: MessageInfo,
    /// The first chunk, which for most messages is all there is.
    pub head: Option<Bytes>,
}

/// A store's contents in outline.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recovered {
    pub epoch: u64,
    pub queues: Vec<RecoveredQueue>,
    pub sessions: BTreeMap<u128, Progress>,
    /// The least that a forgotten session had been idle, in milliseconds.
    pub forgotten_age: Option<u64>,
    /// The staged bodies that outlast an epoch.
    pub kept_bodies: Vec<BodyId>,
    /// For each other store, the last of its parts that committed.
    pub decided: BTreeMap<QueueId, u64>,
    /// The branches that are prepared, or were settled by hand. Only `$sys.meta` has any.
    pub branches: BTreeMap<Xid, Arc<StoredBranch>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecoveredQueue {
    pub id: QueueId,
    /// Only `$sys.meta` has definitions, and not of temporary queues.
    pub definition: Option<Definition>,
    pub removed: Removed,
    /// For each lane, one more than the highest sequence number ever stored.
    pub next_sequence: [u64; LANES],
    /// For each lane, the sequence number below which messages may have been delivered.
    pub marks: [u64; LANES],
    pub pages: Vec<PageSummary>,
    pub halts: BTreeMap<GroupKey, Halt>,
    /// Oldest first.
    pub seen_ids: Vec<SeenId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageSummary {
    pub id: PageId,
    pub messages: u16,
    pub bytes: u64,
    /// No [`MessageInfo::due_at`] is earlier. It may be that of a message that has since left.
    pub first_due: Timestamp,
}
