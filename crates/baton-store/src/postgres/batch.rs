//! A group commit, as one transaction of two round trips at most.
//!
//! The first takes out every entry that the batch names. The edits are then played in memory, and
//! the second writes what is left. So the number of statements does not grow with the batch.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::record::{QueueId, Record};

use super::ledger::{Edit, Ledger, Note};
use super::rows::{Chunk, Entry, Key, Shelf};
use super::session::{Call, Session, call};
use super::sweep::Freed;
use crate::StoreError;
use crate::encryption::{Cipher, Sealer};

// Looking up each key in a subquery of its own leaves the planner no join to get wrong.
const TAKE_ENTRIES: &str = "
    DELETE FROM entries WHERE ctid = ANY(ARRAY(
        SELECT (SELECT ctid FROM entries WHERE shelf = s AND position = p)
        FROM unnest($1::int8[], $2::int8[]) AS key(s, p)))
    RETURNING shelf, position, body, chunks, checksum, info";
/// For anyone but the owner, and for any batch but the next, the null aborts the transaction.
const FENCE: &str = "
    WITH fence AS (
        UPDATE store SET batch = batch + 1, entries = entries + $3
        WHERE owner = $1 AND batch + 1 = $2 RETURNING batch)
    INSERT INTO catalog VALUES ((SELECT batch FROM fence), $4, $5, $6)";
const INSERT_CHUNKS: &str =
    "INSERT INTO chunks SELECT * FROM unnest($1::int8[], $2::int4[], $3::int4[], $4::bytea[])";
const INSERT_ENTRIES: &str = "
    INSERT INTO entries SELECT * FROM unnest(
        $1::int8[], $2::int8[], $3::int8[], $4::int8[], $5::int4[], $6::int4[], $7::int4[],
        $8::bytea[])";
const ASSIGN_SHELVES: &str = "
    INSERT INTO shelves SELECT * FROM unnest($1::int8[], $2::int8[])
    ON CONFLICT (shelf) DO UPDATE SET queue = excluded.queue";
const ADD_TO_PAGES: &str = "
    INSERT INTO pages
    SELECT * FROM unnest($1::int8[], $2::int8[], $3::int8[], $4::int8[], $5::int4[])
    ON CONFLICT (shelf, position) DO UPDATE SET
        bytes = pages.bytes + excluded.bytes,
        first_due = least(pages.first_due, excluded.first_due),
        entries = pages.entries + excluded.entries";
const DROP_EMPTY_PAGES: &str = "
    DELETE FROM pages WHERE entries = 0 AND ctid = ANY(ARRAY(
        SELECT (SELECT ctid FROM pages WHERE shelf = s AND position = p)
        FROM unnest($1::int8[], $2::int8[]) AS key(s, p)))";
const FIND_FIRST_DUE: &str = "
    UPDATE pages SET first_due = (
        SELECT min(due) FROM entries
        WHERE shelf = pages.shelf AND position BETWEEN pages.position AND pages.position + 511)
    WHERE ctid = ANY(ARRAY(
        SELECT (SELECT ctid FROM pages WHERE shelf = s AND position = p)
        FROM unnest($1::int8[], $2::int8[]) AS key(s, p)))";

/// It is kept until it is known to have committed, since the ledger already reflects it.
pub struct Batch {
    pub number: i64,
    pub records: usize,
    pub note: Note,
    edits: Vec<Edit>,
}

/// What the edits leave to be written.
#[derive(Default)]
struct Outcome {
    entries: BTreeMap<Key, Entry>,
    /// As they are stored.
    chunks: Vec<Chunk>,
    shelves: BTreeMap<Shelf, Option<QueueId>>,
    pages: BTreeMap<Key, PageChange>,
    freed: Freed,
}

#[derive(Default)]
struct PageChange {
    entries: i32,
    bytes: i64,
    first_due: Option<i64>,
    /// An entry that was due some time has gone, and may have been the first.
    lost_due: bool,
}

impl Batch {
    pub fn new(number: i64, records: &[Record], ledger: &mut Ledger) -> Result<Self, StoreError> {
        let mut edits = Vec::new();
        records.iter().try_for_each(|record| ledger.apply(record, &mut edits))?;
        Ok(Self { number, records: records.len(), note: Note::of(records), edits })
    }

    /// Says whether it left anything to be swept.
    pub fn commit(&self, session: &mut Session, owner: i64) -> Result<bool, StoreError> {
        let mut sealer = session.cipher.as_ref().map(Cipher::sealer).transpose()?;
        let sealed_note = sealer.as_mut().map(|sealer| self.note.sealed(self.number, sealer));
        let (mut outcome, mut calls) = (Outcome::default(), Vec::new());
        let named: BTreeSet<Key> = self.edits.iter().filter_map(entry_named_by).collect();
        if named.is_empty() {
            calls.push(call!("BEGIN"));
        } else {
            let take = for_keys(TAKE_ENTRIES, named.iter());
            let [_, rows] = session.ask([call!("BEGIN"), take])?;
            for row in &rows {
                let (key, entry) = Entry::read(session, row)?;
                outcome.pages.entry(key.page()).or_default().take(&entry);
                outcome.entries.insert(key, entry);
            }
        }
        self.edits.iter().try_for_each(|edit| outcome.play(edit, sealer.as_mut()))?;
        for (key, entry) in &outcome.entries {
            outcome.pages.entry(key.page()).or_default().add(entry);
        }

        let (number, note) = (self.number, sealed_note.as_ref().unwrap_or(&self.note));
        let added: i64 = outcome.pages.values().map(|page| i64::from(page.entries)).sum();
        calls.push(call!(FENCE, owner, number, added, note.checksum(), note.is_whole, &note.bytes));
        calls.extend(note.is_whole.then(|| call!("DELETE FROM catalog WHERE batch < $1", number)));
        outcome.write(&mut calls, sealer.as_mut());
        calls.push(call!("COMMIT"));
        session.run(&calls)?;
        Ok(outcome.freed.needs_sweep() || outcome.shelves.values().any(Option::is_none))
    }
}

fn entry_named_by(edit: &Edit) -> Option<Key> {
    match edit {
        Edit::Copy { from: key, .. } | Edit::Remove(key) | Edit::Retry(key, _) => Some(*key),
        _ => None,
    }
}

fn for_keys<'a>(sql: &'static str, keys: impl Iterator<Item = &'a Key>) -> Call<'static> {
    let (shelves, positions): (Vec<_>, Vec<_>) = keys.map(|key| key.columns()).unzip();
    call!(sql, shelves, positions)
}

/// One field of each item, as an array parameter.
fn column<T, U>(items: impl IntoIterator<Item = T>, field: impl FnMut(T) -> U) -> Vec<U> {
    items.into_iter().map(field).collect()
}

impl Outcome {
    fn play(&mut self, edit: &Edit, sealer: Option<&mut Sealer>) -> Result<(), StoreError> {
        match edit {
            Edit::Write(chunk) => self.chunks.push(chunk.stored(sealer)),
            Edit::Put { at, info, body } => {
                self.entries.insert(*at, Entry { info: info.clone(), body: *body });
            }
            Edit::Copy { from, to, info } => {
                let unknown = || StoreError::Inconsistent(format!("{from:?}"));
                let source = self.entries.get(from).ok_or_else(unknown)?;
                let info = info.as_ref().unwrap_or(&source.info).clone();
                self.entries.insert(*to, Entry { info, body: source.body });
            }
            Edit::Remove(key) => {
                if let Some(Entry { info, body }) = self.entries.remove(key) {
                    self.freed.add(body, info.size);
                }
            }
            Edit::Retry(key, attempts) => {
                self.entries.entry(*key).and_modify(|entry| entry.info.attempts = *attempts);
            }
            Edit::Discard(body) => self.freed.add_for_later(*body),
            Edit::Assign(shelf, queue) => drop(self.shelves.insert(*shelf, *queue)),
        }
        Ok(())
    }

    fn write<'b>(&'b self, calls: &mut Vec<Call<'b>>, mut sealer: Option<&mut Sealer>) {
        let Self { entries, chunks, shelves, pages, freed } = self;
        if !shelves.is_empty() {
            calls.push(call!(
                ASSIGN_SHELVES,
                column(shelves.keys(), |shelf| shelf.0.cast_signed()),
                column(shelves.values(), |queue| queue.map(|it| it.0.cast_signed())),
            ));
        }
        if !chunks.is_empty() {
            calls.push(call!(
                INSERT_CHUNKS,
                column(chunks, |chunk| chunk.body.cast_signed()),
                column(chunks, |chunk| chunk.number.cast_signed()),
                column(chunks, |chunk| chunk.checksum()),
                column(chunks, |chunk| &chunk.bytes[..]),
            ));
        }
        if !entries.is_empty() {
            let (infos, checksums): (Vec<_>, Vec<_>) = entries
                .iter()
                .map(|(key, entry)| entry.encode(*key, sealer.as_deref_mut()))
                .unzip();
            calls.push(call!(
                INSERT_ENTRIES,
                column(entries.keys(), |key| key.columns().0),
                column(entries.keys(), |key| key.columns().1),
                column(entries.values(), |entry| entry.body.id.cast_signed()),
                column(entries.values(), Entry::due),
                column(entries.values(), |entry| entry.body.chunks.cast_signed()),
                column(entries.values(), |entry| entry.info.size.cast_signed()),
                checksums,
                infos,
            ));
        }
        if !pages.is_empty() {
            calls.push(call!(
                ADD_TO_PAGES,
                column(pages.keys(), |key| key.columns().0),
                column(pages.keys(), |key| key.columns().1),
                column(pages.values(), |page| page.bytes),
                column(pages.values(), |page| page.first_due),
                column(pages.values(), |page| page.entries),
            ));
        }
        let mut for_pages = |sql, is_wanted: fn(&PageChange) -> bool| {
            let mut keys = pages.iter().filter(|it| is_wanted(it.1)).map(|it| it.0).peekable();
            calls.extend(keys.peek().is_some().then(|| for_keys(sql, keys)));
        };
        for_pages(DROP_EMPTY_PAGES, |page| page.entries < 0);
        for_pages(FIND_FIRST_DUE, |page| page.lost_due);
        freed.write(calls);
    }
}

impl PageChange {
    fn add(&mut self, entry: &Entry) {
        self.entries += 1;
        self.bytes += i64::from(entry.info.size);
        self.first_due = self.first_due.into_iter().chain(entry.due()).min();
    }

    fn take(&mut self, entry: &Entry) {
        self.entries -= 1;
        self.bytes -= i64::from(entry.info.size);
        self.lost_due |= entry.due().is_some();
    }
}
