//! The file by which the owner of the data directory finds the loopback listener.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use crate::ServerError;
use crate::auth::write_private;

const FILE: &str = "local.url";

/// The file goes when this does.
pub struct LocalUrl {
    path: PathBuf,
    url: String,
}

impl LocalUrl {
    pub fn new(data: &Path, address: SocketAddr) -> Self {
        Self { path: data.join(FILE), url: format!("amqp://{address}") }
    }

    pub fn publish(&self) {
        // A full disk must not stop a start, which is how it gets emptied.
        if let Err(error) = write_private(&self.path, &self.url) {
            tracing::warn!(name: "BTN0205", "{}", ServerError::file("write", &self.path)(error));
        }
    }

    /// Removes what a killed broker has left.
    pub fn withdraw_any(data: &Path) {
        let _ = fs::remove_file(data.join(FILE));
    }
}

impl Drop for LocalUrl {
    fn drop(&mut self) {
        // In a shared directory, it may be a successor's by now.
        if fs::read_to_string(&self.path).is_ok_and(|text| text.trim() == self.url) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
