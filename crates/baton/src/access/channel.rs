//! `baton channel`.

use baton_client::admin::{Admin, ChannelStatus, Rule, RuleAction};
use baton_model::refusal::Printable;
use clap::{Args, Subcommand};

use super::{tell, tell_deleted, yes_or_no};
use crate::attributes::{parse_setting, settings};
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{Table, fields};

const HELP: &str = "A client names its channel as the AMQP hostname; any other name means DEFAULT.

Attributes:
  description=TEXT [MQSC: DESCR]
  max_connections=N [default: 0] [MQSC: MAXINST]
      0 is no limit.
  require_tls=true|false [default: false]
  user=NAME [MQSC: MCAUSER]
      Whom its clients act as, unless a rule maps them.
  map_anonymous=true|false [default: false]
      Clients that have not logged in get that user, and are mapped, too.

Example:
  baton channel create PARTNERS require_tls=true max_connections=50 user=partner";

#[derive(Subcommand)]
pub enum Channel {
    /// Create a channel
    #[command(after_help = HELP)]
    Create {
        name: String,
        /// See below
        #[arg(value_name = "ATTRIBUTE=VALUE", value_parser = parse_setting)]
        attributes: Vec<(String, String)>,
    },
    /// Change some of a channel's attributes
    #[command(after_help = HELP)]
    Alter {
        name: String,
        /// See below
        #[arg(value_name = "ATTRIBUTE=VALUE", value_parser = parse_setting, required = true)]
        attributes: Vec<(String, String)>,
    },
    /// Delete a channel, and end its connections
    Delete { name: String },
    /// List channels
    List,
    /// Show a channel's attributes and rules
    Show { name: String },
    /// Let a stopped channel take connections again
    Start { name: String },
    /// End a channel's connections, back out their work, and refuse new ones
    Stop { name: String },
    /// Block or map clients by address, user or certificate; the first rule that matches decides
    #[command(subcommand)]
    Rule(RuleCommand),
}

#[derive(Subcommand)]
pub enum RuleCommand {
    /// Add a rule, which matches the clients that meet all its conditions
    #[command(after_help = "Examples:
  baton channel rule add PARTNERS --map acme --subject 'CN=*,O=Acme'
  baton channel rule add PARTNERS --allow --address 10.0.0.0/8
  baton channel rule add PARTNERS --block")]
    Add {
        channel: String,
        #[command(flatten)]
        action: Action,
        /// An address, or a network such as 10.0.0.0/8
        #[arg(long)]
        address: Option<String>,
        /// The user that logged in; * stands for any text
        #[arg(long, value_name = "PATTERN")]
        user: Option<String>,
        /// The subject of its certificate; * stands for any text
        #[arg(long, value_name = "PATTERN")]
        subject: Option<String>,
        /// The number that it is to have, from 1 [default: the last]
        #[arg(long, value_name = "N")]
        number: Option<usize>,
    },
    /// Remove a rule
    Remove {
        channel: String,
        /// From `baton channel show`
        number: usize,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Action {
    /// Refuse them
    #[arg(long)]
    block: bool,
    /// Spare them the later rules
    #[arg(long)]
    allow: bool,
    /// Have them act as this user
    #[arg(long, value_name = "USER")]
    map: Option<String>,
}

impl Channel {
    pub async fn run(self, context: &Context) -> Outcome {
        context.with_client(async |client| self.ask(&client.admin(), context).await).await
    }

    async fn ask(self, admin: &Admin, context: &Context) -> Outcome {
        let (channel, done) = match self {
            Self::Create { name, attributes } => {
                (admin.channel_create(&name, settings(attributes)?).await?, "Created channel")
            }
            Self::Alter { name, attributes } => {
                (admin.channel_alter(&name, settings(attributes)?).await?, "Altered channel")
            }
            Self::Start { name } => (admin.channel_start(&name).await?, "Started channel"),
            Self::Stop { name } => (admin.channel_stop(&name).await?, "Stopped channel"),
            Self::Rule(RuleCommand::Add { channel, action, address, user, subject, number }) => {
                let unmapped = if action.allow { RuleAction::Allow } else { RuleAction::Block };
                let action = action.map.map_or(unmapped, RuleAction::Map);
                let rule = Rule { action, address, user, subject };
                (admin.channel_rule_add(&channel, rule, number).await?, "Added a rule to channel")
            }
            Self::Rule(RuleCommand::Remove { channel, number }) => {
                (admin.channel_rule_remove(&channel, number).await?, "Removed a rule from channel")
            }
            Self::Delete { name } => {
                admin.channel_delete(&name).await?;
                return tell_deleted(context, "channel", &name);
            }
            Self::List => {
                let channels = admin.channel_list().await?;
                return context.print(&channels, || list(&channels));
            }
            Self::Show { name } => {
                let channel = admin.channel_show(&name).await?;
                return context.print(&channel, || show(&channel));
            }
        };
        tell(context, &channel, done, &channel.name)
    }
}

fn state(status: &ChannelStatus) -> &'static str {
    if status.channel.stopped { "stopped" } else { "running" }
}

fn list(channels: &[ChannelStatus]) -> String {
    let mut table = Table::new(["NAME", "STATE", ">CONNECTIONS", "NEEDS TLS", "USER", ">RULES"]);
    for status @ ChannelStatus { name, connections, channel } in channels {
        let (tls, user) = (yes_or_no(channel.require_tls), channel.user.as_deref());
        table.row([
            name,
            &state(status),
            connections,
            &tls,
            &user.unwrap_or_default(),
            &channel.rules.len(),
        ]);
    }
    table.render()
}

fn show(status @ ChannelStatus { name, connections, channel }: &ChannelStatus) -> String {
    let attributes = fields(&[
        ("name", name),
        ("state", &state(status)),
        ("connections", connections),
        ("description", &channel.description),
        ("max_connections", &channel.max_connections),
        ("require_tls", &channel.require_tls),
        ("user", &channel.user.as_deref().unwrap_or_default()),
        ("map_anonymous", &channel.map_anonymous),
    ]);
    let rules = (1..).zip(&channel.rules);
    rules.fold(attributes, |text, (number, rule)| {
        format!("{text}\nrule {number}: {}", Printable(&rule.to_string()))
    })
}
