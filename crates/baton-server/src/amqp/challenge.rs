//! Finding out whether the holder of a client id is still there, when its user asks for the id.
//!
//! AMQP has no frame that every client answers. So one that takes an id for itself is asked for
//! frequent heartbeats, though it is held to them only while another connection waits.

use std::time::Duration;

use baton_amqp::IdleTimeout;
use baton_engine::Command;
use baton_model::{ReasonCode, Refusal};

use super::client::Client;

const HEARTBEAT: Duration = Duration::from_secs(2);
const LONGEST_SILENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Pulse {
    /// It has its client id to itself.
    pub is_sole: bool,
    pub is_challenged: bool,
    /// Or the last time that we were not listening.
    pub heard_at: Duration,
}

impl Pulse {
    pub fn deadline(&self) -> Option<Duration> {
        self.is_challenged.then(|| self.heard_at + LONGEST_SILENCE)
    }

    pub fn idle_timeout(&self, limit: Duration) -> IdleTimeout {
        let mut idle = IdleTimeout::after(limit);
        if self.is_sole {
            idle.advertised = idle.advertised.min(Some(HEARTBEAT));
        }
        idle
    }
}

impl Client {
    pub(super) fn on_heard(&mut self, now: Duration) {
        self.pulse.heard_at = now;
        if std::mem::take(&mut self.pulse.is_challenged) {
            self.commands.push(Command::Alive);
        }
    }

    pub(super) fn yield_if_silent(&mut self, now: Duration) {
        if self.pulse.deadline().is_some_and(|deadline| deadline <= now) && !self.is_closed {
            let cause = "it was silent when another connection asked for its client id";
            tracing::warn!(name: "BTN0105", "closed {}: {cause}", self.describe());
            self.close(Some(&Refusal::new(ReasonCode::CONNECTION_BROKEN, "", cause)));
        }
    }
}
