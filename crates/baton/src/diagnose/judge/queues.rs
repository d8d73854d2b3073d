//! Queues that are halted or not being emptied, and token and dead-letter queues.

use std::cmp::Reverse;
use std::collections::HashMap;

use baton_client::ReasonCode;
use baton_client::admin::{HaltStatus, QueueStatus};
use baton_compat::dlq::reason_text;
use baton_model::admin::{QueueFigures, QueuePurpose};

use super::work::stuck_unit;
use super::{Limits, MOST_LISTED, full};
use crate::diagnose::finding::{Finding, Kind, baton};
use crate::diagnose::observe::Observation;
use crate::output::{counted, elapsed};

/// Fewer may be a consumer's bad luck.
const MANY_BACKOUTS: u64 = 5;

/// Whether its attributes are needed to judge it.
pub fn is_suspect(queue: &QueueFigures, limits: &Limits) -> bool {
    queue.halts > 0 || full::Room::of(queue).is_used_up(queue) || is_stale(queue, limits)
}

fn is_stale(queue: &QueueFigures, limits: &Limits) -> bool {
    let is_read = queue.consumers > 0 || queue.purpose != QueuePurpose::Subscription;
    is_for_work(queue) && is_read && queue.oldest_ms.is_some_and(|age| age >= limits.patience_ms)
}

fn is_for_work(queue: &QueueFigures) -> bool {
    matches!(
        queue.purpose,
        QueuePurpose::Plain | QueuePurpose::Ordered | QueuePurpose::Subscription
    )
}

pub fn judge(seen: &Observation, limits: &Limits) -> Vec<Finding> {
    let earlier: HashMap<_, _> = seen.before.queues.iter().map(|it| (&it.name, it)).collect();
    let mut findings = Vec::new();
    for now in &seen.now.queues {
        let before = earlier.get(&now.name).copied().unwrap_or(now);
        let queue = Queue { name: &now.name, before, now, shown: seen.queues.get(&now.name), seen };
        if now.purpose == QueuePurpose::Token {
            findings.extend(queue.tokens());
            continue;
        }
        findings.extend(full::judge(&queue, limits));
        findings.extend(queue.closed_to_puts(limits));
        findings.extend(queue.dead_letters());
        findings.extend(queue.halted().or_else(|| queue.not_emptied(limits)));
    }
    findings
}

pub struct Queue<'a> {
    pub name: &'a str,
    before: &'a QueueFigures,
    pub now: &'a QueueFigures,
    pub shown: Option<&'a QueueStatus>,
    pub seen: &'a Observation,
}

impl Queue<'_> {
    pub fn label(&self) -> String {
        match (&self.now.subscription, &self.now.topic) {
            (Some(name), Some(topic)) => format!("Subscription {name} to {topic}"),
            (None, Some(topic)) => format!("A subscription to {topic}"),
            _ => format!("Queue {}", self.name),
        }
    }

    fn grown(&self, count: fn(&QueueFigures) -> u64) -> u64 {
        count(self.now).saturating_sub(count(self.before))
    }

    pub fn traffic(&self) -> String {
        format!(
            "It has {}. In the last {}, {} came and {} went.",
            counted(self.now.consumers, "consumer"),
            elapsed(self.seen.interval_ms()),
            counted(self.grown(|it| it.enqueued), "message"),
            self.grown(|it| it.dequeued),
        )
    }

    pub fn alter(&self, setting: &str) -> String {
        baton("queue alter", &[self.name, setting], &[])
    }

    fn halted(&self) -> Option<Finding> {
        let describe = |halt: &HaltStatus| {
            format!(
                "Message {}{} failed {} times, last with {}, {} ago.",
                halt.message_id.clone().unwrap_or_else(|| halt.sequence.to_string()),
                halt.group.as_ref().map(|it| format!(" of group {it}")).unwrap_or_default(),
                halt.deliveries,
                halt.last_consumer,
                elapsed(halt.age_ms)
            )
        };
        let resume = |how| baton("queue resume", &[self.name], &[(how, "")]);
        (self.now.halts > 0).then(|| {
            let poison = counted(self.now.halts, "poison message");
            let summary = format!("{} is halted by {poison}.", self.label());
            Finding::critical(Kind::HaltedQueue, self.name, summary)
                .because_of(
                    self.shown.iter().flat_map(|it| &it.halts).take(MOST_LISTED).map(describe),
                )
                .because(format_args!("It holds {}.", counted(self.now.depth, "message")))
                .to("deliver it again, once the consumer is mended", resume("retry"))
                .to("set it aside and go on", resume("dead-letter"))
        })
    }

    fn closed_to_puts(&self, limits: &Limits) -> Option<Finding> {
        self.shown.filter(|it| !it.attributes.put)?;
        let refused = self.seen.recent(limits).find(|it| {
            it.refusal.code == ReasonCode::PUT_INHIBITED && it.refusal.object == self.name
        })?;
        let (puts, user, address) =
            (counted(refused.count, "put"), &refused.user, &refused.address);
        let summary = format!("{} allows no puts.", self.label());
        let finding = Finding::warning(Kind::DisabledQueue, self.name, summary)
            .because(format_args!("It has refused {puts} from {user} at {address}."));
        Some(finding.to("allow them, unless it was closed on purpose", self.alter("put=enabled")))
    }

    fn not_emptied(&self, limits: &Limits) -> Option<Finding> {
        let age = self.now.oldest_ms.filter(|_| is_stale(self.now, limits))?;
        let (label, name) = (self.label(), self.name);
        let found = |kind, summary: String| {
            let held = counted(self.now.depth, "message");
            Finding::warning(kind, name, summary)
                .because(format_args!(
                    "It holds {held}, and the oldest has waited {}.",
                    elapsed(age)
                ))
                .because(self.traffic())
        };
        if self.shown.is_some_and(|it| !it.attributes.get) {
            let finding = found(Kind::DisabledQueue, format!("{label} allows no gets."));
            return Some(finding.to("allow them", self.alter("get=enabled")));
        }
        let (went, backouts) = (self.grown(|it| it.dequeued), self.grown(|it| it.backouts));
        let has_threshold = self.shown.is_some_and(|it| it.attributes.poison_threshold().is_some());
        if went == 0 && backouts > 0 && self.now.backouts >= MANY_BACKOUTS && !has_threshold {
            let summary = format!("{label} has a message that its consumers keep backing out.");
            let finding = found(Kind::PoisonMessage, summary)
                .because(format_args!("There have been {} backouts.", self.now.backouts))
                .remedy("See why in the consumer's log.");
            return Some(match self.now.topic.is_none() {
                true => finding.to("set such messages aside", self.alter("backout_threshold=5")),
                false => finding,
            });
        }
        // Messages that nobody has come for since the start may be parked there on purpose.
        if self.now.consumers == 0 {
            let is_in_use = self.now.dequeued > 0 || self.grown(|it| it.enqueued) > 0;
            let finding = found(Kind::NoConsumer, format!("{label} has no consumer."));
            return (is_in_use && went == 0).then(|| finding.remedy("Start its application."));
        }
        let fallen = self.before.depth.saturating_sub(self.now.depth);
        let is_catching_up = fallen.saturating_mul(limits.patience_ms)
            >= self.now.depth.saturating_mul(self.seen.interval_ms());
        let consumers =
            self.seen.connections.iter().filter(|it| it.consuming.iter().any(|q| q == name));
        let is_blocked = went == 0 && consumers.clone().any(|it| stuck_unit(it, limits).is_some());
        if is_catching_up || is_blocked {
            return None;
        }
        let consumers = consumers.take(MOST_LISTED).map(|it| {
            let (id, peer) = (it.id, &it.peer);
            let held = it.unacknowledged + it.units_of_work.iter().map(|it| it.gets).sum::<u64>();
            format!("Connection {id}, {} at {}, holds {held}.", peer.client_id, peer.address)
        });
        let finding =
            found(Kind::SlowConsumer, format!("{label} has consumers that do not keep up."))
                .because_of(consumers)
                .remedy(
                    "Start more, or find what they wait for. Selectors may pass messages over too.",
                );
        Some(finding.to("see the consumers", baton("connection list", &[], &[])))
    }

    /// Several tokens are meant only if they fill the queue, as for the alert `token_extra`. MQSC
    /// gives every queue a `max_depth` of 5000.
    fn tokens(&self) -> Option<Finding> {
        let (name, tokens) = (self.name, self.now.depth);
        let meant = if self.now.max_depth <= tokens { self.now.max_depth.max(1) } else { 1 };
        if tokens.max(self.before.depth) == 0 {
            let summary = format!("Token queue {name} has no token, so no worker can run.");
            let finding = Finding::critical(Kind::MissingToken, name, summary)
                .because(format_args!(
                    "It is empty, with {} waiting.",
                    counted(self.now.waiters, "worker")
                ))
                .remedy("A plain get or a purge has removed it, with any data that it carried.");
            // `token init` is refused while a worker has the queue open.
            let put = baton("put", &[name, baton_client::token::MARKER], &[]);
            return Some(finding.to("put one back", put));
        }
        let extra = tokens.min(self.before.depth).checked_sub(meant).filter(|extra| *extra > 0)?;
        let summary = format!("Token queue {name} has {tokens} tokens, so order does not hold.");
        let take = baton("get", &[name], &[("count", &extra.to_string()), ("wait", "1m")]);
        let finding = Finding::warning(Kind::ExtraToken, name, summary)
            .because(format_args!("Up to {tokens} workers run at once, instead of {meant}."))
            .to("remove the extra, with any data that they carry", take);
        Some(
            finding.to("record that so many are meant", self.alter(&format!("max_depth={tokens}"))),
        )
    }

    fn dead_letters(&self) -> Option<Finding> {
        let (name, depth) = (self.name, self.now.depth);
        if self.now.purpose != QueuePurpose::DeadLetter || depth == 0 {
            return None;
        }
        let mut groups = Vec::from_iter(self.seen.letters.get(name).into_iter().flatten());
        groups.sort_by_key(|(_, count)| Reverse(**count));
        let sampled: u64 = groups.iter().map(|(_, count)| **count).sum();
        let of = if sampled < depth { format!(" of the first {sampled}") } else { String::new() };
        let causes = groups.iter().take(MOST_LISTED).map(|((reason, source), count)| {
            format!("{count}{of} from {source}: {}.", reason_text(*reason))
        });
        let summary = format!("Queue {name} holds {}.", counted(depth, "dead letter"));
        let mut finding = Finding::warning(Kind::DeadLetterBacklog, name, summary)
            .because_of(causes)
            .because(self.traffic());
        // A header may name any source, and one that cannot be printed cannot be pasted.
        if let Some(((reason, source), _)) = groups.first()
            && !source.trim().is_empty()
            && !source.contains(char::is_control)
        {
            let number = reason.0.to_string();
            let retry = baton("dlq retry", &[name], &[("reason", &number), ("source", source)]);
            finding = finding
                .remedy(reason.explanation().map_or("", |it| it.meaning))
                .to("put those back, once the cause is mended", retry);
        }
        Some(finding.to("see every cause", baton("dlq list", &[name], &[])))
    }
}
