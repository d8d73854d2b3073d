//! Reading a queue without consuming it.

use std::fmt;
use std::sync::Arc;

use baton_amqp::SenderSettleMode;

use crate::get::Get;
use crate::handle::{LinkHandle, Owner};
use crate::state::Mode;
use crate::{Delivery, Message, Result, Wait, consumer, filter};

/// Small, because the messages may be large.
const PREFETCH: u32 = 32;

/// Reads a queue's messages in order, and leaves them there.
///
/// Its place is lost with its connection. It then fails with 2009 rather than start again.
pub struct Browser {
    link: Arc<LinkHandle>,
    generation: u64,
}

impl Browser {
    pub(crate) async fn open(owner: &Arc<Owner>, queue: &str, selector: &str) -> Result<Self> {
        let mut request = consumer::from_queue(queue);
        request.snd_settle_mode = SenderSettleMode::Settled;
        let source = request.source.get_or_insert_default();
        source.distribution_mode = Some("copy".into());
        filter::add_selector(source, selector);
        let key = owner.lock().add_receiver(request, Mode::Browse, PREFETCH);
        let link = LinkHandle::new(owner, key);
        Ok(Self { generation: link.opened().await?, link })
    }

    /// The next message, or `None` at the end of the queue.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        self.get(Wait::No).await
    }

    /// The next message, waiting at the end of the queue for one to be put.
    pub async fn get(&mut self, wait: impl Into<Wait>) -> Result<Option<Message>> {
        self.link.owner.lock().check_browser(self.link.key, self.generation)?;
        Ok(Get::run(&self.link, wait.into(), Some(self.generation)).await?.map(Delivery::ack))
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
