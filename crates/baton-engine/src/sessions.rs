//! Which of its numbered puts and units of work took effect, for each session that clients name.
//!
//! Ages are on a clock that a step of the wall clock cannot hurry, and start again at a restart.
//! A session may thus be kept too long, but is never taken for older than it is.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use baton_model::keys::session_owner;
use baton_model::load::Recovered;
use baton_model::record::{Change, Progress};
use rustc_hash::FxHashMap;

use crate::network::Ledgers;
use crate::outbox::{Barrier, Outbox, Subject};
use crate::store_id::StoreSet;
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
    Done(Barrier),
    NotDone,
    Unknown,
}

#[derive(Default)]
struct Session {
    progress: Progress,
    /// Units up to this one were asked about, and may no longer commit.
    fenced: u64,
    after: Barrier,
    used_at: i64,
    /// The stores that have a note of it.
    stores: StoreSet,
}

pub struct Sessions {
    by_key: FxHashMap<u128, Session>,
    pub retention: u64,
    clock: i64,
    swept_at: i64,
    /// No forgotten session was used after this.
    horizon: Option<i64>,
    /// Those that stores have yet to be told to forget.
    forgotten: BTreeMap<StoreSet, Vec<u128>>,
}

impl Sessions {
    pub fn new(retention: u64) -> Self {
        let (by_key, forgotten) = Default::default();
        Self { by_key, retention, clock: 0, swept_at: 0, horizon: None, forgotten }
    }

    /// A session's note goes to the store of each put or unit, so the highest is the latest.
    pub fn recover(&mut self, store: StoreId, stored: &Recovered) {
        for (key, progress) in stored.sessions.iter().filter(|it| !Ledgers::is_key(*it.0)) {
            let session = self.by_key.entry(*key).or_default();
            session.stores.insert(store);
            if progress.last > session.progress.last {
                session.progress.clone_from(progress);
            }
        }
        self.horizon = self.horizon.max(stored.forgotten_age.map(|age| -age.cast_signed()));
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
        after: Barrier,
        outbox: &mut Outbox,
    ) {
        let session = self.touch(key);
        let progress = &mut session.progress;
        if is_put && number > progress.last + 1 {
            progress.gaps.push((progress.last + 1, number - 1));
            if progress.gaps.len() > MAX_GAPS {
                progress.known_from = progress.gaps.remove(0).1 + 1;
            }
        }
        progress.last = number;
        let open = outbox.still_open(after);
        if let Some(store) = open.common(session.stores).iter().chain(open.iter()).next() {
            session.stores.insert(store);
            let change = Change::Session { key, progress: progress.clone() };
            outbox.restate(store, Subject::Session(key), change);
            if is_put {
                // The note speaks for earlier puts too, so it must not outlast those in other stores.
                outbox.involve(outbox.awaited(std::mem::take(&mut session.after)));
            }
        }
        session.after = outbox.join(session.after, after);
    }

    /// Says what became of a unit whose commit was sent `age` ago, and keeps that true.
    pub fn resolve(&mut self, unit: Sequence, age: u64) -> Verdict {
        let session = self.touch(unit.session);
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

    fn touch(&mut self, key: u128) -> &mut Session {
        let is_due =
            self.by_key.len() >= MAX_SESSIONS || self.age(self.swept_at) >= self.retention / 4;
        if is_due && !self.by_key.contains_key(&key) {
            self.sweep();
        }
        let session = self.by_key.entry(key).or_default();
        session.used_at = self.clock;
        session
    }

    /// Forgets those past their time, and if there are too many a quarter: the oldest of the users
    /// who have the most, so that none can push out another's.
    fn sweep(&mut self) {
        self.swept_at = self.clock;
        let mut by_age: Vec<_> = self.by_key.iter().map(|(key, it)| (it.used_at, *key)).collect();
        by_age.sort_unstable();
        let stale = by_age.partition_point(|(used_at, _)| self.age(*used_at) >= self.retention);
        let excess = if by_age.len() < MAX_SESSIONS { 0 } else { MAX_SESSIONS / 4 };
        if excess > stale {
            let mut left = FxHashMap::<u32, usize>::default();
            by_age[stale..]
                .iter()
                .for_each(|it| *left.entry(session_owner(it.1)).or_default() += 1);
            let mut ranked = Vec::new();
            for session in by_age.split_off(stale) {
                let left = left.get_mut(&session_owner(session.1)).expect("counted above");
                ranked.push((Reverse(*left), session));
                *left -= 1;
            }
            ranked.sort_unstable();
            by_age.extend(ranked.into_iter().map(|(_, session)| session));
        }
        by_age.truncate(stale.max(excess));
        let Some(&(youngest, _)) = by_age.iter().max() else { return };
        self.horizon = self.horizon.max(Some(youngest));
        for (_, key) in by_age {
            let stores = self.by_key.remove(&key).map(|it| it.stores).filter(|it| !it.is_empty());
            stores
                .into_iter()
                .for_each(|stores| self.forgotten.entry(stores).or_default().push(key));
        }
    }

    /// This comes between commands, or each would have to wait for all these stores.
    pub fn write_forgotten(&mut self, outbox: &mut Outbox) {
        while let Some((stores, mut keys)) = self.forgotten.pop_first() {
            // One that has come back must not lose its new note.
            keys.retain(|key| {
                self.by_key.get_mut(key).map(|it| it.stores = it.stores.union(stores)).is_none()
            });
            let age = self.age(self.horizon.expect("sessions were forgotten"));
            for store in stores.iter() {
                outbox.change(store, Change::ForgetSessions { keys: keys.clone(), age });
            }
            outbox.boundary();
        }
    }

    /// Copies what a store that is being deleted knows to the journal.
    pub fn rescue(&mut self, from: StoreId, outbox: &mut Outbox) {
        self.write_forgotten(outbox);
        let mut keys: Vec<_> =
            self.by_key.iter_mut().filter(|(_, it)| it.stores.contains(from)).collect();
        keys.sort_unstable_by_key(|(key, _)| **key);
        for (&key, session) in keys {
            session.stores = session.stores.without(from).union(StoreSet::of(StoreId::JOURNAL));
            outbox.change(
                StoreId::JOURNAL,
                Change::Session { key, progress: session.progress.clone() },
            );
            outbox.involve(outbox.awaited(session.after).without(from));
            outbox.boundary();
        }
        if let Some(age) = self.horizon.map(|at| self.age(at)) {
            outbox.change(StoreId::JOURNAL, Change::ForgetSessions { keys: Vec::new(), age });
        }
    }
}

#[cfg(test)]
mod tests {
    use baton_model::keys::session_key;

    use super::*;

    #[test]
    fn a_user_with_many_sessions_pushes_out_only_its_own() {
        let mut sessions = Sessions::new(3_600_000);
        let key = |user, number: usize| session_key(user, &number.to_be_bytes());
        sessions.touch(key("quiet", 0));
        for number in 0..MAX_SESSIONS {
            sessions.tick(1);
            sessions.touch(key("busy", number));
        }
        let keys = [key("quiet", 0), key("busy", 0), key("busy", MAX_SESSIONS / 2)];
        assert_eq!(keys.map(|key| sessions.by_key.contains_key(&key)), [true, false, true]);
    }
}
