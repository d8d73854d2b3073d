//! MQ's reports. Each is a put in the same record as its cause, and shares the original's bytes.

use std::sync::Arc;

use baton_model::gateway::{Cargo, Heading, Transit};
use baton_model::keys::{Keys, id_key};
use baton_model::message::{Extras, NEVER};
use baton_model::record::{Change, Content, Place, QueueId};
use baton_model::refusal::Printable;
use baton_model::report::{Report, ReportRequest};
use baton_model::{DeadLetter, MessageInfo, QueueName, ReasonCode, Refusal};

use crate::backlog::Entry;
use crate::{ConnectionId, Engine, Put};

impl Engine {
    /// Tells a message's producer of `feedback`, if it asked. The store must still have the message.
    #[inline]
    pub(crate) fn report(&mut self, about: Place, original: &Entry, feedback: ReasonCode) {
        if let Some(request) = original.info.reports()
            && request.options.data_for(feedback).is_some()
            // A transmission queue is neither where it arrives nor where it is consumed.
            && (original.info.transit().is_none() || ![ReasonCode::COA, ReasonCode::COD].contains(&feedback))
        {
            self.put_report(about, original, request, feedback);
        }
    }

    /// Checks that a producer may have its reports put where it asks.
    pub(super) fn prepare_for_reports(
        &mut self,
        from: ConnectionId,
        request: &ReportRequest,
        put: &Put,
    ) -> Result<(), Refusal> {
        match request.manager.as_ref().filter(|it| **it != self.config.name) {
            // Its own queue manager has checked.
            Some(manager)
                if put
                    .facts
                    .transit()
                    .is_some_and(|it| self.is_routed_from(from, &it.heading, manager)) =>
            {
                Ok(())
            }
            Some(manager) => self.require_to_reply(from, manager),
            None => self.require_to_reply(from, &request.reply_to).inspect(|()| {
                // If it cannot be made, the reports go to the dead-letter queue.
                let _ = self.find_or_create_queue(&request.reply_to);
            }),
        }
    }

    /// The queue for a report, and if that is a transmission queue where it goes from there.
    pub(crate) fn place_for_report(
        &mut self,
        request: &ReportRequest,
    ) -> Result<(QueueId, Option<Arc<Heading>>), ReasonCode> {
        let code = |refusal: Refusal| refusal.code;
        let (mut name, mut way) = (&*request.reply_to, None);
        if let Some(manager) = &request.manager {
            way = self.way_to(manager, 0).map_err(code)?;
        }
        if let Some(id) = self.names.get(name).filter(|_| way.is_none())
            && let Some(remote_name) = &self.queues[id].attributes.remote_name
        {
            (name, way) = (remote_name, self.way_of(*id, 0).map_err(code)?);
        }
        let (queue, heading) = match way {
            Some((queue, manager)) => (queue, Some(self.heading_to(manager, Cargo::Put, name))),
            None => {
                let name = name.to_owned();
                self.provide(&name);
                (self.local_queue(&name).ok_or(ReasonCode::UNKNOWN_OBJECT_NAME)?, None)
            }
        };
        match &self.queues[&queue] {
            it if it.has_room_for_strays() && it.is_xmit() == heading.is_some() => {
                Ok((queue, heading))
            }
            it if it.attributes.put => Err(ReasonCode::Q_FULL),
            _ => Err(ReasonCode::PUT_INHIBITED),
        }
    }

    fn put_report(
        &mut self,
        about: Place,
        original: &Entry,
        request @ ReportRequest { options, reply_to, .. }: &ReportRequest,
        feedback: ReasonCode,
    ) {
        let (queue, heading, dead_letter) = match self.place_for_report(request) {
            Ok((queue, heading)) => (queue, heading, None),
            Err(reason) => {
                let refuge = Some(self.dead_letter_queue());
                let Some(refuge) = refuge.filter(|id| self.queues[id].takes_strays()) else {
                    let why = "neither it nor the dead-letter queue takes puts";
                    return self.warn(
                        "BTN0806",
                        format!("dropped a report for {}: {why}", Printable(reply_to)),
                    );
                };
                let detail = "it is a report that its queue could not take".to_owned();
                (
                    refuge,
                    None,
                    Some(DeadLetter { reason, source: QueueName::trusted(reply_to), detail }),
                )
            }
        };
        let (serial, serial_after) = self.fence.next(&mut self.outbox);
        let report = Report { feedback, options: *options, serial };
        let transit = heading.map(|heading| Transit { number: serial, seen: false, heading });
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
            extras: Some(Arc::new(Extras { report: Some(report), transit, ..Extras::default() })),
            ..MessageInfo::default()
        };
        let lane =
            original.info.delay.as_ref().map_or(about.position.lane(), |it| it.priority.lane());
        let lane = self.queues[&queue].lane_for_stray(lane);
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
