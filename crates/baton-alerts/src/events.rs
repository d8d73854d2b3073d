//! Counts the events of one kind, by object, within a rule's window.

use std::collections::{BTreeMap, VecDeque};

use baton_model::Timestamp;
use baton_model::admin::Event;

use crate::rules::Rule;
use crate::scan::{Findings, STEPS_PER_WINDOW};
use crate::words::{counted, span, words};

/// Clients choose some objects, such as the user of a failed login. The rest count as one.
const MAX_OBJECTS: usize = 1000;
const THE_REST: &str = "(others)";

#[derive(Default)]
struct Tally {
    /// When each step began, and its events.
    steps: VecDeque<(Timestamp, u64)>,
    last_details: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Tallies(BTreeMap<String, Tally>);

impl Tallies {
    pub fn scan(&mut self, rule: &Rule, kind: &str, events: &[Event], now: Timestamp) -> Findings {
        self.0.retain(|_, tally| {
            tally.steps.retain(|(at, _)| now.abs_diff(*at) < rule.window_ms);
            !tally.steps.is_empty()
        });
        for event in events.iter().filter(|it| it.kind == kind && rule.covers(&it.object)) {
            let has_room = self.0.len() < MAX_OBJECTS || self.0.contains_key(&event.object);
            let object = if has_room { &event.object } else { THE_REST };
            let tally = self.0.entry(object.to_owned()).or_default();
            match tally.steps.back_mut() {
                Some((at, count)) if now.abs_diff(*at) <= rule.window_ms / STEPS_PER_WINDOW => {
                    *count += 1;
                }
                _ => tally.steps.push_back((now, 1)),
            }
            tally.last_details.clone_from(&event.details);
        }
        let findings = self.0.iter().filter_map(|(object, tally)| {
            let count = tally.steps.iter().map(|(_, count)| count).sum();
            rule.limit.is_passed_by(count).then(|| {
                let events = counted(count, &format!("{kind} event"));
                let mut summary = format!("{events} for {object} within {}", span(rule.window_ms));
                for (name, value) in &tally.last_details {
                    summary += &format!("; {name}: {value}");
                }
                (object.clone(), words(summary, "`baton diagnose` looks for the cause."))
            })
        });
        findings.collect()
    }
}
