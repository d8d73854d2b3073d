//! Selectors and delivery delay, on queues that are mostly on disk.

use baton_engine::{Command, ConnectionId, ConsumerOptions, LinkId, Outcome};
use baton_model::Selector;
use baton_sim::{Node, Setup, SimDisk, seeds};
use fastrand::Rng;

use crate::client::*;

const A: ConnectionId = ConnectionId(1);

fn open(node: &mut Node, link: LinkId, selector: &str) {
    let selector = Some(Selector::parse(selector).unwrap());
    node.send(A, open_consumer(link, "Q", ConsumerOptions { selector, ..Default::default() }));
}

#[test]
fn each_get_takes_the_first_free_message_that_matches() {
    for seed in seeds(20) {
        let mut rng = Rng::with_seed(seed);
        let mut node = Node::start(SimDisk::new(seed), &Setup::cramped(), START, seed).unwrap();
        connect(&mut node, A);
        let divisors = [1, 2, 3, 7];
        for n in divisors {
            open(&mut node, LinkId(FREE_LINK + n), &format!("number / {n} * {n} = number"));
        }
        // Free messages by priority and number, and held ones with their deliveries.
        let (mut free, mut held) = (std::collections::BTreeSet::new(), Vec::new());
        let mut counts = [0; 8];
        for number in 1..600 {
            match rng.u8(..10) {
                0..4 => {
                    let (priority, durable) = (rng.u8(3..6), rng.bool());
                    put(
                        &mut node,
                        "Q",
                        &Numbered { priority, durable, ..Numbered::durable(number, 30) },
                    )
                    .unwrap();
                    free.insert((9 - priority, number));
                }
                4..7 => {
                    let n = divisors[rng.usize(..4)];
                    let link = LinkId(FREE_LINK + n);
                    counts[n as usize] += 1;
                    node.send(A, Command::Credit { link, limit: counts[n as usize], drain: true });
                    let expected = free.iter().copied().find(|(_, number)| number % n == 0);
                    let got = deliveries(&mut node, A);
                    assert_eq!(numbers(&got), Vec::from_iter(expected.map(|(_, number)| number)));
                    expected.iter().for_each(|place| assert!(free.remove(place)));
                    held.extend(expected.map(|place| (place, link, got[0].id)));
                }
                _ if held.is_empty() => {}
                _ => {
                    let (place, link, delivery) = held.swap_remove(rng.usize(..held.len()));
                    let outcome = if rng.bool() { Outcome::Accepted } else { Outcome::Released };
                    free.extend((outcome == Outcome::Released).then_some(place));
                    node.send(
                        A,
                        Command::Settle { link, delivery, outcome, unit: None, tag: None },
                    );
                }
            }
        }
    }
}

#[test]
fn a_message_taken_from_behind_others_is_the_only_one_that_a_crash_flags() {
    let mut node = start(SimDisk::new(0));
    (1..=50).for_each(|number| put(&mut node, "Q", &Numbered::durable(number, 30)).unwrap());
    let link = LinkId(FREE_LINK);
    connect(&mut node, A);
    open(&mut node, link, "number = 40");
    node.send(A, Command::Credit { link, limit: 1, drain: false });
    let delivery = deliveries(&mut node, A)[0].id;
    let flagged = |node: &Node| {
        let found = fetch(&mut start(node.disk.after_power_cut()), "Q", true, 99).unwrap();
        found.into_iter().filter(|(_, count)| *count > 0).collect::<Vec<_>>()
    };
    assert_eq!(flagged(&node), [(40, 1)]);
    node.send(
        A,
        Command::Settle { link, delivery, outcome: Outcome::Released, unit: None, tag: None },
    );
    node.settle().unwrap();
    assert_eq!(flagged(&node), []);
}

#[test]
fn delayed_messages_appear_on_time_and_in_order_across_crashes() {
    for seed in seeds(10) {
        let mut rng = Rng::with_seed(seed);
        let mut node = start(SimDisk::new(seed));
        connect(&mut node, A);
        let mut due: Vec<(u64, u64)> =
            (1..=60).map(|number| (rng.u64(1..=20) * 100, number)).collect();
        for &(delay, number) in &due {
            let Command::Put(mut put) = Numbered::durable(number, 30).puts("Q", None).remove(0)
            else {
                panic!()
            };
            put.delayed_until = Some(START + delay);
            node.send(A, Command::Put(put));
        }
        node.settle().unwrap();
        due.sort_unstable();
        for elapsed in (0..=2100).step_by(350) {
            node.now = START + elapsed;
            if rng.bool() {
                node = Node::start(node.disk.after_power_cut(), &Setup::cramped(), node.now, seed)
                    .unwrap();
            }
            node.settle().unwrap();
            let expected: Vec<u64> =
                due.iter().filter(|(at, _)| *at <= elapsed).map(|(_, number)| *number).collect();
            assert_eq!(browse(&mut node, "Q").unwrap(), expected);
            assert_eq!(show(&mut node, "Q").unwrap().depth, 60);
        }
    }
}
