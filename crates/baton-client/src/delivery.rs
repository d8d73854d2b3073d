//! A received message that awaits its outcome.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use baton_amqp::{Outcome, condition};
use bytes::Bytes;

use crate::handle::LinkHandle;
use crate::state::{Arrival, DeliveryRef};
use crate::stream::Remainder;
use crate::{Confirmation, Message, Result};

/// A message that this consumer holds. It dereferences to its [`Message`].
///
/// Dropping it without an answer is the same as [`fail`](Self::fail). If the connection is lost
/// first, the broker takes the message back and delivers it again. A presettled consumer's
/// messages are already consumed, and answering them does nothing.
#[must_use = "a delivery that is dropped goes back to its queue; call `ack` to consume it"]
pub struct Delivery {
    pub(crate) message: Message,
    pub(crate) unsettled: Option<(Arc<LinkHandle>, DeliveryRef)>,
    /// Present if the message is only a front. The application never sees such a delivery.
    pub(crate) remainder: Option<Box<Remainder>>,
}

impl Delivery {
    pub(crate) fn new(link: &Arc<LinkHandle>, arrival: Arrival) -> Self {
        let unsettled = arrival.unsettled.map(|delivery| (link.clone(), delivery));
        let remainder = arrival.rest.map(|rest| Remainder::new(link, rest));
        Self { message: Message::from_encoded(arrival.payload), unsettled, remainder }
    }

    /// The message.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// Consumes the message without waiting for the broker, and returns it.
    pub fn ack(mut self) -> Message {
        if let Some((link, delivery)) = self.unsettled.take() {
            link.owner.lock().acknowledge(link.key, delivery);
        }
        self.take_message()
    }

    /// Consumes the message. The confirmation comes once that is durable.
    pub fn ack_confirmed(mut self) -> Confirmation {
        let Some((link, delivery)) = self.unsettled.take() else {
            return Confirmation::ready(Ok(()));
        };
        let (reply, confirmation) = Confirmation::new();
        let accepted = Outcome::Accepted.into();
        let sent: Result<()> = link.owner.lock().answer(link.key, delivery, accepted, Some(reply));
        if sent.is_ok() { confirmation } else { Confirmation::ready(sent) }
    }

    /// Gives the message back to its place in the queue, as if it had never been delivered.
    pub fn release(mut self) {
        self.answer(Outcome::Released);
    }

    /// Gives the message back to its place, and counts a backout towards the queue's threshold.
    pub fn fail(self) {}

    /// Moves the message to the backout or dead-letter queue, with `reason` as its detail.
    pub fn reject(mut self, reason: impl Into<String>) {
        self.answer(Outcome::rejected(baton_amqp::Error::new(condition::INTERNAL_ERROR, reason)));
    }

    pub(crate) fn take_message(&mut self) -> Message {
        std::mem::replace(&mut self.message, Message::from_encoded(Bytes::new()))
    }

    fn answer(&mut self, outcome: Outcome) {
        if let Some((link, delivery)) = self.unsettled.take() {
            // It fails only if the broker has the message back, and so will deliver it again.
            let _ = link.owner.lock().answer(link.key, delivery, outcome.into(), None);
        }
    }
}

impl Deref for Delivery {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.message
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        if self.unsettled.is_some() {
            self.answer(Outcome::modified(true, false));
        }
    }
}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Delivery").field(&self.message).finish()
    }
}
