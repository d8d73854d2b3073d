//! `baton move`.

use baton_client::{Error, ErrorKind, MoveOptions};
use baton_model::refusal::Printable;
use clap::Args;
use serde_json::json;

use crate::arguments::{Selection, parse_count};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::counted;
use crate::progress::Progress;

#[derive(Args)]
#[command(after_help = "The messages move in order, in one unit of work, which takes up to 50,000.

Examples:
  baton move ORDERS.FAILED ORDERS
  baton move SYSTEM.DEAD.LETTER.QUEUE ORDERS --selector \"BATON_DLQ_SOURCE = 'ORDERS'\"")]
pub struct Move {
    /// The queue to take from
    from: String,
    /// The queue to put on
    to: String,
    #[command(flatten)]
    selection: Selection,
    /// Move only the first N messages
    #[arg(long, short = 'n', value_name = "N", value_parser = parse_count)]
    count: Option<u64>,
}

impl Move {
    pub async fn run(self, context: &Context) -> Outcome {
        let Self { from, to, selection, count } = self;
        let progress = Progress::new("Moving");
        let options = MoveOptions::new()
            .selector(selection.text())
            .limit(count.unwrap_or(u64::MAX))
            .on_progress(move |done, length| {
                progress.show(done.min(length.unwrap_or(done)), length)
            });
        let moving = context.with_reconnecting_client(async |client| {
            client.move_messages(&from, &to, options).await.map_err(account)
        });
        let moved = moving.await?;
        context.print(&json!({ "from": from, "to": to, "moved": moved }), || {
            let messages = counted(moved, "message");
            format!("Moved {messages} from {} to {}.", Printable(&from), Printable(&to))
        })
    }
}

fn account(error: Error) -> Failure {
    let state = match error.kind() {
        ErrorKind::OutcomeUnknown => "Either all or none were moved.",
        _ => "Nothing was moved.",
    };
    Failure::from(error).noting(state)
}
