//! The bytes on disk, as `docs/storage.md` specifies them. Integers are little-endian.

pub mod backup;
pub mod batch;
mod branch;
pub mod fields;
#[cfg(test)]
mod fixture_coverage;
pub mod header;
pub mod info;
pub mod manifest;
pub mod page;
pub mod page_row;
pub mod record;
#[cfg(test)]
mod record_tests;
pub mod sealed;
mod transit;

/// Files begin with a header of this size, and batches are aligned to it.
pub const BLOCK: usize = 4096;

/// A buffer whose contents can be handed to direct I/O.
#[derive(Default)]
pub struct BlockBuffer {
    bytes: Vec<u8>,
    start: usize,
}

impl BlockBuffer {
    pub fn zeroes(length: usize) -> Self {
        let bytes = vec![0; length + BLOCK];
        let start = bytes.as_ptr().align_offset(BLOCK);
        let mut buffer = Self { bytes, start };
        buffer.truncate(length);
        buffer
    }

    pub fn len(&self) -> usize {
        self.bytes.len() - self.start
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn truncate(&mut self, length: usize) {
        self.bytes.truncate(self.start + length);
    }

    /// For appending only: it begins with padding.
    pub fn tail(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    pub fn contents(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }

    /// The contents, padded with zeroes to whole blocks, at an aligned address.
    pub fn blocks(&mut self) -> &[u8] {
        let padded = self.len().next_multiple_of(BLOCK);
        self.bytes.resize(self.start + padded, 0);
        if self.bytes.as_ptr().align_offset(BLOCK) != self.start {
            // Growing moved the allocation.
            self.bytes.resize(BLOCK + padded, 0);
            let start = self.bytes.as_ptr().align_offset(BLOCK);
            self.bytes.copy_within(self.start..self.start + padded, start);
            self.start = start;
            self.truncate(padded);
        }
        self.contents()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_stay_aligned_and_whole_as_the_buffer_grows() {
        let mut buffer = BlockBuffer::default();
        for length in [1, 4096, 100_000, 7, 3_000_000] {
            let bytes: Vec<u8> = (0..length).map(|i| (i % 251) as u8 + 1).collect();
            buffer.truncate(0);
            buffer.tail().extend(&bytes);
            let blocks = buffer.blocks();
            assert_eq!((blocks.as_ptr().addr() % BLOCK, blocks.len() % BLOCK), (0, 0));
            assert_eq!(blocks[..length], bytes);
            assert!(blocks[length..].iter().all(|byte| *byte == 0));
        }
    }
}
