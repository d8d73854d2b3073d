//! EMS's RELIABLE_DELIVERY: messages that are never confirmed or refused.

use baton_model::wire;
use std::sync::Arc;

use crate::state::Assurance;
use crate::{Client, Destination, Error, Message, Producer, ReasonCode, Result};

/// Tells a relay, and a JMS consumer, which kind of destination `to` names.
const DESTINATION_KIND: &str = "x-opt-jms-dest";
const QUEUE: i8 = 0;
const TOPIC: i8 = 1;

impl Client {
    /// Sends a message as EMS's RELIABLE_DELIVERY does: non-persistent, at most once and without
    /// any answer. This waits only while the broker is too far behind.
    ///
    /// If the destination is unknown, denied or full, the broker counts and logs the refusal, and
    /// later messages go on. To keep order with a producer's other messages, name that producer.
    pub async fn send_reliable<'a>(
        &self,
        to: impl Into<Destination<'a>>,
        message: impl Into<Message>,
    ) -> Result<()> {
        let message = (message.into().with_persistence(false))
            .edit(|sections| sections.message_annotations.insert(wire::RELIABLE, true));
        let (kind, address) = match to.into() {
            Destination::Queue(queue) => (QUEUE, queue),
            Destination::Topic(topic) => (TOPIC, topic),
            Destination::Producer(producer) if Arc::ptr_eq(&producer.link.owner, self.owner()) => {
                return producer.send(message, Assurance::Reliable).await;
            }
            Destination::Producer(producer) => return Err(foreign(producer)),
        };
        let message = (message.with_standard_properties(|all| all.to = Some(address.to_owned())))
            .edit(|sections| sections.message_annotations.insert(DESTINATION_KIND, kind));
        let relay = self.0.relay.get_or_init(|| Producer::attach_to_relay(self.owner()));
        relay.send(message, Assurance::Reliable).await
    }
}

fn foreign(producer: &Producer) -> Error {
    let (cause, remedy) = ("the producer belongs to another client", "Send through that client.");
    Error::invalid(ReasonCode::HOBJ_ERROR, &producer.address(), cause, remedy)
}
