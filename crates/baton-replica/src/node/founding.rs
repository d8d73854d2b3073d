//! Founding a new group.

use std::time::Duration;

use baton_model::replica::Duty;

use super::Node;
use crate::Host;
use crate::group::{Charter, Lineage, Member, Roster};
use crate::keeper::{Failed, View};

/// A group that knows a node would have called it by now, and it then must not found another.
const FOUNDING_DELAY: Duration = Duration::from_millis(400);

impl<H: Host> Node<H> {
    /// A group is founded only if all its nodes are new: any that is silent may hold the group
    /// that this one has forgotten. The founder is the one with data, or else the lowest.
    pub(super) async fn found_if_first(&self, view: &View) -> Result<(), Failed> {
        let Ok(roster) = self.first_roster(view) else { return Ok(()) };
        if roster.members.is_empty() || self.now() < FOUNDING_DELAY {
            return Ok(());
        }
        let lineage = Lineage {
            origin: self.host.random(),
            generation: 0,
            branch: self.host.random(),
            parent: None,
            least_epoch: 0,
        };
        let formats = self.survey.lock().recent(self.now()).map(|it| it.newest_format).min();
        let format = formats.unwrap_or(u32::MAX).min(self.settings.newest_format);
        tracing::info!(name: "BTN0506", "founding a group of {}", roster.members.len());
        let charter = Charter { roster, since: Default::default(), format, fork: Vec::new() };
        self.desk.call_alone(move |keeper| keeper.found(lineage, charter)).await
    }

    /// Empty if another node is to found the group. An error says why none can.
    pub(super) fn first_roster(&self, view: &View) -> Result<Roster, String> {
        let (survey, now, seeds) = (self.survey.lock(), self.now(), &self.settings.seeds);
        if survey.all().any(|heard| heard.report.lineage.is_some()) && view.last.index > 0 {
            return Err("it has data of its own, and the others are already a group; empty its data directory".into());
        }
        let (mut members, mut holders) = (Vec::new(), Vec::new());
        for (&node, address) in seeds {
            let (id, last) = match survey.of_node(node).filter(|heard| heard.is_recent(now)) {
                _ if node == self.settings.node => (view.state.id, view.last),
                None => {
                    return Err(format!(
                        "a new group needs all its nodes, and node {node} is silent"
                    ));
                }
                Some(heard) if heard.report.lineage.is_some() => {
                    return Err(format!("node {node} is already in a group"));
                }
                Some(heard) if !heard.report.seeds.iter().eq(seeds.keys()) => {
                    return Err(format!("node {node} has other nodes in its --replicas"));
                }
                Some(heard) => (heard.report.id, heard.report.last),
            };
            holders.extend((last.index > 0).then_some(node));
            members.push((id, Member { address: address.clone(), duty: Duty::Voter }));
        }
        if let [one, other, ..] = holders[..] {
            return Err(format!(
                "nodes {one} and {other} both have data; empty all data directories but one"
            ));
        }
        let founder = holders.first().or(seeds.keys().next());
        let voters = vec![members.iter().map(|(id, _)| *id).collect()];
        Ok(if founder == Some(&self.settings.node) {
            Roster { voters, members }
        } else {
            Roster::default()
        })
    }
}
