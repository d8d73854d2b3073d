//! The receiving end of a link. It takes each message in turn, or ends: it never skips one.

use std::sync::Arc;

use baton_model::access::{Object, Right};
use baton_model::gateway::{
    Cargo, Family, GatewayState, GatewayType, Hello, MAX_HOPS, Standing, Transit,
};
use baton_model::message::NEVER;
use baton_model::record::QueueId;
use baton_model::{DeadLetter, QueueName, ReasonCode, Refusal};

use super::Ledgers;
use crate::connection::Arrival;
use crate::link::{Channel, Destination, LinkKey, Upload};
use crate::outbox::Barrier;
use crate::{ConnectionId, Effect, Engine, Pace, Put, Requests, Tag};

const MAX_LEDGERS: usize = 65_536;
const MAX_BLOCKED: usize = 1024;

/// Refusals that say nothing about the message.
const PASSING: [ReasonCode; 4] = [
    ReasonCode::Q_SPACE_NOT_AVAILABLE,
    ReasonCode::Q_DELETED,
    ReasonCode::Q_MGR_QUIESCING,
    ReasonCode::Q_MGR_STOPPING,
];

#[derive(Clone, Copy)]
pub struct Inlet {
    pub gateway: QueueId,
    pub end: End,
    /// The engine's count of syncs when its last message came.
    syncs: u64,
}

#[derive(Clone, Copy)]
pub enum End {
    /// Its messages are stored here, under this ledger.
    Ledger(u64),
    Relay(QueueId),
}

impl Engine {
    /// Opens a link on which another queue manager sends messages, or else adverts.
    pub(crate) fn open_for_partner(&mut self, key: LinkKey, hello: Option<Hello>, is_ping: bool) {
        let found = self.quiescing_refusal("").map_or(Ok(()), Err).and_then(|()| match &hello {
            Some(hello) => self.check_hello(key.0, hello),
            None => self.route_of(key.0),
        });
        let mut channel = Channel::new(key);
        match (found, hello) {
            (Err(refusal), _) => self.refuse_link(key, refusal),
            _ if is_ping => channel.emit(
                &mut self.outbox,
                Barrier::NONE,
                Effect::Closed { link: key.1, refusal: None },
            ),
            (Ok(route), None) => {
                self.add_producer(channel, Destination::Route, false);
                self.join(key.0, route);
            }
            (Ok(gateway), Some(hello)) => match self.open_inlet(key, gateway, hello) {
                Ok((standing, after)) => {
                    let effect = Effect::Standing { link: key.1, standing: Box::new(standing) };
                    channel.emit(&mut self.outbox, after, effect);
                    self.add_producer(channel, Destination::Link, false);
                }
                Err(refusal) => self.refuse_link(key, refusal),
            },
        }
    }

    /// Whether a connection may be the far end of a receiver or a route.
    pub(super) fn check_partner(&mut self, from: ConnectionId, id: QueueId) -> Result<(), Refusal> {
        let (gateway, peer) = (&self.network.gateways.by_id[&id], &self.connections[&from].peer);
        let administers = self.may(from, Right::Administer, &Object::Manager);
        let is_partner = administers || peer.user == gateway.partner_user();
        let entrance = &gateway.attributes.client_channel;
        let has_met_its_rules = administers
            || entrance.is_empty()
            || (peer.channel.to_lowercase() == entrance.to_lowercase()
                && peer.login.user == peer.user);
        let (cause, remedy) = if gateway.attributes.require_tls && !peer.login.tls {
            ("it needs TLS".to_owned(), "Dial it with amqps://.")
        } else if !is_partner {
            let cause = format!("user {} is not its partner_user", peer.user);
            (cause, "Set `user` at the end that dials, or `partner_user` at the other.")
        } else if !has_met_its_rules {
            let cause = format!("its partner_user must itself log in, on the channel {entrance}");
            (cause, "Set `user`, and `?channel=` in the `url`, at the end that dials.")
        } else {
            return gateway.refusal_if_stopped();
        };
        let refusal = Refusal::new(ReasonCode::NOT_AUTHORIZED, &gateway.name, cause);
        Err(self.deny_outright(from, refusal.with_remedy(remedy)))
    }

    /// Returns the receiver or route that a link is for, if it would be taken.
    fn check_hello(&mut self, from: ConnectionId, hello: &Hello) -> Result<QueueId, Refusal> {
        let own = self.connections[&from].gateway;
        let gateways = &self.network.gateways;
        let is_a = |kind| move |id: &QueueId| gateways.by_id[id].attributes.kind == kind;
        let Some(name) = hello.channel.as_ref().filter(|_| own.is_none()) else {
            let is_sound = hello.channel.is_none() && hello.onward.len() < usize::from(MAX_HOPS);
            let refusal =
                || Refusal::new(ReasonCode::UNKNOWN_CHANNEL_NAME, "", "it is no route's link");
            let id =
                own.filter(is_a(GatewayType::Route)).filter(|_| is_sound).ok_or_else(refusal)?;
            // Or any neighbour could have another's messages taken for repeats.
            let neighbour = &gateways.by_id[&id].name;
            return self.leads_to(neighbour, &hello.origin).then_some(id).ok_or_else(|| {
                let cause = format!("{} knows of no way there by {neighbour}", self.config.name);
                Refusal::new(
                    ReasonCode::UNKNOWN_REMOTE_Q_MGR,
                    format!("{:.256}", hello.origin),
                    cause,
                )
            });
        };
        let found = gateways.find(Family::Channel, name).filter(is_a(GatewayType::Receiver));
        let id = found.filter(|_| hello.onward.is_empty()).ok_or_else(|| {
            let cause = format!("{} has no receiver channel of that name", self.config.name);
            Refusal::new(ReasonCode::UNKNOWN_CHANNEL_NAME, name, cause)
        })?;
        self.check_partner(from, id)?;
        let ledger = self.network.ledgers.of(id.0);
        let is_unused = ledger.arrived == [0; _];
        if !(ledger.takes_any_partner()
            || is_unused
            || ledger.partner == hello.source
            || hello.reset.is_some())
        {
            let cause = format!(
                "the receiver on {} has had {} messages from another sender or transmission queue",
                self.config.name, ledger.sequence
            );
            let refusal = Refusal::new(ReasonCode::SEQUENCE_MISMATCH, name, cause);
            self.note_problem(id, refusal.clone());
            return Err(refusal);
        }
        Ok(id)
    }

    fn open_inlet(
        &mut self,
        key: LinkKey,
        gateway: QueueId,
        hello: Hello,
    ) -> Result<(Standing, Barrier), Refusal> {
        let mut standing = Standing { manager: self.config.name.clone(), ..Standing::default() };
        let (mut after, of_route) = (Barrier::NONE, Ledgers::key_of_source(&hello));
        let end = if hello.channel.is_some() {
            let replaced =
                Refusal::new(ReasonCode::CONNECTION_BROKEN, "", "its sender has connected again");
            self.close_inlets_of(gateway, &replaced);
            standing.identity = self.identify(gateway);
            let ledger = self.network.ledgers.of(gateway.0);
            let is_new = std::mem::replace(&mut ledger.partner, hello.source) != hello.source;
            if is_new || hello.reset.is_some() {
                ledger.arrived = [0; _];
            }
            (ledger.sequence, ledger.is_reset) = (hello.reset.unwrap_or(ledger.sequence), false);
            (standing.sequence, standing.marks) = (ledger.sequence, ledger.arrived);
            // The answer waits for this write, which an engine that has been replaced cannot make.
            after = self.network.ledgers.note(gateway.0, &mut self.outbox);
            self.note_running(gateway, Some(format!("{:.256}", hello.origin)));
            End::Ledger(gateway.0)
        } else if !hello.onward.is_empty() {
            End::Relay(self.open_relay(key, hello)?)
        } else if self.network.ledgers.find(of_route).is_some()
            || self.network.ledgers.len() < MAX_LEDGERS
        {
            self.network.ledgers.of(of_route);
            End::Ledger(of_route)
        } else {
            let cause = format!("it has had links from {MAX_LEDGERS} sources");
            return Err(Refusal::new(ReasonCode::RESOURCE_PROBLEM, &self.config.name, cause));
        };
        self.network.inlets.insert(key, Inlet { gateway, end, syncs: u64::MAX });
        Ok((standing, after))
    }

    pub(super) fn close_inlets_of(&mut self, gateway: QueueId, refusal: &Refusal) {
        let own = self.network.inlets.iter().filter(|(_, inlet)| inlet.gateway == gateway);
        let mut links: Vec<LinkKey> = own.map(|(key, _)| *key).collect();
        links.sort_unstable();
        links.into_iter().for_each(|key| self.close_link(key, refusal.clone()));
    }

    pub(crate) fn note_inlet_gone(&mut self, key: LinkKey) {
        let Some(Inlet { gateway, end, .. }) = self.network.inlets.remove(&key) else { return };
        if let End::Relay(queue) = end {
            self.network.relays.remove(&queue);
            self.network.offers.remove(&queue);
            if self.queues.contains_key(&queue) {
                self.delete_queue(queue);
            }
        } else if let Some(receiver) = self.network.gateways.by_id.get_mut(&gateway)
            && receiver.attributes.kind == GatewayType::Receiver
        {
            receiver.partner = None;
            if !receiver.is_stopped() {
                receiver.set_state(GatewayState::Inactive, self.now);
                self.announce_gateway(gateway);
            }
        }
    }

    pub(crate) fn confirm_to_link(&mut self, key: LinkKey, tag: Option<Tag>, after: Barrier) {
        if let Some(producer) = self.producers.get_mut(&key).filter(|_| tag.is_some()) {
            let effect = Effect::Confirmed { link: key.1, tag, unit: None, refusal: None };
            producer.channel.emit(&mut self.outbox, after, effect);
        }
    }

    /// Ends a link, whose sender will send the same message again.
    pub(crate) fn refuse_from_link(&mut self, key: LinkKey, refusal: Refusal) {
        if let Some(inlet) = self.network.inlets.get(&key) {
            self.note_problem(inlet.gateway, refusal.clone());
            self.close_link(key, refusal);
        }
    }

    pub(crate) fn put_from_link(&mut self, key: LinkKey, mut put: Put) {
        let Some(transit) = put.facts.transit().filter(|_| put.unit.is_none()).cloned() else {
            let cause = "a link's message needs a heading, and no unit of work";
            return self.refuse_from_link(key, Refusal::new(ReasonCode::FORMAT_ERROR, "", cause));
        };
        let taken = match self.network.inlets[&key].end {
            End::Ledger(ledger) => self.store_from_link(key, ledger, &mut put, &transit),
            End::Relay(queue) => self.pass_along(key, queue, &mut put, transit),
        };
        taken.unwrap_or_else(|refusal| self.refuse_from_link(key, refusal));
    }

    fn pass_along(
        &mut self,
        key: LinkKey,
        queue: QueueId,
        put: &mut Put,
        transit: Transit,
    ) -> Result<(), Refusal> {
        keep_requests(put, |_| Requests::default());
        put.delayed_until = None;
        let Some(mut arrival) = self.receive(key, put)? else { return Ok(()) };
        if arrival.routes.is_empty() {
            self.confirm_to_link(key, put.tag, Barrier::NONE);
            return Ok(());
        }
        arrival.info.extras_mut().transit = Some(transit);
        self.enqueue(key.0, &arrival, Barrier::NONE);
        put.tag.into_iter().for_each(|tag| self.await_relay(queue, put.priority.lane(), tag));
        Ok(())
    }

    fn store_from_link(
        &mut self,
        key: LinkKey,
        ledger: u64,
        put: &mut Put,
        transit: &Transit,
    ) -> Result<(), Refusal> {
        let (lane, heading) = (put.priority.lane(), &transit.heading);
        let known = self.network.ledgers.of(ledger);
        if transit.number <= known.arrived[lane] {
            let after = known.after;
            self.abort_put(key);
            self.confirm_to_link(key, put.tag.filter(|_| !put.more), after);
            return Ok(());
        } else if heading.cargo.is_control() && heading.managers[0] == self.config.name {
            self.take_control(key, heading);
            self.confirm_to_link(key, put.tag.filter(|_| !put.more), Barrier::NONE);
            return Ok(());
        } else if matches!(heading.cargo, Cargo::Supply | Cargo::Return) {
            // Its id was checked, and its arrival reported, when it first came to its queue.
            keep_requests(put, |requests| {
                let mut reports = requests.reports.clone();
                reports.iter_mut().for_each(|it| it.options = it.options.without_arrival());
                Requests { reports, ..Requests::default() }
            });
        }
        let Some(mut arrival) = self.receive_or_condemn(key, ledger, put, transit)? else {
            return Ok(());
        };
        arrival.info.attempts.seen = transit.seen;
        let known = self.network.ledgers.of(ledger);
        (known.arrived[lane], known.sequence) = (transit.number, known.sequence.saturating_add(1));
        let condemned = known.condemned.take().filter(|(number, _)| *number == transit.number);
        let inlet = self.network.inlets.get_mut(&key).expect("the link is open");
        let gateway = self.network.gateways.get_mut(inlet.gateway);
        gateway.received += u64::from(!heading.cargo.is_control());
        if std::mem::replace(&mut inlet.syncs, self.syncs) != self.syncs {
            gateway.count("batches", 1);
        }
        if let Some((_, why)) = condemned.filter(|_| !arrival.routes.is_empty()) {
            gateway.count("dead_lettered", 1);
            let is_here =
                heading.cargo != Cargo::Publication && heading.managers[0] == self.config.name;
            let source =
                QueueName::trusted(&if is_here { heading.name.clone() } else { heading.address() });
            let detail = format!("{:.256}; it came from {:.64}", why.cause, heading.origin);
            arrival.info.dead_letter =
                Some(Arc::new(DeadLetter { reason: why.code, source, detail }));
            (arrival.info.expires_at, arrival.info.delay) = (NEVER, None);
        } else if !known.blocked.is_empty() {
            known.blocked.remove(&heading.name);
        }
        // Even a non-persistent message waits for the note, or a crash could have it taken twice.
        let noted = self.network.ledgers.note(ledger, &mut self.outbox);
        let stored = self.enqueue(key.0, &arrival, noted);
        let after = self.outbox.join(noted, stored);
        self.network.ledgers.of(ledger).after = after;
        if self.producers[&key].pace != Pace::Free
            || arrival.routes.iter().any(|it| it.is_controlled)
        {
            self.pace(key, &arrival.routes);
        }
        self.confirm_to_link(key, put.tag, after);
        Ok(())
    }

    /// Takes a piece for the message's destination, or else for the dead-letter queue.
    fn receive_or_condemn(
        &mut self,
        key: LinkKey,
        ledger: u64,
        put: &mut Put,
        transit: &Transit,
    ) -> Result<Option<Arrival>, Refusal> {
        let gateway = self.network.inlets[&key].gateway;
        let is_begun = matches!(self.producers[&key].upload, Upload::Staging(_));
        let condemned = self.network.ledgers.of(ledger).condemned.as_ref();
        let why = match condemned.filter(|(number, _)| *number == transit.number) {
            Some((_, why)) => why.clone(),
            None => match self.receive(key, put) {
                Err(why) if !PASSING.contains(&why.code) => {
                    self.wait_for_room(gateway, ledger, &transit.heading.name, &why)?;
                    self.network.ledgers.of(ledger).condemned = Some((transit.number, why.clone()));
                    if is_begun {
                        // Its first chunks are in another store, so it must come again.
                        return Err(why);
                    }
                    why
                }
                received => return received,
            },
        };
        if transit.heading.cargo.is_control() {
            self.refuse_demand(&transit.heading, &why);
        }
        let may_report = why.code != ReasonCode::NOT_AUTHORIZED;
        keep_requests(put, |it| Requests {
            reports: it.reports.clone().filter(|_| may_report),
            ..Requests::default()
        });
        let uses_dead_letters = self.network.gateways.by_id[&gateway].attributes.dead_letters;
        let hindrance = match uses_dead_letters.then(|| self.receive(key, put)) {
            Some(Err(other)) if !PASSING.contains(&other.code) => {
                format!("{}: {}", other.object, other.cause)
            }
            Some(received) => return received,
            None => "dead_letters is off".to_owned(),
        };
        self.network.ledgers.of(ledger).condemned = None;
        let Refusal { code, cause, .. } = why;
        let cause =
            format!("{} could not deliver it ({code}: {cause}), and {hindrance}", self.config.name);
        Err(Refusal::new(ReasonCode::UNDELIVERABLE, transit.heading.address(), cause)
            .with_remedy("Mend the cause there. Then a route goes on, and a channel needs `baton channel start`."))
    }

    /// Passes on the refusal of a full or disabled destination, until it has been so for too long.
    fn wait_for_room(
        &mut self,
        gateway: QueueId,
        ledger: u64,
        name: &str,
        why: &Refusal,
    ) -> Result<(), Refusal> {
        let blocked = &mut self.network.ledgers.of(ledger).blocked;
        if [ReasonCode::Q_FULL, ReasonCode::PUT_INHIBITED].contains(&why.code) {
            if blocked.len() >= MAX_BLOCKED && !blocked.contains_key(name) {
                blocked.clear();
            }
            let since = *blocked.entry(name.to_owned()).or_insert(self.now);
            let patience = self.network.gateways.by_id[&gateway].attributes.message_retry;
            if self.now < since.saturating_add(patience) {
                return Err(why.clone());
            }
        }
        Ok(())
    }
}

/// Replaces what a message asks of the queue manager, but not where it is going.
fn keep_requests(put: &mut Put, kept: impl FnOnce(&Requests) -> Requests) {
    if let Some(all) =
        put.facts.requests.as_mut().filter(|it| it.dedup_id.is_some() || it.reports.is_some())
    {
        *all = Arc::new(Requests { transit: all.transit.clone(), ..kept(all) });
    }
}
