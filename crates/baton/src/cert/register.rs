//! The CA's copies of what it has issued, so that a name can be revoked wherever its files went.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use baton_tls::Issued;

use super::files::NewFiles;
use crate::failure::{Failure, Outcome};

const DIRECTORY: &str = "issued";

fn entries(directory: &Path) -> Outcome<Vec<PathBuf>> {
    let paths = fs::read_dir(directory).and_then(|all| all.map(|it| Ok(it?.path())).collect());
    match paths {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        paths => paths.map_err(Failure::cannot(format!("read {}", directory.display()))),
    }
}

pub fn add(files: &mut NewFiles, home: &Path, name: &str, issued: &Issued) {
    let file = format!("{:016x}.pem", RandomState::new().hash_one(name));
    files.add_public(home.join(DIRECTORY).join(name).join(file), issued.certificate_pem());
}

pub fn of_name(home: &Path, name: &str) -> Outcome<Vec<PathBuf>> {
    entries(&home.join(DIRECTORY).join(name))
}

/// Subjects match in any case, so two such names would be one user.
pub fn check_distinct(home: &Path, names: &[String]) -> Outcome {
    let issued = entries(&home.join(DIRECTORY))?;
    let issued = issued.iter().filter_map(|path| path.file_name()?.to_str());
    for other in issued.chain(names.iter().map(String::as_str)) {
        if let Some(name) = names.iter().find(|it| *it != other && it.eq_ignore_ascii_case(other)) {
            return Err(Failure::new(format!("{name} differs from {other} only in case")));
        }
    }
    Ok(())
}
