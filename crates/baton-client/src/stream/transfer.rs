//! Sending a message piece by piece.

use crate::handle::LinkHandle;
use crate::state::{Piece, State, UploadId};
use crate::{Confirmation, Error, Message, Producer, ReasonCode, Result, UnitOfWork};

/// Where a message's encoding comes from.
pub trait Pieces {
    /// Not called again after the last piece or an error.
    async fn next(&mut self) -> Result<Piece>;
}

/// Dropping it before the last piece aborts the message.
struct Unfinished<'a> {
    link: &'a LinkHandle,
    id: UploadId,
}

impl Unfinished<'_> {
    async fn finish(&self, mut pieces: impl Pieces) -> Result<()> {
        let Self { link, id } = *self;
        loop {
            let abort = |error: &Error| self.abort(|| error.clone());
            let mut piece = pieces.next().await.inspect_err(abort)?;
            link.owner
                .until(|state| state.feed_upload(link.key, id, &mut piece).then_some(()))
                .await;
            if piece.is_last {
                return Ok(());
            }
            // A reader that is always ready must still let the connection's task run.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn abort(&self, cause: impl FnOnce() -> Error) {
        self.link.owner.lock().abort_upload(self.link.key, self.id, cause);
    }
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        let cause = "a put was cancelled before the end of its body";
        self.abort(|| Error::invalid(ReasonCode::BUFFER_ERROR, "", cause, "Put it again."));
    }
}

pub async fn transfer(
    producer: &Producer,
    unit: Option<&UnitOfWork>,
    mut pieces: impl Pieces,
) -> Result<()> {
    let Piece { parts, is_last } = pieces.next().await?;
    if is_last {
        let [head, body] = parts;
        let whole = if body.is_empty() { head } else { [head, body].concat().into() };
        let message = Message::from_encoded(whole);
        return match unit {
            Some(unit) => unit.put_checked(producer, message).await,
            None => producer.put_checked(message).await,
        };
    }
    let (link, unit) = (&*producer.link, unit.map(|unit| unit.id));
    let (reply, mut confirmation) = Confirmation::new();
    let mut first = Some((parts, reply));
    let begin = |state: &mut State| {
        let (parts, reply) = first.take_if(|_| state.has_room(link.key))?;
        Some(state.begin_upload(link.key, unit, parts, reply))
    };
    let unfinished = Unfinished { link, id: link.owner.until(begin).await? };
    tokio::select! {
        biased;
        // A refusal or a lost connection does not wait for a slow reader.
        early = &mut confirmation => return early,
        sent = unfinished.finish(pieces) => sent?,
    }
    confirmation.await
}
