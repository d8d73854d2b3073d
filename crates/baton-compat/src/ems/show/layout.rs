//! Tables, fields and figures as `tibemsadmin` lays them out.

use baton_model::attribute::Settings;
use baton_model::refusal::Printable;
use unicode_width::UnicodeWidthStr;

use crate::ems::words::quoted;

/// In place of a figure that is not kept.
pub const UNKNOWN: &str = "-";

pub fn width(text: &str) -> usize {
    Printable(text).to_string().width()
}

pub fn padded(text: &str, columns: usize) -> String {
    format!("{}{}", Printable(text), " ".repeat(columns.saturating_sub(width(text))))
}

/// A heading that begins with `>` is aligned right, with its column.
pub fn table(indent: &str, headings: &[&str], rows: Vec<Vec<String>>) -> String {
    let titles = headings.iter().map(|it| it.trim_start_matches('>').to_owned()).collect();
    let rows: Vec<Vec<String>> = [titles].into_iter().chain(rows).collect();
    let widest = |column: usize| rows.iter().map(|row| width(&row[column])).max().unwrap_or(0);
    let widths: Vec<_> = (0..headings.len()).map(widest).collect();
    let cell = |(column, text): (usize, &String)| match headings[column].starts_with('>') {
        true => format!("{}{}", " ".repeat(widths[column] - width(text)), Printable(text)),
        false => padded(text, widths[column]),
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ");
    rows.iter().map(|row| format!("{indent}{}\n", line(row).trim_end())).collect()
}

/// `Label: value` lines.
pub fn fields<L: AsRef<str>>(
    columns: usize,
    pairs: impl IntoIterator<Item = (L, String)>,
) -> String {
    let line = |(label, value): (L, String)| {
        let label = padded(&format!("{}: ", label.as_ref()), columns);
        format!(" {label}{}\n", Printable(if value.is_empty() { "<none>" } else { &value }))
    };
    pairs.into_iter().map(line).collect()
}

/// The line for what is only kept, if anything is.
pub fn without_effect(kept: &Settings) -> Option<(&'static str, String)> {
    let print = |(name, value): (&String, &String)| match value.is_empty() {
        true => name.clone(),
        false => format!("{name}={}", quoted(value)),
    };
    let all: Vec<_> = kept.iter().map(print).collect();
    (!all.is_empty()).then(|| ("Without Effect", all.join(",")))
}

pub fn size(bytes: u64) -> String {
    let (unit, name) = match bytes {
        ..0x10_0000 => (1 << 10, "Kb"),
        0x10_0000..0x4000_0000 => (1 << 20, "MB"),
        _ => (1 << 30, "GB"),
    };
    format!("{:.1} {name}", bytes as f64 / f64::from(unit))
}

/// A connection's age.
pub fn clock(millis: u64) -> String {
    let seconds = millis / 1000;
    let (days, hours, minutes) = (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60);
    match (seconds, days) {
        (..60, _) => format!("{seconds}.{:03}", millis % 1000),
        (_, 0) => format!("{hours}:{minutes:02}:{:02}", seconds % 60),
        _ => format!("{days}:{hours:02}:{minutes:02}:{:02}", seconds % 60),
    }
}

/// The server's age.
pub fn uptime(millis: u64) -> String {
    let seconds = millis / 1000;
    let parts = [
        (seconds / 86_400, "days"),
        (seconds / 3600 % 24, "hours"),
        (seconds / 60 % 60, "minutes"),
    ];
    let parts = parts.into_iter().skip_while(|(count, _)| *count == 0);
    match parts.map(|(count, unit)| format!("{count} {unit}")).collect::<Vec<_>>() {
        none if none.is_empty() => format!("{seconds} seconds"),
        parts => parts.join(" "),
    }
}
