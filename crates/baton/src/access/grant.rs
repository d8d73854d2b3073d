//! `baton grant` and `baton revoke`.

use baton_client::admin::{self, Object, Principal, Rights};
use baton_model::refusal::Printable;
use clap::{Args, Subcommand};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::Table;

const HELP: &str = "Rights:
  On the queue manager, with neither --queue nor --topic: connect, view, administer
  On a queue: send, receive, browse, create, view, administer
  On a topic: publish, subscribe, durable, use_durable, create, view, administer

Examples:
  baton grant connect --group traders
  baton grant send,receive --queue 'orders.>' --user app
  baton revoke receive --queue 'orders.>' --user app
  baton grant list";

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(after_help = HELP, disable_help_subcommand = true)]
pub struct Grant {
    #[command(subcommand)]
    list: Option<List>,
    #[command(flatten)]
    terms: Terms,
}

#[derive(Subcommand)]
enum List {
    /// List the grants
    List,
}

#[derive(Args)]
#[command(after_help = HELP)]
pub struct Revoke {
    #[command(flatten)]
    terms: Terms,
}

#[derive(Args)]
struct Terms {
    /// With commas between
    #[arg(required = true)]
    rights: Option<Rights>,
    /// A queue, or a pattern such as 'orders.>'
    #[arg(long, value_name = "NAME", conflicts_with = "topic")]
    queue: Option<String>,
    /// A topic, or a pattern
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// A user from any source, or `anonymous`
    #[arg(long, value_name = "NAME", conflicts_with = "group")]
    user: Option<String>,
    /// A group from any source, or `all` for everyone who has logged in
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
}

impl Terms {
    fn grant(self) -> Outcome<admin::Grant> {
        let to = self.user.map(Principal::User).or(self.group.map(Principal::Group));
        let to =
            to.ok_or_else(|| Failure::usage("say whose rights these are, with --user or --group"))?;
        let on = self.queue.map(Object::Queue).or(self.topic.map(Object::Topic));
        Ok(admin::Grant {
            to,
            on: on.unwrap_or(Object::Manager),
            rights: self.rights.unwrap_or_default(),
        })
    }
}

impl Grant {
    pub async fn run(self, context: &Context) -> Outcome {
        if self.list.is_some() {
            let all = context.with_client(async |client| Ok(client.admin().grant_list().await?));
            let all = all.await?;
            return context.print(&all, || list(&all));
        }
        let asked = self.terms.grant()?;
        let held =
            context.with_client(async |client| Ok(client.admin().grant(asked.clone()).await?));
        context.print(&held.await?, || format!("Granted {}.", Printable(&asked.to_string())))
    }
}

impl Revoke {
    pub async fn run(self, context: &Context) -> Outcome {
        let asked = self.terms.grant()?;
        let left =
            context.with_client(async |client| Ok(client.admin().revoke(asked.clone()).await?));
        let sentence = format!("Revoked {} on {} from {}.", asked.rights, asked.on, asked.to);
        context.print(&left.await?, || Printable(&sentence).to_string())
    }
}

fn list(grants: &[admin::Grant]) -> String {
    let mut table = Table::new(["TO", "ON", "RIGHTS"]);
    for grant in grants {
        table.row([&grant.to, &grant.on, &grant.rights]);
    }
    table.render()
}
