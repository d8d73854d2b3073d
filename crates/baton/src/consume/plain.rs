//! Consuming without a token.

use std::time::Duration;

use baton_client::{Client, CommitOutcome, ConsumerOptions};

use super::handler::{Handler, log_backout, log_doubt, pause_after};
use super::{Consume, Shutdown, persist};
use crate::failure::Outcome;

pub async fn work(
    options: &Consume,
    client: &Client,
    handler: &mut Handler,
    shutdown: &Shutdown,
) -> Outcome {
    let reading = ConsumerOptions::new().streaming(true).selector(options.selection.text());
    let opening =
        persist(client, async || client.consumer_with(&options.queue, reading.clone()).await);
    let Some(consumer) = shutdown.or(opening).await.transpose()? else { return Ok(()) };
    let mut committed = 0;
    let mut failures_in_a_row = 0_u32;
    while options.count != Some(committed) {
        let next = persist(client, async || {
            let unit = client.begin().await?;
            Ok(unit.get_stream(&consumer, options.wait).await?.map(|message| (unit, message)))
        });
        let Some((unit, message)) = shutdown.or(next).await.transpose()?.flatten() else { break };
        if let Err(failure) = handler.handle(&unit, message, None).await {
            unit.backout().await;
            log_backout(&failure);
            failures_in_a_row = failures_in_a_row.saturating_add(1);
            let pause = pause_after(failures_in_a_row);
            if !pause.is_zero() {
                shutdown.or(tokio::time::sleep(pause)).await;
            }
            continue;
        }
        failures_in_a_row = 0;
        let outcome = tokio::select! {
            biased;
            outcome = unit.commit() => outcome,
            () = ending_in_outage(client, shutdown) => {
                log_doubt(&"the worker ended before it could ask");
                break;
            }
        };
        match outcome {
            CommitOutcome::Committed => committed += 1,
            CommitOutcome::BackedOut(error) => log_backout(&error),
            CommitOutcome::Unknown(error) => log_doubt(&error),
        }
    }
    Ok(())
}

/// A worker that is told to end does not wait out an outage to learn how a commit went.
async fn ending_in_outage(client: &Client, shutdown: &Shutdown) {
    shutdown.requested().await;
    while client.is_connected() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
