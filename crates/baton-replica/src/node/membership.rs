//! What the leader does about members: bringing the votes in line with the duties, one committed
//! change at a time, and handing over the lead.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use baton_model::replica::Duty;
use openraft::async_runtime::WatchReceiver;
use openraft::{AsyncRuntime, ChangeMembers, Precondition};

use super::Node;
use crate::group::{Member, MemberId, Roster, is_majority};
use crate::raft::{self, Raft};
use crate::{Host, PATIENCE, TICK};

pub type Change = ChangeMembers<MemberId, Member>;

/// A member may be given a vote once it lags by less than this.
const CAUGHT_UP_MS: u64 = 1000;
/// After this, a leader whose own disk has stalled hands over.
const LONGEST_STALL: Duration = Duration::from_secs(3);
const CHANGE_TIMEOUT: Duration = Duration::from_secs(10);

impl<H: Host> Node<H> {
    pub(super) async fn lead(self: &Arc<Self>, raft: &Raft<H>) {
        let term = self.leading_term();
        // If only its own messages got through, they would keep the others from electing.
        raft.runtime_config().heartbeat(term.is_none_or(|term| self.is_backed(term)));
        let Some(changing) = term.and(self.changing_members.clone().try_lock_owned().ok()) else {
            return;
        };
        let (node, roster) = (self.clone(), self.roster());
        let is_stuck = self.stalled_for() > LONGEST_STALL
            && roster.has_majority(|id| id != self.id() && self.has_caught_up(id));
        if !is_stuck && self.next_change(&roster).is_some() {
            self.spawn(async move {
                let changed = node.change_members(true, |roster| node.next_change(roster)).await;
                if changed.is_err() {
                    H::Runtime::sleep(10 * TICK).await;
                }
                drop(changing);
            });
        } else if (is_stuck || !roster.is_voter(self.id()))
            && !self.is_leaving.load(Ordering::SeqCst)
        {
            self.spawn(async move {
                if node.hand_over(None).await.is_err() {
                    H::Runtime::sleep(10 * TICK).await;
                }
                drop(changing);
            });
        }
    }

    /// Commits the change that `decide` makes of the present roster. With `keep`, voters that lose
    /// their vote stay members.
    pub async fn change_members(
        &self,
        keep: bool,
        decide: impl FnOnce(&Roster) -> Option<Change>,
    ) -> Result<(), String> {
        let raft = self.raft().ok_or("it is not taking part")?;
        let present = raft.server_metrics().borrow_watched().membership_config.clone();
        let Some(change) = decide(&raft::roster(present.membership())) else { return Ok(()) };
        let unchanged =
            Precondition::LastMembershipLogId { last_membership_log_id: *present.log_id() };
        let changing = raft.change_membership_if(change, keep, [unchanged]);
        match H::Runtime::timeout(CHANGE_TIMEOUT, changing).await {
            Ok(Ok(_)) => {
                let voters: Vec<_> = self.roster().voter_ids().iter().map(|id| id.node()).collect();
                tracing::info!(
                    name: "BTN0505",
                    "the members have changed; the voters are nodes {voters:?}"
                );
                Ok(())
            }
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err("a majority has not yet agreed".to_owned()),
        }
    }

    /// Whether it has a copy, and is close behind this node.
    pub fn has_caught_up(&self, id: MemberId) -> bool {
        let (view, survey, now) = (self.desk.view(), self.survey.lock(), self.now());
        id == view.state.id
            || (survey.takes_part(id, now)
                && survey.of(id).is_some_and(|it| it.report.applied > 0 && !it.report.is_stalled)
                && survey.lag(id, view.puts, now).is_some_and(|lag| lag.ms < CAUGHT_UP_MS))
    }

    /// The member that now answers to a node's number, if no other has lately.
    pub fn incarnation(&self, node: u16) -> Option<MemberId> {
        let (state, survey) = (self.desk.view().state, self.survey.lock());
        let mut recent = survey.recent(self.now()).filter(|report| report.id.node() == node);
        match (recent.next(), recent.next()) {
            _ if node == state.id.node() => Some(state.id),
            (Some(report), None) if report.takes_part && report.lineage == state.lineage => {
                Some(report.id)
            }
            _ => None,
        }
    }

    fn next_change(&self, roster: &Roster) -> Option<Change> {
        let voters = match &roster.voters[..] {
            [voters] => voters,
            // An earlier leader left it half done.
            joint => return joint.last().cloned().map(Change::ReplaceAllVoters),
        };
        let mut wanted = BTreeSet::new();
        for (node, member) in roster.by_node() {
            let present = self.incarnation(node);
            if let Some(present) = present {
                if !roster.ids().any(|id| id == present) {
                    return Some(Change::AddNodes(BTreeMap::from([(present, member.clone())])));
                }
                let is_obsolete = |id: &MemberId| *id != present && !voters.contains(id);
                if let Some(obsolete) = roster.ids_of(node).find(is_obsolete) {
                    return Some(Change::RemoveNodes(BTreeSet::from([obsolete])));
                }
            }
            if member.duty == Duty::Voter {
                let ready = present.filter(|id| self.has_caught_up(*id));
                wanted.extend(ready.or_else(|| roster.ids_of(node).find(|id| voters.contains(id))));
            }
        }
        let could_commit = is_majority(&wanted, |id| self.has_caught_up(id));
        (wanted != *voters && could_commit).then_some(Change::ReplaceAllVoters(wanted))
    }

    /// The other voter that is furthest on.
    pub fn best_successor(&self) -> Option<MemberId> {
        let own = self.id();
        let others = self.roster().voter_ids().into_iter();
        let ready: Vec<_> = others.filter(|id| *id != own && self.has_caught_up(*id)).collect();
        let survey = self.survey.lock();
        ready.into_iter().max_by_key(|id| survey.of(*id).map(|heard| heard.report.last))
    }

    /// Ends any tenure, and waits until another node leads.
    pub async fn hand_over(&self, to: Option<MemberId>) -> Result<(), String> {
        let (raft, term) = self.raft().zip(self.leading_term()).ok_or("this node does not lead")?;
        let to = to.or_else(|| self.best_successor()).ok_or("no other voter has caught up")?;
        let _leaving = self.leave();
        tracing::info!(name: "BTN0504", "handing over to node {}", to.node());
        raft.trigger().transfer_leader(to).await.map_err(|it| it.to_string())?;
        let give_up_at = self.now() + 2 * PATIENCE;
        while self.leads_in(term) && self.now() < give_up_at {
            H::Runtime::sleep(TICK / 4).await;
        }
        if self.leads_in(term) {
            Err(format!("node {} has not taken over", to.node()))
        } else {
            Ok(())
        }
    }

    /// Ends any tenure, and allows none while the result is kept.
    pub fn leave(&self) -> Leaving<'_> {
        let was_leaving = self.is_leaving.swap(true, Ordering::SeqCst);
        self.tenure.lock().raise();
        Leaving((!was_leaving).then_some(&self.is_leaving))
    }
}

pub struct Leaving<'a>(Option<&'a std::sync::atomic::AtomicBool>);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|flag| flag.store(false, Ordering::SeqCst));
    }
}
