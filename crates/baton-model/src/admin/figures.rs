//! One look at everything that is measured. Metrics, alerts, SNMP, the console, `baton top` and
//! `baton diagnose` all read it. Counts run from the start of the active instance.

use serde::{Deserialize, Serialize};

use super::{Status, StoreState};
use crate::gateway::{Family, GatewayStatus};
use crate::replica::GroupStatus;
use crate::{ReasonCode, Refusal, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Figures {
    pub at: Timestamp,
    pub status: Status,
    /// Of all queues and subscriptions, those that have gone included, but not of temporary queues.
    pub enqueued: u64,
    pub dequeued: u64,
    /// From a message's put until the engine gives it to its first consumer, in whole milliseconds.
    /// Tokens, dead letters and temporary queues are left out.
    pub latency: Histogram,
    /// 0 if there is no limit.
    pub max_connections: u64,
    pub failed_logins: u64,
    /// The unit of work that has been open longest, unless it only waits with a token.
    pub oldest_unit: Option<OldestUnit>,
    pub refusals: Vec<RefusalFigures>,
    /// Local queues and subscriptions, empty ones too. Temporary queues are left out.
    pub queues: Vec<QueueFigures>,
    pub topics: Vec<TopicFigures>,
    pub channels: Vec<ChannelFigures>,
    pub gateways: Vec<GatewayFigures>,
    /// Empty for a user who may not view the queue manager, and so gets only queues and topics.
    pub stores: Vec<StoreFigures>,
    pub host: Option<HostFigures>,
    pub group: Option<GroupStatus>,
}

/// Durations, counted by the first of [`Histogram::BOUNDS_US`] that they do not pass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    /// The last is of those past every bound.
    pub counts: [u64; 13],
    pub sum_us: u64,
}

impl Histogram {
    pub const BOUNDS_US: [u64; 12] = [
        250,
        1000,
        2500,
        5000,
        10_000,
        25_000,
        100_000,
        250_000,
        1_000_000,
        10_000_000,
        60_000_000,
        600_000_000,
    ];

    #[inline]
    pub fn record(&mut self, micros: u64) {
        let bucket = Self::BOUNDS_US.iter().take_while(|bound| micros > **bound).count();
        self.counts[bucket] += 1;
        self.sum_us = self.sum_us.saturating_add(micros);
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// What was recorded after `earlier` was taken.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            counts: std::array::from_fn(|at| self.counts[at].saturating_sub(earlier.counts[at])),
            sum_us: self.sum_us.saturating_sub(earlier.sum_us),
        }
    }

    /// The bound that this many in a hundred do not pass, or else the highest. `None` if empty.
    pub fn percentile_us(&self, percent: u64) -> Option<u64> {
        let mut left = (self.count() * percent).div_ceil(100).max(1);
        let bucket = self.counts.iter().position(|count| {
            left = left.saturating_sub(*count);
            left == 0
        })?;
        Some(Self::BOUNDS_US[bucket.min(Self::BOUNDS_US.len() - 1)])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueFigures {
    pub name: String,
    pub purpose: QueuePurpose,
    /// Of a subscription: its topic, and its name if it has one.
    pub topic: Option<String>,
    pub subscription: Option<String>,
    pub depth: u64,
    pub bytes: u64,
    /// 0 if there is no limit.
    pub max_depth: u64,
    pub max_bytes: u64,
    pub held: u64,
    pub enqueued: u64,
    pub dequeued: u64,
    pub backouts: u64,
    pub expired: u64,
    pub dead_lettered: u64,
    pub consumers: u64,
    pub producers: u64,
    /// The age of its oldest message that is not delayed. A token has none.
    pub oldest_ms: Option<u64>,
    /// How many poison messages have stopped it, or its groups.
    pub halts: u64,
    /// The connection that has the turn or the token.
    pub holder: Option<u64>,
    /// How many consumers wait for the turn or the token.
    pub waiters: u64,
    /// Present once it has delivered a message, if it was asked for.
    pub latency: Option<Box<Histogram>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum QueuePurpose {
    #[default]
    Plain,
    /// It has `order=strict` or `order=group`.
    Ordered,
    /// Its depth is the number of tokens.
    Token,
    DeadLetter,
    Transmission,
    Subscription,
    Events,
}

/// A topic that is defined or subscribed to. A wildcard entry counts for all that it covers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicFigures {
    pub name: String,
    pub published: u64,
    pub subscriptions: u64,
}

/// A channel for clients.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChannelFigures {
    pub name: String,
    pub connections: u64,
    pub stopped: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GatewayFigures {
    pub family: Family,
    pub status: GatewayStatus,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoreFigures {
    pub name: String,
    pub state: StoreState,
    pub trouble: Option<String>,
    pub messages: u64,
    pub bytes: u64,
    pub disk_bytes: u64,
    /// How long each batch took to write and sync.
    pub syncs: Histogram,
    /// How long the batch that is being written has taken so far.
    pub writing_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OldestUnit {
    pub connection: u64,
    pub client_id: String,
    pub age_ms: u64,
}

/// The refusals that had one reason code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefusalFigures {
    pub code: ReasonCode,
    pub count: u64,
    /// The last few that differ, newest first. Only administrators get them.
    pub recent: Vec<RecentRefusal>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecentRefusal {
    /// When it last happened, and how often it has.
    pub at: Timestamp,
    pub count: u64,
    pub refusal: Refusal,
    pub user: String,
    pub address: String,
    /// It was a login that failed.
    pub is_login: bool,
    /// If a grant was lacking: the right, and the object as `baton grant` takes it, such as
    /// `--queue Q`. The remedy is then that whole command.
    pub lacked: Option<(String, String)>,
}

/// The process and its machine. What a system cannot tell is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostFigures {
    pub cores: u64,
    pub cpu_ms: Option<u64>,
    pub resident_bytes: Option<u64>,
    /// What the process may have: its control group's limit, or else the machine's memory.
    pub memory_bytes: Option<u64>,
    pub open_files: Option<u64>,
    pub max_open_files: Option<u64>,
    /// Of the file system that has the data directory.
    pub disk_bytes: Option<u64>,
    pub disk_free_bytes: Option<u64>,
    pub certificates: Vec<CertificateFigures>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CertificateFigures {
    pub subject: String,
    pub expires_at: Timestamp,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_bound_of_its_bucket() {
        let mut histogram = Histogram::default();
        assert_eq!(histogram.percentile_us(50), None);
        (0..98).for_each(|_| histogram.record(250));
        let earlier = histogram.clone();
        [251, u64::MAX].into_iter().for_each(|micros| histogram.record(micros));
        let found = [98, 99, 100].map(|percent| histogram.percentile_us(percent).unwrap());
        assert_eq!(found, [250, 1000, 600_000_000]);
        assert_eq!(histogram.since(&earlier).percentile_us(50), Some(1000));
    }
}
