//! `--selector`, `--delay` and `baton move`.

use serde_json::json;

use crate::run::Run;
use crate::support::Broker;

fn broker_with_numbers() -> Broker {
    let broker = Broker::dev();
    for number in 1..=4 {
        broker.ok(&format!("put Q {number} -p n:int={number}"));
    }
    broker
}

#[test]
fn a_selector_chooses_what_is_got_browsed_and_consumed() {
    let broker = broker_with_numbers();
    assert_eq!(broker.ok("browse Q --selector n>2"), "3\n4\n");
    assert_eq!(broker.ok("get Q --selector n=2"), "2");
    broker.run("get Q --selector n=2").fails(&["2033", "selector"]);
    assert_eq!(broker.ok("consume Q --selector n>2 --wait 0"), "3\n4\n");
    assert_eq!(broker.ok("browse Q"), "1\n");
}

#[test]
fn a_mistaken_selector_takes_nothing() {
    let broker = broker_with_numbers();
    for words in ["get Q", "browse Q", "consume Q", "move Q TO"] {
        broker.run(&format!("{words} --selector n>")).fails(&["2459"]);
        broker.command(words).args(["--selector", " "]).run().ends(2, &["empty"]);
    }
    broker.run("consume Q --token T --selector n=1").ends(2, &["--token", "--selector"]);
    assert_eq!(broker.depth("Q"), 4);
}

#[test]
fn a_delayed_message_waits() {
    let broker = Broker::dev();
    broker.ok("put Q late --delay 1h");
    broker.ok("put Q soon --delay 50ms");
    assert_eq!(broker.ok("get Q --wait forever"), "soon");
    broker.run("get Q").fails(&["2033"]);
    assert_eq!(broker.depth("Q"), 1);
}

#[test]
fn a_move_is_all_or_nothing() {
    let broker = broker_with_numbers();
    broker.ok("queue create TO max_depth=3");
    broker.run("move Q TO").fails(&["2053", "Nothing was moved."]);
    assert_eq!((broker.depth("Q"), broker.depth("TO")), (4, 0));
    let report = broker.json("move Q TO --selector n>2");
    assert_eq!(report, json!({ "from": "Q", "to": "TO", "moved": 2 }));
    assert_eq!(broker.ok("move Q TO --count 1"), "Moved 1 message from Q to TO.\n");
    assert_eq!(broker.json("move Q TO --selector n=9")["moved"], 0);
    assert_eq!(broker.ok("browse TO") + &broker.ok("browse Q"), "3\n4\n1\n2\n");
}
