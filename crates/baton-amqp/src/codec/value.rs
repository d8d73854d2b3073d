//! Any AMQP value.

use bytes::Bytes;

use super::{Symbol, Timestamp, descriptor};

macro_rules! value_types {
    ($($(#[$doc:meta])* $variant:ident($type:ty),)*) => {
        /// A value of any AMQP type.
        #[derive(Debug, Clone, Default, PartialEq)]
        pub enum Value {
            /// No value.
            #[default]
            Null,
            $($(#[$doc])* $variant($type),)*
        }

        /// The type of a [`Value`], without its contents.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum ValueType {
            /// No value.
            Null,
            $($(#[$doc])* $variant,)*
        }

        impl Value {
            /// Which type this is.
            pub fn value_type(&self) -> ValueType {
                match self {
                    Self::Null => ValueType::Null,
                    $(Self::$variant(_) => ValueType::$variant,)*
                }
            }
        }
    };
}

value_types! {
    /// True or false.
    Bool(bool),
    /// An unsigned 8-bit integer.
    Ubyte(u8),
    /// An unsigned 16-bit integer.
    Ushort(u16),
    /// An unsigned 32-bit integer.
    Uint(u32),
    /// An unsigned 64-bit integer.
    Ulong(u64),
    /// A signed 8-bit integer.
    Byte(i8),
    /// A signed 16-bit integer.
    Short(i16),
    /// A signed 32-bit integer.
    Int(i32),
    /// A signed 64-bit integer.
    Long(i64),
    /// An IEEE 754 binary32.
    Float(f32),
    /// An IEEE 754 binary64.
    Double(f64),
    /// The bytes of an IEEE 754 decimal32.
    Decimal32([u8; 4]),
    /// The bytes of an IEEE 754 decimal64.
    Decimal64([u8; 8]),
    /// The bytes of an IEEE 754 decimal128.
    Decimal128([u8; 16]),
    /// One Unicode character.
    Char(char),
    /// A point in time.
    Timestamp(Timestamp),
    /// The bytes of a UUID.
    Uuid([u8; 16]),
    /// Opaque bytes.
    Binary(Bytes),
    /// Unicode text.
    String(String),
    /// A name from a constrained domain.
    Symbol(Symbol),
    /// Values of any types.
    List(Vec<Value>),
    /// Keys and values of any types, in wire order.
    Map(Vec<(Value, Value)>),
    /// Values of one type.
    Array(Box<Array>),
    /// A value with a descriptor that gives it meaning.
    Described(Box<Described>),
}

impl Value {
    /// A symbol.
    pub fn symbol(text: impl Into<Symbol>) -> Self {
        Self::Symbol(text.into())
    }

    /// A described value.
    pub fn described(descriptor: impl Into<Value>, value: impl Into<Value>) -> Self {
        Self::Described(Box::new(Described { descriptor: descriptor.into(), value: value.into() }))
    }

    /// The text of a string or symbol.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            Self::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }

    /// The value of a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            _ => None,
        }
    }

    /// An integer of any width and sign, if it fits. Clients differ in which type they pick.
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Ubyte(number) => Some(number.into()),
            Self::Ushort(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            Self::Ulong(number) => number.try_into().ok(),
            Self::Byte(number) => Some(number.into()),
            Self::Short(number) => Some(number.into()),
            Self::Int(number) => Some(number.into()),
            Self::Long(number) => Some(number),
            _ => None,
        }
    }

    /// An integer of any width and sign, unless it is negative.
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::Ulong(number) => Some(number),
            _ => self.as_i64()?.try_into().ok(),
        }
    }

    /// The parts of a described value.
    pub fn as_described(&self) -> Option<&Described> {
        match self {
            Self::Described(described) => Some(described),
            _ => None,
        }
    }
}

macro_rules! value_from {
    ($($type:ty => $variant:ident),* $(,)?) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from! {
    bool => Bool, u8 => Ubyte, u16 => Ushort, u32 => Uint, u64 => Ulong,
    i8 => Byte, i16 => Short, i32 => Int, i64 => Long, f32 => Float, f64 => Double,
    char => Char, Timestamp => Timestamp, Bytes => Binary, String => String, &str => String,
    Symbol => Symbol, Vec<Value> => List, Array => Array, Described => Described,
}

/// A value with a descriptor that gives it meaning, such as a filter.
#[derive(Debug, Clone, PartialEq)]
pub struct Described {
    /// Normally a symbol or an unsigned long.
    pub descriptor: Value,
    /// The value described.
    pub value: Value,
}

impl Described {
    /// Whether the descriptor is this one, in either of its two forms.
    #[doc(hidden)]
    pub fn is(&self, number: u64, name: &str) -> bool {
        self.descriptor == Value::Ulong(number) || self.descriptor.as_str() == Some(name)
    }

    /// The descriptor's number, if it was sent as one or is the name of a standard type.
    #[doc(hidden)]
    pub fn number(&self) -> Option<u64> {
        match &self.descriptor {
            Value::Ulong(number) => Some(*number),
            other => descriptor::by_name(other.as_str()?),
        }
    }
}

/// Values of one type, which an empty array has too.
#[derive(Debug, Clone, PartialEq)]
pub struct Array {
    pub(super) descriptors: Vec<Value>,
    pub(super) item_type: ValueType,
    pub(super) items: Vec<Value>,
}

impl Array {
    /// An array, unless an item is not of `item_type`.
    ///
    /// Described items share their descriptor: give them bare and add it with
    /// [`described_by`](Self::described_by).
    pub fn new(item_type: ValueType, items: Vec<Value>) -> Option<Self> {
        let uniform = items.iter().all(|item| item.value_type() == item_type);
        let array = Self { descriptors: Vec::new(), item_type, items };
        (uniform && item_type != ValueType::Described).then_some(array)
    }

    /// Wraps every item in `descriptor`.
    #[must_use]
    pub fn described_by(mut self, descriptor: impl Into<Value>) -> Self {
        self.descriptors.insert(0, descriptor.into());
        self
    }

    /// The descriptors that apply to every item, outermost first.
    pub fn descriptors(&self) -> &[Value] {
        &self.descriptors
    }

    /// The type of every item.
    pub fn item_type(&self) -> ValueType {
        self.item_type
    }

    /// The items, without their descriptors.
    pub fn items(&self) -> &[Value] {
        &self.items
    }

    /// Takes the items, without their descriptors.
    pub fn into_items(self) -> Vec<Value> {
        self.items
    }
}
