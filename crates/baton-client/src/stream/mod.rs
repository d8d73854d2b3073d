//! Messages whose bodies are never all in memory.

mod arriving;
mod decoder;
mod download;
mod encoder;
mod forwarding;
mod relaying;
mod remainder;
mod transfer;
mod upload;

use std::borrow::Cow;

pub use download::{BodyKind, Download, gather};
pub use relaying::Continuation;
pub use remainder::Remainder;
pub use upload::Upload;

use crate::get::Get;
use crate::{Client, Consumer, Destination, Error, Origin, Producer, ReasonCode, Result};
use crate::{UnitOfWork, Wait};
use encoder::Encoder;
use forwarding::Forwarding;
use transfer::transfer;

/// Told how many bytes of a body are done.
type Observer<'a> = Box<dyn FnMut(u64) + Send + Sync + 'a>;

impl Producer {
    /// Puts a message while its body is read, and waits until the broker has it. Later messages of
    /// this producer wait behind it.
    ///
    /// If the reader fails, the connection is lost or this is cancelled before the body's end,
    /// nothing is put. The body is not kept to be sent again, so a lost confirmation gives 2549;
    /// [in a unit of work](UnitOfWork::put_stream) the client finds out the outcome.
    pub async fn put_stream(&self, upload: Upload<'_>) -> Result<()> {
        transfer(self, None, Encoder::new(upload)?).await
    }

    /// Puts a received message unchanged, whatever its body, as [`put_stream`](Self::put_stream)
    /// would. That uses up the body, which must be unread, and leaves the download to be answered.
    pub async fn forward(&self, download: &mut Download) -> Result<()> {
        transfer(self, None, Forwarding::new(download, None)?).await
    }
}

impl Consumer {
    /// Takes the next message as [`get`](Self::get) does, but gives a long one as soon as its body
    /// begins. The next message comes only once that download is read to its end or dropped.
    ///
    /// The consumer must be [`streaming`](crate::ConsumerOptions::streaming).
    pub async fn get_stream(&self, wait: impl Into<Wait>) -> Result<Option<Download>> {
        self.get_download(wait.into(), None).await
    }

    async fn get_download(&self, wait: Wait, bound_to: Option<u64>) -> Result<Option<Download>> {
        if !self.link.owner.lock().streams(self.link.key) {
            let cause = "the consumer holds its messages whole";
            let remedy = "Open it with `ConsumerOptions::streaming`.";
            return Err(Error::invalid(ReasonCode::OPTIONS_ERROR, &self.address(), cause, remedy));
        }
        Ok(Get::run_for_front(&self.link, wait, bound_to).await?.map(Download::new))
    }
}

impl Client {
    /// [`Producer::put_stream`], on a queue that stays open as after [`put`](Self::put).
    pub async fn put_stream(&self, queue: &str, upload: Upload<'_>) -> Result<()> {
        self.cached_producer(queue).put_stream(upload).await
    }

    /// [`Consumer::get_stream`], on a queue that stays open as after [`get`](Self::get). Unlike
    /// that, it leaves the message to be [acknowledged](Download::ack).
    pub async fn get_stream(&self, queue: &str, wait: impl Into<Wait>) -> Result<Option<Download>> {
        self.cached_streaming_consumer(queue).get_stream(wait).await
    }
}

impl UnitOfWork {
    /// [`Producer::put_stream`] as part of the unit. If it fails, or is cancelled once it has
    /// begun to send, the unit can only be backed out.
    pub async fn put_stream<'a>(
        &self,
        to: impl Into<Destination<'a>>,
        upload: Upload<'_>,
    ) -> Result<()> {
        let producer = self.producer(to.into())?;
        let put = async { transfer(&producer, Some(self), Encoder::new(upload)?).await };
        put.await.inspect_err(|error| self.doom(error))
    }

    /// [`Producer::forward`] as part of the unit.
    pub async fn forward<'a>(
        &self,
        to: impl Into<Destination<'a>>,
        download: &mut Download,
    ) -> Result<()> {
        self.forward_without(to.into(), download, None).await
    }

    /// [`Consumer::get_stream`] as part of the unit. The download needs no answer.
    ///
    /// Read it to its end or drop it before the commit. A commit is backed out if the body has
    /// broken off, or is still arriving for a download that could read it.
    pub async fn get_stream<'a>(
        &self,
        from: impl Into<Origin<'a>>,
        wait: impl Into<Wait>,
    ) -> Result<Option<Download>> {
        let consumer = match from.into() {
            Origin::Queue(queue) => Cow::Owned(self.client.cached_streaming_consumer(queue)),
            Origin::Consumer(consumer) => Cow::Borrowed(consumer),
        };
        self.check_origin(&consumer.link)?;
        match consumer.get_download(wait.into(), Some(self.generation)).await {
            Ok(download) => download.map(|download| self.accept_stream(download)).transpose(),
            Err(error) => self.check().and(Err(error)),
        }
    }

    /// Makes a download that was got outside the unit part of it.
    pub fn accept_stream(&self, mut download: Download) -> Result<Download> {
        self.take_over(&mut download.delivery)?;
        if let Some(inflow) = download.inflow() {
            self.client.owner().lock().watch_inflow(self.id, inflow);
        }
        Ok(download)
    }

    pub(crate) async fn forward_without(
        &self,
        to: Destination<'_>,
        download: &mut Download,
        property: Option<&str>,
    ) -> Result<()> {
        let producer = self.producer(to)?;
        let put =
            async { transfer(&producer, Some(self), Forwarding::new(download, property)?).await };
        put.await.inspect_err(|error| self.doom(error))
    }

    fn doom(&self, error: &Error) {
        self.client.owner().lock().doom_unit(self.id, error);
    }
}
