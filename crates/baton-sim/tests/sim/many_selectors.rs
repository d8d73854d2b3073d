//! Many selectors on one queue or topic, which are indexed by the values that they demand.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use baton_engine::{Command, ConnectionId, ConsumerOptions, Effect, LinkId, Outcome};
use baton_model::Selector;
use baton_model::selector::{Field, Operand};
use baton_sim::{Node, Setup, SimDisk, seeds};
use fastrand::Rng;

use crate::client::*;

const A: ConnectionId = ConnectionId(1);
const COLOURS: u64 = 5;

thread_local!(static READS: Cell<u64> = const { Cell::new(0) });

fn read_field<'a>(head: &'a [u8], field: &Field) -> Operand<'a> {
    READS.set(READS.get() + 1);
    let is_colour = *field == Field::Property("colour".into());
    Operand::Exact((number_of(head) % if is_colour { COLOURS } else { u64::MAX }).into())
}

fn started(mut setup: Setup, seed: u64) -> Node {
    setup.engine.encoding.read_field = read_field;
    let mut node = Node::start(SimDisk::new(seed), &setup, START, seed).unwrap();
    connect(&mut node, A);
    node
}

fn open(node: &mut Node, link: u64, on: baton_engine::Node, selector: &str) {
    let selector = Some(selector).filter(|it| !it.is_empty());
    let selector = selector.map(|text| Selector::parse(text).unwrap());
    let options = ConsumerOptions { selector, ..Default::default() };
    node.send(A, Command::OpenConsumer { link: LinkId(FREE_LINK + link), node: on, options });
}

fn queue() -> baton_engine::Node {
    baton_engine::Node::Queue("Q".into())
}

fn grant(node: &mut Node, link: u64, limit: u32, drain: bool) {
    node.send(A, Command::Credit { link: LinkId(FREE_LINK + link), limit, drain });
}

/// No dispatch comes between them.
fn put_together(node: &mut Node, messages: impl IntoIterator<Item = Numbered>) {
    for put in messages.into_iter().flat_map(|message| message.puts("Q", None)) {
        node.engine.handle(A, put, node.now);
    }
}

/// Who was given which message.
fn handed_out(node: &mut Node) -> Vec<(u64, u64)> {
    node.step();
    node.settle().unwrap();
    let delivery = |effect| match effect {
        Effect::Deliver { link, delivery } => Some((link.0 - FREE_LINK, number_of(&delivery.head))),
        _ => None,
    };
    take_effects(node, A).into_iter().filter_map(delivery).collect()
}

#[test]
fn a_message_is_read_a_few_times_however_many_selectors_wait() {
    for on in [queue(), baton_engine::Node::Topic("Q".into())] {
        let mut node = started(Setup::roomy(), 0);
        for n in 0..500 {
            open(&mut node, n, on.clone(), &format!("number = {n}"));
            grant(&mut node, n, 9, false);
        }
        READS.set(0);

        put_together(&mut node, (100..200).map(|number| Numbered::durable(number, 8)));

        let mut found = handed_out(&mut node);
        found.sort_unstable();
        assert_eq!(found, Vec::from_iter((100..200).map(|n| (n, n))));
        assert!(READS.get() <= 200, "{} reads on {on:?}", READS.get());
    }
}

#[test]
fn the_longest_waiter_that_wants_a_message_has_it() {
    let mut node = started(Setup::roomy(), 0);
    let selectors = ["colour = 1", "colour = 2", "colour < 2", "colour = 1", "", "colour = 1"];
    (0..).zip(selectors).for_each(|(link, text)| open(&mut node, link, queue(), text));
    [3, 1, 2, 5, 4, 0].into_iter().for_each(|link| grant(&mut node, link, 2, false));

    let mut takers = Vec::new();
    for number in (1..).step_by(COLOURS as usize).take(10) {
        put_together(&mut node, [Numbered::durable(number, 8)]);
        takers.extend(handed_out(&mut node).into_iter().map(|(link, _)| link));
    }

    assert_eq!(takers, [3, 2, 5, 4, 0, 3, 2, 5, 4, 0]);
}

#[test]
fn a_consumer_that_falls_far_behind_misses_nothing() {
    let mut node = started(Setup::roomy(), 0);
    (0..COLOURS).for_each(|n| open(&mut node, n, queue(), &format!("colour = {n}")));
    (0..COLOURS).for_each(|link| grant(&mut node, link, 1, true));
    put_together(&mut node, (0..8000).map(|number| Numbered::durable(number, 8)));
    assert_eq!(handed_out(&mut node), []);

    grant(&mut node, 3, 9999, false);

    assert_eq!(handed_out(&mut node), Vec::from_iter((3..8000).step_by(5).map(|n| (3, n))));
}

/// A consumer as the model has it.
#[derive(Default)]
struct Taker {
    colours: Vec<u64>,
    count: u32,
    limit: u32,
    is_draining: bool,
    refused: BTreeSet<u64>,
}

impl Taker {
    fn open(node: &mut Node, link: u64, rng: &mut Rng) -> Self {
        let (one, other) = (rng.u64(..COLOURS), rng.u64(..COLOURS));
        let (colours, selector) = match rng.u8(..12) {
            0 => ((0..COLOURS).collect(), String::new()),
            1 => ((0..one).collect(), format!("colour < {one}")),
            2 | 3 => (vec![one, other], format!("colour = {one} OR colour = {other}")),
            _ => (vec![one], format!("colour = {one}")),
        };
        open(node, link, queue(), &selector);
        Self { colours, ..Self::default() }
    }

    fn first_of(&self, free: &BTreeSet<(u8, u64)>) -> Option<(u8, u64)> {
        let wants = |n: &u64| self.colours.contains(&(n % COLOURS)) && !self.refused.contains(n);
        free.iter().copied().find(|(_, number)| wants(number))
    }
}

#[test]
fn each_consumer_gets_the_first_free_message_that_it_wants_and_none_is_left_waiting() {
    for seed in seeds(20) {
        let (mut node, mut rng) = (started(Setup::cramped(), seed), Rng::with_seed(seed));
        let mut takers: BTreeMap<u64, Taker> =
            (0..8).map(|link| (link, Taker::open(&mut node, link, &mut rng))).collect();
        let (mut free, mut held, mut numbers) = (BTreeSet::new(), Vec::new(), 1..);
        for new_link in 8..400 {
            let link = *takers.keys().nth(rng.usize(..takers.len())).unwrap();
            match rng.u8(..20) {
                0..3 => {
                    for number in numbers.by_ref().take(rng.usize(1..12)) {
                        let (priority, durable) = (rng.u8(3..6), rng.bool());
                        let plain = Numbered::durable(number, 30);
                        put_together(&mut node, [Numbered { priority, durable, ..plain }]);
                        free.insert((9 - priority, number));
                    }
                    let taker = takers.get_mut(&link).unwrap();
                    (taker.limit, taker.is_draining) = (taker.limit + 9, true);
                    grant(&mut node, link, taker.limit, true);
                }
                3..8 => {
                    let taker = takers.get_mut(&link).unwrap();
                    (taker.limit, taker.is_draining) = (taker.limit + rng.u32(1..6), rng.bool());
                    grant(&mut node, link, taker.limit, taker.is_draining);
                }
                8 => {
                    let returned = held.extract_if(.., |(_, by, _)| *by == link);
                    free.extend(returned.map(|(place, ..)| place));
                    takers.remove(&link);
                    node.send(
                        A,
                        Command::Close { link: LinkId(FREE_LINK + link), for_good: false },
                    );
                    takers.insert(new_link, Taker::open(&mut node, new_link, &mut rng));
                }
                _ if held.is_empty() => {}
                kind => {
                    let (place, by, delivery): ((u8, u64), _, _) =
                        held.swap_remove(rng.usize(..held.len()));
                    let outcome = match kind {
                        9 => Outcome::NotHere { failed: false },
                        10..13 => Outcome::Released,
                        _ => Outcome::Accepted,
                    };
                    takers.get_mut(&by).unwrap().refused.extend((kind == 9).then_some(place.1));
                    free.extend((outcome != Outcome::Accepted).then_some(place));
                    let (link, unit, tag) = (LinkId(FREE_LINK + by), None, None);
                    node.send(A, Command::Settle { link, delivery, outcome, unit, tag });
                }
            }
            node.settle().unwrap();
            let mut drained = Vec::new();
            for effect in take_effects(&mut node, A) {
                match effect {
                    Effect::Deliver { link, delivery } => {
                        let taker = takers.get_mut(&(link.0 - FREE_LINK)).unwrap();
                        let place = taker.first_of(&free).unwrap();
                        assert_eq!(number_of(&delivery.head), place.1, "seed {seed}");
                        taker.count += 1;
                        free.remove(&place);
                        held.push((place, link.0 - FREE_LINK, delivery.id));
                    }
                    Effect::Drained { link, .. } => drained.push(link.0 - FREE_LINK),
                    _ => {}
                }
            }
            for (link, taker) in &mut takers {
                assert!(taker.count == taker.limit || taker.first_of(&free).is_none(), "{seed}");
                assert_eq!(std::mem::take(&mut taker.is_draining), drained.contains(link));
                taker.count = if drained.contains(link) { taker.limit } else { taker.count };
            }
        }
    }
}
