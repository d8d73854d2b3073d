//! Following the sections of a message that is never all in memory.

use super::section::SectionOrder;
use crate::codec::code::{self, Layout};
use crate::codec::descriptor;
use crate::{DecodeError, Reader};

/// Checks that sections are in order and fill the message exactly, from their first bytes alone.
#[derive(Default)]
pub struct SectionWalk {
    order: SectionOrder,
    /// Where the next section begins.
    next: u64,
}

/// The sizes of one section.
#[derive(Debug, Clone, Copy)]
pub struct SectionShape {
    /// Whether it is a data section.
    pub is_data: bool,
    /// The bytes of its descriptor, constructor and size.
    pub preamble: u64,
    /// The bytes that follow those.
    pub contents: u64,
}

impl SectionWalk {
    /// The most bytes of a section that are needed to find its end.
    pub const PREAMBLE_BYTES: usize = 1024;

    /// Takes the message's bytes from `offset` to as far as they have come. Unless they are the
    /// `last`, the final [`PREAMBLE_BYTES`](Self::PREAMBLE_BYTES) must be passed again next time.
    /// `each` is told of every section once.
    pub fn advance(
        &mut self,
        bytes: &[u8],
        offset: u64,
        last: bool,
        mut each: impl FnMut(SectionShape),
    ) -> Result<(), DecodeError> {
        let needed = if last { 1 } else { Self::PREAMBLE_BYTES };
        let end = offset + bytes.len() as u64;
        while self.next + needed as u64 <= end {
            let start = &bytes[(self.next - offset) as usize..];
            let mut reader = Reader::new(start);
            let is_data = self.order.read(&mut reader)? == descriptor::DATA;
            let contents = announced_length(&mut reader)?;
            let preamble = (start.len() - reader.rest().len()) as u64;
            self.next += preamble + contents;
            each(SectionShape { is_data, preamble, contents });
        }
        if last && self.next != end { Err(DecodeError::Truncated) } else { Ok(()) }
    }
}

/// Reads a value's constructor and size, and returns how many bytes follow them.
fn announced_length(reader: &mut Reader<'_>) -> Result<u64, DecodeError> {
    while reader.take_code(code::DESCRIBED) {
        reader.skip()?;
    }
    let constructor = reader.byte()?;
    Ok(match code::layout(constructor)? {
        Layout::Fixed(width) => width as u64,
        // In each pair of constructors, this bit picks the one with a four-byte size.
        _ if constructor & 0x10 == 0 => reader.byte()?.into(),
        _ => u32::from_be_bytes(reader.fixed()?).into(),
    })
}
