//! This host's clock. The engine never reads it, but is told the time.

use std::time::SystemTime;

use crate::Timestamp;

/// Milliseconds since 1970, or 0 if the clock is set before that.
#[inline]
pub fn wall_clock() -> Timestamp {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as Timestamp)
}
