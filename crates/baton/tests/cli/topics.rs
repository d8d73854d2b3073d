//! `baton publish`, `subscribe`, `topic`, `subscription` and `bridge`.

use serde_json::{Value, json};

use crate::run::{Run, assert_has, numbers};
use crate::support::{Broker, wait_until};

const AUDIT: &str = "subscribe news --durable audit --client-id books";

fn await_consumers(broker: &Broker, count: u64) {
    wait_until("they have subscribed", || {
        let listed = broker.json("subscription list");
        let consumers = listed.as_array().unwrap().iter().map(|one| one["consumers"].as_u64());
        consumers.sum::<Option<u64>>() == Some(count)
    });
}

#[test]
fn subscribers_print_what_matches_as_it_comes() {
    let broker = Broker::dev();
    let all = broker.command("subscribe prices.>").start();
    let dear = broker.command("subscribe prices.* --selector price>100 --count 1 --json").start();
    await_consumers(&broker, 2);
    assert_eq!(broker.ok("publish prices.tin a b"), "Published 2 messages to prices.tin.\n");
    let report = broker.json("publish prices.gold c -p price:int=2410 --reply-to R");
    assert_eq!(report, json!({ "topic": "prices.gold", "published": 1 }));
    all.await_output("a\nb\nc\n");
    let message: Value = serde_json::from_str(&dear.wait().ok()).unwrap();
    assert_eq!((&message["body"], &message["reply_to"]), (&json!("c"), &json!("R")));
    broker.run("publish prices.* x").fails(&["wildcard"]);
}

#[test]
fn a_reserved_topic_is_refused_with_a_remedy_that_works() {
    let broker = Broker::dev();
    broker.run("subscribe $sys.> --wait 0").fails(&["2085", "`$sys.monitor.>`"]);
    broker.ok("subscribe $sys.monitor.> --wait 0");
}

#[test]
fn a_durable_subscription_collects_between_runs() {
    let mut broker = Broker::dev();
    assert_eq!(broker.ok(&format!("{AUDIT} --wait 0")), "");
    broker.feed("publish news --lines --atomic", numbers(1000)).ok();
    broker.ok("publish news later --delay 1h");
    broker.kill_and_restart();
    let first = broker.ok(&format!("{AUDIT} --count 3"));
    assert_eq!(first, numbers(3));
    assert_eq!(first + &broker.ok(&format!("{AUDIT} --wait 0")), numbers(1000));
    assert_has(&broker.ok("subscription list"), &["news", "audit", "books", "durable"]);
    assert_eq!(broker.json("subscription list")[0]["depth"], 1);

    broker.run("subscription delete audit").fails(&["2428"]);
    assert_eq!(broker.json("subscription delete audit --client-id books")["deleted"], true);
    assert_eq!(broker.json("subscription list"), json!([]));
}

#[test]
fn shared_subscribers_divide_the_messages() {
    let broker = Broker::dev();
    for (kind, left) in [("--shared", 0), ("--shared-durable", 1)] {
        let words = format!("subscribe jobs {kind} pool --count 1");
        let pair = [broker.command(&words).start(), broker.command(&words).start()];
        await_consumers(&broker, 2);
        broker.ok("publish jobs 1 2");
        let mut printed = pair.map(|subscriber| subscriber.wait().ok());
        printed.sort();
        assert_eq!(printed.concat(), numbers(2));
        assert_eq!(broker.json("subscription list").as_array().unwrap().len(), left);
    }
    broker.ok("subscription delete pool");
}

#[test]
fn a_mistaken_subscription_is_explained() {
    let broker = Broker::dev();
    broker.run("subscribe news --durable audit").ends(2, &["--client-id"]);
    broker.run(&format!("{AUDIT} --shared audit")).ends(2, &["--shared"]);
    broker.run("subscribe news --selector a=").fails(&["2459"]);
    let _first = broker.command(AUDIT).start();
    await_consumers(&broker, 1);
    broker.run(AUDIT).fails(&["2429"]);
    broker.run("subscription delete audit --client-id books").fails(&["2429"]);
}

#[test]
fn topics_are_created_listed_and_deleted() {
    let broker = Broker::dev();
    assert_eq!(broker.ok("topic create prices.>"), "Created topic prices.>.\n");
    broker.run("topic create prices.>").fails(&["2100"]);
    broker.ok(&format!("{AUDIT} --wait 0"));
    let listed = broker.json("topic list");
    let row = |topic: &Value| json!([topic["name"], topic["defined"], topic["subscriptions"]]);
    let rows: Value = listed.as_array().unwrap().iter().map(row).collect();
    assert_eq!(rows, json!([["news", false, 1], ["prices.>", true, 0]]));
    assert_has(&broker.ok("topic list"), &["SUBSCRIPTIONS", "prices.>  yes"]);
    assert_eq!(broker.json("topic delete prices.>")["deleted"], true);
    broker.run("topic delete prices.>").fails(&["2085"]);
}

#[test]
fn a_topic_has_attributes_of_its_own_and_inherited_ones() {
    let broker = Broker::dev();
    assert_eq!(broker.json("topic create prices.> maxmsgs=5")["attributes"]["max_depth"], "5");
    broker.ok("topic create prices.tin");
    assert_eq!(broker.ok("topic alter prices.tin max_length=3"), "Altered topic prices.tin.\n");
    assert_has(&broker.ok("topic show prices.tin"), &["max_length", "5 (inherited)"]);
    assert_eq!(broker.json("topic show prices.tin")["inherited"], json!(["max_depth"]));
    broker.run("publish prices.tin long").fails(&["2030"]);
    broker.run("topic alter prices.tin order=strict").fails(&["2046", "order"]);
    assert!(!broker.ok("topic create --help").contains("order="));
}

#[test]
fn bridges_are_created_listed_and_deleted() {
    let broker = Broker::dev();
    broker.ok("queue create AUDIT");
    let said = broker.ok("bridge create topic:orders.> queue:AUDIT --selector n>1");
    assert_eq!(said, "Created the bridge from topic:orders.> to queue:AUDIT.\n");
    let expected =
        json!({ "source": "topic:orders.>", "target": "queue:AUDIT", "selector": "n>1" });
    assert_eq!(broker.json("bridge list"), json!([expected]));
    assert_has(&broker.ok("bridge list"), &["SELECTOR", "queue:AUDIT  n>1"]);
    broker.ok("publish orders.eu small -p n:int=1");
    broker.ok("publish orders.eu large -p n:int=2");
    assert_eq!(broker.json("bridge delete topic:orders.> queue:AUDIT")["deleted"], true);
    broker.ok("publish orders.eu late -p n:int=3");
    assert_eq!(broker.ok("get AUDIT --all"), "large\n");

    broker.run("bridge create orders AUDIT").fails(&["queue:NAME"]);
    broker.run("bridge create topic:orders queue:AUDIT -s n>").fails(&["2459"]);
    broker.run("bridge delete topic:orders queue:AUDIT").fails(&["2085"]);
}
