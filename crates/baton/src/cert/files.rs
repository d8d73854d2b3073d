//! Writing certificates and keys: whole, and never over one that exists.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use baton_platform::files::{DirBuilderExt, set_mode, sync_directory};
use tempfile::NamedTempFile;

use crate::failure::{Failure, Outcome};

const PUBLIC: u32 = 0o644;
const PRIVATE: u32 = 0o600;

/// Files that are made together, or not at all.
#[derive(Default)]
pub struct NewFiles(Vec<(PathBuf, Vec<u8>, u32)>);

impl NewFiles {
    pub fn add_public(&mut self, path: PathBuf, contents: impl Into<Vec<u8>>) {
        self.0.push((path, contents.into(), PUBLIC));
    }

    pub fn add_private(&mut self, path: PathBuf, contents: impl Into<Vec<u8>>) {
        self.0.push((path, contents.into(), PRIVATE));
    }

    /// Returns their paths.
    pub fn write(self, remedy_if_taken: &str) -> Outcome<Vec<PathBuf>> {
        if let Some((taken, ..)) = self.0.iter().find(|(path, ..)| path.symlink_metadata().is_ok())
        {
            let cause = format!("{} exists, and is never overwritten", taken.display());
            return Err(Failure::new(cause).noting(remedy_if_taken));
        }
        let mut written = Vec::new();
        for (path, contents, mode) in self.0 {
            let persist = |file: NamedTempFile| Ok(file.persist_noclobber(&path)?);
            if let Err(error) = beside(&path, &contents, mode).and_then(persist) {
                written.iter().for_each(|path| drop(fs::remove_file(path)));
                return Err(Failure::cannot(format!("write {}", path.display()))(error));
            }
            written.push(path);
        }
        Ok(written)
    }
}

/// A queue manager that reads the file meanwhile sees the old contents or the new.
pub fn replace_public(path: &Path, contents: &str) -> Outcome {
    let replace = || {
        beside(path, contents.as_bytes(), PUBLIC)?.persist(path)?;
        sync_directory(directory_of(path))
    };
    replace().map_err(Failure::cannot(format!("write {}", path.display())))
}

fn beside(path: &Path, contents: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    DirBuilder::new().recursive(true).mode(0o755).create(directory_of(path))?;
    let mut file = NamedTempFile::new_in(directory_of(path))?;
    file.write_all(contents)?;
    set_mode(file.as_file(), mode)?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn directory_of(path: &Path) -> &Path {
    path.parent().expect("it is a name joined to a directory")
}
