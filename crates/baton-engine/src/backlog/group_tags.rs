//! A few bits of each slot's group, side by side, so that a search need not read the entries.

use baton_model::keys::GroupKey;
use baton_model::position::PAGE_SLOTS;

/// A run of this many is compared in a few instructions.
const RUN: usize = 32;

pub struct GroupTags([u16; PAGE_SLOTS]);

impl GroupTags {
    pub fn set(&mut self, slot: usize, group: GroupKey) {
        self.0[slot] = group as u16;
    }

    /// It may also be a slot that is empty, or that has a message of another group.
    pub fn first_from(&self, from: usize, group: GroupKey) -> Option<usize> {
        let tag = group as u16;
        let runs = self.0.as_chunks::<RUN>().0.iter().enumerate().skip(from / RUN);
        // Unlike `any`, this has no early exit to keep it from being vectorised.
        let has_it = |run: &[u16; RUN]| run.iter().map(|it| u16::from(*it == tag)).sum::<u16>() > 0;
        runs.filter(|(_, run)| has_it(run)).find_map(|(number, _)| {
            (from.max(number * RUN)..(number + 1) * RUN).find(|slot| self.0[*slot] == tag)
        })
    }
}

impl FromIterator<(usize, GroupKey)> for GroupTags {
    fn from_iter<I: IntoIterator<Item = (usize, GroupKey)>>(groups: I) -> Self {
        let mut tags = Self([0; PAGE_SLOTS]);
        groups.into_iter().for_each(|(slot, group)| tags.set(slot, group));
        tags
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_same_slot_as_a_plain_search() {
        let group_in = |slot: usize| (slot * slot % 97) as GroupKey;
        let tags: GroupTags = (0..PAGE_SLOTS).map(|slot| (slot, group_in(slot))).collect();
        for (from, group) in (0..=PAGE_SLOTS).flat_map(|from| (0..9).map(move |it| (from, it))) {
            let expected = (from..PAGE_SLOTS).find(|slot| group_in(*slot) == group);
            assert_eq!(tags.first_from(from, group), expected);
        }
    }
}
