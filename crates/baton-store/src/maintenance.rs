//! Deciding when to prepare segments, checkpoint, compact and delete.
//!
//! The journal never waits for the file system to find room: segments are prepared ahead of it.
//! The last [`RESERVED_SEGMENTS`] are used only once the store has said that it is full, so that
//! consumers can go on acknowledging, and checkpoints can free what they consumed.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use baton_model::attribute::StoreAttributes;

use crate::checkpoint::Snapshot;
use crate::compaction::choose_victims;
use crate::files::{FileId, Files};
use crate::index::{Directory, Index};
use crate::journal::{Cursor, prepare_segment};
use crate::{StoreConfig, StoreError, Upkeep};

const RESERVED_SEGMENTS: u64 = 2;
const SPARE_SEGMENTS: u64 = 4;
/// A quiet store still checkpoints this often, to give back the space of consumed messages.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);
const FULL_DISK_RETRY: Duration = Duration::from_millis(200);

enum Finished {
    Segment(Result<(), StoreError>),
    Removal(Result<(), StoreError>),
    Checkpoint(Result<Directory, StoreError>),
}

/// A checkpoint from its start until it is on disk.
struct Pending {
    snapshot: Snapshot,
    stage: Stage,
    /// How often it found the disk full.
    failures: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Running,
    Starved,
    GivenRoom,
}

pub struct Maintenance {
    store: u64,
    config: StoreConfig,
    /// Every file of ours that is not already on its way out.
    files: BTreeSet<FileId>,
    last_segment: u64,
    recyclable: Vec<FileId>,
    garbage: Vec<String>,
    /// A job that prepares or removes files is running.
    tidying: bool,
    /// When a job last failed for lack of room, unless the reserve has been passed since.
    no_room_at: Option<Duration>,
    pack: FileId,
    saved: Cursor,
    saved_at: Duration,
    unsaved_bytes: u64,
    pending: Option<Pending>,
    compaction_due: bool,
    truncates: bool,
    report: mpsc::Sender<Finished>,
    finished: mpsc::Receiver<Finished>,
}

impl Maintenance {
    /// `names` is the directory's listing; `pack` and `saved` describe the last checkpoint.
    pub fn new(
        store: u64,
        config: StoreConfig,
        names: Vec<String>,
        (pack, saved): (FileId, Cursor),
        index: &Index,
        cursor: Cursor,
    ) -> Self {
        let files: BTreeSet<FileId> = names.iter().filter_map(|name| FileId::parse(name)).collect();
        let (report, finished) = mpsc::channel();
        let mut maintenance = Self {
            store,
            config,
            last_segment: last_segment(&files),
            files,
            recyclable: Vec::new(),
            garbage: names.into_iter().filter(|name| FileId::is_temporary_name(name)).collect(),
            tidying: false,
            no_room_at: None,
            pack,
            saved,
            saved_at: Duration::ZERO,
            unsaved_bytes: (cursor.segment - saved.segment) * config.segment_bytes,
            pending: None,
            compaction_due: false,
            truncates: true,
            report,
            finished,
        };
        maintenance.retire_files(index);
        maintenance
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

    /// Whether appends must wait for a checkpoint to catch up.
    pub fn is_behind(&self, index: &Index) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.stage == Stage::Running)
            && (index.unsaved_entries() > 4 * self.config.checkpoint_entries
                || self.unsaved_bytes > 4 * self.config.checkpoint_bytes)
    }

    pub fn configure(&mut self, attributes: &StoreAttributes) {
        self.truncates = attributes.file_truncate;
    }

    pub fn disk_bytes(&self, index: &Index) -> u64 {
        let size = |file| index.directory.files.get(file).map(|usage| usage.size);
        let files = self.files.iter().chain(&self.recyclable);
        files.map(|file| size(file).unwrap_or(self.config.segment_bytes)).sum()
    }

    pub fn appended(&mut self, bytes: u64) {
        self.unsaved_bytes += bytes;
    }

    pub fn next(
        &mut self,
        index: &mut Index,
        cursor: Cursor,
        now: Duration,
    ) -> Result<Upkeep, StoreError> {
        self.collect(index, cursor, now)?;
        self.make_room_for_checkpoint(cursor);
        let tidy_at = self.tidying_due(cursor);
        if tidy_at.is_some_and(|due| due <= now) {
            return Ok(self.tidy(&index.files));
        }
        let checkpoint_at = self.checkpoint_due(index, cursor);
        if checkpoint_at.is_some_and(|due| due <= now) {
            let (snapshot, victims) = self.begin_checkpoint(index, cursor);
            let write =
                move |files: &mut Files| Finished::Checkpoint(snapshot.write(files, &victims));
            return Ok(self.job(&index.files, write));
        }
        Ok(tidy_at.into_iter().chain(checkpoint_at).min().map_or(Upkeep::Idle, Upkeep::WaitUntil))
    }

    /// Checkpoints everything on this thread.
    pub fn finish(&mut self, index: &mut Index, cursor: Cursor) -> Result<(), StoreError> {
        self.collect(index, cursor, self.saved_at)?;
        while self.pending.is_some() || self.saved.index != cursor.index {
            let (snapshot, _) = self.begin_checkpoint(index, cursor);
            match snapshot.write(&mut index.files.fork(), &BTreeSet::new()) {
                // The journal has it all; the next start only takes longer.
                Err(error) if error.is_disk_full() => break,
                written => self.install(index, written?),
            }
        }
        Ok(())
    }

    fn job(
        &self,
        files: &Files,
        work: impl FnOnce(&mut Files) -> Finished + Send + 'static,
    ) -> Upkeep {
        let (mut files, report) = (files.fork(), self.report.clone());
        // If the store is gone, nobody needs the result.
        Upkeep::Run(Box::new(move || drop(report.send(work(&mut files)))))
    }

    fn collect(
        &mut self,
        index: &mut Index,
        cursor: Cursor,
        now: Duration,
    ) -> Result<(), StoreError> {
        while let Ok(finished) = self.finished.try_recv() {
            match finished {
                Finished::Segment(Err(error)) if error.is_disk_full() => {
                    (self.tidying, self.no_room_at) = (false, Some(now));
                }
                Finished::Segment(prepared) => {
                    prepared?;
                    self.tidying = false;
                    self.last_segment += 1;
                    self.files.insert(FileId::segment(self.last_segment));
                    if self.spares(cursor) > RESERVED_SEGMENTS {
                        self.no_room_at = None;
                    }
                }
                Finished::Removal(removed) => {
                    removed?;
                    self.tidying = false;
                }
                Finished::Checkpoint(Err(error)) if error.is_disk_full() => {
                    let pending = self.pending.as_mut().expect("a checkpoint was running");
                    pending.stage = Stage::Starved;
                    pending.failures += 1;
                    (self.saved_at, self.no_room_at) = (now, Some(now));
                }
                Finished::Checkpoint(written) => {
                    self.install(index, written?);
                    self.saved_at = now;
                }
            }
        }
        Ok(())
    }

    /// Only a checkpoint can free space, so one that found none gets a spare segment's.
    fn make_room_for_checkpoint(&mut self, cursor: Cursor) {
        let spares = self.spares(cursor);
        let Some(pending) = self.pending.as_mut().filter(|p| p.stage == Stage::Starved) else {
            return;
        };
        if self.tidying {
            return;
        }
        if let Some(spent) = self.recyclable.pop() {
            self.garbage.push(spent.name());
        } else if spares > 1 {
            let spare = FileId::segment(self.last_segment);
            self.last_segment -= 1;
            self.files.remove(&spare);
            self.garbage.push(spare.name());
        } else {
            return;
        }
        pending.stage = Stage::GivenRoom;
    }

    fn tidying_due(&self, cursor: Cursor) -> Option<Duration> {
        if self.tidying {
            None
        } else if !self.garbage.is_empty() {
            Some(Duration::ZERO)
        } else if self.spares(cursor) >= SPARE_SEGMENTS || cursor.index == 0 {
            // A store that was never used takes no room.
            None
        } else if !self.recyclable.is_empty() {
            Some(Duration::ZERO)
        } else if self.pending.as_ref().is_some_and(|pending| pending.failures > 0) {
            // A new segment would take the room that the checkpoint needs.
            None
        } else {
            Some(self.no_room_at.map_or(Duration::ZERO, |failed| failed + FULL_DISK_RETRY))
        }
    }

    fn tidy(&mut self, files: &Files) -> Upkeep {
        self.tidying = true;
        if !self.garbage.is_empty() {
            let garbage = std::mem::take(&mut self.garbage);
            return self.job(files, move |files| {
                let removed = garbage.iter().try_for_each(|name| files.remove(name));
                Finished::Removal(removed.and_then(|()| files.sync()))
            });
        }
        let (store, size) = (self.store, self.config.segment_bytes);
        let (number, recycle) = (self.last_segment + 1, self.recyclable.pop());
        self.job(files, move |files| {
            Finished::Segment(prepare_segment(files, store, number, size, recycle))
        })
    }

    fn checkpoint_due(&self, index: &Index, cursor: Cursor) -> Option<Duration> {
        if let Some(pending) = &self.pending {
            return match pending.stage {
                Stage::Starved => Some(self.saved_at + FULL_DISK_RETRY),
                Stage::GivenRoom if !self.tidying => Some(Duration::ZERO),
                Stage::GivenRoom | Stage::Running => None,
            };
        }
        let changed = self.saved.index != cursor.index;
        // On a full disk, a segment of acknowledgements must be recycled as soon as it is behind us.
        if (self.is_full(cursor) && cursor.segment > self.saved.segment)
            || self.unsaved_bytes >= self.config.checkpoint_bytes
            || index.unsaved_entries() >= self.config.checkpoint_entries
        {
            Some(Duration::ZERO)
        } else if self.is_full(cursor) {
            (changed || self.compaction_due).then(|| self.saved_at + FULL_DISK_RETRY)
        } else if self.compaction_due {
            Some(Duration::ZERO)
        } else {
            changed.then(|| self.saved_at + CHECKPOINT_INTERVAL)
        }
    }

    /// Starts a checkpoint, or tries the pending one again with less to move.
    fn begin_checkpoint(
        &mut self,
        index: &mut Index,
        cursor: Cursor,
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
            };
            Pending { snapshot, stage: Stage::Running, failures: 0 }
        });
        pending.stage = Stage::Running;
        let snapshot = pending.snapshot.clone();
        let budget = match pending.failures {
            0 => 4 * self.config.segment_bytes,
            1 => self.config.segment_bytes / 4,
            _ => 0,
        };
        (snapshot, self.victims(index, budget))
    }

    fn victims(&self, index: &Index, budget: u64) -> BTreeSet<FileId> {
        let staged: BTreeSet<FileId> = index.catalog.staged_files().collect();
        let pinned = |file| file == self.pack || self.is_replayed(file) || staged.contains(&file);
        choose_victims(&index.directory, pinned, self.config.segment_bytes, budget)
    }

    /// Whether a restart would read this file as part of the journal's tail.
    fn is_replayed(&self, file: FileId) -> bool {
        !file.is_pack() && file.number() >= self.saved.segment
    }

    fn install(&mut self, index: &mut Index, directory: Directory) {
        let Pending { snapshot, .. } = self.pending.take().expect("a checkpoint was running");
        (self.pack, self.saved) = (snapshot.pack, snapshot.cursor);
        self.files.insert(self.pack);
        index.install(directory);
        self.retire_files(index);
    }

    pub fn retire_files(&mut self, index: &Index) {
        let needed = index.needed_files();
        let is_spent = |file: &FileId| !needed.contains(file) && !self.is_replayed(*file);
        let spent: Vec<FileId> = self.files.iter().copied().filter(is_spent).collect();
        // Enough to carry the journal to the next checkpoint without making new segments.
        let keep = (self.config.checkpoint_bytes / self.config.segment_bytes) as usize + 1;
        for file in spent {
            self.files.remove(&file);
            if !file.is_pack() && (self.recyclable.len() < keep || !self.truncates) {
                self.recyclable.push(file);
            } else {
                self.garbage.push(file.name());
            }
        }
        self.compaction_due = !self.victims(index, 1).is_empty();
    }
}

pub fn last_segment(files: &BTreeSet<FileId>) -> u64 {
    files.range(..FileId::pack(0)).next_back().map_or(0, |file| file.number())
}
