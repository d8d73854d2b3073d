//! The receiving end of a link: credit and incoming transfers.

use bytes::Bytes;

use super::link::LinkEnd;
use super::{CallError, Connection, Event, IncomingTransfer, LinkId, ProtocolError, serial};
use crate::{DeliveryState, Flow, Transfer, condition};

#[derive(Debug, Default)]
pub struct Receiver {
    /// Unknown until the sender's attach arrives.
    pub delivery_count: Option<u32>,
    pub credit: u32,
    /// What is left of the most credit ever granted. Lowering credit does not stop deliveries that
    /// are already on their way.
    tolerated: u32,
    pub draining: bool,
    /// What is known of a delivery whose last frame is still to come.
    partial: Option<Box<IncomingTransfer>>,
}

impl Receiver {
    #[inline]
    fn use_credit(&mut self, count: u32) {
        self.delivery_count = self.delivery_count.map(|before| before.wrapping_add(count));
        self.credit = self.credit.saturating_sub(count);
        self.tolerated = self.tolerated.saturating_sub(count);
    }

    /// A sender need not send a flow if deliveries used all the credit, so both can end a drain.
    #[inline]
    fn finishes_drain(&mut self) -> bool {
        let finished = self.draining && self.credit == 0 && self.partial.is_none();
        self.draining &= !finished;
        finished
    }

    pub fn on_flow(&mut self, link: LinkId, flow: &Flow) -> Option<Event> {
        if let (Some(ours), Some(theirs)) = (self.delivery_count, flow.delivery_count) {
            self.use_credit(serial::ahead(ours, theirs));
        }
        self.finishes_drain().then_some(Event::Drained { link })
    }

    #[inline]
    fn start(&mut self, link: LinkId, frame: &Transfer) -> Result<IncomingTransfer, ProtocolError> {
        let delivery_id = frame.delivery_id.ok_or_else(|| {
            ProtocolError::new(condition::INVALID_FIELD, "a delivery starts without a delivery-id")
        })?;
        if self.tolerated == 0 {
            let description = "a delivery arrived on a link that has no credit";
            return Err(ProtocolError::new(condition::TRANSFER_LIMIT_EXCEEDED, description));
        }
        self.use_credit(1);
        Ok(IncomingTransfer {
            link,
            delivery_id,
            tag: frame.delivery_tag.unwrap_or_default(),
            first: true,
            more: false,
            aborted: false,
            settled: false,
            state: None,
            rcv_settle_mode: frame.rcv_settle_mode,
            message_format: frame.message_format.unwrap_or(0),
            payload: Bytes::new(),
        })
    }
}

impl Connection {
    /// Lets the sender send `credit` deliveries beyond those reported so far, at most 2³¹ − 1.
    /// This replaces the earlier credit, and cancels a drain.
    pub fn set_credit(&mut self, link: LinkId, credit: u32) -> Result<(), CallError> {
        self.grant(link, credit, false)
    }

    /// Sets the credit, and asks the sender to give back what it cannot use at once.
    /// [`Event::Drained`] follows the last delivery.
    pub fn drain(&mut self, link: LinkId, credit: u32) -> Result<(), CallError> {
        self.grant(link, credit, true)
    }

    fn grant(&mut self, link: LinkId, credit: u32, drain: bool) -> Result<(), CallError> {
        let (link, session, output) = self.active_link(link)?;
        let LinkEnd::Receiver(receiver) = &mut link.end else {
            return Err(CallError::WrongState("only a receiver grants credit"));
        };
        receiver.credit = credit.min(serial::MAX_DISTANCE);
        receiver.tolerated = receiver.tolerated.max(receiver.credit);
        receiver.draining = drain;
        // With no credit to give back, a sender would not answer unless asked to.
        link.write_flow(drain && credit == 0, session, output);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn on_transfer(
        &mut self,
        channel: u16,
        frame: Transfer,
        payload: Bytes,
    ) -> Result<Option<Event>, ProtocolError> {
        let session = self.sessions.by_peer_channel(channel)?;
        let id = session.link_by_peer_handle(frame.handle)?;
        session.count_received_frame(&mut self.output);
        let Some(link) = self.links.get_mut(&id).filter(|link| !link.we_detached) else {
            let transaction = frame.state.as_ref().and_then(DeliveryState::txn_id);
            return Ok(transaction.map(|txn_id| Event::TransferDropped { txn_id }));
        };
        let LinkEnd::Receiver(receiver) = &mut link.end else {
            return Err(ProtocolError::illegal("a transfer arrived from a link's receiving end"));
        };

        let mut transfer = match receiver.partial.take() {
            None => receiver.start(id, &frame)?,
            Some(partial) if frame.delivery_id.is_none_or(|id| id == partial.delivery_id) => {
                IncomingTransfer { first: false, ..*partial }
            }
            Some(partial) => {
                let unfinished = partial.delivery_id;
                return Err(ProtocolError::illegal(format!(
                    "a delivery began on a link before delivery {unfinished} was complete"
                )));
            }
        };
        transfer.aborted = frame.aborted;
        transfer.more = frame.more && !frame.aborted;
        transfer.settled |= frame.settled == Some(true) || frame.aborted;
        if frame.state.is_some() {
            transfer.state = frame.state;
        }

        let delivery_id = transfer.delivery_id;
        match (transfer.first, transfer.settled) {
            (true, false) if !session.received.insert(delivery_id, id, 0) => {
                let description = format!("delivery-id {delivery_id} is already in use");
                return Err(ProtocolError::new(condition::INVALID_FIELD, description));
            }
            (false, true) => drop(session.received.update(delivery_id, id, true)),
            _ => {}
        }
        if transfer.more {
            let mut partial = Box::new(transfer.clone());
            // The state is held and copied for every later frame, so it must stay small.
            partial.state.iter_mut().for_each(DeliveryState::drop_details);
            receiver.partial = Some(partial);
        }
        if !transfer.aborted {
            transfer.payload = payload;
        }
        if receiver.finishes_drain() {
            self.deferred_event = Some(Event::Drained { link: id });
        }
        Ok(Some(Event::Transfer(transfer)))
    }
}
