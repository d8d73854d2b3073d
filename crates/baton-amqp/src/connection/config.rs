//! The limits and choices of one end of a connection.

use std::time::Duration;

use crate::Symbol;

/// What this end accepts from its peer. A peer that exceeds a limit is disconnected.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Config {
    /// The largest frame, in bytes; at least 512. Also caps the transfer frames we send.
    pub max_frame_size: u32,
    /// The largest SASL frame or open, in bytes.
    pub max_handshake_frame_size: u32,
    /// How long the peer has, from the start, to authenticate and send its open.
    pub handshake_timeout: Option<Duration>,
    /// The highest channel number, so one less than the number of sessions.
    pub channel_max: u16,
    /// The highest link handle in a session.
    pub handle_max: u32,
    /// The most links on the connection.
    pub max_links: usize,
    /// The longest link name, in bytes.
    pub max_link_name_bytes: usize,
    /// How many bytes of automatic answers, such as echoed flows, the peer may leave unread.
    pub max_unread_reply_bytes: usize,
    /// Each session's window, in transfer frames. It is renewed when half is used.
    pub incoming_window: u32,
    /// The id of each session's first outgoing transfer frame.
    pub initial_transfer_id: u32,
    /// The id of each session's first outgoing delivery.
    pub initial_delivery_id: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_frame_size: 128 * 1024,
            max_handshake_frame_size: 16 * 1024,
            handshake_timeout: Some(Duration::from_secs(30)),
            channel_max: 4095,
            handle_max: 16_383,
            max_links: 16_384,
            max_link_name_bytes: 4096,
            max_unread_reply_bytes: 4 * 1024 * 1024,
            incoming_window: super::serial::MAX_DISTANCE,
            initial_transfer_id: 0,
            initial_delivery_id: 0,
        }
    }
}

/// How a server authenticates. The default is no SASL at all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SaslOffer {
    /// The mechanisms, most preferred first.
    pub mechanisms: Vec<Symbol>,
    /// Whether to refuse a client that skips SASL.
    pub required: bool,
}

/// How long the peer may be silent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct IdleTimeout {
    /// The silence after which we close the connection.
    pub limit: Option<Duration>,
    /// The idle-time-out that our open states.
    pub advertised: Option<Duration>,
}

impl IdleTimeout {
    /// The peer may be silent for ever.
    pub const NONE: Self = Self { limit: None, advertised: None };

    /// Closes after `limit` and advertises half of it, so that a late heartbeat is not fatal.
    pub fn after(limit: Duration) -> Self {
        Self { limit: Some(limit), advertised: Some(limit / 2) }
    }

    pub(super) fn advertised_millis(&self) -> Option<u32> {
        self.advertised.map(|time| u32::try_from(time.as_millis()).unwrap_or(u32::MAX).max(1))
    }
}
