//! What a node tells the others, and its operator.

use baton_model::Timestamp;
use baton_model::replica::{Duty, GroupStatus, Lag, MemberState, MemberStatus};

use super::Node;
use crate::group::Member;
use crate::handle::Observe;
use crate::keeper::View;
use crate::message::Report;
use crate::{Host, PATIENCE};

impl<H: Host> Node<H> {
    pub fn report(&self) -> Report {
        let (view, roster, now) = (self.desk.view(), self.roster(), self.now());
        let own = view.state.id;
        let is_joining = view.state.charter.is_none()
            || roster
                .members
                .iter()
                .any(|(id, it)| *id == own && it.duty == Duty::Voter && !roster.is_voter(own));
        let state = match () {
            () if view.state.superseded_by.is_some() => MemberState::Superseded,
            () if view.has_failed => MemberState::Damaged,
            () if !self.tenure.lock().is_raised() => MemberState::Active,
            () if is_joining => MemberState::Joining,
            () => MemberState::Standby,
        };
        let takes_part = self.raft().is_some() && !view.has_failed;
        let survey = self.survey.lock();
        let lag =
            |id| if id == own { Some(Lag::default()) } else { survey.lag(id, view.puts, now) };
        let members = roster.ids().filter(|_| state == MemberState::Active).map(|id| (id, lag(id)));
        Report {
            id: own,
            lineage: view.state.lineage,
            state,
            takes_part,
            client_address: self.settings.client_address.clone(),
            release: env!("CARGO_PKG_VERSION").to_owned(),
            newest_format: self.settings.newest_format,
            seeds: self.settings.seeds.keys().copied().collect(),
            term: view.state.term(),
            last: view.last,
            applied: view.applied.index,
            puts: view.puts,
            is_full: view.is_full,
            is_encrypted: self.settings.keys.is_some(),
            is_stalled: self.stalled_for() > PATIENCE,
            members: members.collect(),
        }
    }

    /// When it last heard from an active node, and how far behind it was then.
    pub fn last_contact(&self, view: &View) -> Option<(Timestamp, Lag)> {
        let survey = self.survey.lock();
        let heard = survey.last_active(view.state.lineage).and_then(|heard| {
            let (_, lag) = heard.report.members.iter().find(|(id, _)| *id == view.state.id)?;
            let messages = heard.report.puts.saturating_sub(view.puts);
            let ms =
                lag.filter(|_| heard.report.applied > view.applied.index).map_or(0, |it| it.ms);
            let ago = self.now().saturating_sub(heard.at).as_millis() as u64;
            Some((self.host.wall_clock().saturating_sub(ago), Lag { messages, ms }))
        });
        heard.or(view.state.heard)
    }

    fn active(&self, own: &Report) -> Option<Report> {
        if own.state == MemberState::Active {
            return Some(own.clone());
        }
        let lineage = self.desk.view().state.superseded_by.or(own.lineage);
        self.survey.lock().active(lineage, self.now()).cloned()
    }
}

impl<H: Host> Observe for Node<H> {
    fn status(&self) -> GroupStatus {
        let (view, own, now) = (self.desk.view(), self.report(), self.now());
        let (active, roster) = (self.active(&own), self.roster());
        let trouble = self.trouble(&view, active.as_ref());
        let mut members: Vec<_> =
            roster.by_node().into_iter().map(|(n, it)| (n, it.clone())).collect();
        if members.is_empty() {
            let seed = |(node, address): (&u16, &String)| {
                (*node, Member { address: address.clone(), duty: Duty::Voter })
            };
            members.extend(self.settings.seeds.iter().map(seed));
        }
        let own_lag = self.last_contact(&view).map(|(at, lag)| {
            // Without news, the other site must be taken to have gone on.
            let silent =
                if active.is_some() { 0 } else { self.host.wall_clock().saturating_sub(at) };
            Lag { ms: lag.ms + silent, ..lag }
        });
        let survey = self.survey.lock();
        let status = |(node, Member { address, duty }): (u16, Member)| {
            let is_own = node == self.settings.node;
            let heard = survey.of_node(node).filter(|_| !is_own);
            let report = if is_own { Some(&own) } else { heard.map(|it| &it.report) };
            let is_there = is_own || heard.is_some_and(|it| it.is_recent(now));
            let lags = active.iter().flat_map(|active| &active.members);
            let lag =
                lags.filter(|(id, _)| Some(*id) == report.map(|it| it.id)).find_map(|it| it.1);
            MemberStatus {
                node,
                address,
                client_address: report.map(|it| it.client_address.clone()),
                duty,
                state: report.filter(|_| is_there).map_or(MemberState::Unreachable, |it| it.state),
                lag: lag.or(own_lag.filter(|_| is_own)),
                silent_ms: heard.map(|it| now.saturating_sub(it.at).as_millis() as u64),
                release: report.map(|it| it.release.clone()),
                newest_format: report.map(|it| it.newest_format),
            }
        };
        GroupStatus {
            node: self.settings.node,
            active: active.as_ref().map(|it| it.id.node()),
            term: own.term,
            generation: own.lineage.map_or(0, |it| it.generation),
            format: view.state.charter.as_ref().map_or(own.newest_format, |it| it.format),
            trouble,
            members: members.into_iter().map(status).collect(),
        }
    }

    fn active_address(&self) -> Option<String> {
        let state = self.desk.view().state;
        let survey = self.survey.lock();
        let active = survey.active(state.superseded_by.or(state.lineage), self.now());
        active.map(|report| report.client_address.clone())
    }

    fn is_full(&self) -> bool {
        let (view, roster, survey) = (self.desk.view(), self.roster(), self.survey.lock());
        let is_full = |id| {
            survey.takes_part(id, self.now()) && survey.of(id).is_some_and(|it| it.report.is_full)
        };
        let has_room =
            |id| id == view.state.id || (survey.takes_part(id, self.now()) && !is_full(id));
        view.is_full
            || (roster.voter_ids().into_iter().any(is_full) && !roster.has_majority(has_room))
    }
}
