//! Request and reply.

use std::time::Duration;

use crate::get::Get;
use crate::{Client, ConsumerOptions, Delivery, Message, Result, Wait};

impl Client {
    /// Puts a request and waits for its reply, or gives `None` if `timeout` passes first. The
    /// request is not withdrawn then; give it a time to live if it should lapse.
    ///
    /// The request gets a temporary queue of its own as its reply-to, and a message id unless it
    /// has one. A reply is passed over if it has a correlation id that is neither that id nor the
    /// request's correlation id. If the connection is lost after the put, the call fails with 2549.
    pub async fn request(
        &self,
        queue: &str,
        message: impl Into<Message>,
        timeout: Duration,
    ) -> Result<Option<Message>> {
        tokio::time::timeout(timeout, self.exchange(queue, message.into())).await.ok().transpose()
    }

    async fn exchange(&self, queue: &str, request: Message) -> Result<Message> {
        let options = ConsumerOptions::new().presettled(true).prefetch(1);
        let replies = self.temporary_queue_with(options).await?;
        let generation = replies.link.opened().await?;
        let address = replies.address();
        // The broker never gives two temporary queues the same name.
        let id = request.message_id().cloned().unwrap_or_else(|| format!("ID:{address}").into());
        let expected = [None, request.correlation_id().cloned(), Some(id.clone())];
        let request = request.with_message_id(id).with_reply_to(address);
        self.cached_producer(queue).put_checked(request).await?;
        loop {
            let reply = Get::run(&replies.link, Wait::Forever, Some(generation)).await;
            let reply = reply.map_err(|error| error.in_doubt("request", queue))?;
            if let Some(reply) = reply.map(Delivery::ack)
                && expected.iter().any(|id| id.as_ref() == reply.correlation_id())
            {
                return Ok(reply);
            }
        }
    }
}
