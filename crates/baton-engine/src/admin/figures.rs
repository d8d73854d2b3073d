//! One look at everything that the engine measures, in one pass over the queues.

use std::collections::BTreeSet;

use baton_model::TopicName;
use baton_model::access::{Object, Right};
use baton_model::address::Kind;
use baton_model::admin::{
    ChannelFigures, Figures, GatewayFigures, Histogram, OldestUnit, QueueFigures, QueuePurpose,
    Status, StoreFigures, TopicFigures,
};
use baton_model::attribute::QueueType;
use baton_model::wire::{CHANNEL_EVENT_QUEUE, MANAGER_EVENT_QUEUE, PERFORMANCE_EVENT_QUEUE};

use super::status::count_in;
use super::topics::may_be_defined;
use crate::link::LinkKey;
use crate::queue::Queue;
use crate::rules::object;
use crate::turns::Mode;
use crate::{ConnectionId, Engine, StoreId};

impl Engine {
    /// With `latency`, each queue has its own histogram. What only the caller knows is left blank:
    /// `host`, `group`, and the stores' `syncs` and `writing_ms`.
    pub fn figures(&self, latency: bool) -> Figures {
        let mut figures = Figures {
            status: self.status_without_queues(),
            enqueued: self.watch.enqueued,
            dequeued: self.watch.dequeued,
            latency: self.watch.latency.clone(),
            max_connections: self.manager.max_connections,
            failed_logins: self.watch.refusals.failed_logins,
            oldest_unit: self.oldest_unit(),
            refusals: self.watch.refusals.figures(),
            queues: Vec::with_capacity(self.names.len()),
            channels: self.channel_figures(),
            gateways: self.gateway_figures(),
            ..self.blank_figures()
        };
        let mut stores = self.empty_stores();
        let mut topics = BTreeSet::from_iter(self.topics.defined.values().map(|it| &it.name));
        for queue in self.names.values().map(|id| &*self.queues[id]) {
            count_in(&mut figures.status, queue);
            self.count_in_stores(&mut stores, queue);
            if queue.is_temporary() {
                continue;
            }
            figures.enqueued += queue.enqueued;
            figures.dequeued += queue.dequeued;
            topics.extend(queue.subscription().map(|subscription| &subscription.topic));
            if queue.attributes.kind == QueueType::Local {
                figures.queues.push(self.queue_figures(queue, latency));
            }
        }
        let topics = topics.into_iter().filter(|name| may_be_defined(name));
        figures.topics = topics.map(|name| self.topic_figures(name)).collect();
        figures.stores = stores.into_iter().map(|(_, store)| store).collect();
        figures.stores.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        figures
    }

    /// Cut to what a connection may view.
    pub(super) fn figures_for(&self, id: ConnectionId, latency: bool) -> Figures {
        if !self.views_any(id) {
            return self.blank_figures();
        }
        let mut all = self.figures(latency);
        if self.may(id, Right::View, &Object::Manager) {
            if !self.may(id, Right::Administer, &Object::Manager) {
                all.refusals.iter_mut().for_each(|refusals| refusals.recent.clear());
            }
            return all;
        }
        let sees = |kind, name: &str| self.may(id, Right::View, &object(kind, name));
        all.queues.retain(|queue| match &queue.topic {
            Some(topic) => sees(Kind::Topic, topic),
            None => sees(Kind::Queue, &queue.name),
        });
        all.topics.retain(|topic| sees(Kind::Topic, &topic.name));
        let (enqueued, dequeued) = (all.queues.iter())
            .fold((0, 0), |(put, got), queue| (put + queue.enqueued, got + queue.dequeued));
        Figures {
            enqueued,
            dequeued,
            queues: all.queues,
            topics: all.topics,
            ..self.blank_figures()
        }
    }

    /// It tells only which queue manager this is.
    fn blank_figures(&self) -> Figures {
        let status = Status {
            connections: 0,
            units_of_work: 0,
            disk_full: false,
            cache_bytes: 0,
            syncs: 0,
            unreported_refusals: 0,
            ..self.status_without_queues()
        };
        Figures {
            at: self.now,
            status,
            enqueued: 0,
            dequeued: 0,
            latency: Histogram::default(),
            max_connections: 0,
            failed_logins: 0,
            oldest_unit: None,
            refusals: Vec::new(),
            queues: Vec::new(),
            topics: Vec::new(),
            channels: Vec::new(),
            gateways: Vec::new(),
            stores: Vec::new(),
            host: None,
            group: None,
        }
    }

    fn queue_figures(&self, queue: &Queue, latency: bool) -> QueueFigures {
        let (rules, backlog, subscription) =
            (&queue.attributes, &queue.backlog, queue.subscription());
        let has_age = backlog.depth > 0 && !rules.token;
        let oldest = has_age.then(|| backlog.oldest_put_at(self.started_at)).flatten();
        let holder = self.holder_of(queue);
        let line = self.line_of(queue).filter(|key| Some(*key) != holder);
        QueueFigures {
            name: queue.name.as_str().to_owned(),
            purpose: self.purpose_of(queue),
            topic: subscription.map(|it| it.topic.to_string()),
            subscription: subscription.and_then(|it| it.name()).map(str::to_owned),
            depth: backlog.depth,
            bytes: backlog.bytes,
            max_depth: rules.max_depth,
            max_bytes: rules.max_bytes,
            held: queue.held(),
            enqueued: queue.enqueued,
            dequeued: queue.dequeued,
            backouts: queue.backouts,
            expired: queue.removed.expired,
            dead_lettered: queue.removed.dead_lettered,
            consumers: queue.consumers.len() as u64,
            producers: queue.producers.len() as u64,
            oldest_ms: oldest.map(|put_at| self.since(put_at)),
            halts: queue.halts.len() as u64,
            holder: holder.map(|(connection, _)| connection.0),
            waiters: if rules.token || queue.is_ordered() { line.count() as u64 } else { 0 },
            latency: queue.latency.as_ref().filter(|_| latency).cloned(),
        }
    }

    fn purpose_of(&self, queue: &Queue) -> QueuePurpose {
        let name = queue.name.as_str();
        if queue.subscription().is_some() {
            QueuePurpose::Subscription
        } else if queue.is_system() || self.manager.dead_letter_queue.as_deref() == Some(name) {
            QueuePurpose::DeadLetter
        } else if queue.attributes.token {
            QueuePurpose::Token
        } else if queue.is_xmit() {
            QueuePurpose::Transmission
        } else if matches!(
            name,
            PERFORMANCE_EVENT_QUEUE | CHANNEL_EVENT_QUEUE | MANAGER_EVENT_QUEUE
        ) {
            QueuePurpose::Events
        } else if queue.is_ordered() {
            QueuePurpose::Ordered
        } else {
            QueuePurpose::Plain
        }
    }

    /// Of several tokens' holders, the one that came first.
    fn holder_of(&self, queue: &Queue) -> Option<LinkKey> {
        if queue.attributes.token {
            return queue
                .consumers
                .iter()
                .find(|key| !self.consumers[*key].is_empty_handed())
                .copied();
        }
        queue.turns.as_ref().filter(|turns| turns.mode == Mode::Strict)?.group(0)?.holder
    }

    /// A publication counts when it is routed, so also if it is then refused or backed out.
    pub(super) fn published_on(&self, name: &TopicName) -> u64 {
        let hits =
            self.topics.definitions.hits(name).or_else(|| self.topics.subscribers.hits(name));
        hits.map_or(0, |hits| hits.get())
    }

    fn topic_figures(&self, name: &TopicName) -> TopicFigures {
        let subscriptions = self.topics.subscribers.exactly(name).len() as u64;
        TopicFigures { name: name.to_string(), published: self.published_on(name), subscriptions }
    }

    fn oldest_unit(&self) -> Option<OldestUnit> {
        let working = self.connections.keys().filter_map(|id| {
            Some((self.work_of(*id).filter_map(|unit| unit.working_since).min()?, *id))
        });
        working.min().map(|(since, id)| OldestUnit {
            connection: id.0,
            client_id: format!("{:.256}", self.connections[&id].peer.client_id),
            age_ms: self.since(since),
        })
    }

    fn channel_figures(&self) -> Vec<ChannelFigures> {
        let all = self.access.channels.values().map(|named| ChannelFigures {
            name: named.name.clone(),
            connections: self.access.connections_by_channel.of(&named.name),
            stopped: named.channel.stopped,
        });
        all.collect()
    }

    fn gateway_figures(&self) -> Vec<GatewayFigures> {
        let all = self.network.gateways.by_id.iter();
        all.map(|(id, it)| GatewayFigures { family: it.family(), status: self.gateway_status(*id) })
            .collect()
    }

    /// The journal comes first.
    fn empty_stores(&self) -> Vec<(StoreId, StoreFigures)> {
        let all = self.stores.defined().map(|(id, store)| {
            let figures = StoreFigures {
                name: store.spec.name.clone(),
                state: self.store_state(id),
                trouble: store.trouble.clone(),
                messages: 0,
                bytes: 0,
                disk_bytes: store.disk_bytes,
                syncs: Histogram::default(),
                writing_ms: 0,
            };
            (id, figures)
        });
        all.collect()
    }

    fn count_in_stores(&self, stores: &mut [(StoreId, StoreFigures)], queue: &Queue) {
        for id in queue.backlog.stores().durable().iter() {
            let index = match self.config.replicated {
                true => stores.iter().position(|it| it.1.name == queue.attributes.store),
                false => stores.iter().position(|it| it.0 == id),
            };
            let ((messages, bytes), store) =
                (queue.backlog.in_store(id), &mut stores[index.unwrap_or(0)].1);
            store.messages += messages;
            store.bytes += bytes;
        }
    }
}
