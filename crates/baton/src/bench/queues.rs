//! The queues that a run uses.

use std::hash::{BuildHasher, RandomState};

use baton_client::ClientBuilder;
use baton_client::admin::{DeleteOptions, NO_ATTRIBUTES};

use super::Result;
use super::run::connect;

#[derive(Clone)]
pub struct Queues {
    pub work: String,
    pub token: String,
}

impl Queues {
    pub fn from_template(template: &str) -> Self {
        Self { work: template.replace("{}", "work"), token: template.replace("{}", "token") }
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
        Ok(client.close().await?)
    }

    /// Deletes them even if a failed run has left messages or handles behind.
    pub async fn delete(&self, broker: &ClientBuilder) -> Result<()> {
        let client = connect(broker).await?;
        for name in [&self.work, &self.token] {
            client.admin().queue_delete(name, DeleteOptions::new().purge(true).force(true)).await?;
        }
        Ok(client.close().await?)
    }
}
