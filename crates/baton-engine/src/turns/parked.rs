//! Where a group's messages were passed over, as a few stretches of the queue to search again.

use baton_model::Position;
use baton_model::keys::GroupKey;
use baton_model::position::PAGE_SLOTS;
use smallvec::SmallVec;

use crate::backlog::{Backlog, Next};

/// Past this many, stretches grow instead. That costs searching, but never memory.
const MAX_STRETCHES: usize = 32;

/// Each is a first and a last position in one lane. They are in order and do not overlap.
#[derive(Default)]
pub struct Parked(SmallVec<[(Position, Position); 1]>);

impl Parked {
    /// None of its messages comes before this.
    pub fn first(&self) -> Option<Position> {
        self.0.first().map(|(first, _)| *first)
    }

    pub fn add(&mut self, at: Position) {
        let is_crowded = self.0.len() >= MAX_STRETCHES;
        let joins = |end: Position| {
            end.lane() == at.lane()
                && (is_crowded || end.sequence().abs_diff(at.sequence()) <= PAGE_SLOTS as u64)
        };
        let index = self.0.partition_point(|(first, _)| *first <= at);
        let (before, after) = self.0.split_at_mut(index);
        match (before.last_mut(), after.first_mut()) {
            (Some((_, last)), _) if at <= *last || joins(*last) => *last = at.max(*last),
            (_, Some((first, _))) if joins(*first) => *first = at,
            _ => self.0.insert(index, (at, at)),
        }
    }

    /// The message at `at` is no longer waiting.
    pub fn pass(&mut self, at: Position) {
        match self.0.first_mut() {
            Some(stretch) if *stretch == (at, at) => drop(self.0.remove(0)),
            Some((first, _)) if *first == at => *first = at.next(),
            _ => {}
        }
    }

    /// Moves up to the group's first message.
    pub fn seek(&mut self, backlog: &Backlog, group: GroupKey) -> Next {
        while let Some((first, last)) = self.0.first_mut() {
            let found = backlog.find(*first..=*last, None, Some(group));
            if let Some(at) = found.position() {
                *first = at;
                return found;
            }
            self.0.remove(0);
        }
        Next::Nothing
    }
}
