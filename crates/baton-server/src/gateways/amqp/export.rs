//! Sending a queue's messages, or the publications that wait on the transport's own queue.
//!
//! Messages are pipelined, and each is consumed once the far broker has accepted it. After one is
//! not taken, nothing more is sent until all that are under way have their answer.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use baton_client::{Continuation, Producer};
use baton_engine::{ConsumerOptions, Node, Outcome};
use baton_model::address::Kind;
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal};
use bytes::Bytes;
use futures_util::future::OptionFuture;
use tokio::time::{Instant, sleep, sleep_until};

use super::flow::{Flow, at_far_broker, from_far};
use super::outstanding::{Failure, Outstanding, Parcel, Verdict};
use super::rewrite::Front;
use crate::gateways::local::{Consumer, Delivered};
use crate::gateways::marks::Mark;

/// RabbitMQ allows 256 on a session.
const MAX_LINKS: usize = 200;
/// After a failure, so many messages for that destination go one at a time: it may still be near
/// its limit, and a message that fails alone cannot be overtaken.
const CAUTIOUS_MESSAGES: u32 = 1000;
const MAX_CAUTIOUS_DESTINATIONS: usize = 1024;
/// Each message that is passed over puts the retry off, so that those behind it are reached first.
const PASSING_TIME: Duration = Duration::from_micros(200);

/// `kind` is what the messages on `queue` are for at the far broker.
pub async fn run(flow: Flow<'_>, kind: Kind, queue: &str) -> Infallible {
    let mut export = Export { flow, kind, queue, cautious: HashMap::new() };
    loop {
        if let Err(problem) = export.go_through_queue().await {
            export.flow.report_and_pause(problem).await;
        }
    }
}

struct Export<'a> {
    flow: Flow<'a>,
    kind: Kind,
    queue: &'a str,
    /// How many more messages go one at a time, by destination.
    cautious: HashMap<String, u32>,
}

/// One consumer's pass through the queue.
struct Pass<'p, 'a> {
    export: &'p mut Export<'a>,
    source: Consumer,
    links: HashMap<String, Producer>,
    outstanding: Outstanding,
    /// Topics whose messages stay on the queue until `retry_at`, while the others' go on.
    passed_over: HashSet<String>,
    retry_at: Option<Instant>,
    has_rejected: bool,
}

impl Export<'_> {
    /// Ends well when it is time to try again what it has passed over.
    async fn go_through_queue(&mut self) -> Result<(), Refusal> {
        let source = self.open_source().await?;
        let (links, outstanding, passed_over, retry_at, has_rejected) = Default::default();
        let mut pass =
            Pass { export: self, source, links, outstanding, passed_over, retry_at, has_rejected };
        let ended = pass.run().await;
        let unsent = pass.outstanding.failed.iter().filter(|it| !it.may_have_arrived);
        pass.source.close_releasing(unsent.map(|failure| failure.parcel.id));
        ended
    }

    /// A message that has been this way before stays for the queue's other consumers.
    async fn open_source(&self) -> Result<Consumer, Refusal> {
        let (agent, window) = (self.flow.agent, self.flow.attributes().window);
        let open = |selector| {
            let options = ConsumerOptions { selector, ..ConsumerOptions::default() };
            Consumer::open(agent, Node::Queue(self.queue.to_owned()), options, window)
        };
        let plain = open(None).await?;
        if self.kind == Kind::Topic {
            return Ok(plain);
        }
        let mark = Mark::new(agent, plain.manager_identity(), self.kind, self.queue);
        match open(Some(mark.absence())).await {
            // An ordered queue takes no selector.
            Err(refusal) if refusal.code == ReasonCode::OPTIONS_ERROR => Ok(plain),
            opened => opened,
        }
    }

    /// Counts a message, and tells whether it is one of those that go alone.
    fn goes_alone(&mut self, destination: &str) -> bool {
        let Some(left) = self.cautious.get_mut(destination) else { return false };
        *left -= 1;
        if *left == 0 {
            self.cautious.remove(destination);
        }
        true
    }
}

impl Pass<'_, '_> {
    async fn run(&mut self) -> Result<(), Refusal> {
        let (kind, queue) = (self.export.kind, self.export.queue);
        if kind == Kind::Queue {
            // A wrong address shows before there is anything to send.
            self.link_to(queue).await?;
        }
        loop {
            if !self.outstanding.failed.is_empty() {
                self.await_answers().await;
                self.put_off_failures()?;
            }
            let (is_idle, retry_at) = (self.outstanding.is_answered(), self.retry_at);
            let (patience, calm) = (self.export.flow.patience(), self.export.flow.calm());
            tokio::select! {
                biased;
                Some(()) = OptionFuture::from(retry_at.map(sleep_until)) => {
                    self.await_answers().await;
                    return Ok(());
                }
                () = self.outstanding.take_answers() => self.settle(),
                message = self.source.next() => self.send(message?).await,
                () = async { sleep(patience).await }, if !is_idle => {
                    self.export.flow.report_silence();
                }
                () = calm, if is_idle && retry_at.is_none() => self.export.flow.clear_problem(),
            }
        }
    }

    async fn send(&mut self, mut message: Delivered) {
        let (kind, delivery) = (self.export.kind, &message.delivery);
        let topic = delivery.transit().filter(|_| kind == Kind::Topic);
        let destination = topic.map_or(self.export.queue, |it| &it.heading.name).to_owned();
        let parcel = Parcel { id: delivery.id, destination };
        if self.passed_over.contains(&parcel.destination) {
            return self.pass_over(&parcel);
        }
        if message.delivery.delivery_count > 1 && std::mem::take(&mut self.has_rejected) {
            self.export.flow.agent.pause_for_reject().await;
        }
        // Opening a link may cost the connection, and with it the answers to come.
        let needs_link = !self.links.contains_key(&parcel.destination);
        if self.export.goes_alone(&parcel.destination) || needs_link || message.has_more() {
            self.await_answers().await;
        }
        let verdict = match self.prepare(&message, &parcel.destination).await {
            Err(verdict) => verdict,
            Ok((link, front)) if message.has_more() => {
                let rest = Chunks { source: &mut self.source, message: &mut message };
                Verdict::of(self.export.flow.watch(link.put_encoded(front, rest)).await)
            }
            Ok((link, front)) => match self.while_answering(link.start_put_encoded(front)).await {
                Ok(confirmation) => return self.outstanding.add(parcel, confirmation),
                Err(error) => Verdict::of(Err(error)),
            },
        };
        self.await_answers().await;
        self.outstanding.conclude(parcel, verdict);
        self.settle();
    }

    /// The link and the first bytes to send, or why not to.
    async fn prepare(
        &mut self,
        message: &Delivered,
        destination: &str,
    ) -> Result<(Producer, Bytes), Verdict> {
        if let Some(earlier) = self.outstanding.failure_at(destination) {
            return Err(Verdict::NotTaken(earlier.refusal.clone()));
        }
        let front = self.rewrite(message, destination).map_err(Verdict::Rejected)?;
        let link = self.link_to(destination).await.map_err(Verdict::NotTaken)?;
        let size = (front.len() + message.unfetched()) as u64;
        let Some(limit) = link.max_message_size().filter(|limit| size > *limit) else {
            return Ok((link, front));
        };
        let cause = format!("it takes messages of at most {limit} bytes");
        let refusal = Refusal::new(ReasonCode::MSG_TOO_BIG_FOR_Q_MGR, destination, cause);
        Err(Verdict::Rejected(at_far_broker(refusal)))
    }

    fn rewrite(&self, message: &Delivered, destination: &str) -> Result<Bytes, Refusal> {
        let (flow, kind) = (&self.export.flow, self.export.kind);
        let mut front = Front::read(&message.front, !message.has_more())?;
        let mark = Mark::new(flow.agent, self.source.manager_identity(), kind, destination);
        if kind == Kind::Queue && mark.is_on(&front.head) {
            let cause = "it has crossed this transport before, and its queue is ordered";
            return Err(Refusal::new(ReasonCode::TOO_MANY_HOPS, destination, cause));
        }
        mark.add_to(&mut front.head);
        front.prepare_export(&flow.attributes().transport, kind, destination);
        Ok(front.encode())
    }

    async fn link_to(&mut self, destination: &str) -> Result<Producer, Refusal> {
        if let Some(link) = self.links.get(destination) {
            return Ok(link.clone());
        }
        let (flow, kind) = (&mut self.export.flow, self.export.kind);
        if self.links.len() >= MAX_LINKS || !flow.is_connected() {
            self.links.clear();
        }
        let client = flow.connect().await?;
        self.outstanding.releases_unrouted =
            kind == Kind::Topic && client.broker_product().is_some_and(|it| it == "RabbitMQ");
        let address = flow.attributes().transport.address(kind).address_of(destination);
        let opened = match kind {
            Kind::Queue => flow.watch(client.producer(&address)).await,
            Kind::Topic => flow.watch(client.publisher(&address)).await,
        };
        let link = opened.map_err(|error| Refusal { object: address, ..from_far(error) })?;
        self.links.insert(destination.to_owned(), link.clone());
        Ok(link)
    }

    /// Goes on settling while `far_work` waits.
    async fn while_answering<T>(&mut self, far_work: impl Future<Output = T>) -> T {
        let (mut far_work, patience) = (pin!(far_work), self.export.flow.patience());
        loop {
            tokio::select! {
                biased;
                done = &mut far_work => return done,
                () = self.outstanding.take_answers() => self.settle(),
                () = async { sleep(patience).await } => self.export.flow.report_silence(),
            }
        }
    }

    async fn await_answers(&mut self) {
        while !self.outstanding.is_answered() {
            self.export.flow.watch(self.outstanding.take_answers()).await;
            self.settle();
        }
    }

    fn settle(&mut self) {
        let (flow, outcomes) = (&mut self.export.flow, &mut self.outstanding.outcomes);
        let unrouted = std::mem::take(&mut self.outstanding.unrouted);
        if unrouted > 0 {
            flow.agent.count("unrouted", unrouted);
        }
        let mut sent = outcomes.len() as u64 - unrouted;
        for (_, outcome) in outcomes.iter() {
            if let Outcome::Rejected(why) = outcome {
                // The engine counts it, if a queue takes it.
                flow.warn("cannot export a message", &Printable(why));
                sent -= 1;
                self.has_rejected = true;
            }
        }
        flow.agent.count("sent", sent);
        if !outcomes.is_empty() && self.outstanding.failed.is_empty() && self.retry_at.is_none() {
            flow.clear_problem();
        }
        self.source.settle(outcomes.drain(..));
    }

    /// A queue waits as a whole. Of topics, only those that failed do.
    fn put_off_failures(&mut self) -> Result<(), Refusal> {
        let Export { flow, kind, cautious, .. } = &mut *self.export;
        let Some(first) = self.outstanding.failed.first() else { return Ok(()) };
        if cautious.len() >= MAX_CAUTIOUS_DESTINATIONS {
            cautious.clear();
        }
        for Failure { parcel, .. } in &self.outstanding.failed {
            if self.links.remove(&parcel.destination).is_some() {
                cautious.insert(parcel.destination.clone(), CAUTIOUS_MESSAGES);
            }
        }
        if *kind == Kind::Queue {
            return Err(first.refusal.clone());
        } else if self.retry_at.is_none() {
            flow.report(first.refusal.clone());
            self.retry_at = Some(Instant::now() + flow.next_pause());
        }
        if !flow.is_connected() {
            self.links.clear();
        }
        for Failure { parcel, may_have_arrived, .. } in std::mem::take(&mut self.outstanding.failed)
        {
            // One in doubt is held until the pass ends, which flags it as redelivered.
            if !may_have_arrived {
                self.pass_over(&parcel);
            }
            self.passed_over.insert(parcel.destination);
        }
        Ok(())
    }

    fn pass_over(&mut self, parcel: &Parcel) {
        self.retry_at.iter_mut().for_each(|at| *at += PASSING_TIME);
        self.source.settle([(parcel.id, Outcome::NotHere { failed: false })]);
    }
}

struct Chunks<'a> {
    source: &'a mut Consumer,
    message: &'a mut Delivered,
}

impl Continuation for Chunks<'_> {
    async fn next(&mut self) -> baton_client::Result<Option<Bytes>> {
        Ok(self.source.more(self.message).await?)
    }
}
