//! Baton's shared vocabulary: names, attributes, reason codes, admin commands and journal records.
//!
//! Nothing here does I/O or depends on another Baton crate. The types that `baton-client` exports
//! are part of its interface. They are `non_exhaustive`, except to the crates that build them, which
//! turn on the feature `exhaustive`.
//!
//! This crate is internal to Baton, and has no stable interface but for what `baton-client` exports.

pub mod access;
pub mod address;
pub mod admin;
pub mod attribute;
pub mod clock;
pub mod epoch;
pub mod gateway;
pub mod keys;
pub mod limits;
pub mod load;
pub mod message;
pub mod multicast;
pub mod name;
pub mod position;
mod prepared;
pub mod reason;
pub mod record;
pub mod refusal;
pub mod replica;
pub mod report;
pub mod selector;
pub mod shell;
pub mod topic;
pub mod units;
pub mod utf8;
pub mod wire;
pub mod xa;

pub use attribute::QueueAttributes;
pub use message::{DeadLetter, MessageInfo, Timestamp};
pub use name::QueueName;
pub use position::{PageId, Position, Priority};
pub use reason::ReasonCode;
pub use refusal::Refusal;
pub use selector::Selector;
pub use topic::TopicName;
