//! Figures of the whole queue manager, and of its channels, stores and replicas.

use baton_model::admin::{Figures, GatewayFigures, QueuePurpose, StoreState};
use baton_model::gateway::GatewayState;
use baton_model::replica::{MemberState, MemberStatus};

use super::queues::with_work;
use super::{Measure, Unit, measure};
use crate::scan::Scan;
use crate::words::{counted, percent, quoted, size, span, words};

pub const MEASURES: &[Measure] = &[
    measure("latency", Unit::Time, latency).windowed(),
    measure("unit_age", Unit::Time, unit_age),
    measure("connections", Unit::Count, |figures, scan| {
        connections(figures, scan, figures.status.connections)
    }),
    measure("connections_percent", Unit::Percent, |figures, scan| {
        let share = percent(figures.status.connections, figures.max_connections);
        connections(figures, scan, share.unwrap_or(0))
    }),
    measure("failed_logins", Unit::Count, failed_logins).windowed(),
    measure("refusals", Unit::Count, refusals).windowed(),
    measure("channel_stopped", Unit::Fault, channel_stopped),
    measure("channel_failing", Unit::Fault, channel_failing),
    measure("store_full", Unit::Fault, store_full),
    measure("store_unavailable", Unit::Fault, store_unavailable),
    measure("sync_time", Unit::Time, sync_time).windowed(),
    measure("replica_lag", Unit::Time, replica_lag),
    measure("replica_unreachable", Unit::Fault, replica_unreachable),
    measure("group_trouble", Unit::Fault, group_trouble).local(),
];

fn latency(figures: &Figures, scan: &mut Scan<'_>) {
    let Some(wait) = scan.slowness("", &figures.latency) else { return standstill(figures, scan) };
    scan.judge("", wait, || {
        words(
            format!("A tenth of the messages or more waited over {} for delivery", span(wait)),
            "`baton top` shows the queues with old messages. Add consumers to those.",
        )
    });
}

/// When slow deliveries stop altogether and messages still wait, nothing has recovered.
fn standstill(figures: &Figures, scan: &mut Scan<'_>) {
    let waiting = with_work(figures).filter(|queue| queue.purpose != QueuePurpose::DeadLetter);
    let oldest = waiting.filter_map(|queue| Some((queue.oldest_ms?, &queue.name))).max();
    let Some((age, name)) = oldest.filter(|_| scan.is_firing) else { return };
    scan.judge("", age, || {
        words(
            format!("Nothing is being delivered, and {name} has a message {} old", span(age)),
            "`baton top` shows the queues with old messages. Start their consumers.",
        )
    });
}

fn unit_age(figures: &Figures, scan: &mut Scan<'_>) {
    let Some(unit) = &figures.oldest_unit else { return };
    scan.judge("", unit.age_ms, || {
        let (id, client, age) = (unit.connection, &unit.client_id, span(unit.age_ms));
        words(
            format!("A unit of work has been open for {age}, on connection {id} ({client})"),
            format!("`baton connection stop {id}` backs it out."),
        )
    });
}

fn connections(figures: &Figures, scan: &mut Scan<'_>, value: u64) {
    scan.judge("", value, || {
        let open = counted(figures.status.connections, "open connection");
        let list = "`baton connection list` shows whose they are.";
        match figures.max_connections {
            0 => words(format!("It has {open}"), list),
            max => words(
                format!("It has {open}, and allows {max}"),
                format!(
                    "{list} `baton manager alter max_connections={}` allows more.",
                    max.saturating_mul(2)
                ),
            ),
        }
    });
}

fn failed_logins(figures: &Figures, scan: &mut Scan<'_>) {
    let (count, window) = (scan.rise("", figures.failed_logins), scan.window_ms());
    scan.judge("", count, || {
        words(
            format!("{} failed in the last {}", counted(count, "login"), span(window)),
            "`baton diagnose` names the users and their addresses.",
        )
    });
}

fn refusals(figures: &Figures, scan: &mut Scan<'_>) {
    let window = scan.window_ms();
    for refused in &figures.refusals {
        let number = refused.code.0.to_string();
        let count = scan.rise(&number, refused.count);
        scan.judge(&number, count, || {
            let (refusals, code) = (counted(count, "refusal"), refused.code);
            words(
                format!("{refusals} with {code} in the last {}", span(window)),
                format!("`baton explain {number}` gives the usual causes."),
            )
        });
    }
}

fn describe_gateway(GatewayFigures { family, status }: &GatewayFigures, state: &str) -> String {
    let waiting = counted(status.backlog, "message");
    let cause = status.problem.as_ref().map(|it| format!(": {}", it.cause)).unwrap_or_default();
    format!("The {family} {} is {state}, with {waiting} waiting{cause}", status.name)
}

fn channel_stopped(figures: &Figures, scan: &mut Scan<'_>) {
    for channel in &figures.channels {
        scan.judge(&channel.name, channel.stopped.into(), || {
            words(
                format!("The channel {} is stopped, and lets no client in", channel.name),
                format!("`baton channel start {}` starts it.", quoted(&channel.name)),
            )
        });
    }
    for gateway @ GatewayFigures { family, status } in &figures.gateways {
        scan.judge(&status.name, (status.state == GatewayState::Stopped).into(), || {
            let start = format!("`baton {family} start {}` starts it.", quoted(&status.name));
            words(describe_gateway(gateway, "stopped"), start)
        });
    }
}

fn channel_failing(figures: &Figures, scan: &mut Scan<'_>) {
    for gateway @ GatewayFigures { family, status } in &figures.gateways {
        let is_failing = match status.state {
            GatewayState::Retrying | GatewayState::Connecting => true,
            GatewayState::Running => status.problem.is_some(),
            _ => false,
        };
        scan.judge(&status.name, is_failing.into(), || {
            let state = if status.state == GatewayState::Running { "held up" } else { "down" };
            let name = quoted(&status.name);
            words(
                describe_gateway(gateway, state),
                format!("`baton {family} status {name}` gives the cause and its remedy."),
            )
        });
    }
}

fn store_full(figures: &Figures, scan: &mut Scan<'_>) {
    for store in &figures.stores {
        scan.judge(&store.name, (store.state == StoreState::Full).into(), || {
            let (name, used) = (&store.name, size(store.disk_bytes));
            words(
                format!("The store {name} is full at {used}, and puts are refused with 2056"),
                "Free space on its disk, or drain the deepest queues in `baton queue list`.",
            )
        });
    }
}

fn store_unavailable(figures: &Figures, scan: &mut Scan<'_>) {
    for store in &figures.stores {
        scan.judge(&store.name, (store.state == StoreState::Unavailable).into(), || {
            let (name, cause) = (&store.name, store.trouble.as_deref().unwrap_or("no answer"));
            let held = counted(store.messages, "message");
            words(
                format!("The store {name}, with {held}, is unavailable: {cause}"),
                format!(
                    "Bring it back, and work goes on. See `baton store show {}`.",
                    quoted(name)
                ),
            )
        });
    }
}

fn sync_time(figures: &Figures, scan: &mut Scan<'_>) {
    for store in &figures.stores {
        // A disk that hangs finishes no sync, and so counts none.
        let time = scan.slowness(&store.name, &store.syncs).unwrap_or(0).max(store.writing_ms);
        scan.judge(&store.name, time, || {
            words(
                format!("The store {} takes over {} to sync", store.name, span(time)),
                format!(
                    "Look for other load on the disk in `baton store show {}`.",
                    quoted(&store.name)
                ),
            )
        });
    }
}

fn members(figures: &Figures) -> impl Iterator<Item = (String, &MemberStatus)> {
    let all = figures.group.iter().flat_map(|group| &group.members);
    all.map(|member| (format!("node {}", member.node), member))
}

fn replica_lag(figures: &Figures, scan: &mut Scan<'_>) {
    for (node, member) in members(figures) {
        let lag = member.lag.unwrap_or_default();
        scan.judge(&node, lag.ms, || {
            let (time, messages) = (span(lag.ms), counted(lag.messages, "message"));
            words(
                format!("The replica on {node} is {time} and {messages} behind"),
                "Check its disk and its network. `baton replica status` shows its progress.",
            )
        });
    }
}

fn replica_unreachable(figures: &Figures, scan: &mut Scan<'_>) {
    for (node, member) in members(figures) {
        scan.judge(&node, (member.state == MemberState::Unreachable).into(), || {
            let silence =
                member.silent_ms.map(|ms| format!(" for {}", span(ms))).unwrap_or_default();
            words(
                format!("The replica on {node} at {} has not answered{silence}", member.address),
                format!(
                    "Start it. If it is gone for good, `baton replica remove {}`.",
                    member.node
                ),
            )
        });
    }
}

fn group_trouble(figures: &Figures, scan: &mut Scan<'_>) {
    let Some(group) = &figures.group else { return };
    let trouble =
        group.trouble.as_deref().or(group.active.is_none().then_some("no node is active"));
    scan.judge("", trouble.is_some().into(), || {
        words(
            format!("Node {} of the group: {}", group.node, trouble.unwrap_or("no trouble")),
            "`baton replica status` shows each node. A majority must be up.",
        )
    });
}
