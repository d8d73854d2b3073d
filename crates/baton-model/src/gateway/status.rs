//! What admin commands tell of a gateway.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::GatewayType;
use crate::attribute::Settings;
use crate::{Refusal, Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GatewayState {
    /// It waits for the far end to dial, or for a message to send.
    #[default]
    Inactive,
    Connecting,
    Running,
    Retrying,
    /// It stays so until it is started.
    Stopped,
}

impl fmt::Display for GatewayState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GatewayStatus {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: GatewayType,
    pub state: GatewayState,
    /// When it took that state.
    pub since: Timestamp,
    /// Why it is not running, or what holds its messages up.
    pub problem: Option<Refusal>,
    /// The queue manager at the far end, while it is connected.
    pub partner: Option<String>,
    /// The messages that wait to be sent, those in doubt included.
    pub backlog: u64,
    /// Of a sender or receiver channel: the number of the last message that was confirmed.
    pub sequence: Option<u64>,
    /// Of a sender channel: the messages after that which were sent.
    pub in_doubt: Option<u64>,
    /// Counts since the queue manager started, such as `sent`, `received` and `batches`.
    pub counts: BTreeMap<String, u64>,
    /// Of a route: the servers that it leads to.
    pub reaches: Vec<Reach>,
    pub attributes: Settings,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    pub server: String,
    /// The servers that its messages pass now, itself last. Empty if no path is up.
    pub path: Vec<String>,
    /// The subscriptions there that publications made here are sent for.
    pub interests: Vec<RemoteInterest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteInterest {
    pub topic: String,
    pub selector: Option<String>,
    pub durable: bool,
}

/// An operator's word on the messages that a sender has in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    /// They arrived, and are removed.
    Commit,
    /// They did not, and stay to be sent.
    Backout,
}
