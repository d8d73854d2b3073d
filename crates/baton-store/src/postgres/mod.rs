//! The store in PostgreSQL. `docs/postgresql.md` gives the tables.
//!
//! Batches are numbered, and each commit raises the number in the `store` row. After a lost
//! connection, that row therefore tells whether the batch in doubt must be sent again.

mod batch;
mod inspect;
mod lease;
mod ledger;
mod opening;
mod read;
mod rows;
mod schema;
mod session;
mod snapshot;
mod sweep;
mod target;
mod tls;

use std::time::{Duration, Instant};

use baton_model::attribute::StoreAttributes;
use baton_model::load::{Load, Loaded};
use baton_model::record::Record;

use batch::Batch;
pub use lease::{PostgresLease, Sighting};
use ledger::Ledger;
use schema::Header;
use session::Session;
use snapshot::Snapshot;
use target::Target;

use crate::encryption::{Keychain, Keyring};
use crate::format::record::up_to_weight;
use crate::{Export, Store, StoreError, Upkeep};

/// A batch ends with the record that takes it past this weight.
const BATCH_BYTES: usize = 4 << 20;
/// The ledger is written whole once the records after it outweigh both it and this.
const LEAST_REPLAY_BYTES: usize = 512 << 10;
const ROW_BYTES: usize = 64;
/// Measuring this often also finds a lost connection, and with it the lock, while nothing is put.
const MEASURE_EVERY: Duration = Duration::from_secs(2);
/// A call that is slow rather than stuck gets twice the time on each try, this many times.
const MOST_DOUBLINGS: u32 = 6;

pub struct PostgresStore {
    name: String,
    /// Names the schema, unless the URL does.
    suffix: u64,
    target: Target,
    identity: u64,
    owner: i64,
    /// That of the lease under which it is open.
    generation: Option<u64>,
    session: Option<Session>,
    /// Present if it is encrypted.
    keychain: Option<Keychain>,
    ledger: Ledger,
    /// The last batch that is known to have committed.
    committed: i64,
    /// The batch that [`Store::append`] has not yet reported.
    unreported: Option<Batch>,
    /// How many more bytes of records table `catalog` may take before the ledger replaces them.
    replay_room: usize,
    timeouts: u32,
    disk_bytes: u64,
    measure_at: Duration,
    sweep_at: Option<Duration>,
    failed: bool,
}

impl PostgresStore {
    /// Does `work` once the database has caught up with the ledger.
    fn connected<T>(
        &mut self,
        work: impl FnOnce(&mut Session, &Ledger) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        if self.failed {
            return Err(StoreError::Stopped);
        }
        let session = self.session.take().map_or_else(|| self.reconnect(), Ok);
        let mut session = session.map_err(|error| self.judge(error))?;
        session.set_patience(self.target.patience * (1 << self.timeouts));
        match self.catch_up(&mut session).and_then(|()| work(&mut session, &self.ledger)) {
            Ok(value) => {
                (self.session, self.timeouts) = (Some(session), 0);
                Ok(value)
            }
            Err(error) => {
                let timeouts = self.timeouts + u32::from(session.has_timed_out());
                self.timeouts = timeouts.min(MOST_DOUBLINGS);
                Err(self.judge(error))
            }
        }
    }

    fn judge(&mut self, error: StoreError) -> StoreError {
        match error {
            StoreError::Unavailable(_) => error,
            // A password or a right can be put back, and waiting for that loses nothing.
            StoreError::DatabaseRefused { path, what } => session::unavailable(&path, &what),
            _ => {
                self.failed = true;
                error
            }
        }
    }

    fn reconnect(&mut self) -> Result<Session, StoreError> {
        let mut session = schema::connect_and_lock(&self.target, self.owner, self.generation)?;
        let header = schema::inspect(&mut session, &self.target)?;
        let header = header.ok_or_else(|| StoreError::Missing { path: session.place() })?;
        self.check(&session, &header)?;
        schema::claim(&mut session, self.owner, self.generation)?;
        if let Some(own) = &self.keychain {
            // A standby of the database may have missed a rotation, though it has every batch.
            if header.keychain.is_none_or(|found| own.wrapped.is_later_than(&found)) {
                schema::set_keychain(&mut session, self.owner, &own.wrapped)?;
            }
            session.cipher = Some(own.cipher());
        }
        self.committed = header.batch;
        // The batch in doubt may have left garbage.
        self.sweep_at.get_or_insert_default();
        Ok(session)
    }

    /// Whether the store is as we left it.
    fn check(&self, session: &Session, header: &Header) -> Result<(), StoreError> {
        let sent = self.unreported.as_ref().map_or(self.committed, |batch| batch.number);
        if header.identity != self.identity {
            Err(StoreError::Foreign { path: session.place() })
        } else if header.batch < self.committed {
            Err(session.damaged(format!(
                "it ends with batch {}, but had confirmed batch {}; it is an older copy, or a standby that was behind",
                header.batch, self.committed
            )))
        } else if header.owner != self.owner || header.batch > sent {
            Err(StoreError::TakenOver { path: session.place() })
        } else {
            Ok(())
        }
    }

    fn catch_up(&mut self, session: &mut Session) -> Result<(), StoreError> {
        if let Some(batch) = self.unreported.as_ref().filter(|it| it.number > self.committed) {
            if batch.commit(session, self.owner)? {
                self.sweep_at.get_or_insert_default();
            }
            self.committed = batch.number;
        }
        Ok(())
    }

    fn next_batch(&mut self, records: &[Record]) -> Result<Batch, StoreError> {
        let records = up_to_weight(records, BATCH_BYTES);
        let mut batch = Batch::new(self.committed + 1, records, &mut self.ledger)?;
        match self.replay_room.checked_sub(ROW_BYTES + batch.note.bytes.len()) {
            Some(room) => self.replay_room = room,
            None => {
                batch.note = self.ledger.whole();
                self.replay_room = batch.note.bytes.len().max(LEAST_REPLAY_BYTES);
            }
        }
        Ok(batch)
    }
}

impl Store for PostgresStore {
    fn append(&mut self, records: &[Record]) -> Result<usize, StoreError> {
        if self.unreported.is_none() && !records.is_empty() && !self.failed {
            self.unreported = Some(self.next_batch(records).map_err(|error| self.judge(error))?);
        }
        self.connected(|_, _| Ok(()))?;
        Ok(self.unreported.take().map_or(0, |batch| batch.records))
    }

    fn load(&mut self, load: Load) -> Result<Loaded, StoreError> {
        self.connected(|session, ledger| read::load(session, ledger, load))
    }

    fn upkeep(&mut self, now: Duration) -> Result<Upkeep, StoreError> {
        if self.sweep_at.is_some_and(|at| at <= now) {
            let began = Instant::now();
            let was_busy = self.connected(|session, _| sweep::step(session))?;
            // It shares the connection with commits, which get at least half of the time.
            self.sweep_at = was_busy.then(|| now + 2 * began.elapsed());
        }
        if self.measure_at <= now {
            self.disk_bytes = self.connected(|session, _| schema::disk_bytes(session))?;
            self.measure_at = now + MEASURE_EVERY;
        }
        Ok(Upkeep::WaitUntil(self.sweep_at.map_or(self.measure_at, |at| at.min(self.measure_at))))
    }

    /// A database that is out of room cannot record a removal either, so it is unavailable.
    fn is_full(&self) -> bool {
        false
    }

    fn disk_bytes(&self) -> u64 {
        self.disk_bytes
    }

    /// The next connection uses the new URL and password, and checks that it finds this store.
    /// A URL must have passed [`PostgresStore::check_url`] before it is kept anywhere.
    fn configure(&mut self, attributes: &StoreAttributes) {
        if let Ok(target) = Target::new(&self.name, self.suffix, attributes) {
            self.target = target;
        }
    }

    fn rekey(&mut self, keys: &Keyring) -> Result<(), StoreError> {
        let Some(old) = &self.keychain else { return Ok(()) };
        let (Some(new), owner) = (old.rotated(keys)?, self.owner) else { return Ok(()) };
        self.connected(|session, _| {
            schema::set_keychain(session, owner, &new.wrapped)?;
            session.cipher = Some(new.cipher());
            Ok(())
        })?;
        self.keychain = Some(new);
        Ok(())
    }

    fn export(&mut self) -> Result<Box<dyn Export>, StoreError> {
        let cipher = self.connected(|session, _| Ok(session.cipher.clone()))?;
        let snapshot =
            Snapshot::take(&self.target, &self.ledger, self.owner, self.committed, cipher)?;
        Ok(Box::new(snapshot))
    }

    fn destroy(&mut self) -> Result<(), StoreError> {
        self.failed = true;
        self.session.take().into_iter().for_each(Session::close);
        let mut session = schema::connect_and_lock(&self.target, self.owner, self.generation)?;
        // There is none if an earlier try lost only its reply.
        if let Some(header) = schema::inspect(&mut session, &self.target)? {
            self.check(&session, &header)?;
            schema::destroy(&mut session, &self.target)?;
        }
        session.close();
        Ok(())
    }

    /// Every reported batch is durable already, so this needs no database.
    fn close(&mut self) -> Result<(), StoreError> {
        self.session.take().into_iter().for_each(Session::unlock_and_close);
        match std::mem::replace(&mut self.failed, true) {
            true => Err(StoreError::Stopped),
            false => Ok(()),
        }
    }
}
