//! What a connection asks of the engine.

use std::sync::Arc;

use baton_model::admin::{AdminRequest, Peer};
use baton_model::gateway::{Advert, Hello, Standing, Transit};
use baton_model::keys::Keys;
use baton_model::message::Traits;
use baton_model::record::QueueId;
use baton_model::report::ReportRequest;
use baton_model::xa::Xid;
use baton_model::{Position, Priority, ReasonCode, Refusal, Selector, Timestamp};
use bytes::Bytes;

use crate::Rest;

/// Chosen by the caller, and never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConnectionId(pub u64);

/// Chosen by the caller, and never reused on its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LinkId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DeliveryId(pub u64);

/// Names a unit of work on its connection. No two in one epoch are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct UnitId(pub u64);

/// The caller's name for a request, returned with its answer.
pub type Tag = u32;

/// A command that names a link or delivery that no longer exists is ignored: the engine may have
/// ended it while the command was on its way. If it was part of a unit of work, that cannot commit.
#[derive(Debug)]
pub enum Command {
    /// Answered by `Connected`, or by `Disconnected` with a refusal. If `sole`, no other connection
    /// may have the same client id. An earlier connection of the same user and `instance` ends.
    /// If the same user's has the id to itself, the answer waits for that one's `Challenge`.
    Connect { peer: Box<Peer>, sole: bool, instance: Option<String> },
    /// The same for the agent that runs an [`Assignment`](crate::Assignment). If it has dialled
    /// another queue manager, `peer` has that one's name as its client id.
    ConnectGateway { gateway: QueueId, peer: Box<Peer> },
    /// Answers `Offer` with the far end's word. The link is then a consumer, or is `Closed`.
    Answer { link: LinkId, ticket: u64, answer: Box<Result<Standing, Refusal>> },
    /// The far end has ended such a link, or has not accepted a message. Answered by `Closed`.
    Sever { link: LinkId, refusal: Box<Refusal> },
    /// The far end of a route tells of a server.
    Advert { server: String, advert: Arc<Advert> },
    /// Answers `Challenge`: the client has been heard from.
    Alive,
    /// Backs out the connection's units of work and returns its deliveries, in one step.
    /// Answered by `Disconnected`.
    Disconnect { lost: bool },
    /// Answered by `Opened`, or by `Closed` with a refusal.
    OpenProducer { link: LinkId, target: Target },
    /// Answered by `Opened`, or by `Closed` with a refusal.
    OpenConsumer { link: LinkId, node: Node, options: ConsumerOptions },
    /// Answered by `Closed`. If `for_good`, a durable subscription ends with the link.
    Close { link: LinkId, for_good: bool },
    /// Answered by `Confirmed`, unless it has no tag and succeeds.
    Put(Put),
    /// Fails a put for a reason of the caller's, dooming its unit of work as any refusal does.
    RefusePut {
        link: LinkId,
        tag: Option<Tag>,
        unit: Option<UnitId>,
        unreported: bool,
        refusal: Box<Refusal>,
    },
    /// Drops the pieces of an unfinished put.
    AbortPut { link: LinkId },
    /// The consumer may be sent deliveries until it has had `limit`, a count that wraps.
    /// A drain is answered by `Drained`.
    Credit { link: LinkId, limit: u32, drain: bool },
    /// Deliveries of this total weight have left the caller's memory.
    Written { link: LinkId, weight: usize },
    /// Answered by `Chunk`.
    FetchChunk { link: LinkId, rest: Rest, index: u32 },
    /// With a tag, answered by `Settled` once the outcome has durably taken effect.
    Settle {
        link: LinkId,
        delivery: DeliveryId,
        outcome: Outcome,
        unit: Option<UnitId>,
        tag: Option<Tag>,
    },
    /// The client counts on work in this unit that the engine cannot do, so it must not commit.
    Doom { unit: UnitId, lost: Lost },
    /// On a coordinator link, whose closing backs the unit out. Answered by `Declared`, or by
    /// `Confirmed` with a refusal.
    Declare { link: LinkId, tag: Tag },
    /// Answered by `Confirmed`.
    Discharge { link: LinkId, tag: Tag, unit: UnitId, commit: bool },
    /// Names a unit, so that its client can ask about it. With a tag, answered by `Confirmed`.
    NameUnit { link: LinkId, tag: Option<Tag>, unit: UnitId, name: Sequence },
    /// Asks whether a unit committed, its commit having been sent `age` milliseconds ago. It never
    /// can afterwards. Answered by `Confirmed`.
    Resolve { link: LinkId, tag: Tag, name: Sequence, age: u64 },
    /// A transaction manager's request. Answered by `Confirmed`.
    Branch { link: LinkId, tag: Tag, xid: Box<Xid>, request: BranchRequest },
    /// On an admin link. Answered by `AdminReply`.
    Admin { link: LinkId, tag: u64, request: Box<AdminRequest> },
}

#[derive(Clone, Copy, Debug)]
pub enum BranchRequest {
    /// Makes the branch and binds a unit to it. That unit's commit then only hands its work to the
    /// branch, and its backout rolls the branch back. `timeout` is in milliseconds.
    Start {
        unit: UnitId,
        timeout: Option<u64>,
    },
    /// Binds another unit.
    Join {
        unit: UnitId,
    },
    Prepare,
    Commit,
    /// With a name, it can be asked about as a unit can.
    CommitOnePhase {
        name: Option<Sequence>,
    },
    Rollback,
    Forget,
}

/// A client's own name for a put or a unit of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// Aligned for its `u128`, it would pad every command.
#[repr(Rust, packed(8))]
pub struct Sequence {
    pub session: u128,
    /// From 1.
    pub number: u64,
}

/// Work that came too late for its link or its unit.
#[derive(Clone, Copy, Debug)]
pub enum Lost {
    Put,
    Get,
}

impl Lost {
    pub(crate) fn refusal(self) -> Refusal {
        let cause = match self {
            Self::Put => "one of its messages did not arrive whole",
            Self::Get => "it answered a delivery that had already gone back to its queue",
        };
        Refusal::new(ReasonCode::HOBJ_ERROR, "", cause).with_remedy("Run the unit of work again.")
    }
}

#[derive(Clone, Debug)]
pub enum Node {
    Queue(String),
    Topic(String),
    /// An existing queue, else an existing topic, else a new queue where that is allowed.
    Either(String),
    /// Another queue manager, and a queue of its.
    Remote(Box<(String, String)>),
    /// A new queue, never journalled, that is deleted when this link closes.
    TemporaryQueue,
    TemporaryTopic,
    /// The durable subscription that the consumer's options name.
    Subscription,
}

impl Node {
    pub fn remote(manager: &str, queue: &str) -> Self {
        Self::Remote(Box::new((manager.to_owned(), queue.to_owned())))
    }

    /// What grants know it by: for a remote one, its queue manager. Empty if it has none yet.
    pub fn name(&self) -> &str {
        match self {
            Self::Queue(name) | Self::Topic(name) | Self::Either(name) => name,
            Self::Remote(names) => &names.0,
            _ => "",
        }
    }
}

/// What a consumer calls its subscription, so that it can share or resume it.
#[derive(Clone, Debug)]
pub struct SubscriptionName {
    pub name: String,
    /// It does not belong to the connection's client id.
    pub global: bool,
    pub durable: bool,
    pub shared: bool,
}

#[derive(Clone, Debug)]
pub enum Target {
    Node(Node),
    /// Each message names its queue.
    Relay,
    /// Takes admin requests, and relays their replies even while the queue manager quiesces.
    Admin,
    /// Controls, names or asks about units of work.
    Coordinator,
    /// Takes another queue manager's messages. `Standing` comes before `Opened`. A ping is only
    /// `Closed`, with any refusal.
    Link {
        hello: Box<Hello>,
        is_ping: bool,
    },
    /// Makes the connection that of the route which has its client id as a name.
    Route {
        is_ping: bool,
    },
}

#[derive(Clone, Debug)]
pub struct ConsumerOptions {
    /// Deliveries are copies, and the messages stay. A topic cannot be browsed.
    pub browse: bool,
    /// A browser passes over all that comes before this.
    pub browse_from: Option<Position>,
    pub exclusive: bool,
    /// A message is consumed by being sent.
    pub presettled: bool,
    /// For deliveries still unanswered when the link closes in good order.
    pub on_close: Outcome,
    /// The token queue whose worker takes its control messages on this link.
    pub controls: Option<String>,
    /// A larger message closes the link instead of being delivered.
    pub max_size: Option<u64>,
    pub selector: Option<Selector>,
    /// On a topic: leaves out the consumer's own publications.
    pub no_local: bool,
    /// On a topic. Without a name, the subscription lasts as long as the link.
    pub subscription: Option<SubscriptionName>,
    /// What a fault-tolerant client calls this link on every connection.
    pub link_name: Option<String>,
    /// The client would never open it again, so a handover does not close it.
    pub irreplaceable: bool,
    /// On a topic: a multicast daemon opens it, and needs only what no channel carries.
    pub multicast: bool,
}

impl Default for ConsumerOptions {
    fn default() -> Self {
        let on_close = Outcome::Abandoned;
        Self {
            browse: false,
            browse_from: None,
            exclusive: false,
            presettled: false,
            on_close,
            controls: None,
            max_size: None,
            selector: None,
            no_local: false,
            subscription: None,
            link_name: None,
            irreplaceable: false,
            multicast: false,
        }
    }
}

/// A message, or one chunk of it.
#[derive(Clone, Debug)]
pub struct Put {
    pub link: LinkId,
    pub tag: Option<Tag>,
    pub unit: Option<UnitId>,
    /// The destination, on a relay or admin link.
    pub to: Option<Node>,
    pub durable: bool,
    pub priority: Priority,
    /// In milliseconds.
    pub time_to_live: Option<u64>,
    /// It stays out of consumers' sight until this time.
    pub delayed_until: Option<Timestamp>,
    /// The length of the body, as far as it is known; `max_length` limits this.
    pub length: u64,
    /// At most one chunk's worth, and exactly that if there is `more`.
    pub bytes: Bytes,
    pub more: bool,
    pub facts: Facts,
}

/// What the sections before a message's body say to the engine.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub keys: Keys,
    pub traits: Traits,
    /// Its refusal is counted and logged instead of answered.
    pub unreported: bool,
    /// Outside a unit of work, a put with a number that was stored before is only confirmed.
    pub sequence: Option<Sequence>,
    pub requests: Option<Arc<Requests>>,
}

impl Facts {
    pub(crate) fn dedup_id(&self) -> Option<u128> {
        self.requests.as_ref()?.dedup_id
    }

    pub(crate) fn transit(&self) -> Option<&Transit> {
        self.requests.as_ref()?.transit.as_ref()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Requests {
    pub dedup_id: Option<u128>,
    pub reports: Option<ReportRequest>,
    /// Only on a link from another queue manager.
    pub transit: Option<Transit>,
}

/// What a consumer makes of a delivery.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    /// Back to its place, as if never delivered.
    Released,
    /// Back to its place, flagged as redelivered but not counted as a failure.
    Abandoned,
    /// Back to its place, with its backout count raised.
    Failed,
    /// Its consumer died. That is a failure only if it had nothing else; otherwise the message
    /// comes under suspicion.
    Lost {
        alone: bool,
    },
    /// Back to its place, and never to this consumer again.
    NotHere {
        failed: bool,
    },
    /// To the backout or dead-letter queue, with the consumer's words.
    Rejected(Box<str>),
}
