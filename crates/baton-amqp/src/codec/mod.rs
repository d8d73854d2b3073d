//! The AMQP type system and its encoding.

pub(crate) mod code;
pub(crate) mod composite;
pub(crate) mod descriptor;
mod map;
mod primitive;
pub(crate) mod reader;
mod text;
mod value;
mod value_decode;
mod value_encode;
pub(crate) mod writer;

pub use map::{AnnotationKey, Annotations, ApplicationProperties, Fields, Map, MapKey};
pub use primitive::{ShortBinary, Timestamp};
pub use reader::{Reader, count_values, skip_value};
pub use text::Symbol;
pub use value::{Array, Described, Value, ValueType};

/// How deeply lists, maps, arrays and described values may nest.
pub const MAX_NESTING: u8 = 64;

/// Why bytes are not the AMQP value that was expected.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The input ends inside a value.
    #[error("the data ends in the middle of a value")]
    Truncated,
    /// Values nest deeper than [`MAX_NESTING`].
    #[error("values nest deeper than the limit of {MAX_NESTING} levels")]
    TooDeep,
    /// A constructor that AMQP does not define.
    #[error("0x{0:02x} is not an AMQP format code")]
    UnknownFormatCode(u8),
    /// A well-formed value of a type that does not belong here.
    #[error("expected {0}")]
    Expected(&'static str),
    /// A mandatory field is null or absent.
    #[error("the mandatory field {0} is missing")]
    MissingField(&'static str),
    /// The start of a message does not reach its body.
    #[error("the sections before the message body are too large")]
    BodyNotReached,
    /// Any other broken rule.
    #[error("{0}")]
    Invalid(&'static str),
}

/// Something with an AMQP encoding.
pub trait Encode {
    /// Appends the encoding to `out`.
    fn encode(&self, out: &mut Vec<u8>);

    /// The encoding, in a new buffer.
    fn encode_to_vec(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.encode(&mut out);
        out
    }
}

/// Something that can be read from its AMQP encoding.
pub trait Decode: Sized {
    /// Reads one value and moves the reader past it.
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError>;

    /// Decodes bytes that hold exactly one value.
    fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader::new(bytes);
        let value = Self::read(&mut reader)?;
        match reader.rest() {
            [] => Ok(value),
            _ => Err(DecodeError::Invalid("bytes follow the end of the value")),
        }
    }
}
