//! Counts, sizes, durations and switches as people write them.

use std::time::Duration;

fn split_number(text: &str) -> Option<(u64, String)> {
    let text = text.trim();
    let digits = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    Some((text[..digits].parse().ok()?, text[digits..].trim().to_ascii_lowercase()))
}

/// "1 message", "2 messages".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Reads `4096`, `64KiB`, `4MB` or `1G`. Every unit is a power of 1,024, as in MQ and EMS.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let bytes = split_number(text).and_then(|(number, unit)| {
        number.checked_mul(match unit.as_str() {
            "" | "b" => 1,
            "k" | "kb" | "kib" => 1 << 10,
            "m" | "mb" | "mib" => 1 << 20,
            "g" | "gb" | "gib" => 1 << 30,
            _ => return None,
        })
    });
    bytes.ok_or_else(|| "expected a size such as 4096, 64KiB or 4MiB".to_owned())
}

/// Reads `250ms`, `30s`, `5m`, `2h` or `1d`. A bare number counts seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let millis = split_number(text).and_then(|(number, unit)| {
        number.checked_mul(match unit.as_str() {
            "ms" | "msec" => 1,
            "" | "s" | "sec" => 1000,
            "m" | "min" => 60_000,
            "h" | "hour" => 3_600_000,
            "d" | "day" => 86_400_000,
            _ => return None,
        })
    });
    millis
        .map(Duration::from_millis)
        .ok_or_else(|| "expected a duration such as 250ms, 30s or 5m".to_owned())
}

/// Reads `true`, `yes`, `on` or `enabled`, and their opposites.
pub fn parse_switch(text: &str) -> Result<bool, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "enable" | "enabled" | "1" => Ok(true),
        "false" | "no" | "off" | "disable" | "disabled" | "inhibited" | "0" => Ok(false),
        _ => Err("expected true or false (or enabled or disabled)".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_scale_and_nonsense_is_refused() {
        assert_eq!(parse_size("4 MB"), Ok(4 << 20));
        assert_eq!(parse_duration("250ms"), Ok(Duration::from_millis(250)));
        assert_eq!(parse_duration("2"), Ok(Duration::from_secs(2)));
        for text in ["", "-1", "1.5", "4 apples", "18446744073709551615g"] {
            assert!(parse_size(text).is_err() && parse_duration(text).is_err(), "{text}");
        }
    }
}
