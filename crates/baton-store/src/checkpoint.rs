//! Writing a checkpoint: one new pack with the changed pages, the messages that compaction moves,
//! and a manifest. Renaming the pack into place commits it.

use std::borrow::Cow;
use std::collections::hash_map::Entry as Slot;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, Sub};
use std::sync::Arc;

use baton_model::position::PAGE_SLOTS;
use rustc_hash::FxHashMap;

use crate::StoreError;
use crate::encryption::Sealer;
use crate::files::{Extent, File, FileId, Files};
use crate::format::header::FileHeader;
use crate::format::manifest::Manifest;
use crate::format::{BLOCK, page};
use crate::index::{Catalog, Delta, Directory, Entry, FileUsage, PageKey, PageRef, summarize};
use crate::journal::Cursor;
use crate::shared_bodies::survey;

const WRITE_BYTES: usize = 128 << 10;
/// Less than this is cheaper to copy than to read by itself.
const LEAST_BASE_BYTES: u64 = 512;

/// The store as it was at `cursor`. It reads only files that nothing changes any more.
#[derive(Clone)]
pub struct Snapshot {
    pub store: u64,
    pub pack: FileId,
    pub cursor: Cursor,
    pub catalog: Arc<Catalog>,
    pub previous: Arc<Directory>,
    pub changes: Arc<Delta>,
    pub segment_bytes: u64,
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
            Ok(directory) => files.publish(&name, &self.pack.name()).map(|()| directory),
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
        let (file, sealer, buffer) = (files.create(name)?, files.sealer()?, Vec::new());
        let mut pack = Pack { id: self.pack, file, sealer, written: BLOCK as u64, buffer };
        let mut directory = Directory::clone(&self.previous);
        self.drop_purged_pages(&mut directory, files)?;
        for (file, weight) in self.changes.shared() {
            directory.files.entry(file).or_default().repeats += weight;
        }
        let mut mover = Mover { victims, moved: FxHashMap::default(), repeats: 0 };
        let keys = self.pages_to_rewrite(&directory, &mover);
        let mut pages = directory.pages.edit(keys.len());
        for key in keys {
            let old = directory.pages.get(key);
            let new = self.rewrite(key, old, &mut mover, &mut directory.files, files, &mut pack)?;
            pages.set(key, new.as_ref());
        }
        directory.pages = pages.finish();
        let own = directory.files.entry(self.pack).or_default();
        (own.size, own.repeats) = (pack.end(), mover.repeats);
        self.list_files(&mut directory, files)?;

        pack.flush()?;
        survey(&mut directory, &self.previous, self.segment_bytes, |extent| {
            match extent.file == self.pack {
                true => page::read_from(&pack.file, extent, files.cipher.as_ref()),
                false => page::read(files, extent),
            }
        })?;

        let catalog = Catalog::clone(&self.catalog);
        let mut manifest = Manifest { cursor: self.cursor, catalog, directory };
        let size = pack.finish(self.store, &manifest.encode())?;
        manifest.directory.files.entry(self.pack).or_default().size = size;
        Ok(manifest.directory)
    }

    /// Takes the pages of purged queues out of the reckoning. It reads them or all the others,
    /// whichever are fewer, so the purge of a store's one deep queue reads next to nothing.
    fn drop_purged_pages(
        &self,
        directory: &mut Directory,
        files: &mut Files,
    ) -> Result<(), StoreError> {
        if !self.changes.clears_any() {
            return Ok(());
        }
        let (mut kept, mut extents) = (directory.pages.edit(0), Vec::new());
        for (key, page) in directory.pages.all().filter(|(key, _)| self.changes.clears(key.0)) {
            kept.set(key, None);
            extents.extend(page.parts());
        }
        directory.pages = kept.finish();
        let mut by: Adjust = u64::sub;
        if extents.len() > directory.pages.count() {
            directory.files.values_mut().for_each(|usage| usage.live = 0);
            extents = directory.pages.all().flat_map(|(_, page)| page.parts()).collect();
            by = u64::add;
        }
        for extent in &extents {
            account(&mut directory.files, extent, &page::read(files, extent)?, by);
        }
        Ok(())
    }

    fn pages_to_rewrite(&self, directory: &Directory, mover: &Mover) -> Vec<PageKey> {
        let mut keys: Vec<PageKey> = self.changes.keys().collect();
        if !mover.victims.is_empty() {
            let affected = directory.pages.all().filter(|(_, page)| mover.affects(page));
            keys.extend(affected.map(|(key, _)| key));
        }
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// Writes the page as it is now, unless it is empty.
    fn rewrite(
        &self,
        key: PageKey,
        old: Option<PageRef>,
        mover: &mut Mover,
        usage: &mut Usage,
        files: &mut Files,
        pack: &mut Pack,
    ) -> Result<Option<PageRef>, StoreError> {
        let extended =
            old.filter(|old| self.changes.only_extends(key, old.last_slot) && !mover.affects(old));
        let mut entries = Vec::new();
        for part in old.filter(|_| extended.is_none()).into_iter().flat_map(PageRef::parts) {
            let found = page::read(files, &part)?;
            account(usage, &part, &found, u64::sub);
            entries.extend(found);
        }
        self.changes.update(key, &mut entries);
        let Some(last_slot) = entries.last().map(|entry| entry.slot) else { return Ok(extended) };
        mover.rescue(&mut entries, files, pack)?;
        let (mut bytes, mut base) = (page::encode(&entries), None);
        if let Some(old) = extended {
            // What the page had is left where it is, or else copied without being decoded.
            base = base_to_keep(&old, bytes.len(), last_slot);
            let copied = || old.parts().filter(|part| Some(*part) != base);
            copied().for_each(|part| account(usage, &part, &[], u64::sub));
            bytes = page::join(files, copied(), &bytes)?;
        }
        let extent = pack.append(&bytes)?;
        account(usage, &extent, &entries, u64::add);
        let new = PageRef::new(extent, summarize(key.1, &entries), &entries);
        Ok(Some(extended.map_or(new, |old| new.behind(&old, base))))
    }

    /// Leaves in the directory exactly the files that this checkpoint needs, with their sizes.
    fn list_files(&self, directory: &mut Directory, files: &mut Files) -> Result<(), StoreError> {
        directory.files.retain(|id, usage| usage.live > 0 || *id == self.pack);
        for file in self.catalog.staged_files() {
            directory.files.entry(file).or_default();
        }
        for (id, usage) in directory.files.iter_mut().filter(|(_, usage)| usage.size == 0) {
            usage.size = files.get(*id)?.size()?;
        }
        Ok(())
    }
}

/// The last page of every lane that is being filled gains a little at every checkpoint. With many
/// lanes, copying those pages whole would outweigh the messages. So the gains gather in a second
/// part, until copying that part again and again has cost as much as joining the two does.
fn base_to_keep(old: &PageRef, gained_bytes: usize, last_slot: u16) -> Option<Extent> {
    let (base, gained) = (old.base.unwrap_or(old.extent), gained_bytes as u64);
    let (length, rest) = (u64::from(base.length), old.base.map_or(0, |_| old.extent.length));
    let rest = u64::from(rest) + gained;
    let is_full = usize::from(last_slot) == PAGE_SLOTS - 1;
    let is_worth_it =
        length >= LEAST_BASE_BYTES.max(2 * rest) && rest * rest <= 2 * length * gained;
    (is_worth_it && !is_full).then_some(base)
}

type Usage = BTreeMap<FileId, FileUsage>;
type Adjust = fn(u64, u64) -> u64;

fn account(usage: &mut Usage, page: &Extent, entries: &[Entry], by: Adjust) {
    for extent in entries.iter().flat_map(|entry| &entry.chunks).chain([page]) {
        let usage = usage.entry(extent.file).or_default();
        usage.live = by(usage.live, extent.weight());
    }
}

/// Copies messages out of the files that are being emptied.
struct Mover<'a> {
    victims: &'a BTreeSet<FileId>,
    /// A publication that several subscriptions share is still kept once.
    moved: FxHashMap<Extent, Extent>,
    repeats: u64,
}

impl Mover<'_> {
    fn affects(&self, page: &PageRef) -> bool {
        self.victims.iter().any(|victim| page.may_need(*victim))
    }

    fn rescue(
        &mut self,
        entries: &mut [Entry],
        files: &mut Files,
        pack: &mut Pack,
    ) -> Result<(), StoreError> {
        let chunks = entries.iter_mut().flat_map(|entry| &mut entry.chunks);
        for chunk in chunks.filter(|chunk| self.victims.contains(&chunk.file)) {
            *chunk = match self.moved.entry(*chunk) {
                Slot::Occupied(copy) => {
                    self.repeats += chunk.weight();
                    *copy.get()
                }
                Slot::Vacant(slot) => *slot.insert(pack.append(&files.read(chunk)?)?),
            };
        }
        Ok(())
    }
}

struct Pack {
    id: FileId,
    file: File,
    sealer: Option<Sealer>,
    written: u64,
    buffer: Vec<u8>,
}

impl Pack {
    fn end(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    fn append(&mut self, bytes: &[u8]) -> Result<Extent, StoreError> {
        let (mut extent, start) = (Extent::of(bytes, self.id, self.end()), self.buffer.len());
        self.buffer.extend_from_slice(bytes);
        if let Some(sealer) = &mut self.sealer {
            sealer.seal_tail(self.id.at(extent.offset), &mut self.buffer, start);
            extent = extent.sealed();
        }
        if self.buffer.len() >= WRITE_BYTES {
            self.flush()?;
        }
        Ok(extent)
    }

    fn flush(&mut self) -> Result<(), StoreError> {
        if !self.buffer.is_empty() {
            self.file.write(self.written, &self.buffer)?;
        }
        self.written = self.end();
        self.buffer.clear();
        Ok(())
    }

    /// Returns the size of the file.
    fn finish(mut self, store: u64, manifest: &[Cow<'_, [u8]>]) -> Result<u64, StoreError> {
        self.flush()?;
        self.buffer = Vec::new();
        let (start, mut checksum) = (self.written, crc32fast::Hasher::new());
        let sealed = self.sealer.as_mut().map(|sealer| {
            let mut bytes = manifest.concat();
            sealer.seal_tail(self.id.at(start), &mut bytes, 0);
            [Cow::Owned(bytes)]
        });
        let (manifest, is_encrypted) = sealed.as_ref().map_or((manifest, false), |it| (it, true));
        for part in manifest.iter().filter(|part| !part.is_empty()) {
            self.file.write(self.written, part)?;
            self.written += part.len() as u64;
            checksum.update(part);
        }
        let (length, checksum) = ((self.written - start) as u32, checksum.finalize());
        let extent = Extent { file: self.id, offset: start, length, checksum };
        FileHeader {
            store,
            file: self.id,
            size: self.written,
            manifest: Some(extent),
            is_encrypted,
        }
        .write(&self.file)?;
        self.file.sync()?;
        // Older files go once this one is in place, so see that the disk really has it. The pages
        // stay cached for the next checkpoint, but for those that may share a folio with it.
        self.file.forget_cache_from(start.saturating_sub(2 * WRITE_BYTES as u64))?;
        let mut offset = start;
        for piece in manifest.iter().flat_map(|part| part.chunks(WRITE_BYTES)) {
            if self.file.read(offset, piece.len())? != piece {
                return Err(self.file.damaged(offset, "it does not read back as it was written"));
            }
            offset += piece.len() as u64;
        }
        Ok(self.written)
    }
}
