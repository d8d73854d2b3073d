//! What admin commands report. `baton-client` exports all of it to its users.

#![warn(missing_docs)]

use serde::{Deserialize, Serialize};

use crate::attribute::{Attribute, Settings};
use crate::record::Removed;
use crate::xa::{BranchState, Xid};
use crate::{QueueAttributes, Timestamp};

/// A queue manager's state and totals.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Status {
    /// Its name.
    pub name: String,
    /// Its release of Baton.
    pub version: String,
    /// Whether this instance serves clients.
    pub role: Role,
    /// Whether it is on its way down.
    pub state: RunState,
    /// Grows with every start.
    pub epoch: u64,
    /// The time since it started.
    pub uptime_ms: u64,
    /// How many lasting queues it has.
    pub queues: u64,
    /// How many messages they and the durable subscriptions hold.
    pub messages: u64,
    /// How many clients are connected.
    pub connections: u64,
    /// Units of work that have done something.
    pub units_of_work: u64,
    /// Puts are being refused with 2056.
    pub disk_full: bool,
    /// Message bytes and index pages held in memory.
    pub cache_bytes: u64,
    /// The syncs of all stores since the start.
    pub syncs: u64,
    /// Refused puts since the start whose producers asked never to be told.
    pub unreported_refusals: u64,
}

/// What an instance of a queue manager does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// It serves clients.
    Active,
    /// It waits to take over.
    Standby,
}

/// Whether a queue manager takes new work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunState {
    /// It does.
    Running,
    /// It is stopping, and lets only units of work in flight finish.
    Quiescing,
}

/// A queue's counts and attributes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct QueueStatus {
    /// Its name.
    pub name: String,
    /// It goes with the link that made it.
    pub temporary: bool,
    /// A wildcard entry allowed it, and it goes when it is idle.
    pub dynamic: bool,
    /// In milliseconds since 1970. A dynamic queue and a subscription's forget it at a restart.
    pub created_at: Option<Timestamp>,
    /// Likewise.
    pub altered_at: Option<Timestamp>,
    /// Committed messages, those that consumers hold included.
    pub depth: u64,
    /// Their size.
    pub bytes: u64,
    /// Delivered, but not yet acknowledged or committed.
    pub held: u64,
    /// Waiting out the `redelivery_delay`.
    pub awaiting_redelivery: u64,
    /// Puts in units of work that are still open.
    pub uncommitted_puts: u64,
    /// Open consumers; browsers do not count.
    pub input_handles: u64,
    /// Open producers.
    pub output_handles: u64,
    /// Messages put since the queue manager started.
    pub enqueued: u64,
    /// Messages consumed since the queue manager started.
    pub dequeued: u64,
    /// Messages that left in any other way.
    #[serde(flatten)]
    pub removed: Removed,
    #[serde(flatten)]
    #[doc(hidden)]
    pub attributes: QueueAttributes,
    /// The attributes whose values come from wildcard entries.
    pub inherited: Vec<String>,
    /// With `order=strict`, the connection that has the turn.
    pub holder: Option<u64>,
    /// The poison messages that have stopped it, or with `order=group` their groups.
    pub halts: Vec<HaltStatus>,
}

impl QueueStatus {
    /// The value of an attribute such as `max_depth`, as text that would set it. `None` if there is
    /// no attribute of that name.
    pub fn attribute(&self, name: &str) -> Option<String> {
        Some(Attribute::find(name)?.value_in(&self.attributes))
    }
}

/// A poison message that has stopped an ordered queue, or one of its groups.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct HaltStatus {
    /// With `order=group`, the message's group.
    pub group: Option<String>,
    /// As JMS writes it.
    pub message_id: Option<String>,
    /// The message's number among those of its priority.
    pub sequence: u64,
    /// How often it was delivered.
    pub deliveries: u32,
    /// Who failed on it last.
    pub last_consumer: String,
    /// The time since the halt.
    pub age_ms: u64,
}

/// What to do with the message that caused a halt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResumeAction {
    /// Deliver it once more.
    Retry,
    /// Set it aside, and go on with the next.
    DeadLetter,
}

/// A bridge, which copies what is put on one destination to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct BridgeStatus {
    /// `queue:NAME` or `topic:NAME`.
    pub source: String,
    /// Likewise.
    pub target: String,
    /// Only messages that match it are copied.
    pub selector: Option<String>,
}

/// A topic, or a wildcard entry that covers many.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct TopicStatus {
    /// Its name.
    pub name: String,
    /// It was created, rather than only subscribed to.
    pub defined: bool,
    /// Subscriptions to this very name or pattern.
    pub subscriptions: u64,
    /// Every attribute that a topic has.
    pub attributes: Settings,
    /// Those whose values come from wildcard entries.
    pub inherited: Vec<String>,
}

/// A subscription.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct SubscriptionStatus {
    /// A plain subscription has none.
    pub name: Option<String>,
    /// The client id that it belongs to, if any.
    pub client_id: Option<String>,
    /// Its topic, which may have wildcards.
    pub topic: String,
    /// It takes only messages that match this.
    pub selector: Option<String>,
    /// It collects messages also while it has no consumer.
    pub durable: bool,
    /// It may have several consumers.
    pub shared: bool,
    /// It leaves out what its own client publishes.
    pub no_local: bool,
    /// Though not durable, it outlasts a lost connection by `ft_reconnect_timeout`.
    #[serde(default)]
    pub fault_tolerant: bool,
    /// How many it has now.
    pub consumers: u64,
    /// The messages that it holds.
    pub depth: u64,
    /// The name under which the queue commands show and purge it.
    pub queue: String,
}

/// Who is on a connection.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Peer {
    /// Whom it acts as.
    pub user: String,
    /// The AMQP container id, which JMS calls the client id.
    pub client_id: String,
    /// Where it comes from.
    pub address: String,
    /// The client library, as it names itself.
    pub product: String,
    /// It reconnects by itself after a failover, so its subscriptions wait for it.
    #[serde(default)]
    pub fault_tolerant: bool,
    /// The client channel that it entered by.
    #[serde(default)]
    pub channel: String,
    /// What it has proved.
    #[serde(default)]
    pub login: Login,
}

/// What a connection has proved, before any mapping.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Login {
    /// The name that it logged in with.
    pub user: String,
    /// What vouched for it: `password`, `certificate`, `ldap`, `kerberos`, `jwt` or `callout`.
    pub source: Option<String>,
    /// The groups that the source gave.
    pub groups: Vec<String>,
    /// The connection is encrypted.
    pub tls: bool,
    /// Its certificate's subject.
    pub subject: Option<String>,
    /// That subject's common name.
    pub common_name: Option<String>,
}

/// A client's connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct ConnectionStatus {
    /// The number by which it can be stopped.
    pub id: u64,
    /// Who is on it.
    #[serde(flatten)]
    pub peer: Peer,
    /// The time since it was made.
    pub age_ms: u64,
    /// The queues that it has open for input.
    pub consuming: Vec<String>,
    /// Deliveries that it has not answered, outside any unit of work.
    pub unacknowledged: u64,
    /// Its units of work that have done something, oldest first.
    pub units_of_work: Vec<UnitStatus>,
}

/// An open unit of work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct UnitStatus {
    /// Since its first put or get; time spent only holding a token does not count once it has
    /// other work.
    pub age_ms: u64,
    /// The messages that it has got.
    pub gets: u64,
    /// The messages that it has put.
    pub puts: u64,
    /// The queues that it has used.
    pub queues: Vec<String>,
    /// It holds only a token, and is waiting for work.
    pub idle: bool,
}

/// A branch of a global transaction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct BranchStatus {
    /// Its name.
    pub xid: Xid,
    /// How far it has come.
    pub state: BranchState,
    /// Who started it.
    pub user: String,
    /// That user's client.
    pub client_id: String,
    /// The time since it was started.
    pub age_ms: u64,
    /// The messages that it has got, apart from those in units of work that are still open.
    pub gets: u64,
    /// Likewise, those that it has put.
    pub puts: u64,
    /// The queues that they are on.
    pub queues: Vec<String>,
}

/// Who holds a token queue's tokens, and who waits for them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct TokenStatus {
    /// The queue's name.
    pub queue: String,
    /// It has the attribute `token`. If not, its messages may be anything.
    pub is_token_queue: bool,
    /// Messages on the token queue, held or free.
    pub tokens: u64,
    /// Every connection that consumes from the token queue or takes its control messages:
    /// holders, then waiters with the longest-waiting first, then the rest.
    pub workers: Vec<TokenWorker>,
}

/// A connection that takes tokens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct TokenWorker {
    /// The connection's id.
    pub connection: u64,
    /// Who is on it.
    #[serde(flatten)]
    pub peer: Peer,
    /// What it is doing.
    pub state: WorkerState,
    /// How long it has held or awaited the token.
    pub since_ms: u64,
    /// Where it takes control messages; a worker written by hand has no such queue.
    pub control_address: Option<String>,
}

/// What a worker is doing about the token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WorkerState {
    /// Holds a token and is working.
    Holding,
    /// Holds a token and is waiting for a message.
    HoldingIdle,
    /// Waits for a token.
    Waiting,
    /// Neither holds a token nor waits for one: paused, or between units of work.
    Away,
}
