//! Moving messages from one queue to another.

use baton_amqp::Outcome;
use baton_model::limits::MAX_UNIT_MESSAGES;
use baton_model::wire;

use crate::get::Get;
use crate::state::DeliveryRef;
use crate::{Client, Consumer, ConsumerOptions, Error, Producer, ReasonCode, Refusal, Result};
use crate::{UnitOfWork, Wait, consumer};

/// Each message is a get and a put.
const MAX_MOVED: usize = MAX_UNIT_MESSAGES / 2;
const PREFETCH: u32 = 128;

/// Which messages to move.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MoveOptions {
    selector: String,
    limit: Option<u64>,
}

impl MoveOptions {
    /// Every message that can be got.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only those that match this JMS selector.
    pub fn selector(self, selector: impl Into<String>) -> Self {
        Self { selector: selector.into(), ..self }
    }

    /// Only the first so many.
    pub fn limit(self, messages: u64) -> Self {
        Self { limit: Some(messages), ..self }
    }
}

impl Client {
    /// Moves messages in order, in one unit of work, and tells how many. More than 50,000 are
    /// refused (2024). They lose their [duplicate ids](crate::Message::with_dedup_id).
    ///
    /// If a put is refused, that refusal is the error, and no message has its backout count raised.
    pub async fn move_messages(&self, from: &str, to: &str, options: MoveOptions) -> Result<u64> {
        let mut request = consumer::from_queue(from);
        // Closing the consumer then gives back, unchanged, whatever was not moved.
        request.source.get_or_insert_default().default_outcome = Some(Outcome::Released);
        let reading = ConsumerOptions::new().selector(options.selector).prefetch(PREFETCH);
        let source = Consumer::attach(self.owner(), request, &reading).opened().await?;
        let target = self.producer(to).await?;
        let unit = self.begin().await?;
        let copied = put_copies(&unit, &source, &target, options.limit).await;
        let originals = copied.map_err(|error| error.underlying().cloned().unwrap_or(error))?;
        // They join the unit last, since a backout would count against each of them.
        for original in &originals {
            unit.accept_unsettled(&source.link, *original)?;
        }
        unit.commit().await.into_result()?;
        Ok(originals.len() as u64)
    }
}

/// Gives the originals, still unanswered, once the broker has checked every copy.
async fn put_copies(
    unit: &UnitOfWork,
    source: &Consumer,
    target: &Producer,
    limit: Option<u64>,
) -> Result<Vec<DeliveryRef>> {
    let (mut originals, mut latest) = (Vec::new(), None);
    while limit != Some(originals.len() as u64)
        && let Some(mut delivery) = Get::run(&source.link, Wait::No, Some(unit.generation)).await?
    {
        originals.extend(delivery.unsettled.take().map(|(_, original)| original));
        if originals.len() > MAX_MOVED {
            return Err(too_many(&source.address()));
        }
        // A queue that has seen the id would drop the copy, as one that a dead letter came from has.
        let copy = delivery.take_message().without_property(wire::DEDUP_ID);
        if let Some(earlier) = latest.replace(copy) {
            unit.put(target, earlier).await?;
        }
    }
    // Answers come in order, so the last one vouches for the rest.
    if let Some(last) = latest {
        unit.put_checked(target, last).await?;
    }
    unit.check().map(|()| originals)
}

fn too_many(queue: &str) -> Error {
    let cause = format!("one unit of work can move at most {MAX_MOVED} messages");
    Refusal::new(ReasonCode::SYNCPOINT_LIMIT_REACHED, queue, cause)
        .with_remedy("Move them in parts, by count or by selector.")
        .into()
}
