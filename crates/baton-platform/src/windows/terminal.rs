//! The console.

use std::io;

use winsafe::HSTD;
use winsafe::co::{CONSOLE, STD_HANDLE};

use super::io_error;

/// It also has the console obey escape sequences.
pub struct RawMode(Vec<(HSTD, CONSOLE)>);

impl RawMode {
    pub fn enter() -> io::Result<Self> {
        let escapes =
            CONSOLE::ENABLE_PROCESSED_OUTPUT | CONSOLE::ENABLE_VIRTUAL_TERMINAL_PROCESSING;
        let mut changed = Self(Vec::new());
        for (stream, mode) in [(STD_HANDLE::INPUT, CONSOLE::NoValue), (STD_HANDLE::OUTPUT, escapes)]
        {
            // The guard would close the process's own stream.
            let stream = HSTD::GetStdHandle(stream).map_err(io_error)?.leak();
            let before = stream.GetConsoleMode().map_err(io_error)?;
            stream.SetConsoleMode(mode).map_err(io_error)?;
            changed.0.push((stream, before));
        }
        Ok(changed)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        for (stream, before) in &self.0 {
            let _ = stream.SetConsoleMode(*before);
        }
    }
}
