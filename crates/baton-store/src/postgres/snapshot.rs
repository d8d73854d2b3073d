//! An export: a read-only transaction on a connection of its own.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use baton_model::load::PageSummary;
use baton_model::position::PageId;
use baton_model::record::{BodyId, Change, Content, Place, QueueId, Record};
use rustc_hash::FxHashMap;

use super::inspect::{excused, intact_entries};
use super::ledger::Ledger;
use super::read;
use super::rows::{Body, Entry, Key, Shelf};
use super::session::{Session, call, unavailable};
use super::target::Target;
use crate::StoreError;
use crate::encryption::Cipher;
use crate::export::{BODY, Export, MOST_SHARED, PIECE_BYTES, catalog};
use crate::index::seen;
use crate::inspect::{Findings, Tolerant};

/// Nobody's commit waits for an export, and it cannot be resumed.
const LEAST_PATIENCE: Duration = Duration::from_secs(60);

const SHARED_BODIES: &str = "
    SELECT id FROM unnest($1::int8[]) id
    WHERE (SELECT 1 FROM entries WHERE body = id OFFSET 1 LIMIT 1) IS NOT NULL";

/// What is still to be exported. A step may put smaller ones in its place.
enum Step {
    Record(Record),
    /// With its number of entries.
    Page(QueueId, Key, u16),
    /// Messages of one chunk, which are fetched together.
    Messages(Vec<(Place, Entry)>),
    /// A body's chunks from this one on.
    Chunks(BodyId, Body, u32),
}

pub struct Snapshot {
    session: Session,
    steps: VecDeque<Step>,
    /// The first message that had each shared body.
    shared: FxHashMap<u64, Place>,
    /// If present, what is damaged is noted here and left out, rather than an error.
    pub findings: Option<Findings>,
}

/// Each shelf's pages in order, with their numbers of entries.
pub type Pages = BTreeMap<Shelf, Vec<(PageId, u16)>>;

pub fn counts(summaries: BTreeMap<Shelf, Vec<PageSummary>>) -> Pages {
    let count = |it: PageSummary| (it.id, it.messages);
    summaries.into_iter().map(|(shelf, it)| (shelf, it.into_iter().map(count).collect())).collect()
}

fn commit(change: Change) -> Step {
    Step::Record(Record::Commit(vec![change]))
}

impl Snapshot {
    /// `ledger` is as of `batch`, which must be the last that `owner` committed.
    pub fn take(
        target: &Target,
        ledger: &Ledger,
        owner: i64,
        batch: i64,
        cipher: Option<Cipher>,
    ) -> Result<Self, StoreError> {
        let mut session = Self::begin(target, owner, batch, cipher)?;
        let pages = counts(read::summaries(&mut session)?);
        Ok(Self::of(session, target, ledger, pages))
    }

    /// A connection in the transaction that the export is read from.
    pub fn begin(
        target: &Target,
        owner: i64,
        batch: i64,
        cipher: Option<Cipher>,
    ) -> Result<Session, StoreError> {
        let mut session = Session::connect(target, "baton export")?;
        session.cipher = cipher;
        session.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
        let same = call!("SELECT 1 FROM store WHERE owner = $1 AND batch = $2", owner, batch);
        if session.rows(same)?.is_empty() {
            return Err(unavailable(&session.place(), "a second connection found another state"));
        }
        Ok(session)
    }

    pub fn of(mut session: Session, target: &Target, ledger: &Ledger, mut pages: Pages) -> Self {
        session.set_patience(target.patience.max(LEAST_PATIENCE));
        let Ledger { catalog, shelves, staged, .. } = ledger;
        let mut steps: VecDeque<Step> =
            catalog::first_records(catalog).into_iter().map(Step::Record).collect();
        for (&queue, &shelf) in shelves {
            let pages = pages.remove(&shelf).into_iter().flatten();
            steps.extend(pages.map(|(page, count)| {
                Step::Page(queue, Key { shelf, position: page.position(0) }, count)
            }));
        }
        for (&id, &body) in staged {
            let is_kept = catalog.kept.contains(&id);
            steps.extend(
                (is_kept || catalog.prepared.is_some()).then_some(Step::Chunks(id, body, 0)),
            );
            steps.extend(is_kept.then(|| commit(Change::Keep { body: id })));
        }
        steps.extend(catalog::last_records(catalog).map(Step::Record));
        Self { session, steps, shared: FxHashMap::default(), findings: None }
    }

    fn advance(&mut self, step: Step) -> Result<Option<Record>, StoreError> {
        match step {
            Step::Record(record) => Ok(Some(record)),
            Step::Page(queue, key, count) => {
                let smaller = self.page_steps(queue, key, count)?;
                smaller.into_iter().rev().for_each(|step| self.steps.push_front(step));
                Ok(None)
            }
            Step::Messages(messages) => {
                let bodies: Vec<u64> = messages.iter().map(|(_, entry)| entry.body.id).collect();
                let contents = read::chunks(&mut self.session, &bodies, 0)?;
                let puts = messages.into_iter().zip(contents).map(|((at, entry), bytes)| {
                    Change::Put { at, info: entry.info, content: Content::Inline(bytes) }
                });
                Ok(Some(Record::Commit(puts.collect())))
            }
            Step::Chunks(id, body, number) => {
                if number + 1 < body.chunks {
                    self.steps.push_front(Step::Chunks(id, body, number + 1));
                }
                let mut chunks = read::chunks(&mut self.session, &[body.id], number)?;
                Ok(chunks.pop().map(|bytes| Record::Chunk { body: id, bytes }))
            }
        }
    }

    fn page_steps(
        &mut self,
        queue: QueueId,
        page: Key,
        count: u16,
    ) -> Result<Vec<Step>, StoreError> {
        let entries = match &mut self.findings {
            Some(findings) => intact_entries(&mut self.session, findings, (queue, page, count))?,
            None => read::page(&mut self.session, page)?,
        };
        if let Some(queue) = seen::owner(queue) {
            let remember = |(key, entry): (_, Entry)| Change::Remember {
                queue,
                seen: entry.into_seen_id(key),
            };
            return Ok(entries.into_iter().map(remember).map(commit).collect());
        }
        let bodies: Vec<i64> = entries.iter().map(|(_, it)| it.body.id.cast_signed()).collect();
        let ask = |session: &mut Session| session.rows(call!(SHARED_BODIES, &bodies));
        let rows = match &mut self.findings {
            // Then each message gets a copy of its body.
            Some(findings) => excused(&mut self.session, findings, ask)?.unwrap_or_default(),
            None => ask(&mut self.session)?,
        };
        let shared: Vec<i64> =
            rows.iter().map(|row| self.session.get(row, 0)).collect::<Result<_, _>>()?;

        let (mut steps, mut room) = (Vec::new(), 0_usize);
        for (key, entry) in entries {
            let (at, body) = (Place { queue, position: key.position }, entry.body);
            if let Some(&first) = self.shared.get(&body.id) {
                steps.push(commit(Change::Put {
                    at,
                    info: entry.info,
                    content: Content::Same(first),
                }));
                continue;
            }
            if shared.contains(&body.id.cast_signed())
                && (body.chunks > 1 || self.shared.len() < MOST_SHARED)
            {
                self.shared.insert(body.id, at);
            }
            let size = entry.info.size as usize;
            match steps.last_mut() {
                _ if body.chunks > 1 => {
                    let put = Change::Put { at, info: entry.info, content: Content::Staged(BODY) };
                    steps.extend([Step::Chunks(BODY, body, 0), commit(put)]);
                }
                Some(Step::Messages(messages)) if size <= room => {
                    messages.push((at, entry));
                    room -= size;
                }
                _ => {
                    steps.push(Step::Messages(vec![(at, entry)]));
                    room = PIECE_BYTES.saturating_sub(size);
                }
            }
        }
        Ok(steps)
    }
}

impl Export for Snapshot {
    fn next(&mut self) -> Result<Vec<Record>, StoreError> {
        let (mut records, mut weight) = (Vec::new(), 0);
        while weight < PIECE_BYTES
            && let Some(step) = self.steps.pop_front()
        {
            let record = self.advance(step)?;
            weight += record.as_ref().map_or(0, Record::weight);
            records.extend(record);
        }
        Ok(records)
    }
}

impl Tolerant for Snapshot {
    fn findings(&mut self) -> &mut Option<Findings> {
        &mut self.findings
    }
}
