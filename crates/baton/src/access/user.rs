//! `baton user`.

use baton_client::admin::{Admin, UserStatus};
use clap::Subcommand;

use super::{tell, tell_deleted, yes_or_no};
use crate::attributes::WithPassword;
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{Table, fields};

const HELP: &str = "Attributes:
  description=TEXT
  enabled=true|false [default: true]
      If false, its connections end and it cannot log in, from any source.
  password=TEXT
      Only a salted hash is kept. Empty for none. Other users of this host can see arguments.
  subject=NAME
      That of the client certificate which stands for this user, such as CN=app,O=Acme.

Example:
  baton user create app --password-from app.password
  baton grant connect --user app";

#[derive(Subcommand)]
pub enum User {
    /// Create a user, who has no rights yet
    #[command(after_help = HELP)]
    Create(WithPassword<false>),
    /// Change some of a user's attributes
    #[command(after_help = HELP)]
    Alter(WithPassword<true>),
    /// Delete a user with its grants and memberships, and end its connections
    Delete { name: String },
    /// List the built-in users
    List,
    /// Show a user
    Show { name: String },
}

impl User {
    pub async fn run(self, context: &Context) -> Outcome {
        context.with_client(async |client| self.ask(&client.admin(), context).await).await
    }

    async fn ask(self, admin: &Admin, context: &Context) -> Outcome {
        match self {
            Self::Create(changes) => {
                let user = admin.user_create(changes.name(), changes.settings()?).await?;
                tell(context, &user, "Created user", &user.name)
            }
            Self::Alter(changes) => {
                let user = admin.user_alter(changes.name(), changes.settings()?).await?;
                tell(context, &user, "Altered user", &user.name)
            }
            Self::Delete { name } => {
                admin.user_delete(&name).await?;
                tell_deleted(context, "user", &name)
            }
            Self::List => {
                let users = admin.user_list().await?;
                context.print(&users, || list(&users))
            }
            Self::Show { name } => {
                let user = admin.user_show(&name).await?;
                context.print(&user, || show(&user))
            }
        }
    }
}

fn list(users: &[UserStatus]) -> String {
    let mut table =
        Table::new(["NAME", "ENABLED", "PASSWORD", "SUBJECT", "GROUPS", ">CONNECTIONS"]);
    for user in users {
        table.row([
            &user.name,
            &yes_or_no(user.enabled),
            &yes_or_no(user.has_password),
            &user.subject.as_deref().unwrap_or_default(),
            &user.groups.join(","),
            &user.connections,
        ]);
    }
    table.render()
}

fn show(user: &UserStatus) -> String {
    fields(&[
        ("name", &user.name),
        ("description", &user.description),
        ("enabled", &user.enabled),
        ("has_password", &user.has_password),
        ("subject", &user.subject.as_deref().unwrap_or_default()),
        ("groups", &user.groups.join(",")),
        ("connections", &user.connections),
    ])
}
