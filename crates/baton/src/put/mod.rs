//! `baton put` and `baton publish`.

mod input;
mod lines;
mod long;
mod outgoing;
mod sender;
mod template;

use baton_client::Destination;
use baton_model::refusal::Printable;
use clap::Args;
use serde_json::json;

use crate::context::Context;
use crate::failure::Outcome;
use crate::output::counted;
pub use input::{Input, read_whole};
use outgoing::Outgoing;
pub use template::{Template, text_or_bytes};

#[derive(Args)]
#[command(after_help = "Messages are persistent, and on disk when the command returns. \
If one is refused, those before it stay, none after it is put, and the error says how many.

Examples:
  baton put ORDERS 'one anvil' 'two rockets'
  baton put SCANS --file page.png
  seq 1000 | baton put NUMBERS --lines
  baton put PAYMENTS 'pay 100' --dedup-id invoice-17 --group customer-4
  baton put ORDERS urgent --priority 9 --ttl 5m -p region=EU -p quantity:int=3")]
pub struct Put {
    /// The queue to put on
    queue: String,
    #[command(flatten)]
    outgoing: Outgoing,
}

impl Put {
    pub async fn run(self, context: &Context) -> Outcome {
        let Self { queue, outgoing } = self;
        let put = outgoing.send(context, Destination::Queue(&queue)).await?;
        context.print(&json!({ "queue": queue, "put": put }), || {
            format!("Put {} on {}.", counted(put, "message"), Printable(&queue))
        })
    }
}

#[derive(Args)]
#[command(after_help = "Each message goes to the subscriptions that match at that moment; with \
none, it is dropped. If one is refused, those before it stay, and the error says how many.

Examples:
  baton publish prices.gold.eur 2410
  tail -f app.log | baton publish logs.app --lines --non-persistent
  baton publish reminders 'stand up' --delay 1h")]
pub struct Publish {
    /// The topic to publish to
    topic: String,
    #[command(flatten)]
    outgoing: Outgoing,
}

impl Publish {
    pub async fn run(self, context: &Context) -> Outcome {
        let Self { topic, outgoing } = self;
        let sent = outgoing.send(context, Destination::Topic(&topic)).await?;
        context.print(&json!({ "topic": topic, "published": sent }), || {
            format!("Published {} to {}.", counted(sent, "message"), Printable(&topic))
        })
    }
}
