//! Figures of each queue and subscription.

use baton_model::admin::{Figures, QueueFigures, QueuePurpose};

use super::{Measure, Unit, measure};
use crate::scan::Scan;
use crate::words::{Words, counted, percent, quoted, size, span, words};

pub const MEASURES: &[Measure] = &[
    measure("queue_depth", Unit::Count, depth),
    measure("queue_bytes", Unit::Bytes, bytes),
    measure("queue_percent", Unit::Percent, fullness),
    measure("queue_age", Unit::Time, age),
    measure("queue_consumers", Unit::Count, consumers),
    measure("queue_halts", Unit::Fault, halts),
    measure("queue_puts", Unit::Count, |figures, scan| {
        traffic(figures, scan, "put", |queue| queue.enqueued)
    })
    .windowed(),
    measure("queue_gets", Unit::Count, |figures, scan| {
        traffic(figures, scan, "get", |queue| queue.dequeued)
    })
    .windowed(),
    measure("queue_backouts", Unit::Count, |figures, scan| {
        traffic(figures, scan, "backout", |queue| queue.backouts)
    })
    .windowed(),
    measure("new_dead_letters", Unit::Count, new_dead_letters).windowed(),
    measure("tokens", Unit::Count, tokens),
    measure("extra_tokens", Unit::Fault, extra_tokens),
];

/// Tokens stay for ever, and events may have no reader.
pub fn with_work(figures: &Figures) -> impl Iterator<Item = &QueueFigures> {
    let has_work = |purpose| !matches!(purpose, QueuePurpose::Token | QueuePurpose::Events);
    figures.queues.iter().filter(move |queue| has_work(queue.purpose))
}

fn with_purpose(figures: &Figures, purpose: QueuePurpose) -> impl Iterator<Item = &QueueFigures> {
    figures.queues.iter().filter(move |queue| queue.purpose == purpose)
}

fn about(queue: &QueueFigures, fact: &str) -> Words {
    let consumers = counted(queue.consumers, "consumer");
    words(format!("{} {fact}; it has {consumers}", label(queue)), drain(queue))
}

/// The name of a subscription's queue is only a number.
fn label(QueueFigures { name, topic, subscription, .. }: &QueueFigures) -> String {
    match (topic, subscription) {
        (Some(topic), Some(own)) => format!("{name} (the subscription {own:.100} to {topic:.100})"),
        (Some(topic), None) => format!("{name} (a subscription to {topic:.100})"),
        _ => name.clone(),
    }
}

fn drain(queue: &QueueFigures) -> String {
    let name = quoted(&queue.name);
    match (queue.purpose, queue.consumers) {
        (QueuePurpose::DeadLetter, _) => "`baton dlq list` shows why they are there.".to_owned(),
        (QueuePurpose::Transmission, _) => "`baton channel list` shows its sender.".to_owned(),
        (QueuePurpose::Subscription, 0) => {
            "Start its subscriber. `baton subscription list` shows whose it is.".to_owned()
        }
        (_, 0) => format!("Start a consumer. `baton browse {name}` shows what waits."),
        _ => format!("Add consumers, or find a stuck one with `baton queue show {name}`."),
    }
}

fn depth(figures: &Figures, scan: &mut Scan<'_>) {
    for queue in with_work(figures) {
        scan.judge(&queue.name, queue.depth, || {
            about(queue, &format!("holds {}", counted(queue.depth, "message")))
        });
    }
}

fn bytes(figures: &Figures, scan: &mut Scan<'_>) {
    for queue in with_work(figures) {
        let describe = || about(queue, &format!("holds {}", size(queue.bytes)));
        scan.judge(&queue.name, queue.bytes, describe);
    }
}

fn fullness(figures: &Figures, scan: &mut Scan<'_>) {
    for queue in with_work(figures) {
        // Bytes seldom reach their limit exactly: it is full when a usual message would not fit.
        let usual_size = queue.bytes.checked_div(queue.depth).unwrap_or(0);
        let by_bytes = percent(queue.bytes, queue.max_bytes).map(|share| {
            if queue.bytes.saturating_add(usual_size) > queue.max_bytes { 100 } else { share }
        });
        let by_depth = percent(queue.depth, queue.max_depth);
        let Some(share) = by_depth.max(by_bytes) else { continue };
        scan.judge(&queue.name, share, || {
            let (amount, attribute, limit) = if by_depth >= by_bytes {
                let amount = format!("{} of {}", queue.depth, counted(queue.max_depth, "message"));
                (amount, "max_depth", queue.max_depth)
            } else {
                let amount = format!("{} of {}", size(queue.bytes), size(queue.max_bytes));
                (amount, "max_bytes", queue.max_bytes)
            };
            let Words { summary, remedy } = about(queue, &format!("is {share}% full, at {amount}"));
            if queue.purpose == QueuePurpose::Subscription {
                return words(summary, format!("{remedy} Its {attribute} is its topic's."));
            }
            let (name, doubled) = (quoted(&queue.name), limit.saturating_mul(2));
            let raise = format!("baton queue alter {name} {attribute}={doubled}");
            words(summary, format!("{remedy} `{raise}` makes room."))
        });
    }
}

fn age(figures: &Figures, scan: &mut Scan<'_>) {
    for queue in with_work(figures) {
        let age = queue.oldest_ms.unwrap_or(0);
        scan.judge(&queue.name, age, || about(queue, &format!("has a message {} old", span(age))));
    }
}

fn consumers(figures: &Figures, scan: &mut Scan<'_>) {
    for queue in &figures.queues {
        scan.judge(&queue.name, queue.consumers, || {
            about(queue, &format!("holds {}", counted(queue.depth, "message")))
        });
    }
}

fn halts(figures: &Figures, scan: &mut Scan<'_>) {
    for queue in &figures.queues {
        scan.judge(&queue.name, queue.halts, || {
            let (name, poison) = (label(queue), counted(queue.halts, "poison message"));
            let resume = format!("baton queue resume {}", quoted(&queue.name));
            words(
                format!("{name} is halted by {poison}, at depth {}", queue.depth),
                format!("`{resume} --retry` tries again; `{resume} --dead-letter` sets it aside."),
            )
        });
    }
}

fn traffic(figures: &Figures, scan: &mut Scan<'_>, noun: &str, total: fn(&QueueFigures) -> u64) {
    let window = span(scan.window_ms());
    for queue in &figures.queues {
        let count = scan.rise(&queue.name, total(queue));
        scan.judge(&queue.name, count, || {
            words(
                format!("{} had {} in the last {window}", label(queue), counted(count, noun)),
                format!("`baton queue show {}` shows who uses it.", quoted(&queue.name)),
            )
        });
    }
}

fn new_dead_letters(figures: &Figures, scan: &mut Scan<'_>) {
    let window = scan.window_ms();
    for queue in with_purpose(figures, QueuePurpose::DeadLetter) {
        let count = scan.rise(&queue.name, queue.enqueued).min(queue.depth);
        scan.judge(&queue.name, count, || {
            let (name, letters) = (&queue.name, counted(count, "dead letter"));
            words(
                format!(
                    "{name} got {letters} in the last {}, and holds {}",
                    span(window),
                    queue.depth
                ),
                "`baton dlq list` gives the reasons. Once they are mended, `baton dlq retry`.",
            )
        });
    }
}

fn tokens(figures: &Figures, scan: &mut Scan<'_>) {
    for queue in with_purpose(figures, QueuePurpose::Token) {
        scan.judge(&queue.name, queue.depth, || about_tokens(queue));
    }
}

/// Nothing records how many tokens are meant. A queue that is filled to its `max_depth` says so.
fn extra_tokens(figures: &Figures, scan: &mut Scan<'_>) {
    for queue in with_purpose(figures, QueuePurpose::Token) {
        let extra = if queue.depth == queue.max_depth { 0 } else { queue.depth.saturating_sub(1) };
        scan.judge(&queue.name, extra, || about_tokens(queue));
    }
}

fn about_tokens(queue: &QueueFigures) -> Words {
    let (name, workers) = (&queue.name, counted(queue.consumers, "worker"));
    let reset = format!(
        "Stop the workers, then `baton token init {}` leaves one, or N with --count N.",
        quoted(name)
    );
    let accept = format!("baton queue alter {} max_depth={}", quoted(name), queue.depth);
    match queue.depth {
        0 => words(
            format!("{name} has no token, so nothing moves; it has {workers}"),
            format!("`baton put {} BATON-TOKEN` puts a new one.", quoted(name)),
        ),
        count => words(
            format!("{name} has {} for {workers}", counted(count, "token")),
            format!("{reset} If that many are meant, `{accept}` says so."),
        ),
    }
}
