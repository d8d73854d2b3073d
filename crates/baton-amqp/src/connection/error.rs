//! What can go wrong: by the peer's doing, or in a call.

use crate::{DecodeError, condition};

/// The peer broke the protocol, exceeded a limit or fell silent. The connection is finished:
/// write the remaining output, which tells the peer why, and drop the transport.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{description} ({condition})")]
pub struct ProtocolError {
    /// One of the standard [`condition`]s.
    pub condition: &'static str,
    /// What happened.
    pub description: String,
}

impl ProtocolError {
    #[cold]
    pub(super) fn new(condition: &'static str, description: impl Into<String>) -> Self {
        Self { condition, description: description.into() }
    }

    pub(super) fn framing(description: impl Into<String>) -> Self {
        Self::new(condition::FRAMING_ERROR, description)
    }

    pub(super) fn illegal(description: impl Into<String>) -> Self {
        Self::new(condition::ILLEGAL_STATE, description)
    }

    pub(super) fn limit(description: impl Into<String>) -> Self {
        Self::new(condition::RESOURCE_LIMIT_EXCEEDED, description)
    }
}

impl From<DecodeError> for ProtocolError {
    fn from(error: DecodeError) -> Self {
        Self::new(condition::DECODE_ERROR, format!("malformed frame: {error}"))
    }
}

/// Why a call did nothing. The connection is unharmed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// The link has detached, the session has ended or the connection has closed.
    #[error("the link, session or connection is gone")]
    Gone,
    /// The peer's session window is used up. Try again after
    /// [`Event::WindowOpened`](super::Event::WindowOpened).
    #[error("the peer's session window is closed")]
    WindowClosed,
    /// The frame would exceed the peer's max-frame-size.
    #[error("a frame of {size} bytes exceeds the peer's max-frame-size of {limit}")]
    FrameTooLarge {
        /// The size of the frame.
        size: usize,
        /// The size that the peer accepts.
        limit: usize,
    },
    /// The named limit, ours or the peer's, allows no more sessions or links.
    #[error("the {0} limit is reached")]
    LimitReached(&'static str),
    /// The call does not fit the state or role.
    #[error("{0}")]
    WrongState(&'static str),
}
