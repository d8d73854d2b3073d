//! The file, or standard input, that bodies are read from.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;

use baton_model::limits::MAX_MESSAGE_LENGTH;
use clap::Args;

use crate::failure::{Failure, Outcome};

#[derive(Args)]
pub struct Input {
    /// Read this file; - is standard input
    #[arg(long, short)]
    file: Option<PathBuf>,
}

impl Input {
    pub fn open(&self) -> Outcome<Box<dyn Read + Send>> {
        if let Some(path) = self.path() {
            return Ok(Box::new(File::open(path).map_err(|error| self.failure(error))?));
        }
        if io::stdin().is_terminal() {
            let _ = writeln!(io::stderr(), "Reading standard input; end it with Ctrl-D.");
        }
        Ok(Box::new(io::stdin()))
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

pub fn within_limit(body: Vec<u8>) -> io::Result<Vec<u8>> {
    if body.len() as u64 <= MAX_MESSAGE_LENGTH {
        return Ok(body);
    }
    let code = baton_client::ReasonCode::MSG_TOO_BIG_FOR_Q_MGR;
    Err(io::Error::other(format!("{code}: a message may be at most 512 MiB")))
}
