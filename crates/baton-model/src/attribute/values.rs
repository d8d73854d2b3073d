//! How attribute values read, print and compare.

use std::fmt::Display;

use crate::limits::{MAX_DEDUP_IDS, MAX_MESSAGE_LENGTH, MAX_UNIT_MESSAGES};
use crate::units::{parse_duration, parse_size};
use crate::{QueueName, TopicName};

/// EMS's, for `flowControl` without a size.
const USUAL_FLOW_CONTROL: u64 = 256 << 10;

/// Decides between the values of several wildcard entries.
pub trait Rank {
    fn rank(&self) -> u64 {
        0
    }
}

impl Rank for String {}
impl Rank for Option<String> {}
impl Rank for Vec<String> {}

/// 0 stands for no limit.
impl Rank for u64 {
    fn rank(&self) -> u64 {
        self.wrapping_sub(1)
    }
}

impl Rank for u32 {
    fn rank(&self) -> u64 {
        u64::from(*self).rank()
    }
}

impl Rank for Option<u32> {
    fn rank(&self) -> u64 {
        self.map_or(0, |count| u64::from(count) + 1)
    }
}

impl Rank for bool {
    fn rank(&self) -> u64 {
        (*self).into()
    }
}

pub fn parse_description(text: &str) -> Result<String, String> {
    match text.len() {
        ..=1024 => Ok(text.to_owned()),
        _ => Err("expected at most 1024 bytes".to_owned()),
    }
}

pub fn parse_text(text: &str) -> Result<String, String> {
    match text.contains(char::is_control) {
        true => Err("it has a control character".to_owned()),
        false => Ok(text.trim().to_owned()),
    }
}

/// Those of gateways or queue managers.
pub fn parse_names(text: &str) -> Result<Vec<String>, String> {
    let mut names = Vec::new();
    for name in text.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        crate::gateway::check_name(name).map_err(|why| why.cause)?;
        if names.iter().any(|earlier| earlier == name) || names.len() == 64 {
            return Err("expected at most 64 names, each once".to_owned());
        }
        names.push(name.to_owned());
    }
    Ok(names)
}

pub fn parse_name(text: &str) -> Result<Option<String>, String> {
    let mut names = parse_names(text)?;
    if names.len() > 1 { Err("expected one name".to_owned()) } else { Ok(names.pop()) }
}

pub fn print_names(names: &[String]) -> String {
    names.join(",")
}

pub fn parse_count<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    text.trim().parse().map_err(|_| "expected a whole number, 0 or more".to_owned())
}

pub fn parse_from_one(text: &str, most: usize) -> Result<u32, String> {
    let count =
        text.trim().parse().ok().filter(|count: &u32| (1..=most).contains(&(*count as usize)));
    count.ok_or_else(|| format!("expected a whole number from 1 to {most}"))
}

pub fn parse_turn(text: &str) -> Result<u32, String> {
    parse_from_one(text, MAX_UNIT_MESSAGES)
}

pub fn parse_trigger_depth(text: &str) -> Result<u32, String> {
    parse_from_one(text, 999_999_999)
}

pub fn parse_priority(text: &str) -> Result<u32, String> {
    parse_count(text).ok().filter(|it| *it <= 9).ok_or("expected 0 to 9".to_owned())
}

pub fn parse_percent(text: &str) -> Result<u32, String> {
    parse_count(text).ok().filter(|it| *it <= 100).ok_or("expected 0 to 100".to_owned())
}

pub fn parse_id_count(text: &str) -> Result<u32, String> {
    parse_from_one(text, MAX_DEDUP_IDS)
}

pub fn parse_length(text: &str) -> Result<u64, String> {
    match parse_size(text)? {
        length @ ..=MAX_MESSAGE_LENGTH => Ok(length),
        _ => Err("expected at most 512MiB".to_owned()),
    }
}

pub fn parse_flow_control(text: &str) -> Result<u64, String> {
    match text.trim() {
        "" | "true" | "on" => Ok(USUAL_FLOW_CONTROL),
        "false" | "off" => Ok(0),
        size => parse_size(size),
    }
}

pub fn parse_prefetch(text: &str) -> Result<Option<u32>, String> {
    match text.trim() {
        none if none.eq_ignore_ascii_case("none") => Ok(Some(0)),
        count => match count.parse() {
            Ok(count) => Ok((count > 0).then_some(count)),
            Err(_) => Err("expected a whole number, or none".to_owned()),
        },
    }
}

pub fn parse_millis(text: &str) -> Result<u64, String> {
    parse_duration(text).map(|time| time.as_millis() as u64)
}

pub fn parse_queue(text: &str) -> Result<Option<String>, String> {
    match text.trim() {
        "" => Ok(None),
        name @ crate::wire::UNDELIVERED_QUEUE => Ok(Some(name.to_owned())),
        name => QueueName::new(name).map(|_| Some(name.to_owned())).map_err(|why| why.cause),
    }
}

pub fn parse_store(text: &str) -> Result<String, String> {
    match text.trim() {
        super::META_STORE => {
            Err(format!("it holds only definitions; use {}", super::FAILSAFE_STORE))
        }
        name => super::check_store_name(name).map(|()| name.to_owned()),
    }
}

pub fn parse_target(text: &str) -> Result<Option<String>, String> {
    match text.trim().strip_prefix("topic://") {
        Some(topic) => {
            TopicName::new(topic).map(|_| Some(text.trim().into())).map_err(|why| why.cause)
        }
        None => parse_queue(text),
    }
}

pub fn plain(value: &impl Display) -> String {
    value.to_string()
}

pub fn print_enabled(enabled: &bool) -> String {
    if *enabled { "enabled" } else { "disabled" }.to_owned()
}

pub fn print_name(name: &Option<String>) -> String {
    name.clone().unwrap_or_default()
}

pub fn print_prefetch(prefetch: &Option<u32>) -> String {
    match prefetch {
        Some(0) => "none".to_owned(),
        count => count.unwrap_or(0).to_string(),
    }
}

pub fn print_millis(millis: &u64) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    match units.into_iter().find(|(unit, _)| millis.is_multiple_of(*unit)) {
        _ if *millis == 0 => "0".to_owned(),
        Some((unit, suffix)) => format!("{}{suffix}", millis / unit),
        None => format!("{millis}ms"),
    }
}
