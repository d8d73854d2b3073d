//! Epochs for a copy that takes the place of an original, whose last epoch it cannot know.

/// The original may have been started this often since, even if the clock is wrong.
const LEAP: u64 = 1000;
/// The start of 2025, in seconds.
const CLOCK_ZERO: u64 = 1_735_689_600;
/// A fence is a positive long, so its epoch has 31 bits. A later clock is taken to be wrong.
const LATEST_CLOCK_EPOCH: u64 = (1 << 31) - (1 << 24);

/// Later than any epoch of the original, or of an earlier copy: none of them has been started once
/// a second.
pub fn leap(old: u64, now_in_seconds: u64) -> u64 {
    (old + LEAP).max(of_clock(now_in_seconds))
}

/// The seconds since the start of 2025, or 0 if the clock is plainly wrong.
pub fn of_clock(now_in_seconds: u64) -> u64 {
    let clock = now_in_seconds.saturating_sub(CLOCK_ZERO);
    if clock <= LATEST_CLOCK_EPOCH { clock } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_epoch_follows_the_clock_unless_that_is_wrong() {
        assert_eq!(leap(7, CLOCK_ZERO + 50_000), 50_000);
        for wrong in [0, CLOCK_ZERO + 500, CLOCK_ZERO + (1 << 31)] {
            assert_eq!(leap(7, wrong), 1007);
        }
    }
}
