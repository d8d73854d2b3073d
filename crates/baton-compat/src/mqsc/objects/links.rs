//! MQSC attributes that stand for native ones.

use baton_model::attribute::{INHERIT, Settings};
use baton_model::units::parse_duration;

use crate::mqsc::catalogue::attribute::MOST;
use crate::mqsc::statement::value;
use crate::mqsc::words::plain;

pub const DAY_MS: u64 = 86_400_000;

#[derive(Clone, Copy)]
pub enum Codec {
    Text,
    /// A word, which is in lower case natively.
    Word,
    /// MQSC's words and the native ones. Any other of MQSC's is as the last.
    Words(&'static [(&'static str, &'static str)]),
    /// MQ's largest number is the native 0, for no limit.
    Limit,
    Within(u64, u64),
    Millis,
    /// At most so many milliseconds, which 0 stands for too.
    SecondsOrNever(u64),
    /// From 10 ms to a day.
    Pause,
}

/// The keyword, and the native attribute.
pub struct Link(pub &'static str, pub &'static str, pub Codec);

pub fn millis(text: &str) -> u64 {
    parse_duration(text).map_or(0, |time| time.as_millis() as u64)
}

impl Codec {
    fn write(self, value: &str) -> String {
        let number: u64 = value.parse().unwrap_or(0);
        match self {
            Self::Text => value.to_owned(),
            Self::Word => value.to_ascii_lowercase(),
            Self::Words(pairs) => {
                let pair = pairs.iter().find(|pair| pair.0 == value).or(pairs.last());
                pair.map_or("", |pair| pair.1).to_owned()
            }
            Self::Limit => if number == MOST { 0 } else { number.max(1) }.to_string(),
            Self::Within(least, most) => number.clamp(least, most).to_string(),
            Self::Millis => format!("{number}ms"),
            Self::SecondsOrNever(most) if number == 0 => format!("{most}ms"),
            Self::SecondsOrNever(most) => format!("{}ms", number.saturating_mul(1000).min(most)),
            Self::Pause => format!("{}ms", number.saturating_mul(1000).clamp(10, DAY_MS)),
        }
    }

    fn read(self, native: &str) -> String {
        match self {
            Self::Word => native.to_ascii_uppercase(),
            Self::Words(pairs) => {
                pairs.iter().find(|pair| pair.1 == native).map_or("", |pair| pair.0).to_owned()
            }
            Self::Limit if native == "0" => MOST.to_string(),
            Self::Text | Self::Limit | Self::Within(..) => plain(native),
            Self::Millis => millis(native).to_string(),
            Self::SecondsOrNever(_) | Self::Pause => millis(native).div_ceil(1000).to_string(),
        }
    }

    fn is_same(self, ours: &str, theirs: &str) -> bool {
        match self {
            Self::Millis | Self::SecondsOrNever(_) | Self::Pause => millis(ours) == millis(theirs),
            _ => ours == theirs,
        }
    }
}

/// The native attributes that these values stand for.
pub fn native(links: &[Link], values: &Settings) -> Settings {
    let write = |Link(keyword, name, codec): &Link| {
        Some((name.to_string(), codec.write(values.get(*keyword)?)))
    };
    links.iter().filter_map(write).collect()
}

/// Replaces the values whose native attributes are not what they would have made them.
pub fn overlay(links: &[Link], values: &mut Settings, expected: &Settings, actual: &Settings) {
    for Link(keyword, name, codec) in links {
        if let (Some(shown), Some(expected)) = (values.get_mut(*keyword), expected.get(*name))
            && !codec.is_same(expected, value(actual, name))
        {
            *shown = codec.read(value(actual, name));
        }
    }
}

/// What turns the first into the second.
pub fn changes(old: &Settings, new: &Settings) -> Settings {
    let set = new.iter().filter(|(name, value)| old.get(*name) != Some(value));
    let unset = old.keys().filter(|name| !new.contains_key(*name));
    let set = set.map(|(name, value)| (name.clone(), value.clone()));
    set.chain(unset.map(|name| (name.clone(), INHERIT.to_owned()))).collect()
}

pub fn put(settings: &mut Settings, name: &str, value: impl ToString) {
    settings.insert(name.to_owned(), value.to_string());
}

/// A blank value is left out.
pub fn put_unless_blank(settings: &mut Settings, name: &str, value: &str) {
    match value {
        "" => settings.remove(name),
        _ => settings.insert(name.to_owned(), value.to_owned()),
    };
}
