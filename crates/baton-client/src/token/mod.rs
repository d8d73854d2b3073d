//! The token pattern: many workers on one queue, and one message at a time.
//!
//! Each [`Worker`], in one unit of work, gets a token, gets the next message, handles it, puts the
//! token back and commits. With one token, messages are handled strictly in order; with n tokens,
//! n at a time. [`init`], [`status`], [`ping`] and [`send`] are for operators.
//!
//! ```no_run
//! use baton_client::{Client, token};
//!
//! # async fn example() -> baton_client::Result<()> {
//! let client = Client::connect("amqp://127.0.0.1:5672").await?;
//! token::Worker::new(&client, "TOKEN.Q", "ORDERS")
//!     .run(async |work| {
//!         work.unit().put("SHIPPED", work.message()).await?;
//!         Ok(())
//!     })
//!     .await?;
//! # Ok(())
//! # }
//! ```

mod attention;
mod control;
mod format;
mod operator;
mod shift;
mod stray;
mod worker;

pub use baton_model::admin::{TokenStatus, TokenWorker, WorkerState};
pub use control::{PAUSE, RESUME, STOP, Vitals};
pub use format::{MARKER, data_of, message};
pub use operator::{Answer, Response, init, ping, send, status};
pub use worker::{Ending, Event, HandlerError, Summary, Work, Worker};
