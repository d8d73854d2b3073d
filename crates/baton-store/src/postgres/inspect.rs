//! Reading a database store that may be damaged, without changing it.

use baton_model::attribute::StoreAttributes;
use baton_model::record::{Place, QueueId};

use super::ledger::Ledger;
use super::rows::{Body, Entry, Key};
use super::session::Session;
use super::snapshot::Snapshot;
use super::target::Target;
use super::{PostgresStore, read, recognize, schema};
use crate::export::PIECE_BYTES;
use crate::index::seen;
use crate::inspect::{Fate, Findings, Inspection};
use crate::{Opening, StoreError};

impl PostgresStore {
    /// Damaged messages and pages are findings. Damage to the store's catalog is an error.
    pub fn inspect(
        name: &str,
        attributes: &StoreAttributes,
        (id, decided): (u64, u64),
    ) -> Result<Inspection, StoreError> {
        let refused = |what| StoreError::DatabaseRefused { path: "the url".to_owned(), what };
        let target = Target::new(name, id, attributes).map_err(refused)?;
        let owner = getrandom::u64().map_err(|error| refused(error.to_string()))?.cast_signed();
        let mut session = schema::connect_and_lock(&target, owner)?;
        let header = recognize(&mut session, &target, Opening::Existing { id, decided })?;
        let mut ledger = Ledger::read(&mut session, header.batch)?;
        let mut findings = Findings::default();
        if !ledger.catalog.is_in_step(decided) {
            let (path, found) = (target.place(), ledger.catalog.settled);
            findings.out_of_step(StoreError::OutOfStep { path, found, expected: decided });
        }
        for (id, body) in ledger.staged.clone() {
            let is_needed = ledger.catalog.prepared.is_some() || ledger.catalog.kept.contains(&id);
            if is_needed && excused(read_body(&mut session, body), &mut findings)?.is_none() {
                findings.lose_body();
                ledger.staged.remove(&id);
            }
        }
        let mut snapshot = Snapshot::take(&target, &ledger, header.owner, header.batch)?;
        snapshot.findings = Some(findings);
        session.close();
        Ok(Inspection::of(snapshot))
    }
}

/// The entries of a page, which should have `count`, whose bodies can be read.
pub fn intact_entries(
    session: &mut Session,
    findings: &mut Findings,
    (queue, page, count): (QueueId, Key, u16),
) -> Result<Vec<(Key, Entry)>, StoreError> {
    let Some(entries) = excused(read::page(session, page), findings)? else {
        findings.lose_page((queue, page.position.page()), count);
        return Ok(Vec::new());
    };
    if seen::owner(queue).is_some() {
        return Ok(entries);
    }
    // One query does for a page of small messages, unless it fails.
    let bytes: usize = entries.iter().map(|(_, entry)| entry.info.size as usize).sum();
    let bodies: Vec<u64> = entries.iter().map(|(_, entry)| entry.body.id).collect();
    let is_small = bytes <= 8 * PIECE_BYTES && entries.iter().all(|(_, it)| it.body.chunks == 1);
    if is_small && excused(read::chunks(session, &bodies, 0), findings)?.is_some() {
        return Ok(entries);
    }
    let mut intact = Vec::new();
    for (key, entry) in entries {
        match excused(read_body(session, entry.body), findings)? {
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
fn excused<T>(
    read: Result<T, StoreError>,
    findings: &mut Findings,
) -> Result<Option<T>, StoreError> {
    match read {
        Err(damage @ StoreError::DatabaseDamaged { .. }) => {
            findings.damaged(damage);
            Ok(None)
        }
        read => read.map(Some),
    }
}
