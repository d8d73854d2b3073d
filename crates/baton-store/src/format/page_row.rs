//! A row in the manifest's list of pages. Every checkpoint writes them all and memory holds them,
//! so its numbers take only the bytes that they need.

use baton_model::Position;
use baton_model::record::QueueId;

use super::fields::Field;
use crate::files::{Extent, FileId};
use crate::index::{PageKey, PageRef};

const LANE_BITS: u32 = 4;
const NUMBERS: usize = 13;
pub const LEAST_ROW_BYTES: usize = 4 + NUMBERS + 1;
pub const MOST_ROW_BYTES: usize = 4 + 10 * NUMBERS + 30;

fn put_number(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Bits past the 64th are dropped: a checksum has vouched for them.
#[inline(always)]
fn get_number(input: &mut &[u8]) -> Option<u64> {
    let (mut number, mut shift) = (0, 0_u32);
    loop {
        let byte = *input.split_off_first()?;
        number |= u64::from(byte & 0x7f).unbounded_shl(shift);
        if byte < 0x80 {
            return Some(number);
        }
        shift = shift.saturating_add(7);
    }
}

/// Flags move to the low bits, and the highest number, which means none, becomes 0.
fn to_numbers((queue, id): PageKey, page: &PageRef) -> [u64; NUMBERS] {
    [
        queue.0.rotate_left(1),
        id.position(0).bits().rotate_left(LANE_BITS),
        page.extent.file.0.rotate_left(1),
        page.extent.offset,
        page.extent.length.into(),
        page.messages.into(),
        page.last_slot.into(),
        page.bytes,
        page.first_due.wrapping_add(1),
        page.segments.0.wrapping_add(1),
        page.segments.1,
        page.packs.0.wrapping_add(1),
        page.packs.1,
    ]
}

pub fn put_row(key: PageKey, page: &PageRef, out: &mut Vec<u8>) {
    page.extent.checksum.put(out);
    to_numbers(key, page).into_iter().for_each(|number| put_number(number, out));
    put_number(page.base.map_or(0, |base| u64::from(base.length) + 1), out);
    if let Some(base) = page.base {
        put_number(base.file.0.rotate_left(1), out);
        put_number(base.offset, out);
        base.checksum.put(out);
    }
}

#[inline]
fn get_base(input: &mut &[u8]) -> Option<Option<Extent>> {
    let Some(length) = get_number(input)?.checked_sub(1) else { return Some(None) };
    let (file, offset) = (FileId(get_number(input)?.rotate_right(1)), get_number(input)?);
    Some(Some(Extent { file, offset, length: length as u32, checksum: u32::get(input)? }))
}

fn get_start(input: &mut &[u8]) -> Option<(u32, PageKey)> {
    let checksum = u32::get(input)?;
    let queue = QueueId(get_number(input)?.rotate_right(1));
    let first = Position::from_bits(get_number(input)?.rotate_right(LANE_BITS))?;
    Some((checksum, (queue, first.page())))
}

pub fn get_key(mut row: &[u8]) -> Option<PageKey> {
    get_start(&mut row).map(|(_, key)| key)
}

/// Passes over a row, and fails just where [`get_row`] would. It counts the bytes that end a number
/// eight at a time, since a start does this for every page before anything else.
pub fn skip_row(input: &mut &[u8]) -> Option<PageKey> {
    const ONES: u64 = u64::MAX / 0xff;
    let (_, key) = get_start(input)?;
    let mut left = NUMBERS as u64 - 2;
    while let Some((word, rest)) = input.split_first_chunk() {
        // Each byte says how many numbers have ended up to there.
        let ended = (!u64::from_le_bytes(*word) >> 7 & ONES).wrapping_mul(ONES);
        let enough = (ended + (0x80 - left) * ONES) & (0x80 * ONES);
        if enough != 0 {
            *input = &input[enough.trailing_zeros() as usize / 8 + 1..];
            return get_base(input).map(|_| key);
        }
        (*input, left) = (rest, left - (ended >> 56));
    }
    (0..left).try_for_each(|_| get_number(input).map(drop))?;
    get_base(input).map(|_| key)
}

pub fn get_row(input: &mut &[u8]) -> Option<(PageKey, PageRef)> {
    let (checksum, key) = get_start(input)?;
    let mut next = || get_number(input);
    let file = FileId(next()?.rotate_right(1));
    let page = PageRef {
        extent: Extent { file, offset: next()?, length: next()? as u32, checksum },
        messages: next()? as u16,
        last_slot: next()? as u16,
        bytes: next()?,
        first_due: next()?.wrapping_sub(1),
        segments: (next()?.wrapping_sub(1), next()?),
        packs: (next()?.wrapping_sub(1), next()?),
        base: get_base(input)?,
    };
    Some((key, page))
}
