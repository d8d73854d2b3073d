//! A checkpoint's manifest: everything about the store but its pages and messages.

use std::borrow::Cow;

use super::fields::{Field, fields};
use super::header::FileHeader;
use crate::StoreError;
use crate::encryption::copies;
use crate::files::{FileId, Files};
use crate::index::{Catalog, Directory, FileUsage, QueueState};
use crate::journal::Cursor;

pub struct Manifest {
    /// Replay begins here.
    pub cursor: Cursor,
    pub catalog: Catalog,
    pub directory: Directory,
}

fields!(Manifest { cursor, catalog, directory });
fields!(Cursor { segment, offset, term, index });
fields!(Catalog {
    epoch,
    queues,
    staged,
    sessions,
    forgotten_age,
    kept,
    prepared,
    settled,
    decided,
    branches,
    puts
});
fields!(QueueState { definition, removed, next_sequence, marks, halts });
fields!(Directory { pages, files });
fields!(FileUsage { size, live, repeats });

impl Manifest {
    /// Its encoding, in parts that spare a copy of the long list of pages.
    pub fn encode(&self) -> [Cow<'_, [u8]>; 3] {
        let Self { cursor, catalog, directory: Directory { pages, files } } = self;
        let (mut before, mut after) = (Vec::new(), Vec::new());
        cursor.put(&mut before);
        catalog.put(&mut before);
        (pages.count() as u32).put(&mut before);
        files.put(&mut after);
        [before.into(), pages.rows().into(), after.into()]
    }

    /// Returns the store's identity too.
    pub fn read(files: &Files, pack: FileId) -> Result<(u64, Self), StoreError> {
        let file = files.open(pack)?;
        let header = FileHeader::read(&file, pack, None)?;
        let extent = header.manifest.ok_or_else(|| file.damaged(0, "it has no manifest"))?;
        match (header.is_encrypted, files.is_encrypted()) {
            (true, false) => return Err(files.missing(copies::NAMES[0])),
            (false, true) => return Err(file.damaged(0, "it is not encrypted, as its store is")),
            _ => {}
        }
        let stored = file.read_extent(&extent, None)?;
        let bytes = unseal(files, pack, extent.offset, stored);
        let mut manifest = Self::get_all(&bytes.ok_or_else(|| file.unopened(extent.offset))?)
            .ok_or_else(|| file.damaged(extent.offset, "the manifest is malformed"))?;
        // It was written before its own length was known.
        manifest.directory.files.entry(pack).or_default().size = header.size;
        Ok((header.store, manifest))
    }

    /// The manifest ends the pack, so its offset or its length finds it. Its own checksum
    /// proves it, or if that is the damaged field, the header's.
    pub fn read_despite_header(files: &Files, pack: FileId) -> Option<Self> {
        let file = files.open(pack).ok()?;
        let (claimed, size) = (FileHeader::claimed_manifest(&file)?, file.size().ok()?);
        let starts = [claimed.offset, size.saturating_sub(claimed.length.into())];
        starts.into_iter().filter(|start| *start < size).find_map(|start| {
            let bytes = file.read(start, (size - start) as usize).ok()?;
            let checksum = crc32fast::hash(&bytes);
            let is_proven =
                checksum == claimed.checksum || FileHeader::is_sound_with(&file, checksum);
            is_proven.then(|| Self::get_all(&unseal(files, pack, start, bytes)?))?
        })
    }
}

fn unseal(files: &Files, pack: FileId, offset: u64, stored: Vec<u8>) -> Option<Vec<u8>> {
    match &files.cipher {
        Some(cipher) => cipher.open(pack.at(offset), stored),
        None => Some(stored),
    }
}
