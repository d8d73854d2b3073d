//! The one place where a record changes the index, whether just written or replayed.

use baton_model::MessageInfo;
use baton_model::record::{Change, Content, Place, Record};
use smallvec::smallvec;

use super::{Chunks, Entry, Index, seen};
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
        self.catalog.record(record);
        match record {
            Record::Epoch(_) => {
                self.catalog.staged.retain(|body, _| self.catalog.kept.contains(body));
            }
            Record::Delete { queue } => {
                self.active.clear(*queue);
                self.active.clear(seen::shadow(*queue));
            }
            Record::Purge { queue, keep, .. } => {
                let places = keep.iter().map(|&position| Place { queue: *queue, position });
                let kept: Vec<(Place, Entry)> = places
                    .map(|at| self.expect(at).map(|entry| (at, entry)))
                    .collect::<Result<_, _>>()?;
                self.active.clear(*queue);
                kept.into_iter().for_each(|(at, entry)| self.active.add(at, entry));
            }
            Record::Chunk { body, .. } => {
                self.catalog.staged.entry(*body).or_default().push(next_content());
            }
            Record::Commit(changes) => {
                for change in changes {
                    self.change(change, &mut next_content)?;
                }
            }
            Record::Define { .. } | Record::Prepare { .. } => {}
            Record::Settle(decided) => self.settle(*decided)?,
        }
        Ok(())
    }

    pub fn settle(&mut self, decided: u64) -> Result<(), StoreError> {
        let mut no_content = || unreachable!("a prepared part has no inline content");
        self.catalog.settle(decided).iter().try_for_each(|it| self.change(it, &mut no_content))
    }

    fn change(
        &mut self,
        change: &Change,
        next_content: &mut impl FnMut() -> Extent,
    ) -> Result<(), StoreError> {
        self.catalog.change(change);
        match change {
            Change::Put { at, info, content: Content::Inline(_) } => {
                self.add(*at, info, smallvec![next_content()]);
            }
            Change::Put { at, info, content: Content::Staged(body) } => {
                let chunks = self.catalog.staged.remove(body);
                let chunks = chunks.ok_or_else(|| StoreError::Inconsistent(format!("{body:?}")))?;
                self.add(*at, info, chunks);
            }
            Change::Put { at, info, content: Content::Same(other) } => {
                let chunks = self.expect(*other)?.chunks;
                self.active.share(&chunks);
                self.add(*at, info, chunks);
            }
            Change::Discard { body } => drop(self.catalog.staged.remove(body)),
            Change::Remove { at, size } => self.active.remove(*at, *size),
            Change::Retry { at, attempts } => self.active.retry(*at, *attempts),
            Change::Move { from, to, info } => {
                let Entry { chunks, info: old, .. } = self.expect(*from)?;
                self.active.remove(*from, Some(old.size));
                self.note_first_due(*from);
                self.add(*to, info, chunks);
            }
            Change::Remember { queue, seen } => {
                self.active.add(seen::place(*queue, seen.number), seen::to_entry(*seen));
            }
            Change::Forget { queue, number } => {
                self.active.remove(seen::place(*queue, *number), None)
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, at: Place, info: &MessageInfo, chunks: Chunks) {
        self.active.add(at, Entry { slot: at.position.slot() as u16, info: info.clone(), chunks });
    }

    fn expect(&mut self, at: Place) -> Result<Entry, StoreError> {
        self.find(at)?.ok_or_else(|| StoreError::Inconsistent(format!("{at:?}")))
    }
}
