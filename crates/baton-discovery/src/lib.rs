//! Finds a queue manager as IBM MQ's clients do: from `MQSERVER`, `mqclient.ini` or a client channel
//! definition table (CCDT) in JSON.
//!
//! This crate is internal to Baton, and has no stable interface.

mod channel;
mod ini;
mod search;
mod table;

use baton_model::{ReasonCode, Refusal};
pub use channel::{Address, Channel};
pub use ini::ClientIni;
pub use search::{Found, Surroundings};
pub use table::Table;

/// `place` is a variable, or a file and perhaps a line.
fn fault(place: &str, cause: impl Into<String>) -> Refusal {
    Refusal::new(ReasonCode::OPTIONS_ERROR, place, cause).with_remedy("Mend it, or give a URL.")
}
