//! Nothing confirmed is lost, and each operation is whole or absent, wherever the disk fails.

use baton_sim::{Node, Setup, SimDisk, seeds};

use crate::client::{Numbered, START, fetch, put, start};
use crate::reference::{QUEUES, Reference};
use crate::workload::Workload;

/// Whether a restart on `disk` finds what a crash in one of these states must leave.
fn assert_recovers(disk: SimDisk, states: &[&Reference]) -> Node {
    let mut node = Node::start(disk, &Setup::cramped(), states[0].now, 1).unwrap();
    let found = QUEUES.map(|(name, ..)| fetch(&mut node, name, true, 1 << 30).unwrap());
    // A delivery has left only once its operation is over, so the first state says what was seen.
    let was_delivered =
        |number| states[0].queues.iter().flatten().any(|m| m.sent.number == number && m.held);
    let matches = |state: &&Reference| {
        state.queues.iter().zip(&found).all(|(messages, found)| {
            let durable: Vec<_> = messages.iter().filter(|message| message.sent.durable).collect();
            durable.len() == found.len()
                && durable.iter().zip(found).all(|(message, (number, count))| {
                    let least = (message.backouts + message.losses).max(
                        (message.seen
                            || (message.held && was_delivered(*number) && states.len() == 1))
                            .into(),
                    );
                    message.sent.number == *number && (least..=least.max(1)).contains(count)
                })
        })
    };
    assert!(states.iter().any(matches), "recovered {found:?}\nfrom {states:#?}");
    node
}

#[test]
fn p22_a_power_cut_after_any_write_sync_rename_or_removal_loses_nothing() {
    let mut torn = 0;
    for seed in seeds(8) {
        let disk = SimDisk::new(seed);
        let mut workload = Workload::new(disk.clone(), seed, true).unwrap();
        disk.power_cuts();
        let mut crash_points = 0;
        for _ in 0..700 {
            let before = workload.reference.clone();
            workload.step().unwrap();
            for left in disk.power_cuts() {
                crash_points += 1;
                torn += usize::from(
                    assert_recovers(left, &[&before, &workload.reference]).torn_tail.is_some(),
                );
            }
            assert_recovers(disk.after_power_cut(), &[&workload.reference]);
        }
        let recycled = !disk.contents().contains_key("000000000002.journal");
        assert!(crash_points > 300 && recycled, "{crash_points} crash points");
    }
    assert!(torn > 0, "no write was torn");
}

#[test]
fn p22_a_store_that_was_cut_off_while_being_made_or_recovered_starts_and_keeps_new_messages() {
    for seed in seeds(10) {
        let disk = SimDisk::new(seed);
        disk.power_cuts();
        start(disk.clone()).settle_fully().unwrap();
        for left in disk.power_cuts() {
            left.power_cuts();
            put(&mut start(left.clone()), "Q", &Numbered::durable(7, 5000)).unwrap();
            left.power_cuts().into_iter().for_each(|again| start(again).settle().unwrap());
            let mut node = start(left.after_power_cut());
            put(&mut node, "Q", &Numbered::durable(8, 100)).unwrap();
            assert_eq!(fetch(&mut node, "Q", false, 9).unwrap(), [(7, 0), (8, 0)]);
        }
    }
}

#[test]
fn any_single_call_may_fail() {
    const STEPS: usize = 120;
    for seed in seeds(1) {
        let healthy = SimDisk::new(seed);
        let mut workload = Workload::new(healthy.clone(), seed, true).unwrap();
        let calls_to_set_up = healthy.calls();
        (0..STEPS).for_each(|_| workload.step().unwrap());

        for call in 1..=healthy.calls() {
            let disk = SimDisk::new(seed);
            disk.fail_call(call);
            let mut states = [(); 2].map(|()| Reference { now: START, ..Reference::default() });
            let outcome = Workload::new(disk.clone(), seed, true).and_then(|mut workload| {
                for _ in 0..STEPS {
                    states[0] = workload.reference.clone();
                    let stepped = workload.step();
                    states[1] = workload.reference.clone();
                    stepped.inspect_err(|_| {
                        assert!(workload.node.settle().is_err(), "the store went on")
                    })?;
                }
                workload.node.settle_fully()
            });
            let error = outcome.expect_err("the failure went unnoticed").to_string();
            assert!(
                error.contains("injected failure"),
                "call {call} of {calls_to_set_up}+: {error}"
            );

            // The process restarts with the kernel's cache intact, confirms more, and loses power.
            let mut node = assert_recovers(disk.clone(), &[&states[0], &states[1]]);
            put(&mut node, "AFTER", &Numbered::durable(1, 100)).unwrap();
            let all = |node: &mut Node| {
                QUEUES.map(|(name, ..)| fetch(node, name, true, 1 << 30).unwrap())
            };
            let mut again =
                Node::start(disk.after_power_cut(), &Setup::cramped(), node.now, 2).unwrap();
            assert_eq!(all(&mut again), all(&mut node), "call {call}");
            assert_eq!(fetch(&mut again, "AFTER", true, 9).unwrap(), [(1, 0)], "call {call}");
        }
    }
}
