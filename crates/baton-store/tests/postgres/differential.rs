//! Given the same records, the database store holds what the file store does.

use std::time::Duration;

use baton_model::MessageInfo;
use baton_model::limits::CHUNK_BYTES;
use baton_model::load::Load;
use baton_model::record::{BodyId, Change, Content, QueueId, Record, Removed};
use baton_store::encryption::Keyring;
use baton_store::{Export, Opening};

use crate::pair::{
    NEW, Pair, SCHEMA, append, assert_same_load, assert_same_messages, open_files, sweep,
};
use crate::server::Postgres;
use crate::workload::{Workload, place, put};

fn counts(postgres: &Postgres, schema: &str, tables: &[&str]) -> Vec<usize> {
    let counts: Vec<_> =
        tables.iter().map(|it| format!("(SELECT count(*) FROM {schema}.{it})")).collect();
    let row = postgres.sql(&format!("SELECT {}", counts.join(",")));
    row.split('|').map(|count| count.parse().unwrap()).collect()
}

/// `BATON_SEEDS=0..100` runs more, or replays one.
fn seeds() -> std::ops::Range<u64> {
    let range = std::env::var("BATON_SEEDS").unwrap_or_else(|_| "0..3".to_owned());
    let (first, end) = range.split_once("..").expect("BATON_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn random_records_read_back_alike_and_leave_no_rows_behind() {
    compare_random_records(seeds(), None);
}

#[test]
fn they_do_so_when_encrypted_under_keys_that_rotate() {
    compare_random_records(seeds().take(1), Some(Keyring::generate(0).unwrap()));
}

fn compare_random_records(seeds: impl Iterator<Item = u64>, keys: Option<Keyring>) {
    let postgres = Postgres::running();
    for seed in seeds {
        let schema = format!("baton_test_{seed:016x}");
        let mut pair = Pair::with_keys(&postgres.url(), seed, keys.clone());
        let (mut work, mut now) = (Workload::new(seed), Duration::ZERO);
        for _ in 0..150 {
            pair.append(&work.batch());
            let at = place(work.rng.u64(1..5), work.rng.u64(..1500));
            let head_bytes = work.rng.usize(..3000);
            for load in [
                Load::Page { queue: at.queue, heads_from: at.position, head_bytes },
                Load::Chunk { at, index: 0 },
            ] {
                assert_same_load(&mut *pair.database, &mut *pair.files, load);
            }
            match work.rng.u8(..40) {
                0 => pair = pair.reopen(work.decided),
                1 | 2 => {
                    pair.append(&[work.prepare()]);
                    pair = pair.reopen(work.decided);
                }
                3..8 => sweep(&mut *pair.database, &mut now),
                8..12 => pair.rotate(),
                _ => {}
            }
        }
        pair = pair.reopen(work.decided);
        assert_eq!(counts(&postgres, &schema, &["messages"]), [work.messages()], "seed {seed}");

        pair.append(&work.clear());
        sweep(&mut *pair.database, &mut now);
        let tables = ["entries", "pages", "chunks", "shelves", "spent"];
        assert_eq!(counts(&postgres, &schema, &tables), [0; 5], "seed {seed}");
        pair.reopen(work.decided).database.destroy().unwrap();
    }
    assert_eq!(postgres.sql("SELECT count(*) FROM pg_namespace WHERE nspname ~ 'baton'"), "0");
}

#[test]
fn a_purge_touches_no_row_and_a_shared_body_lasts_as_long_as_any_message() {
    const DEPTH: usize = 16_000;
    let postgres = Postgres::running();
    let (mut pair, mut now) = (Pair::new(&postgres.url(), 1), Duration::ZERO);
    for first in (0..DEPTH as u64).step_by(1000) {
        let puts = (first..first + 1000).map(|it| put(place(1, it), it.to_string()));
        pair.append(&[Record::Commit(puts.collect())]);
    }
    // The ledger has replaced the records of some of those batches.
    assert!(counts(&postgres, SCHEMA, &["catalog"])[0] < DEPTH / 1000);

    // Too large to be deleted in a commit.
    let (body, chunks) = (BodyId(1), 70);
    let mut records = vec![Record::Chunk { body, bytes: vec![7; CHUNK_BYTES].into() }; chunks];
    let info = MessageInfo { size: (chunks * CHUNK_BYTES) as u32, ..Default::default() };
    let large = place(1, DEPTH as u64);
    records.push(Record::Commit(vec![
        Change::Put { at: large, info: info.clone(), content: Content::Staged(body) },
        Change::Put { at: place(2, 0), info, content: Content::Same(large) },
    ]));
    let keep = vec![place(1, 700).position];
    records.push(Record::Purge { queue: QueueId(1), keep, removed: Removed::default() });
    pair.append(&records);
    let rows = || counts(&postgres, SCHEMA, &["messages", "entries", "chunks"]);
    assert_eq!(rows(), [2, DEPTH + 2, DEPTH + chunks]);

    pair = pair.reopen(0);
    sweep(&mut *pair.database, &mut now);
    assert_eq!(rows(), [2, 2, 1 + chunks]);
    assert!(pair.database.disk_bytes() > (chunks * CHUNK_BYTES) as u64);
    let listed = postgres
        .sql(&format!("SELECT priority, sequence, size FROM {SCHEMA}.messages WHERE queue = 1"));
    assert_eq!(listed, "4|700|3");

    pair = pair.reopen(0);
    pair.append(&[Record::Commit(vec![Change::Remove { at: place(2, 0), size: None }])]);
    assert_eq!(rows(), [1, 1, 1 + chunks]);
    sweep(&mut *pair.database, &mut now);
    assert_eq!(rows(), [1, 1, 1]);
}

#[test]
fn an_export_has_the_store_as_it_was_though_all_is_deleted_meanwhile() {
    let postgres = Postgres::running();
    let (mut pair, mut work) = (Pair::new(&postgres.url(), 1), Workload::new(50));
    (0..80).for_each(|_| pair.append(&work.batch()));
    pair.append(&[work.prepare()]);
    let (decided, messages) = (work.decided, work.messages());
    let exports = [pair.database.export().unwrap(), pair.files.export().unwrap()];

    pair.append(&[Record::Settle(decided)]);
    pair.append(&work.clear());
    sweep(&mut *pair.database, &mut Duration::default());
    assert_eq!(counts(&postgres, SCHEMA, &["chunks"]), [0]);

    let restore = move |mut export: Box<dyn Export>| {
        let directory = tempfile::tempdir().unwrap();
        let mut copy = open_files(&directory, NEW).store;
        let pieces =
            std::iter::from_fn(|| Some(export.next().unwrap()).filter(|it| !it.is_empty()));
        pieces.for_each(|records| append(&mut *copy, &records));
        copy.close().unwrap();
        (open_files(&directory, Opening::Existing { id: 1, decided }), directory)
    };
    let [(mut one, _kept), (mut other, _also_kept)] =
        std::thread::spawn(move || exports.map(restore)).join().unwrap();
    assert_eq!(one.recovered, other.recovered);
    let pages = one.recovered.queues.iter().flat_map(|queue| &queue.pages);
    assert_eq!(pages.map(|page| usize::from(page.messages)).sum::<usize>(), messages);
    assert_same_messages(&mut *one.store, &mut *other.store, &other.recovered);
}
