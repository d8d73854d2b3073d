//! Queues and subscriptions that are at a limit.

use baton_client::ReasonCode;
use baton_client::admin::TopicStatus;
use baton_model::admin::QueueFigures;
use baton_model::attribute::OverflowPolicy;
use baton_model::units::parse_size;

use super::queues::Queue;
use super::{Limits, MOST_LISTED};
use crate::diagnose::finding::{Finding, Kind, baton};
use crate::output::{counted, size};

/// 0 is no limit.
pub struct Room {
    max_depth: u64,
    max_bytes: u64,
}

impl Room {
    pub fn of(queue: &QueueFigures) -> Self {
        Self { max_depth: queue.max_depth, max_bytes: queue.max_bytes }
    }

    fn of_topic(topic: &TopicStatus) -> Self {
        let limit =
            |name| topic.attributes.get(name).and_then(|it| parse_size(it).ok()).unwrap_or(0);
        Self { max_depth: limit("max_depth"), max_bytes: limit("max_bytes") }
    }

    fn is_at_depth(&self, queue: &QueueFigures) -> bool {
        (1..=queue.depth).contains(&self.max_depth)
    }

    /// Whether one more message, like those that it holds, would pass a limit.
    pub fn is_used_up(&self, queue: &QueueFigures) -> bool {
        let mean = queue.bytes.checked_div(queue.depth);
        self.is_at_depth(queue)
            || (self.max_bytes > 0 && mean.is_some_and(|mean| queue.bytes + mean > self.max_bytes))
    }
}

pub fn judge(queue: &Queue<'_>, limits: &Limits) -> Option<Finding> {
    let Queue { name, now, shown, seen, .. } = *queue;
    let topic = now.topic.as_ref().and_then(|topic| seen.topics.get(topic));
    // A wildcard subscription is held to the limits of each publication's own topic.
    let topic = topic.filter(|it| !it.name.contains(['*', '>']));
    let room = topic.map_or_else(|| Room::of(now), Room::of_topic);
    let discards_old = match topic {
        Some(topic) => {
            topic.attributes.get("overflow_policy").is_some_and(|it| it == "discard_old")
        }
        None => shown.is_some_and(|it| it.attributes.overflow_policy == OverflowPolicy::DiscardOld),
    };
    // Without its attributes, a queue that is meant to stay at its limit would look the same.
    let is_known = topic.is_some() || shown.is_some();
    if discards_old || !is_known || !room.is_used_up(now) {
        return None;
    }
    let (held, attribute, limit, doubled) = match room.is_at_depth(now) {
        true => (counted(now.depth, "message"), "max_depth", room.max_depth.to_string(), now.depth),
        false => {
            (size(now.bytes), "max_bytes", size(room.max_bytes), room.max_bytes.max(now.bytes))
        }
    };
    let setting = format!("{attribute}={}", doubled.saturating_mul(2));
    let command = match topic {
        Some(topic) if topic.defined => baton("topic alter", &[&topic.name, &setting], &[]),
        Some(topic) => baton("topic create", &[&topic.name, &setting], &[]),
        None => queue.alter(&setting),
    };
    let refused = seen
        .recent(limits)
        .filter(|it| it.refusal.code == ReasonCode::Q_FULL && it.refusal.object == name);
    let refused = refused.take(MOST_LISTED).map(|it| {
        format!("It has refused {} from {} at {}.", counted(it.count, "put"), it.user, it.address)
    });
    let summary = format!("{} is full, and takes no more messages.", queue.label());
    let finding = Finding::critical(Kind::FullQueue, name, summary)
        .because(format_args!("It holds {held}, and its {attribute} is {limit}."))
        .because(queue.traffic())
        .because_of(refused)
        .remedy("Start more consumers, or make room.");
    Some(finding.to("double the limit", command))
}
