//! Reading packets, from anyone.

use std::net::IpAddr;

use crate::packet::{family, flag, kind, option, sum};
use crate::{Body, Data, Fragment, MAX_MESSAGE_BYTES, MAX_PACKET_BYTES, Packet, Request, Spm};

const MAX_OPTIONS: usize = 16;
/// In an option's third byte: what to do if it is not understood.
const IF_UNKNOWN: u8 = 0b11;
const DISCARD_PACKET: u8 = 0b10;

/// Why a datagram was passed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the packet is longer than {MAX_PACKET_BYTES} bytes")]
    TooLong,
    #[error("the packet is cut short")]
    Truncated,
    #[error("the packet's checksum is wrong")]
    Checksum,
    #[error("the packet has {0}")]
    Malformed(&'static str),
    #[error("the packet has {0}, which is not supported")]
    Unsupported(&'static str),
    #[error("the packet belongs to another session")]
    OtherSession,
}

use DecodeError::{Malformed, Truncated, Unsupported};

struct Input<'a>(&'a [u8]);

#[derive(Default)]
struct Options {
    fragment: Option<Fragment>,
    listed: Vec<u32>,
}

impl<'a> Packet<'a> {
    pub fn decode(datagram: &'a [u8]) -> Result<Self, DecodeError> {
        if datagram.len() > MAX_PACKET_BYTES {
            return Err(DecodeError::TooLong);
        }
        let mut input = Input(datagram);
        let (from, to) = (input.u16()?, input.u16()?);
        let ([kind, flags], checksum) = (input.array()?, input.u16()?);
        let [source_id @ .., length_high, length_low] = input.array::<8>()?;
        // Only data must have one.
        let is_checked = checksum != 0 || [kind::ODATA, kind::RDATA].contains(&kind);
        if is_checked && (checksum == 0 || sum(datagram) != u16::MAX) {
            return Err(DecodeError::Checksum);
        } else if flags & flag::PARITY != 0 {
            return Err(Unsupported("parity"));
        }
        let mut body = input.fields(kind)?;
        let options =
            if flags & flag::HAS_OPTIONS == 0 { Options::default() } else { input.options()? };
        if input.0.len() != usize::from(u16::from_be_bytes([length_high, length_low])) {
            return Err(Malformed("another length than it states"));
        }
        match &mut body {
            Body::Data(data) => {
                options.fragment.iter().try_for_each(|it| it.check(input.0.len()))?;
                (data.fragment, data.bytes) = (options.fragment, input.0);
            }
            Body::Nak(request) | Body::Ncf(request) => request.sequences.extend(options.listed),
            Body::Spm(_) | Body::SpmRequest => {}
        }
        let is_upstream = matches!(body, Body::Nak(_) | Body::SpmRequest);
        let (source_port, port) = if is_upstream { (to, from) } else { (from, to) };
        let source_id = source_id.into_iter().fold(0, |id, byte| id << 8 | u64::from(byte));
        Ok(Self { session: source_id << 16 | u64::from(source_port), port, body })
    }
}

impl Fragment {
    fn check(&self, bytes: usize) -> Result<(), DecodeError> {
        if self.length as usize > MAX_MESSAGE_BYTES {
            Err(Unsupported("part of a message above 1 MiB"))
        } else if bytes == 0 || u64::from(self.offset) + bytes as u64 > self.length.into() {
            Err(Malformed("a fragment that is empty or outside its message"))
        } else {
            Ok(())
        }
    }
}

impl<'a> Input<'a> {
    fn take(&mut self, count: usize) -> Result<Self, DecodeError> {
        self.0.split_off(..count).map(Self).ok_or(Truncated)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        self.take(N)?.0.try_into().map_err(|_| Truncated)
    }

    fn u16(&mut self) -> Result<u16, DecodeError> {
        self.array().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> Result<u32, DecodeError> {
        self.array().map(u32::from_be_bytes)
    }

    fn address(&mut self) -> Result<IpAddr, DecodeError> {
        match (self.u16()?, self.u16()?) {
            (family::IPV4, _) => self.array::<4>().map(IpAddr::from),
            (family::IPV6, _) => self.array::<16>().map(IpAddr::from),
            _ => Err(Unsupported("an address family other than IP")),
        }
    }

    fn request(&mut self) -> Result<Request, DecodeError> {
        Ok(Request {
            sequences: vec![self.u32()?],
            source: self.address()?,
            group: self.address()?,
        })
    }

    fn fields(&mut self, kind: u8) -> Result<Body<'a>, DecodeError> {
        Ok(match kind {
            kind::SPM => Body::Spm(Spm {
                number: self.u32()?,
                trail: self.u32()?,
                lead: self.u32()?,
                path: self.address()?,
            }),
            kind::ODATA | kind::RDATA => Body::Data(Data {
                is_repair: kind == kind::RDATA,
                sequence: self.u32()?,
                trail: self.u32()?,
                fragment: None,
                bytes: &[],
            }),
            kind::NAK => Body::Nak(self.request()?),
            kind::NCF => Body::Ncf(self.request()?),
            kind::SPMR => Body::SpmRequest,
            _ => return Err(Unsupported("another type")),
        })
    }

    fn options(&mut self) -> Result<Options, DecodeError> {
        if self.array()? != [option::LENGTH, 4] {
            return Err(Malformed("options that do not begin with their length"));
        }
        let after_header = |length: usize| length.checked_sub(4).ok_or(Truncated);
        let total = self.u16()?;
        let (mut all, mut options) = (self.take(after_header(total.into())?)?, Options::default());
        for _ in 0..MAX_OPTIONS {
            let [kind, length, handling, _] = all.array()?;
            let mut value = all.take(after_header(length.into())?)?;
            match (kind & !option::LAST, value.0.len()) {
                (option::FRAGMENT, 12) if options.fragment.is_none() => {
                    let (first, offset, length) = (value.u32()?, value.u32()?, value.u32()?);
                    options.fragment = Some(Fragment { first, offset, length });
                }
                (option::NAK_LIST, bytes) if bytes % 4 == 0 && options.listed.is_empty() => {
                    options.listed.extend(std::iter::from_fn(|| value.u32().ok()));
                }
                (option::LENGTH | option::FRAGMENT | option::NAK_LIST, _) => {
                    return Err(Malformed("an option twice, or of the wrong length"));
                }
                _ if handling & IF_UNKNOWN == DISCARD_PACKET => {
                    return Err(Unsupported("an option that may not be ignored"));
                }
                _ => {}
            }
            if kind & option::LAST != 0 {
                return all
                    .0
                    .is_empty()
                    .then_some(options)
                    .ok_or(Malformed("options past the last"));
            }
        }
        Err(Malformed("more than 16 options"))
    }
}
