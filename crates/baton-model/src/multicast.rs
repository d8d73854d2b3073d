//! What a queue manager tells a multicast daemon whose subscriber it has authorised.

use std::net::SocketAddrV4;

use serde::{Deserialize, Serialize};

/// A multicast channel that carries some of a subscription's topics.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Carrier {
    pub channel: String,
    /// While there is none, those topics come over the link, as all others do.
    pub broadcast: Option<Broadcast>,
}

/// One run of a multicast channel: a PGM session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Broadcast {
    pub id: u64,
    pub group: SocketAddrV4,
    /// Its datagrams come from here, and NAKs go here.
    pub source: SocketAddrV4,
    /// The sequence numbers of its first message, and of its next.
    pub first: u64,
    pub next: u64,
    /// The channel's `maxtime`.
    pub window_ms: u64,
}
