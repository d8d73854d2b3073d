//! Giving messages their places in queues.

use baton_model::attribute::{OverflowPolicy, Trace};
use baton_model::gateway::Transit;
use baton_model::message::{NEVER, Traits};
use baton_model::position::{DELAYED_LANE, PAGE_SLOTS};
use baton_model::record::{BodyId, Change, Content, Place, QueueId};
use baton_model::{MessageInfo, Position, Priority, QueueAttributes, ReasonCode};
use bytes::Bytes;
use smallvec::SmallVec;

use crate::backlog::Entry;
use crate::connection::{Arrival, Body, Route, Routes, stores_of};
use crate::outbox::Barrier;
use crate::store_id::StoreSet;
use crate::watch::Step;
use crate::{ConnectionId, Engine, StoreId};

/// Past this much in memory, a queue's new persistent messages are left on disk until needed.
const QUEUE_WINDOW_BYTES: usize = 4 << 20;
/// Likewise for a queue without consumers, once all queues together have this much in memory.
const UNATTENDED_BYTES: usize = 256 << 10;

pub fn names_sender(rules: &QueueAttributes, info: &MessageInfo) -> bool {
    rules.sender_name_enforced || (rules.sender_name && !info.traits.has(Traits::DISABLE_SENDER))
}

fn impose_expiry(info: &mut MessageInfo, lifetime: u64) {
    info.expires_at = info.put_at.saturating_add(lifetime);
    info.traits.0 |= Traits::IMPOSED_EXPIRY.0 | Traits::WRONG_EXPIRY.0;
}

impl Engine {
    /// Puts a message at the back of its queues, to be seen no sooner than record `after`. A store
    /// keeps its bytes once, however many queues have it. Returns the record that its confirmation
    /// waits for.
    pub(crate) fn enqueue(
        &mut self,
        from: ConnectionId,
        arrival: &Arrival,
        after: Barrier,
    ) -> Barrier {
        let Arrival { routes, priority, body, .. } = arrival;
        let after = match self.durable_stores(routes) {
            StoreSet::EMPTY => after,
            stores => self.outbox.involve(stores),
        };
        let mut first_in = SmallVec::<[(StoreId, Place); 2]>::new();
        let (mut confirm_after, mut original_is_repeat) = (after, false);
        for route in routes {
            // A subscription may have ended since the message was routed.
            let Some(queue) = self.queues.get(&route.queue) else { continue };
            confirm_after = self.outbox.join(confirm_after, queue.defined_after);
            let mut info = self.as_routed(arrival, route, route.rules(queue), from);
            let mut priority = *priority;
            if queue.attributes.fifo {
                priority = Priority::DEFAULT;
                info.delay.iter_mut().for_each(|delay| delay.priority = priority);
            }
            if self.drops(route, arrival, &mut original_is_repeat) {
                self.write_counts(route.queue);
                if route.store.is_durable() {
                    // The original may be on its way to a store that the queue had before.
                    self.outbox
                        .order_after(self.queues[&route.queue].backlog.stores(), route.store);
                }
                continue;
            }
            if let Some(heading) = route.heading.clone() {
                if let Some(lifetime) = self.lifetime_of_publication(&heading) {
                    impose_expiry(&mut info, lifetime);
                }
                let (number, seen) = (self.fence.next(&mut self.outbox).0, info.attempts.seen);
                // Its delay is in its bytes, for the queue at the end.
                (info.delay, info.extras_mut().transit) =
                    (None, Some(Transit { number, seen, heading }));
            }
            let asks_for_reports = info.reports().map(|_| info.clone());
            let feedback = info.dead_letter.as_ref().map_or(ReasonCode::COA, |it| it.reason);
            if info.dead_letter.is_some() {
                info.drop_report_request();
            }
            let lane = if info.delay.is_some() { DELAYED_LANE } else { priority.lane() };
            let head = match body {
                Body::Inline(bytes) => Some(bytes.clone()),
                Body::Staged(_) => None,
            };
            let store = Some(route.store).filter(|store| store.is_durable() || head.is_none());
            let position = self.take_position(route.queue, lane, store.is_none());
            let at = Place { queue: route.queue, position };
            if let Some(store) = store {
                let earlier = first_in.iter().find(|it| it.0 == store).map(|it| it.1);
                first_in.extend(earlier.is_none().then_some((store, at)));
                let content = match (earlier, body) {
                    (Some(earlier), _) => Content::Same(earlier),
                    (None, Body::Inline(bytes)) => Content::Inline(bytes.clone()),
                    (None, Body::Staged(body)) => Content::Staged(*body),
                };
                self.outbox.change(store, Change::Put { at, info: info.clone(), content });
            }
            let entry = Entry { info, head, store, visible_after: after };
            if entry.info.traits.has(Traits::TRACE) || self.topics.monitors.of_messages > 0 {
                let step = match (route.is_subscription, route.is_copy) {
                    (true, _) => Step::Copied,
                    (_, true) => Step::Bridged,
                    _ => Step::Put,
                };
                let onward = route.heading.as_ref().map(|it| format!("for {}", it.address()));
                let message = (at, &entry.info, entry.head.as_ref());
                self.note_step(step, message, from, onward.unwrap_or_default());
            }
            let reported = asks_for_reports.map(|info| Entry { info, ..entry.clone() });
            self.place(route.queue, position, entry);
            reported.into_iter().for_each(|entry| self.report(at, &entry, feedback));
        }
        if let Body::Staged(body) = *body {
            let unused = stores_of(routes).filter(|store| first_in.iter().all(|it| it.0 != *store));
            unused.for_each(|store| self.outbox.change(store, Change::Discard { body }));
        }
        confirm_after
    }

    /// A message's metadata as one destination's attributes have it.
    fn as_routed(
        &self,
        arrival: &Arrival,
        route: &Route,
        rules: &QueueAttributes,
        from: ConnectionId,
    ) -> MessageInfo {
        let mut info = arrival.info.clone();
        if rules.token {
            info.expires_at = NEVER;
        } else if rules.expiration > 0 {
            impose_expiry(&mut info, rules.expiration);
        }
        if names_sender(rules, &info) {
            let user =
                arrival.user.as_deref().unwrap_or_else(|| &self.connections[&from].peer.user);
            info.extras_mut().sender = Some(user.to_owned());
        }
        if rules.trace != Trace::Off {
            info.traits.0 |=
                Traits::TRACE.0 | if rules.trace == Trace::Body { Traits::TRACE_BODY.0 } else { 0 };
        }
        if route.is_copy {
            info.drop_report_request();
        }
        info
    }

    /// Counts a message on its queue: as put, or as dropped for being a duplicate or for a full
    /// subscriber. This is decided only now, since a unit of work may have been overtaken.
    fn drops(&mut self, route: &Route, arrival: &Arrival, original_is_repeat: &mut bool) -> bool {
        let queue = self.queues.get_mut(&route.queue).expect("checked by the caller");
        let is_repeat = route.is_repeat
            || arrival.dedup_id.is_some_and(|id| queue.has_seen(route, id, self.now));
        let rules = route.topic.as_deref().unwrap_or(&queue.attributes);
        *original_is_repeat |= is_repeat && !route.is_copy;
        let skips = route.topic.is_some()
            && rules.overflow_policy == OverflowPolicy::Default
            && arrival.info.delay.is_none()
            && ((1..=queue.backlog.depth).contains(&rules.max_depth)
                || (1..queue.backlog.bytes + u64::from(arrival.info.size))
                    .contains(&rules.max_bytes));
        if is_repeat || *original_is_repeat {
            queue.removed.duplicates += 1;
        } else if skips {
            queue.removed.discarded += 1;
        } else {
            queue.enqueued += 1;
            // The queue at the end is the judge of a message in transit.
            let remembers = rules.dedup_window > 0 && route.heading.is_none();
            if let Some(id) = arrival.dedup_id.filter(|_| remembers) {
                let (key, lapses_at) =
                    (route.dedup_key(id), self.now.saturating_add(rules.dedup_window));
                queue.seen_ids.add(
                    (queue.id, route.store),
                    key,
                    (rules, self.now),
                    &mut self.outbox,
                );
                self.review_by(route.queue, lapses_at);
            }
            return false;
        }
        true
    }

    /// The durable stores that putting a message on these queues will write to.
    pub(crate) fn durable_stores(&self, routes: &Routes) -> StoreSet {
        let is_written =
            |route: &&Route| route.store.is_durable() && self.queues.contains_key(&route.queue);
        routes.iter().filter(is_written).map(|route| route.store).collect()
    }

    pub(crate) fn discard(&mut self, routes: &Routes, body: BodyId) {
        stores_of(routes).for_each(|store| self.outbox.change(store, Change::Discard { body }));
    }

    /// Gives a message a new place at the back of a lane, and new metadata.
    pub(crate) fn move_to(
        &mut self,
        from: Place,
        (queue, lane): (QueueId, usize),
        change: impl FnOnce(&mut MessageInfo),
    ) {
        let mut entry = self.take(from);
        change(&mut entry.info);
        let position = self.take_position(queue, lane, entry.store.is_none());
        if let Some(store) = entry.store {
            let to = Place { queue, position };
            self.outbox.change(store, Change::Move { from, to, info: entry.info.clone() });
        }
        // Even a non-persistent message may be moving as part of a persistent commit.
        entry.visible_after = self.outbox.join(entry.visible_after, self.outbox.latest());
        self.place(queue, position, entry);
    }

    /// The place at the back of a lane.
    pub(crate) fn take_position(
        &mut self,
        id: QueueId,
        lane: usize,
        in_memory_only: bool,
    ) -> Position {
        let memory_has_room = self.pages.bytes < self.config.cache_bytes / 2 || !self.may_spill();
        let page_fill = self.config.page_fill;
        let queue = self.queue_mut(id);
        let mut position = Position::new(lane, queue.next_sequence[lane]);
        // Beginning a page is cheaper than spilling because the last one happens to be on disk.
        let avoids_spill =
            in_memory_only && memory_has_room && !queue.backlog.has_window_for(position);
        if position.slot() >= page_fill || avoids_spill {
            position = position.page().position(PAGE_SLOTS - 1).next();
        }
        queue.next_sequence[lane] = position.sequence() + 1;
        position
    }

    /// Adds an entry to a queue's backlog, keeping it in memory if it may soon be wanted or has
    /// nowhere else to be.
    pub(crate) fn place(&mut self, id: QueueId, position: Position, mut entry: Entry) {
        let may_spill = self.may_spill();
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let can_wait = queue.consumers.is_empty()
            && entry.store.is_some()
            && queue.backlog.depth > 0
            && self.pages.bytes >= UNATTENDED_BYTES;
        let page = (id, position.page());
        if can_wait && self.pages.unwanted.last() != Some(&page) && queue.backlog.is_unread(page.1)
        {
            self.pages.unwanted.push(page);
        }
        // A link holds a whole window of messages, and those behind them are wanted next.
        let for_link = if queue.is_xmit() { self.config.cache_bytes / 2 } else { 0 };
        let window = QUEUE_WINDOW_BYTES.max(for_link);
        let near_the_front = !can_wait && queue.backlog.cached_bytes < window;
        let room = self.pages.bytes + entry.head_bytes() < self.config.cache_bytes;
        let keep = queue.backlog.has_window_for(position)
            && (near_the_front || (entry.store.is_none() && (room || !may_spill)));
        if !keep {
            let head: Option<Bytes> = entry.head.take();
            if let (None, Some(bytes)) = (entry.store, head) {
                let (at, info) = (Place { queue: id, position }, entry.info.clone());
                self.outbox.change(
                    StoreId::SCRATCH,
                    Change::Put { at, info, content: Content::Inline(bytes) },
                );
                entry.store = Some(StoreId::SCRATCH);
            }
        }
        if queue.is_stray(entry.store) {
            self.relocations.note(id, position);
        }
        if let Some(trigger) = &mut queue.trigger {
            trigger.note_arrival(&queue.attributes, &queue.backlog, position, &entry);
        }
        queue.oldest[position.lane()] = queue.oldest[position.lane()].min(entry.info.put_at);
        queue.backlog.append(position, entry, keep, &mut self.pages);
        self.touch(id);
    }
}
