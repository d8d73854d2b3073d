//! EMS's `$sys.monitor` topics. An event is made only if someone subscribes to its topic.

use baton_model::admin::{AdminRequest, Event, Peer};
use baton_model::record::QueueId;
use baton_model::wire::MONITOR_PREFIX;
use baton_model::{MessageInfo, Refusal, TopicName};

use super::events::{Address, Detailed};
use crate::link::{Destination, LinkKey};
use crate::queue::Queue;
use crate::store_id::StoreSet;
use crate::{ConnectionId, Engine, StoreId};

/// How many subscriptions there are to monitor topics.
#[derive(Default)]
pub struct Monitors {
    pub all: usize,
    /// Those that may match the topics of single messages.
    pub of_messages: usize,
}

impl Monitors {
    pub fn count(&mut self, topic: &TopicName, change: isize) {
        if topic.is_monitor() {
            self.all = self.all.saturating_add_signed(change);
            if matches!(topic.words().nth(2), Some("q" | "t" | "*" | "+" | ">" | "#")) {
                self.of_messages = self.of_messages.saturating_add_signed(change);
            }
        }
    }

    /// Whether anyone may want to know what happens to this message.
    #[inline]
    pub fn follows(&self, queue: &Queue, info: &MessageInfo) -> bool {
        self.of_messages > 0 || queue.traces(info)
    }
}

/// Its topic if it is a subscription, and which it is.
pub(super) fn destination_of(queue: &Queue) -> (&str, &'static str) {
    queue.subscription().map_or((queue.name.as_str(), "queue"), |it| (it.topic.as_str(), "topic"))
}

pub(super) fn with_peer(event: Event, (id, peer): (ConnectionId, &Peer)) -> Event {
    event
        .with("conn_connid", id.0)
        .with("conn_username", &peer.user)
        .with("conn_clientid", &peer.client_id)
        .with("conn_hostname", &peer.address)
        .with("conn_channel", &peer.channel)
}

impl Engine {
    /// Publishes on the monitor topic `CLASS.ACTION`, which for a message has its destination too.
    pub(super) fn monitor(&mut self, name: &str, describe: impl FnOnce(&Self) -> Event) {
        self.monitor_stored(name, StoreSet::EMPTY, describe);
    }

    /// The same for what a crash could undo, until `stores` have it.
    pub(super) fn monitor_stored(
        &mut self,
        name: &str,
        stores: StoreSet,
        describe: impl FnOnce(&Self) -> Event,
    ) {
        if self.topics.monitors.all > 0
            && let Ok(topic) = TopicName::new(&format!("{MONITOR_PREFIX}{name}"))
            && self.topics.subscribers.matching(&topic).next().is_some()
        {
            let mut words = name.split('.');
            let [class, action] = [words.next(), words.next()].map(Option::unwrap_or_default);
            let event = Event { kind: format!("{class}.{action}"), ..describe(self) };
            let event = event.with("event_class", class).with("event_action", action);
            self.send_event(event, Address::Monitor(topic), stores);
        }
    }

    /// An event about `object`, with the connection that brought it about if that is still there.
    pub(super) fn caused_by(&self, id: ConnectionId, object: &str) -> Event {
        let event = self.event("", object);
        match self.connections.get(&id) {
            Some(connection) => with_peer(event, (id, &connection.peer)),
            None => event,
        }
    }

    pub(super) fn about_destination(&self, by: ConnectionId, (name, kind): (&str, &str)) -> Event {
        self.caused_by(by, name).with("target_dest_name", name).with("target_dest_type", kind)
    }

    pub(crate) fn monitor_connection(&mut self, name: &str, id: ConnectionId, why: Option<&str>) {
        if self.topics.monitors.all > 0 && !self.connections[&id].is_agent {
            self.monitor(name, |engine| {
                let event = engine.caused_by(id, &engine.connections[&id].peer.user);
                event.with("event_reason", why.unwrap_or_default())
            });
        }
    }

    /// Only clients' links to queues and topics count.
    pub(crate) fn monitor_link(&mut self, name: &str, key: LinkKey) {
        if self.topics.monitors.all == 0 {
            return;
        }
        let consumer = self.consumers.get(&key).filter(|it| it.outlet.is_none());
        let input = consumer.map(|consumer| Destination::Queue(consumer.queue));
        let output = self.producers.get(&key).map(|producer| &producer.destination);
        let destination = match output.or(input.as_ref()) {
            Some(Destination::Queue(id)) => {
                self.queues.get(id).map_or(("", "queue"), |it| destination_of(it))
            }
            Some(Destination::Topic(topic)) => (topic.as_str(), "topic"),
            Some(Destination::Remote(names)) => (names.1.as_str(), "queue"),
            Some(Destination::Relay) => ("", ""),
            _ => return,
        };
        let event = self.about_destination(key.0, destination);
        self.monitor(name, |_| event);
    }

    pub(crate) fn monitor_queue(&mut self, name: &str, id: QueueId) {
        if self.topics.monitors.all > 0
            && let Some(queue) = self.queues.get(&id).filter(|it| it.subscription().is_none())
        {
            let event = self.event("", queue.name.as_str()).with("target_dest_name", &queue.name);
            let event = event.with("target_dest_type", "queue");
            self.monitor_stored(name, self.stores_behind(id), |_| event);
        }
    }

    /// The command has no secrets.
    pub(crate) fn monitor_change(&mut self, by: (ConnectionId, &Peer), request: &AdminRequest) {
        self.monitor_stored("admin.change", StoreSet::of(StoreId::JOURNAL), |engine| {
            with_peer(engine.event("", &by.1.user), by).with("command", request.to_json())
        });
    }

    pub(super) fn monitor_refusal(&mut self, name: &str, by: ConnectionId, refusal: &Refusal) {
        self.monitor(name, |engine| {
            let event = engine.caused_by(by, &refusal.object);
            event.with("reason_code", refusal.code.0).with("event_reason", &refusal.cause)
        });
    }
}
