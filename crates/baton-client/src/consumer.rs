//! A queue or subscription that is open for input.

use std::fmt;
use std::sync::Arc;

use baton_amqp::{Attach, ExpiryPolicy, LifetimePolicy, Outcome, SenderSettleMode, Source};
use baton_model::wire::CAPABILITY_EXCLUSIVE;

use crate::get::Get;
use crate::handle::{LinkHandle, Owner};
use crate::state::Mode;
use crate::{Delivery, Result, Wait, filter};

/// How to open a [`Consumer`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ConsumerOptions {
    prefetch: u32,
    exclusive: bool,
    presettled: bool,
    streaming: bool,
    releasing: bool,
    selector: String,
}

impl ConsumerOptions {
    /// No prefetch, shared with other consumers, and every message acknowledged.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets the broker send this many messages ahead of the gets.
    ///
    /// That is much faster, but other consumers cannot have those messages, and one that is given
    /// back comes again only after them. On an ordered queue they are given back with it instead.
    pub fn prefetch(mut self, messages: u32) -> Self {
        self.prefetch = messages.min(i32::MAX.cast_unsigned());
        self
    }

    /// Opens the queue for this consumer alone. Refused with 2042 if another has it open.
    pub fn exclusive(mut self, exclusive: bool) -> Self {
        self.exclusive = exclusive;
        self
    }

    /// Has messages consumed as they are sent: at most once, and without acknowledgements.
    pub fn presettled(mut self, presettled: bool) -> Self {
        self.presettled = presettled;
        self
    }

    /// Allows [`Consumer::get_stream`], and limits what is prefetched to a few MiB. The consumer
    /// has an AMQP session of its own, so the broker must allow a transaction to span sessions.
    pub fn streaming(mut self, streaming: bool) -> Self {
        self.streaming = streaming;
        self
    }

    /// Has whatever is unanswered when it closes go back unchanged, not flagged as redelivered.
    pub fn releasing(mut self, releasing: bool) -> Self {
        self.releasing = releasing;
        self
    }

    /// Takes only messages that match this JMS selector. A mistake in it is refused with 2459.
    pub fn selector(mut self, selector: impl Into<String>) -> Self {
        self.selector = selector.into();
        self
    }
}

/// A queue or subscription that is open for input. Clones share it, and it closes when the last is
/// dropped.
#[derive(Clone)]
pub struct Consumer {
    pub(crate) link: Arc<LinkHandle>,
}

impl Consumer {
    /// Starts to attach. A refusal reaches whoever then waits on the link.
    pub(crate) fn attach(
        owner: &Arc<Owner>,
        mut request: Attach,
        options: &ConsumerOptions,
    ) -> Self {
        let (mode, settle_mode) = match options.presettled {
            true => (Mode::Presettled, SenderSettleMode::Settled),
            false => (Mode::Acknowledged, SenderSettleMode::Unsettled),
        };
        request.snd_settle_mode = settle_mode;
        let source = request.source.get_or_insert_default();
        if options.exclusive {
            source.capabilities.push(CAPABILITY_EXCLUSIVE.into());
        }
        if options.releasing {
            source.default_outcome = Some(Outcome::Released);
        }
        filter::add_selector(source, &options.selector);
        let key = owner.lock().add_receiver(request, mode, options.prefetch, options.streaming);
        Self { link: LinkHandle::new(owner, key) }
    }

    pub(crate) async fn opened(self) -> Result<Self> {
        self.link.opened().await.map(|_| self)
    }

    /// Takes the next message, or gives `None` if none comes within `wait`.
    ///
    /// A waiting get goes on waiting through a reconnection. It is safe to cancel: the consumer
    /// leaves the broker's line, and a message that was on its way goes back to its place, or to
    /// the next get if the consumer prefetches or is presettled.
    pub async fn get(&self, wait: impl Into<Wait>) -> Result<Option<Delivery>> {
        Get::run(&self.link, wait.into(), None).await
    }

    /// Takes the next message, however long that takes.
    pub async fn next(&self) -> Result<Delivery> {
        loop {
            if let Some(delivery) = self.get(Wait::Forever).await? {
                return Ok(delivery);
            }
        }
    }

    /// The queue's address, or the topic. After opening a model queue, that of the queue it made.
    /// A temporary queue or topic has a new one after each reconnection.
    pub fn address(&self) -> String {
        self.link.address()
    }

    /// Closes the consumer and its clones, and waits until its acknowledgements are durable.
    /// Unanswered messages go back to the queue. A durable subscription stays.
    ///
    /// It does not wait out an outage. It fails if acknowledgements may have been lost, as when the
    /// connection is down or the broker has ended the consumer. Those messages may come again.
    pub async fn close(self) -> Result<()> {
        self.link.close().await
    }
}

pub(crate) fn from_queue(queue: &str) -> Attach {
    let outcomes = ["accepted", "rejected", "released", "modified"];
    let outcomes = outcomes.map(|name| format!("amqp:{name}:list").into()).into();
    let capabilities = vec!["queue".into()];
    Attach::receiver("", Source { outcomes, capabilities, ..Source::new(queue) })
}

pub(crate) fn from_temporary_queue() -> Attach {
    from_temporary("temporary-queue")
}

pub(crate) fn from_temporary_topic() -> Attach {
    from_temporary("temporary-topic")
}

fn from_temporary(capability: &str) -> Attach {
    let mut request = from_queue("");
    let source = request.source.get_or_insert_default();
    (source.address, source.dynamic) = (None, true);
    source.expiry_policy = ExpiryPolicy::LinkDetach;
    source.dynamic_node_properties.insert(LifetimePolicy::KEY, LifetimePolicy::OnClose);
    source.capabilities = vec![capability.into()];
    request
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Consumer").field(&self.address()).finish()
    }
}
