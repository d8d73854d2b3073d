//! Messages as their AMQP encoding, for programs that carry them between brokers.

use std::future::poll_fn;

use bytes::Bytes;

use super::Download;
use super::transfer::{Pieces, transfer};
use crate::state::{Assurance, Piece};
use crate::{Confirmation, Destination, Message, Producer, Result, UnitOfWork};

/// What follows the first bytes of an encoded message.
pub trait Continuation {
    /// The next bytes, or `None` after the last.
    fn next(&mut self) -> impl Future<Output = Result<Option<Bytes>>> + Send;
}

struct Continued<C> {
    front: Option<Bytes>,
    rest: C,
}

impl<C: Continuation> Pieces for Continued<C> {
    async fn next(&mut self) -> Result<Piece> {
        let next = match self.front.take() {
            Some(front) => Some(front),
            None => self.rest.next().await?,
        };
        Ok(Piece { is_last: next.is_none(), parts: [next.unwrap_or_default(), Bytes::new()] })
    }
}

#[doc(hidden)]
impl Producer {
    /// [`start_put`](Self::start_put) for an encoded message, which is always confirmed.
    ///
    /// It fails if the broker has ended the link, where any other put would open it again. So it
    /// cannot overtake puts that failed with the link.
    pub async fn start_put_encoded(&self, encoded: Bytes) -> Result<Confirmation> {
        let ((reply, confirmation), key) = (Confirmation::new(), self.link.key);
        let queued = self.with_room(Message::from_encoded(encoded), |state, parts| {
            state.opened(key).transpose()?;
            state.put(key, parts, Assurance::Checked(reply))
        });
        queued.await.map(|()| confirmation)
    }

    /// [`put_stream`](Self::put_stream) for an encoded message.
    pub async fn put_encoded(&self, front: Bytes, rest: impl Continuation) -> Result<()> {
        transfer(self, None, Continued { front: Some(front), rest }).await
    }

    /// The longest encoding that the broker has said it will take.
    pub fn max_message_size(&self) -> Option<u64> {
        self.link.owner.lock().max_message_bytes(self.link.key)
    }
}

#[doc(hidden)]
impl UnitOfWork {
    /// Puts an encoded message without waiting. The confirmation says whether the broker took it
    /// into the unit.
    pub async fn start_put_encoded<'a>(
        &self,
        to: impl Into<Destination<'a>>,
        encoded: Bytes,
    ) -> Result<Confirmation> {
        let (reply, confirmation) = Confirmation::new();
        self.queue_put(to.into(), Message::from_encoded(encoded), Some(reply)).await?;
        Ok(confirmation)
    }
}

#[doc(hidden)]
impl Download {
    /// The first bytes of the message's encoding, and whether there are more. That uses up the body,
    /// which must be unread.
    pub fn begin_encoding(&mut self) -> Result<(Bytes, bool)> {
        let Some(arriving) = &mut self.arriving else {
            let encoded = self.head().clone().encoded();
            return Ok((encoded.encoding().cloned().unwrap_or_default(), false));
        };
        arriving.begin_encoding()?;
        Ok((arriving.front.clone(), arriving.inflow().is_some()))
    }

    /// After [`begin_encoding`](Self::begin_encoding), the next bytes, or `None` after the last.
    pub async fn next_encoding(&mut self) -> Result<Option<Bytes>> {
        let Some(arriving) = &mut self.arriving else { return Ok(None) };
        poll_fn(|context| arriving.poll_encoding(context)).await
    }
}
