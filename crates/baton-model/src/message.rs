//! What the queue manager knows about a message without reading it.

use std::sync::Arc;

use crate::limits::CHUNK_BYTES;
use crate::{QueueName, ReasonCode};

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
}

impl MessageInfo {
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
