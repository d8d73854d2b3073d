//! Connections, consumers and subscriptions.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::admin::{
    AdminReply, AdminRequest, ConnectionStatus, QueueStatus, SubscriptionStatus,
};
use baton_model::gateway::is_dialling_id;

use super::layout::{UNKNOWN, clock, fields, size, table};
use super::{check_words, has_word, matches, option};
use crate::ems::define::{Answer, invalid, not_found};
use crate::ems::definition::Noun;
use crate::{Manager, ask};

/// Begins the client id of a shell's own connection.
pub const ADMIN_CLIENT_PREFIX: &str = "baton-ems-";

pub fn subscriptions(manager: &mut dyn Manager) -> Answer<Vec<SubscriptionStatus>> {
    ask!(manager, AdminRequest::SubscriptionList, AdminReply::Subscriptions(all) => all)
}

pub fn queues_under(
    manager: &mut dyn Manager,
    prefix: &str,
) -> Answer<BTreeMap<String, QueueStatus>> {
    let request = AdminRequest::QueueList { pattern: Some(format!("{prefix}*")) };
    ask!(manager, request, AdminReply::Queues(all) => all.into_iter().map(|it| (it.name.clone(), it)).collect())
}

pub fn all_connections(manager: &mut dyn Manager) -> Answer<Vec<ConnectionStatus>> {
    ask!(manager, AdminRequest::ConnectionList, AdminReply::Connections(all) => all)
}

pub fn is_admin(connection: &ConnectionStatus) -> bool {
    connection.peer.client_id.starts_with(ADMIN_CLIENT_PREFIX)
}

/// `CLIENT:NAME`, as EMS writes it.
fn full_name(it: &SubscriptionStatus) -> String {
    let name = it.name.as_deref().unwrap_or("<none>");
    it.client_id.as_ref().map_or(name.to_owned(), |client| format!("{client}:{name}"))
}

/// The client id may be left out if only one durable has the name.
pub fn find_durable(
    manager: &mut dyn Manager,
    name: &str,
    client_id: Option<&str>,
) -> Answer<SubscriptionStatus> {
    let wanted = client_id.map_or(name.to_owned(), |client| format!("{client}:{name}"));
    let mut all = subscriptions(manager)?;
    all.retain(|it| it.durable);
    if let Some(exact) = all.iter().find(|it| full_name(it) == wanted) {
        return Ok(exact.clone());
    }
    all.retain(|it| client_id.is_none() && it.name.as_deref() == Some(name));
    match all.pop() {
        Some(_) if !all.is_empty() => {
            Err(invalid(format!("Several durables are named '{name}'; write CLIENTID:NAME")))
        }
        only => only.ok_or_else(|| not_found(Noun::Durable, name)),
    }
}

fn host_and_port(connection: &ConnectionStatus) -> (&str, &str) {
    let address = &connection.peer.address;
    address.rsplit_once(':').unwrap_or((address, UNKNOWN))
}

/// Tells which of the names that a connection consumes from are those of queues.
fn queue_names(manager: &mut dyn Manager) -> Answer<BTreeSet<String>> {
    Ok(queues_under(manager, "")?.into_keys().collect())
}

pub fn connections(manager: &mut dyn Manager, words: &[String]) -> Answer<String> {
    check_words(words, &["type=", "host=", "user=", "version", "address", "counts", "full"])?;
    let kind = option(words, "type").map(str::to_ascii_lowercase);
    let queues = match kind.as_deref() {
        Some("q" | "t") => queue_names(manager)?,
        Some("s") | None => BTreeSet::new(),
        Some(other) => {
            return Err(invalid(format!("Invalid connection type '{other:.64}'; use q, t or s")));
        }
    };
    let mut all = all_connections(manager)?;
    all.retain(|it| {
        let is_link = is_dialling_id(&it.peer.client_id);
        // Any AMQP connection may use both kinds, so only what it consumes can rule one out.
        let uses = |wants_queue| {
            it.consuming.is_empty()
                || it.consuming.iter().any(|name| queues.contains(name) == wants_queue)
        };
        let is_of_kind = match kind.as_deref() {
            None => !is_link,
            Some("s") => is_link || is_admin(it),
            Some(kind) => !is_link && !is_admin(it) && uses(kind == "q"),
        };
        is_of_kind
            && option(words, "user").is_none_or(|user| user == it.peer.user)
            && option(words, "host").is_none_or(|host| host == host_and_port(it).0)
    });
    let wants = |part: &str| part.is_empty() || has_word(words, part) || has_word(words, "full");
    let shown = || COLUMNS.iter().enumerate().filter(|(_, (_, part))| wants(part));
    let headings: Vec<_> = shown().map(|(_, (heading, _))| *heading).collect();
    let rows =
        all.iter().map(cells).map(|cells| shown().map(|(at, _)| cells[at].clone()).collect());
    Ok(table("", &headings, rows.collect()))
}

/// Each with the word that asks for it.
const COLUMNS: [(&str, &str); 18] = [
    ("L", ""),
    ("Version", "version"),
    ("ID", ""),
    ("FSXT", ""),
    ("S", ""),
    ("Host", ""),
    ("IP address", "address"),
    ("Port", "address"),
    ("User", ""),
    ("ClientID", ""),
    (">Sess", ""),
    (">Prod", "counts"),
    (">Cons", "counts"),
    (">TmpT", "counts"),
    (">TmpQ", "counts"),
    (">Uncomm", "counts"),
    (">UncommSize", "counts"),
    (">Uptime", ""),
];

fn cells(it: &ConnectionStatus) -> [String; 18] {
    let (peer, (host, port)) = (&it.peer, host_and_port(it));
    let product = peer.product.to_lowercase();
    let language = match () {
        () if product.contains("jms") || product.contains("java") => "J",
        () if product.contains(".net") || product.contains("nms") => "#",
        () => "C",
    };
    let version = peer.product.rsplit_once(' ').map_or(UNKNOWN, |(_, version)| version);
    let mark = |is_so, letter| if is_so { letter } else { '-' };
    let role = if is_dialling_id(&peer.client_id) {
        'R'
    } else if is_admin(it) {
        'A'
    } else {
        'C'
    };
    let fsxt =
        String::from_iter([mark(peer.fault_tolerant, 'F'), mark(peer.login.tls, 'S'), '-', role]);
    let uncommitted: u64 = it.units_of_work.iter().map(|unit| unit.gets + unit.puts).sum();
    let client_id = if is_admin(it) { "" } else { &peer.client_id };
    [
        language,
        version,
        &it.id.to_string(),
        &fsxt,
        "+",
        host,
        host,
        port,
        &peer.user,
        client_id,
        UNKNOWN,
        UNKNOWN,
        UNKNOWN,
        UNKNOWN,
        UNKNOWN,
        &uncommitted.to_string(),
        UNKNOWN,
        &clock(it.age_ms),
    ]
    .map(str::to_owned)
}

/// A line for each destination that a connection consumes from.
pub fn consumers(manager: &mut dyn Manager, words: &[String]) -> Answer<String> {
    check_words(words, &["queue=", "topic=", "user=", "connection=", "durable", "full"])?;
    let (queues, subscriptions) = (queue_names(manager)?, subscriptions(manager)?);
    let (on_queue, on_topic) = (option(words, "queue"), option(words, "topic"));
    let mut rows = Vec::new();
    for it in all_connections(manager)? {
        let id = it.id.to_string();
        if option(words, "user").is_some_and(|user| user != it.peer.user)
            || option(words, "connection").is_some_and(|wanted| wanted != id)
        {
            continue;
        }
        for label in &it.consuming {
            let named = subscriptions.iter().find(|it| it.name.as_ref() == Some(label));
            let (kind, name, pattern) = match named {
                _ if queues.contains(label) => ("Q", label, on_queue),
                Some(subscription) if subscription.durable => ("D", &subscription.topic, on_topic),
                _ if has_word(words, "durable") => continue,
                _ => ("T", named.map_or(label, |it| &it.topic), on_topic),
            };
            if (pattern.is_some() || on_queue.or(on_topic).is_none()) && matches(pattern, name) {
                rows.push(vec![id.clone(), it.peer.user.clone(), kind.to_owned(), name.clone()]);
            }
        }
    }
    Ok(table("", &[">Conn", "User", "T", "Destination"], rows))
}

fn user_of(it: &SubscriptionStatus, connections: &[ConnectionStatus]) -> String {
    let label = it.name.as_ref().unwrap_or(&it.topic);
    let consumers = connections.iter().filter(|other| match &it.client_id {
        Some(client_id) => other.peer.client_id == *client_id,
        None => other.consuming.contains(label),
    });
    let users: BTreeSet<_> = consumers.map(|other| other.peer.user.as_str()).collect();
    match Vec::from_iter(users)[..] {
        _ if it.consumers == 0 => "<offline>",
        [only] => only,
        _ => UNKNOWN,
    }
    .to_owned()
}

pub fn list(
    manager: &mut dyn Manager,
    only_durable: bool,
    pattern: Option<&str>,
) -> Answer<String> {
    let queues = queues_under(manager, "$sub.")?;
    let connections = crate::ems::define::unless_hidden(all_connections(manager))?;
    let mut all = subscriptions(manager)?;
    all.retain(|it| (it.durable || !only_durable) && matches(pattern, &it.topic));
    let row = |it: &SubscriptionStatus| {
        let bytes = queues.get(&it.queue).map_or(UNKNOWN.to_owned(), |queue| size(queue.bytes));
        let shared = if it.shared { "Y" } else { "N" }.to_owned();
        vec![
            it.topic.clone(),
            full_name(it),
            shared,
            user_of(it, &connections),
            it.depth.to_string(),
            bytes,
        ]
    };
    let second = if only_durable { "Durable" } else { "Subscription" };
    Ok(table(
        "  ",
        &["Topic Name", second, "Shared", "User", ">Msgs", ">Size"],
        all.iter().map(row).collect(),
    ))
}

pub fn durable(manager: &mut dyn Manager, name: &str) -> Answer<String> {
    let it = find_durable(manager, name, None)?;
    let switch = |is_on| if is_on { "enabled" } else { "disabled" }.to_owned();
    let queue = queues_under(manager, &it.queue)?.remove(&it.queue);
    let lines = [
        ("Durable Subscriber", full_name(&it)),
        ("Subscription name", it.name.unwrap_or_default()),
        ("Shared", if it.shared { "yes" } else { "no" }.to_owned()),
        ("Client ID", it.client_id.unwrap_or_default()),
        ("Topic", it.topic),
        ("Status", if it.consumers > 0 { "online" } else { "offline" }.to_owned()),
        ("No Local", switch(it.no_local)),
        ("Selector", it.selector.unwrap_or_default()),
        ("Pending Msgs", it.depth.to_string()),
        ("Delivered Msgs", queue.as_ref().map_or(UNKNOWN.to_owned(), |it| it.held.to_string())),
        ("Pending Msgs Size", queue.map_or(UNKNOWN.to_owned(), |it| size(it.bytes))),
    ];
    Ok(fields(23, lines))
}
