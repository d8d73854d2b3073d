//! Units of work.

use std::borrow::Cow;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::sync::oneshot;

use crate::get::Get;
use crate::handle::{LinkHandle, Owner};
use crate::state::{DeliveryRef, Mode, Reply, UnitId};
use crate::{Client, Confirmation, Consumer, Delivery, Error, Message, Producer, ReasonCode};
use crate::{Result, Wait};

/// Where a message goes: a queue's name, or a `&Producer` of the same client.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Destination<'a> {
    /// A queue, which stays open as after [`Client::put`].
    Queue(&'a str),
    /// An open queue or topic.
    Producer(&'a Producer),
    /// A topic.
    Topic(&'a str),
}

/// Where a unit of work gets: a queue's name, or a `&Consumer` of the same client.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Origin<'a> {
    /// A queue, which stays open as after [`Client::get`].
    Queue(&'a str),
    /// An open queue or subscription.
    Consumer(&'a Consumer),
}

macro_rules! conversions {
    ($($source:ty => $target:ident::$variant:ident),* $(,)?) => {$(
        impl<'a> From<&'a $source> for $target<'a> {
            fn from(source: &'a $source) -> Self {
                Self::$variant(source)
            }
        }
    )*};
}

conversions! {
    str => Destination::Queue,
    String => Destination::Queue,
    Producer => Destination::Producer,
    str => Origin::Queue,
    String => Origin::Queue,
    Consumer => Origin::Consumer,
}

/// How a commit ended.
#[derive(Clone, Debug)]
#[must_use = "the unit may have been backed out, or its outcome may be unknown"]
pub enum CommitOutcome {
    /// Every put and get has happened.
    Committed,
    /// None has. The error (2003) says why.
    BackedOut(Error),
    /// Either all have or none (2549): the answer was lost, and the client could not ask. It ended,
    /// reached another broker, or came back after the queue manager's `outcome_retention`.
    Unknown(Error),
}

impl CommitOutcome {
    /// Whether the unit is known to have committed.
    pub fn is_committed(&self) -> bool {
        matches!(self, Self::Committed)
    }

    /// For use with `?`. The error's [`kind`](Error::kind) still tells the two failures apart.
    pub fn into_result(self) -> Result<()> {
        match self {
            Self::Committed => Ok(()),
            Self::BackedOut(error) | Self::Unknown(error) => Err(error),
        }
    }
}

/// A commit that is on its way. Dropping it does not stop the commit.
///
/// If its answer is lost, it waits for as long as the client takes to reconnect and ask.
#[derive(Debug)]
#[must_use = "the unit may have been backed out, or its outcome may be unknown"]
pub struct Commit(oneshot::Receiver<CommitOutcome>);

impl Future for Commit {
    type Output = CommitOutcome;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<CommitOutcome> {
        let lost = |_| CommitOutcome::Unknown(Error::client_closed().in_doubt("commit", ""));
        Pin::new(&mut self.0).poll(context).map(|outcome| outcome.unwrap_or_else(lost))
    }
}

/// Puts and gets, on any queues, that happen all together or not at all.
///
/// Dropping it backs it out. It never spans connections: once its connection is lost, or one of
/// its puts is refused, each further operation fails with 2003.
#[must_use = "a unit of work that is dropped is backed out"]
pub struct UnitOfWork {
    pub(crate) client: Client,
    pub(crate) id: UnitId,
    pub(crate) generation: u64,
    has_ended: bool,
}

/// Counts a call among those that wait for a transaction, until it ends or is cancelled.
struct Beginning<'a>(&'a Owner);

impl Drop for Beginning<'_> {
    fn drop(&mut self) {
        self.0.lock().stop_beginning();
    }
}

impl UnitOfWork {
    pub(crate) async fn begin(client: &Client) -> Result<Self> {
        let owner = client.owner();
        owner.lock().start_beginning();
        let _beginning = Beginning(owner);
        let (id, generation) = owner.until(|state| state.try_begin()).await?;
        Ok(Self { client: client.clone(), id, generation, has_ended: false })
    }

    /// Puts a message without waiting for the broker. If it is refused, the commit fails with that
    /// refusal as its [`underlying`](Error::underlying) error.
    pub async fn put<'a>(
        &self,
        to: impl Into<Destination<'a>>,
        message: impl Into<Message>,
    ) -> Result<()> {
        self.queue_put(to.into(), message.into(), None).await
    }

    /// Puts a message and waits until the broker has checked it, at the cost of a round trip.
    /// After a refusal the unit can only be backed out.
    pub async fn put_checked<'a>(
        &self,
        to: impl Into<Destination<'a>>,
        message: impl Into<Message>,
    ) -> Result<()> {
        let (reply, confirmation) = Confirmation::new();
        self.queue_put(to.into(), message.into(), Some(reply)).await?;
        confirmation.await
    }

    /// Publishes a message as [`put`](Self::put) puts one. It appears, at commit, in the
    /// subscriptions that match now.
    pub async fn publish(&self, topic: &str, message: impl Into<Message>) -> Result<()> {
        self.put(Destination::Topic(topic), message).await
    }

    /// Takes the next message as part of the unit, or gives `None` if none comes within `wait`.
    /// It is as safe to cancel as [`Consumer::get`].
    pub async fn get<'a>(
        &self,
        from: impl Into<Origin<'a>>,
        wait: impl Into<Wait>,
    ) -> Result<Option<Message>> {
        let consumer = match from.into() {
            Origin::Queue(queue) => Cow::Owned(self.client.cached_consumer(queue)),
            Origin::Consumer(consumer) => Cow::Borrowed(consumer),
        };
        let link = &consumer.link;
        self.check_origin(link)?;
        match Get::run(link, wait.into(), Some(self.generation)).await {
            Ok(delivery) => delivery.map(|delivery| self.accept(delivery)).transpose(),
            Err(error) => self.check().and(Err(error)),
        }
    }

    /// Makes a message that was got outside the unit part of it.
    pub fn accept(&self, mut delivery: Delivery) -> Result<Message> {
        self.take_over(&mut delivery).map(|()| delivery.take_message())
    }

    pub(crate) fn take_over(&self, delivery: &mut Delivery) -> Result<()> {
        self.check_own(&delivery.unsettled.as_ref().ok_or_else(presettled)?.0)?;
        let Some((link, unsettled)) = delivery.unsettled.take() else { return Ok(()) };
        self.accept_unsettled(&link, unsettled)
    }

    /// Waits until the unit can no longer commit, and gives the error (2003) that says why: its
    /// connection was lost, one of its operations failed, or the client was closed.
    ///
    /// Race it against slow work that would then be wasted. It is safe to cancel.
    pub async fn lost(&self) -> Error {
        self.client.owner().until(|state| state.check_unit(self.id).err()).await
    }

    /// Sends the commit at once, and returns its outcome to await.
    pub fn commit(mut self) -> Commit {
        self.end(true)
    }

    /// Undoes the puts, and returns the messages that were got to their places with their backout
    /// counts raised. It cannot fail, since losing the connection has the same effect.
    pub async fn backout(self) {
        let _ = self.start_backout().await;
    }

    pub(crate) fn client(&self) -> &Client {
        &self.client
    }

    pub(crate) fn accept_unsettled(&self, link: &LinkHandle, delivery: DeliveryRef) -> Result<()> {
        link.owner.lock().accept_in_unit(self.id, link.key, delivery)
    }

    pub(crate) fn start_backout(mut self) -> Commit {
        self.end(false)
    }

    fn end(&mut self, commits: bool) -> Commit {
        self.has_ended = true;
        Commit(self.client.owner().lock().end_unit(self.id, commits))
    }

    pub(crate) async fn queue_put(
        &self,
        to: Destination<'_>,
        message: Message,
        reply: Option<Reply>,
    ) -> Result<()> {
        let producer = self.producer(to)?;
        let (id, key) = (self.id, producer.link.key);
        producer.with_room(message, |state, parts| state.put_in_unit(id, key, parts, reply)).await
    }

    pub(crate) fn producer<'a>(&self, to: Destination<'a>) -> Result<Cow<'a, Producer>> {
        let producer = match to {
            Destination::Queue(queue) => Cow::Owned(self.client.cached_producer(queue)),
            Destination::Producer(producer) => Cow::Borrowed(producer),
            Destination::Topic(topic) => Cow::Owned(self.client.cached_publisher(topic)),
        };
        self.check_own(&producer.link)?;
        self.check().map(|()| producer)
    }

    pub(crate) fn check_origin(&self, link: &LinkHandle) -> Result<()> {
        self.check_own(link)?;
        self.check()?;
        match link.owner.lock().mode(link.key) {
            Mode::Acknowledged => Ok(()),
            _ => Err(presettled()),
        }
    }

    /// Fails if the unit can no longer commit.
    pub(crate) fn check(&self) -> Result<()> {
        self.client.owner().lock().check_unit(self.id).map(drop)
    }

    fn check_own(&self, link: &LinkHandle) -> Result<()> {
        if Arc::ptr_eq(&link.owner, self.client.owner()) {
            return Ok(());
        }
        let cause = "the handle belongs to another client than the unit of work";
        let remedy = "Open the queue on the client that began the unit.";
        Err(Error::invalid(ReasonCode::HOBJ_ERROR, &link.address(), cause, remedy))
    }
}

fn presettled() -> Error {
    let cause = "a presettled consumer's messages cannot be part of a unit of work";
    Error::invalid(ReasonCode::OPTIONS_ERROR, "", cause, "Open the queue without `presettled`.")
}

impl Drop for UnitOfWork {
    fn drop(&mut self) {
        if !self.has_ended {
            drop(self.end(false));
        }
    }
}

impl fmt::Debug for UnitOfWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("UnitOfWork").field(&self.id).finish()
    }
}
