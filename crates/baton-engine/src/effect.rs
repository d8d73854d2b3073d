//! What the engine asks of its caller.

use std::sync::Arc;

use baton_model::access::AuditRecord;
use baton_model::admin::AdminReply;
use baton_model::attribute::{NpsendCheck, StoreAttributes, StoreSpec};
use baton_model::gateway::{Advert, Hello, Standing, Transit};
use baton_model::load::Load;
use baton_model::message::Extras;
use baton_model::multicast::Carrier;
use baton_model::record::{Place, QueueId, Record};
use baton_model::{DeadLetter, PageId, Position, Priority, Refusal, Selector};
use bytes::Bytes;

use crate::{ConnectionId, DeliveryId, Errand, LinkId, StoreId, Tag, UnitId, WRITE_WINDOW_BYTES};

/// Something to tell a client. By the time it is output, everything it reveals is durable.
#[derive(Debug)]
pub enum Effect {
    Connected(Box<Welcome>),
    /// Another connection wants this one's client id. Answer with `Alive` or `Disconnect`.
    Challenge,
    /// `to` is absent for links that have no queue or topic of their own.
    Opened {
        link: LinkId,
        to: Option<Box<Opened>>,
    },
    /// The link's last effect. With a refusal, the engine refused or ended it.
    Closed {
        link: LinkId,
        refusal: Option<Box<Refusal>>,
    },
    /// The connection's last effect. With a refusal, the engine ended it.
    Disconnected {
        refusal: Option<Box<Refusal>>,
    },
    /// A put or discharge succeeded or was refused.
    Confirmed {
        link: LinkId,
        tag: Option<Tag>,
        unit: Option<UnitId>,
        refusal: Option<Box<Refusal>>,
    },
    /// May come before `Opened`. A producer is `Free` until told otherwise.
    Pace {
        link: LinkId,
        pace: Pace,
    },
    Declared {
        link: LinkId,
        tag: Tag,
        unit: UnitId,
    },
    Deliver {
        link: LinkId,
        delivery: Delivery,
    },
    /// `None` if the message has left its queue.
    Chunk {
        link: LinkId,
        bytes: Option<Bytes>,
    },
    /// Nothing more is available. The unused credit is spent: the link has now had `count`.
    Drained {
        link: LinkId,
        count: u32,
    },
    /// `applied` is false if the outcome's unit of work was backed out.
    Settled {
        link: LinkId,
        tag: Tag,
        applied: bool,
    },
    AdminReply {
        link: LinkId,
        tag: u64,
        reply: Box<AdminReply>,
    },
    /// Open a sending link to the queue manager at the far end, and give its `Answer`.
    Offer {
        ticket: u64,
        hello: Box<Hello>,
        compresses: bool,
    },
    /// The answer to another queue manager's offer.
    Standing {
        link: LinkId,
        standing: Box<Standing>,
    },
    /// For the far end of a route. It replaces any of that server that is still unsent.
    Advert {
        server: String,
        advert: Arc<Advert>,
    },
}

/// What a client is told about the queue manager.
#[derive(Debug)]
pub struct Welcome {
    pub identity: String,
    /// Whom the client acts as.
    pub user: String,
    pub npsend_check: NpsendCheck,
    pub outcome_retention: u64,
}

/// What a link turned out to be open on.
#[derive(Debug)]
pub struct Opened {
    pub name: String,
    pub is_topic: bool,
    /// A subscription's own.
    pub selector: Option<Selector>,
    pub no_local: bool,
    /// The link made it, and its client does not know the name yet.
    pub is_new: bool,
    pub prefetch: Option<u32>,
    /// For a multicast daemon.
    pub carriers: Option<Vec<Carrier>>,
}

/// How much a producer may send ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Free,
    /// Little, so that it can be stopped near the limit of `flow_control`.
    Limited,
    Stopped,
}

/// What the queue manager changes in a message's properties as it delivers it.
#[derive(Debug, Default)]
pub struct Stamps {
    pub fence: Option<u64>,
    /// Without one, any that the producer claimed is removed.
    pub sender: Option<String>,
    pub dead_letter: Option<Arc<DeadLetter>>,
    /// The expiry time that the producer wrote does not hold.
    pub hides_expiry: bool,
    /// Where a message on a transmission queue is going, unless it is being sent there.
    pub bound_for: Option<String>,
}

/// Something for the log.
#[derive(Debug)]
pub enum Notice {
    Warning { id: &'static str, text: String },
    Traced(Traced),
    Audit(Box<AuditRecord>),
}

#[derive(Debug)]
pub struct Traced {
    pub event: TraceEvent,
    pub destination: String,
    /// The message's number among those of its priority.
    pub sequence: u64,
    pub connection: ConnectionId,
    /// Its first chunk, if that is at hand.
    pub head: Option<Bytes>,
    pub with_body: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceEvent {
    Arrived,
    Bridged,
    Delivered,
    Consumed,
}

#[derive(Debug)]
pub struct Delivery {
    pub id: DeliveryId,
    pub position: Position,
    pub durable: bool,
    pub priority: Priority,
    /// The milliseconds that are left.
    pub time_to_live: Option<u64>,
    pub delivery_count: u32,
    pub stamps: Option<Box<Stamps>>,
    /// The first chunk of the message's `size` bytes.
    pub head: Bytes,
    pub size: u32,
    /// Present if there are more chunks. Such a message stays on its queue, even for a presettled
    /// consumer, until the caller accepts it.
    pub rest: Option<Rest>,
    pub(crate) in_transit: Option<Arc<Extras>>,
}

impl Delivery {
    /// What a message from a transmission queue has beside its bytes.
    pub fn transit(&self) -> Option<&Transit> {
        self.in_transit.as_ref()?.transit.as_ref()
    }

    /// What the delivery counts against its link's write window.
    pub fn weight(&self) -> usize {
        (self.size as usize).min(WRITE_WINDOW_BYTES) + size_of::<Self>()
    }
}

/// Where a large message's other chunks are.
#[derive(Clone, Copy, Debug)]
pub struct Rest {
    pub(crate) store: StoreId,
    pub(crate) at: Place,
}

/// Goes back to the engine with the answer to a load.
#[derive(Clone, Copy, Debug)]
pub struct LoadTicket(pub(crate) Purpose);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    Page { store: StoreId, queue: QueueId, page: PageId, serial: u64 },
    Chunk { connection: ConnectionId, link: LinkId, rest: Rest, index: u32 },
    Relocation { queue: QueueId },
    Chosen { serial: u64 },
}

/// Work for one store.
#[derive(Debug, Default)]
pub struct StoreWork {
    pub records: Vec<Record>,
    /// Each is answered only once so many of `records` are in the store.
    pub loads: Vec<(usize, LoadTicket, Load)>,
    /// Each of [`Engine::cut`](crate::Engine::cut)'s points, after exactly so many of `records`.
    pub cuts: Vec<(usize, u64)>,
    /// The weight of the records that were made for it, some of which may come only later.
    pub weight: usize,
    /// After the rest, remove the store and call `store_destroyed`.
    pub destroy: bool,
    /// Someone is waiting for a record, perhaps an earlier one. Otherwise records may ride on a
    /// later batch, within a few milliseconds.
    pub urgent: bool,
}

#[derive(Debug)]
pub enum StoreRequest {
    /// Answered by `store_created`.
    Create(StoreId, Box<StoreSpec>),
    Configure(StoreId, Box<StoreAttributes>),
}

/// The caller takes the contents of these, and leaves them empty.
#[derive(Debug, Default)]
pub struct Output {
    pub effects: Vec<(ConnectionId, Effect)>,
    /// By [`StoreId::index`].
    pub stores: Vec<StoreWork>,
    pub requests: Vec<StoreRequest>,
    pub errands: Vec<Errand>,
    pub notices: Vec<Notice>,
}
