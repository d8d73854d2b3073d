//! The objects of `deploy/snmp/BATON-MIB.txt`. A column's place in its list is its number, so new
//! ones go at the end.

use std::mem::take;

use async_snmp::{Oid, Value, VarBind};
use baton_model::admin::{
    Alert, ChannelFigures, Figures, GatewayFigures, HostFigures, QueueFigures, Role, Severity,
    StoreFigures, StoreState,
};
use baton_model::gateway::{Family, GatewayState};
use baton_model::refusal::Printable;

use super::Identity;
use super::table::{Column, Subtree, Table, key};
use crate::notice::{Change, Notice};

const SYSTEM_GROUP: [u32; 7] = [1, 3, 6, 1, 2, 1, 1];
const MAX_TEXT_BYTES: usize = 512;

fn text(text: &str) -> Value {
    // Clients choose some of these, and trap receivers write them to their logs as they come.
    let text = Printable(text).to_string();
    Value::from(&text[..text.floor_char_boundary(MAX_TEXT_BYTES)])
}

fn gauge(value: u64) -> Value {
    Value::Gauge32(value.try_into().unwrap_or(u32::MAX))
}

fn kibibytes(bytes: u64) -> Value {
    gauge(bytes.div_ceil(1024))
}

fn truth(value: bool) -> Value {
    Value::Integer(if value { 1 } else { 2 })
}

fn severity(severity: Severity) -> Value {
    Value::Integer(match severity {
        Severity::Info => 1,
        Severity::Warning => 2,
        _ => 3,
    })
}

struct Whole {
    figures: Figures,
    host: HostFigures,
    identity: Identity,
    firing: u64,
}

/// From `sysDescr` to `sysName`, by which managers recognise a device.
const SYSTEM: &[Column<(Identity, String)>] = &[
    |_| text(concat!("Baton ", env!("CARGO_PKG_VERSION"))),
    |(identity, _)| Value::from(identity.root.clone()),
    |(identity, _)| Value::TimeTicks(identity.uptime()),
    |_| text(""),
    |(_, name)| text(name),
];

const MANAGER: &[Column<Whole>] = &[
    |it| text(&it.figures.status.name),
    |it| text(&it.figures.status.version),
    |it| Value::Integer(if it.figures.status.role == Role::Active { 1 } else { 2 }),
    |it| Value::TimeTicks(it.identity.uptime()),
    |it| gauge(it.figures.status.queues),
    |it| gauge(it.figures.status.messages),
    |it| gauge(it.figures.status.connections),
    |it| gauge(it.figures.status.units_of_work),
    |it| gauge(it.figures.oldest_unit.as_ref().map_or(0, |unit| unit.age_ms / 1000)),
    |it| Value::Counter64(it.figures.enqueued),
    |it| Value::Counter64(it.figures.dequeued),
    |it| Value::Counter64(it.figures.latency.count()),
    |it| Value::Counter64(it.figures.latency.sum_us),
    |it| Value::Counter64(it.figures.refusals.iter().map(|refused| refused.count).sum()),
    |it| Value::Counter64(it.figures.failed_logins),
    |it| Value::Counter64(it.host.cpu_ms.unwrap_or(0)),
    |it| kibibytes(it.host.resident_bytes.unwrap_or(0)),
    |it| gauge(it.host.open_files.unwrap_or(0)),
    |it| gauge(it.host.disk_free_bytes.unwrap_or(0) >> 20),
    |it| {
        let members = it.figures.group.iter().flat_map(|group| &group.members);
        gauge(members.filter_map(|member| member.lag).map(|lag| lag.ms).max().unwrap_or(0))
    },
    |it| gauge(it.firing),
];

const QUEUES: &[Column<QueueFigures>] = &[
    |it| text(&it.name),
    |it| gauge(it.depth),
    |it| gauge(it.max_depth),
    |it| kibibytes(it.bytes),
    |it| gauge(it.oldest_ms.unwrap_or(0) / 1000),
    |it| gauge(it.consumers),
    |it| gauge(it.producers),
    |it| gauge(it.held),
    |it| gauge(it.halts),
    |it| Value::Counter64(it.enqueued),
    |it| Value::Counter64(it.dequeued),
    |it| Value::Counter64(it.backouts),
    |it| Value::Counter64(it.expired),
    |it| Value::Counter64(it.dead_lettered),
];

#[derive(Default)]
struct Channel {
    name: String,
    state: GatewayState,
    connections: u64,
    backlog: u64,
    sent: u64,
    received: u64,
    problem: String,
}

const CHANNELS: &[Column<Channel>] = &[
    |it| text(&it.name),
    |it| {
        Value::Integer(match it.state {
            GatewayState::Connecting => 2,
            GatewayState::Running => 3,
            GatewayState::Retrying => 4,
            GatewayState::Stopped => 5,
            _ => 1,
        })
    },
    |it| gauge(it.connections),
    |it| gauge(it.backlog),
    |it| Value::Counter64(it.sent),
    |it| Value::Counter64(it.received),
    |it| text(&it.problem),
];

fn client_row(channel: ChannelFigures) -> (Vec<u32>, Channel) {
    let ChannelFigures { name, connections, stopped, .. } = channel;
    let state = match (stopped, connections) {
        (true, _) => GatewayState::Stopped,
        (_, 0) => GatewayState::Inactive,
        _ => GatewayState::Running,
    };
    ([vec![1], key(&name)].concat(), Channel { name, state, connections, ..Channel::default() })
}

fn gateway_row(GatewayFigures { family, status }: GatewayFigures) -> (Vec<u32>, Channel) {
    let kind = match family {
        Family::Channel => 2,
        Family::Route => 3,
        _ => 4,
    };
    let count = |name: &str| status.counts.get(name).copied().unwrap_or(0);
    let channel = Channel {
        state: status.state,
        connections: (status.state == GatewayState::Running).into(),
        backlog: status.backlog,
        sent: count("sent"),
        received: count("received"),
        problem: status.problem.map(|refusal| refusal.cause).unwrap_or_default(),
        name: status.name,
    };
    ([vec![kind], key(&channel.name)].concat(), channel)
}

const STORES: &[Column<StoreFigures>] = &[
    |it| text(&it.name),
    |it| {
        Value::Integer(match it.state {
            StoreState::Ready => 1,
            StoreState::Full => 2,
            _ => 3,
        })
    },
    |it| gauge(it.messages),
    |it| kibibytes(it.bytes),
    |it| kibibytes(it.disk_bytes),
    |it| Value::Counter64(it.syncs.count()),
    |it| Value::Counter64(it.syncs.sum_us),
];

/// Each with its age in seconds.
const ALERTS: &[Column<(Alert, u64)>] = &[
    |(it, _)| text(&it.rule),
    |(it, _)| text(&it.object),
    |(it, _)| severity(it.severity),
    |(it, _)| text(&it.summary),
    |(it, _)| text(&it.remedy),
    |(_, age)| gauge(*age),
    |(it, _)| truth(it.acknowledged_by.is_some()),
    |(it, _)| truth(it.escalated),
    |(it, _)| truth(it.silenced_until.is_some()),
];

/// In the order of their OIDs. Without figures there is nothing to tell.
pub fn tree(
    identity: &Identity,
    figures: Option<Figures>,
    mut alerts: Vec<Alert>,
) -> Vec<Box<dyn Subtree>> {
    let Some(mut figures) = figures else { return Vec::new() };
    let under = |arcs: &[u32]| [identity.root.arcs(), arcs].concat();
    alerts.retain(|alert| !alert.pending);
    let (firing, now) = (alerts.len() as u64, figures.at);
    let alerts = alerts.into_iter().map(|alert| {
        let age = now.saturating_sub(alert.since) / 1000;
        ([key(&alert.rule), key(&alert.object)].concat(), (alert, age))
    });
    let queues = take(&mut figures.queues).into_iter().map(|queue| (key(&queue.name), queue));
    let stores = take(&mut figures.stores).into_iter().map(|store| (key(&store.name), store));
    let clients = take(&mut figures.channels).into_iter().map(client_row);
    let channels = clients.chain(take(&mut figures.gateways).into_iter().map(gateway_row));
    let system = (identity.clone(), figures.status.name.clone());
    let host = figures.host.take().unwrap_or_default();
    let whole = Whole { figures, host, identity: identity.clone(), firing };
    vec![
        Table::boxed(SYSTEM_GROUP.to_vec(), 1, SYSTEM, [(vec![0], system)]),
        Table::boxed(under(&[1, 1]), 1, MANAGER, [(vec![0], whole)]),
        Table::boxed(under(&[1, 2, 1]), 2, QUEUES, queues),
        Table::boxed(under(&[1, 3, 1]), 3, CHANNELS, channels),
        Table::boxed(under(&[1, 4, 1]), 2, STORES, stores),
        Table::boxed(under(&[1, 5, 1]), 3, ALERTS, alerts),
    ]
}

/// Which notification it is, and its values. Those of one alert are of the group's first.
pub fn notification(root: &Oid, notice: &Notice) -> (Oid, Vec<VarBind>) {
    let kind = match notice.state {
        Change::Firing => 1,
        Change::Escalated => 2,
        Change::Resolved => 3,
    };
    let first = &notice.alerts[0];
    let values = [
        text(&notice.manager),
        text(&notice.rule),
        severity(notice.severity),
        gauge(notice.count as u64),
        text(&first.object),
        text(&first.summary),
        text(&first.remedy),
    ];
    let bind = |(value, number)| VarBind::new(root.child(2).child(number).child(0), value);
    (root.child(0).child(kind), values.into_iter().zip(1..).map(bind).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_one_bounded_line() {
        assert_eq!(text("eve\nforged"), Value::from(r"eve\nforged"));
        assert_eq!(text(&"€".repeat(200)), Value::from("€".repeat(170).as_str()));
    }
}
