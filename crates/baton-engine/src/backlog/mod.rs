//! A queue's messages in order: a small summary of every page, and a window on a few.
//!
//! A page with a held message keeps its window, so an outcome never waits for a load.

mod age;
mod filter;
mod group_tags;
mod page;
mod paging;
mod search;
mod tally;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;

use baton_model::load::PageSummary;
use baton_model::message::NEVER;
use baton_model::record::QueueId;
use baton_model::{MessageInfo, PageId, Position, Timestamp};

use page::Page;
pub use paging::Eviction;
pub use search::Next;
use tally::Tally;
pub use window::Entry;
use window::Window;

use crate::StoreId;
use crate::store_id::StoreSet;

const PAGES_NOT_WORTH_PACKING: usize = 8;

pub type PageKey = (QueueId, PageId);

/// What is known about pages across all queues.
#[derive(Default)]
pub struct PageTable {
    /// The pages that have a window, and what the windows cost in all.
    pub resident: BTreeSet<PageKey>,
    pub bytes: usize,
    /// When each page is next searched for messages that have expired, or whose delay is over.
    pub sweeps: BTreeSet<(Timestamp, PageKey)>,
    /// Until this time after a start, `sweeps` may lack pages that are not in the delayed lane.
    pub incomplete_until: Option<Timestamp>,
    /// Pages that nobody is likely to read soon. They leave memory at the end of the step.
    pub unwanted: Vec<PageKey>,
    /// The memory that indexes of ids may still take.
    index_room: usize,
    loads: u64,
}

impl PageTable {
    pub fn new(index_room: usize) -> Self {
        Self { index_room, ..Self::default() }
    }
}

pub struct Backlog {
    queue: QueueId,
    pages: BTreeMap<PageId, Page>,
    /// How many there were when their tree was last built at once.
    packed_pages: usize,
    /// No ready message comes before this, so held pages need not be searched again.
    ready_from: Position,
    pub depth: u64,
    pub bytes: u64,
    pub held: u64,
    pub held_bytes: u64,
    /// What this queue's windows cost.
    pub cached_bytes: usize,
    tally: Tally,
    /// The stores that must hear of its deletion.
    pub known_to: StoreSet,
    /// Someone has looked for a message by id, so pages are indexed as they pass through memory.
    pub is_indexed: bool,
    /// When the message that left last was put, or 0.
    left_put_at: Timestamp,
}

impl Backlog {
    pub fn new(queue: QueueId) -> Self {
        Self {
            queue,
            pages: BTreeMap::new(),
            packed_pages: 0,
            ready_from: Position::default(),
            depth: 0,
            bytes: 0,
            held: 0,
            held_bytes: 0,
            cached_bytes: 0,
            tally: Tally::default(),
            known_to: StoreSet::EMPTY,
            is_indexed: false,
            left_put_at: 0,
        }
    }

    /// Its sweeps are yet to be entered in the [`PageTable`].
    pub fn recover(&mut self, store: StoreId, stored: &[PageSummary]) {
        self.known_to.insert(store);
        let with = |mut page: Page, summary: &PageSummary| {
            page.messages += summary.messages;
            page.note_store(store);
            page.sweep_at = summary.first_due.min(page.sweep_at);
            page
        };
        if self.pages.is_empty() {
            self.pages = stored.iter().map(|it| (it.id, with(Page::EMPTY, it))).collect();
            self.packed_pages = self.pages.len();
        } else {
            for summary in stored {
                let page = self.pages.remove(&summary.id).unwrap_or(Page::EMPTY);
                self.pages.insert(summary.id, with(page, summary));
            }
        }
        let messages = stored.iter().map(|summary| u64::from(summary.messages)).sum();
        let bytes = stored.iter().map(|summary| summary.bytes).sum();
        (self.depth, self.bytes) = (self.depth + messages, self.bytes + bytes);
        self.tally.add(Some(store).filter(|_| messages > 0), messages, bytes);
    }

    /// A tree that is built at once has full nodes, and so half the size of one that has grown.
    pub fn pack(&mut self) {
        self.packed_pages = self.packed_pages.min(self.pages.len());
        if self.pages.len() > self.packed_pages + self.packed_pages / 8 + PAGES_NOT_WORTH_PACKING {
            self.pages = std::mem::take(&mut self.pages).into_iter().collect();
            self.packed_pages = self.pages.len();
        }
    }

    /// Changes a page, and keeps the totals true to whatever happened to it.
    fn edit<T>(
        &mut self,
        id: PageId,
        table: &mut PageTable,
        change: impl FnOnce(&mut Page, &mut PageTable) -> T,
    ) -> T {
        let key = (self.queue, id);
        let page = self.pages.entry(id).or_insert(Page::EMPTY);
        let cost = |page: &Page| page.window.as_deref().map_or(0, Window::cost);
        let (before, messages, held) = (cost(page), page.messages, page.held);
        let result = change(page, table);
        self.depth = self.depth + u64::from(page.messages) - u64::from(messages);
        self.held = self.held + u64::from(page.held) - u64::from(held);
        let after = if page.messages == 0 { 0 } else { cost(page) };
        if page.messages == 0 {
            page.set_sweep(table, key, NEVER);
            table.index_room += page.filter().map_or(0, size_of_val);
            self.pages.remove(&id);
        }
        match (before, after) {
            (0, 1..) => drop(table.resident.insert(key)),
            (1.., 0) => drop(table.resident.remove(&key)),
            _ => {}
        }
        self.cached_bytes = self.cached_bytes + after - before;
        table.bytes = table.bytes + after - before;
        result
    }

    /// Whether a message appended at `position` can be kept in memory.
    pub fn has_window_for(&self, position: Position) -> bool {
        self.pages.get(&position.page()).is_none_or(|page| page.window.is_some())
    }

    /// Adds a message. One that is in a store is only counted if its page has no window, or if it
    /// would begin a page and is not to be kept.
    pub fn append(&mut self, position: Position, entry: Entry, keep: bool, table: &mut PageTable) {
        self.bytes += u64::from(entry.info.size);
        self.tally.add(entry.store, 1, entry.info.size.into());
        entry.store.into_iter().for_each(|store| self.known_to.insert(store));
        self.ready_from = self.ready_from.min(position);
        let key = (self.queue, position.page());
        // A queue of one page is searched quickly enough without.
        let wants_index = self.is_indexed && !self.pages.is_empty();
        let put_at = entry.info.put_at;
        let begins_absent = self.edit(key.1, table, |page, table| {
            let begins_absent = page.messages == 0 && !keep;
            if page.messages == 0 {
                page.window = keep.then(Box::default);
                if wants_index {
                    page.index(table);
                }
            }
            page.filter_mut().into_iter().for_each(|ids| ids.add(entry.info.keys));
            page.messages += 1;
            if entry.info.due_at() < page.sweep_at {
                page.set_sweep(table, key, entry.info.due_at());
            }
            if let Some(store) = entry.store {
                page.note_store(store);
            }
            match &mut page.window {
                Some(window) => window.insert(position.slot(), entry),
                None => page.note_absent(&entry),
            }
            begins_absent
        });
        if begins_absent && self.leads_its_lane(key.1) {
            self.edit(key.1, table, |page, _| page.note_first_put(Some(put_at)));
        }
    }

    /// A message that is held, or that [`Self::next`] has just found ready.
    pub fn entry(&self, position: Position) -> &Entry {
        let window = self.pages[&position.page()].window.as_ref();
        window.and_then(|window| window.get(position.slot())).expect("the message is in memory")
    }

    pub fn is_held(&self, position: Position) -> bool {
        let window = self.pages.get(&position.page()).and_then(Page::whole_window);
        window.is_some_and(|it| {
            it.get(position.slot()).is_some() && !it.ready.contains(position.slot())
        })
    }

    /// Changes a held message, but not its head or its times.
    pub fn amend(&mut self, position: Position, change: impl FnOnce(&mut Entry)) {
        let window = self.pages.get_mut(&position.page()).and_then(|page| page.window.as_mut());
        window.expect("a held message is in memory").update(position.slot(), change);
    }

    /// Gives a ready message to a consumer. A stored one gives up its head: few come back.
    pub fn hold(&mut self, position: Position, table: &mut PageTable) {
        let size = self.edit(position.page(), table, |page, _| {
            let window = page.window.as_mut().expect("the message is in memory");
            window.ready.remove(position.slot());
            window.used = true;
            page.held += 1;
            window.update(position.slot(), |entry| {
                entry.head.take_if(|_| entry.store.is_some());
                entry.info.size
            })
        });
        self.held_bytes += u64::from(size);
    }

    /// Makes a held message ready again, in its own place.
    pub fn restore(&mut self, position: Position, table: &mut PageTable) {
        let key = (self.queue, position.page());
        let MessageInfo { expires_at, size, .. } = self.entry(position).info;
        self.held_bytes -= u64::from(size);
        self.ready_from = self.ready_from.min(position);
        self.edit(key.1, table, |page, table| {
            page.window.iter_mut().for_each(|window| window.ready.insert(position.slot()));
            page.held -= 1;
            if expires_at < page.sweep_at {
                page.set_sweep(table, key, expires_at);
            }
        });
    }

    pub fn remove(&mut self, position: Position, table: &mut PageTable) -> Entry {
        let (entry, was_held) = self.edit(position.page(), table, |page, _| {
            let window = page.window.as_mut().expect("the message is in memory");
            let was_held = !window.ready.contains(position.slot());
            page.held -= u16::from(was_held);
            page.messages -= 1;
            window.used = true;
            (window.remove(position.slot()), was_held)
        });
        self.bytes -= u64::from(entry.info.size);
        self.left_put_at = entry.info.put_at;
        self.tally.remove(entry.store, entry.info.size);
        self.held_bytes -= u64::from(entry.info.size) * u64::from(was_held);
        entry
    }

    /// Removes every message that is not held, and returns those that are.
    pub fn purge(&mut self, table: &mut PageTable) -> Vec<(Position, Option<StoreId>)> {
        let mut kept = Vec::new();
        let (mut bytes, mut tally) = (0, Tally::default());
        for id in self.pages.keys().copied().collect::<Vec<_>>() {
            self.edit(id, table, |page, _| {
                page.messages = page.held;
                let Some(window) = page.window.as_mut().filter(|_| page.held > 0) else { return };
                while let Some(slot) = window.ready.first_from(0) {
                    window.remove(slot);
                }
                for (slot, entry) in window.slots() {
                    bytes += u64::from(entry.info.size);
                    tally.add(entry.store, 1, entry.info.size.into());
                    kept.push((id.position(slot), entry.store));
                }
            });
        }
        (self.bytes, self.tally) = (bytes, tally);
        kept
    }

    /// Forgets every message, held or not.
    pub fn clear(&mut self, table: &mut PageTable) {
        while let Some((&id, _)) = self.pages.first_key_value() {
            self.edit(id, table, |page, _| (page.messages, page.held) = (0, 0));
        }
    }

    /// The page's ready messages that are due by `now`, earliest first, and when the next of the
    /// others is. `None` if the page must be loaded first.
    pub fn due(&self, id: PageId, now: Timestamp) -> Option<(Vec<Position>, Timestamp)> {
        let window = self.pages[&id].whole_window()?;
        let ready = window.slots().filter(|(slot, _)| window.ready.contains(*slot));
        let (mut due, later): (Vec<_>, Vec<_>) =
            ready.map(|(slot, entry)| (entry.info.due_at(), slot)).partition(|(at, _)| *at <= now);
        due.sort_unstable();
        let next = later.into_iter().min().map_or(NEVER, |(at, _)| at);
        Some((due.into_iter().map(|(_, slot)| id.position(slot)).collect(), next))
    }

    /// Whether so many messages are ready in the lanes up to `last_lane`.
    pub fn has_ready(&self, least: u64, last_lane: usize) -> bool {
        let mut ready = 0;
        let mut pages = self.pages.range(..Position::new(last_lane + 1, 0).page());
        self.depth - self.held >= least
            && pages.any(|(_, page)| {
                ready += u64::from(page.messages - page.held);
                ready >= least
            })
    }

    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// Those of these pages that are to be swept, and when. The times may be changed until they are
    /// in a table.
    pub fn sweeps(
        &mut self,
        among: impl RangeBounds<PageId>,
    ) -> impl Iterator<Item = (&mut Timestamp, PageKey)> {
        let pages = self.pages.range_mut(among).filter(|(_, page)| page.sweep_at != NEVER);
        pages.map(|(id, page)| (&mut page.sweep_at, (self.queue, *id)))
    }

    pub fn sweep_at(&mut self, id: PageId, at: Timestamp, table: &mut PageTable) {
        if let Some(page) = self.pages.get_mut(&id) {
            page.set_sweep(table, (self.queue, id), at);
        }
    }
}
