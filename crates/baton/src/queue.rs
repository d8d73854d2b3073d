//! `baton queue`.

use std::fmt::Display;

use baton_client::admin::{Admin, DeleteOptions, HaltStatus, QueueStatus, ResumeAction};
use baton_model::attribute::{CATALOGUE, Order, QueueAttributes, QueueType, Usage};
use baton_model::refusal::Printable;
use clap::{ArgGroup, Subcommand};
use serde_json::json;

use crate::attributes::{Definition, queue_help, settings, shown};
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{Table, counted, elapsed, fields};

#[derive(Subcommand)]
pub enum Queue {
    /// Create a queue, or with * or > in its name an entry that others inherit from
    #[command(after_help = queue_help("create ORDERS max_depth=5000 backout_threshold=3"))]
    Create(Definition<false>),
    /// Change some of a queue's attributes
    #[command(after_help = queue_help("alter ORDERS put=disabled"))]
    Alter(Definition<true>),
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
    /// Go on after a poison message has halted an ordered queue
    #[command(group = ArgGroup::new("action").args(["retry", "dead_letter"]).required(true))]
    #[command(after_help = "`baton queue show` names the message.\n
Example:\n  baton queue resume ORDERS --dead-letter")]
    Resume {
        name: String,
        /// Deliver the message once more
        #[arg(long)]
        retry: bool,
        /// Move the message to the backout or dead-letter queue
        #[arg(long)]
        dead_letter: bool,
        /// With order=group, only this group [default: every one that is halted]
        #[arg(long, value_name = "ID")]
        group: Option<String>,
    },
}

impl Queue {
    pub async fn run(self, context: &Context) -> Outcome {
        context.with_client(async |client| self.ask(&client.admin(), context).await).await
    }

    async fn ask(self, admin: &Admin, context: &Context) -> Outcome {
        match self {
            Self::Create(Definition { name, attributes }) => {
                let queue = admin.queue_create(&name, settings(attributes)?).await?;
                context.print(&queue, || format!("Created queue {}.", Printable(&name)))
            }
            Self::Alter(Definition { name, attributes }) => {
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
            Self::Resume { name, retry, group, .. } => {
                let action = if retry { ResumeAction::Retry } else { ResumeAction::DeadLetter };
                let queue = admin.queue_resume(&name, action, group.as_deref()).await?;
                context.print(&queue, || format!("Resumed queue {}.", Printable(&name)))
            }
        }
    }
}

fn list(queues: &[QueueStatus]) -> String {
    let mut table =
        Table::new(["NAME", "TYPE", ">DEPTH", ">HELD", ">CONSUMERS", ">PRODUCERS", "NOTES"]);
    for queue in queues {
        let attributes = &queue.attributes;
        let far_end = far_end(attributes);
        let notes = [
            (attributes.kind == QueueType::Remote, far_end.as_str()),
            (attributes.usage == Usage::Xmit, "transmission"),
            (attributes.global, "global"),
            (!queue.halts.is_empty(), "halted"),
            (attributes.order == Order::Strict, "strict order"),
            (attributes.order == Order::Group, "group order"),
            (attributes.token, "token"),
            (attributes.exclusive, "exclusive"),
            (queue.temporary, "temporary"),
            (queue.dynamic, "dynamic"),
            (!attributes.put, "put disabled"),
            (!attributes.get, "get disabled"),
            ((1..=queue.depth).contains(&attributes.max_depth), "full"),
        ];
        let notes: Vec<_> = notes.iter().filter(|note| note.0).map(|note| note.1).collect();
        table.row([
            &queue.name,
            &attributes.kind,
            &queue.depth,
            &queue.held,
            &queue.input_handles,
            &queue.output_handles,
            &notes.join(", "),
        ]);
    }
    table.render()
}

/// Where a remote queue leads.
fn far_end(attributes: &QueueAttributes) -> String {
    let managers = attributes.remote_manager.join(" or ");
    let via = attributes.xmit_queue.as_ref().map(|queue| format!(" via {queue}"));
    match (&attributes.remote_name, via.unwrap_or_default()) {
        (Some(name), via) => format!("to {name} on {managers}{via}"),
        (None, via) => format!("alias of queue manager {managers}{via}"),
    }
}

fn show(queue: &QueueStatus) -> String {
    let kind = queue.attributes.kind;
    let values: Vec<_> = (CATALOGUE.iter().filter(|it| it.name != "type" && it.applies_to(kind)))
        .map(|it| (it.name, shown(it.name, &it.value_in(&queue.attributes), &queue.inherited)))
        .collect();
    let holder = queue.holder.map(|connection| format!("connection {connection}"));
    let mut lines: Vec<(&str, &dyn Display)> = vec![
        ("name", &queue.name),
        ("type", &kind),
        ("depth", &queue.depth),
        ("bytes", &queue.bytes),
        ("held", &queue.held),
        ("awaiting_redelivery", &queue.awaiting_redelivery),
        ("uncommitted_puts", &queue.uncommitted_puts),
        ("input_handles", &queue.input_handles),
        ("output_handles", &queue.output_handles),
        ("enqueued", &queue.enqueued),
        ("dequeued", &queue.dequeued),
        ("expired", &queue.removed.expired),
        ("purged", &queue.removed.purged),
        ("dead_lettered", &queue.removed.dead_lettered),
        ("discarded", &queue.removed.discarded),
        ("duplicates", &queue.removed.duplicates),
    ];
    lines.extend(holder.as_ref().map(|holder| ("holder", holder as &dyn Display)));
    lines.push(("", &""));
    lines.extend(values.iter().map(|(name, value)| (*name, value as &dyn Display)));
    match queue.halts.as_slice() {
        [] => fields(&lines),
        all => format!("{}\n\n{}", fields(&lines), halts(all)),
    }
}

fn halts(halts: &[HaltStatus]) -> String {
    let mut table = Table::new(["HALTED", "GROUP", "MESSAGE", ">DELIVERIES", "LAST CONSUMER"]);
    for halt in halts {
        table.row([
            &format!("{} ago", elapsed(halt.age_ms)),
            &halt.group.as_deref().unwrap_or("-"),
            &halt.message_id.clone().unwrap_or_else(|| format!("number {}", halt.sequence)),
            &halt.deliveries,
            &halt.last_consumer,
        ]);
    }
    format!("{}\nGo on with `baton queue resume` and --retry or --dead-letter.", table.render())
}
