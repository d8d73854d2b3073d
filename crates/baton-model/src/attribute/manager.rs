//! The attributes of the queue manager itself.

use super::values::{
    parse_count, parse_from_one, parse_length, parse_millis, parse_queue, plain, print_enabled,
    print_millis, print_name,
};
use super::{ChannelEvents, NpsendCheck, Settings};
use crate::limits::{MAX_LINKS, MAX_MESSAGE_LENGTH, MAX_UNIT_MESSAGES};
use crate::units::{parse_size, parse_switch};
use crate::{ReasonCode, Refusal};

/// [`MANAGER_CATALOGUE`] describes each field. Times are in milliseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ManagerAttributes {
    pub authority_events: bool,
    pub authorization: bool,
    pub channel_events: ChannelEvents,
    pub dead_letter_queue: Option<String>,
    pub default_xmit_queue: Option<String>,
    pub ft_reconnect_timeout: u64,
    pub max_connections: u64,
    pub max_connections_per_user: u64,
    pub max_length: u64,
    pub max_links: u32,
    pub max_unit_age: u64,
    pub max_unit_bytes: u64,
    pub max_unit_messages: u32,
    pub npsend_check_mode: NpsendCheck,
    pub outcome_retention: u64,
    pub performance_events: bool,
    pub trigger_interval: u64,
}

impl Default for ManagerAttributes {
    fn default() -> Self {
        Self {
            authority_events: false,
            authorization: true,
            channel_events: ChannelEvents::Disabled,
            dead_letter_queue: None,
            default_xmit_queue: None,
            ft_reconnect_timeout: 60_000,
            max_connections: 100_000,
            max_connections_per_user: 0,
            max_length: MAX_MESSAGE_LENGTH,
            max_links: MAX_LINKS as u32,
            max_unit_age: 0,
            max_unit_bytes: 0,
            max_unit_messages: MAX_UNIT_MESSAGES as u32,
            npsend_check_mode: NpsendCheck::Auth,
            outcome_retention: 3_600_000,
            performance_events: false,
            trigger_interval: 999_999_999,
        }
    }
}

pub struct ManagerAttribute {
    pub name: &'static str,
    /// The form of the value, for help texts.
    pub value: &'static str,
    pub meaning: &'static str,
    print: fn(&ManagerAttributes) -> String,
    parse: fn(&mut ManagerAttributes, &str) -> Result<(), String>,
}

macro_rules! catalogue {
    ($($field:ident $value:literal, $parse:expr, $print:expr, $meaning:literal;)*) => {
        &[$(ManagerAttribute {
            name: stringify!($field),
            value: $value,
            meaning: $meaning,
            print: |attributes| $print(&attributes.$field),
            parse: |attributes, text| $parse(text).map(|value| attributes.$field = value),
        }),*]
    };
}

pub const MANAGER_CATALOGUE: &[ManagerAttribute] = catalogue! {
    authority_events "enabled|disabled", parse_switch, print_enabled,
        "Refusals with 2035 put event messages on SYSTEM.ADMIN.QMGR.EVENT.";
    authorization "enabled|disabled", parse_switch, print_enabled,
        "If disabled, anyone may connect and use queues and topics. Admin commands still need grants.";
    channel_events "enabled|exception|disabled", str::parse, plain,
        "Channels that start and stop put event messages on SYSTEM.ADMIN.CHANNEL.EVENT.";
    dead_letter_queue "QUEUE", parse_queue, print_name,
        "Takes dead letters in place of SYSTEM.DEAD.LETTER.QUEUE, whenever it can.";
    default_xmit_queue "QUEUE", parse_queue, print_name,
        "The transmission queue for queue managers that no other leads to.";
    ft_reconnect_timeout "TIME", parse_millis, print_millis,
        "How long a fault-tolerant client's non-durable subscriptions wait for it; 0 for not at all.";
    max_connections "N", parse_count, plain,
        "The most connections in all; 0 is no limit.";
    max_connections_per_user "N", parse_count, plain,
        "The most connections of one user; 0 is no limit.";
    max_length "SIZE", parse_length, plain,
        "The longest message body, on any queue.";
    max_links "N", parse_links, plain,
        "The most producers and consumers on one connection.";
    max_unit_age "TIME", parse_millis, print_millis,
        "A connection whose unit of work gets this old is ended; 0 is no limit.";
    max_unit_bytes "SIZE", parse_size, plain,
        "The most bytes that one unit of work may put; 0 is no limit.";
    max_unit_messages "N", parse_messages, plain,
        "The most puts and gets in one unit of work.";
    npsend_check_mode "always|never|temp_dest|auth|temp_auth", str::parse, plain,
        "When a client waits for the outcome of a non-persistent put; it learns this as it connects.";
    outcome_retention "TIME", parse_retention, print_millis,
        "How long a client may ask what became of a commit or a put.";
    performance_events "enabled|disabled", parse_switch, print_enabled,
        "Queues that fill and empty put event messages on SYSTEM.ADMIN.PERFM.EVENT.";
    trigger_interval "TIME", parse_millis, print_millis,
        "After this long, a message triggers a queue of trigger_type=first that is not empty.";
};

fn parse_links(text: &str) -> Result<u32, String> {
    // An administrator needs two to raise it again.
    let links = parse_from_one(text, MAX_LINKS).ok().filter(|links| *links >= 2);
    links.ok_or_else(|| format!("expected a whole number from 2 to {MAX_LINKS}"))
}

fn parse_messages(text: &str) -> Result<u32, String> {
    parse_from_one(text, MAX_UNIT_MESSAGES)
}

fn parse_retention(text: &str) -> Result<u64, String> {
    Some(parse_millis(text)?).filter(|time| *time >= 1000).ok_or("expected at least 1s".to_owned())
}

impl ManagerAttributes {
    /// These attributes with all of `changes` applied, or the first thing wrong with them.
    pub fn with(&self, changes: &Settings) -> Result<Self, Refusal> {
        let mut changed = self.clone();
        for (name, value) in changes {
            let plain_name = name.trim().to_ascii_lowercase().replace('-', "_");
            let applied = match MANAGER_CATALOGUE.iter().find(|it| it.name == plain_name) {
                Some(attribute) => (attribute.parse)(&mut changed, value),
                None => {
                    let names: Vec<_> = MANAGER_CATALOGUE.iter().map(|it| it.name).collect();
                    Err(format!("expected one of {}", names.join(", ")))
                }
            };
            let cause = |why| format!("{name:.64}={value:.64}: {why}");
            applied.map_err(|why| Refusal::new(ReasonCode::OPTIONS_ERROR, "", cause(why)))?;
        }
        Ok(changed)
    }

    pub fn settings(&self) -> Settings {
        MANAGER_CATALOGUE.iter().map(|it| (it.name.to_owned(), (it.print)(self))).collect()
    }
}
