//! What is wrong with a store, and what that costs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use baton_model::Position;
use baton_model::position::PAGE_SLOTS;
use baton_model::record::{Change, Place, QueueId, Record};

use crate::StoreError;
use crate::encryption::copies;
use crate::index::{PageKey, seen};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Lost,
    /// Its put seems to be in a broken batch, whose every byte is suspect.
    ProbablyLost,
    /// Likewise its removal.
    MayRepeat,
}

/// Some messages of one queue: all from `first` to `last`, or `messages` among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    pub queue: QueueId,
    pub first: Position,
    pub last: Position,
    pub messages: u64,
    pub fate: Fate,
}

#[derive(Debug, Default)]
pub struct Findings {
    /// A set, so that each is told once.
    damage: BTreeSet<(String, Option<u64>, String)>,
    losses: Vec<Loss>,
    /// What may be wrong beyond the losses, in words.
    pub doubts: Vec<String>,
    suspects: BTreeMap<Place, Fate>,
    /// Records are lost, which may have defined things.
    pub has_gaps: bool,
    /// The newest checkpoint is unreadable, so files that are gone may just have been spent.
    pub(super) is_rebuilt: bool,
    pub(super) directory: String,
}

impl Findings {
    /// Each file, the offset if it has one, and what is wrong there.
    pub fn damage(&self) -> impl Iterator<Item = (&str, Option<u64>, &str)> {
        self.damage.iter().map(|(path, offset, what)| (&**path, *offset, &**what))
    }

    /// By queue, then position.
    pub fn losses(&self) -> Vec<Loss> {
        let mut suspected = Vec::new();
        self.suspects.iter().for_each(|(at, fate)| extend(&mut suspected, *at, *fate));
        suspected.extend(&self.losses);
        suspected.sort_by_key(|loss| (loss.queue, loss.first));
        suspected
    }

    pub fn damaged(&mut self, error: StoreError) {
        let (path, offset, what) = match error {
            StoreError::Damaged { path, offset, what } => (path, Some(offset), what),
            StoreError::Missing { .. } if self.is_rebuilt => return,
            StoreError::Missing { path } => (path, None, "it is missing, and it held data".into()),
            StoreError::Io { action, path, source } => {
                (path, None, format!("cannot {action} it: {source}"))
            }
            // It follows from damage that is named already.
            StoreError::Inconsistent(_) if !self.damage.is_empty() => return,
            StoreError::DatabaseDamaged { path, what } => (path, None, what),
            StoreError::Foreign { path } => (path, None, "it is of another store".into()),
            StoreError::OutOfStep { path, found, expected } => {
                let what = format!(
                    "it has {found} units that span stores, but $sys.meta has {expected} for it"
                );
                (path, None, what)
            }
            other => (self.directory.clone(), None, other.to_string()),
        };
        self.damage.insert((path, offset, what));
    }

    pub(crate) fn lose(&mut self, at: Place, fate: Fate) {
        extend(&mut self.losses, at, fate);
    }

    pub(crate) fn lose_page(&mut self, (queue, page): PageKey, messages: u16) {
        if seen::owner(queue).is_some() {
            return self.doubts.push(format!("{messages} duplicate ids are forgotten."));
        }
        let (first, last) = (page.position(0), page.position(PAGE_SLOTS - 1));
        self.losses.push(Loss { queue, first, last, messages: messages.into(), fate: Fate::Lost });
    }

    pub(crate) fn lose_body(&mut self) {
        self.doubts.push("A message that a unit of work in doubt had put is lost.".to_owned());
    }

    /// A later record took the message from its queue, so nothing is amiss there.
    pub(crate) fn left_anyway(&mut self, at: Place) {
        self.suspects.remove(&at);
    }

    pub(crate) fn gap(&mut self, path: String, offset: u64, batches: RangeInclusive<u64>) {
        let batches = format!("batches {} to {}", batches.start(), batches.end());
        self.has_gaps = true;
        self.doubts.push(format!("Nothing is known of {batches}. {CONSEQUENCE}"));
        // Where whole files are gone, the one before them is not to blame.
        let is_whole_file = |(path, offset, _): &(String, Option<u64>, _)| {
            offset.is_none() && !copies::NAMES.iter().any(|name| path.ends_with(name))
        };
        if !self.is_rebuilt && !self.damage.iter().any(is_whole_file) {
            let what = format!("{batches} are unreadable");
            self.damaged(StoreError::Damaged { path, offset, what });
        }
    }

    pub(super) fn lost_segment(&mut self, path: &str) {
        self.has_gaps = true;
        if !self.is_rebuilt {
            self.doubts.push(format!("What is gone of {path} may have held writes. {CONSEQUENCE}"));
        }
    }

    pub(crate) fn lost_batch(&mut self, path: &str, offset: u64, records: Option<&[Record]>) {
        self.has_gaps = true;
        let batch = format!("the batch at offset {offset} of {path}");
        self.doubts.push(match records {
            None => format!("Nothing is known of {batch}. {CONSEQUENCE}"),
            Some(_) => format!(
                "What is listed for {batch} was read from its broken records. {CONSEQUENCE}"
            ),
        });
        for record in records.unwrap_or_default() {
            let (Record::Commit(changes) | Record::Prepare { changes, .. }) = record else {
                continue;
            };
            for change in changes {
                if let Change::Remove { at, .. } | Change::Move { from: at, .. } = change
                    && self.suspects.remove(at).is_none()
                {
                    self.suspects.insert(*at, Fate::MayRepeat);
                }
                if let Change::Put { at, .. } | Change::Move { to: at, .. } = change {
                    self.suspects.insert(*at, Fate::ProbablyLost);
                }
            }
        }
    }

    pub(crate) fn out_of_step(&mut self, error: StoreError) {
        if let StoreError::OutOfStep { found, expected, .. } = error {
            let (first, last) = (found.min(expected) + 1, found.max(expected));
            let lacking = if found < expected { "this store" } else { "$sys.meta" };
            self.doubts.push(format!(
                "Units of work {first} to {last} among those that span stores are partial: {lacking} lacks its part of them."
            ));
        }
        self.damaged(error);
    }
}

const CONSEQUENCE: &str = "Whatever was written there is undone: puts are lost, consumed messages \
    come again, and definitions are as before. A unit of work there that spanned stores is partial.";

fn extend(losses: &mut Vec<Loss>, Place { queue, position }: Place, fate: Fate) {
    match losses.last_mut() {
        Some(run) if (run.queue, run.last.next(), run.fate) == (queue, position, fate) => {
            (run.last, run.messages) = (position, run.messages + 1);
        }
        _ => losses.push(Loss { queue, first: position, last: position, messages: 1, fate }),
    }
}
