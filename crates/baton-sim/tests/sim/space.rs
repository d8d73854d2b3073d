//! Disk and memory stay bounded, and a full disk stops only puts.

use baton_model::ReasonCode;
use baton_model::admin::{AdminReply, AdminRequest};
use baton_sim::{Node, Setup, SimDisk, seeds};
use baton_store::StoreConfig;

use crate::client::*;

const SEGMENT: usize = 64 << 10;

fn roomy(disk: SimDisk, seed: u64) -> Node {
    let engine =
        baton_engine::Config { cache_bytes: 200_000, create_on_use: true, ..Default::default() };
    let store = StoreConfig::with_segments_of(SEGMENT as u64);
    Node::start(disk, &Setup { engine, store, keys: None }, START, seed).unwrap()
}

/// Lets the store's timers fire a few times.
fn pass_time(node: &mut Node) {
    for _ in 0..4 {
        node.now += 6000;
        node.settle_fully().unwrap();
    }
}

fn consume(node: &mut Node, queue: &str, limit: u32) -> Vec<u64> {
    fetch(node, queue, false, limit).unwrap().into_iter().map(|(number, _)| number).collect()
}

#[test]
fn old_messages_that_nobody_consumes_do_not_pin_the_disk() {
    let mut node = roomy(SimDisk::new(0), 0);
    let mut most = 0;
    for round in 0..150 {
        put(&mut node, "FORGOTTEN", &Numbered::durable(round, 100)).unwrap();
        (0..4)
            .for_each(|number| put(&mut node, "BUSY", &Numbered::durable(number, 15_000)).unwrap());
        assert_eq!(consume(&mut node, "BUSY", 9), [0, 1, 2, 3]);
        most = most.max(node.disk.used());
    }
    assert!(
        most < 40 * SEGMENT,
        "{most} bytes for 15,000 live ones; pinned would be {}",
        150 * SEGMENT
    );
    let mut node = roomy(node.disk.after_power_cut(), 0);
    assert_eq!(browse(&mut node, "FORGOTTEN").unwrap(), (0..150).collect::<Vec<_>>());
}

#[test]
fn a_purge_gives_the_disk_back_and_is_counted() {
    let mut node = roomy(SimDisk::new(0), 0);
    (0..300).for_each(|number| put(&mut node, "Q", &Numbered::durable(number, 20_000)).unwrap());
    assert_eq!(
        admin(&mut node, AdminRequest::QueuePurge { name: "Q".into() }).unwrap(),
        AdminReply::Purged(300)
    );
    pass_time(&mut node);
    assert!(node.disk.used() < 7 * SEGMENT, "{}", node.disk.used());
    let status = show(&mut roomy(node.disk.after_power_cut(), 0), "Q").unwrap();
    assert_eq!((status.depth, status.removed.purged), (0, 300));
}

#[test]
fn memory_stays_within_its_limit_and_non_persistent_messages_never_reach_the_journal() {
    let mut node = roomy(SimDisk::new(0), 0);
    create(&mut node, "Q", &[]).unwrap();
    node.settle_fully().unwrap();
    let journal = node.disk.contents();
    for number in 0..1500 {
        put(&mut node, "Q", &Numbered { durable: false, ..Numbered::durable(number, 2000) })
            .unwrap();
        assert!(cache_bytes(&mut node) <= 200_000, "{}", cache_bytes(&mut node));
    }
    assert_eq!(consume(&mut node, "Q", 2000), (0..1500).collect::<Vec<_>>());
    assert!(node.disk.contents() == journal);
}

fn cache_bytes(node: &mut Node) -> u64 {
    let AdminReply::Status(status) = admin(node, AdminRequest::Status).unwrap() else { panic!() };
    status.cache_bytes
}

#[test]
fn queues_that_nobody_consumes_stay_out_of_memory_even_while_their_messages_fall_due() {
    let mut setup = Setup::roomy();
    setup.engine.cache_pages = usize::MAX;
    let mut node = Node::start(SimDisk::new(0), &setup, START, 0).unwrap();
    let message = |number| Numbered {
        priority: number as u8 % 3,
        time_to_live: (number % 2 == 0).then_some(1000 + number * 37 % 1000 * 10),
        ..Numbered::durable(number, 200)
    };
    let names: Vec<String> = (0..40).map(|number| format!("Q{number}")).collect();
    names.iter().for_each(|name| fill(&mut node, name, (0..600).map(message)));
    for _ in 0..6 {
        assert!(cache_bytes(&mut node) < 300_000, "{}", cache_bytes(&mut node));
        node.now += 2000;
        node.settle_fully().unwrap();
    }
    let mut left: Vec<u64> = (1..600).step_by(2).collect();
    left.sort_by_key(|number| std::cmp::Reverse(message(*number).priority));
    for name in &names {
        assert_eq!(show(&mut node, name).unwrap().removed.expired, 300);
        assert_eq!(consume(&mut node, name, 1000), left);
    }
}

#[test]
fn p21_a_full_disk_refuses_puts_while_consumers_drain_and_loses_nothing_across_restarts() {
    for seed in seeds(10) {
        let disk = SimDisk::new(seed);
        disk.set_capacity(30 * SEGMENT + seed as usize % 16 * 4096);
        let mut node = roomy(disk, seed);
        let (mut next_put, mut next_got) = (0, 0);
        for _ in 0..3 {
            let refusal = loop {
                match put(&mut node, "Q", &Numbered::durable(next_put, 7000)) {
                    Ok(()) => next_put += 1,
                    Err(refusal) => break refusal,
                }
            };
            assert_eq!(refusal.code, ReasonCode::Q_SPACE_NOT_AVAILABLE);
            assert!(next_put - next_got > 100, "only {} messages fit", next_put - next_got);
            pass_time(&mut node);
            node = roomy(node.disk.after_power_cut(), seed);

            // One at a time, which takes the most journal.
            while next_got < next_put {
                assert_eq!(consume(&mut node, "Q", 1), [next_got]);
                next_got += 1;
                node.now += 100;
            }
            pass_time(&mut node);
        }
        assert_eq!(browse(&mut node, "Q").unwrap(), [0; 0]);
    }
}

#[test]
fn small_messages_drain_after_something_else_takes_the_rest_of_the_disk() {
    seeds(3).for_each(drain_small_messages);
}

fn drain_small_messages(seed: u64) {
    let mut node = roomy(SimDisk::new(seed), seed);
    let producer = baton_engine::ConnectionId(1);
    connect(&mut node, producer);
    for number in 0..5000 {
        Numbered::durable(number, 16)
            .puts("Q", None)
            .into_iter()
            .for_each(|put| node.send(producer, put));
        if number % 50 == 0 {
            node.settle_fully().unwrap();
        }
    }
    node.settle_fully().unwrap();
    node.disk.set_capacity(node.disk.used());
    for number in 0..500 {
        assert_eq!(consume(&mut node, "Q", 1), [number]);
        // A checkpoint that found no room tries again only as time passes.
        node.now += 200;
        node.settle_fully().unwrap();
    }
}
