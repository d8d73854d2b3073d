//! `baton consume`, without a token.

use rustix::process::Signal;

use crate::run::{Gate, assert_has, await_death};
use crate::support::{Broker, wait_until};

/// Starts a grandchild that would outlive any test, and names it.
const LINGER: &str = "sleep 300 & echo $!; wait";

#[test]
fn bodies_are_printed_until_a_count_or_a_quiet_time() {
    let broker = Broker::dev();
    broker.ok("put Q a b c");
    assert_eq!(broker.ok("consume Q --count 2"), "a\nb\n");
    assert_eq!(broker.json("consume Q --wait 50ms")["body"], "c");
    assert_eq!(broker.depth("Q"), 0);
}

#[test]
fn a_closed_output_ends_the_worker_and_loses_nothing() {
    let broker = Broker::dev();
    broker.ok("put Q a");
    let (_, closed) = std::io::pipe().unwrap();
    let ended = broker.command("consume Q").stdout(closed).output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert_eq!(broker.ok("get Q"), "a");
}

#[test]
fn metadata_reaches_the_command_as_data() {
    let broker = Broker::dev();
    broker.ok("put Q body --message-id $(id) --priority 7 -p my.key=`id`");
    let script = r#"cat; echo " $BATON_MESSAGE_ID $BATON_MESSAGE_PRIORITY" \
        "$BATON_MESSAGE_PROPERTY_my_key $BATON_MESSAGE_PROPERTIES""#;
    let said = broker.worker("Q --count 1", script).wait().ok();
    assert_eq!(said, "body $(id) 7 `id` {\"my.key\":\"`id`\"}\n");
    broker.worker("Q", " ").wait().ends(2, &["--exec is empty"]);
}

#[test]
fn a_large_body_may_be_ignored_or_copied() {
    let broker = Broker::dev();
    let body = vec![0xfe; 1 << 20];
    broker.feed("put Q --count 2", &body).ok();
    broker.worker("Q --count 1", "true").wait().ok();
    broker.worker("Q --count 1 --to NEXT", "cat").wait().ok();
    broker.ok("consume NEXT --count 1 --output LAST");
    assert_eq!(broker.run("get LAST").bytes(), body);
    assert_eq!((broker.depth("Q"), broker.depth("NEXT")), (0, 0));
}

#[test]
fn a_failure_backs_out_the_message_and_the_output() {
    let broker = Broker::dev();
    broker.ok("queue create POISON");
    broker.ok("queue create Q backout_threshold=3 backout_queue=POISON");
    broker.ok("put Q bad good");
    let ended = broker.worker("Q --count 1 --to OUT", "echo partial; grep good").wait();
    ended.ends(0, &["exit status: 1"]);
    assert_eq!(ended.stderr.matches("backed out").count(), 3);
    assert_eq!(broker.ok("get OUT --all"), "partial\ngood\n\n");
    assert_eq!(broker.ok("get POISON"), "bad");
}

#[test]
fn a_full_output_ends_the_worker_rather_than_dead_letter_a_healthy_message() {
    let broker = Broker::dev();
    broker.ok("queue create OUT max_depth=1");
    broker.ok("queue create Q backout_threshold=2");
    broker.ok("put Q a b");
    broker.run("consume Q --to OUT --count 2").ends(1, &["2053"]);
    assert_eq!(broker.ok("get OUT"), "a");
    broker.ok("consume Q --to OUT --count 1");
    assert_eq!(broker.ok("get OUT"), "b");
}

#[test]
fn it_waits_for_the_broker_at_its_start_and_later() {
    let mut broker = Broker::dev();
    broker.kill();
    let worker = broker.worker("Q --to OUT", "cat");
    worker.await_log("2538");
    for body in ["a", "b", "c"] {
        broker.start();
        broker.ok(&format!("put Q {body}"));
        assert_eq!(broker.ok("get OUT --wait 20s"), body);
        broker.signal(if body == "a" { Signal::TERM } else { Signal::KILL });
        broker.wait();
    }
    worker.signal(Signal::INT);
    worker.wait().ok();
}

#[test]
fn a_signal_finishes_the_message_in_hand() {
    let broker = Broker::dev();
    let gate = Gate::new(&broker);
    broker.ok("put Q a b");
    let worker = broker.worker("Q", &gate.script());
    worker.await_output("held");
    worker.signal(Signal::TERM);
    worker.await_log("signal again");
    gate.open();
    worker.wait().ok();
    assert_eq!(broker.ok("get Q --all"), "b\n");
}

#[test]
fn a_second_signal_kills_the_command_and_backs_out() {
    let broker = Broker::dev();
    broker.ok("put Q a");
    let worker = broker.worker("Q", LINGER);
    worker.await_output("\n");
    let grandchild = worker.stdout();
    worker.signal(Signal::INT);
    worker.await_log("signal again");
    worker.signal(Signal::INT);
    worker.wait().ends(1, &["backed out"]);
    await_death(&grandchild);
    assert_eq!(broker.json("get Q")["delivery_count"], 1);
}

#[test]
fn the_command_dies_with_its_worker() {
    let broker = Broker::dev();
    broker.ok("put Q a");
    let worker = broker.worker("Q", LINGER);
    worker.await_output("\n");
    worker.signal(Signal::KILL);
    await_death(&worker.stdout());
    assert_eq!(broker.ok("get Q --wait 20s"), "a");
}

#[test]
fn the_command_dies_with_its_unit_of_work() {
    let mut broker = Broker::dev();
    broker.ok("put Q a");
    let worker = broker.worker("Q", LINGER);
    for round in 1..=2 {
        wait_until("the command runs", || worker.stdout().matches('\n').count() == round);
        broker.kill();
        await_death(worker.stdout().lines().last().unwrap());
        broker.start();
    }
    assert_has(&worker.stderr(), &["The command was killed"]);
}
