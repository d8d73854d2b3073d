//! `baton manager` and `baton stop`.

use std::fmt::Display;
use std::time::Duration;

use baton_client::admin::StopMode;
use baton_client::{Client, ReasonCode};
use baton_model::refusal::Printable;
use baton_model::units::parse_duration;
use clap::{Args, Subcommand};
use serde_json::json;

use crate::attributes::{manager_help, parse_setting, settings};
use crate::context::{Context, with_connection};
use crate::failure::Outcome;
use crate::output::fields;

#[derive(Subcommand)]
pub enum Manager {
    /// Show the queue manager's attributes
    Show,
    /// Change some of them
    #[command(after_help = manager_help("alter outcome_retention=4h"))]
    Alter {
        /// See below
        #[arg(value_name = "ATTRIBUTE=VALUE", value_parser = parse_setting, required = true)]
        attributes: Vec<(String, String)>,
    },
}

impl Manager {
    pub async fn run(self, context: &Context) -> Outcome {
        let asked = context.with_client(async |client| match self {
            Self::Show => Ok(client.admin().manager_show().await?),
            Self::Alter { attributes } => {
                Ok(client.admin().manager_alter(settings(attributes)?).await?)
            }
        });
        let attributes = asked.await?;
        let lines = attributes.iter().map(|(name, value)| (name.as_str(), value as &dyn Display));
        context.print(&attributes, || fields(&lines.collect::<Vec<_>>()))
    }
}

#[derive(Args)]
#[command(after_help = "Waiting gets end with 2161, and units of work in flight may finish. \
The command returns once the queue manager has gone. With one address it stops that very node, \
even a standby; with several, the active one.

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
        let builder = context.only_node()?.map_or_else(|| context.builder(), Ok)?;
        let stop = async |client: &Client| {
            let name = match client.admin().status().await {
                Err(error) if error.reason_code() == ReasonCode::CONNECTION_BROKEN => {
                    return Ok(Err(error));
                }
                status => status?.name,
            };
            client.admin().stop_and_wait(mode).await?;
            Ok(Ok(name))
        };
        let name = match with_connection(builder.clone(), stop).await? {
            Ok(name) => name,
            // When a whole group is stopped, its last node is just then becoming a standby.
            Err(_) => with_connection(builder, stop).await??,
        };
        let report = json!({ "name": name, "stopped": true });
        context.print(&report, || format!("{} has stopped.", Printable(&name)))
    }
}
