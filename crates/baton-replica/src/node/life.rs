//! A node's main loop: finding or founding a group, taking part in it, and recovering from damage.

use std::sync::Arc;

use baton_model::replica::MemberState;
use openraft::AsyncRuntime;
use openraft::async_runtime::WatchReceiver;

use super::Node;
use super::probes::Probes;
use super::repair::Damage;
use super::retention::Retention;
use crate::error::is_damage;
use crate::group::{Lineage, MemberId};
use crate::keeper::{Failed, View};
use crate::raft::{self, Raft};
use crate::{Host, PATIENCE, ReplicaError, TICK};

/// How often a recovery replica makes durable that it is in touch.
const HEARD_INTERVAL_MS: u64 = 5000;

impl<H: Host> Node<H> {
    pub(super) async fn live(self: Arc<Self>) -> Result<(), ReplicaError> {
        let outcome = self.tick_until_stopped().await;
        if outcome.is_ok() {
            self.hand_over(None).await.unwrap_or_default();
        }
        self.stop_raft().await;
        self.stopped.raise();
        // After an error, only a restart can tell what the disk kept.
        let closed = outcome.is_ok().then(|| self.desk.call_alone(|keeper| keeper.close()));
        self.desk.close();
        if let Some(closed) = closed {
            closed.await.unwrap_or_default();
        }
        outcome.and(self.desk.take_failure().map_or(Ok(()), |error| Err(error.into())))
    }

    async fn tick_until_stopped(self: &Arc<Self>) -> Result<(), ReplicaError> {
        let (mut probes, mut retention) = (Probes::default(), Retention::default());
        while !self.stopping.is_raised() {
            self.update_probes(&mut probes);
            // A full disk may hold up the keeper for good.
            self.stopping.unless(self.tick(&mut retention)).await.unwrap_or(Ok(()))?;
            self.stopping.unless(H::Runtime::sleep(TICK)).await;
        }
        Ok(())
    }

    async fn tick(self: &Arc<Self>, retention: &mut Retention) -> Result<(), ReplicaError> {
        let _changing = self.changing_life.lock().await;
        let view = self.desk.view();
        self.survey.lock().pass(view.applied.index, self.now());
        // A failure below is found here, a tick later.
        if let Some(error) = self.desk.take_failure() {
            self.stop_raft().await;
            if !is_damage(&error) || self.roster().members.len() == 1 {
                return Err(error.into());
            }
            tracing::error!(name: "BTN0513", "{error}; this node will repair it from the others");
            *self.damage.lock() = Some(Damage::new(&error, self.now()));
        } else if view.has_failed {
            self.stop_raft().await;
            self.repair(&view).await.unwrap_or_default();
        } else if let Some(lineage) = self.lineage_to_follow(&view) {
            self.follow(lineage, &view).await.unwrap_or_default();
        } else if view.state.lineage.is_none() {
            self.found_if_first(&view).await.unwrap_or_default();
        } else if let Some(raft) = self.raft() {
            let fatal = raft.metrics().borrow_watched().running_state.clone().err();
            if let Some(fatal) = fatal.filter(|_| !self.desk.view().has_failed) {
                return Err(ReplicaError::Consensus(fatal.to_string()));
            }
            self.settle_doubt(&raft, &view);
            self.remember_contact(&view);
            self.lead(&raft).await;
            retention.tick(self, &raft, &view).await;
        } else if view.state.superseded_by.is_none() {
            match raft::start(self).await {
                Err(_) if self.desk.view().has_failed => {}
                started => *self.raft.lock() = Some(started?),
            }
        }
        Ok(())
    }

    pub async fn stop_raft(&self) {
        self.tenure.lock().raise();
        let raft = self.raft.lock().take();
        if let Some(raft) = raft {
            // It waits for the keeper, which a full disk may hold up.
            drop(H::Runtime::timeout(5 * PATIENCE, raft.shutdown()).await);
        }
    }

    /// A group that this node has heard of: its first, or one that supersedes its own.
    fn lineage_to_follow(&self, view: &View) -> Option<Lineage> {
        let (state, survey) = (&view.state, self.survey.lock());
        let current = survey.recent(self.now()).filter(|it| it.state != MemberState::Superseded);
        let heard = current.filter_map(|report| report.lineage);
        let wanted = heard.filter(|heard| match state.superseded_by.or(state.lineage) {
            Some(own) => heard.supersedes(&own),
            None => view.last.index == 0,
        });
        wanted.max_by_key(Lineage::rank)
    }

    async fn follow(&self, lineage: Lineage, view: &View) -> Result<(), Failed> {
        self.stop_raft().await;
        let random = self.host.random();
        if view.state.lineage.is_none() {
            return self.desk.change_state(move |state| state.lineage = Some(lineage)).await;
        }
        let is_superseded = self.desk.call_alone(move |keeper| match keeper.state().charter {
            Some(_) => keeper.change_state(|it| it.superseded_by = Some(lineage)).map(|()| true),
            None => keeper.start_afresh(Some(lineage), random).map(|()| false),
        });
        if is_superseded.await? {
            tracing::error!(
                name: "BTN0521",
                "another replica was promoted, so this node serves no more; run `baton replica rejoin` on it"
            );
        }
        Ok(())
    }

    /// A doubt ends when the log has passed it, or when no other voter has more.
    fn settle_doubt(&self, raft: &Raft<H>, view: &View) {
        raft.runtime_config().elect(view.state.doubt.is_none());
        let Some(doubt) = view.state.doubt else { return };
        let (roster, survey) = (self.roster(), self.survey.lock());
        let others = roster.voter_ids().into_iter().filter(|id| *id != view.state.id);
        let last_of = |id: MemberId| {
            let report = &survey.of_node(id.node())?.report;
            (report.takes_part && report.lineage == view.state.lineage).then_some(report.last)
        };
        let ends: Option<Vec<_>> = others.map(last_of).collect();
        let bound =
            ends.map_or(doubt, |ends| doubt.min(ends.into_iter().max().unwrap_or_default()));
        let left = (view.last < bound).then_some(bound);
        if left != Some(doubt) {
            drop(self.desk.call(move |keeper| keeper.change_state(|state| state.doubt = left)));
        }
    }

    fn remember_contact(&self, view: &View) {
        let saved_at = view.state.heard.map_or(0, |(at, _)| at);
        if let Some(heard @ (at, _)) = self.last_contact(view)
            && at >= saved_at + HEARD_INTERVAL_MS
            && !self.roster().is_voter(view.state.id)
        {
            drop(self.desk.call(move |keeper| match keeper.state().heard {
                Some((saved_at, _)) if at < saved_at + HEARD_INTERVAL_MS => Ok(()),
                _ => keeper.change_state(|state| state.heard = Some(heard)),
            }));
        }
    }
}
