//! Messages on a token queue that are not tokens.

use baton_model::wire::{DEAD_LETTER_QUEUE, DLQ_DETAIL, DLQ_REASON, DLQ_SOURCE};

use super::MARKER;
use crate::{Client, Message, Producer, ReasonCode, Refusal, Result, UnitOfWork};

/// Puts a stray, which `unit` has got from `queue`, on the dead-letter queue.
pub async fn set_aside(
    client: &Client,
    unit: &UnitOfWork,
    queue: &str,
    stray: &Message,
) -> Result<()> {
    let detail = format!("it was on a token queue, but its first line is not {MARKER}");
    let dead_letter = (stray.clone().without_expiry())
        .with_property(DLQ_REASON, ReasonCode::FORMAT_ERROR.to_string())
        .with_property(DLQ_SOURCE, queue)
        .with_property(DLQ_DETAIL, detail);
    let dead_letters = Producer::attach(client.owner(), DEAD_LETTER_QUEUE);
    unit.put_checked(&dead_letters, dead_letter).await?;
    tracing::warn!(name: "BTN1110", "a message on {queue} is not a token, and goes to {DEAD_LETTER_QUEUE}");
    Ok(())
}

/// A queue with ordinary messages was probably named by mistake, and must be left as it is.
pub async fn require_token_queue(client: &Client, queue: &str) -> Result<()> {
    if client.admin().queue_show(queue).await?.attributes.token {
        return Ok(());
    }
    let cause = "it is not a token queue, and holds a message that is not a token";
    let remedy = "Check the name. To use this queue for tokens, purge it first.";
    Err(Refusal::new(ReasonCode::OPTIONS_ERROR, queue, cause).with_remedy(remedy).into())
}
