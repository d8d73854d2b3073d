//! `baton dlq`.

mod handler;
mod list;
mod resend;
mod sweep;

use std::io::{self, Write};

use baton_client::{Client, DEAD_LETTER_QUEUE, ReasonCode};
use baton_compat::dlq::{Letter, find_reason};
use clap::{Args, Subcommand};

use crate::arguments::{Selection, parse_not_blank};
use crate::context::Context;
use crate::failure::Outcome;

#[derive(Subcommand)]
pub enum Dlq {
    /// Count dead letters by reason and source
    #[command(after_help = "Examples:
  baton dlq list
  baton dlq list ORDERS.BACKOUT --reason 2362")]
    List(Choice),
    /// Put dead letters back where they came from, or were going
    #[command(after_help = "Each letter moves in a unit of work of its own. \
Any that is refused stays, and the exit status is then 1.

Examples:
  baton dlq retry --reason MQRC_Q_FULL
  baton dlq retry --source ORDERS --count 10")]
    Retry(resend::Retry),
    /// Put dead letters on another queue
    #[command(after_help = "Examples:
  baton dlq forward --to ORDERS.REVIEW --source ORDERS
  baton dlq forward --to queue://QM2/ORDERS --reason 2087 --no-header")]
    Forward(resend::Forward),
    /// Handle dead letters by a rules table, as runmqdlq does
    #[command(after_help = "Examples:
  baton dlq run --file rules.txt
  echo 'WAIT(NO)
  REASON(MQRC_Q_FULL) ACTION(RETRY) RETRY(5)
  ACTION(FWD) FWDQ(REALLY.DEAD)' | baton dlq run")]
    Run(handler::Run),
}

impl Dlq {
    pub async fn run(self, context: &Context) -> Outcome {
        match self {
            Self::List(choice) => list::run(&choice, context).await,
            Self::Retry(retry) => retry.run(context).await,
            Self::Forward(forward) => forward.run(context).await,
            Self::Run(run) => run.run(context).await,
        }
    }
}

/// Which letters a command is about.
#[derive(Args)]
pub struct Choice {
    /// The queue that has them [default: the queue manager's dead-letter queues]
    #[arg(value_parser = parse_not_blank)]
    queue: Option<String>,
    /// Only those with this reason code, by number or name; may be repeated
    #[arg(long, value_name = "CODE", value_parser = parse_reason)]
    reason: Vec<ReasonCode>,
    /// Only those from or for this queue, topic or subscription, by name or as the list shows it
    #[arg(long, value_name = "NAME", value_parser = parse_not_blank)]
    source: Option<String>,
    #[command(flatten)]
    selection: Selection,
}

fn parse_reason(text: &str) -> Result<ReasonCode, &'static str> {
    find_reason(text).ok_or("expected a number, or a name that `baton explain` lists")
}

impl Choice {
    async fn queues(&self, client: &Client) -> Outcome<Vec<String>> {
        match &self.queue {
            Some(queue) => Ok(vec![queue.clone()]),
            None => dead_letter_queues(client).await,
        }
    }

    /// A message that is no dead letter has no reason or source to match.
    fn includes(&self, letter: Option<&Letter>) -> bool {
        let Some(letter) = letter else { return self.reason.is_empty() && self.source.is_none() };
        let names = [letter.source.as_str(), letter.destination("").0];
        (self.reason.is_empty() || self.reason.contains(&letter.reason))
            && self.source.as_deref().is_none_or(|source| names.contains(&source))
    }
}

/// The one that the queue manager names, if that exists; then its own, which takes the overflow.
async fn dead_letter_queues(client: &Client) -> Outcome<Vec<String>> {
    let admin = client.admin();
    let named = match admin.manager_show().await {
        Ok(mut settings) => settings.remove("dead_letter_queue"),
        Err(error) if error.reason_code() == ReasonCode::NOT_AUTHORIZED => {
            let cause = "you may not see the queue manager's dead_letter_queue";
            let _ = writeln!(io::stderr(), "baton: warning: {cause}; using {DEAD_LETTER_QUEUE}");
            None
        }
        Err(error) => return Err(error.into()),
    };
    let mut queues = Vec::new();
    if let Some(name) = named.filter(|name| !name.is_empty() && name != DEAD_LETTER_QUEUE) {
        let shown = admin.queue_show(&name).await;
        if !shown.is_err_and(|error| error.reason_code() == ReasonCode::UNKNOWN_OBJECT_NAME) {
            queues.push(name);
        }
    }
    queues.push(DEAD_LETTER_QUEUE.to_owned());
    Ok(queues)
}
