//! Why a store stopped, or would not open.

use std::io;

use crate::encryption::KeyId;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} {path}: {source}")]
    Io { action: &'static str, path: String, source: io::Error },

    #[error("{path} is damaged at offset {offset}: {what}")]
    Damaged { path: String, offset: u64, what: String },

    #[error("{path} is missing, and it held data; restore it from a copy")]
    Missing { path: String },

    #[error("{path} has format version {found}, but this release reads only up to {supported}")]
    NewerFormat { path: String, found: u32, supported: u32 },

    #[error("{path} already holds a store; name an empty place")]
    Occupied { path: String },

    #[error("{path} holds another store than the one defined there; put the right one back")]
    Foreign { path: String },

    #[error(
        "{path} has committed {found} units of work that span stores, but $sys.meta has {expected} for it; one of the two is an older copy"
    )]
    OutOfStep { path: String, found: u64, expected: u64 },

    #[error("cannot use {path}: {what}")]
    DatabaseRefused { path: String, what: String },

    #[error("{path} is damaged: {what}")]
    DatabaseDamaged { path: String, what: String },

    #[error("another queue manager opened {path} while this one was cut off from it")]
    TakenOver { path: String },

    #[error(
        "{path} has been shared with a standby; start it with --standby, or restore a backup of it"
    )]
    Shared { path: String },

    #[error("{path} is encrypted, under key {key}; give --key-file")]
    NoKey { path: String, key: KeyId },

    #[error(
        "{path} is encrypted under key {key}, which is not in the key file; give the right one"
    )]
    WrongKey { path: String, key: KeyId },

    #[error(
        "{path} is not encrypted, but a key file was given; leave that out, or encrypt the data by restoring a backup with --key-file"
    )]
    NotEncrypted { path: String },

    #[error("cannot use the key file {path}: {what}")]
    KeyFile { path: String, what: String },

    #[error("cannot get random numbers: {0}")]
    NoRandomness(getrandom::Error),

    /// The only error that does not stop a store.
    #[error("{0}")]
    Unavailable(String),

    #[error("a record names a message or body that the store does not have: {0}")]
    Inconsistent(String),

    #[error("the store stopped after an earlier failure")]
    Stopped,
}

impl StoreError {
    /// The store at `path` is full, though no write has failed.
    pub fn no_room(path: String) -> Self {
        Self::Io { action: "find room in", path, source: io::ErrorKind::StorageFull.into() }
    }

    pub fn is_disk_full(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        matches!(self, Self::Io { source, .. } if matches!(source.kind(), StorageFull | QuotaExceeded))
    }
}
