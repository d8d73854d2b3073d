//! A worker's settings, and what it shows its application.

use std::fmt;
use std::pin::pin;
use std::time::Duration;

use super::attention::Attention;
use super::control::Control;
use super::shift::Shift;
use crate::{Client, Download, Error, Message, Result, UnitOfWork};

/// Why a handler wants its unit of work backed out.
pub type HandlerError = Box<dyn std::error::Error + Send + Sync>;

pub(super) type Observer = Box<dyn FnMut(Event) + Send>;
pub(super) type FailurePause = Box<dyn FnMut(u32) -> Duration + Send>;

/// Something that a worker tells its application, always between messages.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// It has its queues open, and operators can reach it.
    Started,
    /// A message was handled and its unit committed.
    Committed,
    /// The handler failed, so its unit was backed out.
    HandlerFailed(HandlerError),
    /// The handler succeeded but its unit was backed out. The message will be delivered again.
    BackedOut(Error),
    /// The answer to a commit was lost, and the worker ended or could not ask. The message comes
    /// again only if the unit did not commit.
    CommitUnknown(Error),
    /// The broker is stopping or the connection was lost. The worker goes on when it is back.
    Interrupted(Error),
    /// This was on the token queue but is no token, and is now on the dead-letter queue.
    Stray(Message),
    /// It has handed on any token, and takes no more until it is resumed.
    Paused,
    /// It takes messages again.
    Resumed,
    /// An operator sent a word other than `pause`, `resume` and `stop`.
    Word(String),
}

/// Why a worker ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// An operator sent `stop`.
    Stopped,
    /// The caller's shutdown signal came.
    Shutdown,
    /// It committed [`max_messages`](Worker::max_messages).
    MessageLimit,
    /// It had no message for [`max_idle`](Worker::max_idle).
    IdleLimit,
}

/// What a worker did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Why it ended.
    pub ending: Ending,
    /// Messages that it committed.
    pub committed: u64,
    /// Messages that it handled and that were backed out.
    pub backed_out: u64,
    /// Messages whose commit has an unknown outcome.
    pub unknown: u64,
}

/// One message for a handler, with the unit of work that holds it and the token.
#[derive(Debug)]
pub struct Work {
    pub(super) message: Message,
    pub(super) download: Option<Download>,
    pub(super) unit: UnitOfWork,
    pub(super) token: Message,
}

impl Work {
    /// The application message. On a [streaming](Worker::streaming) worker, a long one lacks its
    /// body.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// On a [streaming](Worker::streaming) worker, the first call gives the message with its body
    /// to read. Drop that before the handler returns, unless it is read to its end.
    pub fn take_download(&mut self) -> Option<Download> {
        self.download.take()
    }

    /// The unit of work, for puts and gets that are to commit with the message.
    pub fn unit(&self) -> &UnitOfWork {
        &self.unit
    }

    /// The application data that the token carries.
    pub fn token_data(&self) -> &str {
        super::data_of(&self.token).unwrap_or_default()
    }

    /// Changes what the token carries to its next holder, if the unit commits.
    pub fn set_token_data(&mut self, data: &str) {
        self.token = self.token.clone().with_body(super::message(data).body().clone());
    }
}

/// Handles a queue's messages, each while holding a token. It survives restarts of the broker.
///
/// Give each worker a [`Client`] of its own.
#[must_use]
pub struct Worker {
    client: Client,
    token_queue: String,
    queue: String,
    max_messages: Option<u64>,
    max_idle: Option<Duration>,
    streaming: bool,
    failure_pause: FailurePause,
    observer: Observer,
}

impl Worker {
    /// A worker that takes its tokens from `token_queue` and its messages from `queue`.
    pub fn new(client: &Client, token_queue: &str, queue: &str) -> Self {
        Self {
            client: client.clone(),
            token_queue: token_queue.to_owned(),
            queue: queue.to_owned(),
            max_messages: None,
            max_idle: None,
            streaming: false,
            failure_pause: Box::new(|_| Duration::ZERO),
            observer: Box::new(drop),
        }
    }

    /// Ends the worker once it has committed this many messages.
    pub fn max_messages(mut self, count: u64) -> Self {
        self.max_messages = Some(count);
        self
    }

    /// Ends the worker once it has waited this long for a token and a message, unless paused.
    pub fn max_idle(mut self, time: Duration) -> Self {
        self.max_idle = Some(time);
        self
    }

    /// Keeps long bodies out of memory: the handler reads them from [`Work::take_download`].
    pub fn streaming(mut self, streaming: bool) -> Self {
        self.streaming = streaming;
        self
    }

    /// Pauses after each failure of the handler, so that a poison message does not spin. `pause`
    /// is given the number of failures since the handler last succeeded, starting at 1.
    ///
    /// The worker backs out first and asks for no token meanwhile, so other workers go on. It still
    /// hears operators and its shutdown signal. The time does not count towards `max_idle`.
    pub fn pause_after_failure(
        mut self,
        pause: impl FnMut(u32) -> Duration + Send + 'static,
    ) -> Self {
        self.failure_pause = Box::new(pause);
        self
    }

    /// Has `observer` called with each [`Event`].
    pub fn on_event(mut self, observer: impl FnMut(Event) + Send + 'static) -> Self {
        self.observer = Box::new(observer);
        self
    }

    /// Calls `handler` for each message: `Ok` commits its unit of work and `Err` backs it out.
    ///
    /// It fails on what waiting cannot mend, such as a missing queue or a client that has ended.
    pub async fn run(
        self,
        handler: impl AsyncFnMut(&mut Work) -> Result<(), HandlerError>,
    ) -> Result<Summary> {
        self.run_until(std::future::pending::<()>(), handler).await
    }

    /// Like [`run`](Self::run), but also ends once `shutdown` completes, after finishing any
    /// message in hand. Prefer that to dropping the future.
    pub async fn run_until(
        self,
        shutdown: impl Future + Send,
        handler: impl AsyncFnMut(&mut Work) -> Result<(), HandlerError>,
    ) -> Result<Summary> {
        let Self {
            client,
            token_queue,
            queue,
            max_messages,
            max_idle,
            streaming,
            failure_pause,
            observer,
        } = self;
        if token_queue == queue {
            let (cause, remedy) = ("it cannot hold both tokens and messages", "Name two queues.");
            return Err(Error::invalid(crate::ReasonCode::OPTIONS_ERROR, &queue, cause, remedy));
        }
        let shutdown = pin!(async { drop(shutdown.await) });
        let (control, words) = Control::start(&client, &token_queue)?;
        let attention = Attention::new(words, shutdown, max_idle, observer);
        Shift::new(client, &token_queue, &queue, streaming, control, attention, failure_pause)
            .run(max_messages, handler)
            .await
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("token_queue", &self.token_queue)
            .field("queue", &self.queue)
            .finish_non_exhaustive()
    }
}
