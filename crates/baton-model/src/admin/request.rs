//! The admin commands.

use serde::{Deserialize, Serialize};

use super::{Entry, EntryKind, ResumeAction};
use crate::access::{Grant, Object, PASSWORD, Right, Rule};
use crate::attribute::Settings;
use crate::gateway::{Family, GatewayAttribute, Resolution};
use crate::replica::{Duty, NodeNumber};
use crate::xa::Xid;

/// A command. Each says which [`AdminReply`](super::AdminReply) answers it, unless it is refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum AdminRequest {
    /// Answered by `Status`.
    Status,
    /// Answered by `Done` once the stop has begun. The connection closes when it is complete.
    Stop {
        /// Back out units of work in flight instead of waiting for them.
        #[serde(default)]
        immediate: bool,
        /// How long to wait for them; the queue manager's `stop_timeout` if absent.
        #[serde(default)]
        timeout_ms: Option<u64>,
    },
    /// Answered by `Manager`.
    ManagerShow,
    /// Answered by `Manager`.
    ManagerAlter { attributes: Settings },
    /// A name with `*` or `>` makes a wildcard entry. Answered by `Queue`.
    QueueCreate {
        name: String,
        #[serde(default)]
        attributes: Settings,
    },
    /// Answered by `Queue`.
    QueueAlter { name: String, attributes: Settings },
    /// Answered by `Done`.
    QueueDelete {
        name: String,
        /// Discard its messages instead of refusing.
        #[serde(default)]
        purge: bool,
        /// Close its open handles instead of refusing.
        #[serde(default)]
        force: bool,
    },
    /// Removes every message that no consumer holds. Answered by `Purged`.
    QueuePurge { name: String },
    /// Answered by `Queues`, in name order. Temporary queues appear only if the pattern starts
    /// with `$`.
    QueueList {
        /// A name, or a prefix followed by `*`.
        #[serde(default)]
        pattern: Option<String>,
    },
    /// Answered by `Queue`.
    QueueShow { name: String },
    /// Ends the halt of one group, or every halt of the queue. Answered by `Queue`.
    QueueResume {
        name: String,
        action: ResumeAction,
        #[serde(default)]
        group: Option<String>,
    },
    /// Allows a topic, or with a wildcard all that it matches. Answered by `Topic`.
    TopicCreate {
        name: String,
        #[serde(default)]
        attributes: Settings,
    },
    /// Answered by `Topic`.
    TopicAlter { name: String, attributes: Settings },
    /// Answered by `Topic`.
    TopicShow { name: String },
    /// Answered by `Done`.
    TopicDelete { name: String },
    /// Answered by `Topics`: those defined and those subscribed to, in name order.
    TopicList,
    /// Answered by `Subscriptions`.
    SubscriptionList,
    /// Makes a durable subscription, unless that very one exists. Answered by `Done`.
    SubscriptionCreate {
        name: String,
        /// Absent for one that is shared without a client id.
        #[serde(default)]
        client_id: Option<String>,
        topic: String,
        #[serde(default)]
        selector: Option<String>,
        #[serde(default)]
        no_local: bool,
        #[serde(default)]
        shared: bool,
    },
    /// Deletes a durable subscription with its messages. Answered by `Done`.
    SubscriptionDelete {
        name: String,
        /// Absent for one that is shared without a client id.
        #[serde(default)]
        client_id: Option<String>,
    },
    /// Copies what is put on `source` to `target`. Each is `queue:NAME` or `topic:NAME`, and the
    /// source may have wildcards. Answered by `Done`.
    BridgeCreate {
        source: String,
        target: String,
        #[serde(default)]
        selector: Option<String>,
    },
    /// Answered by `Done`.
    BridgeDelete { source: String, target: String },
    /// Answered by `Bridges`, by source and then target.
    BridgeList,
    /// Answered by `Store`, once the store has been made.
    StoreCreate {
        name: String,
        #[serde(default)]
        attributes: Settings,
    },
    /// Answered by `Store`.
    StoreAlter { name: String, attributes: Settings },
    /// Answered by `Store`.
    StoreShow { name: String },
    /// Removes a store that nothing uses, with its files or tables. Answered by `Done`.
    StoreDelete { name: String },
    /// Answered by `Stores`, in name order.
    StoreList,
    /// Answered by `Connections`.
    ConnectionList,
    /// Ends a connection and backs out its work. Answered by `Done`.
    ConnectionStop { id: u64 },
    /// Answered by `Transactions`: the branches of global transactions, oldest first.
    TransactionList,
    /// Commits a prepared branch by hand. Answered by `Done`.
    TransactionCommit { xid: Xid },
    /// Rolls a branch back by hand. Answered by `Done`.
    TransactionRollback { xid: Xid },
    /// Drops what is remembered of a branch that was settled by hand. Answered by `Done`.
    TransactionForget { xid: Xid },
    /// Answered by `Token`.
    TokenStatus { queue: String },
    /// Any node of a group answers, by `Group`.
    ReplicaStatus,
    /// Adds a running node, or changes a member's duty or address. Answered by `Group`.
    ReplicaAdd { node: NodeNumber, address: String, duty: Duty },
    /// Answered by `Group`.
    ReplicaRemove { node: NodeNumber },
    /// Quiesces, and makes the first of `to` active, or else the best standby. Recovery replicas
    /// become the only voters. Answered by `Done` once the quiesce has begun.
    ReplicaTransfer {
        #[serde(default)]
        to: Vec<NodeNumber>,
        /// How long to wait for units of work.
        #[serde(default)]
        timeout_ms: Option<u64>,
    },
    /// Raises the group's format version to the newest that every member has. Answered by `Group`.
    ReplicaFinalize,
    /// Makes the node that is asked the only voter of a new generation. Answered by `Promoted`.
    ReplicaPromote {
        /// Even a voter, or while another node is active.
        #[serde(default)]
        force: bool,
    },
    /// Saves what a superseded node alone has, and resynchronises it. Answered by `Rejoined`.
    ReplicaRejoin,
    /// Answered by `User`.
    UserCreate {
        name: String,
        #[serde(default)]
        attributes: Settings,
    },
    /// Answered by `User`.
    UserAlter { name: String, attributes: Settings },
    /// Answered by `User`.
    UserShow { name: String },
    /// Removes its grants and memberships too. Answered by `Done`.
    UserDelete { name: String },
    /// Answered by `Users`, in name order.
    UserList,
    /// A group of users. Answered by `Members`.
    GroupCreate {
        name: String,
        #[serde(default)]
        attributes: Settings,
    },
    /// Answered by `Members`.
    GroupAlter { name: String, attributes: Settings },
    /// Answered by `Members`.
    GroupShow { name: String },
    /// Removes its grants too. Answered by `Done`.
    GroupDelete { name: String },
    /// Answered by `Groups`, in name order.
    GroupList,
    /// Adds to someone's rights on an object. Answered by `Grant`, with all of them.
    Grant { grant: Grant },
    /// Takes rights out of the grant on that very name. Answered by `Grant`, with what is left.
    Revoke { grant: Grant },
    /// Answered by `Grants`.
    GrantList,
    /// Answered by `Decision`.
    AuthCheck {
        user: String,
        /// Those that an outside provider would give.
        #[serde(default)]
        groups: Vec<String>,
        right: Right,
        on: Object,
    },
    /// Answered by `Channel`.
    ChannelCreate {
        name: String,
        #[serde(default)]
        attributes: Settings,
    },
    /// Answered by `Channel`.
    ChannelAlter { name: String, attributes: Settings },
    /// Answered by `Channel`.
    ChannelShow { name: String },
    /// Ends its connections. Answered by `Done`.
    ChannelDelete { name: String },
    /// Answered by `Channels`, in name order.
    ChannelList,
    /// Answered by `Channel`.
    ChannelStart { name: String },
    /// Ends its connections, and refuses new ones until it is started. Answered by `Channel`.
    ChannelStop { name: String },
    /// Answered by `Channel`.
    ChannelRuleAdd {
        name: String,
        rule: Rule,
        /// The number that it is to have, from 1; the last if absent.
        #[serde(default)]
        number: Option<usize>,
    },
    /// Answered by `Channel`.
    ChannelRuleRemove { name: String, number: usize },
    /// Replaces all its rules at once. Answered by `Channel`.
    ChannelRulesSet { name: String, rules: Vec<Rule> },
    /// A route, a transport, or a channel that is not for clients. Answered by `Gateway`.
    GatewayCreate {
        family: Family,
        name: String,
        #[serde(default)]
        attributes: Settings,
    },
    /// Any connection that it has is made anew. Answered by `Gateway`.
    GatewayAlter { family: Family, name: String, attributes: Settings },
    /// Answered by `Gateway`.
    GatewayShow { family: Family, name: String },
    /// Answered by `Done`.
    GatewayDelete {
        family: Family,
        name: String,
        /// Discard what waits for a route or a transport instead of refusing.
        #[serde(default)]
        purge: bool,
    },
    /// Answered by `Gateways`, in name order.
    GatewayList { family: Family },
    /// Ends a stop, or the pause before a retry. Answered by `Gateway`.
    GatewayStart { family: Family, name: String },
    /// It stays stopped through a restart. Answered by `Gateway`.
    GatewayStop { family: Family, name: String },
    /// Dials the far end of a sender or a route, and asks whether it would be taken. Nothing is
    /// sent. Answered by `Pinged`.
    GatewayPing { family: Family, name: String },
    /// Has a sender or receiver accept a new partner, and number its next message so. A sender
    /// tells its receiver. Answered by `Gateway`.
    ChannelReset {
        name: String,
        /// If absent, a sender's is 1, and a receiver keeps its own.
        #[serde(default)]
        sequence: Option<u64>,
    },
    /// Settles what a stopped sender has in doubt. Answered by `Gateway`.
    ChannelResolve { name: String, action: Resolution },
    /// Creates it, or replaces all its attributes. Answered by `Done`.
    EntryPut { entry: Entry },
    /// Answered by `Entry`.
    EntryShow { kind: EntryKind, name: String },
    /// Answered by `Done`.
    EntryDelete { kind: EntryKind, name: String },
    /// Answered by `Entries`, in name order.
    EntryList { kind: EntryKind },
    /// Starts a service or a listener. Answered by `Done`.
    EntryStart { kind: EntryKind, name: String },
    /// Answered by `Done`.
    EntryStop { kind: EntryKind, name: String },
    /// Answered by `States`: those of that kind that have been started, in name order.
    EntryStates { kind: EntryKind },
    /// Answered by `Definitions`.
    Definitions,
    /// Carries out commands that only define: all of them, or none. One that would create what
    /// exists alters it instead. A store must exist already, and no user's password is set.
    /// Answered by `Done`.
    Apply { commands: Vec<AdminRequest> },
    /// Answered by `Figures`.
    Figures {
        /// With each queue's own histogram.
        #[serde(default)]
        latency: bool,
    },
    /// Removes the messages at these positions, as a browse gave them. Answered by `Handled`.
    MessagesDelete { queue: String, positions: Vec<String> },
    /// Puts them on another queue instead. Answered by `Handled`.
    MessagesMove { queue: String, positions: Vec<String>, to: String },
    /// Puts dead letters back where they came from. Answered by `Handled`.
    MessagesRetry { queue: String, positions: Vec<String> },
    /// What is remembered of a traced message, by its id as JMS writes it. Answered by `Trace`.
    Trace { message_id: String },
    /// Answered by `Alerts`.
    AlertList,
    /// Stops the escalation of the alerts that match. Answered by `Alerts`.
    AlertAcknowledge {
        rule: String,
        #[serde(default)]
        object: Option<String>,
    },
    /// Sends no notice of those that match for so long; 0 ends a silence. Answered by `Alerts`.
    AlertSilence {
        rule: String,
        #[serde(default)]
        object: Option<String>,
        duration_ms: u64,
    },
    /// Shows the level of this instance's log, or sets it until a restart. Answered by `LogLevel`.
    LogLevel {
        #[serde(default)]
        level: Option<String>,
    },
}

impl AdminRequest {
    /// Whether it only reports.
    pub fn is_query(&self) -> bool {
        use AdminRequest::*;
        matches!(
            self,
            Status
                | ManagerShow
                | QueueList { .. }
                | QueueShow { .. }
                | TopicShow { .. }
                | TopicList
                | SubscriptionList
                | BridgeList
                | StoreShow { .. }
                | StoreList
                | ConnectionList
                | TransactionList
                | TokenStatus { .. }
                | ReplicaStatus
                | UserShow { .. }
                | UserList
                | GroupShow { .. }
                | GroupList
                | GrantList
                | AuthCheck { .. }
                | ChannelShow { .. }
                | ChannelList
                | GatewayShow { .. }
                | GatewayList { .. }
                | EntryShow { .. }
                | EntryList { .. }
                | EntryStates { .. }
                | Definitions
                | Figures { .. }
                | Trace { .. }
                | AlertList
                | LogLevel { level: None }
        )
    }

    /// Whether it may be part of an `Apply`.
    pub fn only_defines(&self) -> bool {
        use AdminRequest::*;
        matches!(
            self,
            ManagerAlter { .. }
                | QueueCreate { .. }
                | QueueAlter { .. }
                | TopicCreate { .. }
                | TopicAlter { .. }
                | SubscriptionCreate { .. }
                | BridgeCreate { .. }
                | StoreCreate { .. }
                | StoreAlter { .. }
                | UserCreate { .. }
                | UserAlter { .. }
                | GroupCreate { .. }
                | GroupAlter { .. }
                | Grant { .. }
                | ChannelCreate { .. }
                | ChannelAlter { .. }
                | ChannelRulesSet { .. }
                | ChannelStop { .. }
                | GatewayCreate { .. }
                | GatewayAlter { .. }
                | GatewayStop { .. }
                | EntryPut { .. }
        )
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a command is plain data")
    }

    /// A copy for a log, without the values of attributes that may be secret.
    #[must_use]
    pub fn without_secrets(&self) -> Self {
        use AdminRequest::*;
        const OPEN: [&str; 8] =
            ["description", "enabled", "subject", "type", "mode", "path", "file", "scan"];
        if let Apply { commands } = self {
            return Apply { commands: commands.iter().map(Self::without_secrets).collect() };
        }
        let mut copy = self.clone();
        if let UserCreate { attributes, .. }
        | UserAlter { attributes, .. }
        | StoreCreate { attributes, .. }
        | StoreAlter { attributes, .. } = &mut copy
        {
            let is_open = |name: &str| OPEN.iter().any(|open| name.starts_with(open));
            let secret = attributes.iter_mut().filter(|(name, _)| !is_open(name));
            secret.for_each(|(_, value)| "(hidden)".clone_into(value));
        }
        if let GatewayCreate { attributes, .. } | GatewayAlter { attributes, .. } = &mut copy {
            let is_open = |name: &str, value: &str| {
                let is_known = name == "type" || GatewayAttribute::all().any(|it| it.name == name);
                is_known && name != PASSWORD && !value.contains('@')
            };
            let secret = attributes.iter_mut().filter(|(name, value)| !is_open(name, value));
            secret.for_each(|(_, value)| "(hidden)".clone_into(value));
        }
        copy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_are_plain_json() {
        let json = r#"{"command":"queue_delete","name":"Q","purge":true}"#;
        let expected = AdminRequest::QueueDelete { name: "Q".into(), purge: true, force: false };
        assert_eq!(serde_json::from_str::<AdminRequest>(json).unwrap(), expected);
        let misspelt = r#"{"command":"queue_delete","name":"Q","prge":true}"#;
        let error = serde_json::from_str::<AdminRequest>(misspelt).unwrap_err();
        assert!(error.to_string().contains("prge"));
    }
}
