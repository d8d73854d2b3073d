//! Ordered queues, with `consume`, `get` and `queue resume`.

use rustix::process::Signal;

use crate::run::{Running, assert_has, numbers};
use crate::support::{Broker, wait_until};

fn halts(broker: &Broker) -> Vec<serde_json::Value> {
    broker.json("queue show Q")["halts"].as_array().unwrap().clone()
}

#[test]
fn workers_keep_strict_order_without_a_token_through_kills() {
    let mut broker = Broker::dev();
    broker.ok("queue create Q order=strict");
    broker.ok("queue create OUT");
    broker.feed("put Q --lines", numbers(120)).ok();
    let start = |broker: &Broker| broker.worker("Q --to OUT", r#"printf "$(cat) $BATON_FENCE""#);
    let mut workers: Vec<Running> = (0..3).map(|_| start(&broker)).collect();
    for (round, depth) in [20, 40, 60, 80].into_iter().enumerate() {
        wait_until("they get on", || broker.depth("OUT") >= depth);
        if round % 2 == 0 {
            workers[round].signal(Signal::KILL);
            workers[round] = start(&broker);
        } else {
            broker.kill_and_restart();
        }
    }
    wait_until("they are done", || broker.depth("Q") == 0);

    let results = broker.ok("get OUT --all");
    let pairs = results.lines().map(|line| line.split_once(' ').unwrap());
    let (bodies, fences): (String, Vec<u64>) =
        pairs.map(|(body, fence)| (format!("{body}\n"), fence.parse::<u64>().unwrap())).unzip();
    assert_eq!(bodies, numbers(120));
    assert!(fences.is_sorted_by(|earlier, later| earlier < later));
}

#[test]
fn get_and_consume_empty_an_ordered_queue_and_move_takes_a_turn() {
    let broker = Broker::dev();
    broker.ok("queue create Q order=strict turn=3");
    for words in ["get Q --all", "get Q --count 20", "consume Q --wait 0"] {
        broker.feed("put Q --lines", numbers(20)).ok();
        assert_eq!(broker.ok(words), numbers(20), "{words}");
    }
    broker.feed("put Q --lines", numbers(20)).ok();
    assert_eq!(broker.json("move Q TO")["moved"], 3);
}

#[test]
fn a_halt_is_shown_and_resumed() {
    let mut broker = Broker::dev();
    broker.ok("queue create Q order=strict backout_threshold=2");
    broker.ok("put Q bad --message-id order-17");
    broker.ok("put Q good");
    let worker = broker.worker("Q --count 1", "grep good");
    wait_until("it halts", || halts(&broker).len() == 1);
    broker.kill_and_restart();
    assert_has(&broker.ok("queue show Q"), &["order-17", &format!("-{}", worker.id()), "resume"]);
    assert_has(&broker.ok("queue list"), &["halted"]);

    broker.run("queue resume Q").ends(2, &["--retry", "--dead-letter"]);
    let failures = || worker.stderr().matches("exit status").count();
    broker.ok("queue resume Q --retry");
    wait_until("it halts again", || failures() > 2 && halts(&broker).len() == 1);
    assert_eq!(broker.json("queue resume Q --dead-letter")["name"], "Q");
    assert_eq!(worker.wait().ok(), "good\n");
    assert_eq!(broker.ok("get SYSTEM.DEAD.LETTER.QUEUE"), "bad");
}

#[test]
fn a_halted_group_holds_up_no_other() {
    let broker = Broker::dev();
    broker.ok("queue create Q order=group backout_threshold=1");
    broker.ok("put Q bad good --group a");
    broker.ok("put Q good --group b");
    let worker = broker.worker("Q --count 2", "grep -q good && echo $BATON_MESSAGE_GROUP");
    worker.await_output("b\n");
    assert_eq!(halts(&broker)[0]["group"], "a");
    broker.ok("queue resume Q --dead-letter --group a");
    assert_eq!(worker.wait().ok(), "b\na\n");
}
