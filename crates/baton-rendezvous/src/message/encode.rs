//! Writing messages.

use miniz_oxide::deflate::compress_to_vec_zlib;

use super::{Budget, LONG_LENGTH, MARK, SHORT_LENGTH, kind};
use crate::{Array, FormatError, MAX_DEPTH, Message, Value};

const ZLIB_LEVEL: u8 = 6;

impl Message {
    pub fn encode(&self) -> Result<Vec<u8>, FormatError> {
        let mut writer = Writer::default();
        writer.message(self, 0)?;
        writer.budget.spend_bytes(writer.out.len())?;
        Ok(writer.out)
    }
}

#[derive(Default)]
pub struct Writer {
    out: Vec<u8>,
    budget: Budget,
}

impl Writer {
    /// The envelope's fields, then the field `name` with a message that is encoded already. Each
    /// has its own limits.
    pub fn wrap(envelope: &Message, name: &str, inner: &[u8]) -> Result<Vec<u8>, FormatError> {
        let mut writer = Self { out: envelope.encode()?, ..Self::default() };
        writer.name(name, 0)?;
        writer.out.extend([kind::MESSAGE, LONG_LENGTH]);
        writer.out.extend_from_slice(inner);
        writer.close(0);
        Ok(writer.out)
    }

    /// Leaves room for a length of four bytes.
    fn open(&mut self) -> usize {
        self.out.extend([0; 4]);
        self.out.len() - 4
    }

    fn close(&mut self, start: usize) {
        let length = (self.out.len() - start) as u32;
        self.out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }

    fn message(&mut self, message: &Message, depth: usize) -> Result<(), FormatError> {
        if depth > MAX_DEPTH {
            return Err(FormatError::TooDeep);
        }
        self.budget.spend_fields(message.fields.len())?;
        let start = self.open();
        self.out.extend(MARK);
        for field in &message.fields {
            self.name(&field.name, field.id)?;
            self.value(&field.value, depth)?;
        }
        self.close(start);
        Ok(())
    }

    fn name(&mut self, name: &str, id: u16) -> Result<(), FormatError> {
        let mut bytes = if name.is_empty() && id == 0 { Vec::new() } else { terminated(name)? };
        if id != 0 {
            bytes.extend(id.to_be_bytes());
        }
        self.out.push(u8::try_from(bytes.len()).map_err(|_| FormatError::LongName)?);
        self.out.extend(bytes);
        Ok(())
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<(), FormatError> {
        match value {
            Value::Bool(flag) => self.sized(kind::BOOL, &[u8::from(*flag)]),
            Value::I8(number) => self.sized(kind::SIGNED, &number.to_be_bytes()),
            Value::I16(number) => self.sized(kind::SIGNED, &number.to_be_bytes()),
            Value::I32(number) => self.sized(kind::SIGNED, &number.to_be_bytes()),
            Value::I64(number) => self.sized(kind::SIGNED, &number.to_be_bytes()),
            Value::U8(number) => self.sized(kind::UNSIGNED, &number.to_be_bytes()),
            Value::U16(number) => self.sized(kind::UNSIGNED, &number.to_be_bytes()),
            Value::U32(number) => self.sized(kind::UNSIGNED, &number.to_be_bytes()),
            Value::U64(number) => self.sized(kind::UNSIGNED, &number.to_be_bytes()),
            Value::F32(number) => self.sized(kind::REAL, &number.to_be_bytes()),
            Value::F64(number) => self.sized(kind::REAL, &number.to_be_bytes()),
            Value::Port(port) => self.sized(kind::IP, &port.to_be_bytes()),
            Value::Address(address) => self.sized(kind::IP, &address.octets()),
            Value::DateTime(time) => self.sized(kind::DATE_TIME, &time.0),
            Value::String(text) => self.sized(kind::STRING, &terminated(text)?),
            Value::Opaque(bytes) => self.sized(kind::OPAQUE, bytes),
            Value::Custom(kind @ (kind::ENCRYPTED | kind::FIRST_CUSTOM..), bytes) => {
                self.sized(*kind, bytes);
            }
            Value::Custom(kind, _) => return Err(FormatError::UnknownType(*kind)),
            // The daemon gives a subject a length of two bytes, however short it is.
            Value::Subject(subject) => {
                let bytes = subject.encode();
                self.out.extend([kind::SUBJECT, SHORT_LENGTH]);
                self.out.extend((bytes.len() as u16 + 2).to_be_bytes());
                self.out.extend(bytes);
            }
            Value::Xml(document) => {
                self.budget.spend_bytes(document.len())?;
                let mut bytes = Vec::new();
                write_length(&mut bytes, document.len());
                bytes.extend(compress_to_vec_zlib(document, ZLIB_LEVEL));
                self.sized(kind::XML, &bytes);
            }
            Value::Message(message) => {
                self.out.extend([kind::MESSAGE, LONG_LENGTH]);
                self.message(message, depth + 1)?;
            }
            Value::Array(array) => self.array(array, depth)?,
        }
        Ok(())
    }

    fn array(&mut self, array: &Array, depth: usize) -> Result<(), FormatError> {
        match array {
            Array::I8(items) => self.numbers(kind::I8S, items, i8::to_be_bytes),
            Array::U8(items) => self.numbers(kind::U8S, items, u8::to_be_bytes),
            Array::I16(items) => self.numbers(kind::I16S, items, i16::to_be_bytes),
            Array::U16(items) => self.numbers(kind::U16S, items, u16::to_be_bytes),
            Array::I32(items) => self.numbers(kind::I32S, items, i32::to_be_bytes),
            Array::U32(items) => self.numbers(kind::U32S, items, u32::to_be_bytes),
            Array::I64(items) => self.numbers(kind::I64S, items, i64::to_be_bytes),
            Array::U64(items) => self.numbers(kind::U64S, items, u64::to_be_bytes),
            Array::F32(items) => self.numbers(kind::F32S, items, f32::to_be_bytes),
            Array::F64(items) => self.numbers(kind::F64S, items, f64::to_be_bytes),
            Array::String(items) => {
                self.budget.spend_fields(items.len())?;
                let mut bytes = (items.len() as u32).to_be_bytes().to_vec();
                for text in items {
                    bytes.extend(terminated(text)?);
                }
                self.sized(kind::STRINGS, &bytes);
                Ok(())
            }
            Array::Message(items) => {
                self.budget.spend_fields(items.len())?;
                self.out.extend([kind::MESSAGES, LONG_LENGTH]);
                let start = self.open();
                self.out.extend((items.len() as u32).to_be_bytes());
                items.iter().try_for_each(|message| self.message(message, depth + 1))?;
                self.close(start);
                Ok(())
            }
        }
    }

    fn numbers<T: Copy, const N: usize>(
        &mut self,
        kind: u8,
        items: &[T],
        write: fn(T) -> [u8; N],
    ) -> Result<(), FormatError> {
        self.budget.spend_items(items.len())?;
        self.out.push(kind);
        write_length(&mut self.out, items.len() * N);
        self.out.extend(items.iter().copied().flat_map(write));
        Ok(())
    }

    fn sized(&mut self, kind: u8, bytes: &[u8]) {
        self.out.push(kind);
        write_length(&mut self.out, bytes.len());
        self.out.extend_from_slice(bytes);
    }
}

/// A reader in C would take an inner NUL for the end.
fn terminated(text: &str) -> Result<Vec<u8>, FormatError> {
    if text.contains('\0') { Err(FormatError::Nul) } else { Ok([text.as_bytes(), &[0]].concat()) }
}

/// A length that does not fit four bytes is past the message's limit too.
fn write_length(out: &mut Vec<u8>, length: usize) {
    match length {
        0..120 => out.push(length as u8),
        120..30_000 => {
            out.push(SHORT_LENGTH);
            out.extend((length as u16 + 2).to_be_bytes());
        }
        _ => {
            out.push(LONG_LENGTH);
            out.extend(((length + 4) as u32).to_be_bytes());
        }
    }
}
