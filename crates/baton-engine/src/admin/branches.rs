//! Admin commands for the branches of global transactions.

use baton_model::admin::BranchStatus;
use baton_model::record::QueueId;
use baton_model::xa::{BranchState, Xid};
use baton_model::{ReasonCode, Refusal};

use crate::Engine;
use crate::branch::Branch;

impl Engine {
    pub(super) fn list_branches(&self) -> Vec<BranchStatus> {
        let mut branches: Vec<_> = self.branches.by_xid.iter().collect();
        branches.sort_by_key(|(_, branch)| (branch.began_at, branch.id.0));
        let status = |(xid, branch): (&Xid, &Branch)| BranchStatus {
            xid: xid.clone(),
            state: branch.state,
            user: branch.user.clone(),
            client_id: branch.client_id.clone(),
            age_ms: self.now.saturating_sub(branch.began_at),
            gets: branch.work.gets.len() as u64,
            puts: branch.work.puts.len() as u64,
            queues: self.lasting_names(branch.work.queues()),
        };
        branches.into_iter().map(status).collect()
    }

    /// The outcome of a prepared branch is kept for its transaction manager, in the same record.
    pub(super) fn settle_by_hand(&mut self, xid: &Xid, commits: bool) -> Result<(), Refusal> {
        let (mut branch, outcome) = match commits {
            true => (self.commit_branch(xid)?, BranchState::Committed),
            false => (self.roll_back_branch(xid)?, BranchState::RolledBack),
        };
        if std::mem::replace(&mut branch.state, outcome) == BranchState::Prepared {
            self.write_branch(xid, Some(&branch));
            self.branches.add(xid.clone(), branch);
        }
        Ok(())
    }

    /// A prepared branch has promised that it can commit, which no force may undo.
    pub(super) fn check_not_in_doubt(&self, id: QueueId, name: &str) -> Result<(), Refusal> {
        let uses_it = |(_, branch): &(&Xid, &Branch)| {
            branch.state == BranchState::Prepared && branch.work.queues().any(|queue| queue == id)
        };
        self.branches.by_xid.iter().find(uses_it).map_or(Ok(()), |(xid, _)| {
            let cause = format!("the prepared branch {xid} is using it");
            Err(Refusal::new(ReasonCode::OBJECT_IN_USE, name, cause).with_remedy(
                "Wait for its transaction manager, or settle it with `baton transaction`.",
            ))
        })
    }
}
