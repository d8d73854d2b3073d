//! Recovery: applying the batches after the checkpoint, and judging where they end.
//!
//! A batch is written only after the one before it was synced. So, where the next batch should be:
//!
//! | Found there                   | Further on          | Meaning            | Action     |
//! |-------------------------------|---------------------|--------------------|------------|
//! | the next batch                |                     |                    | apply it   |
//! | no batch                      | it begins the next segment | segment was full | go on there |
//! | no batch, or a broken one     | a later batch       | it had been synced | refuse     |
//! | a broken header, or broken records | no later batch | torn, or damaged   | cut, and say so |
//! | no batch                      | no later batch      | the end            | append here |

use std::fmt;

use bytes::Bytes;

use super::{Cursor, Spot};
use crate::StoreError;
use crate::files::{File, FileId, Files};
use crate::format::BLOCK;
use crate::format::batch::{BATCH_HEADER_BYTES, BatchHeader, Site};
use crate::format::header::FileHeader;
use crate::index::Index;

const READ_AHEAD_BYTES: u64 = 128 << 10;
/// More than a store ever keeps ready.
const MOST_SPARES: usize = 8;

/// The remains of a last write, which recovery cut off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TornTail {
    pub path: String,
    pub offset: u64,
    /// `None` if its header is broken.
    pub bytes: Option<u64>,
}

impl fmt::Display for TornTail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size =
            self.bytes.map_or("whose header is broken".into(), |it| format!("of {it} bytes"));
        write!(
            f,
            "cut an incomplete last write, {size}, at offset {} of {}. If a crash tore it, nothing \
             in it had been confirmed; if the disk damaged it later, what it held is lost",
            self.offset, self.path
        )
    }
}

pub(super) struct Segment {
    store: u64,
    number: u64,
    pub file: File,
    pub size: u64,
    window: Bytes,
    window_offset: u64,
}

/// Where replay found no further batch.
pub struct End {
    segment: Segment,
    cursor: Cursor,
    torn: Option<TornTail>,
}

enum Found {
    Batch(BatchHeader, Bytes),
    Torn(TornTail),
    Nothing,
}

/// Takes a batch, which begins at the cursor, and returns where it ends.
pub type OnBatch<'a> =
    &'a mut dyn FnMut(&mut Index, Cursor, BatchHeader, &Bytes) -> Result<Cursor, StoreError>;

/// Hands over every batch from `cursor` on. `last` is the highest segment that exists.
pub fn replay(
    index: &mut Index,
    store: u64,
    mut cursor: Cursor,
    last: u64,
    on_batch: OnBatch<'_>,
) -> Result<End, StoreError> {
    let mut segment = Segment::open(&index.files, store, cursor.segment)?;
    loop {
        let torn_here = match segment.next_batch(cursor)? {
            Found::Batch(header, batch) => {
                cursor = on_batch(index, cursor, header, &batch)?;
                continue;
            }
            Found::Torn(torn) => Some(torn),
            Found::Nothing => None,
        };
        let mut torn_next = None;
        if cursor.segment < last {
            let mut next = Segment::open(&index.files, store, cursor.segment + 1)?;
            let start = cursor.at_start_of(next.number);
            match next.next_batch(start)? {
                Found::Batch(..) => {
                    (segment, cursor) = (next, start);
                    continue;
                }
                Found::Torn(torn) => torn_next = Some(torn),
                Found::Nothing => {}
            }
        }
        return Ok(End { segment, cursor, torn: torn_next.or(torn_here) });
    }
}

/// The lowest segment from which on all have their spare marks. This is most of the search that
/// [`End::confirm`] needs, and can go on during the replay.
pub fn first_spare(files: &Files, pack: FileId, last: u64) -> Result<Option<u64>, StoreError> {
    let search = || {
        let store = FileHeader::read(&files.open(pack)?, pack, None)?.store;
        let mut lowest = None;
        for number in (1..=last).rev().take(MOST_SPARES) {
            let site = Site { store, segment: number, offset: BLOCK as u64 };
            let is_marked = |file: &File| {
                file.read(site.offset, BATCH_HEADER_BYTES).map(|it| it == site.spare_mark())
            };
            // Opening the segment that is being replayed would drop what was read ahead.
            if !is_marked(&files.open(FileId::segment(number))?)?
                || !is_marked(&Segment::open(files, store, number)?.file)?
            {
                break;
            }
            lowest = Some(number);
        }
        Ok(lowest)
    };
    match search() {
        // If it matters, the replay meets it too.
        Err(StoreError::Damaged { .. } | StoreError::Missing { .. }) => Ok(None),
        found => found,
    }
}

impl End {
    /// Refuses an end that later batches follow. `spare` is what [`first_spare`] found.
    pub fn confirm(
        self,
        files: &Files,
        last: u64,
        spare: Option<u64>,
    ) -> Result<(Cursor, Option<TornTail>), StoreError> {
        let Self { mut segment, cursor, torn } = self;
        let last = spare.map_or(last, |spare| spare - 1);
        refuse_if_more_follows(files, &mut segment, cursor, last, torn.as_ref())?;
        Ok((cursor, torn))
    }
}

pub fn apply(
    index: &mut Index,
    start: Cursor,
    header: BatchHeader,
    batch: &Bytes,
) -> Result<Cursor, StoreError> {
    let spot = Spot::new(start, header);
    let payload = spot.payload(batch.slice(BATCH_HEADER_BYTES..), &mut index.files)?;
    spot.apply(&payload, index).map(|()| spot.end())
}

/// Searches the rest of this segment, all of the next, and the start of the others.
fn refuse_if_more_follows(
    files: &Files,
    segment: &mut Segment,
    end: Cursor,
    last: u64,
    broken: Option<&TornTail>,
) -> Result<(), StoreError> {
    let missing = end.index + 1;
    // Unless something of the batch is left, its place is a guess.
    let refuse = |file: &File, offset| {
        let (path, offset) =
            broken.map_or((file.path(), offset), |it| (it.path.clone(), it.offset));
        let what = format!("batch {missing} is unreadable, but later batches follow it");
        Err(StoreError::Damaged { path, offset, what })
    };
    if segment.first_later_than(missing, end.offset, u64::MAX)?.is_some() {
        return refuse(&segment.file, end.offset);
    }
    for number in end.segment + 1..=last {
        let mut later = Segment::open(files, segment.store, number)?;
        let is_next = number == end.segment + 1;
        let until = if is_next { u64::MAX } else { 2 * BLOCK as u64 };
        match later.first_later_than(missing, BLOCK as u64, until)? {
            None => {}
            Some(offset) if is_next && offset > BLOCK as u64 => {
                return refuse(&later.file, BLOCK as u64);
            }
            Some(_) => return refuse(&segment.file, end.offset),
        }
    }
    Ok(())
}

impl Segment {
    fn open(files: &Files, store: u64, number: u64) -> Result<Self, StoreError> {
        let id = FileId::segment(number);
        let file = files.open(id)?;
        // What the last process wrote may never have been synced, and we are about to build on it.
        file.sync()?;
        file.forget_cache()?;
        FileHeader::read(&file, id, Some(store))?;
        Self::unchecked(file, store, number)
    }

    pub fn unchecked(file: File, store: u64, number: u64) -> Result<Self, StoreError> {
        Ok(Self { store, number, size: file.size()?, file, window: Bytes::new(), window_offset: 0 })
    }

    /// `None` if the file ends first.
    pub fn read(&mut self, offset: u64, length: usize) -> Result<Option<Bytes>, StoreError> {
        let end = offset + length as u64;
        if end > self.size {
            return Ok(None);
        }
        if offset < self.window_offset || end > self.window_offset + self.window.len() as u64 {
            // Most starts find nothing at the head of a segment, so read little there.
            let ahead = if offset == BLOCK as u64 { BLOCK as u64 } else { READ_AHEAD_BYTES };
            // It takes in the next batch's header too.
            let window_end =
                (end + (BLOCK + BATCH_HEADER_BYTES) as u64).max(offset + ahead).min(self.size);
            // The allocator can then give the same memory again, which has had its page faults.
            self.window = Bytes::new();
            self.window = self.file.read(offset, (window_end - offset) as usize)?.into();
            self.window_offset = offset;
        }
        let start = (offset - self.window_offset) as usize;
        Ok(Some(self.window.slice(start..start + length)))
    }

    pub fn header_at(&mut self, offset: u64) -> Result<Option<BatchHeader>, StoreError> {
        let site = Site { store: self.store, segment: self.number, offset };
        let bytes = self.read(offset, BATCH_HEADER_BYTES)?;
        Ok(bytes.and_then(|bytes| BatchHeader::decode(&bytes, site)))
    }

    /// What is left of the header of the batch that should be at `at`.
    pub fn remains_at(&mut self, at: Cursor) -> Result<Option<BatchHeader>, StoreError> {
        let bytes = self.read(at.offset, BATCH_HEADER_BYTES)?;
        Ok(bytes.and_then(|bytes| BatchHeader::remains(&bytes, at.site(self.store), at.index + 1)))
    }

    fn next_batch(&mut self, at: Cursor) -> Result<Found, StoreError> {
        let follows = |header: &BatchHeader| header.index == at.index + 1 && header.term >= at.term;
        let torn = |file: &File, bytes| {
            Found::Torn(TornTail { path: file.path(), offset: at.offset, bytes })
        };
        let header = match self.header_at(at.offset)? {
            Some(header) if follows(&header) => header,
            None if self.remains_at(at)?.is_some() => return Ok(torn(&self.file, None)),
            _ => return Ok(Found::Nothing),
        };
        let length = BATCH_HEADER_BYTES + header.length as usize;
        Ok(match self.read(at.offset, length)? {
            Some(batch) if crc32fast::hash(&batch[BATCH_HEADER_BYTES..]) == header.checksum => {
                Found::Batch(header, batch)
            }
            _ => torn(&self.file, Some(length as u64)),
        })
    }

    fn first_later_than(
        &mut self,
        index: u64,
        from: u64,
        until: u64,
    ) -> Result<Option<u64>, StoreError> {
        // The bound keeps stale bytes whose checksum matches by chance from passing for a batch.
        let plausible = index + 1..index + (1 << 32);
        for offset in (from..until.min(self.size)).step_by(BLOCK) {
            if self.header_at(offset)?.is_some_and(|header| plausible.contains(&header.index)) {
                return Ok(Some(offset));
            }
        }
        Ok(None)
    }
}
