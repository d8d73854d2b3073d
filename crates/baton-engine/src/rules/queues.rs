//! Finding, creating, purging and deleting queues.

use baton_model::name::closest;
use baton_model::record::{Definition, QueueId, Record};
use baton_model::{QueueAttributes, QueueName, ReasonCode, Refusal};

use crate::link::LinkKey;
use crate::queue::Queue;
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

    /// Finds a queue that a client wants to use, creating it where that is allowed.
    pub(crate) fn resolve(&mut self, name: &str) -> Result<QueueId, Refusal> {
        // A temporary queue that has gone must not come back.
        if self.config.create_on_use && !name.starts_with('$') && !self.names.contains_key(name) {
            let name = QueueName::new(name)?;
            self.check_room_to_define(&name)?;
            return Ok(self.create_queue(name, QueueAttributes::default(), None));
        }
        self.find_queue(name)
    }

    pub(crate) fn resolve_node(&mut self, node: &Node, by: LinkKey) -> Result<QueueId, Refusal> {
        match node {
            Node::Queue(name) => self.resolve(name),
            Node::Temporary => {
                let name =
                    QueueName::trusted(&format!("$tmp.{}.{}", self.epoch, self.last_queue + 1));
                Ok(self.create_queue(name, QueueAttributes::default(), Some(by)))
            }
        }
    }

    pub(crate) fn check_room_to_define(&self, name: &QueueName) -> Result<(), Refusal> {
        match self.full[StoreId::Journal as usize] {
            true => Err(Refusal::new(ReasonCode::Q_SPACE_NOT_AVAILABLE, name, "the disk is full")),
            false => Ok(()),
        }
    }

    pub(crate) fn create_queue(
        &mut self,
        name: QueueName,
        attributes: QueueAttributes,
        creator: Option<LinkKey>,
    ) -> QueueId {
        self.last_queue += 1;
        let id = QueueId(self.last_queue);
        self.names.insert(name.clone(), id);
        // A temporary queue's name reveals the epoch.
        self.queues
            .insert(id, Queue { creator, defined_after: 1, ..Queue::new(id, name, attributes) });
        self.write_definition(id);
        id
    }

    pub(crate) fn write_definition(&mut self, id: QueueId) {
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        if !queue.is_temporary() {
            let (name, settings) = (queue.name.clone(), queue.attributes.settings());
            let definition = Definition { name, settings };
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
        for key in &queue.consumers {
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
        for store in stores_of(&queue) {
            self.outbox.record(store, Record::Delete { queue: id });
        }
        queue.backlog.clear(&mut self.pages);
        for key in queue.links() {
            let refusal = Refusal::new(ReasonCode::Q_DELETED, &queue.name, "the queue was deleted");
            self.close_link(key, Some(refusal));
        }
    }
}

/// The stores that know of a queue.
fn stores_of(queue: &Queue) -> Vec<StoreId> {
    let knows = |store: &StoreId| match store {
        StoreId::Journal => !queue.is_temporary(),
        StoreId::Scratch => queue.backlog.has_spilled,
    };
    StoreId::ALL.into_iter().filter(knows).collect()
}
