//! Puts a stream of messages, and accounts for each.

use baton_client::{Client, Destination, Error, ErrorKind, Message, Producer};
use tokio::sync::mpsc::Receiver;

use crate::failure::{Failure, Outcome};
use crate::output::counted;

pub const BATCH_MESSAGES: usize = 2048;
/// So few go one by one. In a batch, a message that is refused is sent again until it is found, and
/// the queue manager counts each refusal.
const FEW_MESSAGES: usize = 8;
/// A batch that loses its connection this often may be the cause.
pub const MAX_ATTEMPTS: u32 = 3;

/// Puts messages up to the first that is refused, and tells how many.
///
/// Each batch is a unit of work. Plain pipelined puts would let messages pass a refused one, and
/// then no count could tell the user where to go on from.
pub async fn put_in_order(
    client: &Client,
    producer: &Producer,
    mut input: Receiver<Outcome<Message>>,
) -> Outcome<u64> {
    let mut put = 0;
    let mut arrived = Vec::new();
    while input.recv_many(&mut arrived, BATCH_MESSAGES).await > 0 {
        let mut batch = Vec::with_capacity(arrived.len());
        let read = arrived.drain(..).try_for_each(|next| next.map(|message| batch.push(message)));
        let mut rest = &batch[..];
        let mut size = if rest.len() <= FEW_MESSAGES { 1 } else { rest.len() };
        while !rest.is_empty() {
            let (part, after) = rest.split_at(size.min(rest.len()));
            match put_together(client, producer, part).await {
                Ok(()) => (rest, put) = (after, put + part.len() as u64),
                // Halving finds the message that is refused.
                Err(error) if part.len() > 1 && cause(&error).kind() == ErrorKind::Refused => {
                    size = part.len() / 2;
                }
                Err(error) => return Err(account(&error, put, part.len() as u64)),
            }
        }
        read.map_err(|failure| failure.noting(progress(put)))?;
    }
    Ok(put)
}

/// Puts every message or none, and tells how many.
pub async fn put_atomically(
    client: &Client,
    producer: &Producer,
    mut input: Receiver<Outcome<Message>>,
) -> Outcome<u64> {
    let unit = client.begin().await?;
    let mut count = 0;
    while let Some(message) = input.recv().await {
        let message = message.map_err(|failure| failure.noting(progress(0)))?;
        unit.put(producer, message).await.map_err(|error| account(&error, 0, 0))?;
        count += 1;
    }
    unit.commit().await.into_result().map_err(|error| account(&error, 0, count))?;
    Ok(count)
}

/// Sends every message without waiting for any answer, and tells how many.
pub async fn send_reliably(
    client: &Client,
    to: Destination<'_>,
    mut input: Receiver<Outcome<Message>>,
) -> Outcome<u64> {
    let mut count = 0;
    while let Some(message) = input.recv().await {
        client.send_reliable(to, message?).await?;
        count += 1;
    }
    client.close().await?;
    Ok(count)
}

async fn put_together(client: &Client, producer: &Producer, part: &[Message]) -> Result<(), Error> {
    if let [only] = part {
        return producer.put_checked(only).await;
    }
    // A restart forgets that non-persistent messages were committed, so those are not repeated.
    for _ in (1..MAX_ATTEMPTS).filter(|_| part[0].is_persistent()) {
        match commit(client, producer, part).await {
            Err(error) if cause(&error).kind() == ErrorKind::Disconnected => {}
            other => return other,
        }
    }
    commit(client, producer, part).await
}

async fn commit(client: &Client, producer: &Producer, part: &[Message]) -> Result<(), Error> {
    let unit = client.begin().await?;
    for message in part {
        unit.put(producer, message).await?;
    }
    unit.commit().await.into_result()
}

/// A backout is only the consequence of what the user needs to hear.
pub fn cause(error: &Error) -> &Error {
    error.underlying().filter(|_| error.kind() == ErrorKind::BackedOut).unwrap_or(error)
}

pub fn account(error: &Error, put: u64, in_flight: u64) -> Failure {
    let failure = Failure::from(cause(error).clone()).noting(progress(put));
    match error.kind() {
        ErrorKind::OutcomeUnknown => {
            failure.noting(format_args!("Of the next {in_flight}, either all or none were put."))
        }
        _ => failure,
    }
}

pub fn progress(put: u64) -> String {
    format!("Put {} before that.", counted(put, "message"))
}
