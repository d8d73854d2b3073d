//! The sending end of a link: outgoing transfers and the answer to a drain.

use super::link::{Link, LinkEnd};
use super::output::Output;
use super::session::Session;
use super::{CallError, Connection, Event, LinkId, serial};
use crate::frame::{self, Layer};
use crate::{DeliveryState, Flow, Transfer};

const NO_DELIVERY: CallError = CallError::WrongState("no delivery is being sent on the link");

/// How to send a delivery.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outgoing {
    /// Comes back in [`Event::SentUpdated`]. It is also the delivery tag, so it should differ among
    /// a link's unsettled deliveries.
    pub cookie: u64,
    /// Whether the delivery is settled from the start, and so gets no outcome.
    pub settled: bool,
    /// The delivery's state, which is how it joins a transaction.
    pub state: Option<DeliveryState>,
}

impl Outgoing {
    /// A delivery that awaits an outcome.
    pub fn unsettled(cookie: u64) -> Self {
        Self { cookie, settled: false, state: None }
    }

    /// A delivery that gets no outcome.
    pub fn settled(cookie: u64) -> Self {
        Self { cookie, settled: true, state: None }
    }
}

/// How far a call to send has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sent {
    /// Identifies the delivery to `settle_sent`.
    pub delivery_id: u32,
    /// How many bytes were taken from the front of the parts. Fewer than all means that the session
    /// window closed.
    pub taken: usize,
    /// Whether the delivery's last frame is written.
    pub complete: bool,
}

#[derive(Debug, Default)]
pub struct Sender {
    pub delivery_count: u32,
    limit: u32,
    pub drain: bool,
    /// The transfer of a delivery whose last frame is still to be written.
    partial: Option<Box<Transfer>>,
}

impl Sender {
    #[inline]
    pub fn credit(&self) -> u32 {
        serial::ahead(self.delivery_count, self.limit)
    }

    pub fn on_flow(&mut self, link: LinkId, flow: &Flow) -> Option<Event> {
        // Some receivers grant 2³² − 1 to mean "no limit", which would read as one step behind.
        let credit = flow.link_credit?.min(serial::MAX_DISTANCE);
        self.limit = flow.delivery_count.unwrap_or(0).wrapping_add(credit);
        self.drain = flow.drain;
        Some(Event::Flow { link, limit: self.limit, drain: self.drain })
    }
}

impl Link {
    #[inline]
    fn sender(&mut self) -> Result<&mut Sender, CallError> {
        match &mut self.end {
            LinkEnd::Sender(sender) => Ok(sender),
            LinkEnd::Receiver(_) => Err(CallError::WrongState("the link is not a sender")),
        }
    }
}

impl Connection {
    /// Begins a delivery with the concatenation of `parts`; `last` says that they end the message.
    /// Unless the result is [`complete`](Sent::complete), go on with [`send_more`](Self::send_more).
    ///
    /// On any error, [`CallError::WindowClosed`] included, the delivery has not begun.
    ///
    /// Credit is counted but not checked, since the receiver may have lowered it after the caller
    /// decided to send. A caller that does not count for itself consults [`credit`](Self::credit).
    pub fn send(
        &mut self,
        id: LinkId,
        delivery: Outgoing,
        parts: &[&[u8]],
        last: bool,
    ) -> Result<Sent, CallError> {
        let frame_limit = self.transfer_frame_limit();
        let (link, session, output) = self.active_link(id)?;
        let handle = link.handle;
        let sender = link.sender()?;
        if sender.partial.is_some() {
            return Err(CallError::WrongState("the link's previous delivery is not complete"));
        }
        let mut transfer = Transfer {
            handle,
            delivery_id: Some(session.next_delivery_id),
            delivery_tag: Some(delivery.cookie.into()),
            message_format: Some(0),
            settled: Some(delivery.settled),
            state: delivery.state,
            ..Transfer::default()
        };
        let sent = write_frames(session, output, frame_limit, &mut transfer, parts, last)?;
        session.next_delivery_id = sent.delivery_id.wrapping_add(1);
        sender.delivery_count = sender.delivery_count.wrapping_add(1);
        if !delivery.settled {
            session.sent.insert(sent.delivery_id, id, delivery.cookie);
        }
        if !sent.complete {
            sender.partial = Some(Box::new(transfer));
        }
        Ok(sent)
    }

    /// Continues the link's delivery with the bytes that have not been taken yet.
    /// [`CallError::WindowClosed`] means that none were taken this time.
    pub fn send_more(
        &mut self,
        link: LinkId,
        parts: &[&[u8]],
        last: bool,
    ) -> Result<Sent, CallError> {
        let frame_limit = self.transfer_frame_limit();
        let (link, session, output) = self.active_link(link)?;
        let sender = link.sender()?;
        let transfer = sender.partial.as_mut().ok_or(NO_DELIVERY)?;
        let sent = write_frames(session, output, frame_limit, transfer, parts, last)?;
        if sent.complete {
            sender.partial = None;
        }
        Ok(sent)
    }

    /// Abandons the link's incomplete delivery. The credit that it used stays used.
    pub fn abort(&mut self, id: LinkId) -> Result<(), CallError> {
        let (link, session, output) = self.active_link(id)?;
        let Transfer { handle, delivery_id, .. } =
            *link.sender()?.partial.take().ok_or(NO_DELIVERY)?;
        if let Some(delivery_id) = delivery_id {
            session.sent.update(delivery_id, id, true);
        }
        let abort = Transfer { handle, delivery_id, aborted: true, ..Transfer::default() };
        session.waiting_aborts.push(abort);
        session.write_waiting_aborts(output);
        Ok(())
    }

    /// Answers a drain: advances our delivery-count to `delivery_count`, normally the limit of the
    /// draining [`Event::Flow`], and tells the receiver. Call it after the deliveries that precede it
    /// have been sent.
    pub fn finish_drain(&mut self, link: LinkId, delivery_count: u32) -> Result<(), CallError> {
        let (link, session, output) = self.active_link(link)?;
        let sender = link.sender()?;
        let skipped = serial::ahead(sender.delivery_count, delivery_count);
        sender.delivery_count = sender.delivery_count.wrapping_add(skipped);
        // The receiver may have stopped draining meanwhile, but this flow answers the one that did.
        let latest_drain = std::mem::replace(&mut sender.drain, true);
        link.write_flow(false, session, output);
        link.sender()?.drain = latest_drain;
        Ok(())
    }

    #[inline]
    fn transfer_frame_limit(&self) -> usize {
        self.output.frame_limit.min(self.config.max_frame_size as usize)
    }
}

/// Writes frames until the parts or the session window run out.
#[inline]
fn write_frames(
    session: &mut Session,
    output: &mut Output,
    limit: usize,
    transfer: &mut Transfer,
    parts: &[&[u8]],
    last: bool,
) -> Result<Sent, CallError> {
    if session.peer_window == 0 {
        return Err(CallError::WindowClosed);
    }
    let total: usize = parts.iter().map(|part| part.len()).sum();
    let mut payload = Payload { current: &[], later: parts };
    let mut left = total;
    let out = output.buffer();
    transfer.more = !last;
    loop {
        let start = frame::begin(out, Layer::Amqp, session.channel(), transfer);
        let size = out.len() - start;
        if size >= limit {
            out.truncate(start);
            return Err(CallError::FrameTooLarge { size, limit });
        }
        let room = limit - size;
        // The flag precedes the payload, so a wrong guess means writing the performative again.
        // Setting it never shortens the performative, so the second guess stands.
        if left > room && !transfer.more {
            out.truncate(start);
            transfer.more = true;
            continue;
        }
        let count = left.min(room);
        payload.copy_to(out, count);
        frame::finish(out, start);
        session.count_sent_frame();
        left -= count;
        if left == 0 || session.peer_window == 0 {
            let delivery_id = transfer.delivery_id.unwrap_or_default();
            return Ok(Sent { delivery_id, taken: total - left, complete: !transfer.more });
        }
        transfer.more = !last;
    }
}

/// Several slices read as one.
struct Payload<'a> {
    current: &'a [u8],
    later: &'a [&'a [u8]],
}

impl Payload<'_> {
    #[inline]
    fn copy_to(&mut self, out: &mut Vec<u8>, mut count: usize) {
        out.reserve(count);
        loop {
            let (copied, rest) = self.current.split_at(count.min(self.current.len()));
            out.extend_from_slice(copied);
            count -= copied.len();
            self.current = rest;
            if count == 0 {
                return;
            }
            let Some(next) = self.later.split_off_first() else { return };
            self.current = next;
        }
    }
}
