//! The rules of ordered queues: what a turn's holder may do, and when the turn passes.

use baton_model::attribute::Order;
use baton_model::message::NEVER;
use baton_model::record::{Place, QueueId};
use baton_model::refusal::Printable;
use baton_model::selector::{Field, Operand};
use baton_model::{ReasonCode, Refusal, Timestamp};
use rustc_hash::FxHashMap;

use super::Ending;
use crate::branch::BranchId;
use crate::connection::Get;
use crate::link::LinkKey;
use crate::outbox::Barrier;
use crate::queue::Queue;
use crate::turns::{Group, Held, Mode, Turns};
use crate::{ConnectionId, ConsumerOptions, Delivery, Engine, Outcome};

/// Without a `hold_timeout`, how long a holder has to return the rest once one came back.
const RETURN_TIMEOUT_MS: u64 = 30_000;
/// A holder that has sat on a full turn this long is logged, at most once in the second time.
const STUCK_MS: u64 = 10_000;
const STUCK_NOTICE_INTERVAL_MS: u64 = 60_000;

/// Why a consumer cannot read this queue in order, if that is asked of it.
pub fn unfit_for_order(queue: &Queue, options: &ConsumerOptions) -> Option<Refusal> {
    let (cause, remedy) = if queue.attributes.order == Order::Priority || options.browse {
        return None;
    } else if options.presettled {
        ("a pre-settled consumer could never end its turn", "Acknowledge each message.")
    } else if options.selector.is_some() {
        ("a selector would take messages out of order", "Leave it out, or browse with it.")
    } else {
        return None;
    };
    let cause = format!("it has order={}, and {cause}", queue.attributes.order);
    Some(Refusal::new(ReasonCode::OPTIONS_ERROR, &queue.name, cause).with_remedy(remedy))
}

fn overtaking(queue: &Queue) -> Refusal {
    let cause = "a message was accepted after an earlier one had gone back to the queue";
    Refusal::new(ReasonCode::OUT_OF_ORDER, &queue.name, cause)
}

impl Engine {
    /// Gives a queue the turns that its attributes call for. Returns `false` while nothing may be
    /// delivered, because messages are still held under another order.
    pub(crate) fn align_turns(&mut self, id: QueueId) -> bool {
        let queue = self.queue_mut(id);
        let current = queue.turns.as_ref().map(|turns| turns.mode);
        let wanted = match queue.attributes.order {
            Order::Strict => Some(Mode::Strict),
            Order::Group => Some(Mode::Group),
            // Affinity begins with the first message that has a group.
            _ => current.filter(|mode| {
                let is_in_use = !queue.consumers.is_empty() || queue.held() > 0;
                *mode == Mode::Affinity && queue.has_affinity() && is_in_use
            }),
        };
        if wanted != current {
            if wanted.is_some() && queue.backlog.held > 0 {
                return false;
            }
            // A message that was held over the change may have halted a group of the old kind.
            if current.is_some() {
                self.end_halts(id);
            }
            let queue = self.queue_mut(id);
            queue.turns = wanted.map(|mode| Box::new(Turns::new(mode)));
            for group in queue.halts.keys() {
                queue.turns.iter_mut().for_each(|turns| turns.edit(*group, |it| it.halted = true));
            }
        }
        let queue = self.queue_mut(id);
        if let Some(turns) = queue.turns.as_mut().filter(|turns| turns.is_ordered()) {
            turns.set_length(queue.attributes.turn);
        }
        true
    }

    /// Counts a delivery in its group's turn, and returns the record that it must wait for.
    pub(crate) fn take_turn(
        &mut self,
        at: Place,
        to: LinkKey,
        delivery: &mut Delivery,
        is_held: bool,
    ) -> Barrier {
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        let info = &queue.backlog.entry(at.position).info;
        let turns = queue.turns.as_mut().expect("checked by the caller");
        let Some(group) = turns.group_of(info) else { return Barrier::NONE };
        let mut held = Held { group, delivery: delivery.id, names: None };
        if !turns.is_ordered() {
            turns.deliver((group, at.position), to, is_held.then_some(held), self.now);
            return Barrier::NONE;
        }
        let (threshold, blamed) = (queue.attributes.poison_threshold(), info.attempts.blamed());
        if threshold.is_some_and(|threshold| blamed >= threshold - 1) {
            let read = |field| match (self.config.encoding.read_field)(&delivery.head, &field) {
                Operand::Text(text) => Some(text.chars().take(256).collect()),
                _ => None,
            };
            held.names = Some(Box::new([Field::MessageId, Field::GroupId].map(read)));
        }
        let begins = turns.group(group).is_none_or(|group| group.outstanding == 0);
        turns.deliver((group, at.position), to, Some(held), self.now);
        if threshold.is_some_and(|threshold| blamed >= threshold) {
            turns.edit(group, Group::cut_short);
        }
        let (fence, mut after) = self.fence.next(&mut self.outbox);
        delivery.stamps.get_or_insert_default().fence = Some(fence);
        if begins {
            after = self.outbox.join(after, turns.acknowledged);
            let patience = queue.attributes.hold_timeout.wrapping_sub(1).min(STUCK_MS - 1) + 1;
            self.review_by(at.queue, self.now + patience);
        }
        after
    }

    /// A message is no longer held by the consumer that had it.
    pub(crate) fn leave_turn(&mut self, at: Place, came_back: bool) {
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        let Some(turns) = &mut queue.turns else { return };
        let Some(held) = turns.held.remove(&at.position) else { return };
        let (ended, mode) = (turns.release(&held, came_back, self.now), turns.mode);
        if mode != Mode::Affinity && self.answered.last() != Some(&(at.queue, ended.is_some())) {
            self.answered.push((at.queue, ended.is_some()));
        }
        if let Some(holder) = ended.filter(|_| mode == Mode::Strict) {
            self.send_to_back(holder);
        }
        self.touch(at.queue);
    }

    /// Called once a command's outcomes are all written, since a turn ends only when they are
    /// durable. `writes` is the outbox's count from before them.
    pub(crate) fn note_answers(&mut self, writes: u64) {
        while let Some((id, ends_turn)) = self.answered.pop() {
            let Some(turns) = self.queues.get_mut(&id).and_then(|it| it.turns.as_mut()) else {
                continue;
            };
            if self.outbox.writes != writes {
                turns.acknowledged = self.outbox.join(turns.acknowledged, self.outbox.latest());
            }
            if ends_turn {
                self.outbox.hurry(turns.acknowledged);
            }
        }
    }

    /// Notes that a turn's holder has answered, and refuses an answer that breaks the order.
    pub(crate) fn check_answer(&mut self, at: Place, outcome: &Outcome) -> Result<(), Refusal> {
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        let Some(turns) = queue.turns.as_mut().filter(|it| it.is_ordered()) else { return Ok(()) };
        let Some(&Held { group, delivery, .. }) = turns.held.get(&at.position) else {
            return Ok(());
        };
        let came_back = turns.edit(group, |group| {
            group.active_at = self.now;
            group.came_back
        });
        match came_back {
            Some(earlier) if earlier < delivery && *outcome == Outcome::Accepted => {
                Err(overtaking(queue))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a commit that would consume a message while an earlier one goes or has gone back.
    pub(crate) fn check_order(
        &self,
        gets: &[Get],
        within: Option<BranchId>,
    ) -> Result<(), Refusal> {
        let in_turn = |get: &Get| {
            let queue = self.queues.get(&get.at.queue)?;
            let turns = queue.turns.as_ref().filter(|turns| turns.is_ordered())?;
            let held = turns.held.get(&get.at.position)?;
            Some((queue, held, turns.group(held.group)?))
        };
        let mut returning = FxHashMap::default();
        let goes_back = |get: &&Get| match get.outcome {
            Outcome::Accepted => false,
            Outcome::Rejected(_) => self.queues.get(&get.at.queue).is_some_and(|queue| {
                self.refuge(queue.id, self.wished_refuges(get.at, &queue.attributes.backout_queue))
                    .is_none()
            }),
            _ => true,
        };
        for (queue, held, _) in gets.iter().filter(goes_back).filter_map(in_turn) {
            let first = returning.entry((queue.id, held.group)).or_insert(held.delivery);
            *first = held.delivery.min(*first);
        }
        let accepted = gets.iter().filter(|get| get.outcome == Outcome::Accepted);
        // A branch locks the turn whatever it makes of a message.
        let mut locking =
            gets.iter().filter(|get| within.is_some() || get.outcome == Outcome::Accepted);
        locking.try_for_each(|get| self.check_lock(get.at, within))?;
        for (queue, held, group) in accepted.filter_map(in_turn) {
            let mut earlier =
                returning.get(&(queue.id, held.group)).into_iter().chain(&group.came_back);
            if earlier.any(|returned| *returned < held.delivery) {
                return Err(overtaking(queue));
            }
        }
        Ok(())
    }

    /// AMQP cannot recall what a consumer has prefetched, so this is the only way to stop it.
    pub(crate) fn expel(&mut self, id: ConnectionId, ending: Ending, refusal: Refusal) {
        if self.connections.contains_key(&id) {
            self.note_refusal(id, &refusal);
            self.warn("BTN0804", format!("closed {}: {refusal}", self.describe_connection(id)));
            self.end_connection(id, ending, Some(Box::new(refusal)));
        }
    }

    /// Ends pauses and overlong turns, and returns when to look again.
    pub(crate) fn review_turns(&mut self, id: QueueId) -> Timestamp {
        let now = self.now;
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let Some(turns) = queue.turns.as_mut().filter(|it| it.is_ordered()) else { return NEVER };
        turns.edit_all(
            |it| it.paused_until.is_some_and(|at| at <= now),
            |it| it.paused_until = None,
        );
        let (mut next, mut overdue, mut stuck) = (NEVER, Vec::new(), None);
        for group in turns.groups() {
            next = next.min(group.paused_until.unwrap_or(NEVER));
            let is_timed = group.lock.is_none_or(|lock| !lock.is_prepared);
            let Some(holder) = group.holder.filter(|_| is_timed) else { continue };
            let limit = match (queue.attributes.hold_timeout, group.came_back) {
                (0, None) => NEVER,
                (0, Some(_)) => RETURN_TIMEOUT_MS,
                (limit, _) => limit,
            };
            match group.active_at.saturating_add(limit) {
                deadline if deadline <= now => overdue.push((holder.0, limit)),
                deadline => next = next.min(deadline).min(now + STUCK_MS),
            }
            let wants_more = || self.consumers.get(&holder).is_some_and(|it| it.credit() > 0);
            if group.delivered >= queue.attributes.turn
                && group.active_at + STUCK_MS <= now
                && wants_more()
            {
                stuck = Some(holder.0);
            }
        }
        // Looking at many groups must not take all the time there is.
        let next = next.max(now + turns.groups().len() as u64 / 256);
        let (name, turn) = (queue.name.clone(), queue.attributes.turn);
        if let Some(holder) = stuck.filter(|_| now >= queue.quiet_until) {
            queue.quiet_until = now + STUCK_NOTICE_INTERVAL_MS;
            self.warn("BTN0805", format!(
                "{} has had its turn of {turn} on {} for {} s without acknowledging or committing, \
                 and gets no more until it does. If it is waiting to fill a batch, raise `turn`.",
                self.describe_connection(holder),
                Printable(name.as_str()),
                STUCK_MS / 1000,
            ));
        }
        overdue.sort_unstable();
        for (holder, limit) in overdue {
            let cause = format!("it held the turn for {limit} ms without answering");
            self.expel(
                holder,
                Ending::ClientFailed,
                Refusal::new(ReasonCode::HOLD_TIMEOUT, &name, cause),
            );
        }
        next
    }
}
