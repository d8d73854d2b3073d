//! Finding a store in a database, or making it, and taking it over.

use std::time::Duration;

use baton_model::attribute::StoreAttributes;
use baton_model::record::Record;

use super::ledger::Ledger;
use super::schema::{self, Header};
use super::session::Session;
use super::target::{Target, suffix_of};
use super::{PostgresStore, read};
use crate::encryption::{Keychain, Keyring, Protection};
use crate::{Opened, Opening, Store, StoreError};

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
        let target = Target::of_store(name, suffix, attributes)?;
        let owner = schema::new_owner()?;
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
        schema::claim(&mut session, owner, generation)?;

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
        let target = Target::of_store(name, suffix_of(name), attributes)?;
        let mut session = Session::connect(&target, "baton key")?;
        let header = schema::inspect(&mut session, &target)?;
        session.close();
        let key = header.map(|header| header.keychain.map(|wrapped| wrapped.key));
        Ok(key.map(|key| Protection { place: target.place(), key, older_key: None }))
    }
}

/// Finds the store that `opening` expects, or makes it.
pub fn recognize(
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
