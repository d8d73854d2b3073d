//! Values that several commands take.

use baton_client::Wait;
use baton_model::units::parse_duration;

pub fn parse_wait(text: &str) -> Result<Wait, String> {
    if text.eq_ignore_ascii_case("forever") {
        return Ok(Wait::Forever);
    }
    parse_duration(text).map(Wait::For).map_err(|why| format!("{why}, or `forever`"))
}

pub fn parse_count(text: &str) -> Result<u64, String> {
    let count = text.parse().ok().filter(|count| *count > 0);
    count.ok_or_else(|| "expected a whole number, 1 or more".to_owned())
}
