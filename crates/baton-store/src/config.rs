//! A file store's sizes.

use crate::format::BLOCK;

#[derive(Clone, Copy, Debug)]
pub struct StoreConfig {
    /// The size of a journal segment: a multiple of 4,096.
    pub segment_bytes: u64,
    /// A checkpoint follows this much journal, which bounds the replay at a restart.
    pub checkpoint_bytes: u64,
    /// A checkpoint also follows this many new index entries, which bounds their memory.
    pub checkpoint_entries: usize,
}

impl StoreConfig {
    pub const DEFAULT_SEGMENT_BYTES: u64 = 8 << 20;

    pub fn with_segments_of(bytes: u64) -> Self {
        let segment_bytes = bytes.max(2 * BLOCK as u64).next_multiple_of(BLOCK as u64);
        // At 40 bytes each, eight times as many fit the one segment that a full disk can spare.
        let checkpoint_entries = (segment_bytes / 512) as usize;
        Self { segment_bytes, checkpoint_bytes: 8 * segment_bytes, checkpoint_entries }
    }
}

impl Default for StoreConfig {
    fn default() -> Self {
        Self::with_segments_of(Self::DEFAULT_SEGMENT_BYTES)
    }
}
