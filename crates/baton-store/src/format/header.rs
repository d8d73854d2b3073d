//! The first block of every file.

use super::fields::{Field, fields};
use super::{BLOCK, BlockBuffer};
use crate::StoreError;
use crate::files::{Extent, File, FileId};

const MAGIC: &[u8; 8] = b"BATON\0\r\n";
const VERSION: u32 = 1;
/// The checksum ends the first sector, so that rewriting a header cannot tear it.
const CHECKSUM_AT: usize = 508;

pub struct FileHeader {
    /// Drawn at random when the store was made.
    pub store: u64,
    pub file: FileId,
    /// The file is at least this long.
    pub size: u64,
    /// Only a pack has one.
    pub manifest: Option<Extent>,
}

fields!(FileHeader { store, file, size, manifest });

impl FileHeader {
    pub fn write(&self, file: &File) -> Result<(), StoreError> {
        let mut bytes = MAGIC.to_vec();
        VERSION.put(&mut bytes);
        self.put(&mut bytes);
        bytes.resize(CHECKSUM_AT, 0);
        crc32fast::hash(&bytes).put(&mut bytes);
        let mut block = BlockBuffer::zeroes(BLOCK);
        block.contents()[..bytes.len()].copy_from_slice(&bytes);
        file.write(0, block.blocks())
    }

    /// Reads the header, and checks that the file is `id`, is whole, and belongs to `store`.
    pub fn read(file: &File, id: FileId, store: Option<u64>) -> Result<Self, StoreError> {
        let bytes = file.read(0, CHECKSUM_AT + 4)?;
        let (covered, checksum) = bytes.split_at(CHECKSUM_AT);
        let damaged = |what| file.damaged(0, what);
        let mut input =
            covered.strip_prefix(MAGIC).ok_or_else(|| damaged("it is not a Baton file"))?;
        if u32::get_all(checksum) != Some(crc32fast::hash(covered)) {
            return Err(damaged("the header's checksum does not match"));
        }
        if let Some(found) = u32::get(&mut input).filter(|found| *found > VERSION) {
            return Err(StoreError::NewerFormat { path: file.path(), found, supported: VERSION });
        }
        let header = Self::get(&mut input).ok_or_else(|| damaged("the header is malformed"))?;
        if header.file != id || store.is_some_and(|store| store != header.store) {
            return Err(damaged("it belongs under another name or to another store"));
        }
        match file.size()? {
            size if size < header.size => Err(file.damaged(size, "the file ends too soon")),
            _ => Ok(header),
        }
    }
}
