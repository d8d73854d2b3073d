//! What receivers are told: one change, of all the alerts of one rule that had it together.

use baton_model::Timestamp;
use baton_model::admin::{Alert, Severity};
use serde::Serialize;

/// A notice counts all its alerts, and spells out this many.
const MAX_LISTED: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Firing,
    Escalated,
    Resolved,
}

pub struct Group {
    pub change: Change,
    pub alerts: Vec<Alert>,
}

/// It is also a webhook's body.
#[derive(Debug, Serialize)]
pub struct Notice {
    pub manager: String,
    pub state: Change,
    pub rule: String,
    pub severity: Severity,
    pub at: Timestamp,
    pub count: usize,
    /// All of it in one line.
    pub text: String,
    /// Never empty.
    pub alerts: Vec<Alert>,
}

impl Notice {
    /// Of those of the group that are wanted, if any is.
    pub fn of(
        group: &Group,
        wanted: impl Fn(&Alert) -> bool,
        manager: &str,
        at: Timestamp,
    ) -> Option<Self> {
        let chosen = || group.alerts.iter().filter(|alert| wanted(alert));
        let (Alert { rule, severity, summary, .. }, count) = (chosen().next()?, chosen().count());
        let (label, tense) = match group.change {
            Change::Firing => (format!("{severity:?}").to_uppercase(), ""),
            Change::Escalated => ("ESCALATED".to_owned(), ""),
            Change::Resolved => ("RESOLVED".to_owned(), "was: "),
        };
        let others = if count > 1 { format!(" (and {} more)", count - 1) } else { String::new() };
        Some(Self {
            manager: manager.to_owned(),
            state: group.change,
            rule: rule.clone(),
            severity: *severity,
            at,
            count,
            text: format!("{label} {manager} {rule}: {tense}{summary}{others}"),
            alerts: chosen().take(MAX_LISTED).cloned().collect(),
        })
    }
}
