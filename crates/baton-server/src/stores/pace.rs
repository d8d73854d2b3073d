//! How a store's thread waits between batches that follow each other closely.
//!
//! A client that waits for every commit pays for each wake-up on the way. So the thread runs the
//! connections itself where it can, and elsewhere stays awake.

use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::inbox::{Inbox, State};
use crate::threads::Turn;

/// While each batch follows the last within this time, the thread stays awake between them.
const STAY_AWAKE: Duration = Duration::from_micros(250);
/// It does so only after this many batches in a row during which nobody began to wait. Several
/// clients at work need the processor more.
const LONE_BATCHES: u32 = 8;

/// Past any of these a batch is not light: a second thread would have done more during its sync
/// than the hand-overs cost.
const LIGHT_CYCLE: Duration = Duration::from_millis(1);
const LIGHT_SYNC: Duration = Duration::from_micros(400);
const LIGHT_COMMANDS: u64 = 96;
const LIGHT_BYTES: usize = 32 << 10;
/// A light batch adds one to a score and any other takes some off, so one slow sync changes nothing.
const SCORE_FOR_HELM: u32 = 8;
const MOST_SCORE: u32 = 24;
const PENALTY: u32 = 4;
/// With more than this many connections at work, each look for input may well find some.
const FEW_CONNECTIONS: usize = 2;

/// A batch that has just been synced.
pub struct Synced {
    pub began: Instant,
    pub bytes: usize,
    /// The engine's count so far.
    pub commands: u64,
    /// How many connections it had answers for.
    pub answered: usize,
    /// Nobody began to wait meanwhile.
    pub is_alone: bool,
}

#[derive(Default)]
pub struct Pace {
    /// When the last batch ended, and the engine's count of commands then.
    last: Option<(Instant, u64)>,
    awake_until: Option<Instant>,
    lone_batches: u32,
    score: u32,
    answered: usize,
    turn: Option<Turn>,
}

impl Pace {
    pub fn has_helm(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| !turn.is_over())
    }

    pub fn note(&mut self, batch: &Synced, now: Instant) {
        let Some((ended, commands)) = self.last.replace((now, batch.commands)) else { return };
        self.lone_batches = if batch.is_alone { self.lone_batches.saturating_add(1) } else { 0 };
        let is_brisk = batch.began < ended + STAY_AWAKE && self.lone_batches >= LONE_BATCHES;
        self.awake_until = is_brisk.then(|| now + STAY_AWAKE);
        let is_light = now < ended + LIGHT_CYCLE
            && now < batch.began + LIGHT_SYNC
            && batch.commands - commands <= LIGHT_COMMANDS
            && batch.bytes <= LIGHT_BYTES;
        self.score = match is_light {
            true => MOST_SCORE.min(self.score + 1),
            false => self.score.saturating_sub(PENALTY),
        };
        self.answered = batch.answered;
        self.turn.take_if(|_| self.score < SCORE_FOR_HELM);
    }

    /// Waits for a while other than by sleeping, if that is worth it, and says whether it did.
    pub fn linger(&mut self, inbox: &Inbox, state: &mut MutexGuard<'_, State>) -> bool {
        if self.turn.take_if(|turn| turn.is_over()).is_some() {
            self.score = 0;
        } else if self.turn.is_none() && self.score >= SCORE_FOR_HELM {
            self.turn = Turn::take();
        }
        let is_awake = |until: &Instant| Instant::now() < *until;
        let Some(turn) = &self.turn else {
            let until = self.awake_until.filter(|until| !Turn::is_possible() && is_awake(until));
            return until.inspect(|until| inbox.watch(state, *until)).is_some();
        };
        let (seen, awake_until) = (inbox.rousings(), self.awake_until.filter(|_| turn.may_spin()));
        let work = async {
            while inbox.rousings() == seen && awake_until.as_ref().is_some_and(is_awake) {
                tokio::task::yield_now().await;
            }
            inbox.until_roused_after(seen).await;
            if self.answered > FEW_CONNECTIONS {
                gather(inbox).await;
            }
        };
        MutexGuard::unlocked(state, || turn.run_until(work));
        true
    }
}

/// Lets all the input that has already come join the batch, since none is read during its sync.
async fn gather(inbox: &Inbox) {
    let until = Instant::now() + LIGHT_SYNC;
    loop {
        let seen = inbox.rousings();
        // The first finds which sockets are ready, and the second lets their tasks run.
        tokio::task::yield_now().await;
        tokio::task::yield_now().await;
        if inbox.rousings() == seen || Instant::now() >= until {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pause before a batch and its sync, in µs; its commands; its bytes.
    type Cycle = [u64; 4];
    const LIGHT: Cycle = [60, 100, 4, 1100];

    fn after(cycles: impl IntoIterator<Item = Cycle>) -> Pace {
        let (mut pace, mut now, mut commands) = (Pace::default(), Instant::now(), 0);
        for [pause, sync, more, bytes] in cycles {
            let began = now + Duration::from_micros(pause);
            (now, commands) = (began + Duration::from_micros(sync), commands + more);
            let bytes = bytes as usize;
            pace.note(&Synced { began, bytes, commands, answered: 1, is_alone: true }, now);
        }
        pace
    }

    #[test]
    fn only_a_run_of_light_batches_is_worth_the_helm() {
        assert!(after([LIGHT; 4]).score < SCORE_FOR_HELM);
        assert!(after([LIGHT; 10]).score >= SCORE_FOR_HELM);
        let (seldom, slow) = ([2000, 100, 4, 1100], [60, 900, 4, 1100]);
        for other in [seldom, slow, [60, 100, 500, 1100], [60, 100, 4, 100_000]] {
            let ending_in = |count| after([LIGHT; 99].into_iter().chain(vec![other; count])).score;
            assert!(ending_in(1) >= SCORE_FOR_HELM && ending_in(5) < SCORE_FOR_HELM, "{other:?}");
        }
    }

    #[test]
    fn it_stays_awake_only_for_a_client_that_answers_at_once() {
        assert!(after([LIGHT; 10]).awake_until.is_some());
        assert!(after([[400, 100, 4, 1100]; 10]).awake_until.is_none());
    }
}
