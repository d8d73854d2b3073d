//! `baton transaction`.

use baton_client::admin::{BranchState, BranchStatus};
use baton_model::admin::Xid;
use clap::Subcommand;
use serde_json::json;

use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{Table, elapsed};

#[derive(Subcommand)]
pub enum Transaction {
    /// List the branches of XA transactions, oldest first
    List,
    /// Commit a prepared branch without waiting for its transaction manager
    Commit(Branch),
    /// Roll a branch back without waiting for its transaction manager
    Rollback(Branch),
    /// Forget a branch that was settled by hand, if its transaction manager never will
    Forget(Branch),
}

#[derive(clap::Args)]
pub struct Branch {
    /// From `baton transaction list`
    #[arg(allow_hyphen_values = true)]
    xid: Xid,
}

impl Transaction {
    pub async fn run(self, context: &Context) -> Outcome {
        let asked = context.with_client(async |client| {
            let admin = client.admin();
            let (xid, key, verb) = match self {
                Self::List => {
                    let branches = admin.transaction_list().await?;
                    return context.print(&branches, || list(&branches));
                }
                Self::Commit(Branch { xid }) => {
                    admin.transaction_commit(&xid).await?;
                    (xid, "committed", "Committed")
                }
                Self::Rollback(Branch { xid }) => {
                    admin.transaction_rollback(&xid).await?;
                    (xid, "rolled_back", "Rolled back")
                }
                Self::Forget(Branch { xid }) => {
                    admin.transaction_forget(&xid).await?;
                    (xid, "forgotten", "Forgot")
                }
            };
            context.print(&json!({ "xid": xid, key: true }), || format!("{verb} branch {xid}."))
        });
        asked.await
    }
}

fn list(branches: &[BranchStatus]) -> String {
    let mut table =
        Table::new(["STATE", ">AGE", "CLIENT", "USER", ">GETS", ">PUTS", "QUEUES", "XID"]);
    for branch in branches {
        let state = match branch.state {
            BranchState::Active => "active",
            BranchState::Prepared => "prepared",
            BranchState::Committed => "committed by hand",
            BranchState::RolledBack => "rolled back by hand",
        };
        table.row([
            &state,
            &elapsed(branch.age_ms),
            &branch.client_id,
            &branch.user,
            &branch.gets,
            &branch.puts,
            &branch.queues.join(","),
            &branch.xid,
        ]);
    }
    table.render()
}
