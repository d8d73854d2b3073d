//! `baton connection`.

use baton_client::admin::{ConnectionStatus, UnitStatus};
use clap::Subcommand;
use serde_json::json;

use crate::context::Context;
use crate::failure::Outcome;
use crate::output::{Table, counted, elapsed};

#[derive(Subcommand)]
pub enum Connection {
    /// List connections: who holds a unit of work, and for how long
    List,
    /// End a connection, back out its work and release its messages
    Stop {
        /// From `baton connection list`
        id: u64,
    },
}

impl Connection {
    pub async fn run(self, context: &Context) -> Outcome {
        let asked = context.with_client(async |client| match self {
            Self::List => {
                let mut connections = client.admin().connection_list().await?;
                connections.retain(|other| other.peer.client_id != client.client_id());
                context.print(&connections, || list(&connections))
            }
            Self::Stop { id } => {
                client.admin().connection_stop(id).await?;
                let report = json!({ "id": id, "stopped": true });
                context.print(&report, || format!("Stopped connection {id}."))
            }
        });
        asked.await
    }
}

fn list(connections: &[ConnectionStatus]) -> String {
    let headings = [
        ">ID",
        "CLIENT",
        "USER",
        "CHANNEL",
        "ADDRESS",
        ">AGE",
        "CONSUMING",
        ">UNACKED",
        "UNIT OF WORK",
    ];
    let mut table = Table::new(headings);
    for connection in connections {
        table.row([
            &connection.id,
            &connection.peer.client_id,
            &connection.peer.user,
            &connection.peer.channel,
            &connection.peer.address,
            &elapsed(connection.age_ms),
            &connection.consuming.join(","),
            &connection.unacknowledged,
            &describe(&connection.units_of_work),
        ]);
    }
    table.render()
}

/// The oldest busy unit is the one that an operator is looking for.
fn describe(units: &[UnitStatus]) -> String {
    let Some(unit) = units.iter().find(|unit| !unit.idle).or(units.first()) else {
        return "-".to_owned();
    };
    let (age, queues) = (elapsed(unit.age_ms), unit.queues.join(","));
    let (gets, puts) = (counted(unit.gets, "get"), counted(unit.puts, "put"));
    let others = if units.len() > 1 { format!(" (+{} more)", units.len() - 1) } else { "".into() };
    match unit.idle {
        true => format!("idle for {age}, with the token of {queues}{others}"),
        false => format!("open for {age}: {gets}, {puts} on {queues}{others}"),
    }
}
