//! The store on files: opening it, and the state that ties journal, index and upkeep together.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use baton_model::load::{Load, Loaded, Recovered};
use baton_model::record::Record;

use crate::checkpoint::Snapshot;
use crate::files::{FileId, Files};
use crate::format::BLOCK;
use crate::format::manifest::Manifest;
use crate::index::Index;
use crate::journal::{self, Cursor, TornTail, Writer};
use crate::maintenance::{Maintenance, last_segment};
use crate::{Disk, Store, StoreConfig, StoreError, Upkeep};

/// A new store's first segment is small, so that it starts at once.
const FIRST_SEGMENT_BYTES: u64 = 1 << 20;

pub struct FileStore {
    index: Index,
    journal: Writer,
    maintenance: Maintenance,
    failed: bool,
}

/// A store that has been recovered or created, and what it holds.
pub struct Opened {
    pub store: FileStore,
    pub recovered: Recovered,
    pub torn_tail: Option<TornTail>,
}

impl FileStore {
    /// Recovers the store in `disk`, or creates one with the random identity `new_id`.
    /// An existing store is only read, so a failed open changes nothing.
    pub fn open(
        disk: Arc<dyn Disk>,
        config: StoreConfig,
        new_id: u64,
    ) -> Result<Opened, StoreError> {
        let mut files = Files::new(disk);
        // The last process may have died between a rename and its sync.
        files.sync()?;
        let mut names = files.list()?;
        if !names.iter().filter_map(|name| FileId::parse(name)).any(FileId::is_pack) {
            create(&mut files, &names, config, new_id)?;
            names = files.list()?;
        }
        let present: BTreeSet<FileId> = names.iter().filter_map(|n| FileId::parse(n)).collect();
        let pack = *present.last().expect("packs sort last, and there is one");
        let (id, Manifest { cursor: saved, catalog, directory }) =
            Manifest::read(&mut files, pack)?;

        let last = last_segment(&present).max(saved.segment);
        let tail = (saved.segment..=last).map(FileId::segment);
        if let Some(lost) =
            directory.files.keys().copied().chain(tail).find(|f| !present.contains(f))
        {
            return Err(files.missing(&lost.name()));
        }

        let mut index = Index::new(catalog, directory, files);
        let (cursor, torn_tail) = journal::replay(&mut index, id, saved, last)?;
        let recovered = index.outline()?;
        let journal = Writer::open(&index.files, id, cursor)?;
        let maintenance = Maintenance::new(id, config, names, (pack, saved), &index, cursor);
        let store = Self { index, journal, maintenance, failed: false };
        Ok(Opened { store, recovered, torn_tail })
    }

    fn unless_failed<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        if self.failed {
            return Err(StoreError::Stopped);
        }
        work(self).inspect_err(|_| self.failed = true)
    }

    fn append_batch(&mut self, records: &[Record]) -> Result<usize, StoreError> {
        if records.is_empty() || self.maintenance.is_behind(&self.index) {
            return Ok(0);
        }
        loop {
            let start = self.journal.cursor.offset;
            let count = self.journal.append(records, &mut self.index)?;
            self.maintenance.appended(self.journal.cursor.offset - start);
            if count > 0 || !self.maintenance.may_roll(self.journal.cursor) {
                return Ok(count);
            }
            self.journal.roll(&self.index.files)?;
        }
    }
}

/// Makes the first segment, then the empty checkpoint that completes the store.
fn create(
    files: &mut Files,
    names: &[String],
    config: StoreConfig,
    id: u64,
) -> Result<(), StoreError> {
    // A crash may have left an unused first segment. Anything more has lost its checkpoint.
    for segment in names.iter().filter_map(|name| FileId::parse(name)) {
        let first_batch = files.open(segment)?.read(BLOCK as u64, BLOCK)?;
        if segment.number() != 1 || first_batch.iter().any(|byte| *byte != 0) {
            return Err(files.missing("*.pack"));
        }
    }
    journal::prepare_segment(files, id, 1, config.segment_bytes.min(FIRST_SEGMENT_BYTES), None)?;
    let snapshot = Snapshot {
        store: id,
        pack: FileId::pack(1),
        cursor: Cursor::START,
        catalog: Arc::default(),
        previous: Arc::default(),
        changes: Arc::default(),
    };
    snapshot.write(files, &BTreeSet::new()).map(drop)
}

impl Store for FileStore {
    fn append(&mut self, records: &[Record]) -> Result<usize, StoreError> {
        self.unless_failed(|store| store.append_batch(records))
    }

    fn load(&mut self, load: Load) -> Result<Loaded, StoreError> {
        self.unless_failed(|store| store.index.load(load))
    }

    fn upkeep(&mut self, now: Duration) -> Result<Upkeep, StoreError> {
        self.unless_failed(|store| {
            store.maintenance.next(&mut store.index, store.journal.cursor, now)
        })
    }

    fn is_full(&self) -> bool {
        self.maintenance.is_full(self.journal.cursor)
    }

    fn close(&mut self) -> Result<(), StoreError> {
        self.unless_failed(|store| store.maintenance.finish(&mut store.index, store.journal.cursor))
    }
}
