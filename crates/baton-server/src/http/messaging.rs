//! Put, get and browse.

use std::sync::Arc;
use std::time::Duration;

use baton_amqp::Message;
use baton_engine::{
    Command, ConsumerOptions, Delivery, Effect, LinkId, Node, Outcome, Pace, Target,
};
use baton_model::access::Right;
use baton_model::address::PutOverrides;
use baton_model::{DeadLetter, Position, Refusal, Selector};
use tokio::time::Instant;

use super::call::Call;
use super::content::{MAX_BODY_BYTES, MAX_MESSAGE_BYTES, Received};
use super::failure::{Answer, Failure};
use super::session::Session;
use crate::amqp::{Assembler, Origin, PutContext, first_parts};

pub const MAX_WAIT_MS: u64 = 120_000;
pub const MAX_BROWSED: u64 = 1000;
pub const DEFAULT_BROWSED: u64 = 10;
/// How long `flow_control` may hold back the answer to a put.
const LONGEST_STALL: Duration = Duration::from_secs(30);

async fn open_producer(session: &mut Session, to: Node) -> Result<LinkId, Refusal> {
    let right = if matches!(to, Node::Topic(_)) { Right::Publish } else { Right::Send };
    let opening = |link, node| Command::OpenProducer { link, target: Target::Node(node) };
    session.open((to, right), opening).await
}

/// Before the body is read, so that one who may not put cannot use up the room for long requests.
pub async fn check_long_put(session: &mut Session, to: &Node, call: &Call) -> Result<(), Refusal> {
    if call.has_long_body() {
        open_producer(session, to.clone()).await?;
        session.close_link();
    }
    Ok(())
}

/// Returns once the message is as safe as its queue makes it.
pub async fn put(session: &mut Session, to: Node, message: Message) -> Result<(), Refusal> {
    let link = open_producer(session, to).await?;
    let (mut bytes, mut puts) = (Vec::new(), Vec::new());
    message.encode(&mut bytes);
    drop(message);
    let context = PutContext { link: baton_amqp::LinkId(link.0), tag: Some(0), unit: None };
    let origin = Origin { user: &session.peer().user, ..Origin::default() };
    Assembler::default().push(&bytes, false, origin, |envelope, piece| {
        puts.push(context.put(envelope, piece, None, PutOverrides::default()));
    })?;
    drop(bytes);
    session.ready().await?;
    session.send(puts);
    let mut pace = Pace::Free;
    loop {
        match session.next().await? {
            Effect::Confirmed { refusal: Some(refusal), .. } => return Err(*refusal),
            Effect::Confirmed { .. } => break,
            Effect::Pace { pace: now, .. } => pace = now,
            _ => {}
        }
    }
    // The message is in, whatever happens now. Only the answer can slow its producer down.
    let stalled_until = Instant::now() + LONGEST_STALL;
    let deadline = |pace| if pace == Pace::Stopped { stalled_until } else { Instant::now() };
    while let Ok(Some(Effect::Pace { pace: now, .. })) = session.next_by(deadline(pace)).await {
        pace = now;
    }
    let _ = session.ready().await;
    Ok(())
}

/// Answers with the next message, which is consumed once that answer has been written.
pub async fn get(
    mut session: Session,
    (queue, selector): (String, Option<Selector>),
    wait: Duration,
    render: impl FnOnce(Option<Received>) -> Answer,
) -> Answer {
    let options = ConsumerOptions { selector, ..ConsumerOptions::default() };
    let mut reader = Reader::open(&mut session, queue.clone(), options).await?;
    let Some(delivery) = reader.next(wait).await? else { return render(None) };
    let (link, id) = (reader.link, delivery.id);
    let settle = |outcome| Command::Settle { link, delivery: id, outcome, unit: None, tag: None };
    let answer = match reader.read(delivery, MAX_MESSAGE_BYTES).await {
        Ok(Received { omission: Some(omission), .. }) => Err(omission.failure(&queue)),
        Ok(received) => render(Some(received)).and_then(|answer| session.visit.hold(answer)),
        Err(failure) => Err(failure),
    };
    match answer {
        Ok(_) => session.when_written(settle(Outcome::Accepted)),
        Err(_) => session.send([settle(Outcome::Released)]),
    }
    answer
}

/// Where a browsed message is, and its whole length.
pub struct Spot {
    pub position: Position,
    pub size: u32,
}

/// Shows up to `limit` messages, and fewer once they come to as much as one may have. Only those
/// of up to `longest` bytes have their bodies.
pub async fn browse(
    session: &mut Session,
    (queue, selector): (String, Option<Selector>),
    from: Option<Position>,
    (limit, longest): (u64, usize),
    mut show: impl FnMut(Received, Spot),
) -> Result<(), Failure> {
    let (mut reader, mut bytes) = (Reader::browser(session, queue, selector, from).await?, 0);
    while u64::from(reader.count) < limit
        && bytes < MAX_BODY_BYTES
        && let Some(delivery) = reader.next(Duration::ZERO).await?
    {
        let spot = Spot { position: delivery.position, size: delivery.size };
        let received = reader.read(delivery, longest).await?;
        bytes += received.bytes;
        show(received, spot);
        tokio::task::coop::consume_budget().await;
    }
    Ok(())
}

/// Shows why each message was dead-lettered, if it was, for as long as `show` gives true. Says
/// whether it reached the queue's end.
pub async fn survey(
    session: &mut Session,
    queue: String,
    mut show: impl FnMut(Option<Arc<DeadLetter>>) -> bool,
) -> Result<bool, Refusal> {
    let mut reader = Reader::browser(session, queue, None, None).await?;
    while let Some(delivery) = reader.next(Duration::ZERO).await? {
        reader.session.send([Command::Written { link: reader.link, weight: delivery.weight() }]);
        if !show(delivery.stamps.and_then(|stamps| stamps.dead_letter)) {
            return Ok(false);
        }
        tokio::task::coop::consume_budget().await;
    }
    Ok(true)
}

/// A consumer that asks for one message at a time.
struct Reader<'a> {
    session: &'a mut Session,
    link: LinkId,
    count: u32,
}

impl<'a> Reader<'a> {
    async fn open(
        session: &'a mut Session,
        queue: String,
        options: ConsumerOptions,
    ) -> Result<Self, Refusal> {
        let right = if options.browse { Right::Browse } else { Right::Receive };
        let opening = |link, node| Command::OpenConsumer { link, node, options };
        let link = session.open((Node::Queue(queue), right), opening).await?;
        Ok(Self { session, link, count: 0 })
    }

    async fn browser(
        session: &'a mut Session,
        queue: String,
        selector: Option<Selector>,
        browse_from: Option<Position>,
    ) -> Result<Self, Refusal> {
        let options = ConsumerOptions { browse: true, selector, browse_from, ..Default::default() };
        Self::open(session, queue, options).await
    }

    async fn next(&mut self, wait: Duration) -> Result<Option<Delivery>, Refusal> {
        self.count += 1;
        let (link, limit, deadline) = (self.link, self.count, Instant::now() + wait);
        if !wait.is_zero() {
            self.session.send([Command::Credit { link, limit, drain: false }]);
            while let Some(effect) = self.session.next_by(deadline).await? {
                if let Effect::Deliver { delivery, .. } = effect {
                    return Ok(Some(delivery));
                }
            }
        }
        self.session.send([Command::Credit { link, limit, drain: true }]);
        loop {
            match self.session.next().await? {
                Effect::Deliver { delivery, .. } => return Ok(Some(delivery)),
                Effect::Drained { count, .. } if count == limit => return Ok(None),
                _ => {}
            }
        }
    }

    /// A message of more than `longest` bytes is read only as far as its first chunk.
    async fn read(&mut self, delivery: Delivery, longest: usize) -> Result<Received, Failure> {
        let (link, size) = (self.link, delivery.size as usize);
        let (delivery, mut parts, mut joiner) = first_parts(delivery);
        let (mut unfetched, mut index) = (size - delivery.head.len(), 1);
        let rest = delivery.rest.filter(|_| size <= longest);
        self.session.visit.reserve(if rest.is_some() { size } else { delivery.head.len() })?;
        while let Some(rest) = rest.filter(|_| unfetched > 0) {
            self.session.send([Command::FetchChunk { link, rest, index }]);
            let chunk = loop {
                if let Effect::Chunk { bytes, .. } = self.session.next().await? {
                    break bytes;
                }
            };
            // A message that is being browsed may leave its queue.
            let Some(chunk) = chunk else { break };
            (unfetched, index) = (unfetched.saturating_sub(chunk.len()), index + 1);
            match &mut joiner {
                Some(joiner) => joiner.push(chunk, &mut parts),
                None => parts.push_back(chunk),
            }
        }
        self.session.send([Command::Written { link, weight: delivery.weight() }]);
        let bytes = Vec::from(parts).concat().into();
        Received::decode(&bytes, unfetched == 0, &self.session.visit)
    }
}
