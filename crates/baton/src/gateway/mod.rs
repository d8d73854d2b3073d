//! `baton channel`, `baton route` and `baton transport`.

mod channel;
mod help;
mod report;

use baton_client::admin::{Admin, Settings};
use baton_model::gateway::Family;
use baton_model::refusal::Printable;
pub use channel::Channel;
use clap::Subcommand;
use serde_json::json;

use crate::attributes::WithPassword;
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{tell, tell_deleted};

// `help::describe` puts each family's name in place of GATEWAY.
#[derive(Subcommand)]
pub enum Common {
    /// Create a GATEWAY, and start it
    Create(WithPassword<false>),
    /// Change some of a GATEWAY's attributes
    Alter(WithPassword<true>),
    /// Delete a GATEWAY, and end its connections
    Delete {
        name: String,
        /// Discard the messages that it keeps instead of refusing
        #[arg(long)]
        purge: bool,
    },
    /// List GATEWAYs and their states
    List,
    /// Show a GATEWAY's status and attributes
    Show { name: String },
    /// Show a GATEWAY's state, any problem, and its counts
    Status {
        /// [default: list them all]
        name: Option<String>,
    },
    /// Start a GATEWAY that is stopped, or that waits to try again
    Start { name: String },
    /// End a GATEWAY's connections, and keep it stopped until it is started
    Stop { name: String },
}

#[derive(Subcommand)]
#[command(mut_subcommands = help::describe(Family::Route))]
pub enum Route {
    #[command(flatten)]
    Common(Common),
    /// Dial the far end, and ask whether it would take this route
    Ping { name: String },
}

#[derive(Subcommand)]
#[command(mut_subcommands = help::describe(Family::Transport))]
pub enum Transport {
    #[command(flatten)]
    Common(Common),
}

impl Route {
    pub async fn run(self, context: &Context) -> Outcome {
        let asked = context.with_client(async |client| {
            let routes = Gateways { family: Family::Route, admin: &client.admin(), context };
            match self {
                Self::Common(command) => routes.run(command).await,
                Self::Ping { name } => routes.ping(&name).await,
            }
        });
        asked.await
    }
}

impl Transport {
    pub async fn run(self, context: &Context) -> Outcome {
        let (Self::Common(command), family) = (self, Family::Transport);
        let asked = context.with_client(async |client| {
            Gateways { family, admin: &client.admin(), context }.run(command).await
        });
        asked.await
    }
}

struct Gateways<'a> {
    family: Family,
    admin: &'a Admin,
    context: &'a Context,
}

impl Gateways<'_> {
    async fn run(&self, command: Common) -> Outcome {
        let Self { family, admin, context } = *self;
        let (gateway, done) = match command {
            Common::Create(new) => return self.create(new.name(), new.settings()?).await,
            Common::Alter(it) => {
                (admin.gateway_alter(family, it.name(), it.settings()?).await?, "Altered")
            }
            Common::Start { name } => (admin.gateway_start(family, &name).await?, "Started"),
            Common::Stop { name } => (admin.gateway_stop(family, &name).await?, "Stopped"),
            Common::Delete { name, purge } => {
                admin.gateway_delete(family, &name, purge).await?;
                return tell_deleted(context, &family.to_string(), &name);
            }
            Common::List | Common::Status { name: None } => {
                let all = admin.gateway_list(family).await?;
                return context.print(&all, || report::list(&all));
            }
            Common::Show { name } => {
                let gateway = admin.gateway_show(family, &name).await?;
                return context.print(&gateway, || report::show(&gateway));
            }
            Common::Status { name: Some(name) } => {
                let gateway = admin.gateway_show(family, &name).await?;
                return context.print(&gateway, || report::status(&gateway));
            }
        };
        tell(context, &gateway, &format!("{done} {family}"), &gateway.name)
    }

    async fn create(&self, name: &str, settings: Settings) -> Outcome {
        let gateway = self.admin.gateway_create(self.family, name, settings).await?;
        tell(self.context, &gateway, &format!("Created {}", self.family), name)
    }

    async fn ping(&self, name: &str) -> Outcome {
        let ping = self.admin.gateway_ping(self.family, name).await?;
        let (manager, micros) = (&ping.manager, ping.round_trip.as_micros() as u64);
        let report = json!({ "name": name, "manager": manager, "round_trip_us": micros });
        self.context.print(&report, || {
            format!("{} answered in {:.1} ms.", Printable(manager), micros as f64 / 1000.0)
        })
    }
}
