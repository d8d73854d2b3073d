//! Why a node stopped, or ceased to be active.

use std::io;

use baton_store::{Disk, StoreError};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplicaError {
    #[error(transparent)]
    Store(#[from] StoreError),

    #[error("{path} belongs to node {found}, not to node {given}; start it with --node {found}")]
    OtherNode { path: String, found: u16, given: u16 },

    #[error("consensus stopped: {0}")]
    Consensus(String),
}

/// The tenure is over. What was being appended may or may not have committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this node is no longer the active one")]
pub struct Deposed;

/// Whether a sound copy of the store would cure it.
pub fn is_damage(error: &StoreError) -> bool {
    matches!(error, StoreError::Damaged { .. } | StoreError::Missing { .. })
}

pub fn io_error(
    disk: &dyn Disk,
    action: &'static str,
    name: &str,
) -> impl FnOnce(io::Error) -> StoreError {
    let path = disk.path(name);
    move |source| StoreError::Io { action, path, source }
}
