//! Times each message from its put to its receipt.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::Serialize;

/// A bucket is the upper bits of an `f32` of seconds, so it is under 1% wide.
const DROPPED_BITS: u32 = 16;

/// Of the messages that set out within the timed window, in seconds.
#[derive(Debug, Serialize)]
pub struct Latency {
    pub p50: f64,
    pub p99: f64,
    pub p999: f64,
    pub worst: f64,
    /// The fewest messages that arrived in one of the window's whole seconds.
    pub slowest_second: Option<u64>,
}

#[derive(Default)]
pub struct Stopwatch {
    /// When each message from number `first` on set out, unless it has arrived.
    started: VecDeque<Option<Instant>>,
    first: u64,
    opened: Option<Instant>,
    closed: Option<Instant>,
    buckets: Vec<u64>,
    worst: Duration,
    arrivals_by_second: Vec<u64>,
}

impl Stopwatch {
    /// Starts the time of all that are numbered below `end`, unless it is running already.
    pub fn start_below(&mut self, end: u64, now: Instant) {
        let length = end.saturating_sub(self.first) as usize;
        self.started.resize(length.max(self.started.len()), Some(now));
    }

    /// The message has been started, and has not arrived before.
    pub fn stop(&mut self, number: u64, now: Instant) {
        let started = self.started[(number - self.first) as usize].take();
        while self.started.pop_front_if(|it| it.is_none()).is_some() {
            self.first += 1;
        }
        let Some(opened) = self.opened else { return };
        count(&mut self.arrivals_by_second, (now - opened).as_secs() as usize);
        let is_inside = |at: &Instant| *at >= opened && self.closed.is_none_or(|end| *at < end);
        if let Some(started) = started.filter(is_inside) {
            let took = now - started;
            self.worst = self.worst.max(took);
            count(&mut self.buckets, (took.as_secs_f32().to_bits() >> DROPPED_BITS) as usize);
        }
    }

    /// Opens the window, or closes it if it is open.
    pub fn mark(&mut self, now: Instant) {
        *(if self.opened.is_none() { &mut self.opened } else { &mut self.closed }) = Some(now);
    }

    pub fn latency(&self) -> Option<Latency> {
        let seconds = 0..(self.closed? - self.opened?).as_secs() as usize;
        let arrivals = seconds.map(|at| self.arrivals_by_second.get(at).copied().unwrap_or(0));
        Some(Latency {
            p50: self.quantile(0.5)?,
            p99: self.quantile(0.99)?,
            p999: self.quantile(0.999)?,
            worst: self.worst.as_secs_f64(),
            slowest_second: arrivals.min(),
        })
    }

    /// Rounded up to the end of its bucket.
    fn quantile(&self, share: f64) -> Option<f64> {
        let (rank, mut seen) = (share * self.buckets.iter().sum::<u64>() as f64, 0);
        let bucket = self.buckets.iter().position(|count| {
            seen += count;
            seen as f64 >= rank
        })?;
        let end = f32::from_bits((bucket as u32 + 1) << DROPPED_BITS);
        Some(f64::from(end).min(self.worst.as_secs_f64()))
    }
}

fn count(counters: &mut Vec<u64>, index: usize) {
    counters.resize(counters.len().max(index + 1), 0);
    counters[index] += 1;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_sets_out_in_the_window_counts_however_late_it_arrives() {
        let (mut watch, began) = (Stopwatch::default(), Instant::now());
        let at = |millis| began + Duration::from_millis(millis);
        watch.start_below(1, at(0));
        watch.mark(at(5000));
        watch.start_below(1001, at(5000));
        // A put that was due earlier keeps that time.
        watch.start_below(7, at(5500));
        (0..1000).rev().for_each(|number| watch.stop(number, at(5000 + number)));
        watch.mark(at(7000));
        watch.start_below(1002, at(7000));
        watch.stop(1000, at(9000));
        watch.stop(1001, at(60_000));

        let found = watch.latency().unwrap();

        for (quantile, exact) in [(found.p50, 0.5), (found.p99, 0.99), (found.p999, 0.999)] {
            assert!((exact..exact * 1.01).contains(&quantile), "{found:?}");
        }
        assert_eq!((found.worst, found.slowest_second), (4.0, Some(0)));
        assert!(watch.started.is_empty());
    }
}
