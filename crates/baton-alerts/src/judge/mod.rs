//! Decides which alerts there are and what is to be told. It has no clock and no I/O.

#[cfg(test)]
mod default_tests;
#[cfg(test)]
mod figure_tests;
#[cfg(test)]
mod tests;
mod track;

use std::cmp::Reverse;

use baton_model::Timestamp;
use baton_model::admin::{Alert, Event, Figures, Role};

use self::track::Track;
use crate::config::AlertsConfig;
use crate::notice::Group;
use crate::pattern::Pattern;
use crate::rules;
use crate::silences::Silences;

pub struct Judge {
    tracks: Vec<Track>,
    group_interval_ms: u64,
    /// Counts start again when this changes.
    instance: Option<(Role, u64)>,
    pub silences: Silences,
}

impl Judge {
    pub fn new(config: &AlertsConfig) -> Result<Self, String> {
        let rules = rules::compile(config)?.into_iter().filter(|rule| rule.enabled);
        Ok(Self {
            tracks: rules.map(Track::new).collect(),
            group_interval_ms: config.group_interval.0,
            instance: None,
            silences: Silences::default(),
        })
    }

    pub fn is_new_instance(&self, figures: &Figures) -> bool {
        self.instance != Some((figures.status.role, figures.status.epoch))
    }

    /// Without figures, every alert on one stays as it is.
    pub fn look(
        &mut self,
        figures: Option<&Figures>,
        events: &[Event],
        now: Timestamp,
    ) -> Vec<Group> {
        if let Some(figures) = figures.filter(|figures| self.is_new_instance(figures)) {
            self.instance = Some((figures.status.role, figures.status.epoch));
            self.tracks.iter_mut().for_each(Track::forget_counts);
        }
        self.silences.expire(now);
        self.tracks.iter_mut().for_each(|track| track.look(figures, events, now));
        for at in 0..self.tracks.len() {
            let unless = self.tracks[at].rule.unless.as_ref();
            let stronger = self.tracks.iter().position(|it| Some(&it.rule.name) == unless);
            if let Some(Ok([track, stronger])) =
                stronger.map(|other| self.tracks.get_disjoint_mut([at, other]))
            {
                track.hide_behind(stronger);
            }
        }
        let (silences, pause) = (&self.silences, self.group_interval_ms);
        self.tracks.iter_mut().flat_map(|track| track.news(silences, pause, now)).collect()
    }

    /// The alerts of this rule that have been told and still hold. A group may be empty.
    pub fn retell(&self, rule: &str) -> Vec<Group> {
        let tracks = self.tracks.iter().filter(|track| track.rule.name == rule);
        tracks.flat_map(|track| track.retell(&self.silences)).collect()
    }

    /// The worst first.
    pub fn alerts(&self) -> Vec<Alert> {
        let mut all: Vec<_> = self.tracks.iter().flat_map(|it| it.list(&self.silences)).collect();
        all.sort_by_key(|alert| (alert.pending, Reverse(alert.severity), alert.since));
        all
    }

    pub fn has_rule(&self, rule: &Pattern) -> bool {
        self.tracks.iter().any(|track| rule.matches(&track.rule.name))
    }

    /// Says how many matched.
    pub fn acknowledge(&mut self, rule: &Pattern, object: &Pattern, user: &str) -> usize {
        let matching = self.tracks.iter_mut().filter(|track| rule.matches(&track.rule.name));
        matching.map(|track| track.acknowledge(object, user)).sum()
    }
}
