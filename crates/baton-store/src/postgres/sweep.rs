//! Deleting what would take too long in a commit: purged shelves and large bodies.

use super::rows::Body;
use super::session::{Call, Session, call};
use crate::StoreError;

/// A transaction deletes about this much content, and leaves the rest.
const BYTES_AT_ONCE: u64 = 16 << 20;
const CHUNKS_AT_ONCE: i64 = 64;

const DELETE_BODIES: &str = "
    DELETE FROM chunks WHERE body = ANY(ARRAY(
        SELECT id FROM unnest($1::int8[]) id
        WHERE (SELECT 1 FROM entries WHERE body = id LIMIT 1) IS NULL))";
const SPEND_BODIES: &str = "
    INSERT INTO spent SELECT id FROM unnest($1::int8[]) id
    WHERE (SELECT 1 FROM entries WHERE body = id LIMIT 1) IS NULL
    ON CONFLICT DO NOTHING";
const DELETE_CHUNKS: &str = "
    DELETE FROM chunks WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM chunks WHERE body = ANY($1::int8[]) LIMIT $2))
    RETURNING 1";
const DELETE_PAGES: &str = "
    DELETE FROM pages WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM pages WHERE shelf = $1 ORDER BY position LIMIT 4))
    RETURNING position, entries";
const DELETE_ENTRIES: &str = "
    DELETE FROM entries WHERE shelf = $1 AND position BETWEEN $2 AND $3::int8 + 511
    RETURNING body, chunks, size";

/// Bodies that have lost an entry. Each goes unless another entry has it.
#[derive(Default)]
pub struct Freed {
    now: Vec<i64>,
    later: Vec<i64>,
    bytes: u64,
}

impl Freed {
    pub fn add(&mut self, body: Body, size: u32) {
        if self.bytes + u64::from(size) > BYTES_AT_ONCE {
            self.add_for_later(body);
        } else if body != Body::NONE {
            self.bytes += u64::from(size);
            self.now.push(body.id.cast_signed());
        }
    }

    pub fn add_for_later(&mut self, body: Body) {
        self.later.push(body.id.cast_signed());
    }

    pub fn needs_sweep(&self) -> bool {
        !self.later.is_empty()
    }

    /// These must follow the transaction's changes to entries.
    pub fn write<'a>(&'a self, calls: &mut Vec<Call<'a>>) {
        for (sql, bodies) in [(DELETE_BODIES, &self.now), (SPEND_BODIES, &self.later)] {
            calls.extend((!bodies.is_empty()).then(|| call!(sql, bodies)));
        }
    }
}

/// Does a little, and says whether there was anything to do. Repeating a step does no harm.
pub fn step(session: &mut Session) -> Result<bool, StoreError> {
    let [spent, shelf] = session.ask([
        call!("SELECT body FROM spent ORDER BY body LIMIT $1", CHUNKS_AT_ONCE / 2),
        call!("SELECT shelf FROM shelves WHERE queue IS NULL ORDER BY shelf LIMIT 1"),
    ])?;
    if !spent.is_empty() {
        let bodies = spent.iter().map(|row| session.get(row, 0)).collect::<Result<_, _>>()?;
        sweep_bodies(session, bodies)?;
    }
    if let Some(row) = shelf.first() {
        sweep_shelf(session, session.get(row, 0)?)?;
    }
    Ok(!spent.is_empty() || !shelf.is_empty())
}

fn sweep_bodies(session: &mut Session, bodies: Vec<i64>) -> Result<(), StoreError> {
    let deleted = session.rows(call!(DELETE_CHUNKS, &bodies, CHUNKS_AT_ONCE))?;
    if (deleted.len() as i64) < CHUNKS_AT_ONCE {
        session.rows(call!("DELETE FROM spent WHERE body = ANY($1)", &bodies))?;
    }
    Ok(())
}

fn sweep_shelf(session: &mut Session, shelf: i64) -> Result<(), StoreError> {
    let [_, pages] = session.ask([call!("BEGIN"), call!(DELETE_PAGES, shelf)])?;
    if pages.is_empty() {
        let forget = call!("DELETE FROM shelves WHERE shelf = $1", shelf);
        return session.ask([forget, call!("COMMIT")]).map(drop);
    }
    let (mut first, mut last, mut count) = (i64::MAX, i64::MIN, 0);
    for row in &pages {
        let position = session.get(row, 0)?;
        (first, last) = (first.min(position), last.max(position));
        count += i64::from(session.get::<i32>(row, 1)?);
    }
    let mut freed = Freed::default();
    for row in session.rows(call!(DELETE_ENTRIES, shelf, first, last))? {
        let id = session.get::<i64>(&row, 0)?.cast_unsigned();
        let body = Body { id, chunks: session.get::<i32>(&row, 1)?.cast_unsigned() };
        freed.add(body, session.get::<i32>(&row, 2)?.cast_unsigned());
    }
    let mut calls = vec![call!("UPDATE store SET entries = entries - $1", count)];
    freed.write(&mut calls);
    calls.push(call!("COMMIT"));
    session.run(&calls).map(drop)
}
