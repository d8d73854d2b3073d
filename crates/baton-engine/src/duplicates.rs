//! The duplicate ids that a queue has seen lately.

use std::collections::VecDeque;

use baton_model::record::{Change, QueueId, SeenId};
use baton_model::{QueueAttributes, Timestamp};
use rustc_hash::FxHashMap;

use crate::StoreId;
use crate::outbox::Outbox;

#[derive(Default)]
pub struct SeenIds {
    /// When each was last taken as new.
    times: FxHashMap<u128, Timestamp>,
    /// Oldest first, each with whether the journal has it.
    history: VecDeque<(SeenId, bool)>,
    next_number: u64,
}

impl SeenIds {
    pub fn recovered(stored: &[SeenId]) -> Self {
        Self {
            times: stored.iter().map(|seen| (seen.id, seen.at)).collect(),
            history: stored.iter().map(|seen| (*seen, true)).collect(),
            next_number: stored.last().map_or(0, |seen| seen.number + 1),
        }
    }

    pub fn has(&self, id: u128, rules: &QueueAttributes, now: Timestamp) -> bool {
        self.times.get(&id).is_some_and(|at| now.saturating_sub(*at) < rules.dedup_window)
    }

    /// When the last of them stops counting.
    pub fn needed_until(&self, rules: &QueueAttributes) -> Timestamp {
        self.history.back().map_or(0, |(seen, _)| seen.at.saturating_add(rules.dedup_window))
    }

    /// An id is as durable as its message: were it more so, a resend after a crash would be lost.
    pub fn add(
        &mut self,
        (queue, store): (QueueId, StoreId),
        id: u128,
        (rules, now): (&QueueAttributes, Timestamp),
        outbox: &mut Outbox,
    ) {
        let is_stale = |seen: &SeenId| now.saturating_sub(seen.at) >= rules.dedup_window;
        // A few at a time keep pace, and keep the record small after a long lull.
        for _ in 0..4 {
            let is_full = self.history.len() >= rules.dedup_max_ids as usize;
            let oldest = self.history.pop_front_if(|(seen, _)| is_full || is_stale(seen));
            let Some((old, is_stored)) = oldest else { break };
            if self.times.get(&old.id) == Some(&old.at) {
                self.times.remove(&old.id);
            }
            if is_stored {
                outbox.change(StoreId::Journal, Change::Forget { queue, number: old.number });
            }
        }
        if rules.dedup_window > 0 {
            let seen = SeenId { number: self.next_number, id, at: now };
            self.next_number += 1;
            self.times.insert(id, now);
            self.history.push_back((seen, store == StoreId::Journal));
            if store == StoreId::Journal {
                outbox.change(store, Change::Remember { queue, seen });
            }
        }
    }
}
