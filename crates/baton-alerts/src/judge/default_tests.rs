//! Each default rule fires on its fault alone, and none on a queue manager that is only busy.

use baton_model::admin::{
    CertificateFigures, ChannelFigures, GatewayFigures, Histogram, HostFigures, OldestUnit,
    QueuePurpose, StoreFigures, StoreState,
};
use baton_model::gateway::{Family, GatewayState, GatewayStatus, GatewayType};
use baton_model::replica::{Duty, GroupStatus, Lag, MemberState, MemberStatus};

use super::tests::{START, Scene};
use super::*;
use crate::rules::Rule;

const DAY: u64 = 86_400_000;
const GIB: u64 = 1 << 30;

fn busy(settings: &str) -> Scene {
    let mut scene = Scene::new(settings);
    let orders = scene.queue("ORDERS");
    (orders.depth, orders.max_depth, orders.consumers) = (3500, 5000, 4);
    let tokens = scene.queue("TOKEN.Q");
    (tokens.purpose, tokens.depth) = (QueuePurpose::Token, 1);
    let pool = scene.queue("POOL");
    (pool.purpose, pool.depth, pool.max_depth) = (QueuePurpose::Token, 3, 3);
    // Dead letters from before the start are no news.
    let dead = scene.queue("DLQ");
    (dead.purpose, dead.depth) = (QueuePurpose::DeadLetter, 7);
    let events = scene.queue("EVENTS");
    (events.purpose, events.depth, events.max_depth) = (QueuePurpose::Events, 10, 10);
    let figures = &mut scene.figures;
    (figures.status.connections, figures.max_connections) = (10_000, 100_000);
    figures.oldest_unit = Some(OldestUnit { connection: 7, client_id: "w".into(), age_ms: 20_000 });
    figures.channels.push(ChannelFigures { name: "APPS".into(), ..ChannelFigures::default() });
    let status = GatewayStatus {
        name: "LONDON".into(),
        kind: GatewayType::Route,
        state: GatewayState::Running,
        since: START,
        problem: None,
        partner: None,
        backlog: 900,
        sequence: None,
        in_doubt: None,
        counts: Default::default(),
        reaches: Vec::new(),
        attributes: Default::default(),
    };
    figures.gateways.push(GatewayFigures { family: Family::Route, status });
    figures.stores.push(StoreFigures {
        name: "main".into(),
        state: StoreState::Ready,
        trouble: None,
        messages: 3500,
        bytes: GIB,
        disk_bytes: 2 * GIB,
        syncs: Histogram::default(),
        writing_ms: 400,
    });
    let certificate = CertificateFigures { subject: "CN=qm".into(), expires_at: START + 90 * DAY };
    figures.host = Some(HostFigures {
        cores: 2,
        cpu_ms: Some(0),
        resident_bytes: Some(GIB),
        memory_bytes: Some(2 * GIB),
        open_files: Some(10_050),
        max_open_files: Some(65_536),
        disk_bytes: Some(100 * GIB),
        disk_free_bytes: Some(10 * GIB),
        certificates: vec![certificate],
    });
    let member = MemberStatus {
        node: 2,
        address: "b:5680".into(),
        client_address: None,
        duty: Duty::Voter,
        state: MemberState::Standby,
        lag: Some(Lag { messages: 50_000, ms: 2000 }),
        silent_ms: Some(500),
        release: None,
        newest_format: None,
    };
    figures.group = Some(GroupStatus {
        node: 1,
        active: Some(1),
        term: 1,
        generation: 0,
        format: 1,
        trouble: None,
        members: vec![member],
    });
    scene
}

/// Both cores are full, messages wait for seconds, and syncs are slow. Gives the rules that spoke.
fn work(scene: &mut Scene, minutes: u64, fault: Fault) -> Vec<String> {
    let mut told = Vec::new();
    for _ in 0..minutes * 12 {
        scene.figures.latency.record(8_000_000);
        scene.figures.stores[0].syncs.record(600_000);
        *host(scene).cpu_ms.as_mut().unwrap() += 10_000;
        fault(scene);
        told.extend(scene.look().iter().map(|group| group.alerts[0].rule.clone()));
    }
    told
}

fn host(scene: &mut Scene) -> &mut HostFigures {
    scene.figures.host.as_mut().unwrap()
}

fn group(scene: &mut Scene) -> &mut GroupStatus {
    scene.figures.group.as_mut().unwrap()
}

type Fault = fn(&mut Scene);

/// The rule, its fault, and a part of what it says.
const FAULTS: &[(&str, Fault, &str)] = &[
    ("queue_full", |it| it.queue("ORDERS").depth = 5000, "alter ORDERS max_depth=10000"),
    (
        "queue_full",
        |it| {
            let queue = it.queue("BIG");
            (queue.depth, queue.bytes, queue.max_bytes) = (3, 900, 1000);
        },
        "900 bytes of 1000 bytes",
    ),
    ("queue_filling", |it| it.queue("ORDERS").depth = 4999, "99% full, at 4999 of 5000"),
    ("queue_backlog", |it| it.queue("DEEP").depth = 2_000_000, "2000000 messages"),
    ("queue_halted", |it| it.queue("ORDERS").halts = 1, "baton queue resume ORDERS --retry"),
    ("dead_letters", |it| it.queue("DLQ").enqueued = 2, "DLQ got 2 dead letters"),
    ("token_missing", |it| it.queue("TOKEN.Q").depth = 0, "baton put TOKEN.Q BATON-TOKEN"),
    ("token_extra", |it| it.queue("TOKEN.Q").depth = 2, "has 2 tokens"),
    ("token_extra", |it| it.queue("POOL").max_depth = 5000, "alter POOL max_depth=3"),
    ("latency", |it| it.figures.latency.record(70_000_000), "over 60 s"),
    (
        "old_unit",
        |it| it.figures.oldest_unit.as_mut().unwrap().age_ms = 360_000,
        "baton connection stop 7",
    ),
    ("connections", |it| it.figures.status.connections = 90_000, "90000 open connections"),
    ("failed_logins", |it| it.figures.failed_logins += 1, "logins failed"),
    ("not_authorized", |it| it.event("not_authorized", "eve"), "events for eve"),
    ("channel_stopped", |it| it.figures.channels[0].stopped = true, "baton channel start APPS"),
    (
        "channel_stopped",
        |it| it.figures.gateways[0].status.state = GatewayState::Stopped,
        "baton route start LONDON",
    ),
    (
        "channel_failing",
        |it| it.figures.gateways[0].status.state = GatewayState::Retrying,
        "down, with 900 messages",
    ),
    ("store_full", |it| it.figures.stores[0].state = StoreState::Full, "full at 2.0 GiB"),
    ("store_unavailable", |it| it.figures.stores[0].state = StoreState::Unavailable, "show main"),
    ("slow_disk", |it| it.figures.stores[0].syncs.record(3_000_000), "over 1 s"),
    ("slow_disk", |it| it.figures.stores[0].writing_ms = 40_000, "over 40 s"),
    (
        "replica_lag",
        |it| group(it).members[0].lag = Some(Lag { messages: 9, ms: 45_000 }),
        "45 s and 9 messages behind",
    ),
    (
        "replica_unreachable",
        |it| group(it).members[0].state = MemberState::Unreachable,
        "baton replica remove 2",
    ),
    ("group_trouble", |it| group(it).active = None, "no node is active"),
    ("disk_low", |it| host(it).disk_free_bytes = Some(GIB / 4), "256.0 MiB free"),
    ("disk_filling", |it| host(it).disk_free_bytes = Some(3 * GIB), "3.0 GiB free of 100.0 GiB"),
    ("memory", |it| host(it).resident_bytes = Some(2 * GIB), "2.0 GiB of memory"),
    ("open_files", |it| host(it).open_files = Some(60_000), "60000 files"),
    (
        "certificate_expiring",
        |it| host(it).certificates[0].expires_at = START + 10 * DAY,
        "CN=qm expires in 9 days",
    ),
    ("certificate_ending", |it| host(it).certificates[0].expires_at = START - DAY, "24 h ago"),
];

#[test]
fn full_load_raises_nothing() {
    let mut scene = busy("");
    assert_eq!((work(&mut scene, 60, |_| {}), scene.listed()), (vec![], vec![]));
}

#[test]
fn each_fault_raises_its_rule_and_no_other() {
    for (rule, fault, expected) in FAULTS {
        let mut scene = busy("");
        assert_eq!(work(&mut scene, 11, *fault), [*rule]);
        let [Alert { summary, remedy, .. }] = &scene.judge.alerts()[..] else {
            panic!("{rule}: {:?}", scene.listed())
        };
        let said = format!("{summary} {remedy}");
        assert!(said.contains(expected) && remedy.contains("`baton "), "{rule}: {said}");
    }
    for Rule { name, .. } in busy("").judge.tracks.iter().map(|track| &track.rule) {
        assert!(FAULTS.iter().any(|(rule, ..)| rule == name), "{name} has no fault here");
    }
}

#[test]
fn what_is_counted_ages_out_of_its_window() {
    let mut scene = busy("escalate_after = '0s'");
    assert_eq!(work(&mut scene, 14, |it| it.queue("DLQ").enqueued = 2), ["dead_letters"]);
    assert_eq!((work(&mut scene, 4, |_| {}).len(), scene.listed()), (1, vec![]));
    assert_eq!(work(&mut scene, 6, |it| it.figures.latency.record(70_000_000)), ["latency"]);
    assert_eq!((work(&mut scene, 6, |_| {}).len(), scene.listed()), (1, vec![]));
}

#[test]
fn one_slow_message_or_sync_on_a_quiet_day_raises_nothing() {
    let mut scene = busy("");
    scene.run(600);
    scene.figures.latency.record(70_000_000);
    scene.figures.stores[0].syncs.record(3_000_000);
    assert_eq!(scene.run(900), []);
}

#[test]
fn the_rule_on_cpu_can_be_turned_on() {
    let mut scene = busy("rules.cpu.enabled = true");
    assert_eq!(work(&mut scene, 16, |_| {}), ["cpu"]);
    assert!(scene.judge.alerts()[0].summary.starts_with("It used 100% of 2 cores"));
}
