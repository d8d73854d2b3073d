//! Commits whose answers were lost, and asking the broker what became of them.

use baton_amqp::{Attach, Target};
use baton_model::wire;
use tokio::sync::oneshot;

use super::sender::{Queued, Receipt, Sender};
use super::session::{Moment, Session};
use super::{Key, State, UnitId};
use crate::{CommitOutcome, Error, ErrorKind, Message, ReasonCode, Result};

/// What a commit was sent as: its session's latest number. The broker answers only for that one,
/// so the session serves no other commit until this one is over.
pub struct Ticket {
    pub session: Session,
    pub sent_at: Moment,
}

pub struct Doubt {
    pub unit: UnitId,
    pub ticket: Ticket,
    /// Why the answer was lost.
    pub cause: Error,
    pub reply: oneshot::Sender<CommitOutcome>,
}

#[derive(Default)]
pub struct Doubts {
    link: Option<Key>,
    open: Vec<Doubt>,
}

impl Doubt {
    fn give_up(self, why: &str) {
        let error = self.cause.with_cause_added(why).in_doubt("commit", "");
        let _ = self.reply.send(CommitOutcome::Unknown(error));
    }

    fn question(&self) -> Message {
        let Ticket { session, sent_at } = &self.ticket;
        let age = u64::try_from(sent_at.elapsed().as_millis()).unwrap_or(u64::MAX);
        (Message::bytes(Vec::new()).with_persistence(false))
            .with_property(wire::UNIT_SESSION, session.id())
            .with_property(wire::UNIT_SEQUENCE, session.latest())
            .with_property(wire::UNIT_AGE, age)
    }
}

impl State {
    /// Between connections: whether a commit or a put awaits what only the lost broker can say.
    pub fn has_doubts(&self) -> bool {
        !self.doubts.open.is_empty() || self.senders.values().any(Sender::has_doubts)
    }

    pub(super) fn add_doubt(&mut self, doubt: Doubt) {
        let (unit, question) = (doubt.unit, doubt.question());
        self.doubts.open.push(doubt);
        if self.is_connected() {
            self.ask(unit, question);
        }
    }

    /// Asks a new connection about every commit in doubt.
    pub(super) fn ask_about_doubts(&mut self) {
        let questions = self.doubts.open.iter().map(|doubt| (doubt.unit, doubt.question()));
        for (unit, question) in questions.collect::<Vec<_>>() {
            self.ask(unit, question);
        }
    }

    pub(super) fn give_up_doubts(&mut self, why: &str) {
        self.doubts.open.drain(..).for_each(|doubt| doubt.give_up(why));
    }

    fn ask(&mut self, unit: UnitId, question: Message) {
        let key = self.doubts.link.unwrap_or_else(|| {
            self.add_sender(Attach::sender("", Target::new(wire::UNIT_ADDRESS)), "")
        });
        self.doubts.link = Some(key);
        match self.reopen(key) {
            Ok(()) => {
                self.enqueue(key, Queued::new(question.into_parts(), Receipt::Question(unit)))
            }
            Err(error) => self.on_answered(unit, Err(error)),
        }
        self.flush.now();
    }

    pub(super) fn on_answered(&mut self, unit: UnitId, answer: Result<()>) {
        let Some(index) = self.doubts.open.iter().position(|doubt| doubt.unit == unit) else {
            return;
        };
        // The next connection is asked instead.
        if answer.as_ref().is_err_and(|error| !self.is_connected() || is_stopping(error)) {
            return;
        }
        let doubt = self.doubts.open.remove(index);
        let outcome = match answer {
            Ok(()) => CommitOutcome::Committed,
            Err(error) if error.kind() == ErrorKind::BackedOut => {
                CommitOutcome::BackedOut(doubt.cause.backed_out())
            }
            Err(error) => return doubt.give_up(&error.refusal().cause),
        };
        self.units.idle_sessions.push(doubt.ticket.session);
        let _ = doubt.reply.send(outcome);
    }
}

pub fn is_stopping(error: &Error) -> bool {
    matches!(error.reason_code(), ReasonCode::Q_MGR_QUIESCING | ReasonCode::Q_MGR_STOPPING)
}
