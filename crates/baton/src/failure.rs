//! Why a command failed, as one line and an exit status.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::process::ExitCode;

use baton_client::{ErrorKind, ReasonCode, Refusal};
use baton_model::refusal::Printable;

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    line: String,
    kind: Kind,
}

#[derive(Debug, PartialEq)]
enum Kind {
    Failed,
    Usage,
    BrokenPipe,
}

impl Failure {
    pub fn new(line: impl Display) -> Self {
        Self { line: line.to_string(), kind: Kind::Failed }
    }

    /// The command itself is wrong, so running it again cannot help.
    pub fn usage(line: impl Display) -> Self {
        Self { kind: Kind::Usage, ..Self::new(line) }
    }

    /// For `map_err`: "cannot `action`: the system's words".
    pub fn cannot(action: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |error| Self {
            line: format!("cannot {action}: {error}"),
            kind: match error.kind() {
                io::ErrorKind::BrokenPipe => Kind::BrokenPipe,
                _ => Kind::Failed,
            },
        }
    }

    /// Where nothing is consumed, a reader that has seen enough, such as `head`, is no failure.
    pub fn unless_reader_left(self) -> Outcome {
        if self.kind == Kind::BrokenPipe { Ok(()) } else { Err(self) }
    }

    /// Adds a sentence on where the failure leaves things.
    pub fn noting(mut self, sentence: impl Display) -> Self {
        let stop = if self.line.ends_with(['.', '?']) { "" } else { "." };
        self.line = format!("{}{stop} {sentence}", self.line);
        self
    }

    pub fn report(&self) -> ExitCode {
        let _ = writeln!(io::stderr(), "baton: {self}");
        ExitCode::from(if self.kind == Kind::Usage { 2 } else { 1 })
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable(&without_passwords(&self.line)).fmt(f)
    }
}

impl std::error::Error for Failure {}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal)
    }
}

impl From<baton_tls::TlsError> for Failure {
    fn from(error: baton_tls::TlsError) -> Self {
        Self::new(error)
    }
}

impl From<baton_client::Error> for Failure {
    fn from(error: baton_client::Error) -> Self {
        match (error.kind(), error.reason_code()) {
            (ErrorKind::Invalid, ReasonCode::OPTIONS_ERROR) => Self::usage(error),
            _ => Self::new(error),
        }
    }
}

/// Hides the credentials of any URL, since one given in the wrong place is quoted back.
pub fn without_passwords(text: &str) -> String {
    let hide = |word: &str| match word.split_once("://") {
        Some((scheme, rest)) if !rest.starts_with("USER:") && !rest.starts_with("[USER:") => {
            rest.rsplit_once('@').map(|(_, hosts)| format!("{scheme}://***@{hosts}"))
        }
        _ => None,
    };
    let words = text.split_inclusive(char::is_whitespace);
    words.map(|word| hide(word).unwrap_or_else(|| word.to_owned())).collect()
}
