//! What a node is started with.

use std::collections::BTreeMap;

use baton_model::replica::NodeNumber;
use baton_store::StoreConfig;
use baton_store::encryption::Keyring;

use crate::FORMAT;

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
