//! The state of a connection, its sessions and its links.

mod config;
mod error;
mod event;
mod handshake;
mod input;
mod link;
mod output;
mod receive;
mod send;
mod serial;
mod session;
mod settlement;
mod timers;
mod unsettled;

use std::time::Duration;

use rustc_hash::FxHashMap;

pub use config::{Config, IdleTimeout, SaslOffer};
pub use error::{CallError, ProtocolError};
pub use event::{Delivery, DeliveryUpdate, Event, IncomingTransfer, LinkId, SessionId};
pub use send::{Outgoing, Sent};

use crate::frame::{self, MIN_MAX_FRAME_SIZE};
use link::Link;
use output::Output;
use session::Sessions;
use timers::Timers;

/// One end of an AMQP 1.0 connection, as a server or as a client.
///
/// It does no I/O and reads no clock. Times are durations since any fixed origin.
///
/// # Calling order
///
/// 1. Append what the transport delivers to one `BytesMut`, and call
///    [`poll_event`](Self::poll_event) until it returns `None`.
/// 2. Answer the events that ask for it, at once or much later. While a SASL step or our open is
///    owed, nothing more is decoded: poll again after giving it, even without new input.
/// 3. After any call, write [`output`](Self::output) and report how much went with
///    [`advance_output`](Self::advance_output).
/// 4. At [`next_deadline`](Self::next_deadline), call [`handle_timeout`](Self::handle_timeout).
/// 5. Once [`is_finished`](Self::is_finished), write the remaining output and drop the transport.
///
/// | Step | Client | Server |
/// |---|---|---|
/// | SASL | [`sasl_init`](Self::sasl_init), [`sasl_response`](Self::sasl_response) | [`sasl_challenge`](Self::sasl_challenge), [`sasl_outcome`](Self::sasl_outcome) |
/// | Open | [`open`](Self::open), after SASL if any | [`open`](Self::open) or [`close`](Self::close), on [`Event::Opened`] |
/// | Session | [`begin`](Self::begin), [`end`](Self::end) | automatic |
/// | Link | [`attach`](Self::attach), [`detach`](Self::detach) | [`accept`](Self::accept), [`refuse`](Self::refuse), [`detach`](Self::detach) |
///
/// Either end receives with [`set_credit`](Self::set_credit) and [`dispose`](Self::dispose), and
/// sends with [`send`](Self::send). Enforcing a link's max-message-size is the caller's job, and
/// so is bounding what it sends by [`output_len`](Self::output_len). Links are not resumed.
///
/// A call that names a link or session that is gone does nothing, or returns [`CallError::Gone`].
///
/// ```
/// use baton_amqp::{Config, Connection, Event, IdleTimeout, Open, SaslOffer};
/// use bytes::BytesMut;
/// use std::time::Duration;
///
/// let now = Duration::ZERO;
/// let mut client = Connection::client(Config::default(), false, now);
/// let mut server = Connection::server(Config::default(), SaslOffer::default(), now);
/// client.open(Open::new("app"), IdleTimeout::NONE, now)?;
///
/// let mut input = BytesMut::from(client.output());
/// client.advance_output(input.len());
/// while let Some(event) = server.poll_event(&mut input, now)? {
///     if let Event::Opened(_) = event {
///         server.open(Open::new("broker"), IdleTimeout::after(Duration::from_secs(30)), now)?;
///     }
/// }
/// assert!(server.output().starts_with(b"AMQP"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Connection {
    config: Config,
    inbound: Inbound,
    outbound: Outbound,
    output: Output,
    timers: Timers,
    sessions: Sessions,
    links: FxHashMap<LinkId, Link>,
    next_link_id: u64,
    /// The second event of a frame that gave two.
    deferred_event: Option<Event>,
    /// How much input the last poll left, to tell when part of a frame has arrived.
    input_left: usize,
    unread_reply_bytes: usize,
}

/// What the peer may send next.
#[derive(Debug, PartialEq)]
enum Inbound {
    /// A client's first protocol header.
    FirstHeader(SaslOffer),
    SaslHeader,
    Sasl(SaslStep),
    /// Nothing, until the caller takes this step.
    Owed(SaslStep),
    AmqpHeader,
    Open,
    Frames,
    Done,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum SaslStep {
    Mechanisms,
    Init,
    /// A challenge or the outcome.
    Verdict,
    Response,
}

/// How far our side of the AMQP layer has come.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Outbound {
    /// The protocol is not agreed, or SASL is under way.
    Negotiating,
    HeaderSent,
    Open,
    Closed,
}

impl Connection {
    /// The end that accepted the transport.
    pub fn server(config: Config, sasl: SaslOffer, now: Duration) -> Self {
        Self::new(config, Inbound::FirstHeader(sasl), now)
    }

    /// The end that made the transport. Its protocol header is ready to be written.
    pub fn client(config: Config, use_sasl: bool, now: Duration) -> Self {
        let mut connection = Self::new(config, Inbound::SaslHeader, now);
        if use_sasl {
            connection.output.buffer().extend_from_slice(&frame::SASL_HEADER);
        } else {
            connection.start_amqp_layer();
        }
        connection
    }

    fn new(mut config: Config, inbound: Inbound, now: Duration) -> Self {
        config.max_frame_size = config.max_frame_size.max(MIN_MAX_FRAME_SIZE);
        config.max_handshake_frame_size = config.max_handshake_frame_size.max(MIN_MAX_FRAME_SIZE);
        config.incoming_window = config.incoming_window.clamp(1, serial::MAX_DISTANCE);
        Self {
            config,
            inbound,
            outbound: Outbound::Negotiating,
            output: Output::new(),
            timers: Timers::new(now),
            sessions: Sessions::new(),
            links: FxHashMap::default(),
            next_link_id: 0,
            deferred_event: None,
            input_left: 0,
            unread_reply_bytes: 0,
        }
    }

    /// The bytes to write to the transport.
    pub fn output(&mut self) -> &[u8] {
        self.output.unwritten()
    }

    /// Drops the first `count` bytes of the output, which have been written.
    pub fn advance_output(&mut self, count: usize) {
        self.output.advance(count);
        self.unread_reply_bytes = self.unread_reply_bytes.saturating_sub(count);
        if count > 0 {
            self.timers.last_written = self.timers.now;
        }
    }

    /// How much output is waiting: zero only if none is. Exact straight after
    /// [`output`](Self::output); before, a disposition still being gathered is estimated.
    #[inline]
    pub fn output_len(&self) -> usize {
        self.output.len()
    }

    /// Whether nothing is left to do but write the remaining output.
    pub fn is_finished(&self) -> bool {
        self.inbound == Inbound::Done && self.outbound == Outbound::Closed
    }
}
