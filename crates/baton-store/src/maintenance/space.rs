//! The room that a store takes: preparing segments, keeping spent ones for reuse, deleting files.
//!
//! The journal never waits for the file system to find room: segments are prepared ahead of it.
//! The last [`RESERVED_SEGMENTS`] are used only once the store has said that it is full, so that
//! consumers can go on acknowledging, and checkpoints can free what they consumed.

use std::collections::BTreeMap;
use std::time::Duration;

use baton_model::attribute::StoreAttributes;

use super::FULL_DISK_RETRY;
use crate::files::{FileId, Files};
use crate::index::Index;
use crate::journal::{Cursor, prepare_segment, prepare_stock};
use crate::{StoreConfig, StoreError};

const RESERVED_SEGMENTS: u64 = 2;
const SPARE_SEGMENTS: u64 = 4;
/// A journal that stays this long in one segment is in no hurry for more.
const IDLE: Duration = Duration::from_secs(10);
/// A purge frees thousands of files, and the journal may need a segment meanwhile.
const REMOVALS_AT_ONCE: usize = 16;
const STOCK_SUFFIX: &str = ".stock";

/// A file that holds nothing of use.
pub struct Unused {
    name: String,
    size: u64,
}

/// One runs at a time.
pub enum Chore {
    Remove(Vec<Unused>),
    Segment { store: u64, number: u64, size: u64, reused: Option<Unused> },
    Stock { store: u64, new: Unused },
}

pub struct Space {
    store: u64,
    config: StoreConfig,
    minimum: u64,
    truncates: bool,
    /// The segments and packs that are in use or ready for it, with their sizes.
    files: BTreeMap<FileId, u64>,
    last_segment: u64,
    /// Spent segments, and files made to reach the minimum. Segments are made out of them.
    stock: Vec<Unused>,
    last_stock: u64,
    garbage: Vec<Unused>,
    /// How much of the garbage is files that the last process left unfinished.
    unfinished: usize,
    /// The size of every file, and of the segments and the stock alone.
    bytes: u64,
    claimed: u64,
    is_busy: bool,
    /// When a job last failed for lack of room, unless the reserve has been passed since.
    no_room_at: Option<Duration>,
    /// Likewise for stock, for lack of which the store is not full.
    no_stock_at: Option<Duration>,
    /// The journal's segment, and when it was first seen there.
    entered: (u64, Duration),
    /// Until the first checkpoint the minimum may not be known yet, so no stock goes in haste.
    has_checkpointed: bool,
}

fn stock_name(number: u64) -> String {
    format!("{number:012}{STOCK_SUFFIX}")
}

fn stock_number(name: &str) -> Option<u64> {
    name.strip_suffix(STOCK_SUFFIX)?.parse().ok().filter(|number| stock_name(*number) == name)
}

/// Whether this is a file that only claims room for `file_minimum`.
pub fn is_stock_name(name: &str) -> bool {
    stock_number(name).is_some()
}

impl Chore {
    pub fn run(&self, files: &Files) -> Result<(), StoreError> {
        match self {
            Self::Remove(garbage) => {
                garbage.iter().try_for_each(|file| files.remove(&file.name))?;
                files.sync()
            }
            Self::Segment { store, number, size, reused } => {
                let reused = reused.as_ref().map(|file| &*file.name);
                prepare_segment(files, *store, *number, *size, reused)
            }
            Self::Stock { store, new } => prepare_stock(files, *store, &new.name, new.size),
        }
    }
}

impl Space {
    pub fn new(
        store: u64,
        config: StoreConfig,
        names: Vec<String>,
        index: &Index,
    ) -> Result<Self, StoreError> {
        let mut space = Self {
            store,
            config,
            minimum: 0,
            truncates: true,
            files: BTreeMap::new(),
            last_segment: 0,
            stock: Vec::new(),
            last_stock: 0,
            garbage: Vec::new(),
            unfinished: 0,
            bytes: 0,
            claimed: 0,
            is_busy: false,
            no_room_at: None,
            no_stock_at: None,
            entered: (0, Duration::ZERO),
            has_checkpointed: false,
        };
        let mut numbered = Vec::with_capacity(names.len());
        for name in names {
            let measure = || index.files.open_named(&name)?.size();
            if let Some(id) = FileId::parse(&name) {
                numbered.push(id);
            } else if let Some(number) = stock_number(&name) {
                space.last_stock = space.last_stock.max(number);
                space.add_stock(Unused { size: measure()?, name });
            } else if FileId::is_temporary_name(&name) {
                let size = measure()?;
                space.bytes += size;
                space.unfinished += 1;
                space.garbage.push(Unused { name, size });
            }
        }
        // A deep store has thousands, which in order are matched and entered in one pass.
        numbered.sort_unstable();
        let mut needed = index.directory.files.iter().peekable();
        let sized = numbered.into_iter().map(|id| {
            while needed.next_if(|(other, _)| **other < id).is_some() {}
            let size = match needed.next_if(|(other, _)| **other == id) {
                Some((_, usage)) => usage.size,
                None => index.files.open(id)?.size()?,
            };
            space.count(id, size);
            Ok((id, size))
        });
        space.files = sized.collect::<Result<_, StoreError>>()?;
        Ok(space)
    }

    pub fn configure(&mut self, attributes: &StoreAttributes) {
        (self.minimum, self.truncates) = (attributes.file_minimum, attributes.file_truncate);
    }

    /// Exact, but for what a running job has written or removed so far.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Whether the name of a new pack might yet be removed as a leftover.
    pub fn has_unfinished_files(&self) -> bool {
        self.unfinished > 0
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    fn spares(&self, cursor: Cursor) -> u64 {
        self.last_segment - cursor.segment
    }

    pub fn is_full(&self, cursor: Cursor) -> bool {
        self.no_room_at.is_some() && self.spares(cursor) <= RESERVED_SEGMENTS
    }

    pub fn may_roll(&self, cursor: Cursor) -> bool {
        self.spares(cursor) > if self.is_full(cursor) { 0 } else { RESERVED_SEGMENTS }
    }

    pub fn found_no_room(&mut self, now: Duration) {
        self.no_room_at = Some(now);
    }

    /// A record larger than a whole segment makes that segment grow.
    pub fn written_up_to(&mut self, cursor: Cursor) {
        let size = self.files.get_mut(&FileId::segment(cursor.segment)).expect("it was prepared");
        let growth = cursor.offset.saturating_sub(*size);
        *size += growth;
        self.bytes += growth;
        self.claimed += growth;
    }

    pub fn add_pack(&mut self, pack: FileId, size: u64) {
        self.has_checkpointed = true;
        self.add(pack, size);
    }

    fn add(&mut self, id: FileId, size: u64) {
        self.files.insert(id, size);
        self.count(id, size);
    }

    fn count(&mut self, id: FileId, size: u64) {
        self.bytes += size;
        if !id.is_pack() {
            self.claimed += size;
            self.last_segment = self.last_segment.max(id.number());
        }
    }

    fn add_stock(&mut self, file: Unused) {
        self.bytes += file.size;
        self.claimed += file.size;
        self.stock.push(file);
    }

    fn give_back(&mut self, segment: Unused) {
        self.claimed -= segment.size;
        self.garbage.push(segment);
    }

    pub fn retire(&mut self, is_spent: impl Fn(FileId) -> bool) {
        for (id, size) in self.files.extract_if(.., |id, _| is_spent(*id)) {
            let heap = if id.is_pack() { &mut self.garbage } else { &mut self.stock };
            heap.push(Unused { name: id.name(), size });
        }
    }

    /// Only a checkpoint can free space, so one that found none gets a segment's, whatever the
    /// minimum. Says whether there was one to give.
    pub fn give_way(&mut self, cursor: Cursor) -> bool {
        if self.is_busy {
            return false;
        }
        if let Some(spent) = self.stock.pop() {
            self.give_back(spent);
        } else if self.spares(cursor) > 1 {
            let spare = FileId::segment(self.last_segment);
            self.last_segment -= 1;
            let size = self.files.remove(&spare).expect("it was prepared");
            self.give_back(Unused { name: spare.name(), size });
        } else {
            return false;
        }
        true
    }

    /// Whether the last of the stock may be given back.
    fn has_surplus(&self) -> bool {
        let leaves_minimum = |file: &Unused| self.claimed - file.size >= self.minimum;
        self.truncates && self.stock.last().is_some_and(leaves_minimum)
    }

    /// Gives back surplus stock, and says when more of it will go.
    fn trim_stock(&mut self, cursor: Cursor, now: Duration) -> Option<Duration> {
        if self.entered.0 != cursor.segment {
            self.entered = (cursor.segment, now);
        }
        let idle_at = self.entered.1 + IDLE;
        let keep = match (now >= idle_at, self.has_checkpointed) {
            (true, _) => SPARE_SEGMENTS.saturating_sub(self.spares(cursor)) as usize,
            // Enough to carry the journal to the next checkpoint without making new segments.
            (false, true) => {
                (self.config.checkpoint_bytes / self.config.segment_bytes) as usize + 1
            }
            (false, false) => usize::MAX,
        };
        while self.stock.len() > keep && self.has_surplus() {
            let spent = self.stock.pop().expect("there is a surplus");
            self.give_back(spent);
        }
        (now < idle_at && self.has_surplus()).then_some(idle_at)
    }

    /// The chore that is due, or else when one will be. Unless the store `may_grow`, it makes no
    /// new file, which would take the room that a checkpoint needs.
    pub fn next_chore(
        &mut self,
        cursor: Cursor,
        may_grow: bool,
        now: Duration,
    ) -> Result<Chore, Option<Duration>> {
        let idle_at = self.trim_stock(cursor, now);
        if self.is_busy {
            return Err(None);
        }
        // A store that was never used takes no room.
        let lacks_spare = self.spares(cursor) < SPARE_SEGMENTS && cursor.index > 0;
        let can_reuse = lacks_spare && !self.stock.is_empty();
        let (store, size) = (self.store, self.config.segment_bytes);
        let number = self.last_segment + 1;
        let failed_at = if lacks_spare { self.no_room_at } else { self.no_stock_at };
        let grow_at = failed_at.map_or(now, |failed| failed + FULL_DISK_RETRY);

        // A spare that gave way must be gone before its name is used again.
        let chore = if can_reuse && (may_grow || self.garbage.is_empty()) {
            Chore::Segment { store, number, size, reused: self.stock.pop() }
        } else if !self.garbage.is_empty() {
            let rest = self.garbage.len().saturating_sub(REMOVALS_AT_ONCE);
            Chore::Remove(self.garbage.split_off(rest))
        } else if !may_grow || !(lacks_spare || self.claimed < self.minimum) {
            return Err(idle_at);
        } else if grow_at > now {
            return Err(Some(grow_at));
        } else if lacks_spare {
            Chore::Segment { store, number, size, reused: None }
        } else {
            self.last_stock += 1;
            Chore::Stock { store, new: Unused { name: stock_name(self.last_stock), size } }
        };
        self.is_busy = true;
        Ok(chore)
    }

    pub fn finished(
        &mut self,
        chore: Chore,
        outcome: Result<(), StoreError>,
        cursor: Cursor,
        now: Duration,
    ) -> Result<(), StoreError> {
        self.is_busy = false;
        // It has become a segment, or was removed for lack of room.
        let reused_bytes = match &chore {
            Chore::Segment { reused: Some(file), .. } => file.size,
            _ => 0,
        };
        self.bytes -= reused_bytes;
        self.claimed -= reused_bytes;
        match (chore, outcome) {
            (Chore::Segment { .. }, Err(error)) if error.is_disk_full() => {
                self.no_room_at = Some(now);
            }
            (Chore::Stock { .. }, Err(error)) if error.is_disk_full() => {
                self.no_stock_at = Some(now);
            }
            (_, Err(error)) => return Err(error),
            (Chore::Remove(garbage), Ok(())) => {
                self.bytes -= garbage.iter().map(|file| file.size).sum::<u64>();
                self.unfinished -=
                    garbage.iter().filter(|file| FileId::is_temporary_name(&file.name)).count();
            }
            (Chore::Stock { new, .. }, Ok(())) => self.add_stock(new),
            (Chore::Segment { number, size, .. }, Ok(())) => {
                self.add(FileId::segment(number), size.max(reused_bytes));
                if self.spares(cursor) > RESERVED_SEGMENTS {
                    self.no_room_at = None;
                }
            }
        }
        Ok(())
    }
}
