//! Long messages that are handed over while they arrive.
//!
//! AMQP's credit counts whole messages, and a socket that is not read holds up every link and
//! every heartbeat. So a streaming consumer has a session of its own, whose window it leaves to
//! run out while the application is behind.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};

use baton_amqp::{CallError, Connection, IncomingTransfer, SessionId};
use bytes::Bytes;
use parking_lot::Mutex;

use super::Arrival;
use crate::{Error, ReasonCode, Result};

/// A longer message is handed over once this much has come, which includes all but its body.
pub const FRONT_BYTES: usize = 512 << 10;
/// The window is not renewed while this much waits for the application.
const WAITING_BYTES: usize = 4 << 20;
/// The window counts frames, so small messages need a wider one.
const LIGHT_WINDOW: u32 = 256;
const BULKY_WINDOW: u32 = 32;
const BULKY_FRAME_BYTES: usize = WAITING_BYTES / LIGHT_WINDOW as usize;

/// The frames of one message that follow its front.
#[derive(Clone, Default)]
pub struct Inflow(Arc<Mutex<Frames>>);

#[derive(Default)]
struct Frames {
    unread: VecDeque<Bytes>,
    unread_bytes: usize,
    end: Option<Result<()>>,
    /// No one will read them, so they are dropped as they come.
    is_abandoned: bool,
    reader: Option<Waker>,
}

impl Inflow {
    fn push(&self, payload: Bytes, end: Option<Result<()>>) {
        let mut frames = self.0.lock();
        if frames.is_abandoned {
            return;
        } else if !payload.is_empty() {
            frames.unread_bytes += payload.len();
            frames.unread.push_back(payload);
        }
        frames.end = end;
        frames.reader.take().into_iter().for_each(Waker::wake);
    }

    /// Why committing its get would lose a message that the application still means to read.
    pub fn obstacle_to_commit(&self) -> Option<Error> {
        let frames = self.0.lock();
        match &frames.end {
            Some(end) => end.clone().err(),
            None if frames.is_abandoned => None,
            None => Some(Error::invalid(
                ReasonCode::OPTIONS_ERROR,
                "",
                "a message that it got is still being read",
                "Read the download to its end, or drop it, before the commit.",
            )),
        }
    }
}

/// The reading end of an [`Inflow`].
pub struct Rest(pub Inflow);

impl Rest {
    /// The next frame's bytes, or `None` after the last.
    pub fn poll(&self, waker: &Waker) -> Poll<Result<Option<Bytes>>> {
        let frames = &mut *self.0.0.lock();
        if let Some(Err(error)) = &frames.end {
            return Poll::Ready(Err(error.clone()));
        }
        let next = frames.unread.pop_front();
        if next.is_none() && frames.end.is_none() {
            frames.reader = Some(waker.clone());
            return Poll::Pending;
        }
        frames.unread_bytes -= next.as_ref().map_or(0, Bytes::len);
        Poll::Ready(Ok(next))
    }

    pub fn abandon(&self) {
        let mut frames = self.0.0.lock();
        (frames.is_abandoned, frames.unread, frames.unread_bytes) = (true, VecDeque::new(), 0);
    }
}

impl Drop for Rest {
    fn drop(&mut self) {
        self.abandon();
    }
}

/// A streaming consumer's session, and the long message that is arriving on it.
#[derive(Default)]
pub struct Meter {
    session: Option<SessionId>,
    inflow: Option<Inflow>,
    is_bulky: bool,
}

impl Meter {
    pub fn begin_session(&mut self, amqp: &mut Connection) -> Result<SessionId, CallError> {
        (self.session, self.is_bulky) = (None, false);
        Ok(*self.session.insert(amqp.begin_metered(LIGHT_WINDOW)?))
    }

    pub fn take_session(&mut self) -> Option<SessionId> {
        self.session.take()
    }

    /// The frames that follow go to the returned reader.
    pub fn begin_inflow(&mut self) -> Rest {
        Rest(self.inflow.insert(Inflow::default()).clone())
    }

    /// Takes the frame if it continues a message that has been handed over.
    pub fn divert(&mut self, transfer: &IncomingTransfer, address: &str) -> bool {
        self.is_bulky =
            transfer.more || !transfer.first || transfer.payload.len() > BULKY_FRAME_BYTES;
        let Some(inflow) = &self.inflow else { return false };
        let end = (!transfer.more).then(|| match transfer.aborted {
            false => Ok(()),
            true => {
                let cause = "the broker took the message back before its end";
                Err(Error::refused(ReasonCode::NO_MSG_AVAILABLE, address, cause))
            }
        });
        inflow.push(transfer.payload.clone(), end);
        self.inflow.take_if(|_| !transfer.more);
        true
    }

    pub fn interrupt(&mut self, error: &Error) {
        if let Some(inflow) = self.inflow.take() {
            inflow.push(Bytes::new(), Some(Err(error.clone())));
        }
    }

    /// Renews or narrows the window if that is due, and tells whether it did.
    pub fn adjust(&self, arrivals: &VecDeque<Arrival>, amqp: &mut Connection) -> bool {
        let Some(session) = self.session else { return false };
        let full = if self.is_bulky { BULKY_WINDOW } else { LIGHT_WINDOW };
        let left = amqp.window(session);
        let is_due = left > full || (left <= full / 2 && self.has_room(arrivals));
        is_due && amqp.set_window(session, full).is_ok()
    }

    /// Prefetching stops at a long message.
    fn has_room(&self, arrivals: &VecDeque<Arrival>) -> bool {
        let unread = self.inflow.as_ref().map_or(0, |inflow| inflow.0.lock().unread_bytes);
        let prefetched: usize = arrivals.iter().map(|arrival| arrival.payload.len()).sum();
        unread + prefetched < WAITING_BYTES && arrivals.iter().all(|arrival| arrival.rest.is_none())
    }
}
