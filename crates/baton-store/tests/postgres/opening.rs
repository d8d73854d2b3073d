//! Which store an open finds, and what it refuses.

use baton_model::record::Record;
use baton_store::{Opening, PostgresStore, StoreError};

use crate::pair::{EXISTING, NEW, SCHEMA, append, assert_fails, attributes, open, persist};
use crate::server::Postgres;

fn fill(url: &str, opening: Opening, epoch: u64) {
    let mut store = open(url, opening).unwrap().store;
    append(&mut *store, &[Record::Epoch(epoch)]);
    store.close().unwrap();
}

#[test]
fn an_open_takes_only_the_store_that_it_expects() {
    let postgres = Postgres::running();
    let url = postgres.url();
    assert_fails(open(&url, EXISTING), &format!("schema {SCHEMA} of postgresql://127.0.0.1"));
    // One that was never given a record can be replaced.
    open(&url, NEW).unwrap().store.close().unwrap();
    fill(&url, NEW, 7);
    assert_fails(open(&url, NEW), "already holds a store");
    assert_fails(open(&url, Opening::Existing { id: 1, decided: 1 }), "an older copy");

    // Stores of the same name share a database, and all can be open.
    fill(&url, Opening::New { id: 2 }, 8);
    fill(&url, Opening::Any { new_id: 3 }, 9);
    let openings = [EXISTING, Opening::Existing { id: 2, decided: 0 }, Opening::Any { new_id: 4 }];
    let all = openings.map(|opening| open(&url, opening).unwrap());
    assert_eq!(all.map(|opened| opened.recovered.epoch), [7, 8, 9]);

    postgres.sql(&format!("UPDATE {SCHEMA}.store SET version = 2; DROP TABLE {SCHEMA}.spent"));
    let header = || postgres.sql(&format!("SELECT xmin, * FROM {SCHEMA}.store"));
    let before = header();
    for opening in [EXISTING, NEW] {
        assert_fails(open(&url, opening), "has format version 2");
    }
    assert_eq!(header(), before);
}

#[test]
fn a_user_with_one_schema_can_keep_a_store_there() {
    let postgres = Postgres::running();
    postgres.sql("CREATE USER clerk PASSWORD 'p@ss word'; CREATE SCHEMA own AUTHORIZATION clerk");
    let url = format!("jdbc:postgresql://127.0.0.1:{}/postgres", postgres.port);
    let open_as = |options: &str, password: &str, opening| {
        let mut attributes = attributes(&format!("{url}{options}"));
        (attributes.username, attributes.password) = ("clerk".into(), password.into());
        PostgresStore::open("test", &attributes, opening, None)
    };
    for (options, password, cause) in [
        ("", "wrong-secret", "password authentication failed for user \"clerk\""),
        ("", "", "password missing"),
        ("", "p@ss word", "permission denied for database"),
        ("2", "p@ss word", "database \"postgres2\" does not exist"),
    ] {
        let error = assert_fails(open_as(options, password, NEW), cause);
        assert!(matches!(error, StoreError::DatabaseRefused { .. }), "{error}");
        assert!(!error.to_string().contains("secret") && !error.to_string().contains("p@ss"));
    }

    let open_own = |opening| open_as("?currentSchema=own", "p@ss word", opening);
    append(&mut *open_own(NEW).unwrap().store, &[Record::Epoch(1)]);
    assert_fails(open_own(Opening::Existing { id: 2, decided: 0 }), "another store");
    open_own(EXISTING).unwrap().store.destroy().unwrap();
    let left = "SELECT count(*) FROM pg_class WHERE relnamespace = 'own'::regnamespace";
    assert_eq!(postgres.sql(left), "0");
}

#[test]
fn a_server_that_does_not_sync_is_refused() {
    let mut postgres = Postgres::stopped();
    postgres.settings.push("fsync=off".into());
    postgres.start();
    assert_fails(open(&postgres.url(), NEW), "fsync=off");
}

#[test]
fn a_new_store_leaves_a_view_that_is_not_its_own() {
    let postgres = Postgres::running();
    postgres.sql("CREATE VIEW public.messages AS SELECT 'mine' AS whose");
    let url = format!("{}?currentSchema=public", postgres.url());
    assert_fails(open(&url, NEW), "\"messages\" already exists");
    assert_eq!(postgres.sql("SELECT whose FROM public.messages"), "mine");
    postgres.sql("DROP VIEW public.messages");
    fill(&url, NEW, 1);
}

#[test]
fn a_later_generation_takes_the_store_from_an_owner_that_can_never_have_it_back() {
    let postgres = Postgres::running();
    let url = postgres.url();
    let open_in = |generation| {
        PostgresStore::open_in(Some(generation), "test", &attributes(&url), EXISTING, None)
    };
    fill(&url, NEW, 1);
    let mut former = open_in(1).unwrap().store;
    append(&mut *former, &[Record::Epoch(2)]);

    let mut heir = open_in(2).unwrap();
    assert_eq!(heir.recovered.epoch, 2);
    assert_fails(persist(|| former.append(&[Record::Epoch(9)])), "another queue manager opened");
    append(&mut *heir.store, &[Record::Epoch(3)]);
    heir.store.close().unwrap();
    assert_fails(open_in(1), "another queue manager opened");
    assert_eq!(open_in(3).unwrap().recovered.epoch, 3);
}
