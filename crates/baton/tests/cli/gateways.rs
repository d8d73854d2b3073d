//! `baton channel`, `route` and `transport`, on queue managers that talk to each other.

use baton_model::gateway::GatewayAttribute;
use serde_json::{Value, json};

use crate::run::{Run, assert_has, baton};
use crate::support::{Broker, wait_until};

const QUICK: &str = "heartbeat=500ms short_interval=50ms";

fn named(name: &str) -> Broker {
    Broker::with_flags(&["--dev", "--name", name])
}

/// Waits until a field of a gateway's status has that value.
fn await_status(broker: &Broker, words: &str, field: &str, value: impl Into<Value>) {
    let value = value.into();
    wait_until(&format!("{words} has {field} {value}"), || broker.json(words)[field] == value);
}

/// The words of each line, so that a column's width does not matter.
fn unaligned(text: &str) -> String {
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.collect::<Vec<_>>().join("\n")
}

fn send_to(near: &Broker, far: &Broker) {
    near.ok("queue create B usage=xmit");
    near.ok("queue create ORDERS type=remote remote_name=IN remote_manager=B");
    near.ok(&format!("channel create A.B type=sender xmit_queue=B url={} {QUICK}", far.url()));
}

#[test]
fn status_says_what_is_wrong_and_then_what_was_carried() {
    let (a, b) = (named("A"), named("B"));
    send_to(&a, &b);
    a.ok("put ORDERS one two");
    a.run("channel ping A.B").fails(&["2540"]);
    wait_until("the problem shows", || {
        let status = unaligned(&a.ok("channel status A.B"));
        ["problem 2540", "\nremedy ", "backlog 2"].iter().all(|it| status.contains(it))
    });
    assert_has(&unaligned(&a.ok("queue list")), &["B local 2", "transmission", "to IN on B"]);
    assert_has(&unaligned(&a.ok("queue show ORDERS")), &["type remote", "remote_name IN"]);

    b.ok("queue create IN");
    b.ok("channel create A.B type=receiver");
    await_status(&a, "channel status A.B", "sequence", 2);
    assert_eq!(b.ok("get IN --all"), "one\ntwo\n");
    let status = unaligned(&a.ok("channel status A.B"));
    assert_has(&status, &["state running for", "partner B", "backlog 0", "in_doubt 0", "sent 2"]);
    assert!(!status.contains("problem") && !status.contains("xmit_queue"), "{status}");
    assert_has(&unaligned(&b.ok("channel show A.B")), &["sequence 2", "dead_letters true"]);
    assert_has(&a.ok("channel ping A.B"), &["B answered in"]);
    assert_eq!(a.json("channel ping A.B")["manager"], "B");
}

#[test]
fn a_sender_is_stopped_reset_started_and_deleted() {
    let (a, b) = (named("A"), named("B"));
    b.ok("queue create IN");
    b.ok("channel create A.B type=receiver");
    send_to(&a, &b);
    await_status(&a, "channel status A.B", "state", "running");
    assert_eq!(a.json("channel stop A.B")["state"], "stopped");
    assert_eq!(a.json("channel resolve A.B backout")["in_doubt"], 0);
    a.run("channel resolve A.B perhaps").ends(2, &["commit", "backout"]);
    a.run("channel reset A.B --sequence 0").ends(2, &["1 or more"]);
    a.ok("channel reset A.B --sequence 100");
    assert_eq!(a.json("channel alter A.B window=7")["attributes"]["window"], "7");
    a.ok("put ORDERS one");
    assert_eq!(a.ok("channel start A.B"), "Started channel A.B.\n");
    await_status(&b, "channel status A.B", "sequence", 100);
    await_status(&a, "channel status A.B", "backlog", 0);
    assert_eq!(a.json("channel delete A.B")["deleted"], true);
    a.run("channel show A.B").fails(&["2085", "A.B"]);
}

#[test]
fn client_channels_share_the_command_and_the_names() {
    let broker = Broker::dev();
    broker.ok("channel create APPS type=client max_connections=3");
    broker.ok("channel create B.IN CHLTYPE=RCVR");
    let listed = broker.json("channel list");
    let kinds = listed.as_array().unwrap().iter().map(|it| json!([it["name"], it["type"]]));
    let expected = json!([["APPS", "client"], ["B.IN", "receiver"], ["DEFAULT", "client"]]);
    assert_eq!(kinds.collect::<Value>(), expected);
    let listed = unaligned(&broker.ok("channel status"));
    assert_has(&listed, &["APPS client running", "B.IN receiver inactive"]);
    for name in ["APPS", "B.IN"] {
        assert_eq!(broker.json(&format!("channel stop {name}"))["state"], "stopped");
        for kind in ["client", "receiver"] {
            broker.run(&format!("channel create {name} type={kind}")).fails(&["2100"]);
        }
        broker.run(&format!("channel alter {name} type=sender")).fails(&["cannot change"]);
    }
    for words in ["ping APPS", "reset APPS", "resolve APPS commit"] {
        broker.run(&format!("channel {words}")).fails(&["APPS is a client channel"]);
    }
    broker.run("channel create C xmit_queue=B").fails(&["2046", "type=sender"]);
    broker.run("channel alter APPS").ends(2, &["ATTRIBUTE=VALUE"]);
}

#[test]
fn a_route_shows_each_server_with_its_path_and_interests() {
    let (a, b, mut c) = (named("A"), named("B"), named("C"));
    for (near, near_name, far, far_name) in [(&a, "A", &b, "B"), (&b, "B", &c, "C")] {
        far.ok(&format!("route create {near_name}"));
        near.ok(&format!("route create {far_name} url={} {QUICK}", far.url()));
    }
    for broker in [&a, &b, &c] {
        broker.ok("topic create news global=true");
    }
    c.ok("subscribe news --shared-durable kept --wait 0 --selector size>1");
    let shows = |row: &str| {
        wait_until(row, || unaligned(&a.ok("route status B")).contains(row));
    };
    shows("\nB B -\nC B > C news yes size>1");
    assert_has(&unaligned(&a.ok("route list")), &["B route running"]);
    assert_eq!(a.json("route ping B")["manager"], "B");

    c.kill();
    shows("\nC down news yes size>1");
    a.ok("route stop B");
    a.ok("publish news kept -p size:int=2");
    assert_eq!(a.json("route status B")["backlog"], 1);
    a.run("route delete B").fails(&["--purge"]);
    a.ok("route delete B --purge");
    assert_eq!(a.json("route list"), json!([]));
}

#[test]
fn a_password_comes_from_a_file_and_is_never_shown() {
    let (a, b) = (named("A"), Broker::with_flags(&["--name", "B"]));
    for words in ["user create A password=hunter2", "grant connect --user A", "route create A"] {
        baton(words).env("BATON_DATA", b.data()).run().ok();
    }
    let create = format!("route create B url={} --password-from -", b.url());
    a.feed(&create, "hunter1\n").ok();
    a.run("route ping B").fails(&["2035"]);
    let mut said = a.feed("route alter B --password-from - --json", "hunter2\n").ok();
    a.ok("route ping B");
    said += &a.ok("route show B");
    for words in ["route alter B hunter2", "store create S hunter2", "user create U hunter2"] {
        let misplaced = a.run(words);
        misplaced.ends(2, &["expected a setting"]);
        said += &misplaced.stderr;
    }
    assert!(!(said.contains("hunter") || a.log().contains("hunter")), "{said}");
}

#[test]
fn a_transport_has_the_same_commands() {
    let (broker, other) = (Broker::dev(), Broker::dev());
    broker.run("transport create T").fails(&["amqp or tibrv"]);
    broker.ok(&format!("transport create T type=amqp url={}", other.url()));
    assert_eq!(broker.ok("transport stop T"), "Stopped transport T.\n");
    assert_has(&unaligned(&broker.ok("transport list")), &["T amqp stopped"]);
    assert_has(&broker.ok("transport show T"), &[&other.url()]);
    assert_ne!(broker.json("transport start T")["state"], "stopped");
    broker.run("route show T").fails(&["2085"]);
    broker.ok("transport delete T");
    assert_eq!(broker.json("transport status"), json!([]));
}

#[test]
fn the_help_has_every_attribute_under_its_type() {
    for family in ["channel", "route", "transport"] {
        let help = baton(&format!("{family} create --help")).run().ok();
        for attribute in GatewayAttribute::all() {
            let holders = attribute.types.iter().filter(|it| it.family().to_string() == family);
            let entry = format!("\n  {}={}", attribute.name, attribute.value);
            assert!(help.matches(&entry).count() >= holders.count(), "{}: {help}", attribute.name);
        }
        assert_has(&help, &["heartbeat=TIME [default: 5s] [also: hbint]"]);
        assert_has(&baton(family).arg("--help").run().ok(), &[&format!("List {family}s")]);
    }
}
