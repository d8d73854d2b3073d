//! A received message whose body is still to be read.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use super::Observer;
use super::arriving::Arriving;
use crate::state::Inflow;
use crate::{Body, Confirmation, Delivery, Error, Message, ReasonCode, Result, Value};

/// What a [`Download`]'s body holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyKind {
    /// Bytes, or nothing.
    Bytes,
    /// A string, which is read as its UTF-8.
    Text,
    /// Any other AMQP value, such as a JMS map. It can be forwarded or taken whole, but not read.
    Other,
}

/// A received message whose body is read as it arrives, as an [`AsyncRead`] or by
/// [`chunk`](Self::chunk). The broker sends only a few MiB ahead of the reader.
///
/// Only a whole body ever ends: one that breaks off gives an error, now and on every later read.
///
/// It is answered as a [`Delivery`] is, at any point, and dropping it is the same as
/// [`fail`](Self::fail). In a unit of work, answering or dropping it only stops the reading.
///
/// ```no_run
/// # use baton_client::{Client, Wait};
/// # async fn example(client: Client, mut file: Vec<u8>) -> baton_client::Result<()> {
/// if let Some(mut scan) = client.get_stream("SCANS", Wait::No).await? {
///     println!("page {:?}", scan.head().property("page"));
///     scan.write_to(&mut file).await?;
///     scan.ack();
/// }
/// # Ok(())
/// # }
/// ```
#[must_use = "a download that is dropped goes back to its queue; call `ack` to consume it"]
pub struct Download {
    pub(crate) delivery: Delivery,
    /// Absent if the delivery has the whole message.
    pub(super) arriving: Option<Box<Arriving>>,
    /// The encoding so far, of a message that is being taken whole.
    gathered: Vec<u8>,
    /// What an `AsyncRead` had no room for.
    leftover: Bytes,
    done: u64,
    observer: Option<Observer<'static>>,
}

impl Download {
    pub(crate) fn new(mut delivery: Delivery) -> Self {
        let arriving = Arriving::split_from(&mut delivery);
        let (gathered, leftover, done, observer) = Default::default();
        Self { delivery, arriving, gathered, leftover, done, observer }
    }

    /// The message's header, ids and properties. It has the body only if it is
    /// [`whole`](Self::whole).
    pub fn head(&self) -> &Message {
        self.delivery.message()
    }

    /// The message with its body, if that is short enough to have come at once: about 512 KiB.
    pub fn whole(&self) -> Option<&Message> {
        self.arriving.is_none().then(|| self.head())
    }

    /// What the body holds.
    pub fn kind(&self) -> BodyKind {
        match (&self.arriving, self.head().body()) {
            (Some(arriving), _) => match arriving.preamble {
                Some(preamble) if preamble.is_text => BodyKind::Text,
                Some(_) => BodyKind::Bytes,
                None => BodyKind::Other,
            },
            (None, Body::Value(Value::String(_))) => BodyKind::Text,
            (None, Body::None | Body::Data(_) | Body::Value(Value::Null | Value::Binary(_))) => {
                BodyKind::Bytes
            }
            (None, _) => BodyKind::Other,
        }
    }

    /// The length of a body of bytes or text. A long body is longer still if another kind of
    /// client put it as several data sections, since only the first is known.
    pub fn expected_length(&self) -> Option<u64> {
        let length = match (&self.arriving, self.head().body()) {
            (Some(arriving), _) => arriving.preamble?.length as usize,
            (None, Body::Data(parts)) => parts.iter().map(Bytes::len).sum(),
            (None, _) => self.head().as_bytes()?.len(),
        };
        Some(length as u64)
    }

    /// Has `observer` told how many bytes have been read or forwarded so far.
    pub fn on_progress(&mut self, observer: impl FnMut(u64) + Send + Sync + 'static) {
        self.observer = Some(Box::new(observer));
    }

    /// The next bytes of the body, or `None` at its end. It is safe to cancel.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        poll_fn(|context| self.poll_chunk(context)).await
    }

    /// Writes the rest of the body, flushes the writer, and tells how many bytes that was.
    pub async fn write_to(
        &mut self,
        writer: &mut (impl AsyncWrite + Unpin + ?Sized),
    ) -> Result<u64> {
        let failed = |error| Error::from_io("written", error);
        let mut written = 0;
        while let Some(chunk) = self.chunk().await? {
            writer.write_all(&chunk).await.map_err(failed)?;
            written += chunk.len() as u64;
        }
        writer.flush().await.map_err(failed).map(|()| written)
    }

    /// Takes the whole message into memory. Its body must be unread.
    pub async fn into_delivery(mut self) -> Result<Delivery> {
        self.gather().await.map(|()| self.delivery)
    }

    /// See [`Delivery::ack`].
    pub fn ack(self) {
        self.delivery.ack();
    }

    /// See [`Delivery::ack_confirmed`].
    pub fn ack_confirmed(self) -> Confirmation {
        self.delivery.ack_confirmed()
    }

    /// See [`Delivery::release`].
    pub fn release(self) {
        self.delivery.release();
    }

    /// See [`Delivery::fail`].
    pub fn fail(self) {}

    /// See [`Delivery::reject`].
    pub fn reject(self, reason: impl Into<String>) {
        self.delivery.reject(reason);
    }

    /// Takes the whole message into memory, where [`whole`](Self::whole) then finds it. Its body
    /// must be unread. It is safe to cancel.
    pub async fn gather(&mut self) -> Result<()> {
        let Some(arriving) = &mut self.arriving else { return Ok(()) };
        if self.gathered.is_empty() {
            arriving.begin_encoding()?;
            self.gathered.extend_from_slice(&arriving.front);
        }
        while let Some(more) = poll_fn(|context| arriving.poll_encoding(context)).await? {
            self.gathered.extend_from_slice(&more);
        }
        self.delivery.message = Message::from_encoded(std::mem::take(&mut self.gathered).into());
        (self.arriving, self.leftover, self.done) = (None, Bytes::new(), 0);
        Ok(())
    }

    /// Frees the message's memory and stops reading it, so that many can be held unanswered.
    #[doc(hidden)]
    pub fn forget_contents(&mut self) {
        self.delivery.take_message();
        (self.arriving, self.gathered, self.leftover) = Default::default();
    }

    pub(super) fn inflow(&self) -> Option<Inflow> {
        self.arriving.as_ref()?.inflow()
    }

    pub(super) fn count(&mut self, bytes: usize) {
        self.done += bytes as u64;
        self.observer.iter_mut().for_each(|observer| observer(self.done));
    }

    fn poll_chunk(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        if !self.leftover.is_empty() {
            return Poll::Ready(Ok(Some(std::mem::take(&mut self.leftover))));
        }
        let chunk = match &mut self.arriving {
            Some(arriving) => ready!(arriving.poll_body(context))?,
            None if self.done > 0 => None,
            None => Some(contents(self.head())?).filter(|body| !body.is_empty()),
        };
        chunk.iter().for_each(|chunk| self.count(chunk.len()));
        Poll::Ready(Ok(chunk))
    }
}

fn contents(message: &Message) -> Result<Bytes> {
    match message.body() {
        Body::Data(parts) if parts.len() == 1 => Ok(parts[0].clone()),
        Body::Data(parts) => Ok(parts.concat().into()),
        _ => message.as_bytes().map(Bytes::copy_from_slice).ok_or_else(|| {
            let cause = "the body is neither bytes nor text";
            Error::invalid(ReasonCode::FORMAT_ERROR, "", cause, "Take it whole, or forward it.")
        }),
    }
}

/// Waits for the rest of a message. If that is cancelled, the message goes back unchanged.
pub async fn gather(front: Delivery) -> Result<Delivery> {
    struct Unseen(Option<Download>);

    impl Drop for Unseen {
        fn drop(&mut self) {
            self.0.take().into_iter().for_each(Download::release);
        }
    }

    let mut unseen = Unseen(None);
    unseen.0.insert(Download::new(front)).gather().await?;
    Ok(unseen.0.take().expect("it was put there above").delivery)
}

/// A failure is an [`io::Error`] that wraps this library's [`Error`].
impl AsyncRead for Download {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Some(mut chunk) = ready!(self.poll_chunk(context)).map_err(io::Error::other)? {
            buffer.put_slice(&chunk.split_to(chunk.len().min(buffer.remaining())));
            self.leftover = chunk;
        }
        Poll::Ready(Ok(()))
    }
}

impl fmt::Debug for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Download").field(self.head()).finish()
    }
}
