//! Exporting a file store: its catalog, its pages, and last what is not yet committed.

use std::collections::VecDeque;

use baton_model::record::{BodyId, Change, Content, Place, Record};
use rustc_hash::FxHashMap;

use super::catalog::{first_records, last_records};
use super::{BODY, Export, MOST_SHARED, PIECE_BYTES};
use crate::StoreError;
use crate::files::Extent;
use crate::format::page;
use crate::index::{Catalog, Entry, Held, PageKey, seen};
use crate::inspect::{Fate, Findings, Tolerant};

/// Bodies of one chunk stay shared only if they are this long.
const LEAST_SHARED_BYTES: u32 = 256;

/// What is still to be exported. A step may put smaller ones in its place.
enum Step {
    Record(Record),
    Change(Change),
    Page(PageKey),
    Message(Place, Entry),
    Body(BodyId),
    Chunk(BodyId, Extent),
}

pub struct IndexExport {
    held: Held,
    steps: VecDeque<Step>,
    /// The first message that had each body, by its first chunk.
    shared: FxHashMap<Extent, Place>,
    /// Messages at other places are left out.
    pub wants: Box<dyn Fn(Place) -> bool + Send>,
    /// If present, what cannot be read is noted here and left out, rather than an error.
    pub findings: Option<Findings>,
}

impl IndexExport {
    pub fn new(held: Held) -> Self {
        let (steps, shared) = Default::default();
        Self { held, steps, shared, wants: Box::new(|_| true), findings: None }.planned()
    }

    /// With every staged body, for a store that goes on in the same epoch.
    pub fn within_epoch(held: Held) -> Self {
        let mut export = Self::new(held);
        let Catalog { staged, kept, prepared, .. } = &export.held.index.catalog;
        let left_out = staged.keys().filter(|body| prepared.is_none() && !kept.contains(body));
        export.steps.extend(left_out.copied().map(Step::Body));
        export
    }

    fn planned(mut self) -> Self {
        let catalog = &self.held.index.catalog;
        let Catalog { staged, kept, prepared, .. } = catalog;
        let steps = &mut self.steps;
        steps.extend(first_records(catalog).into_iter().map(Step::Record));
        steps.extend(self.held.index.page_keys().into_iter().map(Step::Page));
        let is_needed = |body: &BodyId| prepared.is_some() || kept.contains(body);
        steps.extend(staged.keys().copied().filter(is_needed).map(Step::Body));
        steps.extend(last_records(catalog).map(Step::Record));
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
            Step::Page(key) => self.page_steps(key)?,
            Step::Message(at, _) if !(self.wants)(at) => Vec::new(),
            Step::Message(at, entry) => self.message_steps(at, entry).or_else(|error| {
                self.excuse(error)?.lose(at, Fate::Lost);
                Ok(Vec::new())
            })?,
            Step::Body(body) => self.body_steps(body).or_else(|error| {
                self.excuse(error)?.lose_body();
                Ok(Vec::new())
            })?,
        };
        smaller.into_iter().rev().for_each(|step| self.steps.push_front(step));
        Ok(None)
    }

    fn excuse(&mut self, error: StoreError) -> Result<&mut Findings, StoreError> {
        let Some(findings) = &mut self.findings else { return Err(error) };
        findings.damaged(error);
        Ok(findings)
    }

    fn page_steps(&mut self, key: PageKey) -> Result<Vec<Step>, StoreError> {
        let mut entries = match self.held.index.page(key) {
            Ok(entries) => entries,
            Err(error) => {
                self.excuse(error)?;
                self.intact_parts(key)?
            }
        };
        // If its removal was lost, a message that came back to its place is there twice.
        entries.dedup_by_key(|entry| entry.slot);
        Ok(entries.into_iter().map(|entry| entry_step(key, entry)).collect())
    }

    /// What is left of a page that cannot be read whole.
    fn intact_parts(&mut self, key: PageKey) -> Result<Vec<Entry>, StoreError> {
        let saved = self.held.index.directory.pages.get(key).expect("it was read");
        let mut entries = Vec::new();
        for part in saved.parts() {
            match page::read(&mut self.held.index.files, &part) {
                Ok(intact) => entries.extend(intact),
                Err(error) => _ = self.excuse(error)?,
            }
        }
        let lost = saved.messages.saturating_sub(entries.len() as u16);
        if let Some(findings) = self.findings.as_mut().filter(|_| lost > 0) {
            findings.lose_page(key, lost);
        }
        Ok(self.held.index.updated(key, entries))
    }

    fn body_steps(&mut self, body: BodyId) -> Result<Vec<Step>, StoreError> {
        let chunks = self.held.index.catalog.staged[&body].clone();
        let mut steps = self.chunk_steps(body, &chunks)?;
        let is_kept = self.held.index.catalog.kept.contains(&body);
        steps.extend(is_kept.then_some(Step::Change(Change::Keep { body })));
        Ok(steps)
    }

    fn chunk_steps(&mut self, body: BodyId, chunks: &[Extent]) -> Result<Vec<Step>, StoreError> {
        // A body can be left out only before any of it has gone.
        if self.findings.is_some() {
            let files = &mut self.held.index.files;
            let mut errors: Vec<_> = chunks.iter().filter_map(|it| files.read(it).err()).collect();
            let last = errors.pop();
            errors.into_iter().try_for_each(|error| self.excuse(error).map(drop))?;
            last.map_or(Ok(()), Err)?;
        }
        Ok(chunks.iter().map(|chunk| Step::Chunk(body, *chunk)).collect())
    }

    fn message_steps(&mut self, at: Place, entry: Entry) -> Result<Vec<Step>, StoreError> {
        let Entry { info, chunks, .. } = entry;
        let lengths = chunks.iter().map(|chunk| self.held.index.files.content_bytes(chunk));
        if lengths.sum::<usize>() != info.size as usize {
            return Err(StoreError::Inconsistent(format!("a chunk of {at:?}")));
        }
        let (first, mut steps) = (chunks[0], Vec::new());
        let content = match self.shared.get(&first) {
            Some(other) => Content::Same(*other),
            None if chunks.len() == 1 => {
                Content::Inline(self.held.index.files.read(&first)?.into())
            }
            None => {
                steps = self.chunk_steps(BODY, &chunks)?;
                Content::Staged(BODY)
            }
        };
        if chunks.len() > 1 || (info.size >= LEAST_SHARED_BYTES && self.shared.len() < MOST_SHARED)
        {
            self.shared.entry(first).or_insert(at);
        }
        steps.push(Step::Change(Change::Put { at, info, content }));
        Ok(steps)
    }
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

impl Tolerant for IndexExport {
    fn findings(&mut self) -> &mut Option<Findings> {
        &mut self.findings
    }
}
