//! The keeper's loop: applying what has committed, carrying out orders, and upkeep.

use std::sync::Arc;
use std::time::Duration;

use baton_store::log::Stamp;
use baton_store::{StoreError, Upkeep};
use bytes::Bytes;
use openraft::{AsyncRuntime, Instant};

use super::Keeper;
use super::desk::Order;
use crate::Host;

impl Keeper {
    pub async fn run<H: Host>(mut self, host: Arc<H>) {
        let (desk, started) = (self.desk(), <H::Runtime as AsyncRuntime>::Instant::now());
        // An append that found no room, which the orders behind it wait for.
        let mut stalled = None;
        loop {
            let order = stalled.take().or_else(|| desk.inbox.lock().orders.pop_front());
            if order.is_some() {
                host.disk_delay().await;
            }
            self.apply_committed().unwrap_or_else(|error| self.fail(error));
            let errands = std::mem::take(&mut desk.inbox.lock().errands);
            errands.into_iter().for_each(|errand| errand(&mut self));
            let has_progressed = order.is_some_and(|order| {
                let has_progressed;
                (has_progressed, stalled) = self.carry_out(order);
                has_progressed
            });
            let waits_for_jobs = matches!(stalled, Some(Order::Call(..)));
            let upkeep_at =
                if waits_for_jobs { Ok(None) } else { self.upkeep(&host, started.elapsed()) };
            let upkeep_at = upkeep_at.map_err(|error| self.fail(error)).unwrap_or_default();
            self.publish();
            let written = self.store.as_ref().map_or(u64::MAX, |store| store.last().index);
            desk.cache.lock().trim(written, self.settings.cache_bytes);

            let (is_idle, is_closing) = {
                let inbox = desk.inbox.lock();
                (stalled.is_some() || inbox.orders.is_empty(), inbox.closing)
            };
            if is_closing && is_idle && !waits_for_jobs {
                return desk.inbox.lock().orders.clear();
            } else if is_idle && !(has_progressed && stalled.is_some()) {
                match upkeep_at.map(|at| at.saturating_sub(started.elapsed())) {
                    Some(wait) => drop(H::Runtime::timeout(wait, desk.bell.notified()).await),
                    None => desk.bell.notified().await,
                }
            }
        }
    }

    /// Says whether it did anything, and returns what is left of the order.
    fn carry_out(&mut self, order: Order) -> (bool, Option<Order>) {
        match order {
            Order::Call(true, _) if self.desk.inbox.lock().running_jobs > 0 => (false, Some(order)),
            Order::Call(_, work) => {
                work(self);
                (true, None)
            }
            Order::Append(mut entries, written) => {
                let appended = entries
                    .front()
                    .map_or(Ok(true), |(stamp, payload)| self.append(*stamp, payload));
                match appended {
                    Ok(true) if entries.len() <= 1 => written(true),
                    Ok(appended) => {
                        entries.drain(..usize::from(appended));
                        return (appended, Some(Order::Append(entries, written)));
                    }
                    Err(error) => {
                        self.fail(error);
                        self.publish();
                        written(false);
                    }
                }
                (true, None)
            }
        }
    }

    fn append(&mut self, stamp: Stamp, payload: &Bytes) -> Result<bool, StoreError> {
        self.drop_abandoned_snapshot()?;
        self.store()?.append(stamp, payload)
    }

    /// Starts the jobs that are due, and says when to ask again.
    fn upkeep<H: Host>(
        &mut self,
        host: &Arc<H>,
        now: Duration,
    ) -> Result<Option<Duration>, StoreError> {
        let Some(store) = &mut self.store else { return Ok(None) };
        let again = loop {
            let job = match store.upkeep(now)? {
                Upkeep::Run(job) => job,
                Upkeep::WaitUntil(time) => break Some(time),
                Upkeep::Idle => break None,
            };
            self.desk.inbox.lock().running_jobs += 1;
            let (desk, delays) = (self.desk.clone(), host.clone());
            let work = async move {
                delays.disk_delay().await;
                job();
                desk.tell(|inbox| inbox.running_jobs -= 1);
            };
            host.run_apart("upkeep", Box::pin(work));
        };
        store.take_damage().map_or(Ok(again), Err)
    }
}
