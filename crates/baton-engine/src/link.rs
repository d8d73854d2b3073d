//! The two ends that a client can open: producers and consumers.

use std::collections::BTreeSet;
use std::sync::Arc;

use baton_model::record::{BodyId, QueueId};
use baton_model::{Position, Timestamp, TopicName};

use crate::ascending::Ascending;
use crate::connection::Routes;
use crate::network::Outlet;
use crate::outbox::{Barrier, Outbox};
use crate::selection::Cursor;
use crate::sessions::Verdict;
use crate::{ConnectionId, ConsumerOptions, DeliveryId, Effect, LinkId, Pace, UnitId};

/// A consumer gets no more while deliveries of this weight are not reported written, so one that
/// grants credit but does not read costs little memory. The caller may sit on less than half.
pub const WRITE_WINDOW_BYTES: usize = 1 << 20;

/// The same for all of a connection's consumers together.
pub const CONNECTION_WINDOW_BYTES: usize = 8 * WRITE_WINDOW_BYTES;

/// A consumer gets no more while it has this many deliveries unanswered or passed over.
const MAX_OUTSTANDING: usize = 100_000;

pub type LinkKey = (ConnectionId, LinkId);

/// Keeps one link's effects in order.
pub struct Channel {
    pub key: LinkKey,
    /// The record that its latest effect waits for.
    pub barrier: Barrier,
}

impl Channel {
    pub fn new(key: LinkKey) -> Self {
        Self { key, barrier: Barrier::NONE }
    }

    pub fn emit(&mut self, outbox: &mut Outbox, after: Barrier, effect: Effect) {
        self.barrier = outbox.join(self.barrier, after);
        outbox.emit(self.key.0, self.barrier, effect);
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum Destination {
    Queue(QueueId),
    Topic(TopicName),
    /// Another queue manager, and a queue of its.
    Remote(Arc<(String, String)>),
    /// Each message has a heading, from another queue manager.
    Link,
    Route,
    Relay,
    Admin,
    Coordinator,
}

pub struct Producer {
    pub channel: Channel,
    pub destination: Destination,
    pub upload: Upload,
    pub pace: Pace,
    /// How many queues have stopped it.
    pub stalls: u32,
    /// Its puts since the last that met `flow_control`.
    pub free_puts: u32,
}

/// How far a message that comes in chunks has got.
pub enum Upload {
    None,
    Staging(Box<Staging>),
    /// It was refused, and its remaining chunks are ignored.
    Refused,
    /// It was sent before, so only its end matters.
    Resent(Verdict),
}

impl Upload {
    pub fn unit(&self) -> Option<UnitId> {
        match self {
            Self::Staging(staging) => staging.unit,
            _ => None,
        }
    }
}

pub struct Staging {
    pub routes: Routes,
    pub body: BodyId,
    pub size: u64,
    pub unit: Option<UnitId>,
}

/// A delivery that awaits its outcome.
pub struct Unanswered {
    pub position: Position,
    /// The client cannot have seen it before this record was durable.
    pub sent_after: Barrier,
    pub sent_at: Timestamp,
}

/// Whether a consumer must answer all that it has before it gets more, so that a message under
/// suspicion is alone with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Solitude {
    None,
    Until(Timestamp),
    Waived,
}

pub struct Consumer {
    pub channel: Channel,
    pub queue: QueueId,
    /// The alias that it was opened by.
    pub alias: Option<QueueId>,
    pub options: ConsumerOptions,
    /// Deliveries so far, and the count at which credit runs out. Both wrap.
    pub count: u32,
    pub limit: u32,
    /// Its destination's `prefetch`, which binds it once it has asked for more than that.
    prefetch: usize,
    most_credit: u32,
    /// It drained, so its application has taken all that it had: one more may pass that bound.
    is_hungry: bool,
    pub solitude: Solitude,
    pub unwritten: usize,
    /// It was passed over because its connection's window is full.
    pub throttled: bool,
    pub unanswered: Ascending<DeliveryId, Unanswered>,
    /// Answered inside units of work that are still open.
    pub in_units: usize,
    /// It asked for a message after its last answer, having no credit left. That is how a get
    /// without prefetch looks: the application is blocked on it.
    pub asked_afresh: bool,
    /// Set while it is in its queue's waiting line.
    pub waiting_since: Option<Timestamp>,
    /// Orders the line. It joins with its old ticket if it left only to end a drain.
    pub ticket: u64,
    pub keeps_place: bool,
    /// Messages that it must not be given again.
    pub skip: BTreeSet<Position>,
    /// For a browser, and for a consumer that passes over some messages.
    pub cursor: Option<Box<Cursor>>,
    pub outlet: Option<Box<Outlet>>,
}

impl Consumer {
    pub fn new(key: LinkKey, queue: QueueId, options: ConsumerOptions) -> Self {
        Self {
            channel: Channel::new(key),
            queue,
            alias: None,
            cursor: (options.browse || options.selector.is_some())
                .then(|| Box::new(Cursor::new(&options))),
            options,
            count: 0,
            limit: 0,
            prefetch: usize::MAX,
            most_credit: 0,
            is_hungry: false,
            solitude: Solitude::None,
            unwritten: 0,
            throttled: false,
            unanswered: Ascending::default(),
            in_units: 0,
            asked_afresh: false,
            waiting_since: None,
            ticket: 0,
            keeps_place: false,
            skip: BTreeSet::new(),
            outlet: None,
        }
    }

    pub fn credit(&self) -> u32 {
        self.limit.wrapping_sub(self.count).cast_signed().max(0).cast_unsigned()
    }

    pub fn set_prefetch(&mut self, prefetch: Option<u32>) {
        self.prefetch = prefetch.map_or(usize::MAX, |count| count.max(1) as usize);
    }

    pub fn grant(&mut self, limit: u32, drain: bool) {
        let had_none = self.credit() == 0;
        (self.limit, self.is_hungry) = (limit, drain);
        self.asked_afresh |= had_none && self.credit() > 0;
        self.most_credit = self.most_credit.max(self.credit());
    }

    /// It has no delivery whose outcome has yet to take effect.
    pub fn is_empty_handed(&self) -> bool {
        self.unanswered.is_empty() && self.in_units == 0
    }

    pub fn count_delivery(&mut self, weight: usize) {
        (self.count, self.is_hungry) = (self.count.wrapping_add(1), false);
        self.unwritten += weight;
    }

    /// It has credit, and will be able to use it without doing anything but read.
    pub fn wants_more(&self) -> bool {
        let is_bound = self.most_credit as usize > self.prefetch && !self.is_hungry;
        self.credit() > 0
            && self.unanswered.len() + self.skip.len() < MAX_OUTSTANDING
            && !(is_bound && self.unanswered.len() >= self.prefetch)
            && !matches!(self.solitude, Solitude::Until(_))
    }

    pub fn can_take(&self) -> bool {
        self.wants_more() && self.unwritten < WRITE_WINDOW_BYTES && !self.throttled
    }

    /// Its application is waiting for a message, rather than working on one with credit to spare.
    pub fn is_blocked_in_get(&self) -> bool {
        self.credit() > 0 && self.unanswered.is_empty() && (self.in_units == 0 || self.asked_afresh)
    }
}
