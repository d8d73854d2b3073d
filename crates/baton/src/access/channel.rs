//! Client channels in `baton channel`.

use baton_client::admin::Admin;
use baton_model::access::{ChannelStatus, Rule, RuleAction};
use baton_model::refusal::Printable;
use clap::{Args, Subcommand};
use serde::Serialize;

use super::{tell, yes_or_no};
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{Table, fields};

pub const CLIENT_CHANNEL_HELP: &str =
    "type=client, the default, is an entry point that clients name \
as the AMQP hostname; any other name means DEFAULT:
  description=TEXT [MQSC: DESCR]
  max_connections=N [default: 0] [MQSC: MAXINST]
      0 is no limit.
  require_tls=true|false [default: false]
  user=NAME [MQSC: MCAUSER]
      Whom its clients act as, unless a rule maps them.
  map_anonymous=true|false [default: false]
      Clients that have not logged in get that user, and are mapped, too.";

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

impl RuleCommand {
    pub async fn ask(self, admin: &Admin, context: &Context) -> Outcome {
        let (channel, done) = match self {
            Self::Add { channel, action, address, user, subject, number } => {
                let unmapped = if action.allow { RuleAction::Allow } else { RuleAction::Block };
                let action = action.map.map_or(unmapped, RuleAction::Map);
                let rule = Rule { action, address, user, subject };
                (admin.channel_rule_add(&channel, rule, number).await?, "Added a rule to channel")
            }
            Self::Remove { channel, number } => {
                (admin.channel_rule_remove(&channel, number).await?, "Removed a rule from channel")
            }
        };
        ClientChannel::from(channel).tell(context, done)
    }
}

/// It has a type and a state, as the other channels do.
#[derive(Serialize)]
#[serde(tag = "type", rename = "client")]
pub struct ClientChannel {
    state: &'static str,
    #[serde(flatten)]
    status: ChannelStatus,
}

impl From<ChannelStatus> for ClientChannel {
    fn from(status: ChannelStatus) -> Self {
        Self { state: if status.channel.stopped { "stopped" } else { "running" }, status }
    }
}

impl ClientChannel {
    pub fn tell(&self, context: &Context, done: &str) -> Outcome {
        tell(context, self, done, &self.status.name)
    }

    pub fn list(channels: &[Self]) -> String {
        let mut table =
            Table::new(["NAME", "TYPE", "STATE", ">CONNECTIONS", "NEEDS TLS", "USER", ">RULES"]);
        for Self { state, status: ChannelStatus { name, connections, channel } } in channels {
            let (tls, user) = (yes_or_no(channel.require_tls), channel.user.as_deref());
            let (user, rules) = (user.unwrap_or_default(), channel.rules.len());
            table.row([name, &"client", state, connections, &tls, &user, &rules]);
        }
        table.render()
    }

    pub fn show(&self) -> String {
        let ChannelStatus { name, connections, channel } = &self.status;
        let attributes = fields(&[
            ("name", name),
            ("type", &"client"),
            ("state", &self.state),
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
}
