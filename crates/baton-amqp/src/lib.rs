//! AMQP 1.0 for both ends of a connection, without I/O, clock or threads.
//!
//! - [`codec`]: the type system and its encoding.
//! - [`types`]: performatives, termini, delivery states and errors.
//! - [`frame`]: the envelope around a performative.
//! - [`message`]: owned messages, and scanning and splicing of encoded ones.
//! - [`connection`]: the state of a connection, its sessions and its links. Start at [`Connection`].
//!
//! Everything but the frame functions is also exported here.
//!
//! This crate is internal to Baton, and has no stable interface but for what `baton-client` exports.

#![warn(missing_docs)]

pub mod codec;
pub mod connection;
pub mod frame;
pub mod message;
pub mod types;

pub use codec::*;
pub use connection::*;
pub use message::*;
pub use types::*;
