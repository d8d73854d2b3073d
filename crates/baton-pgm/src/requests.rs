//! When a receiver asks for each packet that it misses.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use crate::MAX_REQUESTED;

/// Each receiver first waits a random part of this, so that one NAK may speak for all.
const BACK_OFF_MICROS: u64 = 20_000;
/// How long a repair is waited for. It doubles each time, up to sixteen times this.
const FIRST_WAIT: Duration = Duration::from_millis(60);
const MAX_DOUBLINGS: u8 = 4;

#[derive(Clone, Copy)]
struct Missing {
    due: Duration,
    doublings: u8,
}

pub struct Requests {
    missing: BTreeMap<u64, Missing>,
    by_time: BTreeSet<(Duration, u64)>,
    random: fastrand::Rng,
}

impl Requests {
    pub fn new(seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { missing: BTreeMap::new(), by_time: BTreeSet::new(), random }
    }

    pub fn len(&self) -> usize {
        self.missing.len()
    }

    fn back_off(&mut self, now: Duration) -> Duration {
        now + Duration::from_micros(self.random.u64(..BACK_OFF_MICROS))
    }

    fn insert(&mut self, sequence: u64, missing: Missing) {
        self.by_time.insert((missing.due, sequence));
        self.missing.insert(sequence, missing);
    }

    fn take(&mut self, sequence: u64) -> Option<Missing> {
        let missing = self.missing.remove(&sequence)?;
        self.by_time.remove(&(missing.due, sequence));
        Some(missing)
    }

    /// They share one time, and so one NAK.
    pub fn add(&mut self, gap: Range<u64>, now: Duration) {
        if !gap.is_empty() {
            let missing = Missing { due: self.back_off(now), doublings: 0 };
            gap.for_each(|sequence| self.insert(sequence, missing));
        }
    }

    pub fn remove(&mut self, sequence: u64) {
        self.take(sequence);
    }

    pub fn remove_before(&mut self, end: u64) {
        while let Some((&oldest, _)) = self.missing.first_key_value().filter(|it| *it.0 < end) {
            self.take(oldest);
        }
    }

    /// The sender has been asked for these, by whichever receiver.
    pub fn confirm(&mut self, sequences: impl Iterator<Item = u64>, now: Duration) {
        let soonest = self.back_off(now) + FIRST_WAIT;
        for sequence in sequences {
            if let Some(missing) = self.take(sequence) {
                self.insert(sequence, Missing { due: missing.due.max(soonest), ..missing });
            }
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.by_time.first().map(|(due, _)| *due)
    }

    /// One NAK's worth of those that are due, in order.
    pub fn ask(&mut self, now: Duration) -> Vec<u64> {
        let due = self.by_time.iter().take_while(|(due, _)| *due <= now).take(MAX_REQUESTED);
        let mut sequences: Vec<u64> = due.map(|(_, sequence)| *sequence).collect();
        sequences.sort_unstable();
        let from = self.back_off(now);
        for &sequence in &sequences {
            let doublings = self.take(sequence).map_or(0, |missing| missing.doublings);
            let due = from + FIRST_WAIT * (1 << doublings);
            self.insert(sequence, Missing { due, doublings: MAX_DOUBLINGS.min(doublings + 1) });
        }
        sequences
    }
}
