//! The journal: batches of records, appended to preallocated segments.

mod entries;
mod replay;
mod rescue;
mod segment;
mod staging;
mod writer;

pub use entries::{Spot, spots_before};
pub use replay::{End, OnBatch, TornTail, apply, first_spare, replay};
pub use rescue::rescue;
pub use segment::{prepare_segment, prepare_stock};
pub use writer::Writer;

use std::ops::Range;

use crate::encryption::OVERHEAD;
use crate::files::{Extent, FileId};
use crate::format::batch::{BATCH_HEADER_BYTES, Site};
use crate::format::{BLOCK, sealed};

/// A point between two batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub segment: u64,
    pub offset: u64,
    /// Of the batch before this point.
    pub term: u64,
    pub index: u64,
}

impl Cursor {
    pub const START: Self = Self { segment: 1, offset: BLOCK as u64, term: 0, index: 0 };

    fn site(self, store: u64) -> Site {
        Site { store, segment: self.segment, offset: self.offset }
    }

    pub fn at_start_of(self, segment: u64) -> Self {
        Self { segment, offset: BLOCK as u64, ..self }
    }

    /// Where the batch that begins here lies, and where its records do.
    fn place(self) -> (FileId, u64) {
        (FileId::segment(self.segment), self.offset)
    }

    fn records_place(self) -> (FileId, u64) {
        (FileId::segment(self.segment), self.offset + BATCH_HEADER_BYTES as u64)
    }
}

/// Where the `contents` of `plain` lie on disk, if that was written at `offset` of `file`.
fn extents(
    (file, offset): (FileId, u64),
    plain: &[u8],
    contents: &[Range<usize>],
    is_sealed: bool,
) -> impl Iterator<Item = Extent> {
    // Sealed contents follow one another at the end.
    let mut next_sealed = is_sealed.then(|| {
        let sealed_bytes: usize = contents.iter().map(|range| range.len() + OVERHEAD).sum();
        offset + (plain.len() + sealed::growth(contents.len()) - sealed_bytes) as u64
    });
    contents.iter().map(move |range| {
        let bytes = &plain[range.clone()];
        let Some(next) = &mut next_sealed else {
            return Extent::of(bytes, file, offset + range.start as u64);
        };
        let extent = Extent::of(bytes, file, *next).sealed();
        *next = extent.end();
        extent
    })
}
