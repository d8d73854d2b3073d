//! `baton topic`.

use std::fmt::Display;

use baton_client::admin::{Admin, TopicStatus};
use baton_model::refusal::Printable;
use clap::Subcommand;
use serde_json::json;

use crate::attributes::{Definition, settings, shown, topic_help};
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{Table, fields};

#[derive(Subcommand)]
pub enum Topic {
    /// Allow a topic, or with a wildcard all that it matches
    #[command(after_help = topic_help("create 'prices.>' max_depth=1000 expiration=1h"))]
    Create(Definition<false>),
    /// Change some of a topic's attributes
    #[command(after_help = topic_help("alter 'prices.>' trace=basic"))]
    Alter(Definition<true>),
    /// Delete a topic that has no subscriptions
    Delete { name: String },
    /// List the topics that were created or are subscribed to
    List,
    /// Show a topic's attributes
    Show { name: String },
}

impl Topic {
    pub async fn run(self, context: &Context) -> Outcome {
        context.with_client(async |client| self.ask(&client.admin(), context).await).await
    }

    async fn ask(self, admin: &Admin, context: &Context) -> Outcome {
        match self {
            Self::Create(Definition { name, attributes }) => {
                let topic = admin.topic_create(&name, settings(attributes)?).await?;
                context.print(&topic, || format!("Created topic {}.", Printable(&name)))
            }
            Self::Alter(Definition { name, attributes }) => {
                let topic = admin.topic_alter(&name, settings(attributes)?).await?;
                context.print(&topic, || format!("Altered topic {}.", Printable(&name)))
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
            Self::Show { name } => {
                let topic = admin.topic_show(&name).await?;
                context.print(&topic, || show(&topic))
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

fn show(topic: &TopicStatus) -> String {
    let values: Vec<_> = (topic.attributes.iter())
        .map(|(name, value)| (name.as_str(), shown(name, value, &topic.inherited)))
        .collect();
    let mut lines: Vec<(&str, &dyn Display)> = vec![
        ("name", &topic.name),
        ("defined", &topic.defined),
        ("subscriptions", &topic.subscriptions),
        ("", &""),
    ];
    lines.extend(values.iter().map(|(name, value)| (*name, value as &dyn Display)));
    fields(&lines)
}
