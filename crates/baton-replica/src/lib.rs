//! Replication of the journal, on openraft. `docs/architecture.md` explains the design.
//!
//! A node is [`start`]ed on a [`Host`], which lends it a clock, threads and a network. Its owner
//! asks the [`Replica`] for a [`Tenure`], and runs an engine on that for as long as it lasts.
//!
//! This crate is internal to Baton, and has no stable interface.

mod commands;
mod error;
mod group;
mod handle;
mod host;
mod keeper;
mod line;
mod message;
mod node;
#[cfg(test)]
mod pinned_json;
mod raft;
mod settings;
mod state;
mod survey;
pub mod system;
mod tenure;

use std::time::Duration;

pub use error::{Deposed, ReplicaError};
pub use handle::Replica;
pub use host::{Frame, Host, Link};
pub use node::start;
pub use settings::Settings;
pub use state::{STATE_FILE, is_replicated};
pub use tenure::Tenure;

/// The newest version of what the nodes of a group send each other and store.
pub const FORMAT: u32 = 1;

/// A node that has been silent for this long is taken to be gone.
const PATIENCE: Duration = Duration::from_secs(1);
/// How often a node looks at its situation.
const TICK: Duration = Duration::from_millis(20);
