//! Queues, connections, status, stop, explain, and the options that all commands share.

use serde_json::json;
use tokio::net::TcpSocket;

use crate::run::{Gate, Run, assert_has, baton};
use crate::support::{Broker, wait_until};

/// Bound but not listening, so it refuses connections and no one else can take it.
fn dead_address() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

#[test]
fn a_queue_is_created_altered_listed_purged_and_deleted() {
    let broker = Broker::dev();
    broker.ok("queue create A.ONE max_depth=5");
    broker.ok("queue create A.THIRTEEN");
    broker.ok("put A.ONE x y");
    assert_eq!(broker.json("queue alter A.ONE put=disabled")["max_depth"], 5);
    assert_eq!(
        broker.ok("queue list A.*"),
        "NAME        TYPE   DEPTH  HELD  CONSUMERS  PRODUCERS  NOTES\n\
         A.ONE       local      2     0          0          0  put disabled\n\
         A.THIRTEEN  local      0     0          0          0\n"
    );
    let first = &broker.json("queue list A.*")[0];
    assert_eq!(json!([first["name"], first["type"], first["depth"]]), json!(["A.ONE", "local", 2]));
    assert_eq!(broker.json("queue list NONE*"), json!([]));
    assert_has(&broker.ok("queue show A.ONE"), &["depth", "max_depth", "disabled"]);

    broker.run("queue delete A.ONE").fails(&["2055", "A.ONE", "--purge"]);
    assert_eq!(broker.json("queue purge A.ONE")["purged"], 2);
    broker.ok("queue delete A.ONE");
    broker.run("queue show A.ONE").fails(&["2085"]);
}

#[test]
fn deleting_a_queue_in_use_takes_purge_and_force() {
    let broker = Broker::dev();
    broker.ok("put Q x");
    broker.ok("queue delete Q --purge");
    broker.ok("queue create Q");
    let getter = broker.command("get Q --wait forever").start();
    wait_until("it waits", || broker.json("queue show Q")["input_handles"] == 1);
    broker.run("queue delete Q").fails(&["2042"]);
    broker.run("get Q --exclusive").fails(&["2042"]);
    broker.ok("queue delete Q --force");
    getter.wait().fails(&["2052"]);
}

#[test]
fn bad_definitions_name_their_cause() {
    let broker = Broker::dev();
    broker.ok("queue create Q");
    broker.run("queue create Q").fails(&["2100"]);
    broker.run("queue create a*b").fails(&["2152"]);
    broker.run("queue alter Q max_dept=1").fails(&["2046", "max_depth"]);
    broker.run("queue alter Q max_depth").ends(2, &["max_depth=5000"]);
    broker.run("queue alter Q put=on put=off").ends(2, &["twice"]);
    broker.run("queue purge MISSING").fails(&["2085"]);
    let help = baton("queue create --help").run().ok();
    for attribute in baton_model::attribute::CATALOGUE {
        assert_has(&help, &[attribute.name]);
    }
}

#[test]
fn shared_options_go_before_or_after_the_command() {
    let broker = Broker::dev();
    let url = broker.url();
    for words in [format!("--url {url} --json status"), format!("status --json --url {url}")] {
        let status = baton(&words).env("BATON_URL", "overridden").run().ok();
        assert_has(&status, &[r#""role": "active""#]);
    }
    assert_has(&broker.ok("status"), &["QM1", "active", "running"]);
}

#[test]
fn a_missing_broker_is_named_and_the_next_address_is_tried() {
    let (_socket, address) = dead_address();
    for words in ["status", "put Q x", "get Q --wait forever", "browse Q", "token ping T", "stop"] {
        let ended = baton(&format!("{words} --url amqp://{address}")).run();
        ended.fails(&["2538", &address, "baton serve"]);
    }
    let live = Broker::dev();
    baton(&format!("status --url amqp://{address},{}", live.address)).run().ok();
}

#[test]
fn a_password_is_never_shown() {
    let (_socket, address) = dead_address();
    let url = format!("amqp://user:hunter2@{address}");
    let (misplaced, malformed) = (format!("status {url}"), format!("status --url {url}/path"));
    for (words, code) in
        [("--help", 0), ("put --help", 0), ("status", 1), (&misplaced, 2), (&malformed, 2)]
    {
        let ended = baton(words).env("BATON_URL", &url).run();
        ended.ends(code, &[]);
        let said = String::from_utf8(ended.stdout).unwrap() + &ended.stderr;
        assert!(!said.contains("hunter2"), "{said}");
    }
}

#[test]
fn explain_needs_no_broker() {
    for code in ["2053", "q_full", "MQRC_Q_FULL"] {
        assert_has(&baton("explain").arg(code).run().ok(), &["2053 MQRC_Q_FULL", "max_depth"]);
    }
    assert_has(&baton("explain").run().ok(), &["2033", "2538"]);
    assert!(baton("explain --json").run().ok().starts_with('['));
    baton("explain Q_FUL").run().fails(&["Q_FULL"]);
    baton("explain 1").run().fails(&["baton explain"]);
    baton("explian").run().ends(2, &["explain"]);
}

#[test]
fn stopping_a_connection_releases_its_message() {
    let broker = Broker::dev();
    broker.ok("put Q x");
    let worker = broker.worker("Q", &Gate::new(&broker).script());
    worker.await_output("held");
    wait_until("its unit shows", || broker.ok("connection list").contains("1 get, 0 puts on Q"));
    let connections = broker.json("connection list");
    let mut connections = connections.as_array().unwrap().iter();
    let id = &connections.find(|one| one["units_of_work"][0]["gets"] == 1).unwrap()["id"];
    broker.ok(&format!("connection stop {id}"));
    worker.wait().ends(1, &["2202"]);
    assert_eq!(broker.json("get Q")["delivery_count"], 1);
    broker.run(&format!("connection stop {id}")).fails(&["2018"]);
}

#[test]
fn stop_lets_work_finish_and_returns_once_the_directory_is_free() {
    let mut broker = Broker::dev();
    let gate = Gate::new(&broker);
    broker.ok("put Q x");
    broker.ok("queue create EMPTY");
    let worker = broker.worker("Q --count 1", &gate.script());
    let getter = broker.command("get EMPTY --wait forever").start();
    worker.await_output("held");
    wait_until("it waits", || broker.json("queue show EMPTY")["input_handles"] == 1);
    let stop = broker.command("stop").start();
    getter.wait().fails(&["2161"]);
    gate.open();
    assert_has(&stop.wait().ok(), &["QM1 has stopped"]);

    let mut next = baton("serve --dev --listen 127.0.0.1:0 --http 127.0.0.1:0 --data");
    next.arg(broker.data()).start().await_output("ready");
    worker.wait().ok();
    assert!(broker.wait().success());
    broker.start();
    assert_eq!(broker.depth("Q"), 0);
}

#[test]
fn an_immediate_or_overdue_stop_backs_work_out() {
    for words in ["stop --immediate", "stop --timeout 50ms"] {
        let mut broker = Broker::dev();
        broker.ok("put Q x");
        let worker = broker.worker("Q", &Gate::new(&broker).script());
        worker.await_output("held");
        broker.ok(words);
        assert!(broker.wait().success());
        drop(worker);
        broker.start();
        assert_eq!(broker.ok("get Q"), "x");
    }
}

#[test]
fn the_managers_attributes_are_kept_and_all_in_the_help() {
    let mut broker = Broker::dev();
    assert_has(&broker.ok("manager alter npsend_check_mode=always"), &["always"]);
    broker.run("manager alter npsend_check_mode=often").fails(&["2046", "temp_dest"]);
    broker.kill_and_restart();
    let (shown, help) = (broker.json("manager show"), broker.ok("manager alter --help"));
    assert_eq!(shown["npsend_check_mode"], "always");
    shown.as_object().unwrap().keys().for_each(|name| assert_has(&help, &[name]));
}

#[test]
fn a_queue_shows_the_attributes_of_its_type_and_marks_inherited_ones() {
    let broker = Broker::dev();
    broker.ok("queue create app.> maxmsgs=4");
    broker.ok("queue create app.orders");
    broker.ok("queue create SHORT type=alias target=app.orders");
    assert_has(&broker.ok("queue show app.orders"), &["local", "4 (inherited)"]);
    let alias = broker.ok("queue show SHORT");
    assert_has(&alias, &["alias", "app.orders"]);
    assert!(!alias.contains("max_depth"), "{alias}");
}
