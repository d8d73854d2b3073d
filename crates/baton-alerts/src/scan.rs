//! One rule's pass over the figures, and what it remembers in order to tell how counts have risen.

use std::collections::{BTreeMap, VecDeque};

use baton_model::Timestamp;
use baton_model::admin::{Figures, Histogram};

use crate::measures::Measure;
use crate::rules::{Limit, Rule};
use crate::words::Words;

/// A window moves in steps, so memory does not depend on its length.
pub const STEPS_PER_WINDOW: u64 = 8;
const PERCENTILE: u64 = 90;

/// The objects for which a rule holds.
pub type Findings = BTreeMap<String, Words>;

/// The counts at one time. Those that were 0 are left out.
#[derive(Default)]
struct Mark {
    at: Timestamp,
    totals: BTreeMap<String, u64>,
    durations: BTreeMap<String, Histogram>,
}

#[derive(Default)]
pub struct History(VecDeque<Mark>);

impl History {
    pub fn scan(
        &mut self,
        rule: &Rule,
        measure: &Measure,
        figures: &Figures,
        is_firing: bool,
        now: Timestamp,
    ) -> Findings {
        let marks = &mut self.0;
        if marks.is_empty() {
            let start = now.saturating_sub(figures.status.uptime_ms);
            marks.push_back(Mark { at: start, ..Mark::default() });
        }
        while marks.get(1).is_some_and(|second| now.abs_diff(second.at) >= rule.window_ms) {
            marks.pop_front();
        }
        let last_at = marks[marks.len() - 1].at;
        let is_due = now.abs_diff(last_at) >= rule.window_ms / STEPS_PER_WINDOW;
        let next = (is_due && measure.has_window).then(|| Mark { at: now, ..Mark::default() });
        let base = &marks[0];
        // Just after a start, a count is low only because there has been no time for more.
        let is_too_early = measure.has_window
            && matches!(rule.limit, Limit::Below(_))
            && now.abs_diff(base.at) < rule.window_ms;
        let mut scan = Scan { rule, now, is_firing, base, next, findings: Findings::new() };
        (measure.read)(figures, &mut scan);
        let Scan { next, findings, .. } = scan;
        marks.extend(next);
        if is_too_early { Findings::new() } else { findings }
    }
}

pub struct Scan<'a> {
    rule: &'a Rule,
    pub now: Timestamp,
    /// The rule fired for some object at the last look.
    pub is_firing: bool,
    base: &'a Mark,
    next: Option<Mark>,
    findings: Findings,
}

impl Scan<'_> {
    /// The words are made only if the rule holds.
    pub fn judge(&mut self, object: &str, value: u64, describe: impl FnOnce() -> Words) {
        if self.rule.limit.is_passed_by(value) && self.rule.covers(object) {
            self.findings.entry(object.to_owned()).or_insert_with(describe);
        }
    }

    /// The time that `rise` and `slowness` cover.
    pub fn window_ms(&self) -> u64 {
        self.now.saturating_sub(self.base.at)
    }

    pub fn rise(&mut self, object: &str, total: u64) -> u64 {
        if let Some(next) = self.next.as_mut().filter(|_| total > 0 && self.rule.covers(object)) {
            next.totals.insert(object.to_owned(), total);
        }
        // A count that has fallen is of a queue that was deleted and made again.
        total.checked_sub(self.base.totals.get(object).copied().unwrap_or(0)).unwrap_or(total)
    }

    /// The milliseconds that the slowest tenth surely took: just over the floor of their bucket.
    /// `None` if nothing happened.
    pub fn slowness(&mut self, object: &str, all: &Histogram) -> Option<u64> {
        if let Some(next) = &mut self.next {
            next.durations.insert(object.to_owned(), all.clone());
        }
        let recent =
            self.base.durations.get(object).map_or_else(|| all.clone(), |it| all.since(it));
        let bound = recent.percentile_us(PERCENTILE)?;
        let floor = Histogram::BOUNDS_US.into_iter().rfind(|floor| *floor < bound);
        Some(floor.map_or(0, |micros| micros / 1000 + 1))
    }
}
