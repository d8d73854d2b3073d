//! When a sender's numbered puts were first sent, without reading the clock for each.

use std::collections::VecDeque;

use super::session::Moment;

/// How many puts of an unbroken stream share one reading.
const INTERVAL: u64 = 256;

/// Puts' numbers, rising, each with a time just before that put was sent.
#[derive(Default)]
pub struct Checkpoints(VecDeque<(u64, Moment)>);

impl Checkpoints {
    /// Notes a put that is sent when all earlier ones have been answered.
    pub fn restart(&mut self, sequence: u64) {
        self.0.clear();
        self.0.push_back((sequence, Moment::now()));
    }

    /// Notes any other put. `oldest` finds the first number that is still unanswered.
    pub fn advance(&mut self, sequence: u64, oldest: impl FnOnce() -> Option<u64>) {
        if sequence.is_multiple_of(INTERVAL) {
            let needed = oldest().and_then(|oldest| self.place(oldest));
            self.0.drain(..needed.unwrap_or(0));
            self.0.push_back((sequence, Moment::now()));
        }
    }

    /// A time no later than the first sending of an unanswered put.
    pub fn before(&self, sequence: u64) -> Option<Moment> {
        self.place(sequence).map(|place| self.0[place].1)
    }

    fn place(&self, sequence: u64) -> Option<usize> {
        self.0.partition_point(|(first, _)| *first <= sequence).checked_sub(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unanswered_put_has_a_recent_checkpoint_and_older_ones_go() {
        let mut checkpoints = Checkpoints::default();
        checkpoints.restart(7);
        for sequence in 8..10_000_u64 {
            let oldest = sequence.saturating_sub(1000).max(7);
            checkpoints.advance(sequence, || Some(oldest));
            let (first, _) = checkpoints.0[checkpoints.place(oldest).unwrap()];
            assert!(first <= oldest && oldest - first < INTERVAL);
            assert!(checkpoints.0.len() <= 5);
        }
    }
}
