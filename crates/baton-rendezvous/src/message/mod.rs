//! Messages and their fields.
//!
//! A message is its length in four bytes, a mark, and its fields. A field is a name, a type, a
//! length and a value. Numbers are big-endian.

mod decode;
mod encode;

use std::net::Ipv4Addr;

use bytes::Bytes;
pub(crate) use decode::{RawField, RawFields, text_of};
pub(crate) use encode::Writer;

use crate::{FormatError, Subject};

/// The longest message, with its XML fields inflated.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// The most levels of messages inside a message.
pub const MAX_DEPTH: usize = 16;
/// The most fields at all levels together. Each message or string in an array counts as one.
pub const MAX_FIELDS: usize = 1 << 16;
/// The most numbers in all arrays together.
pub const MAX_ITEMS: usize = 1 << 20;

pub(crate) const MARK: [u8; 4] = [0x99, 0x55, 0xee, 0xaa];
pub(crate) const HEADER_BYTES: usize = 8;
/// In place of a one-byte length: one of two or four bytes follows, which counts itself.
const SHORT_LENGTH: u8 = 121;
const LONG_LENGTH: u8 = 122;

/// The types of fields. Those of single numbers leave the width to the length.
pub(crate) mod kind {
    pub const MESSAGE: u8 = 1;
    pub const SUBJECT: u8 = 2;
    pub const DATE_TIME: u8 = 3;
    pub const OPAQUE: u8 = 7;
    pub const STRING: u8 = 8;
    pub const BOOL: u8 = 9;
    pub const IP: u8 = 10;
    pub const SIGNED: u8 = 11;
    pub const UNSIGNED: u8 = 12;
    pub const REAL: u8 = 13;
    pub const ENCRYPTED: u8 = 32;
    pub const I8S: u8 = 34;
    pub const U8S: u8 = 35;
    pub const I16S: u8 = 36;
    pub const U16S: u8 = 37;
    pub const I32S: u8 = 38;
    pub const U32S: u8 = 39;
    pub const I64S: u8 = 40;
    pub const U64S: u8 = 41;
    pub const F32S: u8 = 44;
    pub const F64S: u8 = 45;
    pub const XML: u8 = 47;
    pub const STRINGS: u8 = 48;
    pub const MESSAGES: u8 = 49;
    pub const FIRST_CUSTOM: u8 = 128;
}

/// Fields in order. Names may repeat.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Empty if it has none.
    pub name: String,
    /// 0 if it has none.
    pub id: u16,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    I8(i8),
    U8(u8),
    I16(i16),
    U16(u16),
    I32(i32),
    U32(u32),
    I64(i64),
    U64(u64),
    F32(f32),
    F64(f64),
    Port(u16),
    Address(Ipv4Addr),
    DateTime(DateTime),
    /// One that is not UTF-8 is read as ISO 8859-1.
    String(String),
    Subject(Subject),
    Opaque(Bytes),
    /// The document itself, which travels compressed.
    Xml(Bytes),
    Message(Message),
    Array(Array),
    /// An encrypted field, or one of an application's own types, from 128.
    Custom(u8, Bytes),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Array {
    I8(Vec<i8>),
    U8(Vec<u8>),
    I16(Vec<i16>),
    U16(Vec<u16>),
    I32(Vec<i32>),
    U32(Vec<u32>),
    I64(Vec<i64>),
    U64(Vec<u64>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    String(Vec<String>),
    Message(Vec<Message>),
}

/// A point in time, as its eight bytes.
///
/// TIBCO documents 40 signed bits of seconds and 24 of microseconds. The open library writes 32 and
/// 32. A value that fits both is read in the way that puts it between July 1970 and 2105.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DateTime([u8; 8]);

impl DateTime {
    pub fn from_bytes(bytes: [u8; 8]) -> Result<Self, FormatError> {
        let time = Self(bytes);
        if time.micros() < 1_000_000 { Ok(time) } else { Err(FormatError::DateTime) }
    }

    /// Since 1970.
    pub fn seconds(self) -> i64 {
        match self.0 {
            [a @ 1..=0xfe, b, c, d, 0, ..] => u32::from_be_bytes([a, b, c, d]).into(),
            bytes => i64::from_be_bytes(bytes) >> 24,
        }
    }

    /// Within the second.
    pub fn micros(self) -> u32 {
        u32::from_be_bytes([0, self.0[5], self.0[6], self.0[7]])
    }

    /// Since 1970.
    pub fn millis(self) -> i64 {
        self.seconds() * 1000 + i64::from(self.micros() / 1000)
    }
}

impl Message {
    /// Adds a field without an id.
    pub fn push(&mut self, name: &str, value: Value) {
        self.fields.push(Field { name: name.to_owned(), id: 0, value });
    }

    /// [`push`](Self::push) for building a message in one expression.
    #[must_use]
    pub fn with(mut self, name: &str, value: Value) -> Self {
        self.push(name, value);
        self
    }

    /// The first field of that name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.fields.iter().find(|field| field.name == name).map(|field| &field.value)
    }
}

impl Value {
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// An integer of any width and sign, unless it is negative.
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::I8(number) => number.try_into().ok(),
            Self::I16(number) => number.try_into().ok(),
            Self::I32(number) => number.try_into().ok(),
            Self::I64(number) => number.try_into().ok(),
            Self::U8(number) => Some(number.into()),
            Self::U16(number) => Some(number.into()),
            Self::U32(number) => Some(number.into()),
            Self::U64(number) => Some(number),
            _ => None,
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

/// What one message has used of the limits, which hold for reading and writing alike.
#[derive(Default)]
struct Budget {
    bytes: usize,
    fields: usize,
    items: usize,
}

impl Budget {
    fn spend_bytes(&mut self, count: usize) -> Result<(), FormatError> {
        spend(&mut self.bytes, count, MAX_MESSAGE_BYTES, FormatError::TooLong)
    }

    fn spend_fields(&mut self, count: usize) -> Result<(), FormatError> {
        spend(&mut self.fields, count, MAX_FIELDS, FormatError::TooManyFields)
    }

    fn spend_items(&mut self, count: usize) -> Result<(), FormatError> {
        spend(&mut self.items, count, MAX_ITEMS, FormatError::TooManyItems)
    }
}

fn spend(
    used: &mut usize,
    more: usize,
    most: usize,
    error: FormatError,
) -> Result<(), FormatError> {
    *used = used.saturating_add(more);
    if *used <= most { Ok(()) } else { Err(error) }
}
