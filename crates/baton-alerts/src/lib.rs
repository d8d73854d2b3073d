//! Alert rules on a queue manager's figures and events, and the ways by which notices leave.
//!
//! A [`Watch`] looks at its [`Source`] every few seconds. The judging has no clock and no I/O. Each
//! receiver has a bounded queue and a task of its own, so nothing ever waits for one.
//!
//! This crate is internal to Baton, and has no stable interface.

mod config;
mod events;
mod judge;
mod measures;
mod notice;
mod pattern;
mod receivers;
mod rules;
mod scan;
mod silences;
mod snmp;
mod watch;
mod words;

pub use config::AlertsConfig;
pub use snmp::SnmpConfig;
pub use watch::{Source, Watch};
