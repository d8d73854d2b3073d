//! A page's messages while they are in memory.

use std::cell::OnceCell;
use std::collections::VecDeque;

use baton_model::MessageInfo;
use baton_model::keys::GroupKey;
use baton_model::position::SlotSet;
use bytes::Bytes;

use super::group_tags::GroupTags;
use crate::StoreId;
use crate::outbox::Barrier;

/// With this many entries, tags add under a tenth to a window's size, and so need no counting.
const LEAST_FOR_TAGS: usize = 96;

#[derive(Clone)]
pub struct Entry {
    pub info: MessageInfo,
    /// The first chunk, if it is in memory.
    pub head: Option<Bytes>,
    /// `None` for a non-persistent message that has never had to leave memory.
    pub store: Option<StoreId>,
    /// The record that put it here or last changed it.
    pub visible_after: Barrier,
}

impl Entry {
    pub fn head_bytes(&self) -> usize {
        self.head.as_ref().map_or(0, Bytes::len)
    }
}

#[derive(Default)]
pub struct Window {
    first_slot: usize,
    entries: VecDeque<Option<Entry>>,
    head_bytes: usize,
    /// Made by the first search for a group.
    group_tags: OnceCell<Box<GroupTags>>,
    /// The entries that no consumer holds.
    pub ready: SlotSet,
    /// Some of the page's messages are still being loaded, so none may be handed out.
    pub partial: bool,
    /// Answers that are awaited, and the serial number that they will carry.
    pub loads: u8,
    pub serial: u64,
    /// Read since eviction last looked.
    pub used: bool,
}

impl Window {
    pub fn cost(&self) -> usize {
        size_of::<Self>() + self.entries.capacity() * size_of::<Option<Entry>>() + self.head_bytes
    }

    pub fn has_heads(&self) -> bool {
        self.head_bytes > 0
    }

    pub fn get(&self, slot: usize) -> Option<&Entry> {
        self.entries.get(slot.checked_sub(self.first_slot)?)?.as_ref()
    }

    pub fn slots(&self) -> impl Iterator<Item = (usize, &Entry)> {
        (self.first_slot..).zip(&self.entries).filter_map(|(slot, e)| Some((slot, e.as_ref()?)))
    }

    /// The first ready slot from `from` on that may have a message of the group.
    pub fn first_of_group(&self, mut from: usize, group: GroupKey) -> Option<usize> {
        if self.entries.len() < LEAST_FOR_TAGS {
            return self.ready.first_from(from);
        }
        let groups = || self.slots().map(|(slot, entry)| (slot, entry.info.keys.group));
        let tags = self.group_tags.get_or_init(|| Box::new(groups().collect()));
        loop {
            match tags.first_from(from, group)? {
                slot if self.ready.contains(slot) => return Some(slot),
                slot => from = slot + 1,
            }
        }
    }

    pub fn insert(&mut self, slot: usize, entry: Entry) {
        if let Some(tags) = self.group_tags.get_mut() {
            tags.set(slot, entry.info.keys.group);
        }
        if self.entries.is_empty() {
            self.first_slot = slot;
        }
        while slot < self.first_slot {
            self.entries.push_front(None);
            self.first_slot -= 1;
        }
        let index = slot - self.first_slot;
        if index >= self.entries.len() {
            self.entries.resize_with(index + 1, || None);
        }
        self.head_bytes += entry.head_bytes();
        self.entries[index] = Some(entry);
        self.ready.insert(slot);
    }

    pub fn update<T>(&mut self, slot: usize, change: impl FnOnce(&mut Entry) -> T) -> T {
        let entry = self.entries[slot - self.first_slot].as_mut().expect("the slot is occupied");
        self.head_bytes -= entry.head_bytes();
        let result = change(entry);
        self.head_bytes += entry.head_bytes();
        result
    }

    /// Gives back the room of entries that have gone, if that is most of it.
    pub fn shrink(&mut self) {
        while self.entries.pop_back_if(|entry| entry.is_none()).is_some() {}
        if self.entries.len() < self.entries.capacity() / 4 {
            self.entries.shrink_to_fit();
            self.group_tags.take();
        }
    }

    pub fn remove(&mut self, slot: usize) -> Entry {
        let entry = self.entries[slot - self.first_slot].take().expect("the slot is occupied");
        self.head_bytes -= entry.head_bytes();
        self.ready.remove(slot);
        while self.entries.pop_front_if(|entry| entry.is_none()).is_some() {
            self.first_slot += 1;
        }
        entry
    }
}
