//! What is kept for those who watch the queue manager: counts, refusals, events and traces.

mod channels;
mod depth;
mod events;
mod monitoring;
mod paths;
mod refusals;

use baton_model::admin::Histogram;
pub use depth::Gauge;
pub use monitoring::Monitors;
pub use paths::Step;

use crate::queue::Queue;

#[derive(Default)]
pub struct Watch {
    pub latency: Histogram,
    /// Of the queues that have gone.
    pub enqueued: u64,
    pub dequeued: u64,
    pub refusals: refusals::Refusals,
    pub paths: paths::Paths,
    events: events::Events,
}

impl Watch {
    pub fn keep_counts_of(&mut self, gone: &Queue) {
        if !gone.is_temporary() {
            self.enqueued += gone.enqueued;
            self.dequeued += gone.dequeued;
        }
    }
}

/// Someone else's text, at a length that may be kept.
fn clipped(text: &str) -> String {
    format!("{text:.1024}")
}
