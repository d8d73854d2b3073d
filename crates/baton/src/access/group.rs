//! `baton group`.

use baton_client::admin::{Admin, GroupMembers};
use clap::Subcommand;

use super::{tell, tell_deleted};
use crate::attributes::{Definition, settings};
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{Table, fields};

const HELP: &str = "Attributes:
  description=TEXT
  members=USER,...
      They may be built-in users or not.
  add=USER,...
  remove=USER,...

Example:
  baton group create traders members=ann,bob
  baton group alter traders add=cho remove=bob";

#[derive(Subcommand)]
pub enum Group {
    /// Create a group
    #[command(after_help = HELP)]
    Create(Definition<false>),
    /// Change a group's members or description
    #[command(after_help = HELP)]
    Alter(Definition<true>),
    /// Delete a group with its grants
    Delete { name: String },
    /// List the built-in groups
    List,
    /// Show a group
    Show { name: String },
}

impl Group {
    pub async fn run(self, context: &Context) -> Outcome {
        context.with_client(async |client| self.ask(&client.admin(), context).await).await
    }

    async fn ask(self, admin: &Admin, context: &Context) -> Outcome {
        match self {
            Self::Create(Definition { name, attributes }) => {
                let group = admin.group_create(&name, settings(attributes)?).await?;
                tell(context, &group, "Created group", &name)
            }
            Self::Alter(Definition { name, attributes }) => {
                let group = admin.group_alter(&name, settings(attributes)?).await?;
                tell(context, &group, "Altered group", &name)
            }
            Self::Delete { name } => {
                admin.group_delete(&name).await?;
                tell_deleted(context, "group", &name)
            }
            Self::List => {
                let groups = admin.group_list().await?;
                context.print(&groups, || list(&groups))
            }
            Self::Show { name } => {
                let group = admin.group_show(&name).await?;
                let (description, members) = (&group.description, &group.members.join(","));
                context.print(&group, || {
                    fields(&[("name", &name), ("description", description), ("members", members)])
                })
            }
        }
    }
}

fn list(groups: &[GroupMembers]) -> String {
    let mut table = Table::new(["NAME", "MEMBERS"]);
    for group in groups {
        table.row([&group.name, &group.members.join(",")]);
    }
    table.render()
}
