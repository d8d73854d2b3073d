//! What happens to a delivered message: consumed, returned to its place, or set aside.

use std::sync::Arc;

use baton_model::message::{Attempts, NEVER};
use baton_model::record::{Change, Place, QueueId};
use baton_model::wire::DEAD_LETTER_QUEUE;
use baton_model::{DeadLetter, QueueName, ReasonCode};

use super::links::Return;
use crate::backlog::Entry;
use crate::connection::Get;
use crate::link::LinkKey;
use crate::{DeliveryId, Effect, Engine, Lost, Outcome, StoreId, Tag, UnitId};

/// The most of a consumer's words that a dead letter keeps.
const MAX_DETAIL_CHARS: usize = 256;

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
        let found = consumer.and_then(|consumer| {
            consumer.asked_afresh = false;
            Some((consumer.queue, consumer.unanswered.remove(&delivery)?))
        });
        let Some((queue, unanswered)) = found else {
            return self.doom(key.0, unit, &Lost::Get.refusal());
        };
        let at = Place { queue, position: unanswered.position };
        self.review_waiting(key);

        let mut applied = true;
        if let Some(id) = unit {
            match self.unit_with_room(key.0, id) {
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
        self.apply_outcome(Return { at, link: key, outcome });
        if let Some(tag) = tag {
            let after = if self.outbox.writes == writes { 0 } else { self.outbox.latest() };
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
        let Some(queue) = self.queues.get_mut(&at.queue) else { return };
        if outcome == Outcome::Accepted {
            queue.dequeued += 1;
            return self.remove(at);
        }
        let before = queue.backlog.entry(at.position).info.attempts;
        let failed = !matches!(
            outcome,
            Outcome::Released | Outcome::Abandoned | Outcome::NotHere { failed: false }
        );
        let backouts = before.backouts.saturating_add(failed.into());
        let attempts = Attempts { backouts, seen: before.seen || outcome == Outcome::Abandoned };

        let threshold = queue.attributes.backout_threshold;
        let why = match &outcome {
            _ if queue.attributes.token => None,
            Outcome::Rejected(words) => {
                Some((ReasonCode::REJECTED, words.chars().take(MAX_DETAIL_CHARS).collect()))
            }
            _ if failed && threshold > 0 && backouts >= threshold => {
                let detail = format!("backed out {backouts} times; the threshold is {threshold}");
                Some((ReasonCode::BACKOUT_THRESHOLD_REACHED, detail))
            }
            _ => None,
        };
        if let Some((reason, detail)) = why
            && let Some(target) =
                self.refuge(at.queue, self.queues[&at.queue].attributes.backout_queue.as_deref())
        {
            self.queue_mut(at.queue).removed.dead_lettered += 1;
            self.set_aside(at, target, reason, detail);
            return self.write_counts(at.queue);
        }
        // A rejected message with nowhere to go must not come straight back to the same consumer.
        if matches!(outcome, Outcome::NotHere { .. } | Outcome::Rejected(_))
            && let Some(consumer) = self.consumers.get_mut(&link)
        {
            consumer.skip.insert(at.position);
            if consumer.cursor.is_none() {
                consumer.cursor = Some(Box::default());
                self.queue_mut(at.queue).choosy.push(link);
            }
            self.review_waiting(link);
        }
        self.restore(at, attempts);
    }

    fn restore(&mut self, at: Place, attempts: Attempts) {
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        for key in &queue.choosy {
            let cursor = &mut self.consumers.get_mut(key).expect("the link is open").cursor;
            cursor.iter_mut().for_each(|cursor| cursor.note_return(at.position));
        }
        let was_flagged = queue.flagged.remove(&at.position);
        queue.backlog.restore(at.position, &mut self.pages, |entry| {
            if (std::mem::replace(&mut entry.info.attempts, attempts) != attempts || was_flagged)
                && let Some(store) = entry.store
            {
                self.outbox.change(store, Change::Retry { at, attempts });
                if store == StoreId::Journal {
                    entry.visible_after = self.outbox.latest();
                }
            }
        });
        self.touch(at.queue);
    }

    /// Takes a message, held or ready, out of its queue.
    pub(crate) fn take(&mut self, at: Place) -> Entry {
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        let entry = queue.backlog.remove(at.position, &mut self.pages);
        queue.flagged.remove(&at.position);
        for key in &queue.choosy {
            let consumer = self.consumers.get_mut(key).expect("the link is open");
            consumer.skip.remove(&at.position);
            consumer.cursor.iter_mut().for_each(|cursor| cursor.forget(at.position));
        }
        // With nothing held, a standby may take over and the delivery mark may go back.
        if queue.backlog.held == 0 {
            self.touch(at.queue);
        }
        entry
    }

    pub(crate) fn remove(&mut self, at: Place) {
        if let Some(store) = self.take(at).store {
            self.outbox.change(store, Change::Remove { at });
        }
    }

    /// The queue that will take a message from `source`: the one preferred, else the dead-letter
    /// queue. A message is not refused for its length, since the alternative is worse.
    pub(crate) fn refuge(&self, source: QueueId, preferred: Option<&str>) -> Option<QueueId> {
        let candidates = preferred.into_iter().chain([DEAD_LETTER_QUEUE]);
        candidates.filter_map(|name| self.names.get(name).copied()).find(|id| {
            let queue = &self.queues[id];
            *id != source && queue.attributes.put && !queue.attributes.token && !queue.is_full(0)
        })
    }

    /// Moves a message to the back of `target`, where it starts afresh and never expires.
    pub(crate) fn set_aside(
        &mut self,
        from: Place,
        target: QueueId,
        reason: ReasonCode,
        detail: String,
    ) {
        let source = QueueName::trusted(self.queues[&from.queue].label());
        self.queue_mut(target).enqueued += 1;
        self.move_to(from, (target, from.position.lane()), |info| {
            (info.expires_at, info.attempts) = (NEVER, Attempts::default());
            info.dead_letter = Some(Arc::new(DeadLetter { reason, source, detail }));
        });
    }

    pub(crate) fn write_counts(&mut self, id: QueueId) {
        let queue = &self.queues[&id];
        if queue.is_stored() {
            self.outbox
                .change(StoreId::Journal, Change::Count { queue: id, removed: queue.removed });
        }
    }
}
