//! Expiry, whether or not anyone is consuming.
//!
//! Each page is swept when its first message is due, so the index of expiry times is one entry a
//! page. A sweep may come late, but dispatch never delivers an expired message.

use baton_model::message::NEVER;
use baton_model::record::{Place, QueueId};
use baton_model::{Position, ReasonCode, Timestamp};

use crate::Engine;

/// Keeps a mass expiry from holding up everything else.
const PAGES_PER_STEP: usize = 8;
/// A page is not swept again sooner than this, nor than a millisecond for every page with expiring
/// messages: a deep backlog with scattered times must not be read over and over.
const LEAST_INTERVAL_MS: u64 = 50;

impl Engine {
    pub(crate) fn next_sweep(&self) -> Option<Timestamp> {
        let &(due, (queue, page)) = self.pages.sweeps.first()?;
        (!self.queues[&queue].backlog.is_loading(page)).then_some(due)
    }

    pub(crate) fn sweep(&mut self) {
        for _ in 0..PAGES_PER_STEP {
            let Some(&(due, (id, page))) = self.pages.sweeps.first() else { return };
            if due > self.now {
                return;
            }
            let queue = self.queues.get_mut(&id).expect("a page's queue exists");
            if queue.attributes.token {
                queue.backlog.sweep_at(page, NEVER, &mut self.pages);
                continue;
            }
            let Some((expired, next)) = queue.backlog.expired(page, self.now) else {
                return queue.backlog.load(
                    page.position(0),
                    false,
                    &mut self.pages,
                    &mut self.outbox,
                );
            };
            let soonest = self.now + LEAST_INTERVAL_MS.max(self.pages.sweeps.len() as u64);
            queue.backlog.sweep_at(page, next.max(soonest), &mut self.pages);
            self.expire(id, &expired);
        }
    }

    /// Moves ready messages to the expiry queue, or without one discards them.
    pub(crate) fn expire(&mut self, id: QueueId, positions: &[Position]) {
        if positions.is_empty() {
            return;
        }
        let expiry_queue = self.queues[&id].attributes.expiry_queue.clone();
        for &position in positions {
            let at = Place { queue: id, position };
            match expiry_queue.as_deref().and_then(|name| self.refuge(id, Some(name))) {
                Some(target) => {
                    self.set_aside(
                        at,
                        target,
                        ReasonCode::EXPIRED,
                        "its time to live ran out".into(),
                    );
                }
                None => self.remove(at),
            }
        }
        self.queue_mut(id).removed.expired += positions.len() as u64;
        self.write_counts(id);
        self.outbox.boundary();
    }
}
