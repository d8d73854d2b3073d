//! Encoders and decoders for the Rust types that fields are made of.

use std::fmt;
use std::ops::Deref;

use bytes::Bytes;

use super::{Decode, DecodeError, Encode, Reader, code, writer};

/// Milliseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

/// Up to 36 bytes held inline: a delivery tag or a transaction id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ShortBinary {
    len: u8,
    bytes: [u8; Self::CAPACITY],
}

impl ShortBinary {
    /// AMQP allows 32 bytes, but Artemis's transaction ids are UUIDs as text.
    pub const CAPACITY: usize = 36;

    /// Copies `bytes`, unless there are too many.
    #[inline]
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut short = Self::default();
        short.bytes.get_mut(..bytes.len())?.copy_from_slice(bytes);
        short.len = bytes.len() as u8;
        Some(short)
    }

    /// The number that `From<u64>` stored, if there are exactly eight bytes.
    pub fn to_u64(&self) -> Option<u64> {
        self.deref().try_into().ok().map(u64::from_be_bytes)
    }
}

impl Default for ShortBinary {
    #[inline]
    fn default() -> Self {
        Self { len: 0, bytes: [0; Self::CAPACITY] }
    }
}

impl From<u64> for ShortBinary {
    #[inline]
    fn from(number: u64) -> Self {
        let mut bytes = [0; Self::CAPACITY];
        bytes[..8].copy_from_slice(&number.to_be_bytes());
        Self { len: 8, bytes }
    }
}

impl Deref for ShortBinary {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }
}

impl fmt::Debug for ShortBinary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("0x")?;
        self.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl Encode for ShortBinary {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        writer::variable(out, code::BINARY8, self);
    }
}

impl Decode for ShortBinary {
    #[inline]
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Self::new(reader.binary()?).ok_or(DecodeError::Invalid(
            "a delivery tag or transaction id is longer than the limit of 36 bytes",
        ))
    }
}

impl Encode for Timestamp {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(code::TIMESTAMP);
        out.extend_from_slice(&self.0.to_be_bytes());
    }
}

impl Decode for Timestamp {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        match reader.byte()? {
            code::TIMESTAMP => Ok(Self(i64::from_be_bytes(reader.fixed()?))),
            _ => Err(DecodeError::Expected("a timestamp")),
        }
    }
}

impl Encode for bool {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(if *self { code::TRUE } else { code::FALSE });
    }
}

impl Decode for bool {
    #[inline]
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        match reader.byte()? {
            code::TRUE => Ok(true),
            code::FALSE => Ok(false),
            code::BOOLEAN => Ok(reader.byte()? != 0),
            _ => Err(DecodeError::Expected("a boolean")),
        }
    }
}

impl Encode for u8 {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&[code::UBYTE, *self]);
    }
}

impl Encode for u16 {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(code::USHORT);
        out.extend_from_slice(&self.to_be_bytes());
    }
}

impl Encode for u32 {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        match self.to_be_bytes() {
            [0, 0, 0, 0] => out.push(code::UINT0),
            [0, 0, 0, small] => out.extend_from_slice(&[code::SMALL_UINT, small]),
            [a, b, c, d] => out.extend_from_slice(&[code::UINT, a, b, c, d]),
        }
    }
}

impl Encode for u64 {
    fn encode(&self, out: &mut Vec<u8>) {
        match u8::try_from(*self) {
            Ok(0) => out.push(code::ULONG0),
            Ok(small) => out.extend_from_slice(&[code::SMALL_ULONG, small]),
            Err(_) => {
                out.push(code::ULONG);
                out.extend_from_slice(&self.to_be_bytes());
            }
        }
    }
}

macro_rules! decode_unsigned {
    ($($type:ty),*) => {$(
        impl Decode for $type {
            #[inline]
            fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                Self::try_from(reader.unsigned()?)
                    .map_err(|_| DecodeError::Invalid("a number is too large for its field"))
            }
        }
    )*};
}

decode_unsigned!(u8, u16, u32, u64);

impl Encode for Bytes {
    fn encode(&self, out: &mut Vec<u8>) {
        writer::variable(out, code::BINARY8, self);
    }
}

impl Decode for Bytes {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let slice = reader.binary()?;
        Ok(reader.share(slice))
    }
}

impl<T: Encode> Encode for Option<T> {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.encode(out),
            None => out.push(code::NULL),
        }
    }
}

impl<T: Decode> Decode for Option<T> {
    #[inline]
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        if reader.take_code(code::NULL) { Ok(None) } else { T::read(reader).map(Some) }
    }
}

impl<T: Encode> Encode for Box<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        T::encode(self, out);
    }
}

impl<T: Decode> Decode for Box<T> {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        T::read(reader).map(Box::new)
    }
}
