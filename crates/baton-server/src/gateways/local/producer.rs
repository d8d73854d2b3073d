//! Putting encoded messages.

use std::collections::VecDeque;

use baton_engine::{Command, Effect, Node, Pace, Target};
use baton_model::Refusal;
use baton_model::address::PutOverrides;

use super::line::{LINK, Line};
use crate::amqp::{Assembler, Origin, PutContext};
use crate::gateways::Agent;

/// The most that may be put and not yet confirmed. The caller keeps as much, to answer its source.
const WINDOW_BYTES: usize = 4 << 20;
const WINDOW: usize = 8192;
/// The window near the limit of `flow_control`.
const LIMITED_WINDOW: usize = 32;

/// A refusal comes at once and only durability takes time, so puts can be pipelined without one
/// overtaking another that was refused.
pub struct Producer {
    line: Line,
    assembler: Assembler,
    /// The bytes so far of the message that is being pushed.
    pushed: usize,
    /// The sizes of the puts that are not yet durable, oldest first.
    unconfirmed: VecDeque<usize>,
    unconfirmed_bytes: usize,
    pace: Pace,
}

impl Producer {
    pub async fn open(agent: &Agent, target: Target) -> Result<Self, Refusal> {
        let mut producer = Self {
            line: Line::open(agent, Command::OpenProducer { link: LINK, target }).await?,
            assembler: Assembler::default(),
            pushed: 0,
            unconfirmed: VecDeque::new(),
            unconfirmed_bytes: 0,
            pace: Pace::Free,
        };
        producer.take_effects();
        Ok(producer)
    }

    /// Tells this queue manager from any other of the same name.
    pub fn manager_identity(&self) -> &str {
        &self.line.manager_identity
    }

    /// Whether it has room for a [`push`](Self::push).
    pub fn is_ready(&self) -> bool {
        let window = match self.pace {
            Pace::Free => WINDOW,
            Pace::Limited => LIMITED_WINDOW,
            Pace::Stopped => 0,
        };
        let has_room = self.unconfirmed.len() < window && self.unconfirmed_bytes < WINDOW_BYTES;
        !self.line.is_paused && (has_room || self.pushed > 0)
    }

    /// Whether `flow_control` holds it up.
    pub fn is_stopped(&self) -> bool {
        self.pace == Pace::Stopped
    }

    /// Waits for room. A loop of this and `push` lets other tasks run, and notices the link's end.
    pub async fn ready(&mut self) -> Result<(), Refusal> {
        tokio::task::coop::consume_budget().await;
        self.line.take_mail();
        self.take_effects();
        while !self.is_ready() {
            self.changed().await?;
        }
        self.line.check()
    }

    /// Puts an encoded message or, if there is `more`, its next bytes. `to` is for a relay.
    ///
    /// After a refusal nothing of that message is kept, and the next push begins another.
    pub fn push(&mut self, to: Option<&Node>, bytes: &[u8], more: bool) -> Result<(), Refusal> {
        let context = PutContext { link: baton_amqp::LinkId(LINK.0), tag: Some(0), unit: None };
        let (origin, mut puts) =
            (Origin { user: &self.line.user, ..Origin::default() }, Vec::new());
        let assembled = self.assembler.push(bytes, more, origin, |envelope, piece| {
            puts.push(context.describe(envelope, piece, to.cloned(), PutOverrides::default()));
        });
        let put = assembled.and_then(|()| puts.into_iter().try_for_each(|it| self.line.put(it)));
        put.inspect_err(|_| self.abort())?;
        self.pushed += bytes.len();
        if !more {
            self.assembler = Assembler::default();
            self.unconfirmed_bytes += self.pushed;
            self.unconfirmed.push_back(std::mem::take(&mut self.pushed));
        }
        Ok(())
    }

    /// Drops a message whose end has not been pushed.
    pub fn abort(&mut self) {
        (self.assembler, self.pushed) = (Assembler::default(), 0);
        self.line.commands.push(Command::AbortPut { link: LINK });
        self.line.submit();
    }

    /// How many of the latest messages that it took are not yet durable. All before them are.
    pub fn unconfirmed(&self) -> usize {
        self.unconfirmed.len()
    }

    /// Waits until a put may have been confirmed, or the room may have changed.
    pub async fn changed(&mut self) -> Result<(), Refusal> {
        self.line.collect().await?;
        self.take_effects();
        Ok(())
    }

    fn take_effects(&mut self) {
        for effect in self.line.effects.drain(..) {
            match effect {
                Effect::Confirmed { refusal: None, .. } => {
                    self.unconfirmed_bytes -= self.unconfirmed.pop_front().unwrap_or(0);
                }
                Effect::Pace { pace, .. } => self.pace = pace,
                _ => {}
            }
        }
    }
}
