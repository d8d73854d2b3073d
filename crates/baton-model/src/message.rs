//! What the queue manager knows about a message without reading it.

use std::sync::Arc;

use crate::limits::CHUNK_BYTES;
use crate::{Priority, QueueName, ReasonCode};

/// Milliseconds since 1970, by the queue manager's clock.
pub type Timestamp = u64;

/// The expiry time of a message that never expires.
pub const NEVER: Timestamp = Timestamp::MAX;

/// A message's metadata. Its priority is part of its [`Position`](crate::Position).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MessageInfo {
    /// The stored bytes: the producer's encoding without its header.
    pub size: u32,
    /// The producer asked for persistence.
    pub durable: bool,
    pub put_at: Timestamp,
    pub expires_at: Timestamp,
    pub attempts: Attempts,
    pub dead_letter: Option<Arc<DeadLetter>>,
    /// Present while it waits in the delayed lane.
    pub delay: Option<Box<Delay>>,
}

/// When a delayed message joins its queue, and with what priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delay {
    pub until: Timestamp,
    pub priority: Priority,
}

impl MessageInfo {
    /// When time alone next does something to the message: ends its delay, or expires it.
    pub fn due_at(&self) -> Timestamp {
        self.delay.as_ref().map_or(self.expires_at, |delay| delay.until)
    }

    /// Whether there are more chunks after the first.
    pub fn is_chunked(&self) -> bool {
        self.size as usize > CHUNK_BYTES
    }
}

/// What became of a message's earlier deliveries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attempts {
    /// Real failures, which count towards a backout threshold.
    pub backouts: u32,
    /// A consumer may have seen it, though none is known to have failed on it.
    pub seen: bool,
}

impl Attempts {
    /// The delivery count that consumers are told.
    pub fn delivery_count(self) -> u32 {
        self.backouts.max(self.seen.into())
    }
}

/// Why the queue manager moved a message to another queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadLetter {
    pub reason: ReasonCode,
    pub source: QueueName,
    pub detail: String,
}
