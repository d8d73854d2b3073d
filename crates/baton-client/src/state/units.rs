//! Units of work, as AMQP transactions.

use baton_amqp::{Attach, Control, Coordinator, DeliveryState, Outcome, TxnId};
use bytes::Bytes;
use rustc_hash::FxHashMap;
use tokio::sync::oneshot;

use super::doubts::{Doubt, Ticket};
use super::sender::{Queued, Receipt};
use super::session::{Moment, Session};
use super::{DeliveryRef, Inflow, Key, Reply, State};
use crate::{CommitOutcome, Error, ErrorKind, Result};

/// Never reused, unlike a broker's transaction ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UnitId(u64);

#[derive(Default)]
pub struct Units {
    pub coordinator: Option<Key>,
    open: FxHashMap<UnitId, Unit>,
    /// Transactions declared ahead of need.
    spare: Vec<TxnId>,
    declaring: usize,
    /// Calls that wait for a transaction.
    beginners: usize,
    /// Why the latest declare failed, for those calls.
    refusal: Option<Error>,
    /// Sessions whose latest commit has had its answer.
    pub idle_sessions: Vec<Session>,
}

struct Unit {
    transaction: TxnId,
    /// The first failure, after which the unit can only be backed out.
    doom: Option<Error>,
    /// The broker has already backed it out.
    is_lost: bool,
    /// Puts that its discharge must not overtake.
    puts_ahead: usize,
    /// The consumers of ordered queues from which it has got messages.
    ordered: Vec<Key>,
    /// The long messages that it has got, which may still be arriving.
    inflows: Vec<Inflow>,
    ending: Option<Ending>,
}

struct Ending {
    /// Once it is sent, whether the discharge asked for a commit.
    commits: bool,
    is_sent: bool,
    /// What to ask about if the answer is lost.
    ticket: Option<Ticket>,
    /// Its ordered consumers take nothing until the backout is over.
    has_paused: bool,
    reply: oneshot::Sender<CommitOutcome>,
}

impl Units {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }
}

impl Unit {
    fn doom(&mut self, error: &Error) -> Error {
        self.doom.get_or_insert_with(|| error.backed_out()).clone()
    }
}

impl State {
    /// Counts a call that waits in [`try_begin`](Self::try_begin).
    pub fn start_beginning(&mut self) {
        self.units.beginners += 1;
        self.units.refusal = None;
    }

    pub fn stop_beginning(&mut self) {
        self.units.beginners -= 1;
    }

    /// A new unit and the generation of its connection, once a transaction is declared.
    pub fn try_begin(&mut self) -> Option<Result<(UnitId, u64)>> {
        if let Err(error) = self.check_usable() {
            return Some(Err(error));
        } else if let Some(transaction) = self.units.spare.pop() {
            let id = UnitId(self.serial());
            let (doom, ordered, inflows, ending) = Default::default();
            let unit =
                Unit { transaction, doom, is_lost: false, puts_ahead: 0, ordered, inflows, ending };
            self.units.open.insert(id, unit);
            return Some(Ok((id, self.generation)));
        }
        if self.units.refusal.is_none() && self.units.declaring < self.units.beginners {
            self.declare();
        }
        self.units.refusal.clone().map(Err)
    }

    fn declare(&mut self) {
        let key = self.units.coordinator.unwrap_or_else(|| {
            let mut request = Attach::sender("", Coordinator::local());
            // Without `rejected` among these, a broker must end the link to fail a commit.
            let outcomes = ["amqp:accepted:list", "amqp:rejected:list"];
            request.source.get_or_insert_default().outcomes = outcomes.map(Into::into).into();
            self.add_sender(request, "")
        });
        self.units.coordinator = Some(key);
        if self.reopen(key).is_ok() {
            self.units.declaring += 1;
            self.send_control(key, Vec::with_capacity(64), &Control::DECLARE, Receipt::Declare);
        }
    }

    fn send_control(
        &mut self,
        key: Key,
        mut message: Vec<u8>,
        control: &Control,
        receipt: Receipt,
    ) {
        control.encode(&mut message);
        self.enqueue(key, Queued::new([message.into(), Bytes::new()], receipt));
        self.flush.now();
    }

    pub(super) fn on_declared(&mut self, result: Result<TxnId>) {
        self.units.declaring -= 1;
        match result {
            Ok(transaction) => self.units.spare.push(transaction),
            Err(error) if self.is_connected() => self.units.refusal = Some(error),
            // Those who wait declare again on the next connection.
            Err(_) => {}
        }
        if self.units.beginners > 0 {
            self.changed();
        }
    }

    fn unit(&mut self, id: UnitId) -> &mut Unit {
        self.units.open.get_mut(&id).expect("a unit is kept until it has ended")
    }

    /// Also wakes whoever waits for the unit to be lost.
    pub fn doom_unit(&mut self, id: UnitId, error: &Error) -> Error {
        self.changed();
        self.unit(id).doom(error)
    }

    /// The unit's transaction, unless it can no longer commit.
    pub fn check_unit(&mut self, id: UnitId) -> Result<TxnId> {
        let usable = self.check_usable();
        let unit = self.unit(id);
        usable.map_err(|error| unit.doom(&error))?;
        unit.doom.clone().map_or(Ok(unit.transaction), Err)
    }

    /// Queues a put. Unless someone awaits the `reply`, it may wait to share the commit's write.
    pub fn put_in_unit(
        &mut self,
        id: UnitId,
        key: Key,
        parts: [Bytes; 2],
        reply: Option<Reply>,
    ) -> Result<()> {
        if reply.is_some() {
            self.flush.now()
        } else {
            self.flush.soon()
        }
        self.enqueue_in_unit(id, key, Queued::new(parts, Receipt::UnitPut { unit: id, reply }))
    }

    pub(super) fn enqueue_in_unit(&mut self, id: UnitId, key: Key, put: Queued) -> Result<()> {
        let transaction = self.check_unit(id)?;
        self.reopen(key).inspect_err(|error| drop(self.doom_unit(id, error)))?;
        self.unit(id).puts_ahead += 1;
        self.enqueue(key, put.in_transaction(transaction));
        Ok(())
    }

    /// Keeps the unit from committing if this message breaks off, or is still being read.
    pub fn watch_inflow(&mut self, id: UnitId, inflow: Inflow) {
        self.unit(id).inflows.push(inflow);
    }

    /// The unit is about to end.
    fn check_inflows(&mut self, id: UnitId) {
        let unit = self.unit(id);
        if let Some(error) = unit.inflows.iter().find_map(Inflow::obstacle_to_commit) {
            unit.doom(&error);
        }
    }

    /// Makes a delivery part of the unit. If that cannot be, the delivery is released.
    pub fn accept_in_unit(&mut self, id: UnitId, key: Key, delivery: DeliveryRef) -> Result<()> {
        match self.check_unit(id) {
            Ok(txn_id) => {
                if self.is_ordered(key) && !self.unit(id).ordered.contains(&key) {
                    self.unit(id).ordered.push(key);
                }
                let outcome = Some(Outcome::Accepted);
                self.answer(key, delivery, DeliveryState::Transactional { txn_id, outcome }, None)
                    .map_err(|error| self.doom_unit(id, &error))
            }
            Err(error) => {
                let _ = self.answer(key, delivery, DeliveryState::RELEASED, None);
                Err(error)
            }
        }
    }

    /// Dooms the unit, and returns what to tell the caller of the put.
    pub(super) fn on_unit_put_failed(&mut self, id: UnitId, error: Error) -> Error {
        if self.units.open.contains_key(&id) {
            self.doom_unit(id, &error);
        }
        if error.kind() == ErrorKind::Refused { error } else { error.backed_out() }
    }

    pub(super) fn unit_put_done(&mut self, id: UnitId) {
        if let Some(unit) = self.units.open.get_mut(&id) {
            unit.puts_ahead -= 1;
            self.advance_ending(id);
        }
    }

    /// Commits or backs out. The caller must not name the unit again.
    pub fn end_unit(&mut self, id: UnitId, commits: bool) -> oneshot::Receiver<CommitOutcome> {
        let (reply, outcome) = oneshot::channel();
        self.check_inflows(id);
        let has_paused = self.check_unit(id).is_err() || !commits;
        if has_paused {
            self.unit(id).ordered.clone().into_iter().for_each(|key| self.pause_for_backout(key));
        }
        let ending = Ending { commits, is_sent: false, ticket: None, has_paused, reply };
        self.unit(id).ending = Some(ending);
        self.advance_ending(id);
        self.hurry();
        outcome
    }

    fn advance_ending(&mut self, id: UnitId) {
        let Some(unit) = self.units.open.get_mut(&id) else { return };
        let Some(ending) = unit.ending.as_mut().filter(|ending| !ending.is_sent) else { return };
        let Some(coordinator) = self.units.coordinator.filter(|_| !unit.is_lost) else {
            return self.finish(id, |doom| CommitOutcome::BackedOut(doom.unwrap_or_else(asked)));
        };
        if unit.puts_ahead > 0 {
            return;
        }
        ending.is_sent = true;
        ending.commits &= unit.doom.is_none();
        let discharge = Control::Discharge { txn_id: unit.transaction, fail: !ending.commits };
        let mut message = Vec::with_capacity(128);
        if ending.commits && self.reconnects && self.peer.has_sequences {
            let mut session = self.units.idle_sessions.pop().unwrap_or_else(Session::new);
            let sequence = session.advance();
            message.extend_from_slice(session.annotation(sequence));
            ending.ticket = Some(Ticket { session, sent_at: Moment::now() });
        }
        self.send_control(coordinator, message, &discharge, Receipt::Discharge(id));
        // The next unit's declare shares this round trip.
        self.declare();
    }

    /// The broker has answered the discharge, or it is known never to have arrived.
    pub(super) fn on_discharged(&mut self, id: UnitId, result: Result<()>) {
        match result {
            _ if !self.asked_to_commit(id) => {
                self.finish(id, |doom| CommitOutcome::BackedOut(doom.unwrap_or_else(asked)));
            }
            Ok(()) => self.finish(id, |_| CommitOutcome::Committed),
            Err(error) if error.kind() == ErrorKind::BackedOut => {
                self.finish(id, |doom| CommitOutcome::BackedOut(doom.unwrap_or(error)));
            }
            Err(error) => self.on_discharge_lost(id, &error),
        }
    }

    /// The discharge may have arrived, and no answer will.
    pub(super) fn on_discharge_lost(&mut self, id: UnitId, error: &Error) {
        if !self.asked_to_commit(id) {
            return self.on_discharged(id, Ok(()));
        }
        let Some(Ending { ticket, reply, .. }) = self.remove_unit(id, false) else { return };
        match ticket {
            Some(ticket) => self.add_doubt(Doubt { unit: id, ticket, cause: error.clone(), reply }),
            None => drop(reply.send(CommitOutcome::Unknown(error.in_doubt("commit", "")))),
        }
    }

    fn asked_to_commit(&mut self, id: UnitId) -> bool {
        self.unit(id).ending.as_ref().is_some_and(|ending| ending.commits)
    }

    fn finish(&mut self, id: UnitId, outcome: impl FnOnce(Option<Error>) -> CommitOutcome) {
        let outcome = outcome(self.unit(id).doom.take());
        if let Some(ending) = self.remove_unit(id, outcome.is_committed()) {
            self.units.idle_sessions.extend(ending.ticket.map(|ticket| ticket.session));
            let _ = ending.reply.send(outcome);
        }
    }

    fn remove_unit(&mut self, id: UnitId, has_committed: bool) -> Option<Ending> {
        let Unit { ordered, ending, .. } = self.units.open.remove(&id)?;
        let ending = ending?;
        for key in ordered.into_iter().filter(|_| !has_committed) {
            if !ending.has_paused {
                self.pause_for_backout(key);
            }
            self.resume_after_backout(key);
        }
        Some(ending)
    }

    /// Every transaction has gone. Units whose discharge was queued end with that message.
    pub(super) fn forget_units(&mut self, error: &Error) {
        self.units.spare.clear();
        self.units.refusal = None;
        let ids: Vec<UnitId> = self.units.open.keys().copied().collect();
        for id in ids {
            let unit = self.unit(id);
            unit.is_lost = true;
            unit.doom(error);
            self.advance_ending(id);
        }
    }
}

fn asked() -> Error {
    Error::refused(crate::ReasonCode::BACKED_OUT, "", "the application backed the unit out")
}
