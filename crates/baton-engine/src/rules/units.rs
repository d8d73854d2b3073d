//! Units of work: declare, commit and back out.

use baton_model::limits::MAX_UNITS_PER_CONNECTION;
use baton_model::{ReasonCode, Refusal};

use super::links::{Ending, Return};
use crate::connection::{Body, Get, Unit};
use crate::link::{LinkKey, Solitude};
use crate::outbox::Barrier;
use crate::store_id::StoreSet;
use crate::{ConnectionId, Effect, Engine, Outcome, StoreId, Tag, UnitId};

pub fn unknown_unit() -> Refusal {
    Refusal::new(
        ReasonCode::SYNCPOINT_NOT_AVAILABLE,
        "",
        "this connection has no such unit of work",
    )
}

impl Engine {
    pub(crate) fn unit_mut(&mut self, owner: ConnectionId, id: UnitId) -> Option<&mut Unit> {
        self.connections.get_mut(&owner)?.units.get_mut(&id)
    }

    /// Counts one more message in a unit that has room.
    pub(crate) fn add_to_unit(&mut self, owner: ConnectionId, id: UnitId) -> &mut Unit {
        let connection = self.connections.get_mut(&owner).expect("the unit has room");
        connection.uncommitted += 1;
        connection.units.get_mut(&id).expect("the unit has room")
    }

    pub(crate) fn doom(&mut self, owner: ConnectionId, unit: Option<UnitId>, refusal: &Refusal) {
        if let Some(unit) = unit.and_then(|unit| self.unit_mut(owner, unit)) {
            unit.doom(refusal);
        }
    }

    pub(crate) fn declare(&mut self, key: LinkKey, tag: Tag) {
        let unit = UnitId(self.serial());
        let Some(producer) = self.producers.get_mut(&key) else { return };
        let units = &mut self.connections.get_mut(&key.0).expect("a link has a connection").units;
        let effect = if units.len() < MAX_UNITS_PER_CONNECTION {
            units.insert(unit, Unit::new(key.1));
            Effect::Declared { link: key.1, tag, unit }
        } else {
            let cause = format!("a connection may have {MAX_UNITS_PER_CONNECTION} units of work");
            let refusal =
                Some(Box::new(Refusal::new(ReasonCode::SYNCPOINT_LIMIT_REACHED, "", cause)));
            Effect::Confirmed { link: key.1, tag: Some(tag), unit: None, refusal }
        };
        // Its id has the epoch in it.
        producer.channel.emit(&mut self.outbox, Barrier::EPOCH, effect);
    }

    pub(crate) fn discharge(&mut self, key: LinkKey, tag: Tag, id: UnitId, commit: bool) {
        if !self.producers.contains_key(&key) {
            return;
        }
        let writes = self.outbox.writes;
        if let Some(unit) = self.connections[&key.0].units.get(&id).filter(|_| commit) {
            let within = unit.branch.as_ref().map(|xid| self.branches.by_xid[xid].id);
            if let Err(refusal) = self.check_order(&unit.gets, within) {
                return self.expel(key.0, Ending::ClientFailed, refusal);
            }
        }
        let unit = self.connections.get_mut(&key.0).and_then(|owner| owner.units.remove(&id));
        let mut after = Barrier::NONE;
        let refusal = match unit {
            None => Some(unknown_unit()),
            Some(mut unit) => {
                self.leave_connection(key.0, &unit);
                self.lack_of_room(&unit).iter().for_each(|refusal| unit.doom(refusal));
                let obstacle = if commit { self.obstacle(&unit) } else { None };
                let committed = commit && obstacle.is_none();
                if !committed {
                    let mut returns = Vec::new();
                    self.back_out_with_branch(key.0, &unit, &Outcome::Failed, &mut returns);
                    self.apply_returns(returns);
                } else if unit.branch.is_none() {
                    self.commit(key.0, &unit);
                }
                if self.outbox.writes != writes {
                    after = self.outbox.latest();
                }
                self.settle_gets(key.0, &unit.gets, after, committed);
                if let Some(xid) = unit.branch.take().filter(|_| committed) {
                    self.hand_over(&xid, (key.0, id), unit);
                }
                obstacle
            }
        };
        refusal.iter().for_each(|refusal| self.note_refusal(key.0, refusal));
        let refusal = refusal.map(Box::new);
        let effect = Effect::Confirmed { link: key.1, tag: Some(tag), unit: None, refusal };
        let producer = self.producers.get_mut(&key).expect("found above");
        producer.channel.emit(&mut self.outbox, after, effect);
    }

    /// Why the unit cannot commit.
    pub(super) fn obstacle(&self, unit: &Unit) -> Option<Refusal> {
        let backed_out = |object: &str, why: &dyn std::fmt::Display| {
            Refusal::new(ReasonCode::BACKED_OUT, object, format!("the unit was backed out: {why}"))
        };
        if let Some(first) = &unit.doomed {
            let why = format!("{} ({})", first.cause, first.code);
            Some(backed_out(&first.object, &why).with_remedy(&*first.remedy))
        } else if unit.name.is_some_and(|name| !self.sessions.may_commit(name)) {
            Some(backed_out("", &"its number was used, or asked about, before"))
        } else if unit.uploads > 0 {
            Some(backed_out("", &"one of its messages was still being sent"))
        } else if unit
            .routes()
            .any(|route| !route.is_subscription && !self.queues.contains_key(&route.queue))
        {
            Some(backed_out("", &"a queue that it put to was deleted"))
        } else {
            None
        }
    }

    /// Everything here goes into one record.
    pub(super) fn commit(&mut self, owner: ConnectionId, unit: &Unit) {
        let writes = self.outbox.writes;
        let outcome = |get: &Get| Return {
            at: get.at,
            link: (owner, get.link),
            outcome: get.outcome.clone(),
        };
        // The puts keep their reserved room while the gets' outcomes look for room of their own.
        self.apply_returns(unit.gets.iter().map(outcome).collect());
        let stores = unit.puts.iter().map(|put| self.durable_stores(&put.routes));
        let mut stores = stores.fold(StoreSet::EMPTY, StoreSet::union);
        let has_written = self.outbox.writes != writes;
        // A persistent put that no store keeps must still not be called backed out after a crash.
        if stores.is_empty()
            && !has_written
            && unit.name.is_some()
            && unit.puts.iter().any(|put| put.info.durable)
        {
            stores.insert(StoreId::JOURNAL);
        }
        let after = if has_written || !stores.is_empty() {
            self.outbox.involve(stores)
        } else {
            Barrier::NONE
        };
        self.release_room(unit);
        self.note_missed_by_daemons(unit);
        for put in &unit.puts {
            self.enqueue(owner, put, after);
        }
        if let Some(name) = unit.name {
            self.sessions.advance(name, false, after, &mut self.outbox);
        }
    }

    pub(super) fn back_out(
        &mut self,
        owner: ConnectionId,
        unit: &Unit,
        outcome: &Outcome,
        returns: &mut Vec<Return>,
    ) {
        self.release_room(unit);
        for put in &unit.puts {
            if let Body::Staged(body) = put.body {
                self.discard(&put.routes, body);
            }
        }
        let failed =
            |get: &Get| Return { at: get.at, link: (owner, get.link), outcome: outcome.clone() };
        returns.extend(unit.gets.iter().map(failed));
    }

    /// A branch cannot commit without one of its units.
    fn back_out_with_branch(
        &mut self,
        owner: ConnectionId,
        unit: &Unit,
        outcome: &Outcome,
        returns: &mut Vec<Return>,
    ) {
        self.back_out(owner, unit, outcome, returns);
        if let Some(xid) = &unit.branch {
            self.abandon_branch(xid, "another unit of its branch was", outcome, returns);
        }
    }

    /// Its messages no longer count against the connection's limit.
    pub(super) fn leave_connection(&mut self, owner: ConnectionId, unit: &Unit) {
        self.connections.get_mut(&owner).expect("a unit has a connection").uncommitted -=
            unit.puts.len() + unit.gets.len();
    }

    fn release_room(&mut self, unit: &Unit) {
        self.inline_bytes -= unit.inline_bytes;
        for put in &unit.puts {
            for route in &put.routes {
                if let Some(queue) = self.queues.get_mut(&route.queue) {
                    queue.uncommitted_puts -= 1;
                    queue.uncommitted_bytes -= u64::from(put.info.size);
                    // A dynamic queue may now be idle.
                    self.touch(route.queue);
                }
            }
        }
    }

    /// Backs out the units that a coordinator link declared. The caller applies the returns.
    pub(crate) fn back_out_units_of(
        &mut self,
        key: LinkKey,
        outcome: &Outcome,
        returns: &mut Vec<Return>,
    ) {
        let Some(connection) = self.connections.get_mut(&key.0) else { return };
        let units: Vec<_> =
            connection.units.extract_if(.., |_, unit| unit.coordinator == key.1).collect();
        for (_, unit) in units {
            self.leave_connection(key.0, &unit);
            self.back_out_with_branch(key.0, &unit, outcome, returns);
            self.settle_gets(key.0, &unit.gets, Barrier::NONE, false);
        }
    }

    pub(super) fn settle_gets(
        &mut self,
        owner: ConnectionId,
        gets: &[Get],
        after: Barrier,
        applied: bool,
    ) {
        for get in gets {
            let Some(consumer) = self.consumers.get_mut(&(owner, get.link)) else { continue };
            consumer.in_units -= 1;
            let ends_solitude = consumer.solitude != Solitude::None && consumer.is_empty_handed();
            if let Some(tag) = get.tag {
                let effect = Effect::Settled { link: get.link, tag, applied };
                consumer.channel.emit(&mut self.outbox, after, effect);
            }
            if ends_solitude {
                consumer.solitude = Solitude::None;
                self.review_waiting((owner, get.link));
            }
        }
    }
}
