//! Taking messages from a queue or a subscription.

use std::collections::VecDeque;

use baton_engine::{Command, ConsumerOptions, Delivery, DeliveryId, Effect, Node, Outcome};
use baton_model::{ReasonCode, Refusal};
use bytes::Bytes;

use super::line::{LINK, Line};
use crate::amqp::{Joiner, first_parts};
use crate::gateways::Agent;

/// It holds at most the engine's write window in messages that the caller has not yet taken.
/// Dropping it gives those back unchanged, and those that were taken as `on_close` says.
pub struct Consumer {
    line: Line,
    arrived: VecDeque<Delivery>,
    is_presettled: bool,
    window: u32,
    /// The deliveries that no longer count against the window, and the count that the engine may
    /// deliver up to. Both wrap.
    finished: u32,
    limit: u32,
    /// The weight of deliveries that were taken, but not yet reported as written.
    taken_weight: usize,
    /// Whose chunk has been asked for, and the answer once it has come.
    fetching: Option<(DeliveryId, Option<Option<Bytes>>)>,
}

pub struct Delivered {
    pub delivery: Delivery,
    /// The message as a client would receive it, up to the end of its first chunk.
    pub front: Bytes,
    unfetched: usize,
    next_chunk: u32,
    joiner: Option<Joiner>,
}

impl Delivered {
    fn new(delivery: Delivery) -> Self {
        let (delivery, mut parts, joiner) = first_parts(delivery);
        let unfetched = delivery.size as usize - delivery.head.len();
        let front = parts.make_contiguous().concat().into();
        Self { delivery, front, unfetched, next_chunk: 1, joiner }
    }

    /// Whether [`Consumer::more`] has more of it.
    pub fn has_more(&self) -> bool {
        self.unfetched > 0
    }

    /// At least as many bytes as are still to come.
    pub fn unfetched(&self) -> usize {
        self.unfetched
    }
}

impl Consumer {
    /// At most `window` deliveries are unsettled at a time.
    pub async fn open(
        agent: &Agent,
        node: Node,
        options: ConsumerOptions,
        window: u32,
    ) -> Result<Self, Refusal> {
        let is_presettled = options.presettled;
        let line = Line::open(agent, Command::OpenConsumer { link: LINK, node, options }).await?;
        Ok(Self {
            line,
            arrived: VecDeque::new(),
            is_presettled,
            window,
            finished: 0,
            limit: 0,
            taken_weight: 0,
            fetching: None,
        })
    }

    /// Tells this queue manager from any other of the same name.
    pub fn manager_identity(&self) -> &str {
        &self.line.manager_identity
    }

    /// Waits for the next message. None is delivered before the first call.
    pub async fn next(&mut self) -> Result<Delivered, Refusal> {
        // A deep backlog must still let other tasks run.
        tokio::task::coop::consume_budget().await;
        loop {
            self.line.check()?;
            if let Some(delivery) = self.arrived.pop_front() {
                self.taken_weight += delivery.weight();
                if self.is_presettled && delivery.rest.is_none() {
                    self.finished = self.finished.wrapping_add(1);
                }
                return Ok(Delivered::new(delivery));
            }
            self.ask_for_more();
            self.collect().await?;
        }
    }

    /// The next bytes of a long message, or `None` after its last.
    pub async fn more(&mut self, message: &mut Delivered) -> Result<Option<Bytes>, Refusal> {
        let Some(rest) = message.delivery.rest.filter(|_| message.has_more()) else {
            return Ok(None);
        };
        let chunk = loop {
            match self.fetching.take() {
                Some((owner, Some(chunk))) if owner == message.delivery.id => break chunk,
                waiting @ Some((_, None)) => {
                    self.fetching = waiting;
                    self.collect().await?;
                }
                // A cancelled call may have left another message's chunk.
                _ => {
                    self.fetching = Some((message.delivery.id, None));
                    let index = message.next_chunk;
                    self.line.commands.push(Command::FetchChunk { link: LINK, rest, index });
                    self.line.submit();
                }
            }
        };
        let gone = "the message left its queue while it was being read";
        let chunk = chunk.ok_or_else(|| Refusal::new(ReasonCode::NO_MSG_AVAILABLE, "", gone))?;
        message.unfetched -= chunk.len();
        message.next_chunk += 1;
        let Some(joiner) = &mut message.joiner else { return Ok(Some(chunk)) };
        let mut parts = VecDeque::new();
        joiner.push(chunk, &mut parts);
        Ok(Some(parts.make_contiguous().concat().into()))
    }

    /// Answers deliveries, in one step of the engine. A presettled consumer answers only those
    /// that come in chunks.
    pub fn settle(&mut self, answers: impl IntoIterator<Item = (DeliveryId, Outcome)>) {
        for (delivery, outcome) in answers {
            self.line.commands.push(answer(delivery, outcome));
            self.finished = self.finished.wrapping_add(1);
        }
        if !self.line.commands.is_empty() && self.arrived.is_empty() {
            self.ask_for_more();
        }
        self.line.submit();
    }

    /// Closes it, and in the same step gives these deliveries back as if never delivered.
    pub fn close_releasing(mut self, unused: impl IntoIterator<Item = DeliveryId>) {
        self.line.commands.extend(unused.into_iter().map(|id| answer(id, Outcome::Released)));
    }

    fn ask_for_more(&mut self) {
        let (link, limit) = (LINK, self.finished.wrapping_add(self.window));
        if std::mem::replace(&mut self.limit, limit) != limit {
            self.line.commands.push(Command::Credit { link, limit, drain: false });
        }
        if self.taken_weight > 0 {
            let weight = std::mem::take(&mut self.taken_weight);
            self.line.commands.push(Command::Written { link, weight });
        }
        self.line.submit();
    }

    async fn collect(&mut self) -> Result<(), Refusal> {
        self.line.collect().await?;
        for effect in self.line.effects.drain(..) {
            match (effect, &mut self.fetching) {
                (Effect::Deliver { delivery, .. }, _) => self.arrived.push_back(delivery),
                (Effect::Chunk { bytes, .. }, Some((_, answer))) => *answer = Some(bytes),
                _ => {}
            }
        }
        Ok(())
    }
}

fn answer(delivery: DeliveryId, outcome: Outcome) -> Command {
    Command::Settle { link: LINK, delivery, outcome, unit: None, tag: None }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.line.take_mail();
        let unread = self.line.effects.drain(..).filter_map(|effect| match effect {
            Effect::Deliver { delivery, .. } => Some(delivery),
            _ => None,
        });
        let untaken = self.arrived.drain(..).chain(unread);
        self.line.commands.extend(untaken.map(|it| answer(it.id, Outcome::Released)));
    }
}
