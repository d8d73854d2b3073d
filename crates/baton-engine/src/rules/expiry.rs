//! Expiry and the end of delivery delays, whether or not anyone is consuming.
//!
//! Each page is swept when its first message is due, so the index of expiry times is one entry a
//! page. A sweep may come late, but dispatch never delivers an expired message.

use baton_model::message::NEVER;
use baton_model::position::DELAYED_LANE;
use baton_model::record::{Place, QueueId};
use baton_model::{Position, ReasonCode, Timestamp};

use crate::Engine;
use crate::backlog::PageKey;

/// Keeps a mass expiry from holding up everything else.
const PAGES_PER_STEP: usize = 8;
/// A page is not swept again sooner than this, nor than a few milliseconds for every page with
/// expiring messages: a deep backlog with scattered times must not be read over and over.
const LEAST_INTERVAL_MS: u64 = 50;
const INTERVAL_MS_A_PAGE: u64 = 4;
/// A page stays in memory for its next sweep only if that comes sooner than this.
const SOON_MS: u64 = 250;
/// After a start, this many pages are swept for expiry without waiting for a turn.
const UNPACED_PAGES: usize = 32;
/// With more pages than this, a start leaves expiry for a little later: to put them all in order
/// would take longer than the first deliveries do.
const MANY_PAGES: usize = 512;
const FIRST_DELIVERIES_MS: u64 = 200;

impl Engine {
    /// A store that is out of reach must not stop the clock for the queues of others.
    fn sweeps(&self) -> impl Iterator<Item = &(Timestamp, PageKey)> {
        let troubled = self.stores.troubled;
        self.pages.sweeps.iter().filter(move |(_, (queue, _))| {
            troubled.is_empty() || self.queues[queue].backlog.stores().common(troubled).is_empty()
        })
    }

    pub(crate) fn recover_sweeps(&mut self) {
        let from = Position::new(DELAYED_LANE, 0).page();
        let delayed = self.queues.values_mut().flat_map(|queue| queue.backlog.sweeps(from..));
        self.pages.sweeps = delayed.map(|(due, key)| (*due, key)).collect();
        match self.queues.values().map(|queue| queue.backlog.page_count()).sum::<usize>() {
            0..=MANY_PAGES => self.resume_expiry(),
            _ => self.pages.incomplete_until = Some(self.now + FIRST_DELIVERIES_MS),
        }
    }

    /// A start forgets which pages were resting. Reading each as it falls due would hold up
    /// deliveries and swell the next checkpoints, so they take their turns at the usual pace.
    fn resume_expiry(&mut self) {
        let until = Position::new(DELAYED_LANE, 0).page();
        // The queues take turns too, so that a deep one holds up no other.
        let ranked = self.queues.values_mut().flat_map(|queue| {
            let mut own: Vec<_> = queue.backlog.sweeps(..until).collect();
            own.sort_unstable_by_key(|(due, key)| (**due, *key));
            own.into_iter().enumerate()
        });
        let mut expiring: Vec<_> = ranked.collect();
        expiring.sort_unstable_by_key(|(rank, (due, key))| (*rank, **due, *key));
        for (turn, (_, (due, _))) in (1..).zip(expiring.iter_mut().skip(UNPACED_PAGES)) {
            **due = (**due).max(self.now + turn * INTERVAL_MS_A_PAGE);
        }
        let delayed = self.pages.sweeps.iter().copied().filter(|(_, (_, page))| *page >= until);
        self.pages.sweeps =
            expiring.into_iter().map(|(_, (due, key))| (*due, key)).chain(delayed).collect();
    }

    pub(crate) fn next_sweep(&self) -> Option<Timestamp> {
        let is_idle =
            |(_, (queue, page)): &&(_, PageKey)| !self.queues[queue].backlog.is_loading(*page);
        let next = self.sweeps().next().filter(is_idle).map(|(due, _)| *due);
        next.into_iter().chain(self.pages.incomplete_until).min()
    }

    pub(crate) fn sweep(&mut self) {
        if self.pages.incomplete_until.take_if(|until| *until <= self.now).is_some() {
            self.resume_expiry();
        }
        for _ in 0..PAGES_PER_STEP {
            let Some(&(due, (id, page))) = self.sweeps().next() else { return };
            if due > self.now {
                return;
            }
            let is_delayed = page.position(0).lane() == DELAYED_LANE;
            let next_page = if is_delayed { self.sweeps().nth(1).copied() } else { None };
            let queue = self.queues.get_mut(&id).expect("a page's queue exists");
            if queue.attributes.token && !is_delayed {
                queue.backlog.sweep_at(page, NEVER, &mut self.pages);
                continue;
            }
            // Delays end in order, so none may end past the time of the next page's first.
            let until = next_page
                .map_or(self.now, |(next, _)| self.now.min(next.saturating_sub(1).max(due)));
            let Some((positions, next)) = queue.backlog.due(page, until) else {
                return queue.backlog.load(page.position(0), 0, &mut self.pages, &mut self.outbox);
            };
            let rest = LEAST_INTERVAL_MS.max(INTERVAL_MS_A_PAGE * self.pages.sweeps.len() as u64);
            let next = if is_delayed { next } else { next.max(self.now + rest) };
            queue.backlog.sweep_at(page, next, &mut self.pages);
            let serves_consumers = !queue.consumers.is_empty() && queue.backlog.has_heads(page);
            if next > self.now + SOON_MS && !serves_consumers {
                self.pages.unwanted.push((id, page));
            }
            if is_delayed {
                positions
                    .into_iter()
                    .for_each(|position| self.end_delay(Place { queue: id, position }));
            } else {
                self.expire(id, &positions);
            }
            self.outbox.boundary();
        }
    }

    fn end_delay(&mut self, at: Place) {
        let delay = self.queues[&at.queue].backlog.entry(at.position).info.delay.as_deref();
        let delay = *delay.expect("it is in the delayed lane");
        self.move_to(at, (at.queue, delay.priority.lane()), |info| {
            // The wait that its producer asked for is neither age nor latency.
            (info.delay, info.put_at) = (None, info.put_at.max(delay.until));
        });
    }

    /// Moves messages to the expiry queue or `$sys.undelivered`, or else discards them.
    pub(crate) fn expire(&mut self, id: QueueId, positions: &[Position]) {
        if positions.is_empty() {
            return;
        }
        let expiry_queue = self.queues[&id].attributes.expiry_queue.clone();
        expiry_queue.iter().for_each(|name| self.provide(name));
        for &position in positions {
            let at = Place { queue: id, position };
            let mut wished = self.wished_refuges(at, &expiry_queue).peekable();
            match wished.peek().is_some().then(|| self.refuge(id, wished)).flatten() {
                Some(target) => {
                    self.set_aside(
                        at,
                        target,
                        ReasonCode::EXPIRED,
                        "its time to live ran out".into(),
                    );
                }
                None => drop(self.remove(at, ReasonCode::EXPIRED)),
            }
        }
        self.queue_mut(id).removed.expired += positions.len() as u64;
        self.write_counts(id);
    }
}
