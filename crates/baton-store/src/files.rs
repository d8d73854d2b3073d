//! A store's files by number, with errors that name them.

use std::io;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::disk::DiskFile;
use crate::encryption::{Binding, Cipher, OVERHEAD, Sealer};
use crate::{Disk, StoreError};

const MAX_OPEN_FILES: usize = 32;
const DIGITS: usize = 12;
const TEMPORARY_SUFFIX: &str = ".tmp";

/// A journal segment, or a pack: a checkpoint with the pages and moved messages that it wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub u64);

impl FileId {
    const PACK: u64 = 1 << 63;

    pub fn segment(number: u64) -> Self {
        Self(number)
    }

    pub fn pack(number: u64) -> Self {
        Self(Self::PACK | number)
    }

    pub fn is_pack(self) -> bool {
        self.0 & Self::PACK != 0
    }

    pub fn number(self) -> u64 {
        self.0 & !Self::PACK
    }

    pub fn name(self) -> String {
        format!("{:0DIGITS$}.{}", self.number(), if self.is_pack() { "pack" } else { "journal" })
    }

    /// The name that the file has until it is whole.
    pub fn temporary_name(self) -> String {
        self.name() + TEMPORARY_SUFFIX
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (digits, kind) = match name.strip_suffix(".journal") {
            Some(digits) => (digits, 0),
            None => (name.strip_suffix(".pack")?, Self::PACK),
        };
        let number: u64 = digits.parse().ok().filter(|number| number & Self::PACK == 0)?;
        let is_padded =
            digits.len() == DIGITS || (digits.len() > DIGITS && !digits.starts_with('0'));
        (is_padded && !digits.starts_with('+')).then_some(Self(kind | number))
    }

    /// What bytes are sealed for, if they lie at `offset`.
    pub fn at(self, offset: u64) -> Binding {
        Binding::File { file: self.0, offset }
    }

    pub fn is_temporary_name(name: &str) -> bool {
        name.strip_suffix(TEMPORARY_SUFFIX).and_then(Self::parse).is_some()
    }
}

/// Some bytes of a file, and their checksum. If they are sealed, it is of what they open to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub file: FileId,
    pub offset: u64,
    pub length: u32,
    pub checksum: u32,
}

impl Extent {
    pub fn of(bytes: &[u8], file: FileId, offset: u64) -> Self {
        Self { file, offset, length: bytes.len() as u32, checksum: crc32fast::hash(bytes) }
    }

    /// Of the same bytes, once they have been sealed.
    pub fn sealed(self) -> Self {
        Self { length: self.length + OVERHEAD as u32, ..self }
    }

    pub fn end(&self) -> u64 {
        self.offset + u64::from(self.length)
    }

    /// What it adds to a file's live bytes. The extra one keeps a file whose only message is empty.
    pub fn weight(&self) -> u64 {
        u64::from(self.length) + 1
    }
}

/// An open file.
#[derive(Clone)]
pub struct File {
    inner: Arc<dyn DiskFile>,
    path: Arc<str>,
}

impl File {
    fn explain<T>(&self, action: &'static str, result: io::Result<T>) -> Result<T, StoreError> {
        result.map_err(|source| StoreError::Io { action, path: self.path.to_string(), source })
    }

    pub fn path(&self) -> String {
        self.path.to_string()
    }

    pub fn damaged(&self, offset: u64, what: impl Into<String>) -> StoreError {
        StoreError::Damaged { path: self.path(), offset, what: what.into() }
    }

    pub fn size(&self) -> Result<u64, StoreError> {
        self.explain("measure", self.inner.size())
    }

    pub fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>, StoreError> {
        let mut bytes = vec![0; length];
        match self.inner.read_exact_at(&mut bytes, offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(self.damaged(offset, "the file ends too soon"))
            }
            result => self.explain("read", result).map(|()| bytes),
        }
    }

    pub fn verify(&self, extent: &Extent, bytes: &[u8]) -> Result<(), StoreError> {
        match crc32fast::hash(bytes) == extent.checksum {
            true => Ok(()),
            false => Err(self.damaged(extent.offset, "the checksum does not match")),
        }
    }

    /// What an extent holds, given its bytes as they are stored.
    fn unpack(
        &self,
        extent: &Extent,
        stored: Vec<u8>,
        cipher: Option<&Cipher>,
    ) -> Result<Vec<u8>, StoreError> {
        let bytes = match cipher {
            Some(cipher) => cipher.open(extent.file.at(extent.offset), stored),
            None => Some(stored),
        };
        let bytes = bytes.ok_or_else(|| self.unopened(extent.offset))?;
        self.verify(extent, &bytes).map(|()| bytes)
    }

    pub fn unopened(&self, offset: u64) -> StoreError {
        self.damaged(offset, "it does not decrypt")
    }

    pub fn read_extent(
        &self,
        extent: &Extent,
        cipher: Option<&Cipher>,
    ) -> Result<Vec<u8>, StoreError> {
        self.unpack(extent, self.read(extent.offset, extent.length as usize)?, cipher)
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), StoreError> {
        self.explain("write", self.inner.write_all_at(bytes, offset))
    }

    pub fn sync(&self) -> Result<(), StoreError> {
        self.explain("sync", self.inner.sync())
    }

    pub fn forget_cache(&self) -> Result<(), StoreError> {
        self.forget_cache_from(0)
    }

    pub fn forget_cache_from(&self, offset: u64) -> Result<(), StoreError> {
        self.explain("drop the cache of", self.inner.forget_cache(offset))
    }
}

/// The directory, and a few files kept open for reading.
pub struct Files {
    disk: Arc<dyn Disk>,
    open: FxHashMap<FileId, File>,
    /// Present in an encrypted store.
    pub cipher: Option<Cipher>,
}

impl Files {
    pub fn new(disk: Arc<dyn Disk>) -> Self {
        Self { disk, open: FxHashMap::default(), cipher: None }
    }

    /// The same directory, for another thread.
    pub fn fork(&self) -> Self {
        Self { cipher: self.cipher.clone(), ..Self::new(self.disk.clone()) }
    }

    pub fn is_encrypted(&self) -> bool {
        self.cipher.is_some()
    }

    pub fn sealer(&self) -> Result<Option<Sealer>, StoreError> {
        self.cipher.as_ref().map(Cipher::sealer).transpose()
    }

    /// How many bytes reading the extent gives.
    pub fn content_bytes(&self, extent: &Extent) -> usize {
        extent.length as usize - if self.is_encrypted() { OVERHEAD } else { 0 }
    }

    /// Does two jobs that only read, at the same time if the disk allows.
    pub fn overlap<A, B: Send>(
        &self,
        first: impl FnOnce(Self) -> A,
        second: impl FnOnce(Self) -> B + Send,
    ) -> (A, B) {
        let (mut first, mut second) = (Some(first), Some(second));
        let (mut a, mut b) = (None, None);
        self.disk.overlap(&mut || a = first.take().map(|job| job(self.fork())), &mut || {
            b = second.take().map(|job| job(self.fork()))
        });
        a.zip(b).expect("the disk runs each job once")
    }

    fn explain<T>(
        &self,
        action: &'static str,
        name: &str,
        result: io::Result<T>,
    ) -> Result<T, StoreError> {
        result.map_err(|source| StoreError::Io { action, path: self.disk.path(name), source })
    }

    pub fn missing(&self, name: &str) -> StoreError {
        StoreError::Missing { path: self.disk.path(name) }
    }

    pub fn path(&self, id: FileId) -> String {
        self.disk.path(&id.name())
    }

    pub fn directory(&self) -> String {
        self.disk.path("")
    }

    pub fn occupied(&self) -> StoreError {
        StoreError::Occupied { path: self.directory() }
    }

    pub fn list(&self) -> Result<Vec<String>, StoreError> {
        self.explain("list", "", self.disk.list())
    }

    /// Fails as a write to `name` would, unless the disk has this much room.
    pub fn require_room(&self, name: &str, bytes: u64) -> Result<(), StoreError> {
        let enough =
            |free| if free < bytes { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) };
        self.explain("find room for", name, self.disk.free_bytes().and_then(enough))
    }

    pub fn create(&self, name: &str) -> Result<File, StoreError> {
        let inner = self.explain("create", name, self.disk.create(name))?;
        Ok(File { inner, path: self.disk.path(name).into() })
    }

    pub fn open(&self, id: FileId) -> Result<File, StoreError> {
        self.open_named(&id.name())
    }

    pub fn open_named(&self, name: &str) -> Result<File, StoreError> {
        let inner = match self.disk.open(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(self.missing(name)),
            opened => self.explain("open", name, opened)?,
        };
        Ok(File { inner, path: self.disk.path(name).into() })
    }

    /// Gives a whole, synced file its final name, durably.
    pub fn publish(&self, name: &str, final_name: &str) -> Result<(), StoreError> {
        self.explain("rename", name, self.disk.rename(name, final_name))?;
        self.sync()
    }

    pub fn remove(&self, name: &str) -> Result<(), StoreError> {
        match self.disk.remove(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => self.explain("remove", name, result),
        }
    }

    pub fn sync(&self) -> Result<(), StoreError> {
        self.explain("sync", "", self.disk.sync())
    }

    pub fn get(&mut self, id: FileId) -> Result<&File, StoreError> {
        self.get_with_cipher(id).map(|(file, _)| file)
    }

    fn get_with_cipher(&mut self, id: FileId) -> Result<(&File, Option<&Cipher>), StoreError> {
        if !self.open.contains_key(&id) {
            if self.open.len() >= MAX_OPEN_FILES {
                self.open.clear();
            }
            self.open.insert(id, self.open(id)?);
        }
        Ok((&self.open[&id], self.cipher.as_ref()))
    }

    /// Lets go of every open file, so that deleted ones give their space back.
    pub fn close_all(&mut self) {
        self.open.clear();
    }

    pub fn read(&mut self, extent: &Extent) -> Result<Vec<u8>, StoreError> {
        let (file, cipher) = self.get_with_cipher(extent.file)?;
        file.read_extent(extent, cipher)
    }

    /// Reads many extents, with one call for each run of neighbours.
    pub fn read_many(&mut self, extents: &[Extent]) -> Result<Vec<Vec<u8>>, StoreError> {
        const MAX_GAP: u64 = 8 << 10;
        let neighbours = |a: &Extent, b: &Extent| {
            a.file == b.file && (a.end()..=a.end() + MAX_GAP).contains(&b.offset)
        };
        let mut all = Vec::with_capacity(extents.len());
        for run in extents.chunk_by(neighbours) {
            let (start, end) = (run[0].offset, run[run.len() - 1].end());
            let (file, cipher) = self.get_with_cipher(run[0].file)?;
            let bytes = file.read(start, (end - start) as usize)?;
            for extent in run {
                let part = &bytes[(extent.offset - start) as usize..][..extent.length as usize];
                all.push(file.unpack(extent, part.to_vec(), cipher)?);
            }
        }
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_exactly_one_name() {
        for id in [FileId::segment(0), FileId::pack(7), FileId::segment(1 << 50)] {
            assert_eq!(FileId::parse(&id.name()), Some(id));
            assert_eq!(FileId::parse(&id.temporary_name()), None);
        }
        for name in ["7.pack", "+00000000007.pack", "0000000000007.pack", "000000000007.stock"] {
            assert_eq!(FileId::parse(name), None);
        }
    }
}
