//! The duplicate ids that a queue has seen lately.

use std::collections::VecDeque;

use baton_model::message::NEVER;
use baton_model::record::{Change, QueueId, SeenId};
use baton_model::{QueueAttributes, Timestamp};
use rustc_hash::FxHashMap;

use crate::StoreId;
use crate::outbox::Outbox;
use crate::recovery::Parts;

/// Lapsed ids are dropped this often, and no more than this many in one record.
const PRUNE_INTERVAL_MS: u64 = 10_000;
const PRUNE_BATCH: usize = 4096;

#[derive(Default)]
pub struct SeenIds {
    /// When each lapses, and whether a restart would keep it.
    latest: FxHashMap<u128, (Timestamp, bool)>,
    /// Oldest first, each with the store that took its message.
    history: VecDeque<(SeenId, StoreId)>,
    next_number: u64,
}

impl SeenIds {
    pub fn recovered(parts: &Parts<'_>) -> Self {
        let stored =
            parts.iter().flat_map(|(store, it)| it.seen_ids.iter().map(|id| (*id, *store)));
        let mut history: Vec<_> = stored.collect();
        history.sort_by_key(|(seen, _)| seen.number);
        Self {
            latest: history.iter().map(|(seen, _)| (seen.id, (seen.until, true))).collect(),
            next_number: history.last().map_or(0, |(seen, _)| seen.number + 1),
            history: history.into(),
        }
    }

    /// A persistent message repeats only one that was stored too.
    pub fn has(&self, id: u128, store: StoreId, now: Timestamp) -> bool {
        let counts = |(until, is_stored): &(Timestamp, bool)| {
            now < *until && (*is_stored || !store.is_durable())
        };
        self.latest.get(&id).is_some_and(counts)
    }

    /// Copies the ids of a store that is being deleted to another.
    pub fn rescue(&mut self, queue: QueueId, (from, to): (StoreId, StoreId), outbox: &mut Outbox) {
        for (seen, store) in self.history.iter_mut().filter(|(_, store)| *store == from) {
            outbox.boundary();
            outbox.change(to, Change::Remember { queue, seen: *seen });
            *store = to;
        }
    }

    /// When the last of them lapses.
    pub fn needed_until(&self) -> Timestamp {
        self.history.back().map_or(0, |(seen, _)| seen.until)
    }

    /// An id is as durable as its message: were it more so, a resend after a crash would be lost.
    pub fn add(
        &mut self,
        (queue, store): (QueueId, StoreId),
        id: u128,
        (rules, now): (&QueueAttributes, Timestamp),
        outbox: &mut Outbox,
    ) {
        // Two at a time also catch up with a limit that was lowered.
        for _ in 0..2 {
            if self.history.len() >= rules.dedup_max_ids as usize {
                self.drop_oldest(queue, outbox);
            }
        }
        let seen =
            SeenId { number: self.next_number, id, until: now.saturating_add(rules.dedup_window) };
        self.next_number += 1;
        self.latest.insert(id, (seen.until, store.is_durable()));
        self.history.push_back((seen, store));
        if store.is_durable() {
            outbox.change(store, Change::Remember { queue, seen });
        }
    }

    /// Drops some that have lapsed, and returns when to do so again.
    pub fn prune(&mut self, queue: QueueId, now: Timestamp, outbox: &mut Outbox) -> Timestamp {
        for _ in 0..PRUNE_BATCH {
            match self.history.front() {
                Some((seen, _)) if seen.until <= now => self.drop_oldest(queue, outbox),
                Some((seen, _)) => return seen.until.max(now + PRUNE_INTERVAL_MS),
                None => {
                    *self = Self { next_number: self.next_number, ..Self::default() };
                    return NEVER;
                }
            }
        }
        now
    }

    fn drop_oldest(&mut self, queue: QueueId, outbox: &mut Outbox) {
        let Some((old, store)) = self.history.pop_front() else { return };
        if self.latest.get(&old.id) == Some(&(old.until, store.is_durable())) {
            self.latest.remove(&old.id);
        }
        if store.is_durable() {
            outbox.change(store, Change::Forget { queue, number: old.number });
        }
    }
}
