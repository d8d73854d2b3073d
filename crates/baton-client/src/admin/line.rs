//! Request and reply on `$admin`.

use baton_model::wire::ADMIN_ADDRESS;

use super::unreadable;
use crate::get::Get;
use crate::{Client, Consumer, ConsumerOptions, ErrorKind, Message, Producer, Result};
use crate::{Value, Wait, consumer};

/// The links that carry requests and replies, one call at a time.
pub(crate) struct Line {
    requests: Producer,
    replies: Consumer,
    last_id: u64,
}

impl Line {
    pub fn attach(client: &Client) -> Self {
        let options = ConsumerOptions::new().presettled(true).prefetch(16);
        let replies = Consumer::attach(client.owner(), consumer::from_temporary_queue(), &options);
        Self { requests: Producer::attach(client.owner(), ADMIN_ADDRESS), replies, last_id: 0 }
    }

    /// The request and the reply are JSON.
    pub async fn call(&mut self, request: String) -> Result<String> {
        self.last_id += 1;
        let id = Value::from(self.last_id);
        let generation = self.replies.link.opened().await?;
        let message = (Message::text(request).with_persistence(false))
            .with_message_id(id.clone())
            .with_reply_to(self.replies.address());
        match self.requests.put_checked(message).await {
            // The reply may have come even so.
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {}
            other => other?,
        }
        loop {
            let reply = Get::run(&self.replies.link, Wait::Forever, Some(generation)).await;
            let reply = reply.map_err(|error| error.in_doubt("command", ""))?;
            // Any other reply belongs to a call that was cancelled.
            if let Some(reply) = reply.filter(|reply| reply.correlation_id() == Some(&id)) {
                let json = reply.as_text().map(str::to_owned);
                return json.ok_or_else(|| unreadable("it is not text"));
            }
        }
    }
}
