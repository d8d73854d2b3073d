//! A queue or topic that is open for output.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use baton_amqp::{Attach, Target};
use bytes::Bytes;
use tokio::sync::oneshot;

use crate::handle::{LinkHandle, Owner};
use crate::state::{Assurance, Reply, State};
use crate::{Error, Message, Result};

/// A queue or topic that is open for output. Clones share it, and it closes when the last is
/// dropped.
///
/// Messages reach the queue in the order of the calls. While the client is reconnecting, new ones
/// wait for it. A persistent put whose confirmation is lost is sent again, and Baton stores it only
/// once. Where that cannot be, the put fails with 2549: no message is ever duplicated.
#[derive(Clone)]
pub struct Producer {
    pub(crate) link: Arc<LinkHandle>,
}

impl Producer {
    /// Starts to attach. A refusal reaches whoever then waits on the link.
    pub(crate) fn attach(owner: &Arc<Owner>, queue: &str) -> Self {
        Self::attach_to(owner, "queue", queue)
    }

    pub(crate) fn attach_to_topic(owner: &Arc<Owner>, topic: &str) -> Self {
        Self::attach_to(owner, "topic", topic)
    }

    /// A link on which each message names its own destination.
    pub(crate) fn attach_to_relay(owner: &Arc<Owner>) -> Self {
        let key = owner.lock().add_sender(Attach::sender("", Target::default()), "");
        Self { link: LinkHandle::new(owner, key) }
    }

    fn attach_to(owner: &Arc<Owner>, kind: &str, address: &str) -> Self {
        let target = Target { capabilities: vec![kind.into()], ..Target::new(address) };
        let key = owner.lock().add_sender(Attach::sender("", target), address);
        Self { link: LinkHandle::new(owner, key) }
    }

    /// Puts a message and waits until the broker has it, durably if it is persistent.
    ///
    /// For a non-persistent message, the queue manager's `npsend_check_mode` may say not to wait.
    /// If this is cancelled, the message may still be put.
    pub async fn put(&self, message: impl Into<Message>) -> Result<()> {
        self.start_put(message).await?.await
    }

    /// [`put`](Self::put), which waits for the broker whatever `npsend_check_mode` says.
    pub async fn put_checked(&self, message: impl Into<Message>) -> Result<()> {
        let (reply, confirmation) = Confirmation::new();
        self.send(message.into(), Assurance::Checked(reply)).await?;
        confirmation.await
    }

    /// Queues a message and returns its confirmation, so that many puts can be under way at once.
    /// It waits only while the broker is too far behind.
    ///
    /// ```no_run
    /// # async fn example(producer: baton_client::Producer) -> baton_client::Result<()> {
    /// let mut confirmations = Vec::new();
    /// for number in 0..1000 {
    ///     confirmations.push(producer.start_put(number.to_string()).await?);
    /// }
    /// for confirmation in confirmations {
    ///     confirmation.await?;
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub async fn start_put(&self, message: impl Into<Message>) -> Result<Confirmation> {
        let (reply, confirmation) = Confirmation::new();
        self.send(message.into(), Assurance::Usual(reply)).await?;
        Ok(confirmation)
    }

    /// Queues a message that the broker will not confirm: it arrives at most once. This waits only
    /// while the broker is too far behind.
    ///
    /// If the broker refuses it, that message and those just behind it are lost, and a later call
    /// or [`close`](Self::close) fails with the refusal.
    pub async fn send_presettled(&self, message: impl Into<Message>) -> Result<()> {
        self.send(message.into(), Assurance::Presettled).await
    }

    /// The queue's address, or the topic. After opening a model queue, that of the queue it made.
    pub fn address(&self) -> String {
        self.link.address()
    }

    /// Waits until the broker has dealt with every queued message, and closes the producer and its
    /// clones.
    pub async fn close(self) -> Result<()> {
        self.link.close().await
    }

    /// Queues a message without regard to room, for a link that carries only a few.
    pub(crate) fn put_now(&self, message: Message) -> Result<Confirmation> {
        let ((reply, confirmation), parts) = (Confirmation::new(), message.into_parts());
        self.link.owner.lock().put(self.link.key, parts, Assurance::Checked(reply))?;
        Ok(confirmation)
    }

    pub(crate) async fn send(&self, message: Message, assurance: Assurance) -> Result<()> {
        self.with_room(message, |state, parts| state.put(self.link.key, parts, assurance)).await
    }

    /// Calls `enqueue` once the link has room.
    pub(crate) async fn with_room(
        &self,
        message: Message,
        enqueue: impl FnOnce(&mut State, [Bytes; 2]) -> Result<()>,
    ) -> Result<()> {
        // A loop of puts must still let the connection's task run.
        tokio::task::coop::consume_budget().await;
        let mut pending = Some((message.into_parts(), enqueue));
        let attempt = |state: &mut State| {
            let (parts, enqueue) = pending.take_if(|_| state.has_room(self.link.key))?;
            Some(enqueue(state, parts))
        };
        self.link.owner.until(attempt).await
    }
}

impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Producer").field(&self.address()).finish()
    }
}

/// The broker's answer to a put or an acknowledgement that is already on its way.
///
/// Dropping it cancels nothing.
#[derive(Debug)]
#[must_use = "only the confirmation tells whether the operation happened"]
pub struct Confirmation(oneshot::Receiver<Result<()>>);

impl Confirmation {
    pub(crate) fn new() -> (Reply, Self) {
        let (reply, answer) = oneshot::channel();
        (reply, Self(answer))
    }

    pub(crate) fn ready(result: Result<()>) -> Self {
        let (reply, confirmation) = Self::new();
        let _ = reply.send(result);
        confirmation
    }

    /// Whether the answer has come, so that awaiting it would not wait.
    pub fn is_ready(&self) -> bool {
        !self.0.is_empty()
    }
}

impl Future for Confirmation {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let lost = |_| Err(Error::client_closed().in_doubt("operation", ""));
        Pin::new(&mut self.0).poll(context).map(|answer| answer.unwrap_or_else(lost))
    }
}
