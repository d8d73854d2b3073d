//! What the agents that run gateways see and say.

use baton_model::Refusal;
use baton_model::address::Kind;
use baton_model::gateway::{GatewayAttributes, GatewayState};
use baton_model::record::QueueId;

use super::Gateway;
use crate::Engine;

/// A gateway that should be running. Its agent starts afresh whenever any of this changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub id: QueueId,
    pub name: String,
    pub attributes: GatewayAttributes,
    /// Counts an operator's starts.
    pub run: u64,
    /// Has the publications that a transport exports, or a multicast channel sends.
    pub queue: Option<String>,
    /// The destinations, perhaps with wildcards, that import from it.
    pub imports: Vec<(Kind, String)>,
    /// The queues whose messages it takes.
    pub exports: Vec<String>,
}

impl Engine {
    /// It changes whenever [`Self::assignments`] may have.
    pub fn assignments_revision(&self) -> u64 {
        self.network.gateways.revision
    }

    pub fn assignments(&self) -> Vec<Assignment> {
        let all = self.network.gateways.by_id.iter();
        let due = all.filter(|(_, it)| it.has_agent() && !it.is_stopped() && !it.is_resting());
        due.map(|(id, _)| self.assignment(*id)).collect()
    }

    pub(crate) fn assignment(&self, id: QueueId) -> Assignment {
        let gateway @ Gateway { name, attributes, run, .. } = &self.network.gateways.by_id[&id];
        let (imports, exports) = self.traffic_of(gateway);
        let (name, attributes, queue) = (name.clone(), attributes.clone(), gateway.export_queue());
        Assignment { id, name, attributes, run: *run, queue, imports, exports }
    }

    /// The gateway, unless it has been stopped, changed or started again since.
    fn assigned(&mut self, id: QueueId, run: u64) -> Option<&mut Gateway> {
        let gateway = self.network.gateways.by_id.get_mut(&id)?;
        (gateway.run == run && !gateway.is_stopped() && !gateway.is_resting()).then_some(gateway)
    }

    pub fn gateway_connecting(&mut self, &Assignment { id, run, .. }: &Assignment) {
        let now = self.now;
        if let Some(it) = self.assigned(id, run).filter(|it| it.state == GatewayState::Inactive) {
            it.set_state(GatewayState::Connecting, now);
        }
    }

    pub fn gateway_running(&mut self, &Assignment { id, run, .. }: &Assignment) {
        if self.assigned(id, run).is_some() {
            self.note_running(id, None);
        }
    }

    /// Shows a problem that does not end the attempt, or that it is over.
    pub fn gateway_troubled(&mut self, assignment: &Assignment, problem: Option<Refusal>) {
        match (self.assigned(assignment.id, assignment.run), problem) {
            (Some(_), Some(problem)) => self.note_problem(assignment.id, problem),
            (Some(gateway), None) => gateway.problem = None,
            (None, _) => {}
        }
    }

    pub fn gateway_counted(&mut self, assignment: &Assignment, what: &'static str, more: u64) {
        if let Some(gateway) = self.network.gateways.by_id.get_mut(&assignment.id) {
            gateway.count(what, more);
        }
    }

    /// An attempt has ended. Returns the milliseconds until the next, if there is to be one.
    pub fn gateway_failed(&mut self, assignment: &Assignment, why: Refusal) -> Option<u64> {
        let (&Assignment { id, run, .. }, now) = (assignment, self.now);
        let gateway = self.is_running().then(|| self.assigned(id, run))??;
        let GatewayAttributes { short_retries, long_retries, .. } = gateway.attributes;
        let pause = match gateway.failures.checked_sub(short_retries) {
            // The far end has dialled meanwhile.
            _ if !gateway.joined.is_empty() => return Some(gateway.attributes.long_interval),
            None => gateway.attributes.short_interval,
            Some(long) if long < long_retries => gateway.attributes.long_interval,
            Some(_) => {
                self.stop_gateway(id, Some(why));
                return None;
            }
        };
        gateway.failures += 1;
        gateway.set_state(GatewayState::Retrying, now);
        self.note_problem(id, why);
        self.announce_gateway(id);
        Some(pause)
    }
}
