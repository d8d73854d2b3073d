//! The one catalogue of queue attributes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::limits::MAX_MESSAGE_LENGTH;
use crate::name::closest;
use crate::units::{parse_size, parse_switch};
use crate::{QueueName, ReasonCode, Refusal};

/// Attribute values as text, by name.
pub type Settings = BTreeMap<String, String>;

/// How a queue behaves. [`CATALOGUE`] describes each field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct QueueAttributes {
    pub description: String,
    pub max_depth: u64,
    pub max_length: u64,
    pub put: bool,
    pub get: bool,
    pub exclusive: bool,
    pub backout_threshold: u32,
    pub backout_queue: Option<String>,
    pub expiry_queue: Option<String>,
    pub token: bool,
}

impl Default for QueueAttributes {
    fn default() -> Self {
        Self {
            description: String::new(),
            max_depth: 0,
            max_length: MAX_MESSAGE_LENGTH,
            put: true,
            get: true,
            exclusive: false,
            backout_threshold: 0,
            backout_queue: None,
            expiry_queue: None,
            token: false,
        }
    }
}

/// One attribute: its names, its meaning, and how its value reads and prints.
pub struct Attribute {
    pub name: &'static str,
    pub mqsc_name: Option<&'static str>,
    pub ems_name: Option<&'static str>,
    /// The form of the value, for help texts.
    pub value: &'static str,
    pub meaning: &'static str,
    print: fn(&QueueAttributes) -> String,
    parse: fn(&mut QueueAttributes, &str) -> Result<(), String>,
}

macro_rules! attribute {
    ($field:ident, $mqsc:expr, $ems:expr, $value:literal, $parse:expr, $print:expr, $meaning:literal) => {
        Attribute {
            name: stringify!($field),
            mqsc_name: $mqsc,
            ems_name: $ems,
            value: $value,
            meaning: $meaning,
            print: |attributes| $print(&attributes.$field),
            parse: |attributes, text| $parse(text).map(|value| attributes.$field = value),
        }
    };
}

/// Every queue attribute.
#[rustfmt::skip]
pub const CATALOGUE: &[Attribute] = &[
    attribute!(description, Some("DESCR"), None, "TEXT", parse_description, ToString::to_string,
        "What the queue is for."),
    attribute!(max_depth, Some("MAXDEPTH"), Some("maxmsgs"), "N", parse_count, ToString::to_string,
        "The most messages it holds, uncommitted puts included; 0 is no limit."),
    attribute!(max_length, Some("MAXMSGL"), None, "SIZE", parse_length, ToString::to_string,
        "The longest message body."),
    attribute!(put, Some("PUT"), None, "enabled|disabled", parse_switch, print_enabled,
        "Whether puts are allowed."),
    attribute!(get, Some("GET"), None, "enabled|disabled", parse_switch, print_enabled,
        "Whether gets and browsing are allowed."),
    attribute!(exclusive, None, Some("exclusive"), "true|false", parse_switch, ToString::to_string,
        "The first consumer gets everything; the others stand by to take over."),
    attribute!(backout_threshold, Some("BOTHRESH"), None, "N", parse_count, ToString::to_string,
        "A message backed out this often moves to the backout queue; 0 is never."),
    attribute!(backout_queue, Some("BOQNAME"), None, "QUEUE", parse_queue, print_queue,
        "Takes rejected messages and those at the threshold, in place of the dead-letter queue."),
    attribute!(expiry_queue, None, None, "QUEUE", parse_queue, print_queue,
        "Takes expired messages; without one they are counted and discarded."),
    attribute!(token, None, None, "true|false", parse_switch, ToString::to_string,
        "Holds tokens: its messages never expire or dead-letter."),
];

fn parse_description(text: &str) -> Result<String, String> {
    match text.len() {
        ..=1024 => Ok(text.to_owned()),
        _ => Err("expected at most 1024 bytes".to_owned()),
    }
}

fn parse_count<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    text.trim().parse().map_err(|_| "expected a whole number, 0 or more".to_owned())
}

fn parse_length(text: &str) -> Result<u64, String> {
    match parse_size(text)? {
        length @ ..=MAX_MESSAGE_LENGTH => Ok(length),
        _ => Err("expected at most 512MiB".to_owned()),
    }
}

fn parse_queue(text: &str) -> Result<Option<String>, String> {
    match text.trim() {
        "" => Ok(None),
        name => QueueName::new(name).map(|_| Some(name.to_owned())).map_err(|why| why.cause),
    }
}

fn print_enabled(enabled: &bool) -> String {
    if *enabled { "enabled" } else { "disabled" }.to_owned()
}

fn print_queue(name: &Option<String>) -> String {
    name.clone().unwrap_or_default()
}

impl Attribute {
    /// Finds an attribute by any of its names, in any letter case, with `-` for `_` if need be.
    pub fn find(name: &str) -> Option<&'static Self> {
        let name = name.trim().replace('-', "_");
        CATALOGUE.iter().find(|attribute| {
            [Some(attribute.name), attribute.mqsc_name, attribute.ems_name]
                .into_iter()
                .flatten()
                .any(|known| known.eq_ignore_ascii_case(&name))
        })
    }

    /// This attribute's value, as text that [`QueueAttributes::with`] reads back.
    pub fn value_in(&self, attributes: &QueueAttributes) -> String {
        (self.print)(attributes)
    }
}

impl QueueAttributes {
    /// These attributes with all of `settings` applied, or the first thing wrong with them.
    pub fn with(&self, queue: &str, settings: &Settings) -> Result<Self, Refusal> {
        let refuse = |cause: String| Refusal::new(ReasonCode::OPTIONS_ERROR, queue, cause);
        let mut changed = self.clone();
        let mut seen = Vec::new();
        for (name, value) in settings {
            let attribute = Attribute::find(name).ok_or_else(|| {
                let names = || CATALOGUE.iter().map(|attribute| attribute.name);
                refuse(format!("there is no attribute `{name:.64}`")).with_remedy(
                    match closest(name, names()) {
                        Some(meant) => format!("Did you mean `{meant}`?"),
                        None => format!("Use one of {}.", names().collect::<Vec<_>>().join(", ")),
                    },
                )
            })?;
            if seen.contains(&attribute.name) {
                return Err(refuse(format!("`{}` is given twice", attribute.name)));
            }
            seen.push(attribute.name);
            (attribute.parse)(&mut changed, value)
                .map_err(|why| refuse(format!("{}={value:.64}: {why}", attribute.name)))?;
        }
        if [&changed.backout_queue, &changed.expiry_queue].contains(&&Some(queue.to_owned())) {
            return Err(refuse("a queue cannot be its own backout or expiry queue".to_owned()));
        }
        Ok(changed)
    }

    /// Every value as text. Defaults are included, so that a stored queue never changes with them.
    pub fn settings(&self) -> Settings {
        CATALOGUE.iter().map(|entry| (entry.name.to_owned(), entry.value_in(self))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(pairs: &[(&str, &str)]) -> Result<QueueAttributes, Refusal> {
        let settings = pairs.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
        QueueAttributes::default().with("Q", &settings)
    }

    #[test]
    fn every_spelling_sets_the_same_attribute() {
        for name in ["max_depth", "max-depth", "MAXDEPTH", "maxdepth", "maxmsgs"] {
            assert_eq!(with(&[(name, "7")]).unwrap().max_depth, 7, "{name}");
        }
    }

    #[test]
    fn printed_settings_read_back_the_same() {
        let changed = with(&[("put", "no"), ("boqname", "B"), ("max_length", "1KiB")]).unwrap();
        assert_eq!(QueueAttributes::default().with("Q", &changed.settings()), Ok(changed));
    }

    #[test]
    fn mistakes_name_their_cause() {
        assert_eq!(with(&[("max_dept", "1")]).unwrap_err().remedy, "Did you mean `max_depth`?");
        assert!(with(&[("max_depth", "-1")]).unwrap_err().cause.contains("max_depth=-1"));
        assert!(with(&[("MAXDEPTH", "1"), ("maxmsgs", "2")]).unwrap_err().cause.contains("twice"));
        assert!(with(&[("backout_queue", "Q")]).unwrap_err().cause.contains("its own"));
    }
}
