//! Cutting input into frames and routing each to its handler.

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};

use super::{Connection, Event, Inbound, Outbound, ProtocolError};
use crate::codec::descriptor;
use crate::frame::{self, Layer};
use crate::{Decode, Performative, Reader, SaslFrame, Transfer};

impl Connection {
    /// Consumes frames from `input` until one gives an event. `None` means that more input is
    /// needed, or an answer from the caller. What is left in `input` must be passed again.
    pub fn poll_event(
        &mut self,
        input: &mut BytesMut,
        now: Duration,
    ) -> Result<Option<Event>, ProtocolError> {
        self.timers.now = now;
        // Once we have closed, only the answering close counts, so chatter cannot keep us waiting.
        if input.len() > self.input_left && self.outbound != Outbound::Closed {
            self.timers.last_heard = now;
        }
        let result = self.next_event(input).map_err(|error| self.fail(error));
        if matches!(self.inbound, Inbound::Done) {
            input.clear();
        }
        self.input_left = input.len();
        result
    }

    fn next_event(&mut self, input: &mut BytesMut) -> Result<Option<Event>, ProtocolError> {
        if self.deferred_event.is_some() {
            return Ok(self.deferred_event.take());
        }
        loop {
            let (limit, limit_name) = match self.inbound {
                Inbound::Owed(_) | Inbound::Done => return Ok(None),
                Inbound::Frames if self.outbound == Outbound::HeaderSent => return Ok(None),
                Inbound::Frames => (self.config.max_frame_size, "max-frame-size"),
                Inbound::Sasl(_) | Inbound::Open => {
                    (self.config.max_handshake_frame_size, "handshake frame size limit")
                }
                Inbound::FirstHeader(_) | Inbound::SaslHeader | Inbound::AmqpHeader => {
                    let Some(&header) = input.first_chunk() else { return Ok(None) };
                    input.advance(header.len());
                    self.on_header(header)?;
                    continue;
                }
            };
            let Some(size) = frame::size(input) else { return Ok(None) };
            if size > limit as usize {
                return Err(ProtocolError::framing(format!(
                    "a frame of {size} bytes exceeds the {limit_name} of {limit}"
                )));
            }
            if input.len() < size {
                return Ok(None);
            }
            let output_before = self.output.len();
            let event = self.on_frame(input, size)?;
            self.count_replies(self.output.len().saturating_sub(output_before))?;
            if event.is_some() {
                return Ok(event);
            }
        }
    }

    /// A peer that asks and never reads could otherwise grow the output without bound.
    fn count_replies(&mut self, bytes: usize) -> Result<(), ProtocolError> {
        self.unread_reply_bytes += bytes;
        let limit = self.config.max_unread_reply_bytes;
        if self.unread_reply_bytes > limit {
            return Err(ProtocolError::limit(format!(
                "the peer keeps sending but has left more than the limit of {limit} bytes of \
                 replies unread"
            )));
        }
        Ok(())
    }

    fn on_frame(
        &mut self,
        input: &mut BytesMut,
        size: usize,
    ) -> Result<Option<Event>, ProtocolError> {
        let frame = frame::parse(&input[..size])
            .map_err(|error| ProtocolError::framing(error.to_string()))?;
        let channel = frame.channel;
        let mut reader = Reader::new(frame.body);
        match (frame.layer, &self.inbound) {
            (Layer::Sasl, &Inbound::Sasl(due)) => {
                let body = SaslFrame::read(&mut reader)?;
                input.advance(size);
                self.on_sasl(due, body).map(Some)
            }
            (Layer::Sasl, _) => Err(ProtocolError::framing("a SASL frame arrived outside SASL")),
            (Layer::Amqp, _) if frame.body.is_empty() => {
                input.advance(size);
                Ok(None)
            }
            (Layer::Amqp, Inbound::Sasl(_)) => {
                Err(ProtocolError::framing("an AMQP frame arrived before SASL was complete"))
            }
            // The commonest frame is read in place, not moved about as a performative.
            (Layer::Amqp, Inbound::Frames) if reader.descriptor()? == descriptor::TRANSFER => {
                let transfer = Transfer::read_list(&mut reader)?;
                let payload_len = reader.rest().len();
                input.advance(size - payload_len);
                let payload = match payload_len {
                    0 => Bytes::new(),
                    _ => input.split_to(payload_len).freeze(),
                };
                if self.is_too_late(channel)? {
                    return Ok(None);
                }
                self.on_transfer(channel, transfer, payload)
            }
            (Layer::Amqp, _) => {
                let performative = Performative::read(&mut Reader::new(frame.body))?;
                input.advance(size);
                self.on_performative(channel, performative)
            }
        }
    }

    /// Whether the peer sent a frame before it saw our close, or our end of that session.
    #[inline]
    fn is_too_late(&mut self, channel: u16) -> Result<bool, ProtocolError> {
        Ok(self.outbound == Outbound::Closed || self.sessions.by_peer_channel(channel)?.is_ending())
    }

    #[inline(never)]
    fn on_performative(
        &mut self,
        channel: u16,
        performative: Performative,
    ) -> Result<Option<Event>, ProtocolError> {
        let awaiting_open = matches!(self.inbound, Inbound::Open);
        match performative {
            Performative::Open(open) if awaiting_open => self.on_open(open).map(Some),
            _ if awaiting_open => Err(ProtocolError::illegal("the first frame must be an open")),
            Performative::Close(close) => {
                self.inbound = Inbound::Done;
                Ok(Some(Event::Closed { error: close.error }))
            }
            // The peer sent this before it saw our close.
            _ if self.outbound == Outbound::Closed => Ok(None),
            Performative::Open(_) => Err(ProtocolError::illegal("the connection is already open")),
            Performative::Begin(begin) => self.on_begin(channel, &begin).map(|()| None),
            Performative::End(end) => self.on_end(channel, end).map(Some),
            _ if self.is_too_late(channel)? => Ok(None),
            Performative::Attach(attach) => self.on_attach(channel, attach),
            Performative::Flow(flow) => self.on_flow(channel, &flow),
            Performative::Transfer(_) => {
                Err(ProtocolError::illegal("a transfer arrived too early"))
            }
            Performative::Disposition(disposition) => self.on_disposition(channel, disposition),
            Performative::Detach(detach) => self.on_detach(channel, detach).map(Some),
        }
    }
}
