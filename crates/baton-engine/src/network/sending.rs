//! The sending end of a link.

use std::sync::Arc;

use baton_model::access::Right;
use baton_model::address::Kind;
use baton_model::gateway::{
    Cargo, GatewayState, GatewayType, Heading, Hello, Standing, TopicFilter,
};
use baton_model::record::{Place, QueueId};
use baton_model::{ReasonCode, Refusal, Timestamp, TopicName};

use crate::fence::Fence;
use crate::link::{Consumer, LinkKey};
use crate::outbox::Barrier;
use crate::rules::Ending;
use crate::selection::Candidate;
use crate::{ConnectionId, ConsumerOptions, Effect, Encoding, Engine, Outcome};

/// What a consumer is for, if it is no client's.
pub enum Outlet {
    Channel(QueueId),
    /// Over this route, and then through the rest of the path.
    Stream {
        route: QueueId,
        path: Vec<String>,
    },
    /// It moves messages to another server's routed queue, for as long as that keeps asking.
    Supply {
        heading: Arc<Heading>,
        until: Timestamp,
    },
}

/// A link that the far end has yet to answer.
pub struct Offer {
    ticket: u64,
    pub connection: ConnectionId,
    outlet: Outlet,
}

/// Whether a route's selectors let a publication through.
pub fn passes(
    filters: &[TopicFilter],
    topic: &str,
    message: &Candidate<'_>,
    encoding: &Encoding,
) -> bool {
    filters.is_empty()
        || TopicName::new(topic).is_ok_and(|topic| {
            let mut applying = filters.iter().filter(|filter| filter.topic.covers(&topic));
            applying.all(|filter| message.passes(Some(&filter.selector), encoding))
        })
}

impl Engine {
    pub(super) fn offer(
        &mut self,
        connection: ConnectionId,
        queue: QueueId,
        outlet: Outlet,
        hello: Hello,
    ) {
        let ticket = self.serial();
        let gateway = self.connections[&connection].gateway.expect("it is a gateway's");
        let compresses = self.network.gateways.by_id[&gateway].attributes.compression;
        self.network.offers.insert(queue, Offer { ticket, connection, outlet });
        // What it says must hold after a crash.
        let noted = self.network.ledgers.find(queue.0).map_or(Barrier::NONE, |it| it.after);
        let after = self.outbox.join(noted, self.outbox.last_definition);
        self.outbox.emit(
            connection,
            after,
            Effect::Offer { ticket, hello: Box::new(hello), compresses },
        );
    }

    pub(super) fn withdraw_offers(&mut self, connection: ConnectionId) {
        let offers = self.network.offers.extract_if(.., |_, offer| offer.connection == connection);
        for (queue, offer) in offers.collect::<Vec<_>>() {
            self.note_outlet_gone(queue, &offer.outlet);
        }
    }

    /// A sender channel's queue, and what it says to its receiver.
    pub(crate) fn hello_of(&self, id: QueueId) -> Result<(QueueId, Hello), Refusal> {
        let sender = &self.network.gateways.by_id[&id];
        let queue =
            self.find_xmit_queue(sender.attributes.xmit_queue.as_deref().unwrap_or_default())?;
        let ledger = self.network.ledgers.find(queue.0);
        let hello = Hello {
            channel: Some(sender.name.clone()),
            origin: self.config.name.clone(),
            source: self.identify(queue),
            onward: Vec::new(),
            reset: ledger.filter(|it| it.is_reset).map(|it| it.sequence),
        };
        Ok((queue, hello))
    }

    pub(super) fn offer_channel(&mut self, connection: ConnectionId, id: QueueId) {
        // An earlier one is of an agent that has been replaced.
        let sender = self.network.gateways.get_mut(id);
        for earlier in sender.connections.clone().into_iter().filter(|it| *it != connection) {
            self.end_connection(earlier, Ending::BrokerClosed, None);
        }
        match self.hello_of(id) {
            Ok((queue, hello)) => self.offer(connection, queue, Outlet::Channel(id), hello),
            Err(refusal) => {
                self.end_connection(connection, Ending::BrokerClosed, Some(refusal.into()))
            }
        }
    }

    pub(crate) fn take_answer(
        &mut self,
        key: LinkKey,
        ticket: u64,
        answer: Result<Standing, Refusal>,
    ) {
        let is_it = |_: &QueueId, it: &mut Offer| (it.ticket, it.connection) == (ticket, key.0);
        let Some((queue, Offer { outlet, .. })) = self.network.offers.extract_if(.., is_it).next()
        else {
            return self.outbox.emit(
                key.0,
                Barrier::NONE,
                Effect::Closed { link: key.1, refusal: None },
            );
        };
        let options =
            ConsumerOptions { exclusive: true, on_close: Outcome::Released, ..Default::default() };
        let gone = || Refusal::new(ReasonCode::Q_DELETED, "", "its transmission queue was deleted");
        let opened = answer.and_then(|standing| {
            self.check_input(self.queues.get(&queue).ok_or_else(gone)?, &options)?;
            match outlet {
                Outlet::Channel(id) => self.agree(id, queue, standing),
                _ => Ok(()),
            }
        });
        if let Err(refusal) = opened {
            self.outbox.emit(key.0, Barrier::NONE, Effect::Closed { link: key.1, refusal: None });
            self.note_outlet_gone(queue, &outlet);
            return self.fail_outlet(key.0, refusal);
        }
        let gateway = self.connections[&key.0].gateway.expect("it is a gateway's");
        let mut consumer = Consumer::new(key, queue, options);
        consumer.set_prefetch(Some(self.network.gateways.by_id[&gateway].attributes.window));
        consumer.outlet = Some(Box::new(outlet));
        self.queue_mut(queue).opened_exclusively = true;
        self.add_own_consumer(consumer);
    }

    pub(super) fn add_own_consumer(&mut self, consumer: Consumer) {
        let (key, queue) = (consumer.channel.key, consumer.queue);
        self.connections.get_mut(&key.0).expect("a link has a connection").links.insert(key.1);
        self.queue_mut(queue).consumers.push(key);
        self.consumers.insert(key, consumer);
        self.touch(queue);
    }

    /// Settles what a sender had in doubt by what its receiver has, unless they cannot both be right.
    fn agree(&mut self, id: QueueId, queue: QueueId, theirs: Standing) -> Result<(), Refusal> {
        let (name, ours) =
            (&self.network.gateways.by_id[&id].name, self.network.ledgers.of(queue.0));
        let Standing { manager, sequence, .. } = &theirs;
        let is_stranger = !ours.takes_any_partner() && ours.partner != theirs.identity;
        if is_stranger && ours.in_doubt > 0 {
            let cause = format!(
                "{} messages were sent to another receiver than the one on {manager:.64}, and not confirmed",
                ours.in_doubt
            );
            return Err(Refusal::new(ReasonCode::CHANNEL_IN_DOUBT, name, cause));
        } else if (is_stranger && ours.sequence > 0) || (!is_stranger && *sequence < ours.sequence)
        {
            let which = if is_stranger { "another receiver" } else { "the receiver" };
            let cause = format!(
                "{} messages were confirmed, but {which} on {manager:.64} has had {sequence}",
                ours.sequence
            );
            return Err(Refusal::new(ReasonCode::SEQUENCE_MISMATCH, name, cause));
        }
        // A crash forgets only what was sent in earlier epochs.
        let is_unknown = |(theirs, (sent, arrived)): (&u64, (u64, u64))| {
            *theirs > sent.max(arrived) && Fence::epoch_of(*theirs) >= self.epoch
        };
        if theirs.marks.iter().zip(ours.sent.into_iter().zip(ours.arrived)).any(is_unknown) {
            let cause = format!(
                "the receiver on {manager:.64} has had messages from a later copy of this queue manager"
            );
            return Err(Refusal::new(ReasonCode::SEQUENCE_MISMATCH, name, cause));
        }
        // What an operator has declared arrived stays so.
        ours.arrived = std::array::from_fn(|lane| ours.arrived[lane].max(theirs.marks[lane]));
        (ours.partner, ours.sequence, ours.sent) = (theirs.identity, *sequence, ours.arrived);
        (ours.in_doubt, ours.is_reset, ours.is_swept) = (0, false, false);
        self.network.ledgers.note(queue.0, &mut self.outbox);
        // Its failures stand until a message gets through, or none is waiting.
        let sender = self.network.gateways.get_mut(id);
        sender.partner = Some(format!("{manager:.256}"));
        sender.set_state(GatewayState::Running, self.now);
        self.announce_gateway(id);
        Ok(())
    }

    /// The far end has ended a sending link, or has not accepted one of its messages.
    pub(crate) fn sever(&mut self, key: LinkKey, refusal: Refusal) {
        if self.consumers.get(&key).is_some_and(|consumer| consumer.outlet.is_some()) {
            self.close_link(key, refusal.clone());
            self.fail_outlet(key.0, refusal);
        }
    }

    /// A channel tries again on a new connection, unless that could not help. A route stays up.
    pub(crate) fn fail_outlet(&mut self, connection: ConnectionId, refusal: Refusal) {
        let Some(id) = self.connections.get(&connection).and_then(|it| it.gateway) else { return };
        let lasting = [
            ReasonCode::SEQUENCE_MISMATCH,
            ReasonCode::CHANNEL_IN_DOUBT,
            ReasonCode::UNDELIVERABLE,
        ];
        match self.network.gateways.by_id[&id].attributes.kind {
            GatewayType::Sender if lasting.contains(&refusal.code) => {
                self.stop_gateway(id, Some(refusal))
            }
            GatewayType::Sender => {
                self.end_connection(connection, Ending::BrokerClosed, Some(refusal.into()))
            }
            _ => self.note_problem(id, refusal),
        }
    }

    pub(crate) fn note_outlet_gone(&mut self, queue: QueueId, outlet: &Outlet) {
        if matches!(outlet, Outlet::Stream { .. }) {
            self.note_stream_gone(queue);
        }
    }

    /// Readies a message for a link. Says whether it is to be delivered, or has been dealt with.
    pub(crate) fn prepare_to_send(&mut self, at: Place, key: LinkKey) -> Result<bool, Refusal> {
        let consumer = &self.consumers[&key];
        let entry = self.queues[&at.queue].backlog.entry(at.position);
        let (lane, mut after) = (at.position.lane(), self.fence.after);
        match (consumer.outlet.as_deref(), entry.info.transit()) {
            (Some(Outlet::Supply { heading, .. }), _) => {
                return self.supply(at, key, heading.clone()).map(|()| false);
            }
            (Some(Outlet::Channel(_)), Some(transit)) => {
                let ledger = self.network.ledgers.of(at.queue.0);
                (ledger.sent[lane], after) =
                    (transit.number, self.outbox.join(after, ledger.after));
                ledger.in_doubt += 1;
                if entry.store.is_some_and(|store| store.is_durable()) {
                    let noted = self.network.ledgers.note(at.queue.0, &mut self.outbox);
                    after = self.outbox.join(after, noted);
                }
            }
            (Some(Outlet::Stream { route, path }), Some(transit)) => {
                let (route, is_last_leg, heading) =
                    (*route, path.len() == 1, transit.heading.clone());
                if heading.cargo == Cargo::Publication
                    && !self.may_cross(at, (key.0, route), &heading, is_last_leg)?
                {
                    self.remove(at, ReasonCode::NOT_AUTHORIZED);
                    self.network.gateways.get_mut(route).count("filtered", 1);
                    self.outbox.boundary();
                    return Ok(false);
                }
            }
            // It was being put as the queue became a transmission queue.
            _ => {
                let why = Refusal::new(ReasonCode::XQH_ERROR, "", "a message has no heading");
                return self
                    .dead_letter(at, why.code, why.cause.clone())
                    .then_some(false)
                    .ok_or(why);
            }
        }
        let channel = &mut self.consumers.get_mut(&key).expect("the link is open").channel;
        channel.barrier = self.outbox.join(channel.barrier, after);
        Ok(true)
    }

    /// A neighbour that may not have a publication is left out. It holds up one that is for others.
    fn may_cross(
        &mut self,
        at: Place,
        (connection, route): (ConnectionId, QueueId),
        heading: &Heading,
        is_last_leg: bool,
    ) -> Result<bool, Refusal> {
        let entry = self.queues[&at.queue].backlog.entry(at.position);
        let (info, head) = (&entry.info, entry.head.as_deref().unwrap_or_default());
        let message =
            Candidate { priority: at.position.priority(), info, sender: info.sender(), head };
        let filters = &self.network.gateways.by_id[&route].attributes.outgoing_topic;
        if !passes(filters, &heading.name, &message, &self.config.encoding) {
            return Ok(false);
        }
        match self.require_often(connection, Right::Subscribe, (Kind::Topic, &heading.name)) {
            Err(_) if is_last_leg => Ok(false),
            checked => checked.map(|()| true),
        }
    }

    /// The far end has stored a message.
    pub(crate) fn take_confirmation(&mut self, at: Place, key: LinkKey) {
        let entry = self.queues[&at.queue].backlog.entry(at.position);
        let was_stored = entry.store.is_some_and(|store| store.is_durable());
        let is_control = entry.info.transit().is_some_and(|it| it.heading.cargo.is_control());
        self.consume(at, key.0);
        let consumer = &self.consumers[&key];
        match consumer.outlet.as_deref() {
            Some(&Outlet::Channel(id)) => {
                let ledger = self.network.ledgers.of(consumer.queue.0);
                ledger.sequence = ledger.sequence.saturating_add(1);
                ledger.in_doubt = ledger.in_doubt.saturating_sub(1);
                if was_stored {
                    // Nothing need wait for this one: the receiver would say so again.
                    let awaited = ledger.after;
                    self.network.ledgers.note(consumer.queue.0, &mut self.outbox);
                    self.network.ledgers.of(consumer.queue.0).after = awaited;
                }
                let sender = self.network.gateways.get_mut(id);
                (sender.sent, sender.busy_at) = (sender.sent + 1, Some(self.now));
                sender.forget_failures();
            }
            Some(&Outlet::Stream { route, .. }) if !is_control => {
                let route = self.network.gateways.get_mut(route);
                (route.sent, route.problem) = (route.sent + 1, None);
            }
            _ => {}
        }
    }

    /// Removes the messages that a channel's receiver is known to have. Says whether that is done.
    pub(super) fn discard_arrived(&mut self, id: QueueId) -> bool {
        let Some(ledger) = self.network.ledgers.find(id.0).filter(|it| !it.is_swept) else {
            return true;
        };
        let arrived = ledger.arrived;
        let is_swept = self.take_from_front(
            id,
            |lane, info| info.transit().is_some_and(|it| it.number <= arrived[lane]),
            |engine, at| engine.consume(at, engine.caller),
        );
        self.network.ledgers.of(id.0).is_swept = is_swept;
        is_swept
    }

    /// Starts a sender that dials on demand, or ends its connection once it has been idle.
    pub(super) fn wake_sender(&mut self, id: QueueId) {
        let (queue, gateways) = (&self.queues[&id], &mut self.network.gateways);
        let Some(sender_id) = gateways.sender_of(queue.name.as_str()) else { return };
        let sender = gateways.get_mut(sender_id);
        if sender.state == GatewayState::Running && queue.backlog.depth == 0 {
            sender.forget_failures();
        }
        let interval = sender.attributes.disconnect_interval;
        if interval == 0 || sender.is_stopped() {
            return;
        }
        let is_busy = queue.backlog.depth > 0;
        let rests_at = match (is_busy, sender.busy_at) {
            (false, None) => return,
            (false, Some(busy_at)) => busy_at.saturating_add(interval),
            (true, before) => {
                sender.busy_at = Some(self.now);
                gateways.revision += u64::from(before.is_none());
                self.now.saturating_add(interval)
            }
        };
        if rests_at > self.now {
            return self.review_by(id, rests_at);
        }
        let sender = gateways.get_mut(sender_id);
        sender.busy_at = None;
        sender.restart(self.now);
        let idle = Refusal::new(ReasonCode::CHANNEL_NOT_AVAILABLE, &sender.name, "it is idle");
        gateways.revision += 1;
        self.announce_gateway(sender_id);
        self.hang_up(sender_id, &idle);
    }
}
