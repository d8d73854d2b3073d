//! A queue's consumers that pass over some messages.
//!
//! Each reads the queue with a cursor of its own. Many of those would each look at every message,
//! so one that has caught up, and whose selector demands certain values, follows the queue's
//! lookout instead. That reads for all of them, and points out to each what it may want.

use baton_model::position::LANES;
use baton_model::selector::SelectorIndex;
use baton_model::{Position, Selector};
use rustc_hash::FxHashMap;

use crate::link::LinkKey;
use crate::selection::Cursor;

/// With fewer, a lookout would read a message more often than it saves.
const LEAST_FOR_A_LOOKOUT: usize = 4;

#[derive(Default)]
pub struct Choosy {
    /// Those that read for themselves.
    readers: Vec<LinkKey>,
    /// Present while it has followers.
    pub lookout: Option<Box<Lookout>>,
}

pub struct Lookout {
    pub cursor: Cursor,
    pub index: SelectorIndex<LinkKey>,
    followers: FxHashMap<LinkKey, Selector>,
    /// It waits for a load of the message here, so no follower may take a later one.
    pub held_up_at: Option<Position>,
}

impl Choosy {
    pub fn is_empty(&self) -> bool {
        self.readers.is_empty() && self.lookout.is_none()
    }

    /// Followers need no word of what leaves the queue or comes back.
    pub fn readers(&self) -> &[LinkKey] {
        &self.readers
    }

    pub fn add(&mut self, key: LinkKey) {
        self.readers.push(key);
    }

    pub fn remove(&mut self, key: LinkKey) {
        if let Some(lookout) = &mut self.lookout
            && let Some(selector) = lookout.followers.remove(&key)
        {
            lookout.index.remove(key, Some(&selector));
            self.lookout.take_if(|lookout| lookout.followers.is_empty());
        } else if let Some(at) = self.readers.iter().position(|other| *other == key) {
            self.readers.swap_remove(at);
        }
    }

    pub fn held_up_at(&self) -> Option<Position> {
        self.lookout.as_ref()?.held_up_at
    }

    /// Makes a follower of a reader that has looked at everything up to `ends`, if that would help.
    pub fn enlist(
        &mut self,
        (key, selector): (LinkKey, &Selector),
        cursor: &mut Cursor,
        ends: [u64; LANES],
    ) {
        let is_worth_it = match &self.lookout {
            Some(lookout) => lookout.held_up_at.is_none(),
            None => self.readers.len() >= LEAST_FOR_A_LOOKOUT,
        };
        if !is_worth_it || !SelectorIndex::<LinkKey>::can_file(selector) {
            return;
        }
        self.remove(key);
        let lookout = self.lookout.get_or_insert_with(|| {
            let (index, followers) = Default::default();
            Box::new(Lookout { cursor: Cursor::at(ends), index, followers, held_up_at: None })
        });
        lookout.index.insert(key, Some(selector));
        lookout.followers.insert(key, selector.clone());
        cursor.follow();
    }

    /// Has a follower read for itself again.
    pub fn dismiss(&mut self, key: LinkKey, cursor: &mut Cursor) {
        if let Some(lookout) = self.lookout.as_ref().filter(|_| cursor.is_following) {
            cursor.take_over(&lookout.cursor);
            self.remove(key);
            self.add(key);
        }
    }

    pub fn note_return(&mut self, position: Position) {
        self.lookout.iter_mut().for_each(|lookout| lookout.cursor.note_return(position));
    }
}
