//! What keeps a node from taking part, or its group from serving, in words for an operator.

use baton_model::replica::{MemberState, NodeNumber};

use super::Node;
use super::repair::Damage;
use crate::keeper::View;
use crate::message::Report;
use crate::{Host, PATIENCE};

impl<H: Host> Node<H> {
    pub(super) fn trouble(&self, view: &View, active: Option<&Report>) -> Option<String> {
        let (state, node) = (&view.state, self.settings.node);
        if let Some(Damage { cause, .. }) = &*self.damage.lock() {
            return Some(format!("{cause}; it waits for the others to repair it"));
        } else if state.superseded_by.is_some() {
            return Some(
                "another replica was promoted; run `baton replica rejoin` on this node".into(),
            );
        } else if state.lineage.is_none() {
            return self.first_roster(view).err();
        } else if self.stalled_for() > PATIENCE {
            return Some("its disk is full, or does not answer".into());
        }
        let is_foreign = |it: &&Report| {
            it.lineage.is_some()
                && it.lineage != state.lineage
                && it.state != MemberState::Superseded
        };
        let foreign = self.survey.lock().recent(self.now()).find(is_foreign).map(|it| it.id.node());
        match active {
            Some(active) if !active.members.iter().any(|(id, _)| id.node() == node) => {
                Some(format!("node {node} is no member; add it with `baton replica add`"))
            }
            _ if foreign.is_some() => {
                foreign.map(|it| format!("node {it} belongs to another group"))
            }
            Some(active) => (active.members.len() > 1 && self.settings.seeds.len() == 1).then(|| {
                "its --replicas names no other node, so on an empty disk it would found a second \
                 group; list every member there"
                    .into()
            }),
            None if state.doubt.is_some() => Some(self.explain_doubt(view)),
            None => Some("no node is active; a majority of the voters must be in touch".into()),
        }
    }

    /// Damage that only a serving group can repair, and a doubt that only the damaged node can end,
    /// wait for each other. Which risk to take is the operator's choice.
    fn explain_doubt(&self, view: &View) -> String {
        let waits = "it lost its last write, and waits for a voter that has it, or for all voters";
        match self.dispensable_voter(view) {
            Some(node) => format!(
                "{waits}; if node {node} stays damaged, move its directory aside and start it on \
                 an empty one; confirmed messages in that last write may then be lost"
            ),
            None => waits.into(),
        }
    }

    /// A damaged voter, if only such voters are waited for and the rest are a majority. Any less
    /// would not serve without it, and it might hold the only copy of much that was confirmed.
    fn dispensable_voter(&self, view: &View) -> Option<NodeNumber> {
        let (roster, survey, now) = (self.roster(), self.survey.lock(), self.now());
        let own = view.state.id;
        let is_sound = |id| id == own || survey.takes_part(id, now);
        let is_damaged =
            |id| survey.recent(now).any(|it| it.id == id && it.state == MemberState::Damaged);
        // An emptied node answers under a new id, and is not waited for.
        let answers = |node| survey.recent(now).any(|it| it.id.node() == node && it.takes_part);
        let awaited = roster.voter_ids().into_iter().filter(|id| *id != own && !answers(id.node()));
        let awaited = Vec::from_iter(awaited);
        let would_serve = roster.is_voter(own)
            && roster.has_majority(is_sound)
            && awaited.iter().copied().all(is_damaged);
        awaited.first().filter(|_| would_serve).map(|id| id.node())
    }
}
