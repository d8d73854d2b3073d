//! Quiescing and stopping, and telling who is still at work.

use baton_model::{ReasonCode, Refusal, Timestamp};

use super::links::Ending;
use crate::connection::{Connection, Unit};
use crate::link::{Consumer, Destination, LinkKey};
use crate::{ConnectionId, Engine};

/// How long a quiesce waits for acknowledgements outside any unit of work. Not long: a prefetched
/// message looks the same as one being processed, and may never be answered.
const ACKNOWLEDGEMENT_GRACE_MS: u64 = 2000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Running,
    Quiescing { grace_until: Timestamp, deadline: Timestamp, immediate: bool },
    Stopped,
}

impl Engine {
    /// Begins to stop, or brings the deadline forward. Units of work get `timeout` milliseconds,
    /// or the configured time; `immediate` gives them none.
    pub fn stop(&mut self, immediate: bool, timeout: Option<u64>, now: Timestamp) {
        let wait = if immediate { 0 } else { timeout.unwrap_or(self.config.stop_timeout) };
        let mut deadline = now.saturating_add(wait);
        let mut grace_until = now + ACKNOWLEDGEMENT_GRACE_MS;
        match self.phase {
            Phase::Running => {}
            Phase::Quiescing { grace_until: earlier, deadline: before, .. } => {
                (grace_until, deadline) = (earlier, deadline.min(before));
            }
            Phase::Stopped => return,
        }
        self.phase = Phase::Quiescing { grace_until, deadline, immediate };
        if !immediate {
            self.names
                .values()
                .copied()
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|id| self.touch(id));
        }
    }

    /// All work has been ended. Once its records are durable, the engine is finished.
    pub fn is_stopped(&self) -> bool {
        self.phase == Phase::Stopped
    }

    /// No stop has begun.
    pub fn is_running(&self) -> bool {
        self.phase == Phase::Running
    }

    pub(crate) fn stop_deadline(&self) -> Option<Timestamp> {
        let Phase::Quiescing { grace_until, deadline, .. } = self.phase else { return None };
        Some(if self.now < grace_until { deadline.min(grace_until) } else { deadline })
    }

    /// Completes a stop whose time has come, and says whether it did.
    pub(crate) fn advance_stop(&mut self) -> bool {
        let Phase::Quiescing { grace_until, deadline, immediate } = self.phase else {
            return false;
        };
        let delays = |(id, connection): (&ConnectionId, &Connection)| {
            let in_unit = !connection.units.is_empty();
            self.work_of(*id).any(|unit| unit.began_at.is_some() && !self.is_idle(*id, unit))
                || ((in_unit || self.now < grace_until) && self.has_unanswered_work(*id))
        };
        if self.now < deadline && self.connections.iter().any(delays) {
            return false;
        }
        let refusal = match immediate || self.connections.iter().any(delays) {
            true => self.stopping_refusal(),
            false => self.quiescing_refusal("").expect("it is quiescing"),
        };
        self.phase = Phase::Stopped;
        let mut connections: Vec<ConnectionId> = self.connections.keys().copied().collect();
        connections.sort_unstable();
        for id in connections {
            if self.connections[&id].awaits_stop {
                self.remove_links(&self.working_links(id), Ending::BrokerClosed);
            } else {
                self.end_connection(id, Ending::BrokerClosed, Some(Box::new(refusal.clone())));
            }
        }
        true
    }

    /// A connection's links, but for those that carry admin requests and their replies.
    fn working_links(&self, id: ConnectionId) -> Vec<LinkKey> {
        let is_admin = |key: &LinkKey| match self.consumers.get(key) {
            Some(consumer) => self.queues[&consumer.queue].is_temporary(),
            None => self.producers[key].destination == Destination::Admin,
        };
        let links = self.connections[&id].links.iter().map(|link| (id, *link));
        links.filter(|key| !is_admin(key)).collect()
    }

    fn stopping_refusal(&self) -> Refusal {
        Refusal::new(ReasonCode::Q_MGR_STOPPING, &self.config.name, "the queue manager is stopping")
    }

    pub(crate) fn stopped_refusal(&self) -> Option<Box<Refusal>> {
        self.is_stopped().then(|| Box::new(self.stopping_refusal()))
    }

    pub(crate) fn quiescing_refusal(&self, object: &str) -> Option<Refusal> {
        match self.phase {
            Phase::Running => None,
            Phase::Quiescing { immediate: true, .. } | Phase::Stopped => {
                Some(self.stopping_refusal())
            }
            Phase::Quiescing { .. } => Some(Refusal::new(
                ReasonCode::Q_MGR_QUIESCING,
                object,
                "the queue manager is quiescing",
            )),
        }
    }

    /// During a quiesce, only a connection that has work in hand may put.
    pub(crate) fn check_may_work(&self, id: ConnectionId, object: &str) -> Result<(), Refusal> {
        let Some(refusal) = self.quiescing_refusal(object) else { return Ok(()) };
        let in_flight = self.work_of(id).any(|unit| unit.began_at.is_some())
            || self.consumers_of(id).any(|consumer| !consumer.unanswered.is_empty());
        if in_flight { Ok(()) } else { Err(refusal) }
    }

    /// A connection's units of work, and the work of its branches that are not prepared.
    pub(crate) fn work_of(&self, id: ConnectionId) -> impl Iterator<Item = &Unit> {
        let branches = self.branches.active_of(id).map(|(_, branch)| &branch.work);
        self.connections[&id].units.values().chain(branches)
    }

    pub(crate) fn consumers_of(&self, id: ConnectionId) -> impl Iterator<Item = &Consumer> {
        self.connections[&id].links.iter().filter_map(move |link| self.consumers.get(&(id, *link)))
    }

    /// Consumers of application messages, as opposed to tokens, replies and control messages.
    fn work_consumers_of(&self, id: ConnectionId) -> impl Iterator<Item = &Consumer> {
        self.consumers_of(id).filter(|consumer| {
            let queue = &self.queues[&consumer.queue];
            !queue.attributes.token && !queue.is_temporary() && !consumer.options.browse
        })
    }

    pub(super) fn has_unanswered_work(&self, id: ConnectionId) -> bool {
        self.work_consumers_of(id).any(|consumer| !consumer.unanswered.is_empty())
    }

    /// The connection has no message to work on, and has asked for one.
    pub(crate) fn is_waiting_for_work(&self, id: ConnectionId) -> bool {
        !self.has_unanswered_work(id)
            && (self.connections[&id].woken || self.work_consumers_of(id).any(|c| c.credit() > 0))
    }

    /// The unit holds only a token, and its worker is waiting for work.
    pub(crate) fn is_idle(&self, owner: ConnectionId, unit: &Unit) -> bool {
        unit.working_since.is_none() && self.is_waiting_for_work(owner)
    }
}
