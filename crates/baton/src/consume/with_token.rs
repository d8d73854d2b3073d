//! Consuming in turns, under the token pattern.

use baton_client::token::{Ending, Event, Work, Worker};
use baton_client::{Client, Wait};
use baton_model::refusal::Printable;

use super::handler::{Handler, log_backout, log_doubt, pause_after};
use super::{Consume, Shutdown};
use crate::failure::Outcome;

pub async fn work(
    options: &Consume,
    token_queue: &str,
    client: &Client,
    handler: &mut Handler,
    shutdown: &Shutdown,
) -> Outcome {
    let mut worker = Worker::new(client, token_queue, &options.queue)
        .streaming(true)
        .pause_after_failure(pause_after)
        .on_event(log);
    if let Some(count) = options.count {
        worker = worker.max_messages(count);
    }
    if let Wait::For(time) = options.wait {
        worker = worker.max_idle(time);
    }
    let handle = async |work: &mut Work| {
        let message = work.take_download().expect("the worker streams");
        Ok(handler.handle(work.unit(), message, Some(work.token_data())).await?)
    };
    if worker.run_until(shutdown.requested(), handle).await?.ending == Ending::Stopped {
        tracing::info!(name: "BTN1125", "stopped by an operator");
    }
    Ok(())
}

fn log(event: Event) {
    match event {
        Event::HandlerFailed(error) => log_backout(&error),
        Event::BackedOut(error) => log_backout(&error),
        Event::CommitUnknown(error) => log_doubt(&error),
        Event::Interrupted(error) => {
            tracing::warn!(name: "BTN1126", "waiting for the queue manager: {error}")
        }
        Event::Paused => tracing::info!(name: "BTN1127", "paused"),
        Event::Resumed => tracing::info!(name: "BTN1128", "resumed"),
        Event::Word(word) => tracing::info!(name: "BTN1129", "control word: {}", Printable(&word)),
        // The client logs a stray message itself.
        _ => {}
    }
}
