//! The header section, which a broker rewrites for every delivery.

use std::ops::Deref;

use crate::codec::composite::read_fields;
use crate::codec::{code, descriptor};
use crate::{DecodeError, Reader};

/// How a message is to be delivered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    /// Whether the message must survive a restart.
    pub durable: bool,
    /// Higher is more urgent.
    pub priority: u8,
    /// How long the message lives, in milliseconds.
    pub ttl: Option<u32>,
    /// Whether no other link has acquired the message.
    pub first_acquirer: bool,
    /// How many earlier deliveries failed.
    pub delivery_count: u32,
}

impl Default for Header {
    fn default() -> Self {
        let priority = Self::DEFAULT_PRIORITY;
        Self { durable: false, priority, ttl: None, first_acquirer: false, delivery_count: 0 }
    }
}

impl Header {
    /// The priority of a message that names none.
    pub const DEFAULT_PRIORITY: u8 = 4;

    /// Encodes the section without allocating.
    #[inline]
    pub fn encode(&self) -> EncodedHeader {
        const LIST_SIZE_AT: usize = 4;
        let flag = |set| if set { code::TRUE } else { code::FALSE };
        let mut out = EncodedHeader { len: 0, bytes: [0; 20] };
        out.put([code::DESCRIBED, code::SMALL_ULONG, descriptor::HEADER as u8, code::LIST8, 0, 5]);
        out.put([flag(self.durable), code::UBYTE, self.priority]);
        match self.ttl {
            Some(ttl) => out.put_uint(ttl),
            None => out.put([code::NULL]),
        }
        out.put([flag(self.first_acquirer)]);
        out.put_uint(self.delivery_count);
        out.bytes[LIST_SIZE_AT] = (out.len - LIST_SIZE_AT - 1) as u8;
        out
    }

    #[inline]
    pub(super) fn read_list(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        read_fields(reader, |fields| {
            Ok(Self {
                durable: fields.optional()?.unwrap_or(false),
                priority: fields.optional()?.unwrap_or(Self::DEFAULT_PRIORITY),
                ttl: fields.optional()?,
                first_acquirer: fields.optional()?.unwrap_or(false),
                delivery_count: fields.optional()?.unwrap_or(0),
            })
        })
    }
}

/// The bytes of a header section, held inline.
#[derive(Debug, Clone, Copy)]
pub struct EncodedHeader {
    len: usize,
    bytes: [u8; 20],
}

impl EncodedHeader {
    #[inline]
    fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.bytes[self.len..self.len + N].copy_from_slice(&bytes);
        self.len += N;
    }

    #[inline]
    fn put_uint(&mut self, number: u32) {
        if number == 0 {
            self.put([code::UINT0]);
        } else {
            self.put([code::UINT]);
            self.put(number.to_be_bytes());
        }
    }
}

impl Deref for EncodedHeader {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}
