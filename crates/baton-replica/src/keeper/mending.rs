//! Mending a store that was closed for damage.

use baton_model::load::{Load, Loaded};
use baton_store::log::{LogStore, Wound};
use baton_store::{Opening, StoreError};
use bytes::Bytes;

use super::Keeper;
use crate::error::is_damage;

impl Keeper {
    fn open_closed(&self) -> Result<LogStore, StoreError> {
        let opening = Opening::Existing { id: self.state.store, decided: 0 };
        self.open_log(self.disk.clone(), opening).map(|(store, _)| store)
    }

    /// For a node that is damaged too, and that this one may be waiting for.
    pub fn load_despite_damage(&mut self, load: Load) -> Option<Loaded> {
        match &mut self.store {
            Some(store) => store.load(load).ok(),
            None => self.open_closed().ok()?.load(load).ok(),
        }
    }

    /// None if the damage is not to messages alone.
    pub fn wounds(&self, path: &str) -> Result<Vec<Wound>, StoreError> {
        match self.open_closed().and_then(|mut store| store.wounds(path)) {
            Err(error) if is_damage(&error) => Ok(Vec::new()),
            found => found,
        }
    }

    pub fn mend(&self, wound: Wound, bytes: &Bytes) -> Result<(), StoreError> {
        wound.mend(self.disk.clone(), bytes)
    }

    pub fn reopen(&mut self) -> Result<(), StoreError> {
        self.open_store(self.state.store)
    }
}
