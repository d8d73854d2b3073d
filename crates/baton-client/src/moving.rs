//! Moving messages from one queue to another.

use std::fmt;
use std::sync::Arc;

use baton_model::limits::MAX_UNIT_MESSAGES;
use baton_model::wire;

use crate::get::Get;
use crate::state::DeliveryRef;
use crate::{Client, Consumer, ConsumerOptions, Error, Producer, ReasonCode, Refusal, Result};
use crate::{Download, UnitOfWork, Wait, consumer};

/// Each message is a get and a put.
const MAX_MOVED: usize = MAX_UNIT_MESSAGES / 2;
const PREFETCH: u32 = 128;

/// Which messages to move.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MoveOptions {
    selector: String,
    limit: Option<u64>,
    observer: Option<Observer>,
}

#[derive(Clone)]
struct Observer(Arc<dyn Fn(u64, Option<u64>) + Send + Sync>);

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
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

    /// While a long message is copied, has `observer` told how many of its bytes are done, and its
    /// [expected length](Download::expected_length).
    pub fn on_progress(self, observer: impl Fn(u64, Option<u64>) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Observer(Arc::new(observer))), ..self }
    }
}

impl Client {
    /// Moves messages in order, in one unit of work, and tells how many. More than 50,000 are
    /// refused (2024). They lose their [duplicate ids](crate::Message::with_dedup_id). Long ones
    /// are streamed.
    ///
    /// If a put is refused, that refusal is the error, and no message has its backout count raised.
    pub async fn move_messages(&self, from: &str, to: &str, options: MoveOptions) -> Result<u64> {
        let request = consumer::from_queue(from);
        let reading =
            ConsumerOptions::new().selector(&options.selector).prefetch(PREFETCH).streaming(true);
        let reading = reading.releasing(true);
        let source = Consumer::attach(self.owner(), request, &reading).opened().await?;
        let target = self.producer(to).await?;
        let unit = self.begin().await?;
        let copied = put_copies(&unit, &source, &target, &options).await;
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
    options: &MoveOptions,
) -> Result<Vec<DeliveryRef>> {
    let (mut originals, mut latest) = (Vec::new(), None);
    while options.limit != Some(originals.len() as u64)
        && let Some(mut delivery) =
            Get::run_for_front(&source.link, Wait::No, Some(unit.generation)).await?
    {
        originals.extend(delivery.unsettled.take().map(|(_, original)| original));
        if originals.len() > MAX_MOVED {
            return Err(too_many(&source.address()));
        }
        // A queue that has seen the id would drop the copy, as one that a dead letter came from has.
        let unwanted = wire::DEDUP_ID;
        if delivery.remainder.is_some() {
            if let Some(earlier) = latest.take() {
                unit.put(target, earlier).await?;
            }
            let mut download = Download::new(delivery);
            if let Some(Observer(observer)) = options.observer.clone() {
                let length = download.expected_length();
                download.on_progress(move |done| observer(done, length));
            }
            unit.forward_without(target.into(), &mut download, Some(unwanted)).await?;
            continue;
        }
        let copy = delivery.take_message().without_property(unwanted);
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
