//! What the engine has for the log.

use baton_model::MessageInfo;
use baton_model::attribute::Trace;
use baton_model::message::Traits;
use baton_model::record::Place;
use baton_model::refusal::{Printable, Refusal};
use bytes::Bytes;

use crate::connection::Connection;
use crate::{ConnectionId, Engine, Notice, TraceEvent, Traced};

const UNREPORTED_NOTICE_INTERVAL_MS: u64 = 10_000;

impl Engine {
    /// Whatever a client chose must be printable already. `id` is the line's stable name.
    pub(crate) fn warn(&mut self, id: &'static str, text: String) {
        self.outbox.output.notices.push(Notice::Warning { id, text });
    }

    pub(crate) fn describe_connection(&self, id: ConnectionId) -> String {
        // A branch's work outlasts its connection.
        let Some(Connection { peer, .. }) = self.connections.get(&id) else {
            return "a connection that has ended".to_owned();
        };
        let client_id: String = peer.client_id.chars().take(256).collect();
        format!("connection {} ({} at {})", id.0, Printable(&client_id), peer.address)
    }

    /// Counts the refusal of a put whose producer is never told.
    pub(crate) fn note_unreported(&mut self, from: ConnectionId, refusal: &Refusal) {
        self.unreported_refusals += 1;
        if self.now >= self.quiet_until {
            self.quiet_until = self.now + UNREPORTED_NOTICE_INTERVAL_MS;
            self.warn("BTN0803", format!(
                "dropped a RELIABLE_DELIVERY message from {}, {} in all since the start: {refusal}",
                self.describe_connection(from),
                self.unreported_refusals,
            ));
        }
    }

    pub(crate) fn trace(
        &mut self,
        event: TraceEvent,
        at: Place,
        info: &MessageInfo,
        head: Option<&Bytes>,
        connection: ConnectionId,
    ) {
        let queue = &self.queues[&at.queue];
        self.outbox.output.notices.push(Notice::Traced(Traced {
            event,
            destination: queue.label().to_owned(),
            sequence: at.position.sequence(),
            connection,
            head: head.cloned(),
            with_body: queue.attributes.trace == Trace::Body || info.traits.has(Traits::TRACE_BODY),
        }));
    }
}
