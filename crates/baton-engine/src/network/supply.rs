//! A global queue's side of gets from another server: moving messages there as it asks.

use std::sync::Arc;

use baton_model::access::Right;
use baton_model::address::Kind;
use baton_model::gateway::{Cargo, Family, Heading, Transit};
use baton_model::message::Attempts;
use baton_model::record::{Place, QueueId};
use baton_model::{MessageInfo, Priority, ReasonCode, Refusal};
use bytes::Bytes;

use super::Outlet;
use super::arrivals::no_route;
use super::demand::REFRESH_MS;
use crate::branch::NO_CONNECTION;
use crate::connection::{Arrival, Body, Route};
use crate::link::{Consumer, LinkKey};
use crate::outbox::Barrier;
use crate::{ConsumerOptions, Engine, LinkId, StoreId};

/// A demand that is not renewed lapses, and so does any other talk that has not been sent.
const LEASE_MS: u64 = 3 * REFRESH_MS;
const MAX_DEMAND: u32 = 8192;
/// Set in the links that the engine makes for itself.
const OWN_LINK: u64 = 1 << 63;

impl Engine {
    /// Sends a message with no body. `Dry` goes behind any supply, and a demand before all else.
    pub(super) fn send_control(&mut self, heading: Arc<Heading>) {
        let Some(queue) = self.route_queue_for(&heading.managers[0]) else { return };
        let is_dry = matches!(heading.cargo, Cargo::Dry { .. });
        let priority = Priority::capped(if is_dry { 0 } else { 9 });
        let route = Route { heading: Some(heading), ..Route::to(queue, StoreId::SCRATCH) };
        let bytes = Bytes::from_static(self.config.encoding.empty_message);
        let (size, put_at, expires_at) = (bytes.len() as u32, self.now, self.now + LEASE_MS);
        let info = MessageInfo { size, put_at, expires_at, ..MessageInfo::default() };
        let (routes, body) = ([route].into(), Body::Inline(bytes));
        let arrival = Arrival { routes, priority, info, body, dedup_id: None, user: None };
        self.enqueue(NO_CONNECTION, &arrival, Barrier::NONE);
    }

    pub(super) fn take_control(&mut self, key: LinkKey, heading: &Heading) {
        let gateway = &self.network.gateways.by_id[&self.network.inlets[&key].gateway];
        match &heading.cargo {
            _ if gateway.family() != Family::Route => {}
            Cargo::Demand { into, count, is_more } => {
                let refusal = match self.take_demand(key, heading, into, (*count, *is_more)) {
                    Ok(true) => return,
                    Ok(false) => None,
                    Err(refusal) => Some((refusal.code, refusal.cause)),
                };
                self.send_control(self.heading_to(&heading.origin, Cargo::Dry { refusal }, into));
            }
            Cargo::Dry { refusal } => self.take_dry(heading, refusal.clone()),
            _ => {}
        }
    }

    /// Answers, in its owner's place, a demand that may not pass this server.
    pub(super) fn refuse_demand(&mut self, demand: &Heading, why: &Refusal) {
        let Cargo::Demand { into, .. } = &demand.cargo else { return };
        let refusal = Some((why.code, format!("on {}, {}", self.config.name, why.cause)));
        let mut dry = self.heading_to(&demand.origin, Cargo::Dry { refusal }, into);
        Arc::make_mut(&mut dry).origin.clone_from(&demand.managers[0]);
        self.send_control(dry);
    }

    /// Refuses a demand whose messages would only be dead-lettered here on their way back.
    pub(super) fn check_supplier(&mut self, owner: &str, into: &str) -> Result<(), Refusal> {
        let neighbour = self.network.atlas.servers.get(owner).and_then(|it| it.path.first());
        match neighbour.and_then(|it| self.connection_to(it)) {
            Some((_, supplier)) => self.require_often(supplier, Right::Send, (Kind::Queue, into)),
            None => Ok(()),
        }
    }

    /// Says whether there is anything to meet it with, or no need to answer.
    fn take_demand(
        &mut self,
        from: LinkKey,
        heading: &Heading,
        into: &str,
        (count, is_more): (u32, bool),
    ) -> Result<bool, Refusal> {
        let asker = (heading.origin.clone(), into.to_owned());
        let found = self
            .require_to_carry(from.0, heading)
            .and_then(|()| self.find_shared_queue(&heading.name));
        let is_withdrawn = count == 0 && !is_more;
        let mut open =
            self.network.supplies.remove(&asker).filter(|it| self.consumers.contains_key(it));
        if let Some(key) =
            open.take_if(|it| is_withdrawn || found != Ok(self.consumers[&*it].queue))
        {
            self.end_link(key);
        }
        if is_withdrawn || !self.is_running() {
            return Ok(true);
        }
        let (id, until) = (found?, self.now + LEASE_MS);
        let key = match open {
            Some(key) => key,
            None => self.open_supply(from, id)?,
        };
        let heading = self.heading_to(&asker.0, Cargo::Supply, into);
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        consumer.outlet = Some(Box::new(Outlet::Supply { heading, until }));
        let wanted = count.saturating_add(if is_more { consumer.credit() } else { 0 });
        let limit = consumer.count.wrapping_add(wanted.min(MAX_DEMAND));
        self.credit(key, limit, false);
        self.network.supplies.insert(asker, key);
        self.network.review_by(until);
        let backlog = &self.queues[&id].backlog;
        Ok(backlog.next(Default::default()).position().is_some())
    }

    /// It waits its turn among the queue's other consumers.
    fn open_supply(&mut self, from: LinkKey, id: QueueId) -> Result<LinkKey, Refusal> {
        let (key, options) =
            ((from.0, LinkId(OWN_LINK | self.serial())), ConsumerOptions::default());
        self.check_input(&self.queues[&id], &options)?;
        self.check_room_for_link(from.0)?;
        self.add_own_consumer(Consumer::new(key, id, options));
        Ok(key)
    }

    pub(super) fn end_lapsed_supplies(&mut self) {
        for (asker, key) in std::mem::take(&mut self.network.supplies) {
            match self.consumers.get(&key).and_then(|consumer| consumer.outlet.as_deref()) {
                Some(&Outlet::Supply { until, .. }) if until > self.now => {
                    self.network.review_by(until);
                    self.network.supplies.insert(asker, key);
                }
                _ => self.end_link(key),
            }
        }
    }

    pub(super) fn supply(
        &mut self,
        at: Place,
        key: LinkKey,
        heading: Arc<Heading>,
    ) -> Result<(), Refusal> {
        let server = &heading.managers[0];
        let xmit_queue = self.route_queue_for(server).ok_or_else(|| no_route(server))?;
        let name = self.queues[&at.queue].name.clone();
        self.require_often(key.0, Right::Receive, (Kind::Queue, name.as_str()))?;
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        if queue.is_ordered() {
            let cause = "it has become an ordered queue";
            return Err(Refusal::new(ReasonCode::OPTION_NOT_VALID_FOR_TYPE, &queue.name, cause));
        } else if let Some(turns) = &mut queue.turns
            && let Some(group) = turns.group_of(&queue.backlog.entry(at.position).info)
        {
            turns.deliver((group, at.position), key, None, self.now);
        }
        self.consumers.get_mut(&key).expect("the link is open").count_delivery(0);
        self.send_away(at, xmit_queue, heading);
        self.outbox.boundary();
        Ok(())
    }

    /// Moves a message to a transmission queue, with word of whether a consumer may have had it.
    pub(super) fn send_away(&mut self, at: Place, xmit_queue: QueueId, heading: Arc<Heading>) {
        let (number, lane) = (self.fence.next(&mut self.outbox).0, at.position.lane());
        self.queue_mut(xmit_queue).enqueued += 1;
        let queue = self.queue_mut(at.queue);
        queue.dequeued += 1;
        let is_marked = queue.marks[lane].may_have_been_delivered(at.position);
        self.move_to(at, (xmit_queue, lane), |info| {
            let seen = is_marked || std::mem::take(&mut info.attempts) != Attempts::default();
            info.extras_mut().transit = Some(Transit { number, seen, heading });
        });
    }
}
