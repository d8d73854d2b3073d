//! A queue manager on this host that a command names by its data directory.

use std::path::PathBuf;
use std::{fmt, fs};

use baton_platform::process::is_alive;

pub const ANNOUNCEMENT: &str = "local.url";

pub struct Local {
    pub data: PathBuf,
    /// Present if `crtmqm` made it.
    pub name: Option<String>,
}

impl Local {
    /// Whether the last process that had the directory has gone. Trying its lock instead could
    /// make a start fail.
    pub fn is_stopped(&self) -> bool {
        // It may run in another container, where its number means nothing here.
        if !matches!(self.data.join(ANNOUNCEMENT).try_exists(), Ok(false)) {
            return false;
        }
        let Ok(text) = fs::read_to_string(self.data.join("lock")) else {
            return self.name.is_some();
        };
        !text.trim().parse().is_ok_and(is_alive)
    }
}

impl fmt::Display for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => f.write_str(name),
            None => write!(f, "the queue manager of {}", self.data.display()),
        }
    }
}
