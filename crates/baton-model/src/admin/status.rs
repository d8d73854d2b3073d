//! What admin commands report.

use serde::{Deserialize, Serialize};

use crate::attribute::Settings;
use crate::record::Removed;
use crate::xa::{BranchState, Xid};
use crate::{QueueAttributes, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoreStatus {
    pub name: String,
    pub state: StoreState,
    /// Why it is unavailable.
    pub trouble: Option<String>,
    /// Committed persistent messages. A publication counts for each subscription that has it.
    pub messages: u64,
    pub bytes: u64,
    /// Those of them whose destination now has another store.
    pub moving_out: u64,
    /// What its files or tables take. `$sys.meta` and `$sys.failsafe` have the same ones.
    pub disk_bytes: u64,
    /// Without any password.
    #[serde(flatten)]
    pub attributes: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StoreState {
    Ready,
    /// Puts are being refused with 2056.
    Full,
    /// Work that needs it is waiting.
    Unavailable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub name: String,
    pub version: String,
    pub role: Role,
    pub state: RunState,
    /// Grows with every start.
    pub epoch: u64,
    pub uptime_ms: u64,
    pub queues: u64,
    pub messages: u64,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    Active,
    Standby,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunState {
    Running,
    Quiescing,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueStatus {
    pub name: String,
    pub temporary: bool,
    /// A wildcard entry allowed it, and it goes when it is idle.
    pub dynamic: bool,
    /// A dynamic queue and a subscription's forget these at a restart.
    pub created_at: Option<Timestamp>,
    pub altered_at: Option<Timestamp>,
    /// Committed messages, those that consumers hold included.
    pub depth: u64,
    pub bytes: u64,
    /// Delivered, but not yet acknowledged or committed.
    pub held: u64,
    /// Waiting out the `redelivery_delay`.
    pub awaiting_redelivery: u64,
    pub uncommitted_puts: u64,
    /// Open consumers; browsers do not count.
    pub input_handles: u64,
    pub output_handles: u64,
    /// Messages put since the queue manager started.
    pub enqueued: u64,
    /// Messages consumed since the queue manager started.
    pub dequeued: u64,
    #[serde(flatten)]
    pub removed: Removed,
    #[serde(flatten)]
    pub attributes: QueueAttributes,
    /// The attributes whose values come from wildcard entries.
    pub inherited: Vec<String>,
    /// With `order=strict`, the connection that has the turn.
    pub holder: Option<u64>,
    /// The poison messages that have stopped it, or with `order=group` their groups.
    pub halts: Vec<HaltStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HaltStatus {
    pub group: Option<String>,
    /// As JMS writes it.
    pub message_id: Option<String>,
    /// The message's number among those of its priority.
    pub sequence: u64,
    pub deliveries: u32,
    pub last_consumer: String,
    pub age_ms: u64,
}

/// What to do with the message that caused a halt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResumeAction {
    /// Deliver it once more.
    Retry,
    DeadLetter,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BridgeStatus {
    /// `queue:NAME` or `topic:NAME`.
    pub source: String,
    pub target: String,
    pub selector: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicStatus {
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubscriptionStatus {
    /// A plain subscription has none.
    pub name: Option<String>,
    pub client_id: Option<String>,
    pub topic: String,
    pub selector: Option<String>,
    pub durable: bool,
    pub shared: bool,
    pub no_local: bool,
    /// Though not durable, it outlasts a lost connection by `ft_reconnect_timeout`.
    #[serde(default)]
    pub fault_tolerant: bool,
    pub consumers: u64,
    pub depth: u64,
    /// The name under which the queue commands show and purge it.
    pub queue: String,
}

/// Who is on a connection.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    /// Whom it acts as.
    pub user: String,
    /// The AMQP container id, which JMS calls the client id.
    pub client_id: String,
    pub address: String,
    /// The client library, as it names itself.
    pub product: String,
    /// It reconnects by itself after a failover, so its subscriptions wait for it.
    #[serde(default)]
    pub fault_tolerant: bool,
    #[serde(default)]
    pub channel: String,
    #[serde(default)]
    pub login: Login,
}

/// What a connection has proved, before any mapping.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Login {
    pub user: String,
    /// What vouched for it: `password`, `certificate`, `ldap`, `kerberos`, `jwt` or `callout`.
    pub source: Option<String>,
    /// The groups that the source gave.
    pub groups: Vec<String>,
    pub tls: bool,
    /// Its certificate's.
    pub subject: Option<String>,
    pub common_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConnectionStatus {
    pub id: u64,
    #[serde(flatten)]
    pub peer: Peer,
    pub age_ms: u64,
    /// The queues that it has open for input.
    pub consuming: Vec<String>,
    /// Deliveries that it has not answered, outside any unit of work.
    pub unacknowledged: u64,
    /// Its units of work that have done something, oldest first.
    pub units_of_work: Vec<UnitStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnitStatus {
    /// Since its first put or get; time spent only holding a token does not count once it has
    /// other work.
    pub age_ms: u64,
    pub gets: u64,
    pub puts: u64,
    pub queues: Vec<String>,
    /// It holds only a token, and is waiting for work.
    pub idle: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchStatus {
    pub xid: Xid,
    pub state: BranchState,
    /// Who started it, and how long ago.
    pub user: String,
    pub client_id: String,
    pub age_ms: u64,
    /// What it holds, apart from units of work that are still open.
    pub gets: u64,
    pub puts: u64,
    pub queues: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenStatus {
    pub queue: String,
    /// It has the attribute `token`. If not, its messages may be anything.
    pub is_token_queue: bool,
    /// Messages on the token queue, held or free.
    pub tokens: u64,
    /// Every connection that consumes from the token queue or takes its control messages:
    /// holders, then waiters with the longest-waiting first, then the rest.
    pub workers: Vec<TokenWorker>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenWorker {
    pub connection: u64,
    #[serde(flatten)]
    pub peer: Peer,
    pub state: WorkerState,
    /// How long it has held or awaited the token.
    pub since_ms: u64,
    /// Where it takes control messages; a worker written by hand has no such queue.
    pub control_address: Option<String>,
}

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
