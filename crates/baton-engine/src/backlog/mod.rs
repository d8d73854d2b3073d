//! A queue's messages in order: a small summary of every page, and a window on a few.
//!
//! A page with a held message keeps its window, so an outcome never waits for a load.

mod paging;
mod window;

use std::collections::{BTreeMap, BTreeSet};

use baton_model::load::PageSummary;
use baton_model::message::NEVER;
use baton_model::position::DELAYED_LANE;
use baton_model::record::{QueueId, RecordNumber};
use baton_model::{PageId, Position, Timestamp};

pub use paging::Eviction;
pub use window::Entry;
use window::Window;

use crate::StoreId;

pub type PageKey = (QueueId, PageId);

/// What is known about pages across all queues.
#[derive(Default)]
pub struct PageTable {
    /// The pages that have a window, and what the windows cost in all.
    pub resident: BTreeSet<PageKey>,
    pub bytes: usize,
    /// When each page is next searched for messages that have expired, or whose delay is over.
    pub sweeps: BTreeSet<(Timestamp, PageKey)>,
    loads: u64,
}

struct Page {
    messages: u16,
    held: u16,
    /// Whether each store has any of its messages.
    stored: [bool; 2],
    sweep_at: Timestamp,
    /// The newest record that any of its messages follows from.
    visible_after: RecordNumber,
    window: Option<Box<Window>>,
}

pub struct Backlog {
    queue: QueueId,
    pages: BTreeMap<PageId, Page>,
    pub depth: u64,
    pub bytes: u64,
    pub held: u64,
    /// What this queue's windows cost.
    pub cached_bytes: usize,
    /// The scratch store has heard of this queue.
    pub has_spilled: bool,
}

/// The result of looking for the next message.
pub enum Next {
    Ready(Position),
    /// It is at or after this position, in the same page, but is not in memory.
    NeedsLoad(Position),
    Nothing,
}

impl Page {
    fn empty() -> Self {
        let stored = [false; 2];
        Self { messages: 0, held: 0, stored, sweep_at: NEVER, visible_after: 0, window: None }
    }

    fn whole_window(&self) -> Option<&Window> {
        self.window.as_deref().filter(|window| !window.partial)
    }

    fn set_sweep(&mut self, table: &mut PageTable, key: PageKey, at: Timestamp) {
        if self.sweep_at != NEVER {
            table.sweeps.remove(&(self.sweep_at, key));
        }
        if at != NEVER {
            table.sweeps.insert((at, key));
        }
        self.sweep_at = at;
    }
}

impl Backlog {
    pub fn new(queue: QueueId, stored: &[PageSummary], table: &mut PageTable) -> Self {
        let pages = BTreeMap::new();
        let mut backlog =
            Self { queue, pages, depth: 0, bytes: 0, held: 0, cached_bytes: 0, has_spilled: false };
        for summary in stored {
            let mut page = Page { messages: summary.messages, ..Page::empty() };
            page.stored[StoreId::Journal as usize] = true;
            page.set_sweep(table, (queue, summary.id), summary.first_due);
            backlog.pages.insert(summary.id, page);
            backlog.depth += u64::from(summary.messages);
            backlog.bytes += summary.bytes;
        }
        backlog
    }

    /// Changes a page, and keeps the totals true to whatever happened to it.
    fn edit<T>(
        &mut self,
        id: PageId,
        table: &mut PageTable,
        change: impl FnOnce(&mut Page, &mut PageTable) -> T,
    ) -> T {
        let key = (self.queue, id);
        let page = self.pages.entry(id).or_insert_with(Page::empty);
        let cost = |page: &Page| page.window.as_deref().map_or(0, Window::cost);
        let (before, messages, held) = (cost(page), page.messages, page.held);
        let result = change(page, table);
        self.depth = self.depth + u64::from(page.messages) - u64::from(messages);
        self.held = self.held + u64::from(page.held) - u64::from(held);
        self.has_spilled |= page.stored[StoreId::Scratch as usize];
        let after = if page.messages == 0 { 0 } else { cost(page) };
        if page.messages == 0 {
            page.set_sweep(table, key, NEVER);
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
        let key = (self.queue, position.page());
        self.edit(key.1, table, |page, table| {
            if page.messages == 0 && keep {
                page.window = Some(Box::default());
            }
            page.messages += 1;
            page.visible_after = page.visible_after.max(entry.visible_after);
            if entry.info.due_at() < page.sweep_at {
                page.set_sweep(table, key, entry.info.due_at());
            }
            if let Some(store) = entry.store {
                page.stored[store as usize] = true;
            }
            match &mut page.window {
                Some(window) => window.insert(position.slot(), entry),
                None => assert!(entry.store.is_some(), "a message must be somewhere"),
            }
        });
    }

    /// The first message from `from` on that is neither held nor delayed.
    pub fn next(&self, from: Position) -> Next {
        for (id, page) in self.pages.range(from.page()..Position::new(DELAYED_LANE, 0).page()) {
            let start = from.max(id.position(0));
            match page.whole_window().map(|window| window.ready.first_from(start.slot())) {
                None => return Next::NeedsLoad(start),
                Some(Some(slot)) => return Next::Ready(id.position(slot)),
                Some(None) => {}
            }
        }
        Next::Nothing
    }

    /// A message that is held, or that [`Self::next`] has just found ready.
    pub fn entry(&self, position: Position) -> &Entry {
        let window = self.pages[&position.page()].window.as_ref();
        window.and_then(|window| window.get(position.slot())).expect("the message is in memory")
    }

    /// Gives a ready message to a consumer. A stored one gives up its head: few come back.
    pub fn hold(&mut self, position: Position, table: &mut PageTable) {
        self.edit(position.page(), table, |page, _| {
            let window = page.window.as_mut().expect("the message is in memory");
            window.ready.remove(position.slot());
            window.used = true;
            window.update(position.slot(), |entry| entry.head.take_if(|_| entry.store.is_some()));
            page.held += 1;
        });
    }

    /// Makes a held message ready again, in its own place.
    pub fn restore(
        &mut self,
        position: Position,
        table: &mut PageTable,
        change: impl FnOnce(&mut Entry),
    ) {
        let key = (self.queue, position.page());
        self.edit(key.1, table, |page, table| {
            let window = page.window.as_mut().expect("a held message is in memory");
            window.ready.insert(position.slot());
            let (expires_at, visible_after) = window.update(position.slot(), |entry| {
                change(entry);
                (entry.info.expires_at, entry.visible_after)
            });
            page.held -= 1;
            page.visible_after = page.visible_after.max(visible_after);
            if expires_at < page.sweep_at {
                page.set_sweep(table, key, expires_at);
            }
        });
    }

    pub fn remove(&mut self, position: Position, table: &mut PageTable) -> Entry {
        let entry = self.edit(position.page(), table, |page, _| {
            let window = page.window.as_mut().expect("the message is in memory");
            page.held -= u16::from(!window.ready.contains(position.slot()));
            page.messages -= 1;
            window.used = true;
            window.remove(position.slot())
        });
        self.bytes -= u64::from(entry.info.size);
        entry
    }

    /// Removes every message that is not held, and returns those that are.
    pub fn purge(&mut self, table: &mut PageTable) -> Vec<(Position, Option<StoreId>)> {
        let mut kept = Vec::new();
        let mut bytes = 0;
        for id in self.pages.keys().copied().collect::<Vec<_>>() {
            self.edit(id, table, |page, _| {
                page.messages = page.held;
                let Some(window) = page.window.as_mut().filter(|_| page.held > 0) else { return };
                while let Some(slot) = window.ready.first_from(0) {
                    window.remove(slot);
                }
                for (slot, entry) in window.slots() {
                    bytes += u64::from(entry.info.size);
                    kept.push((id.position(slot), entry.store));
                }
            });
        }
        self.bytes = bytes;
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

    pub fn sweep_at(&mut self, id: PageId, at: Timestamp, table: &mut PageTable) {
        if let Some(page) = self.pages.get_mut(&id) {
            page.set_sweep(table, (self.queue, id), at);
        }
    }
}
