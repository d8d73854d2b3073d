//! Reading a database store that may be damaged, without changing it.

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_model::attribute::StoreAttributes;
use baton_model::position::{PAGE_SLOTS, PageId};
use baton_model::record::{Change, Content, Place, QueueId, Record};

use super::ledger::Ledger;
use super::opening::recognize;
use super::rows::{Body, Entry, Key, Shelf};
use super::session::{Session, call};
use super::snapshot::{Pages, Snapshot, counts};
use super::target::{Target, suffix_of};
use super::{PostgresStore, read, schema};
use crate::encryption::Keyring;
use crate::export::PIECE_BYTES;
use crate::index::seen;
use crate::inspect::{Fate, Findings, Inspection};
use crate::{Opening, StoreError};

const LAST_SLOT: i64 = PAGE_SLOTS as i64 - 1;

const NEXT_ENTRY: &str = "
    SELECT shelf, position FROM entries WHERE shelf = $1 AND position >= $2
    ORDER BY position LIMIT 1";

impl PostgresStore {
    /// Damaged messages and pages are findings. Damage to the store's catalog is an error.
    /// `expected` is a named store's identity, and the last of its parts that committed.
    pub fn inspect(
        name: &str,
        attributes: &StoreAttributes,
        expected: Option<(u64, u64)>,
        keys: Option<&Keyring>,
    ) -> Result<Inspection, StoreError> {
        let suffix = expected.map_or_else(|| suffix_of(name), |(id, _)| id);
        let target = Target::of_store(name, suffix, attributes)?;
        let owner = schema::new_owner()?;
        let mut lock = schema::connect_and_lock(&target, owner, None)?;
        let header = match expected {
            Some((id, decided)) => {
                recognize(&mut lock, &target, Opening::Existing { id, decided }, keys)?
            }
            None => schema::inspect(&mut lock, &target)?
                .ok_or_else(|| StoreError::Missing { path: target.place() })?,
        };
        lock.cipher = header.unlock(keys, target.place())?.map(|keychain| keychain.cipher());
        let mut ledger = Ledger::read(&mut lock, header.batch)?;
        let decided = expected.map_or(ledger.catalog.settled, |(_, decided)| decided);
        let mut findings = Findings::default();
        if !ledger.catalog.is_in_step(decided) {
            let (path, found) = (target.place(), ledger.catalog.settled);
            findings.out_of_step(StoreError::OutOfStep { path, found, expected: decided });
        }
        let mut session =
            Snapshot::begin(&target, header.owner, header.batch, lock.cipher.clone())?;
        session.script("SAVEPOINT sound")?;
        for (id, body) in ledger.staged.clone() {
            let is_kept = ledger.catalog.kept.contains(&id);
            if (is_kept || ledger.catalog.prepared.is_some())
                && excused(&mut session, &mut findings, |it| read_body(it, body))?.is_none()
            {
                if is_kept {
                    findings.lose_body();
                }
                ledger.staged.remove(&id);
            }
        }
        if let Some(Record::Prepare { number, changes }) = ledger.catalog.prepared.as_deref() {
            let part = (&changes[..], *number <= decided);
            let changes = intact_changes(&mut session, &mut findings, &ledger, part)?;
            ledger.catalog.prepared = Some(Arc::new(Record::Prepare { number: *number, changes }));
        }
        let pages = list_pages(&mut session, &mut findings, &ledger)?;
        let mut snapshot = Snapshot::of(session, &target, &ledger, pages);
        snapshot.findings = Some(findings);
        lock.close();
        Ok(Inspection::of(snapshot))
    }
}

/// A prepared part without the changes that need what is lost. Its puts are losses only if it
/// has committed.
fn intact_changes(
    session: &mut Session,
    findings: &mut Findings,
    ledger: &Ledger,
    (changes, has_committed): (&[Change], bool),
) -> Result<Vec<Change>, StoreError> {
    // Whether each message that the part itself has placed is intact.
    let mut placed = BTreeMap::<Place, bool>::new();
    let mut intact = Vec::new();
    for change in changes {
        let is_intact = match change {
            Change::Put { content: Content::Staged(body), .. }
            | Change::Keep { body }
            | Change::Discard { body } => ledger.staged.contains_key(body),
            Change::Put { content: Content::Same(at), .. }
            | Change::Move { from: at, .. }
            | Change::Remove { at, .. }
            | Change::Retry { at, .. } => match (placed.get(at), ledger.key(*at)) {
                (Some(&is_intact), _) => is_intact,
                (None, Some(key)) => {
                    excused(session, findings, |it| has_message(it, key))? == Some(true)
                }
                (None, None) => false,
            },
            _ => true,
        };
        if let Change::Put { at, .. } | Change::Move { to: at, .. } = change {
            placed.insert(*at, is_intact);
        }
        match change {
            _ if is_intact => intact.push(change.clone()),
            Change::Put { at, .. } if has_committed => findings.lose(*at, Fate::Lost),
            _ => {}
        }
    }
    Ok(intact)
}

fn has_message(session: &mut Session, key: Key) -> Result<bool, StoreError> {
    read::entry(session, key)?.map_or(Ok(false), |it| read_body(session, it.body).map(|()| true))
}

fn list_pages(
    session: &mut Session,
    findings: &mut Findings,
    ledger: &Ledger,
) -> Result<Pages, StoreError> {
    if let Some(summaries) = excused(session, findings, read::summaries)? {
        return Ok(counts(summaries));
    }
    ledger.shelves.values().map(|&it| Ok((it, find_pages(session, findings, it)?))).collect()
}

/// The pages that either table knows of. One that only has entries counts none.
fn find_pages(
    session: &mut Session,
    findings: &mut Findings,
    shelf: Shelf,
) -> Result<Vec<(PageId, u16)>, StoreError> {
    let (mut pages, shelf) = (BTreeMap::new(), shelf.0.cast_signed());
    let listed = call!("SELECT shelf, position, entries FROM pages WHERE shelf = $1", shelf);
    for row in excused(session, findings, |it| it.rows(listed))?.unwrap_or_default() {
        pages.extend(excused(session, findings, |it| {
            Ok((Key::read(it, "pages", &row)?.position.page(), it.get::<i32>(&row, 2)? as u16))
        })?);
    }
    let mut next = Some(i64::MIN);
    while let Some(from) = next {
        let rows = excused(session, findings, |it| it.rows(call!(NEXT_ENTRY, shelf, from)))?;
        let Some(row) = rows.and_then(|mut rows| rows.pop()) else { break };
        if let Some(key) = excused(session, findings, |it| Key::read(it, "entries", &row))? {
            pages.entry(key.position.page()).or_insert(0);
        }
        next = row.try_get(1).ok().and_then(|position: i64| (position | LAST_SLOT).checked_add(1));
    }
    Ok(pages.into_iter().collect())
}

/// The entries of a damaged page that pass their own checksums.
fn sift_entries(
    session: &mut Session,
    findings: &mut Findings,
    (queue, page, count): (QueueId, Key, u16),
) -> Result<Vec<(Key, Entry)>, StoreError> {
    let mut rows = excused(session, findings, |it| read::entry_rows(it, page, LAST_SLOT))?;
    // One row that the server cannot read fails the query for all.
    if rows.is_none() {
        for slot in 0..PAGE_SLOTS {
            let key = Key { position: page.position.page().position(slot), ..page };
            let found = excused(session, findings, |it| read::entry_rows(it, key, 0))?;
            rows.get_or_insert_default().extend(found.into_iter().flatten());
        }
    }
    let rows = rows.unwrap_or_default();
    let (mut entries, mut unnamed) = (Vec::new(), count.saturating_sub(rows.len() as u16));
    for row in rows {
        match (
            excused(session, findings, |it| Entry::read(it, &row))?,
            Key::read(session, "entries", &row),
        ) {
            (Some(entry), _) => entries.push(entry),
            (None, Ok(Key { position, .. })) if seen::owner(queue).is_none() => {
                findings.lose(Place { queue, position }, Fate::Lost);
            }
            (None, _) => unnamed += 1,
        }
    }
    if unnamed > 0 {
        findings.lose_page((queue, page.position.page()), unnamed);
    }
    Ok(entries)
}

/// The entries of a page, which should have `count`, whose bodies can be read.
pub fn intact_entries(
    session: &mut Session,
    findings: &mut Findings,
    (queue, page, count): (QueueId, Key, u16),
) -> Result<Vec<(Key, Entry)>, StoreError> {
    let entries = match excused(session, findings, |it| read::page(it, page))? {
        Some(entries) => entries,
        None => sift_entries(session, findings, (queue, page, count))?,
    };
    if seen::owner(queue).is_some() {
        return Ok(entries);
    }
    // One query does for a page of small messages, unless it fails.
    let bytes: usize = entries.iter().map(|(_, entry)| entry.info.size as usize).sum();
    let bodies: Vec<u64> = entries.iter().map(|(_, entry)| entry.body.id).collect();
    let is_small = bytes <= 8 * PIECE_BYTES && entries.iter().all(|(_, it)| it.body.chunks == 1);
    if is_small && excused(session, findings, |it| read::chunks(it, &bodies, 0))?.is_some() {
        return Ok(entries);
    }
    let mut intact = Vec::new();
    for (key, entry) in entries {
        match excused(session, findings, |it| read_body(it, entry.body))? {
            Some(()) => intact.push((key, entry)),
            None => findings.lose(Place { queue, position: key.position }, Fate::Lost),
        }
    }
    Ok(intact)
}

fn read_body(session: &mut Session, body: Body) -> Result<(), StoreError> {
    (0..body.chunks).try_for_each(|number| read::chunks(session, &[body.id], number).map(drop))
}

/// `None` if it met damage, which is then noted.
pub fn excused<T>(
    session: &mut Session,
    findings: &mut Findings,
    read: impl FnOnce(&mut Session) -> Result<T, StoreError>,
) -> Result<Option<T>, StoreError> {
    match read(session) {
        Err(damage @ StoreError::DatabaseDamaged { .. }) => {
            findings.damaged(damage);
            // If the server found it, the transaction would refuse every later query.
            session.script("ROLLBACK TO sound")?;
            Ok(None)
        }
        read => read.map(Some),
    }
}
