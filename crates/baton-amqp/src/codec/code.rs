//! Format codes: the first byte of every encoded value.

use super::DecodeError;

pub const DESCRIBED: u8 = 0x00;
pub const NULL: u8 = 0x40;
pub const TRUE: u8 = 0x41;
pub const FALSE: u8 = 0x42;
pub const UINT0: u8 = 0x43;
pub const ULONG0: u8 = 0x44;
pub const LIST0: u8 = 0x45;
pub const UBYTE: u8 = 0x50;
pub const BYTE: u8 = 0x51;
pub const SMALL_UINT: u8 = 0x52;
pub const SMALL_ULONG: u8 = 0x53;
pub const SMALL_INT: u8 = 0x54;
pub const SMALL_LONG: u8 = 0x55;
pub const BOOLEAN: u8 = 0x56;
pub const USHORT: u8 = 0x60;
pub const SHORT: u8 = 0x61;
pub const UINT: u8 = 0x70;
pub const INT: u8 = 0x71;
pub const FLOAT: u8 = 0x72;
pub const CHAR: u8 = 0x73;
pub const DECIMAL32: u8 = 0x74;
pub const ULONG: u8 = 0x80;
pub const LONG: u8 = 0x81;
pub const DOUBLE: u8 = 0x82;
pub const TIMESTAMP: u8 = 0x83;
pub const DECIMAL64: u8 = 0x84;
pub const DECIMAL128: u8 = 0x94;
pub const UUID: u8 = 0x98;
pub const BINARY8: u8 = 0xa0;
pub const STRING8: u8 = 0xa1;
pub const SYMBOL8: u8 = 0xa3;
pub const BINARY32: u8 = 0xb0;
pub const STRING32: u8 = 0xb1;
pub const SYMBOL32: u8 = 0xb3;
pub const LIST8: u8 = 0xc0;
pub const MAP8: u8 = 0xc1;
pub const LIST32: u8 = 0xd0;
pub const MAP32: u8 = 0xd1;
pub const ARRAY8: u8 = 0xe0;
pub const ARRAY32: u8 = 0xf0;

/// Set in the code of a sized value whose size and count take four bytes instead of one.
pub const WIDE: u8 = 0x10;

/// What follows a format code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Fixed(usize),
    Variable,
    Compound,
    Array,
}

#[inline]
pub fn layout(code: u8) -> Result<Layout, DecodeError> {
    Ok(match code {
        NULL..=LIST0 => Layout::Fixed(0),
        UBYTE..=BOOLEAN => Layout::Fixed(1),
        USHORT | SHORT => Layout::Fixed(2),
        UINT..=DECIMAL32 => Layout::Fixed(4),
        ULONG..=DECIMAL64 => Layout::Fixed(8),
        DECIMAL128 | UUID => Layout::Fixed(16),
        BINARY8 | STRING8 | SYMBOL8 | BINARY32 | STRING32 | SYMBOL32 => Layout::Variable,
        LIST8 | MAP8 | LIST32 | MAP32 => Layout::Compound,
        ARRAY8 | ARRAY32 => Layout::Array,
        _ => return Err(DecodeError::UnknownFormatCode(code)),
    })
}
