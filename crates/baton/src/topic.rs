//! `baton topic`.

use baton_client::admin::{Admin, TopicStatus};
use baton_model::refusal::Printable;
use clap::Subcommand;
use serde_json::json;

use crate::context::Context;
use crate::failure::Outcome;
use crate::output::Table;

#[derive(Subcommand)]
pub enum Topic {
    /// Allow a topic, or with a wildcard all that it matches
    #[command(after_help = "Example:\n  baton topic create 'prices.>'")]
    Create { name: String },
    /// Delete a topic that has no subscriptions
    Delete { name: String },
    /// List the topics that were created or are subscribed to
    List,
}

impl Topic {
    pub async fn run(self, context: &Context) -> Outcome {
        context.with_client(async |client| self.ask(&client.admin(), context).await).await
    }

    async fn ask(self, admin: &Admin, context: &Context) -> Outcome {
        match self {
            Self::Create { name } => {
                admin.topic_create(&name).await?;
                let report = json!({ "name": name, "created": true });
                context.print(&report, || format!("Created topic {}.", Printable(&name)))
            }
            Self::Delete { name } => {
                admin.topic_delete(&name).await?;
                let report = json!({ "name": name, "deleted": true });
                context.print(&report, || format!("Deleted topic {}.", Printable(&name)))
            }
            Self::List => {
                let topics = admin.topic_list().await?;
                context.print(&topics, || list(&topics))
            }
        }
    }
}

fn list(topics: &[TopicStatus]) -> String {
    let mut table = Table::new(["NAME", "DEFINED", ">SUBSCRIPTIONS"]);
    for topic in topics {
        table.row([&topic.name, &if topic.defined { "yes" } else { "no" }, &topic.subscriptions]);
    }
    table.render()
}
