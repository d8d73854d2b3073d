//! Opening or making a named store.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use baton_model::attribute::{StoreSpec, StoreType};
use baton_store::disk::OsDisk;
use baton_store::{FileStore, Opened, Opening, PostgresStore, StoreConfig, StoreError};

use super::RETRY_INTERVAL;
use crate::ServerError;
use crate::data_dir::{DataDir, lock_directory, store_config_for};

/// A database may be starting too, or still holding the lock of a host that has vanished.
const DATABASE_WAIT: Duration = Duration::from_secs(60);

/// What a store's thread keeps until it ends.
#[derive(Default)]
pub struct Tenancy {
    _lock: Option<File>,
    pub config: Option<StoreConfig>,
    /// A directory that goes with the store.
    own_directory: Option<PathBuf>,
}

impl Tenancy {
    pub fn vacate(self) {
        // It stays if someone has put other files there.
        self.own_directory.into_iter().for_each(|directory| drop(fs::remove_dir(directory)));
    }
}

pub fn open_named(data: &DataDir, spec: &StoreSpec) -> Result<(Opened, Tenancy), ServerError> {
    let opening = Opening::of(spec);
    let (mut opened, tenancy) = match spec.attributes.kind {
        StoreType::Dbstore => (open_database(spec, opening)?, Tenancy::default()),
        _ => open_files(data, spec, opening)?,
    };
    opened.store.configure(&spec.attributes);
    Ok((opened, tenancy))
}

/// Waits for an existing store's database. Whoever makes a store is told at once instead.
fn open_database(spec: &StoreSpec, opening: Opening) -> Result<Opened, ServerError> {
    let (began, mut reported) = (Instant::now(), None);
    let open = move || loop {
        match PostgresStore::open(&spec.name, &spec.attributes, opening) {
            Err(StoreError::Unavailable(cause))
                if spec.decided.is_some() && began.elapsed() < DATABASE_WAIT =>
            {
                if reported.as_ref() != Some(&cause) {
                    let (name, seconds) = (&spec.name, DATABASE_WAIT.as_secs());
                    tracing::warn!("waiting up to {seconds} s for store {name}: {cause}");
                }
                reported = Some(cause);
                std::thread::sleep(RETRY_INTERVAL);
            }
            opened => return opened,
        }
    };
    // It has a runtime of its own, which cannot run within the caller's.
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("store".into()).spawn_scoped(scope, open);
        let opened = thread.map_err(ServerError::system("start a thread"))?.join();
        Ok(opened.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    })
}

fn open_files(
    data: &DataDir,
    spec: &StoreSpec,
    opening: Opening,
) -> Result<(Opened, Tenancy), ServerError> {
    let path = data.store_path(spec);
    // An empty mount point must not be taken for the store, nor be written to.
    if spec.decided.is_some() && !path.try_exists().map_err(ServerError::file("open", &path))? {
        return Err(StoreError::Missing { path: path.display().to_string() }.into());
    }
    data.check_clear_of_own(&path)?;
    let lock = lock_directory(&path)?;
    let config = store_config_for(&path)?;
    let disk = OsDisk::durable(&path).map_err(ServerError::file("create", &path))?;
    let opened = FileStore::open(Arc::new(disk), config, opening)?;
    let own_directory = spec.attributes.path.is_empty().then_some(path);
    Ok((opened, Tenancy { _lock: Some(lock), config: Some(config), own_directory }))
}
