//! `baton get` and `baton browse`.

use std::fs;

use serde_json::json;

use crate::run::{Run, assert_has, numbers};
use crate::support::{Broker, wait_until};

#[test]
fn an_empty_queue_gives_2033_and_leaves_the_file_alone() {
    let broker = Broker::dev();
    let file = broker.scratch("kept");
    fs::write(&file, "earlier").unwrap();
    for words in ["get Q", "get Q --all --json", "get Q --wait 20ms"] {
        broker.command(words).arg("--output").arg(&file).run().fails(&["2033", "Q"]);
    }
    assert_eq!(fs::read_to_string(&file).unwrap(), "earlier");
    broker.ok("put Q x");
    assert_eq!(broker.command("get Q --output").arg(&file).run().ok(), "");
    assert_eq!(fs::read_to_string(&file).unwrap(), "x");
    broker.run("get Q --wait soon").ends(2, &["forever"]);
}

#[test]
fn a_waiting_get_takes_the_next_put() {
    let broker = Broker::dev();
    broker.ok("queue create Q");
    let getter = broker.command("get Q --wait forever").start();
    wait_until("it waits", || broker.json("queue show Q")["input_handles"] == 1);
    broker.ok("put Q a b");
    assert_eq!(getter.wait().ok(), "a");
    assert_eq!(broker.depth("Q"), 1);
}

#[test]
fn no_more_is_taken_than_was_asked_for() {
    let mut broker = Broker::dev();
    broker.feed("put Q --lines", numbers(3000)).ok();
    assert_eq!(broker.ok("browse Q"), numbers(3000));
    assert_eq!(broker.ok("browse Q --count 2"), numbers(2));
    assert_eq!(broker.ok("get Q --count 300"), numbers(300));
    let rest = broker.json("get Q --all");
    assert_eq!((rest.as_array().unwrap().len(), &rest[0]["body"]), (2700, &json!("301")));
    assert!(rest.as_array().unwrap().iter().all(|message| message["delivery_count"] == 0));
    broker.kill_and_restart();
    assert_eq!(broker.json("browse Q"), json!([]));
}

#[test]
fn a_failed_write_loses_nothing() {
    let broker = Broker::dev();
    broker.ok("queue create Q backout_threshold=1");
    broker.feed("put Q --lines", numbers(1000)).ok();
    for (words, code) in [("get Q", 1), ("get Q --all", 1), ("browse Q", 0)] {
        let (_, closed) = std::io::pipe().unwrap();
        let ended = broker.command(words).stdout(closed).output().unwrap();
        assert_eq!(ended.status.code(), Some(code), "{words}");
    }
    broker.run("get Q --output /dev/full").fails(&["/dev/full", "Took 0"]);
    let nowhere = broker.scratch("no/such");
    broker.command("get Q --output").arg(nowhere).run().fails(&["cannot write"]);
    assert_eq!(broker.ok("get Q --all"), numbers(1000));
}

#[test]
fn json_says_when_a_body_is_base64() {
    let broker = Broker::dev();
    broker.feed("put Q", b"\xff\0").ok();
    assert_has(&broker.ok("get Q --json"), &[r#""body":"/wA=","body_encoding":"base64""#]);
}

#[test]
fn disabled_gets_are_refused() {
    let broker = Broker::dev();
    broker.ok("queue create Q get=disabled");
    broker.run("get Q").fails(&["2016", "get=enabled"]);
    broker.run("browse Q").fails(&["2016"]);
}
