//! How alerts put things.

use baton_model::refusal::Printable;
use baton_model::shell;
pub use baton_model::units::counted;

const MAX_CHARACTERS: usize = 600;
/// A remedy with two of these still fits a trap, so no command is ever cut short.
const MAX_QUOTED_BYTES: usize = 128;

pub struct Words {
    pub summary: String,
    pub remedy: String,
}

/// Both become one bounded line, whatever clients have put into the names in them.
pub fn words(summary: impl AsRef<str>, remedy: impl AsRef<str>) -> Words {
    let line = |text: &str| Printable(&format!("{text:.MAX_CHARACTERS$}")).to_string();
    Words { summary: line(summary.as_ref()), remedy: line(remedy.as_ref()) }
}

/// A name as it goes into a command that someone will paste. One that would read as an option,
/// or end the command's backquotes, is left for the operator to fill in.
pub fn quoted(name: &str) -> String {
    let quoted = shell::quote(name);
    let misleads = name.starts_with('-') || name.contains(|c: char| c == '`' || c.is_control());
    if misleads || quoted.len() > MAX_QUOTED_BYTES { "NAME".into() } else { quoted }
}

pub fn span(millis: u64) -> String {
    match millis {
        0..1000 => format!("{millis} ms"),
        1000..120_000 => format!("{} s", millis / 1000),
        120_000..7_200_000 => format!("{} min", millis / 60_000),
        7_200_000..172_800_000 => format!("{} h", millis / 3_600_000),
        _ => format!("{} days", millis / 86_400_000),
    }
}

pub fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1_u64 << shift) as f64),
        None => counted(bytes, "byte"),
    }
}

/// Rounded down, so that only a whole is 100. `None` without a limit.
pub fn percent(part: u64, whole: u64) -> Option<u64> {
    part.saturating_mul(100).checked_div(whole)
}
