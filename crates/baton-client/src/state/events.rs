//! Routing what the broker sends.

use baton_amqp::{DeliveryUpdate, Event};
use bytes::BytesMut;

use super::State;
use crate::Error;

impl State {
    /// Acts on every whole frame in `input`.
    pub fn receive(&mut self, input: &mut BytesMut) {
        let Some(now) = self.wire.as_ref().map(|wire| wire.started.elapsed()) else { return };
        while let Some(wire) = &mut self.wire {
            match wire.amqp.poll_event(input, now) {
                Ok(Some(event)) => self.handle(event),
                Ok(None) => break,
                Err(error) => self.hang_up(Error::broken(error)),
            }
        }
        self.advance_close();
    }

    fn handle(&mut self, event: Event) {
        let Some(wire) = &mut self.wire else { return };
        let key_of = |link| wire.keys.get(&link).copied();
        match event {
            Event::Transfer(transfer) => {
                if let Some(key) = key_of(transfer.link) {
                    self.on_transfer(key, transfer);
                }
            }
            Event::SentUpdated(update) => self.on_sent_updated(&update),
            Event::ReceivedUpdated(update) => self.on_received_updated(&update),
            Event::Flow { link, .. } => key_of(link).into_iter().for_each(|key| self.pump(key)),
            Event::WindowOpened { .. } => self.resume_stalled(),
            Event::Drained { link } => {
                key_of(link).into_iter().for_each(|key| self.on_drained(key))
            }
            Event::Attached { link, attach, .. } => {
                key_of(link).into_iter().for_each(|key| self.on_attached(key, link, &attach));
            }
            Event::Detached { link, closed, error, answer_owed } => {
                if answer_owed {
                    wire.amqp.detach(link, closed, None);
                }
                if let Some(key) = wire.keys.remove(&link) {
                    self.on_detached(key, error.as_ref(), answer_owed);
                }
            }
            Event::AttachRequested { link, .. } => {
                let condition = baton_amqp::condition::NOT_IMPLEMENTED;
                wire.amqp.refuse(link, baton_amqp::Error::new(condition, "this is only a client"));
            }
            Event::SessionEnded { session, error, .. } if session == wire.session => {
                self.hang_up(Error::from_close(error.as_ref()));
            }
            Event::SessionEnded { links, error, .. } => {
                let keys: Vec<_> = links.iter().filter_map(|link| wire.keys.remove(link)).collect();
                keys.into_iter().for_each(|key| self.on_detached(key, error.as_ref(), true));
            }
            Event::Closed { error } => {
                let was_asked = self.closing.as_ref().is_some_and(|closing| closing.close_sent);
                wire.closed_in_order = was_asked && error.is_none();
                let cause = match wire.closed_in_order {
                    true => Error::client_closed(),
                    false => Error::from_close(error.as_ref()),
                };
                self.hang_up(cause);
            }
            _ => {}
        }
    }

    fn on_sent_updated(&mut self, update: &DeliveryUpdate) {
        let outcome = update.state.as_ref().and_then(|state| state.outcome());
        if outcome.is_none() && !update.settled {
            return;
        }
        for delivery in &update.deliveries {
            let Some(wire) = &mut self.wire else { return };
            if !update.settled {
                wire.amqp.settle_sent(delivery.link, delivery.id, None);
            }
            if let Some(&key) = wire.keys.get(&delivery.link) {
                self.on_outcome(key, delivery.cookie, outcome);
            }
        }
    }

    /// Says goodbye as far as the socket takes it at once.
    fn hang_up(&mut self, cause: Error) {
        if let Some(wire) = &mut self.wire {
            wire.amqp.close(None);
        }
        self.write();
        self.disconnect(cause);
    }
}
