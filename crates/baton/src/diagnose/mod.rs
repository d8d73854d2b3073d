//! `baton diagnose`.

mod bundle;
mod configuration;
mod finding;
mod judge;
mod observe;

use std::cmp::Reverse;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use baton_client::admin::Role;
use baton_client::{ReasonCode, Refusal};
use baton_model::refusal::Printable;
use baton_model::shell::quote;
use baton_model::units::parse_duration;
use clap::Args;
use serde::Serialize;
use tokio::time::timeout;

use crate::arguments::parse_interval;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::local::Local;
use crate::nodes::{self, Node, Roll};
use crate::output::counted;
use bundle::Bundle;
use finding::{Finding, Kind, baton};
use judge::Limits;
use observe::Observation;

/// For the looks and the questions after them.
const ANSWER_TIME: Duration = Duration::from_secs(20);
/// The text has no more findings of one kind than this.
const MOST_ALIKE: usize = 5;

#[derive(Args)]
#[command(after_help = "It changes nothing. The exit status is 1 if it finds anything.

Examples:
  baton diagnose
  baton diagnose --config /etc/baton/baton.toml
  baton diagnose --config /etc/baton/baton.toml --bundle support.tar.gz")]
pub struct Diagnose {
    /// Check this file too; its data directory is examined unless another is named
    #[arg(long, env = "BATON_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Write a support archive (.tar.gz), without secrets or message bodies
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// The log whose end goes into the archive [default: the log_file of --config]
    #[arg(long, value_name = "FILE", requires = "bundle")]
    log: Option<PathBuf>,
    /// The time between its two looks
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse_interval)]
    interval: Duration,
    /// How long a message, a unit of work or an XA branch may wait
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_duration)]
    patience: Duration,
    /// How far back refusals and failed logins count
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = parse_duration)]
    since: Duration,
}

#[derive(Default, Serialize)]
struct Diagnosis {
    /// Absent if it did not answer.
    manager: Option<String>,
    findings: Vec<Finding>,
    unexamined: Vec<String>,
}

impl Diagnose {
    pub async fn run(self, context: &Context) -> Outcome {
        let bundle = self.bundle.as_deref().map(Bundle::begin).transpose()?;
        let (config, fault) = self.config.as_deref().map(configuration::check).unwrap_or_default();
        let target = context.target.or_data(config.as_ref().map(|it| it.data.as_path()));
        let context = &Context { target, json: context.json };
        let mut diagnosis = Diagnosis { findings: Vec::from_iter(fault), ..Diagnosis::default() };
        let examined = match self.examine(context, &mut diagnosis).await {
            // What is known of the file, or goes into a bundle, is worth having even so.
            Err(failure) if bundle.is_some() || !diagnosis.findings.is_empty() => {
                diagnosis.unexamined.push(format!("the queue manager: {failure}"));
                None
            }
            examined => examined?,
        };
        diagnosis.findings.sort_by_key(|it| (Reverse(it.severity), it.kind));
        let options = context.target.typed_options();
        diagnosis.findings.iter_mut().for_each(|finding| finding.aim(&options));
        context.print(&diagnosis, || diagnosis.text())?;
        if let Some(mut bundle) = bundle {
            let log = self.log.or_else(|| config?.log.file);
            bundle
                .gather(&diagnosis, examined.as_ref(), self.config.as_deref(), log.as_deref())
                .await;
            bundle.write()?;
        }
        if let Some((node, _)) = &examined {
            let _ = timeout(Duration::from_secs(1), node.client.close()).await;
        }
        match diagnosis.findings.len() as u64 {
            0 if examined.is_some_and(|(node, _)| node.status.role == Role::Active) => Ok(()),
            0 => Err(Failure::new("no active instance was examined")),
            count => Err(Failure::new(counted(count, "finding"))),
        }
    }

    async fn examine(
        &self,
        context: &Context,
        Diagnosis { manager, findings, unexamined }: &mut Diagnosis,
    ) -> Outcome<Option<(Node, Observation)>> {
        let local = context.target.local();
        if let Some(local) = local.as_ref().filter(|it| it.is_stopped()) {
            let summary = "The queue manager is not running.";
            let finding = Finding::critical(Kind::ManagerDown, local.data.display(), summary)
                .because(format_args!("No process has {}.", local.data.display()))
                .remedy("The end of its log says why it stopped.");
            findings.push(self.with_start(finding, Some(local)));
            return Ok(None);
        }
        let Roll { best, absent } = nodes::call(context).await?;
        let is_served = best.as_ref().is_some_and(|node| node.status.role == Role::Active);
        // A standby knows only the administrator.
        let is_news = |it: &&Refusal| !is_served || it.code != ReasonCode::STANDBY_Q_MGR;
        for refusal in absent.iter().filter(is_news) {
            let finding = judge::unreached(refusal).critical_if(!is_served);
            // No network lies between us and a process that announced itself on loopback.
            let is_here = local.is_some() && is_loopback(&refusal.object);
            findings.push(match finding.kind {
                Kind::NetworkBreak if is_here => judge::hung(&refusal.object, &refusal.cause),
                _ => self.with_start(finding, local.as_ref()),
            });
        }
        let Some(node) = best else { return Ok(None) };
        let millis = |time: Duration| time.as_millis() as u64;
        let limits = Limits { patience_ms: millis(self.patience), recent_ms: millis(self.since) };
        let observing = observe::observe(&node.client, self.interval, &limits);
        let seen = match timeout(self.interval + ANSWER_TIME, observing).await {
            Ok(Ok(seen)) => seen,
            Ok(Err(error)) if node.client.is_connected() => {
                unexamined.push(format!("the queue manager: {error}"));
                return Ok(None);
            }
            Ok(Err(error)) => {
                let lost = error.underlying().unwrap_or(&error).refusal().clone();
                findings.push(judge::unreached(&Refusal { object: node.address, ..lost }));
                return Ok(None);
            }
            Err(_) => {
                let cause = format!("it let us in, but gave no figures within {ANSWER_TIME:?}");
                findings.push(judge::hung(&node.address, &cause));
                return Ok(None);
            }
        };
        *manager = Some(node.status.name.clone());
        findings.extend(judge::judge(&seen, &limits));
        unexamined.extend(seen.gaps.iter().cloned());
        if !is_served {
            unexamined.push(format!("queues: {} is a standby; give every address", node.address));
        }
        Ok(Some((node, seen)))
    }

    fn with_start(&self, finding: Finding, local: Option<&Local>) -> Finding {
        let Some(Local { data, name }) = local.filter(|_| finding.kind == Kind::ManagerDown) else {
            return finding;
        };
        if let Some(name) = name {
            return finding.apart_to("start it", format!("strmqm {}", quote(name)));
        }
        let (data, config) =
            (data.to_string_lossy(), self.config.as_ref().map(|it| it.to_string_lossy()));
        let mut options = vec![("data", &*data)];
        options.extend(config.as_deref().map(|file| ("config", file)));
        finding
            .apart_to("start it, with any other flags that it had", baton("serve", &[], &options))
    }
}

fn is_loopback(address: &str) -> bool {
    address.parse().is_ok_and(|address: SocketAddr| address.ip().is_loopback())
}

impl Diagnosis {
    fn text(&self) -> String {
        let mut parts = Vec::new();
        for alike in self.findings.chunk_by(|a, b| (a.severity, a.kind) == (b.severity, b.kind)) {
            parts.extend(alike.iter().take(MOST_ALIKE).map(Finding::to_string));
            if let Some(more @ 1..) = alike.len().checked_sub(MOST_ALIKE) {
                parts.push(format!("And {more} more of that kind, which --json has."));
            }
        }
        if let (Some(manager), []) = (&self.manager, parts.as_slice()) {
            parts.push(format!("{}: no findings.", Printable(manager)));
        }
        parts.extend(self.unexamined.iter().map(|gap| format!("Not examined: {}", Printable(gap))));
        parts.join("\n\n")
    }
}
