//! The queue manager's rules, as one deterministic state machine with no I/O, clock or threads.
//!
//! [`Engine`] documents the calling order. [`Command`]s go in; [`Effect`]s for clients, and
//! records and loads for the stores, come out.
//!
//! This crate is internal to Baton, and has no stable interface.

mod access;
mod admin;
mod ascending;
mod backlog;
mod branch;
mod bridges;
mod choosy;
mod command;
mod connection;
mod dates;
mod duplicates;
mod effect;
mod engine;
mod fence;
mod link;
mod mark;
mod network;
mod outbox;
mod queue;
mod recovery;
mod rules;
mod selection;
mod sessions;
mod store_id;
mod stores;
mod topics;
mod turns;
mod watch;

pub use admin::{Errand, Rehearsal};
pub use command::{
    BranchRequest, Command, ConnectionId, ConsumerOptions, DeliveryId, Facts, LinkId, Lost, Node,
    Outcome, Put, Requests, Sequence, SubscriptionName, Tag, Target, UnitId,
};
pub use effect::{
    Delivery, Effect, LoadTicket, Notice, Opened, Output, Pace, Rest, Stamps, StoreRequest,
    StoreWork, TraceEvent, Traced, Welcome,
};
pub use engine::{Config, Engine};
pub use link::{CONNECTION_WINDOW_BYTES, WRITE_WINDOW_BYTES};
pub use network::Assignment;
pub use rules::TriggerMessage;
pub use selection::{Candidate, Encoding};
pub use store_id::StoreId;
pub use topics::Tree;
