//! What is always known about a page. A deep queue has tens of thousands, so it is small.

use baton_model::Timestamp;
use baton_model::message::NEVER;

use super::filter::IdFilter;
use super::window::Window;
use super::{Entry, PageKey, PageTable};
use crate::StoreId;
use crate::outbox::Barrier;
use crate::store_id::StoreSet;

pub struct Page {
    pub messages: u16,
    pub held: u16,
    first_store: Option<StoreId>,
    pub sweep_at: Timestamp,
    pub window: Option<Box<Window>>,
    notes: Option<Box<Notes>>,
}

const _: () = assert!(size_of::<Page>() <= 32);

/// What few pages have.
#[derive(Default)]
struct Notes {
    further_stores: StoreSet,
    spilled_after: Barrier,
    ids: Option<Box<IdFilter>>,
    /// When its first message was put, if it left memory as the first page of its lane.
    first_put_at: Option<Timestamp>,
}

impl Page {
    pub const EMPTY: Self = Self {
        messages: 0,
        held: 0,
        first_store: None,
        sweep_at: NEVER,
        window: None,
        notes: None,
    };

    /// The stores that have had any of its messages.
    pub fn stored(&self) -> StoreSet {
        let further = self.notes.as_ref().map_or(StoreSet::EMPTY, |notes| notes.further_stores);
        self.first_store.map_or(further, |first| further.union(StoreSet::of(first)))
    }

    pub fn note_store(&mut self, store: StoreId) {
        if *self.first_store.get_or_insert(store) != store {
            self.notes.get_or_insert_default().further_stores.insert(store);
        }
    }

    /// What a message must wait for once `store` has read it back. Whatever a durable store can
    /// read is durable, but a scratch file proves nothing.
    pub fn visible_after(&self, store: StoreId) -> Barrier {
        let notes = self.notes.as_ref().filter(|_| !store.is_durable());
        notes.map_or(Barrier::NONE, |notes| notes.spilled_after)
    }

    /// Keeps what must not be forgotten of a message that is only in its store from now on.
    pub fn note_absent(&mut self, entry: &Entry) {
        let store = entry.store.expect("a message must be somewhere");
        if !store.is_durable() && entry.visible_after != Barrier::NONE {
            let notes = self.notes.get_or_insert_default();
            notes.spilled_after = notes.spilled_after.union(entry.visible_after);
        }
    }

    /// When its first message was put, if that is known without a load.
    pub fn first_put_at(&self) -> Option<Timestamp> {
        match self.whole_window() {
            Some(window) => window.slots().next().map(|(_, entry)| entry.info.put_at),
            None => self.notes.as_ref()?.first_put_at,
        }
    }

    pub fn note_first_put(&mut self, at: Option<Timestamp>) {
        self.notes.get_or_insert_default().first_put_at = at;
    }

    pub fn whole_window(&self) -> Option<&Window> {
        self.window.as_deref().filter(|window| !window.partial)
    }

    pub fn close_window(&mut self, is_indexed: bool, leads: bool, table: &mut PageTable) {
        if is_indexed {
            self.index(table);
        }
        if leads {
            self.note_first_put(self.first_put_at());
        }
        if let Some(window) = self.window.take() {
            window.slots().for_each(|(_, entry)| self.note_absent(entry));
        }
    }

    pub fn set_sweep(&mut self, table: &mut PageTable, key: PageKey, at: Timestamp) {
        if self.sweep_at != NEVER {
            table.sweeps.remove(&(self.sweep_at, key));
        }
        if at != NEVER {
            table.sweeps.insert((at, key));
        }
        self.sweep_at = at;
    }

    pub fn filter_mut(&mut self) -> Option<&mut IdFilter> {
        self.notes.as_mut()?.ids.as_deref_mut()
    }

    pub fn filter(&self) -> Option<&IdFilter> {
        self.notes.as_ref()?.ids.as_deref()
    }

    /// Indexes the page's ids, if it is all in memory or empty, and there is room.
    pub fn index(&mut self, table: &mut PageTable) {
        if self.filter().is_some() || table.index_room < size_of::<IdFilter>() {
            return;
        }
        let window = self.whole_window();
        if window.is_some() || self.messages == 0 {
            let mut ids = Box::new(IdFilter::new());
            window.iter().flat_map(|it| it.slots()).for_each(|(_, entry)| ids.add(entry.info.keys));
            table.index_room -= size_of::<IdFilter>();
            self.notes.get_or_insert_default().ids = Some(ids);
        }
    }
}
