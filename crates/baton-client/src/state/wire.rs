//! One connection's output: when it is written, and how much of it has left.

use std::io::ErrorKind;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use baton_amqp::{Connection, LinkId, SessionId};
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::{Key, Reply, State};
use crate::Error;
use crate::socket::Writer;

/// The longest that the connection's task goes without looking at the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);

/// An open connection.
pub struct Wire {
    pub(super) amqp: Connection,
    pub(super) session: SessionId,
    pub(super) has_sequences: bool,
    socket: Writer,
    /// The origin of the times given to `amqp`.
    pub(super) started: Instant,
    pub(super) keys: FxHashMap<LinkId, Key>,
    /// Acknowledgements that await the broker's settlement, by link and delivery id.
    pub(super) acknowledgements: FxHashMap<(LinkId, u32), (Key, Reply)>,
    /// A frame that ends past this count has not left the process.
    pub(super) written_bytes: u64,
    socket_is_full: bool,
    pub(super) closed_in_order: bool,
}

impl Wire {
    pub fn new(amqp: Connection, session: SessionId, socket: Writer, started: Instant) -> Self {
        Self {
            amqp,
            session,
            has_sequences: false,
            socket,
            started,
            keys: FxHashMap::default(),
            acknowledgements: FxHashMap::default(),
            written_bytes: 0,
            socket_is_full: false,
            closed_in_order: false,
        }
    }

    pub fn into_parts(self) -> (Connection, SessionId, Writer, Instant) {
        (self.amqp, self.session, self.socket, self.started)
    }

    fn has_output(&self) -> bool {
        self.amqp.output_len() > 0 || self.socket.has_unsent()
    }

    /// What `written_bytes` will be once the present output has left.
    pub(super) fn output_end(&mut self) -> u64 {
        self.written_bytes + self.amqp.output().len() as u64
    }
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Urgency {
    #[default]
    None,
    /// No one waits for the output, so it may linger for what follows to share its write.
    Soon,
    Now,
}

/// Tells the connection's task that there is output.
#[derive(Default)]
pub struct Flush {
    urgency: Urgency,
    task: Option<Waker>,
    /// The task will write shortly anyway.
    lingering: bool,
}

impl Flush {
    pub fn now(&mut self) {
        self.urgency = Urgency::Now;
        self.wake();
    }

    pub fn soon(&mut self) {
        if self.urgency == Urgency::None {
            self.urgency = Urgency::Soon;
            if !self.lingering {
                self.wake();
            }
        }
    }

    fn wake(&mut self) {
        if let Some(task) = self.task.take() {
            task.wake();
        }
    }
}

impl State {
    /// The application is about to wait, so nothing more will join the lingering output.
    pub fn hurry(&mut self) {
        if self.flush.urgency == Urgency::Soon {
            self.flush.now();
        }
    }

    /// Ready when the connection's task should call [`write_if_due`](Self::write_if_due).
    pub fn poll_output(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let Some(wire) = &mut self.wire else { return Poll::Ready(()) };
        if wire.socket_is_full && wire.socket.poll_ready(context).is_ready() {
            wire.socket_is_full = false;
            self.flush.urgency = Urgency::Now;
        }
        let is_due = match self.flush.urgency {
            Urgency::None => false,
            Urgency::Soon => !self.flush.lingering,
            Urgency::Now => true,
        };
        if is_due && !wire.socket_is_full {
            return Poll::Ready(());
        }
        self.flush.task = Some(context.waker().clone());
        Poll::Pending
    }

    /// Writes unless the output may linger. Returns whether it has begun to, in which case the
    /// caller owes a call to [`stop_lingering`](Self::stop_lingering).
    pub fn write_if_due(&mut self) -> bool {
        if self.flush.urgency == Urgency::Soon {
            return !std::mem::replace(&mut self.flush.lingering, true);
        }
        self.write();
        false
    }

    pub fn stop_lingering(&mut self) {
        self.flush.lingering = false;
        self.hurry();
    }

    /// Makes at most one write, so that the lock is never held for long.
    pub fn write(&mut self) {
        self.flush.urgency = Urgency::None;
        let Some(wire) = self.wire.as_mut().filter(|wire| wire.has_output()) else {
            return;
        };
        match wire.socket.try_write(wire.amqp.output()) {
            Ok(count) => {
                wire.amqp.advance_output(count);
                wire.written_bytes += count as u64;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => wire.socket_is_full = true,
            // Reading reports the failure, after whatever the broker said before it went.
            Err(_) => return,
        }
        if wire.has_output() {
            self.flush.now();
        }
        self.resume_stalled();
        self.advance_close();
    }

    /// Sends a heartbeat or notices silence, and returns when to call again.
    pub fn handle_timeout(&mut self) -> Instant {
        let now = Instant::now();
        let latest = now + LONGEST_SLEEP;
        if self.closing.as_ref().is_some_and(|closing| closing.deadline <= now) {
            self.disconnect(Error::broken("the broker did not finish closing in time"));
        }
        let Some(wire) = &mut self.wire else { return latest };
        if let Err(error) = wire.amqp.handle_timeout(now - wire.started) {
            // The output is dropped, not written: an unsent commit is then surely backed out.
            self.disconnect(Error::broken(error.description));
            return latest;
        }
        let next = wire.amqp.next_deadline().and_then(|time| wire.started.checked_add(time));
        self.hurry();
        next.map_or(latest, |next| next.min(latest))
    }
}
