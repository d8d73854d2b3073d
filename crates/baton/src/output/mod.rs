//! What commands print.

pub mod message;
mod pieces;
mod printer;
mod table;

use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use baton_model::refusal::Printable;
pub use baton_model::units::counted;
pub use printer::{Layout, Printer};
use serde_json::json;
pub use table::{Table, fields};

use crate::context::Context;
use crate::failure::{Failure, Outcome};

/// The last second that RFC 3339 can write.
pub const LATEST_MS: u64 = 253_402_300_799_000;

pub fn print(report: &str) -> Outcome {
    let written = writeln!(io::stdout(), "{report}");
    written
        .map_err(Failure::cannot("write to standard output"))
        .or_else(Failure::unless_reader_left)
}

/// Prints `report`, or a sentence such as "Created user app."
pub fn tell(context: &Context, report: &impl serde::Serialize, what: &str, name: &str) -> Outcome {
    context.print(report, || format!("{what} {}.", Printable(name)))
}

pub fn tell_deleted(context: &Context, kind: &str, name: &str) -> Outcome {
    tell(context, &json!({ "name": name, "deleted": true }), &format!("Deleted {kind}"), name)
}

/// A time in its two largest units.
pub fn elapsed(millis: u64) -> String {
    let seconds = millis / 1000;
    match seconds {
        0 => format!("{millis}ms"),
        1..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// A time in milliseconds since 1970, in UTC.
pub fn moment(millis: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_millis(millis.min(LATEST_MS));
    humantime::format_rfc3339_millis(time).to_string()
}

/// "512B", "1.5MiB".
pub fn size(bytes: u64) -> String {
    const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
    match (bytes.max(1).ilog(1024) as usize).min(UNITS.len() - 1) {
        0 => format!("{bytes}B"),
        power => format!("{:.1}{}", bytes as f64 / 1024f64.powi(power as i32), UNITS[power]),
    }
}

/// The word that JSON has for a state, so that both forms of a report agree.
pub fn word(state: impl serde::Serialize) -> String {
    let value = serde_json::to_value(state).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}
