//! `baton serve`.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::run::{Ended, Gate, Run, baton};
use crate::support::{Broker, wait_until};

fn serve(data: &Path, address: &str) -> Command {
    let mut command = baton(&format!("serve --dev --http 127.0.0.1:0 --listen {address} --data"));
    command.arg(data);
    command
}

#[track_caller]
fn assert_bad_setting(ended: &Ended, words: &[&str]) {
    ended.ends(2, words);
    assert_eq!(ended.stderr.lines().count(), 1, "{}", ended.stderr);
}

#[test]
fn a_second_broker_on_the_same_directory_is_refused() {
    let broker = Broker::dev();
    let data = broker.data();
    serve(&data, "127.0.0.1:0").run().fails(&[data.to_str().unwrap(), "another"]);
    broker.ok("status");
}

#[test]
fn a_taken_port_is_named() {
    let broker = Broker::dev();
    let ended = serve(&broker.scratch("other"), &broker.address).run();
    ended.fails(&["cannot listen", &broker.address]);
}

#[test]
fn a_misspelt_setting_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let (data, config) = (directory.path().join("data"), directory.path().join("baton.toml"));
    fs::write(&config, "stop_timeot = \"5s\"\n").unwrap();
    let ended = serve(&data, "127.0.0.1:0").arg("--config").arg(&config).run();
    assert_bad_setting(&ended, &["stop_timeot", "stop_timeout"]);
    let ended = serve(&data, "127.0.0.1:0").env("BATON_LISTNE", "127.0.0.1:0").run();
    assert_bad_setting(&ended, &["BATON_LISTNE", "BATON_LISTEN"]);
    let ended = serve(&data, "127.0.0.1:0").args(["--url", "amqp://127.0.0.1:0"]).run();
    assert_bad_setting(&ended, &["--url", "--listen"]);
}

#[test]
fn sigterm_quiesces() {
    let mut broker = Broker::dev();
    let gate = Gate::new(&broker);
    broker.ok("put Q x");
    broker.ok("queue create EMPTY");
    let worker = broker.worker("Q --count 1", &gate.script());
    let getter = broker.command("get EMPTY --wait forever").start();
    worker.await_output("held");
    wait_until("it waits", || broker.json("queue show EMPTY")["input_handles"] == 1);
    broker.signal(Signal::TERM);
    getter.wait().fails(&["2161"]);
    gate.open();
    worker.wait().ok();
    assert!(broker.wait().success());
    broker.start();
    assert_eq!(broker.depth("Q"), 0);
}

#[test]
fn without_dev_only_the_administrator_gets_in() {
    let broker = Broker::with_flags(&[]);
    broker.run("status").fails(&["2035", "amqp://USER:PASSWORD@"]);
    broker.run("consume Q").fails(&["2035"]);
    let run_as = |password: &str, words| {
        baton(words).env("BATON_URL", format!("amqp://admin:{password}@{}", broker.address)).run()
    };
    run_as("wrong", "status").fails(&["2035"]);

    let secret = fs::read_to_string(broker.data().join("admin.secret")).unwrap();
    for words in ["put Q x", "get Q", "browse Q", "consume Q"] {
        run_as(secret.trim(), words).fails(&["2085", "baton queue create Q"]);
    }
    run_as(secret.trim(), "queue create Q").ok();
    run_as(secret.trim(), "put Q x").ok();
    assert_eq!(run_as(secret.trim(), "get Q").ok(), "x");
}
