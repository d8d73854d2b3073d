//! An overview as lines that fit a screen.

use baton_model::admin::{Alert, GatewayFigures, QueueFigures, Severity};
use baton_model::refusal::Printable;
use baton_model::replica::GroupStatus;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::overview::{Overview, Queue, Sort};
use crate::alert;
use crate::output::{Table, counted, elapsed, size, word};

/// What the queues' table needs beside its names.
const FIGURES_COLUMNS: usize = 56;
const NARROWEST_NAME: usize = 16;

#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Heading,
    Good,
    Warning,
    Critical,
}

pub struct Line {
    /// It has no control characters.
    pub text: String,
    pub tone: Tone,
}

impl Line {
    fn new(tone: Tone, text: &str) -> Self {
        Self { text: Printable(text).to_string(), tone }
    }
}

/// A screenful, whose last line has the keys, or why the figures are old.
pub fn with_keys(overview: &Overview, sort: Sort, trouble: Option<&str>, size: Size) -> Vec<Line> {
    let rows = size.rows.saturating_sub(1);
    let mut lines = draw(overview, sort, Size { rows, ..size });
    lines.resize_with(rows, || Line::new(Tone::Plain, ""));
    let keys = "q quit   sort: m mixed  d depth  i in  o out  a age  n name";
    let last = match trouble {
        Some(why) => Line::new(Tone::Critical, &format!("NOT CURRENT, trying again: {why}")),
        None => Line::new(Tone::Heading, keys),
    };
    lines.push(Line { text: clip(&last.text, size.columns), ..last });
    lines
}

pub fn draw(overview: &Overview, sort: Sort, size: Size) -> Vec<Line> {
    let name_columns = size.columns.saturating_sub(FIGURES_COLUMNS).max(NARROWEST_NAME);
    let name = |text: &str| clip(&Printable(text).to_string(), name_columns);
    let mut lines = head(overview);
    lines.extend(shorten(problems(&overview.problems), (size.rows / 4).max(2)));
    let lesser = [turns(overview, name), channels(overview, name), stores(overview, name)];
    let lesser = lesser.into_iter().chain(overview.group.as_ref().map(replicas));
    let lesser = Vec::from_iter(lesser.filter(|table| table.len() > 1));
    // The queues get at least half of what is left.
    let room = size.rows.saturating_sub(lines.len());
    let wanted = (overview.queues.len() + 2).min(room / 2);
    let each = ((room - wanted) / lesser.len().max(1)).saturating_sub(1).max(2);
    let mut below = Vec::new();
    for table in lesser {
        below.push(Line::new(Tone::Plain, ""));
        below.extend(shorten(table, each));
    }
    let rows = room.saturating_sub(below.len()).max(wanted).saturating_sub(1).max(2);
    lines.push(Line::new(Tone::Plain, ""));
    lines.extend(queues(&overview.queues, sort, rows, name));
    lines.extend(below);
    lines.truncate(size.rows);
    lines.iter_mut().for_each(|line| line.text = clip(&line.text, size.columns));
    lines
}

fn clip(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

fn shorten(mut lines: Vec<Line>, most: usize) -> Vec<Line> {
    let more = lines.len().saturating_sub(most);
    lines.truncate(most);
    if let (1.., Some(first)) = (more, lines.first_mut()) {
        first.text += &format!("  (+{more} more)");
    }
    lines
}

fn lines_of<const N: usize>(table: &Table<N>) -> Vec<Line> {
    let tone = |row| if row == 0 { Tone::Heading } else { Tone::Plain };
    table.render().lines().enumerate().map(|(row, text)| Line::new(tone(row), text)).collect()
}

fn brief(micros: u64) -> String {
    match micros {
        0..10_000 => format!("{:.1}ms", micros as f64 / 1000.0),
        _ => elapsed(micros / 1000),
    }
}

fn or_dash<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".to_owned(), show)
}

fn head(overview: &Overview) -> Vec<Line> {
    let (status, host) = (&overview.status, overview.host.as_ref());
    let who = format!(
        "{}  {}, {}  up {}  cpu {}  memory {}  disk free {}",
        status.name,
        word(status.role),
        word(status.state),
        elapsed(status.uptime_ms),
        or_dash(overview.cpu_percent, |percent| format!("{percent}%")),
        or_dash(host.and_then(|it| it.resident_bytes), size),
        or_dash(host.and_then(|it| it.disk_free_bytes), size),
    );
    let what = format!(
        "in {}/s  out {}/s  p99 wait {}  {}  {}  {} open",
        overview.in_per_second,
        overview.out_per_second,
        or_dash(overview.latency_us, brief),
        counted(status.messages, "message"),
        counted(status.connections, "connection"),
        counted(status.units_of_work, "unit"),
    );
    vec![Line::new(Tone::Heading, &who), Line::new(Tone::Plain, &what), Line::new(Tone::Plain, "")]
}

fn problems(alerts: &[Alert]) -> Vec<Line> {
    if alerts.is_empty() {
        return vec![Line::new(Tone::Good, "No problems.")];
    }
    let line = |alert: &Alert| {
        let tone = match alert.severity {
            Severity::Critical => Tone::Critical,
            Severity::Warning => Tone::Warning,
            _ => Tone::Plain,
        };
        let (severity, state) = (word(alert.severity).to_uppercase(), alert::state(alert));
        Line::new(tone, &format!("{severity:8}  {} ({state})", alert.summary))
    };
    let heading = Line::new(Tone::Heading, "PROBLEMS: `baton diagnose` says what to do");
    [heading].into_iter().chain(alerts.iter().map(line)).collect()
}

fn label(queue: &QueueFigures) -> String {
    match (&queue.topic, &queue.subscription) {
        (Some(topic), Some(name)) => format!("{name} on {topic}"),
        (Some(topic), None) => format!("subscriber of {topic}"),
        _ => queue.name.clone(),
    }
}

fn queues(all: &[Queue], sort: Sort, rows: usize, name: impl Fn(&str) -> String) -> Vec<Line> {
    let shown = &all[..all.len().min(rows - 1)];
    let first = format!("QUEUES {}/{}, {}", shown.len(), all.len(), sort.word());
    let mut table =
        Table::new([&first, ">DEPTH", ">FULL", ">IN/S", ">OUT/S", ">OLDEST", ">CONS", ">PROD", ""]);
    for Queue { figures, in_per_second, out_per_second } in shown {
        let percent = |used: u64, most| used.saturating_mul(100).checked_div(most);
        let full = percent(figures.depth, figures.max_depth)
            .max(percent(figures.bytes, figures.max_bytes));
        table.row([
            &name(&label(figures)),
            &figures.depth,
            &or_dash(full, |percent| format!("{percent}%")),
            in_per_second,
            out_per_second,
            &or_dash(figures.oldest_ms, elapsed),
            &figures.consumers,
            &figures.producers,
            if figures.halts > 0 { &"halted" } else { &"" },
        ]);
    }
    lines_of(&table)
}

fn turns(overview: &Overview, name: impl Fn(&str) -> String) -> Vec<Line> {
    let mut table = Table::new(["TURN OR TOKEN", "HELD BY", ">WAITING"]);
    for Queue { figures, .. } in &overview.queues {
        if figures.holder.is_some() || figures.waiters > 0 {
            let holder = figures.holder.map_or("nobody".to_owned(), |id| {
                let client = overview.holders.get(&id).map_or("", String::as_str);
                format!("connection {id} {}", name(client))
            });
            table.row([&name(&label(figures)), &holder, &figures.waiters]);
        }
    }
    lines_of(&table)
}

fn channels(overview: &Overview, name: impl Fn(&str) -> String) -> Vec<Line> {
    let mut table = Table::new(["CHANNEL", "TYPE", "STATE", ">BACKLOG", "NOTE"]);
    let mut gateways = Vec::from_iter(&overview.gateways);
    gateways.sort_by_key(|it| it.status.problem.is_none());
    for GatewayFigures { status, .. } in gateways {
        let note =
            status.problem.as_ref().map(|it| it.cause.as_str()).or(status.partner.as_deref());
        let note = note.unwrap_or_default();
        table.row([&name(&status.name), &status.kind, &status.state, &status.backlog, &note]);
    }
    for channel in &overview.channels {
        let state = if channel.stopped { "stopped" } else { "running" };
        let note = counted(channel.connections, "connection");
        table.row([&name(&channel.name), &"client", &state, &"-", &note]);
    }
    lines_of(&table)
}

fn stores(overview: &Overview, name: impl Fn(&str) -> String) -> Vec<Line> {
    let mut table = Table::new(["STORE", "STATE", ">MESSAGES", ">ON DISK", ">SYNCS/S", ">SYNC"]);
    for store in &overview.stores {
        table.row([
            &name(&store.name),
            &word(store.state),
            &store.messages,
            &size(store.disk_bytes),
            &store.syncs_per_second,
            &or_dash(store.sync_us, brief),
        ]);
    }
    lines_of(&table)
}

fn replicas(group: &GroupStatus) -> Vec<Line> {
    let mut table = Table::new([">NODE", "DUTY", "STATE", "LAG"]);
    for member in &group.members {
        let lag = or_dash(member.lag, |it| {
            format!("{}, {}", counted(it.messages, "message"), elapsed(it.ms))
        });
        table.row([&member.node, &word(member.duty), &word(member.state), &lag]);
    }
    lines_of(&table)
}
