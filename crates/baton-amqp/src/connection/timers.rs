//! Heartbeats, and noticing a peer that has fallen silent.

use std::time::Duration;

use super::{Connection, Inbound, Outbound, ProtocolError};
use crate::frame;

/// However short the peer's idle-time-out, it cannot make us spin.
const MIN_HEARTBEAT_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub struct Timers {
    /// The latest time that the caller gave.
    pub now: Duration,
    started: Duration,
    pub last_heard: Duration,
    pub last_written: Duration,
    pub silence_limit: Option<Duration>,
    heartbeat_interval: Option<Duration>,
    reading: bool,
}

impl Timers {
    pub fn new(now: Duration) -> Self {
        Self {
            now,
            started: now,
            last_heard: now,
            last_written: now,
            silence_limit: None,
            heartbeat_interval: None,
            reading: true,
        }
    }

    pub fn set_peer_idle_time_out(&mut self, millis: Option<u32>) {
        let half = |millis: u32| Duration::from_millis(millis.into()) / 2;
        self.heartbeat_interval = (millis.filter(|&millis| millis > 0))
            .map(|millis| half(millis).max(MIN_HEARTBEAT_INTERVAL));
    }
}

impl Connection {
    /// When to call [`handle_timeout`](Self::handle_timeout).
    ///
    /// Traffic only moves the deadline later, so a timer set earlier may be left to fire. It can
    /// move earlier when either open is processed and when reading resumes.
    pub fn next_deadline(&self) -> Option<Duration> {
        [self.handshake_deadline(), self.silence_deadline(), self.heartbeat_deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Queues a heartbeat if one is due, and fails if the peer has been silent for too long.
    /// Calling early is harmless.
    ///
    /// The error's condition is always `amqp:resource-limit-exceeded`.
    pub fn handle_timeout(&mut self, now: Duration) -> Result<(), ProtocolError> {
        self.timers.now = now;
        self.output.release_if_empty();
        let passed = |deadline: &Duration| *deadline <= now;
        if let Some(deadline) = self.handshake_deadline().filter(passed) {
            let limit = deadline - self.timers.started;
            return Err(self.fail(ProtocolError::limit(format!(
                "the connection was not opened within the handshake timeout of {limit:?}"
            ))));
        }
        if let Some(deadline) = self.silence_deadline().filter(passed) {
            let limit = deadline - self.timers.last_heard;
            return Err(self.fail(ProtocolError::limit(format!(
                "no frame or heartbeat arrived within the idle timeout of {limit:?}"
            ))));
        }
        if self.heartbeat_deadline().filter(passed).is_some() {
            // Output that is still waiting will do as well, and must not pile up.
            if self.output.len() == 0 {
                self.output.buffer().extend_from_slice(&frame::HEARTBEAT);
            }
            self.timers.last_written = now;
        }
        Ok(())
    }

    /// Says whether the caller is reading from the transport. While it is not, the peer's silence
    /// does not count; when it resumes, the count starts afresh. Repeating a call changes nothing.
    pub fn set_reading(&mut self, reading: bool, now: Duration) {
        if reading && !self.timers.reading {
            self.timers.last_heard = now;
        }
        self.timers.reading = reading;
    }

    fn handshake_deadline(&self) -> Option<Duration> {
        let waiting = !matches!(self.inbound, Inbound::Frames | Inbound::Done);
        self.timers.started.checked_add(self.config.handshake_timeout.filter(|_| waiting)?)
    }

    fn silence_deadline(&self) -> Option<Duration> {
        let listening = self.timers.reading && self.inbound == Inbound::Frames;
        self.timers.last_heard.checked_add(self.timers.silence_limit.filter(|_| listening)?)
    }

    fn heartbeat_deadline(&self) -> Option<Duration> {
        let open = self.outbound == Outbound::Open;
        self.timers.last_written.checked_add(self.timers.heartbeat_interval.filter(|_| open)?)
    }
}
