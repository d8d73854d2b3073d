//! Reading a checkpoint's pages and messages back, to find damage before a consumer does.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::StoreError;
use crate::files::{Extent, FileId, Files};
use crate::format::page;
use crate::index::{Directory, PageKey};

/// Small messages cost by the read rather than by the byte.
const MAX_READS: usize = 1024;

/// Where a pass has got to. It stays valid as pages change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bookmark {
    page: PageKey,
    slot: u16,
    chunk: usize,
}

/// About `bytes` of live data, of a directory that has some.
pub struct Slice {
    pub directory: Arc<Directory>,
    pub from: Bookmark,
    pub bytes: u64,
}

pub struct Scrubbed {
    pub next: Bookmark,
    /// Counted as [`Directory::live`] counts.
    pub bytes: u64,
    pub damage: Vec<StoreError>,
}

impl Bookmark {
    pub fn at(page: PageKey) -> Self {
        Self { page, slot: 0, chunk: 0 }
    }
}

impl Slice {
    pub fn check(&self, files: &mut Files) -> Result<Scrubbed, StoreError> {
        let mut reader = Reader { files, uncached: BTreeSet::new(), damage: Vec::new() };
        let (pages, from) = (&self.directory.pages, self.from);
        let (mut bytes, mut reads) = (0, 0);
        for (key, page) in pages.round_from(from.page) {
            let start = if key == from.page { from } else { Bookmark::at(key) };
            if bytes >= self.bytes || reads >= MAX_READS {
                return Ok(Scrubbed { next: start, bytes, damage: reader.damage });
            }
            let mut entries = Vec::new();
            for part in page.parts() {
                entries.extend(reader.read(&part, page::read)?.unwrap_or_default());
            }
            for entry in entries {
                for (chunk, extent) in entry.chunks.iter().enumerate() {
                    let here = Bookmark { page: key, slot: entry.slot, chunk };
                    if bytes >= self.bytes || reads >= MAX_READS {
                        return Ok(Scrubbed { next: here, bytes, damage: reader.damage });
                    } else if here >= start {
                        reader.read(extent, Files::read)?;
                        (bytes, reads) = (bytes + extent.weight(), reads + 1);
                    }
                }
            }
            for part in page.parts() {
                (bytes, reads) = (bytes + part.weight(), reads + 1);
            }
        }
        Ok(Scrubbed { next: Bookmark::at(from.page), bytes, damage: reader.damage })
    }
}

struct Reader<'a> {
    files: &'a mut Files,
    uncached: BTreeSet<FileId>,
    damage: Vec<StoreError>,
}

impl Reader<'_> {
    /// Reads from the medium, since a cached copy proves nothing about it. `None` if damaged.
    fn read<T>(
        &mut self,
        extent: &Extent,
        read: impl FnOnce(&mut Files, &Extent) -> Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        if self.uncached.insert(extent.file) {
            self.files.get(extent.file)?.forget_cache()?;
        }
        let damage = match read(self.files, extent) {
            Err(damage @ StoreError::Damaged { .. }) => damage,
            // A bad sector.
            Err(StoreError::Io { action: "read", path, source })
                if source.raw_os_error().is_some() =>
            {
                StoreError::Damaged { path, offset: extent.offset, what: source.to_string() }
            }
            other => return other.map(Some),
        };
        self.damage.push(damage);
        Ok(None)
    }
}
