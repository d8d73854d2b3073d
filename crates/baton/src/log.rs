//! `baton log`.

use baton_model::refusal::Printable;
use clap::Subcommand;
use serde_json::json;

use crate::arguments::parse_not_blank;
use crate::context::Context;
use crate::failure::Outcome;

#[derive(Subcommand)]
pub enum Log {
    /// Show the level of the log, or set it until the next start
    #[command(after_help = "With one address, that very instance answers, even a standby.

Examples:
  baton log level
  baton log level debug")]
    Level {
        /// error, warn, info or debug
        #[arg(value_parser = parse_not_blank)]
        level: Option<String>,
    },
}

impl Log {
    pub async fn run(self, context: &Context) -> Outcome {
        let Self::Level { level } = self;
        let asked =
            context.with_node(async |it| Ok(it.admin().log_level(level.as_deref()).await?));
        let level = asked.await?;
        context.print(&json!({ "level": level }), || Printable(&level).to_string())
    }
}
