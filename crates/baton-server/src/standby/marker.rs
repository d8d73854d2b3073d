//! The file that says that a data directory's stores are in a database. Without it, a start with
//! the wrong settings would begin with no messages, and say nothing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use baton_platform::files::sync_directory;
use baton_store::shared::text::{after_heading, heading};

use super::Database;
use crate::ServerError;

pub const NAME: &str = "database";

pub fn path(data: &Path) -> PathBuf {
    data.join(NAME)
}

/// Where the stores were last, if in a database.
pub fn read(data: &Path) -> Result<Option<String>, ServerError> {
    let path = path(data);
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(ServerError::file("read", &path))?,
    };
    let place = after_heading(NAME, &text, &path.display().to_string())?;
    Ok(Some(place.map_or("a database", str::trim).to_owned()))
}

pub fn write(data: &Path, database: &Database) -> Result<(), ServerError> {
    let path = path(data);
    let text = format!("{}{}\n", heading(NAME), database.place);
    let written = File::create(&path)
        .and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.sync_all()));
    written.and_then(|()| sync_directory(data)).map_err(ServerError::file("write", &path))
}
