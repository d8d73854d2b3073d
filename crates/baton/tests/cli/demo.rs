//! `baton demo`.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::run::{Run, await_death, baton};

#[test]
fn the_demo_passes_whatever_the_users_settings() {
    let directory = tempfile::tempdir().unwrap();
    let mut demo = baton("demo --json");
    demo.env("TMPDIR", directory.path()).env("BATON_URL", "nonsense");
    demo.env("BATON_DATA", directory.path().join("mine")).env("BATON_MEMORY_LIMIT", "nonsense");
    let report: Value = serde_json::from_str(&demo.run().ok()).unwrap();
    let totals = json!([report["passed"], report["worker_kills"], report["broker_kills"]]);
    assert_eq!(totals, json!([true, 6, 3]));
    assert_eq!(report["checks"].as_array().unwrap().len(), 4);
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
}

#[test]
fn an_interrupted_demo_leaves_nothing_behind() {
    let directory = tempfile::tempdir().unwrap();
    let demo = baton("demo").env("TMPDIR", directory.path()).start();
    demo.await_output("kill -9");
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", demo.id()));
    demo.signal(Signal::INT);
    demo.wait().fails(&["interrupted"]);
    children.unwrap_or_default().split_whitespace().for_each(await_death);
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
}
