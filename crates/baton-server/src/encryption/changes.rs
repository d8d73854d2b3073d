//! Making a key file, and adding and removing keys. A crash leaves it as it was, or as it was to be.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use baton_model::clock::wall_clock;
use baton_platform::files::{OpenOptionsExt, copy_owner, is_at, sync_directory};
use baton_store::backup::Reader;
use baton_store::encryption::{KeyId, Keyring};

use super::key_file::{open, parse, refusal};
use crate::data_dir::DataDir;
use crate::{Database, ServerError};

/// Makes a file with one key, and never replaces one.
pub fn init(path: &Path) -> Result<Keyring, ServerError> {
    let keys = Keyring::generate(wall_clock() / 1000)?;
    let path = &std::path::absolute(path).map_err(ServerError::file("create", path))?;
    match publish(path, &keys, |_, draft| fs::hard_link(draft, path)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            Err(ServerError::Key(format!(
                "{} exists, and data may depend on it; `baton key rotate` adds a key",
                path.display()
            )))
        }
        published => published.map(|()| keys).map_err(ServerError::file("create", path)),
    }
}

/// Adds a key, which becomes the current one.
pub fn rotate(path: &Path) -> Result<Keyring, ServerError> {
    change(path, |keys| Ok(keys.rotated(wall_clock() / 1000)?))
}

/// Removes a key, if the queue manager of each of the `data` directories is done with it.
pub fn retire(
    path: &Path,
    id: KeyId,
    (data, database): (&[PathBuf], Option<&Database>),
) -> Result<Keyring, ServerError> {
    change(path, |keys| {
        let (current, refuse) = (keys.current().id(), |why| Err(ServerError::Key(why)));
        if keys.get(id).is_none() {
            return refuse(format!("{} has no key {id}", path.display()));
        } else if id == current {
            return refuse(format!("{id} is the current key; run `baton key rotate` first"));
        }
        for directory in data {
            // Until the journal is under the current key, other stores may be under any.
            let found = key_of(directory, database, keys)?;
            if found != current {
                return refuse(format!(
                    "{} is still under key {found}; let its queue manager run with this file until it is under {current}",
                    directory.display()
                ));
            } else if let Some(file) = rejoin_file_under(directory, id)? {
                return refuse(format!(
                    "{} needs key {id}, and may have the only copy of its messages; restore it, or move it away with a copy of the key file",
                    file.display()
                ));
            }
        }
        Ok(keys.without(id))
    })
}

fn rejoin_file_under(data: &Path, id: KeyId) -> Result<Option<PathBuf>, ServerError> {
    let is_under_it = |path: &PathBuf| {
        let open = |file| Reader::open(file, path.display().to_string(), None).ok();
        path.extension().is_some_and(|it| it == "backup")
            && File::open(path).ok().and_then(open).is_some_and(|(it, _)| it.key() == Some(id))
    };
    let entries = fs::read_dir(data).map_err(ServerError::file("read", data))?;
    Ok(entries.flatten().map(|entry| entry.path()).find(is_under_it))
}

/// Which of `keys` a queue manager's journal is under, whether it runs or not. A rotation comes to
/// the journal last.
pub fn key_of(
    data: &Path,
    database: Option<&Database>,
    keys: &Keyring,
) -> Result<KeyId, ServerError> {
    let found = DataDir::unlocked(data, database)?.protection()?;
    let found = found.ok_or_else(|| ServerError::NotData(data.to_owned()))?;
    let key = found.older_key.or(found.key);
    found.admit(Some(keys))?;
    Ok(key.expect("only an encrypted store admits keys"))
}

/// Of two changes at once, one would otherwise undo the other, whose key may be in use already.
fn change(
    path: &Path,
    how: impl FnOnce(&Keyring) -> Result<Keyring, ServerError>,
) -> Result<Keyring, ServerError> {
    let failed = |error| refusal(path, error);
    if !fs::metadata(path).map_err(failed)?.is_file() {
        return Err(refusal(path, "only a regular file can be changed"));
    }
    let (file, real) = loop {
        let (file, real) = (open(path)?, fs::canonicalize(path).map_err(failed)?);
        file.lock().map_err(ServerError::file("lock", path))?;
        if is_at(&file, &real).map_err(failed)? {
            break (file, real);
        }
    };
    let keys = how(&parse(&file, path)?)?;
    let replace = |new: &File, draft: &Path| {
        // Root may be rotating the keys of a service's user.
        copy_owner(&file, new)?;
        fs::rename(draft, &real)
    };
    publish(&real, &keys, replace).map(|()| keys).map_err(ServerError::file("replace", path))
}

/// Writes and syncs a draft beside `path`, for `name` to give it that name.
fn publish(
    path: &Path,
    keys: &Keyring,
    name: impl FnOnce(&File, &Path) -> io::Result<()>,
) -> io::Result<()> {
    let directory = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let draft = directory.join(format!(".baton-key-{:016x}.tmp", random()?));
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
    let written = file.write_all(keys.reveal().as_bytes()).and_then(|()| file.sync_all());
    let named = written.and_then(|()| name(&file, &draft));
    drop(fs::remove_file(&draft));
    named.and_then(|()| sync_directory(directory))
}

fn random() -> io::Result<u64> {
    getrandom::u64().map_err(|error| io::Error::other(error.to_string()))
}
