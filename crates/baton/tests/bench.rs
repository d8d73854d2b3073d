//! `baton bench` against a real broker. Nothing here depends on speed.

mod support;

use std::process::{Command, Output};

use baton_client::Client;
use baton_client::admin::NO_ATTRIBUTES;
use baton_model::gateway::Family;
use serde_json::Value;
use support::{BATON, Broker};

fn bench(arguments: &[&str]) -> Output {
    Command::new(BATON).arg("bench").args(arguments).output().unwrap()
}

fn briefly(broker: &Broker, arguments: &[&str]) -> Output {
    bench(&[&["--url", &broker.url(), "--warmup", "0", "--duration", "0.2"], arguments].concat())
}

fn json(output: &Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

async fn queue_depths(client: &Client) -> Vec<(String, u64)> {
    let queues = client.admin().queue_list(Some("BENCH*")).await.unwrap();
    queues.into_iter().map(|queue| (queue.name.to_string(), queue.depth)).collect()
}

#[tokio::test]
async fn every_scenario_runs_on_queues_of_its_own_and_deletes_them() {
    let broker = Broker::dev();
    let client = Client::connect(&broker.url()).await.unwrap();
    client.put("BENCH.work", "a user's message").await.unwrap();

    let report = json(&briefly(&broker, &["--json"]));

    let runs = report.as_array().unwrap();
    let scenarios: Vec<_> = runs.iter().map(|run| run["scenario"].as_str().unwrap()).collect();
    assert_eq!(scenarios, ["A", "B", "C", "D", "E1", "E8", "T", "S"]);
    for run in runs {
        let number = |name: &str| run[name].as_f64().unwrap();
        assert!(number("seconds") >= 0.2 && number("checked") >= number("messages").max(1.0));
        assert!((number("rate") * number("seconds") - number("messages")).abs() < 0.5);
    }
    assert_eq!(queue_depths(&client).await, [("BENCH.work".to_owned(), 1)]);
    assert_eq!(client.admin().topic_list().await.unwrap(), []);
}

#[tokio::test]
async fn a_template_names_the_queues_and_they_end_empty() {
    let broker = Broker::dev();

    let output = briefly(&broker, &["t", "--address", "queue://BENCH.{}", "--marks"]);

    assert_eq!(String::from_utf8_lossy(&output.stderr), "window opens\nwindow closes\n");
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stdout).contains("The token pattern"));
    let client = Client::connect(&broker.url()).await.unwrap();
    let empty = ["BENCH.token", "BENCH.work"].map(|name| (name.to_owned(), 0));
    assert_eq!(queue_depths(&client).await, empty);
}

#[tokio::test]
async fn consumers_may_be_at_the_far_end_of_a_channel() {
    let (near, far) = (Broker::dev(), Broker::with_flags(&["--dev", "--name", "FAR"]));
    let a = Client::connect(&near.url()).await.unwrap().admin();
    let b = Client::connect(&far.url()).await.unwrap().admin();
    b.queue_create("work", NO_ATTRIBUTES).await.unwrap();
    b.gateway_create(Family::Channel, "C", [("type", "receiver")]).await.unwrap();
    let remote = [("type", "remote"), ("remote_name", "work"), ("remote_manager", "FAR")];
    a.queue_create("FAR", [("usage", "xmit")]).await.unwrap();
    a.queue_create("work", remote).await.unwrap();
    let sender = [("type", "sender"), ("xmit_queue", "FAR"), ("url", &far.url())];
    a.gateway_create(Family::Channel, "C", sender).await.unwrap();
    let options = ["--address", "{}", "--consumer-url", &far.url(), "--max-gap", "5", "--json"];

    let report = json(&briefly(&near, &[&["B"], &options[..]].concat()));

    let receiver = b.gateway_show(Family::Channel, "C").await.unwrap();
    assert_eq!(report[0]["checked"].as_u64(), receiver.sequence);
    assert!(
        receiver.sequence > Some(0) && receiver.sequence <= Some(5 * receiver.counts["batches"])
    );
    assert!(!briefly(&near, &[&["T"], &options[..]].concat()).status.success());
}

#[tokio::test]
async fn a_message_that_the_run_did_not_send_fails_it_and_is_kept() {
    let broker = Broker::dev();
    let client = Client::connect(&broker.url()).await.unwrap();
    client.put("BENCH.work", "a stray").await.unwrap();

    let output = briefly(&broker, &["A", "--address", "BENCH.{}"]);

    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("this run did not send"));
    assert!(queue_depths(&client).await[0].1 >= 1);
}

#[test]
fn a_paced_run_keeps_to_its_rate_and_times_its_messages() {
    let (broker, began) = (Broker::dev(), std::time::Instant::now());

    let report = json(&briefly(&broker, &["B", "--rate", "200", "--json"]));

    let most = 200.0 * began.elapsed().as_secs_f64();
    assert!((1.0..=most).contains(&report[0]["checked"].as_f64().unwrap()));
    let times = ["p50", "p99", "p999", "worst"].map(|it| report[0]["latency"][it].as_f64());
    assert!(times[0] > Some(0.0) && times.is_sorted(), "{times:?}");
    let refused = briefly(&broker, &["C", "--rate", "200"]);
    assert!(String::from_utf8_lossy(&refused.stderr).contains("only for scenarios A and B"));
}

#[test]
fn strict_order_is_checked_and_not_assumed() {
    let output = briefly(&Broker::dev(), &["S", "--address", "UNORDERED.{}"]);

    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("overtook an earlier one"));
}

#[test]
fn limits_follow_from_the_measured_times_and_leave_no_file() {
    let directory = tempfile::tempdir().unwrap();

    let limits = json(&bench(&["limits", "--json", "--dir", directory.path().to_str().unwrap()]));

    let sync = limits["sync_seconds"].as_f64().unwrap();
    let round_trip = limits["round_trip_seconds"].as_f64().unwrap();
    let rate = |scenario: &str| limits["rates"][scenario].as_f64().unwrap();
    assert!((rate("A") * (sync + round_trip) - 1.0).abs() < 1e-9);
    assert!((rate("T") * (sync + 3.0 * round_trip) - 1.0).abs() < 1e-9);
    assert!(rate("B") > 0.0 && limits["sync_p99_seconds"].as_f64() >= Some(sync));
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_backlog_is_dealt_to_its_queues_and_the_first_delivery_leaves_it_whole() {
    let broker = Broker::dev();
    let run = |arguments: &[&str]| bench(&[arguments, &["--url", &broker.url()]].concat());
    let client = Client::connect(&broker.url()).await.unwrap();

    assert_eq!(run(&["fill", "BENCH.{}", "--count", "5", "--queues", "2"]).stdout, b"5\n");
    assert_eq!(run(&["first", "BENCH.1"]).stdout, b"delivered\n");

    let depths = [("BENCH.0".to_owned(), 3), ("BENCH.1".to_owned(), 2)];
    assert_eq!(queue_depths(&client).await, depths);
    assert_eq!(run(&["fill", "MIXED", "--count", "99", "--mixed"]).stdout, b"99\n");
    for (wrong, cause) in [
        (&["first", "BENCH.0", "--size", "9"][..], "did not put"),
        (&["first", "EMPTY", "--within", "0.1"], "no message"),
        (&["fill", "BENCH", "--count", "1", "--queues", "2"], "must contain {}"),
    ] {
        assert!(String::from_utf8_lossy(&run(wrong).stderr).contains(cause), "{wrong:?}");
    }
}

#[test]
fn wrong_usage_is_refused() {
    let broker = Broker::dev();
    for wrong in [&["Z"][..], &["--duration", "0"], &["--size", "7"], &["--address", "ORDERS"]] {
        let output = bench(&[&["--url", &broker.url()], wrong].concat());
        assert_eq!(output.status.code(), Some(2), "{wrong:?}");
    }
}
