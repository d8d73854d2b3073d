//! The packets, and what their encoding and decoding share.

use std::net::IpAddr;

/// What UDP over IPv4 leaves of an Ethernet frame. Nothing longer is sent or taken.
pub const MAX_PACKET_BYTES: usize = 1472;
/// The most sequence numbers in one NAK or NCF.
pub const MAX_REQUESTED: usize = 63;

pub(crate) const CHECKSUM_AT: usize = 6;

pub(crate) mod kind {
    pub const SPM: u8 = 0x00;
    pub const ODATA: u8 = 0x04;
    pub const RDATA: u8 = 0x05;
    pub const NAK: u8 = 0x08;
    pub const NCF: u8 = 0x0a;
    pub const SPMR: u8 = 0x0c;
}

pub(crate) mod flag {
    pub const HAS_OPTIONS: u8 = 0x01;
    pub const CONCERNS_ROUTERS: u8 = 0x02;
    pub const PARITY: u8 = 0x80;
}

pub(crate) mod option {
    pub const LENGTH: u8 = 0x00;
    pub const FRAGMENT: u8 = 0x01;
    pub const NAK_LIST: u8 = 0x02;
    pub const LAST: u8 = 0x80;
}

pub(crate) mod family {
    pub const IPV4: u16 = 1;
    pub const IPV6: u16 = 2;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    /// As [`Session::id`](crate::Session::id), whichever way the packet travels.
    pub session: u64,
    pub port: u16,
    pub body: Body<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body<'a> {
    Spm(Spm),
    Data(Data<'a>),
    /// A receiver asks for repairs.
    Nak(Request),
    /// The sender tells all receivers that these have been asked for.
    Ncf(Request),
    /// A receiver asks for an SPM.
    SpmRequest,
}

/// A source path message: what the sender can repair, and where to ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spm {
    pub number: u32,
    /// The oldest packet that it has, which is `lead + 1` if it has none.
    pub trail: u32,
    /// The newest that it has sent.
    pub lead: u32,
    pub path: IpAddr,
}

/// ODATA or RDATA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Data<'a> {
    pub is_repair: bool,
    pub sequence: u32,
    pub trail: u32,
    pub fragment: Option<Fragment>,
    pub bytes: &'a [u8],
}

/// Where a packet's bytes belong in a longer message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fragment {
    /// The sequence number of the message's first packet.
    pub first: u32,
    pub offset: u32,
    /// Of the whole message.
    pub length: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// From one to [`MAX_REQUESTED`].
    pub sequences: Vec<u32>,
    pub source: IpAddr,
    pub group: IpAddr,
}

/// The ones' complement sum, which is all ones over a packet with its checksum.
pub(crate) fn sum(bytes: &[u8]) -> u16 {
    let (pairs, odd) = bytes.as_chunks();
    let last = odd.first().map_or(0, |byte| u32::from(*byte) << 8);
    let total = pairs.iter().map(|pair| u32::from(u16::from_be_bytes(*pair))).sum::<u32>() + last;
    let folded = (total & 0xffff) + (total >> 16);
    (folded + (folded >> 16)) as u16
}
