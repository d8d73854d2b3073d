//! Creating, purging and deleting queues.

use std::fmt::Display;

use baton_model::attribute::Settings;
use baton_model::message::NEVER;
use baton_model::record::{Definition, ObjectKind, QueueId, Record};
use baton_model::{QueueName, ReasonCode, Refusal, TopicName};

use crate::outbox::Barrier;
use crate::queue::{Kind, Queue};
use crate::store_id::StoreSet;
use crate::{Engine, StoreId};

impl Engine {
    pub(crate) fn queue_mut(&mut self, id: QueueId) -> &mut Queue {
        self.queues.get_mut(&id).expect("the queue exists")
    }

    pub(crate) fn new_object(&mut self) -> QueueId {
        self.last_object += 1;
        QueueId(self.last_object)
    }

    pub(crate) fn check_room_to_define(&self, name: impl Display) -> Result<(), Refusal> {
        match self.stores.full.contains(StoreId::JOURNAL) {
            true => Err(Refusal::new(ReasonCode::Q_SPACE_NOT_AVAILABLE, name, "the disk is full")),
            false => Ok(()),
        }
    }

    pub(crate) fn create_queue(&mut self, name: QueueName, own: Settings, kind: Kind) -> QueueId {
        let id = self.new_object();
        self.add_queue(Queue::new(id, name, own, kind));
        id
    }

    pub(crate) fn add_queue(&mut self, mut queue: Queue) {
        queue.dates.created = Some(self.now);
        let id = queue.id;
        if let Some(subscription) = queue.subscription() {
            self.note_interest(Some(&subscription.topic));
        }
        self.register(queue);
        self.write_definition(id);
        self.refresh(id);
        self.monitor_queue("queue.create", id);
    }

    pub(crate) fn register(&mut self, mut queue: Queue) {
        // Nothing is delivered, and no temporary name is revealed, before the epoch is durable.
        queue.defined_after = Barrier::EPOCH;
        if let Some(subscription) = queue.subscription() {
            self.topics.subscribe(queue.id, subscription);
        }
        levels_of_pattern(&queue).into_iter().for_each(|it| self.patterns.insert(&it, queue.id));
        self.names.insert(queue.name.clone(), queue.id);
        self.queues.insert(queue.id, Box::new(queue));
    }

    pub(crate) fn write_definition(&mut self, id: QueueId) {
        self.queue_mut(id).dates.altered = Some(self.now);
        let queue = &self.queues[&id];
        if queue.is_stored() {
            let (kind, settings) = match &queue.kind {
                Kind::Subscription(subscription) => {
                    (ObjectKind::Subscription, subscription.settings())
                }
                Kind::Dynamic { .. } => (ObjectKind::DynamicQueue, Settings::new()),
                _ => (ObjectKind::Queue, queue.dates.add_to(queue.own.clone())),
            };
            self.write_object(id, kind, queue.name.to_string(), settings);
            self.queue_mut(id).defined_after = self.outbox.last_definition;
        }
    }

    pub(crate) fn write_object(
        &mut self,
        id: QueueId,
        kind: ObjectKind,
        name: String,
        settings: Settings,
    ) {
        self.controls_flow |= settings.contains_key("flow_control");
        let definition = Definition { kind, name, settings };
        self.outbox.define(id, definition);
    }

    /// Removes every message that no consumer holds, and says how many.
    pub(crate) fn purge_queue(&mut self, id: QueueId) -> u64 {
        self.wake_resting_until(id, NEVER);
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let stores = with_own(queue, queue.backlog.stores(), queue.home);
        let purged = queue.backlog.depth - queue.backlog.held;
        let held = queue.backlog.purge(&mut self.pages);
        queue.removed.purged += purged;
        for store in stores {
            let here = held.iter().filter(|(_, home)| *home == Some(store));
            let keep = here.map(|(position, _)| *position).collect();
            self.outbox.record(store, Record::Purge { queue: id, keep, removed: queue.removed });
        }
        for key in queue.choosy.readers() {
            let skip = &mut self.consumers.get_mut(key).expect("the link is open").skip;
            skip.retain(|skipped| held.binary_search_by_key(skipped, |(at, _)| *at).is_ok());
        }
        if queue.is_xmit() && queue.is_temporary() {
            // It was only passing its messages on, and their sender still has them.
            self.note_stream_gone(id);
        }
        self.end_halts(id);
        self.touch(id);
        purged
    }

    /// Deletes a queue with its messages, and closes its links. Units of work find out at commit.
    pub(crate) fn delete_queue(&mut self, id: QueueId) {
        self.monitor_queue("queue.delete", id);
        let mut queue = self.queues.remove(&id).expect("the queue exists");
        self.watch.keep_counts_of(&queue);
        self.names.remove(&queue.name);
        self.note_queue_deleted(&queue);
        if let Some(subscription) = queue.subscription() {
            self.topics.unsubscribe(id, subscription);
        }
        levels_of_pattern(&queue).into_iter().for_each(|it| self.patterns.remove(&it, &id));
        self.reviews.remove(&(queue.review_at, id));
        queue.trigger.take().into_iter().for_each(|trigger| self.forget_trigger(id, *trigger));
        self.unstall(std::mem::take(&mut queue.stalled));
        if queue.is_stored() {
            // Or a crash could undo the move of its last message, and then delete that too.
            self.outbox.order_after(queue.backlog.known_to, StoreId::JOURNAL);
        }
        for store in with_own(&queue, queue.backlog.known_to, StoreId::JOURNAL) {
            self.outbox.record(store, Record::Delete { queue: id });
        }
        queue.backlog.clear(&mut self.pages);
        for key in queue.links() {
            let refusal = Refusal::new(ReasonCode::Q_DELETED, queue.label(), "it was deleted");
            self.close_link(key, refusal);
        }
    }
}

/// These stores, and `also` if the queue outlasts a restart.
fn with_own(
    queue: &Queue,
    stores: StoreSet,
    also: StoreId,
) -> impl Iterator<Item = StoreId> + use<> {
    stores.union(queue.is_stored().then_some(also).into_iter().collect()).iter()
}

fn levels_of_pattern(queue: &Queue) -> Option<TopicName> {
    queue.is_pattern().then(|| TopicName::new(queue.name.as_str()).ok()).flatten()
}
