//! Writing packets.

use std::net::IpAddr;

use bytes::BufMut;

use crate::packet::{CHECKSUM_AT, family, flag, kind, option, sum};
use crate::{Body, Fragment, MAX_PACKET_BYTES, Packet};

/// The most of a message that fits beside the headers, alone and as a fragment.
pub(crate) const WHOLE_BYTES: usize = MAX_PACKET_BYTES - 24;
pub(crate) const FRAGMENT_BYTES: usize = WHOLE_BYTES - 20;

impl Packet<'_> {
    /// Replaces the contents of `out`.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let list_flags = |listed| match listed {
            0 | 1 => 0,
            _ => flag::HAS_OPTIONS | flag::CONCERNS_ROUTERS,
        };
        let (kind, flags, payload) = match &self.body {
            Body::Spm(_) => (kind::SPM, 0, &[][..]),
            Body::Data(data) => (
                if data.is_repair { kind::RDATA } else { kind::ODATA },
                data.fragment.map_or(0, |_| flag::HAS_OPTIONS),
                data.bytes,
            ),
            Body::Nak(request) => (kind::NAK, list_flags(request.sequences.len()), &[][..]),
            Body::Ncf(request) => (kind::NCF, list_flags(request.sequences.len()), &[][..]),
            Body::SpmRequest => (kind::SPMR, 0, &[][..]),
        };
        let ports = match kind {
            kind::NAK | kind::SPMR => [self.port, self.session as u16],
            _ => [self.session as u16, self.port],
        };
        out.clear();
        ports.into_iter().for_each(|port| out.put_u16(port));
        out.put_slice(&[kind, flags, 0, 0]);
        out.put_uint(self.session >> 16, 6);
        out.put_u16(payload.len() as u16);
        self.body.put_fields(out);
        out.put_slice(payload);
        // Zero would say that there is none.
        let checksum = Some(!sum(out)).filter(|it| *it != 0).unwrap_or(u16::MAX);
        out[CHECKSUM_AT..][..2].copy_from_slice(&checksum.to_be_bytes());
    }
}

impl Body<'_> {
    fn put_fields(&self, out: &mut Vec<u8>) {
        match self {
            Self::Spm(spm) => {
                put_words(out, &[spm.number, spm.trail, spm.lead]);
                put_address(out, spm.path);
            }
            Self::Data(data) => {
                put_words(out, &[data.sequence, data.trail]);
                if let Some(Fragment { first, offset, length }) = data.fragment {
                    put_only_option(out, option::FRAGMENT, &[first, offset, length]);
                }
            }
            Self::Nak(request) | Self::Ncf(request) => {
                let (first, others) = request.sequences.split_first().expect("it asks for one");
                out.put_u32(*first);
                put_address(out, request.source);
                put_address(out, request.group);
                if !others.is_empty() {
                    put_only_option(out, option::NAK_LIST, others);
                }
            }
            Self::SpmRequest => {}
        }
    }
}

fn put_words(out: &mut Vec<u8>, words: &[u32]) {
    words.iter().for_each(|word| out.put_u32(*word));
}

fn put_address(out: &mut Vec<u8>, address: IpAddr) {
    out.put_u16(if address.is_ipv4() { family::IPV4 } else { family::IPV6 });
    out.put_u16(0);
    match address {
        IpAddr::V4(address) => out.put_slice(&address.octets()),
        IpAddr::V6(address) => out.put_slice(&address.octets()),
    }
}

fn put_only_option(out: &mut Vec<u8>, kind: u8, words: &[u32]) {
    let length = u8::try_from(4 + 4 * words.len()).expect("a list is short enough");
    out.put_slice(&[option::LENGTH, 4]);
    out.put_u16(4 + u16::from(length));
    out.put_slice(&[kind | option::LAST, length, 0, 0]);
    put_words(out, words);
}
