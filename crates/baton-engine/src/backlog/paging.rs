//! Bringing a page into memory, and sending it out again.

use baton_model::load::{Load, StoredMessage};
use baton_model::record::{Change, Content, Place};
use baton_model::{PageId, Position};

use super::{Backlog, Entry, PageTable, Window};
use crate::StoreId;
use crate::effect::Purpose;
use crate::outbox::Outbox;

#[derive(PartialEq, Eq)]
pub enum Eviction {
    Freed,
    /// It was in use, or there was nothing to free.
    Spared,
}

impl Backlog {
    fn window(&self, id: PageId) -> Option<&Window> {
        self.pages.get(&id)?.window.as_deref()
    }

    pub fn is_loading(&self, id: PageId) -> bool {
        self.window(id).is_some_and(|window| window.loads > 0)
    }

    /// Asks for the page of `from`, with about `head_bytes` of its messages from there on, unless
    /// a load of that page is under way.
    pub fn load(
        &mut self,
        from: Position,
        head_bytes: usize,
        table: &mut PageTable,
        outbox: &mut Outbox,
    ) {
        if self.is_loading(from.page()) {
            return;
        }
        let (queue, id, stores) = (self.queue, from.page(), self.stores());
        self.edit(id, table, |page, table| {
            let (was_absent, stores) = (page.window.is_none(), page.stored().common(stores));
            let window = page.window.get_or_insert_default();
            table.loads += 1;
            (window.partial, window.serial) = (was_absent, table.loads);
            for store in stores.iter() {
                window.loads += 1;
                let purpose = Purpose::Page { store, queue, page: id, serial: window.serial };
                outbox.load(store, purpose, Load::Page { queue, heads_from: from, head_bytes });
            }
        });
    }

    /// Takes in a store's answer, unless the page has been purged or emptied since it asked.
    pub fn loaded(
        &mut self,
        (store, id, serial): (StoreId, PageId, u64),
        messages: Vec<StoredMessage>,
        table: &mut PageTable,
    ) {
        if self.window(id).is_none_or(|window| window.serial != serial) {
            return;
        }
        let is_indexed = self.is_indexed;
        self.edit(id, table, |page, table| {
            let visible_after = page.visible_after(store);
            let window = page.window.as_mut().expect("checked above");
            for StoredMessage { position, info, head } in messages {
                let slot = position.slot();
                if window.get(slot).is_none() {
                    if window.partial {
                        window
                            .insert(slot, Entry { info, head, store: Some(store), visible_after });
                    }
                } else if head.is_some() && window.ready.contains(slot) {
                    window.update(slot, |entry| entry.head = head);
                }
            }
            window.loads -= 1;
            window.used = true;
            if window.loads == 0 && std::mem::take(&mut window.partial) {
                let found = window.slots().count();
                assert_eq!(
                    found,
                    usize::from(page.messages),
                    "the stores disagree with the engine"
                );
            }
            if is_indexed {
                page.index(table);
            }
        });
    }

    /// Whether the page is in memory only because it was written, and has not been read since.
    pub fn is_unread(&self, id: PageId) -> bool {
        self.window(id).is_some_and(|window| !window.used)
    }

    /// Whether any of the page's messages could be delivered without a load.
    pub fn has_heads(&self, id: PageId) -> bool {
        self.window(id).is_some_and(Window::has_heads)
    }

    /// Drops a page from memory, unless that would lose anything or it is in use.
    pub fn forget(&mut self, id: PageId, table: &mut PageTable) {
        let is_all_stored = |window: &Window| window.slots().all(|(_, it)| it.store.is_some());
        if self.window(id).is_some_and(|window| window.loads == 0 && is_all_stored(window))
            && self.pages[&id].held == 0
        {
            let (is_indexed, leads) = (self.is_indexed, self.leads_its_lane(id));
            self.edit(id, table, |page, table| page.close_window(is_indexed, leads, table));
        }
    }

    /// Frees what it can of a page that has not been read since the last attempt. Messages that
    /// exist only in memory go to the scratch store, if `may_spill`.
    pub fn evict(
        &mut self,
        id: PageId,
        may_spill: bool,
        table: &mut PageTable,
        outbox: &mut Outbox,
    ) -> Eviction {
        let (queue, before, is_indexed) = (self.queue, self.cached_bytes, self.is_indexed);
        let (mut spilled, leads) = ((0, 0), self.leads_its_lane(id));
        self.edit(id, table, |page, table| {
            let window = page.window.as_mut().expect("the page is resident");
            if window.loads > 0 || std::mem::take(&mut window.used) {
                return;
            }
            let mut pinned = page.held > 0;
            let with_heads = window.slots().filter(|(_, entry)| entry.head.is_some());
            for slot in with_heads.map(|(slot, _)| slot).collect::<Vec<_>>() {
                window.update(slot, |entry| {
                    if entry.store.is_none() && !may_spill {
                        pinned = true;
                    } else if let (Some(head), None) = (entry.head.take(), entry.store) {
                        let at = Place { queue, position: id.position(slot) };
                        let (info, content) = (entry.info.clone(), Content::Inline(head));
                        outbox.change(StoreId::SCRATCH, Change::Put { at, info, content });
                        outbox.boundary();
                        entry.store = Some(StoreId::SCRATCH);
                        spilled = (spilled.0 + 1, spilled.1 + u64::from(entry.info.size));
                    }
                });
            }
            if pinned {
                window.shrink();
            } else {
                page.close_window(is_indexed, leads, table);
            }
            if spilled.0 > 0 {
                page.note_store(StoreId::SCRATCH);
            }
        });
        if let (messages @ 1.., bytes) = spilled {
            self.tally.add(Some(StoreId::SCRATCH), messages, bytes);
            self.known_to.insert(StoreId::SCRATCH);
        }
        if self.cached_bytes < before { Eviction::Freed } else { Eviction::Spared }
    }
}
