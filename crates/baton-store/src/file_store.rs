//! The store on files: opening it, and the state that ties journal, index and upkeep together.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use baton_model::attribute::StoreAttributes;
use baton_model::load::{Load, Loaded};
use baton_model::record::Record;

use crate::checkpoint::Snapshot;
use crate::encryption::copies::Copies;
use crate::encryption::{Keychain, Keyring, Protection, copies};
use crate::export::IndexExport;
use crate::files::{FileId, Files};
use crate::format::BLOCK;
use crate::format::batch::is_blank;
use crate::format::header::FileHeader;
use crate::format::manifest::Manifest;
use crate::index::{Index, Summaries};
use crate::journal::{self, Cursor, End, OnBatch, Writer};
use crate::maintenance::{Maintenance, is_stock_name, last_segment};
use crate::shared::{View, generation_of};
use crate::{Disk, Export, Opened, Opening, Store, StoreConfig, StoreError, TornTail, Upkeep};

/// A new store's first segment is small, so that it starts at once.
const FIRST_SEGMENT_BYTES: u64 = 1 << 20;
/// A named store may never be used at all.
const NAMED_FIRST_SEGMENT_BYTES: u64 = 64 << 10;
/// How soon an idle store notices that an export has let go of its files.
const HOLD_POLL: Duration = Duration::from_secs(1);
/// Fewer pages than this are summed up in less time than a thread takes to start.
const SUMMARIES_WORTH_A_THREAD: usize = 2048;

pub struct FileStore {
    pub(crate) id: u64,
    pub(crate) index: Index,
    pub(crate) journal: Writer,
    pub(crate) maintenance: Maintenance,
    /// Present if it is encrypted.
    pub(crate) keychain: Option<Keychain>,
    failed: bool,
}

/// A store whose journal has been read to its end.
pub(crate) struct Recovery {
    pub store: FileStore,
    /// The last checkpoint's place in the journal, and its pages.
    pub saved: Cursor,
    pub summaries: Summaries,
    pub torn_tail: Option<TornTail>,
}

impl FileStore {
    /// Recovers or creates the store in `disk`, which is encrypted if and only if `keys` are given.
    /// An existing store is only read, so a failed open changes nothing.
    pub fn open(
        disk: Arc<dyn Disk>,
        config: StoreConfig,
        opening: Opening,
        keys: Option<&Keyring>,
    ) -> Result<Opened, StoreError> {
        let Recovery { mut store, summaries, torn_tail, .. } =
            Self::recover(disk, config, opening, keys, &mut journal::apply)?;
        let recovered = store.index.outline_from(summaries)?;
        Ok(Opened { store: Box::new(store), recovered, torn_tail })
    }

    /// Of the store in `disk`, which may be in use. `None` if there is none.
    pub fn protection(disk: Arc<dyn Disk>) -> Result<Option<Protection>, StoreError> {
        let listing = Files::new(disk.clone()).list()?;
        let files = Files::new(Arc::new(View::open(disk, &listing, None)?));
        let names = files.list()?;
        let pack = names.iter().filter_map(|name| FileId::parse(name)).max();
        let Some(pack) = pack.filter(|file| file.is_pack()) else { return Ok(None) };
        let Copies { best, older_key, .. } = copies::read(&files, &names)?.or_damage()?;
        let key = match best {
            Some(wrapped) => Some(wrapped.key),
            None => require_plain(&files, pack).map(|()| None)?,
        };
        Ok(Some(Protection { place: files.directory(), key, older_key }))
    }

    /// Gives `on_batch` the batches after the checkpoint.
    pub(crate) fn recover(
        disk: Arc<dyn Disk>,
        config: StoreConfig,
        opening: Opening,
        keys: Option<&Keyring>,
        on_batch: OnBatch<'_>,
    ) -> Result<Recovery, StoreError> {
        let mut files = Files::new(disk);
        // The last process may have died between a rename and its sync.
        files.sync()?;
        let mut names = files.list()?;
        if names.iter().any(|name| generation_of(name).is_some()) {
            return Err(StoreError::Shared { path: files.directory() });
        }
        let exists = names.iter().filter_map(|name| FileId::parse(name)).any(FileId::is_pack);
        let new = match opening {
            Opening::Existing { .. } if !exists => return Err(files.missing("*.pack")),
            Opening::Any { new_id } if !exists => Some((new_id, FIRST_SEGMENT_BYTES)),
            Opening::New { id } => Some((id, NAMED_FIRST_SEGMENT_BYTES)),
            _ => None,
        };
        if let Some((id, size)) = new {
            if !is_unused(&files, &names)? {
                return Err(if exists { files.occupied() } else { files.missing("*.pack") });
            }
            create(files.fork(), id, size.min(config.segment_bytes), keys)?;
            names = files.list()?;
        }
        let present: BTreeSet<FileId> = names.iter().filter_map(|n| FileId::parse(n)).collect();
        let pack = *present.last().expect("packs sort last, and there is one");
        let copies = copies::read(&files, &names)?.or_damage()?;
        let keychain = copies.best.map(|it| it.open(keys, &files.directory())).transpose()?;
        if keychain.is_none() && keys.is_some() {
            require_plain(&files, pack)?;
            return Err(StoreError::NotEncrypted { path: files.directory() });
        }
        files.cipher = keychain.as_ref().map(Keychain::cipher);
        let (replayed, spare) = files.overlap(
            |files| replay(files, &present, pack, opening, on_batch),
            |files| {
                // Each mostly waits for the disk, and in turn they would outlast the replay.
                let (formats, spare) = files.overlap(
                    |files| FileHeader::refuse_newer(&files, &present),
                    |files| journal::first_spare(&files, pack, last_segment(&present)),
                );
                formats.and(spare)
            },
        );
        // A newer format explains whatever else went wrong.
        let (spare, Replayed { id, mut index, saved, summaries, end }) = (spare?, replayed?);
        let (cursor, torn_tail) = end.confirm(&index.files, last_segment(&present), spare)?;
        if let Opening::Existing { decided, .. } = opening {
            if !index.catalog.is_in_step(decided) {
                let found = index.catalog.settled;
                if let Some(TornTail { path, offset, .. }) = torn_tail.filter(|_| found < decided) {
                    let what = "the last batch is unreadable, but $sys.meta says that it committed";
                    return Err(StoreError::Damaged { path, offset, what: what.to_owned() });
                }
                let path = index.files.directory();
                return Err(StoreError::OutOfStep { path, found, expected: decided });
            }
            index.settle(decided)?;
        }
        let journal = Writer::open(&index.files, id, cursor)?;
        let maintenance = Maintenance::new(id, config, names, (pack, saved), &index, cursor)?;
        let store = Self { id, index, journal, maintenance, keychain, failed: false };
        Ok(Recovery { store, saved, summaries, torn_tail })
    }

    /// The index has the batches up to `applied`.
    pub(crate) fn upkeep_at(
        &mut self,
        applied: Cursor,
        now: Duration,
    ) -> Result<Upkeep, StoreError> {
        if self.index.forget_ended_holds() {
            self.maintenance.retire_files(&self.index);
        }
        let next = self.maintenance.next(&mut self.index, (applied, self.journal.cursor), now)?;
        if self.maintenance.has_saved(self.journal.cursor) {
            self.journal.rest();
        }
        Ok(match next {
            Upkeep::Idle if self.index.is_held() => Upkeep::WaitUntil(now + HOLD_POLL),
            Upkeep::WaitUntil(at) if self.index.is_held() => {
                Upkeep::WaitUntil(at.min(now + HOLD_POLL))
            }
            next => next,
        })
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

    fn replace_keychain(&mut self, keys: &Keyring) -> Result<(), StoreError> {
        let Some(old) = &self.keychain else { return Ok(()) };
        let Some(new) = old.rotated(keys)? else { return self.mend_keychain() };
        copies::write(&self.index.files, &new.wrapped)?;
        // Jobs and exports that are under way read nothing that the new data key will seal.
        self.index.files.cipher = Some(new.cipher());
        self.keychain = Some(new);
        Ok(())
    }

    /// Writes the keychain again unless both copies have it. After a stop it could be too late.
    pub(crate) fn mend_keychain(&self) -> Result<(), StoreError> {
        let (Some(Keychain { wrapped, .. }), files) = (&self.keychain, &self.index.files) else {
            return Ok(());
        };
        let found = copies::read(files, &copies::NAMES.map(String::from))?;
        if found.agree && found.best.as_ref() == Some(wrapped) {
            return Ok(());
        }
        found
            .damage
            .iter()
            .for_each(|it| tracing::warn!(name: "BTN0224", "writing the keychain again: {it}"));
        copies::write(files, wrapped)
    }

    fn append_batch(
        &mut self,
        records: &[Record],
        confirm: &mut dyn FnMut(usize),
    ) -> Result<usize, StoreError> {
        if records.is_empty() || self.maintenance.is_behind(&self.index) {
            return Ok(0);
        }
        loop {
            let start = self.journal.cursor.offset;
            let count = self.journal.append(records, &mut self.index, confirm)?;
            self.maintenance.appended(self.journal.cursor.offset - start, self.journal.cursor);
            if count > 0 || !self.maintenance.may_roll(self.journal.cursor) {
                return Ok(count);
            }
            self.journal.roll(&self.index.files)?;
        }
    }
}

struct Replayed {
    id: u64,
    index: Index,
    saved: Cursor,
    summaries: Summaries,
    end: End,
}

/// Reads the checkpoint in `pack`, and applies the journal after it.
fn replay(
    files: Files,
    present: &BTreeSet<FileId>,
    pack: FileId,
    opening: Opening,
    on_batch: OnBatch<'_>,
) -> Result<Replayed, StoreError> {
    let (id, Manifest { cursor: saved, catalog, directory }) = Manifest::read(&files, pack)?;
    if matches!(opening, Opening::Existing { id: expected, .. } if expected != id) {
        return Err(StoreError::Foreign { path: files.directory() });
    }
    let last = last_segment(present).max(saved.segment);
    let tail = (saved.segment..=last).map(FileId::segment);
    if let Some(lost) = directory.files.keys().copied().chain(tail).find(|f| !present.contains(f)) {
        return Err(files.missing(&lost.name()));
    }
    let pages = directory.pages.clone();
    let mut index = Index::new(catalog, directory, files.fork());
    let mut replay = |_| journal::replay(&mut index, id, saved, last, on_batch);
    let (end, summaries) = match pages.count() < SUMMARIES_WORTH_A_THREAD {
        true => (replay(files), Summaries::of(&pages)),
        false => files.overlap(replay, |_| Summaries::of(&pages)),
    };
    Ok(Replayed { id, index, saved, summaries, end: end? })
}

/// Tells a store that never had a keychain from one that has lost it.
fn require_plain(files: &Files, pack: FileId) -> Result<(), StoreError> {
    match FileHeader::read(&files.open(pack)?, pack, None)?.is_encrypted {
        true => Err(files.missing(copies::NAMES[0])),
        false => Ok(()),
    }
}

pub fn is_store_file(name: &str) -> bool {
    FileId::parse(name).is_some()
        || FileId::is_temporary_name(name)
        || is_stock_name(name)
        || copies::is_keychain_name(name)
}

/// Whether there is nothing more than [`create`] makes.
pub fn is_unused(files: &Files, names: &[String]) -> Result<bool, StoreError> {
    for file in names.iter().filter_map(|name| FileId::parse(name)) {
        let has_batch = || files.open(file)?.read(BLOCK as u64, BLOCK).map(|it| !is_blank(&it));
        if file.number() != 1 || (!file.is_pack() && has_batch()?) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Makes any keychain and the first segment, then the empty checkpoint that completes the store.
fn create(
    mut files: Files,
    id: u64,
    segment_bytes: u64,
    keys: Option<&Keyring>,
) -> Result<(), StoreError> {
    if let Some(keychain) = keys.map(Keychain::new).transpose()? {
        copies::write(&files, &keychain.wrapped)?;
        files.cipher = Some(keychain.cipher());
    } else {
        // An earlier attempt may have had a key.
        let mut left = files.list()?.into_iter().filter(|name| copies::is_keychain_name(name));
        left.try_for_each(|name| files.remove(&name))?;
    }
    journal::prepare_segment(&files, id, 1, segment_bytes, None)?;
    let snapshot = Snapshot {
        store: id,
        pack: FileId::pack(1),
        cursor: Cursor::START,
        catalog: Arc::default(),
        previous: Arc::default(),
        changes: Arc::default(),
        segment_bytes,
    };
    snapshot.write(&mut files, &BTreeSet::new()).map(drop)
}

impl Store for FileStore {
    fn append(&mut self, records: &[Record]) -> Result<usize, StoreError> {
        self.append_confirming(records, &mut |_| {})
    }

    fn append_confirming(
        &mut self,
        records: &[Record],
        confirm: &mut dyn FnMut(usize),
    ) -> Result<usize, StoreError> {
        self.unless_failed(|store| store.append_batch(records, confirm))
    }

    fn load(&mut self, load: Load) -> Result<Loaded, StoreError> {
        self.unless_failed(|store| store.index.load(load))
    }

    fn upkeep(&mut self, now: Duration) -> Result<Upkeep, StoreError> {
        self.unless_failed(|store| store.upkeep_at(store.journal.cursor, now))
    }

    fn is_full(&self) -> bool {
        self.maintenance.is_full(self.journal.cursor)
    }

    fn disk_bytes(&self) -> u64 {
        self.maintenance.disk_bytes()
    }

    fn take_damage(&mut self) -> Option<StoreError> {
        self.maintenance.take_damage()
    }

    fn configure(&mut self, attributes: &StoreAttributes) {
        self.maintenance.configure(attributes);
    }

    fn rekey(&mut self, keys: &Keyring) -> Result<(), StoreError> {
        self.unless_failed(|store| match store.replace_keychain(keys) {
            Err(error) if !error.is_disk_full() => Err(error),
            outcome => Ok(outcome),
        })?
    }

    fn export(&mut self) -> Result<Box<dyn Export>, StoreError> {
        self.unless_failed(|store| Ok(Box::new(IndexExport::new(store.index.hold())) as _))
    }

    fn destroy(&mut self) -> Result<(), StoreError> {
        self.failed = true;
        let files = &self.index.files;
        let mut ours = files.list()?.into_iter().filter(|name| is_store_file(name));
        ours.try_for_each(|name| files.remove(&name))?;
        files.sync()
    }

    fn close(&mut self) -> Result<(), StoreError> {
        let end = self.journal.cursor;
        self.unless_failed(|store| {
            store.maintenance.finish(&mut store.index, (end, end))?;
            store.mend_keychain()
        })
    }
}
