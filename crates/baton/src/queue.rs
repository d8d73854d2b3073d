//! `baton queue`.

use std::fmt::Display;

use baton_client::admin::{Admin, DeleteOptions, QueueStatus, Settings};
use baton_model::QueueAttributes;
use baton_model::attribute::CATALOGUE;
use baton_model::refusal::Printable;
use clap::Subcommand;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::{Table, counted, fields, word};

#[derive(Subcommand)]
pub enum Queue {
    /// Create a queue
    #[command(after_help = attribute_help("create ORDERS max_depth=5000 backout_threshold=3"))]
    Create {
        name: String,
        /// See below
        #[arg(value_name = "ATTRIBUTE=VALUE", value_parser = parse_setting)]
        attributes: Vec<(String, String)>,
    },
    /// Change some of a queue's attributes
    #[command(after_help = attribute_help("alter ORDERS put=disabled"))]
    Alter {
        name: String,
        /// See below
        #[arg(value_name = "ATTRIBUTE=VALUE", value_parser = parse_setting, required = true)]
        attributes: Vec<(String, String)>,
    },
    /// Delete a queue that is empty and not open
    Delete {
        name: String,
        /// Discard its messages instead of refusing
        #[arg(long)]
        purge: bool,
        /// Close its open handles instead of refusing
        #[arg(long)]
        force: bool,
    },
    /// Discard every message that no consumer holds
    Purge { name: String },
    /// List queues and their depths
    #[command(after_help = "Example:\n  baton queue list 'ORDERS.*'")]
    List {
        /// A name, or a prefix followed by *
        pattern: Option<String>,
    },
    /// Show a queue's counts and attributes
    Show { name: String },
}

impl Queue {
    pub async fn run(self, context: &Context) -> Outcome {
        context.with_client(async |client| self.ask(&client.admin(), context).await).await
    }

    async fn ask(self, admin: &Admin, context: &Context) -> Outcome {
        match self {
            Self::Create { name, attributes } => {
                let queue = admin.queue_create(&name, settings(attributes)?).await?;
                context.print(&queue, || format!("Created queue {}.", Printable(&name)))
            }
            Self::Alter { name, attributes } => {
                let queue = admin.queue_alter(&name, settings(attributes)?).await?;
                context.print(&queue, || format!("Altered queue {}.", Printable(&name)))
            }
            Self::Delete { name, purge, force } => {
                admin.queue_delete(&name, DeleteOptions::new().purge(purge).force(force)).await?;
                let report = json!({ "name": name, "deleted": true });
                context.print(&report, || format!("Deleted queue {}.", Printable(&name)))
            }
            Self::Purge { name } => {
                let purged = admin.queue_purge(&name).await?;
                context.print(&json!({ "name": name, "purged": purged }), || {
                    format!("Purged {} from {}.", counted(purged, "message"), Printable(&name))
                })
            }
            Self::List { pattern } => {
                let queues = admin.queue_list(pattern.as_deref()).await?;
                context.print(&queues, || list(&queues))
            }
            Self::Show { name } => {
                let queue = admin.queue_show(&name).await?;
                context.print(&queue, || show(&queue))
            }
        }
    }
}

fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a setting such as max_depth=5000")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn settings(pairs: Vec<(String, String)>) -> Outcome<Settings> {
    let mut settings = Settings::new();
    for (name, value) in pairs {
        if settings.insert(name.clone(), value).is_some() {
            return Err(Failure::usage(format_args!("`{name}` is given twice")));
        }
    }
    Ok(settings)
}

fn attribute_help(example: &str) -> String {
    let defaults = QueueAttributes::default();
    let mut help = "Attributes:\n".to_owned();
    for attribute in CATALOGUE {
        help += &format!("  {}={}", attribute.name, attribute.value);
        let default = attribute.value_in(&defaults);
        if !default.is_empty() {
            help += &format!(" [default: {default}]");
        }
        if let Some(name) = attribute.mqsc_name {
            help += &format!(" [MQSC: {name}]");
        }
        help += &format!("\n      {}\n", attribute.meaning);
    }
    format!("{help}\nExample:\n  baton queue {example}")
}

fn list(queues: &[QueueStatus]) -> String {
    let mut table =
        Table::new(["NAME", "TYPE", ">DEPTH", ">HELD", ">CONSUMERS", ">PRODUCERS", "NOTES"]);
    for queue in queues {
        let attributes = &queue.attributes;
        let notes = [
            (attributes.token, "token"),
            (attributes.exclusive, "exclusive"),
            (queue.temporary, "temporary"),
            (!attributes.put, "put disabled"),
            (!attributes.get, "get disabled"),
            ((1..=queue.depth).contains(&attributes.max_depth), "full"),
        ];
        let notes: Vec<_> = notes.iter().filter(|note| note.0).map(|note| note.1).collect();
        table.row([
            &queue.name,
            &word(attributes.kind),
            &queue.depth,
            &queue.held,
            &queue.input_handles,
            &queue.output_handles,
            &notes.join(", "),
        ]);
    }
    table.render()
}

fn show(queue: &QueueStatus) -> String {
    let values: Vec<_> = CATALOGUE.iter().map(|entry| entry.value_in(&queue.attributes)).collect();
    let mut lines: Vec<(&str, &dyn Display)> = vec![
        ("name", &queue.name),
        ("depth", &queue.depth),
        ("bytes", &queue.bytes),
        ("held", &queue.held),
        ("uncommitted_puts", &queue.uncommitted_puts),
        ("input_handles", &queue.input_handles),
        ("output_handles", &queue.output_handles),
        ("enqueued", &queue.enqueued),
        ("dequeued", &queue.dequeued),
        ("expired", &queue.removed.expired),
        ("purged", &queue.removed.purged),
        ("dead_lettered", &queue.removed.dead_lettered),
        ("", &""),
    ];
    for (attribute, value) in CATALOGUE.iter().zip(&values) {
        lines.push((attribute.name, value));
    }
    fields(&lines)
}
