//! The keeper: the one owner of a node's files. It blocks on the disk, so it runs apart.

mod desk;
mod incoming;
mod mending;
mod turns;

use std::sync::Arc;

use baton_store::encryption::Keyring;
use baton_store::log::{LogStore, Stamp};
use baton_store::{Disk, Opening, StoreError, TornTail};
pub use desk::{Desk, Entry, Failed, View};
use incoming::Incoming;

use crate::error::is_damage;
use crate::group::{Charter, Lineage, MemberId, Note};
use crate::state::{Ballot, STATE_FILE, State};
use crate::{ReplicaError, Settings};

pub struct Keeper {
    desk: Arc<Desk>,
    disk: Arc<dyn Disk>,
    settings: Arc<Settings>,
    /// Those of the settings, until a rotation.
    keys: Option<Keyring>,
    state: Arc<State>,
    /// Absent after an error.
    store: Option<LogStore>,
    incoming: Option<Incoming>,
}

impl Keeper {
    /// Damage to the store is no error here, since other nodes may have a sound copy.
    pub fn open(
        disk: Arc<dyn Disk>,
        settings: Arc<Settings>,
        random: u64,
    ) -> Result<Self, ReplicaError> {
        let stored = State::read(&*disk)?;
        let is_new = stored.is_none();
        let state =
            stored.unwrap_or_else(|| State::new(MemberId::new(settings.node, random), None));
        if state.id.node() != settings.node {
            let (found, given) = (state.id.node(), settings.node);
            return Err(ReplicaError::OtherNode { path: disk.path(""), found, given });
        }
        let state = Arc::new(state);
        let view = View {
            state: state.clone(),
            last: Stamp::default(),
            applied: Stamp::default(),
            puts: 0,
            is_full: false,
            disk_bytes: 0,
            has_failed: false,
        };
        let (desk, keys) = (Arc::new(Desk::new(view)), settings.keys.clone());
        let mut keeper = Self { desk, disk, settings, keys, state, store: None, incoming: None };
        keeper.check_format(keeper.state.charter.as_ref().map_or(0, |it| it.format))?;
        match keeper.open_store(random) {
            Err(error) if is_damage(&error) && keeper.state.lineage.is_some() => keeper.fail(error),
            opened => opened?,
        }
        // Others may count on its identity from the moment that they hear it.
        if is_new {
            keeper.change_state(|_| {})?;
        }
        keeper.publish();
        Ok(keeper)
    }

    pub fn desk(&self) -> Arc<Desk> {
        self.desk.clone()
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn store(&mut self) -> Result<&mut LogStore, StoreError> {
        self.store.as_mut().ok_or(StoreError::Stopped)
    }

    pub fn free_bytes(&self) -> u64 {
        self.disk.free_bytes().unwrap_or(0)
    }

    fn check_format(&self, found: u32) -> Result<(), StoreError> {
        let (path, supported) = (self.disk.path(STATE_FILE), self.settings.newest_format);
        if found > supported {
            Err(StoreError::NewerFormat { path, found, supported })
        } else {
            Ok(())
        }
    }

    fn open_log(
        &self,
        disk: Arc<dyn Disk>,
        opening: Opening,
    ) -> Result<(LogStore, Option<TornTail>), StoreError> {
        LogStore::open(disk, self.settings.store, opening, self.keys.as_ref())
    }

    /// A full disk, or a store that is closed for damage, only puts it off.
    pub fn rekey(&mut self, keys: Keyring) -> Result<Result<(), String>, StoreError> {
        self.keys = Some(keys.clone());
        // A copy that is on its way must not bring back an older key.
        match self.rekey_incoming(&keys).and_then(|()| self.store()?.rekey(&keys)) {
            Err(StoreError::Stopped) => Ok(Err("its copy is damaged".to_owned())),
            Err(error) if error.is_disk_full() => Ok(Err(error.to_string())),
            outcome => outcome.map(Ok),
        }
    }

    fn open_store(&mut self, random: u64) -> Result<(), StoreError> {
        self.finish_swap()?;
        let opening = match self.state.charter {
            Some(_) => Opening::Existing { id: self.state.store, decided: 0 },
            None => Opening::Any { new_id: random },
        };
        let (mut store, torn_tail) = self.open_log(self.disk.clone(), opening)?;
        store.configure(&Default::default());
        if let Some(torn) = torn_tail {
            if self.state.charter.is_some() {
                tracing::warn!(
                    name: "BTN0511",
                    "cut a torn last write at offset {} of {}",
                    torn.offset,
                    torn.path
                );
                let term = self.state.term().max(store.last().term);
                let doubt = Some(Stamp { term, index: store.last().index + 1 });
                self.change_state(|state| state.doubt = state.doubt.max(doubt))?;
            } else {
                tracing::warn!(name: "BTN0512", "{torn}");
            }
            store.erase_torn_tail()?;
        }
        *self.desk.cache.lock() = Default::default();
        self.store = Some(store);
        self.reach_charter()
    }

    /// Applies the entries that are known to have committed: those up to the roster's.
    fn reach_charter(&mut self) -> Result<(), StoreError> {
        let state = self.state.clone();
        let path = self.disk.path("");
        let store = self.store()?;
        let committed = state.charter.as_ref().map_or(store.last(), |it| it.since).index;
        // A founder writes its state first.
        if let Some(charter) =
            state.charter.as_ref().filter(|_| store.last().index + 1 == committed)
        {
            let payload = Note::Roster(charter.roster.clone()).encode();
            while !store.append(charter.since, &payload)? {
                match store.upkeep(Default::default())? {
                    baton_store::Upkeep::Run(job) => job(),
                    _ => return Err(StoreError::no_room(path)),
                }
            }
        }
        if store.last().index < committed {
            let what = format!("its journal ends before entry {committed}, which it had applied");
            return Err(StoreError::Damaged { path, offset: 0, what });
        }
        self.desk.inbox.lock().committed = committed;
        self.apply_committed()
    }

    pub fn change_state(&mut self, change: impl FnOnce(&mut State)) -> Result<(), StoreError> {
        let mut state = State::clone(&self.state);
        change(&mut state);
        state.write(&*self.disk)?;
        self.state = Arc::new(state);
        Ok(())
    }

    /// Begins a lineage with all that the journal holds, in a later term.
    pub fn found(&mut self, lineage: Lineage, mut charter: Charter) -> Result<(), StoreError> {
        let (last, identity) = (self.store()?.last(), self.store()?.identity());
        let term = self.state.term().max(last.term) + 1;
        charter.since = Stamp { term, index: last.index + 1 };
        self.change_state(|state| {
            *state = State {
                ballot: Some(Ballot { term, candidate: state.id, won: false }),
                charter: Some(charter),
                store: identity,
                ..State::new(state.id, Some(lineage))
            };
        })?;
        self.reach_charter()
    }

    /// Applies even what is not known to have committed, as a promotion must.
    pub fn apply_everything(&mut self) -> Result<(), StoreError> {
        self.desk.inbox.lock().committed = u64::MAX;
        let applied = self.apply_committed();
        self.desk.inbox.lock().committed = self.store()?.applied().index;
        applied
    }

    fn apply_committed(&mut self) -> Result<(), StoreError> {
        let committed = self.desk.inbox.lock().committed;
        while let Some(store) = &mut self.store
            && store.applied().index < committed
            && let Some(stamp) = store.stamp_at(store.applied().index + 1)
        {
            let cached = self.desk.cache.lock().get(stamp.index).cloned();
            let payload = match cached.filter(|(cached, _)| *cached == stamp) {
                Some((_, payload)) => payload,
                None => store.read(stamp.index)?,
            };
            if let Some(note) = Note::decode(&payload) {
                self.take_note(stamp, note)?;
            }
            self.store()?.apply_next(&payload)?;
        }
        Ok(())
    }

    /// The state has a note before any checkpoint can cover it.
    fn take_note(&mut self, stamp: Stamp, note: Note) -> Result<(), StoreError> {
        let Some(mut charter) = self.state.charter.clone() else { return Ok(()) };
        match note {
            Note::Roster(roster) if stamp > charter.since => {
                (charter.roster, charter.since) = (roster, stamp);
            }
            Note::Format(format) if format > charter.format => {
                self.check_format(format)?;
                charter.format = format;
            }
            _ => return Ok(()),
        }
        self.change_state(|state| state.charter = Some(charter))
    }

    pub fn close(&mut self) -> Result<(), StoreError> {
        self.store.take().map_or(Ok(()), LogStore::close)
    }

    fn fail(&mut self, error: StoreError) {
        self.store = None;
        if !matches!(error, StoreError::Stopped) {
            self.desk.failure.lock().get_or_insert(error);
        }
    }

    fn publish(&self) {
        let mut view = self.desk.view.lock();
        (view.state, view.has_failed) = (self.state.clone(), self.store.is_none());
        if let Some(store) = &self.store {
            (view.last, view.applied, view.puts) = (store.last(), store.applied(), store.puts());
            (view.is_full, view.disk_bytes) = (store.is_full(), store.disk_bytes());
        }
    }
}
