//! Lost connections, lost replies, a database that hangs and one that crashes.

use std::collections::BTreeSet;

use baton_model::record::{Change, Record};
use baton_store::StoreError;

use crate::pair::{EXISTING, NEW, Pair, SCHEMA, append, assert_fails, attributes, open, persist};
use crate::proxy::{Fault, Proxy};
use crate::server::Postgres;
use crate::workload::{Workload, place, put};

fn last_batch(postgres: &Postgres) -> u64 {
    postgres.sql(&format!("SELECT batch FROM {SCHEMA}.store")).parse().unwrap()
}

fn one_put(sequence: u64) -> [Record; 1] {
    [Record::Commit(vec![put(place(1, sequence), "message")])]
}

#[test]
fn a_cut_after_any_request_of_a_commit_loses_and_repeats_nothing() {
    let postgres = Postgres::running();
    let proxy = Proxy::to(&postgres);
    let mut pair = Pair::new(&proxy.url, 1);
    // Each takes a message and puts the next, so that it takes both round trips.
    let relay = |step: u64| {
        let remove = Change::Remove { at: place(1, step), size: None };
        Record::Commit(vec![remove, put(place(1, step + 1), step.to_string())])
    };
    pair.append(&one_put(0));
    let mut outcomes = BTreeSet::new();
    for answered in 0.. {
        let step = 3 * answered as u64;
        // This prepares the statements, so that the requests are the same each time.
        pair.append(&[relay(step)]);
        let (before, records) = (last_batch(&postgres), [relay(step + 1), relay(step + 2)]);
        proxy.fail_after(answered, Fault::Cut);
        let result = pair.database.append(&records[..1]);
        if proxy.relent() {
            break;
        }
        assert!(matches!(result, Err(StoreError::Unavailable(_))), "{result:?}");
        let stranded = proxy.stranded();
        outcomes.insert(last_batch(&postgres) - before);

        // The old connection still holds the lock, and may yet be given its COMMIT.
        assert_eq!(persist(|| pair.database.append(&records)).unwrap(), 1);
        stranded.deliver_late();
        assert_eq!(last_batch(&postgres), before + 1);
        append(&mut *pair.database, &records[1..]);
        append(&mut *pair.files, &records);
        pair = pair.reopen(0);
    }
    assert_eq!(outcomes, [0, 1].into(), "cuts fell both before and after the commit");
}

#[test]
fn random_records_outlast_cuts_at_any_moment_and_crashes() {
    let mut postgres = Postgres::running();
    // The store must not go along with this.
    postgres.sql("ALTER ROLE baton SET synchronous_commit = off");
    let proxy = Proxy::to(&postgres);
    let (mut pair, mut work) = (Pair::new(&proxy.url, 1), Workload::new(99));
    for round in 1..=60 {
        proxy.fail_after(work.rng.usize(..70), Fault::Cut);
        pair.append(&work.batch());
        if round % 30 == 0 {
            postgres.crash();
            let records = work.batch();
            assert_fails(pair.database.append(&records), "is unavailable");
            postgres.start();
            pair.append(&records);
        }
    }
    proxy.relent();
    pair.reopen(work.decided);
}

#[test]
fn a_database_that_hangs_is_unavailable() {
    let postgres = Postgres::running();
    let proxy = Proxy::to(&postgres);
    let url = format!("{}&socketTimeout=1", proxy.url);
    let mut pair = Pair::new(&url, 1);
    // First within the commit, then while it connects again.
    for answered in [2, 0] {
        proxy.fail_after(answered, Fault::Hang);
        assert_fails(pair.database.append(&one_put(0)), "no answer within 1 s");
    }
    pair.append(&one_put(0));
    proxy.stranded().deliver_late();
    pair.reopen(0);
}

#[test]
fn an_owner_that_was_cut_off_and_replaced_commits_nothing() {
    let postgres = Postgres::running();
    let mut first = open(&postgres.url(), NEW).unwrap().store;
    append(&mut *first, &one_put(0));
    let error = assert_fails(open(&postgres.url(), EXISTING), "another queue manager has it open");
    assert!(matches!(error, StoreError::Unavailable(_)));

    end_connections(&postgres);
    persist(|| open(&postgres.url(), EXISTING)).unwrap().store.close().unwrap();
    assert_fails(persist(|| first.append(&one_put(1))), "while this one was cut off");
    assert!(matches!(first.append(&one_put(1)), Err(StoreError::Stopped)));
    assert_eq!(last_batch(&postgres), 1);

    // The fence holds even for a connection that has its lock.
    let mut second = persist(|| open(&postgres.url(), EXISTING)).unwrap().store;
    postgres.sql(&format!("UPDATE {SCHEMA}.store SET owner = owner # 1"));
    assert!(persist(|| second.append(&one_put(1))).is_err());
    assert_eq!(postgres.sql(&format!("SELECT count(*) FROM {SCHEMA}.messages")), "1");
}

#[test]
fn a_changed_password_is_waited_out_and_a_database_that_went_back_is_not() {
    let postgres = Postgres::running();
    postgres.sql("CREATE USER clerk SUPERUSER PASSWORD 'old'");
    let url = |password| postgres.url().replace("baton@", &format!("clerk:{password}@"));
    let mut store = open(&url("old"), NEW).unwrap().store;
    postgres.sql("ALTER USER clerk PASSWORD 'new'");
    end_connections(&postgres);
    assert_fails(store.append(&one_put(0)), "is unavailable");
    let error = assert_fails(store.append(&one_put(0)), "password authentication failed");
    assert!(matches!(error, StoreError::Unavailable(_)));
    store.configure(&attributes(&url("new")));
    append(&mut *store, &one_put(0));

    postgres.sql(&format!("UPDATE {SCHEMA}.store SET batch = 0"));
    end_connections(&postgres);
    assert_fails(persist(|| store.append(&one_put(1))), "had confirmed batch 1");
}

fn end_connections(postgres: &Postgres) {
    postgres.sql(
        "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE application_name ~ '^baton'",
    );
}
