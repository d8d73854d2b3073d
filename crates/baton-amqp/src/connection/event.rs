//! What a connection reports to its caller.

use bytes::Bytes;
use smallvec::SmallVec;

use crate::{
    Attach, DeliveryState, Error, Open, ReceiverSettleMode, SaslInit, SaslOutcome, ShortBinary,
    Symbol, TxnId,
};

/// Names a link. Never reused on its connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u64);

/// Names a session. Never reused on its connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(u64);

impl SessionId {
    pub(super) fn new(serial: u64, channel: u16) -> Self {
        Self(serial << 16 | u64::from(channel))
    }

    /// The channel on which we send.
    pub(super) fn channel(self) -> u16 {
        self.0 as u16
    }
}

/// Something the peer did. Method names refer to [`Connection`](super::Connection).
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// The server's mechanisms. Answer with `sasl_init`.
    SaslMechanisms(Vec<Symbol>),
    /// The client's choice, which may not be one that was offered. Answer with `sasl_challenge` or
    /// `sasl_outcome`.
    SaslInit(SaslInit),
    /// The server's challenge. Answer with `sasl_response`.
    SaslChallenge(Bytes),
    /// The client's response. Answer with `sasl_challenge` or `sasl_outcome`.
    SaslResponse(Bytes),
    /// The server's verdict. On success call `open`; otherwise the connection is finished.
    SaslOutcome(SaslOutcome),
    /// The peer's open. Unless ours is sent, answer with `open` or `close`.
    Opened(Box<Open>),
    /// The peer wants a link. Answer with `accept` or `refuse`.
    AttachRequested {
        /// The new link.
        link: LinkId,
        /// The session it is on.
        session: SessionId,
        /// The peer's attach, so its role is the peer's.
        attach: Box<Attach>,
    },
    /// The peer answered our `attach`. If [`Attach::is_refusal`], a detach with the cause follows.
    Attached {
        /// The link.
        link: LinkId,
        /// The session it is on.
        session: SessionId,
        /// The peer's attach.
        attach: Box<Attach>,
    },
    /// The receiver set the credit of a link on which we send. Reported as it arrives, even if we
    /// have yet to answer the attach.
    Flow {
        /// The link.
        link: LinkId,
        /// The delivery-count at which to stop. Ours starts at 0 and wraps. The limit is at most
        /// 2³¹ − 1 past the receiver's count, and is behind ours if credit was withdrawn.
        limit: u32,
        /// Whether to send what is available and then call `finish_drain`.
        drain: bool,
    },
    /// A session's window was used up and has room again.
    WindowOpened {
        /// The session.
        session: SessionId,
    },
    /// One frame of a delivery.
    Transfer(IncomingTransfer),
    /// A transfer in this transaction crossed our detach, so the transaction is incomplete.
    TransferDropped {
        /// The transaction.
        txn_id: TxnId,
    },
    /// The sender has used or given back all the credit of our `drain`.
    Drained {
        /// The link.
        link: LinkId,
    },
    /// The receiver changed deliveries that we sent. Reported even if none matches.
    SentUpdated(DeliveryUpdate),
    /// The sender changed deliveries that we received and have not settled.
    ReceivedUpdated(DeliveryUpdate),
    /// The peer detached a link.
    Detached {
        /// The link.
        link: LinkId,
        /// Whether the link is closed for good rather than suspended.
        closed: bool,
        /// The cause, unless the detach is orderly.
        error: Option<Error>,
        /// Whether the peer went first and awaits our `detach`. Otherwise the link is gone.
        answer_owed: bool,
    },
    /// A session is over, whichever end began that, and its links are gone.
    SessionEnded {
        /// The session.
        session: SessionId,
        /// Its links, oldest first. They get no `Detached` event from here on.
        links: Vec<LinkId>,
        /// The peer's cause, unless its end is orderly.
        error: Option<Error>,
    },
    /// The peer closed the connection. Unless ours is sent, answer with `close`.
    Closed {
        /// The cause, unless the close is orderly.
        error: Option<Error>,
    },
}

/// One frame of a delivery, with what earlier frames said about it filled in.
#[derive(Debug, Clone, PartialEq)]
pub struct IncomingTransfer {
    /// The link.
    pub link: LinkId,
    /// Identifies the delivery to `dispose`.
    pub delivery_id: u32,
    /// The sender's name for the delivery.
    pub tag: ShortBinary,
    /// Whether this frame starts the delivery.
    pub first: bool,
    /// Whether more frames follow. Never set with `aborted`.
    pub more: bool,
    /// Whether the sender gave up. Discard the earlier frames; no outcome is owed.
    pub aborted: bool,
    /// Whether the sender has settled, and so wants no outcome.
    pub settled: bool,
    /// The latest state that the sender gave.
    pub state: Option<DeliveryState>,
    /// The settle mode of this delivery, if it overrides the link's.
    pub rcv_settle_mode: Option<ReceiverSettleMode>,
    /// Zero for an ordinary message.
    pub message_format: u32,
    /// This frame's part of the message: a slice of the input buffer.
    pub payload: Bytes,
}

/// A disposition from the peer, resolved to the deliveries that we hold unsettled.
#[derive(Debug, Clone, PartialEq)]
pub struct DeliveryUpdate {
    /// The session.
    pub session: SessionId,
    /// The deliveries in the range, in its order.
    pub deliveries: SmallVec<[Delivery; 2]>,
    /// How many ids in the range name no unsettled delivery.
    pub unmatched: u64,
    /// Their state at the peer.
    pub state: Option<DeliveryState>,
    /// Whether the peer has settled them, in which case we have forgotten them too.
    pub settled: bool,
}

/// An unsettled delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Delivery {
    /// Its link.
    pub link: LinkId,
    /// Identifies it to `settle_sent` or `dispose`.
    pub id: u32,
    /// The cookie it was sent with. Zero for a delivery we received.
    pub cookie: u64,
}
