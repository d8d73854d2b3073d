//! `baton replica`.

use std::time::{Duration, Instant};

use baton_client::{ClientBuilder, ErrorKind};
use baton_model::clock::wall_clock;
use baton_model::refusal::Printable;
use baton_model::replica::{Duty, GroupStatus, NodeNumber, Promotion, parse_member};
use baton_model::units::parse_duration;
use clap::Subcommand;
use serde_json::json;

use crate::context::{Context, with_connection};
use crate::failure::{Failure, Outcome};
use crate::output::{Table, counted, elapsed, word};
use crate::status::{Answer, survey};

/// How long no node may be active before a transfer is given up on.
const LONGEST_VACANCY: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub const EXAMPLES: &str = "Examples:
  baton replica status
  baton replica add 4=site-b:7001 --recovery
  baton replica transfer 2
  baton replica promote --url amqp://site-b:5672";

#[derive(Subcommand)]
pub enum Replica {
    /// Show each member's duty, state and lag
    Status,
    /// Add a running node, or change a member's address or duty
    Add {
        /// Its --node, and its replication address
        #[arg(value_name = "N=HOST:PORT", value_parser = parse_member)]
        member: (NodeNumber, String),
        /// As an asynchronous copy for disaster recovery, which has no vote
        #[arg(long)]
        recovery: bool,
    },
    /// Take a node out of the group
    Remove { node: NodeNumber },
    /// Make another node active, losing nothing persistent
    #[command(after_help = "Units of work in flight may finish first. Naming recovery replicas \
switches sites: they become the only voters. The command returns once the new node is active.")]
    Transfer {
        /// The first becomes active [default: the best standby]
        #[arg(value_name = "NODE[,NODE...]", value_delimiter = ',')]
        to: Vec<NodeNumber>,
        /// Back out units of work after this long [default: the queue manager's stop timeout]
        #[arg(long, value_name = "TIME", value_parser = parse_duration)]
        timeout: Option<Duration>,
    },
    /// Write the newest format that every member can, after which none can be downgraded
    Finalize,
    /// Make the node in --url active by itself, after a disaster. It may lack recent messages
    Promote {
        /// Even a voter, or while another node is active
        #[arg(long)]
        force: bool,
    },
    /// Save what only the superseded node in --url has to a file, and resynchronise it
    Rejoin,
}

impl Replica {
    pub async fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Status => {
                let group = survey(context).await?.group?;
                context.print(&group, || show(&group))
            }
            Self::Add { member: (node, address), recovery } => {
                let duty = if recovery { Duty::Recovery } else { Duty::Voter };
                let added = context.with_client(async |client| {
                    Ok(client.admin().replica_add(node, &address, duty).await?)
                });
                context.print(&added.await?, || {
                    format!("Added node {node}. `baton replica status` shows it catching up.")
                })
            }
            Self::Remove { node } => {
                let removed =
                    context.with_client(async |it| Ok(it.admin().replica_remove(node).await?));
                context.print(&removed.await?, || format!("Removed node {node}."))
            }
            Self::Transfer { to, timeout } => {
                let group = transfer(context, &to, timeout).await?;
                context.print(&group, || format!("Node {} is active.", group.node))
            }
            Self::Finalize => {
                let asked =
                    context.with_client(async |it| Ok(it.admin().replica_finalize().await?));
                let group = asked.await?;
                context.print(&group, || format!("The group writes format {}.", group.format))
            }
            Self::Promote { force } => {
                let asked = with_connection(the_node(context, "promote")?, async |client| {
                    Ok(client.admin().replica_promote(force).await?)
                });
                let promotion = asked.await?;
                context.print(&promotion, || promoted(promotion))
            }
            Self::Rejoin => {
                let asked = with_connection(the_node(context, "rejoin")?, async |client| {
                    Ok(client.admin().replica_rejoin().await?)
                });
                let (file, messages) = asked.await?;
                context.print(&json!({ "file": file, "messages": messages }), || {
                    format!(
                        "Saved {} in the backup {} on the node's host. The node is resynchronising.",
                        counted(messages, "unreplicated message"),
                        Printable(&file)
                    )
                })
            }
        }
    }
}

fn the_node(context: &Context, command: &str) -> Outcome<ClientBuilder> {
    context.only_node()?.ok_or_else(|| {
        Failure::usage(format!("`replica {command}` acts on one node; give --url only its address"))
    })
}

/// Gives the group as the new active node sees it.
async fn transfer(
    context: &Context,
    to: &[NodeNumber],
    timeout: Option<Duration>,
) -> Outcome<GroupStatus> {
    let asked = context.with_client(async |client| {
        let Answer { status, group } = Answer::from(client).await?;
        let group = group?;
        if to != [group.node] {
            match client.admin().replica_transfer(to, timeout).await {
                // A node that is deposed meanwhile gives no answer.
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {}
                other => other?,
            }
        }
        Ok((status.epoch, group))
    });
    let (epoch, before) = asked.await?;
    if to == [before.node] {
        return Ok(before);
    }
    let mut last_answer = Instant::now();
    let after = loop {
        let asked = context.with_client(async |client| {
            let Answer { status, group } = Answer::from(client).await?;
            Ok((status.epoch, group?))
        });
        match asked.await {
            Ok((now, group)) if now > epoch => break group,
            Ok(_) => last_answer = Instant::now(),
            Err(failure) if last_answer.elapsed() > LONGEST_VACANCY => {
                return Err(failure.noting("The transfer began, but no node has become active."));
            }
            Err(_) => {}
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    };
    let is_done = if to.is_empty() { after.node != before.node } else { to.contains(&after.node) };
    let node = after.node;
    is_done.then_some(after).ok_or_else(|| {
        Failure::new(format!("the transfer did not succeed: node {node} is active"))
            .noting("See `baton replica status`, and that node's log.")
    })
}

fn promoted(Promotion { generation, heard_at, lag }: Promotion) -> String {
    let now = wall_clock();
    let missing = match heard_at.map(|at| elapsed(now.saturating_sub(at))) {
        Some(ago) => format!(
            "It last heard from an active node {ago} ago, and lacks all that was committed since.\n\
             Even then it was behind by {} and {}.",
            counted(lag.messages, "message"),
            elapsed(lag.ms)
        ),
        None => {
            "It has not heard from an active node since it started, so it cannot tell how much \
                 it lacks."
                .to_owned()
        }
    };
    format!(
        "Promoted the node: it is the only voter of generation {generation}.\n{missing}\n\
         Messages put in that time are missing, and those consumed in it will be delivered again.\n\
         When an old node returns, `baton replica rejoin` saves the messages that only it has."
    )
}

fn show(group: &GroupStatus) -> String {
    let mut table = Table::new([
        ">NODE",
        "DUTY",
        "STATE",
        ">LAG_MESSAGES",
        ">LAG_SECONDS",
        "RELEASE",
        "ADDRESS",
        "CLIENTS",
    ]);
    let or_dash = |value: Option<String>| value.unwrap_or_else(|| "-".to_owned());
    for member in &group.members {
        table.row([
            &member.node,
            &word(member.duty),
            &word(member.state),
            &or_dash(member.lag.map(|lag| lag.messages.to_string())),
            &or_dash(member.lag.map(|lag| format!("{:.1}", lag.ms as f64 / 1000.0))),
            &or_dash(member.release.clone()),
            &member.address,
            &or_dash(member.client_address.clone()),
        ]);
    }
    let GroupStatus { node, term, generation, format, .. } = group;
    let mut text = format!(
        "{}\n\nAs node {node} sees it: term {term}, generation {generation}, format {format}.",
        table.render()
    );
    if group.active.is_none() {
        text += " No node is active.";
    }
    text.extend(group.trouble.iter().map(|cause| format!("\nTrouble: {}", Printable(cause))));
    text
}
