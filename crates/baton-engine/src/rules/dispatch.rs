//! Matching messages with the consumers that wait for them.

use baton_model::record::{Place, QueueId};
use baton_model::{ReasonCode, Refusal};

use super::timers::SOLITUDE_MS;
use crate::backlog::{Entry, Next};
use crate::link::{CONNECTION_WINDOW_BYTES, LinkKey, Solitude};
use crate::outbox::Barrier;
use crate::queue::Queue;
use crate::selection::Candidate;
use crate::turns::{Group, Mode, Turns};
use crate::{Effect, Engine};

/// How much of the messages themselves one load brings.
pub(super) const READ_AHEAD_BYTES: usize = 512 << 10;
/// Messages may each need a read of their own, and a queue's first delivery waits for all of them.
const FIRST_READ_BYTES: usize = 4 << 10;
/// These are kept track of in memory, so a queue with so many delivers nothing until some go on.
const MAX_HALTS: usize = 1000;
const MAX_RESTING: usize = 100_000;

/// The result of trying to give a consumer one message.
#[derive(PartialEq, Eq)]
enum Attempt {
    Delivered,
    /// It can take nothing just now, whatever the queue has.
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
    /// All the lookout's followers.
    lookout: bool,
}

impl Engine {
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
            let enqueued = queue.enqueued;
            match self.get_refusal(queue) {
                Some(refusal) => self.turn_away(id, &refusal),
                None if !self.before_serving(id) => {}
                None => {
                    let queue = &self.queues[&id];
                    let delayed =
                        queue.resting.len() + queue.turns.as_ref().map_or(0, |it| it.paused);
                    let is_open = queue.halts.len() < MAX_HALTS && delayed < MAX_RESTING;
                    let mut loading = match self.align_turns(id) && is_open {
                        true => self.serve_consumers(id),
                        false => Loading::default(),
                    };
                    loading.head |= self.after_serving(id);
                    self.serve_browsers(id, &mut loading.selective);
                    self.answer_drains(id, &loading);
                }
            }
            // A subscription may have gone with the consumer that was turned away.
            if !self.queues.contains_key(&id) {
                continue;
            }
            self.discard_surplus(id);
            self.review_stalled(id);
            self.note_idle(id);
            let queue = self.queues.get_mut(&id).expect("found above");
            queue.dirty = false;
            let (may_trigger, is_gauged) = (queue.trigger.is_some(), queue.is_gauged());
            if queue.consumers.is_empty() && queue.held() == queue.locked {
                let written = std::mem::take(&mut queue.delivered_from).durable();
                for (lane, mark) in queue.marks.iter_mut().enumerate() {
                    mark.retract((id, lane), queue.home, written, &mut self.outbox);
                }
            }
            // Unless it is its own reply queue, and has been sent a report.
            if queue.enqueued != enqueued {
                self.touch(id);
            }
            self.outbox.boundary();
            if may_trigger {
                self.review_trigger(id);
            }
            if is_gauged {
                self.review_depth(id);
            }
            while let Some((key, refusal)) = self.oversized.pop() {
                self.sever(key, refusal.clone());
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
            .filter(|key| !self.waits_for_handover(*key))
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
        } else if queue.active.is_none() && queue.held() == 0 {
            // Taking over any sooner could overtake messages that are yet to be backed out.
            queue.active = queue.consumers.first().copied();
        }
        let (active, all_alike) = (queue.active, queue.choosy.is_empty());
        let mut loading =
            Loading { lookout: !all_alike && self.look_out(id), ..Loading::default() };
        // The consumers before this one in the line can take none of what is left.
        let mut passed = 0;
        while let Some(&key) = self.queues[&id].waiting.get(passed) {
            let selective = !all_alike && self.consumers[&key].options.selector.is_some();
            if (exclusive && active != Some(key)) || (loading.head && !selective) {
                passed += 1;
                continue;
            }
            match self.serve(id, key) {
                Attempt::Nothing if selective && self.may_step_aside(key) => {
                    self.queue_mut(id).waiting.remove(passed);
                }
                attempt @ (Attempt::Loading | Attempt::Nothing) => {
                    match (attempt, selective) {
                        (Attempt::Loading, true) => loading.selective.push(key),
                        (Attempt::Loading, false) => loading.head = true,
                        _ => {}
                    }
                    let turns = self.queues[&id].turns.as_deref();
                    if all_alike && !turns.is_some_and(Turns::has_reservations) {
                        break;
                    }
                    passed += 1;
                }
                Attempt::Delivered | Attempt::Throttled => {
                    let ticket = self.serial();
                    let consumer = self.consumers.get_mut(&key).expect("the link is open");
                    let waiting = &mut self.queues.get_mut(&id).expect("it exists").waiting;
                    waiting.remove(passed);
                    consumer.ticket = ticket;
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
            let next = match (&mut consumer.cursor, &mut queue.turns) {
                (Some(cursor), _) => {
                    let next = cursor.seek(&queue.backlog, &queue.next_sequence);
                    let unread = queue.choosy.held_up_at().filter(|_| cursor.is_following);
                    if next.position().zip(unread).is_some_and(|(at, unread)| at > unread) {
                        return Attempt::Loading;
                    }
                    next
                }
                (None, Some(turns)) => turns.next_for(key, &queue.backlog, &queue.next_sequence),
                (None, None) => queue.backlog.first(),
            };
            let (position, entry) = match next {
                Next::Nothing => return Attempt::Nothing,
                Next::NeedsLoad(position) => (position, None),
                Next::Ready(position) => (position, Some(queue.backlog.entry(position))),
            };
            if entry.is_some_and(|entry| queue.has_expired(entry, self.now)) {
                self.expire(id, &[position]);
                self.outbox.boundary();
                continue;
            }
            let Some(Entry { info, head: Some(head), .. }) = entry else {
                let head_bytes = match consumer.cursor.as_ref().and_then(|cursor| cursor.id) {
                    Some(_) => entry.is_some().into(),
                    None if consumer.cursor.is_none() && queue.is_cold() => FIRST_READ_BYTES,
                    None => READ_AHEAD_BYTES,
                };
                queue.backlog.load(position, head_bytes, &mut self.pages, &mut self.outbox);
                return Attempt::Loading;
            };
            if let Some(cursor) = &mut consumer.cursor {
                let message =
                    Candidate { priority: position.priority(), info, sender: info.sender(), head };
                if consumer.skip.contains(&position)
                    || !message.passes(consumer.options.selector.as_ref(), &self.config.encoding)
                {
                    cursor.pass(position);
                    continue;
                }
            } else if info.keys.group != 0 && queue.turns.is_none() && queue.has_affinity() {
                queue.turns = Some(Box::new(Turns::new(Mode::Affinity)));
            }
            let at = Place { queue: id, position };
            if consumer.outlet.is_some() {
                return self.send(at, key);
            } else if let Some(limit) =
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
            let (blamed, options) = (info.attempts.blamed(), &consumer.options);
            let is_suspect = blamed > 0
                && !(options.browse || options.presettled)
                && queue.attributes.poison_threshold().is_some_and(|limit| blamed >= limit);
            if is_suspect {
                if let Some(turns) = queue.turns.as_mut().filter(|turns| turns.is_ordered())
                    && let Some(group) = turns.group_of(info)
                    && turns.group(group).is_some_and(|group| group.outstanding > 0)
                {
                    turns.edit(group, Group::cut_short);
                    continue;
                }
                if consumer.solitude != Solitude::Waived {
                    consumer.solitude = Solitude::Until(self.now + SOLITUDE_MS);
                    let must_wait = !consumer.is_empty_handed();
                    self.review_by(id, self.now + SOLITUDE_MS);
                    if must_wait {
                        return Attempt::Throttled;
                    }
                }
            }
            self.deliver(at, key);
            return Attempt::Delivered;
        }
    }

    /// Gives a message to a consumer that is a link to another queue manager.
    fn send(&mut self, at: Place, key: LinkKey) -> Attempt {
        match self.prepare_to_send(at, key) {
            Ok(true) => self.deliver(at, key),
            Ok(false) => {}
            Err(refusal) => {
                self.oversized.push((key, refusal));
                self.consumers.get_mut(&key).expect("the link is open").throttled = true;
            }
        }
        Attempt::Delivered
    }

    /// Answers each drain unless more may come for it: from a load, or once it has read.
    fn answer_drains(&mut self, id: QueueId, loading: &Loading) {
        for key in std::mem::take(&mut self.queue_mut(id).draining) {
            let consumer = self.consumers.get_mut(&key).expect("the link is open");
            let awaits_load = if consumer.options.browse || consumer.options.selector.is_some() {
                let is_following = consumer.cursor.as_ref().is_some_and(|it| it.is_following);
                loading.selective.contains(&key) || (is_following && loading.lookout)
            } else {
                loading.head
            };
            if consumer.wants_more() && (!consumer.can_take() || awaits_load) {
                self.queue_mut(id).draining.push(key);
                continue;
            }
            consumer.keeps_place |=
                consumer.waiting_since.is_some() && self.queues[&id].is_ordered();
            consumer.count = consumer.count.wrapping_add(consumer.credit());
            let effect = Effect::Drained { link: key.1, count: consumer.count };
            consumer.channel.emit(&mut self.outbox, Barrier::NONE, effect);
            self.review_waiting(key);
        }
    }
}
