//! What each end of a link keeps through a crash.

use std::collections::BTreeMap;

use baton_model::gateway::{Hello, LANE_COUNT, Marks};
use baton_model::keys::{FIRST_LEDGER_KEY, group_key};
use baton_model::load::Recovered;
use baton_model::record::{Change, Progress, QueueId};
use baton_model::{Refusal, Timestamp};
use rustc_hash::FxHashMap;

use crate::StoreId;
use crate::outbox::{Barrier, Outbox, Subject};

/// Set in the keys of routes' ledgers. The others are the numbers of objects.
const OF_ROUTE: u64 = 1 << 63;

// The tags of the stored numbers.
const ARRIVED: u64 = 0;
const SENT: u64 = 16;
const IN_DOUBT: u64 = 32;
const IS_RESET: u64 = IN_DOUBT + 1;

/// A sender's belongs to its transmission queue, a receiver's to its channel, and a route's to the
/// server that numbers the messages.
#[derive(Default)]
pub struct Ledger {
    /// Stands for the far end; 0 before there has been one.
    pub partner: u64,
    /// How many messages are known to have arrived.
    pub sequence: u64,
    pub arrived: Marks,
    /// A sender's: what may have, and how many more that is.
    pub sent: Marks,
    pub in_doubt: u64,
    /// An operator has said to accept the next partner.
    pub is_reset: bool,

    /// The record of its latest note. Neither this nor what follows is stored.
    pub after: Barrier,
    /// A sender's queue has no message that has arrived.
    pub is_swept: bool,
    /// Since when each destination has been full or disabled.
    pub blocked: BTreeMap<String, Timestamp>,
    /// The number of a message that is to be dead-lettered, and why.
    pub condemned: Option<(u64, Refusal)>,
}

#[derive(Default)]
pub struct Ledgers(FxHashMap<u64, Ledger>);

impl Ledgers {
    pub fn is_key(session: u128) -> bool {
        session >= FIRST_LEDGER_KEY
    }

    pub fn key_of_source(Hello { origin, source, .. }: &Hello) -> u64 {
        group_key(&format!("{source}.{origin}")) | OF_ROUTE
    }

    /// Returns the last object that has one, whose number must not be given out again.
    pub fn recover(&mut self, journal: &Recovered) -> QueueId {
        for (key, progress) in journal.sessions.iter().filter(|it| Self::is_key(*it.0)) {
            self.0.insert(*key as u64, Ledger::read(progress));
        }
        QueueId(self.0.keys().copied().filter(|key| key & OF_ROUTE == 0).max().unwrap_or(0))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn find(&self, key: u64) -> Option<&Ledger> {
        self.0.get(&key)
    }

    pub fn of(&mut self, key: u64) -> &mut Ledger {
        self.0.entry(key).or_default()
    }

    /// Adds it to the open record, and returns that.
    pub fn note(&mut self, key: u64, outbox: &mut Outbox) -> Barrier {
        let (ledger, key) = (self.of(key), FIRST_LEDGER_KEY | u128::from(key));
        let subject = Subject::Session(key);
        if let Some(Change::Session { progress, .. }) = outbox.stated(StoreId::JOURNAL, subject) {
            ledger.write(progress);
        } else {
            let mut progress = Progress::default();
            ledger.write(&mut progress);
            outbox.restate(StoreId::JOURNAL, subject, Change::Session { key, progress });
        }
        ledger.after = outbox.latest();
        ledger.after
    }
}

impl Ledger {
    fn write(&self, progress: &mut Progress) {
        (progress.last, progress.known_from) = (self.sequence, self.partner);
        progress.gaps.clear();
        let others = [self.in_doubt, self.is_reset.into()];
        for (first, values) in
            [(ARRIVED, &self.arrived[..]), (SENT, &self.sent), (IN_DOUBT, &others)]
        {
            for (tag, &value) in (first..).zip(values).filter(|(_, value)| **value > 0) {
                progress.gaps.push((tag, value));
            }
        }
    }

    fn read(progress: &Progress) -> Self {
        let value = |tag| progress.gaps.iter().find(|it| it.0 == tag).map_or(0, |it| it.1);
        let marks = |first| std::array::from_fn::<_, LANE_COUNT, _>(|at| value(first + at as u64));
        Self {
            partner: progress.known_from,
            sequence: progress.last,
            arrived: marks(ARRIVED),
            sent: marks(SENT),
            in_doubt: value(IN_DOUBT),
            is_reset: value(IS_RESET) > 0,
            ..Self::default()
        }
    }

    /// Whether it has nothing that another partner could contradict.
    pub fn takes_any_partner(&self) -> bool {
        self.is_reset || self.partner == 0
    }
}
