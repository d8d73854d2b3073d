//! A global queue's side of gets from another server: moving messages there as it asks.

use std::sync::Arc;

use baton_model::gateway::{Cargo, Family, Heading, Transit};
use baton_model::message::Attempts;
use baton_model::record::{Place, QueueId};
use baton_model::{MessageInfo, Priority, Refusal};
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
    pub(super) fn send_control(&mut self, server: &str, cargo: Cargo, name: &str) {
        let Some(queue) = self.route_queue_for(server) else { return };
        let priority = Priority::capped(if matches!(cargo, Cargo::Dry { .. }) { 0 } else { 9 });
        let route = Route {
            heading: Some(self.heading_to(server, cargo, name)),
            ..Route::to(queue, StoreId::SCRATCH)
        };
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
                self.send_control(&heading.origin, Cargo::Dry { refusal }, into);
            }
            Cargo::Dry { refusal } => self.take_dry(heading, refusal.clone()),
            _ => {}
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
        // With a cursor, it takes no group for its own.
        let mut consumer = Consumer::new(key, id, options);
        consumer.cursor = Some(Box::default());
        self.add_own_consumer(consumer);
        self.queue_mut(id).choosy.push(key);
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
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        consumer.cursor.iter_mut().for_each(|cursor| cursor.pass(at.position));
        consumer.count_delivery(0);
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
