//! Puts at a given rate, whatever the broker does: scenario L.
//!
//! A message's time runs from the tick at which it falls due. So one that must wait for room,
//! because the broker has stalled, counts that wait.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use baton_client::{Confirmation, Producer};
use tokio::sync::Notify;
use tokio::time::{MissedTickBehavior, interval};

use super::Result;
use super::run::Run;

const TICK: Duration = Duration::from_millis(1);
/// Each message that is due and unsent takes memory.
const MOST_BEHIND: u64 = 10_000_000;

#[derive(Default)]
pub struct Pacer {
    has_begun: Notify,
    /// How many messages have fallen due.
    due: Cell<u64>,
    /// Wakes one producer, which wakes another if it has no room for them all.
    more_are_due: Notify,
}

impl Pacer {
    /// Starts the clock when the first producer is ready. Ends only by failing.
    pub async fn tick(&self, run: &Run, rate: u64) -> Box<dyn std::error::Error> {
        self.has_begun.notified().await;
        let (began, mut ticks) = (Instant::now(), interval(TICK));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        while !run.is_stopping() {
            let due = (began.elapsed().as_secs_f64() * rate as f64) as u64;
            if due - run.ledger.issued() > MOST_BEHIND {
                return format!("the broker fell {MOST_BEHIND} messages behind --rate").into();
            }
            self.due.set(due);
            run.ledger.with_stopwatch(|watch, now| watch.start_below(due, now));
            self.more_are_due.notify_one();
            ticks.tick().await;
        }
        self.more_are_due.notify_waiters();
        std::future::pending().await
    }

    pub async fn produce(&self, run: &Run, producer: &Producer, in_flight: usize) -> Result<()> {
        let mut pending = VecDeque::<Confirmation>::with_capacity(in_flight);
        self.has_begun.notify_one();
        while !(run.is_stopping() && pending.is_empty()) {
            let may_put = pending.len() < in_flight && !run.is_stopping();
            if run.ledger.issued() < self.due.get() && !run.is_stopping() {
                if may_put {
                    pending.push_back(producer.start_put(run.ledger.issue()).await?);
                    continue;
                }
                self.more_are_due.notify_one();
            }
            tokio::select! {
                Some(answer) = oldest(&mut pending) => answer.map(|()| run.count_confirmed())?,
                () = self.more_are_due.notified(), if may_put => {}
            }
        }
        Ok(())
    }
}

/// It is safe to cancel.
async fn oldest(pending: &mut VecDeque<Confirmation>) -> Option<baton_client::Result<()>> {
    let answer = pending.front_mut()?.await;
    pending.pop_front();
    Some(answer)
}
