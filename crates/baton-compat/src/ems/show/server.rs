//! `show server`, `state`, `config` and `transactions`.

use baton_model::address::Kind;
use baton_model::admin::{AdminReply, AdminRequest, BranchState, EntryKind, Role, Status};
use baton_model::attribute::META_STORE;
use baton_model::refusal::Printable;

use super::clients::{all_connections, is_admin, queues_under, subscriptions};
use super::destinations::queues;
use super::layout::{fields, padded, size, table, uptime};
use crate::ems::define::{Answer, Destination, SERVER_EXTRAS, SWITCHES, kept};
use crate::{Manager, ask};

fn status(manager: &mut dyn Manager) -> Answer<Status> {
    ask!(manager, AdminRequest::Status, AdminReply::Status(it) => it)
}

fn role(status: &Status) -> String {
    if status.role == Role::Active { "active" } else { "standby" }.to_owned()
}

pub fn state(manager: &mut dyn Manager) -> Answer<String> {
    let status = status(manager)?;
    Ok(fields(26, [("Server", status.name.clone()), ("State", role(&status))]))
}

/// The lines of EMS's that the queue manager has figures for.
pub fn server(manager: &mut dyn Manager) -> Answer<String> {
    let (status, queues, connections) =
        (status(manager)?, queues(manager)?, all_connections(manager)?);
    let (topics, subscriptions) =
        (Destination::all(manager, Kind::Topic)?, subscriptions(manager)?);
    let backlogs = queues_under(manager, "$sub.")?;
    let stores = ask!(manager, AdminRequest::StoreList, AdminReply::Stores(all) => all)?;
    let holders = || queues.iter().chain(backlogs.values());
    let storage = |mode: &str| {
        let own = stores.iter().filter(|it| it.name != META_STORE);
        let in_mode = own.filter(|it| it.attributes.get("mode").is_some_and(|it| it == mode));
        size(in_mode.map(|it| it.disk_bytes).sum())
    };
    let admins = connections.iter().filter(|it| is_admin(it)).count();
    let dynamic_topics = topics.iter().filter(|it| !it.is_static).count();
    let dynamic_queues = queues.iter().filter(|it| it.dynamic).count();
    let temporary_queues = queues.iter().filter(|it| it.temporary).count();
    let lines = [
        ("Server", format!("{} (version: {} Baton)", status.name, status.version)),
        ("State", role(&status)),
        ("Topics", format!("{} ({dynamic_topics} dynamic)", topics.len())),
        (
            "Queues",
            format!("{} ({dynamic_queues} dynamic, {temporary_queues} temporary)", queues.len()),
        ),
        ("Client Connections", (connections.len() - admins).to_string()),
        ("Admin Connections", admins.to_string()),
        ("Consumers", holders().map(|it| it.input_handles).sum::<u64>().to_string()),
        ("Durables", subscriptions.iter().filter(|it| it.durable).count().to_string()),
        ("Pending Messages", holders().map(|it| it.depth).sum::<u64>().to_string()),
        ("Pending Message Size", size(holders().map(|it| it.bytes).sum())),
        ("Message Memory Usage", size(status.cache_bytes)),
        ("Synchronous Storage", storage("sync")),
        ("Asynchronous Storage", storage("async")),
        ("Uptime", uptime(status.uptime_ms)),
    ];
    Ok(fields(26, lines))
}

pub fn config(manager: &mut dyn Manager) -> Answer<String> {
    let mut real = ask!(manager, AdminRequest::ManagerShow, AdminReply::Manager(it) => it)?;
    let mut kept = kept(manager, EntryKind::ManagerExtras, SERVER_EXTRAS)?;
    real.insert("server".to_owned(), status(manager)?.name);
    for switch in SWITCHES {
        real.insert(switch.to_owned(), kept.remove(switch).unwrap_or("enabled".to_owned()));
    }
    let line = |(name, value): (&String, &String)| {
        format!("{} = {}\n", padded(name, 28), Printable(value))
    };
    let mut text: String = real.iter().map(line).collect();
    if !kept.is_empty() {
        text += "\n# Kept, without effect\n";
        text.extend(kept.iter().map(line));
    }
    Ok(text)
}

pub fn transactions(manager: &mut dyn Manager) -> Answer<String> {
    let all = ask!(manager, AdminRequest::TransactionList, AdminReply::Transactions(all) => all)?;
    let rows = all.into_iter().map(|it| {
        let state = match it.state {
            BranchState::Active => "active",
            BranchState::Prepared => "prepared",
            BranchState::Committed => "committed",
            _ => "rolled back",
        };
        vec![state.to_owned(), it.user, it.xid.to_string()]
    });
    Ok(table(" ", &["State", "User", "XID"], rows.collect()))
}
