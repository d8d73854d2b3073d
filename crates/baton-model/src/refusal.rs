//! A refusal that explains itself.

#![warn(missing_docs)]

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ReasonCode;

/// The reason code, the object, the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Refusal {
    /// The number to match on.
    pub code: ReasonCode,
    /// The queue or other object's name; empty when there is none.
    pub object: String,
    /// What was wrong, in words that may change.
    pub cause: String,
    /// What to do about it, likewise.
    pub remedy: String,
}

impl Refusal {
    /// A refusal with the catalogue's remedy for its code.
    pub fn new(code: ReasonCode, object: impl fmt::Display, cause: impl Into<String>) -> Self {
        let remedy = code.explanation().map_or("", |entry| entry.remedy);
        // The name may be a client's bad input, and must not make the answer long.
        let object: String = object.to_string().chars().take(256).collect();
        // The remedy is a command to paste, so only a name that a shell leaves alone goes in.
        let plain = object.chars().all(|c| c.is_alphanumeric() || "._-/%".contains(c));
        let remedy = if plain && !object.is_empty() && code != ReasonCode::UNKNOWN_REMOTE_Q_MGR {
            remedy.replace("NAME", &object)
        } else {
            remedy.to_owned()
        };
        Self { code, object, cause: cause.into(), remedy }
    }

    /// Replaces the catalogue's remedy with a more exact one.
    #[must_use]
    pub fn with_remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = remedy.into();
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.code)?;
        if !self.object.is_empty() {
            write!(f, "{}: ", Printable(&self.object))?;
        }
        write!(f, "{}", Printable(&self.cause))?;
        if !self.remedy.is_empty() {
            write!(f, ". {}", Printable(&self.remedy))?;
        }
        Ok(())
    }
}

impl std::error::Error for Refusal {}

/// Shows someone else's text with control characters escaped, so that it cannot forge a log line
/// or drive a terminal.
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use fmt::Write;
        self.0.chars().try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_default()),
            false => f.write_char(c),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_gives_code_object_cause_and_remedy() {
        let refusal = Refusal::new(ReasonCode::PUT_INHIBITED, "ORDERS", "puts are disabled");
        assert_eq!(
            refusal.to_string(),
            "2051 MQRC_PUT_INHIBITED: ORDERS: puts are disabled. \
             Allow them with `baton queue alter ORDERS put=enabled`."
        );
    }

    #[test]
    fn a_hostile_name_stays_text() {
        let refusal = Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, "a;b\n\x1b[2J", "missing");
        assert!(refusal.remedy.contains("create NAME"));
        assert!(refusal.to_string().contains(r"a;b\n\u{1b}[2J"));
    }
}
