//! What a record does to the catalog. Every kind of store shares this, and adds what it does to
//! messages and their bodies.

use std::sync::Arc;

use baton_model::load::{PageSummary, Recovered, RecoveredQueue};
use baton_model::record::{Change, Content, Place, QueueId, Record, SeenId};

use super::{Catalog, QueueState};

impl Catalog {
    /// The changes in a commit are left for [`change`](Self::change), and a `Settle` for
    /// [`settle`](Self::settle).
    pub fn record(&mut self, record: &Record) {
        match record {
            Record::Epoch(epoch) => self.epoch = *epoch,
            Record::Define { queue, definition } => {
                self.queue(*queue).definition = Some(Arc::new(definition.clone()));
            }
            Record::Delete { queue } => {
                self.queues.remove(queue);
                self.decided.remove(queue);
            }
            Record::Purge { queue, removed, .. } => self.queue(*queue).removed = *removed,
            Record::Prepare { .. } => self.prepared = Some(Arc::new(record.clone())),
            Record::Chunk { .. } | Record::Commit(_) | Record::Settle(_) => {}
        }
    }

    /// Returns the prepared changes, if they committed.
    pub fn settle(&mut self, decided: u64) -> Vec<Change> {
        self.settled = decided;
        match self.prepared.take().map(Arc::unwrap_or_clone) {
            Some(Record::Prepare { number, changes }) if number <= decided => changes,
            _ => Vec::new(),
        }
    }

    /// Whether `$sys.meta` can have decided this many of the store's parts.
    pub fn is_in_step(&self, decided: u64) -> bool {
        (self.settled..=self.settled + u64::from(self.prepared.is_some())).contains(&decided)
    }

    pub fn change(&mut self, change: &Change) {
        match change {
            Change::Put { at, content, .. } => {
                if let Content::Staged(body) = content {
                    self.kept.remove(body);
                }
                self.puts += 1;
                self.reach(*at);
            }
            Change::Move { to, .. } => self.reach(*to),
            Change::Discard { body } => drop(self.kept.remove(body)),
            Change::Keep { body } => drop(self.kept.insert(*body)),
            Change::Decide { store, number } => drop(self.decided.insert(*store, *number)),
            Change::Mark { at } => {
                self.queue(at.queue).marks[at.position.lane()] = at.position.sequence();
            }
            Change::Count { queue, removed } => self.queue(*queue).removed = *removed,
            Change::Define { queue, definition } => {
                self.queue(*queue).definition = Some(Arc::new((**definition).clone()))
            }
            Change::Epoch(epoch) => self.epoch = *epoch,
            Change::Halt { queue, group, halt: Some(halt) } => {
                self.queue(*queue).halts.insert(*group, (**halt).clone());
            }
            Change::Halt { queue, group, halt: None } => {
                drop(self.queue(*queue).halts.remove(group))
            }
            Change::Remember { queue, .. } => _ = self.queue(*queue),
            Change::Session { key, progress } => drop(self.sessions.insert(*key, progress.clone())),
            Change::ForgetSessions { keys, age } => {
                keys.iter().for_each(|key| drop(self.sessions.remove(key)));
                self.forgotten_age = Some(*age);
            }
            Change::Branch { xid, branch: Some(branch) } => {
                self.branches.insert((**xid).clone(), branch.clone());
            }
            Change::Branch { xid, branch: None } => drop(self.branches.remove(xid)),
            Change::Remove { .. } | Change::Retry { .. } | Change::Forget { .. } => {}
        }
    }

    /// `contents` gives a queue's pages and its duplicate ids.
    pub fn outline<E>(
        &self,
        mut contents: impl FnMut(QueueId) -> Result<(Vec<PageSummary>, Vec<SeenId>), E>,
    ) -> Result<Recovered, E> {
        let mut queues = Vec::new();
        for (&id, state) in &self.queues {
            let (mut pages, mut seen_ids) = contents(id)?;
            // All but the newest are in order already, of which only the stable sort makes use.
            pages.sort_by_key(|page| page.id);
            seen_ids.sort_unstable_by_key(|seen| seen.number);
            queues.push(RecoveredQueue {
                id,
                definition: state.definition.as_deref().cloned(),
                removed: state.removed,
                next_sequence: state.next_sequence,
                marks: state.marks,
                pages,
                halts: state.halts.clone(),
                seen_ids,
            });
        }
        Ok(Recovered {
            epoch: self.epoch,
            queues,
            sessions: self.sessions.clone(),
            forgotten_age: self.forgotten_age,
            kept_bodies: self.kept.iter().copied().collect(),
            decided: self.decided.clone(),
            branches: self.branches.clone(),
        })
    }

    fn reach(&mut self, at: Place) {
        let next = &mut self.queue(at.queue).next_sequence[at.position.lane()];
        *next = (*next).max(at.position.sequence() + 1);
    }

    fn queue(&mut self, queue: QueueId) -> &mut QueueState {
        self.queues.entry(queue).or_default()
    }
}
