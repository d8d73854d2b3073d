//! Keeping a backlog within its limit without refusing: by discarding, or by making producers wait.

use baton_model::attribute::OverflowPolicy;
use baton_model::position::LANES;
use baton_model::record::{Place, QueueId};
use baton_model::{Position, ReasonCode};

use crate::backlog::Next;
use crate::connection::Route;
use crate::link::LinkKey;
use crate::outbox::Barrier;
use crate::queue::Queue;
use crate::{Effect, Engine, Pace};

/// A producer's next message may go anywhere, by a relay, a bridge or a new subscription. So it may
/// send far ahead only after this many in a row met no `flow_control`.
const PUTS_TO_GO_FREE: u32 = 1024;

impl Queue {
    /// Whether more messages wait than `discard_old` allows. Those that consumers hold are safe
    /// from it, so they do not count.
    fn has_surplus(&self) -> bool {
        let (rules, backlog) = (&self.attributes, &self.backlog);
        let exceeds = |amount: u64, limit: u64| limit > 0 && amount > limit;
        rules.overflow_policy == OverflowPolicy::DiscardOld
            && !rules.token
            && (exceeds(backlog.depth - backlog.held, rules.max_depth)
                || exceeds(backlog.bytes - backlog.held_bytes, rules.max_bytes))
    }

    /// The message that was put first. Each lane's first is looked at only when it may be that.
    fn find_oldest(&mut self) -> Next {
        loop {
            let firsts = (0..LANES).rev().filter_map(|lane| {
                let end = self.next_sequence[lane].checked_sub(1)?;
                let range = Position::new(lane, 0)..=Position::new(lane, end);
                let first = self.backlog.find(range, None, None);
                first.position().map(|_| (lane, first))
            });
            match firsts.min_by_key(|(lane, _)| self.oldest[*lane]) {
                Some((lane, Next::Ready(at)))
                    if self.backlog.entry(at).info.put_at > self.oldest[lane] =>
                {
                    self.oldest[lane] = self.backlog.entry(at).info.put_at;
                }
                found => return found.map_or(Next::Nothing, |(_, first)| first),
            }
        }
    }
}

impl Engine {
    pub(crate) fn discard_surplus(&mut self, id: QueueId) {
        loop {
            let queue = self.queues.get_mut(&id).expect("the queue exists");
            match queue.has_surplus().then(|| queue.find_oldest()) {
                None | Some(Next::Nothing) => return,
                Some(Next::NeedsLoad(at)) => {
                    return queue.backlog.load(at, 0, &mut self.pages, &mut self.outbox);
                }
                Some(Next::Ready(position)) => {
                    queue.removed.discarded += 1;
                    self.remove(Place { queue: id, position }, ReasonCode::Q_FULL);
                    self.write_counts(id);
                    self.outbox.boundary();
                }
            }
        }
    }

    /// Sets a producer's pace by the queues that its latest message went to.
    pub(crate) fn pace(&mut self, key: LinkKey, routes: &[Route]) {
        let producer = self.producers.get_mut(&key).expect("the link is open");
        producer.free_puts += 1;
        for route in routes.iter().filter(|route| route.is_controlled) {
            let Some(queue) = self.queues.get_mut(&route.queue) else { continue };
            let stall = (key, route.rules(queue).flow_control);
            producer.free_puts = 0;
            if (1..=queue.backlog.bytes).contains(&stall.1) && !queue.stalled.contains(&stall) {
                queue.stalled.push(stall);
                producer.stalls += 1;
            }
        }
        let pace = if producer.free_puts < PUTS_TO_GO_FREE { Pace::Limited } else { Pace::Free };
        self.set_pace(key, pace);
    }

    fn set_pace(&mut self, key: LinkKey, unless_stalled: Pace) {
        let producer = self.producers.get_mut(&key).expect("the link is open");
        let pace = if producer.stalls > 0 { Pace::Stopped } else { unless_stalled };
        let before = std::mem::replace(&mut producer.pace, pace);
        if before != pace {
            producer.channel.emit(
                &mut self.outbox,
                Barrier::NONE,
                Effect::Pace { link: key.1, pace },
            );
            if pace == Pace::Stopped {
                self.monitor_link("flow.engaged", key);
            } else if before == Pace::Stopped {
                self.monitor_link("flow.disengaged", key);
            }
        }
    }

    /// Lets a queue's stalled producers go on, if it has room again.
    pub(crate) fn review_stalled(&mut self, id: QueueId) {
        let queue = self.queue_mut(id);
        let bytes = queue.backlog.bytes;
        let freed = queue.stalled.extract_if(.., |(_, limit)| bytes < *limit).collect();
        self.unstall(freed);
    }

    pub(crate) fn unstall(&mut self, producers: Vec<(LinkKey, u64)>) {
        for (key, _) in producers {
            if let Some(producer) = self.producers.get_mut(&key) {
                producer.stalls -= 1;
                self.set_pace(key, Pace::Limited);
            }
        }
    }
}
