//! A worker's control queue, on which it hears from operators.
//!
//! A control message's text is a word, and an empty one is a ping. Either is answered with the
//! worker's [`Vitals`] as JSON.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use baton_model::wire::LINK_TOKEN_QUEUE;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::{Client, Consumer, ConsumerOptions, Error, ErrorKind, Message, Producer, ReasonCode};
use crate::{Result, consumer};

/// The word that has workers take no more messages until they hear [`RESUME`].
pub const PAUSE: &str = "pause";
/// The word that ends a pause.
pub const RESUME: &str = "resume";
/// The word that ends workers.
pub const STOP: &str = "stop";

/// What a worker says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Vitals {
    /// How long it has been running.
    pub uptime_ms: u64,
    /// How many messages it has committed.
    pub messages: u64,
    /// Whether it has been told to pause.
    pub paused: bool,
}

/// Listens on the control queue for as long as it lives.
pub struct Control {
    client: Client,
    token_queue: String,
    pub queue: Consumer,
    pub messages: Arc<AtomicU64>,
    listener: JoinHandle<()>,
}

impl Control {
    /// Also returns the words that arrive.
    pub fn start(
        client: &Client,
        token_queue: &str,
    ) -> Result<(Self, mpsc::UnboundedReceiver<String>)> {
        // The broker tells workers apart by their connections.
        if !client.0.token_queues.lock().insert(token_queue.to_owned()) {
            let cause = "this client already has a worker on the token queue";
            let remedy = "Give each worker a client of its own.";
            return Err(Error::invalid(ReasonCode::OBJECT_IN_USE, token_queue, cause, remedy));
        }
        let mut request = consumer::from_temporary_queue();
        request.properties.insert(LINK_TOKEN_QUEUE, token_queue);
        let options = ConsumerOptions::new().presettled(true).prefetch(16);
        let queue = Consumer::attach(client.owner(), request, &options);
        let messages = Arc::<AtomicU64>::default();
        let (words, heard) = mpsc::unbounded_channel();
        // On the connection's runtime, it answers even while the handler blocks the caller's.
        let runtime = client.owner().runtime.get().expect("set before the client connected");
        let listener = runtime.spawn(listen(queue.clone(), messages.clone(), words));
        let (client, token_queue) = (client.clone(), token_queue.to_owned());
        Ok((Self { client, token_queue, queue, messages, listener }, heard))
    }

    /// Stops listening. The answer to any word that was passed on has been queued by then.
    pub async fn stop(mut self) {
        self.listener.abort();
        let _ = (&mut self.listener).await;
        let _ = self.queue.link.close().await;
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        self.listener.abort();
        self.client.0.token_queues.lock().remove(&self.token_queue);
    }
}

async fn listen(queue: Consumer, messages: Arc<AtomicU64>, words: mpsc::UnboundedSender<String>) {
    let started = Instant::now();
    let owner = &queue.link.owner;
    let mut paused = false;
    loop {
        let generation = owner.lock().generation;
        let request = match queue.next().await {
            Ok(request) => request.ack(),
            Err(_) if owner.lock().check_usable().is_err() => return,
            Err(error) => {
                if error.kind() != ErrorKind::Disconnected {
                    tracing::warn!(name: "BTN1109", "the worker has no control queue until it reconnects: {error}");
                }
                owner.until(|state| (state.generation != generation).then_some(())).await;
                continue;
            }
        };
        let word = request.as_text().unwrap_or_default();
        paused = word == PAUSE || (paused && word != RESUME);
        // The word goes first, so that a worker that has answered starts no further message.
        if !word.is_empty() && words.send(word.to_owned()).is_err() {
            return;
        }
        let Some(reply_to) = request.reply_to() else { continue };
        let uptime_ms = started.elapsed().as_millis() as u64;
        let vitals = Vitals { uptime_ms, messages: messages.load(Ordering::Relaxed), paused };
        let json = serde_json::to_string(&vitals).expect("vitals are plain data");
        let reply = (Message::text(json).with_persistence(false))
            .with_correlation_id(request.message_id().cloned().unwrap_or_default());
        // It fails only if the operator has gone.
        let _ = Producer::attach(owner, reply_to).put_now(reply);
    }
}
