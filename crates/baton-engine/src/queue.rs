//! One local queue.

use std::collections::{BTreeSet, VecDeque};

use baton_model::load::RecoveredQueue;
use baton_model::position::LANES;
use baton_model::record::{QueueId, RecordNumber, Removed};
use baton_model::{Position, QueueAttributes, QueueName, Timestamp};

use crate::backlog::{Backlog, Entry, PageTable};
use crate::link::LinkKey;
use crate::mark::Mark;
use crate::topics::Subscription;

pub enum Kind {
    Local,
    /// It lives and dies with this link.
    Temporary(LinkKey),
    Subscription(Box<Subscription>),
}

pub struct Queue {
    pub id: QueueId,
    pub name: QueueName,
    pub attributes: QueueAttributes,
    pub kind: Kind,
    /// The record of its latest definition.
    pub defined_after: RecordNumber,
    pub backlog: Backlog,
    pub next_sequence: [u64; LANES],
    pub marks: [Mark; LANES],
    /// Held messages that are flagged in the journal one by one, instead of lying under a mark.
    pub flagged: BTreeSet<Position>,
    /// The record that its latest delivery waits for, and so must the next.
    pub barrier: RecordNumber,

    /// Open for input, oldest first.
    pub consumers: Vec<LinkKey>,
    pub browsers: Vec<LinkKey>,
    pub producers: Vec<LinkKey>,
    /// Consumers that could take a message now, longest-waiting first.
    pub waiting: VecDeque<LinkKey>,
    /// Consumers and browsers that are owed the answer to a drain.
    pub draining: Vec<LinkKey>,
    /// On an `exclusive` queue, the consumer that is not standing by.
    pub active: Option<LinkKey>,
    pub opened_exclusively: bool,
    /// Its consumers that have a cursor.
    pub choosy: Vec<LinkKey>,
    /// It is on the engine's list for the next dispatch.
    pub dirty: bool,

    pub uncommitted_puts: u64,
    pub enqueued: u64,
    pub dequeued: u64,
    pub removed: Removed,
}

impl Queue {
    pub fn new(id: QueueId, name: QueueName, attributes: QueueAttributes, kind: Kind) -> Self {
        Self {
            id,
            name,
            attributes,
            kind,
            defined_after: 0,
            backlog: Backlog::new(id, &[], &mut PageTable::default()),
            next_sequence: [0; LANES],
            marks: [Mark::default(); LANES],
            flagged: BTreeSet::new(),
            barrier: 0,
            consumers: Vec::new(),
            browsers: Vec::new(),
            producers: Vec::new(),
            waiting: VecDeque::new(),
            draining: Vec::new(),
            active: None,
            opened_exclusively: false,
            choosy: Vec::new(),
            dirty: false,
            uncommitted_puts: 0,
            enqueued: 0,
            dequeued: 0,
            removed: Removed::default(),
        }
    }

    pub fn recovered(
        stored: &RecoveredQueue,
        attributes: QueueAttributes,
        kind: Kind,
        table: &mut PageTable,
    ) -> Self {
        let mark = |lane: usize| Mark::recovered(stored.marks[lane], stored.next_sequence[lane]);
        Self {
            backlog: Backlog::new(stored.id, &stored.pages, table),
            next_sequence: stored.next_sequence,
            marks: std::array::from_fn(mark),
            removed: stored.removed,
            ..Self::new(stored.id, QueueName::trusted(&stored.definition.name), attributes, kind)
        }
    }

    pub fn is_temporary(&self) -> bool {
        self.creator().is_some()
    }

    pub fn creator(&self) -> Option<LinkKey> {
        match self.kind {
            Kind::Temporary(creator) => Some(creator),
            _ => None,
        }
    }

    pub fn subscription(&self) -> Option<&Subscription> {
        match &self.kind {
            Kind::Subscription(subscription) => Some(subscription),
            _ => None,
        }
    }

    /// Whether it, and its persistent messages, survive a restart.
    pub fn is_stored(&self) -> bool {
        matches!(self.kind, Kind::Local)
            || self.subscription().is_some_and(Subscription::is_durable)
    }

    /// What its user calls it.
    pub fn label(&self) -> &str {
        match self.subscription() {
            Some(Subscription { key: Some(key), .. }) => &key.name,
            Some(subscription) => subscription.topic.as_str(),
            None => self.name.as_str(),
        }
    }

    /// Whether `max_depth` leaves no room, given that `leaving` messages go in the same commit.
    pub fn is_full(&self, leaving: u64) -> bool {
        let limit = self.attributes.max_depth;
        limit > 0 && self.backlog.depth + self.uncommitted_puts >= limit.saturating_add(leaving)
    }

    pub fn has_expired(&self, entry: &Entry, now: Timestamp) -> bool {
        entry.info.expires_at <= now && !self.attributes.token
    }

    /// Keeps deliveries in order: returns what a delivery that follows from `record` waits for.
    pub fn in_order_after(&mut self, record: RecordNumber) -> RecordNumber {
        self.barrier = self.barrier.max(record);
        self.barrier
    }

    pub fn forget_link(&mut self, key: LinkKey) {
        for links in [
            &mut self.consumers,
            &mut self.browsers,
            &mut self.producers,
            &mut self.draining,
            &mut self.choosy,
        ] {
            links.retain(|other| *other != key);
        }
        self.waiting.retain(|other| *other != key);
        self.active.take_if(|active| *active == key);
        self.opened_exclusively &= !self.consumers.is_empty();
    }

    pub fn links(&self) -> impl Iterator<Item = LinkKey> {
        self.consumers.iter().chain(&self.browsers).chain(&self.producers).copied()
    }
}
