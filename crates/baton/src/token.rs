//! `baton token`.

use std::path::PathBuf;
use std::time::Duration;

use baton_client::Client;
use baton_client::token::{self, Answer, Response, TokenStatus, WorkerState};
use baton_model::refusal::Printable;
use baton_model::units::parse_duration;
use clap::{Subcommand, value_parser};
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::{Table, counted, elapsed};

pub const EXAMPLES: &str = "Examples:
  baton token init TOKEN.Q
  baton consume ORDERS --token TOKEN.Q --exec ./ship.sh    (as many as you like)
  baton token status TOKEN.Q
  baton token send TOKEN.Q pause";

#[derive(Subcommand)]
pub enum Token {
    /// Create or reset a token queue; refused while a worker has it open
    Init {
        #[arg(value_name = "TOKEN.Q")]
        queue: String,
        /// How many tokens, and so how many messages are handled at a time
        #[arg(long, value_name = "N", default_value_t = 1)]
        #[arg(value_parser = value_parser!(u32).range(1..))]
        count: u32,
        /// Application data for each token to carry
        #[arg(long = "data", value_name = "TEXT")]
        token_data: Option<String>,
        /// Act as the owner of this data directory [default: baton-data]
        // It has the id of the global --data, and so stands in for it.
        #[arg(id = "data", long = "data-dir", env = "BATON_DATA", value_name = "DIR")]
        _data_directory: Option<PathBuf>,
    },
    /// Show who holds a token and who waits for one
    Status {
        #[arg(value_name = "TOKEN.Q")]
        queue: String,
    },
    /// Ask every worker for its uptime and message count; fails if any is silent
    Ping {
        #[arg(value_name = "TOKEN.Q")]
        queue: String,
        /// How long to wait for answers
        #[arg(long, value_name = "TIME", default_value = "2s", value_parser = parse_duration)]
        wait: Duration,
    },
    /// Send a word to every worker, which acts on it between messages
    Send {
        #[arg(value_name = "TOKEN.Q")]
        queue: String,
        /// pause, resume, stop, or a word of the application's own
        word: String,
        /// How long to wait for answers
        #[arg(long, value_name = "TIME", default_value = "2s", value_parser = parse_duration)]
        wait: Duration,
    },
}

impl Token {
    pub async fn run(self, context: &Context) -> Outcome {
        context.with_client(async |client| self.ask(client, context).await).await
    }

    async fn ask(self, client: &Client, context: &Context) -> Outcome {
        match self {
            Self::Init { queue, count, token_data, .. } => {
                token::init(client, &queue, count, &token_data.unwrap_or_default()).await?;
                context.print(&json!({ "queue": queue, "tokens": count }), || {
                    format!("{} holds {}.", Printable(&queue), counted(count.into(), "token"))
                })
            }
            Self::Status { queue } => {
                let status = token::status(client, &queue).await?;
                context.print(&status, || describe(&status))
            }
            Self::Ping { queue, wait } => {
                report(&token::ping(client, &queue, wait).await?, wait, context)
            }
            Self::Send { queue, word, wait } => {
                report(&token::send(client, &queue, &word, wait).await?, wait, context)
            }
        }
    }
}

fn state_name(state: WorkerState) -> &'static str {
    match state {
        WorkerState::Holding => "holding",
        WorkerState::HoldingIdle => "holding, idle",
        WorkerState::Waiting => "waiting",
        _ => "away",
    }
}

fn describe(status: &TokenStatus) -> String {
    let tokens = match status.is_token_queue {
        true => counted(status.tokens, "token"),
        false => format!("not a token queue; {}", counted(status.tokens, "message")),
    };
    let workers = counted(status.workers.len() as u64, "worker");
    let summary = format!("{}: {tokens}, {workers}", Printable(&status.queue));
    if status.workers.is_empty() {
        return summary;
    }
    let mut table = Table::new([">CONNECTION", "CLIENT", "ADDRESS", "STATE", ">FOR"]);
    for worker in &status.workers {
        let (peer, state, since) = (&worker.peer, state_name(worker.state), worker.since_ms);
        table.row([&worker.connection, &peer.client_id, &peer.address, &state, &elapsed(since)]);
    }
    format!("{summary}\n\n{}", table.render())
}

fn report(responses: &[Response], wait: Duration, context: &Context) -> Outcome {
    context.print(&responses, || answers(responses))?;
    let silent: Vec<_> = (responses.iter())
        .filter(|response| response.answer == Answer::Silent)
        .map(|Response { worker, .. }| {
            format!("{} (connection {})", worker.peer.client_id, worker.connection)
        })
        .collect();
    if silent.is_empty() {
        return Ok(());
    }
    let failure =
        Failure::new(format_args!("no answer within {wait:?} from {}", silent.join(", ")));
    Err(failure.noting("End a hung worker with `baton connection stop ID`."))
}

fn answers(responses: &[Response]) -> String {
    if responses.is_empty() {
        return "No workers are connected.".to_owned();
    }
    let mut table =
        Table::new([">CONNECTION", "CLIENT", "STATE", ">UPTIME", ">MESSAGES", "ANSWER"]);
    for Response { worker, answer, .. } in responses {
        let (uptime, messages) = match answer {
            Answer::Reached(vitals) => (elapsed(vitals.uptime_ms), vitals.messages.to_string()),
            _ => ("-".to_owned(), "-".to_owned()),
        };
        let answer = match answer {
            Answer::Reached(vitals) if vitals.paused => "ok, paused",
            Answer::Reached(_) => "ok",
            Answer::Silent => "silent",
            _ => "takes no control messages",
        };
        let (client, state) = (&worker.peer.client_id, state_name(worker.state));
        table.row([&worker.connection, client, &state, &uptime, &messages, &answer]);
    }
    table.render()
}
