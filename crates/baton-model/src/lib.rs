//! Baton's shared vocabulary: names, attributes, reason codes, admin commands and journal records.
//!
//! Nothing here does I/O or depends on another Baton crate.

pub mod access;
pub mod address;
pub mod admin;
pub mod attribute;
pub mod epoch;
pub mod gateway;
pub mod keys;
pub mod limits;
pub mod load;
pub mod message;
pub mod multicast;
pub mod name;
pub mod position;
pub mod reason;
pub mod record;
pub mod refusal;
pub mod replica;
pub mod report;
pub mod selector;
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
