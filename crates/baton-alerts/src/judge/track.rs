//! The alerts of one rule, from when each is first seen until its recovery has been told.

use std::collections::BTreeMap;

use baton_model::Timestamp;
use baton_model::admin::{Alert, Event, Figures, Role};

use crate::events::Tallies;
use crate::notice::{Change, Group};
use crate::pattern::Pattern;
use crate::rules::{Rule, Subject};
use crate::scan::{Findings, History};
use crate::silences::Silences;

struct Entry {
    alert: Alert,
    told_at: Option<Timestamp>,
    /// The rule no longer holds. If it does again before that is told, nothing is told.
    is_over: bool,
    is_hidden: bool,
}

pub struct Track {
    pub rule: Rule,
    history: History,
    tallies: Tallies,
    entries: BTreeMap<String, Entry>,
    last_news_at: Option<Timestamp>,
}

impl Track {
    pub fn new(rule: Rule) -> Self {
        let (history, tallies) = Default::default();
        Self { rule, history, tallies, entries: BTreeMap::new(), last_news_at: None }
    }

    pub fn forget_counts(&mut self) {
        self.history = History::default();
    }

    pub fn look(&mut self, figures: Option<&Figures>, events: &[Event], now: Timestamp) {
        let findings = match (&self.rule.subject, figures) {
            (Subject::Event(kind), _) => self.tallies.scan(&self.rule, kind, events, now),
            (Subject::Figure(_), None) => return,
            (Subject::Figure(measure), Some(figures)) => {
                if figures.status.role != Role::Active && !measure.is_local {
                    // Nothing has recovered: the active instance speaks of these now.
                    return self.entries.clear();
                }
                let is_firing = self.entries.values().any(|it| !it.is_over && !it.alert.pending);
                self.history.scan(&self.rule, measure, figures, is_firing, now)
            }
        };
        self.update(findings, now);
    }

    fn update(&mut self, findings: Findings, now: Timestamp) {
        let rule = &self.rule;
        self.entries.retain(|object, entry| {
            entry.is_over = !findings.contains_key(object);
            !(entry.is_over && entry.alert.pending)
        });
        for (object, words) in findings {
            let Entry { alert, .. } = self.entries.entry(object).or_insert_with_key(|object| {
                let alert = Alert {
                    rule: rule.name.clone(),
                    object: object.clone(),
                    severity: rule.severity,
                    summary: String::new(),
                    remedy: String::new(),
                    since: now,
                    pending: true,
                    acknowledged_by: None,
                    escalated: false,
                    silenced_until: None,
                };
                Entry { alert, told_at: None, is_over: false, is_hidden: false }
            });
            alert.summary = words.summary;
            alert.remedy = rule.remedy.clone().unwrap_or(words.remedy);
            alert.pending &= now.saturating_sub(alert.since) < rule.duration_ms;
        }
    }

    pub fn hide_behind(&mut self, stronger: &Self) {
        for (object, entry) in self.entries.iter_mut().filter(|(_, entry)| !entry.is_over) {
            let other = stronger.entries.get(object);
            entry.is_hidden = other.is_some_and(|it| !it.is_over && !it.alert.pending);
        }
    }

    /// What changes within `pause_ms` of the last news waits, and goes out together.
    pub fn news(&mut self, silences: &Silences, pause_ms: u64, now: Timestamp) -> Vec<Group> {
        if self.last_news_at.is_some_and(|at| now.abs_diff(at) < pause_ms) {
            return Vec::new();
        }
        let (mut firing, mut escalated, mut resolved) = (Vec::new(), Vec::new(), Vec::new());
        let rule = &self.rule;
        self.entries.retain(|object, Entry { alert, told_at, is_over, is_hidden }| {
            if alert.pending || silences.until(&rule.name, object).is_some() {
                // Whoever was told of it hears of its recovery when the silence ends.
                return !*is_over || told_at.is_some();
            }
            let is_overdue =
                |at| rule.escalate_after_ms.is_some_and(|ms| now.saturating_sub(at) >= ms);
            let is_settled = *is_over || alert.escalated || alert.acknowledged_by.is_some();
            match *told_at {
                _ if *is_hidden => {}
                None => {
                    *told_at = Some(now);
                    firing.push(alert.clone());
                }
                Some(at) if !is_settled && is_overdue(at) => {
                    alert.escalated = true;
                    escalated.push(alert.clone());
                }
                Some(_) => {}
            }
            if *is_over && told_at.is_some() {
                resolved.push(alert.clone());
            }
            !*is_over
        });
        let news: Vec<_> = [
            (Change::Firing, firing),
            (Change::Escalated, escalated),
            (Change::Resolved, resolved),
        ]
        .into_iter()
        .filter(|(_, alerts)| !alerts.is_empty())
        .map(|(change, alerts)| Group { change, alerts })
        .collect();
        if !news.is_empty() {
            self.last_news_at = Some(now);
        }
        news
    }

    /// What has been told and still holds, for a receiver that missed it.
    pub fn retell(&self, silences: &Silences) -> [Group; 2] {
        let told = self.entries.values().filter(|it| it.told_at.is_some());
        let (escalated, firing) = (told.filter(|it| !it.is_over && !it.is_hidden))
            .map(|entry| entry.alert.clone())
            .filter(|alert| silences.until(&alert.rule, &alert.object).is_none())
            .partition(|alert| alert.escalated);
        [(Change::Firing, firing), (Change::Escalated, escalated)]
            .map(|(change, alerts)| Group { change, alerts })
    }

    pub fn list(&self, silences: &Silences) -> impl Iterator<Item = Alert> {
        let shown = self.entries.values().filter(|entry| !entry.is_over && !entry.is_hidden);
        shown.map(|Entry { alert, .. }| Alert {
            silenced_until: silences.until(&alert.rule, &alert.object),
            ..alert.clone()
        })
    }

    pub fn acknowledge(&mut self, object: &Pattern, user: &str) -> usize {
        let mut count = 0;
        for (name, entry) in &mut self.entries {
            if !entry.is_over && object.matches(name) {
                entry.alert.acknowledged_by = Some(user.to_owned());
                count += 1;
            }
        }
        count
    }
}
