//! What commands print.

pub mod message;
mod pieces;
mod printer;
mod table;

use std::io::{self, Write};

use baton_model::refusal::Printable;
pub use printer::{Layout, Printer};
use serde_json::json;
pub use table::{Table, fields};

use crate::context::Context;
use crate::failure::{Failure, Outcome};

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

/// "1 message", "2 messages".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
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

/// The word that JSON has for a state, so that both forms of a report agree.
pub fn word(state: impl serde::Serialize) -> String {
    let value = serde_json::to_value(state).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}
