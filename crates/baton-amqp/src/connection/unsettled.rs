//! One direction of a session's unsettled deliveries, with their links and cookies.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::{Delivery, LinkId};

/// The ring may have this many settled ids for each that is not, and this many more.
const SPARSENESS: usize = 4;
const SLACK: usize = 256;

/// Recent ids are in a ring, and stragglers in a tree. So the usual delivery costs no search, yet
/// size and the cost of a range depend only on what is outstanding, however far apart the ids are.
#[derive(Debug, Default)]
pub struct Unsettled {
    first: u32,
    ring: VecDeque<Option<(LinkId, u64)>>,
    in_ring: usize,
    stragglers: BTreeMap<u32, (LinkId, u64)>,
}

impl Unsettled {
    fn index(&self, id: u32) -> usize {
        id.wrapping_sub(self.first) as usize
    }

    /// Adds a delivery, and tells whether its id was free.
    #[inline]
    pub fn insert(&mut self, id: u32, link: LinkId, cookie: u64) -> bool {
        if self.stragglers.contains_key(&id) {
            return false;
        }
        while !self.ring.is_empty() && self.index(id) > SPARSENESS * self.in_ring + SLACK {
            if let Some(oldest) = self.ring[0].take() {
                self.stragglers.insert(self.first, oldest);
                self.in_ring -= 1;
            }
            self.trim();
        }
        if self.ring.is_empty() {
            self.first = id;
        }
        let index = self.index(id);
        if index >= self.ring.len() {
            self.ring.resize(index + 1, None);
        }
        let is_free = self.ring[index].replace((link, cookie)).is_none();
        self.in_ring += usize::from(is_free);
        is_free
    }

    /// Tells whether `link` holds this delivery, and forgets it if it is now `settled`.
    #[inline]
    pub fn update(&mut self, id: u32, link: LinkId, settled: bool) -> bool {
        let index = self.index(id);
        let entry = self.ring.get(index).and_then(Option::as_ref);
        let (is_recent, is_held) = (
            entry.is_some(),
            entry.or_else(|| self.stragglers.get(&id)).is_some_and(|it| it.0 == link),
        );
        if is_held && settled && is_recent {
            self.ring[index] = None;
            self.in_ring -= 1;
            self.trim();
        } else if is_held && settled {
            self.stragglers.remove(&id);
        }
        is_held
    }

    pub fn forget_link(&mut self, link: LinkId) {
        self.stragglers.retain(|_, (owner, _)| *owner != link);
        let forgotten =
            self.ring.iter_mut().filter_map(|it| it.take_if(|(owner, _)| *owner == link));
        self.in_ring -= forgotten.count();
        self.trim();
    }

    /// The deliveries from `first` to `last`, in that order. They are forgotten if now `settled`.
    pub fn update_range(
        &mut self,
        first: u32,
        last: u32,
        settled: bool,
    ) -> SmallVec<[Delivery; 2]> {
        let mut found = SmallVec::<[Delivery; 2]>::new();
        let delivery = |(id, (link, cookie))| Delivery { link, id, cookie };
        if !self.stragglers.is_empty() {
            for ids in unwrapped(first, last) {
                if settled {
                    found.extend(self.stragglers.extract_if(ids, |_, _| true).map(delivery));
                } else {
                    found.extend(self.stragglers.range(ids).map(|(id, it)| delivery((*id, *it))));
                }
            }
        }
        let has_stragglers = !found.is_empty();
        for indexes in unwrapped(self.index(first) as u32, self.index(last) as u32) {
            let end = self.ring.len().min((*indexes.end() as usize).saturating_add(1));
            for index in *indexes.start() as usize..end {
                let entry = if settled { self.ring[index].take() } else { self.ring[index] };
                self.in_ring -= usize::from(settled && entry.is_some());
                found.extend(entry.map(|it| delivery((self.first.wrapping_add(index as u32), it))));
            }
        }
        self.trim();
        if has_stragglers {
            found.sort_unstable_by_key(|delivery| delivery.id.wrapping_sub(first));
        }
        found
    }

    fn trim(&mut self) {
        while self.ring.pop_front_if(|entry| entry.is_none()).is_some() {
            self.first = self.first.wrapping_add(1);
        }
    }
}

/// A range of serial numbers as one or two that do not wrap.
fn unwrapped(first: u32, last: u32) -> impl Iterator<Item = RangeInclusive<u32>> {
    let wraps = first > last;
    std::iter::once(first..=if wraps { u32::MAX } else { last }).chain(wraps.then_some(0..=last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_map_and_stays_small() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut unsettled, mut plain) = (Unsettled::default(), BTreeMap::new());
            let mut next = u32::MAX - 2000;
            for step in 0..3000 {
                let (near, link) = (next.wrapping_sub(rng.u32(..400)), LinkId(rng.u64(..2)));
                match rng.u8(..100) {
                    0 => next = next.wrapping_add(rng.u32(..) >> rng.u32(..32)),
                    1 => {
                        unsettled.forget_link(link);
                        plain.retain(|_, (owner, _)| *owner != link);
                    }
                    2 if plain.contains_key(&near) => {
                        let (link, cookie) = plain[&near];
                        assert!(!unsettled.insert(near, link, cookie));
                    }
                    2..60 => {
                        next = next.wrapping_add(rng.u32(1..4));
                        assert_eq!(unsettled.insert(next, link, step), !plain.contains_key(&next));
                        plain.entry(next).or_insert((link, step));
                        assert!(unsettled.ring.len() <= SPARSENESS * 3000 + SLACK + 1);
                    }
                    60..90 => {
                        let is_held = plain.get(&near).is_some_and(|it| it.0 == link);
                        assert_eq!(unsettled.update(near, link, true), is_held);
                        plain.retain(|id, _| !is_held || *id != near);
                    }
                    _ => {
                        let (span, settled) =
                            (rng.u32(..) >> rng.u32(..32).max(rng.u32(..32)), rng.bool());
                        let is_in_range = |id: &u32| id.wrapping_sub(near) <= span;
                        let mut expected: Vec<_> = plain
                            .iter()
                            .map(|(id, it)| (*id, *it))
                            .filter(|it| is_in_range(&it.0))
                            .collect();
                        expected.sort_by_key(|(id, _)| id.wrapping_sub(near));
                        let found = unsettled.update_range(near, near.wrapping_add(span), settled);
                        assert_eq!(
                            Vec::from_iter(found.iter().map(|it| (it.id, (it.link, it.cookie)))),
                            expected
                        );
                        plain.retain(|id, _| !settled || !is_in_range(id));
                    }
                }
            }
        }
    }
}
