//! `baton subscription`.

use baton_client::admin::{Admin, SubscriptionStatus};
use baton_model::admin::AdminRequest;
use baton_model::refusal::Printable;
use clap::Subcommand;
use serde_json::json;

use crate::arguments::Selection;
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{Table, tell};

#[derive(Subcommand)]
pub enum Subscription {
    /// Make a durable subscription, which collects messages before its first consumer comes
    #[command(
        after_help = "Example:\n  baton subscription create audit 'orders.>' --client-id books"
    )]
    Create {
        name: String,
        topic: String,
        /// Whose it is; only a shared one may be nobody's
        #[arg(long, value_name = "ID", required_unless_present = "shared")]
        client_id: Option<String>,
        /// Several consumers may divide its messages
        #[arg(long)]
        shared: bool,
        /// Leave out what its own client publishes
        #[arg(long, requires = "client_id")]
        no_local: bool,
        #[command(flatten)]
        selection: Selection,
    },
    /// List subscriptions and their depths
    List,
    /// Delete a durable subscription that has no consumer, with its messages
    #[command(after_help = "Example:\n  baton subscription delete audit --client-id books")]
    Delete {
        name: String,
        /// The client id that `baton subscription list` shows for it, if any
        #[arg(long, value_name = "ID")]
        client_id: Option<String>,
    },
}

impl Subscription {
    pub async fn run(self, context: &Context) -> Outcome {
        context.with_client(async |client| self.ask(&client.admin(), context).await).await
    }

    async fn ask(self, admin: &Admin, context: &Context) -> Outcome {
        match self {
            Self::Create { name, topic, client_id, shared, no_local, selection } => {
                let report = json!({ "name": name, "client_id": client_id, "topic": topic });
                let selector = Some(selection.text().to_owned()).filter(|text| !text.is_empty());
                let request = AdminRequest::SubscriptionCreate {
                    name: name.clone(),
                    client_id,
                    topic,
                    selector,
                    no_local,
                    shared,
                };
                admin.request(&request).await?;
                tell(context, &report, "Created subscription", &name)
            }
            Self::List => {
                let subscriptions = admin.subscription_list().await?;
                context.print(&subscriptions, || list(&subscriptions))
            }
            Self::Delete { name, client_id } => {
                admin.subscription_delete(&name, client_id.as_deref()).await?;
                let report = json!({ "name": name, "client_id": client_id, "deleted": true });
                context.print(&report, || format!("Deleted subscription {}.", Printable(&name)))
            }
        }
    }
}

fn list(subscriptions: &[SubscriptionStatus]) -> String {
    let headings = ["TOPIC", "NAME", "CLIENT", "KIND", ">DEPTH", ">CONSUMERS", "QUEUE", "SELECTOR"];
    let mut table = Table::new(headings);
    for subscription in subscriptions {
        table.row([
            &subscription.topic,
            &subscription.name.as_deref().unwrap_or("-"),
            &subscription.client_id.as_deref().unwrap_or("-"),
            &kind(subscription),
            &subscription.depth,
            &subscription.consumers,
            &subscription.queue,
            &subscription.selector.as_deref().unwrap_or_default(),
        ]);
    }
    table.render()
}

fn kind(subscription: &SubscriptionStatus) -> String {
    let kind = match (subscription.shared, subscription.durable) {
        (false, false) => "plain",
        (false, true) => "durable",
        (true, false) => "shared",
        (true, true) => "shared durable",
    };
    let tolerance = if subscription.fault_tolerant { ", fault-tolerant" } else { "" };
    format!("{kind}{tolerance}{}", if subscription.no_local { ", no-local" } else { "" })
}
