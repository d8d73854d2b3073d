//! Commands for the active node: adding, removing, transferring and finalizing.

use std::collections::BTreeSet;
use std::time::Duration;

use baton_model::replica::{Duty, MemberState, NodeNumber};
use baton_model::{ReasonCode, Refusal};
use openraft::AsyncRuntime;

use super::{failed, refuse};
use crate::group::{Member, MemberId, Note, Roster, is_majority};
use crate::line::Line;
use crate::node::{Change, Node};
use crate::{Host, TICK};

const MOST_MEMBERS: usize = 16;
const SWITCH_TIMEOUT: Duration = Duration::from_secs(30);

fn no_member(node: NodeNumber) -> Refusal {
    let remedy = "See the members with `baton replica status`.";
    refuse(ReasonCode::UNKNOWN_OBJECT_NAME, node, "it is no member", remedy)
}

impl<H: Host> Node<H> {
    fn term_as_leader(&self) -> Result<u64, Refusal> {
        self.leading_term().ok_or_else(|| {
            let remedy = "Give the addresses of all nodes in --url.";
            refuse(
                ReasonCode::Q_MGR_NOT_AVAILABLE,
                self.settings.node,
                "it is not the active node",
                remedy,
            )
        })
    }

    fn format(&self) -> u32 {
        self.desk.view().state.charter.as_ref().map_or(0, |charter| charter.format)
    }

    /// Refuses to take a node's vote if it is this node's, or the rest could not commit.
    fn check_spare(&self, roster: &Roster, node: NodeNumber) -> Result<(), Refusal> {
        let refused = |cause, remedy| Err(refuse(ReasonCode::OBJECT_IN_USE, node, cause, remedy));
        let rest: BTreeSet<_> =
            roster.voter_ids().into_iter().filter(|id| id.node() != node).collect();
        if node == self.settings.node {
            refused(
                "it is the active node",
                "Make another active first, with `baton replica transfer`.",
            )
        } else if !is_majority(&rest, |id| self.has_caught_up(id)) {
            refused("without it, no majority of the voters is in touch", "Start the others first.")
        } else {
            Ok(())
        }
    }

    /// Who answers at `address`, if it may join.
    async fn examine(&self, node: NodeNumber, address: &str) -> Result<MemberId, Refusal> {
        let report = self.probe(node, &mut Line::new(self.host.clone(), address.to_owned())).await;
        let report = report.map_err(|cause| {
            let remedy = format!("Start it with `--node {node}` and with the group in --replicas.");
            refuse(ReasonCode::HOST_NOT_AVAILABLE, node, format!("at {address}: {cause}"), &remedy)
        })?;
        let unfit =
            |cause: String, remedy| Err(refuse(ReasonCode::OPTIONS_ERROR, node, cause, remedy));
        let is_foreign = report.lineage != self.desk.view().state.lineage;
        if report.state == MemberState::Superseded {
            unfit(
                "it has the data of an earlier generation".into(),
                "Run `baton replica rejoin` on it.",
            )
        } else if is_foreign && (report.lineage.is_some() || report.last.index > 0) {
            let remedy = "Start it on an empty directory, with this group in its --replicas.";
            unfit("it has the data of another queue manager".into(), remedy)
        } else if report.newest_format < self.format() {
            unfit(format!("its release cannot read format {}", self.format()), "Upgrade it.")
        } else {
            Ok(report.id)
        }
    }

    pub(crate) async fn add(
        &self,
        node: NodeNumber,
        address: String,
        duty: Duty,
    ) -> Result<(), Refusal> {
        self.term_as_leader()?;
        let _changing = self.changing_members.lock().await;
        let roster = self.roster();
        let mut ids: BTreeSet<_> = roster.ids_of(node).collect();
        if ids.is_empty() && roster.by_node().len() >= MOST_MEMBERS {
            let cause = format!("a group has at most {MOST_MEMBERS} members");
            return Err(refuse(ReasonCode::RESOURCE_PROBLEM, node, cause, "Remove one first."));
        } else if duty != Duty::Voter && ids.iter().any(|id| roster.is_voter(*id)) {
            self.check_spare(&roster, node)?;
        }
        if roster.by_node().get(&node).is_none_or(|known| known.address != address) {
            let found = self.examine(node, &address).await?;
            ids.extend(ids.is_empty().then_some(found));
        }
        let members = ids.into_iter().map(|id| (id, Member { address: address.clone(), duty }));
        self.change_members(true, |_| Some(Change::SetNodes(members.collect())))
            .await
            .map_err(failed(node))
    }

    pub(crate) async fn remove(&self, node: NodeNumber) -> Result<(), Refusal> {
        self.term_as_leader()?;
        let _changing = self.changing_members.lock().await;
        let roster = self.roster();
        if roster.ids_of(node).next().is_none() {
            return Err(no_member(node));
        }
        self.check_spare(&roster, node)?;
        let pick = |roster: &Roster, votes| {
            let ids: BTreeSet<_> =
                roster.ids_of(node).filter(|id| roster.is_voter(*id) == votes).collect();
            (!ids.is_empty()).then_some(ids)
        };
        let voters =
            self.change_members(false, |roster| pick(roster, true).map(Change::RemoveVoters));
        voters.await.map_err(failed(node))?;
        let others =
            self.change_members(false, |roster| pick(roster, false).map(Change::RemoveNodes));
        others.await.map_err(failed(node))
    }

    /// Whom a transfer to these nodes means, and whether it changes sites.
    pub(crate) fn successors(&self, to: &[NodeNumber]) -> Result<(Vec<MemberId>, bool), Refusal> {
        self.term_as_leader()?;
        let not_ready = |node, cause| {
            let remedy = "Wait until `baton replica status` shows a standby without lag.";
            refuse(ReasonCode::Q_MGR_NOT_AVAILABLE, node, cause, remedy)
        };
        let roster = self.roster();
        let mut ids = Vec::new();
        for &node in to {
            if node == self.settings.node {
                return Err(refuse(
                    ReasonCode::OPTIONS_ERROR,
                    node,
                    "it is already active",
                    "Name another node.",
                ));
            }
            let member = *roster.by_node().get(&node).ok_or_else(|| no_member(node))?;
            let is_ready = |id: &MemberId| {
                roster.ids().any(|it| it == *id)
                    && self.has_caught_up(*id)
                    && roster.is_voter(*id) == (member.duty == Duty::Voter)
            };
            let ready = self.incarnation(node).filter(is_ready);
            ids.push(ready.ok_or_else(|| not_ready(node, "it is silent, or has not caught up"))?);
        }
        if to.is_empty() {
            let best = self.best_successor();
            ids.push(
                best.ok_or_else(|| not_ready(self.settings.node, "no other voter has caught up"))?,
            );
        }
        match ids.iter().filter(|id| roster.is_voter(**id)).count() {
            0 => Ok((ids, true)),
            1 if ids.len() == 1 => Ok((ids, false)),
            _ => {
                let remedy = "Name one voter, or only recovery replicas.";
                Err(refuse(
                    ReasonCode::OPTIONS_ERROR,
                    to[0],
                    "only one voter can be active",
                    remedy,
                ))
            }
        }
    }

    pub(crate) async fn transfer(&self, to: &[NodeNumber]) -> Result<(), Refusal> {
        let _leaving = self.leave();
        let _changing = self.changing_members.lock().await;
        let (successors, changes_site) = self.successors(to)?;
        let first = successors[0];
        if changes_site {
            let assign = |roster: &Roster| {
                let duties = roster.members.iter().map(|(id, member)| {
                    let duty = if to.contains(&id.node()) { Duty::Voter } else { Duty::Recovery };
                    (*id, Member { duty, ..member.clone() })
                });
                Some(Change::SetNodes(duties.collect()))
            };
            self.change_members(true, assign).await.map_err(failed(first.node()))?;
            // Joint consensus commits this only once the new voters have every entry before it.
            let voters = Change::ReplaceAllVoters(successors.into_iter().collect());
            self.change_members(true, |_| Some(voters)).await.map_err(failed(first.node()))?;
        }
        let give_up_at = self.now() + SWITCH_TIMEOUT;
        // A successor that lacks the last entry could not win.
        let is_level = || {
            let last = self.desk.view().last;
            let survey = self.survey.lock();
            !survey.takes_part(first, self.now())
                || survey.of(first).is_some_and(|it| it.report.last >= last)
        };
        while changes_site && !is_level() && self.now() < give_up_at {
            H::Runtime::sleep(TICK).await;
        }
        match self.hand_over(Some(first)).await {
            Err(cause) if self.leading_term().is_some() => Err(failed(first.node())(cause)),
            _ => Ok(()),
        }
    }

    pub(crate) async fn finalize(&self) -> Result<(), Refusal> {
        let term = self.term_as_leader()?;
        let _changing = self.changing_members.lock().await;
        let mut format = self.settings.newest_format;
        for node in self.roster().by_node().into_keys().filter(|it| *it != self.settings.node) {
            let survey = self.survey.lock();
            let heard = survey.of_node(node).filter(|heard| heard.is_recent(self.now()));
            let silent = || {
                let cause = "it is silent, so its release is not known";
                refuse(ReasonCode::HOST_NOT_AVAILABLE, node, cause, "Start it, or remove it.")
            };
            format = format.min(heard.ok_or_else(silent)?.report.newest_format);
        }
        if format > self.format() {
            self.commit(term, Note::Format(format).encode())
                .await
                .map_err(failed(self.settings.node))?;
            self.desk.call(|_| Ok(())).await.map_err(failed(self.settings.node))?;
        }
        Ok(())
    }
}
