//! What the records add up to: queues, and where each of their messages lies.
//!
//! The pages are in three layers: those of the last checkpoint, on disk; the changes that a
//! running checkpoint is writing; and the changes since. Applying a record touches only the last,
//! so a message that comes and goes between two checkpoints never reaches a page on disk.

mod apply;
mod catalog;
mod delta;
mod hold;
mod outline;
mod pages;
mod read;
pub mod seen;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Weak};

use baton_model::keys::GroupKey;
use baton_model::load::PageSummary;
use baton_model::message::NEVER;
use baton_model::position::LANES;
use baton_model::record::{BodyId, Definition, Halt, Progress, QueueId, Record, Removed};
use baton_model::xa::{StoredBranch, Xid};
use baton_model::{MessageInfo, PageId, Timestamp};
use smallvec::SmallVec;

pub use delta::Delta;
pub use hold::Held;
pub use outline::Summaries;
pub use pages::Pages;

use crate::files::{Extent, FileId, Files};
use crate::format::page::Skimmed;

pub type PageKey = (QueueId, PageId);
pub type Chunks = SmallVec<[Extent; 1]>;

/// A message in a page.
#[derive(Clone, Debug)]
pub struct Entry {
    pub slot: u16,
    pub info: MessageInfo,
    pub chunks: Chunks,
}

/// The state that is small enough to keep whole in memory.
#[derive(Clone, Default)]
pub struct Catalog {
    pub epoch: u64,
    /// Boxed, so that the tree stays in the processor's cache: every put looks here.
    pub queues: BTreeMap<QueueId, Box<QueueState>>,
    pub staged: BTreeMap<BodyId, Chunks>,
    pub sessions: BTreeMap<u128, Progress>,
    pub forgotten_age: Option<u64>,
    /// The staged bodies that outlast an epoch.
    pub kept: BTreeSet<BodyId>,
    /// A [`Record::Prepare`] that is not yet settled, and the number of the last that committed.
    pub prepared: Option<Arc<Record>>,
    pub settled: u64,
    pub decided: BTreeMap<QueueId, u64>,
    pub branches: BTreeMap<Xid, Arc<StoredBranch>>,
    /// Counts every put, so that replicas can tell how many messages apart they are.
    pub puts: u64,
}

#[derive(Clone, Default)]
pub struct QueueState {
    /// Only `$sys.meta` has definitions, and not of temporary queues.
    pub definition: Option<Arc<Definition>>,
    pub removed: Removed,
    pub next_sequence: [u64; LANES],
    pub marks: [u64; LANES],
    pub halts: BTreeMap<GroupKey, Halt>,
}

/// A checkpoint's pages, and the files that they need.
#[derive(Clone, Default)]
pub struct Directory {
    pub pages: Pages,
    pub files: BTreeMap<FileId, FileUsage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageRef {
    /// The earlier entries, if the last ones were written without them.
    pub base: Option<Extent>,
    pub extent: Extent,
    pub messages: u16,
    pub last_slot: u16,
    pub bytes: u64,
    pub first_due: Timestamp,
    /// The lowest and highest numbers of the segments that hold its messages, and likewise of the
    /// packs, so that compaction need not read every page to empty a file.
    pub segments: (u64, u64),
    pub packs: (u64, u64),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct FileUsage {
    pub size: u64,
    /// The bytes of pages and queued messages in it.
    pub live: u64,
    /// At most this many of those count a shared body again.
    pub repeats: u64,
}

pub struct Index {
    pub catalog: Catalog,
    pub directory: Arc<Directory>,
    frozen: Option<Arc<Delta>>,
    active: Delta,
    pub files: Files,
    /// The pages read last: streaming a large message looks it up once per chunk.
    recent: VecDeque<Arc<Skimmed>>,
    /// The files that each export needs, for as long as it lasts.
    holds: Vec<Weak<BTreeSet<FileId>>>,
}

impl Catalog {
    pub fn staged_files(&self) -> impl Iterator<Item = FileId> {
        self.staged.values().flatten().map(|extent| extent.file)
    }
}

impl Directory {
    pub fn live(&self) -> u64 {
        self.files.values().map(|usage| usage.live).sum()
    }
}

impl PageRef {
    pub fn new(extent: Extent, summary: PageSummary, entries: &[Entry]) -> Self {
        let numbers = |packs: bool| {
            let files = entries.iter().flat_map(|entry| &entry.chunks).map(|chunk| chunk.file);
            files.filter(|file| file.is_pack() == packs).fold((u64::MAX, 0), |(low, high), file| {
                (low.min(file.number()), high.max(file.number()))
            })
        };
        let PageSummary { messages, bytes, first_due, .. } = summary;
        let last_slot = entries.last().map_or(0, |entry| entry.slot);
        let (segments, packs) = (numbers(false), numbers(true));
        Self { base: None, extent, messages, last_slot, bytes, first_due, segments, packs }
    }

    /// The page that has the entries of `earlier` before those of this one.
    pub fn behind(self, earlier: &Self, base: Option<Extent>) -> Self {
        let span = |a: (u64, u64), b: (u64, u64)| (a.0.min(b.0), a.1.max(b.1));
        Self {
            base,
            extent: self.extent,
            messages: self.messages + earlier.messages,
            last_slot: self.last_slot.max(earlier.last_slot),
            bytes: self.bytes + earlier.bytes,
            first_due: self.first_due.min(earlier.first_due),
            segments: span(self.segments, earlier.segments),
            packs: span(self.packs, earlier.packs),
        }
    }

    /// Each is encoded as a page, and the first has the earlier entries.
    pub fn parts(self) -> impl Iterator<Item = Extent> {
        self.base.into_iter().chain([self.extent])
    }

    pub fn summary(&self, id: PageId) -> PageSummary {
        PageSummary { id, messages: self.messages, bytes: self.bytes, first_due: self.first_due }
    }

    pub fn may_need(&self, file: FileId) -> bool {
        let (low, high) = if file.is_pack() { self.packs } else { self.segments };
        self.parts().any(|part| part.file == file) || (low..=high).contains(&file.number())
    }
}

pub fn summarize(id: PageId, entries: &[Entry]) -> PageSummary {
    PageSummary {
        id,
        messages: entries.len() as u16,
        bytes: entries.iter().map(|entry| u64::from(entry.info.size)).sum(),
        first_due: entries.iter().map(|entry| entry.info.due_at()).min().unwrap_or(NEVER),
    }
}

impl Index {
    pub fn new(catalog: Catalog, directory: Directory, files: Files) -> Self {
        let (directory, active) = (Arc::new(directory), Delta::default());
        let (recent, holds) = Default::default();
        Self { catalog, directory, frozen: None, active, files, recent, holds }
    }

    /// How many entries wait in memory for the next checkpoint.
    pub fn unsaved_entries(&self) -> usize {
        self.active.weight()
    }

    /// About how many pages a restart would have to read for them.
    pub fn replay_reads(&self) -> usize {
        self.active.reads
    }

    /// About how much of a checkpoint the next would write again: the list of pages, and the pages
    /// that are being filled.
    pub fn repeated_bytes(&self) -> u64 {
        const HALF_A_PAGE: usize = 12 << 10;
        (self.directory.pages.rows().len() + HALF_A_PAGE * self.active.growing_pages()) as u64
    }

    pub fn has_unsaved_purge(&self) -> bool {
        self.active.clears_any()
    }

    /// Sets the changes so far aside for a checkpoint.
    pub fn freeze(&mut self) -> Arc<Delta> {
        assert!(self.frozen.is_none(), "one checkpoint at a time");
        self.frozen.insert(Arc::new(std::mem::take(&mut self.active))).clone()
    }

    /// Replaces the frozen changes with the checkpoint that contains them.
    pub fn install(&mut self, directory: Directory) {
        self.directory = Arc::new(directory);
        self.frozen = None;
        self.files.close_all();
    }

    /// The files that hold anything still readable. The checkpoint's list is not enough: a
    /// message that changed queue since may point into a file that the checkpoint emptied.
    pub fn needed_files(&self) -> BTreeSet<FileId> {
        let mut needed: BTreeSet<FileId> = self.directory.files.keys().copied().collect();
        needed.extend(self.catalog.staged_files());
        self.deltas().for_each(|delta| needed.extend(delta.files()));
        self.holds.iter().filter_map(Weak::upgrade).for_each(|held| needed.extend(&*held));
        needed
    }

    /// Oldest first.
    fn deltas(&self) -> impl DoubleEndedIterator<Item = &Delta> {
        self.frozen.as_deref().into_iter().chain([&self.active])
    }
}
