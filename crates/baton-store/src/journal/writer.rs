//! Appending batches.

use std::ops::Range;

use baton_model::record::Record;
use bytes::Bytes;

use super::staging::Staging;
use super::{Cursor, Spot, extents};
use crate::StoreError;
use crate::files::{File, FileId, Files};
use crate::format::batch::{BATCH_HEADER_BYTES, BatchHeader};
use crate::format::record::{self, Encoder};
use crate::format::{BLOCK, BlockBuffer, sealed};
use crate::index::Index;

/// A batch takes no further record once it is this long, which bounds the wait for its sync.
const BATCH_TARGET_BYTES: usize = 2 << 20;
/// The buffer is freed after this many batches in a row that used under an eighth of it.
const SLIGHT_BATCHES: u32 = 64;

pub struct Writer {
    store: u64,
    term: u64,
    pub cursor: Cursor,
    file: File,
    size: u64,
    batch: BlockBuffer,
    contents: Vec<Range<usize>>,
    /// In an encrypted store, what is written in place of `batch`.
    sealed: BlockBuffer,
    staging: Staging,
    slight_batches: u32,
}

impl Writer {
    /// Continues at `cursor`, in a new term.
    pub fn open(files: &Files, store: u64, cursor: Cursor) -> Result<Self, StoreError> {
        let file = files.open(FileId::segment(cursor.segment))?;
        let (size, term) = (file.size()?, cursor.term + 1);
        let (batch, contents, sealed, staging) = Default::default();
        Ok(Self {
            store,
            term,
            cursor,
            file,
            size,
            batch,
            contents,
            sealed,
            staging,
            slight_batches: 0,
        })
    }

    /// Moves on to the next segment, which must have been prepared.
    pub fn roll(&mut self, files: &Files) -> Result<(), StoreError> {
        self.move_to(files, self.cursor.at_start_of(self.cursor.segment + 1))
    }

    pub fn move_to(&mut self, files: &Files, cursor: Cursor) -> Result<(), StoreError> {
        self.cursor = cursor;
        self.file = files.open(FileId::segment(self.cursor.segment))?;
        self.size = self.file.size()?;
        Ok(())
    }

    /// Frees the megabytes that a busy spell may have left in the buffers.
    pub fn rest(&mut self) {
        (self.batch, self.contents, self.sealed, self.staging, self.slight_batches) =
            Default::default();
    }

    /// Writes, syncs and applies as many of `records` as fit this segment, and says how many.
    /// `confirm` hears that first, since nobody need wait for the index.
    pub fn append(
        &mut self,
        records: &[Record],
        index: &mut Index,
        confirm: &mut dyn FnMut(usize),
    ) -> Result<usize, StoreError> {
        let is_sealed = index.files.is_encrypted();
        let count = self.encode(records, is_sealed);
        if count == 0 {
            return Ok(0);
        }
        let start = self.cursor;
        self.write(self.term, &index.files)?;
        confirm(count);
        let mut extents = extents(start.place(), self.batch.contents(), &self.contents, is_sealed);
        records[..count].iter().try_for_each(|record| index.apply(record, &mut extents))?;
        drop(extents);
        self.rest_if_quiet();
        Ok(count)
    }

    fn rest_if_quiet(&mut self) {
        let is_slight = self.batch.len() < self.batch.capacity() / 8;
        self.slight_batches = if is_slight { self.slight_batches + 1 } else { 0 };
        if self.slight_batches == SLIGHT_BATCHES {
            self.rest();
        }
    }

    /// Writes and syncs records that are already encoded, if they fit this segment.
    pub fn append_encoded(
        &mut self,
        term: u64,
        payload: &Bytes,
        files: &Files,
    ) -> Result<Option<Spot>, StoreError> {
        self.contents.clear();
        if files.is_encrypted() {
            record::decode(payload, 0, &mut self.contents);
            for range in &mut self.contents {
                *range = BATCH_HEADER_BYTES + range.start..BATCH_HEADER_BYTES + range.end;
            }
        }
        let length = BATCH_HEADER_BYTES + payload.len() + self.growth(files.is_encrypted());
        if self.cursor.offset + length as u64 > self.size && self.cursor.offset > BLOCK as u64 {
            return Ok(None);
        }
        self.batch.truncate(0);
        self.batch.tail().extend([0; BATCH_HEADER_BYTES]);
        self.batch.tail().extend_from_slice(payload);
        let spot = self.write(term, files)?;
        self.rest_if_quiet();
        Ok(Some(spot))
    }

    fn growth(&self, is_sealed: bool) -> usize {
        if is_sealed { sealed::growth(self.contents.len()) } else { 0 }
    }

    fn write(&mut self, term: u64, files: &Files) -> Result<Spot, StoreError> {
        let (start, mut batch) = (self.cursor, &mut self.batch);
        if let Some(mut sealer) = files.sealer()? {
            let (plain, out) = ((&*batch.contents(), BATCH_HEADER_BYTES), &mut self.sealed);
            out.truncate(0);
            out.tail().extend([0; BATCH_HEADER_BYTES]);
            sealed::seal(&mut sealer, start.records_place(), plain, &self.contents, out.tail());
            batch = out;
        }
        let (room_for_header, payload) = batch.contents().split_at_mut(BATCH_HEADER_BYTES);
        let header = BatchHeader {
            term,
            index: start.index + 1,
            length: payload.len() as u32,
            checksum: crc32fast::hash(payload),
        };
        room_for_header.copy_from_slice(&header.encode(start.site(self.store)));

        self.file.write(start.offset, self.staging.stage(batch.blocks()))?;
        self.file.sync()?;
        let spot = Spot::new(start, header);
        self.cursor = spot.end();
        Ok(spot)
    }

    fn encode(&mut self, records: &[Record], is_sealed: bool) -> usize {
        let room = self.size.saturating_sub(self.cursor.offset) as usize;
        let segment_is_empty = self.cursor.offset == BLOCK as u64;
        self.batch.truncate(0);
        self.batch.tail().extend([0; BATCH_HEADER_BYTES]);
        self.contents.clear();
        for (count, record) in records.iter().enumerate() {
            let (length, contents) = (self.batch.len(), self.contents.len());
            if length >= BATCH_TARGET_BYTES {
                return count;
            }
            Encoder { batch: &mut self.batch, contents: &mut self.contents }.record(record);
            // A record larger than a whole segment makes that segment grow.
            if self.batch.len() + self.growth(is_sealed) > room && !(segment_is_empty && count == 0)
            {
                self.batch.truncate(length);
                self.contents.truncate(contents);
                return count;
            }
        }
        records.len()
    }
}
