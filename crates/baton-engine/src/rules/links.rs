//! Connections coming and going, and links closing.

use baton_model::admin::Peer;
use baton_model::attribute::NpsendCheck;
use baton_model::record::{Place, QueueId};
use baton_model::{ReasonCode, Refusal};

use crate::connection::{Connection, Newcomer};
use crate::link::{Consumer, Destination, LinkKey};
use crate::outbox::Barrier;
use crate::topics::Subscription;
use crate::{ConnectionId, Effect, Engine, Outcome, Welcome};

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
    /// The client may have died of them.
    ClientLost,
    /// It is turned out, as one that is stuck on them.
    ClientFailed,
    BrokerClosed,
}

impl Ending {
    /// When the broker ends the work, no message is to blame.
    fn outcome_of_work(self) -> Outcome {
        match self {
            Self::ClientClosed => Outcome::Failed,
            Self::ClientLost | Self::ClientFailed => Outcome::Lost { alone: false },
            Self::BrokerClosed => Outcome::Abandoned,
        }
    }
}

/// Marks each lost message that was the only one on its link.
fn single_out_the_lone(returns: &mut [Return]) {
    let mut lost: Vec<_> =
        returns.iter_mut().filter(|it| matches!(it.outcome, Outcome::Lost { .. })).collect();
    lost.sort_unstable_by_key(|returned| returned.link);
    for on_one_link in lost.chunk_by_mut(|a, b| a.link == b.link) {
        if let [only] = on_one_link {
            only.outcome = Outcome::Lost { alone: true };
        }
    }
}

impl Engine {
    pub(crate) fn turn_down(&mut self, id: ConnectionId, refusal: Refusal) {
        let effect = Effect::Disconnected { refusal: Some(Box::new(refusal)) };
        self.outbox.emit(id, Barrier::NONE, effect);
    }

    pub(crate) fn connect(&mut self, mut newcomer: Newcomer) {
        if let Err(refusal) = self.admit_peer(newcomer.id, &mut newcomer.peer) {
            return self.turn_down(newcomer.id, refusal);
        }
        let user = &newcomer.peer.user;
        let identity = newcomer.instance.clone().map(|instance| (user.clone(), instance));
        let earlier = identity.as_ref().and_then(|it| self.instances.get(it)).copied();
        if let Some(earlier) = earlier {
            self.refuse_contenders(earlier);
            let cause = "its client has connected again";
            let refusal = Refusal::new(ReasonCode::CONNECTION_BROKEN, "", cause);
            self.end_connection(earlier, Ending::ClientFailed, Some(Box::new(refusal)));
        }
        if let refusal @ Some(_) = self.stopped_refusal() {
            return self.outbox.emit(newcomer.id, Barrier::NONE, Effect::Disconnected { refusal });
        }
        let Some(Newcomer { id, peer, instance, .. }) = self.claim_client_id(newcomer) else {
            return;
        };
        if let Err(refusal) = self.take_seat(id, &peer) {
            self.release_client_id(&peer.client_id, Vec::new());
            return self.turn_down(id, refusal);
        }
        self.instances.extend(identity.map(|identity| (identity, id)));
        self.connections.insert(id, Connection::new(peer, instance, self.now));
        self.audit_login(id);
        self.monitor_connection("connection.connect", id, None);
        self.welcome(id);
    }

    /// A gateway's own connection claims no client id, and no limit counts it.
    pub(crate) fn seat_agent(&mut self, id: ConnectionId, peer: Peer, gateway: QueueId) {
        let connection = Connection::new(peer, None, self.now);
        self.connections
            .insert(id, Connection { gateway: Some(gateway), is_agent: true, ..connection });
        self.welcome(id);
    }

    fn welcome(&mut self, id: ConnectionId) {
        let user = self.connections[&id].peer.user.clone();
        let authorizes = self.config.authorizes && self.manager.authorization;
        let npsend_check = match (self.manager.npsend_check_mode, authorizes) {
            (NpsendCheck::Auth | NpsendCheck::TempAuth, true) => NpsendCheck::Always,
            (NpsendCheck::Auth, false) => NpsendCheck::Never,
            (NpsendCheck::TempAuth, false) => NpsendCheck::TempDest,
            (mode, _) => mode,
        };
        let (identity, outcome_retention) = (self.identity.clone(), self.manager.outcome_retention);
        let welcome = Box::new(Welcome { identity, user, npsend_check, outcome_retention });
        self.outbox.emit(id, Barrier::NONE, Effect::Connected(welcome));
    }

    pub(crate) fn disconnect(&mut self, id: ConnectionId, lost: bool) {
        self.withdraw_contender(id);
        // A clean close would say that all it had sent was done.
        let is_parked = self.connections.get(&id).is_some_and(|it| it.is_parked);
        let refusal = self.quiescing_refusal("").filter(|_| is_parked).map(Box::new);
        let ending = if lost { Ending::ClientLost } else { Ending::ClientClosed };
        self.end_connection(id, ending, refusal);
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
        let returns = self.abandon_branches_of(id, &ending.outcome_of_work());
        self.remove_links_with(&links, ending, returns);
        let is_in_order = ending == Ending::ClientClosed && refusal.is_none();
        let why = refusal.as_ref().map_or("it was lost", |refusal| &refusal.cause);
        self.monitor_connection("connection.disconnect", id, (!is_in_order).then_some(why));
        let connection = self.connections.remove(&id).expect("found above");
        if let Some(instance) = connection.instance {
            self.instances.remove(&(connection.peer.user.clone(), instance));
        }
        let written =
            if self.outbox.writes == writes { Barrier::NONE } else { self.outbox.latest() };
        let after = self.outbox.join(connection.barrier, written);
        self.outbox.emit(id, after, Effect::Disconnected { refusal });
        connection.gateway.into_iter().for_each(|gateway| self.gateway_lost(gateway, id));
        if !connection.is_agent {
            self.leave_seat(&connection.peer);
            self.release_client_id(&connection.peer.client_id, connection.contenders);
        }
    }

    pub(crate) fn close_for_client(&mut self, key: LinkKey, for_good: bool) {
        let queue = self.consumers.get(&key).map(|consumer| &self.queues[&consumer.queue]);
        let durable =
            queue.filter(|queue| queue.subscription().is_some_and(Subscription::is_durable));
        let unsubscribes = durable.map(|queue| queue.id).filter(|_| for_good);
        self.close_with(key, Ending::ClientClosed, |engine| {
            engine.unsubscribe(key.0, unsubscribes?).err()
        });
    }

    /// Closes a link against the client's wish.
    pub(crate) fn close_link(&mut self, key: LinkKey, refusal: Refusal) {
        self.close_with(key, Ending::BrokerClosed, |_| Some(refusal));
    }

    /// Closes a link of the engine's own.
    pub(crate) fn end_link(&mut self, key: LinkKey) {
        self.close_with(key, Ending::BrokerClosed, |_| None);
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
        refusal.iter().for_each(|refusal| self.note_refusal(key.0, refusal));
        let connection = self.connections.get_mut(&key.0).expect("a link has a connection");
        if self.outbox.writes != writes {
            connection.barrier = self.outbox.join(connection.barrier, self.outbox.latest());
        }
        self.outbox.emit(key.0, connection.barrier, Effect::Closed { link: key.1, refusal });
    }

    /// Takes back all that some links of one connection hold, in one step.
    pub(crate) fn remove_links(&mut self, links: &[LinkKey], ending: Ending) {
        self.remove_links_with(links, ending, Vec::new());
    }

    fn remove_links_with(&mut self, links: &[LinkKey], ending: Ending, mut returns: Vec<Return>) {
        for consumer in links.iter().filter_map(|key| self.consumers.get(key)) {
            self.collect_unanswered(consumer, ending, &mut returns);
        }
        let outcome = ending.outcome_of_work();
        for &key in links {
            self.abort_put(key);
            self.back_out_units_of(key, &outcome, &mut returns);
        }
        let (mut left, mut unwritten) = (Vec::new(), 0);
        for &key in links {
            let is_producer = self.producers.contains_key(&key);
            self.monitor_link(
                if is_producer { "producer.destroy" } else { "consumer.destroy" },
                key,
            );
            let (channel, destination) =
                match (self.producers.remove(&key), self.consumers.remove(&key)) {
                    (Some(producer), _) => (producer.channel, producer.destination),
                    (_, Some(consumer)) => {
                        unwritten += consumer.unwritten;
                        consumer
                            .outlet
                            .iter()
                            .for_each(|it| self.note_outlet_gone(consumer.queue, it));
                        (consumer.channel, Destination::Queue(consumer.queue))
                    }
                    (None, None) => continue,
                };
            let connection = self.connections.get_mut(&key.0).expect("a link has a connection");
            connection.links.remove(&key.1);
            connection.pass.needs.remove(&key.1);
            connection.barrier = self.outbox.join(connection.barrier, channel.barrier);
            if let Destination::Queue(id) = destination
                && let Some(queue) = self.queues.get_mut(&id)
            {
                match is_producer {
                    true => queue.forget_producer(key),
                    false => queue.forget_reader(key),
                }
                self.touch(id);
            }
            left.push((key, destination));
        }
        single_out_the_lone(&mut returns);
        self.apply_returns(returns);
        let owner = links.first().map(|key| key.0);
        left.into_iter()
            .for_each(|(key, destination)| self.delete_what_ends_with(key, destination, ending));
        owner.into_iter().for_each(|owner| self.widen_window(owner, unwritten));
    }

    fn delete_what_ends_with(&mut self, key: LinkKey, destination: Destination, ending: Ending) {
        let id = match destination {
            Destination::Topic(topic) => return self.delete_temporary_topic(&topic, key),
            Destination::Link => return self.note_inlet_gone(key),
            Destination::Queue(id) if self.queues.contains_key(&id) => id,
            _ => return,
        };
        let queue = &self.queues[&id];
        if queue.subscription().is_some_and(|it| it.fault_tolerant) {
            return self.note_subscriber_gone(id, key.0, ending);
        }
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
            outcome: match (ending, self.outbox.is_durable(delivery.sent_after)) {
                (Ending::ClientClosed | Ending::ClientLost, false) => Outcome::Released,
                (Ending::ClientClosed, true) => consumer.options.on_close.clone(),
                (Ending::ClientLost | Ending::ClientFailed, true) => Outcome::Lost { alone: false },
                // One that still waits for the disk will reach a client that is there to hear.
                (Ending::ClientFailed, false) | (Ending::BrokerClosed, _) => Outcome::Abandoned,
            },
        }));
    }
}
