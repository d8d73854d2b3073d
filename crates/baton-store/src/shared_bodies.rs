//! Counting the bodies that several messages share, as subscriptions do.
//!
//! No count is kept for each body, which would take memory for every message. So a file's
//! `repeats` rise with each message that shares one of its bodies, and do not fall when one goes.
//! That can only make the file look emptier than it is. Once it looks sparse, its pages are read
//! for the true figure, so that compaction neither misses it nor copies a file that is full.

use std::collections::BTreeMap;

use crate::StoreError;
use crate::files::{Extent, FileId};
use crate::index::{Directory, Entry, PageRef};

/// A survey has a bit for this many bytes. Bodies that begin closer pass for one, at a cost of
/// less than their index entries.
const GRAIN: u64 = 16;
/// This bounds the memory for those bits.
const FILES_AT_ONCE: usize = 32;

/// Makes `repeats` exact in the files that look sparse and have changed since `previous`.
pub fn survey(
    directory: &mut Directory,
    previous: &Directory,
    segment_bytes: u64,
    mut read_page: impl FnMut(&Extent) -> Result<Vec<Entry>, StoreError>,
) -> Result<(), StoreError> {
    let doubtful = directory.files.iter().filter(|(id, usage)| {
        usage.repeats > 0 && usage.is_sparse(segment_bytes) && previous.files.get(id) != Some(usage)
    });
    let doubtful: Vec<FileId> = doubtful.map(|(id, _)| *id).collect();
    for group in doubtful.chunks(FILES_AT_ONCE) {
        let mut tallies: BTreeMap<_, _> = group.iter().map(|id| (*id, Tally::default())).collect();
        let pages = directory.pages.all().map(|(_, page)| page);
        let concerned = pages.filter(|page| group.iter().any(|id| page.may_need(*id)));
        for part in concerned.flat_map(PageRef::parts) {
            for chunk in read_page(&part)?.iter().flat_map(|entry| &entry.chunks) {
                tallies.entry(chunk.file).and_modify(|tally| tally.count(chunk));
            }
        }
        for (id, tally) in tallies {
            directory.files.entry(id).and_modify(|usage| usage.repeats = tally.repeats);
        }
    }
    Ok(())
}

#[derive(Default)]
struct Tally {
    /// Where the bodies seen so far begin.
    seen: Vec<u64>,
    repeats: u64,
}

impl Tally {
    fn count(&mut self, chunk: &Extent) {
        let grain = chunk.offset / GRAIN;
        let (word, bit) = ((grain / 64) as usize, 1 << (grain % 64));
        self.seen.resize(self.seen.len().max(word + 1), 0);
        if self.seen[word] & bit != 0 {
            self.repeats += chunk.weight();
        }
        self.seen[word] |= bit;
    }
}
