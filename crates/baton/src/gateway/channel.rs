//! `baton channel`, which serves client channels and gateways alike.

use baton_client::ReasonCode;
use baton_client::admin::Settings;
use baton_model::gateway::{Family, GatewayAttributes, Resolution, is_type};
use clap::{Subcommand, ValueEnum};
use serde_json::json;

use super::{Common, Gateways, help, report};
use crate::access::{ClientChannel, RuleCommand};
use crate::arguments::parse_count;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output::{tell, tell_deleted};

#[derive(Subcommand)]
#[command(mut_subcommands = help::describe(Family::Channel))]
pub enum Channel {
    #[command(flatten)]
    Common(Common),
    /// Have a sender dial its receiver, and ask whether it would be taken
    Ping { name: String },
    /// Have a sender or receiver accept a partner that was restored or replaced
    #[command(after_help = "A sender tells its receiver, so one reset at the sender is enough.")]
    Reset {
        name: String,
        /// The number of its next message [default: 1]
        #[arg(long, value_name = "N", value_parser = parse_count)]
        sequence: Option<u64>,
    },
    /// Settle what a stopped sender has in doubt, if it will never reach its receiver again
    #[command(after_help = "A sender that reaches its receiver settles this by itself. A wrong \
commit loses messages, and a wrong backout repeats them: first compare `sequence` in `baton \
channel status` at both ends.")]
    Resolve { name: String, action: Action },
    /// Block or map a client channel's clients; the first rule that matches decides
    #[command(subcommand)]
    Rule(RuleCommand),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Action {
    /// They arrived: remove them
    Commit,
    /// They did not: keep them to be sent
    Backout,
}

impl Channel {
    pub async fn run(self, context: &Context) -> Outcome {
        let asked = context.with_client(async |client| {
            self.ask(&Gateways { family: Family::Channel, admin: &client.admin(), context }).await
        });
        asked.await
    }

    async fn ask(self, channels: &Gateways<'_>) -> Outcome {
        let Gateways { admin, context, .. } = *channels;
        match self {
            Self::Common(command) => channels.run_on_either(command).await,
            Self::Rule(command) => command.ask(admin, context).await,
            Self::Ping { name } => {
                channels.refuse_client(&name, "pinged").await?;
                channels.ping(&name).await
            }
            Self::Reset { name, sequence } => {
                channels.refuse_client(&name, "reset").await?;
                tell(context, &admin.channel_reset(&name, sequence).await?, "Reset channel", &name)
            }
            Self::Resolve { name, action } => {
                channels.refuse_client(&name, "resolved").await?;
                let action = match action {
                    Action::Commit => Resolution::Commit,
                    Action::Backout => Resolution::Backout,
                };
                let channel = admin.channel_resolve(&name, action).await?;
                tell(context, &channel, "Resolved channel", &name)
            }
        }
    }
}

impl Gateways<'_> {
    async fn run_on_either(&self, command: Common) -> Outcome {
        let Self { admin, context, .. } = *self;
        let (channel, done) = match command {
            Common::List | Common::Status { name: None } => return self.list_both().await,
            Common::Create(new) => {
                let settings = new.settings()?;
                let Some(own) = for_clients(&settings) else {
                    return self.create(new.name(), settings).await;
                };
                (admin.channel_create(new.name(), own).await.map_err(hint_at_type)?, "Created")
            }
            Common::Alter(it) if self.is_client(it.name()).await => {
                let settings = for_clients(&it.settings()?).ok_or_else(|| {
                    Failure::new("a channel's type cannot change. Delete it, and create it again.")
                })?;
                (admin.channel_alter(it.name(), settings).await?, "Altered")
            }
            Common::Start { name } if self.is_client(&name).await => {
                (admin.channel_start(&name).await?, "Started")
            }
            Common::Stop { name } if self.is_client(&name).await => {
                (admin.channel_stop(&name).await?, "Stopped")
            }
            Common::Delete { name, .. } if self.is_client(&name).await => {
                admin.channel_delete(&name).await?;
                return tell_deleted(context, "channel", &name);
            }
            Common::Show { name } | Common::Status { name: Some(name) }
                if self.is_client(&name).await =>
            {
                let channel = ClientChannel::from(admin.channel_show(&name).await?);
                return context.print(&channel, || channel.show());
            }
            command => return self.run(command).await,
        };
        ClientChannel::from(channel).tell(context, &format!("{done} channel"))
    }

    async fn list_both(&self) -> Outcome {
        let clients = self.admin.channel_list().await?.into_iter().map(ClientChannel::from);
        let clients: Vec<_> = clients.collect();
        let gateways = self.admin.gateway_list(self.family).await?;
        let mut all: Vec<_> = clients.iter().map(|it| json!(it)).collect();
        all.extend(gateways.iter().map(|it| json!(it)));
        all.sort_by(|one, other| one["name"].as_str().cmp(&other["name"].as_str()));
        self.context.print(&all, || match gateways.is_empty() {
            true => ClientChannel::list(&clients),
            false => format!("{}\n\n{}", ClientChannel::list(&clients), report::list(&gateways)),
        })
    }

    /// If it may not even be shown, the command itself fails too, and names the right it needs.
    async fn is_client(&self, name: &str) -> bool {
        self.admin.channel_show(name).await.is_ok()
    }

    async fn refuse_client(&self, name: &str, done: &str) -> Outcome {
        match self.is_client(name).await {
            true => Err(Failure::new(format!("{name} is a client channel, which is never {done}"))),
            false => Ok(()),
        }
    }
}

/// The settings without their type, unless that is a gateway's.
fn for_clients(settings: &Settings) -> Option<Settings> {
    let mut own = settings.clone();
    own.retain(|name, _| !is_type(name));
    let kind = GatewayAttributes::type_in(settings).unwrap_or("client");
    ["client", "svrconn"].iter().any(|it| kind.eq_ignore_ascii_case(it)).then_some(own)
}

fn hint_at_type(error: baton_client::Error) -> Failure {
    match error.reason_code() {
        ReasonCode::OPTIONS_ERROR => Failure::from(error)
            .noting("It is a client channel unless it has type=sender, receiver or multicast."),
        _ => error.into(),
    }
}
