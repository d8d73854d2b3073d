//! `baton trace`.

use baton_model::admin::TraceStep;
use clap::Args;

use crate::arguments::parse_not_blank;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::{Table, moment};

#[derive(Args)]
#[command(after_help = "Example:
  baton queue alter ORDERS trace=basic
  baton put ORDERS anvil --message-id order-17
  baton trace order-17")]
pub struct Trace {
    /// The message's id, as the log or JMS writes it
    #[arg(value_parser = parse_not_blank)]
    message_id: String,
}

impl Trace {
    pub async fn run(self, context: &Context) -> Outcome {
        let id = &self.message_id;
        let steps = context.with_client(async |client| Ok(client.admin().trace(id).await?)).await?;
        if steps.is_empty() {
            return Err(Failure::new(format_args!("no trace of message {id} is remembered"))
                .noting("Trace a queue's messages with `baton queue alter NAME trace=basic`."));
        }
        context.print(&steps, || path(&steps))
    }
}

fn path(steps: &[TraceStep]) -> String {
    let mut table = Table::new(["TIME", "STEP", "QUEUE", ">CONNECTION", "USER", "DETAIL"]);
    for TraceStep { at, step, queue, connection, user, detail } in steps {
        let connection = connection.map_or("-".to_owned(), |id| id.to_string());
        table.row([&moment(*at), step, queue, &connection, user, detail]);
    }
    table.render()
}
