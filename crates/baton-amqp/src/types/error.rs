//! The error that a detach, end, close or rejection carries.

use std::fmt;

use crate::codec::composite::composite;
use crate::{Fields, Symbol, Value};

/// The standard error conditions.
pub mod condition {
    macro_rules! conditions {
        ($($constant:ident = $name:literal,)*) => {
            $(#[doc = concat!("`", $name, "`")] pub const $constant: &str = $name;)*
        };
    }

    conditions! {
        INTERNAL_ERROR = "amqp:internal-error",
        NOT_FOUND = "amqp:not-found",
        UNAUTHORIZED_ACCESS = "amqp:unauthorized-access",
        DECODE_ERROR = "amqp:decode-error",
        RESOURCE_LIMIT_EXCEEDED = "amqp:resource-limit-exceeded",
        NOT_ALLOWED = "amqp:not-allowed",
        INVALID_FIELD = "amqp:invalid-field",
        NOT_IMPLEMENTED = "amqp:not-implemented",
        RESOURCE_LOCKED = "amqp:resource-locked",
        PRECONDITION_FAILED = "amqp:precondition-failed",
        RESOURCE_DELETED = "amqp:resource-deleted",
        ILLEGAL_STATE = "amqp:illegal-state",
        FRAME_SIZE_TOO_SMALL = "amqp:frame-size-too-small",
        CONNECTION_FORCED = "amqp:connection:forced",
        FRAMING_ERROR = "amqp:connection:framing-error",
        CONNECTION_REDIRECT = "amqp:connection:redirect",
        WINDOW_VIOLATION = "amqp:session:window-violation",
        ERRANT_LINK = "amqp:session:errant-link",
        HANDLE_IN_USE = "amqp:session:handle-in-use",
        UNATTACHED_HANDLE = "amqp:session:unattached-handle",
        DETACH_FORCED = "amqp:link:detach-forced",
        TRANSFER_LIMIT_EXCEEDED = "amqp:link:transfer-limit-exceeded",
        MESSAGE_SIZE_EXCEEDED = "amqp:link:message-size-exceeded",
        LINK_REDIRECT = "amqp:link:redirect",
        LINK_STOLEN = "amqp:link:stolen",
        TRANSACTION_UNKNOWN_ID = "amqp:transaction:unknown-id",
        TRANSACTION_ROLLBACK = "amqp:transaction:rollback",
        TRANSACTION_TIMEOUT = "amqp:transaction:timeout",
    }
}

composite! {
    /// Why a link, session, connection or delivery failed.
    pub struct Error = ERROR {
        /// The kind of failure; see [`condition`].
        condition: Symbol => required,
        /// An explanation for people.
        description: Option<String>,
        /// Details for programs.
        info: Fields,
    }
}

impl Error {
    /// An error with a description and no info.
    pub fn new(condition: impl Into<Symbol>, description: impl Into<String>) -> Self {
        let description = Some(description.into());
        Self { condition: condition.into(), description, info: Fields::new() }
    }

    /// Adds an entry to the info map.
    #[must_use]
    pub fn with_info(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.info.insert(name, value);
        self
    }

    /// Gives up the least useful part, towards saving `excess` bytes. Repeated calls reach nothing.
    pub(crate) fn shorten(&mut self, excess: usize) {
        let cut = |text: &mut String| {
            text.truncate(text.floor_char_boundary(text.len().saturating_sub(excess)));
        };
        match &mut self.description {
            Some(description) if description.len() > excess => cut(description),
            _ if !self.info.is_empty() => drop(self.info.0.pop()),
            Some(_) => self.description = None,
            None => cut(&mut self.condition.0),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.description {
            Some(description) => write!(f, "{description} ({})", self.condition),
            None => self.condition.fmt(f),
        }
    }
}

impl std::error::Error for Error {}
