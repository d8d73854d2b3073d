//! When to checkpoint, and which files each checkpoint empties.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::FULL_DISK_RETRY;
use super::space::Space;
use crate::StoreConfig;
use crate::checkpoint::Snapshot;
use crate::compaction::Candidates;
use crate::files::FileId;
use crate::index::Index;
use crate::journal::Cursor;

/// A quiet store still checkpoints this often, to give back the space of consumed messages.
const INTERVAL: Duration = Duration::from_secs(5);
/// Every checkpoint lists every page, so a trickle into a deep store waits this long for each.
const TRICKLE_INTERVAL_A_PAGE: Duration = Duration::from_millis(2);
const TRICKLE_ENTRIES: usize = 1024;
/// Once a restart would have to read this many pages, the next checkpoint comes early: after a
/// rest of a few times as long as the last one took.
const REPLAY_READS: usize = 128;
const REST_FACTOR: u32 = 3;
const LEAST_REST: Duration = Duration::from_millis(200);
/// A checkpoint is cheap after this many times as much journal as it will write for a second time.
const CHEAP_FACTOR: u64 = 6;

/// A checkpoint from its start until it is on disk.
struct Pending {
    snapshot: Snapshot,
    stage: Stage,
    began_at: Duration,
    /// How often it found the disk full.
    failures: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Running,
    Starved,
    GivenRoom,
}

pub struct Saving {
    store: u64,
    config: StoreConfig,
    /// The last checkpoint.
    pack: FileId,
    saved: Cursor,
    saved_at: Duration,
    took: Duration,
    unsaved_bytes: u64,
    pending: Option<Pending>,
    /// The live bytes that compaction may move although the files are within their bound.
    allowance: u64,
    compaction_due: bool,
    /// Other replicas may still ask for the batches from this segment on.
    pub log_from: u64,
}

impl Saving {
    pub fn new(
        store: u64,
        config: StoreConfig,
        (pack, saved): (FileId, Cursor),
        cursor: Cursor,
    ) -> Self {
        Self {
            store,
            config,
            pack,
            saved,
            saved_at: Duration::ZERO,
            took: Duration::ZERO,
            unsaved_bytes: (cursor.segment - saved.segment) * config.segment_bytes,
            pending: None,
            allowance: 0,
            compaction_due: false,
            log_from: u64::MAX,
        }
    }

    pub fn appended(&mut self, bytes: u64) {
        self.unsaved_bytes += bytes;
    }

    pub fn covers(&self, cursor: Cursor) -> bool {
        self.pending.is_none() && self.saved.index == cursor.index
    }

    /// Whether a restart, or another replica, would read this file as part of the journal's tail.
    pub fn is_replayed(&self, file: FileId) -> bool {
        !file.is_pack() && file.number() >= self.saved.segment.min(self.log_from)
    }

    fn stage(&self) -> Option<Stage> {
        self.pending.as_ref().map(|pending| pending.stage)
    }

    pub fn is_behind(&self, index: &Index) -> bool {
        self.stage() == Some(Stage::Running)
            && (index.unsaved_entries() > 8 * self.config.checkpoint_entries
                || self.unsaved_bytes > 4 * self.config.checkpoint_bytes)
    }

    pub fn is_starved(&self) -> bool {
        self.stage() == Some(Stage::Starved)
    }

    /// Whether the checkpoint that is under way has found the disk full.
    pub fn lacks_room(&self) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.failures > 0)
    }

    pub fn starved(&mut self, now: Duration) {
        let pending = self.pending.as_mut().expect("a checkpoint was running");
        pending.stage = Stage::Starved;
        pending.failures += 1;
        (self.saved_at, self.allowance) = (now, 0);
    }

    pub fn given_room(&mut self) {
        self.pending.as_mut().expect("a checkpoint was starved").stage = Stage::GivenRoom;
    }

    pub fn due(&self, index: &Index, cursor: Cursor, space: &Space) -> Option<Duration> {
        match self.stage() {
            Some(Stage::Starved) => return Some(self.saved_at + FULL_DISK_RETRY),
            Some(Stage::GivenRoom) if !space.is_busy() => return Some(Duration::ZERO),
            Some(Stage::GivenRoom | Stage::Running) => return None,
            None if space.has_unfinished_files() => return None,
            None => {}
        }
        let (changed, is_full) = (self.saved.index != cursor.index, space.is_full(cursor));
        // On a full disk, a segment of acknowledgements must be recycled as soon as it is behind us.
        if (is_full && cursor.segment > self.saved.segment)
            || self.unsaved_bytes >= self.config.checkpoint_bytes
            || index.unsaved_entries() >= self.config.checkpoint_entries
            || self.is_cheap_now(index)
        {
            Some(Duration::ZERO)
        } else if is_full {
            (changed || self.compaction_due).then(|| self.saved_at + FULL_DISK_RETRY)
        } else if self.compaction_due {
            Some(Duration::ZERO)
        } else {
            changed.then(|| self.saved_at + self.interval(index))
        }
    }

    /// A checkpoint that adds little to the journal since the last comes early, to keep a restart
    /// short. Pages that have lost messages do not count: a later one would write them too.
    fn is_cheap_now(&self, index: &Index) -> bool {
        let cost = || index.repeated_bytes().min(index.directory.files[&self.pack].size);
        index.unsaved_entries() >= self.config.checkpoint_entries / 4
            && self.unsaved_bytes >= self.config.segment_bytes / 2
            && self.unsaved_bytes >= CHEAP_FACTOR * cost()
    }

    fn interval(&self, index: &Index) -> Duration {
        if index.replay_reads() >= REPLAY_READS {
            (self.took * REST_FACTOR).clamp(LEAST_REST, INTERVAL)
        } else if index.unsaved_entries() < TRICKLE_ENTRIES && !index.has_unsaved_purge() {
            INTERVAL.max(TRICKLE_INTERVAL_A_PAGE * index.directory.pages.count() as u32)
        } else {
            INTERVAL
        }
    }

    /// Starts a checkpoint, or tries the pending one again with less to move.
    pub fn begin(
        &mut self,
        index: &mut Index,
        cursor: Cursor,
        now: Duration,
    ) -> (Snapshot, BTreeSet<FileId>) {
        let pending = self.pending.get_or_insert_with(|| {
            self.unsaved_bytes = 0;
            let snapshot = Snapshot {
                store: self.store,
                pack: FileId::pack(self.pack.number() + 1),
                cursor,
                catalog: Arc::new(index.catalog.clone()),
                previous: index.directory.clone(),
                changes: index.freeze(),
                segment_bytes: self.config.segment_bytes,
            };
            Pending { snapshot, stage: Stage::Running, began_at: now, failures: 0 }
        });
        pending.stage = Stage::Running;
        let (snapshot, failures) = (pending.snapshot.clone(), pending.failures);
        let budget = match failures {
            0 => self.budget(),
            1 => self.config.segment_bytes / 4,
            _ => 0,
        };
        let candidates = self.candidates(index);
        let mut victims = candidates.over_the_bound(budget);
        if victims.is_empty() && failures == 0 {
            let moved;
            (victims, moved) = candidates.at_leisure(self.allowance);
            self.allowance -= moved;
        }
        // Otherwise two packs that are mostly manifest would take turns at being emptied for ever.
        let is_sparse = |pack| index.directory.files[pack].is_sparse(self.config.segment_bytes);
        if !victims.is_empty() && failures == 0 && is_sparse(&self.pack) {
            victims.insert(self.pack);
        }
        (snapshot, victims)
    }

    /// About the most that one checkpoint moves.
    fn budget(&self) -> u64 {
        4 * self.config.segment_bytes
    }

    fn candidates(&self, index: &Index) -> Candidates {
        let staged: BTreeSet<FileId> = index.catalog.staged_files().collect();
        let pinned = |file| file == self.pack || self.is_replayed(file) || staged.contains(&file);
        Candidates::new(&index.directory, pinned, self.config.segment_bytes)
    }

    /// The pending checkpoint is on disk, in the pack that this returns.
    pub fn installed(&mut self, now: Duration) -> FileId {
        let Pending { snapshot, began_at, .. } =
            self.pending.take().expect("a checkpoint was running");
        (self.pack, self.saved) = (snapshot.pack, snapshot.cursor);
        (self.saved_at, self.took) = (now, now.saturating_sub(began_at));
        self.pack
    }

    pub fn allow_compaction(&mut self, bytes: u64, index: &Index) {
        self.allowance = self.allowance.saturating_add(bytes).min(self.budget());
        self.review_compaction(index);
    }

    pub fn review_compaction(&mut self, index: &Index) {
        let candidates = self.candidates(index);
        self.compaction_due = !candidates.over_the_bound(1).is_empty()
            || !candidates.at_leisure(self.allowance).0.is_empty();
    }
}
