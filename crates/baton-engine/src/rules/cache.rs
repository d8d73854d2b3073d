//! Answers from the stores, and keeping memory within its limit.

use std::ops::Bound::{Excluded, Unbounded};

use baton_model::load::{Load, Loaded};

use crate::backlog::Eviction;
use crate::effect::Purpose;
use crate::link::LinkKey;
use crate::outbox::Barrier;
use crate::{Effect, Engine, LoadTicket, Rest, StoreId};

/// A step gives up after this many pages in a row that it could not free.
const MAX_SPARED: usize = 64;

impl Engine {
    pub(crate) fn fetch_chunk(&mut self, (connection, link): LinkKey, rest: Rest, index: u32) {
        match self.stores.is_open(rest.store) {
            true => {
                let load = Load::Chunk { at: rest.at, index };
                self.outbox.load(
                    rest.store,
                    Purpose::Chunk { connection, link, rest, index },
                    load,
                );
            }
            false => self.chunk_is_missing((connection, link), rest, index),
        }
    }

    /// A message may move to its queue's store while a browser is reading it.
    fn chunk_is_missing(&mut self, key: LinkKey, rest: Rest, index: u32) {
        match self.queues.get(&rest.at.queue).filter(|queue| queue.is_stray(Some(rest.store))) {
            Some(queue) => self.fetch_chunk(key, Rest { store: queue.home, ..rest }, index),
            None => {
                self.outbox.emit(key.0, Barrier::NONE, Effect::Chunk { link: key.1, bytes: None })
            }
        }
    }

    pub(crate) fn take_loaded(&mut self, LoadTicket(purpose): LoadTicket, loaded: Loaded) {
        match (purpose, loaded) {
            (Purpose::Page { store, queue: id, page, serial }, Loaded::Page(messages)) => {
                if let Some(queue) = self.queues.get_mut(&id) {
                    queue.backlog.loaded((store, page, serial), messages, &mut self.pages);
                    self.touch(id);
                }
                self.advance_resumptions();
                self.advance_chores();
            }
            (Purpose::Chosen { serial }, Loaded::Chunk(bytes)) => {
                self.take_chosen_chunk(serial, bytes)
            }
            (Purpose::Relocation { queue }, Loaded::Chunk(bytes)) => {
                self.take_relocated_chunk(queue, bytes)
            }
            (Purpose::Chunk { connection, link, rest, index }, Loaded::Chunk(None)) => {
                self.chunk_is_missing((connection, link), rest, index);
            }
            // The delivery that it continues has left already, so it waits for nothing.
            (Purpose::Chunk { connection, link, .. }, Loaded::Chunk(bytes)) => {
                self.outbox.emit(connection, Barrier::NONE, Effect::Chunk { link, bytes });
            }
            (purpose, _) => unreachable!("the store gave the wrong kind of answer to {purpose:?}"),
        }
    }

    /// The scratch store shares its disk with the journal, whose last room is kept for consumers.
    pub(crate) fn may_spill(&self) -> bool {
        !(self.stores.full.contains(StoreId::JOURNAL)
            || self.stores.full.contains(StoreId::SCRATCH))
    }

    /// Evicts pages in rotation, sparing once those that were read since the last round.
    pub(crate) fn trim_cache(&mut self) {
        while let Some((id, page)) = self.pages.unwanted.pop() {
            if let Some(queue) = self.queues.get_mut(&id) {
                queue.backlog.forget(page, &mut self.pages);
            }
        }
        let mut spared = 0;
        while (self.pages.bytes > self.config.cache_bytes
            || self.pages.resident.len() > self.config.cache_pages)
            && spared < MAX_SPARED.min(2 * self.pages.resident.len())
        {
            let resident = &self.pages.resident;
            let after_hand =
                self.eviction_hand.and_then(|at| resident.range((Excluded(at), Unbounded)).next());
            let (id, page) = *after_hand.or(resident.first()).expect("some page is resident");
            self.eviction_hand = Some((id, page));
            let may_spill = self.may_spill();
            let backlog = &mut self.queues.get_mut(&id).expect("a page's queue exists").backlog;
            spared = match backlog.evict(page, may_spill, &mut self.pages, &mut self.outbox) {
                Eviction::Freed => 0,
                Eviction::Spared => spared + 1,
            };
        }
    }
}
