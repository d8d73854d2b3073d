//! Values that several commands take.

use std::time::Duration;

use baton_client::Wait;
use baton_model::units::parse_duration;
use clap::Args;

#[derive(Args)]
pub struct Selection {
    /// Only messages that match this JMS selector, such as "region = 'EU'"
    #[arg(long, short, value_name = "SELECTOR", value_parser = parse_not_blank)]
    selector: Option<String>,
}

impl Selection {
    /// Empty if every message is wanted.
    pub fn text(&self) -> &str {
        self.selector.as_deref().unwrap_or_default()
    }
}

/// An unset shell variable must not pass for a name, or for a selector that takes everything.
pub fn parse_not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}

pub fn parse_wait(text: &str) -> Result<Wait, String> {
    if text.eq_ignore_ascii_case("forever") {
        return Ok(Wait::Forever);
    }
    parse_duration(text).map(Wait::For).map_err(|why| format!("{why}, or `forever`"))
}

/// The time between two looks at a queue manager.
pub fn parse_interval(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(50)..=Duration::from_secs(3600);
    let interval = Some(parse_duration(text)?).filter(|it| allowed.contains(it));
    interval.ok_or_else(|| "expected between 50ms and 1h".to_owned())
}

pub fn parse_count(text: &str) -> Result<u64, String> {
    let count = text.parse().ok().filter(|count| *count > 0);
    count.ok_or_else(|| "expected a whole number, 1 or more".to_owned())
}
