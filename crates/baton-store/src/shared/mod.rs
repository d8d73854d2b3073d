//! A file store that another instance may take over while its former owner still runs.
//!
//! Each owner has a generation, and makes files only under names that begin with it. It checks its
//! [`Claim`] after every sync, and a successor revokes that before it reads anything. So:
//!
//! - What a former owner has confirmed was synced before the successor looked.
//! - It removes or recycles a file only after a checkpoint that passed the check, so its successor
//!   starts from that checkpoint or a later one, and needs no such file.
//! - Its late batches go to the journal's last segment or to a spare. The successor copies the
//!   first as far as it has replayed, and drops the others.
//! - Its late files are not in the successor's seal, which lists all that is inherited.

mod claim;
mod seal;
pub mod text;
mod view;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use baton_model::attribute::StoreAttributes;
use baton_model::load::{Load, Loaded};
use baton_model::record::Record;
pub use claim::Claim;
pub(crate) use view::{View, generation_of};

use crate::encryption::{Keyring, copies};
use crate::file_store::Recovery;
use crate::files::{FileId, Files};
use crate::format::BlockBuffer;
use crate::journal::{self, Cursor, Writer};
use crate::maintenance::{Maintenance, is_stock_name};
use crate::{Disk, Export, FileStore, Opened, Opening, Store, StoreConfig, StoreError, Upkeep};

const COPY_BYTES: u64 = 1 << 20;
/// A former owner changes few names before its next check stops it.
const MOST_TRIES: usize = 64;

/// The latest generation that has a file of a store in `disk`, or 0.
pub fn last_generation(disk: &dyn Disk) -> std::io::Result<u64> {
    Ok(disk.list()?.iter().filter_map(|name| generation_of(name)).max().unwrap_or(0))
}

/// Like [`FileStore::open`], for the holder of `claim`. A refused open changes nothing.
pub fn take_over(
    disk: Arc<dyn Disk>,
    config: StoreConfig,
    opening: Opening,
    keys: Option<&Keyring>,
    claim: &Arc<Claim>,
) -> Result<Opened, StoreError> {
    let opened = recover(disk, config, opening, keys, claim).and_then(|it| seal(it, config, claim));
    opened.map_err(|error| claim.explain(error))
}

/// The store as its former owner left it.
struct Found {
    view: Arc<View>,
    recovery: Recovery,
}

/// A former owner may yet remove or recycle a spent file that was listed, and then it begins again.
fn recover(
    disk: Arc<dyn Disk>,
    config: StoreConfig,
    opening: Opening,
    keys: Option<&Keyring>,
    claim: &Arc<Claim>,
) -> Result<Found, StoreError> {
    let attempt = |listing: &[String]| {
        let view = Arc::new(View::open(disk.clone(), listing, Some(claim.clone()))?);
        let recovery =
            FileStore::recover(view.clone(), config, opening, keys, &mut journal::apply)?;
        Ok(Found { view, recovery })
    };
    let directory = Files::new(disk.clone());
    let mut listing = directory.list()?;
    for _ in 1..MOST_TRIES {
        match attempt(&listing) {
            Err(error @ (StoreError::Missing { .. } | StoreError::Io { .. })) => {
                let before = std::mem::replace(&mut listing, directory.list()?);
                let now: BTreeSet<_> = listing.iter().collect();
                if before.iter().all(|name| now.contains(name)) {
                    return Err(error);
                }
            }
            Err(StoreError::TakenOver { .. }) if matches!(opening, Opening::New { .. }) => {
                return Err(directory.occupied());
            }
            outcome => return outcome,
        }
    }
    attempt(&listing)
}

fn seal(found: Found, config: StoreConfig, claim: &Arc<Claim>) -> Result<Opened, StoreError> {
    let Found { view, recovery: Recovery { mut store, saved, summaries, torn_tail } } = found;
    let recovered = store.index.outline_from(summaries)?;
    let (files, end) = (store.index.files.fork(), store.journal.cursor);
    let pack = files.list()?.iter().filter_map(|name| FileId::parse(name)).max();
    let pack = pack.expect("packs sort last, and there is one");

    // A former owner may yet replace the keychain, as it may add to the last segment.
    let copy = || {
        store.keychain.iter().try_for_each(|it| copies::write(&files, &it.wrapped))?;
        copy_tail(&files, end)
    };
    match copy() {
        Err(error) if error.is_disk_full() => {
            drop_spares(&files, end)?;
            copy()?;
        }
        copied => copied?,
    }
    let mut needed = store.index.needed_files();
    needed.extend((saved.segment..=end.segment).map(FileId::segment).chain([pack]));
    view.seal(&needed.into_iter().map(FileId::name).collect())?;

    store.index.files.close_all();
    store.journal = Writer::open(&files, store.id, end)?;
    store.maintenance =
        Maintenance::new(store.id, config, files.list()?, (pack, saved), &store.index, end)?;
    let store = Box::new(SharedStore { store, view, claim: claim.clone(), is_swept: false });
    Ok(Opened { store, recovered, torn_tail })
}

/// Replaces the journal's last segment with a file of our own, which has nothing after `end`.
fn copy_tail(files: &Files, end: Cursor) -> Result<(), StoreError> {
    let id = FileId::segment(end.segment);
    let (original, name) = (files.open(id)?, id.temporary_name());
    let (copy, size) = (files.create(&name)?, original.size()?);
    // A batch that makes the segment grow may be whole before its padding is there.
    let (valid, size) = (end.offset.min(size), end.offset.max(size));
    let mut buffer = BlockBuffer::default();
    for offset in (0..size).step_by(COPY_BYTES as usize) {
        let length = (size - offset).min(COPY_BYTES);
        let kept = valid.saturating_sub(offset).min(length);
        buffer.truncate(0);
        if kept > 0 {
            buffer.tail().extend(original.read(offset, kept as usize)?);
        }
        buffer.tail().extend(std::iter::repeat_n(0, (length - kept) as usize));
        copy.write(offset, buffer.blocks()).or_else(|error| files.remove(&name).and(Err(error)))?;
    }
    copy.sync()?;
    files.publish(&name, &id.name())
}

/// Makes room before the seal, out of files that no seal can list. The highest segment goes first,
/// since a gap would read as a loss.
fn drop_spares(files: &Files, end: Cursor) -> Result<(), StoreError> {
    let is_spare = |id: FileId| !id.is_pack() && id.number() > end.segment;
    let unused = |name: &String| is_stock_name(name) || FileId::parse(name).is_some_and(is_spare);
    let names: BTreeSet<String> = files.list()?.into_iter().filter(unused).collect();
    names.iter().rev().try_for_each(|name| files.remove(name).and_then(|()| files.sync()))
}

struct SharedStore {
    store: FileStore,
    view: Arc<View>,
    claim: Arc<Claim>,
    /// Whether the removal of what former owners left has been handed out.
    is_swept: bool,
}

impl Store for SharedStore {
    fn append(&mut self, records: &[Record]) -> Result<usize, StoreError> {
        self.store.append(records).map_err(|it| self.claim.explain(it))
    }

    fn load(&mut self, load: Load) -> Result<Loaded, StoreError> {
        self.store.load(load).map_err(|it| self.claim.explain(it))
    }

    fn upkeep(&mut self, now: Duration) -> Result<Upkeep, StoreError> {
        if !std::mem::replace(&mut self.is_swept, true) {
            let view = self.view.clone();
            // What stays costs only room, and the next owner tries again.
            return Ok(Upkeep::Run(Box::new(move || drop(view.sweep()))));
        }
        self.store.upkeep(now).map_err(|it| self.claim.explain(it))
    }

    fn is_full(&self) -> bool {
        self.store.is_full()
    }

    fn disk_bytes(&self) -> u64 {
        self.store.disk_bytes()
    }

    /// A successor may have recycled what a former owner scrubs.
    fn take_damage(&mut self) -> Option<StoreError> {
        self.store.take_damage().filter(|_| !self.claim.is_lost())
    }

    fn configure(&mut self, attributes: &StoreAttributes) {
        self.store.configure(attributes);
    }

    fn rekey(&mut self, keys: &Keyring) -> Result<(), StoreError> {
        self.store.rekey(keys).map_err(|it| self.claim.explain(it))
    }

    fn export(&mut self) -> Result<Box<dyn Export>, StoreError> {
        self.store.export().map_err(|it| self.claim.explain(it))
    }

    fn destroy(&mut self) -> Result<(), StoreError> {
        let destroyed = self.view.sweep().and_then(|()| self.store.destroy());
        destroyed.and_then(|()| self.view.unseal()).map_err(|it| self.claim.explain(it))
    }

    fn close(&mut self) -> Result<(), StoreError> {
        self.store.close().map_err(|it| self.claim.explain(it))
    }
}
