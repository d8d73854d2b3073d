//! Receiving a snapshot beside the store, and putting it in the store's place.

use std::io;
use std::sync::Arc;

use baton_model::record::Record;
use baton_store::disk::DiskFile;
use baton_store::encryption::Keyring;
use baton_store::export::Import;
use baton_store::log::{LogStore, is_store_file};
use baton_store::{Disk, FileStore, Opening, StoreError};

use super::Keeper;
use crate::error::io_error;
use crate::group::{Lineage, MemberId};
use crate::message::Summary;
use crate::state::{State, Swap};

const PREFIX: &str = "incoming-";

pub struct Incoming {
    /// Names the transfer, and becomes the new store's identity.
    snapshot: u64,
    /// Absent once it is whole.
    import: Option<Import>,
}

/// The files whose names begin with [`PREFIX`], as a directory.
struct Beside(Arc<dyn Disk>);

fn prefixed(name: &str) -> String {
    format!("{PREFIX}{name}")
}

impl Disk for Beside {
    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.list()?.iter().filter_map(|it| it.strip_prefix(PREFIX)).map(Into::into).collect())
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.0.create(&prefixed(name))
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.0.open(&prefixed(name))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.0.rename(&prefixed(from), &prefixed(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.0.remove(&prefixed(name))
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync()
    }

    fn free_bytes(&self) -> io::Result<u64> {
        self.0.free_bytes()
    }

    fn path(&self, name: &str) -> String {
        self.0.path(&prefixed(name))
    }
}

fn remove_store(disk: &dyn Disk) -> Result<(), StoreError> {
    let remove = || {
        let names: Vec<String> = disk.list()?.into_iter().filter(|it| is_store_file(it)).collect();
        names.iter().try_for_each(|name| disk.remove(name))?;
        if names.is_empty() { Ok(()) } else { disk.sync() }
    };
    remove().map_err(io_error(disk, "clear", ""))
}

/// A snapshot that finds no room is refused, and the store goes on.
type Refusable = Result<Result<(), String>, StoreError>;

impl Keeper {
    fn beside(&self) -> Arc<dyn Disk> {
        Arc::new(Beside(self.disk.clone()))
    }

    pub fn drop_incoming(&mut self) -> Result<(), StoreError> {
        self.incoming = None;
        remove_store(&*self.beside())
    }

    /// A leader that sends entries has no more use for one that is half received.
    pub(super) fn drop_abandoned_snapshot(&mut self) -> Result<(), StoreError> {
        match &self.incoming {
            Some(Incoming { import: Some(_), .. }) => self.drop_incoming(),
            _ => Ok(()),
        }
    }

    fn unless_full(&mut self, outcome: Result<(), StoreError>) -> Refusable {
        match outcome {
            Err(error) if error.is_disk_full() => {
                self.drop_incoming().map(|()| Err(error.to_string()))
            }
            outcome => outcome.map(Ok),
        }
    }

    pub fn begin_snapshot(&mut self, snapshot: u64) -> Refusable {
        self.drop_incoming()?;
        let (config, opening) = (self.settings.store, Opening::Any { new_id: snapshot });
        let opened = FileStore::open(self.beside(), config, opening, self.keys.as_ref());
        let begun = opened.map(|opened| {
            let import = Some(Import::new(opened.store, self.disk.path("")));
            self.incoming = Some(Incoming { snapshot, import });
        });
        self.unless_full(begun)
    }

    fn import(&mut self, snapshot: u64) -> Result<&mut Import, String> {
        let incoming = self.incoming.as_mut().filter(|it| it.snapshot == snapshot);
        incoming
            .and_then(|it| it.import.as_mut())
            .ok_or_else(|| "that snapshot was given up".into())
    }

    pub fn add_to_snapshot(&mut self, snapshot: u64, records: Vec<Record>) -> Refusable {
        match self.import(snapshot).map(|import| import.add(records)) {
            Ok(added) => self.unless_full(added),
            Err(cause) => Ok(Err(cause)),
        }
    }

    /// Makes it a whole store, which is not yet the node's.
    pub fn end_snapshot(&mut self, snapshot: u64, summary: &Summary) -> Refusable {
        let finished = match self.import(snapshot) {
            Ok(import) => import.finish(),
            Err(cause) => return Ok(Err(cause)),
        };
        self.incoming = Some(Incoming { snapshot, import: None });
        let sealed =
            finished.and_then(|()| self.open_whole(snapshot)?.rebase(summary.end, summary.puts));
        self.unless_full(sealed)
    }

    fn open_whole(&self, snapshot: u64) -> Result<LogStore, StoreError> {
        let opening = Opening::Existing { id: snapshot, decided: 0 };
        self.open_log(self.beside(), opening).map(|(store, _)| store)
    }

    pub(super) fn rekey_incoming(&mut self, keys: &Keyring) -> Result<(), StoreError> {
        match &mut self.incoming {
            Some(Incoming { import: Some(import), .. }) => import.rekey(keys),
            &mut Some(Incoming { snapshot, .. }) => self.open_whole(snapshot)?.rekey(keys),
            None => Ok(()),
        }
    }

    pub fn install_snapshot(&mut self, summary: Summary) -> Result<(), StoreError> {
        // The entries behind the snapshot's end may have been acknowledged, and must stay.
        if self.store()?.stamp_at(summary.end.index) == Some(summary.end)
            && self.state.charter.is_some()
        {
            self.desk.commit(summary.end.index);
            return self.apply_committed();
        }
        let whole = self.incoming.take().filter(|it| it.import.is_none());
        let store = whole.ok_or_else(|| StoreError::Inconsistent("a snapshot".into()))?.snapshot;
        self.change_state(|state| {
            (state.charter, state.store) = (Some(summary.charter), store);
            state.swap = Some(Swap::Removing);
        })?;
        self.store = None;
        self.open_store(store)
    }

    /// Forgets everything, and becomes a new member of `lineage`.
    pub fn start_afresh(
        &mut self,
        lineage: Option<Lineage>,
        random: u64,
    ) -> Result<(), StoreError> {
        self.store = None;
        self.drop_incoming()?;
        let id = MemberId::new(self.settings.node, random);
        self.change_state(|state| {
            *state = State { swap: Some(Swap::Removing), ..State::new(id, lineage) }
        })?;
        self.open_store(random)
    }

    /// Each step can be repeated after a crash. Without a swap, what was incoming is dropped.
    pub(super) fn finish_swap(&mut self) -> Result<(), StoreError> {
        if self.state.swap == Some(Swap::Removing) {
            remove_store(&*self.disk)?;
            self.change_state(|state| state.swap = Some(Swap::Renaming))?;
        }
        if self.state.swap == Some(Swap::Renaming) {
            let rename = || {
                let names = self.beside().list()?;
                names.iter().try_for_each(|name| self.disk.rename(&prefixed(name), name))?;
                self.disk.sync()
            };
            rename().map_err(io_error(&*self.disk, "rename files in", ""))?;
            self.change_state(|state| state.swap = None)?;
        }
        self.drop_incoming()
    }
}
