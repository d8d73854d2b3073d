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
mod selection;
mod topics;

pub use command::{
    Command, ConnectionId, ConsumerOptions, DeliveryId, LinkId, Lost, Node, Outcome, Put,
    SubscriptionName, Tag, Target, UnitId,
};
pub use effect::{Delivery, Effect, LoadTicket, Opened, Output, Rest, StoreId, StoreWork};
pub use engine::{Config, Engine};
pub use link::{CONNECTION_WINDOW_BYTES, WRITE_WINDOW_BYTES};
pub use selection::FieldReader;
