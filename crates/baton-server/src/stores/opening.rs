//! Opening or making a named store.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use baton_model::attribute::{NONFAILSAFE_STORE, StoreSpec};
use baton_store::{Opened, Opening, PostgresStore, StoreConfig, StoreError};

use super::RETRY_INTERVAL;
use crate::ServerError;
use crate::data_dir::{DataDir, lock_directory, share_directory, store_config_for};
use crate::standby::Outside;

/// A database may be starting too, or still holding the lock of a host that has vanished.
const DATABASE_WAIT: Duration = Duration::from_secs(60);

/// What a store's thread keeps until it ends.
#[derive(Default)]
pub struct Tenancy {
    _lock: Option<File>,
    pub config: Option<StoreConfig>,
    /// A directory that goes with the store.
    own_directory: Option<PathBuf>,
    /// Where its name is listed for standbys to check.
    listed: Option<(Outside, String)>,
}

impl Tenancy {
    pub fn vacate(self) {
        // It stays if someone has put other files there.
        self.own_directory.iter().for_each(|directory| drop(fs::remove_dir(directory)));
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        self.listed.iter().for_each(|(outside, name)| drop(outside.lock().remove(name)));
    }
}

pub fn open_named(data: &DataDir, spec: &StoreSpec) -> Result<(Opened, Tenancy), ServerError> {
    let opening = Opening::of(spec);
    let (mut opened, tenancy) = match data.database_of(spec) {
        Some(attributes) => {
            // Whoever makes a store is told at once.
            let (what, waits) = (format!("store {}", spec.name), spec.decided.is_some());
            let (generation, name, keys) = (data.generation(), &spec.name, data.keys());
            let open =
                || PostgresStore::open_in(generation, name, attributes, opening, keys.as_ref());
            (await_database(&what, waits, open)?, Tenancy::default())
        }
        None => open_files(data, spec, opening)?,
    };
    opened.store.configure(&spec.attributes);
    Ok((opened, tenancy))
}

/// Makes a call to a database, and if it `waits`, again for a while if that is unavailable.
pub fn await_database<T: Send>(
    what: &str,
    waits: bool,
    mut call: impl FnMut() -> Result<T, StoreError> + Send,
) -> Result<T, ServerError> {
    let (began, mut reported) = (Instant::now(), None);
    let persist = move || loop {
        match call() {
            Err(StoreError::Unavailable(cause)) if waits && began.elapsed() < DATABASE_WAIT => {
                if reported.as_ref() != Some(&cause) {
                    let seconds = DATABASE_WAIT.as_secs();
                    tracing::warn!(
                        name: "BTN0302",
                        "waiting up to {seconds} s for {what}: {cause}"
                    );
                }
                reported = Some(cause);
                std::thread::sleep(RETRY_INTERVAL);
            }
            outcome => return outcome,
        }
    };
    // It has a runtime of its own, which cannot run within the caller's.
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("store".into()).spawn_scoped(scope, persist);
        let outcome = thread.map_err(ServerError::system("start a thread"))?.join();
        Ok(outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    })
}

fn open_files(
    data: &DataDir,
    spec: &StoreSpec,
    opening: Opening,
) -> Result<(Opened, Tenancy), ServerError> {
    let path = data.store_path(spec);
    if data.permits_standby && data.database().is_some() {
        let cause = format!("it is in the directory {}, and not in the database", path.display());
        return Err(ServerError::Unshared { name: spec.name.clone(), cause });
    }
    // An empty mount point must not be taken for the store, nor be written to.
    if spec.decided.is_some() && !path.try_exists().map_err(ServerError::file("open", &path))? {
        return Err(StoreError::Missing { path: path.display().to_string() }.into());
    }
    data.check_clear_of_own(&path)?;
    let lock = match data.permits_standby {
        false => lock_directory(&path)?,
        // A former owner may still have its lock, except where a user is making a store.
        true => share_directory(&path, spec.decided.is_none() && spec.name != NONFAILSAFE_STORE)?,
    };
    let config = store_config_for(&path)?;
    let opened = data.open_files(&path, config, opening)?;
    let (own_directory, listed) = match spec.attributes.path.as_str() {
        "" => (Some(path), None),
        given => {
            data.outside.lock().insert(spec.name.clone(), given.to_owned());
            (None, Some((data.outside.clone(), spec.name.clone())))
        }
    };
    Ok((opened, Tenancy { _lock: Some(lock), config: Some(config), own_directory, listed }))
}
