//! Reading a queue without consuming it.

use std::fmt;
use std::sync::Arc;

use baton_amqp::SenderSettleMode;

use crate::get::Get;
use crate::handle::{LinkHandle, Owner};
use crate::state::Mode;
use crate::{Download, Message, Result, Wait, consumer, filter};

/// Small, because the messages may be large.
const PREFETCH: u32 = 32;

/// Reads a queue's messages in order, and leaves them there.
///
/// Its place is lost with its connection. It then fails with 2009 rather than start again.
pub struct Browser {
    link: Arc<LinkHandle>,
    generation: u64,
    /// A long message whose get was cancelled.
    arriving: Option<Download>,
}

impl Browser {
    pub(crate) async fn open(owner: &Arc<Owner>, queue: &str, selector: &str) -> Result<Self> {
        let mut request = consumer::from_queue(queue);
        request.snd_settle_mode = SenderSettleMode::Settled;
        let source = request.source.get_or_insert_default();
        source.distribution_mode = Some("copy".into());
        filter::add_selector(source, selector);
        let key = owner.lock().add_receiver(request, Mode::Browse, PREFETCH, true);
        let link = LinkHandle::new(owner, key);
        Ok(Self { generation: link.opened().await?, link, arriving: None })
    }

    /// The next message, or `None` at the end of the queue.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        self.get(Wait::No).await
    }

    /// The next message, waiting at the end of the queue for one to be put.
    pub async fn get(&mut self, wait: impl Into<Wait>) -> Result<Option<Message>> {
        self.arriving = self.get_stream(wait).await?;
        let gathered = match &mut self.arriving {
            Some(download) => download.gather().await,
            None => Ok(()),
        };
        let download = self.arriving.take();
        gathered.map(|()| download.map(|mut download| download.delivery.take_message()))
    }

    /// [`get`](Self::get), without holding a long body in memory. Read the download to its end, or
    /// drop it, before asking for the next.
    pub async fn get_stream(&mut self, wait: impl Into<Wait>) -> Result<Option<Download>> {
        if let Some(download) = self.arriving.take() {
            return Ok(Some(download));
        }
        self.link.owner.lock().check_browser(self.link.key, self.generation)?;
        let front = Get::run_for_front(&self.link, wait.into(), Some(self.generation)).await?;
        Ok(front.map(Download::new))
    }

    /// Every remaining message.
    pub async fn collect(mut self) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        while let Some(message) = self.next().await? {
            messages.push(message);
        }
        self.close().await.map(|()| messages)
    }

    /// Closes the browser, and waits until the broker has.
    pub async fn close(self) -> Result<()> {
        self.link.close().await
    }
}

impl fmt::Debug for Browser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Browser").field(&self.link.address()).finish()
    }
}
