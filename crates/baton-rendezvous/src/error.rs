//! What can be wrong with one message, and with a connection.

use crate::{MAX_DEPTH, MAX_FIELDS, MAX_ITEMS, MAX_MESSAGE_BYTES};

/// Why one message cannot be read or written. The connection goes on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("a length in it does not fit what follows")]
    Length,
    #[error("it lacks the mark of a Rendezvous message")]
    NotAMessage,
    #[error("a field has the unknown type {0}")]
    UnknownType(u8),
    #[error("a field of type {kind} cannot have {length} bytes")]
    Width { kind: u8, length: usize },
    #[error("a date-time is out of range")]
    DateTime,
    #[error("an XML field cannot be inflated")]
    Xml,
    #[error("a string or a field's name contains a NUL")]
    Nul,
    #[error("a field's name is too long")]
    LongName,
    #[error("the subject {0}")]
    Subject(&'static str),
    #[error("it is longer than {MAX_MESSAGE_BYTES} bytes")]
    TooLong,
    #[error("it nests messages more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("it has more than {MAX_FIELDS} fields")]
    TooManyFields,
    #[error("its arrays have more than {MAX_ITEMS} items")]
    TooManyItems,
}

/// Why a connection cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("it does not speak the Rendezvous protocol: {0}")]
    Protocol(&'static str),
    #[error("it refused the session with error {code}{}", meaning(*code))]
    Refused { code: u64 },
    #[error("the session cannot be described to it: {0}")]
    Login(#[from] FormatError),
}

fn meaning(code: u64) -> &'static str {
    match code {
        1..=3 => ": it cannot find its own host's interface",
        5 => ": the service is in use on another network",
        17 => ": there is no such network",
        18 => ": there is no such service",
        19 => ": the network parameter is too long",
        _ => "",
    }
}
