//! The store in PostgreSQL. `docs/postgresql.md` gives the tables.
//!
//! Batches are numbered, and each commit raises the number in the `store` row. After a lost
//! connection, that row therefore tells whether the batch in doubt must be sent again.

mod batch;
mod inspect;
mod lease;
mod ledger;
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
use session::{Session, call};
use snapshot::Snapshot;
use target::Target;

use crate::encryption::{Keychain, Keyring, Protection};
use crate::{Export, Opened, Opening, Store, StoreError, Upkeep};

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
    /// Recovers or creates the store that `attributes` point to. A refused open changes nothing.
    ///
    /// [`StoreError::Unavailable`] means that it may work later: the database is down, or another
    /// process has the store open. It blocks, so it is not for a thread that runs async tasks.
    pub fn open(
        name: &str,
        attributes: &StoreAttributes,
        opening: Opening,
        keys: Option<&Keyring>,
    ) -> Result<Opened, StoreError> {
        Self::open_in(None, name, attributes, opening, keys)
    }

    /// Like [`open`](Self::open). Given the generation of a lease, it ends the connection of any
    /// former owner, which can never open the store again.
    pub fn open_in(
        generation: Option<u64>,
        name: &str,
        attributes: &StoreAttributes,
        opening: Opening,
        keys: Option<&Keyring>,
    ) -> Result<Opened, StoreError> {
        let suffix = match opening {
            Opening::New { id } | Opening::Existing { id, .. } => id,
            Opening::Any { .. } => suffix_of(name),
        };
        let refused = |what| StoreError::DatabaseRefused { path: "the url".to_owned(), what };
        let target = Target::new(name, suffix, attributes).map_err(refused)?;
        let owner = getrandom::u64().map_err(|error| refused(error.to_string()))?.cast_signed();
        let mut session = schema::connect_and_lock(&target, owner, generation)?;
        let header = recognize(&mut session, &target, opening, keys)?;
        let keychain = header.unlock(keys, target.place())?;
        session.cipher = keychain.as_ref().map(Keychain::cipher);
        let ledger = Ledger::read(&mut session, header.batch)?;
        let mut settlement = None;
        if let Opening::Existing { decided, .. } = opening {
            if !ledger.catalog.is_in_step(decided) {
                let (path, found) = (target.place(), ledger.catalog.settled);
                return Err(StoreError::OutOfStep { path, found, expected: decided });
            }
            settlement = ledger.catalog.prepared.is_some().then_some(Record::Settle(decided));
        }
        let mut recovered = read::outline(&mut session, &ledger)?;
        schema::claim(&mut session, &header, owner, generation)?;

        let mut store = Self {
            name: name.to_owned(),
            suffix,
            target,
            identity: header.identity,
            owner,
            generation,
            disk_bytes: schema::disk_bytes(&mut session)?,
            session: Some(session),
            keychain,
            ledger,
            committed: header.batch,
            unreported: None,
            replay_room: 0,
            timeouts: 0,
            measure_at: Duration::ZERO,
            sweep_at: Some(Duration::ZERO),
            failed: false,
        };
        if let Some(record) = settlement {
            store.append(&[record])?;
            recovered = store.connected(read::outline)?;
        }
        Ok(Opened { store: Box::new(store), recovered, torn_tail: None })
    }

    /// Of the store that [`Opening::Any`] finds, which may be in use. `None` if there is none.
    pub fn protection(
        name: &str,
        attributes: &StoreAttributes,
    ) -> Result<Option<Protection>, StoreError> {
        let refused = |what| StoreError::DatabaseRefused { path: "the url".to_owned(), what };
        let target = Target::new(name, suffix_of(name), attributes).map_err(refused)?;
        let mut session = Session::connect(&target, "baton key")?;
        let header = schema::inspect(&mut session, &target)?;
        session.close();
        let key = header.map(|header| header.keychain.map(|wrapped| wrapped.key));
        Ok(key.map(|key| Protection { place: target.place(), key, older_key: None }))
    }

    /// What is wrong with the form of a URL, without quoting it.
    pub fn check_url(url: &str) -> Result<(), String> {
        Target::of_url(url).map(drop)
    }

    /// Whether a well-formed URL has a user or a password in it.
    pub fn url_has_credentials(url: &str) -> bool {
        Target::of_url(url)
            .is_ok_and(|it| it.config.get_user().is_some() || it.config.get_password().is_some())
    }

    /// Whether a well-formed URL names the schema, which then holds only one store.
    pub fn url_has_schema(url: &str) -> bool {
        Target::of_url(url).is_ok_and(|it| it.is_schema_given)
    }

    /// How messages refer to the store that [`Opening::Any`] finds.
    pub fn place_of(name: &str, attributes: &StoreAttributes) -> Result<String, String> {
        Target::new(name, suffix_of(name), attributes).map(|it| it.place())
    }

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
        schema::claim(&mut session, &header, self.owner, self.generation)?;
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
        let mut weight = 0;
        let has_room = |record: &&Record| {
            let had_room = weight < BATCH_BYTES;
            weight += record.weight();
            had_room
        };
        let count = records.iter().take_while(has_room).count();
        let mut batch = Batch::new(self.committed + 1, &records[..count], &mut self.ledger)?;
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

/// A store whose identity is not known beforehand is found by its name alone.
fn suffix_of(name: &str) -> u64 {
    crc32fast::hash(name.as_bytes()).into()
}

/// Finds the store that `opening` expects, or makes it.
fn recognize(
    session: &mut Session,
    target: &Target,
    opening: Opening,
    keys: Option<&Keyring>,
) -> Result<Header, StoreError> {
    let path = target.place();
    match (opening, schema::inspect(session, target)?) {
        (Opening::Existing { .. }, None) => Err(StoreError::Missing { path }),
        (Opening::Existing { id, .. }, Some(found)) if found.identity != id => {
            Err(StoreError::Foreign { path })
        }
        (Opening::New { .. }, Some(found)) if found.batch > 0 => Err(StoreError::Occupied { path }),
        (Opening::New { id }, found) | (Opening::Any { new_id: id }, found @ None) => {
            schema::create(session, target, id, found.is_some(), keys)
        }
        (_, Some(found)) => Ok(found),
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
        if let Some(mut session) = self.session.take()
            && session.rows(call!("SELECT pg_advisory_unlock_all()::text")).is_ok()
        {
            session.close();
        }
        match std::mem::replace(&mut self.failed, true) {
            true => Err(StoreError::Stopped),
            false => Ok(()),
        }
    }
}
