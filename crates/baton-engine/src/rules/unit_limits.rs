//! The limits on a unit of work: its messages, its bytes and its age.

use baton_model::limits::MAX_UNIT_MESSAGES;
use baton_model::{ReasonCode, Refusal, Timestamp};

use super::links::Ending;
use super::units::unknown_unit;
use crate::connection::Unit;
use crate::{ConnectionId, Engine, UnitId};

/// Every unit is looked at, so not more often than this.
const AGE_CHECK_INTERVAL_MS: u64 = 100;

fn limit_reached(cause: String) -> Refusal {
    Refusal::new(ReasonCode::SYNCPOINT_LIMIT_REACHED, "", cause)
}

impl Engine {
    /// The unit, if it exists and may take one more message, which puts `bytes`.
    pub(crate) fn unit_with_room(
        &self,
        owner: ConnectionId,
        id: UnitId,
        bytes: u64,
    ) -> Result<&Unit, Refusal> {
        let connection = self.connections.get(&owner).ok_or_else(unknown_unit)?;
        let unit = connection.units.get(&id).ok_or_else(unknown_unit)?;
        // A branch is one unit of work, however often its client suspends it.
        let branch = unit.branch.as_deref().and_then(|xid| self.branches.by_xid.get(xid));
        let work = || [unit].into_iter().chain(branch.map(|branch| &branch.work));
        let (most, most_bytes) = (self.manager.max_unit_messages, self.manager.max_unit_bytes);
        Err(limit_reached(if connection.uncommitted >= MAX_UNIT_MESSAGES {
            format!("a connection's units of work may hold {MAX_UNIT_MESSAGES} messages")
        } else if work().map(|it| it.puts.len() + it.gets.len()).sum::<usize>() >= most as usize {
            format!("the unit of work has its max_unit_messages of {most}")
        } else if most_bytes > 0 && bytes + work().map(|it| it.bytes).sum::<u64>() > most_bytes {
            format!("the message would take the unit past its max_unit_bytes of {most_bytes}")
        } else {
            return Ok(unit);
        }))
    }

    pub(crate) fn next_age_check(&self) -> Option<Timestamp> {
        (self.manager.max_unit_age > 0).then_some(self.age_check_at)
    }

    /// Ends the connections whose units are too old. Such a client may be stuck, and would go on
    /// holding what it has prefetched.
    pub(crate) fn end_old_units(&mut self) {
        if self.next_age_check().is_none_or(|at| at > self.now) {
            return;
        }
        let limit = self.manager.max_unit_age;
        let (mut overdue, mut next) = (Vec::new(), self.now.saturating_add(limit));
        for (id, connection) in &self.connections {
            let oldest = connection.units.values().filter_map(|unit| unit.working_since).min();
            match oldest.map(|since| since.saturating_add(limit)) {
                Some(end) if end <= self.now => overdue.push(*id),
                end => next = next.min(end.unwrap_or(next)),
            }
        }
        self.age_check_at = next.max(self.now + AGE_CHECK_INTERVAL_MS);
        overdue.sort_unstable();
        for id in overdue {
            let writes = self.outbox.writes;
            let cause = format!("a unit of work was open past its max_unit_age of {limit} ms");
            self.expel(id, Ending::ClientFailed, limit_reached(cause));
            self.note_answers(writes);
            self.outbox.boundary();
        }
    }
}
