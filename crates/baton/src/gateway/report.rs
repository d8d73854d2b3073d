//! A gateway's status as text.

use std::fmt::Display;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use baton_client::Refusal;
use baton_model::clock::wall_clock;
use baton_model::gateway::{GatewayStatus, Reach};

use crate::output::{LATEST_MS, Table, elapsed, fields};

pub fn list(gateways: &[GatewayStatus]) -> String {
    let mut table = Table::new(["NAME", "TYPE", "STATE", ">FOR", "PARTNER", ">BACKLOG", "PROBLEM"]);
    for gateway in gateways {
        table.row([
            &gateway.name,
            &gateway.kind,
            &gateway.state,
            &age(gateway),
            &gateway.partner.as_deref().unwrap_or("-"),
            &gateway.backlog,
            &gateway.problem.as_ref().map(without_remedy).unwrap_or_default(),
        ]);
    }
    table.render()
}

pub fn status(gateway: &GatewayStatus) -> String {
    render(gateway, status_lines(gateway))
}

pub fn show(gateway: &GatewayStatus) -> String {
    let mut lines = status_lines(gateway);
    lines.push(("", String::new()));
    lines.extend(gateway.attributes.iter().map(|(name, value)| (name.as_str(), value.clone())));
    render(gateway, lines)
}

fn render(gateway: &GatewayStatus, lines: Vec<(&str, String)>) -> String {
    let lines: Vec<_> = lines.iter().map(|(name, value)| (*name, value as &dyn Display)).collect();
    match gateway.reaches.as_slice() {
        [] => fields(&lines),
        servers => format!("{}\n\n{}", fields(&lines), reaches(servers)),
    }
}

fn status_lines(gateway: &GatewayStatus) -> Vec<(&str, String)> {
    let since = humantime::format_rfc3339_seconds(since(gateway));
    let problem = gateway.problem.as_ref();
    let lines = [
        ("name", Some(gateway.name.clone())),
        ("type", Some(gateway.kind.to_string())),
        ("state", Some(format!("{} for {}, since {since}", gateway.state, age(gateway)))),
        ("problem", problem.map(without_remedy)),
        ("remedy", problem.map(|it| it.remedy.clone()).filter(|it| !it.is_empty())),
        ("partner", gateway.partner.clone()),
        ("backlog", Some(gateway.backlog.to_string())),
        ("sequence", gateway.sequence.map(|it| it.to_string())),
        ("in_doubt", gateway.in_doubt.map(|it| it.to_string())),
    ];
    let counts = gateway.counts.iter().map(|(name, count)| (name.as_str(), count.to_string()));
    lines.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(counts).collect()
}

/// A row for each interest, and at least one for each server.
fn reaches(servers: &[Reach]) -> String {
    let mut table = Table::new(["REACHES", "PATH", "INTEREST", "DURABLE", "SELECTOR"]);
    for Reach { server, path, interests } in servers {
        let path = if path.is_empty() { "down".to_owned() } else { path.join(" > ") };
        if interests.is_empty() {
            table.row([server, &path, &"-", &"", &""]);
        }
        for interest in interests {
            let durable = if interest.durable { "yes" } else { "no" };
            let selector = interest.selector.as_deref().unwrap_or_default();
            table.row([server, &path, &interest.topic, &durable, &selector]);
        }
    }
    table.render()
}

fn without_remedy(problem: &Refusal) -> String {
    problem.clone().with_remedy("").to_string()
}

fn since(gateway: &GatewayStatus) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(gateway.since.min(LATEST_MS))
}

/// By this host's clock, which may be behind the queue manager's.
fn age(gateway: &GatewayStatus) -> String {
    elapsed(wall_clock().saturating_sub(gateway.since))
}
