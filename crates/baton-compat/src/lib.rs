//! Other products' scripts and files: text to admin commands, and back.
//!
//! Nothing here opens a socket. Commands go to a [`Manager`], which may be a real queue manager or
//! a rehearsal.
//!
//! This crate is internal to Baton, and has no stable interface.

pub mod dlq;
pub mod ems;
pub mod export;
mod manager;
pub mod messages;
pub mod mqsc;
mod report;
pub mod text;
pub mod user_properties;

pub use manager::Manager;
pub use report::{Finding, Location, Report, Verdict};
