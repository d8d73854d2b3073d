//! A disk that keeps no more than a real one promises.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use baton_store::disk::{Disk, DiskFile};
use fastrand::Rng;
use parking_lot::Mutex;

const SECTOR: usize = 512;
const WITNESS_OVERLAP: usize = 7;

/// Clones share one disk.
#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<State>>);

#[derive(Clone, Default)]
struct Inode {
    /// What reads see, and what a power cut would leave. Shared between snapshots until written.
    cached: Arc<Vec<u8>>,
    medium: Arc<Vec<u8>>,
    dirty: BTreeSet<usize>,
}

/// Is shown bytes as they reach the medium, with a few that come before them.
pub type Witness = Arc<dyn Fn(&[u8]) + Send + Sync>;

/// How a process ends in the midst of its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crash {
    /// What it had not synced stays in the cache.
    Kill,
    PowerCut,
}

struct Fuse {
    changes: u32,
    crash: Crash,
    blow: Box<dyn FnOnce(SimDisk) + Send>,
}

/// One atomic change to the directory: a name unlinked, a name linked, or both.
#[derive(Clone)]
struct NameChange {
    unlink: Option<String>,
    link: Option<(String, usize)>,
}

struct State {
    rng: Rng,
    inodes: Vec<Inode>,
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    unsynced_changes: Vec<NameChange>,
    capacity: usize,
    calls: u64,
    bytes_read: u64,
    failing_call: Option<u64>,
    /// While present, gathers what a power cut after each change would leave.
    power_cuts: Option<Vec<SimDisk>>,
    fails_next_sync: bool,
    fuse: Option<Fuse>,
    witness: Option<Witness>,
}

fn injected() -> io::Error {
    io::Error::other("injected failure")
}

impl NameChange {
    fn apply(&self, names: &mut BTreeMap<String, usize>) {
        if let Some(name) = &self.unlink {
            names.remove(name);
        }
        names.extend(self.link.clone());
    }
}

impl Inode {
    fn write_back(
        &mut self,
        sectors: impl Iterator<Item = usize>,
        size: usize,
        witness: &Option<Witness>,
    ) {
        let medium = Arc::make_mut(&mut self.medium);
        medium.resize(size, 0);
        for sector in sectors.filter(|sector| sector * SECTOR < size) {
            let range = sector * SECTOR..size.min((sector + 1) * SECTOR);
            medium[range.clone()].copy_from_slice(&self.cached[range.clone()]);
            if let Some(witness) = witness {
                witness(&medium[range.start.saturating_sub(WITNESS_OVERLAP)..range.end]);
            }
        }
    }

    /// Unsynced sectors all last, are all dropped, or tear: at one point, or anywhere.
    fn after_power_cut(&self, rng: &mut Rng, witness: &Option<Witness>) -> Self {
        let mut left = self.clone();
        if !self.dirty.is_empty() {
            let (mode, cut) = (rng.u8(..4), rng.usize(..=self.dirty.len()));
            let size = if rng.bool() { self.cached.len() } else { self.medium.len() };
            let kept = self.dirty.iter().enumerate().filter(|(index, _)| match mode {
                0 => true,
                1 => false,
                2 => *index < cut,
                _ => rng.bool(),
            });
            left.write_back(kept.map(|(_, sector)| *sector), size, witness);
        }
        Self { cached: left.medium.clone(), medium: left.medium, dirty: BTreeSet::new() }
    }
}

impl State {
    fn call(&mut self) -> io::Result<()> {
        self.calls += 1;
        match self.failing_call == Some(self.calls) {
            true => Err(injected()),
            false => Ok(()),
        }
    }

    fn changed(&mut self) {
        if self.power_cuts.is_some() {
            let left = self.after_power_cut();
            self.power_cuts.as_mut().into_iter().for_each(|cuts| cuts.push(left.clone()));
        }
        self.fuse.iter_mut().for_each(|fuse| fuse.changes -= 1);
        if let Some(Fuse { crash, blow, .. }) = self.fuse.take_if(|fuse| fuse.changes == 0) {
            blow(self.after(crash));
        }
    }

    fn after(&mut self, crash: Crash) -> SimDisk {
        if crash == Crash::PowerCut {
            return self.after_power_cut();
        }
        let disk = SimDisk::new(self.rng.u64(..));
        let mut left = disk.0.lock();
        (left.inodes, left.names) = (self.inodes.clone(), self.names.clone());
        left.synced_names = self.synced_names.clone();
        left.unsynced_changes = self.unsynced_changes.clone();
        (left.capacity, left.witness) = (self.capacity, self.witness.clone());
        drop(left);
        disk
    }

    fn after_power_cut(&mut self) -> SimDisk {
        let mut names = self.synced_names.clone();
        for change in self.unsynced_changes.iter().filter(|_| self.rng.bool()) {
            change.apply(&mut names);
        }
        let disk = SimDisk::new(self.rng.u64(..));
        let mut left = disk.0.lock();
        for (name, inode) in names {
            let number = left.inodes.len();
            left.inodes.push(self.inodes[inode].after_power_cut(&mut self.rng, &self.witness));
            left.names.insert(name, number);
        }
        (left.synced_names, left.capacity) = (left.names.clone(), self.capacity);
        left.witness = self.witness.clone();
        drop(left);
        disk
    }

    fn change_names(&mut self, unlink: Option<&str>, link: Option<(&str, usize)>) {
        let link = link.map(|(name, inode)| (name.to_owned(), inode));
        let change = NameChange { unlink: unlink.map(str::to_owned), link };
        change.apply(&mut self.names);
        self.unsynced_changes.push(change);
        self.changed();
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn used(&self) -> usize {
        self.names.values().map(|inode| self.inodes[*inode].cached.len()).sum()
    }
}

impl SimDisk {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            rng: Rng::with_seed(seed),
            inodes: Vec::new(),
            names: BTreeMap::new(),
            synced_names: BTreeMap::new(),
            unsynced_changes: Vec::new(),
            capacity: usize::MAX,
            calls: 0,
            bytes_read: 0,
            failing_call: None,
            power_cuts: None,
            fails_next_sync: false,
            fuse: None,
            witness: None,
        })))
    }

    /// One of the disks that a power cut now could leave.
    pub fn after_power_cut(&self) -> Self {
        self.0.lock().after_power_cut()
    }

    /// A copy, as a crash now would leave it.
    pub fn after(&self, crash: Crash) -> Self {
        self.0.lock().after(crash)
    }

    /// Hands `blow` the copy that a crash leaves after so many more changes, at least one.
    pub fn set_fuse(&self, changes: u32, crash: Crash, blow: impl FnOnce(Self) + Send + 'static) {
        self.0.lock().fuse = Some(Fuse { changes, crash, blow: Box::new(blow) });
    }

    pub fn set_witness(&self, witness: Witness) {
        self.0.lock().witness = Some(witness);
    }

    /// Fails the next sync of a file that has something to write.
    pub fn fail_next_sync(&self) {
        self.0.lock().fails_next_sync = true;
    }

    /// Takes back every fault that has yet to strike, and any limit on room.
    pub fn heal(&self) {
        let mut state = self.0.lock();
        (state.fuse, state.failing_call) = (None, None);
        (state.fails_next_sync, state.capacity) = (false, usize::MAX);
    }

    /// Returns a disk for a power cut after each change since the last call, and gathers more.
    pub fn power_cuts(&self) -> Vec<Self> {
        self.0.lock().power_cuts.replace(Vec::new()).unwrap_or_default()
    }

    pub fn calls(&self) -> u64 {
        self.0.lock().calls
    }

    pub fn bytes_read(&self) -> u64 {
        self.0.lock().bytes_read
    }

    /// Fails the call of this number, counting from 1, and no other.
    pub fn fail_call(&self, number: u64) {
        self.0.lock().failing_call = Some(number);
    }

    pub fn set_capacity(&self, bytes: usize) {
        self.0.lock().capacity = bytes;
    }

    pub fn used(&self) -> usize {
        self.0.lock().used()
    }

    pub fn contents(&self) -> BTreeMap<String, Arc<Vec<u8>>> {
        let state = self.0.lock();
        state
            .names
            .iter()
            .map(|(name, inode)| (name.clone(), state.inodes[*inode].cached.clone()))
            .collect()
    }

    /// Changes a file on the medium, behind the store's back.
    pub fn damage(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let state = &mut *self.0.lock();
        let inode = &mut state.inodes[state.names[name]];
        change(Arc::make_mut(&mut inode.cached));
        inode.medium = inode.cached.clone();
        inode.dirty.clear();
    }
}

impl Disk for SimDisk {
    fn list(&self) -> io::Result<Vec<String>> {
        let mut state = self.0.lock();
        state.call().map(|()| state.names.keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let mut state = self.0.lock();
        state.call()?;
        let inode = state.inodes.len();
        state.inodes.push(Inode::default());
        state.change_names(None, Some((name, inode)));
        Ok(Arc::new(SimFile { disk: self.clone(), inode }))
    }

    fn create_new(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let is_taken = self.0.lock().names.contains_key(name);
        if is_taken { Err(io::ErrorKind::AlreadyExists.into()) } else { self.create(name) }
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let mut state = self.0.lock();
        state.call()?;
        Ok(Arc::new(SimFile { disk: self.clone(), inode: state.find(name)? }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.0.lock();
        state.call()?;
        let inode = state.find(from)?;
        state.change_names(Some(from), Some((to, inode)));
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.0.lock();
        state.call()?;
        state.find(name)?;
        state.change_names(Some(name), None);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.0.lock();
        state.call()?;
        state.synced_names = state.names.clone();
        state.unsynced_changes.clear();
        state.changed();
        Ok(())
    }

    fn free_bytes(&self) -> io::Result<u64> {
        let mut state = self.0.lock();
        state.call().map(|()| state.capacity.saturating_sub(state.used()) as u64)
    }

    fn path(&self, name: &str) -> String {
        name.to_owned()
    }
}

struct SimFile {
    disk: SimDisk,
    inode: usize,
}

impl DiskFile for SimFile {
    fn size(&self) -> io::Result<u64> {
        let mut state = self.disk.0.lock();
        state.call().map(|()| state.inodes[self.inode].cached.len() as u64)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut state = self.disk.0.lock();
        state.call()?;
        state.bytes_read += buffer.len() as u64;
        let bytes =
            state.inodes[self.inode].cached.get(offset as usize..offset as usize + buffer.len());
        buffer.copy_from_slice(bytes.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    /// A write that fails may have done some of its work.
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut state = self.disk.0.lock();
        let result = state.call();
        let done = if result.is_ok() {
            bytes.len()
        } else {
            state.rng.usize(..=bytes.len()) / SECTOR * SECTOR
        };
        let (start, end) = (offset as usize, offset as usize + done);
        let growth = end.saturating_sub(state.inodes[self.inode].cached.len());
        if growth > 0 && state.used() + growth > state.capacity {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let inode = &mut state.inodes[self.inode];
        let cached = Arc::make_mut(&mut inode.cached);
        cached.resize(cached.len() + growth, 0);
        cached[start..end].copy_from_slice(&bytes[..done]);
        inode.dirty.extend(start / SECTOR..end.div_ceil(SECTOR));
        state.changed();
        result
    }

    /// As on Linux, a sync that fails marks the data clean, and a second one then "succeeds".
    fn sync(&self) -> io::Result<()> {
        let state = &mut *self.disk.0.lock();
        let result = state.call();
        let inode = &mut state.inodes[self.inode];
        let dirty = std::mem::take(&mut inode.dirty);
        if dirty.is_empty() {
            return result;
        }
        let fails = std::mem::take(&mut state.fails_next_sync);
        let result = if fails { Err(injected()) } else { result };
        let written = dirty.into_iter().filter(|_| result.is_ok() || state.rng.bool());
        inode.write_back(written, inode.cached.len(), &state.witness);
        state.changed();
        result
    }

    fn forget_cache(&self, from: u64) -> io::Result<()> {
        let mut state = self.disk.0.lock();
        state.call()?;
        let inode = &mut state.inodes[self.inode];
        if inode.dirty.is_empty() {
            let kept = (from as usize).min(inode.cached.len()).min(inode.medium.len());
            inode.cached = match kept {
                0 => inode.medium.clone(),
                _ => [&inode.cached[..kept], &inode.medium[kept..]].concat().into(),
            };
        }
        Ok(())
    }
}
