//! A received message that is too long to hold.

use std::task::{Context, Poll, ready};

use baton_amqp::{Message as Sections, Preamble, Scan};
use bytes::Bytes;

use super::Remainder;
use super::decoder::Decoder;
use crate::state::{FRONT_BYTES, Inflow};
use crate::{Body, Delivery, Error, Message, ReasonCode, Result, compression};

/// It is read either as a body or as the message's own encoding, and only once.
pub struct Arriving {
    /// The start of the encoding.
    pub front: Bytes,
    /// Absent for a short message that is long once inflated.
    remainder: Option<Box<Remainder>>,
    /// The error is what every further read of the body gives.
    decoder: Result<Decoder>,
    /// What the body begins with, if it is bytes or text.
    pub preamble: Option<Preamble>,
    /// Decoded to find that out.
    first: Option<Bytes>,
    /// Some of the remainder has been taken.
    is_begun: bool,
}

fn used_up() -> Error {
    let cause = "the download has been read from, and its body comes only once";
    Error::invalid(ReasonCode::OPTIONS_ERROR, "", cause, "Give it back and get it again.")
}

impl Arriving {
    /// Unless the delivery is short and whole, takes its body and leaves it the rest.
    pub fn split_from(delivery: &mut Delivery) -> Option<Box<Self>> {
        let is_whole = delivery.remainder.is_none();
        let front = delivery.message.encoding()?;
        let scan = baton_amqp::scan(front, is_whole).ok();
        let is_compressed = scan.as_ref().is_some_and(compression::is_marked);
        if is_whole && !is_compressed {
            return None;
        }
        let body_offset = scan.map_or(0, |Scan { body_offset, .. }| body_offset);
        let mut decoder = Decoder::new(front.slice(body_offset..), is_compressed);
        let (first, preamble) = (decoder.next(), decoder.first());
        if is_whole && preamble.is_none_or(|first| first.length as usize <= FRONT_BYTES) {
            return None;
        }
        let mut head = Sections::decode(&front.slice(..body_offset)).unwrap_or_default();
        compression::forget(&mut head);
        let arriving = Self {
            front: front.clone(),
            remainder: delivery.remainder.take(),
            first: first.clone().ok().flatten(),
            decoder: first.map(|_| decoder),
            preamble,
            is_begun: false,
        };
        delivery.message = Message::from_sections(Sections { body: Body::None, ..head });
        Some(Box::new(arriving))
    }

    pub fn inflow(&self) -> Option<Inflow> {
        self.remainder.as_deref().map(Remainder::inflow)
    }

    /// The next bytes of the body, or `None` at its true end.
    pub fn poll_body(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        let next = ready!(self.decode(context));
        Poll::Ready(next.inspect_err(|error| self.decoder = Err(error.clone())))
    }

    fn decode(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        let decoder = self.decoder.as_mut().map_err(|error| error.clone())?;
        loop {
            let contents = self.first.take().map_or_else(|| decoder.next(), |it| Ok(Some(it)))?;
            if contents.is_some() {
                return Poll::Ready(Ok(contents));
            }
            let Some(input) = ready!(poll_more(self.remainder.as_deref(), context))? else {
                return Poll::Ready(decoder.finish().map(|()| None));
            };
            self.is_begun = true;
            decoder.push(input);
        }
    }

    /// Gives up reading the body, for [`poll_encoding`](Self::poll_encoding).
    pub fn begin_encoding(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_begun, true) {
            return Err(used_up());
        }
        self.decoder = Err(used_up());
        Ok(())
    }

    /// The next bytes after the front, or `None` after the last.
    pub fn poll_encoding(&self, context: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        poll_more(self.remainder.as_deref(), context)
    }
}

fn poll_more(
    remainder: Option<&Remainder>,
    context: &mut Context<'_>,
) -> Poll<Result<Option<Bytes>>> {
    remainder.map_or(Poll::Ready(Ok(None)), |remainder| remainder.poll(context))
}
