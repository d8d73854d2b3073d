//! The one typed set of admin commands, and their answers. On `$admin` both travel as JSON.

mod entry;
mod figures;
mod request;
mod status;
mod store;
mod watching;

pub use entry::{Entry, EntryKind, EntryState};
pub use figures::*;
pub use request::AdminRequest;
use serde::{Deserialize, Serialize};
pub use status::*;
pub use store::{StoreState, StoreStatus};
pub use watching::*;

use crate::Refusal;
use crate::access::{ChannelStatus, Decision, Grant, GroupMembers, UserStatus};
pub use crate::attribute::QueueType;
use crate::attribute::Settings;
use crate::gateway::GatewayStatus;
use crate::replica::{GroupStatus, Promotion};
pub use crate::xa::{BranchState, Xid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AdminReply {
    Done,
    Refused(Refusal),
    Status(Status),
    Queue(Box<QueueStatus>),
    Queues(Vec<QueueStatus>),
    /// How many messages were removed.
    Purged(u64),
    Manager(Settings),
    Topic(TopicStatus),
    Topics(Vec<TopicStatus>),
    Bridges(Vec<BridgeStatus>),
    Subscriptions(Vec<SubscriptionStatus>),
    Connections(Vec<ConnectionStatus>),
    Transactions(Vec<BranchStatus>),
    Token(TokenStatus),
    Store(Box<StoreStatus>),
    Stores(Vec<StoreStatus>),
    Group(GroupStatus),
    Promoted(Promotion),
    /// The backup, on that node's host, that has its unreplicated messages.
    Rejoined {
        file: String,
        messages: u64,
    },
    User(UserStatus),
    Users(Vec<UserStatus>),
    Members(GroupMembers),
    Groups(Vec<GroupMembers>),
    Grant(Grant),
    Grants(Vec<Grant>),
    Decision(Decision),
    Channel(ChannelStatus),
    Channels(Vec<ChannelStatus>),
    Gateway(Box<GatewayStatus>),
    Gateways(Vec<GatewayStatus>),
    /// Who answered, and how long the question took there and back.
    Pinged {
        manager: String,
        round_trip_us: u64,
    },
    Entry(Entry),
    Entries(Vec<Entry>),
    States(Vec<EntryState>),
    Definitions(Definitions),
    Figures(Box<Figures>),
    Alerts(Alerts),
    /// Oldest first.
    Trace(Vec<TraceStep>),
    LogLevel(String),
    /// What became of chosen messages. Each that stayed has its position and the reason.
    Handled {
        done: u64,
        left: Vec<(String, Refusal)>,
    },
}

/// Everything that a queue manager has defined, without its passwords.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definitions {
    pub manager: String,
    pub dev: bool,
    pub replicated: bool,
    /// They would define it again. Each comes after those that it needs.
    pub commands: Vec<AdminRequest>,
}
