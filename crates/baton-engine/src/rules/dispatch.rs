//! Matching messages with the consumers that wait for them.

use std::collections::BTreeSet;

use baton_model::message::NEVER;
use baton_model::position::LANES;
use baton_model::record::{Place, QueueId};
use baton_model::{Position, ReasonCode, Refusal};

use crate::backlog::Next;
use crate::link::{LinkKey, Unanswered};
use crate::queue::Queue;
use crate::{Delivery, DeliveryId, Effect, Engine, Rest, StoreId};

/// The result of trying to give a consumer one message.
#[derive(PartialEq, Eq)]
enum Attempt {
    Delivered,
    /// The next message is on its way from a store; nothing may overtake it.
    Loading,
    Nothing,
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
            consumer.unwritten = consumer.unwritten.saturating_sub(weight);
            self.review_waiting(key);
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
            self.quiescing_refusal(queue.name.as_str())
        }
    }

    pub(crate) fn dispatch(&mut self) {
        while let Some(id) = self.dirty.pop() {
            let Some(queue) = self.queues.get(&id) else { continue };
            // The queue stays marked meanwhile, so that its own deliveries do not list it again.
            match self.get_refusal(queue) {
                Some(refusal) => self.turn_away(id, &refusal),
                None => {
                    let consumers_wait = self.serve_consumers(id);
                    let browsers_wait = self.serve_browsers(id);
                    self.answer_drains(id, |key, browses| match browses {
                        true => browsers_wait.contains(&key),
                        false => consumers_wait,
                    });
                }
            }
            let queue = self.queues.get_mut(&id).expect("dispatch deletes no queue that it serves");
            queue.dirty = false;
            if queue.consumers.is_empty() && queue.backlog.held == 0 {
                for (lane, mark) in queue.marks.iter_mut().enumerate() {
                    mark.retract(id, lane, &mut self.outbox);
                }
            }
            self.outbox.boundary();
        }
    }

    /// Ends the gets that are waiting. A consumer that is working keeps its link, and its messages.
    fn turn_away(&mut self, id: QueueId, refusal: &Refusal) {
        let queue = &self.queues[&id];
        let readers = queue.consumers.iter().chain(&queue.browsers).copied();
        let blocked: Vec<LinkKey> = readers
            .filter(|key| self.consumers[key].is_blocked_in_get() && queue.creator != Some(*key))
            .collect();
        for key in blocked {
            if refusal.code == ReasonCode::Q_MGR_QUIESCING {
                self.connections.get_mut(&key.0).expect("a link has a connection").woken = true;
            }
            self.close_link(key, Some(refusal.clone()));
        }
        self.answer_drains(id, |_, _| false);
    }

    /// Serves the longest waiter first. Returns whether the queue is waiting for a load.
    fn serve_consumers(&mut self, id: QueueId) -> bool {
        let queue = self.queue_mut(id);
        let exclusive = queue.attributes.exclusive;
        if !exclusive {
            queue.active = None;
        } else if queue.active.is_none() && queue.backlog.held == 0 {
            // Taking over any sooner could overtake messages that are yet to be backed out.
            queue.active = queue.consumers.first().copied();
        }
        let active = queue.active;
        // The consumers before this one in the line can take none of what is left.
        let mut passed = 0;
        while let Some(&key) = self.queues[&id].waiting.get(passed) {
            if exclusive && active != Some(key) {
                passed += 1;
                continue;
            }
            match self.serve(id, key) {
                Attempt::Loading => return true,
                Attempt::Nothing if self.consumers[&key].skip.is_empty() => break,
                Attempt::Nothing => passed += 1,
                Attempt::Delivered => {
                    let consumer = self.consumers.get_mut(&key).expect("the link is open");
                    let waiting = &mut self.queues.get_mut(&id).expect("it exists").waiting;
                    waiting.remove(passed);
                    consumer.waiting_since = consumer.can_take().then_some(self.now);
                    waiting.extend(consumer.waiting_since.map(|_| key));
                }
            }
        }
        false
    }

    fn serve(&mut self, id: QueueId, key: LinkKey) -> Attempt {
        loop {
            let next =
                self.queues[&id].backlog.next(Position::default(), &self.consumers[&key].skip);
            if let Some(attempt) = self.offer(id, key, next) {
                return attempt;
            }
        }
    }

    /// Returns the browsers that are waiting for a load.
    fn serve_browsers(&mut self, id: QueueId) -> Vec<LinkKey> {
        let mut browsers = self.queues[&id].browsers.clone();
        browsers.retain(|&key| {
            while self.consumers[&key].can_take() {
                let next = self.advance_browser(id, key);
                match self.offer(id, key, next) {
                    Some(Attempt::Loading) => return true,
                    Some(Attempt::Nothing) => break,
                    Some(Attempt::Delivered) | None => {}
                }
            }
            false
        });
        browsers
    }

    /// Moves a browser's cursors up to its next message, so that no page is needed twice.
    fn advance_browser(&mut self, id: QueueId, key: LinkKey) -> Next {
        let queue = &self.queues[&id];
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        let cursors = consumer.cursors.as_mut().expect("a browser has cursors");
        for lane in 0..LANES {
            if cursors[lane] >= queue.next_sequence[lane] {
                continue;
            }
            match queue.backlog.next(Position::new(lane, cursors[lane]), &BTreeSet::new()) {
                next @ (Next::Ready(at) | Next::NeedsLoad(at)) if at.lane() == lane => {
                    cursors[lane] = at.sequence();
                    return next;
                }
                _ => cursors[lane] = queue.next_sequence[lane],
            }
        }
        Next::Nothing
    }

    /// Acts on a search's result. `None` means that the message had expired: search again.
    fn offer(&mut self, id: QueueId, key: LinkKey, next: Next) -> Option<Attempt> {
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let position = match next {
            Next::Nothing => return Some(Attempt::Nothing),
            Next::NeedsLoad(position) => position,
            Next::Ready(position) => {
                let entry = queue.backlog.entry(position);
                if queue.has_expired(entry, self.now) {
                    self.expire(id, &[position]);
                    return None;
                } else if entry.head.is_some() {
                    self.deliver(Place { queue: id, position }, key);
                    return Some(Attempt::Delivered);
                }
                position
            }
        };
        queue.backlog.load(position, true, &mut self.pages, &mut self.outbox);
        Some(Attempt::Loading)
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

        if let Some(cursors) = &mut consumer.cursors {
            cursors[at.position.lane()] = at.position.sequence() + 1;
        } else if consumer.options.presettled && delivery.rest.is_none() {
            queue.dequeued += 1;
            self.remove(at);
            // At most once: it must be gone for good before the client has it.
            let removed_after = if is_persistent { self.outbox.latest() } else { 0 };
            after = self.queue_mut(at.queue).in_order_after(after.max(removed_after));
        } else {
            if is_persistent {
                after = after.max(mark.cover(at, consumer.credit(), &mut self.outbox));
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
        consumer.channel.emit(&mut self.outbox, after, Effect::Deliver { link: key.1, delivery });
    }

    /// Answers each drain unless more may come for it: from a load, or once it has read.
    fn answer_drains(&mut self, id: QueueId, awaits_load: impl Fn(LinkKey, bool) -> bool) {
        for key in std::mem::take(&mut self.queue_mut(id).draining) {
            let consumer = self.consumers.get_mut(&key).expect("the link is open");
            if consumer.wants_more()
                && (!consumer.can_take() || awaits_load(key, consumer.options.browse))
            {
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
