//! Exporting a file store: its catalog, its pages, and last what is not yet committed.

use std::collections::VecDeque;

use baton_model::record::{BodyId, Change, Content, Place, QueueId, Record};
use rustc_hash::FxHashMap;

use super::{Export, PIECE_BYTES, lane_changes};
use crate::StoreError;
use crate::files::Extent;
use crate::index::{Catalog, Entry, Held, PageKey, QueueState, seen};

/// Each large message is put before the next is staged, and real staged bodies come after all.
const BODY: BodyId = BodyId(0);
/// Bodies of one chunk stay shared only if they are this long, and among the first so many.
const LEAST_SHARED_BYTES: u32 = 256;
const MOST_SHARED: usize = 100_000;

/// What is still to be exported. A step may put smaller ones in its place.
enum Step {
    Record(Record),
    Change(Change),
    Queue(QueueId),
    Page(PageKey),
    Message(Place, Entry),
    Chunk(BodyId, Extent),
}

pub struct IndexExport {
    held: Held,
    steps: VecDeque<Step>,
    /// The first message that had each body, by its first chunk.
    shared: FxHashMap<Extent, Place>,
}

impl IndexExport {
    pub fn new(held: Held) -> Self {
        Self { held, steps: VecDeque::new(), shared: FxHashMap::default() }.planned()
    }

    fn planned(mut self) -> Self {
        let Catalog {
            epoch,
            queues,
            staged,
            sessions,
            forgotten_age,
            kept,
            prepared,
            settled,
            decided,
            branches,
        } = &self.held.index.catalog;
        let steps = &mut self.steps;
        steps.push_back(Step::Record(Record::Epoch(*epoch)));
        steps.extend(queues.keys().copied().map(Step::Queue));
        let forgotten = forgotten_age.map(|age| Change::ForgetSessions { keys: Vec::new(), age });
        let sessions =
            sessions.iter().map(|(&key, it)| Change::Session { key, progress: it.clone() });
        let decided = decided.iter().map(|(&store, &number)| Change::Decide { store, number });
        steps.extend(forgotten.into_iter().chain(sessions).chain(decided).map(Step::Change));
        steps.extend(self.held.index.page_keys().into_iter().map(Step::Page));
        for (&body, chunks) in staged.iter().filter(|it| prepared.is_some() || kept.contains(it.0))
        {
            steps.extend(chunks.iter().map(|chunk| Step::Chunk(body, *chunk)));
            steps.extend(kept.contains(&body).then_some(Step::Change(Change::Keep { body })));
        }
        steps.extend(branches.iter().map(|(xid, branch)| {
            Step::Change(Change::Branch {
                xid: Box::new(xid.clone()),
                branch: Some(branch.clone()),
            })
        }));
        steps.extend((*settled > 0).then_some(Step::Record(Record::Settle(*settled))));
        steps.extend(prepared.as_deref().cloned().map(Step::Record));
        self
    }

    fn take(&mut self, step: Step) -> Result<Option<Record>, StoreError> {
        let index = &mut self.held.index;
        let smaller = match step {
            Step::Record(record) => return Ok(Some(record)),
            Step::Change(change) => return Ok(Some(Record::Commit(vec![change]))),
            Step::Chunk(body, chunk) => {
                return Ok(Some(Record::Chunk { body, bytes: index.files.read(&chunk)?.into() }));
            }
            Step::Queue(queue) => queue_steps(queue, &index.catalog.queues[&queue]),
            Step::Page(key) => index.page(key)?.into_iter().map(|it| entry_step(key, it)).collect(),
            Step::Message(at, entry) => self.message_steps(at, entry)?,
        };
        smaller.into_iter().rev().for_each(|step| self.steps.push_front(step));
        Ok(None)
    }

    fn message_steps(&mut self, at: Place, entry: Entry) -> Result<Vec<Step>, StoreError> {
        let Entry { info, chunks, .. } = entry;
        let (first, mut steps) = (chunks[0], Vec::new());
        let content = match self.shared.get(&first) {
            Some(other) => Content::Same(*other),
            None if chunks.len() == 1 => {
                Content::Inline(self.held.index.files.read(&first)?.into())
            }
            None => {
                steps.extend(chunks.iter().map(|chunk| Step::Chunk(BODY, *chunk)));
                Content::Staged(BODY)
            }
        };
        if chunks.len() > 1
            || (first.length >= LEAST_SHARED_BYTES && self.shared.len() < MOST_SHARED)
        {
            self.shared.entry(first).or_insert(at);
        }
        steps.push(Step::Change(Change::Put { at, info, content }));
        Ok(steps)
    }
}

fn queue_steps(queue: QueueId, state: &QueueState) -> Vec<Step> {
    let QueueState { definition, removed, next_sequence, marks, halts } = state;
    let define =
        definition.as_deref().cloned().map(|definition| Record::Define { queue, definition });
    let mut changes = vec![Change::Count { queue, removed: *removed }];
    changes.extend(lane_changes(queue, next_sequence, marks));
    let halt = |(&group, halt): (_, &_)| Change::Halt {
        queue,
        group,
        halt: Some(Box::new(Clone::clone(halt))),
    };
    let records = define.into_iter().chain([Record::Commit(changes)]).map(Step::Record);
    records.chain(halts.iter().map(halt).map(Step::Change)).collect()
}

fn entry_step((queue, page): PageKey, entry: Entry) -> Step {
    match seen::owner(queue) {
        Some(queue) => {
            Step::Change(Change::Remember { queue, seen: seen::from_entry(page, &entry) })
        }
        None => Step::Message(Place { queue, position: page.position(entry.slot.into()) }, entry),
    }
}

impl Export for IndexExport {
    fn next(&mut self) -> Result<Vec<Record>, StoreError> {
        let (mut records, mut weight) = (Vec::new(), 0);
        while weight < PIECE_BYTES
            && let Some(step) = self.steps.pop_front()
        {
            let Some(record) = self.take(step)? else { continue };
            weight += record.weight();
            match (records.last_mut(), record) {
                (Some(Record::Commit(changes)), Record::Commit(more)) => changes.extend(more),
                (_, record) => records.push(record),
            }
        }
        Ok(records)
    }
}
