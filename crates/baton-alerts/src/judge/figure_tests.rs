//! The figures that no default rule reads, and those that cover a window.

use baton_model::ReasonCode;
use baton_model::admin::{QueuePurpose, RefusalFigures};

use super::tests::Scene;
use crate::notice::Change::{Firing, Resolved};

#[test]
fn each_figure_reads_its_own_value() {
    let cases = [
        ("queue_age", "'119s'", "'2m'", "A has a message 2 min old"),
        ("queue_bytes", "2047", "'2KiB'", "A holds 2.0 KiB"),
        ("queue_consumers", "2", "3", "it has 3 consumers"),
        ("queue_puts", "49", "50", "A had 50 puts"),
        ("queue_gets", "39", "40", "A had 40 gets"),
        ("queue_backouts", "6", "7", "A had 7 backouts"),
        ("refusals", "8", "9", "9 refusals with 2051"),
        ("connections", "11", "12", "12 open connections"),
    ];
    for (figure, passed, reached, expected) in cases {
        let mut scene = Scene::new(&format!(
            "rules.passed = {{ figure = '{figure}', above = {passed} }}
             rules.reached = {{ figure = '{figure}', above = {reached} }}"
        ));
        let queue = scene.queue("A");
        (queue.depth, queue.bytes, queue.consumers, queue.oldest_ms) = (10, 2048, 3, Some(120_000));
        (queue.enqueued, queue.dequeued, queue.backouts) = (50, 40, 7);
        let code = ReasonCode::PUT_INHIBITED;
        scene.figures.refusals.push(RefusalFigures { code, count: 9, recent: Vec::new() });
        scene.figures.status.connections = 12;
        scene.look();
        let [alert] = &scene.judge.alerts()[..] else { panic!("{figure}: {:?}", scene.listed()) };
        assert!(alert.rule == "passed" && alert.summary.contains(expected), "{alert:?}");
    }
}

#[test]
fn too_little_traffic_is_judged_only_over_a_whole_window() {
    let mut scene = Scene::new("rules.idle = { figure = 'queue_puts', below = 1, within = '10m' }");
    scene.queue("A");
    assert_eq!(scene.run(700), [(600, Firing, 1)]);
    scene.queue("A").enqueued = 1;
    assert_eq!(scene.run(500), [(705, Resolved, 1)]);
}

#[test]
fn a_queue_that_is_made_again_counts_from_nothing() {
    let mut scene = Scene::new("rules.many = { figure = 'queue_backouts', above = 5 }");
    scene.queue("A").backouts = 1000;
    assert_eq!(scene.run(600).len(), 2);
    scene.queue("A").backouts = 6;
    assert_eq!(scene.run(5), [(605, Firing, 1)]);
}

#[test]
fn deliveries_that_stop_altogether_are_no_recovery() {
    let mut scene = Scene::new("escalate_after = '0s'");
    scene.queue("A").oldest_ms = Some(70_000);
    assert_eq!(scene.run(600), []);
    for _ in 0..70 {
        scene.figures.latency.record(70_000_000);
        scene.look();
    }
    assert_eq!((scene.run(3600), scene.listed()), (vec![], vec!["latency ".to_owned()]));
    scene.queue("A").oldest_ms = None;
    assert_eq!(scene.run(5), [(4555, Resolved, 1)]);
}

#[test]
fn an_alert_on_a_subscription_says_which_it_is() {
    let mut scene = Scene::new("");
    let queue = scene.queue("$sub.10");
    (queue.purpose, queue.depth, queue.max_depth) = (QueuePurpose::Subscription, 5, 5);
    (queue.topic, queue.subscription) = (Some("prices".into()), Some("audit".into()));
    let alert = &scene.look()[0].alerts[0];
    assert!(alert.summary.starts_with("$sub.10 (the subscription audit to prices) is 100% full"));
    // Neither `browse` nor `queue alter` takes a subscription.
    let commands: Vec<_> = alert.remedy.split('`').skip(1).step_by(2).collect();
    assert_eq!(commands, ["baton subscription list"]);
}
