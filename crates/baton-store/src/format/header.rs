//! The first block of every file.

use std::collections::BTreeSet;
use std::ops::Range;

use super::fields::{Field, fields};
use super::{BLOCK, BlockBuffer};
use crate::StoreError;
use crate::files::{Extent, File, FileId, Files};

const MAGIC: &[u8; 8] = b"BATON\0\r\n";
const VERSION: u32 = 1;
/// The checksum ends the first sector, so that rewriting a header cannot tear it.
const CHECKSUM_AT: usize = 508;
/// Where a pack's header has the extent of its manifest, which ends with a checksum.
const MANIFEST_AT: Range<usize> = 37..61;

pub struct FileHeader {
    /// Drawn at random when the store was made.
    pub store: u64,
    pub file: FileId,
    /// The file is at least this long.
    pub size: u64,
    /// Only a pack has one. Its checksum is of the bytes as they are stored.
    pub manifest: Option<Extent>,
    pub is_encrypted: bool,
}

fields!(FileHeader { store, file, size, manifest, is_encrypted });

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
            let claim = u32::get(&mut input).filter(|found| *found > VERSION);
            let claim =
                claim.map(|found| format!(", and it claims the newer format version {found}"));
            let what = format!("the header's checksum does not match{}", claim.unwrap_or_default());
            return Err(file.damaged(0, what));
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

    /// Where a damaged header says that the manifest is.
    pub fn claimed_manifest(file: &File) -> Option<Extent> {
        Extent::get_all(&file.read(MANIFEST_AT.start as u64, MANIFEST_AT.len()).ok()?)
    }

    /// Whether a damaged header would be sound with this as its manifest's checksum.
    pub fn is_sound_with(file: &File, checksum: u32) -> bool {
        file.read(0, CHECKSUM_AT + 4).is_ok_and(|mut bytes| {
            bytes[MANIFEST_AT.end - 4..MANIFEST_AT.end].copy_from_slice(&checksum.to_le_bytes());
            u32::get_all(&bytes[CHECKSUM_AT..]) == Some(crc32fast::hash(&bytes[..CHECKSUM_AT]))
        })
    }

    /// Refuses files of a newer format. The newest few are enough to tell that a newer release has
    /// been here, and keep the time of a start independent of the backlog.
    pub fn refuse_newer(files: &Files, present: &BTreeSet<FileId>) -> Result<(), StoreError> {
        const NEWEST: usize = 16;
        let segments = present.range(..FileId::pack(0)).rev().take(NEWEST);
        for &id in present.range(FileId::pack(0)..).rev().take(NEWEST).chain(segments) {
            match Self::read(&files.open(id)?, id, None) {
                // That matters only where something is read.
                Ok(_) | Err(StoreError::Damaged { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
