//! Commands after the loss of a site: promoting a replica, and bringing the old site back.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::record::Place;
use baton_model::replica::{Duty, Promotion};
use baton_model::{ReasonCode, Refusal, epoch};
use baton_store::Export;
use openraft::AsyncRuntime;

use super::{failed, refuse};
use crate::group::{Charter, Fork, Lineage, Member, Roster};
use crate::line::Line;
use crate::message::{Answer, Request};
use crate::node::Node;
use crate::{Host, PATIENCE};

impl<H: Host> Node<H> {
    pub(crate) async fn promote(&self, force: bool) -> Result<Promotion, Refusal> {
        let _changing = self.changing_life.lock().await;
        let (view, roster, node) = (self.desk.view(), self.roster(), self.settings.node);
        let refused = |cause, remedy| Err(refuse(ReasonCode::OPTIONS_ERROR, node, cause, remedy));
        let (state, own) = (&view.state, view.state.id);
        let Some((old, charter)) =
            state.lineage.zip(state.charter.clone()).filter(|_| !view.has_failed)
        else {
            return refused("it has no whole copy", "Promote another node.");
        };
        if state.superseded_by.is_some() {
            return refused(
                "another replica was promoted",
                "Run `baton replica rejoin` on this one.",
            );
        } else if !self.tenure.lock().is_raised() {
            return refused("it is already active", "Name the recovery replica alone in --url.");
        } else if !force && self.survey.lock().active(state.lineage, self.now()).is_some() {
            let remedy = "Switch without loss by `baton replica transfer`, or add --force.";
            return refused("another node is active", remedy);
        } else if !force && roster.is_voter(own) {
            let remedy = "If a majority of the voters is gone for good, add --force.";
            return refused("it is a voter, so an election can make it active", remedy);
        }
        let (heard_at, lag) = self.last_contact(&view).unzip();
        self.stop_raft().await;

        let address = roster.by_node().get(&node).map(|it| it.address.clone());
        let address =
            address.or_else(|| self.settings.seeds.get(&node).cloned()).unwrap_or_default();
        // The others stay members, so that they are told, and can rejoin.
        let others = roster.members.into_iter().filter(|(id, _)| id.node() != node);
        let mut members: Vec<_> =
            others.map(|(id, it)| (id, Member { duty: Duty::Recovery, ..it })).collect();
        members.push((own, Member { address, duty: Duty::Voter }));
        members.sort_by_key(|(id, _)| *id);
        let roster = Roster { voters: vec![BTreeSet::from([own])], members };
        let (branch, seconds) = (self.host.random(), self.host.wall_clock() / 1000);
        let generation = old.generation + 1;
        let founding = self.desk.call_alone(move |keeper| {
            // The old site may since have replaced entries that were not known to have committed.
            let committed = keeper.store()?.outline()?;
            let lanes = committed.queues.iter().flat_map(|queue| {
                let used = queue.next_sequence.iter().enumerate().filter(|(_, next)| **next > 0);
                used.map(|(lane, next)| (queue.id.0, lane, *next))
            });
            keeper.apply_everything()?;
            let last_epoch = keeper.store()?.outline()?.epoch;
            let least_epoch = epoch::leap(last_epoch.max(old.least_epoch), seconds);
            let format = keeper.state().charter.as_ref().map_or(charter.format, |it| it.format);
            let charter = Charter { roster, fork: lanes.collect(), format, ..charter };
            let parent = Some(old.branch);
            keeper.found(Lineage { generation, branch, parent, least_epoch, ..old }, charter)
        });
        founding.await.map_err(failed(node))?;
        tracing::warn!(
            name: "BTN0520",
            "promoted: this node is the only voter of generation {generation}"
        );
        Ok(Promotion { generation, heard_at, lag: lag.unwrap_or_default() })
    }

    fn successor(&self) -> Result<Lineage, Refusal> {
        self.desk.view().state.superseded_by.ok_or_else(|| {
            let remedy =
                "Name a node of the old site alone in --url, once it can reach the new one.";
            refuse(
                ReasonCode::OPTIONS_ERROR,
                self.settings.node,
                "it has not been superseded",
                remedy,
            )
        })
    }

    /// Where the queues ended when `successor` parted from this node's generation.
    async fn fork(&self, successor: Lineage) -> Result<Fork, Refusal> {
        for address in self.addresses().into_values() {
            let mut line = Line::new(self.host.clone(), address);
            let answer =
                H::Runtime::timeout(2 * PATIENCE, line.call(Request::Fork, Vec::new())).await;
            if let Ok(Ok(Answer::Fork(lineage, fork))) = answer
                && lineage == successor
            {
                let own = self.desk.view().state.lineage;
                // After two promotions that is not known, and every message may be its alone.
                let is_next = own.is_some_and(|own| Some(own.branch) == successor.parent);
                return Ok(if is_next { fork } else { Fork::new() });
            }
        }
        let cause = "it cannot reach the promoted site";
        Err(refuse(
            ReasonCode::HOST_NOT_AVAILABLE,
            self.settings.node,
            cause,
            "Name a node of that site in its --replicas.",
        ))
    }

    pub(crate) async fn unreplicated(&self) -> Result<Box<dyn Export>, Refusal> {
        let fork = self.fork(self.successor()?).await?;
        if self.desk.view().has_failed {
            let remedy = "Stop it, save what is intact with `baton check --salvage`, and start it \
                          on an empty directory.";
            let node = self.settings.node;
            return Err(refuse(ReasonCode::OPTIONS_ERROR, node, "its copy is damaged", remedy));
        }
        let ends: BTreeMap<_, _> =
            fork.into_iter().map(|(queue, lane, next)| ((queue, lane), next)).collect();
        let is_later = move |Place { queue, position }: Place| {
            ends.get(&(queue.0, position.lane())).is_none_or(|end| position.sequence() >= *end)
        };
        let excerpt = self.desk.call(move |keeper| {
            keeper.apply_everything()?;
            Ok(keeper.store()?.excerpt(is_later))
        });
        excerpt.await.map_err(failed(self.settings.node))
    }

    pub(crate) async fn rejoin(&self) -> Result<(), Refusal> {
        let _changing = self.changing_life.lock().await;
        let (successor, random) = (self.successor()?, self.host.random());
        let erased =
            self.desk.call_alone(move |keeper| keeper.start_afresh(Some(successor), random));
        erased.await.map_err(failed(self.settings.node))?;
        tracing::info!(
            name: "BTN0523",
            "erased the superseded copy; joining generation {}",
            successor.generation
        );
        Ok(())
    }
}
