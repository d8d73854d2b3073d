//! The queue manager as a running service: sockets, threads and clocks around the engine.
//!
//! Nothing here decides what a queue does. Connection tasks turn frames into commands and effects
//! into frames; each store has a thread; they all meet the engine in the hub.
//!
//! This crate is internal to Baton, and has no stable interface.

mod amqp;
mod auth;
mod backup;
mod board;
mod config;
mod data_dir;
pub mod encryption;
mod error;
mod front_desk;
mod gateways;
mod group;
mod http;
mod hub;
mod init;
mod listener;
mod log_config;
mod mailbox;
pub mod multicast;
pub mod offline;
pub mod programs;
mod security;
mod server;
mod standby;
mod stores;
mod threads;
mod tidying;
mod watching;

pub use baton_engine::Rehearsal;
pub use board::Stopper;
pub use config::{Config, Listener, Overrides};
pub use error::ServerError;
pub use group::{GroupConfig, GroupOverrides};
pub use log_config::{LogConfig, LogFormat, LogLevel, LogOverrides};
pub use security::{SecurityConfig, SecurityOverrides};
pub use server::Server;
pub use standby::{Database, SharingConfig, SharingOverrides};
pub use threads::run_threads;
