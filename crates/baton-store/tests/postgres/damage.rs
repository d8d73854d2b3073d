//! Rows that were changed or lost behind the store's back.

use baton_model::load::Load;
use baton_model::record::{BodyId, Change, Content, Record};
use baton_store::{Export, Opening, PostgresStore, StoreError};

use crate::pair::{append, assert_fails, attributes, open};
use crate::server::Postgres;
use crate::workload::{place, put};

const DAMAGE: [(&str, &str); 15] = [
    ("DROP TABLE store", "table store in schema"),
    ("DROP TABLE chunks", "table chunks in schema"),
    ("ALTER TABLE pages DROP first_due", "first_due"),
    ("ALTER TABLE chunks ALTER checksum TYPE text", "column checksum"),
    ("DELETE FROM store", "table store"),
    ("DELETE FROM catalog WHERE whole", "table catalog lacks batch 1"),
    ("DELETE FROM catalog WHERE batch = 2", "table catalog lacks batch 2"),
    ("DELETE FROM catalog WHERE batch = 3", "table catalog does not end with batch 3"),
    ("UPDATE catalog SET bytes = set_byte(bytes, 0, 9)", "table catalog fails its checksum"),
    ("DELETE FROM pages", "table pages counts 0 entries"),
    ("DELETE FROM entries WHERE position % 512 = 1", "table entries has 2 rows"),
    ("UPDATE entries SET info = set_byte(info, 2, 9)", "of table entries fails its checksum"),
    ("UPDATE entries SET body = 2", "of table entries fails its checksum"),
    ("UPDATE chunks SET bytes = 'massage'", "of table chunks fails its checksum"),
    ("DELETE FROM chunks WHERE body = 3", "row (3, 0) of table chunks is missing"),
];

#[test]
fn damage_is_named_and_never_passes_for_an_empty_store() {
    let postgres = Postgres::running();
    for (id, (damage, cause)) in (1..).zip(DAMAGE) {
        let mut store = open(&postgres.url(), Opening::New { id }).unwrap().store;
        for sequence in 0..3 {
            append(&mut *store, &[Record::Commit(vec![put(place(1, sequence), "message")])]);
        }
        store.close().unwrap();
        let schema = format!("baton_test_{id:016x}");
        postgres.sql(&format!("SET search_path = {schema}; {damage}"));

        let at = place(1, 0);
        let page = Load::Page { queue: at.queue, heads_from: at.position, head_bytes: 100 };
        let opened = open(&postgres.url(), Opening::Existing { id, decided: 0 });
        let error = assert_fails(opened.and_then(|mut it| it.store.load(page)), cause);
        assert!(error.to_string().contains(&schema), "{error}");
        assert!(!matches!(error, StoreError::Unavailable(_)), "{error}");
    }
}

/// Exports what is intact of store `id`, settles it in a new store, and returns the number of
/// messages there and the number listed as lost.
fn salvage(postgres: &Postgres, id: u64, decided: u64) -> (u64, u64) {
    let url = postgres.url();
    let mut inspection =
        PostgresStore::inspect("test", &attributes(&url), Some((id, decided)), None).unwrap();
    let id = id + 100;
    let mut copy = open(&url, Opening::New { id }).unwrap().store;
    while let records @ [_, ..] = &inspection.next().unwrap()[..] {
        append(&mut *copy, records);
    }
    append(&mut *copy, &[Record::Settle(decided)]);
    copy.close().unwrap();
    let findings = inspection.into_findings();
    assert!(findings.damage().next().is_some());
    let saved = postgres.sql(&format!("SELECT count(*) FROM baton_test_{id:016x}.messages"));
    (saved.parse().unwrap(), findings.losses().iter().map(|loss| loss.messages).sum())
}

/// Makes the server fail on one row of a table, as it does on a corrupt one.
fn corrupt(table: &str, columns: &str, column: &str, row: &str) -> String {
    format!(
        "CREATE FUNCTION fail() RETURNS bytea LANGUAGE plpgsql AS
            'BEGIN RAISE data_corrupted; END';
         ALTER TABLE {table} RENAME TO hidden;
         CREATE VIEW {table} AS
         SELECT {columns}, CASE WHEN {row} THEN fail() ELSE {column} END AS {column} FROM hidden"
    )
}

#[test]
fn a_damaged_row_costs_no_other_message() {
    let postgres = Postgres::running();
    let entry = "shelf, position, body, chunks, checksum";
    let cases = [
        ("DELETE FROM pages WHERE entries = 512".to_owned(), 0),
        ("DELETE FROM entries WHERE body = 7".to_owned(), 1),
        ("UPDATE entries SET checksum = 0 WHERE body = 7".to_owned(), 1),
        (corrupt("entries", entry, "info", "body = 7"), 1),
        (corrupt("chunks", "body, number, checksum", "bytes", "body = 7"), 1),
    ];
    for (id, (damage, lost)) in (1..).zip(cases) {
        let mut store = open(&postgres.url(), Opening::New { id }).unwrap().store;
        let puts = (0..520).map(|sequence| put(place(1, sequence), "message"));
        append(&mut *store, &[Record::Commit(puts.collect())]);
        store.close().unwrap();
        postgres.sql(&format!("SET search_path = baton_test_{id:016x}; {damage}"));
        assert_eq!(salvage(&postgres, id, 0), (520 - lost, lost), "{damage}");
    }
}

#[test]
fn a_prepared_part_is_salvaged_without_what_needs_a_damaged_body() {
    let postgres = Postgres::running();
    let mut store = open(&postgres.url(), Opening::New { id: 1 }).unwrap().store;
    let Change::Put { info, .. } = put(place(1, 0), "four") else { unreachable!() };
    let of = |at, content| Change::Put { at, info: info.clone(), content };
    let changes = vec![
        of(place(1, 0), Content::Staged(BodyId(1))),
        of(place(2, 0), Content::Same(place(1, 0))),
        of(place(1, 1), Content::Staged(BodyId(2))),
        of(place(2, 1), Content::Same(place(1, 1))),
    ];
    let stage = |body, text: &'static str| Record::Chunk { body: BodyId(body), bytes: text.into() };
    append(
        &mut *store,
        &[stage(1, "lost"), stage(2, "kept"), Record::Prepare { number: 1, changes }],
    );
    store.close().unwrap();
    postgres.sql("UPDATE baton_test_0000000000000001.chunks SET checksum = 0 WHERE bytes = 'lost'");
    assert_eq!(salvage(&postgres, 1, 1), (2, 2));
}
