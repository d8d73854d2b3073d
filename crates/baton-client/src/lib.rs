//! The async Rust client of the Baton message broker.
//!
//! ```no_run
//! use baton_client::{Client, Wait};
//!
//! # async fn example() -> baton_client::Result<()> {
//! let client = Client::connect("amqp://127.0.0.1:5672").await?;
//! client.put("ORDERS", "one anvil").await?;
//!
//! let unit = client.begin().await?;
//! if let Some(order) = unit.get("ORDERS", Wait::Forever).await? {
//!     unit.put("SHIPPED", order).await?;
//! }
//! unit.commit().await.into_result()?;
//! client.close().await
//! # }
//! ```
//!
//! Start at [`Client`]. The [`token`] module serialises workers, and [`admin`] manages the broker.
//!
//! All that this reference shows keeps working in later releases. Items that are hidden from it
//! serve Baton's own programs, and may change in any release, as may the other `baton-*` crates.

#![warn(missing_docs)]

pub mod admin;
mod backup;
#[doc(hidden)]
pub mod bare;
mod browser;
mod builder;
mod cache;
mod client;
mod compression;
mod consumer;
mod controls;
mod delivery;
mod discovery;
mod driver;
mod error;
mod filter;
mod get;
mod handle;
#[doc(hidden)]
pub mod json;
mod message;
mod moving;
mod producer;
mod random;
mod reliable;
mod report;
mod request;
mod security;
mod socket;
mod state;
mod stream;
mod subscription;
pub mod token;
mod unit;
mod url;
mod xa;

pub use backup::Backup;
pub use baton_amqp::{Array, Body, Described, Properties, Symbol, Timestamp, Value, ValueType};
pub use baton_model::wire::{DEAD_LETTER_QUEUE, UNDELIVERED_QUEUE};
pub use baton_model::{ReasonCode, Refusal};
pub use browser::Browser;
pub use builder::{ClientBuilder, Reconnect};
pub use bytes::Bytes;
pub use client::Client;
pub use consumer::{Consumer, ConsumerOptions};
pub use delivery::Delivery;
pub use error::{Error, ErrorKind, Result};
pub use get::Wait;
pub use message::{DeadLetter, Message};
pub use moving::MoveOptions;
pub use producer::{Confirmation, Producer};
pub use report::{Report, ReportData};
pub use security::SendPassword;
pub use stream::{BodyKind, Download, Upload};
pub use subscription::Subscription;
pub use unit::{Commit, CommitOutcome, Destination, Origin, UnitOfWork};
pub use xa::{Branches, Vote, Xid};

#[doc(hidden)]
pub use {error::Answer, stream::Continuation};

/// Compiles the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../manual/rust-client.md")]
#[doc = include_str!("../manual/token-pattern.md")]
#[doc = include_str!("../manual/xa.md")]
struct Manual;
