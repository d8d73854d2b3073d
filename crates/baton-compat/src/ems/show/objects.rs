//! Bridges, stores, gateways, factories and JNDI names.

use std::collections::BTreeMap;

use baton_model::address::Kind;
use baton_model::admin::{AdminReply, AdminRequest, BridgeStatus, Entry, EntryKind};
use baton_model::attribute::Settings;
use baton_model::gateway::{GatewayStatus, GatewayType};

use super::layout::{fields, size, table, without_effect};
use super::{check_words, matches, option};
use crate::ems::define::{Answer, invalid, kept, not_found};
use crate::ems::definition::{Noun, parse_end, parse_kind};
use crate::ems::words::quoted;
use crate::{Manager, ask};

/// EMS's labels for a store's attributes.
const STORE_LABELS: [(&str, &str); 4] = [
    ("Type", "type"),
    ("Access Mode", "mode"),
    ("Pre-allocation Minimum", "file_minimum"),
    ("Periodic Truncation", "file_truncate"),
];

pub fn all_bridges(manager: &mut dyn Manager) -> Answer<Vec<BridgeStatus>> {
    ask!(manager, AdminRequest::BridgeList, AdminReply::Bridges(all) => all)
}

fn letter(kind: Kind) -> &'static str {
    if kind == Kind::Queue { "Q" } else { "T" }
}

pub fn bridges(manager: &mut dyn Manager, words: &[String]) -> Answer<String> {
    let options: Vec<_> = words.iter().filter(|word| word.contains('=')).cloned().collect();
    check_words(&options, &["type="])?;
    let bare_kind = words.first().and_then(|word| parse_kind(word).ok());
    let kind = option(words, "type").map(parse_kind).transpose().map_err(invalid)?.or(bare_kind);
    let pattern =
        words.iter().skip(usize::from(bare_kind.is_some())).find(|word| !word.contains('='));
    let mut counts = BTreeMap::<_, [u64; 2]>::new();
    for bridge in all_bridges(manager)? {
        let (source, target) = (
            parse_end(&bridge.source).map_err(invalid)?,
            parse_end(&bridge.target).map_err(invalid)?,
        );
        if kind.is_none_or(|kind| kind == source.0)
            && matches(pattern.map(String::as_str), &source.1)
        {
            counts.entry(format!("{} {}", letter(source.0), source.1)).or_default()
                [target.0 as usize] += 1;
        }
    }
    let rows = counts
        .into_iter()
        .map(|(source, [queues, topics])| vec![source, queues.to_string(), topics.to_string()]);
    Ok(table("", &["  Source Name", ">Queue Targets", ">Topic Targets"], rows.collect()))
}

pub fn bridge(manager: &mut dyn Manager, kind: Kind, name: &str) -> Answer<String> {
    let (source, mut rows) = (format!("{kind}:{name}"), Vec::new());
    for bridge in all_bridges(manager)?.into_iter().filter(|it| it.source == source) {
        let (kind, target) = parse_end(&bridge.target).map_err(invalid)?;
        rows.push(vec![
            target,
            letter(kind).to_owned(),
            bridge.selector.as_deref().map(quoted).unwrap_or_default(),
        ]);
    }
    match rows.is_empty() {
        true => Err(not_found(Noun::Bridge, &source)),
        false => Ok(table("", &["Target Name", "Type", "Selector"], rows)),
    }
}

fn value(attributes: &Settings, name: &str) -> String {
    attributes.get(name).cloned().unwrap_or_default()
}

pub fn list(manager: &mut dyn Manager, noun: Noun) -> Answer<String> {
    let row = |it: &Entry, keys: [&str; 2]| {
        [it.name.clone()]
            .into_iter()
            .chain(keys.map(|key| value(&it.attributes, key)))
            .collect::<Vec<_>>()
    };
    Ok(match noun {
        Noun::Store => {
            let all =
                ask!(manager, AdminRequest::StoreList, AdminReply::Stores(all) => all)?.into_iter();
            let rows = all.map(|it| {
                let (kind, mode) = (value(&it.attributes, "type"), value(&it.attributes, "mode"));
                vec![it.name, kind, mode, it.messages.to_string(), size(it.bytes)]
            });
            table(" ", &["Store Name", "Type", "Mode", ">Msgs", ">Size"], rows.collect())
        }
        Noun::Factory => {
            let rows = manager
                .entries(EntryKind::Factory)?
                .iter()
                .map(|it| row(it, ["type", "url"]))
                .collect();
            table(" ", &["Factory Name", "Type", "URL"], rows)
        }
        Noun::JndiName => {
            let all = manager.entries(EntryKind::JndiName)?;
            let mut rows: Vec<_> = all.iter().map(|it| row(it, ["kind", "name"])).collect();
            let factories = manager.entries(EntryKind::Factory)?.into_iter();
            rows.extend(factories.map(|it| vec![it.name.clone(), "factory".to_owned(), it.name]));
            rows.sort();
            table(" ", &["JNDI Name", "Type", "Object"], rows)
        }
        _ => gateways(manager, noun)?,
    })
}

fn gateways(manager: &mut dyn Manager, noun: Noun) -> Answer<String> {
    let request = AdminRequest::GatewayList { family: noun.family().0 };
    let mut all = ask!(manager, request, AdminReply::Gateways(all) => all)?;
    all.retain(|it| noun != Noun::Channel || it.kind == GatewayType::Multicast);
    let (headings, keys): (&[&str], &[&str]) = match noun {
        Noun::Route => {
            (&["Route", "T", "State", "URL", "Zone", "T"], &["url", "zone_name", "zone_type"])
        }
        Noun::Channel => (&["Channel", "Type", "State", "Address", ">TTL"], &["address", "ttl"]),
        _ => (&["Transport", "Type", "State"], &[]),
    };
    let row = |it: GatewayStatus| {
        let kind = match noun {
            Noun::Route if value(&it.attributes, "url").is_empty() => "P".to_owned(),
            Noun::Route => "A".to_owned(),
            _ => it.kind.to_string(),
        };
        let values = keys.iter().map(|key| value(&it.attributes, key));
        [it.name.clone(), kind, it.state.to_string()].into_iter().chain(values).collect()
    };
    Ok(table(" ", headings, all.into_iter().map(row).collect()))
}

pub fn one(manager: &mut dyn Manager, noun: Noun, name: &str) -> Answer<String> {
    let entry = |manager: &mut dyn Manager, kind| {
        manager.entry(kind, name)?.ok_or_else(|| not_found(noun, name))
    };
    let (mut lines, name) = (vec![(noun.title(), name.to_owned())], name.to_owned());
    let mut add = |label: &str, value: String| lines.push((label.to_owned(), value));
    let (attributes, kept) = match noun {
        Noun::Factory => (entry(manager, EntryKind::Factory)?, Settings::new()),
        Noun::JndiName => {
            let found = entry(manager, EntryKind::JndiName);
            (found.or_else(|_| entry(manager, EntryKind::Factory))?, Settings::new())
        }
        Noun::Store => {
            let kept = kept(manager, EntryKind::StoreExtras, &name)?;
            let it = ask!(manager, AdminRequest::StoreShow { name }, AdminReply::Store(it) => *it)?;
            add("Message Count", it.messages.to_string());
            add("Message Size", size(it.bytes));
            add("Size", size(it.disk_bytes));
            let mut attributes = it.attributes;
            for (label, key) in STORE_LABELS {
                attributes.remove(key).into_iter().for_each(|value| add(label, value));
            }
            (attributes, kept)
        }
        _ => {
            let (family, extras) = noun.family();
            let kept = kept(manager, extras, &name)?;
            let it = ask!(manager, AdminRequest::GatewayShow { family, name }, AdminReply::Gateway(it) => *it)?;
            add("State", it.state.to_string());
            add("Problem", it.problem.map(|problem| problem.to_string()).unwrap_or_default());
            add("Pending Msgs", it.backlog.to_string());
            (it.attributes, kept)
        }
    };
    lines.extend(attributes.into_iter().filter(|(_, value)| !value.is_empty()));
    lines.extend(without_effect(&kept).map(|(label, value)| (label.to_owned(), value)));
    Ok(fields(28, lines))
}
