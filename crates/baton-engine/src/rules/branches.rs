//! Two-phase commit: binding units of work to a branch, and ending the branch.

use std::sync::Arc;

use baton_model::access::{Object, Right};
use baton_model::limits::{MAX_BRANCH_MESSAGES, MAX_BRANCHES};
use baton_model::xa::{BranchState, Xid};
use baton_model::{ReasonCode, Refusal};

use super::links::Return;
use super::units::unknown_unit;
use crate::branch::{Branch, BranchId, NO_LINK};
use crate::connection::Unit;
use crate::link::LinkKey;
use crate::outbox::Barrier;
use crate::{BranchRequest, ConnectionId, Effect, Engine, Lost, Outcome, Sequence, Tag, UnitId};

/// How long a branch may go unprepared, unless its start says otherwise.
const DEFAULT_TIMEOUT_MS: u64 = 300_000;

fn wrong_state(xid: &Xid, cause: &str) -> Refusal {
    Refusal::new(ReasonCode::XA_WRONG_STATE, xid, cause)
}

impl Engine {
    pub(crate) fn branch_request(
        &mut self,
        key: LinkKey,
        tag: Tag,
        xid: &Xid,
        request: BranchRequest,
    ) {
        let unit = match request {
            BranchRequest::Start { unit, .. } | BranchRequest::Join { unit } => Some(unit),
            _ => None,
        };
        if !self.producers.contains_key(&key) {
            return self.doom(key.0, unit, &Lost::Put.refusal());
        }
        let writes = self.outbox.writes;
        let outcome = self.check_owner(key.0, xid, request).and_then(|()| match request {
            BranchRequest::Start { unit, timeout } => {
                self.start_branch(xid, (key.0, unit), timeout)
            }
            BranchRequest::Join { unit } => self.join_branch(xid, (key.0, unit)),
            BranchRequest::Prepare => self.prepare_branch(xid),
            BranchRequest::Commit => self.commit_branch(xid).map(drop),
            BranchRequest::CommitOnePhase { name } => self.commit_in_one_phase(xid, name),
            BranchRequest::Rollback => self.roll_back_branch(xid).map(drop),
            BranchRequest::Forget => self.forget_branch(xid),
        });
        let refusal = outcome.err().map(Box::new);
        // A unit that was not bound would commit by itself.
        refusal.iter().for_each(|refusal| self.doom(key.0, unit, refusal));
        // "No such branch" lets a transaction manager forget one, so no crash may bring it back.
        let earlier = if unit.is_some() { Barrier::NONE } else { self.branches.written };
        let own = if refusal.as_ref().is_some_and(|it| it.code == ReasonCode::XA_UNKNOWN_BRANCH) {
            self.outbox.prove_ownership()
        } else if self.outbox.writes == writes {
            Barrier::NONE
        } else {
            self.outbox.latest()
        };
        let after = self.outbox.join(earlier, own);
        let effect = Effect::Confirmed { link: key.1, tag: Some(tag), unit, refusal };
        let producer = self.producers.get_mut(&key).expect("found above");
        producer.channel.emit(&mut self.outbox, after, effect);
    }

    /// Only an administrator ends another user's branch, and nobody joins one.
    fn check_owner(
        &mut self,
        from: ConnectionId,
        xid: &Xid,
        request: BranchRequest,
    ) -> Result<(), Refusal> {
        let user = &self.connections[&from].peer.user;
        match request {
            _ if self.branches.by_xid.get(xid).is_none_or(|it| it.user == *user) => Ok(()),
            BranchRequest::Start { .. } => Ok(()),
            BranchRequest::Join { .. } => {
                let refusal =
                    Refusal::new(ReasonCode::NOT_AUTHORIZED, xid, "another user started it")
                        .with_remedy("Start a branch with another qualifier.");
                Err(self.deny_outright(from, refusal))
            }
            _ => self.require(from, Right::Administer, Object::Manager),
        }
    }

    /// Refuses one that does not exist, or that was settled by hand.
    fn unsettled_branch(&self, xid: &Xid) -> Result<&Branch, Refusal> {
        let (code, cause) = match self.branches.by_xid.get(xid) {
            None => (ReasonCode::XA_UNKNOWN_BRANCH, "no such branch"),
            Some(branch) => match branch.state {
                BranchState::Active | BranchState::Prepared => return Ok(branch),
                BranchState::Committed => {
                    (ReasonCode::XA_COMMITTED_BY_HAND, "it was committed by hand")
                }
                BranchState::RolledBack => {
                    (ReasonCode::XA_ROLLED_BACK_BY_HAND, "it was rolled back by hand")
                }
            },
        };
        Err(Refusal::new(code, xid, cause))
    }

    fn start_branch(
        &mut self,
        xid: &Xid,
        (owner, unit): (ConnectionId, UnitId),
        timeout: Option<u64>,
    ) -> Result<(), Refusal> {
        if self.branches.by_xid.contains_key(xid) {
            return Err(Refusal::new(ReasonCode::XA_DUPLICATE_BRANCH, xid, "the branch exists"));
        } else if self.branches.by_xid.len() >= MAX_BRANCHES {
            let cause = format!("a queue manager may have {MAX_BRANCHES} branches");
            return Err(Refusal::new(ReasonCode::SYNCPOINT_LIMIT_REACHED, xid, cause)
                .with_remedy("Settle or forget some of those in `baton transaction list`."));
        }
        self.check_share(owner, xid)?;
        self.bind(xid, (owner, unit))?;
        let id = BranchId(self.serial());
        let peer = &self.connections[&owner].peer;
        let branch = Branch {
            id,
            state: BranchState::Active,
            owner,
            user: peer.user.clone(),
            client_id: peer.client_id.chars().take(256).collect(),
            began_at: self.now,
            deadline: self.now.saturating_add(timeout.unwrap_or(DEFAULT_TIMEOUT_MS)),
            bound: vec![(owner, unit)],
            work: Unit::new(NO_LINK),
            messages: 0,
        };
        self.branches.add(xid.clone(), branch);
        Ok(())
    }

    /// So that no user can keep the others out, each may take half of the places that they leave.
    fn check_share(&self, owner: ConnectionId, xid: &Xid) -> Result<(), Refusal> {
        let (all, user) = (&self.branches.by_xid, &self.connections[&owner].peer.user);
        let own = || all.values().filter(|branch| branch.user == *user).count();
        let free = MAX_BRANCHES - all.len();
        if all.len() < free || own() < free || self.may(owner, Right::Administer, &Object::Manager)
        {
            return Ok(());
        }
        let cause = format!("{user} has its share of the {MAX_BRANCHES} branches");
        Err(Refusal::new(ReasonCode::SYNCPOINT_LIMIT_REACHED, xid, cause)
            .with_remedy("Settle or forget some of those in `baton transaction list`."))
    }

    fn join_branch(&mut self, xid: &Xid, unit: (ConnectionId, UnitId)) -> Result<(), Refusal> {
        let branch = self.unsettled_branch(xid)?;
        if branch.state != BranchState::Active {
            return Err(wrong_state(xid, "it is prepared, and takes no more work"));
        }
        self.bind(xid, unit)?;
        self.branches.by_xid.get_mut(xid).expect("found above").bound.push(unit);
        Ok(())
    }

    fn bind(&mut self, xid: &Xid, (owner, id): (ConnectionId, UnitId)) -> Result<(), Refusal> {
        let unit = self.unit_mut(owner, id).ok_or_else(unknown_unit)?;
        if unit.branch.is_some() {
            return Err(wrong_state(xid, "the unit of work is bound to a branch already"));
        }
        unit.branch = Some(Box::new(xid.clone()));
        Ok(())
    }

    /// Why its branch cannot take a unit's work.
    pub(super) fn lack_of_room(&self, unit: &Unit) -> Option<Refusal> {
        let xid = unit.branch.as_ref()?;
        (self.branches.messages + unit.messages() > MAX_BRANCH_MESSAGES).then(|| {
            let cause = format!("all branches together may hold {MAX_BRANCH_MESSAGES} messages");
            Refusal::new(ReasonCode::SYNCPOINT_LIMIT_REACHED, xid, cause)
        })
    }

    /// What the commit of a bound unit does. Its messages keep their locks and their room.
    pub(super) fn hand_over(
        &mut self,
        xid: &Xid,
        (owner, id): (ConnectionId, UnitId),
        mut unit: Unit,
    ) {
        self.lock_turns(&unit.gets, self.branches.by_xid[xid].id, false);
        let branch = self.branches.by_xid.get_mut(xid).expect("a bound unit has a branch");
        branch.bound.retain(|other| *other != (owner, id));
        branch.messages += unit.messages();
        self.branches.messages += unit.messages();
        let user = Arc::<str>::from(&*branch.user);
        unit.puts.iter_mut().for_each(|put| put.user = Some(user.clone()));
        unit.gets.iter_mut().filter(|_| owner != branch.owner).for_each(|get| get.link = NO_LINK);
        branch.work.absorb(unit);
    }

    /// Takes out a branch whose work is complete. One that cannot commit is rolled back.
    fn finish_work(&mut self, xid: &Xid, name: Option<Sequence>) -> Result<Branch, Refusal> {
        if !self.branches.by_xid[xid].bound.is_empty() {
            return Err(wrong_state(xid, "a unit of work that is bound to it is still open"));
        }
        let mut branch = self.branches.remove(xid);
        branch.work.name = name;
        if let Err(refusal) = self.check_order(&branch.work.gets, Some(branch.id)) {
            branch.work.doom(&refusal);
        }
        match self.obstacle(&branch.work) {
            None => Ok(branch),
            Some(refusal) => {
                self.undo_now(&mut branch);
                Err(refusal)
            }
        }
    }

    fn prepare_branch(&mut self, xid: &Xid) -> Result<(), Refusal> {
        if self.unsettled_branch(xid)?.state == BranchState::Prepared {
            return Ok(());
        }
        let mut branch = self.finish_work(xid, None)?;
        if branch.work.gets.is_empty() && branch.work.puts.is_empty() {
            return Err(Refusal::new(ReasonCode::XA_READ_ONLY, xid, "it did nothing"));
        }
        branch.state = BranchState::Prepared;
        self.lock_turns(&branch.work.gets, branch.id, true);
        self.make_durable(xid, &mut branch);
        self.branches.add(xid.clone(), branch);
        Ok(())
    }

    fn commit_in_one_phase(&mut self, xid: &Xid, name: Option<Sequence>) -> Result<(), Refusal> {
        if self.unsettled_branch(xid)?.state == BranchState::Prepared {
            return Err(wrong_state(xid, "it is prepared, so it commits in two phases"));
        }
        let mut branch = self.finish_work(xid, name)?;
        self.apply(&mut branch);
        Ok(())
    }

    /// Returns what is left of it, which an administrator's command keeps.
    pub(crate) fn commit_branch(&mut self, xid: &Xid) -> Result<Branch, Refusal> {
        if self.unsettled_branch(xid)?.state == BranchState::Active {
            return Err(wrong_state(xid, "it is not prepared"));
        }
        let mut branch = self.branches.remove(xid);
        self.apply(&mut branch);
        self.write_branch(xid, None);
        Ok(branch)
    }

    /// Likewise.
    pub(crate) fn roll_back_branch(&mut self, xid: &Xid) -> Result<Branch, Refusal> {
        let is_stored = self.unsettled_branch(xid)?.state == BranchState::Prepared;
        let mut branch = self.branches.remove(xid);
        self.undo_now(&mut branch);
        if is_stored {
            self.write_branch(xid, None);
        }
        Ok(branch)
    }

    pub(crate) fn forget_branch(&mut self, xid: &Xid) -> Result<(), Refusal> {
        match self.unsettled_branch(xid) {
            Ok(_) => return Err(wrong_state(xid, "it was not settled by hand")),
            Err(unknown) if unknown.code == ReasonCode::XA_UNKNOWN_BRANCH => return Err(unknown),
            Err(_) => {}
        }
        self.branches.remove(xid);
        self.write_branch(xid, None);
        Ok(())
    }

    fn take_work(&mut self, branch: &mut Branch) -> Unit {
        self.unlock_turns(&branch.work.gets);
        if branch.state == BranchState::Prepared {
            for get in &branch.work.gets {
                self.queues.get_mut(&get.at.queue).into_iter().for_each(|queue| queue.locked -= 1);
            }
        }
        branch.messages = 0;
        std::mem::replace(&mut branch.work, Unit::new(NO_LINK))
    }

    fn apply(&mut self, branch: &mut Branch) {
        let work = self.take_work(branch);
        self.commit(branch.owner, &work);
    }

    fn undo_now(&mut self, branch: &mut Branch) {
        let mut returns = Vec::new();
        self.undo(branch, "its branch was rolled back", &Outcome::Failed, &mut returns);
        self.apply_returns(returns);
    }

    /// Backs out its work, and that of the units still bound to it. The caller applies the returns.
    fn undo(
        &mut self,
        branch: &mut Branch,
        why: &str,
        outcome: &Outcome,
        returns: &mut Vec<Return>,
    ) {
        let work = self.take_work(branch);
        self.back_out(branch.owner, &work, outcome, returns);
        let refusal = Refusal::new(ReasonCode::BACKED_OUT, "", why);
        for (owner, id) in std::mem::take(&mut branch.bound) {
            // The one whose backout is the cause has gone already.
            let Some(unit) = self.unit_mut(owner, id) else { continue };
            unit.doom(&refusal);
            let work = unit.take_work();
            self.leave_connection(owner, &work);
            self.back_out(owner, &work, outcome, returns);
            self.settle_gets(owner, &work.gets, Barrier::NONE, false);
        }
    }

    /// Rolls back a branch that is not prepared, if it still exists.
    pub(super) fn abandon_branch(
        &mut self,
        xid: &Xid,
        why: &str,
        outcome: &Outcome,
        returns: &mut Vec<Return>,
    ) {
        if self.branches.by_xid.contains_key(xid) {
            let mut branch = self.branches.remove(xid);
            self.undo(&mut branch, why, outcome, returns);
        }
    }

    pub(super) fn abandon_branches_of(
        &mut self,
        owner: ConnectionId,
        outcome: &Outcome,
    ) -> Vec<Return> {
        let mut returns = Vec::new();
        for xid in Vec::from_iter(self.branches.active_of(owner).map(|(xid, _)| xid.clone())) {
            let why = "the connection that started its branch has ended";
            self.abandon_branch(&xid, why, outcome, &mut returns);
        }
        returns
    }

    pub(crate) fn time_out_branches(&mut self) {
        while let Some((_, xid)) = self.branches.deadlines.first().filter(|it| it.0 <= self.now) {
            let (xid, writes, mut returns) = (xid.clone(), self.outbox.writes, Vec::new());
            let who = self.describe_connection(self.branches.by_xid[&xid].owner);
            self.warn(
                "BTN0808",
                format!("rolled back branch {xid} of {who}: it was not prepared in time"),
            );
            let why = "its branch was not prepared in time";
            self.abandon_branch(&xid, why, &Outcome::Failed, &mut returns);
            self.apply_returns(returns);
            self.note_answers(writes);
            self.outbox.boundary();
        }
    }
}
