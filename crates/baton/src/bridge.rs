//! `baton bridge`.

use baton_client::admin::{Admin, BridgeStatus};
use baton_model::refusal::Printable;
use clap::{Args, Subcommand};
use serde_json::json;

use crate::arguments::Selection;
use crate::context::Context;
use crate::failure::Outcome;
use crate::output::Table;

#[derive(Subcommand)]
pub enum Bridge {
    /// Copy what is put on one destination to another, in the producer's unit of work
    #[command(after_help = "Example:
  baton bridge create 'topic:orders.>' queue:AUDIT --selector 'amount > 1000'")]
    Create {
        #[command(flatten)]
        ends: Ends,
        #[command(flatten)]
        selection: Selection,
    },
    /// Delete a bridge
    Delete(Ends),
    /// List bridges
    List,
}

#[derive(Args)]
pub struct Ends {
    /// queue:NAME or topic:NAME, which may have wildcards
    source: String,
    /// queue:NAME or topic:NAME
    target: String,
}

impl Bridge {
    pub async fn run(self, context: &Context) -> Outcome {
        context.with_client(async |client| self.ask(&client.admin(), context).await).await
    }

    async fn ask(self, admin: &Admin, context: &Context) -> Outcome {
        match self {
            Self::Create { ends: Ends { source, target }, selection } => {
                let selector = Some(selection.text()).filter(|text| !text.is_empty());
                admin.bridge_create(&source, &target, selector).await?;
                let report = json!({ "source": source, "target": target, "selector": selector });
                context.print(&report, || sentence("Created", &source, &target))
            }
            Self::Delete(Ends { source, target }) => {
                admin.bridge_delete(&source, &target).await?;
                let report = json!({ "source": source, "target": target, "deleted": true });
                context.print(&report, || sentence("Deleted", &source, &target))
            }
            Self::List => {
                let bridges = admin.bridge_list().await?;
                context.print(&bridges, || list(&bridges))
            }
        }
    }
}

fn sentence(verb: &str, source: &str, target: &str) -> String {
    format!("{verb} the bridge from {} to {}.", Printable(source), Printable(target))
}

fn list(bridges: &[BridgeStatus]) -> String {
    let mut table = Table::new(["SOURCE", "TARGET", "SELECTOR"]);
    for bridge in bridges {
        table.row([
            &bridge.source,
            &bridge.target,
            &bridge.selector.as_deref().unwrap_or_default(),
        ]);
    }
    table.render()
}
