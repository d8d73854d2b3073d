//! How much of a queue each store holds, and finding what is in the wrong one.

use baton_model::{MessageInfo, Position};
use smallvec::SmallVec;

use super::{Backlog, Next, PageTable};
use crate::StoreId;
use crate::store_id::StoreSet;

/// Messages and bytes, for each store that has any.
#[derive(Default)]
pub struct Tally(SmallVec<[(StoreId, u64, u64); 1]>);

impl Tally {
    pub fn add(&mut self, store: Option<StoreId>, messages: u64, bytes: u64) {
        let Some(store) = store else { return };
        match self.0.iter_mut().find(|it| it.0 == store) {
            Some(it) => (it.1, it.2) = (it.1 + messages, it.2 + bytes),
            None => self.0.push((store, messages, bytes)),
        }
    }

    pub fn remove(&mut self, store: Option<StoreId>, size: u32) {
        let Some(index) = self.0.iter().position(|it| Some(it.0) == store) else { return };
        match &mut self.0[index] {
            (_, 1, _) => drop(self.0.swap_remove(index)),
            it => (it.1, it.2) = (it.1 - 1, it.2 - u64::from(size)),
        }
    }
}

impl Backlog {
    /// The stores that hold any of its messages.
    pub fn stores(&self) -> StoreSet {
        self.tally.0.iter().map(|it| it.0).collect()
    }

    /// The messages and bytes that a store holds.
    pub fn in_store(&self, store: StoreId) -> (u64, u64) {
        self.tally.0.iter().find(|it| it.0 == store).map_or((0, 0), |it| (it.1, it.2))
    }

    /// The first message from `from` on, delayed or not, that is in one of `stores` and not held.
    pub fn first_in(&self, stores: StoreSet, from: Position) -> Next {
        let pages = self.pages.range(from.page()..).take_while(|_| !stores.is_empty());
        for (id, page) in pages.filter(|(_, page)| !page.stored().common(stores).is_empty()) {
            let start = from.max(id.position(0));
            let Some(window) = page.whole_window() else { return Next::NeedsLoad(start) };
            let mut ready = std::iter::successors(window.ready.first_from(start.slot()), |slot| {
                window.ready.first_from(slot + 1)
            });
            let store_of = |slot| window.get(slot).and_then(|entry| entry.store);
            if let Some(slot) =
                ready.find(|slot| store_of(*slot).is_some_and(|it| stores.contains(it)))
            {
                return Next::Ready(id.position(slot));
            }
        }
        Next::Nothing
    }

    /// Notes that a stored message, which is in memory, is now in another store. Returns the old
    /// one, and the message's metadata.
    pub fn relocate(
        &mut self,
        position: Position,
        to: StoreId,
        table: &mut PageTable,
    ) -> (StoreId, MessageInfo) {
        let (from, info) = self.edit(position.page(), table, |page, _| {
            page.note_store(to);
            let window = page.window.as_mut().expect("the message is in memory");
            window.update(position.slot(), |entry| {
                entry.head = None;
                (entry.store.replace(to), entry.info.clone())
            })
        });
        self.tally.remove(from, info.size);
        self.tally.add(Some(to), 1, info.size.into());
        self.known_to.insert(to);
        (from.expect("it is stored"), info)
    }
}
