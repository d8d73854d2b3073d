//! The data directory: its lock and its layout.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use baton_model::attribute::{StoreAttributes, StoreSpec, StoreType};
use baton_platform::files::{self, DirBuilderExt, OpenOptionsExt};
use baton_platform::process::is_alive;
use baton_store::disk::OsDisk;
use baton_store::encryption::{Keyring, Protection};
use baton_store::{FileStore, Opened, Opening, PostgresStore, StoreConfig, StoreError, shared};

use crate::encryption::KeyFile;
use crate::standby::{self, Database, Outside, Title, marker};
use crate::stores::await_database;
use crate::{Config, ServerError};

const MIN_SEGMENT_BYTES: u64 = 1 << 20;
/// While a directory has this file, it is not yet whole.
const UNFINISHED: &str = "unfinished";

/// Holds the directory's lock until it is dropped, or the process dies.
pub struct DataDir {
    path: PathBuf,
    pub store_config: StoreConfig,
    lock: Option<File>,
    /// The lock is then shared with the other instances, and keeps out everything else.
    pub permits_standby: bool,
    /// Present once this instance has the lease, if there is one.
    pub title: Option<Title>,
    pub outside: Outside,
    database: Option<Database>,
    /// Present if the stores are encrypted.
    pub key_file: Option<KeyFile>,
}

/// A relative `path` is taken from the data directory.
pub fn store_path(data: &Path, spec: &StoreSpec) -> PathBuf {
    match spec.attributes.path.as_str() {
        "" => data.join("stores").join(&spec.name),
        path => data.join(path),
    }
}

/// On a small disk, spare segments of the usual size would take most of the room.
pub fn store_config_for(directory: &Path) -> Result<StoreConfig, ServerError> {
    let capacity = OsDisk::capacity(directory).map_err(ServerError::file("measure", directory))?;
    let segment = (capacity / 64).clamp(MIN_SEGMENT_BYTES, StoreConfig::DEFAULT_SEGMENT_BYTES);
    Ok(StoreConfig::with_segments_of(segment))
}

pub fn create_private(path: &Path) -> Result<(), ServerError> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.map_err(ServerError::file("create", path))
}

/// Keeps every other store, of any queue manager, out of a directory. It is created if need be.
pub fn lock_directory(path: &Path) -> Result<File, ServerError> {
    lock_directory_by(path, files::lock_directory)
}

/// Keeps out every store but those of instances with standbys, and those too if it is `new`.
pub fn share_directory(path: &Path, new: bool) -> Result<File, ServerError> {
    lock_directory_by(path, |path| {
        let directory = File::open(path).map_err(TryLockError::Error)?;
        if new {
            directory.try_lock()?;
            directory.unlock().map_err(TryLockError::Error)?;
        }
        directory.try_lock_shared().map(|()| directory)
    })
}

fn lock_directory_by(
    path: &Path,
    lock: impl FnOnce(&Path) -> Result<File, TryLockError>,
) -> Result<File, ServerError> {
    create_private(path)?;
    match lock(path) {
        Ok(lock) => Ok(lock),
        Err(TryLockError::Error(error)) => Err(ServerError::file("lock", path)(error)),
        Err(TryLockError::WouldBlock) => {
            Err(ServerError::Setting(format!("{} is in use by another store", path.display())))
        }
    }
}

impl DataDir {
    /// Makes the directory and its lock if need be, and changes nothing else.
    pub fn lock(
        path: &Path,
        database: Option<&Database>,
        key_file: Option<&KeyFile>,
    ) -> Result<Self, ServerError> {
        let data = Self::with_lock(path, Some(Self::make_lock(path)?), false)?;
        Self { key_file: key_file.cloned(), ..data }.on(database)
    }

    /// Likewise, for a queue manager. With a database, each instance has a directory of its own.
    pub fn lock_for(config: &Config) -> Result<Self, ServerError> {
        let (path, sharing) = (&*config.data, &config.sharing);
        let is_shared = sharing.standby && sharing.database.is_none();
        if is_shared && !files::LOCKS_ARE_ADVISORY {
            let cause = "on Windows, --standby needs --database; or run a replicated group";
            return Err(ServerError::Setting(cause.to_owned()));
        }
        let key_file = config.key_file.as_deref().map(KeyFile::read).transpose()?;
        let data = Self::with_lock(path, Some(Self::make_lock(path)?), is_shared)?;
        let data = Self { permits_standby: sharing.standby, key_file, ..data };
        let data = data.on(sharing.database.as_ref())?;
        let is_alone = config.group.is_none() && !standby::is_needed(config, &data);
        // A start that is refused must not have made a secret.
        if !is_alone || !data.secret_path().exists() {
            data.check_keys()?;
        }
        data.key_file.iter().for_each(|file| file.warn_if_within(path));
        Ok(data)
    }

    /// Opening a store would refuse too, but only after a lease was taken from whoever has the
    /// right keys, and a standby would not learn of it until it was needed. A lone queue manager
    /// asks only once its journal has failed to open, which spares it a listing.
    pub fn check_keys(&self) -> Result<(), ServerError> {
        match self.protection() {
            Ok(Some(found)) => Ok(found.admit(self.keys().as_ref())?),
            Err(error @ ServerError::Store(StoreError::Unavailable(_))) => Err(error),
            // A node would replace its copy with one in the clear.
            Err(ServerError::Store(
                StoreError::Missing { path } | StoreError::Damaged { path, .. },
            )) if path.ends_with(".keychain") && self.key_file.is_none() => {
                let cause = format!("{path} is unreadable, and no --key-file is given");
                Err(ServerError::Key(format!("the stores are encrypted; {cause}")))
            }
            // Whatever else is wrong is for the opening to judge.
            _ => Ok(()),
        }
    }

    /// Of the journal. `None` if there is none yet.
    pub fn protection(&self) -> Result<Option<Protection>, ServerError> {
        match self.database() {
            Some(Database { name, attributes, .. }) => {
                await_database("the database", true, || PostgresStore::protection(name, attributes))
            }
            None if !self.has_journal() => Ok(None),
            None => Ok(FileStore::protection(Arc::new(OsDisk::read_only(&self.journal_path())))?),
        }
    }

    pub fn keys(&self) -> Option<Keyring> {
        self.key_file.as_ref().map(KeyFile::keys)
    }

    fn make_lock(path: &Path) -> Result<File, ServerError> {
        create_private(path)?;
        let lock = path.join("lock");
        let opened =
            OpenOptions::new().create(true).read(true).append(true).mode(0o600).open(&lock);
        opened.map_err(ServerError::file("open", &lock))
    }

    /// Refuses to look for the stores in the wrong place, where it would begin with none.
    fn on(self, database: Option<&Database>) -> Result<Self, ServerError> {
        let directory = self.path.display();
        match (database, marker::read(&self.path)?) {
            (None, Some(place)) => Err(ServerError::Setting(format!(
                "the stores of {directory} are in {place}; give --database"
            ))),
            (Some(_), _) if self.has_journal() => Err(ServerError::Setting(format!(
                "{directory} has its stores in files; to move them, restore a backup with --database"
            ))),
            _ => Ok(Self { database: database.cloned(), ..self }),
        }
    }

    /// Locks a directory that is only to be read.
    pub fn lock_unchanged(
        path: &Path,
        database: Option<&Database>,
        key_file: Option<&KeyFile>,
    ) -> Result<Self, ServerError> {
        let has = |name| path.join(name).try_exists().map_err(ServerError::file("open", path));
        if !(has("journal")? || has("stores")? || has(UNFINISHED)? || marker::path(path).exists()) {
            return Err(ServerError::NotData(path.to_owned()));
        }
        let lock_path = path.join("lock");
        // NFS locks only what is open for writing, and a read-only mount opens nothing so.
        let open = || {
            File::options()
                .read(true)
                .append(true)
                .open(&lock_path)
                .or_else(|_| File::open(&lock_path))
        };
        let lock = has("lock")?.then(open).transpose();
        let lock = lock.map_err(ServerError::file("open", &lock_path))?;
        Self { key_file: key_file.cloned(), ..Self::with_lock(path, lock, false)? }.on(database)
    }

    /// For a look at a directory that may be in use.
    pub fn unlocked(path: &Path, database: Option<&Database>) -> Result<Self, ServerError> {
        match path.is_dir() {
            true => Self::with_lock(path, None, false)?.on(database),
            false => Err(ServerError::NotData(path.to_owned())),
        }
    }

    fn with_lock(path: &Path, lock: Option<File>, is_shared: bool) -> Result<Self, ServerError> {
        let lock_path = path.join("lock");
        let try_lock = if is_shared { File::try_lock_shared } else { File::try_lock };
        match lock.as_ref().map_or(Ok(()), try_lock) {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => {
                return Err(ServerError::file("lock", &lock_path)(error));
            }
            Err(TryLockError::WouldBlock) => {
                let pid = fs::read_to_string(&lock_path).ok().and_then(|t| t.trim().parse().ok());
                // Whoever has not claimed the directory has left an old number there.
                let pid = pid.filter(|pid| is_alive(*pid));
                let holder = pid.map_or_else(String::new, |pid| format!(" (process {pid})"));
                let directory = path.to_owned();
                return Err(match is_shared {
                    true => ServerError::NoStandby { directory, holder },
                    false => ServerError::Locked { directory, holder },
                });
            }
        }
        if path.join(UNFINISHED).exists() {
            return Err(ServerError::Unfinished(path.to_owned()));
        }
        let (path, store_config) = (path.to_owned(), store_config_for(path)?);
        let (permits_standby, title, outside, database, key_file) = Default::default();
        Ok(Self { path, store_config, lock, permits_standby, title, outside, database, key_file })
    }

    /// Clears what the last process left. Until every store has opened, nothing may be changed.
    pub fn claim(&self) -> Result<(), ServerError> {
        if let Some(mut lock) = self.lock.as_ref() {
            // The number only improves an error message, so a full disk need not stop the start.
            let _ = lock.set_len(0).and_then(|()| writeln!(lock, "{}", std::process::id()));
        }
        self.note_database()?;
        let scratch = self.path.join("scratch");
        if let Some(own) = self.file_claim().map(|claim| claim.generation()) {
            // A former owner may still be writing to its own, and a later one needs its own.
            let entries = fs::read_dir(&scratch).into_iter().flatten().flatten();
            for (name, path) in entries.map(|entry| (entry.file_name(), entry.path())) {
                if name.to_str().and_then(|name| name.parse().ok()).is_none_or(|it: u64| it < own) {
                    drop(fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path)));
                }
            }
            return Ok(());
        }
        match fs::remove_dir_all(&scratch) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(ServerError::file("remove", &scratch)),
        }
    }

    pub fn note_database(&self) -> Result<(), ServerError> {
        self.database.iter().try_for_each(|database| marker::write(&self.path, database))
    }

    /// Keeps every queue manager out, also after a crash, until [`Self::mark_finished`].
    pub fn mark_unfinished(&self) -> Result<(), ServerError> {
        let marker = self.path.join(UNFINISHED);
        let marked = File::create(&marker).and_then(|_| files::sync_directory(&self.path));
        marked.map_err(ServerError::file("create", &marker))
    }

    pub fn mark_finished(&self) -> Result<(), ServerError> {
        let marker = self.path.join(UNFINISHED);
        let removed = fs::remove_file(&marker).and_then(|()| files::sync_directory(&self.path));
        removed.map_err(ServerError::file("remove", &marker))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// It exists once an instance has permitted a standby.
    pub fn owners_path(&self) -> PathBuf {
        self.path.join("owners")
    }

    pub fn database(&self) -> Option<&Database> {
        self.database.as_ref()
    }

    /// How to reach a store that is in a database: its own, or the one that has all without a path.
    pub fn database_of<'a>(&'a self, spec: &'a StoreSpec) -> Option<&'a StoreAttributes> {
        match &spec.attributes {
            own if own.kind == StoreType::Dbstore => Some(own),
            own => self.database().filter(|_| own.path.is_empty()).map(|it| &it.attributes),
        }
    }

    pub fn generation(&self) -> Option<u64> {
        self.title.as_ref().map(|title| title.generation)
    }

    fn file_claim(&self) -> Option<&Arc<shared::Claim>> {
        self.title.as_ref()?.claim.as_ref()
    }

    pub fn journal_path(&self) -> PathBuf {
        self.path.join("journal")
    }

    pub fn store_path(&self, spec: &StoreSpec) -> PathBuf {
        store_path(&self.path, spec)
    }

    /// Refuses a store's directory if it is, or is in, one that the queue manager uses itself.
    pub fn check_clear_of_own(&self, directory: &Path) -> Result<(), ServerError> {
        let real = |path: &Path| fs::canonicalize(path).map_err(ServerError::file("open", path));
        let existing = directory.ancestors().find(|it| it.exists()).unwrap_or(&self.path);
        let rest = directory.strip_prefix(existing).unwrap_or(directory);
        if rest.components().any(|part| part == Component::ParentDir) {
            return Err(ServerError::Setting(format!(
                "{} has `..` after a directory that does not exist",
                directory.display()
            )));
        }
        let (data, directory) = (real(&self.path)?, real(existing)?.join(rest));
        let own = ["journal", "scratch", "owners", "admin.secret", marker::NAME, UNFINISHED];
        match own.iter().any(|own| directory.starts_with(data.join(own))) {
            true => Err(ServerError::Setting(format!(
                "{} is the queue manager's own",
                directory.display()
            ))),
            false => Ok(()),
        }
    }

    pub fn secret_path(&self) -> PathBuf {
        self.path.join("admin.secret")
    }

    pub fn has_journal(&self) -> bool {
        files::has_entries(&self.journal_path())
    }

    pub fn open_journal(&self) -> Result<Opened, ServerError> {
        let opening = any_store()?;
        if let Some(Database { name, attributes, place }) = self.database() {
            let (generation, keys) = (self.generation(), self.keys());
            let open =
                || PostgresStore::open_in(generation, name, attributes, opening, keys.as_ref());
            let opened = await_database("the database", true, open)?;
            // A start gives the epoch first, and a restore last.
            let (place, marker) = (place.clone(), marker::path(&self.path));
            return match opened.recovered.epoch {
                0 if !opened.recovered.queues.is_empty() => {
                    Err(ServerError::UnfinishedDatabase(place))
                }
                0 if marker.exists() => Err(ServerError::EmptyDatabase { place, marker }),
                _ => Ok(opened),
            };
        }
        // The journal is made first, so with other stores but without it something was lost.
        let path = self.journal_path();
        if !self.has_journal() && self.path.join("stores").exists() {
            return Err(StoreError::Missing { path: path.display().to_string() }.into());
        }
        self.open_files(&path, self.store_config, opening)
    }

    /// Opens a durable store, and takes it over if it is shared.
    pub fn open_files(
        &self,
        path: &Path,
        config: StoreConfig,
        opening: Opening,
    ) -> Result<Opened, ServerError> {
        let disk = Arc::new(OsDisk::durable(path).map_err(ServerError::file("create", path))?);
        let keys = self.keys();
        Ok(match self.file_claim() {
            Some(claim) => shared::take_over(disk, config, opening, keys.as_ref(), claim)?,
            None => FileStore::open(disk, config, opening, keys.as_ref())?,
        })
    }

    pub fn open_scratch(&self) -> Result<Opened, ServerError> {
        let mut path = self.path.join("scratch");
        path.extend(self.file_claim().map(|claim| claim.generation().to_string()));
        let disk = OsDisk::scratch(&path).map_err(ServerError::file("create", &path))?;
        // Nothing here outlives the process, so neither does its key.
        let keys = self.key_file.as_ref().map(|_| Keyring::generate(0)).transpose()?;
        Ok(FileStore::open(Arc::new(disk), self.store_config, any_store()?, keys.as_ref())?)
    }
}

fn any_store() -> Result<Opening, ServerError> {
    Ok(Opening::Any {
        new_id: getrandom::u64().map_err(ServerError::system("get random numbers"))?,
    })
}
