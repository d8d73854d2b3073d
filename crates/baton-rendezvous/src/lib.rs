//! TIBCO Rendezvous for a client of its daemon, without I/O, clock or threads.
//!
//! A [`Message`] is a list of typed fields, sent on a [`Subject`]. [`Client`] is the state of one
//! connection. TIBCO publishes neither format: these are the ones that the open daemon `sassrv` uses.
//!
//! This crate is internal to Baton, and has no stable interface.

mod advisory;
mod client;
mod echoes;
mod error;
mod message;
mod packet;
mod subject;

pub use advisory::{Advisory, Trouble};
pub use client::{Client, Event, Login};
pub use error::{Failure, FormatError};
pub use message::{
    Array, DateTime, Field, MAX_DEPTH, MAX_FIELDS, MAX_ITEMS, MAX_MESSAGE_BYTES, Message, Value,
};
pub use packet::Publication;
pub use subject::Subject;
