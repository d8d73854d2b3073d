//! Nothing confirmed is lost, and each operation is whole or absent, wherever the disk fails.

use baton_sim::{Node, Setup, SimDisk, seeds};
use baton_store::StoreError;

use crate::client::{Numbered, START, fetch, put, start};
use crate::encryption::{encrypted, rotate_at_times};
use crate::reference::{QUEUES, Reference};
use crate::workload::Workload;

/// Whether a restart on `disk` finds what a crash in one of these states must leave.
fn assert_recovers(disk: SimDisk, setup: &Setup, states: &[&Reference]) -> Node {
    let mut node = Node::start(disk, setup, states[0].now, 1).unwrap();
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
    cut_power_everywhere(8, &Setup::cramped(), false);
}

#[test]
fn a_power_cut_anywhere_leaves_units_across_stores_whole_and_moving_messages_in_one_place() {
    cut_power_everywhere(4, &Setup::cramped(), true);
}

#[test]
fn a_power_cut_anywhere_loses_nothing_from_encrypted_stores_while_keys_rotate() {
    cut_power_everywhere(1, &encrypted(), true);
}

fn begin(
    disk: SimDisk,
    setup: &Setup,
    seed: u64,
    across_stores: bool,
) -> Result<Workload, StoreError> {
    let workload = Workload::with_setup(disk, setup, seed, true)?;
    if across_stores { workload.across_stores() } else { Ok(workload) }
}

fn cut_power_everywhere(runs: u64, setup: &Setup, across_stores: bool) {
    let mut torn = 0;
    for seed in seeds(runs) {
        let disk = SimDisk::new(seed);
        let mut workload = begin(disk.clone(), setup, seed, across_stores).unwrap();
        disk.power_cuts();
        let mut crash_points = 0;
        for step in 0..700 {
            let before = workload.reference.clone();
            rotate_at_times(&mut workload.node, step).unwrap();
            workload.step().unwrap();
            for left in disk.power_cuts() {
                crash_points += 1;
                torn += usize::from(
                    assert_recovers(left, setup, &[&before, &workload.reference])
                        .torn_tail
                        .is_some(),
                );
            }
            assert_recovers(disk.after_power_cut(), setup, &[&workload.reference]);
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
    fail_each_call(120, &Setup::cramped(), false);
}

#[test]
fn any_single_call_may_fail_in_an_encrypted_store_while_keys_rotate() {
    fail_each_call(60, &encrypted(), false);
}

#[test]
fn any_single_call_may_fail_in_any_of_several_stores() {
    fail_each_call(70, &Setup::cramped(), true);
}

fn fail_each_call(steps: usize, setup: &Setup, across_stores: bool) {
    for seed in seeds(1) {
        let healthy = SimDisk::new(seed);
        let mut workload = begin(healthy.clone(), setup, seed, across_stores).unwrap();
        let calls_to_set_up = healthy.calls();
        for step in 0..steps {
            rotate_at_times(&mut workload.node, step).and_then(|()| workload.step()).unwrap();
        }

        for call in 1..=healthy.calls() {
            let disk = SimDisk::new(seed);
            disk.fail_call(call);
            let mut states = [(); 2].map(|()| Reference { now: START, ..Reference::default() });
            let outcome =
                begin(disk.clone(), setup, seed, across_stores).and_then(|mut workload| {
                    for step in 0..steps {
                        states[0] = workload.reference.clone();
                        let stepped = rotate_at_times(&mut workload.node, step)
                            .and_then(|()| workload.step());
                        states[1] = workload.reference.clone();
                        stepped.inspect_err(|_| {
                            // A store that could not even be made is not there to stop.
                            assert!(
                                across_stores || workload.node.settle().is_err(),
                                "the store went on"
                            )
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
            let mut node = assert_recovers(disk.clone(), setup, &[&states[0], &states[1]]);
            put(&mut node, "AFTER", &Numbered::durable(1, 100)).unwrap();
            let all = |node: &mut Node| {
                QUEUES.map(|(name, ..)| fetch(node, name, true, 1 << 30).unwrap())
            };
            let mut again = Node::start(disk.after_power_cut(), setup, node.now, 2).unwrap();
            assert_eq!(all(&mut again), all(&mut node), "call {call}");
            assert_eq!(fetch(&mut again, "AFTER", true, 9).unwrap(), [(1, 0)], "call {call}");
        }
    }
}
