//! Gives the judge its clock and its figures, and hands on what it says.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use baton_model::admin::{AdminReply, AdminRequest, Alerts, Event, Figures, Silence};
use baton_model::clock::wall_clock;
use baton_model::{ReasonCode, Refusal};
use parking_lot::{Mutex, MutexGuard};
use tokio::task::JoinSet;

use crate::config::AlertsConfig;
use crate::judge::Judge;
use crate::notice::{Change, Notice};
use crate::pattern::Pattern;
use crate::receivers::Receiver;
use crate::silences::{self, Silences};
use crate::snmp::{Agent, SnmpConfig};

const FRESH_FOR: Duration = Duration::from_secs(1);
const MAX_SILENCES: usize = 1000;
const MAX_SILENCE_MS: u64 = 366 * 86_400_000;
const MAX_PATTERN_BYTES: usize = 1024;

/// Both are called from [`Watch::answer`] too, so its caller must not hold what they lock.
pub trait Source: Send + Sync + 'static {
    fn figures(&self) -> Option<Figures>;
    fn take_events(&self) -> Vec<Event>;
}

pub struct Watch {
    config: AlertsConfig,
    manager: String,
    silence_file: PathBuf,
    /// Apart from `state`, so that a stalled disk stops no look.
    saving: Mutex<()>,
    source: Arc<dyn Source>,
    receivers: Vec<Arc<Receiver>>,
    agent: Mutex<Option<Agent>>,
    /// Absent until the first look.
    state: Mutex<Option<State>>,
}

struct State {
    judge: Judge,
    looked_at: Option<Instant>,
}

type Held<'a> = parking_lot::MappedMutexGuard<'a, State>;

impl Watch {
    /// Both settings must have been checked. It takes the SNMP agent's port, if there is to be one.
    pub fn new(
        config: AlertsConfig,
        snmp: SnmpConfig,
        manager_name: &str,
        data_directory: &Path,
        source: Arc<dyn Source>,
    ) -> Result<Arc<Self>, String> {
        let identity = snmp.identity()?;
        let receivers = config.receivers.iter().map(|(name, receiver)| {
            Receiver::new(name, receiver, &identity)
                .map(Arc::new)
                .map_err(|problem| format!("alerts.receivers.{name}: {problem}"))
        });
        Ok(Arc::new(Self {
            receivers: receivers.collect::<Result<_, _>>()?,
            agent: Mutex::new(Agent::bind(&snmp, identity)?),
            config,
            manager: manager_name.to_owned(),
            silence_file: data_directory.join(silences::FILE_NAME),
            saving: Mutex::new(()),
            source,
            state: Mutex::new(None),
        }))
    }

    /// It never ends. Dropping it stops the receivers' tasks and the agent.
    pub async fn run(self: Arc<Self>) {
        let mut tasks = JoinSet::new();
        for receiver in &self.receivers {
            tasks.spawn(Arc::clone(receiver).deliver());
        }
        let agent = self.agent.lock().take();
        if let Some(agent) = agent {
            tasks.spawn(agent.serve(Arc::clone(&self)));
        }
        loop {
            tokio::time::sleep(self.config.interval.duration()).await;
            // The source may wait for a lock or a disk; a thread that serves clients must not.
            let watch = Arc::clone(&self);
            let _ = tokio::task::spawn_blocking(move || drop(watch.look(Duration::ZERO))).await;
        }
    }

    /// Serves `AlertList`, `AlertAcknowledge` and `AlertSilence`. A silence waits for the disk.
    pub fn answer(&self, request: &AdminRequest, user: &str) -> Result<AdminReply, Refusal> {
        match request {
            AdminRequest::AlertList => {}
            AdminRequest::AlertAcknowledge { rule, object } => {
                self.acknowledge(rule, object.as_deref().unwrap_or("*"), user)?;
            }
            AdminRequest::AlertSilence { rule, object, duration_ms } => {
                self.silence(rule, object.as_deref().unwrap_or("*"), *duration_ms, user)?;
            }
            _ => return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, "", "it is not about alerts")),
        }
        Ok(AdminReply::Alerts(self.alerts()))
    }

    pub(crate) fn figures(&self) -> Option<Figures> {
        self.source.figures()
    }

    pub(crate) fn alerts(&self) -> Alerts {
        let receivers = self.receivers.iter().map(|receiver| receiver.status()).collect();
        let state = self.look(FRESH_FOR);
        Alerts { alerts: state.judge.alerts(), silences: state.judge.silences.list(), receivers }
    }

    /// Looks again, unless the last look is younger than `max_age`.
    fn look(&self, max_age: Duration) -> Held<'_> {
        let mut state = MutexGuard::map(self.state.lock(), |state| {
            state.get_or_insert_with(|| {
                let mut judge = Judge::new(&self.config).expect("the rules have been checked");
                judge.silences = self.saved_silences();
                State { judge, looked_at: None }
            })
        });
        if state.looked_at.is_some_and(|at| at.elapsed() < max_age) {
            return state;
        }
        let (figures, events, now) =
            (self.source.figures(), self.source.take_events(), wall_clock());
        // Instances that share a data directory share its silences.
        if state.looked_at.is_some() && figures.iter().any(|it| state.judge.is_new_instance(it)) {
            state.judge.silences = self.saved_silences();
        }
        state.looked_at = Some(Instant::now());
        for group in state.judge.look(figures.as_ref(), &events, now) {
            match Notice::of(&group, |_| true, &self.manager, now) {
                Some(Notice { state: Change::Resolved, text, .. }) => {
                    tracing::info!(name: "BTN0901", "an alert is over: {text}");
                }
                Some(Notice { text, .. }) => tracing::warn!(name: "BTN0900", "alert: {text}"),
                None => {}
            }
            self.receivers.iter().for_each(|receiver| receiver.offer(&group, &self.manager, now));
        }
        for receiver in &self.receivers {
            let missed = receiver.take_missed(self.config.group_interval.duration());
            for group in missed.iter().flat_map(|rule| state.judge.retell(rule)) {
                receiver.offer(&group, &self.manager, now);
            }
        }
        state
    }

    fn saved_silences(&self) -> Silences {
        Silences::load(&self.silence_file).unwrap_or_else(|error| {
            let path = self.silence_file.display();
            tracing::warn!(name: "BTN0902", "no alert is silenced: cannot read {path}: {error}");
            Silences::default()
        })
    }

    fn acknowledge(&self, rule: &str, object: &str, user: &str) -> Result<(), Refusal> {
        let patterns = (pattern(rule)?, pattern(object)?);
        match self.look(FRESH_FOR).judge.acknowledge(&patterns.0, &patterns.1, user) {
            0 => Err(unknown(rule, format!("no current alert of this rule matches {object:?}"))),
            _ => Ok(()),
        }
    }

    fn silence(&self, rule: &str, object: &str, length_ms: u64, user: &str) -> Result<(), Refusal> {
        let (rules, _) = (pattern(rule)?, pattern(object)?);
        if length_ms > MAX_SILENCE_MS {
            let cause = "a silence lasts at most 366 days";
            let remedy = "Turn the rule off in baton.toml instead.";
            return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, rule, cause).with_remedy(remedy));
        }
        let _turn = self.saving.lock();
        let mut state = self.look(FRESH_FOR);
        let current = state.judge.silences.list();
        let exists = current.iter().any(|it| it.rule == rule && it.object == object);
        if length_ms == 0 && !exists {
            return Err(unknown(rule, format!("it has no silence for {object:?}")));
        }
        if length_ms > 0 && !state.judge.has_rule(&rules) {
            return Err(unknown(rule, "no alert rule that is on has this name".to_owned()));
        }
        if !exists && current.len() >= MAX_SILENCES {
            let cause = format!("there are {MAX_SILENCES} silences already");
            let remedy = "End some, or cover many with one `*`.";
            return Err(Refusal::new(ReasonCode::RESOURCE_PROBLEM, rule, cause).with_remedy(remedy));
        }
        let (now, silences) = (wall_clock(), &mut state.judge.silences);
        let (rule, object) = (rule.to_owned(), object.to_owned());
        silences.set(Silence { rule, object, until: now + length_ms, by: user.to_owned() });
        silences.expire(now);
        let all = silences.list();
        drop(state);
        // A full disk is just when an operator needs a silence, so it holds even unsaved.
        if let Err(error) = silences::save(&all, &self.silence_file) {
            let path = self.silence_file.display();
            tracing::warn!(name: "BTN0903", "a restart will undo this silence: {path}: {error}");
        }
        Ok(())
    }
}

fn pattern(text: &str) -> Result<Pattern, Refusal> {
    if text.len() > MAX_PATTERN_BYTES {
        let cause = format!("a pattern has at most {MAX_PATTERN_BYTES} bytes");
        return Err(Refusal::new(ReasonCode::OBJECT_NAME_ERROR, text, cause));
    }
    Ok(Pattern::new(text))
}

fn unknown(rule: &str, cause: String) -> Refusal {
    Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, rule, cause)
        .with_remedy("`baton alert list` shows the alerts and silences.")
}
