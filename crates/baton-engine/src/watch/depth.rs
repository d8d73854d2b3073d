//! MQ's events of a queue's depth: high, low and full.
//!
//! Their messages follow MQ's rules, under which each event disables itself and enables others in
//! the queue's own attributes. The caller's events ignore those, and go by the gauge's level.

use baton_model::admin::Event;
use baton_model::record::QueueId;
use baton_model::wire::PERFORMANCE_EVENT_QUEUE;
use baton_model::{MessageInfo, ReasonCode, Refusal};

use super::events::{Address, Detailed};
use crate::connection::Routes;
use crate::queue::{Kind, Queue};
use crate::{ConnectionId, Engine};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    #[default]
    Low,
    High,
    Full,
}

#[derive(Default)]
pub struct Gauge {
    /// At the last review.
    depth: u64,
    level: Level,
    /// A put has found it full since then.
    has_refused: bool,
}

impl Gauge {
    pub fn at(depth: u64) -> Self {
        Self { depth, ..Self::default() }
    }
}

impl Queue {
    pub fn is_gauged(&self) -> bool {
        let has_limit = self.attributes.max_depth > 0 || self.attributes.max_bytes > 0;
        // A token queue is meant to be full.
        has_limit && !self.attributes.token && self.subscription().is_none()
    }

    /// Whether each message that leaves calls for a review.
    pub fn awaits_low_depth(&self) -> bool {
        self.gauge.level != Level::Low || self.attributes.depth_low_event
    }

    /// For each limit that it has: what it holds, and `percent` of the limit, in hundredths.
    fn against(&self, percent: u32) -> impl Iterator<Item = (u128, u128)> {
        let (backlog, rules) = (&self.backlog, &self.attributes);
        let limits = [(backlog.depth, rules.max_depth), (backlog.bytes, rules.max_bytes)];
        let limits = limits.into_iter().filter(|(_, limit)| *limit > 0);
        limits.map(move |(has, limit)| {
            (u128::from(has) * 100, u128::from(limit) * u128::from(percent))
        })
    }
}

impl Engine {
    /// A message was routed, and then refused.
    pub(crate) fn note_not_admitted(
        &mut self,
        from: ConnectionId,
        routes: &Routes,
        info: &MessageInfo,
        refusal: &Refusal,
    ) {
        let mut queues = routes.iter().filter_map(|route| self.queues.get(&route.queue));
        let Some(queue) = queues.find(|queue| queue.label() == refusal.object) else { return };
        let (id, is_topic) = (queue.id, queue.subscription().is_some());
        if queue.traces(info) {
            self.trace_refusal(from, info, refusal);
        }
        if refusal.code == ReasonCode::Q_FULL {
            let queue = self.queue_mut(id);
            queue.gauge.has_refused = queue.is_gauged();
            self.touch(id);
            self.monitor_refusal(
                if is_topic { "limits.topic" } else { "limits.queue" },
                from,
                refusal,
            );
        } else if refusal.code == ReasonCode::Q_SPACE_NOT_AVAILABLE {
            self.monitor_refusal("limits.server", from, refusal);
        }
    }

    /// Follows a dispatch from a queue that is gauged.
    pub(crate) fn review_depth(&mut self, id: QueueId) {
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let depth = queue.backlog.depth;
        let before = std::mem::replace(&mut queue.gauge.depth, depth);
        let has_refused = std::mem::take(&mut queue.gauge.has_refused);
        let (high, low) = (queue.attributes.depth_high, queue.attributes.depth_low);
        if depth > before && queue.against(high).any(|(has, mark)| has >= mark) {
            self.reach(id, Level::High);
        } else if depth < before && queue.against(low).all(|(has, mark)| has <= mark) {
            self.reach(id, Level::Low);
        }
        if has_refused {
            self.reach(id, Level::Full);
        }
    }

    fn reach(&mut self, id: QueueId, level: Level) {
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let rules = &queue.attributes;
        let (is_enabled, is_news) = match level {
            Level::Low => (rules.depth_low_event, queue.gauge.level > level),
            Level::High => (rules.depth_high_event, queue.gauge.level < level),
            Level::Full => (rules.full_event, queue.gauge.level < level),
        };
        if is_news {
            queue.gauge.level = level;
            self.keep_event(self.depth_event(id, level));
        }
        if is_enabled && self.manager.performance_events {
            let to = Address::Queue(PERFORMANCE_EVENT_QUEUE, Some(id));
            self.send_event(self.depth_event(id, level), to, self.stores_behind(id));
            self.rearm(id, level);
        }
    }

    fn depth_event(&self, id: QueueId, level: Level) -> Event {
        let (kind, reason_code) = match level {
            Level::Low => ("queue_depth_low", 2225),
            Level::High => ("queue_depth_high", 2224),
            Level::Full => ("queue_full", ReasonCode::Q_FULL.0),
        };
        let queue = &self.queues[&id];
        self.event(kind, queue.name.as_str())
            .with("reason_code", reason_code)
            .with("depth", queue.backlog.depth)
            .with("max_depth", queue.attributes.max_depth)
            .with("bytes", queue.backlog.bytes)
            .with("max_bytes", queue.attributes.max_bytes)
    }

    fn rearm(&mut self, id: QueueId, reached: Level) {
        let may_write = self.check_room_to_define("").is_ok();
        let queue = self.queue_mut(id);
        let rules = &mut queue.attributes;
        rules.depth_high_event = match reached {
            Level::Full => rules.depth_high_event,
            _ => reached == Level::Low,
        };
        (rules.depth_low_event, rules.full_event) = (reached != Level::Low, reached != Level::Full);
        for (name, is_on) in [
            ("depth_high_event", rules.depth_high_event),
            ("depth_low_event", rules.depth_low_event),
            ("full_event", rules.full_event),
        ] {
            queue
                .own
                .insert(name.to_owned(), if is_on { "enabled" } else { "disabled" }.to_owned());
        }
        if may_write && matches!(queue.kind, Kind::Local) {
            self.write_definition(id);
            self.outbox.boundary();
        }
    }
}
