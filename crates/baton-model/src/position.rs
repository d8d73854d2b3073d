//! A message's place in its queue, which is also its identity.

use std::fmt;
use std::str::FromStr;

/// A queue has a lane for each priority, then one for messages whose delivery is delayed.
pub const LANES: usize = 11;
pub const DELAYED_LANE: usize = 10;

/// How many consecutive positions make a page.
pub const PAGE_SLOTS: usize = 512;

const SEQUENCE_BITS: u32 = 60;

/// A priority from 0 (last) to 9 (first).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Priority(u8);

impl Priority {
    /// What AMQP and JMS assume when a message gives none.
    pub const DEFAULT: Self = Self(4);

    pub fn new(priority: u8) -> Option<Self> {
        (priority <= 9).then_some(Self(priority))
    }

    /// Treats anything above 9 as 9.
    pub fn capped(priority: u8) -> Self {
        Self(priority.min(9))
    }

    pub fn get(self) -> u8 {
        self.0
    }

    /// Lane 0 is delivered first.
    pub fn lane(self) -> usize {
        usize::from(9 - self.0)
    }
}

/// A lane, then a sequence number given at commit. Ascending positions are delivery order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position(u64);

impl Position {
    pub fn new(lane: usize, sequence: u64) -> Self {
        debug_assert!(lane < LANES && sequence < 1 << SEQUENCE_BITS);
        Self((lane as u64) << SEQUENCE_BITS | sequence)
    }

    /// The inverse of [`Position::bits`], unless the bits name no lane.
    pub fn from_bits(bits: u64) -> Option<Self> {
        (Self(bits).lane() < LANES).then_some(Self(bits))
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    pub fn lane(self) -> usize {
        (self.0 >> SEQUENCE_BITS) as usize
    }

    /// Not for the delayed lane, whose messages keep their priorities themselves.
    pub fn priority(self) -> Priority {
        Priority(9 - self.lane() as u8)
    }

    pub fn sequence(self) -> u64 {
        self.0 & ((1 << SEQUENCE_BITS) - 1)
    }

    pub fn page(self) -> PageId {
        PageId(self.0 / PAGE_SLOTS as u64)
    }

    pub fn slot(self) -> usize {
        (self.0 % PAGE_SLOTS as u64) as usize
    }

    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// As `PRIORITY.NUMBER`. A delayed message has yet to get the position that users know it by.
impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lane() {
            DELAYED_LANE => write!(f, "delayed.{}", self.sequence()),
            _ => write!(f, "{}.{}", self.priority().get(), self.sequence()),
        }
    }
}

impl FromStr for Position {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = |(priority, number): (&str, &str)| {
            let lane = Priority::new(priority.parse().ok()?)?.lane();
            let sequence = number.parse().ok().filter(|it: &u64| *it < 1 << SEQUENCE_BITS)?;
            Some(Self::new(lane, sequence))
        };
        let position = text.split_once('.').and_then(read);
        position.ok_or_else(|| format!("`{text:.64}` is not a position, such as 4.17"))
    }
}

/// A run of [`PAGE_SLOTS`] positions in one lane: the unit in which queues are indexed and cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PageId(u64);

impl PageId {
    pub fn position(self, slot: usize) -> Position {
        debug_assert!(slot < PAGE_SLOTS);
        Position(self.0 * PAGE_SLOTS as u64 + slot as u64)
    }
}

/// A set of the slots in one page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SlotSet([u64; PAGE_SLOTS / 64]);

impl SlotSet {
    pub fn insert(&mut self, slot: usize) {
        self.0[slot / 64] |= 1 << (slot % 64);
    }

    pub fn remove(&mut self, slot: usize) {
        self.0[slot / 64] &= !(1 << (slot % 64));
    }

    pub fn contains(&self, slot: usize) -> bool {
        self.0[slot / 64] & (1 << (slot % 64)) != 0
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    /// The lowest member that is `slot` or higher.
    pub fn first_from(&self, slot: usize) -> Option<usize> {
        let mut mask = u64::MAX << (slot % 64);
        for (index, word) in self.0.iter().enumerate().skip(slot / 64) {
            if word & mask != 0 {
                return Some(index * 64 + (word & mask).trailing_zeros() as usize);
            }
            mask = u64::MAX;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_sort_by_priority_then_sequence() {
        let at = |priority, sequence| Position::new(Priority::capped(priority).lane(), sequence);
        assert!(at(9, 1_000_000) < at(4, 0) && at(4, 0) < at(4, 1) && at(4, 1) < at(0, 0));
        assert_eq!(at(200, 7).priority().get(), 9);
        assert_eq!(at(3, 1000).page().position(at(3, 1000).slot()), at(3, 1000));
    }

    #[test]
    fn a_position_reads_back_as_it_prints() {
        let position = Position::new(Priority::capped(7).lane(), 1000);
        assert_eq!((position.to_string(), "7.1000".parse()), ("7.1000".to_owned(), Ok(position)));
        for bad in ["", "4", "10.1", "4.-1", "4.1.2", "delayed.1", "4.1152921504606846976"] {
            assert!(bad.parse::<Position>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_slot_set_finds_the_next_member() {
        let mut set = SlotSet::default();
        [3, 64, 511].into_iter().for_each(|slot| set.insert(slot));
        let found = [0, 3, 4, 65, 512].map(|slot| set.first_from(slot));
        assert_eq!(found, [Some(3), Some(3), Some(64), Some(511), None]);
    }
}
