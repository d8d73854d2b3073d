//! The edges of the judging that a real broker cannot be brought to on demand.

use baton_client::{ReasonCode, Refusal};
use baton_model::admin::{Figures, QueueFigures, Severity, StoreState};
use serde_json::json;

use super::*;
use crate::diagnose::finding::Kind;

const LIMITS: Limits = Limits { patience_ms: 30_000, recent_ms: 600_000 };

/// Two looks a second apart, at a queue manager with one store.
fn quiet() -> Observation {
    let look = |uptime_ms: u64| -> Figures {
        let none = json!({ "counts": vec![0; 13], "sum_us": 0 });
        let status = json!({
            "name": "QM1", "version": "1", "role": "active", "state": "running", "epoch": 1,
            "uptime_ms": uptime_ms, "queues": 0, "messages": 0, "connections": 1,
            "units_of_work": 0, "disk_full": false, "cache_bytes": 0, "syncs": 0,
            "unreported_refusals": 0,
        });
        let store = json!({
            "name": "S", "state": "ready", "messages": 0, "bytes": 0, "disk_bytes": 0,
            "syncs": none, "writing_ms": 0,
        });
        let figures = json!({
            "at": uptime_ms, "status": status, "enqueued": 0, "dequeued": 0, "latency": none,
            "max_connections": 0, "failed_logins": 0, "refusals": [], "queues": [], "topics": [],
            "channels": [], "gateways": [], "stores": [store],
        });
        serde_json::from_value(figures).unwrap()
    };
    Observation::of(look(1000), look(2000))
}

fn kinds(seen: &Observation) -> Vec<Kind> {
    judge(seen, &LIMITS).iter().map(|finding| finding.kind).collect()
}

#[test]
fn only_a_host_that_answers_shows_that_a_queue_manager_is_down() {
    for (code, cause, kind) in [
        (2538, "Connection refused (os error 111)", Kind::ManagerDown),
        (2162, "it is stopping", Kind::ManagerDown),
        (2538, "No route to host (os error 113)", Kind::NetworkBreak),
        (2538, "failed to lookup address information", Kind::NetworkBreak),
        (2059, "no answer within 5s", Kind::NetworkBreak),
        (2035, "the login was refused", Kind::ConnectionRefused),
    ] {
        assert_eq!(unreached(&Refusal::new(ReasonCode(code), "a:1", cause)).kind, kind, "{cause}");
    }
}

#[test]
fn a_disk_is_slow_when_it_stays_so_and_not_for_one_sync() {
    for (syncs_ms, is_slow) in
        [(&[300][..], false), (&[1, 1, 1, 900], false), (&[90; 11], false), (&[300, 300], true)]
    {
        let mut seen = quiet();
        syncs_ms.iter().for_each(|ms| seen.now.stores[0].syncs.record(ms * 1000));
        assert_eq!(kinds(&seen) == [Kind::SlowDisk], is_slow, "{syncs_ms:?}");
    }
    let mut stalled = quiet();
    stalled.now.stores[0].writing_ms = 5000;
    assert_eq!(judge(&stalled, &LIMITS)[0].severity, Severity::Critical);
}

#[test]
fn an_unavailable_store_is_critical_and_says_why() {
    let mut seen = quiet();
    seen.now.stores[0].state = StoreState::Unavailable;
    seen.now.stores[0].trouble = Some("the database is down".to_owned());
    let [finding] = <[_; 1]>::try_from(judge(&seen, &LIMITS)).unwrap();
    assert_eq!((finding.kind, finding.severity), (Kind::UnavailableStore, Severity::Critical));
    assert_eq!(finding.evidence, ["the database is down"]);
}

#[test]
fn an_old_backlog_is_no_finding_while_it_will_soon_be_gone() {
    for (depth_before, expected) in [(1100, vec![]), (1010, vec![Kind::SlowConsumer])] {
        let queue = |depth| QueueFigures {
            name: "Q".to_owned(),
            depth,
            consumers: 1,
            oldest_ms: Some(60_000),
            ..QueueFigures::default()
        };
        let mut seen = quiet();
        (seen.before.queues, seen.now.queues) = (vec![queue(depth_before)], vec![queue(1000)]);
        assert_eq!(kinds(&seen), expected);
    }
}
