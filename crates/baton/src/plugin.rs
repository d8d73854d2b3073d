//! `baton status --check`: one line and an exit status, by the convention of Nagios plug-ins.

use std::ffi::OsString;
use std::fmt::Display;
use std::process::ExitCode;
use std::time::Duration;

use baton_client::ReasonCode;
use baton_client::admin::{Role, RunState};
use baton_model::admin::{Alert, Figures, Severity};
use baton_model::refusal::Printable;
use serde::Serialize;

use crate::context::Context;
use crate::failure::{Outcome, without_passwords};
use crate::nodes::{self, Roll};
use crate::output::{self, counted};

/// Nagios gives a plug-in ten seconds unless it is told otherwise.
const LIMIT: Duration = Duration::from_secs(9);
const MOST_NAMED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Ok,
    Warning,
    Critical,
    Unknown,
}

#[derive(Serialize)]
struct Verdict {
    state: State,
    summary: String,
    performance: Vec<Measure>,
}

#[derive(Serialize)]
struct Measure {
    label: &'static str,
    value: u64,
    unit: &'static str,
}

impl Verdict {
    fn bare(state: State, summary: impl Display) -> Self {
        Self { state, summary: without_passwords(&summary.to_string()), performance: Vec::new() }
    }

    fn line(&self) -> String {
        // A bar in a name would begin the performance data.
        let summary = Printable(&self.summary).to_string().replace('|', "/");
        let line = format!("BATON {} - {summary}", output::word(self.state).to_uppercase());
        let show = |Measure { label, value, unit }: &Measure| format!("{label}={value}{unit}");
        match self.performance.as_slice() {
            [] => line,
            all => format!("{line} | {}", Vec::from_iter(all.iter().map(show)).join(" ")),
        }
    }
}

pub fn is_asked(arguments: &[OsString]) -> bool {
    let has = |wanted: &str| {
        arguments.iter().any(|word| word.to_string_lossy().split('=').next() == Some(wanted))
    };
    has("status") && has("--check")
}

/// The usual status for wrong usage would mean CRITICAL.
pub fn wrong_usage(error: &str) -> ExitCode {
    let verdict = Verdict::bare(State::Unknown, error.lines().next().unwrap_or_default());
    let _ = output::print(&verdict.line());
    ExitCode::from(verdict.state as u8)
}

pub fn run(context: &Context) -> ExitCode {
    let verdict = crate::block_on(async {
        let late = format!("the queue manager gave no answer within {LIMIT:?}");
        let asked = tokio::time::timeout(LIMIT, ask(context)).await;
        asked.unwrap_or_else(|_| Ok(Verdict::bare(State::Critical, late)))
    });
    let verdict = verdict.unwrap_or_else(|failure| Verdict::bare(State::Unknown, failure));
    let _ = context.print(&verdict, || verdict.line());
    ExitCode::from(verdict.state as u8)
}

async fn ask(context: &Context) -> Outcome<Verdict> {
    if let Some(local) = context.target.local().filter(|it| it.is_stopped()) {
        return Ok(Verdict::bare(State::Critical, format_args!("{local} is not running")));
    }
    let Roll { best, absent } = nodes::call(context).await?;
    let Some(node) = best else {
        let ours = [ReasonCode::NOT_AUTHORIZED, ReasonCode::KEY_REPOSITORY_ERROR];
        let is_ours = absent.iter().any(|refusal| ours.contains(&refusal.code));
        let causes = Vec::from_iter(absent.into_iter().map(|it| it.with_remedy("").to_string()));
        let state = if is_ours { State::Unknown } else { State::Critical };
        return Ok(Verdict::bare(state, causes.join("; ")));
    };
    let admin = node.client.admin();
    let (figures, alerts) = match tokio::try_join!(admin.figures(false), admin.alert_list()) {
        Ok(answers) => answers,
        Err(error) if node.client.is_connected() => return Err(error.into()),
        Err(lost) => return Ok(Verdict::bare(State::Critical, lost)),
    };
    let _ = node.client.close().await;
    let is_whole = context.builder()?.has_several_addresses();
    Ok(judge(&figures, &alerts.alerts, is_whole))
}

/// With `is_whole` the addresses stand for the whole queue manager, so one must be active.
fn judge(figures: &Figures, alerts: &[Alert], is_whole: bool) -> Verdict {
    let status = &figures.status;
    let firing = alerts.iter().filter(|it| !it.pending && it.silenced_until.is_none());
    let mut problems = Vec::from_iter(firing.map(|it| (it.severity, it.summary.as_str())));
    let lacks_active = figures.group.as_ref().is_some_and(|group| group.active.is_none());
    if status.role != Role::Active && (is_whole || lacks_active) {
        problems.insert(0, (Severity::Critical, "no instance is active"));
    } else if status.state == RunState::Quiescing {
        problems.push((Severity::Warning, "it is stopping"));
    }
    problems.retain(|(severity, _)| *severity > Severity::Info);
    problems.sort_by_key(|(severity, _)| std::cmp::Reverse(*severity));
    let count = |wanted| problems.iter().filter(|(severity, _)| *severity == wanted).count() as u64;
    let (critical, warning) = (count(Severity::Critical), count(Severity::Warning));
    let named = problems.iter().take(MOST_NAMED).map(|(_, text)| text.trim_end_matches('.'));
    let mut summary = format!("{}: {}", status.name, Vec::from_iter(named).join("; "));
    let state = match (critical, warning) {
        (0, 0) => {
            summary = match status.role {
                Role::Active => format!(
                    "{} is active, with {}",
                    status.name,
                    counted(status.messages, "message")
                ),
                _ => format!("{} is a standby", status.name),
            };
            State::Ok
        }
        (0, _) => State::Warning,
        _ => State::Critical,
    };
    if problems.len() > MOST_NAMED {
        summary += &format!("; and {} more", problems.len() - MOST_NAMED);
    }
    let measures = [
        ("messages", status.messages, ""),
        ("queues", status.queues, ""),
        ("connections", status.connections, ""),
        ("units_of_work", status.units_of_work, ""),
        ("enqueued", figures.enqueued, "c"),
        ("dequeued", figures.dequeued, "c"),
        ("critical", critical, ""),
        ("warning", warning, ""),
    ];
    let performance = measures.map(|(label, value, unit)| Measure { label, value, unit }).into();
    Verdict { state, summary, performance }
}
