//! A routed queue's side of gets: asking its owner for as many messages as its consumers want.
//!
//! They come by the link, exactly once, and are consumed here as any others are. So a unit of work
//! needs no second queue manager to commit.

use baton_model::attribute::QueueType;
use baton_model::gateway::{Cargo, Heading};
use baton_model::record::QueueId;
use baton_model::{ReasonCode, Refusal, Timestamp};

use crate::queue::Queue;
use crate::{ConsumerOptions, Engine};

/// A demand that has brought nothing for this long is made again, in case it was lost.
pub const REFRESH_MS: u64 = 2000;
/// Messages that no consumer is left to take go back after this, which outlasts a reconnection.
const RETURN_MS: u64 = 10_000;
/// The most that is asked for at a time, without a `prefetch`.
const USUAL_DEMAND: u32 = 1024;

#[derive(Default)]
pub struct Demand {
    /// Asked for, and not yet come.
    outstanding: u32,
    asked_at: Timestamp,
    /// Drains wait until this for a message, or for word that there is none.
    answer_by: Option<Timestamp>,
    deserted_at: Option<Timestamp>,
}

impl Engine {
    /// The server that owns a routed queue, and its name there.
    pub(crate) fn owner_of(&self, id: QueueId) -> Option<(&str, &str)> {
        let attributes = &self.queues[&id].attributes;
        match (&attributes.remote_manager[..], &attributes.remote_name, &attributes.xmit_queue) {
            ([owner], Some(name), None) => Some((owner, name)),
            _ => None,
        }
    }

    pub(crate) fn check_remote_input(
        &self,
        queue: &Queue,
        options: &ConsumerOptions,
    ) -> Result<(), Refusal> {
        let is_routed = |(owner, _)| self.route_queue_for(owner).is_some();
        let cause = if queue.attributes.kind != QueueType::Remote {
            return Ok(());
        } else if queue.backlog.depth == 0 && !self.owner_of(queue.id).is_some_and(is_routed) {
            "it is a remote queue, and no route leads to it"
        } else if options.browse || options.exclusive || options.selector.is_some() {
            "a routed queue cannot be browsed, selected from or opened exclusively"
        } else {
            return Ok(());
        };
        Err(Refusal::new(ReasonCode::OPTION_NOT_VALID_FOR_TYPE, &queue.name, cause))
    }

    /// Says whether drains must wait for the owner.
    pub(super) fn tend_routed_queue(&mut self, id: QueueId) -> bool {
        let queue = &self.queues[&id];
        let is_unused = queue.consumers.is_empty() && queue.backlog.depth == 0;
        if is_unused && !self.network.demands.contains_key(&id) {
            return false;
        }
        let Some((owner, name)) = self.owner_of(id).map(|it| (it.0.to_owned(), it.1.to_owned()))
        else {
            return false;
        };
        let mut demand = self.network.demands.remove(&id).unwrap_or_default();
        let waits = self.ask_owner(id, &mut demand, (&owner, &name));
        self.return_leftovers(id, &mut demand, (&owner, &name));
        self.network.demands.extend((!is_unused).then_some((id, demand)));
        waits
    }

    fn ask_owner(&mut self, id: QueueId, demand: &mut Demand, (owner, name): (&str, &str)) -> bool {
        if !self.can_reach(owner) {
            *demand = Demand { deserted_at: demand.deserted_at, ..Demand::default() };
            return false;
        }
        let (queue, now) = (&self.queues[&id], self.now);
        let consumers = queue.consumers.iter().map(|key| &self.consumers[key]);
        let credit = consumers
            .filter(|it| it.wants_more())
            .fold(0, |sum: u32, it| sum.saturating_add(it.credit()));
        let in_stock = u32::try_from(queue.backlog.depth - queue.backlog.held).unwrap_or(u32::MAX);
        let most = queue.attributes.prefetch.map_or(USUAL_DEMAND, |count| count.max(1));
        let wanted = credit.min(most).saturating_sub(in_stock);
        let drains = wanted > 0 && !queue.draining.is_empty();
        if demand.answer_by.take_if(|by| *by <= now || !drains).is_some() && drains {
            // The drains are answered, which spends their credit.
            self.review_by(id, now + 1);
            return false;
        }
        let probes = drains && demand.answer_by.is_none();
        let asked = match wanted.saturating_sub(demand.outstanding) {
            _ if credit == 0 => (demand.outstanding > 0).then_some((0, false)),
            _ if wanted > 0 && now >= demand.asked_at + REFRESH_MS => Some((wanted, false)),
            more => (probes || (more > 0 && more >= demand.outstanding)).then_some((more, true)),
        };
        if let Some((count, is_more)) = asked {
            demand.outstanding = count + if is_more { demand.outstanding } else { 0 };
            demand.asked_at = now;
            let into = queue.name.to_string();
            if let Err(refusal) = self.check_supplier(owner, &into) {
                *demand = Demand::default();
                self.end_waiting_gets(id, &refusal);
                return false;
            }
            self.send_control(self.heading_to(owner, Cargo::Demand { into, count, is_more }, name));
        }
        demand.answer_by = demand.answer_by.or(probes.then_some(now + REFRESH_MS));
        if wanted > 0 {
            self.review_by(
                id,
                demand.answer_by.unwrap_or(u64::MAX).min(demand.asked_at + REFRESH_MS),
            );
        }
        drains
    }

    fn return_leftovers(&mut self, id: QueueId, demand: &mut Demand, (owner, name): (&str, &str)) {
        let queue = &self.queues[&id];
        if !queue.consumers.is_empty() || queue.backlog.depth == queue.backlog.held {
            demand.deserted_at = None;
            return;
        }
        let due_at = *demand.deserted_at.get_or_insert(self.now) + RETURN_MS;
        if due_at > self.now {
            self.review_by(id, due_at);
        } else if let Some(xmit_queue) = self.route_queue_for(owner) {
            let heading = self.heading_to(owner, Cargo::Return, name);
            self.take_from_front(
                id,
                |_, _| true,
                |engine, at| engine.send_away(at, xmit_queue, heading.clone()),
            );
        }
    }

    fn routed_queue_of(&self, heading: &Heading) -> Option<QueueId> {
        let id = *self.names.get(&*heading.name)?;
        self.owner_of(id).is_some_and(|(owner, _)| owner == heading.origin).then_some(id)
    }

    /// The routed queue that a supplied message is for.
    pub(super) fn take_supply(&mut self, heading: &Heading) -> Result<QueueId, Refusal> {
        let id = self.routed_queue_of(heading).ok_or_else(|| {
            let cause =
                format!("the routed queue that asked {:.64} for it is gone", heading.origin);
            Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, &heading.name, cause)
        })?;
        if let Some(demand) = self.network.demands.get_mut(&id) {
            (demand.outstanding, demand.answer_by) = (demand.outstanding.saturating_sub(1), None);
        }
        Ok(id)
    }

    pub(super) fn take_dry(&mut self, heading: &Heading, refusal: Option<(ReasonCode, String)>) {
        let Some(id) = self.routed_queue_of(heading) else { return };
        if let Some(demand) = self.network.demands.get_mut(&id) {
            demand.answer_by = demand.answer_by.map(|_| 0);
        }
        self.touch(id);
        let Some((code, cause)) = refusal else { return };
        let cause = format!("its owner {:.64} cannot supply it: {cause:.512}", heading.origin);
        let refusal = Refusal::new(code, &heading.name, cause).with_remedy("Mend the cause there.");
        self.end_waiting_gets(id, &refusal);
    }

    fn end_waiting_gets(&mut self, id: QueueId, refusal: &Refusal) {
        for key in self.queues[&id].consumers.clone() {
            if self.consumers.get(&key).is_some_and(|it| it.is_blocked_in_get()) {
                self.close_link(key, refusal.clone());
            }
        }
    }
}
