//! Replay that goes on past damage, for checks and salvage.
//!
//! A header's checksum is seeded with its place, so every block can be tried for one.

use baton_model::record::{Change, Record};
use bytes::Bytes;

use super::replay::Segment;
use super::{Cursor, Spot, extents};
use crate::StoreError;
use crate::files::{Extent, FileId};
use crate::format::batch::{BATCH_HEADER_BYTES, BatchHeader};
use crate::format::{BLOCK, record, sealed};
use crate::index::Index;
use crate::inspect::{Fate, Findings};

struct Rescue<'a> {
    index: &'a mut Index,
    findings: &'a mut Findings,
    /// The last of this store's parts that `$sys.meta` says committed.
    decided: Option<u64>,
    /// After the last batch that was applied, and the file that had it.
    cursor: Cursor,
    path: String,
    /// Broken batches since then. They are no damage if the next good one takes their place.
    broken: Vec<Broken>,
}

struct Broken {
    path: String,
    offset: u64,
    index: u64,
    /// As far as they can be read, which proves nothing.
    records: Option<Vec<Record>>,
    /// It is as it was encrypted, so only the keychain can be at fault.
    is_as_sealed: bool,
}

/// Applies every intact batch in `segments` from `cursor` on, and settles a prepared part.
pub fn rescue(
    index: &mut Index,
    findings: &mut Findings,
    (store, decided): (u64, Option<u64>),
    cursor: Cursor,
    segments: impl Iterator<Item = FileId>,
) {
    let path = index.files.path(FileId::segment(cursor.segment));
    let mut rescue = Rescue { index, findings, decided, cursor, path, broken: Vec::new() };
    for id in segments {
        let file = rescue.index.files.open(id);
        match file.and_then(|file| Segment::unchecked(file, store, id.number())) {
            Ok(mut segment) => rescue.search(&mut segment, id.number()),
            Err(error) => rescue.findings.damaged(error),
        }
    }
    rescue.report_broken(true);
    rescue.finish();
}

impl Rescue<'_> {
    fn search(&mut self, segment: &mut Segment, number: u64) {
        let mut at = match self.cursor.segment == number {
            true => self.cursor,
            false => self.cursor.at_start_of(number),
        };
        let mut is_expected = true;
        while at.offset < segment.size {
            let taken = self.try_at(segment, at, is_expected).unwrap_or_else(|error| {
                self.findings.damaged(error);
                false
            });
            at =
                if taken { self.cursor } else { Cursor { offset: at.offset + BLOCK as u64, ..at } };
            is_expected = taken;
        }
    }

    /// Says whether there was a batch to apply.
    fn try_at(
        &mut self,
        segment: &mut Segment,
        at: Cursor,
        is_expected: bool,
    ) -> Result<bool, StoreError> {
        let (header, is_sound) = match segment.header_at(at.offset)? {
            Some(header) => {
                (Some(header).filter(|it| it.index > at.index && it.term >= at.term), true)
            }
            None if is_expected => (segment.remains_at(at)?, false),
            None => return Ok(false),
        };
        let Some(header) = header else { return Ok(false) };
        let batch = segment.read(at.offset, BATCH_HEADER_BYTES + header.length as usize)?;
        let sums_up = |it: &Bytes| crc32fast::hash(&it[BATCH_HEADER_BYTES..]) == header.checksum;
        let is_as_sealed = self.index.files.is_encrypted()
            && header.length > 0
            && batch.as_ref().is_some_and(sums_up);
        // A group's term begins with an empty batch, but zeroes prove nothing of a broken header.
        let batch = batch.filter(|_| is_sound || header.length > 0);
        let payload = batch.and_then(|it| self.payload(at, header, it.slice(BATCH_HEADER_BYTES..)));
        let mut contents = Vec::new();
        let records = payload.as_ref().and_then(|(it, _)| record::decode(it, 0, &mut contents));
        match (records, payload) {
            (Some(records), Some((payload, true))) => {
                if !is_sound {
                    let what = "the batch's header is broken, though its records are intact";
                    self.findings.damaged(segment.file.damaged(at.offset, what));
                }
                let term = if is_sound { header.term } else { at.term };
                self.bridge(segment, at, BatchHeader { term, ..header });
                let is_sealed = self.index.files.is_encrypted();
                let mut extents = extents(at.records_place(), &payload, &contents, is_sealed);
                records.into_iter().for_each(|record| self.apply(record, &mut extents));
                self.cursor = Spot::new(at, BatchHeader { term, ..header }).end();
                self.path = segment.file.path();
                Ok(true)
            }
            (records, _) => {
                let (path, offset, index) = (segment.file.path(), at.offset, header.index);
                self.broken.push(Broken { path, offset, index, records, is_as_sealed });
                Ok(false)
            }
        }
    }

    /// The records as far as they can be read, and whether they prove to be intact.
    fn payload(&self, at: Cursor, header: BatchHeader, stored: Bytes) -> Option<(Bytes, bool)> {
        let Some(cipher) = &self.index.files.cipher else {
            let is_intact = crc32fast::hash(&stored) == header.checksum;
            return Some((stored, is_intact));
        };
        sealed::open(cipher, at.records_place(), &stored).map(|it| (it.records.into(), it.is_whole))
    }

    /// Accounts for the batches, if any, between the last that was applied and this one.
    fn bridge(&mut self, segment: &Segment, at: Cursor, next: BatchHeader) {
        let (first, last) = (self.cursor.index + 1, next.index - 1);
        self.broken.retain(|broken| broken.index <= last);
        if first > last {
            return;
        }
        if (self.broken.len() as u64) <= last - first {
            let begins_segment = at.segment != self.cursor.segment && at.offset > BLOCK as u64;
            let (path, offset) = match begins_segment {
                true => (segment.file.path(), BLOCK as u64),
                false => (self.path.clone(), self.cursor.offset),
            };
            self.findings.gap(path, offset, first..=last);
        }
        self.report_broken(false);
        // A prepared part is settled by the very next record, which is lost.
        if let Some(number) = self.prepared().filter(|it| Some(*it) <= self.decided) {
            self.settle(number);
        }
        // So may be the start that dropped these, after which their numbers were used again.
        if next.term != self.cursor.term {
            self.apply(Record::Epoch(self.index.catalog.epoch), &mut std::iter::empty());
        }
    }

    fn report_broken(&mut self, is_at_end: bool) {
        let count = self.broken.len();
        for (place, broken) in self.broken.drain(..).enumerate() {
            let Broken { path, offset, index, records, is_as_sealed } = broken;
            let what = match is_at_end && place + 1 == count {
                _ if is_as_sealed => format!("batch {index} is whole but does not decrypt; the keychain may be from before a rotation, so look for a later one before you salvage"),
                true => "the last write is incomplete, and a start would cut it; a crash during the write leaves it so".into(),
                false => format!("batch {index} is unreadable"),
            };
            self.findings.lost_batch(&path, offset, records.as_deref());
            self.findings.damaged(StoreError::Damaged { path, offset, what });
        }
    }

    fn finish(&mut self) {
        let Some(decided) = self.decided else { return };
        let found = self.index.catalog.settled;
        if decided != found && Some(decided) != self.prepared() {
            let path = self.index.files.directory();
            self.findings.out_of_step(StoreError::OutOfStep { path, found, expected: decided });
        }
        self.settle(decided);
    }

    fn prepared(&self) -> Option<u64> {
        match self.index.catalog.prepared.as_deref()? {
            Record::Prepare { number, .. } => Some(*number),
            _ => None,
        }
    }

    fn settle(&mut self, decided: u64) {
        if let Some(Record::Prepare { number, changes }) =
            self.index.catalog.prepared.take().as_deref()
            && *number <= decided
        {
            self.apply(Record::Commit(changes.clone()), &mut std::iter::empty());
        }
        self.index.catalog.settled = decided;
    }

    /// Applies all of a record that does not depend on what was lost.
    fn apply(&mut self, record: Record, extents: &mut impl Iterator<Item = Extent>) {
        match record {
            Record::Commit(changes) => changes.into_iter().for_each(|it| self.change(it, extents)),
            Record::Settle(decided) => self.settle(decided),
            Record::Purge { queue, mut keep, removed } => {
                let place = |position| baton_model::record::Place { queue, position };
                keep.retain(|position| {
                    let is_found = matches!(self.index.find(place(*position)), Ok(Some(_)));
                    if !is_found {
                        self.findings.lose(place(*position), Fate::Lost);
                    }
                    is_found
                });
                self.apply_whole(&Record::Purge { queue, keep, removed }, extents);
            }
            record => drop(self.apply_whole(&record, extents)),
        }
    }

    fn change(&mut self, change: Change, extents: &mut impl Iterator<Item = Extent>) {
        let (from, to) = match change {
            Change::Put { at, .. } => (None, Some(at)),
            Change::Move { from, to, .. } => (Some(from), Some(to)),
            Change::Remove { at, .. } => (Some(at), None),
            _ => (None, None),
        };
        from.into_iter().for_each(|from| self.findings.left_anyway(from));
        if !self.apply_whole(&Record::Commit(vec![change]), extents) {
            to.into_iter().for_each(|to| self.findings.lose(to, Fate::Lost));
            from.into_iter().for_each(|at| self.change(Change::Remove { at, size: None }, extents));
        }
    }

    fn apply_whole(&mut self, record: &Record, extents: &mut impl Iterator<Item = Extent>) -> bool {
        self.index.apply(record, extents).map_err(|error| self.findings.damaged(error)).is_ok()
    }
}
