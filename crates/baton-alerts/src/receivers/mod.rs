//! Where notices go. Each receiver has a bounded queue, and one task that works it off in order.

mod email;
mod trap;
mod webhook;

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use baton_model::Timestamp;
use baton_model::admin::{Alert, ReceiverStatus, Severity};
use baton_model::refusal::Printable;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::Notify;

use self::email::Email;
use self::trap::Trap;
use self::webhook::Webhook;
use crate::config::Millis;
use crate::notice::{Change, Group, Notice};
use crate::pattern::{Pattern, any_matches, patterns};
use crate::rules::Rule;
use crate::snmp::Identity;
use crate::words::span;

const MAX_WAITING: usize = 100;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReceiverConfig {
    severity: Severity,
    rules: Vec<String>,
    only_escalated: bool,
    timeout: Millis,
    retries: u32,
    webhook: Option<Webhook>,
    email: Option<Email>,
    trap: Option<Trap>,
}

impl Default for ReceiverConfig {
    fn default() -> Self {
        Self {
            severity: Severity::Info,
            rules: vec!["*".to_owned()],
            only_escalated: false,
            timeout: Millis(10_000),
            retries: 10,
            webhook: None,
            email: None,
            trap: None,
        }
    }
}

impl ReceiverConfig {
    pub fn check(&mut self, directory: &Path, rules: &[Rule]) -> Result<(), String> {
        for text in &self.rules {
            let pattern = Pattern::new(text);
            if !rules.iter().any(|rule| pattern.matches(&rule.name)) {
                return Err(format!("rules: there is no rule {text:?}"));
            }
        }
        if !(10..=600_000).contains(&self.timeout.0) {
            return Err("timeout must be from 10ms to 10m".to_owned());
        }
        match (&mut self.webhook, &mut self.email, &mut self.trap) {
            (Some(webhook), None, None) => webhook.check(directory),
            (None, Some(email), None) => email.check(directory),
            (None, None, Some(trap)) => trap.check(directory),
            _ => Err("it needs exactly one of `webhook`, `email` and `trap`".to_owned()),
        }
    }

    pub fn check_engine(&self, snmp: &Identity) -> Result<(), String> {
        match &self.trap {
            Some(trap) if trap.needs_engine() => snmp.engine().map(drop),
            _ => Ok(()),
        }
    }
}

pub struct Receiver {
    config: ReceiverConfig,
    rules: Vec<Pattern>,
    snmp: Identity,
    waiting: Mutex<VecDeque<Notice>>,
    arrival: Notify,
    /// Since when it has missed alerts, and of which rules.
    missed: Mutex<Option<(Instant, BTreeSet<String>)>>,
    status: Mutex<ReceiverStatus>,
}

impl Receiver {
    pub fn new(name: &str, config: &ReceiverConfig, snmp: &Identity) -> Result<Self, String> {
        config.check_engine(snmp)?;
        let status = ReceiverStatus { name: name.to_owned(), sent: 0, dropped: 0, problem: None };
        Ok(Self {
            config: config.clone(),
            rules: patterns(&config.rules),
            snmp: snmp.clone(),
            waiting: Mutex::default(),
            arrival: Notify::new(),
            missed: Mutex::default(),
            status: Mutex::new(status),
        })
    }

    pub fn status(&self) -> ReceiverStatus {
        self.status.lock().clone()
    }

    /// It never waits: if there is no room, the oldest notice goes.
    pub fn offer(&self, group: &Group, manager: &str, now: Timestamp) {
        let wanted = |alert: &Alert| {
            alert.severity >= self.config.severity
                && (alert.escalated || !self.config.only_escalated)
                && any_matches(&self.rules, &alert.rule)
        };
        let Some(notice) = Notice::of(group, wanted, manager, now) else { return };
        let mut waiting = self.waiting.lock();
        if waiting.len() == MAX_WAITING
            && let Some(oldest) = waiting.pop_front()
        {
            self.give_up(&oldest);
        }
        waiting.push_back(notice);
        self.arrival.notify_one();
    }

    pub async fn deliver(self: Arc<Self>) {
        loop {
            let next = self.waiting.lock().pop_front();
            match next {
                Some(notice) => self.insist(&notice).await,
                None => self.arrival.notified().await,
            }
        }
    }

    async fn insist(&self, notice: &Notice) {
        let (timeout, mut pause) = (self.config.timeout, FIRST_PAUSE);
        for attempt in 0..=self.config.retries {
            if attempt > 0 {
                tokio::time::sleep(pause).await;
                pause = MAX_PAUSE.min(pause * 2);
            }
            let sent = tokio::time::timeout(timeout.duration(), Box::pin(self.send(notice))).await;
            let outcome = sent.unwrap_or_else(|_| Err(format!("no answer in {}", span(timeout.0))));
            self.record(&outcome);
            if outcome.is_ok() {
                return;
            }
        }
        self.give_up(notice);
    }

    fn give_up(&self, notice: &Notice) {
        self.status.lock().dropped += 1;
        if notice.state != Change::Resolved {
            let mut missed = self.missed.lock();
            let (_, rules) = missed.get_or_insert_with(|| (Instant::now(), BTreeSet::new()));
            rules.insert(notice.rule.clone());
        }
    }

    /// The rules whose alerts it must be offered again, once it has caught up and had a pause.
    pub fn take_missed(&self, pause: Duration) -> BTreeSet<String> {
        let (has_caught_up, pause) = (self.waiting.lock().is_empty(), pause.max(FIRST_PAUSE));
        let due = self.missed.lock().take_if(|(at, _)| has_caught_up && at.elapsed() >= pause);
        due.map(|(_, rules)| rules).unwrap_or_default()
    }

    async fn send(&self, notice: &Notice) -> Result<(), String> {
        match (&self.config.webhook, &self.config.email, &self.config.trap) {
            (Some(webhook), ..) => webhook.send(notice).await,
            (_, Some(email), _) => email.send(notice).await,
            (.., Some(trap)) => trap.send(notice, &self.snmp).await,
            _ => Err("it has no address".to_owned()),
        }
    }

    /// Only a change is logged.
    fn record(&self, outcome: &Result<(), String>) {
        let problem = outcome.as_ref().err().map(|it| Printable(&format!("{it:.300}")).to_string());
        let mut status = self.status.lock();
        let name = &status.name;
        match (&status.problem, &problem) {
            (None, Some(problem)) => {
                tracing::warn!(name: "BTN0910", "the alert receiver {name} fails: {problem}");
            }
            (Some(_), None) => {
                tracing::info!(name: "BTN0911", "the alert receiver {name} works again");
            }
            _ => {}
        }
        status.sent += u64::from(problem.is_none());
        status.problem = problem;
    }
}

/// For reading files and deriving keys, which would hold up a thread that serves clients.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SnmpConfig;

    fn group(rule: &str, severity: Severity, escalated: &[bool]) -> Group {
        let alert = |escalated: &bool| Alert {
            rule: rule.to_owned(),
            object: String::new(),
            severity,
            summary: String::new(),
            remedy: String::new(),
            since: 0,
            pending: false,
            acknowledged_by: None,
            escalated: *escalated,
            silenced_until: None,
        };
        Group { change: Change::Resolved, alerts: escalated.iter().map(alert).collect() }
    }

    fn receiver(settings: &str) -> Receiver {
        let identity = SnmpConfig::default().identity().unwrap();
        Receiver::new("r", &toml::from_str(settings).unwrap(), &identity).unwrap()
    }

    #[test]
    fn a_full_queue_drops_its_oldest_and_counts_them() {
        let receiver = receiver("");
        (0..130).for_each(|at| receiver.offer(&group("a", Severity::Info, &[false]), "QM1", at));
        let times: Vec<_> = receiver.waiting.lock().iter().map(|notice| notice.at).collect();
        assert_eq!((times, receiver.status().dropped), ((30..130).collect(), 30));
    }

    #[test]
    fn an_alert_that_was_crowded_out_is_asked_for_when_there_is_room() {
        let receiver = receiver("");
        let firing = Group { change: Change::Firing, ..group("first", Severity::Info, &[false]) };
        receiver.offer(&firing, "QM1", 0);
        (0..130).for_each(|at| receiver.offer(&group("a", Severity::Info, &[false]), "QM1", at));
        receiver.missed.lock().as_mut().unwrap().0 -= FIRST_PAUSE;
        assert!(receiver.take_missed(Duration::ZERO).is_empty());
        receiver.waiting.lock().clear();
        assert!(receiver.take_missed(Duration::from_secs(3600)).is_empty());
        assert_eq!(Vec::from_iter(receiver.take_missed(Duration::ZERO)), ["first"]);
        assert!(receiver.take_missed(Duration::ZERO).is_empty());
    }

    #[test]
    fn a_v3_trap_needs_an_engine_id_and_an_inform_does_not() {
        let user = "name = 'u', auth_password_file = 'a', privacy_password_file = 'p'";
        let check = |inform: bool, snmp: &str| {
            let trap = format!("address = 'localhost:162', inform = {inform}, user = {{ {user} }}");
            let alerts: crate::AlertsConfig =
                toml::from_str(&format!("receivers.r.trap = {{ {trap} }}")).unwrap();
            alerts.check_with(&toml::from_str(snmp).unwrap())
        };
        assert!(check(false, "").unwrap_err().contains("r: SNMP v3 needs snmp.engine_id"));
        assert_eq!((check(true, ""), check(false, "engine_id = '80001f880441'")), (Ok(()), Ok(())));
    }

    #[test]
    fn a_receiver_gets_only_what_it_asks_for() {
        let receiver =
            receiver("severity = 'critical'\nrules = ['queue_*']\nonly_escalated = true");
        let groups = [
            group("queue_full", Severity::Warning, &[true]),
            group("memory", Severity::Critical, &[true]),
            group("queue_full", Severity::Critical, &[false]),
            group("queue_full", Severity::Critical, &[true, false, true]),
        ];
        groups.iter().for_each(|group| receiver.offer(group, "QM1", 0));
        let counts: Vec<_> = receiver.waiting.lock().iter().map(|notice| notice.count).collect();
        assert_eq!(counts, [2]);
    }
}
