//! What the queue manager knows about a message without reading it.

use std::sync::Arc;

use crate::gateway::Transit;
use crate::keys::Keys;
use crate::limits::CHUNK_BYTES;
use crate::report::{Report, ReportRequest};
use crate::{Priority, QueueName, ReasonCode};

/// Milliseconds since 1970, by the queue manager's clock.
pub type Timestamp = u64;

/// The expiry time of a message that never expires.
pub const NEVER: Timestamp = Timestamp::MAX;

/// A message's metadata. Its priority is part of its [`Position`](crate::Position).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
    pub keys: Keys,
    pub traits: Traits,
    pub extras: Option<Arc<Extras>>,
}

/// Facts about a message that take a bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits(pub u8);

impl Traits {
    /// It goes to `$sys.undelivered` if it expires or is poison.
    pub const PRESERVE_UNDELIVERED: Self = Self(1);
    pub const DISABLE_SENDER: Self = Self(2);
    /// Its producer set `JMS_TIBCO_SENDER`, which consumers must not see.
    pub const CLAIMS_SENDER: Self = Self(4);
    pub const TRACE: Self = Self(8);
    pub const TRACE_BODY: Self = Self(16);
    /// The expiry time in its bytes is not the one that holds.
    pub const WRONG_EXPIRY: Self = Self(32);
    /// Its destination set its lifetime, which consumers are not told.
    pub const IMPOSED_EXPIRY: Self = Self(64);

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn set(&mut self, other: Self, on: bool) {
        self.0 = if on { self.0 | other.0 } else { self.0 & !other.0 };
    }
}

/// What few messages have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// The user who put it, on a `sender_name` destination.
    pub sender: Option<String>,
    pub reports: Option<ReportRequest>,
    /// It is itself a report.
    pub report: Option<Report>,
    /// It is on a transmission queue.
    pub transit: Option<Transit>,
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

    pub fn sender(&self) -> Option<&str> {
        self.extras.as_ref()?.sender.as_deref()
    }

    pub fn reports(&self) -> Option<&ReportRequest> {
        self.extras.as_ref()?.reports.as_ref()
    }

    pub fn report(&self) -> Option<&Report> {
        self.extras.as_ref()?.report.as_ref()
    }

    pub fn transit(&self) -> Option<&Transit> {
        self.extras.as_ref()?.transit.as_ref()
    }

    pub fn extras_mut(&mut self) -> &mut Extras {
        Arc::make_mut(self.extras.get_or_insert_default())
    }

    pub fn drop_report_request(&mut self) {
        if self.reports().is_some() {
            self.extras_mut().reports = None;
        }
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
    /// Consumers that died holding it among others, so that it may not be to blame.
    pub losses: u16,
    /// A consumer may have seen it, though none is known to have failed on it.
    pub seen: bool,
}

impl Attempts {
    /// The delivery count that consumers are told.
    pub fn delivery_count(self) -> u32 {
        self.blamed().max(self.seen.into())
    }

    /// The failures that it may have caused.
    pub fn blamed(self) -> u32 {
        self.backouts.saturating_add(self.losses.into())
    }
}

/// Why the queue manager moved a message to another queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadLetter {
    pub reason: ReasonCode,
    pub source: QueueName,
    pub detail: String,
}
