//! Connections and links, coming and going.

use baton_model::admin::Peer;
use baton_model::record::{Place, QueueId};
use baton_model::{ReasonCode, Refusal};

use crate::connection::Connection;
use crate::link::{Channel, Consumer, Destination, LinkKey, Producer, Upload};
use crate::queue::Queue;
use crate::{ConnectionId, ConsumerOptions, Effect, Engine, Node, Outcome, Target};

/// A delivery on its way back, and the link that it was on.
pub struct Return {
    pub at: Place,
    pub link: LinkKey,
    pub outcome: Outcome,
}

/// Why a link's unanswered deliveries come back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    ClientClosed,
    /// The client may have died of them, or an administrator thinks it is stuck on them.
    ClientFailed,
    BrokerClosed,
}

impl Engine {
    pub(crate) fn connect(&mut self, id: ConnectionId, peer: Peer) {
        match self.stopped_refusal() {
            Some(refusal) => {
                self.outbox.emit(id, 0, Effect::Disconnected { refusal: Some(refusal) })
            }
            None => drop(self.connections.insert(id, Connection::new(peer, self.now))),
        }
    }

    pub(crate) fn disconnect(&mut self, id: ConnectionId, lost: bool) {
        self.end_connection(
            id,
            if lost { Ending::ClientFailed } else { Ending::ClientClosed },
            None,
        );
    }

    pub(crate) fn end_connection(
        &mut self,
        id: ConnectionId,
        ending: Ending,
        refusal: Option<Box<Refusal>>,
    ) {
        let Some(connection) = self.connections.get(&id) else { return };
        let links: Vec<LinkKey> = connection.links.iter().map(|link| (id, *link)).collect();
        let writes = self.outbox.writes;
        self.remove_links(&links, ending);
        let connection = self.connections.remove(&id).expect("found above");
        let after =
            if self.outbox.writes == writes { connection.barrier } else { self.outbox.latest() };
        self.outbox.emit(id, after, Effect::Disconnected { refusal });
    }

    pub(crate) fn open_producer(&mut self, key: LinkKey, target: Target) {
        if !self.connections.contains_key(&key.0) {
            return;
        }
        let destination = match &target {
            Target::Admin => Ok(Destination::Admin),
            Target::Coordinator => Ok(Destination::Coordinator),
            Target::Relay => self.check_may_work(key.0, "").map(|()| Destination::Relay),
            Target::Node(node) => self
                .check_may_work(key.0, "")
                .and_then(|()| self.resolve_node(node, key))
                .map(Destination::Queue),
        };
        let destination = match destination {
            Ok(destination) => destination,
            Err(refusal) => return self.refuse_link(key, refusal),
        };
        let queue = match destination {
            Destination::Queue(id) => Some(id),
            _ => None,
        };
        queue.inspect(|id| self.queue_mut(*id).producers.push(key));
        let mut channel = Channel::new(key);
        self.announce(&mut channel, queue);
        self.producers.insert(key, Producer { channel, destination, upload: Upload::None });
    }

    pub(crate) fn open_consumer(&mut self, key: LinkKey, node: Node, options: ConsumerOptions) {
        if !self.connections.contains_key(&key.0) {
            return;
        }
        let found = self.resolve_node(&node, key);
        let id = match found.and_then(|id| self.check_input(&self.queues[&id], key, &options)) {
            Ok(id) => id,
            Err(refusal) => return self.refuse_link(key, refusal),
        };
        let queue = self.queue_mut(id);
        if options.browse {
            queue.browsers.push(key);
        } else {
            queue.consumers.push(key);
            queue.opened_exclusively = options.exclusive;
        }
        let mut consumer = Consumer::new(key, id, options);
        self.announce(&mut consumer.channel, Some(id));
        self.consumers.insert(key, consumer);
    }

    fn check_input(
        &self,
        queue: &Queue,
        key: LinkKey,
        options: &ConsumerOptions,
    ) -> Result<QueueId, Refusal> {
        if let Some(refusal) = self.get_refusal(queue) {
            return Err(refusal);
        }
        let cause = if queue.creator.is_some_and(|creator| creator.0 != key.0) {
            let cause = "only the connection that made a temporary queue may read it";
            return Err(Refusal::new(ReasonCode::NOT_AUTHORIZED, &queue.name, cause)
                .with_remedy("Read it on that connection."));
        } else if options.browse {
            return Ok(queue.id);
        } else if queue.opened_exclusively {
            format!("connection {} has it open for exclusive input", queue.consumers[0].0.0)
        } else if let Some((other, _)) = queue.consumers.first().filter(|_| options.exclusive) {
            format!("it cannot be opened exclusively: connection {} has it open for input", other.0)
        } else if options.exclusive && queue.backlog.held > 0 {
            "it cannot be opened exclusively: a unit of work holds some of its messages".to_owned()
        } else {
            return Ok(queue.id);
        };
        Err(Refusal::new(ReasonCode::OBJECT_IN_USE, &queue.name, cause))
    }

    fn announce(&mut self, channel: &mut Channel, queue: Option<QueueId>) {
        let (connection, link) = channel.key;
        self.connections.get_mut(&connection).expect("checked by the caller").links.insert(link);
        let queue = queue.map(|id| &self.queues[&id]);
        let after = queue.map_or(0, |queue| queue.defined_after);
        let queue = queue.map(|queue| queue.name.clone());
        channel.emit(&mut self.outbox, after, Effect::Opened { link, queue });
    }

    fn refuse_link(&mut self, (connection, link): LinkKey, refusal: Refusal) {
        self.outbox.emit(connection, 0, Effect::Closed { link, refusal: Some(Box::new(refusal)) });
    }

    /// Closes a link at the client's wish, or with a refusal against it.
    pub(crate) fn close_link(&mut self, key: LinkKey, refusal: Option<Refusal>) {
        if !self.producers.contains_key(&key) && !self.consumers.contains_key(&key) {
            return;
        }
        let writes = self.outbox.writes;
        self.remove_links(
            &[key],
            refusal.as_ref().map_or(Ending::ClientClosed, |_| Ending::BrokerClosed),
        );
        let connection = self.connections.get_mut(&key.0).expect("a link has a connection");
        if self.outbox.writes != writes {
            connection.barrier = self.outbox.latest();
        }
        let effect = Effect::Closed { link: key.1, refusal: refusal.map(Box::new) };
        self.outbox.emit(key.0, connection.barrier, effect);
    }

    /// Takes back all that some links of one connection hold, in one step.
    pub(crate) fn remove_links(&mut self, links: &[LinkKey], ending: Ending) {
        let mut returns = Vec::new();
        for &key in links {
            self.abort_put(key);
            self.back_out_units_of(key, &mut returns);
        }
        let mut doomed_queues = Vec::new();
        for &key in links {
            let (channel, queue) = match (self.producers.remove(&key), self.consumers.remove(&key))
            {
                (Some(Producer { channel, destination: Destination::Queue(id), .. }), _) => {
                    (channel, Some(id))
                }
                (Some(producer), _) => (producer.channel, None),
                (_, Some(consumer)) => {
                    self.collect_unanswered(&consumer, ending, &mut returns);
                    (consumer.channel, Some(consumer.queue))
                }
                (None, None) => continue,
            };
            let connection = self.connections.get_mut(&key.0).expect("a link has a connection");
            connection.links.remove(&key.1);
            connection.barrier = connection.barrier.max(channel.barrier);
            if let Some(queue) = queue.and_then(|id| self.queues.get_mut(&id)) {
                queue.forget_link(key);
                doomed_queues.extend((queue.creator == Some(key)).then_some(queue.id));
            }
            queue.inspect(|id| self.touch(*id));
        }
        self.apply_returns(returns);
        doomed_queues.into_iter().for_each(|id| self.delete_queue(id));
    }

    fn collect_unanswered(&self, consumer: &Consumer, ending: Ending, returns: &mut Vec<Return>) {
        returns.extend(consumer.unanswered.values().map(|delivery| Return {
            at: Place { queue: consumer.queue, position: delivery.position },
            link: consumer.channel.key,
            outcome: match ending {
                _ if !self.outbox.is_durable(delivery.sent_after) => Outcome::Released,
                Ending::ClientClosed => consumer.options.on_close.clone(),
                Ending::ClientFailed => Outcome::Failed,
                Ending::BrokerClosed => Outcome::Abandoned,
            },
        }));
    }
}
