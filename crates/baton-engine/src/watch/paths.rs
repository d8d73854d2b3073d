//! What happens to single messages: for the log, for `baton trace`, and for monitor topics.

use std::collections::VecDeque;

use baton_model::admin::TraceStep;
use baton_model::keys::id_key;
use baton_model::record::Place;
use baton_model::selector::{Field, Operand};
use baton_model::{MessageInfo, Refusal, TopicName};
use bytes::Bytes;

use super::clipped;
use super::events::Detailed;
use super::monitoring::destination_of;
use crate::backlog::Entry;
use crate::rules::Routing;
use crate::{ConnectionId, Engine, TraceEvent};

const MAX_STEPS: usize = 10_000;

#[derive(Clone, Copy)]
pub enum Step {
    Put,
    Bridged,
    /// To a subscription.
    Copied,
    Delivered,
    Released,
    BackedOut,
    Consumed,
    Expired,
    DeadLettered,
    Discarded,
    Deleted,
    Moved,
    Retried,
}

impl Step {
    /// Its name, what the log calls it, and its letter in a monitor topic.
    fn names(self) -> (&'static str, Option<TraceEvent>, Option<char>) {
        match self {
            Self::Put => ("put", Some(TraceEvent::Arrived), Some('r')),
            Self::Bridged => ("bridged", Some(TraceEvent::Bridged), Some('r')),
            Self::Copied => ("copied", Some(TraceEvent::Arrived), None),
            Self::Delivered => ("delivered", Some(TraceEvent::Delivered), Some('s')),
            Self::Released => ("released", None, None),
            Self::BackedOut => ("backed_out", None, None),
            Self::Consumed => ("consumed", Some(TraceEvent::Consumed), Some('a')),
            Self::Expired => ("expired", None, Some('p')),
            Self::DeadLettered => ("dead_lettered", None, Some('p')),
            Self::Discarded => ("discarded", None, Some('p')),
            Self::Deleted => ("deleted", None, Some('p')),
            Self::Moved => ("moved", None, Some('p')),
            Self::Retried => ("retried", None, Some('p')),
        }
    }
}

/// The latest steps of all traced messages. Each is under the key of its message's id, since most
/// happen without the message's bytes at hand. So one search in 400,000 may find another's too.
#[derive(Default)]
pub struct Paths(VecDeque<(u32, TraceStep)>);

impl Paths {
    pub fn of(&self, message_id: &str) -> Vec<TraceStep> {
        let key = id_key(message_id);
        self.0.iter().filter(|it| it.0 == key).map(|it| it.1.clone()).collect()
    }
}

impl Engine {
    pub(crate) fn note_step(
        &mut self,
        step: Step,
        (at, info, head): (Place, &MessageInfo, Option<&Bytes>),
        by: ConnectionId,
        detail: String,
    ) {
        let (queue, (name, logged, letter)) = (&self.queues[&at.queue], step.names());
        // An event about an event would be followed by another.
        if queue.subscription().is_some_and(|it| it.topic.is_monitor()) {
            return;
        }
        let (label, is_traced) = (queue.label().to_owned(), queue.traces(info));
        if let Some(letter) = letter.filter(|_| self.topics.monitors.of_messages > 0) {
            let (destination, kind) = destination_of(queue);
            let topic = format!("{}.{letter}.{destination}", &kind[..1]);
            self.monitor_stored(&topic, self.stores_behind(at.queue), |engine| {
                engine
                    .about_destination(by, destination_of(&engine.queues[&at.queue]))
                    .with("message_id", engine.id_in(head))
                    .with("message_seq", at.position.sequence())
                    .with("message_size", info.size)
                    .with("event_reason", name)
            });
        }
        if is_traced {
            logged.into_iter().for_each(|event| self.trace(event, at, info, head, by));
            self.remember_step(name, (&label, info), by, &detail);
        }
    }

    /// A message leaves its queue without being consumed.
    pub(crate) fn note_exit(
        &mut self,
        step: Step,
        (at, entry): (Place, &Entry),
        by: ConnectionId,
        detail: impl FnOnce() -> String,
    ) {
        if self.topics.monitors.follows(&self.queues[&at.queue], &entry.info) {
            self.note_step(step, (at, &entry.info, entry.head.as_ref()), by, detail());
        }
    }

    /// It has come, and may yet be refused or backed out.
    pub(crate) fn note_publication(
        &mut self,
        topic: &TopicName,
        routing: &Routing<'_>,
        is_traced: bool,
    ) {
        self.monitor(&format!("t.r.{topic}"), |engine| {
            let event = engine.about_destination(routing.from, (topic.as_str(), "topic"));
            event
                .with("message_id", engine.id_in(Some(&routing.put.bytes)))
                .with("event_reason", "published")
        });
        if is_traced {
            self.remember_step(
                "published",
                (topic.as_str(), routing.candidate().info),
                routing.from,
                "",
            );
        }
    }

    pub(super) fn trace_refusal(
        &mut self,
        by: ConnectionId,
        info: &MessageInfo,
        refusal: &Refusal,
    ) {
        let detail = format!("{}: {}", refusal.code, refusal.cause);
        self.remember_step("refused", (&refusal.object, info), by, &detail);
    }

    fn id_in(&self, head: Option<&Bytes>) -> String {
        match head.map(|head| (self.config.encoding.read_field)(head, &Field::MessageId)) {
            Some(Operand::Text(id)) => clipped(&id),
            _ => String::new(),
        }
    }

    fn remember_step(
        &mut self,
        step: &str,
        (queue, info): (&str, &MessageInfo),
        by: ConnectionId,
        detail: &str,
    ) {
        if info.keys.message_id == 0 {
            return;
        }
        let peer = self.connections.get(&by).map(|connection| &connection.peer);
        let step = TraceStep {
            at: self.now,
            step: step.to_owned(),
            queue: clipped(queue),
            connection: peer.map(|_| by.0),
            user: peer.map(|peer| peer.user.clone()).unwrap_or_default(),
            detail: clipped(detail),
        };
        let steps = &mut self.watch.paths.0;
        if steps.len() == MAX_STEPS {
            steps.pop_front();
        }
        steps.push_back((info.keys.message_id, step));
    }
}
