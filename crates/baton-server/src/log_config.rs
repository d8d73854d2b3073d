//! The settings of the log. The program that embeds the server writes it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use baton_model::units::parse_size;
use baton_platform::files::OpenOptionsExt;
use parking_lot::RwLock;
use tracing::Level;

use crate::ServerError;
use crate::config::setting;
use crate::data_dir::create_private;

const MIN_FILE_BYTES: u64 = 4 << 10;
const MAX_OLD_FILES: u32 = 999;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LogConfig {
    pub format: LogFormat,
    pub level: LogLevel,
    /// Standard error, if absent.
    pub file: Option<PathBuf>,
    /// The file is set aside before it grows past this.
    pub file_bytes: u64,
    pub old_files: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

/// The least severe level that is logged. Its clones change with it.
#[derive(Clone, Debug)]
pub struct LogLevel(Arc<RwLock<Level>>);

/// The settings as the user wrote them.
#[derive(Clone, Debug, Default)]
pub struct LogOverrides {
    pub format: Option<String>,
    pub level: Option<String>,
    pub file: Option<PathBuf>,
    pub file_size: Option<String>,
    pub files: Option<String>,
}

impl LogLevel {
    pub fn get(&self) -> Level {
        *self.0.read()
    }

    pub(crate) fn set(&self, level: Level) {
        *self.0.write() = level;
    }
}

pub(crate) fn parse_level(text: &str) -> Result<Level, String> {
    match &*text.to_ascii_lowercase() {
        "error" => Ok(Level::ERROR),
        "warn" | "warning" => Ok(Level::WARN),
        "info" => Ok(Level::INFO),
        "debug" => Ok(Level::DEBUG),
        _ => Err("expected error, warn, info or debug".to_owned()),
    }
}

fn parse_format(text: &str) -> Result<LogFormat, String> {
    match &*text.to_ascii_lowercase() {
        "text" => Ok(LogFormat::Text),
        "json" => Ok(LogFormat::Json),
        _ => Err("expected text or json".to_owned()),
    }
}

fn parse_file_size(text: &str) -> Result<u64, String> {
    let bytes = Some(parse_size(text)?).filter(|bytes| *bytes >= MIN_FILE_BYTES);
    bytes.ok_or_else(|| "expected at least 4KiB".to_owned())
}

fn parse_old_files(text: &str) -> Result<u32, String> {
    let count = text.parse().ok().filter(|count| *count <= MAX_OLD_FILES);
    count.ok_or_else(|| format!("expected a whole number up to {MAX_OLD_FILES}"))
}

fn is_same(one: &Path, other: &Path) -> bool {
    std::path::absolute(one).ok() == std::path::absolute(other).ok()
}

impl LogConfig {
    pub(crate) fn load(
        given: LogOverrides,
        in_file: LogOverrides,
        audit_log: Option<&Path>,
    ) -> Result<Self, ServerError> {
        let or = |given: Option<String>, in_file, default: &str| {
            given.or(in_file).unwrap_or_else(|| default.to_owned())
        };
        let format = or(given.format, in_file.format, "text");
        let level = or(given.level, in_file.level, "info");
        let file_size = or(given.file_size, in_file.file_size, "64MiB");
        let files = or(given.files, in_file.files, "9");
        let file = given.file.or(in_file.file);
        if file.as_deref().zip(audit_log).is_some_and(|(log, audit)| is_same(log, audit)) {
            let cause = "log_file is the audit log too; give each a file of its own";
            return Err(ServerError::Setting(cause.to_owned()));
        }
        Ok(Self {
            format: setting("log_format", &format, parse_format)?,
            level: LogLevel(Arc::new(RwLock::new(setting("log_level", &level, parse_level)?))),
            file,
            file_bytes: setting("log_file_size", &file_size, parse_file_size)?,
            old_files: setting("log_files", &files, parse_old_files)?,
        })
    }

    /// Makes the file, so that a wrong path stops the start. It may be in a new data directory.
    pub fn prepare(&self, data: &Path) -> Result<(), ServerError> {
        let Some(path) = &self.file else { return Ok(()) };
        if path.parent().is_some_and(|directory| is_same(directory, data)) {
            create_private(data)?;
        }
        // Opening a pipe would wait for its reader.
        if path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) {
            return Ok(());
        }
        let opened = File::options().create(true).append(true).mode(0o600).open(path);
        opened.map(drop).map_err(ServerError::file("write the log to", path))
    }
}
