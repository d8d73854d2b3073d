//! A bounds-checked cursor over encoded bytes.

use bytes::Bytes;

use super::code::{self, Layout};
use super::{DecodeError, MAX_NESTING, descriptor};

/// Array elements that take no bytes still cost memory once decoded. An input may hold this many,
/// plus one for each of its bytes.
const FREE_EMPTY_ELEMENTS: usize = 1024;

const SIZE_MISMATCH: DecodeError =
    DecodeError::Invalid("the size of a list, map or array does not match its contents");

/// Checks the structure of the value at the start of `bytes` and returns its length, without
/// allocating. Text is not checked for UTF-8.
pub fn skip_value(bytes: &[u8]) -> Result<usize, DecodeError> {
    Reader::new(bytes).raw_value().map(<[u8]>::len)
}

/// How many values `bytes` holds at all levels, without allocating. That, more than the length, is
/// what decoding them would cost in memory.
pub fn count_values(bytes: &[u8]) -> Result<usize, DecodeError> {
    let mut reader = Reader::new(bytes);
    while !reader.rest.is_empty() {
        reader.values_seen = reader.values_seen.saturating_add(1);
        reader.skip()?;
    }
    Ok(reader.values_seen)
}

/// A position in encoded bytes. After an error the position is unspecified.
#[derive(Debug, Clone)]
pub struct Reader<'a> {
    rest: &'a [u8],
    shared: Option<&'a Bytes>,
    depth: u8,
    empty_elements_left: usize,
    values_seen: usize,
}

impl<'a> Reader<'a> {
    /// A reader that copies binary values.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        let empty_elements_left = FREE_EMPTY_ELEMENTS + bytes.len();
        Self { rest: bytes, shared: None, depth: 0, empty_elements_left, values_seen: 0 }
    }

    /// A reader whose binary values are slices of `bytes`.
    pub fn sharing(bytes: &'a Bytes) -> Self {
        Self { shared: Some(bytes), ..Self::new(bytes) }
    }

    /// The bytes not yet read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Moves past one value, checking its structure, without allocating.
    #[inline]
    pub fn skip(&mut self) -> Result<(), DecodeError> {
        match self.byte()? {
            code::DESCRIBED => self.nested(|reader| reader.skip().and_then(|()| reader.skip())),
            code => self.skip_body(code),
        }
    }

    /// Moves past one value and returns its encoding.
    pub(crate) fn raw_value(&mut self) -> Result<&'a [u8], DecodeError> {
        let start = self.rest;
        self.skip()?;
        Ok(&start[..start.len() - self.rest.len()])
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Result<u8, DecodeError> {
        self.fixed().map(|[byte]| byte)
    }

    #[inline]
    pub(crate) fn fixed<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (head, rest) = self.rest.split_first_chunk().ok_or(DecodeError::Truncated)?;
        self.rest = rest;
        Ok(*head)
    }

    #[inline]
    fn take(&mut self, len: usize) -> Result<&'a [u8], DecodeError> {
        self.rest.split_off(..len).ok_or(DecodeError::Truncated)
    }

    /// Moves past the next byte if it is `code`.
    #[inline]
    pub(crate) fn take_code(&mut self, code: u8) -> bool {
        let found = self.rest.first() == Some(&code);
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    /// A size or count, in the width that `code` calls for.
    #[inline]
    fn length(&mut self, code: u8) -> Result<usize, DecodeError> {
        if code & code::WIDE == 0 {
            self.byte().map(usize::from)
        } else {
            self.fixed().map(|bytes| u32::from_be_bytes(bytes) as usize)
        }
    }

    /// The contents of a binary, string or symbol whose `code` has been read.
    #[inline]
    pub(crate) fn variable(&mut self, code: u8) -> Result<&'a [u8], DecodeError> {
        let len = self.length(code)?;
        self.take(len)
    }

    pub(crate) fn utf8(&mut self, code: u8) -> Result<&'a str, DecodeError> {
        str::from_utf8(self.variable(code)?)
            .map_err(|_| DecodeError::Invalid("a string or symbol is not UTF-8"))
    }

    /// A string or a symbol: peers confuse the two, and nothing is gained by refusing.
    pub(crate) fn text(&mut self) -> Result<&'a str, DecodeError> {
        match self.byte()? {
            code @ (code::STRING8 | code::STRING32 | code::SYMBOL8 | code::SYMBOL32) => {
                self.utf8(code)
            }
            _ => Err(DecodeError::Expected("a string or symbol")),
        }
    }

    #[inline]
    pub(crate) fn binary(&mut self) -> Result<&'a [u8], DecodeError> {
        match self.byte()? {
            code @ (code::BINARY8 | code::BINARY32) => self.variable(code),
            _ => Err(DecodeError::Expected("a binary value")),
        }
    }

    /// Turns a slice that this reader returned into `Bytes`.
    pub(crate) fn share(&self, slice: &[u8]) -> Bytes {
        self.shared.map_or_else(|| Bytes::copy_from_slice(slice), |whole| whole.slice_ref(slice))
    }

    /// An unsigned integer of any width.
    #[inline]
    pub(crate) fn unsigned(&mut self) -> Result<u64, DecodeError> {
        Ok(match self.byte()? {
            code::UINT0 | code::ULONG0 => 0,
            code::UBYTE | code::SMALL_UINT | code::SMALL_ULONG => self.byte()?.into(),
            code::USHORT => u16::from_be_bytes(self.fixed()?).into(),
            code::UINT => u32::from_be_bytes(self.fixed()?).into(),
            code::ULONG => u64::from_be_bytes(self.fixed()?),
            _ => return Err(DecodeError::Expected("an unsigned integer")),
        })
    }

    /// The descriptor of a standard type, as a number even if it was sent as a name.
    #[inline]
    pub(crate) fn descriptor(&mut self) -> Result<u64, DecodeError> {
        if let [code::DESCRIBED, code::SMALL_ULONG, number, rest @ ..] = self.rest {
            self.rest = rest;
            return Ok(u64::from(*number));
        }
        self.long_descriptor()
    }

    fn long_descriptor(&mut self) -> Result<u64, DecodeError> {
        if self.byte()? != code::DESCRIBED {
            return Err(DecodeError::Expected("a described type"));
        }
        match self.rest.first() {
            Some(&(code::SYMBOL8 | code::SYMBOL32)) => descriptor::by_name(self.text()?)
                .ok_or(DecodeError::Expected("a standard descriptor")),
            _ => self.unsigned(),
        }
    }

    /// Runs `read` one nesting level down.
    #[inline]
    pub(crate) fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        if self.depth == MAX_NESTING {
            return Err(DecodeError::TooDeep);
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Confines `read` to the list, map or array whose `code` has been read, and gives it the count.
    #[inline]
    pub(crate) fn compound<T>(
        &mut self,
        code: u8,
        read: impl FnOnce(&mut Self, usize) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        let size = if code == code::LIST0 { 0 } else { self.length(code)? };
        // A value that is cut short is still read as far as it goes, so that the start of a large
        // message is held to the same rules as a whole one.
        let after = self.rest.get(size..);
        self.rest = self.rest.get(..size).unwrap_or(self.rest);
        let result = self.nested(|reader| {
            let count = if code == code::LIST0 { 0 } else { reader.length(code)? };
            if matches!(code, code::MAP8 | code::MAP32) && count % 2 != 0 {
                return Err(DecodeError::Invalid("a map has a key without a value"));
            }
            reader.values_seen = reader.values_seen.saturating_add(count);
            read(reader, count)
        });
        match (result, after) {
            (Ok(value), Some(after)) if self.rest.is_empty() => {
                self.rest = after;
                Ok(value)
            }
            (Ok(_) | Err(DecodeError::Truncated), Some(_)) => Err(SIZE_MISMATCH),
            (Ok(_), None) => Err(DecodeError::Truncated),
            (Err(error), _) => Err(error),
        }
    }

    #[inline]
    pub(crate) fn list<T>(
        &mut self,
        read: impl FnOnce(&mut Self, usize) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        match self.byte()? {
            code @ (code::LIST0 | code::LIST8 | code::LIST32) => self.compound(code, read),
            _ => Err(DecodeError::Expected("a list")),
        }
    }

    /// Calls `read_entry` for each key and value of a map. Null counts as an empty map.
    pub(crate) fn map(
        &mut self,
        mut read_entry: impl FnMut(&mut Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        match self.byte()? {
            code::NULL => Ok(()),
            code @ (code::MAP8 | code::MAP32) => self.compound(code, |reader, count| {
                (0..count / 2).try_for_each(|_| read_entry(reader))
            }),
            _ => Err(DecodeError::Expected("a map")),
        }
    }

    /// The format code of an array's elements. Some encoders leave it out of an empty array.
    pub(crate) fn element_code(&mut self, count: usize) -> Result<u8, DecodeError> {
        if count == 0 && self.rest.is_empty() { Ok(code::NULL) } else { self.byte() }
    }

    pub(crate) fn charge_empty_elements(&mut self, count: usize) -> Result<(), DecodeError> {
        self.empty_elements_left = (self.empty_elements_left.checked_sub(count))
            .ok_or(DecodeError::Invalid("arrays hold too many elements of zero width"))?;
        Ok(())
    }

    #[inline]
    pub(crate) fn skip_many(&mut self, count: usize) -> Result<(), DecodeError> {
        (0..count).try_for_each(|_| self.skip())
    }

    fn skip_body(&mut self, code: u8) -> Result<(), DecodeError> {
        match code::layout(code)? {
            Layout::Fixed(width) => self.take(width).map(drop),
            Layout::Variable => self.variable(code).map(drop),
            Layout::Compound => self.compound(code, Self::skip_many),
            Layout::Array => self.compound(code, Self::skip_elements),
        }
    }

    fn skip_elements(&mut self, count: usize) -> Result<(), DecodeError> {
        let code = self.element_code(count)?;
        if code == code::DESCRIBED {
            return self.nested(|reader| reader.skip().and_then(|()| reader.skip_elements(count)));
        }
        match code::layout(code)? {
            // One step, however many elements of zero width are declared.
            Layout::Fixed(width) => self.take(width.saturating_mul(count)).map(drop),
            _ => (0..count).try_for_each(|_| self.skip_body(code)),
        }
    }
}
