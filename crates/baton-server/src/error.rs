//! Why a queue manager did not start, or had to stop. Each is one line.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use baton_model::Refusal;
use baton_store::StoreError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    #[error("{0}")]
    Setting(String),

    #[error("{} is in use by another queue manager{holder}; stop it, or choose another --data", directory.display())]
    Locked { directory: PathBuf, holder: String },

    #[error("{} is in use by a queue manager{holder} that was started without --standby, or by a check; every instance needs --standby", directory.display())]
    NoStandby { directory: PathBuf, holder: String },

    #[error("the stores are in use by the instance at {address}; stop it, or give --standby")]
    ActiveElsewhere { address: String },

    #[error("a standby needs every store to be shared, and store {name} is not: {cause}")]
    Unshared { name: String, cause: String },

    #[error(
        "another instance has taken over, so this one has stopped; start it again with --standby"
    )]
    TakenOver,

    #[error("{} is not empty; name a new or empty directory", .0.display())]
    NotEmpty(PathBuf),

    #[error("{} is not a data directory; name one with --data", .0.display())]
    NotData(PathBuf),

    #[error("{} is left from a restore or salvage that did not finish; delete it, with the stores that it made elsewhere, and begin again", .0.display())]
    Unfinished(PathBuf),

    #[error(
        "{0} is being restored, or is left from a restore that did not finish; if so drop it, and begin again"
    )]
    UnfinishedDatabase(String),

    #[error("{place} is empty, though {} says that the queue manager has run; check --database and --name, or delete that file to begin anew", marker.display())]
    EmptyDatabase { place: String, marker: PathBuf },

    #[error("store {name} cannot be made in its place: {cause}. Choose another with {remedy}")]
    NoPlace { name: String, cause: String, remedy: String },

    #[error("{0}")]
    Key(String),

    #[error("cannot listen on {address}: {source}; choose another address with {flag}")]
    Listen { address: SocketAddr, flag: &'static str, source: io::Error },

    #[error("cannot {action} {}: {source}", path.display())]
    File { action: &'static str, path: PathBuf, source: io::Error },

    #[error(transparent)]
    Store(#[from] StoreError),

    #[error(transparent)]
    Replica(#[from] baton_replica::ReplicaError),

    #[error("store {name}: {source}")]
    NamedStore { name: String, source: Box<Self> },

    #[error("store {name}: {source}. {remedy}")]
    NotFound { name: String, source: Box<Self>, remedy: String },

    #[error("a stored definition cannot be read: {0}")]
    Definition(Refusal),

    #[error("--init has an error, and {outcome}: {cause}")]
    Init { outcome: &'static str, cause: String },

    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: String },
}

impl ServerError {
    pub(crate) fn is_disk_full(&self) -> bool {
        match self {
            Self::Store(error) => error.is_disk_full(),
            Self::File { source, .. } => source.kind() == io::ErrorKind::StorageFull,
            _ => false,
        }
    }

    pub(crate) fn file(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.to_owned();
        move |source| Self::File { action, path, source }
    }

    pub(crate) fn in_store(name: &str) -> impl FnOnce(Self) -> Self {
        move |source| Self::NamedStore { name: name.to_owned(), source: Box::new(source) }
    }

    pub(crate) fn system<E: ToString>(action: &'static str) -> impl FnOnce(E) -> Self {
        move |cause| Self::System { action, cause: cause.to_string() }
    }
}
