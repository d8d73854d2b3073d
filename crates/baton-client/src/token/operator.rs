//! What operators do with a token queue and its workers.

use std::time::Duration;

use serde::Serialize;
use tokio::time::timeout;

use super::{TokenStatus, TokenWorker, Vitals, format, stray};
use crate::{Client, Consumer, ConsumerOptions, Error, Message, Producer, ReasonCode, Result};
use crate::{Value, Wait};

/// One worker, and what came of a [`ping`] or a [`send`] to it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Response {
    /// The worker, as the broker saw it just before.
    #[serde(flatten)]
    pub worker: TokenWorker,
    /// What it said.
    #[serde(flatten)]
    pub answer: Answer,
}

/// Whether a worker was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "answer", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// It has the word or the ping.
    Reached(Vitals),
    /// It did not answer in time. It may still act on the word.
    Silent,
    /// It has no control queue, as is usual for a worker written by hand.
    NoControlAddress,
}

/// Makes `queue` a token queue that holds exactly `count` tokens, each carrying `data`.
///
/// It is created if it is missing. Refused with 2042 while a worker has it open or holds a token,
/// and with 2046 if it is an ordinary queue with ordinary messages. Strays are set aside.
pub async fn init(client: &Client, queue: &str, count: u32, data: &str) -> Result<()> {
    if count == 0 {
        let (cause, remedy) = ("with no token no worker can run", "Ask for at least one.");
        return Err(Error::invalid(ReasonCode::OPTIONS_ERROR, queue, cause, remedy));
    }
    let admin = client.admin();
    match admin.queue_create(queue, [("token", "true")]).await {
        Err(error) if error.reason_code() != ReasonCode::OBJECT_ALREADY_EXISTS => {
            return Err(error);
        }
        _ => client.close_queue(queue).await?,
    }
    let options = ConsumerOptions::new().exclusive(true);
    let contents = client.consumer_with(queue, options).await?;
    let mut browser = client.browse(queue).await?;
    while let Some(message) = browser.next().await? {
        if format::data_of(&message).is_none() {
            stray::require_token_queue(client, queue).await?;
            break;
        }
    }
    drop(browser);
    admin.queue_alter(queue, [("token", "true")]).await?;

    let tokens = client.producer(queue).await?;
    let unit = client.begin().await?;
    while let Some(message) = unit.get(&contents, Wait::No).await? {
        if format::data_of(&message).is_none() {
            stray::set_aside(client, &unit, queue, &message).await?;
        }
    }
    let token = format::message(data).encoded();
    for _ in 0..count {
        unit.put(&tokens, &token).await?;
    }
    unit.commit().await.into_result()?;
    tokens.close().await?;
    contents.close().await
}

/// How many tokens there are, who holds them and who waits.
pub async fn status(client: &Client, queue: &str) -> Result<TokenStatus> {
    client.admin().token_status(queue).await
}

/// Asks every worker for its [`Vitals`], and waits at most `wait` for the answers.
pub async fn ping(client: &Client, queue: &str, wait: Duration) -> Result<Vec<Response>> {
    call_workers(client, queue, "", wait).await
}

/// Sends a word to every worker, and waits at most `wait` for each to say that it has it.
///
/// Workers act on [`PAUSE`](super::PAUSE), [`RESUME`](super::RESUME) and [`STOP`](super::STOP), and
/// hand any other word to their application. One that is handling a message finishes it first.
pub async fn send(
    client: &Client,
    queue: &str,
    word: &str,
    wait: Duration,
) -> Result<Vec<Response>> {
    if word.is_empty() {
        let remedy = "Send pause, resume, stop or a word of the application's.";
        return Err(Error::invalid(ReasonCode::OPTIONS_ERROR, queue, "the word is empty", remedy));
    }
    call_workers(client, queue, word, wait).await
}

async fn call_workers(
    client: &Client,
    queue: &str,
    text: &str,
    wait: Duration,
) -> Result<Vec<Response>> {
    let options = ConsumerOptions::new().presettled(true).prefetch(64);
    let replies = client.temporary_queue_with(options).await?;
    let request = Message::text(text).with_persistence(false).with_reply_to(replies.address());
    let mut responses = Vec::new();
    let mut puts = Vec::new();
    for worker in status(client, queue).await?.workers {
        let mut answer = Answer::NoControlAddress;
        if let Some(address) = &worker.control_address {
            let request = request.clone().with_message_id(worker.connection);
            puts.push(Producer::attach(client.owner(), address).put_now(request)?);
            answer = Answer::Silent;
        }
        responses.push(Response { worker, answer });
    }
    let mut expected = 0;
    for put in puts {
        match put.await {
            Ok(()) => expected += 1,
            // That worker has just gone, and its control queue with it.
            Err(error) if is_missing(&error) => {}
            Err(error) => return Err(error),
        }
    }
    timeout(wait, gather(&replies, &mut responses, expected)).await.unwrap_or(Ok(()))?;
    Ok(responses)
}

async fn gather(replies: &Consumer, responses: &mut [Response], mut expected: usize) -> Result<()> {
    while expected > 0 {
        let reply = replies.next().await?.ack();
        let from = reply.correlation_id().and_then(Value::as_u64);
        let response = responses.iter_mut().find(|known| Some(known.worker.connection) == from);
        if let Some(response) = response.filter(|response| response.answer == Answer::Silent)
            && let Ok(vitals) = serde_json::from_slice(reply.as_bytes().unwrap_or_default())
        {
            response.answer = Answer::Reached(vitals);
            expected -= 1;
        }
    }
    Ok(())
}

fn is_missing(error: &Error) -> bool {
    use ReasonCode as Code;
    matches!(
        error.reason_code(),
        Code::UNKNOWN_OBJECT_NAME | Code::Q_DELETED | Code::OBJECT_NAME_ERROR
    )
}
