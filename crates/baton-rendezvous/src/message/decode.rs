//! Reading messages. Nothing is allocated by a declared count.

use bytes::Bytes;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use super::{Budget, HEADER_BYTES, LONG_LENGTH, MARK, SHORT_LENGTH, kind};
use crate::{Array, DateTime, Field, FormatError, MAX_DEPTH, Message, Subject, Value};

/// Rendezvous leaves the encoding to its users, and ISO 8859-1 keeps every byte.
pub fn text_of(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) => text.to_owned(),
        Err(_) => bytes.iter().copied().map(char::from).collect(),
    }
}

fn take<'a>(rest: &mut &'a [u8], count: usize) -> Result<&'a [u8], FormatError> {
    rest.split_off(..count).ok_or(FormatError::Length)
}

fn fixed<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N], FormatError> {
    take(rest, N)?.try_into().map_err(|_| FormatError::Length)
}

fn length(rest: &mut &[u8]) -> Result<usize, FormatError> {
    let length = match fixed(rest)? {
        [SHORT_LENGTH] => usize::from(u16::from_be_bytes(fixed(rest)?)).checked_sub(2),
        [LONG_LENGTH] => (u32::from_be_bytes(fixed(rest)?) as usize).checked_sub(4),
        [length] => Some(length.into()),
    };
    length.ok_or(FormatError::Length)
}

/// A whole message, by the length that it begins with.
fn take_message<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], FormatError> {
    let length = u32::from_be_bytes(*rest.first_chunk().ok_or(FormatError::Length)?);
    take(rest, length as usize)
}

/// A field whose value has not been looked at.
pub struct RawField<'a> {
    pub name: &'a [u8],
    pub id: u16,
    pub kind: u8,
    pub value: &'a [u8],
}

/// The fields of one level. It ends after an error.
pub struct RawFields<'a>(&'a [u8]);

impl<'a> RawFields<'a> {
    /// The message's own length is not checked, so the start of one can be read.
    pub fn of(message: &'a [u8]) -> Result<Self, FormatError> {
        match message.split_at_checked(HEADER_BYTES) {
            Some((header, fields)) if header.ends_with(&MARK) => Ok(Self(fields)),
            _ => Err(FormatError::NotAMessage),
        }
    }

    fn read(rest: &mut &'a [u8]) -> Result<RawField<'a>, FormatError> {
        let [name_length] = fixed(rest)?;
        let (name, id) = match take(rest, name_length.into())? {
            [name @ .., 0, high, low] => (name, u16::from_be_bytes([*high, *low])),
            [name @ .., 0] | name => (name, 0),
        };
        let [kind] = fixed(rest)?;
        // A nested message's own length is also the field's.
        let value = if kind == kind::MESSAGE {
            *rest = rest.strip_prefix(&[LONG_LENGTH]).ok_or(FormatError::Length)?;
            take_message(rest)?
        } else {
            let length = length(rest)?;
            take(rest, length)?
        };
        Ok(RawField { name, id, kind, value })
    }
}

impl<'a> Iterator for RawFields<'a> {
    type Item = Result<RawField<'a>, FormatError>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.0.is_empty()).then(|| Self::read(&mut self.0).inspect_err(|_| self.0 = &[]))
    }
}

impl Message {
    /// Reads exactly one message. Opaque values are slices of `bytes`.
    pub fn decode(bytes: &Bytes) -> Result<Self, FormatError> {
        let mut reader = Reader { whole: bytes, budget: Budget::default() };
        reader.budget.spend_bytes(bytes.len())?;
        let rest = &mut &bytes[..];
        let message = reader.message(take_message(rest)?, 0)?;
        if rest.is_empty() { Ok(message) } else { Err(FormatError::Length) }
    }
}

struct Reader<'a> {
    whole: &'a Bytes,
    budget: Budget,
}

impl Reader<'_> {
    fn message(&mut self, bytes: &[u8], depth: usize) -> Result<Message, FormatError> {
        if depth > MAX_DEPTH {
            return Err(FormatError::TooDeep);
        }
        let mut fields = Vec::new();
        for field in RawFields::of(bytes)? {
            let RawField { name, id, kind, value } = field?;
            self.budget.spend_fields(1)?;
            fields.push(Field { name: text_of(name), id, value: self.value(kind, value, depth)? });
        }
        Ok(Message { fields })
    }

    fn value(&mut self, kind: u8, bytes: &[u8], depth: usize) -> Result<Value, FormatError> {
        Ok(match kind {
            kind::MESSAGE => Value::Message(self.message(bytes, depth + 1)?),
            kind::SUBJECT => Value::Subject(Subject::decode(bytes)?),
            kind::OPAQUE => Value::Opaque(self.whole.slice_ref(bytes)),
            kind::STRING => Value::String(text_of(bytes.strip_suffix(&[0]).unwrap_or(bytes))),
            kind::XML => Value::Xml(self.xml(bytes)?),
            kind::DATE_TIME | kind::BOOL..=kind::REAL => scalar(kind, bytes)?,
            kind::ENCRYPTED | kind::FIRST_CUSTOM.. => {
                Value::Custom(kind, self.whole.slice_ref(bytes))
            }
            _ => Value::Array(self.array(kind, bytes, depth)?),
        })
    }

    /// The document's length, then the document in zlib's format.
    fn xml(&mut self, mut bytes: &[u8]) -> Result<Bytes, FormatError> {
        let length = length(&mut bytes)?;
        self.budget.spend_bytes(length)?;
        let document = decompress_to_vec_zlib_with_limit(bytes, length).ok();
        document.filter(|it| it.len() == length).map(Bytes::from).ok_or(FormatError::Xml)
    }

    fn array(&mut self, kind: u8, bytes: &[u8], depth: usize) -> Result<Array, FormatError> {
        Ok(match kind {
            kind::I8S => Array::I8(self.numbers(kind, bytes, i8::from_be_bytes)?),
            kind::U8S => Array::U8(self.numbers(kind, bytes, u8::from_be_bytes)?),
            kind::I16S => Array::I16(self.numbers(kind, bytes, i16::from_be_bytes)?),
            kind::U16S => Array::U16(self.numbers(kind, bytes, u16::from_be_bytes)?),
            kind::I32S => Array::I32(self.numbers(kind, bytes, i32::from_be_bytes)?),
            kind::U32S => Array::U32(self.numbers(kind, bytes, u32::from_be_bytes)?),
            kind::I64S => Array::I64(self.numbers(kind, bytes, i64::from_be_bytes)?),
            kind::U64S => Array::U64(self.numbers(kind, bytes, u64::from_be_bytes)?),
            kind::F32S => Array::F32(self.numbers(kind, bytes, f32::from_be_bytes)?),
            kind::F64S => Array::F64(self.numbers(kind, bytes, f64::from_be_bytes)?),
            kind::STRINGS => Array::String(self.counted(bytes, |_, rest| {
                let end = rest.iter().position(|byte| *byte == 0).ok_or(FormatError::Length)?;
                Ok(text_of(&take(rest, end + 1)?[..end]))
            })?),
            kind::MESSAGES => {
                Array::Message(self.counted(bytes, |reader, rest| {
                    reader.message(take_message(rest)?, depth + 1)
                })?)
            }
            _ => return Err(FormatError::UnknownType(kind)),
        })
    }

    fn numbers<T, const N: usize>(
        &mut self,
        kind: u8,
        bytes: &[u8],
        read: fn([u8; N]) -> T,
    ) -> Result<Vec<T>, FormatError> {
        let (items, []) = bytes.as_chunks() else {
            return Err(FormatError::Width { kind, length: bytes.len() });
        };
        self.budget.spend_items(items.len())?;
        Ok(items.iter().copied().map(read).collect())
    }

    /// A count in four bytes, then the items. An empty array may lack the count.
    fn counted<T>(
        &mut self,
        mut bytes: &[u8],
        read: impl Fn(&mut Self, &mut &[u8]) -> Result<T, FormatError>,
    ) -> Result<Vec<T>, FormatError> {
        let count = if bytes.is_empty() { 0 } else { u32::from_be_bytes(fixed(&mut bytes)?) };
        self.budget.spend_fields(count as usize)?;
        let items = (0..count).map(|_| read(self, &mut bytes)).collect::<Result<_, _>>()?;
        if bytes.is_empty() { Ok(items) } else { Err(FormatError::Length) }
    }
}

fn scalar(kind: u8, mut bytes: &[u8]) -> Result<Value, FormatError> {
    let (length, bytes) = (bytes.len(), &mut bytes);
    Ok(match (kind, length) {
        (kind::BOOL, 1 | 2 | 4 | 8) => Value::Bool(bytes.iter().any(|byte| *byte != 0)),
        (kind::SIGNED, 1) => Value::I8(i8::from_be_bytes(fixed(bytes)?)),
        (kind::SIGNED, 2) => Value::I16(i16::from_be_bytes(fixed(bytes)?)),
        (kind::SIGNED, 4) => Value::I32(i32::from_be_bytes(fixed(bytes)?)),
        (kind::SIGNED, 8) => Value::I64(i64::from_be_bytes(fixed(bytes)?)),
        (kind::UNSIGNED, 1) => Value::U8(u8::from_be_bytes(fixed(bytes)?)),
        (kind::UNSIGNED, 2) => Value::U16(u16::from_be_bytes(fixed(bytes)?)),
        (kind::UNSIGNED, 4) => Value::U32(u32::from_be_bytes(fixed(bytes)?)),
        (kind::UNSIGNED, 8) => Value::U64(u64::from_be_bytes(fixed(bytes)?)),
        (kind::REAL, 4) => Value::F32(f32::from_be_bytes(fixed(bytes)?)),
        (kind::REAL, 8) => Value::F64(f64::from_be_bytes(fixed(bytes)?)),
        (kind::IP, 2) => Value::Port(u16::from_be_bytes(fixed(bytes)?)),
        (kind::IP, 4) => Value::Address(fixed::<4>(bytes)?.into()),
        (kind::DATE_TIME, 8) => Value::DateTime(DateTime::from_bytes(fixed(bytes)?)?),
        _ => return Err(FormatError::Width { kind, length }),
    })
}
