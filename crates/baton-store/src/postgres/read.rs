//! Reads. Each level is checked against the one above it, so a missing row is noticed: chunks
//! against their entry, entries against their page, and pages against the `store` row.

use std::collections::BTreeMap;

use baton_model::limits::CHUNK_BYTES;
use baton_model::load::{Load, Loaded, PageSummary, Recovered, StoredMessage};
use baton_model::record::Place;
use bytes::Bytes;
use tokio_postgres::Row;

use super::ledger::Ledger;
use super::rows::{Chunk, Entry, Key, Shelf, timestamp};
use super::session::{Session, call};
use crate::StoreError;
use crate::index::seen;

const PAGES_AT_ONCE: i64 = 10_000;

const ENTRIES: &str = "
    SELECT shelf, position, body, chunks, checksum, info FROM entries
    WHERE shelf = $1 AND position BETWEEN $2 AND $2::int8 + $3 ORDER BY position";
const CHUNKS: &str =
    "SELECT body, checksum, bytes FROM chunks WHERE body = ANY($1) AND number = $2";
const PAGES: &str = "
    SELECT shelf, position, entries, bytes, first_due FROM pages
    WHERE (shelf, position) > ($1, $2) ORDER BY shelf, position LIMIT $3";

pub fn load(session: &mut Session, ledger: &Ledger, load: Load) -> Result<Loaded, StoreError> {
    Ok(match load {
        Load::Page { queue, heads_from, head_bytes } => {
            let key = ledger.key(Place { queue, position: heads_from });
            let messages = key.map(|from| messages(session, from, head_bytes)).transpose()?;
            Loaded::Page(messages.unwrap_or_default())
        }
        Load::Chunk { at, index } => {
            let entry = ledger.key(at).map(|key| entry(session, key)).transpose()?.flatten();
            let body = entry.map(|entry| entry.body).filter(|body| index < body.chunks);
            let chunks = body.map(|body| chunks(session, &[body.id], index)).transpose()?;
            Loaded::Chunk(chunks.and_then(|mut chunks| chunks.pop()))
        }
    })
}

fn messages(
    session: &mut Session,
    heads_from: Key,
    mut head_bytes: usize,
) -> Result<Vec<StoredMessage>, StoreError> {
    let entries = page(session, heads_from)?;
    let first = entries.partition_point(|(key, _)| *key < heads_from);
    let mut wanted = Vec::new();
    for (_, Entry { info, body }) in &entries[first..] {
        if head_bytes == 0 {
            break;
        }
        wanted.push(body.id);
        head_bytes = head_bytes.saturating_sub((info.size as usize).min(CHUNK_BYTES));
    }
    let mut heads = chunks(session, &wanted, 0)?.into_iter();
    let messages = entries.into_iter().map(|(key, Entry { info, .. })| StoredMessage {
        position: key.position,
        info,
        head: if key >= heads_from { heads.next() } else { None },
    });
    Ok(messages.collect())
}

/// The unchecked rows of table `entries` at `key` and the `more` positions after it.
pub fn entry_rows(session: &mut Session, key: Key, more: i64) -> Result<Vec<Row>, StoreError> {
    let (shelf, position) = key.columns();
    session.rows(call!(ENTRIES, shelf, position, more))
}

pub fn entry(session: &mut Session, key: Key) -> Result<Option<Entry>, StoreError> {
    match entry_rows(session, key, 0)?.first() {
        Some(row) => Ok(Some(Entry::read(session, row)?.1)),
        // Its page tells whether it was removed or lost.
        None => page(session, key).map(|_| None),
    }
}

/// The entries in the page that `key` is in.
pub fn page(session: &mut Session, key: Key) -> Result<Vec<(Key, Entry)>, StoreError> {
    let (shelf, first) = key.page().columns();
    let [summary, rows] = session.ask([
        call!("SELECT entries FROM pages WHERE shelf = $1 AND position = $2", shelf, first),
        call!(ENTRIES, shelf, first, 511_i64),
    ])?;
    let expected: i32 = summary.first().map_or(Ok(0), |row| session.get(row, 0))?;
    if usize::try_from(expected) != Ok(rows.len()) {
        return Err(session.damaged(format!(
            "table entries has {} rows for page ({shelf}, {first}), but table pages counts {expected}",
            rows.len()
        )));
    }
    rows.iter().map(|row| Entry::read(session, row)).collect()
}

/// The chunk with this number from each body.
pub fn chunks(
    session: &mut Session,
    bodies: &[u64],
    number: u32,
) -> Result<Vec<Bytes>, StoreError> {
    if bodies.is_empty() {
        return Ok(Vec::new());
    }
    let ids: Vec<i64> = bodies.iter().map(|id| id.cast_signed()).collect();
    let damaged = |session: &Session, body: u64, what: &str| {
        session.damaged(format!("row ({body}, {number}) of table chunks {what}"))
    };
    let mut found = BTreeMap::new();
    for row in session.rows(call!(CHUNKS, ids, number.cast_signed()))? {
        let body = session.get::<i64>(&row, 0)?.cast_unsigned();
        let chunk = Chunk { body, number, bytes: session.get::<Vec<u8>>(&row, 2)?.into() };
        if chunk.checksum() != session.get::<i32>(&row, 1)? {
            return Err(damaged(session, body, "fails its checksum"));
        }
        let opened = session.unseal(chunk.binding(), chunk.bytes.into());
        let opened = opened.ok_or_else(|| damaged(session, body, "does not decrypt"))?;
        found.insert(body, Bytes::from(opened));
    }
    let of = |body| found.get(body).cloned().ok_or_else(|| damaged(session, *body, "is missing"));
    bodies.iter().map(of).collect()
}

/// Every page's summary, in order, by shelf.
pub fn summaries(session: &mut Session) -> Result<BTreeMap<Shelf, Vec<PageSummary>>, StoreError> {
    let mut shelves: BTreeMap<Shelf, Vec<PageSummary>> = BTreeMap::new();
    let (mut after, mut total) = ((i64::MIN, i64::MIN), 0);
    loop {
        let rows = session.rows(call!(PAGES, after.0, after.1, PAGES_AT_ONCE))?;
        for row in &rows {
            let (key, entries) = (Key::read(session, "pages", row)?, session.get::<i32>(row, 2)?);
            shelves.entry(key.shelf).or_default().push(PageSummary {
                id: key.position.page(),
                messages: entries as u16,
                bytes: session.get::<i64>(row, 3)?.cast_unsigned(),
                first_due: timestamp(session.get(row, 4)?),
            });
            (after, total) = (key.columns(), total + i64::from(entries));
        }
        if (rows.len() as i64) < PAGES_AT_ONCE {
            break;
        }
    }
    let expected = session.value(call!("SELECT entries FROM store"))?.unwrap_or(0_i64);
    if total != expected {
        let what = format!("table pages counts {total} entries, but table store counts {expected}");
        return Err(session.damaged(what));
    }
    // The last lanes' positions are negative in SQL.
    shelves.values_mut().for_each(|pages| pages.sort_unstable_by_key(|page| page.id));
    Ok(shelves)
}

/// Reads no entries but duplicate ids.
pub fn outline(session: &mut Session, ledger: &Ledger) -> Result<Recovered, StoreError> {
    let mut shelves = summaries(session)?;
    let mut take = |queue| {
        let shelf = *ledger.shelves.get(&queue)?;
        Some((shelf, shelves.remove(&shelf)?))
    };
    ledger.catalog.outline(|queue| {
        let mut seen_ids = Vec::new();
        if let Some((shelf, pages)) = take(seen::shadow(queue)) {
            for summary in pages {
                let entries = page(session, Key { shelf, position: summary.id.position(0) })?;
                seen_ids.extend(entries.into_iter().map(|(key, entry)| entry.into_seen_id(key)));
            }
        }
        Ok((take(queue).map(|(_, pages)| pages).unwrap_or_default(), seen_ids))
    })
}
