//! Which of its numbered puts and units of work took effect, for each session that clients name.
//!
//! Ages are on a clock that a step of the wall clock cannot hurry, and start again at a restart.
//! A session may thus be kept too long, but is never taken for older than it is.

use baton_model::load::Recovered;
use baton_model::record::{Change, Progress, RecordNumber};
use rustc_hash::FxHashMap;

use crate::outbox::{Outbox, Subject};
use crate::{Sequence, StoreId};

const MAX_SESSIONS: usize = 65_536;
const MAX_GAPS: usize = 16;
/// A longer silence may be the wall clock being set.
const LONGEST_TICK_MS: u64 = 60_000;
/// How long a question may have been on its way.
const TRANSIT_MS: u64 = 60_000;

/// What became of a numbered put or unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It took effect, once this record is durable.
    Done(RecordNumber),
    NotDone,
    Unknown,
}

#[derive(Default)]
struct Session {
    progress: Progress,
    /// Units up to this one were asked about, and may no longer commit.
    fenced: u64,
    after: RecordNumber,
    used_at: i64,
    is_stored: bool,
}

pub struct Sessions {
    by_key: FxHashMap<u128, Session>,
    pub retention: u64,
    clock: i64,
    swept_at: i64,
    /// No forgotten session was used after this.
    horizon: Option<i64>,
}

impl Sessions {
    pub fn recovered(stored: &Recovered, retention: u64) -> Self {
        let session = |progress: &Progress| Session {
            progress: progress.clone(),
            is_stored: true,
            ..Session::default()
        };
        Self {
            by_key: stored.sessions.iter().map(|(key, it)| (*key, session(it))).collect(),
            retention,
            clock: 0,
            swept_at: 0,
            horizon: stored.forgotten_age.map(|age| -age.cast_signed()),
        }
    }

    pub fn tick(&mut self, elapsed: u64) {
        self.clock += elapsed.min(LONGEST_TICK_MS).cast_signed();
    }

    fn age(&self, then: i64) -> u64 {
        self.clock.abs_diff(then)
    }

    /// What became of a put that was sent before. `None` for a new one.
    pub fn check_put(&self, Sequence { session, number }: Sequence) -> Option<Verdict> {
        let Session { progress, after, .. } = self.by_key.get(&session)?;
        if number > progress.last {
            None
        } else if number < progress.known_from {
            Some(Verdict::Unknown)
        } else if progress.gaps.iter().any(|(first, last)| (*first..=*last).contains(&number)) {
            Some(Verdict::NotDone)
        } else {
            Some(Verdict::Done(*after))
        }
    }

    pub fn may_commit(&self, Sequence { session, number }: Sequence) -> bool {
        self.by_key.get(&session).is_none_or(|it| number > it.fenced.max(it.progress.last))
    }

    /// Notes that a put or unit takes effect with record `after`. If that is the open record, the
    /// note goes in it.
    pub fn advance(
        &mut self,
        Sequence { session: key, number }: Sequence,
        is_put: bool,
        after: RecordNumber,
        outbox: &mut Outbox,
    ) {
        let session = self.touch(key, outbox);
        let progress = &mut session.progress;
        if is_put && number > progress.last + 1 {
            progress.gaps.push((progress.last + 1, number - 1));
            if progress.gaps.len() > MAX_GAPS {
                progress.known_from = progress.gaps.remove(0).1 + 1;
            }
        }
        progress.last = number;
        session.after = session.after.max(after);
        if after == outbox.open_record() {
            session.is_stored = true;
            let change = Change::Session { key, progress: progress.clone() };
            outbox.restate(Subject::Session(key), change);
        }
    }

    /// Says what became of a unit whose commit was sent `age` ago, and keeps that true.
    pub fn resolve(&mut self, unit: Sequence, age: u64, outbox: &mut Outbox) -> Verdict {
        let session = self.touch(unit.session, outbox);
        session.fenced = session.fenced.max(unit.number);
        let (last, after) = (session.progress.last, session.after);
        let oldest = age.saturating_add(TRANSIT_MS.min(self.retention / 2));
        let may_be_forgotten = last == 0 && self.horizon.is_some_and(|at| self.age(at) <= oldest);
        if age >= self.retention || last > unit.number || may_be_forgotten {
            Verdict::Unknown
        } else if last == unit.number {
            Verdict::Done(after)
        } else {
            Verdict::NotDone
        }
    }

    fn touch(&mut self, key: u128, outbox: &mut Outbox) -> &mut Session {
        let is_due =
            self.by_key.len() >= MAX_SESSIONS || self.age(self.swept_at) >= self.retention / 4;
        if is_due && !self.by_key.contains_key(&key) {
            self.sweep(outbox);
        }
        let session = self.by_key.entry(key).or_default();
        session.used_at = self.clock;
        session
    }

    /// Forgets those past their time, and if there are too many the oldest quarter.
    fn sweep(&mut self, outbox: &mut Outbox) {
        self.swept_at = self.clock;
        let mut by_age: Vec<_> = self.by_key.iter().map(|(key, it)| (it.used_at, *key)).collect();
        by_age.sort_unstable();
        let stale = by_age.partition_point(|(used_at, _)| self.age(*used_at) >= self.retention);
        by_age.truncate(stale.max(if by_age.len() < MAX_SESSIONS { 0 } else { MAX_SESSIONS / 4 }));
        let Some(&(youngest, _)) = by_age.last() else { return };
        self.horizon = Some(youngest);
        let keys = by_age.into_iter().map(|(_, key)| key);
        let keys: Vec<_> =
            keys.filter(|key| self.by_key.remove(key).is_some_and(|it| it.is_stored)).collect();
        if !keys.is_empty() {
            outbox
                .change(StoreId::Journal, Change::ForgetSessions { keys, age: self.age(youngest) });
        }
    }
}
