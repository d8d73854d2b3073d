//! One queue. Aliases, models and wildcard entries are queues that never hold a message.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use baton_model::admin::Histogram;
use baton_model::attribute::{Order, OverflowPolicy, Settings, Trace, Usage};
use baton_model::keys::GroupKey;
use baton_model::message::{NEVER, Traits};
use baton_model::position::LANES;
use baton_model::record::{Halt, QueueId, Removed};
use baton_model::wire::{DEAD_LETTER_QUEUE, UNDELIVERED_QUEUE};
use baton_model::{MessageInfo, Position, Priority, QueueAttributes, QueueName, Timestamp};

use crate::StoreId;
use crate::backlog::{Backlog, Entry};
use crate::choosy::Choosy;
use crate::connection::Route;
use crate::dates::Dates;
use crate::duplicates::SeenIds;
use crate::link::LinkKey;
use crate::mark::Mark;
use crate::outbox::{Barrier, Outbox};
use crate::recovery::Parts;
use crate::rules::Trigger;
use crate::store_id::StoreSet;
use crate::topics::Subscription;
use crate::turns::Turns;
use crate::watch::Gauge;

pub enum Kind {
    Local,
    /// A wildcard entry allowed it. It goes if it is still idle at this time.
    Dynamic {
        idle_until: Timestamp,
    },
    /// It lives and dies with this link.
    Temporary(LinkKey),
    Subscription(Box<Subscription>),
}

pub struct Queue {
    pub id: QueueId,
    pub name: QueueName,
    /// What its definition sets, and what that comes to with all that it inherits.
    pub own: Settings,
    pub attributes: QueueAttributes,
    /// The bridges that copy from it.
    pub bridges: Vec<QueueId>,
    pub kind: Kind,
    pub dates: Dates,
    /// The record of its latest definition.
    pub defined_after: Barrier,
    /// The store that has its marks and counters, and takes its persistent messages.
    pub home: StoreId,
    pub backlog: Backlog,
    pub next_sequence: [u64; LANES],
    pub marks: [Mark; LANES],
    /// The stores of the messages that were delivered under those marks.
    pub delivered_from: StoreSet,
    /// Held messages that are flagged in the journal one by one, instead of lying under a mark.
    pub flagged: BTreeSet<Position>,
    /// The record that its latest delivery waits for, and so must the next.
    pub barrier: Barrier,
    /// Failed messages that stay held until their redelivery delay is over.
    pub resting: BTreeSet<(Timestamp, Position)>,
    /// No lane's first message was put before this.
    pub oldest: [Timestamp; LANES],
    pub turns: Option<Box<Turns>>,
    pub trigger: Option<Box<Trigger>>,
    pub halts: BTreeMap<GroupKey, Halt>,
    pub seen_ids: SeenIds,
    pub review_at: Timestamp,
    /// When a subscription last lost a fault-tolerant subscriber, who may still come back.
    pub lost_at: Option<Timestamp>,
    /// No further stuck holder is logged before this.
    pub quiet_until: Timestamp,

    /// Open for input, oldest first.
    pub consumers: Vec<LinkKey>,
    pub browsers: Vec<LinkKey>,
    pub producers: Vec<LinkKey>,
    /// Producers that `flow_control` has stopped, each with the limit that did.
    pub stalled: Vec<(LinkKey, u64)>,
    /// Consumers that could take a message now, longest-waiting first, but for idle followers.
    pub waiting: VecDeque<LinkKey>,
    /// Consumers and browsers that are owed the answer to a drain.
    pub draining: Vec<LinkKey>,
    /// On an `exclusive` queue, the consumer that is not standing by.
    pub active: Option<LinkKey>,
    pub opened_exclusively: bool,
    /// Its consumers that have a cursor.
    pub choosy: Choosy,
    /// It is on the engine's list for the next dispatch.
    pub dirty: bool,
    /// How often a remote queue has chosen among its queue managers.
    pub choices: Cell<u64>,

    /// The held messages that prepared branches have got. Each is flagged in its store.
    pub locked: u64,
    pub uncommitted_puts: u64,
    pub uncommitted_bytes: u64,
    pub enqueued: u64,
    pub dequeued: u64,
    pub removed: Removed,
    pub backouts: u64,
    /// From its first delivery on.
    pub latency: Option<Box<Histogram>>,
    pub gauge: Gauge,
}

impl Queue {
    /// It inherits nothing until it is refreshed.
    pub fn new(id: QueueId, name: QueueName, own: Settings, kind: Kind) -> Self {
        Self {
            id,
            name,
            attributes: QueueAttributes::resolve(&own, &[]),
            own,
            bridges: Vec::new(),
            kind,
            dates: Dates::default(),
            defined_after: Barrier::NONE,
            home: StoreId::JOURNAL,
            backlog: Backlog::new(id),
            next_sequence: [0; LANES],
            marks: [Mark::default(); LANES],
            delivered_from: StoreSet::EMPTY,
            flagged: BTreeSet::new(),
            barrier: Barrier::NONE,
            resting: BTreeSet::new(),
            oldest: [0; LANES],
            turns: None,
            trigger: None,
            halts: BTreeMap::new(),
            seen_ids: SeenIds::default(),
            review_at: NEVER,
            lost_at: None,
            quiet_until: 0,
            consumers: Vec::new(),
            browsers: Vec::new(),
            producers: Vec::new(),
            stalled: Vec::new(),
            waiting: VecDeque::new(),
            draining: Vec::new(),
            active: None,
            opened_exclusively: false,
            choosy: Choosy::default(),
            dirty: false,
            choices: Cell::new(0),
            locked: 0,
            uncommitted_puts: 0,
            uncommitted_bytes: 0,
            enqueued: 0,
            dequeued: 0,
            removed: Removed::default(),
            backouts: 0,
            latency: None,
            gauge: Gauge::default(),
        }
    }

    /// Whether no consumer has a message from it, or has taken one since the start.
    pub fn is_cold(&self) -> bool {
        self.dequeued == 0 && self.backlog.held == 0
    }

    /// Counters and sequence numbers only grow, so each is the highest that any store has.
    pub fn recovered(parts: &Parts<'_>, name: &str, own: Settings, kind: Kind) -> Self {
        let (_, defined) = parts[0];
        let mut queue = Self::new(defined.id, QueueName::trusted(name), own, kind);
        for (store, part) in parts {
            queue.backlog.recover(*store, &part.pages);
            queue.removed = queue.removed.highest(part.removed);
            let next = queue.next_sequence.iter_mut().zip(part.next_sequence);
            next.for_each(|(next, stored)| *next = stored.max(*next));
        }
        if let Some((store, part)) = parts.iter().find(|(_, part)| part.marks != [0; LANES]) {
            let mark = |lane: usize| Mark::recovered(part.marks[lane], queue.next_sequence[lane]);
            (queue.home, queue.marks) = (*store, std::array::from_fn(mark));
        }
        queue.gauge = Gauge::at(queue.backlog.depth);
        Self { halts: defined.halts.clone(), seen_ids: SeenIds::recovered(parts), ..queue }
    }

    /// Whether a message in this store must move. A wildcard subscription's messages stay in the
    /// stores of the topics that they were published on.
    pub fn is_stray(&self, store: Option<StoreId>) -> bool {
        store.is_some_and(|store| store != self.home && store.is_durable())
            && self.is_stored()
            && self.subscription().is_none_or(|it| !it.topic.has_wildcard())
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
        matches!(self.kind, Kind::Local | Kind::Dynamic { .. })
            || self.subscription().is_some_and(|it| it.is_durable() || it.fault_tolerant)
    }

    /// What its user calls it.
    pub fn label(&self) -> &str {
        match self.subscription() {
            Some(subscription) => subscription.name().unwrap_or(subscription.topic.as_str()),
            None => self.name.as_str(),
        }
    }

    pub fn is_system(&self) -> bool {
        matches!(self.name.as_str(), DEAD_LETTER_QUEUE | UNDELIVERED_QUEUE)
    }

    pub fn is_xmit(&self) -> bool {
        self.attributes.usage == Usage::Xmit
    }

    pub fn is_pattern(&self) -> bool {
        QueueName::is_pattern(self.name.as_str())
    }

    pub fn is_ordered(&self) -> bool {
        self.attributes.order != Order::Priority
    }

    /// Whether groups must be kept with their consumers, there being several that take messages.
    pub fn has_affinity(&self) -> bool {
        let is_shared = self.subscription().is_none_or(|subscription| subscription.shared);
        self.attributes.group_affinity && !self.attributes.exclusive && is_shared
    }

    /// The messages that consumers, or their units of work, hold.
    pub fn held(&self) -> u64 {
        self.backlog.held - self.resting.len() as u64
    }

    pub fn is_idle(&self) -> bool {
        self.backlog.depth + self.uncommitted_puts == 0 && self.links().next().is_none()
    }

    pub fn has_seen(&self, route: &Route, dedup_id: u128, now: Timestamp) -> bool {
        route.rules(self).dedup_window > 0
            && self.seen_ids.has(route.dedup_key(dedup_id), route.store, now)
    }

    /// Whether a dead letter or a report may be put here. Neither is refused for its length, since
    /// the alternative is worse.
    pub fn takes_strays(&self) -> bool {
        self.has_room_for_strays() && !self.is_xmit()
    }

    pub fn has_room_for_strays(&self) -> bool {
        let rules = &self.attributes;
        let is_full = (1..=self.backlog.depth + self.uncommitted_puts).contains(&rules.max_depth)
            || (1..=self.backlog.bytes + self.uncommitted_bytes).contains(&rules.max_bytes);
        rules.put
            && !rules.token
            && (!is_full || rules.overflow_policy == OverflowPolicy::DiscardOld)
    }

    /// The lane for a report or a dead letter whose original was in `lane`.
    pub fn lane_for_stray(&self, lane: usize) -> usize {
        if self.attributes.fifo { Priority::DEFAULT.lane() } else { lane }
    }

    pub fn traces(&self, info: &MessageInfo) -> bool {
        info.traits.has(Traits::TRACE) || self.attributes.trace != Trace::Off
    }

    pub fn has_expired(&self, entry: &Entry, now: Timestamp) -> bool {
        entry.info.expires_at <= now && !self.attributes.token
    }

    /// Keeps deliveries in order: returns what a delivery that follows from `record` waits for.
    pub fn in_order_after(&mut self, record: Barrier, outbox: &Outbox) -> Barrier {
        self.barrier = outbox.join(self.barrier, record);
        self.barrier
    }

    pub fn forget_producer(&mut self, key: LinkKey) {
        strike_off(&mut self.producers, key);
        self.stalled.retain(|(other, _)| *other != key);
    }

    /// A consumer or a browser.
    pub fn forget_reader(&mut self, key: LinkKey) {
        strike_off(&mut self.draining, key);
        if strike_off(&mut self.browsers, key) || !strike_off(&mut self.consumers, key) {
            return;
        }
        self.turns.iter_mut().for_each(|turns| turns.forget(key));
        self.trigger.iter_mut().for_each(|it| it.note_consumer_gone(&self.attributes));
        self.choosy.remove(key);
        self.leave_line(key);
        self.active.take_if(|active| *active == key);
        self.opened_exclusively &= !self.consumers.is_empty();
    }

    pub fn leave_line(&mut self, key: LinkKey) {
        if let Some(place) = self.waiting.iter().position(|other| *other == key) {
            self.waiting.remove(place);
        }
    }

    pub fn links(&self) -> impl Iterator<Item = LinkKey> {
        self.consumers.iter().chain(&self.browsers).chain(&self.producers).copied()
    }
}

/// Says whether it was there. With thousands of links, this is several times faster than `retain`.
fn strike_off(links: &mut Vec<LinkKey>, key: LinkKey) -> bool {
    links.iter().position(|other| *other == key).map(|at| links.remove(at)).is_some()
}
