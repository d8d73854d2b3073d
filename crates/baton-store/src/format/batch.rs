//! The header of a batch: the records of one group commit.

use super::fields::{Field, fields};

pub const BATCH_HEADER_BYTES: usize = 28;

/// Where a batch was written. It seeds the header's checksum, so that bytes left in a recycled
/// segment, or written to the wrong place, never pass for a batch.
#[derive(Clone, Copy)]
pub struct Site {
    pub store: u64,
    pub segment: u64,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct BatchHeader {
    pub term: u64,
    pub index: u64,
    /// Of the records that follow.
    pub length: u32,
    pub checksum: u32,
}

fields!(BatchHeader { term, index, length, checksum });

const SPARE: BatchHeader =
    BatchHeader { term: 0, index: 0, length: 0, checksum: u32::from_le_bytes(*b"none") };

/// Whether a block has nothing but zeroes, or those and some site's spare mark.
pub fn is_blank(block: &[u8]) -> bool {
    let mut mark = Vec::new();
    SPARE.put(&mut mark);
    let rest = if block.starts_with(&mark) { &block[BATCH_HEADER_BYTES..] } else { block };
    rest.iter().all(|byte| *byte == 0)
}

impl Site {
    /// What a spare segment has where its first batch will go, which thus erases it. No damage to a
    /// batch's header can make this of it.
    pub fn spare_mark(self) -> Vec<u8> {
        SPARE.encode(self)
    }

    fn checksum(self, header: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for word in [self.store, self.segment, self.offset] {
            hasher.update(&word.to_le_bytes());
        }
        hasher.update(header);
        hasher.finalize()
    }
}

impl BatchHeader {
    pub fn encode(&self, site: Site) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(BATCH_HEADER_BYTES);
        self.put(&mut bytes);
        site.checksum(&bytes).put(&mut bytes);
        bytes
    }

    /// The header that `bytes` begin with, if one was written at this site.
    pub fn decode(bytes: &[u8], site: Site) -> Option<Self> {
        let (header, checksum) = bytes.get(..BATCH_HEADER_BYTES)?.split_at(BATCH_HEADER_BYTES - 4);
        // Zeroes are the commonest bytes here, and one site in four billion would accept them.
        Self::get_all(header).filter(|decoded| {
            decoded.index > 0 && u32::get_all(checksum) == Some(site.checksum(header))
        })
    }

    /// What is left of the header of batch `index`: bytes that have that index, or that would be a
    /// header if they had. None of its other fields can be trusted.
    pub fn remains(bytes: &[u8], site: Site, index: u64) -> Option<Self> {
        let found = Self::get(&mut &bytes[..])?;
        let mended = Self { index, ..found };
        let checksum = BATCH_HEADER_BYTES - 4..BATCH_HEADER_BYTES;
        let would_be_one = bytes.get(checksum.clone()) == mended.encode(site).get(checksum);
        (found.index == index || would_be_one).then_some(mended)
    }
}
