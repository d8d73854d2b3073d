//! Which instance of a queue manager is active, when all its stores are in a database: one row.
//!
//! The holder's connection has an advisory lock, so its death shows at once. The lease only says
//! when to take over. What keeps a former owner out is the generation in each store.

use baton_model::attribute::StoreAttributes;

use super::schema;
use super::session::{Session, call};
use super::target::{Target, suffix_of};
use crate::StoreError;

const TABLE: &str = "
    CREATE TABLE lease (
        generation bigint NOT NULL, holder bigint NOT NULL, notice text NOT NULL, secret text)";
const LOOK: &str = "
    SELECT generation, notice, holder = $1 OR pg_try_advisory_xact_lock_shared(holder) FROM lease";
const SEIZE: &str = "
    UPDATE lease SET generation = generation + 1, holder = $1, notice = $2
    WHERE generation = $3 RETURNING 1";
const RENEW: &str = "UPDATE lease SET notice = $2 WHERE holder = $1 RETURNING 1";
const SECRET: &str = "UPDATE lease SET secret = coalesce(secret, $1) RETURNING secret";
const EXISTS: &str = "SELECT to_regclass($1::text) IS NOT NULL";

/// It blocks, so it is not for a thread that runs async tasks. A call that fails may be repeated.
pub struct PostgresLease {
    target: Target,
    journal: Target,
    holder: i64,
    session: Option<Session>,
}

/// What a lease says.
pub struct Sighting {
    pub generation: u64,
    /// Its holder is known to have let go.
    pub is_released: bool,
    /// What the holder wrote last.
    pub notice: String,
}

impl PostgresLease {
    /// For the queue manager whose journal is the store `name`. It does not connect yet.
    pub fn new(name: &str, attributes: &StoreAttributes) -> Result<Self, StoreError> {
        let target = |stem: &str| Target::of_store(stem, suffix_of(name), attributes);
        Ok(Self {
            target: target(&format!("lease_{name}"))?,
            journal: target(name)?,
            holder: schema::new_owner()?,
            session: None,
        })
    }

    pub fn place(&self) -> String {
        self.target.place()
    }

    pub fn look(&mut self) -> Result<Sighting, StoreError> {
        self.connected(|session, holder| match &session.rows(call!(LOOK, holder))?[..] {
            [row] => Ok(Sighting {
                generation: session.get::<i64>(row, 0)?.cast_unsigned(),
                notice: session.get(row, 1)?,
                is_released: session.get(row, 2)?,
            }),
            rows => Err(session.damaged(format!("table lease has {} rows", rows.len()))),
        })
    }

    /// Takes the generation after `last`, unless another instance has.
    pub fn seize(&mut self, last: u64, notice: &str) -> Result<bool, StoreError> {
        self.connected(|session, holder| {
            Ok(!session.rows(call!(SEIZE, holder, notice, last.cast_signed()))?.is_empty())
        })
    }

    /// Says whether it is still ours.
    pub fn renew(&mut self, notice: &str) -> Result<bool, StoreError> {
        self.connected(|session, holder| {
            Ok(!session.rows(call!(RENEW, holder, notice))?.is_empty())
        })
    }

    /// The administrator's password: `own`, unless an instance has left one before.
    pub fn secret(&mut self, own: &str) -> Result<String, StoreError> {
        self.connected(|session, _| {
            let found = session.value(call!(SECRET, own))?;
            found.ok_or_else(|| session.damaged("table lease has no row".to_owned()))
        })
    }

    /// Takes leave, which releases the lease.
    pub fn close(&mut self) {
        self.session.take().into_iter().for_each(Session::unlock_and_close);
    }

    fn connected<T>(
        &mut self,
        work: impl FnOnce(&mut Session, i64) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut session = self.session.take().map_or_else(|| self.connect(), Ok)?;
        work(&mut session, self.holder).inspect(|_| self.session = Some(session))
    }

    fn connect(&self) -> Result<Session, StoreError> {
        let mut session = schema::connect(&self.target, self.holder)?;
        session.rows(call!("SELECT pg_advisory_lock($1::int8)::text", self.holder))?;
        if session.value(call!(EXISTS, "lease"))? != Some(true) {
            self.create(&mut session)?;
        }
        Ok(session)
    }

    /// Generations go on from the journal's, should the table have been dropped.
    fn create(&self, session: &mut Session) -> Result<(), StoreError> {
        let (schema, store) = (&self.target.schema, format!("\"{}\".store", self.journal.schema));
        // Two instances may be starting at once.
        schema::lock(session, &self.target)?;
        if session.value(call!(EXISTS, "lease"))? != Some(true) {
            let first = match session.value(call!(EXISTS, &store))? {
                Some(true) => format!("(SELECT coalesce(max(generation), 0) FROM {store})"),
                _ => "0".to_owned(),
            };
            session.script(&format!(
                "CREATE SCHEMA IF NOT EXISTS \"{schema}\"; {TABLE};
                 INSERT INTO lease VALUES ({first}, 0, '')"
            ))?;
        }
        schema::unlock(session, &self.target)
    }
}
