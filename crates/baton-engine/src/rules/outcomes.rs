//! What happens to a delivered message: it is consumed, or goes back to its place.

use baton_model::attribute::{OnPoison, Order};
use baton_model::message::{Attempts, NEVER};
use baton_model::record::{Change, Place, QueueId};
use baton_model::{ReasonCode, Refusal, Timestamp};

use super::links::{Ending, Return};
use crate::backlog::Entry;
use crate::branch::NO_CONNECTION;
use crate::connection::Get;
use crate::link::{LinkKey, Solitude};
use crate::outbox::Barrier;
use crate::watch::Step;
use crate::{ConnectionId, DeliveryId, Effect, Engine, Lost, Outcome, Tag, UnitId};

/// The most of a consumer's words that a dead letter keeps.
pub const MAX_DETAIL_CHARS: usize = 256;

impl Outcome {
    fn counted(&self, mut attempts: Attempts) -> Attempts {
        match self {
            Self::Accepted | Self::Released | Self::NotHere { failed: false } => {}
            Self::Abandoned => attempts.seen = true,
            Self::Lost { alone: false } => attempts.losses = attempts.losses.saturating_add(1),
            _ => attempts.backouts = attempts.backouts.saturating_add(1),
        }
        attempts
    }
}

impl Engine {
    pub(crate) fn settle(
        &mut self,
        key: LinkKey,
        delivery: DeliveryId,
        mut outcome: Outcome,
        unit: Option<UnitId>,
        tag: Option<Tag>,
    ) {
        let consumer = self.consumers.get_mut(&key);
        let is_link = consumer.as_ref().is_some_and(|consumer| consumer.outlet.is_some());
        if is_link && (outcome != Outcome::Accepted || unit.is_some()) {
            let cause = "the far end did not accept a message";
            return self.sever(key, Refusal::new(ReasonCode::UNEXPECTED_ERROR, "", cause));
        }
        let found = consumer.and_then(|consumer| {
            let unanswered = consumer.unanswered.remove(&delivery)?;
            consumer.asked_afresh = false;
            if consumer.is_empty_handed() && unit.is_none() {
                consumer.solitude = Solitude::None;
            }
            Some((consumer.queue, unanswered))
        });
        let Some((queue, unanswered)) = found else {
            return self.doom(key.0, unit, &Lost::Get.refusal());
        };
        let at = Place { queue, position: unanswered.position };
        let is_consumed = unit.is_none() && outcome == Outcome::Accepted;
        let passes_locks = if is_consumed { self.check_lock(at, None) } else { Ok(()) };
        if let Err(refusal) = self.check_answer(at, &outcome).and(passes_locks) {
            self.apply_outcome(Return { at, link: key, outcome: Outcome::Abandoned });
            return self.expel(key.0, Ending::BrokerClosed, refusal);
        }
        self.review_waiting(key);

        let mut applied = true;
        if let Some(id) = unit {
            match self.unit_with_room(key.0, id, 0) {
                Ok(_) => {
                    let (on_token_queue, now) = (self.queues[&queue].attributes.token, self.now);
                    let unit = self.add_to_unit(key.0, id);
                    unit.note_work(on_token_queue, now);
                    unit.add_get(Get {
                        link: key.1,
                        at,
                        outcome,
                        tag,
                        sent_at: unanswered.sent_at,
                    });
                    self.consumers.get_mut(&key).expect("found above").in_units += 1;
                    return;
                }
                Err(refusal) => {
                    self.doom(key.0, unit, &refusal);
                    (outcome, applied) = (Outcome::Failed, false);
                }
            }
        }
        let writes = self.outbox.writes;
        match is_link {
            true => self.take_confirmation(at, key),
            false => self.apply_outcome(Return { at, link: key, outcome }),
        }
        if let Some(tag) = tag {
            let after =
                if self.outbox.writes == writes { Barrier::NONE } else { self.outbox.latest() };
            let channel = &mut self.consumers.get_mut(&key).expect("found above").channel;
            channel.emit(&mut self.outbox, after, Effect::Settled { link: key.1, tag, applied });
        }
    }

    /// In queue order, so that dead letters keep it.
    pub(crate) fn apply_returns(&mut self, mut returns: Vec<Return>) {
        returns.sort_unstable_by_key(|returned| returned.at);
        returns.into_iter().for_each(|returned| self.apply_outcome(returned));
    }

    fn apply_outcome(&mut self, Return { at, link, outcome }: Return) {
        // The queue may have been deleted under a unit of work.
        if !self.queues.contains_key(&at.queue) {
            return;
        } else if outcome == Outcome::Accepted {
            return self.consume(at, link.0);
        }
        self.note_return(at, link.0, &outcome);
        let queue = &self.queues[&at.queue];
        let entry = queue.backlog.entry(at.position);
        let attempts = outcome.counted(entry.info.attempts);
        let has_failed = attempts.blamed() > entry.info.attempts.blamed();
        // Only a message that was alone with a consumer answers for the deaths that it shared.
        let failures = match outcome {
            Outcome::Lost { alone: true } => attempts.blamed(),
            _ if attempts.backouts > entry.info.attempts.backouts => attempts.backouts,
            _ => 0,
        };
        let threshold = queue.attributes.poison_threshold().filter(|limit| failures >= *limit);
        let in_turn = (queue.turns.as_ref().filter(|_| queue.is_ordered()))
            .is_some_and(|turns| turns.is_ordered() && turns.held.contains_key(&at.position));
        let is_dead = match (&outcome, threshold) {
            // Were it to come back first, its holder could not go on with the next.
            _ if in_turn && queue.has_expired(entry, self.now) => {
                return self.expire(at.queue, &[at.position]);
            }
            (Outcome::Rejected(words), _) if !queue.attributes.token => {
                let words = words.chars().take(MAX_DETAIL_CHARS).collect();
                let is_dead = self.dead_letter(at, ReasonCode::REJECTED, words);
                self.note_rejection(link.0, at.queue, is_dead);
                is_dead
            }
            (_, Some(_)) if in_turn && queue.attributes.on_poison == OnPoison::Halt => {
                self.halt(at, link.0, attempts.blamed());
                false
            }
            (_, Some(threshold)) => {
                let detail = format!("backed out {failures} times; the threshold is {threshold}");
                self.dead_letter(at, ReasonCode::BACKOUT_THRESHOLD_REACHED, detail)
            }
            _ => false,
        };
        if is_dead {
            return;
        }
        // A rejected message with nowhere to go must not come straight back to the same consumer.
        if matches!(outcome, Outcome::NotHere { .. } | Outcome::Rejected(_)) {
            self.keep_from(link, at);
        }
        self.record_attempts(at, attempts);
        self.go_back(at, has_failed, in_turn);
    }

    fn note_return(&mut self, at: Place, by: ConnectionId, outcome: &Outcome) {
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        let info = &queue.backlog.entry(at.position).info;
        let has_failed = outcome.counted(info.attempts).blamed() > info.attempts.blamed();
        queue.backouts += u64::from(has_failed);
        if queue.traces(info) {
            let detail = match outcome {
                Outcome::Lost { .. } => "its consumer was lost",
                Outcome::Rejected(_) => "its consumer rejected it",
                _ => "",
            };
            let (step, info) =
                (if has_failed { Step::BackedOut } else { Step::Released }, info.clone());
            self.note_step(step, (at, &info, None), by, detail.to_owned());
        }
    }

    /// On an ordered queue nothing may be passed over, so there the consumer may get it again.
    fn keep_from(&mut self, link: LinkKey, at: Place) {
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        if let Some(consumer) = self.consumers.get_mut(&link).filter(|_| !queue.is_ordered()) {
            consumer.skip.insert(at.position);
            if consumer.cursor.is_none() {
                consumer.cursor = Some(Box::default());
                queue.choosy.add(link);
                queue.turns.iter_mut().for_each(|turns| turns.forget(link));
            }
            self.stop_following(link);
            self.review_waiting(link);
        }
    }

    pub(super) fn record_attempts(&mut self, at: Place, attempts: Attempts) {
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        let was_flagged = queue.flagged.remove(&at.position);
        queue.backlog.amend(at.position, |entry| {
            if (std::mem::replace(&mut entry.info.attempts, attempts) != attempts || was_flagged)
                && let Some(store) = entry.store
            {
                self.outbox.change(store, Change::Retry { at, attempts });
                if store.is_durable() {
                    entry.visible_after = self.outbox.latest();
                }
            }
        });
    }

    /// Restores a held message. After a failure it, or its whole group, waits out the delay.
    fn go_back(&mut self, at: Place, has_failed: bool, in_turn: bool) {
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        let delay = Some(queue.attributes.redelivery_delay).filter(|it| has_failed && *it > 0);
        let mut until = delay.map_or(NEVER, |delay| self.now.saturating_add(delay).min(NEVER - 1));
        let rests = delay.is_some() && !queue.is_ordered();
        if rests {
            until = until.min(queue.backlog.entry(at.position).info.expires_at);
            queue.resting.insert((until, at.position));
        } else if let Some(turns) = queue.turns.as_mut().filter(|_| delay.is_some() && in_turn) {
            turns.edit(turns.held[&at.position].group, |group| group.paused_until = Some(until));
        }
        self.review_by(at.queue, until);
        self.leave_turn(at, true);
        if !rests {
            self.restore(at);
        }
        self.touch(at.queue);
    }

    /// Restores the messages whose redelivery delay is over, and returns when the next one's is.
    pub(crate) fn wake_resting(&mut self, id: QueueId) -> Timestamp {
        self.wake_resting_until(id, self.now)
    }

    pub(crate) fn wake_resting_until(&mut self, id: QueueId, time: Timestamp) -> Timestamp {
        while let Some(&(until, position)) = self.queues[&id].resting.first() {
            if until > time {
                return until;
            }
            self.queue_mut(id).resting.pop_first();
            self.restore(Place { queue: id, position });
        }
        NEVER
    }

    fn restore(&mut self, at: Place) {
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        for key in queue.choosy.readers() {
            let cursor = &mut self.consumers.get_mut(key).expect("the link is open").cursor;
            cursor.iter_mut().for_each(|cursor| cursor.note_return(at.position));
        }
        queue.choosy.note_return(at.position);
        if let Some(turns) = &mut queue.turns {
            turns.note_return(at.position, &queue.backlog.entry(at.position).info);
        }
        if queue.is_stray(queue.backlog.entry(at.position).store) {
            self.relocations.note(at.queue, at.position);
        }
        queue.oldest[at.position.lane()] = 0;
        queue.backlog.restore(at.position, &mut self.pages);
    }

    /// Takes a message, held or ready, out of its queue. Its store is not told.
    pub(crate) fn take(&mut self, at: Place) -> Entry {
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        let entry = queue.backlog.remove(at.position, &mut self.pages);
        queue.flagged.remove(&at.position);
        for key in queue.choosy.readers() {
            let consumer = self.consumers.get_mut(key).expect("the link is open");
            consumer.skip.remove(&at.position);
            consumer.cursor.iter_mut().for_each(|cursor| cursor.forget(at.position));
        }
        let has_turns = queue.turns.is_some();
        let group = if queue.attributes.order == Order::Group { entry.info.keys.group } else { 0 };
        let ends_halt = queue.halts.get(&group).is_some_and(|halt| halt.position == at.position);
        // With nothing held, a standby may take over and the delivery mark may go back.
        if queue.held() <= queue.locked || !queue.stalled.is_empty() || queue.awaits_low_depth() {
            self.touch(at.queue);
        }
        if has_turns {
            self.leave_turn(at, false);
        }
        if ends_halt {
            self.end_halt(at.queue, group);
        }
        if entry.info.transit().is_some() {
            self.note_departure(at);
        }
        entry
    }

    /// Removes a message for good, reporting why if its producer asked.
    pub(crate) fn remove(&mut self, at: Place, reason: ReasonCode) -> Entry {
        let entry = self.take(at);
        if reason != ReasonCode::COD {
            let step = if reason == ReasonCode::EXPIRED { Step::Expired } else { Step::Discarded };
            self.note_exit(step, (at, &entry), NO_CONNECTION, || reason.to_string());
        }
        self.report(at, &entry, reason);
        if let Some(store) = entry.store {
            let size = (reason == ReasonCode::EXPIRED).then_some(entry.info.size);
            self.outbox.change(store, Change::Remove { at, size });
        }
        entry
    }

    pub(crate) fn consume(&mut self, at: Place, by: ConnectionId) {
        let entry = self.remove(at, ReasonCode::COD);
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        queue.dequeued += 1;
        if self.topics.monitors.follows(queue, &entry.info) {
            self.note_step(Step::Consumed, (at, &entry.info, None), by, String::new());
        }
    }
}
