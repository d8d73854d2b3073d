//! Pragmatic General Multicast (RFC 3208), without I/O, clock or threads.
//!
//! A [`Sender`] sends each message to a group once, and keeps it for a while. Each [`Receiver`]
//! asks for what it missed, and gives out the messages in order, or says which are lost. Times are
//! durations since any fixed origin.
//!
//! Sequence numbers have 64 bits here, so they never wrap. The wire carries the low 32.
//!
//! This crate is internal to Baton, and has no stable interface.

mod decode;
mod encode;
mod packet;
mod reassembly;
mod receiver;
mod requests;
mod sender;
mod window;

use std::net::IpAddr;

pub use decode::DecodeError;
pub use packet::{Body, Data, Fragment, MAX_PACKET_BYTES, MAX_REQUESTED, Packet, Request, Spm};
pub use receiver::{Event, Receiver, ReceiverConfig};
pub use sender::{Counts, Refused, Sender, SenderConfig};

/// The longest message, which is also the most that a receiver holds of an unfinished one.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// One run of one sender. A sender that starts again must take another `id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Session {
    /// The transport session identifier: the global source id, then the source port.
    pub id: u64,
    /// The data-destination port.
    pub port: u16,
    pub source: IpAddr,
    pub group: IpAddr,
}

impl Session {
    fn write(&self, body: Body<'_>, datagram: &mut Vec<u8>) {
        Packet { session: self.id, port: self.port, body }.encode(datagram);
    }

    fn read<'a>(&self, datagram: &'a [u8]) -> Result<Body<'a>, DecodeError> {
        let packet = Packet::decode(datagram)?;
        let is_ours = (packet.session, packet.port) == (self.id, self.port);
        is_ours.then_some(packet.body).ok_or(DecodeError::OtherSession)
    }

    fn request(&self, sequences: Vec<u32>) -> Request {
        Request { sequences, source: self.source, group: self.group }
    }
}

/// The number closest to `near` that has these low bits.
fn widen(sequence: u32, near: u64) -> u64 {
    near.saturating_add_signed(sequence.wrapping_sub(near as u32).cast_signed().into())
}
