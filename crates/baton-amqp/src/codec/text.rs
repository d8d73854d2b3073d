//! Strings, symbols and fields that hold several symbols.

use std::fmt;
use std::ops::Deref;

use super::{Decode, DecodeError, Encode, Reader, Value, code, writer};

/// A name from a constrained domain, such as a capability or an error condition.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(pub String);

impl Symbol {
    /// The symbol's text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Deref for Symbol {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Symbol {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl From<String> for Symbol {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl PartialEq<str> for Symbol {
    fn eq(&self, other: &str) -> bool {
        self.0 == other
    }
}

impl PartialEq<&str> for Symbol {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Encode for Symbol {
    fn encode(&self, out: &mut Vec<u8>) {
        writer::variable(out, code::SYMBOL8, self.as_bytes());
    }
}

impl Decode for Symbol {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.text().map(Self::from)
    }
}

impl Encode for str {
    fn encode(&self, out: &mut Vec<u8>) {
        writer::variable(out, code::STRING8, self.as_bytes());
    }
}

impl Encode for String {
    fn encode(&self, out: &mut Vec<u8>) {
        self.as_str().encode(out);
    }
}

impl Decode for String {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.text().map(Self::from)
    }
}

impl Encode for Vec<Symbol> {
    fn encode(&self, out: &mut Vec<u8>) {
        let short = self.iter().all(|symbol| symbol.len() <= usize::from(u8::MAX));
        writer::compound(out, code::ARRAY8, |out| {
            out.push(if short { code::SYMBOL8 } else { code::SYMBOL32 });
            for symbol in self {
                let length = writer::wide(symbol.len());
                out.extend_from_slice(if short { &length[3..] } else { &length });
                out.extend_from_slice(symbol.as_bytes());
            }
            self.len()
        });
    }
}

/// Accepts a lone symbol or an array of them, and also the list that some peers send instead.
impl Decode for Vec<Symbol> {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let items = match Value::read(reader)? {
            Value::Array(array) => array.into_items(),
            Value::List(items) => items,
            single => vec![single],
        };
        let symbol = |item| match item {
            Value::Symbol(symbol) => Ok(symbol),
            Value::String(text) => Ok(Symbol(text)),
            _ => Err(DecodeError::Expected("a symbol or an array of symbols")),
        };
        items.into_iter().map(symbol).collect()
    }
}
