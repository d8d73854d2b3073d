//! The data directory: its lock and its layout.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use baton_store::disk::OsDisk;
use baton_store::{FileStore, Opened, Opening, StoreConfig};

use crate::ServerError;

const MIN_SEGMENT_BYTES: u64 = 1 << 20;

/// Holds the directory's lock until it is dropped, or the process dies.
pub struct DataDir {
    path: PathBuf,
    pub store_config: StoreConfig,
    _lock: File,
}

impl DataDir {
    pub fn lock(path: &Path) -> Result<Self, ServerError> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
        created.map_err(ServerError::file("create", path))?;
        let lock_path = path.join("lock");
        let opened = OpenOptions::new().create(true).append(true).mode(0o600).open(&lock_path);
        let mut lock = opened.map_err(ServerError::file("open", &lock_path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => {
                return Err(ServerError::file("lock", &lock_path)(error));
            }
            Err(TryLockError::WouldBlock) => {
                let pid =
                    fs::read_to_string(&lock_path).ok().and_then(|t| t.trim().parse::<u32>().ok());
                let holder = pid.map_or_else(String::new, |pid| format!(" (process {pid})"));
                return Err(ServerError::Locked { directory: path.to_owned(), holder });
            }
        }
        // The number only improves an error message, so a full disk need not stop the start.
        let _ = lock.set_len(0).and_then(|()| writeln!(lock, "{}", std::process::id()));

        let scratch = path.join("scratch");
        match fs::remove_dir_all(&scratch) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.map_err(ServerError::file("remove", &scratch))?,
        }
        // On a small disk, spare segments of the usual size would take most of the room.
        let capacity = OsDisk::capacity(path).map_err(ServerError::file("measure", path))?;
        let segment = (capacity / 64).clamp(MIN_SEGMENT_BYTES, StoreConfig::DEFAULT_SEGMENT_BYTES);
        Ok(Self {
            path: path.to_owned(),
            store_config: StoreConfig::with_segments_of(segment),
            _lock: lock,
        })
    }

    pub fn secret_path(&self) -> PathBuf {
        self.path.join("admin.secret")
    }

    pub fn open_journal(&self) -> Result<Opened, ServerError> {
        self.open("journal", OsDisk::durable)
    }

    pub fn open_scratch(&self) -> Result<Opened, ServerError> {
        self.open("scratch", OsDisk::scratch)
    }

    fn open(
        &self,
        name: &str,
        disk: fn(&Path) -> io::Result<OsDisk>,
    ) -> Result<Opened, ServerError> {
        let path = self.path.join(name);
        let disk = disk(&path).map_err(ServerError::file("create", &path))?;
        let id = getrandom::u64().map_err(ServerError::system("get random numbers"))?;
        Ok(FileStore::open(Arc::new(disk), self.store_config, Opening::Any { new_id: id })?)
    }
}
