//! Rows that were changed or lost behind the store's back.

use baton_model::load::Load;
use baton_model::record::Record;
use baton_store::{Opening, StoreError};

use crate::pair::{append, assert_fails, open};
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
