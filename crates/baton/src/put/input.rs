//! The file, or standard input, that bodies are read from.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::PathBuf;

use baton_model::limits::MAX_MESSAGE_LENGTH;
use baton_platform::files::of_stream;
use clap::Args;

use crate::failure::{Failure, Outcome};

#[derive(Args)]
pub struct Input {
    /// Read this file; - is standard input
    #[arg(long, short)]
    file: Option<PathBuf>,
}

impl Input {
    pub fn open(&self) -> Outcome<File> {
        if let Some(path) = self.path() {
            return File::open(path).map_err(|error| self.failure(error));
        }
        if io::stdin().is_terminal() {
            let _ = writeln!(io::stderr(), "Reading standard input; end it with Ctrl-D.");
        }
        of_stream(io::stdin()).map_err(|error| self.failure(error))
    }

    /// Opens it as one body, and refuses a file that is too long for that.
    pub fn open_body(&self) -> Outcome<File> {
        let file = self.open()?;
        let checked = extent(&file).map_or(Ok(()), |(_, length)| check_length(length));
        checked.map(|()| file).map_err(|error| self.failure(error))
    }

    pub fn failure(&self, error: io::Error) -> Failure {
        let name = self.path().map_or("standard input".into(), |path| path.to_string_lossy());
        Failure::cannot(format!("read {name}"))(error)
    }

    fn path(&self) -> Option<&PathBuf> {
        self.file.as_ref().filter(|path| path.as_os_str() != "-")
    }
}

pub fn read_whole(input: impl Read) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    input.take(MAX_MESSAGE_LENGTH + 1).read_to_end(&mut body)?;
    within_limit(body)
}

/// Where a regular file stands, and how much of it is left.
pub fn extent(mut file: &File) -> Option<(u64, u64)> {
    let size = file.metadata().ok().filter(|metadata| metadata.is_file())?.len();
    let start = file.stream_position().ok()?;
    Some((start, size.saturating_sub(start)))
}

pub fn within_limit(body: Vec<u8>) -> io::Result<Vec<u8>> {
    check_length(body.len() as u64).map(|()| body)
}

pub fn check_length(length: u64) -> io::Result<()> {
    if length <= MAX_MESSAGE_LENGTH {
        return Ok(());
    }
    let code = baton_client::ReasonCode::MSG_TOO_BIG_FOR_Q_MGR;
    Err(io::Error::other(format!("{code}: a message may be at most 512 MiB")))
}
