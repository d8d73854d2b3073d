//! What every message of one command has in common.

use std::time::Duration;

use baton_client::{Message, Value};
use baton_model::units::{parse_duration, parse_switch};
use clap::{Args, value_parser};

use crate::arguments::parse_not_blank;

#[derive(Args)]
#[command(next_help_heading = "Message options")]
pub struct Template {
    /// Send bytes even if they are valid UTF-8; with --lines, only split at each LF
    #[arg(long)]
    pub binary: bool,
    /// Do not keep the messages through a restart
    #[arg(long)]
    non_persistent: bool,
    /// From 0 to 9; higher goes first [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(0..=9))]
    priority: Option<u8>,
    /// Expire after this long, such as 30s or 2h
    #[arg(long, visible_alias = "expiry", value_name = "TIME", value_parser = parse_ttl)]
    ttl: Option<Duration>,
    /// Keep the messages from consumers for this long, such as 30s or 2h
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    delay: Option<Duration>,
    /// Set a property; TYPE is string (the default), int, long, double or bool
    #[arg(long = "property", short, value_name = "KEY[:TYPE]=VALUE")]
    #[arg(value_parser = parse_property)]
    properties: Vec<(String, Value)>,
    /// Set the message id
    #[arg(long, value_name = "ID")]
    message_id: Option<String>,
    /// Set the correlation id
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
    /// Set the group (JMSXGroupID), within which a queue with order=group keeps order
    #[arg(long, value_name = "ID", value_parser = parse_not_blank)]
    group: Option<String>,
    /// Have a queue that has seen this id drop the message; several get ID.1, ID.2 and so on
    #[arg(long, value_name = "ID", value_parser = parse_not_blank)]
    pub dedup_id: Option<String>,
    /// Compress the body; Baton's own clients inflate it again
    #[arg(long)]
    pub compress: bool,
}

impl Template {
    pub fn message(&self, body: Vec<u8>) -> Message {
        let mut message = match self.binary {
            true => Message::bytes(body),
            false => text_or_bytes(body),
        };
        message = message.with_persistence(!self.non_persistent);
        if let Some(priority) = self.priority {
            message = message.with_priority(priority);
        }
        if let Some(time) = self.ttl {
            message = message.with_time_to_live(time);
        }
        if let Some(time) = self.delay {
            message = message.with_delay(time);
        }
        if let Some(id) = &self.message_id {
            message = message.with_message_id(id.as_str());
        }
        if let Some(id) = &self.correlation_id {
            message = message.with_correlation_id(id.as_str());
        }
        if let Some(group) = &self.group {
            message = message.with_group(group);
        }
        if let Some(id) = &self.dedup_id {
            message = message.with_dedup_id(id);
        }
        if self.compress {
            message = message.with_compression(true);
        }
        for (name, value) in &self.properties {
            message = message.with_property(name, value.clone());
        }
        message
    }
}

pub fn text_or_bytes(body: Vec<u8>) -> Message {
    String::from_utf8(body).map_or_else(|error| Message::bytes(error.into_bytes()), Message::text)
}

fn parse_ttl(text: &str) -> Result<Duration, String> {
    let time = parse_duration(text)?;
    match u32::try_from(time.as_millis()) {
        Ok(1..) => Ok(time),
        _ => Err("expected from 1ms to 49d; leave it out for no expiry".to_owned()),
    }
}

fn parse_property(text: &str) -> Result<(String, Value), String> {
    let (key, text) = text.split_once('=').ok_or("expected KEY=VALUE or KEY:TYPE=VALUE")?;
    let (name, kind) = key.rsplit_once(':').unwrap_or((key, "string"));
    if name.is_empty() {
        return Err("the property has no name".to_owned());
    }
    let value = match kind {
        "string" => Ok(text.into()),
        "int" => text.parse().map(Value::Int).map_err(|_| "a whole number of 32 bits"),
        "long" => text.parse().map(Value::Long).map_err(|_| "a whole number of 64 bits"),
        "double" => text.parse().map(Value::Double).map_err(|_| "a number such as 2.5"),
        "bool" => parse_switch(text).map(Value::Bool).map_err(|_| "true or false"),
        _ => Err("string, int, long, double or bool after the last colon"),
    };
    Ok((name.to_owned(), value.map_err(|wanted| format!("expected {wanted}"))?))
}
