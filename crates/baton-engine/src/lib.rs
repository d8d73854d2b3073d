//! The queue manager's rules, as one deterministic state machine with no I/O, clock or threads.
//!
//! [`Engine`] documents the calling order. [`Command`]s go in; [`Effect`]s for clients, and
//! records and loads for the stores, come out.

mod admin;
mod backlog;
mod command;
mod connection;
mod effect;
mod engine;
mod link;
mod mark;
mod outbox;
mod queue;
mod rules;

pub use command::{
    Command, ConnectionId, ConsumerOptions, DeliveryId, LinkId, Lost, Node, Outcome, Put, Tag,
    Target, UnitId,
};
pub use effect::{Delivery, Effect, LoadTicket, Output, Rest, StoreId, StoreWork};
pub use engine::{Config, Engine};
pub use link::WRITE_WINDOW_BYTES;
