//! Reading a key file, at first and again.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use baton_platform::files::{permits_any, sync_directory};
use baton_store::StoreError;
use baton_store::encryption::{Keyring, Protection};
use parking_lot::Mutex;

use crate::ServerError;

/// Over ten thousand keys.
const MOST_BYTES: u64 = 1 << 20;

/// Its clones share the keys that were read last.
#[derive(Clone)]
pub struct KeyFile {
    path: PathBuf,
    /// A pipe can be read only once.
    is_regular: bool,
    keys: Arc<Mutex<Keyring>>,
}

pub(super) fn refusal(path: &Path, what: impl ToString) -> ServerError {
    let (path, what) = (path.display().to_string(), what.to_string());
    match path.trim_start().starts_with("baton keys") || path.contains('\n') {
        true => ServerError::Key("give the key file's path, not its text".to_owned()),
        false => StoreError::KeyFile { path, what }.into(),
    }
}

pub(super) fn open(path: &Path) -> Result<File, ServerError> {
    File::open(path).map_err(|error| refusal(path, error))
}

pub(super) fn parse(file: &File, path: &Path) -> Result<Keyring, ServerError> {
    let mut bytes = Vec::new();
    let read = file.take(MOST_BYTES + 1).read_to_end(&mut bytes).and_then(|_| file.metadata());
    if permits_any(&read.map_err(|error| refusal(path, error))?, 0o077) {
        return Err(refusal(path, "it is open to other users; run chmod 600 on it"));
    } else if bytes.len() as u64 > MOST_BYTES {
        return Err(refusal(path, "it is longer than 1 MiB"));
    }
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| refusal(path, "it is not UTF-8 text"))?;
    Ok(Keyring::parse(text, &path.display().to_string())?)
}

/// No data may come to depend on a key that a power cut could take out of the file again.
fn make_durable(file: &File, path: &Path) -> Result<(), ServerError> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};
    let sync_name = |real: PathBuf| sync_directory(real.parent().unwrap_or(&real));
    match file.sync_all().and_then(|()| sync_name(fs::canonicalize(path)?)) {
        // Secrets are often mounted where nothing can be synced, or need be.
        Err(error)
            if matches!(
                error.kind(),
                InvalidInput | PermissionDenied | ReadOnlyFilesystem | Unsupported
            ) =>
        {
            Ok(())
        }
        synced => synced.map_err(ServerError::file("sync", path)),
    }
}

impl KeyFile {
    pub fn read(path: &Path) -> Result<Self, ServerError> {
        let file = open(path)?;
        let (keys, is_regular) =
            (parse(&file, path)?, file.metadata().is_ok_and(|it| it.is_file()));
        if is_regular {
            make_durable(&file, path)?;
        }
        Ok(Self { path: path.to_owned(), is_regular, keys: Arc::new(Mutex::new(keys)) })
    }

    pub fn keys(&self) -> Keyring {
        self.keys.lock().clone()
    }

    /// Takes the file as it is now if it opens the `journal`, for an instance that has no store open.
    pub(crate) fn read_again(&self, journal: Option<Protection>) -> Result<(), ServerError> {
        self.read_again_if(|found| Ok(journal.map_or(Ok(()), |it| it.admit(Some(found)))?))
    }

    /// Takes the file as it is now, unless it lacks the key in use: then it is likely another
    /// queue manager's, and will be put right, so the stores must not come to need it.
    pub(super) fn follow(&self) -> Result<(), ServerError> {
        let in_use = self.keys().current().id();
        self.read_again_if(|found| match found.get(in_use) {
            Some(_) => Ok(()),
            None => Err(refusal(
                &self.path,
                format!("it no longer has key {in_use}, which the next start needs; put that back"),
            )),
        })
    }

    fn read_again_if(
        &self,
        accept: impl FnOnce(&Keyring) -> Result<(), ServerError>,
    ) -> Result<(), ServerError> {
        if self.is_regular {
            let file = open(&self.path)?;
            let found = parse(&file, &self.path)?;
            accept(&found)?;
            if found.current().id() != self.keys().current().id() {
                make_durable(&file, &self.path)?;
            }
            *self.keys.lock() = found;
        }
        Ok(())
    }

    /// Whoever gets a copy of that directory would get the keys with it.
    pub(crate) fn warn_if_within(&self, data: &Path) {
        if let (Ok(file), Ok(data)) = (fs::canonicalize(&self.path), fs::canonicalize(data))
            && file.starts_with(data)
        {
            tracing::warn!(
                name: "BTN0220",
                "the key file is in the data directory; keep it on another disk"
            );
        }
    }
}
