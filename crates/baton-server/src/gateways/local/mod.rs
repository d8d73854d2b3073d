//! An agent's way to its own queue manager, without a socket.
//!
//! Each [`Consumer`] and [`Producer`] is a connection of its own, with the grants of the gateway's
//! `local_user`, so none waits for another. Every async method is safe to cancel, and after one has
//! failed the link is over. Dropping closes it.

mod consumer;
mod line;
mod producer;

pub use consumer::{Consumer, Delivered};
pub use producer::Producer;
