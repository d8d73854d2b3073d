//! What `show` and `showacl` print. A figure that the queue manager does not keep is `-`.

mod accounts;
mod clients;
mod destinations;
mod layout;
mod objects;
mod server;

use baton_model::address::Kind;
pub use clients::{ADMIN_CLIENT_PREFIX, find_durable, subscriptions};

use super::define::{Answer, invalid};
use super::definition::{Noun, parse_kind};
use crate::Manager;

pub fn show(manager: &mut dyn Manager, subject: &str, words: &[String]) -> Answer<String> {
    let word = |at: usize| words.get(at).map(String::as_str);
    let needed = |at| word(at).ok_or_else(|| invalid(format!("show {subject} needs a name")));
    match (subject, Noun::find(subject), Noun::find_plural(subject)) {
        ("server", ..) => server::server(manager),
        ("state", ..) => server::state(manager),
        ("config", ..) => server::config(manager),
        ("transactions", ..) => server::transactions(manager),
        ("queues", ..) => destinations::list(manager, Kind::Queue, words),
        ("topics", ..) => destinations::list(manager, Kind::Topic, words),
        ("queue", ..) => destinations::one(manager, Kind::Queue, needed(0)?),
        ("topic", ..) => destinations::one(manager, Kind::Topic, needed(0)?),
        ("stat", ..) if word(0).is_some_and(|it| it.eq_ignore_ascii_case("queue")) => {
            destinations::statistics(manager, word(1).filter(|it| !it.eq_ignore_ascii_case("wide")))
        }
        ("stat", ..) => Err(invalid("Statistics are kept only for queues: use show stat queue")),
        ("bridges", ..) => objects::bridges(manager, words),
        ("bridge", ..) => {
            objects::bridge(manager, parse_kind(needed(0)?).map_err(invalid)?, needed(1)?)
        }
        ("connections", ..) => clients::connections(manager, words),
        ("consumers", ..) => clients::consumers(manager, words),
        ("durables", ..) => clients::list(manager, true, word(0)),
        ("subscriptions", ..) => clients::list(manager, false, word(0)),
        ("durable", ..) => clients::durable(manager, needed(0)?),
        ("users", ..) => accounts::users(manager, None),
        ("user", ..) => accounts::users(manager, Some(needed(0)?)),
        ("groups", ..) => accounts::groups(manager, None),
        ("group", ..) => accounts::groups(manager, Some(needed(0)?)),
        ("members", ..) => accounts::members(manager, needed(0)?),
        ("parents", ..) => accounts::parents(manager, needed(0)?),
        ("acl", ..) => accounts::acl(manager, word(0).unwrap_or_default(), word(1)),
        ("db", ..) => objects::list(manager, Noun::Store),
        (_, Some(noun), _) => objects::one(manager, noun, needed(0)?),
        (_, _, Some(noun)) => objects::list(manager, noun),
        _ => Err(invalid(format!("Invalid thing to show '{subject}'"))),
    }
}

/// As `tibemsadmin` matches: `*` stands for any part of an element, and a last `>` for the rest.
pub fn matches(pattern: Option<&str>, name: &str) -> bool {
    let Some(pattern) = pattern else { return true };
    let mut elements = name.split('.');
    for wanted in pattern.split('.') {
        match elements.next() {
            Some(_) if wanted == ">" => return true,
            Some(element) if element != ">" && fits(wanted, element) => {}
            _ => return false,
        }
    }
    elements.next().is_none()
}

fn fits(pattern: &str, element: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == element };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = element.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let skip = |left: &'_ str, part: &str| left.find(part).map(|at| at + part.len());
    between.is_some_and(|between| {
        middle.split('*').try_fold(0, |at, part| Some(at + skip(&between[at..], part)?)).is_some()
    })
}

/// The value of `name=VALUE` among the words.
fn option<'a>(words: &'a [String], name: &str) -> Option<&'a str> {
    let mut options = words.iter().filter_map(|word| word.split_once('='));
    options.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

fn has_word(words: &[String], wanted: &str) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(wanted))
}

/// Refuses a word that would otherwise be passed over, so that a filter seemed to apply.
fn check_words(words: &[String], known: &[&str]) -> Answer {
    let is_known = |word: &&String| {
        let name = word.split_inclusive('=').next().unwrap_or_default();
        known.iter().any(|it| it.eq_ignore_ascii_case(name))
    };
    match words.iter().find(|word| !is_known(word)) {
        Some(other) => {
            Err(invalid(format!("Invalid parameter '{other:.64}'; use {}", known.join(" "))))
        }
        None => Ok(()),
    }
}
