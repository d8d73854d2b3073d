//! What one connection has been allowed and refused.

use std::collections::BTreeMap;

use baton_model::Timestamp;
use baton_model::access::{Object, Right, Rights};

use crate::LinkId;

pub type Need = (Right, Object);

const MAX_REMEMBERED: usize = 4096;
/// So many different refusals of one connection are logged in each period.
const REFUSALS_PER_PERIOD: usize = 64;
const PERIOD_MS: u64 = 60_000;

#[derive(Default)]
pub struct Pass {
    /// What each open link depends on.
    pub needs: BTreeMap<LinkId, Vec<Need>>,
    /// By name, so that a relay's puts cost one lookup. Queues and topics share no right here.
    allowed: BTreeMap<String, Rights>,
    /// The references of recent refusals. Those past the limit share the one under `None`.
    refused: BTreeMap<Option<(u8, Object)>, String>,
    period_ends: Timestamp,
}

pub enum Reference {
    /// The log has it already.
    Old(String),
    New(String),
    /// The last that is logged in this period.
    Last(String),
}

impl Pass {
    pub fn is_known_to_allow(&self, right: Right, name: &str) -> bool {
        self.allowed.get(name).is_some_and(|rights| rights.contains(right))
    }

    pub fn remember(&mut self, right: Right, name: &str) {
        if self.allowed.len() >= MAX_REMEMBERED {
            self.allowed.clear();
        }
        let rights = self.allowed.entry(name.to_owned()).or_default();
        *rights = rights.with(right.into());
    }

    pub fn forget_allowed(&mut self) {
        self.allowed.clear();
    }

    /// A client that keeps trying must not fill the log, so repeats get the same reference.
    pub fn reference(&mut self, (right, on): &Need, fresh: String, now: Timestamp) -> Reference {
        if now >= self.period_ends {
            self.refused.clear();
            self.period_ends = now + PERIOD_MS;
        }
        let key = Some((*right as u8, on.clone()));
        if let Some(old) = self.refused.get(&key).or(self.refused.get(&None)) {
            return Reference::Old(old.clone());
        }
        let is_last = self.refused.len() + 1 >= REFUSALS_PER_PERIOD;
        self.refused.insert(key.filter(|_| !is_last), fresh.clone());
        if is_last { Reference::Last(fresh) } else { Reference::New(fresh) }
    }
}
