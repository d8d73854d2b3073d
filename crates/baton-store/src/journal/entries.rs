//! Batches as the entries of a log: finding them again, and reading them back.

use bytes::Bytes;

use super::replay::Segment;
use super::{Cursor, extents};
use crate::StoreError;
use crate::files::{Extent, FileId, Files};
use crate::format::batch::{BATCH_HEADER_BYTES, BatchHeader};
use crate::format::{BLOCK, BlockBuffer, record, sealed};
use crate::index::Index;

/// Where a batch lies.
#[derive(Clone, Copy)]
pub struct Spot {
    pub segment: u64,
    pub offset: u64,
    pub header: BatchHeader,
}

impl Spot {
    pub fn new(start: Cursor, header: BatchHeader) -> Self {
        Self { segment: start.segment, offset: start.offset, header }
    }

    pub fn bytes(&self) -> u64 {
        (BATCH_HEADER_BYTES + self.header.length as usize).next_multiple_of(BLOCK) as u64
    }

    pub fn end(&self) -> Cursor {
        let BatchHeader { term, index, .. } = self.header;
        Cursor { segment: self.segment, offset: self.offset + self.bytes(), term, index }
    }

    fn records(&self) -> Extent {
        let BatchHeader { length, checksum, .. } = self.header;
        let offset = self.offset + BATCH_HEADER_BYTES as u64;
        Extent { file: FileId::segment(self.segment), offset, length, checksum }
    }

    pub fn read(&self, files: &mut Files) -> Result<Bytes, StoreError> {
        let extent = self.records();
        if !files.is_encrypted() {
            return files.read(&extent).map(Bytes::from);
        }
        // Opening proves more than the checksum, which a message that was mended no longer meets.
        let stored = files.get(extent.file)?.read(extent.offset, extent.length as usize)?;
        self.payload(stored.into(), files)
    }

    /// Its records, given them as they are stored.
    pub fn payload(&self, stored: Bytes, files: &mut Files) -> Result<Bytes, StoreError> {
        let Some(cipher) = &files.cipher else { return Ok(stored) };
        let Extent { file, offset, .. } = self.records();
        match sealed::open(cipher, (file, offset), &stored).filter(|it| it.is_whole) {
            Some(unsealed) => Ok(unsealed.records.into()),
            None => Err(files.get(file)?.unopened(self.offset)),
        }
    }

    pub fn apply(&self, payload: &Bytes, index: &mut Index) -> Result<(), StoreError> {
        let (extent, mut contents) = (self.records(), Vec::new());
        let Some(records) = record::decode(payload, 0, &mut contents) else {
            return Err(index
                .files
                .get(extent.file)?
                .damaged(self.offset, "a record is malformed"));
        };
        let is_sealed = index.files.is_encrypted();
        let mut extents = extents((extent.file, extent.offset), payload, &contents, is_sealed);
        records.iter().try_for_each(|record| index.apply(record, &mut extents))
    }
}

impl Cursor {
    /// Durably leaves no batch here.
    pub fn erase(self, files: &Files) -> Result<(), StoreError> {
        let file = files.open(FileId::segment(self.segment))?;
        if self.offset < file.size()? {
            file.write(self.offset, BlockBuffer::zeroes(BLOCK).blocks())?;
        }
        file.sync()
    }
}

/// The batches that lead up to `end` in its segment; none unless their headers are all sound.
pub fn spots_before(files: &Files, store: u64, end: Cursor) -> Result<Vec<Spot>, StoreError> {
    let file = files.open(FileId::segment(end.segment))?;
    let mut segment = Segment::unchecked(file, store, end.segment)?;
    let (mut spots, mut at) = (Vec::new(), end.at_start_of(end.segment));
    while at.offset < end.offset
        && let Some(header) = segment.header_at(at.offset)?
    {
        let spot = Spot::new(at, header);
        spots.push(spot);
        at = spot.end();
    }
    Ok(if at == end { spots } else { Vec::new() })
}
