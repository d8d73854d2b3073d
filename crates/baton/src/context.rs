//! The options that every client command shares.

use std::time::Duration;

use baton_client::{Client, ClientBuilder, Reconnect};
use clap::Args;
use serde::Serialize;

use crate::failure::Outcome;
use crate::output;
use crate::target::Target;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a command tries to reconnect, to learn what became of what it sent.
const LONGEST_OUTAGE: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Context {
    #[command(flatten)]
    pub target: Target,
    /// Print JSON
    #[arg(long, global = true, display_order = 901)]
    pub json: bool,
}

impl Context {
    pub fn builder(&self) -> Outcome<ClientBuilder> {
        Ok(self.target.builder()?.connect_timeout(CONNECT_TIMEOUT))
    }

    /// The same for another URL, with the other options.
    pub fn builder_at(&self, url: &str) -> Outcome<ClientBuilder> {
        Ok(self.target.builder_at(url)?.connect_timeout(CONNECT_TIMEOUT))
    }

    /// These options for a command that has a queue manager's name, or IBM's `-c`, among its arguments.
    pub fn for_manager(&self, name: Option<&str>, is_client: bool) -> Self {
        Self { target: self.target.for_manager(name, is_client), json: self.json }
    }

    /// A builder for each address, which reaches that very node even if it is a standby.
    pub fn nodes(&self) -> Outcome<Vec<ClientBuilder>> {
        Ok(self.builder()?.any_role(true).each_address()?)
    }

    /// The same if there is just one.
    pub fn only_node(&self) -> Outcome<Option<ClientBuilder>> {
        Ok(<[_; 1]>::try_from(self.nodes()?).ok().map(|[node]| node))
    }

    /// Runs `action` on one connection, which is not mended if it breaks.
    pub async fn with_client<T>(
        &self,
        action: impl AsyncFnOnce(&Client) -> Outcome<T>,
    ) -> Outcome<T> {
        with_connection(self.builder()?, action).await
    }

    /// The same, but a single address reaches that very node even if it is a standby.
    pub async fn with_node<T>(
        &self,
        action: impl AsyncFnOnce(&Client) -> Outcome<T>,
    ) -> Outcome<T> {
        match self.only_node()? {
            Some(node) => with_connection(node, action).await,
            None => self.with_client(action).await,
        }
    }

    /// Runs an `action` that receives, under any client id given. With several addresses it goes
    /// on after a failover.
    pub async fn with_receiving_client<T>(
        &self,
        client_id: Option<&str>,
        action: impl AsyncFnOnce(&Client) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut builder = self.builder()?;
        if let Some(id) = client_id {
            builder = builder.client_id(id);
        }
        match builder.has_several_addresses() {
            true => run(builder.reconnect(Reconnect::for_at_most(LONGEST_OUTAGE)), action).await,
            false => with_connection(builder, action).await,
        }
    }

    /// Runs an `action` that commits, on a client that reconnects to ask if an answer is lost.
    pub async fn with_reconnecting_client<T>(
        &self,
        action: impl AsyncFnOnce(&Client) -> Outcome<T>,
    ) -> Outcome<T> {
        run(self.builder()?.reconnect(Reconnect::for_at_most(LONGEST_OUTAGE)), action).await
    }

    /// Prints `value` as JSON if that was asked for, and otherwise the text.
    pub fn print(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Outcome {
        output::print(&match self.json {
            true => without_controls(
                &serde_json::to_string_pretty(value).expect("reports are plain data"),
            ),
            false => text(),
        })
    }
}

/// JSON allows DEL and the C1 controls in a string, but a terminal obeys them.
fn without_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Runs `action` on one connection from `builder`, which is not mended if it breaks.
pub async fn with_connection<T>(
    builder: ClientBuilder,
    action: impl AsyncFnOnce(&Client) -> Outcome<T>,
) -> Outcome<T> {
    run(builder.reconnect(Reconnect::OFF), action).await
}

async fn run<T>(
    builder: ClientBuilder,
    action: impl AsyncFnOnce(&Client) -> Outcome<T>,
) -> Outcome<T> {
    let client = builder.connect().await?;
    let outcome = action(&client).await;
    // Each action has had its own answers, so a failure to close changes nothing.
    let _ = client.close().await;
    outcome
}
