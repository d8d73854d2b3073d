//! Events, alerts and the paths of traced messages.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// Something that happened once. It is also the JSON body of an event message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub at: Timestamp,
    /// Such as `queue_depth_high`, `queue_full`, `channel_stopped` or `not_authorized`.
    pub kind: String,
    /// The queue, channel or user that it concerns.
    pub object: String,
    pub details: BTreeMap<String, String>,
}

impl Event {
    /// All but those of monitor topics.
    pub const KINDS: &[&str] = &[
        "queue_depth_high",
        "queue_depth_low",
        "queue_full",
        "channel_started",
        "channel_stopped",
        "channel_stopped_by_user",
        "not_authorized",
    ];
}

/// An event on its way to a queue or a topic.
#[derive(Clone, Copy, Debug)]
pub struct EventMessage<'a> {
    pub event: &'a Event,
    pub message_id: &'a str,
    pub manager: &'a str,
    /// The monitor topic that it is published on.
    pub topic: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

/// A rule that holds for an object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    pub rule: String,
    /// Empty if it is about the whole queue manager.
    pub object: String,
    pub severity: Severity,
    /// What is wrong, with its figures.
    pub summary: String,
    /// What to do, with a command if there is one.
    pub remedy: String,
    pub since: Timestamp,
    /// It has not yet held for its rule's duration, so nobody has been told.
    pub pending: bool,
    pub acknowledged_by: Option<String>,
    pub escalated: bool,
    pub silenced_until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Silence {
    /// Both may have `*`.
    pub rule: String,
    pub object: String,
    pub until: Timestamp,
    pub by: String,
}

/// Where notices go, and how that has been.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReceiverStatus {
    pub name: String,
    pub sent: u64,
    pub dropped: u64,
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alerts {
    /// The worst first.
    pub alerts: Vec<Alert>,
    pub silences: Vec<Silence>,
    pub receivers: Vec<ReceiverStatus>,
}

/// One thing that happened to a traced message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TraceStep {
    pub at: Timestamp,
    /// Such as `put`, `bridged`, `delivered`, `backed_out`, `consumed` or `dead_lettered`.
    pub step: String,
    pub queue: String,
    pub connection: Option<u64>,
    pub user: String,
    pub detail: String,
}
