//! Changes to pages that no checkpoint holds yet.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::Timestamp;
use baton_model::message::{Attempts, NEVER};
use baton_model::position::SlotSet;
use baton_model::record::{Place, QueueId};
use rustc_hash::FxHashMap;

use super::{Entry, PageKey};
use crate::files::{Extent, FileId};

#[derive(Clone, Default)]
pub struct Delta {
    /// These queues lost all their earlier pages.
    cleared: BTreeSet<QueueId>,
    pages: FxHashMap<PageKey, Box<PageDelta>>,
    added: usize,
    /// The weight of the bodies in each file that a further message came to share.
    shared: BTreeMap<FileId, u64>,
    /// About how many pages of older layers a replay of these changes has to read.
    pub reads: usize,
}

#[derive(Clone, Default)]
struct PageDelta {
    /// Includes entries removed since, until all of them are.
    added: Vec<Entry>,
    still_added: SlotSet,
    removed: SlotSet,
    /// Some of those were in an older layer.
    removes_older: bool,
    loss: Loss,
    retried: BTreeMap<u16, Attempts>,
}

/// What a page has lost of the older layers' entries.
#[derive(Clone, Copy, Default)]
pub struct Loss {
    pub messages: u16,
    pub bytes: u64,
    /// Nothing that is left of the saved page is due before this.
    pub first_due: Timestamp,
    /// Some went without their size, so only the page itself can tell what is left.
    is_unmeasured: bool,
}

/// What one layer knows about a message.
pub enum Lookup<'a> {
    Found(&'a Entry),
    Gone,
    Older,
}

pub fn key_of(at: Place) -> PageKey {
    (at.queue, at.position.page())
}

impl PageDelta {
    fn survivors(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.added.iter().filter(|entry| self.still_added.contains(entry.slot.into()))
    }
}

impl Delta {
    pub fn weight(&self) -> usize {
        self.added + self.pages.len()
    }

    /// About how many pages have only gained messages.
    pub fn growing_pages(&self) -> usize {
        self.pages.len().saturating_sub(self.reads)
    }

    pub fn add(&mut self, at: Place, entry: Entry) {
        let page = self.pages.entry(key_of(at)).or_default();
        // A message that moved to another store may come back to its old place.
        if page.removed.contains(at.position.slot()) {
            self.added -= page.added.extract_if(.., |earlier| earlier.slot == entry.slot).count();
            page.retried.remove(&entry.slot);
        }
        page.still_added.insert(at.position.slot());
        // With thousands of queues, most pages gain only one or two.
        if page.added.len() < 2 {
            page.added.reserve_exact(1);
        }
        page.added.push(entry);
        self.added += 1;
    }

    pub fn remove(&mut self, at: Place, size: Option<u32>) {
        let page = self.pages.entry(key_of(at)).or_default();
        if !page.still_added.contains(at.position.slot()) {
            self.reads += usize::from(!std::mem::replace(&mut page.removes_older, true));
            if !page.removed.contains(at.position.slot()) {
                page.loss.messages += 1;
                page.loss.bytes += u64::from(size.unwrap_or(0));
                page.loss.is_unmeasured |= size.is_none();
            }
        }
        page.removed.insert(at.position.slot());
        page.still_added.remove(at.position.slot());
        if page.still_added.is_empty() {
            self.added -= std::mem::take(&mut page.added).len();
        }
    }

    pub fn retry(&mut self, at: Place, attempts: Attempts) {
        let page = self.pages.entry(key_of(at)).or_default();
        page.retried.insert(at.position.slot() as u16, attempts);
    }

    pub fn share(&mut self, chunks: &[Extent]) {
        for chunk in chunks {
            *self.shared.entry(chunk.file).or_default() += chunk.weight();
        }
    }

    pub fn shared(&self) -> impl Iterator<Item = (FileId, u64)> {
        self.shared.iter().map(|(file, weight)| (*file, *weight))
    }

    pub fn clear(&mut self, queue: QueueId) {
        self.cleared.insert(queue);
        let dropped = self.pages.extract_if(|key, _| key.0 == queue);
        self.added -= dropped.map(|(_, page)| page.added.len()).sum::<usize>();
    }

    pub fn clears(&self, queue: QueueId) -> bool {
        self.cleared.contains(&queue)
    }

    pub fn clears_any(&self) -> bool {
        !self.cleared.is_empty()
    }

    /// The page's new entries, unless it has lost any that it had. Their attempts may be stale.
    pub fn additions(&self, key: PageKey) -> Option<impl Iterator<Item = &Entry>> {
        let page = self.pages.get(&key);
        let loses = self.clears(key.0) || page.is_some_and(|page| page.removes_older);
        (!loses).then(|| page.into_iter().flat_map(|page| page.survivors()))
    }

    /// What the page has gained and lost, unless that takes a look at the page.
    pub fn balance(&self, key: PageKey) -> Option<(impl Iterator<Item = &Entry>, Loss)> {
        let page = self.pages.get(&key);
        let loss = page.map(|page| page.loss).unwrap_or_default();
        let gains = page.into_iter().flat_map(|page| page.survivors());
        (!self.clears(key.0) && !loss.is_unmeasured).then_some((gains, loss))
    }

    /// Follows a removal from a saved page, given all that page's slots and times.
    pub fn note_first_due(
        &mut self,
        key: PageKey,
        saved: impl Iterator<Item = (usize, Timestamp)>,
    ) {
        let page = self.pages.entry(key).or_default();
        let left = saved.filter(|(slot, _)| !page.removed.contains(*slot));
        page.loss.first_due = left.map(|(_, due)| due).min().unwrap_or(NEVER);
    }

    /// The slots of the page that were removed in this layer, but for a purge.
    pub fn removals(&self, key: PageKey) -> Option<&SlotSet> {
        self.pages.get(&key).map(|page| &page.removed)
    }

    /// Whether all that happened to the page is that it gained entries behind `slot`.
    pub fn only_extends(&self, key: PageKey, slot: u16) -> bool {
        self.pages.get(&key).is_some_and(|page| page.retried.is_empty())
            && self.additions(key).is_some_and(|mut added| added.all(|entry| entry.slot > slot))
    }

    /// In no order.
    pub fn keys(&self) -> impl Iterator<Item = PageKey> {
        self.pages.keys().copied()
    }

    /// Each may come more than once.
    pub fn files(&self) -> impl Iterator<Item = FileId> {
        let entries = self.pages.values().flat_map(|page| page.survivors());
        let files = entries.flat_map(|entry| &entry.chunks).map(|chunk| chunk.file);
        let mut last = None;
        files.filter(move |file| last.replace(*file) != Some(*file))
    }

    pub fn lookup(&self, at: Place) -> Lookup<'_> {
        let slot = at.position.slot();
        let page = self.pages.get(&key_of(at));
        let added = page.and_then(|page| page.survivors().rfind(|e| usize::from(e.slot) == slot));
        match added {
            Some(entry) => Lookup::Found(entry),
            None if self.clears(at.queue) => Lookup::Gone,
            None if page.is_some_and(|page| page.removed.contains(slot)) => Lookup::Gone,
            None => Lookup::Older,
        }
    }

    pub fn attempts(&self, at: Place) -> Option<Attempts> {
        self.pages.get(&key_of(at))?.retried.get(&(at.position.slot() as u16)).copied()
    }

    /// Turns the page as the layer below has it into the page as this layer has it.
    pub fn update(&self, key: PageKey, entries: &mut Vec<Entry>) {
        if self.clears(key.0) {
            entries.clear();
        }
        let Some(page) = self.pages.get(&key) else { return };
        entries.retain(|entry| !page.removed.contains(entry.slot.into()));
        entries.extend(page.survivors().cloned());
        entries.sort_by_key(|entry| entry.slot);
        for (slot, attempts) in &page.retried {
            if let Ok(found) = entries.binary_search_by_key(slot, |entry| entry.slot) {
                entries[found].info.attempts = *attempts;
            }
        }
    }
}
