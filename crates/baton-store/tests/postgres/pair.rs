//! A database store beside a file store, which says what it should hold.

use std::sync::Arc;
use std::time::{Duration, Instant};

use baton_model::attribute::StoreAttributes;
use baton_model::load::{Load, Loaded, Recovered};
use baton_model::record::{Place, Record};
use baton_store::disk::OsDisk;
use baton_store::encryption::Keyring;
use baton_store::{
    FileStore, Opened, Opening, PostgresStore, Store, StoreConfig, StoreError, Upkeep,
};
use tempfile::TempDir;

pub const NEW: Opening = Opening::New { id: 1 };
pub const EXISTING: Opening = Opening::Existing { id: 1, decided: 0 };
/// Of the store that those open.
pub const SCHEMA: &str = "baton_test_0000000000000001";

pub fn attributes(url: &str) -> StoreAttributes {
    let mut attributes = StoreAttributes::default();
    attributes.url = url.to_owned();
    attributes
}

pub fn open(url: &str, opening: Opening) -> Result<Opened, StoreError> {
    open_with(url, opening, None)
}

pub fn open_with(
    url: &str,
    opening: Opening,
    keys: Option<&Keyring>,
) -> Result<Opened, StoreError> {
    PostgresStore::open("test", &attributes(url), opening, keys)
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T, StoreError>, cause: &str) -> StoreError {
    let error = result.err().unwrap_or_else(|| panic!("expected a failure with: {cause}"));
    assert!(error.to_string().contains(cause), "expected `{cause}` in: {error}");
    error
}

/// Calls again while the database is unavailable, as a store's thread does.
pub fn persist<T>(mut call: impl FnMut() -> Result<T, StoreError>) -> Result<T, StoreError> {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match call() {
            Err(StoreError::Unavailable(_)) if Instant::now() < deadline => {}
            result => return result,
        }
    }
}

pub fn append(store: &mut dyn Store, mut records: &[Record]) {
    while !records.is_empty() {
        match persist(|| store.append(records)).unwrap() {
            0 => {
                while let Upkeep::Run(job) = store.upkeep(Duration::ZERO).unwrap() {
                    job();
                }
            }
            count => records = &records[count..],
        }
    }
}

/// Runs upkeep on a fast clock, until the store wants to rest for a second or more.
pub fn sweep(store: &mut dyn Store, now: &mut Duration) {
    loop {
        let began = Instant::now();
        *now += Duration::from_secs(60);
        let Upkeep::WaitUntil(next) = persist(|| store.upkeep(*now)).unwrap() else { panic!() };
        if next > *now + Duration::from_secs(1) + 2 * began.elapsed() {
            return;
        }
    }
}

pub struct Pair {
    url: String,
    id: u64,
    /// Of the database store alone.
    keys: Option<Keyring>,
    directory: TempDir,
    pub database: Box<dyn Store>,
    pub files: Box<dyn Store>,
}

impl Pair {
    pub fn new(url: &str, id: u64) -> Self {
        Self::with_keys(url, id, None)
    }

    pub fn with_keys(url: &str, id: u64, keys: Option<Keyring>) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let files = open_files(&directory, Opening::New { id }).store;
        let database =
            persist(|| open_with(url, Opening::New { id }, keys.as_ref())).unwrap().store;
        Self { url: url.to_owned(), id, keys, directory, database, files }
    }

    /// Changes to a new key, and forgets the old one.
    pub fn rotate(&mut self) {
        if let Some(keys) = &mut self.keys {
            *keys = Keyring::generate(0).unwrap();
            persist(|| self.database.rekey(keys)).unwrap();
        }
    }

    pub fn append(&mut self, records: &[Record]) {
        append(&mut *self.database, records);
        append(&mut *self.files, records);
    }

    /// Opens both as after a crash, and compares all that they hold.
    pub fn reopen(self, decided: u64) -> Self {
        let Self { url, id, keys, directory, database, files } = self;
        drop((database, files));
        let opening = Opening::Existing { id, decided };
        let database = persist(|| open_with(&url, opening, keys.as_ref())).unwrap();
        let files = open_files(&directory, opening);
        assert_eq!(database.recovered, files.recovered, "store {id}");
        let mut pair =
            Self { url, id, keys, directory, database: database.store, files: files.store };
        pair.append(&[Record::Settle(decided)]);
        assert_same_messages(&mut *pair.database, &mut *pair.files, &files.recovered);
        pair
    }
}

pub fn open_files(directory: &TempDir, opening: Opening) -> Opened {
    let disk = Arc::new(OsDisk::scratch(directory.path()).unwrap());
    FileStore::open(disk, StoreConfig::with_segments_of(1 << 20), opening, None).unwrap()
}

pub fn assert_same_load(one: &mut dyn Store, other: &mut dyn Store, load: Load) -> Loaded {
    let loaded = persist(|| one.load(load)).unwrap();
    assert!(loaded == other.load(load).unwrap(), "the stores differ in {load:?}");
    loaded
}

pub fn assert_same_messages(one: &mut dyn Store, other: &mut dyn Store, outline: &Recovered) {
    for queue in &outline.queues {
        for page in &queue.pages {
            let (queue, heads_from) = (queue.id, page.id.position(0));
            let load = Load::Page { queue, heads_from, head_bytes: usize::MAX };
            let Loaded::Page(messages) = assert_same_load(one, other, load) else { panic!() };
            assert_eq!(messages.len(), usize::from(page.messages));
            for message in messages.iter().filter(|message| message.info.is_chunked()) {
                let at = Place { queue, position: message.position };
                (1..4).for_each(|index| {
                    drop(assert_same_load(one, other, Load::Chunk { at, index }))
                });
            }
        }
    }
}
