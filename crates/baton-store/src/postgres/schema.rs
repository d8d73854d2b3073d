//! Making, recognising, owning and dropping a store's tables.
//!
//! The owner's connection holds an advisory lock, and its random number is in the `store` row. The
//! lock keeps others out while it is connected. The number tells it, when it connects again, that
//! nobody came between.

use super::ledger::Ledger;
use super::session::{Session, call, unavailable};
use super::target::Target;
use crate::StoreError;
use crate::encryption::{Keychain, Keyring, Wrapped};

const VERSION: i32 = 1;
/// `BATN`, the first half of every lock's key.
const LOCK_CLASS: i32 = 0x4241_544e;
const TABLES: [&str; 7] = ["store", "catalog", "shelves", "entries", "pages", "chunks", "spent"];

const END_FORMER_CONNECTIONS: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = $1 AND usename = session_user AND pid <> pg_backend_pid()";
const LOCK_HOLDER: &str = "
    SELECT pid FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND classid = $1::int4::oid AND objid = $2::int4::oid
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
const PRESENT_TABLES: &str = "
    SELECT relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = $1::text AND relname = ANY($2::text[])";
const HEADER: &str = "SELECT identity, owner, batch, keychain, generation FROM store";
const BYTES: &str =
    "SELECT sum(pg_total_relation_size(name::regclass))::int8 FROM unnest($1::text[]) name";

/// The `store` row.
pub struct Header {
    pub identity: u64,
    pub owner: i64,
    /// The last that committed.
    pub batch: i64,
    /// The latest lease under which it was opened, if any.
    pub generation: Option<u64>,
    /// Present if the store is encrypted.
    pub keychain: Option<Wrapped>,
}

impl Header {
    pub fn unlock(
        &self,
        keys: Option<&Keyring>,
        path: String,
    ) -> Result<Option<Keychain>, StoreError> {
        match self.keychain.clone() {
            None if keys.is_some() => Err(StoreError::NotEncrypted { path }),
            found => found.map(|wrapped| wrapped.open(keys, &path)).transpose(),
        }
    }
}

pub fn new_owner() -> Result<i64, StoreError> {
    getrandom::u64().map(u64::cast_signed).map_err(StoreError::NoRandomness)
}

/// Connects, and ends the former connections of `owner`.
pub fn connect(target: &Target, owner: i64) -> Result<Session, StoreError> {
    let label = format!("baton {owner:016x}");
    let mut session = Session::connect(target, &label)?;
    if session.value(call!("SELECT current_setting('fsync')::bool"))? != Some(true) {
        let what = "the server runs with fsync=off, so its commits are not durable".to_owned();
        return Err(StoreError::DatabaseRefused { path: session.place(), what });
    }
    session.rows(call!(END_FORMER_CONNECTIONS, &label))?;
    Ok(session)
}

/// Connects and takes the lock. No former connection can commit after that: each held the lock
/// until it had ended. The holder of a lease's `generation` takes it from whoever has it, unless a
/// later generation has been here.
pub fn connect_and_lock(
    target: &Target,
    owner: i64,
    generation: Option<u64>,
) -> Result<Session, StoreError> {
    let mut session = connect(target, owner)?;
    let Some(generation) = generation else { return lock(&mut session, target).map(|()| session) };
    let refuse_later = |session: &mut Session| match inspect(session, target)? {
        Some(found) if found.generation > Some(generation) => {
            Err(StoreError::TakenOver { path: session.place() })
        }
        _ => Ok(()),
    };
    refuse_later(&mut session)?;
    if let Some(pid) = session.value::<i32>(call!(LOCK_HOLDER, LOCK_CLASS, lock_key(target)))? {
        session.rows(call!("SELECT pg_terminate_backend($1)", pid))?;
    }
    lock(&mut session, target)?;
    refuse_later(&mut session).map(|()| session)
}

fn lock_key(target: &Target) -> i32 {
    crc32fast::hash(target.schema.as_bytes()).cast_signed()
}

pub fn unlock(session: &mut Session, target: &Target) -> Result<(), StoreError> {
    let key = lock_key(target);
    session.rows(call!("SELECT pg_advisory_unlock($1::int4, $2::int4)", LOCK_CLASS, key)).map(drop)
}

pub fn lock(session: &mut Session, target: &Target) -> Result<(), StoreError> {
    let key = lock_key(target);
    match session.rows(call!("SELECT pg_advisory_lock($1::int4, $2::int4)::text", LOCK_CLASS, key))
    {
        Ok(_) => Ok(()),
        Err(error) if session.has_timed_out() => Err(error),
        Err(error) => Err(match session.value::<i32>(call!(LOCK_HOLDER, LOCK_CLASS, key)) {
            Ok(Some(pid)) => {
                let what =
                    format!("another queue manager has it open, through server process {pid}");
                unavailable(&session.place(), &what)
            }
            _ => error,
        }),
    }
}

/// `None` if there is no trace of a store.
pub fn inspect(session: &mut Session, target: &Target) -> Result<Option<Header>, StoreError> {
    let rows = session.rows(call!(PRESENT_TABLES, &target.schema, &TABLES[..]))?;
    let present: Vec<String> =
        rows.iter().map(|row| session.get(row, 0)).collect::<Result<_, _>>()?;
    if present.is_empty() {
        return Ok(None);
    }
    let place = session.place();
    let require = |table: &str| match present.iter().any(|it| it == table) {
        true => Ok(()),
        false => Err(StoreError::Missing { path: format!("table {table} in {place}") }),
    };
    // Another version may have other tables and columns.
    require("store")?;
    match session.value::<i32>(call!("SELECT version FROM store"))? {
        Some(1..=VERSION) => {}
        Some(found) if found > VERSION => {
            let (found, supported) = (found.cast_unsigned(), VERSION.cast_unsigned());
            return Err(StoreError::NewerFormat { path: place, found, supported });
        }
        _ => return Err(session.damaged("table store has no format version".to_owned())),
    }
    TABLES.into_iter().try_for_each(require)?;
    let rows = session.rows(call!(HEADER))?;
    let decode = |bytes: Vec<u8>| {
        let damaged = || session.damaged("the keychain in table store fails its checksum".into());
        Wrapped::decode(&bytes, &place)?.ok_or_else(damaged)
    };
    match &rows[..] {
        [row] => Ok(Some(Header {
            identity: session.get::<i64>(row, 0)?.cast_unsigned(),
            owner: session.get(row, 1)?,
            batch: session.get(row, 2)?,
            generation: session.get::<Option<i64>>(row, 4)?.map(i64::cast_unsigned),
            keychain: session.get::<Option<Vec<u8>>>(row, 3)?.map(decode).transpose()?,
        })),
        rows => Err(session.damaged(format!("table store has {} rows", rows.len()))),
    }
}

/// `replaces` says that [`inspect`] found a store. Otherwise whatever is there is someone else's.
pub fn create(
    session: &mut Session,
    target: &Target,
    identity: u64,
    replaces: bool,
    keys: Option<&Keyring>,
) -> Result<Header, StoreError> {
    let schema = &target.schema;
    // Even with IF NOT EXISTS, making a schema takes a right that using one does not.
    let found =
        session.rows(call!("SELECT 1 FROM pg_namespace WHERE nspname = $1::text", schema))?;
    let first = match replaces {
        true => drop_tables(),
        false if found.is_empty() => format!("CREATE SCHEMA \"{schema}\""),
        false => String::new(),
    };
    session.script(&format!("BEGIN; {first}; {}", include_str!("schema.sql")))?;
    let (mut empty, keychain) = (Ledger::default().whole(), keys.map(Keychain::new).transpose()?);
    if let Some(keychain) = &keychain {
        empty = empty.sealed(0, &mut keychain.cipher().sealer()?);
    }
    let (number, keychain) = (identity.cast_signed(), keychain.map(|it| it.wrapped));
    let stored = keychain.as_ref().map(Wrapped::encode);
    session.ask([
        call!("INSERT INTO store VALUES ($1, $2, 0, 0, 0, $3)", VERSION, number, stored),
        call!("INSERT INTO catalog VALUES (0, $1, true, $2)", empty.checksum(), &empty.bytes),
        call!("COMMIT"),
    ])?;
    Ok(Header { identity, owner: 0, batch: 0, generation: None, keychain })
}

pub fn set_keychain(session: &mut Session, owner: i64, new: &Wrapped) -> Result<(), StoreError> {
    let sql = "UPDATE store SET keychain = $1 WHERE owner = $2 RETURNING 1";
    match session.rows(call!(sql, new.encode(), owner))?.is_empty() {
        true => Err(StoreError::TakenOver { path: session.place() }),
        false => Ok(()),
    }
}

/// Being a commit, this also waits until those before it are as durable as the server makes them.
/// One whose connection ended while it waited for a synchronous standby may not have been.
pub fn claim(session: &mut Session, owner: i64, generation: Option<u64>) -> Result<(), StoreError> {
    let sql = "UPDATE store SET owner = $1, generation = coalesce($2, generation)";
    session.rows(call!(sql, owner, generation.map(u64::cast_signed))).map(drop)
}

pub fn destroy(session: &mut Session, target: &Target) -> Result<(), StoreError> {
    let mut script = drop_tables();
    if !target.is_schema_given {
        script += &format!("; DROP SCHEMA IF EXISTS \"{}\"", target.schema);
    }
    session.script(&script)
}

fn drop_tables() -> String {
    format!("DROP VIEW IF EXISTS messages; DROP TABLE IF EXISTS {}", TABLES.join(", "))
}

pub fn disk_bytes(session: &mut Session) -> Result<u64, StoreError> {
    Ok(session.value::<i64>(call!(BYTES, &TABLES[..]))?.unwrap_or(0).cast_unsigned())
}
