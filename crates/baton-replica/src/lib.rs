//! Replication of the journal, on openraft. `docs/architecture.md` explains the design.
//!
//! A node is [`start`]ed on a [`Host`], which lends it a clock, threads and a network. Its owner
//! asks the [`Replica`] for a [`Tenure`], and runs an engine on that for as long as it lasts.

mod commands;
mod error;
mod group;
mod handle;
mod host;
mod keeper;
mod message;
mod node;
mod raft;
mod state;
mod survey;
pub mod system;
mod tenure;

use std::collections::BTreeMap;
use std::time::Duration;

use baton_model::replica::NodeNumber;
use baton_store::StoreConfig;
use baton_store::encryption::Keyring;

pub use error::{Deposed, ReplicaError};
pub use handle::Replica;
pub use host::{Frame, Host, Link};
pub use node::start;
pub use state::{STATE_FILE, is_replicated};
pub use tenure::Tenure;

/// The newest version of what the nodes of a group send each other and store.
pub const FORMAT: u32 = 1;

/// A node that has been silent for this long is taken to be gone.
const PATIENCE: Duration = Duration::from_secs(1);
/// How often a node looks at its situation.
const TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Debug)]
pub struct Settings {
    pub node: NodeNumber,
    /// The first members of a new group, this node included. Later they are only where to ask.
    pub seeds: BTreeMap<NodeNumber, String>,
    /// Where standbys send clients while this node is active.
    pub client_address: String,
    pub store: StoreConfig,
    /// Each node encrypts its own copy, so the others need not have the same.
    pub keys: Option<Keyring>,
    /// The most memory for entries that are already written, and for those that wait to be.
    pub cache_bytes: usize,
    /// The most journal to keep for a member that is silent. One that is catching up gets eight
    /// times as much.
    pub log_bytes: u64,
    /// [`FORMAT`], unless a simulation plays another release.
    pub newest_format: u32,
}

impl Settings {
    pub fn new(
        node: NodeNumber,
        seeds: BTreeMap<NodeNumber, String>,
        client_address: String,
        store: StoreConfig,
    ) -> Self {
        let (keys, cache_bytes, log_bytes, newest_format) = (None, 8 << 20, 1 << 30, FORMAT);
        Self { node, seeds, client_address, store, keys, cache_bytes, log_bytes, newest_format }
    }
}
