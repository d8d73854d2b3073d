//! The body of an AMQP frame, and the performatives of connections and sessions.

use super::{Attach, Detach, Disposition, Error, Flow, Transfer};
use crate::codec::composite::composite;
use crate::codec::descriptor;
use crate::{Decode, DecodeError, Encode, Fields, Reader, Symbol};

composite! {
    /// Opens a connection.
    pub struct Open = OPEN {
        /// Names the sender's container. JMS puts its client id here.
        container_id: String => required,
        /// The host that the client means to reach.
        hostname: Option<String>,
        /// The largest frame the sender accepts, in bytes.
        max_frame_size: u32 = u32::MAX,
        /// The highest channel number the sender accepts.
        channel_max: u16 = u16::MAX,
        /// The sender wants a frame at least this often, in milliseconds.
        idle_time_out: Option<u32>,
        /// Languages the sender may write.
        outgoing_locales: Vec<Symbol>,
        /// Languages the sender would like to read.
        incoming_locales: Vec<Symbol>,
        /// Extensions the sender supports.
        offered_capabilities: Vec<Symbol>,
        /// Extensions the sender may use if they are offered.
        desired_capabilities: Vec<Symbol>,
        /// Anything else about the connection.
        properties: Fields,
    }
}

impl Open {
    /// An open with only a container id.
    pub fn new(container_id: impl Into<String>) -> Self {
        Self { container_id: container_id.into(), ..Self::default() }
    }
}

composite! {
    /// Begins a session.
    pub struct Begin = BEGIN {
        /// In an answer, the channel of the begin that it answers.
        remote_channel: Option<u16>,
        /// The id of the sender's first transfer frame.
        next_outgoing_id: u32 => required,
        /// How many transfer frames the sender can take.
        incoming_window: u32 => required,
        /// How many transfer frames the sender might send.
        outgoing_window: u32 => required,
        /// The highest link handle the sender accepts.
        handle_max: u32 = u32::MAX,
        /// Extensions the sender supports.
        offered_capabilities: Vec<Symbol>,
        /// Extensions the sender may use if they are offered.
        desired_capabilities: Vec<Symbol>,
        /// Anything else about the session.
        properties: Fields,
    }
}

composite! {
    /// Ends a session.
    pub struct End = END {
        /// The cause, unless the end is orderly.
        error: Option<Error>,
    }
}

composite! {
    /// Closes a connection.
    pub struct Close = CLOSE {
        /// The cause, unless the close is orderly.
        error: Option<Error>,
    }
}

/// The body of an AMQP frame.
#[derive(Debug, Clone, PartialEq)]
pub enum Performative {
    /// Opens a connection.
    Open(Box<Open>),
    /// Begins a session.
    Begin(Begin),
    /// Attaches a link.
    Attach(Box<Attach>),
    /// Updates windows and credit.
    Flow(Flow),
    /// Carries a message or part of one.
    Transfer(Transfer),
    /// Changes the state of deliveries.
    Disposition(Disposition),
    /// Detaches a link.
    Detach(Detach),
    /// Ends a session.
    End(End),
    /// Closes a connection.
    Close(Close),
}

impl Encode for Performative {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Open(open) => open.encode(out),
            Self::Begin(begin) => begin.encode(out),
            Self::Attach(attach) => attach.encode(out),
            Self::Flow(flow) => flow.encode(out),
            Self::Transfer(transfer) => transfer.encode(out),
            Self::Disposition(disposition) => disposition.encode(out),
            Self::Detach(detach) => detach.encode(out),
            Self::End(end) => end.encode(out),
            Self::Close(close) => close.encode(out),
        }
    }
}

impl Decode for Performative {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(match reader.descriptor()? {
            descriptor::OPEN => Self::Open(Box::new(Open::read_list(reader)?)),
            descriptor::BEGIN => Self::Begin(Begin::read_list(reader)?),
            descriptor::ATTACH => Self::Attach(Box::new(Attach::read_list(reader)?)),
            descriptor::FLOW => Self::Flow(Flow::read_list(reader)?),
            descriptor::TRANSFER => Self::Transfer(Transfer::read_list(reader)?),
            descriptor::DISPOSITION => Self::Disposition(Disposition::read_list(reader)?),
            descriptor::DETACH => Self::Detach(Detach::read_list(reader)?),
            descriptor::END => Self::End(End::read_list(reader)?),
            descriptor::CLOSE => Self::Close(Close::read_list(reader)?),
            _ => return Err(DecodeError::Expected("a performative")),
        })
    }
}
