//! Connections and links, coming and going.

use baton_model::admin::Peer;
use baton_model::record::{Place, QueueId};
use baton_model::{ReasonCode, Refusal};

use crate::connection::Connection;
use crate::link::{Channel, Consumer, Destination, LinkKey, Producer, Upload};
use crate::queue::Queue;
use crate::topics::Subscription;
use crate::{ConnectionId, ConsumerOptions, Effect, Engine, Node, Opened, Outcome, Target};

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
    pub(crate) fn connect(&mut self, id: ConnectionId, peer: Peer, sole: bool) {
        let taken = self
            .client_ids
            .get(&peer.client_id)
            .is_some_and(|(_, held_solely)| sole || *held_solely);
        let in_use = || {
            let cause = "another connection has this client id";
            Box::new(Refusal::new(ReasonCode::OBJECT_IN_USE, &peer.client_id, cause))
        };
        if let Some(refusal) = self.stopped_refusal().or_else(|| taken.then(in_use)) {
            return self.outbox.emit(id, 0, Effect::Disconnected { refusal: Some(refusal) });
        }
        self.client_ids.entry(peer.client_id.clone()).or_insert((0, sole)).0 += 1;
        self.connections.insert(id, Connection::new(peer, self.now));
        self.outbox.emit(id, 0, Effect::Connected);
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
        let client_id = &connection.peer.client_id;
        match self.client_ids.get_mut(client_id) {
            Some((sharing @ 2.., _)) => *sharing -= 1,
            _ => drop(self.client_ids.remove(client_id)),
        }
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
            Target::Node(node) => {
                self.check_may_work(key.0, "").and_then(|()| self.resolve(node, key))
            }
        };
        let destination = destination.and_then(|destination| match &destination {
            Destination::Topic(topic) => self.check_publishable(topic).map(|()| destination),
            _ => Ok(destination),
        });
        let destination = match destination {
            Ok(destination) => destination,
            Err(refusal) => return self.refuse_link(key, refusal),
        };
        if let Destination::Queue(id) = destination {
            self.queue_mut(id).producers.push(key);
        }
        let mut channel = Channel::new(key);
        self.announce(&mut channel, &destination);
        self.producers.insert(key, Producer { channel, destination, upload: Upload::None });
    }

    pub(crate) fn open_consumer(&mut self, key: LinkKey, node: Node, mut options: ConsumerOptions) {
        if !self.connections.contains_key(&key.0) {
            return;
        }
        let id = match self.find_input(key, &node, &options) {
            Ok(id) => id,
            Err(refusal) => return self.refuse_link(key, refusal),
        };
        let queue = self.queue_mut(id);
        if queue.subscription().is_some() {
            // Its selector has chosen already.
            (options.browse, options.exclusive, options.selector) = (false, false, None);
        }
        if options.browse {
            queue.browsers.push(key);
        } else {
            queue.consumers.push(key);
            queue.choosy.extend(options.selector.as_ref().map(|_| key));
            queue.opened_exclusively = options.exclusive;
        }
        let mut consumer = Consumer::new(key, id, options);
        self.announce(&mut consumer.channel, &Destination::Queue(id));
        self.consumers.insert(key, consumer);
    }

    /// The queue or subscription that a consumer will read.
    fn find_input(
        &mut self,
        key: LinkKey,
        node: &Node,
        options: &ConsumerOptions,
    ) -> Result<QueueId, Refusal> {
        if matches!(node, Node::Subscription) {
            return self.find_subscription(key.0, options);
        }
        match self.resolve(node, key)? {
            Destination::Queue(id) => self.check_input(&self.queues[&id], key, options),
            Destination::Topic(topic) => match self.quiescing_refusal(topic.as_str()) {
                Some(refusal) => {
                    self.delete_temporary_topic(&topic, key);
                    Err(refusal)
                }
                None => self.subscribe(key.0, topic, options),
            },
            _ => unreachable!("a node is a queue or a topic"),
        }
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
        let cause = if queue.creator().is_some_and(|creator| creator.0 != key.0) {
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

    fn announce(&mut self, channel: &mut Channel, destination: &Destination) {
        let (connection, link) = channel.key;
        self.connections.get_mut(&connection).expect("checked by the caller").links.insert(link);
        let opened = |name: &str, is_topic| Opened {
            name: name.to_owned(),
            is_topic,
            selector: None,
            no_local: false,
        };
        let (after, to) = match destination {
            Destination::Queue(id) => {
                let queue = &self.queues[id];
                let to = match queue.subscription() {
                    None => opened(queue.name.as_str(), false),
                    Some(Subscription { topic, selector, no_local, .. }) => Opened {
                        selector: selector.clone(),
                        no_local: no_local.is_some(),
                        ..opened(topic.as_str(), true)
                    },
                };
                (queue.defined_after, Some(Box::new(to)))
            }
            Destination::Topic(topic) => (1, Some(Box::new(opened(topic.as_str(), true)))),
            _ => (0, None),
        };
        channel.emit(&mut self.outbox, after, Effect::Opened { link, to });
    }

    fn refuse_link(&mut self, (connection, link): LinkKey, refusal: Refusal) {
        self.outbox.emit(connection, 0, Effect::Closed { link, refusal: Some(Box::new(refusal)) });
    }

    pub(crate) fn close_for_client(&mut self, key: LinkKey, for_good: bool) {
        let queue = self.consumers.get(&key).map(|consumer| &self.queues[&consumer.queue]);
        let durable =
            queue.filter(|queue| queue.subscription().is_some_and(Subscription::is_durable));
        let unsubscribes = durable.map(|queue| queue.id).filter(|_| for_good);
        self.close_with(key, Ending::ClientClosed, |engine| {
            let id = unsubscribes?;
            engine.check_unused(id).map(|()| engine.delete_queue(id)).err()
        });
    }

    /// Closes a link against the client's wish.
    pub(crate) fn close_link(&mut self, key: LinkKey, refusal: Refusal) {
        self.close_with(key, Ending::BrokerClosed, |_| Some(refusal));
    }

    fn close_with(
        &mut self,
        key: LinkKey,
        ending: Ending,
        then: impl FnOnce(&mut Self) -> Option<Refusal>,
    ) {
        if !self.producers.contains_key(&key) && !self.consumers.contains_key(&key) {
            return;
        }
        let writes = self.outbox.writes;
        self.remove_links(&[key], ending);
        let refusal = then(self).map(Box::new);
        let connection = self.connections.get_mut(&key.0).expect("a link has a connection");
        if self.outbox.writes != writes {
            connection.barrier = self.outbox.latest();
        }
        self.outbox.emit(key.0, connection.barrier, Effect::Closed { link: key.1, refusal });
    }

    /// Takes back all that some links of one connection hold, in one step.
    pub(crate) fn remove_links(&mut self, links: &[LinkKey], ending: Ending) {
        let mut returns = Vec::new();
        // When the broker ends the work, no message is to blame.
        let outcome =
            if ending == Ending::BrokerClosed { Outcome::Abandoned } else { Outcome::Failed };
        for &key in links {
            self.abort_put(key);
            self.back_out_units_of(key, &outcome, &mut returns);
        }
        let (mut left, mut unwritten) = (Vec::new(), 0);
        for &key in links {
            let (channel, destination) =
                match (self.producers.remove(&key), self.consumers.remove(&key)) {
                    (Some(producer), _) => (producer.channel, producer.destination),
                    (_, Some(consumer)) => {
                        unwritten += consumer.unwritten;
                        self.collect_unanswered(&consumer, ending, &mut returns);
                        (consumer.channel, Destination::Queue(consumer.queue))
                    }
                    (None, None) => continue,
                };
            let connection = self.connections.get_mut(&key.0).expect("a link has a connection");
            connection.links.remove(&key.1);
            connection.barrier = connection.barrier.max(channel.barrier);
            if let Destination::Queue(id) = destination
                && let Some(queue) = self.queues.get_mut(&id)
            {
                queue.forget_link(key);
                self.touch(id);
            }
            left.push((key, destination));
        }
        self.apply_returns(returns);
        let owner = links.first().map(|key| key.0);
        left.into_iter()
            .for_each(|(key, destination)| self.delete_what_ends_with(key, destination));
        owner.into_iter().for_each(|owner| self.widen_window(owner, unwritten));
    }

    fn delete_what_ends_with(&mut self, key: LinkKey, destination: Destination) {
        let id = match destination {
            Destination::Topic(topic) => return self.delete_temporary_topic(&topic, key),
            Destination::Queue(id) if self.queues.contains_key(&id) => id,
            _ => return,
        };
        let queue = &self.queues[&id];
        let topic = queue.subscription().map(|subscription| subscription.topic.clone());
        if queue.creator() == Some(key)
            || (topic.is_some() && !queue.is_stored() && queue.consumers.is_empty())
        {
            self.delete_queue(id);
        }
        topic.into_iter().for_each(|topic| self.delete_temporary_topic(&topic, key));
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
