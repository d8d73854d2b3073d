//! Events: kept for the caller, and put as messages.
//!
//! An event may be raised in the middle of a record, so its message waits for the end of the step.
//! It is not persistent, and is dropped if it finds no room: it never holds up what it tells of.
//! Like any effect, it is seen only once what it reveals is durable.

use std::collections::VecDeque;
use std::fmt::Display;

use baton_model::admin::{Event, EventMessage};
use baton_model::attribute::{ChannelEvents, Settings};
use baton_model::keys::{Keys, id_key};
use baton_model::message::NEVER;
use baton_model::record::QueueId;
use baton_model::report::{ReportOptions, ReportRequest};
use baton_model::wire::{CHANNEL_EVENT_QUEUE, MANAGER_EVENT_QUEUE, PERFORMANCE_EVENT_QUEUE};
use baton_model::{MessageInfo, Priority, QueueName, Timestamp, TopicName};

use super::clipped;
use crate::branch::NO_CONNECTION;
use crate::connection::{Arrival, Body, Route, Routes};
use crate::outbox::Barrier;
use crate::queue::Kind;
use crate::selection::Candidate;
use crate::store_id::StoreSet;
use crate::{Engine, StoreId};

/// Past this many that the caller has not taken, the oldest go.
const MAX_UNTAKEN: usize = 1024;
/// The most monitor events of one step, and of one subscription.
const MAX_WAITING: usize = 10_000;
const EVENT_QUEUE_DEPTH: u64 = 3000;
const DROP_NOTICE_INTERVAL_MS: u64 = 60_000;

#[derive(Default)]
pub struct Events {
    untaken: VecDeque<Event>,
    /// With the stores that record what each tells of.
    unposted: Vec<(Event, Address, StoreSet)>,
    serial: u64,
    dropped: u64,
    /// No further drop is logged before this.
    quiet_until: Timestamp,
}

pub enum Address {
    /// With the queue that the event is about, which must not get it: that could go on for ever.
    Queue(&'static str, Option<QueueId>),
    Monitor(TopicName),
}

pub trait Detailed {
    /// An empty value is left out.
    fn with(self, name: &str, value: impl Display) -> Self;
}

impl Detailed for Event {
    fn with(mut self, name: &str, value: impl Display) -> Self {
        let value = Some(clipped(&value.to_string())).filter(|it| !it.is_empty());
        self.details.extend(value.map(|value| (name.to_owned(), value)));
        self
    }
}

impl Engine {
    /// The events of queues, channels and authority since the last call, oldest first, whether or
    /// not they were put as messages.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.watch.events.untaken).into()
    }

    pub(super) fn event(&self, kind: &str, object: &str) -> Event {
        Event { at: self.now, kind: kind.to_owned(), object: clipped(object), details: [].into() }
    }

    pub(super) fn keep_event(&mut self, event: Event) {
        debug_assert!(Event::KINDS.contains(&event.kind.as_str()));
        let untaken = &mut self.watch.events.untaken;
        if untaken.len() == MAX_UNTAKEN {
            untaken.pop_front();
        }
        untaken.push_back(event);
    }

    pub(super) fn send_event(&mut self, event: Event, to: Address, reveals: StoreSet) {
        // A depth event comes only once, so monitor events must leave it room.
        let room = if matches!(to, Address::Monitor(_)) { MAX_WAITING } else { 2 * MAX_WAITING };
        match self.watch.events.unposted.len() < room {
            true => self.watch.events.unposted.push((event, to, reveals)),
            false => self.drop_event("too many came at once"),
        }
    }

    /// The stores that record a queue and its messages.
    pub(super) fn stores_behind(&self, id: QueueId) -> StoreSet {
        let queue = &self.queues[&id];
        if !queue.is_stored() {
            return StoreSet::EMPTY;
        }
        let stores = queue.backlog.known_to.durable().iter().chain([queue.home, StoreId::JOURNAL]);
        stores.filter(|store| self.stores.is_open(*store)).collect()
    }

    /// Makes the queues of the events that are enabled, unless something has their names.
    pub(crate) fn provide_event_queues(&mut self) {
        let has_channel_events = self.manager.channel_events != ChannelEvents::Disabled;
        for (is_wanted, name, description) in [
            (self.manager.performance_events, PERFORMANCE_EVENT_QUEUE, "Events of queues' depths"),
            (has_channel_events, CHANNEL_EVENT_QUEUE, "Events of channels"),
            (self.manager.authority_events, MANAGER_EVENT_QUEUE, "Events of refused authority"),
        ] {
            if is_wanted && !self.names.contains_key(name) {
                let own = Settings::from([
                    ("description".to_owned(), description.to_owned()),
                    ("max_depth".to_owned(), EVENT_QUEUE_DEPTH.to_string()),
                ]);
                self.create_queue(QueueName::trusted(name), own, Kind::Local);
            }
        }
    }

    /// Puts the event messages that wait, and says whether there were any.
    #[inline]
    pub(crate) fn post_events(&mut self) -> bool {
        if self.watch.events.unposted.is_empty() {
            return false;
        }
        for (event, to, reveals) in std::mem::take(&mut self.watch.events.unposted) {
            if !self.is_stopped() {
                self.post_event(&event, &to, reveals);
                self.outbox.boundary();
            }
        }
        true
    }

    fn post_event(&mut self, event: &Event, to: &Address, reveals: StoreSet) {
        if !self.may_spill() && self.pages.bytes >= self.config.cache_bytes {
            return self.drop_event("memory and disk are full");
        }
        self.watch.events.serial += 1;
        let message_id =
            &format!("ID:{}-{}-{}", self.identity, self.epoch, self.watch.events.serial);
        let topic = if let Address::Monitor(topic) = to { Some(topic.as_str()) } else { None };
        let message = EventMessage { event, message_id, manager: &self.config.name, topic };
        let bytes = (self.config.encoding.render_event)(&message);
        let info = MessageInfo {
            size: bytes.len() as u32,
            put_at: self.now,
            expires_at: NEVER,
            keys: Keys { message_id: id_key(message_id), ..Keys::default() },
            ..MessageInfo::default()
        };
        let priority = Priority::DEFAULT;
        let routes = match to {
            Address::Queue(name, about) => self.route_event(name, *about),
            Address::Monitor(topic) => self.route_to_monitors(
                topic,
                &Candidate { priority, info: &info, sender: None, head: &bytes },
            ),
        };
        let (body, user) = (Body::Inline(bytes), Some(self.config.name.as_str().into()));
        let arrival = Arrival { routes, priority, info, body, dedup_id: None, user };
        let after = self.outbox.join(Barrier::EPOCH, self.outbox.all_in(reveals));
        self.enqueue(NO_CONNECTION, &arrival, after);
    }

    /// As for a report, the name may be that of an alias or of a remote queue.
    fn route_event(&mut self, name: &str, about: Option<QueueId>) -> Routes {
        let request = ReportRequest {
            options: ReportOptions::default(),
            reply_to: name.to_owned(),
            manager: None,
        };
        match self.place_for_report(&request) {
            Ok((queue, _)) if Some(queue) == about => {}
            Ok((queue, heading)) => {
                return [Route { heading, ..Route::to(queue, StoreId::SCRATCH) }].into();
            }
            Err(code) => self.drop_event(&format!("{name} refuses it with {code}")),
        }
        Routes::new()
    }

    fn route_to_monitors(&mut self, topic: &TopicName, message: &Candidate<'_>) -> Routes {
        let (mut routes, mut is_missed) = (Routes::new(), false);
        for id in self.topics.subscribers.matching(topic) {
            let queue = self.queues.get_mut(id).expect("a subscription has a queue");
            let selector = queue.subscription().and_then(|it| it.selector.as_ref());
            if !message.passes(selector, &self.config.encoding) {
                continue;
            } else if queue.backlog.depth >= MAX_WAITING as u64 {
                (queue.removed.discarded, is_missed) = (queue.removed.discarded + 1, true);
                continue;
            }
            let route = Route::to(*id, StoreId::SCRATCH);
            routes.push(Route { is_subscription: true, is_copy: true, ..route });
        }
        if is_missed {
            self.drop_event(&format!("a subscription to a monitor topic has {MAX_WAITING} unread"));
        }
        routes
    }

    fn drop_event(&mut self, why: &str) {
        let events = &mut self.watch.events;
        events.dropped += 1;
        if self.now >= events.quiet_until {
            events.quiet_until = self.now + DROP_NOTICE_INTERVAL_MS;
            let dropped = events.dropped;
            self.warn(
                "BTN0813",
                format!("dropped an event message, {dropped} in all since the start: {why}"),
            );
        }
    }
}
