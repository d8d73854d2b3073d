//! The performatives of links and their deliveries.

use super::{AnyTarget, DeliveryState, Error, Source};
use crate::codec::composite::{choices, composite};
use crate::{Fields, ShortBinary, Symbol, Value};

choices! {
    /// Which end of a link.
    pub enum Role: bool {
        /// The end that sends messages.
        #[default]
        Sender = false,
        /// The end that receives messages.
        Receiver = true,
    }
}

impl Role {
    /// The other end's role.
    #[must_use]
    pub(crate) fn opposite(self) -> Self {
        match self {
            Self::Sender => Self::Receiver,
            Self::Receiver => Self::Sender,
        }
    }
}

choices! {
    /// Whether the sender settles deliveries as it sends them.
    pub enum SenderSettleMode: u8 {
        /// Never.
        Unsettled = 0,
        /// Always.
        Settled = 1,
        /// As it chooses for each delivery.
        #[default]
        Mixed = 2,
    }
}

choices! {
    /// When the receiver settles.
    pub enum ReceiverSettleMode: u8 {
        /// As it gives the outcome.
        #[default]
        First = 0,
        /// Only after the sender has settled.
        Second = 1,
    }
}

composite! {
    /// Attaches a link to a session.
    pub struct Attach = ATTACH {
        /// Identifies the link to both ends.
        name: String => required,
        /// Stands for the link in later frames from the same end.
        handle: u32 => required,
        /// The role of the end that sends this attach.
        role: Role => required,
        /// How the sender settles.
        snd_settle_mode: SenderSettleMode,
        /// How the receiver settles.
        rcv_settle_mode: ReceiverSettleMode,
        /// Where messages come from. A sender refuses a link by leaving it out.
        source: Option<Source>,
        /// Where messages go. A receiver refuses a link by leaving it out.
        target: Option<AnyTarget>,
        /// When resuming a link, a map from delivery tag to state.
        unsettled: Option<Value>,
        /// Whether `unsettled` had to leave deliveries out.
        incomplete_unsettled: bool,
        /// Where a sender's delivery-count starts.
        initial_delivery_count: Option<u32>,
        /// The largest message this end supports, in bytes. Zero also means no limit.
        max_message_size: Option<u64>,
        /// Extensions this end supports.
        offered_capabilities: Vec<Symbol>,
        /// Extensions this end may use if they are offered.
        desired_capabilities: Vec<Symbol>,
        /// Anything else about the link.
        properties: Fields,
    }
}

impl Attach {
    /// An attach for sending to `target`.
    pub fn sender(name: impl Into<String>, target: impl Into<AnyTarget>) -> Self {
        let (source, target) = (Some(Source::default()), Some(target.into()));
        Self { name: name.into(), role: Role::Sender, source, target, ..Self::default() }
    }

    /// An attach for receiving from `source`.
    pub fn receiver(name: impl Into<String>, source: Source) -> Self {
        let (source, target) = (Some(source), Some(AnyTarget::Target(Default::default())));
        Self { name: name.into(), role: Role::Receiver, source, target, ..Self::default() }
    }

    /// An answer that agrees to this attach's termini and settle modes.
    #[must_use]
    pub fn answer(&self) -> Self {
        Self {
            name: self.name.clone(),
            role: self.role.opposite(),
            snd_settle_mode: self.snd_settle_mode,
            rcv_settle_mode: self.rcv_settle_mode,
            source: self.source.clone(),
            target: self.target.clone(),
            ..Self::default()
        }
    }

    /// Whether this answer lacks the terminus its sender is responsible for. A detach follows.
    pub fn is_refusal(&self) -> bool {
        match self.role {
            Role::Sender => self.source.is_none(),
            Role::Receiver => self.target.is_none(),
        }
    }
}

composite! {
    /// Updates a session's windows and, with a handle, a link's credit.
    pub struct Flow = FLOW {
        /// The id of the next transfer frame expected; absent before the peer's begin.
        next_incoming_id: Option<u32>,
        /// How many transfer frames from there on this end can take.
        incoming_window: u32 => required,
        /// The id of the next transfer frame this end will send.
        next_outgoing_id: u32 => required,
        /// How many transfer frames this end might send.
        outgoing_window: u32 => required,
        /// The link that the remaining fields describe.
        handle: Option<u32>,
        /// The sender's delivery-count, as this end last knew it.
        delivery_count: Option<u32>,
        /// How many deliveries past that count the receiver can take.
        link_credit: Option<u32>,
        /// How many messages the sender has waiting.
        available: Option<u32>,
        /// Whether the sender should give back the credit it cannot use now.
        drain: bool,
        /// Asks for a flow in return.
        echo: bool,
        /// Anything else about the link's state.
        properties: Fields,
    }
}

composite! {
    /// Carries a message or part of one.
    pub struct Transfer = TRANSFER {
        /// The link.
        handle: u32 => required,
        /// Identifies the delivery in its session. Optional after the first frame.
        delivery_id: Option<u32>,
        /// Identifies the delivery on its link. Optional after the first frame.
        delivery_tag: Option<ShortBinary>,
        /// Zero for an ordinary message. Optional after the first frame.
        message_format: Option<u32>,
        /// Whether the sender has settled the delivery.
        settled: Option<bool>,
        /// Whether more frames of this delivery follow.
        more: bool,
        /// Overrides the link's mode for this delivery.
        rcv_settle_mode: Option<ReceiverSettleMode>,
        /// The delivery's state at the sender, which is how it joins a transaction.
        state: Option<DeliveryState>,
        /// Whether this resumes a delivery of an earlier attachment.
        resume: bool,
        /// Whether the delivery is abandoned.
        aborted: bool,
        /// Whether the receiver may take its time to answer.
        batchable: bool,
    }
}

composite! {
    /// Changes the state of a range of deliveries.
    pub struct Disposition = DISPOSITION {
        /// The role, for these deliveries, of the end that sends this disposition.
        role: Role => required,
        /// The first delivery id.
        first: u32 => required,
        /// The last delivery id, if not the first. The range may wrap.
        last: Option<u32>,
        /// Whether this end has settled the deliveries.
        settled: bool,
        /// Their new state.
        state: Option<DeliveryState>,
        /// Whether the peer may take its time to answer.
        batchable: bool,
    }
}

composite! {
    /// Detaches a link.
    pub struct Detach = DETACH {
        /// The link.
        handle: u32 => required,
        /// Whether the link is closed for good rather than suspended.
        closed: bool,
        /// The cause, unless the detach is orderly.
        error: Option<Error>,
    }
}
