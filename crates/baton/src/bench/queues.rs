//! The queues and the topic that a run uses.

use std::hash::{BuildHasher, RandomState};

use baton_client::ClientBuilder;
use baton_client::admin::{DeleteOptions, NO_ATTRIBUTES};

use super::Result;
use super::run::connect;
use super::units::TURN;

#[derive(Clone)]
pub struct Queues {
    pub work: String,
    pub token: String,
    pub strict: String,
    pub topic: String,
    /// A template for the queues that stand in for subscriptions, if the broker needs them.
    pub subscribers: Option<String>,
}

impl Queues {
    pub fn from_template(template: &str) -> Self {
        let [work, token, strict, topic] =
            ["work", "token", "strict", "topic"].map(|role| template.replace("{}", role));
        Self { work, token, strict, topic, subscribers: None }
    }

    /// Names that no other run has, and no user's queue.
    pub fn unique() -> Self {
        let random = RandomState::new().hash_one(std::process::id());
        Self::from_template(&format!("BENCH.{random:016x}.{{}}"))
    }

    pub async fn create(&self, broker: &ClientBuilder) -> Result<()> {
        let client = connect(broker).await?;
        for name in [&self.work, &self.token] {
            client.admin().queue_create(name, NO_ATTRIBUTES).await.map_err(|error| {
                format!("cannot create {name} (with another broker, use --address): {error}")
            })?;
        }
        let in_turns = [("order", "strict".to_owned()), ("turn", TURN.to_string())];
        client.admin().queue_create(&self.strict, in_turns).await?;
        client.admin().topic_create(&self.topic, NO_ATTRIBUTES).await?;
        Ok(client.close().await?)
    }

    /// Deletes them even if a failed run has left messages or handles behind.
    pub async fn delete(&self, broker: &ClientBuilder) -> Result<()> {
        let client = connect(broker).await?;
        for name in [&self.work, &self.token, &self.strict] {
            client.admin().queue_delete(name, DeleteOptions::new().purge(true).force(true)).await?;
        }
        client.admin().topic_delete(&self.topic).await?;
        Ok(client.close().await?)
    }
}
