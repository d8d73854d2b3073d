//! From what was observed to findings. Nothing here does I/O or reads a clock.

mod full;
mod host;
mod links;
mod queues;
mod refusals;
#[cfg(test)]
mod tests;
mod work;

pub use links::{hung, unreached};
pub use queues::is_suspect;
pub use refusals::right_and_object;

use super::finding::Finding;
use super::observe::Observation;

/// The most lines of evidence of one sort.
const MOST_LISTED: usize = 3;

pub struct Limits {
    /// How long a message, a unit of work or a branch may wait.
    pub patience_ms: u64,
    /// How far back refusals count.
    pub recent_ms: u64,
}

pub fn judge(seen: &Observation, limits: &Limits) -> Vec<Finding> {
    [
        host::judge(seen, limits),
        links::judge(seen, limits),
        queues::judge(seen, limits),
        work::judge(seen, limits),
        refusals::judge(seen, limits),
    ]
    .concat()
}
