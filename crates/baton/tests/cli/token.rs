//! `baton token` and `baton consume --token`.

use rustix::process::Signal;

use crate::run::{Run, Running, assert_has, numbers};
use crate::support::{Broker, wait_until};

fn idle_workers(broker: &Broker, count: usize) -> Vec<Running> {
    broker.ok("token init T");
    let workers = (0..count).map(|_| broker.command("consume Q --token T").start()).collect();
    wait_until("every worker is idle", || {
        let status = broker.ok("token status T");
        status.contains("holding, idle") && status.matches("waiting").count() == count - 1
    });
    workers
}

#[test]
fn three_workers_keep_strict_order_through_kills() {
    let mut broker = Broker::dev();
    broker.ok("token init T");
    broker.feed("put Q --lines", numbers(150)).ok();
    let start = |broker: &Broker| broker.worker("Q --token T --to OUT", "cat");
    let mut workers = [start(&broker), start(&broker), start(&broker)];
    for round in 1..=9 {
        wait_until("the workers make progress", || broker.depth("Q") <= 150 - round * 15);
        if round % 4 == 0 {
            broker.kill_and_restart();
        } else {
            let victim = &mut workers[round as usize % 3];
            victim.signal(Signal::KILL);
            *victim = start(&broker);
        }
    }
    wait_until("the input is empty", || broker.depth("Q") == 0);
    assert_eq!(broker.ok("browse OUT"), numbers(150));
    assert_eq!(broker.json("token status T")["tokens"], 1);
}

#[test]
fn init_resets_the_tokens_unless_a_worker_is_there() {
    let broker = Broker::dev();
    assert_eq!(broker.ok("token init T --count 3"), "T holds 3 tokens.\n");
    broker.ok("token init T --data shift-a");
    assert_eq!(broker.ok("token status T"), "T: 1 token, 0 workers\n");
    broker.ok("put Q x");
    let worker = broker.worker("Q --token T --wait 2s --count 1", "echo $BATON_TOKEN_DATA");
    assert_eq!(worker.wait().ok(), "shift-a\n");
    broker.ok("consume Q --token T --wait 20ms");

    let _workers = idle_workers(&broker, 1);
    broker.run("token init T").fails(&["2042"]);
    assert_has(&broker.ok("connection list"), &["idle for"]);
    broker.run("token init T --count 0").ends(2, &["--count"]);
    broker.run("token status MISSING").fails(&["2085"]);
    broker.run("consume T --token T").ends(2, &["two queues"]);
}

#[test]
fn ping_names_the_silent() {
    let broker = Broker::dev();
    let workers = idle_workers(&broker, 2);
    let answers = broker.json("token ping T --wait 20s");
    assert_eq!([&answers[0]["answer"], &answers[1]["answer"]], ["reached", "reached"]);
    workers[0].signal(Signal::STOP);
    let name = format!("-{} (connection", workers[0].id());
    broker.run("token ping T --wait 200ms").fails(&["no answer", &name]);
}

#[test]
fn words_reach_every_worker() {
    let broker = Broker::dev();
    let workers = idle_workers(&broker, 2);
    let send = |word| broker.ok(&format!("token send T {word} --wait 20s"));
    send("reload");
    assert_has(&send("pause"), &["paused"]);
    for worker in &workers {
        worker.await_log("control word: reload");
        worker.await_log("paused");
    }
    broker.ok("put Q x");
    assert_eq!(broker.ok("browse Q"), "x\n");
    send("resume");
    wait_until("the message is taken", || broker.depth("Q") == 0);
    send("stop");
    let printed: String = workers.into_iter().map(|worker| worker.wait().ok()).collect();
    assert_eq!(printed, "x\n");
    assert_eq!(broker.depth("T"), 1);
}

#[test]
fn a_failed_message_is_not_overtaken() {
    let broker = Broker::dev();
    broker.ok("token init T");
    broker.ok("put Q 1 2");
    let script = r#"cat; [ "$BATON_MESSAGE_DELIVERY_COUNT" = 2 ]"#;
    assert_eq!(broker.worker("Q --token T --count 2", script).wait().ok(), "111222");
}

#[test]
fn a_signal_ends_an_idle_worker_and_frees_the_token() {
    let broker = Broker::dev();
    let worker = idle_workers(&broker, 1).remove(0);
    worker.signal(Signal::TERM);
    worker.wait().ok();
    broker.ok("token init T");
}

#[test]
fn an_ordinary_queue_named_by_mistake_is_left_alone() {
    let broker = Broker::dev();
    broker.ok("token init T");
    broker.ok("put ORDERS a b");
    broker.run("token init ORDERS").fails(&["not a token queue"]);
    broker.run("consume T --token ORDERS").fails(&["not a token queue"]);
    broker.run("token init SYSTEM.DEAD.LETTER.QUEUE").fails(&["cannot be a token queue"]);
    assert_has(&broker.ok("token status ORDERS"), &["not a token queue; 2 messages"]);
    assert_eq!(broker.ok("get ORDERS --all"), "a\nb\n");
}
