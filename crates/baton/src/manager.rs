//! `baton status` and `baton stop`.

use std::time::Duration;

use baton_client::admin::StopMode;
use baton_model::refusal::Printable;
use baton_model::units::parse_duration;
use clap::Args;
use serde_json::json;

use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{elapsed, fields, word};

pub async fn status(context: &Context) -> Outcome {
    let status = context.with_client(async |client| Ok(client.admin().status().await?)).await?;
    context.print(&status, || {
        fields(&[
            ("name", &status.name),
            ("version", &status.version),
            ("role", &word(status.role)),
            ("state", &word(status.state)),
            ("uptime", &elapsed(status.uptime_ms)),
            ("epoch", &status.epoch),
            ("queues", &status.queues),
            ("messages", &status.messages),
            ("connections", &status.connections),
            ("units_of_work", &status.units_of_work),
            ("disk_full", &status.disk_full),
            ("cache_bytes", &status.cache_bytes),
            ("syncs", &status.syncs),
        ])
    })
}

#[derive(Args)]
#[command(after_help = "Waiting gets end with 2161, and units of work in flight may finish. \
The command returns once the queue manager has gone.

Example:
  baton stop --timeout 10s")]
pub struct Stop {
    /// Back out units of work in flight instead of waiting for them
    #[arg(long, conflicts_with = "timeout")]
    immediate: bool,
    /// Back them out after this long [default: the queue manager's stop timeout]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

impl Stop {
    pub async fn run(self, context: &Context) -> Outcome {
        let mode = match self.timeout {
            Some(time) => StopMode::QuiesceWithin(time),
            None if self.immediate => StopMode::Immediate,
            None => StopMode::Quiesce,
        };
        let stopped = context.with_client(async |client| {
            let name = client.admin().status().await?.name;
            client.admin().stop_and_wait(mode).await?;
            Ok(name)
        });
        let name = stopped.await?;
        let report = json!({ "name": name, "stopped": true });
        context.print(&report, || format!("{} has stopped.", Printable(&name)))
    }
}
