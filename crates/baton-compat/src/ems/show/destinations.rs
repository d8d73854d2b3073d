//! `show queues`, `show topics`, and each alone.

use std::collections::BTreeMap;

use baton_model::address::Kind;
use baton_model::admin::{AdminReply, AdminRequest, BridgeStatus, EntryKind, QueueStatus};
use baton_model::attribute::{FAILSAFE_STORE, Settings};
use baton_model::{QueueName, TopicName};

use super::clients::{queues_under, subscriptions};
use super::layout::{UNKNOWN, fields, padded, size, table, width, without_effect};
use super::objects::all_bridges;
use super::{has_word, matches};
use crate::ems::define::{
    Answer, Destination, PROPERTIES, extras_of, invalid, is_monitor, kept, ours, unless_hidden,
    usual_prefetch,
};
use crate::{Manager, ask};

const FILTERS: [&str; 3] = ["static", "dynamic", "notemp"];
const NAME_COLUMNS: usize = 32;

#[derive(Clone, Copy, Default)]
struct Load {
    consumers: u64,
    durables: u64,
    messages: u64,
    bytes: u64,
}

impl From<&QueueStatus> for Load {
    fn from(queue: &QueueStatus) -> Self {
        Self {
            consumers: queue.input_handles,
            durables: 0,
            messages: queue.depth,
            bytes: queue.bytes,
        }
    }
}

/// Every queue that EMS would list.
pub fn queues(manager: &mut dyn Manager) -> Answer<Vec<QueueStatus>> {
    let mut all =
        ask!(manager, AdminRequest::QueueList { pattern: None }, AdminReply::Queues(all) => all)?;
    all.extend(queues_under(manager, "$tmp.")?.into_values());
    Ok(all)
}

/// The sums over each topic's subscriptions.
fn topic_loads(manager: &mut dyn Manager) -> Answer<BTreeMap<String, Load>> {
    let (queues, mut loads) = (queues_under(manager, "$sub.")?, BTreeMap::<_, Load>::new());
    for subscription in subscriptions(manager)? {
        let load = loads.entry(subscription.topic).or_default();
        load.consumers += 1;
        load.durables += u64::from(subscription.durable);
        load.messages += subscription.depth;
        load.bytes += queues.get(&subscription.queue).map_or(0, |queue| queue.bytes);
    }
    Ok(loads)
}

fn bridges_from<'a>(all: &'a [BridgeStatus], kind: Kind, name: &str) -> Vec<&'a BridgeStatus> {
    let (prefix, parsed) = (format!("{kind}:"), TopicName::new(name).ok());
    let covers = |source: &str| {
        let pair = || TopicName::new(source).ok().zip(parsed.as_ref());
        source == name
            || (QueueName::is_pattern(source)
                && !name.starts_with('$')
                && pair().is_some_and(|(it, name)| it.covers(name)))
    };
    all.iter().filter(|it| it.source.strip_prefix(&prefix).is_some_and(covers)).collect()
}

fn flags(kind: Kind, it: &Destination, is_bridged: bool) -> String {
    let flag = |attributes: &[&str]| {
        let is_on = |name: &&&str| !["", "0", "false", "off"].contains(&it.value(name));
        attributes.iter().find(is_on).map_or('-', |name| if it.inherits(name) { '*' } else { '+' })
    };
    let is_queue = kind == Kind::Queue;
    let cells = [
        flag(&["secure"]),
        flag(&["sender_name", "sender_name_enforced"]),
        if it.value("store") == FAILSAFE_STORE { flag(&["store"]) } else { '-' },
        flag(&["global"]),
        flag(&[if is_queue { "exclusive" } else { "export" }]),
        flag(&["import"]),
        if is_bridged { '+' } else { '-' },
        flag(&["flow_control"]),
        flag(&["trace"]),
    ];
    cells.into_iter().chain((!is_queue).then(|| flag(&["channel"]))).collect()
}

/// Whether its `prefetch` is an entry's, or only the default.
fn inherits_prefetch(kind: Kind, it: &Destination, kept: Option<&Settings>) -> bool {
    let was_chosen =
        QueueName::is_pattern(&it.name) || kept.is_some_and(|it| it.contains_key("prefetch"));
    it.inherits("prefetch") || (it.value("prefetch") == usual_prefetch(kind) && !was_chosen)
}

fn full_name(it: &Destination) -> String {
    it.owner.as_ref().map_or(it.name.clone(), |owner| format!("{}@{owner}", it.name))
}

pub fn list(manager: &mut dyn Manager, kind: Kind, words: &[String]) -> Answer<String> {
    let mut patterns =
        words.iter().filter(|word| !FILTERS.iter().any(|it| word.eq_ignore_ascii_case(it)));
    let pattern = patterns.next().map(String::as_str);
    if let Some(other) = patterns.next() {
        return Err(invalid(format!("Invalid parameter '{other:.64}'; use {}", FILTERS.join(" "))));
    }
    let mut rows: Vec<(Destination, Load)> = match kind {
        Kind::Queue => queues(manager)?.iter().map(|it| (it.into(), it.into())).collect(),
        Kind::Topic => {
            let (loads, all) = (topic_loads(manager)?, Destination::all(manager, kind)?);
            all.into_iter()
                .map(|it| (loads.get(&it.name).copied(), it))
                .map(|(load, it)| (it, load.unwrap_or_default()))
                .collect()
        }
    };
    rows.retain(|(it, _)| {
        let is_unwanted = has_word(words, if it.is_static { "dynamic" } else { "static" })
            || (has_word(words, "notemp") && it.name.starts_with("$tmp."));
        !is_unwanted && matches(pattern, &it.name)
    });
    rows.sort_by(|a, b| a.0.name.cmp(&b.0.name));
    let bridges = all_bridges(manager)?;
    let extras = unless_hidden(manager.entries(extras_of(kind)))?.into_iter();
    let extras: BTreeMap<_, _> = extras.map(|it| (it.name, ours(it.attributes))).collect();
    let columns = rows.iter().map(|it| width(&full_name(&it.0))).fold(NAME_COLUMNS, usize::max) + 2;
    let (title, middle) = match kind {
        Kind::Queue => ("Queue Name", "SNFGXIBCT  Pre  Rcvrs"),
        Kind::Topic => ("Topic Name", "SNFGEIBCTM  Subs  Durs"),
    };
    let mut text =
        format!("{}All Msgs            Persistent Msgs\n", " ".repeat(columns + middle.len() + 7));
    text += &format!("  {}{middle}     Msgs    Size        Msgs    Size\n", padded(title, columns));
    for (it, Load { consumers, durables, messages, bytes }) in &rows {
        let counts = match kind {
            Kind::Queue => {
                let star =
                    if inherits_prefetch(kind, it, extras.get(&it.name)) { '*' } else { ' ' };
                format!(" {:>4}{star} {consumers:>5}", it.value("prefetch"))
            }
            Kind::Topic => format!(" {consumers:>5} {durables:>5}"),
        };
        text += &format!(
            "{} {}{}{counts} {messages:>8} {:>10} {UNKNOWN:>8} {UNKNOWN:>10}\n",
            if it.is_static { ' ' } else { '*' },
            padded(&full_name(it), columns),
            flags(kind, it, !bridges_from(&bridges, kind, &it.name).is_empty()),
            size(*bytes),
        );
    }
    Ok(text)
}

fn properties(kind: Kind, it: &Destination, kept: &Settings) -> String {
    let shown = PROPERTIES.iter().filter(|known| {
        let name = known.attribute().name;
        known.is_on(kind)
            && if name == "secure" {
                it.value(name) == "true"
            } else {
                name == "store" || it.has(known)
            }
    });
    let printed = shown.map(|known| {
        let name = known.attribute().name;
        let is_inherited =
            it.inherits(name) || (name == "prefetch" && inherits_prefetch(kind, it, Some(kept)));
        format!("{}{}", if is_inherited { "*" } else { "" }, known.print(it.value(name)))
    });
    printed.collect::<Vec<_>>().join(",")
}

pub fn one(manager: &mut dyn Manager, kind: Kind, name: &str) -> Answer<String> {
    let title = if kind == Kind::Queue { "Queue" } else { "Topic" };
    if is_monitor(kind, name)
        && let mut kept = kept(manager, extras_of(kind), name)?
        && !kept.is_empty()
    {
        kept.remove("type");
        let all =
            ask!(manager, AdminRequest::SubscriptionList, AdminReply::Subscriptions(all) => all)?;
        let durables = all.into_iter().filter(|it| it.durable && it.topic == name);
        let durables =
            durables.filter_map(|it| Some(("Subscriber", format!("durable {}", it.name?))));
        let lines = [(title, name.to_owned()), ("Type", "static".to_owned())];
        return Ok(fields(23, lines.into_iter().chain(durables).chain(without_effect(&kept))));
    }
    let it = Destination::named(manager, kind, name)?;
    let name = it.name.as_str();
    let mut kept = kept(manager, extras_of(kind), name)?;
    let mut aliases = unless_hidden(manager.entries(EntryKind::JndiName))?;
    aliases.retain(|entry| {
        let value = |key: &str| entry.attributes.get(key).map_or("", String::as_str);
        value("kind") == kind.to_string() && value("name") == name
    });
    let bridges = all_bridges(manager)?;
    let bridges = bridges_from(&bridges, kind, name).into_iter().map(|it| it.target.as_str());
    let mut lines = vec![
        (title, full_name(&it)),
        ("Type", if it.is_static { "static" } else { "dynamic" }.to_owned()),
        ("Properties", properties(kind, &it, &kept)),
    ];
    kept.remove("prefetch");
    lines.extend(without_effect(&kept));
    lines.push((
        "JNDI Names",
        aliases.iter().map(|it| format!("\"{}\"", it.name)).collect::<Vec<_>>().join(","),
    ));
    lines.push(("Bridges", bridges.collect::<Vec<_>>().join(",")));
    if kind == Kind::Queue {
        let queue = ask!(manager, AdminRequest::QueueShow { name: name.to_owned() }, AdminReply::Queue(it) => it)?;
        lines.extend([
            ("Receivers", queue.input_handles.to_string()),
            ("Pending Msgs", queue.depth.to_string()),
            ("Delivered Msgs", queue.held.to_string()),
            ("Pending Msgs Size", size(queue.bytes)),
        ]);
    } else {
        let load = topic_loads(manager)?.remove(name).unwrap_or_default();
        lines.extend([
            ("Subscriptions", load.consumers.to_string()),
            ("Durable Subscriptions", load.durables.to_string()),
            ("Pending Msgs", load.messages.to_string()),
            ("Pending Msgs Size", size(load.bytes)),
        ]);
    }
    Ok(fields(23, lines))
}

/// Since the queue manager started.
pub fn statistics(manager: &mut dyn Manager, pattern: Option<&str>) -> Answer<String> {
    let mut all = queues(manager)?;
    all.retain(|it| matches(pattern, &it.name));
    let total = |of: fn(&QueueStatus) -> u64| all.iter().map(of).sum::<u64>().to_string();
    let totals = vec!["<total>".to_owned(), total(|it| it.enqueued), total(|it| it.dequeued)];
    let rows =
        all.into_iter().map(|it| vec![it.name, it.enqueued.to_string(), it.dequeued.to_string()]);
    let rows = [totals].into_iter().chain(rows);
    Ok(table("", &["Queue Name", ">In-Total Msgs", ">Out-Total Msgs"], rows.collect()))
}
