//! Where the queue managers that `crtmqm` makes are kept, and whether each is running.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::exit::{Ending, Exit, NO_SUCH_MANAGER};

const MAX_NAME_BYTES: usize = 48;
/// Only a directory that has this file is ever listed, started or deleted.
const MARK: &str = "made-by-crtmqm";
/// In the root, where no queue manager's directory has a dot.
const DEFAULT: &str = ".default";
/// It has the word that `dspmq` gives for how the last stop was asked for.
const ENDED: &str = "ended";

pub struct Home {
    pub name: String,
    pub directory: PathBuf,
}

pub fn root() -> Ending<PathBuf> {
    let given = std::env::var_os("MQ_DATA_PATH").filter(|path| !path.is_empty()).map(PathBuf::from);
    let base = given.or_else(|| Some(std::env::home_dir()?.join(".baton")));
    let root = base.ok_or_else(|| Exit::unexpected("Set MQ_DATA_PATH or HOME."))?.join("qmgrs");
    std::path::absolute(&root).map_err(Exit::cannot("find", &root))
}

impl Home {
    /// It need not exist.
    pub(super) fn of(name: &str) -> Ending<Self> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._%".contains(c);
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(is_allowed) {
            let rule =
                format!("A name has 1 to {MAX_NAME_BYTES} letters, digits, `.`, `_` or `%`.");
            return Err(Self::bad_name().with_line(rule));
        }
        Ok(Self { name: name.to_owned(), directory: root()?.join(name.replace('.', "!")) })
    }

    pub(super) fn bad_name() -> Exit {
        let line = "AMQ7048E: The queue manager name is either not valid or not known.";
        Exit::new(Exit::BAD_NAME, line)
    }

    pub(super) fn existing(name: &str) -> Ending<Self> {
        let home = Self::of(name)?;
        home.check_exists().map(|()| home)
    }

    fn check_exists(&self) -> Ending {
        let absent = Exit::new(Exit::ABSENT, NO_SUCH_MANAGER);
        let (mark, directory) = (self.directory.join(MARK), self.directory.display());
        match mark.try_exists().map_err(Exit::cannot("open", &self.directory))? {
            true => Ok(()),
            false if self.directory.exists() => {
                Err(absent.with_line(format_args!("{directory} was not made by Baton's crtmqm.")))
            }
            false => Err(absent),
        }
    }

    pub fn find(name: &str) -> Option<Self> {
        Self::existing(name).ok()
    }

    pub fn find_default() -> Option<Self> {
        Self::find(fs::read_to_string(root().ok()?.join(DEFAULT)).ok()?.trim())
    }

    /// In name order.
    pub(super) fn all() -> Ending<Vec<Self>> {
        let root = root()?;
        let entries = match fs::read_dir(&root) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(Exit::cannot("read", &root))?,
        };
        let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let mut all = Vec::from_iter(names.filter_map(|name| Self::find(&name.replace('!', "."))));
        all.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(all)
    }

    pub fn data(&self) -> PathBuf {
        self.directory.join("data")
    }

    pub(super) fn config(&self) -> PathBuf {
        self.directory.join("baton.toml")
    }

    pub(super) fn mark_made(&self) -> Ending {
        write(&self.directory.join(MARK), "dltmqm deletes this directory and all that is in it.\n")
    }

    pub(super) fn is_default(&self) -> bool {
        Self::find_default().is_some_and(|default| default.name == self.name)
    }

    pub(super) fn set_default(&self, is_default: bool) -> Ending {
        let path = root()?.join(DEFAULT);
        if is_default { write(&path, &self.name) } else { remove(&path) }
    }

    /// `None` as it starts.
    pub(super) fn note_ended(&self, how: Option<&str>) -> Ending {
        let path = self.directory.join(ENDED);
        how.map_or_else(|| remove(&path), |how| write(&path, how))
    }

    pub(super) fn how_it_ended(&self) -> &'static str {
        match fs::read_to_string(self.directory.join(ENDED)).as_deref() {
            Ok("immediately") => "immediately",
            // A queue manager that stops in good order withdraws its address.
            Err(_) if self.data().join("local.url").exists() => "unexpectedly",
            _ => "normally",
        }
    }

    /// Waits for any command that starts or deletes it, and keeps the next out until this is
    /// dropped. Those lock it alone, and the others shared.
    pub(super) fn take_turn(&self, lock: fn(&File) -> io::Result<()>) -> Ending<File> {
        let turn = File::open(&self.directory).and_then(|file| lock(&file).map(|()| file));
        // The one before may have been `dltmqm`.
        self.check_exists()?;
        turn.map_err(Exit::cannot("lock", &self.directory))
    }

    /// The same for a mere look. `None` if it would have to wait.
    pub(super) fn try_turn(&self) -> Ending<Option<File>> {
        let file = File::open(&self.directory).map_err(Exit::cannot("open", &self.directory))?;
        let is_locked = acquired(file.try_lock_shared(), &self.directory)?;
        Ok(is_locked.then_some(file))
    }

    /// Whoever asks must have the turn, since asking would fail a start at that very moment.
    pub(super) fn is_running(&self) -> Ending<bool> {
        let Some(lock) = self.data_lock()? else { return Ok(false) };
        // Instances that permit a standby share the lock. Otherwise two who ask can.
        let may_be_shared = self.data().join("owners").exists();
        let attempt = if may_be_shared { lock.try_lock() } else { lock.try_lock_shared() };
        Ok(!acquired(attempt, &self.data())?)
    }

    /// The file that a queue manager keeps locked, if one has ever run.
    pub(super) fn data_lock(&self) -> Ending<Option<File>> {
        let path = self.data().join("lock");
        match File::options().append(true).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some).map_err(Exit::cannot("open", &path)),
        }
    }
}

pub fn acquired(attempt: Result<(), TryLockError>, path: &Path) -> Ending<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(Exit::cannot("lock", path)(error)),
    }
}

pub fn write(path: &Path, text: &str) -> Ending {
    let written = File::create(path)
        .and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.sync_all()));
    written.map_err(Exit::cannot("write", path))
}

fn remove(path: &Path) -> Ending {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(Exit::cannot("remove", path)),
    }
}
