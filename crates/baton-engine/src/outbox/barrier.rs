//! What an effect waits for.

use std::collections::VecDeque;

use crate::store_id::{StoreId, StoreSet};
use crate::{ConnectionId, Effect};

/// The records up to a number, in some stores. Records are numbered across all stores, so that a
/// slow one holds up only what depends on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Barrier {
    pub(super) up_to: u64,
    pub(super) stores: StoreSet,
}

impl Barrier {
    pub const NONE: Self = Self { up_to: 0, stores: StoreSet::EMPTY };
    /// The journal's first record, which begins the epoch.
    pub const EPOCH: Self = Self { up_to: 1, stores: StoreSet::of(StoreId::JOURNAL) };

    /// Waits for both, and perhaps for more than `Outbox::join` would.
    pub fn union(self, other: Self) -> Self {
        Self { up_to: self.up_to.max(other.up_to), stores: self.stores.union(other.stores) }
    }
}

/// For each store, the first record that must still be waited for.
pub struct Frontier([u64; StoreId::COUNT]);

impl Default for Frontier {
    fn default() -> Self {
        Self([u64::MAX; StoreId::COUNT])
    }
}

impl Frontier {
    /// Says whether it moved forward.
    pub fn set(&mut self, store: StoreId, first: Option<u64>) -> bool {
        let first = first.unwrap_or(u64::MAX);
        std::mem::replace(&mut self.0[store.index()], first) < first
    }

    /// The part of a barrier that still stands.
    pub fn remainder(&self, Barrier { up_to, stores }: Barrier) -> Barrier {
        let stores: StoreSet = stores.iter().filter(|it| self.0[it.index()] <= up_to).collect();
        Barrier { up_to: if stores.is_empty() { 0 } else { up_to }, stores }
    }
}

type Addressed = (ConnectionId, Effect);

/// Effects that wait, by record number and then in the order they were made.
#[derive(Default)]
pub struct Held(VecDeque<(Barrier, Vec<Addressed>)>);

impl Held {
    /// Says whether it is the first to wait for just this.
    pub fn add(&mut self, barrier: Barrier, effect: Addressed) -> bool {
        let is_earlier = |(other, _): &(Barrier, _)| other.up_to <= barrier.up_to;
        let end = match self.0.back().is_none_or(is_earlier) {
            true => self.0.len(),
            false => self.0.partition_point(is_earlier),
        };
        match self.0.get_mut(end.wrapping_sub(1)).filter(|(other, _)| *other == barrier) {
            Some((_, effects)) => {
                effects.push(effect);
                false
            }
            None => {
                self.0.insert(end, (barrier, vec![effect]));
                true
            }
        }
    }

    pub fn release(&mut self, frontier: &Frontier, into: &mut Vec<Addressed>) {
        self.0.retain_mut(|(barrier, effects)| {
            let waits = frontier.remainder(*barrier) != Barrier::NONE;
            if !waits {
                into.append(effects);
            }
            waits
        });
    }
}
