//! Finding, creating, purging and deleting queues.

use std::fmt::Display;

use baton_model::name::closest;
use baton_model::record::{Definition, ObjectKind, QueueId, Record};
use baton_model::{QueueAttributes, QueueName, ReasonCode, Refusal, TopicName};

use crate::link::{Destination, LinkKey};
use crate::queue::{Kind, Queue};
use crate::{Engine, Node, StoreId};

/// How many neighbouring names are compared with an unknown one.
const SUGGESTION_CANDIDATES: usize = 16;

impl Engine {
    pub(crate) fn queue_mut(&mut self, id: QueueId) -> &mut Queue {
        self.queues.get_mut(&id).expect("the queue exists")
    }

    pub(crate) fn find_queue(&self, name: &str) -> Result<QueueId, Refusal> {
        self.names.get(name).copied().ok_or_else(|| {
            let refusal = Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, "no such queue");
            let key = QueueName::trusted(&refusal.object);
            let before = self.names.range::<QueueName, _>(..&key).rev().take(SUGGESTION_CANDIDATES);
            let after = self.names.range::<QueueName, _>(&key..).take(SUGGESTION_CANDIDATES);
            let others = before.chain(after).map(|(name, _)| name.as_str());
            match closest(name, others.filter(|other| !other.starts_with('$'))) {
                Some(meant) => {
                    let remedy = format!("Did you mean {meant}? {}", refusal.remedy);
                    refusal.with_remedy(remedy)
                }
                None => refusal,
            }
        })
    }

    /// Finds what a client wants to use, creating it where that is allowed.
    pub(crate) fn resolve(&mut self, node: &Node, by: LinkKey) -> Result<Destination, Refusal> {
        match node {
            Node::Queue(name) => self.find_or_create_queue(name).map(Destination::Queue),
            Node::Topic(name) => {
                let topic = TopicName::new(name)?;
                self.check_topic(&topic).map(|()| Destination::Topic(topic))
            }
            Node::Either(name) => match self.names.get(&**name) {
                Some(id) => self.check_addressable(*id).map(Destination::Queue),
                None => match self.existing_topic(name) {
                    Some(topic) => self.check_topic(&topic).map(|()| Destination::Topic(topic)),
                    None => self.find_or_create_queue(name).map(Destination::Queue),
                },
            },
            Node::TemporaryQueue => {
                let id = self.new_object();
                let name = QueueName::trusted(&self.temporary_name(id));
                self.add_queue(id, name, QueueAttributes::default(), Kind::Temporary(by));
                Ok(Destination::Queue(id))
            }
            Node::TemporaryTopic => Ok(Destination::Topic(self.create_temporary_topic(by))),
            Node::Subscription => {
                Err(Refusal::new(ReasonCode::OPTIONS_ERROR, "", "nothing is named"))
            }
        }
    }

    fn find_or_create_queue(&mut self, name: &str) -> Result<QueueId, Refusal> {
        // A temporary queue that has gone must not come back.
        if self.config.create_on_use && !name.starts_with('$') && !self.names.contains_key(name) {
            let name = QueueName::new(name)?;
            self.check_room_to_define(&name)?;
            return Ok(self.create_queue(name, QueueAttributes::default()));
        }
        self.check_addressable(self.find_queue(name)?)
    }

    /// A subscription's queue has a name only for the sake of admin commands.
    pub(crate) fn check_addressable(&self, id: QueueId) -> Result<QueueId, Refusal> {
        let queue = &self.queues[&id];
        match queue.subscription() {
            None => Ok(id),
            Some(_) => {
                Err(Refusal::new(ReasonCode::OPTIONS_ERROR, &queue.name, "it is a subscription")
                    .with_remedy("Reach it through its topic, or with `baton subscription`."))
            }
        }
    }

    pub(crate) fn new_object(&mut self) -> QueueId {
        self.last_object += 1;
        QueueId(self.last_object)
    }

    pub(crate) fn temporary_name(&self, id: QueueId) -> String {
        format!("$tmp.{}.{}", self.epoch, id.0)
    }

    pub(crate) fn check_room_to_define(&self, name: impl Display) -> Result<(), Refusal> {
        match self.full[StoreId::Journal as usize] {
            true => Err(Refusal::new(ReasonCode::Q_SPACE_NOT_AVAILABLE, name, "the disk is full")),
            false => Ok(()),
        }
    }

    pub(crate) fn create_queue(&mut self, name: QueueName, attributes: QueueAttributes) -> QueueId {
        let id = self.new_object();
        self.add_queue(id, name, attributes, Kind::Local);
        id
    }

    pub(crate) fn add_queue(
        &mut self,
        id: QueueId,
        name: QueueName,
        attributes: QueueAttributes,
        kind: Kind,
    ) {
        self.register(Queue::new(id, name, attributes, kind));
        self.write_definition(id);
    }

    pub(crate) fn register(&mut self, mut queue: Queue) {
        // Nothing is delivered, and no temporary name is revealed, before the epoch is durable.
        queue.defined_after = 1;
        if let Some(subscription) = queue.subscription() {
            self.topics.subscribe(queue.id, subscription);
        }
        self.names.insert(queue.name.clone(), queue.id);
        self.queues.insert(queue.id, queue);
    }

    pub(crate) fn write_definition(&mut self, id: QueueId) {
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        if queue.is_stored() {
            let (kind, settings) = match queue.subscription() {
                Some(subscription) => (ObjectKind::Subscription, subscription.settings()),
                None => (ObjectKind::Queue, queue.attributes.settings()),
            };
            let definition = Definition { kind, name: queue.name.to_string(), settings };
            self.outbox.record(StoreId::Journal, Record::Define { queue: id, definition });
            queue.defined_after = self.outbox.latest();
        }
    }

    /// Removes every message that no consumer holds, and says how many.
    pub(crate) fn purge_queue(&mut self, id: QueueId) -> u64 {
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let stores = stores_of(queue);
        let purged = queue.backlog.depth - queue.backlog.held;
        let held = queue.backlog.purge(&mut self.pages);
        queue.removed.purged += purged;
        for store in stores {
            let here = held.iter().filter(|(_, home)| *home == Some(store));
            let keep = here.map(|(position, _)| *position).collect();
            self.outbox.record(store, Record::Purge { queue: id, keep, removed: queue.removed });
        }
        for key in &queue.choosy {
            let skip = &mut self.consumers.get_mut(key).expect("the link is open").skip;
            skip.retain(|skipped| held.binary_search_by_key(skipped, |(at, _)| *at).is_ok());
        }
        self.touch(id);
        purged
    }

    /// Deletes a queue with its messages, and closes its links. Units of work find out at commit.
    pub(crate) fn delete_queue(&mut self, id: QueueId) {
        let mut queue = self.queues.remove(&id).expect("the queue exists");
        self.names.remove(&queue.name);
        if let Some(subscription) = queue.subscription() {
            self.topics.unsubscribe(id, subscription);
        }
        for store in stores_of(&queue) {
            self.outbox.record(store, Record::Delete { queue: id });
        }
        queue.backlog.clear(&mut self.pages);
        for key in queue.links() {
            let refusal = Refusal::new(ReasonCode::Q_DELETED, queue.label(), "it was deleted");
            self.close_link(key, refusal);
        }
    }
}

/// The stores that know of a queue.
fn stores_of(queue: &Queue) -> Vec<StoreId> {
    let knows = |store: &StoreId| match store {
        StoreId::Journal => queue.is_stored(),
        StoreId::Scratch => queue.backlog.has_spilled,
    };
    StoreId::ALL.into_iter().filter(knows).collect()
}
