//! The one place where a record changes the index, whether just written or replayed.

use std::sync::Arc;

use baton_model::MessageInfo;
use baton_model::record::{BodyId, Change, Content, Place, QueueId, Record};
use smallvec::smallvec;

use super::{Chunks, Entry, Index, QueueState, seen};
use crate::StoreError;
use crate::files::Extent;

impl Index {
    /// `contents` yields where the journal holds each piece of content in the record, in order.
    pub fn apply(
        &mut self,
        record: &Record,
        contents: &mut impl Iterator<Item = Extent>,
    ) -> Result<(), StoreError> {
        let mut next_content = || contents.next().expect("the codec reports every content");
        match record {
            Record::Epoch(epoch) => {
                self.catalog.epoch = *epoch;
                self.catalog.staged.retain(|body, _| self.catalog.kept.contains(body));
            }
            Record::Define { queue, definition } => {
                self.queue(*queue).definition = Some(Arc::new(definition.clone()));
            }
            Record::Delete { queue } => {
                self.catalog.queues.remove(queue);
                self.catalog.decided.remove(queue);
                self.active.clear(*queue);
                self.active.clear(seen::shadow(*queue));
            }
            Record::Purge { queue, keep, removed } => {
                let places = keep.iter().map(|&position| Place { queue: *queue, position });
                let kept: Vec<(Place, Entry)> = places
                    .map(|at| self.expect(at).map(|entry| (at, entry)))
                    .collect::<Result<_, _>>()?;
                self.active.clear(*queue);
                kept.into_iter().for_each(|(at, entry)| self.active.add(at, entry));
                self.queue(*queue).removed = *removed;
            }
            Record::Chunk { body, .. } => {
                self.catalog.staged.entry(*body).or_default().push(next_content());
            }
            Record::Commit(changes) => {
                for change in changes {
                    self.change(change, &mut next_content)?;
                }
            }
            Record::Prepare { .. } => self.catalog.prepared = Some(Arc::new(record.clone())),
            Record::Settle(decided) => self.settle(*decided)?,
        }
        Ok(())
    }

    pub fn settle(&mut self, decided: u64) -> Result<(), StoreError> {
        self.catalog.settled = decided;
        if let Some(Record::Prepare { number, changes }) = self.catalog.prepared.take().as_deref()
            && *number <= decided
        {
            let mut no_content = || unreachable!("a prepared part has no inline content");
            changes.iter().try_for_each(|change| self.change(change, &mut no_content))?;
        }
        Ok(())
    }

    fn change(
        &mut self,
        change: &Change,
        next_content: &mut impl FnMut() -> Extent,
    ) -> Result<(), StoreError> {
        match change {
            Change::Put { at, info, content: Content::Inline(_) } => {
                self.add(*at, info, smallvec![next_content()]);
            }
            Change::Put { at, info, content: Content::Staged(body) } => {
                let chunks = self.unstage(*body);
                let chunks = chunks.ok_or_else(|| StoreError::Inconsistent(format!("{body:?}")))?;
                self.add(*at, info, chunks);
            }
            Change::Put { at, info, content: Content::Same(other) } => {
                let chunks = self.expect(*other)?.chunks;
                self.active.share(&chunks);
                self.add(*at, info, chunks);
            }
            Change::Discard { body } => drop(self.unstage(*body)),
            Change::Keep { body } => drop(self.catalog.kept.insert(*body)),
            Change::Decide { store, number } => drop(self.catalog.decided.insert(*store, *number)),
            Change::Remove { at } => self.active.remove(*at),
            Change::Retry { at, attempts } => self.active.retry(*at, *attempts),
            Change::Move { from, to, info } => {
                let chunks = self.expect(*from)?.chunks;
                self.active.remove(*from);
                self.add(*to, info, chunks);
            }
            Change::Mark { at } => {
                self.queue(at.queue).marks[at.position.lane()] = at.position.sequence();
            }
            Change::Count { queue, removed } => self.queue(*queue).removed = *removed,
            Change::Define { queue, definition } => {
                self.queue(*queue).definition = Some(Arc::new((**definition).clone()))
            }
            Change::Epoch(epoch) => self.catalog.epoch = *epoch,
            Change::Halt { queue, group, halt: Some(halt) } => {
                self.queue(*queue).halts.insert(*group, (**halt).clone());
            }
            Change::Halt { queue, group, halt: None } => {
                drop(self.queue(*queue).halts.remove(group))
            }
            Change::Remember { queue, seen } => {
                self.queue(*queue);
                self.active.add(seen::place(*queue, seen.number), seen::to_entry(*seen));
            }
            Change::Forget { queue, number } => self.active.remove(seen::place(*queue, *number)),
            Change::Session { key, progress } => {
                self.catalog.sessions.insert(*key, progress.clone());
            }
            Change::ForgetSessions { keys, age } => {
                keys.iter().for_each(|key| drop(self.catalog.sessions.remove(key)));
                self.catalog.forgotten_age = Some(*age);
            }
            Change::Branch { xid, branch: Some(branch) } => {
                self.catalog.branches.insert((**xid).clone(), branch.clone());
            }
            Change::Branch { xid, branch: None } => drop(self.catalog.branches.remove(xid)),
        }
        Ok(())
    }

    fn unstage(&mut self, body: BodyId) -> Option<Chunks> {
        self.catalog.kept.remove(&body);
        self.catalog.staged.remove(&body)
    }

    fn add(&mut self, at: Place, info: &MessageInfo, chunks: Chunks) {
        let next = &mut self.queue(at.queue).next_sequence[at.position.lane()];
        *next = (*next).max(at.position.sequence() + 1);
        self.active.add(at, Entry { slot: at.position.slot() as u16, info: info.clone(), chunks });
    }

    fn queue(&mut self, queue: QueueId) -> &mut QueueState {
        self.catalog.queues.entry(queue).or_default()
    }

    fn expect(&mut self, at: Place) -> Result<Entry, StoreError> {
        self.find(at)?.ok_or_else(|| StoreError::Inconsistent(format!("{at:?}")))
    }
}
