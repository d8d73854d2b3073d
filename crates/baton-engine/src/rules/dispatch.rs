//! Matching messages with the consumers that wait for them.

use baton_model::message::{Attempts, NEVER};
use baton_model::record::{Change, Place, QueueId};
use baton_model::{Position, ReasonCode, Refusal};

use crate::backlog::{Entry, Next};
use crate::link::{CONNECTION_WINDOW_BYTES, LinkKey, Unanswered};
use crate::queue::Queue;
use crate::selection::Candidate;
use crate::{ConnectionId, Delivery, DeliveryId, Effect, Engine, Rest, StoreId};

/// The result of trying to give a consumer one message.
#[derive(PartialEq, Eq)]
enum Attempt {
    Delivered,
    /// Its connection has too much still to write, or its link is about to be closed.
    Throttled,
    /// The next message is on its way from a store; nothing may overtake it.
    Loading,
    Nothing,
}

/// Who is waiting for a load.
#[derive(Default)]
struct Loading {
    /// Everyone who takes the queue's messages as they come.
    head: bool,
    /// Browsers and consumers with a selector, who hold up nobody else.
    selective: Vec<LinkKey>,
}

impl Engine {
    pub(crate) fn credit(&mut self, key: LinkKey, limit: u32, drain: bool) {
        let Some(consumer) = self.consumers.get_mut(&key) else { return };
        let had_none = consumer.credit() == 0;
        consumer.limit = limit;
        consumer.asked_afresh |= had_none && consumer.credit() > 0;
        let queue = self.queues.get_mut(&consumer.queue).expect("an open link's queue exists");
        queue.draining.retain(|other| *other != key);
        if drain {
            queue.draining.push(key);
        }
        let id = queue.id;
        self.review_waiting(key);
        self.touch(id);
    }

    pub(crate) fn written(&mut self, key: LinkKey, weight: usize) {
        if let Some(consumer) = self.consumers.get_mut(&key) {
            let weight = weight.min(consumer.unwritten);
            consumer.unwritten -= weight;
            self.review_waiting(key);
            self.widen_window(key.0, weight);
        }
    }

    pub(crate) fn widen_window(&mut self, id: ConnectionId, weight: usize) {
        let connection = self.connections.get_mut(&id).expect("a link has a connection");
        connection.unwritten -= weight;
        if connection.unwritten < CONNECTION_WINDOW_BYTES {
            for link in std::mem::take(&mut connection.throttled) {
                if let Some(consumer) = self.consumers.get_mut(&(id, link)) {
                    consumer.throttled = false;
                    self.review_waiting((id, link));
                }
            }
        }
    }

    /// Has a consumer join or leave its queue's waiting line, as it now can or cannot take more.
    pub(crate) fn review_waiting(&mut self, key: LinkKey) {
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        let (id, can_take) = (consumer.queue, consumer.can_take());
        if consumer.options.browse {
            return self.touch(id);
        } else if can_take == consumer.waiting_since.is_some() {
            return;
        }
        consumer.waiting_since = can_take.then_some(self.now);
        let waiting = &mut self.queue_mut(id).waiting;
        if can_take {
            waiting.push_back(key);
        } else {
            waiting.retain(|other| *other != key);
        }
        self.touch(id);
    }

    /// Why nothing may be read from the queue just now.
    pub(crate) fn get_refusal(&self, queue: &Queue) -> Option<Refusal> {
        if !queue.attributes.get {
            Some(Refusal::new(ReasonCode::GET_INHIBITED, &queue.name, "gets are disabled"))
        } else if queue.is_temporary() {
            // Admin replies come this way, also during a quiesce.
            None
        } else {
            self.quiescing_refusal(queue.label())
        }
    }

    pub(crate) fn dispatch(&mut self) {
        while let Some(id) = self.dirty.pop() {
            let Some(queue) = self.queues.get(&id) else { continue };
            // The queue stays marked meanwhile, so that its own deliveries do not list it again.
            match self.get_refusal(queue) {
                Some(refusal) => self.turn_away(id, &refusal),
                None => {
                    let mut loading = self.serve_consumers(id);
                    self.serve_browsers(id, &mut loading.selective);
                    self.answer_drains(id, &loading);
                }
            }
            // A subscription may have gone with the consumer that was turned away.
            let Some(queue) = self.queues.get_mut(&id) else { continue };
            queue.dirty = false;
            if queue.consumers.is_empty() && queue.backlog.held == 0 {
                for (lane, mark) in queue.marks.iter_mut().enumerate() {
                    mark.retract(id, lane, &mut self.outbox);
                }
            }
            self.outbox.boundary();
            while let Some((key, refusal)) = self.oversized.pop() {
                self.close_link(key, refusal);
            }
        }
    }

    /// Ends the gets that are waiting. A consumer that is working keeps its link, and its messages.
    fn turn_away(&mut self, id: QueueId, refusal: &Refusal) {
        let queue = &self.queues[&id];
        let readers = queue.consumers.iter().chain(&queue.browsers).copied();
        let blocked: Vec<LinkKey> = readers
            .filter(|key| self.consumers[key].is_blocked_in_get() && queue.creator() != Some(*key))
            .collect();
        for key in blocked {
            if refusal.code == ReasonCode::Q_MGR_QUIESCING {
                self.connections.get_mut(&key.0).expect("a link has a connection").woken = true;
            }
            self.close_link(key, refusal.clone());
        }
        if self.queues.contains_key(&id) {
            self.answer_drains(id, &Loading::default());
        }
    }

    /// Serves the longest waiter first.
    fn serve_consumers(&mut self, id: QueueId) -> Loading {
        let queue = self.queue_mut(id);
        let exclusive = queue.attributes.exclusive;
        if !exclusive {
            queue.active = None;
        } else if queue.active.is_none() && queue.backlog.held == 0 {
            // Taking over any sooner could overtake messages that are yet to be backed out.
            queue.active = queue.consumers.first().copied();
        }
        let (active, all_alike) = (queue.active, queue.choosy.is_empty());
        let mut loading = Loading::default();
        // The consumers before this one in the line can take none of what is left.
        let mut passed = 0;
        while let Some(&key) = self.queues[&id].waiting.get(passed) {
            let selective = !all_alike && self.consumers[&key].options.selector.is_some();
            if (exclusive && active != Some(key)) || (loading.head && !selective) {
                passed += 1;
                continue;
            }
            match self.serve(id, key) {
                attempt @ (Attempt::Loading | Attempt::Nothing) => {
                    match (attempt, selective) {
                        (Attempt::Loading, true) => loading.selective.push(key),
                        (Attempt::Loading, false) => loading.head = true,
                        _ => {}
                    }
                    if all_alike {
                        break;
                    }
                    passed += 1;
                }
                Attempt::Delivered | Attempt::Throttled => {
                    let consumer = self.consumers.get_mut(&key).expect("the link is open");
                    let waiting = &mut self.queues.get_mut(&id).expect("it exists").waiting;
                    waiting.remove(passed);
                    consumer.waiting_since = consumer.can_take().then_some(self.now);
                    waiting.extend(consumer.waiting_since.map(|_| key));
                }
            }
        }
        loading
    }

    fn serve_browsers(&mut self, id: QueueId, loading: &mut Vec<LinkKey>) {
        for key in self.queues[&id].browsers.clone() {
            let mut attempt = Attempt::Delivered;
            while attempt == Attempt::Delivered && self.consumers[&key].can_take() {
                attempt = self.serve(id, key);
            }
            loading.extend((attempt == Attempt::Loading).then_some(key));
        }
    }

    /// Gives a consumer the first message that it wants, expiring those in the way.
    fn serve(&mut self, id: QueueId, key: LinkKey) -> Attempt {
        let connection = self.connections.get_mut(&key.0).expect("a link has a connection");
        if connection.unwritten >= CONNECTION_WINDOW_BYTES {
            connection.throttled.push(key.1);
            self.consumers.get_mut(&key).expect("the link is open").throttled = true;
            return Attempt::Throttled;
        }
        loop {
            let queue = self.queues.get_mut(&id).expect("the queue exists");
            let consumer = self.consumers.get_mut(&key).expect("the link is open");
            let next = match &mut consumer.cursor {
                Some(cursor) => cursor.seek(&queue.backlog, &queue.next_sequence),
                None => queue.backlog.next(Position::default()),
            };
            let (position, entry) = match next {
                Next::Nothing => return Attempt::Nothing,
                Next::NeedsLoad(position) => (position, None),
                Next::Ready(position) => (position, Some(queue.backlog.entry(position))),
            };
            if entry.is_some_and(|entry| queue.has_expired(entry, self.now)) {
                self.expire(id, &[position]);
                continue;
            }
            let Some(Entry { info, head: Some(head), .. }) = entry else {
                queue.backlog.load(position, true, &mut self.pages, &mut self.outbox);
                return Attempt::Loading;
            };
            if let Some(cursor) = &mut consumer.cursor {
                cursor.pass(position);
                let message = Candidate { priority: position.priority(), info, head };
                if consumer.skip.contains(&position)
                    || !message.passes(consumer.options.selector.as_ref(), self.config.read_field)
                {
                    continue;
                }
            }
            if let Some(limit) =
                consumer.options.max_size.filter(|limit| u64::from(info.size) > *limit)
            {
                let cause = format!(
                    "the next message has {} bytes after its header, and the link has room for {limit}",
                    info.size
                );
                self.oversized.push((
                    key,
                    Refusal::new(ReasonCode::TRUNCATED_MSG_FAILED, queue.label(), cause),
                ));
                consumer.throttled = true;
                return Attempt::Throttled;
            }
            self.deliver(Place { queue: id, position }, key);
            return Attempt::Delivered;
        }
    }

    fn deliver(&mut self, at: Place, key: LinkKey) {
        let id = DeliveryId(self.serial());
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        let entry = queue.backlog.entry(at.position);
        let mark = &mut queue.marks[at.position.lane()];
        let expires = entry.info.expires_at != NEVER && !queue.attributes.token;
        let delivery = Delivery {
            id,
            durable: entry.info.durable,
            priority: at.position.priority(),
            time_to_live: expires.then(|| entry.info.expires_at - self.now),
            delivery_count: (entry.info.attempts.delivery_count())
                .max(mark.may_have_been_delivered(at.position).into()),
            dead_letter: entry.info.dead_letter.clone(),
            head: entry.head.clone().expect("checked by the caller"),
            size: entry.info.size,
            rest: entry.store.filter(|_| entry.info.is_chunked()).map(|store| Rest { store, at }),
        };
        let is_persistent = entry.store == Some(StoreId::Journal);
        let mut after = entry.visible_after.max(consumer.channel.barrier);

        if consumer.options.browse {
            // The message stays as it is.
        } else if consumer.options.presettled && delivery.rest.is_none() {
            queue.dequeued += 1;
            self.remove(at);
            // At most once: it must be gone for good before the client has it.
            let removed_after = if is_persistent { self.outbox.latest() } else { 0 };
            after = self.queue_mut(at.queue).in_order_after(after.max(removed_after));
        } else {
            let lane_start = Position::new(at.position.lane(), 0);
            let is_first = || matches!(queue.backlog.next(lane_start), Next::Ready(first) if first == at.position);
            if is_persistent && (queue.choosy.is_empty() || is_first()) {
                after = after.max(mark.cover(at, consumer.credit(), &mut self.outbox));
            } else if is_persistent {
                // A mark this far ahead would flag everything that was passed over.
                let attempts = Attempts { seen: true, ..entry.info.attempts };
                self.outbox.change(StoreId::Journal, Change::Retry { at, attempts });
                queue.flagged.insert(at.position);
                after = self.outbox.latest();
            }
            after = queue.in_order_after(after);
            queue.backlog.hold(at.position, &mut self.pages);
            let unanswered =
                Unanswered { position: at.position, sent_after: after, sent_at: self.now };
            consumer.unanswered.insert(id, unanswered);
        }
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        consumer.count = consumer.count.wrapping_add(1);
        consumer.unwritten += delivery.weight();
        self.connections.get_mut(&key.0).expect("a link has a connection").unwritten +=
            delivery.weight();
        consumer.channel.emit(&mut self.outbox, after, Effect::Deliver { link: key.1, delivery });
    }

    /// Answers each drain unless more may come for it: from a load, or once it has read.
    fn answer_drains(&mut self, id: QueueId, loading: &Loading) {
        for key in std::mem::take(&mut self.queue_mut(id).draining) {
            let consumer = self.consumers.get_mut(&key).expect("the link is open");
            let awaits_load = if consumer.options.browse || consumer.options.selector.is_some() {
                loading.selective.contains(&key)
            } else {
                loading.head
            };
            if consumer.wants_more() && (!consumer.can_take() || awaits_load) {
                self.queue_mut(id).draining.push(key);
                continue;
            }
            consumer.count = consumer.count.wrapping_add(consumer.credit());
            let effect = Effect::Drained { link: key.1, count: consumer.count };
            consumer.channel.emit(&mut self.outbox, 0, effect);
            self.review_waiting(key);
        }
    }
}
