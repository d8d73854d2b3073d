//! The one error type.

use std::fmt::{self, Display, Write};
use std::path::Path;

/// Why TLS failed, in one line that names the cause and the file or certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsError {
    kind: Kind,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The files or settings of this end.
    Setup,
    /// One end will not take the other's certificate, or its protocol.
    Refusal,
    /// The network failed, or garbled what it carried.
    Broken,
    HangUp,
}

impl TlsError {
    pub(crate) fn new(kind: Kind, text: impl Display) -> Self {
        Self { kind, text: text.to_string() }
    }

    pub(crate) fn setup(text: impl Display) -> Self {
        Self::new(Kind::Setup, text)
    }

    /// `predicate` goes on from the file's name, as in "has no certificate".
    pub(crate) fn in_file(path: &Path, predicate: impl Display) -> Self {
        Self::setup(format_args!("{} {predicate}", path.display()))
    }

    /// Whether the peer just went away, as a port scanner or a health check does.
    pub fn is_hang_up(&self) -> bool {
        self.kind == Kind::HangUp
    }

    /// Whether it will happen again until somebody changes a certificate or a setting.
    pub fn is_lasting(&self) -> bool {
        matches!(self.kind, Kind::Setup | Kind::Refusal)
    }
}

/// A peer chooses the names in its certificate, and must not be able to forge a line of the log.
impl Display for TlsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.chars().try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_default()),
            false => f.write_char(c),
        })
    }
}

impl std::error::Error for TlsError {}
