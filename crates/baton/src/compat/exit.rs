//! How IBM's control commands fail: with a line, and a status that scripts test.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use crate::failure::Failure;

pub const NO_SUCH_MANAGER: &str = "AMQ8118E: IBM MQ queue manager does not exist.";
pub const NOT_AVAILABLE: &str = "AMQ8146E: IBM MQ queue manager not available.";

pub type Ending<T = ()> = Result<T, Exit>;

pub struct Exit {
    status: u8,
    text: String,
}

impl Exit {
    pub const RUNNING: u8 = 5;
    pub const EXISTS: u8 = 8;
    pub const ABSENT: u8 = 16;
    pub const BAD_ARGUMENT: u8 = 39;
    pub const STOPPED: u8 = 40;
    pub const UNEXPECTED: u8 = 71;
    pub const BAD_NAME: u8 = 72;

    pub fn new(status: u8, line: impl Display) -> Self {
        Self { status, text: Failure::new(line).to_string() }
    }

    pub fn unexpected(line: impl Display) -> Self {
        Self::new(Self::UNEXPECTED, line)
    }

    /// For `map_err`.
    pub fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::unexpected(format_args!("Cannot {action} {}: {error}", path.display()))
    }

    #[must_use]
    pub fn with_line(self, line: impl Display) -> Self {
        Self { text: format!("{}\n{}", self.text, Failure::new(line)), ..self }
    }

    pub fn report(&self) -> ExitCode {
        let _ = writeln!(io::stderr(), "{}", self.text);
        ExitCode::from(self.status)
    }
}

impl From<Failure> for Exit {
    fn from(failure: Failure) -> Self {
        Self::unexpected(failure)
    }
}
