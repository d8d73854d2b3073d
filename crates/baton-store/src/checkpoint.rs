//! Writing a checkpoint: one new pack with the changed pages, the messages that compaction moves,
//! and a manifest. Renaming the pack into place commits it.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry as Slot;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::StoreError;
use crate::files::{Extent, File, FileId, Files};
use crate::format::header::FileHeader;
use crate::format::manifest::Manifest;
use crate::format::{BLOCK, page};
use crate::index::{Catalog, Delta, Directory, Entry, PageKey, PageRef, summarize};
use crate::journal::Cursor;

const WRITE_BYTES: usize = 256 << 10;

/// The store as it was at `cursor`. It reads only files that nothing changes any more.
#[derive(Clone)]
pub struct Snapshot {
    pub store: u64,
    pub pack: FileId,
    pub cursor: Cursor,
    pub catalog: Arc<Catalog>,
    pub previous: Arc<Directory>,
    pub changes: Arc<Delta>,
}

impl Snapshot {
    /// Writes the pack, leaving nothing live in `victims`.
    pub fn write(
        &self,
        files: &mut Files,
        victims: &BTreeSet<FileId>,
    ) -> Result<Directory, StoreError> {
        let name = self.pack.temporary_name();
        match self.write_pack(files, &name, victims) {
            Ok(directory) => files.publish(&name, self.pack).map(|()| directory),
            Err(error) => {
                if error.is_disk_full() {
                    files.remove(&name)?;
                }
                Err(error)
            }
        }
    }

    fn write_pack(
        &self,
        files: &mut Files,
        name: &str,
        victims: &BTreeSet<FileId>,
    ) -> Result<Directory, StoreError> {
        let file = files.create(name)?;
        let mut pack = Pack { id: self.pack, file, written: BLOCK as u64, buffer: Vec::new() };
        let mut directory = Directory::clone(&self.previous);
        // A publication that several subscriptions share is still kept once.
        let mut moved = FxHashMap::default();
        for key in self.pages_to_rewrite(victims) {
            let mut entries = Vec::new();
            if let Some(old) = directory.pages.remove(&key) {
                entries = page::read(files, &old.extent)?;
                account(&mut directory, &old.extent, &entries, |live, bytes| live - bytes);
            }
            self.changes.update(key, &mut entries);
            if entries.is_empty() {
                continue;
            }
            let chunks = entries.iter_mut().flat_map(|entry| &mut entry.chunks);
            for chunk in chunks.filter(|chunk| victims.contains(&chunk.file)) {
                *chunk = match moved.entry((chunk.file, chunk.offset)) {
                    Slot::Occupied(copy) => *copy.get(),
                    Slot::Vacant(slot) => *slot.insert(pack.append(&files.read(chunk)?)?),
                };
            }
            let extent = pack.append(&page::encode(&entries))?;
            account(&mut directory, &extent, &entries, |live, bytes| live + bytes);
            directory.pages.insert(key, PageRef::new(extent, summarize(key.1, &entries), &entries));
        }
        self.list_files(&mut directory, files, pack.end())?;

        let catalog = Catalog::clone(&self.catalog);
        let manifest = Manifest { cursor: self.cursor, catalog, directory };
        pack.finish(self.store, &manifest.encode())?;
        Ok(manifest.directory)
    }

    fn pages_to_rewrite(&self, victims: &BTreeSet<FileId>) -> BTreeSet<PageKey> {
        let affected = self.previous.pages.iter().filter(|(key, page)| {
            self.changes.clears(key.0) || victims.iter().any(|victim| page.may_need(*victim))
        });
        affected.map(|(key, _)| *key).chain(self.changes.keys()).collect()
    }

    /// Leaves in the directory exactly the files that this checkpoint needs, with their sizes.
    fn list_files(
        &self,
        directory: &mut Directory,
        files: &mut Files,
        pack_size: u64,
    ) -> Result<(), StoreError> {
        directory.files.retain(|_, usage| usage.live > 0);
        for file in self.catalog.staged_files() {
            directory.files.entry(file).or_default();
        }
        directory.files.entry(self.pack).or_default().size = pack_size;
        for (id, usage) in directory.files.iter_mut().filter(|(_, usage)| usage.size == 0) {
            usage.size = files.get(*id)?.size()?;
        }
        Ok(())
    }
}

fn account(directory: &mut Directory, page: &Extent, entries: &[Entry], by: fn(u64, u64) -> u64) {
    for extent in entries.iter().flat_map(|entry| &entry.chunks).chain([page]) {
        let usage = directory.files.entry(extent.file).or_default();
        // The extra byte keeps a file whose only message is empty.
        usage.live = by(usage.live, u64::from(extent.length) + 1);
    }
}

struct Pack {
    id: FileId,
    file: File,
    written: u64,
    buffer: Vec<u8>,
}

impl Pack {
    fn end(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    fn append(&mut self, bytes: &[u8]) -> Result<Extent, StoreError> {
        let extent = Extent::of(bytes, self.id, self.end());
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= WRITE_BYTES {
            self.flush()?;
        }
        Ok(extent)
    }

    fn flush(&mut self) -> Result<(), StoreError> {
        self.file.write(self.written, &self.buffer)?;
        self.written = self.end();
        self.buffer.clear();
        Ok(())
    }

    fn finish(mut self, store: u64, manifest: &[u8]) -> Result<(), StoreError> {
        let extent = self.append(manifest)?;
        self.flush()?;
        FileHeader { store, file: self.id, size: self.written, manifest: Some(extent) }
            .write(&self.file)?;
        self.file.sync()?;
        // Older files go once this one is in place, so see that the disk really has it.
        self.file.forget_cache()?;
        self.file.verify(&extent, &self.file.read(extent.offset, manifest.len())?)
    }
}
