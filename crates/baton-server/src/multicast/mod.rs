//! The multicast daemon, and what it shares with the channels that send to it.
//!
//! Each subscriber's connection has one of its own to the queue manager, under the same login.
//! There a subscription is opened for it that leaves out what multicast carries, and lasts as long
//! as the subscriber has the right. Its answer names the PGM sessions to listen to.

mod daemon;
pub(crate) mod envelope;
mod guest;
mod inbox;
pub(crate) mod sockets;
mod station;
mod subscription;
mod upstream;

use baton_model::multicast::Broadcast;
use baton_pgm::Session;
pub use daemon::{Daemon, DaemonConfig, OnLoss};

pub(crate) fn session_of(broadcast: &Broadcast) -> Session {
    let Broadcast { id, group, source, .. } = *broadcast;
    Session { id, port: group.port(), source: (*source.ip()).into(), group: (*group.ip()).into() }
}
