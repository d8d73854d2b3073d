//! Units of work and XA branches that have been open too long.

use baton_client::admin::{BranchState, BranchStatus, ConnectionStatus, UnitStatus};

use super::Limits;
use crate::diagnose::finding::{Finding, Kind, baton};
use crate::diagnose::observe::Observation;
use crate::output::{counted, elapsed};

pub fn judge(seen: &Observation, limits: &Limits) -> Vec<Finding> {
    let units =
        seen.connections.iter().filter_map(|it| Some(unit(it, stuck_unit(it, limits)?, seen)));
    let is_in_doubt =
        |it: &&BranchStatus| it.state == BranchState::Prepared && it.age_ms >= limits.patience_ms;
    units.chain(seen.branches.iter().filter(is_in_doubt).map(branch)).collect()
}

pub fn stuck_unit<'a>(connection: &'a ConnectionStatus, limits: &Limits) -> Option<&'a UnitStatus> {
    connection.units_of_work.iter().find(|unit| !unit.idle && unit.age_ms >= limits.patience_ms)
}

fn holding(gets: u64, puts: u64, queues: &[String]) -> String {
    format!(
        "It has {} and {} on {}.",
        counted(gets, "get"),
        counted(puts, "put"),
        queues.join(", ")
    )
}

fn unit(connection: &ConnectionStatus, unit: &UnitStatus, seen: &Observation) -> Finding {
    let ConnectionStatus { id, peer, .. } = connection;
    let blocked = seen.now.queues.iter().filter(|it| it.holder == Some(*id) && it.waiters > 0);
    let blocked = Vec::from_iter(blocked.map(|queue| {
        let others = counted(queue.waiters, "other consumer");
        format!("It has the turn on {}, ahead of {others}.", queue.name)
    }));
    let summary =
        format!("Connection {id} has had a unit of work open for {}.", elapsed(unit.age_ms));
    Finding::warning(Kind::StuckUnit, id, summary)
        .critical_if(!blocked.is_empty())
        .because(format_args!("It is {}, user {}, at {}.", peer.client_id, peer.user, peer.address))
        .because(holding(unit.gets, unit.puts, &unit.queues))
        .because_of(blocked)
        .remedy("Find what that program waits for.")
        .to("end it and back its work out", baton("connection stop", &[&id.to_string()], &[]))
}

fn branch(branch: &BranchStatus) -> Finding {
    let (xid, age) = (branch.xid.to_string(), elapsed(branch.age_ms));
    let settle = |verb: &str| baton(&format!("transaction {verb}"), &[&xid], &[]);
    Finding::warning(Kind::InDoubtBranch, &xid, format!("XA branch {xid} is in doubt."))
        .because(format_args!("{}, user {}, began it {age} ago.", branch.client_id, branch.user))
        .because(holding(branch.gets, branch.puts, &branch.queues))
        .remedy("Start its transaction manager. If that is lost, see how the other branches ended.")
        .to("commit it, if they were committed", settle("commit"))
        .to("roll it back, if they were not", settle("rollback"))
}
