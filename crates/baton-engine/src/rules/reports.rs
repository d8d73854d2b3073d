//! MQ's reports. Each is a put in the same record as its cause, and shares the original's bytes.

use std::sync::Arc;

use baton_model::keys::{Keys, id_key};
use baton_model::message::{Extras, NEVER};
use baton_model::record::{Change, Content, Place};
use baton_model::refusal::Printable;
use baton_model::report::{Report, ReportRequest};
use baton_model::wire::DEAD_LETTER_QUEUE;
use baton_model::{DeadLetter, MessageInfo, QueueName, ReasonCode};

use crate::Engine;
use crate::backlog::Entry;

impl Engine {
    /// Tells a message's producer of `feedback`, if it asked. The store must still have the message.
    #[inline]
    pub(crate) fn report(&mut self, about: Place, original: &Entry, feedback: ReasonCode) {
        if let Some(request) = original.info.reports()
            && request.options.data_for(feedback).is_some()
        {
            self.put_report(about, original, request, feedback);
        }
    }

    fn put_report(
        &mut self,
        about: Place,
        original: &Entry,
        ReportRequest { options, reply_to }: &ReportRequest,
        feedback: ReasonCode,
    ) {
        self.provide(reply_to);
        let wished = self.local_queue(reply_to);
        let mut candidates = wished.into_iter().chain(self.local_queue(DEAD_LETTER_QUEUE));
        let Some(queue) = candidates.find(|id| self.queues[id].takes_strays()) else {
            let why = "neither it nor the dead-letter queue takes puts";
            return self.warn(format!("dropped a report for {}: {why}", Printable(reply_to)));
        };
        let dead_letter = (wished != Some(queue)).then(|| DeadLetter {
            reason: match wished.map(|id| self.queues[&id].attributes.put) {
                None => ReasonCode::UNKNOWN_OBJECT_NAME,
                Some(false) => ReasonCode::PUT_INHIBITED,
                Some(true) => ReasonCode::Q_FULL,
            },
            source: QueueName::trusted(reply_to),
            detail: "it is a report that its queue could not take".to_owned(),
        });
        let (serial, serial_after) = self.fence.next(&mut self.outbox);
        let report = Report { feedback, options: *options, serial };
        let Keys { message_id, correlation_id, .. } = original.info.keys;
        let info = MessageInfo {
            size: original.info.size,
            durable: original.info.durable,
            put_at: self.now,
            expires_at: NEVER,
            dead_letter: dead_letter.map(Arc::new),
            keys: Keys {
                message_id: report.message_id().map_or(message_id, |id| id_key(&id)),
                correlation_id: if options.passes_correlation_id() {
                    correlation_id
                } else {
                    message_id
                },
                group: 0,
            },
            extras: Some(Arc::new(Extras { report: Some(report), ..Extras::default() })),
            ..MessageInfo::default()
        };
        let lane =
            original.info.delay.as_ref().map_or(about.position.lane(), |it| it.priority.lane());
        let position = self.take_position(queue, lane, original.store.is_none());
        if let Some(store) = original.store {
            let (at, content) = (Place { queue, position }, Content::Same(about));
            self.outbox.change(store, Change::Put { at, info: info.clone(), content });
        }
        self.queue_mut(queue).enqueued += 1;
        let visible_after = self.outbox.join(self.outbox.latest(), original.visible_after);
        let visible_after = self.outbox.join(visible_after, serial_after);
        self.place(queue, position, Entry { info, visible_after, ..original.clone() });
    }
}
