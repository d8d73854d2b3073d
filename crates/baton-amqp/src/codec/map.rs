//! Maps whose keys are names.

use super::{Decode, DecodeError, Encode, Reader, Symbol, Value, code, writer};

/// A map with symbol keys: the properties of a performative, filters, an error's info.
pub type Fields = Map<Symbol>;
/// The map of an annotations or footer section.
pub type Annotations = Map<AnnotationKey>;
/// The map of an application-properties section.
pub type ApplicationProperties = Map<String>;

/// The key of a [`Map`], which fixes how a name is encoded.
pub trait MapKey: Encode + Decode + for<'a> From<&'a str> {
    /// The key as text, if it is text.
    fn name(&self) -> Option<&str>;
}

/// Entries in wire order. Look-ups are linear, which suits the few entries these maps have.
#[derive(Debug, Clone, PartialEq)]
pub struct Map<K>(pub Vec<(K, Value)>);

impl<K> Default for Map<K> {
    #[inline]
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: MapKey> Map<K> {
    /// An empty map.
    pub fn new() -> Self {
        Self::default()
    }

    /// The value under `name`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.position(name).map(|index| &self.0[index].1)
    }

    /// Sets the value under `name`, replacing any earlier one.
    pub fn insert(&mut self, name: &str, value: impl Into<Value>) {
        match self.position(name) {
            Some(index) => self.0[index].1 = value.into(),
            None => self.0.push((name.into(), value.into())),
        }
    }

    /// [`insert`](Self::insert) for building a map in one expression.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.insert(name, value);
        self
    }

    /// Takes out the value under `name`.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.position(name).map(|index| self.0.remove(index).1)
    }

    /// The entries in order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &Value)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|(key, _)| key.name() == Some(name))
    }
}

impl<K: MapKey> Encode for Map<K> {
    fn encode(&self, out: &mut Vec<u8>) {
        writer::compound(out, code::MAP8, |out| {
            for (key, value) in &self.0 {
                key.encode(out);
                value.encode(out);
            }
            self.len() * 2
        });
    }
}

impl<K: MapKey> Decode for Map<K> {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let mut entries = Vec::new();
        reader.map(|reader| {
            entries.push((K::read(reader)?, Value::read(reader)?));
            Ok(())
        })?;
        Ok(Self(entries))
    }
}

impl MapKey for Symbol {
    fn name(&self) -> Option<&str> {
        Some(self)
    }
}

impl MapKey for String {
    fn name(&self) -> Option<&str> {
        Some(self)
    }
}

/// The key of an annotation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AnnotationKey {
    /// A name such as `x-opt-jms-dest`.
    Symbol(Symbol),
    /// A number, which AMQP reserves for itself.
    Number(u64),
}

impl From<&str> for AnnotationKey {
    fn from(name: &str) -> Self {
        Self::Symbol(name.into())
    }
}

impl MapKey for AnnotationKey {
    fn name(&self) -> Option<&str> {
        match self {
            Self::Symbol(symbol) => Some(symbol),
            Self::Number(_) => None,
        }
    }
}

impl Encode for AnnotationKey {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Symbol(symbol) => symbol.encode(out),
            Self::Number(number) => number.encode(out),
        }
    }
}

impl Decode for AnnotationKey {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        match reader.rest().first() {
            Some(&(code::ULONG0 | code::SMALL_ULONG | code::ULONG)) => {
                reader.unsigned().map(Self::Number)
            }
            _ => Symbol::read(reader).map(Self::Symbol),
        }
    }
}
