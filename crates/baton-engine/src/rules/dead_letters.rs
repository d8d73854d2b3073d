//! Setting aside a message that cannot stay on its queue.

use std::sync::Arc;

use baton_model::message::{Attempts, NEVER, Traits};
use baton_model::record::{Change, Place, QueueId};
use baton_model::wire::{DEAD_LETTER_QUEUE, UNDELIVERED_QUEUE};
use baton_model::{DeadLetter, QueueName, ReasonCode};

use crate::Engine;
use crate::branch::NO_CONNECTION;
use crate::outbox::Subject;
use crate::watch::Step;

impl Engine {
    /// Moves a poison or rejected message, unless no queue will take it.
    pub(crate) fn dead_letter(&mut self, at: Place, reason: ReasonCode, detail: String) -> bool {
        let backout_queue = self.queues[&at.queue].attributes.backout_queue.clone();
        backout_queue.iter().for_each(|name| self.provide(name));
        let queue = &self.queues[&at.queue];
        let reports = queue.backlog.entry(at.position).info.reports();
        if reports.is_some_and(|request| request.options.discards()) {
            self.remove(at, reason);
            self.queue_mut(at.queue).removed.discarded += 1;
        } else if let Some(target) = self.refuge(at.queue, self.wished_refuges(at, &backout_queue))
        {
            self.set_aside(at, target, reason, detail);
            self.queue_mut(at.queue).removed.dead_lettered += 1;
        } else {
            return false;
        }
        self.write_counts(at.queue);
        true
    }

    /// Where the queue, and then the message itself, would have it go.
    pub(crate) fn wished_refuges<'a>(
        &self,
        at: Place,
        attribute: &'a Option<String>,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        let traits = self.queues[&at.queue].backlog.entry(at.position).info.traits;
        let preserved = traits.has(Traits::PRESERVE_UNDELIVERED).then_some(UNDELIVERED_QUEUE);
        attribute.as_deref().into_iter().chain(preserved)
    }

    /// The queue that will take a message from `source`: the first of those preferred that can,
    /// else the dead-letter queue.
    pub(crate) fn refuge<'a>(
        &self,
        source: QueueId,
        preferred: impl Iterator<Item = &'a str>,
    ) -> Option<QueueId> {
        let mut candidates =
            preferred.filter_map(|it| self.local_queue(it)).chain(self.dead_letter_queues());
        candidates.find(|id| *id != source && self.queues[id].takes_strays())
    }

    /// The one that the queue manager names, if that is a local queue, and then its own.
    fn dead_letter_queues(&self) -> impl Iterator<Item = QueueId> {
        let names =
            self.manager.dead_letter_queue.as_deref().into_iter().chain([DEAD_LETTER_QUEUE]);
        names.filter_map(|name| self.local_queue(name))
    }

    /// The first of those that takes puts, or else the last.
    pub(crate) fn dead_letter_queue(&self) -> QueueId {
        let open = self.dead_letter_queues().find(|id| self.queues[id].has_room_for_strays());
        open.filter(|id| !self.queues[id].is_xmit()).unwrap_or(self.names[DEAD_LETTER_QUEUE])
    }

    pub fn dead_letter_queue_name(&self) -> String {
        self.queues[&self.dead_letter_queue()].name.to_string()
    }

    /// Moves a message to the back of `target`, where it starts afresh and never expires.
    pub(crate) fn set_aside(
        &mut self,
        from: Place,
        target: QueueId,
        reason: ReasonCode,
        detail: String,
    ) {
        let queue = &self.queues[&from.queue];
        let bound_for =
            queue.backlog.entry(from.position).info.transit().map(|it| it.heading.address());
        let subscription = queue.subscription().map(|it| it.address().to_string());
        let source =
            QueueName::trusted(bound_for.or(subscription).as_deref().unwrap_or(queue.label()));
        let (entry, refuge) =
            (queue.backlog.entry(from.position).clone(), self.queues[&target].name.clone());
        let step = if reason == ReasonCode::EXPIRED { Step::Expired } else { Step::DeadLettered };
        self.note_exit(step, (from, &entry), NO_CONNECTION, || {
            format!("to {refuge}: {reason}: {detail}")
        });
        self.report(from, &entry, reason);
        self.queue_mut(target).enqueued += 1;
        let lane = self.queues[&target].lane_for_stray(from.position.lane());
        self.move_to(from, (target, lane), |info| {
            (info.expires_at, info.attempts) = (NEVER, Attempts::default());
            info.dead_letter = Some(Arc::new(DeadLetter { reason, source, detail }));
            info.drop_report_request();
            if info.transit().is_some() {
                info.extras_mut().transit = None;
            }
        });
    }

    pub(crate) fn write_counts(&mut self, id: QueueId) {
        let queue = &self.queues[&id];
        if queue.is_stored() {
            let change = Change::Count { queue: id, removed: queue.removed };
            self.outbox.restate(queue.home, Subject::Counts(id), change);
        }
    }
}
