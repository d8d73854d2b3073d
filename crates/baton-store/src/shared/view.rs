//! The files of several generations, as the one directory that a store expects.
//!
//! Generation 3 keeps `N.pack` as `3-N.pack`. Files from before any standby have no prefix.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::{Claim, seal};
use crate::disk::DiskFile;
use crate::file_store::{is_store_file, is_unused};
use crate::files::{FileId, Files};
use crate::{Disk, StoreError};

const SEAL: &str = "seal";
const UNFINISHED_SEAL: &str = "seal.tmp";

pub struct View {
    disk: Arc<dyn Disk>,
    /// Absent if it is only read.
    claim: Option<Arc<Claim>>,
    /// The generation that has each name.
    names: Mutex<BTreeMap<String, u64>>,
    /// What our own seal lists.
    inherited: OnceLock<BTreeSet<String>>,
}

fn join(generation: u64, name: &str) -> String {
    if generation == 0 { name.to_owned() } else { format!("{generation}-{name}") }
}

/// `None` for a file that is no store's.
fn split(full: &str) -> Option<(u64, &str)> {
    let Some((digits, name)) = full.split_once('-') else {
        return is_store_file(full).then_some((0, full));
    };
    let is_ours = is_store_file(name) || [SEAL, UNFINISHED_SEAL].contains(&name);
    let generation = digits.parse().ok().filter(|it| is_ours && join(*it, name) == full)?;
    Some((generation, name))
}

/// The generation in a file's name, if it has one.
pub fn generation_of(full: &str) -> Option<u64> {
    full.contains('-').then(|| split(full)).flatten().map(|(generation, _)| generation)
}

impl View {
    /// The store as its last seal has it. `listing` is that of `disk`, made after the claim.
    pub fn open(
        disk: Arc<dyn Disk>,
        listing: &[String],
        claim: Option<Arc<Claim>>,
    ) -> Result<Self, StoreError> {
        let directory = Files::new(disk.clone());
        let seals = listing.iter().filter_map(|it| split(it)).filter(|(_, name)| *name == SEAL);
        let sealed = seals.map(|(generation, _)| generation).max().unwrap_or(0);
        if claim.as_ref().is_some_and(|claim| sealed > claim.generation()) {
            return Err(StoreError::TakenOver { path: directory.directory() });
        }
        let inherited = match sealed {
            0 => BTreeSet::new(),
            _ => seal::read(&directory.open_named(&join(sealed, SEAL))?)?,
        };
        let is_valid = |generation, full: &str| generation == sealed || inherited.contains(full);
        let view = Self::of(disk.clone(), listing, claim, is_valid);
        // Without its seal, a store would pass for an empty place.
        if !view.names().keys().filter_map(|name| FileId::parse(name)).any(FileId::is_pack)
            && listing.iter().any(|name| generation_of(name).is_some_and(|it| it > sealed))
        {
            let all = Files::new(Arc::new(Self::ignoring_seals(disk, listing)));
            if !is_unused(&all, &all.list()?)? {
                return Err(directory.missing("*-seal"));
            }
        }
        Ok(view)
    }

    /// The latest file of each name, for a salvage.
    pub fn ignoring_seals(disk: Arc<dyn Disk>, listing: &[String]) -> Self {
        Self::of(disk, listing, None, |_, _| true)
    }

    fn of(
        disk: Arc<dyn Disk>,
        listing: &[String],
        claim: Option<Arc<Claim>>,
        is_valid: impl Fn(u64, &str) -> bool,
    ) -> Self {
        let mut names = BTreeMap::<String, u64>::new();
        for full in listing {
            if let Some((generation, name)) = split(full)
                && is_store_file(name)
                && is_valid(generation, full)
            {
                let latest = names.entry(name.to_owned()).or_default();
                *latest = generation.max(*latest);
            }
        }
        Self { disk, claim, names: Mutex::new(names), inherited: OnceLock::new() }
    }

    fn names(&self) -> MutexGuard<'_, BTreeMap<String, u64>> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn generation(&self) -> u64 {
        self.claim.as_ref().map_or(0, |claim| claim.generation())
    }

    fn own(&self, name: &str) -> String {
        join(self.generation(), name)
    }

    fn find(&self, name: &str) -> io::Result<String> {
        let generation = self.names().get(name).copied().ok_or(io::ErrorKind::NotFound)?;
        Ok(join(generation, name))
    }

    fn guard(&self, file: Arc<dyn DiskFile>) -> Arc<dyn DiskFile> {
        match self.claim.clone() {
            Some(claim) => Arc::new(Guarded { file, claim }),
            None => file,
        }
    }

    /// Commits the takeover: the store now consists of our own files, and the older ones `needed`.
    pub fn seal(self: &Arc<Self>, needed: &BTreeSet<String>) -> Result<(), StoreError> {
        let own = self.generation();
        let mut names = self.names();
        names.retain(|name, generation| *generation == own || needed.contains(name));
        let older = names.iter().filter(|(_, generation)| **generation != own);
        let inherited = older.map(|(name, generation)| join(*generation, name)).collect();
        drop(names);

        let (directory, name) = (Files::new(self.disk.clone()), self.own(UNFINISHED_SEAL));
        seal::write(&directory.create(&name)?, &inherited)?;
        directory.publish(&name, &self.own(SEAL))?;
        self.claim.iter().try_for_each(|claim| claim.check()).map_err(|source| StoreError::Io {
            action: "seal",
            path: directory.directory(),
            source,
        })?;
        self.inherited.get_or_init(|| inherited);
        Ok(())
    }

    /// Removes what earlier generations left, and the seal does not list.
    pub fn sweep(&self) -> Result<(), StoreError> {
        let (directory, inherited) = (Files::new(self.disk.clone()), self.inherited.get());
        for full in directory.list()? {
            if split(&full).is_some_and(|(generation, _)| generation < self.generation())
                && inherited.is_some_and(|inherited| !inherited.contains(&full))
            {
                directory.remove(&full)?;
            }
        }
        directory.sync()
    }

    /// Removes the last trace of a store that has been destroyed.
    pub fn unseal(&self) -> Result<(), StoreError> {
        let directory = Files::new(self.disk.clone());
        directory.remove(&self.own(SEAL)).and_then(|()| directory.sync())
    }
}

impl Disk for View {
    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.names().keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let file = self.disk.create(&self.own(name))?;
        self.names().insert(name.to_owned(), self.generation());
        Ok(self.guard(file))
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        Ok(self.guard(self.disk.open(&self.find(name)?)?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.disk.rename(&self.find(from)?, &self.own(to))?;
        let mut names = self.names();
        names.remove(from);
        names.insert(to.to_owned(), self.generation());
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let full = self.find(name)?;
        self.names().remove(name);
        self.disk.remove(&full)
    }

    /// A failure must not pass for a full disk, after which a pack would be written again under a
    /// name that a successor may have inherited.
    fn sync(&self) -> io::Result<()> {
        self.disk.sync().map_err(io::Error::other)?;
        self.claim.iter().try_for_each(|claim| claim.check())
    }

    fn free_bytes(&self) -> io::Result<u64> {
        self.disk.free_bytes()
    }

    fn path(&self, name: &str) -> String {
        self.disk.path(&self.find(name).unwrap_or_else(|_| name.to_owned()))
    }

    fn overlap(&self, first: &mut dyn FnMut(), second: &mut (dyn FnMut() + Send)) {
        self.disk.overlap(first, second);
    }
}

/// A file whose syncs succeed only while the claim is held.
struct Guarded {
    file: Arc<dyn DiskFile>,
    claim: Arc<Claim>,
}

impl DiskFile for Guarded {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.file.write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync()?;
        self.claim.check()
    }

    fn forget_cache(&self, from: u64) -> io::Result<()> {
        self.file.forget_cache(from)
    }
}
