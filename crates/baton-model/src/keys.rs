//! Hashes that stand for a message's identifiers. They are stored, so they must never change.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

/// What JMS puts before a message id, but not a correlation id, that does not begin with `ID:`.
pub const NO_PREFIX: &str = "ID:AMQP_NO_PREFIX:";

/// Lets the queue manager find messages without reading them. 0 stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keys {
    pub message_id: u32,
    pub correlation_id: u32,
    pub group: GroupKey,
}

/// Groups whose keys collide only take turns with each other.
pub type GroupKey = u64;

/// An identifier that a message must have to be wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdKey {
    Message(u32),
    Correlation(u32),
}

impl Keys {
    pub fn ids(self) -> [IdKey; 2] {
        [IdKey::Message(self.message_id), IdKey::Correlation(self.correlation_id)]
    }
}

/// The key of an identifier as JMS writes it. A message id keeps its key as a correlation id.
pub fn id_key(jms_id: &str) -> u32 {
    (xxh3_64(jms_id.strip_prefix(NO_PREFIX).unwrap_or(jms_id).as_bytes()) as u32).max(1)
}

pub fn group_key(group: &str) -> GroupKey {
    xxh3_64(group.as_bytes()).max(1)
}

/// The key of a duplicate id, or of a client's name for its session.
pub fn wide_key(bytes: &[u8]) -> u128 {
    xxh3_128(bytes)
}

const SESSION_BITS: u32 = 104;
/// From here on, the keys of sessions belong to the ledgers of links.
pub const FIRST_LEDGER_KEY: u128 = u128::MAX << 64;

/// Keeps one user's sessions apart from another's.
pub fn session_key(user: &str, session: &[u8]) -> u128 {
    let user = xxh3_64(user.as_bytes());
    let hash = xxh3_128_with_seed(session, user) >> (128 - SESSION_BITS);
    let key = u128::from(user) << SESSION_BITS | hash;
    if key >= FIRST_LEDGER_KEY { key ^ 1 << 64 } else { key }
}

/// The same for all of one user's sessions, and for few other users'.
pub fn session_owner(key: u128) -> u32 {
    (key >> SESSION_BITS) as u32
}
