//! The main job, with commands, syncs, loads and crashes interleaved in any order.

use std::collections::{BTreeSet, VecDeque};

use baton_engine::{Command, ConnectionId, ConsumerOptions, Effect, LinkId, UnitId};
use baton_sim::{Node, Setup, SimDisk, seeds};
use fastrand::Rng;

use crate::client::*;

const MESSAGES: u64 = 150;
const TOKEN: u64 = 1_000_000;
const TOKENS: LinkId = LinkId(FREE_LINK);
const INPUT: LinkId = LinkId(FREE_LINK + 1);

struct Worker {
    id: ConnectionId,
    /// Sent, but yet to reach the broker.
    in_transit: VecDeque<Command>,
    unit: Option<UnitId>,
    turns: u32,
    working_on: Option<u64>,
}

/// What the workers have seen between them.
#[derive(Default)]
struct History {
    delivered: BTreeSet<u64>,
    committed: u64,
}

impl Worker {
    fn connect(node: &mut Node, id: u64) -> Self {
        let id = ConnectionId(id);
        connect(node, id);
        let in_transit = VecDeque::from([
            open_consumer(TOKENS, "TOKEN", ConsumerOptions::default()),
            open_consumer(INPUT, "IN", ConsumerOptions::default()),
            Command::Declare { link: COORDINATOR, tag: 0 },
        ]);
        Self { id, in_transit, unit: None, turns: 0, working_on: None }
    }

    fn react(&mut self, effect: Effect, history: &mut History, rng: &mut Rng) {
        let credit = |link, limit| Command::Credit { link, limit, drain: false };
        match effect {
            Effect::Declared { unit, .. } => {
                (self.unit, self.turns) = (Some(unit), self.turns + 1);
                self.in_transit.push_back(credit(TOKENS, self.turns));
            }
            Effect::Deliver { link: TOKENS, delivery } => {
                self.in_transit.push_back(accept(TOKENS, delivery.id, self.unit));
                self.in_transit.extend(Numbered::durable(TOKEN, 16).puts("TOKEN", self.unit));
                self.in_transit.push_back(credit(INPUT, self.turns));
            }
            Effect::Deliver { delivery, .. } => {
                let number = number_of(&delivery.head);
                assert!(number > history.committed, "{number} is repeated");
                assert!(
                    number == 1 || history.delivered.contains(&(number - 1)),
                    "{number} overtook"
                );
                let is_first = history.delivered.insert(number);
                assert!(
                    is_first || delivery.delivery_count > 0,
                    "{number} is redelivered unflagged"
                );
                self.in_transit.push_back(accept(INPUT, delivery.id, self.unit));
                self.in_transit.extend(Numbered::durable(number, 200).puts("OUT", self.unit));
                let (unit, commit) = (self.unit.unwrap(), rng.u8(..10) > 0);
                self.working_on = commit.then_some(number);
                self.in_transit.push_back(Command::Discharge {
                    link: COORDINATOR,
                    tag: 0,
                    unit,
                    commit,
                });
            }
            Effect::Confirmed { link, refusal, .. } => {
                assert_eq!(refusal, None);
                if link == COORDINATOR {
                    history.committed = history.committed.max(self.working_on.take().unwrap_or(0));
                    self.in_transit.push_back(Command::Declare { link: COORDINATOR, tag: 0 });
                }
            }
            _ => {}
        }
    }
}

#[test]
fn three_workers_keep_strict_order_while_they_and_the_broker_die() {
    for seed in seeds(30) {
        let mut rng = Rng::with_seed(seed);
        let mut node = start(SimDisk::new(seed));
        create(
            &mut node,
            "TOKEN",
            &[("token", "true"), ("max_depth", "1"), ("backout_threshold", "1")],
        )
        .unwrap();
        put(&mut node, "TOKEN", &Numbered::durable(TOKEN, 16)).unwrap();
        (1..=MESSAGES)
            .for_each(|number| put(&mut node, "IN", &Numbered::durable(number, 200)).unwrap());

        let (mut history, mut crashes) = (History::default(), 0);
        let mut workers = [1, 2, 3].map(|id| Worker::connect(&mut node, id));
        for round in 10_u64.. {
            assert!(round < 200_000, "no progress after {}", history.committed);
            if round % 2000 == 0 && history.delivered.contains(&MESSAGES) {
                break;
            }
            let worker = &mut workers[rng.usize(..3)];
            match rng.u16(..1000) {
                0..2 => {
                    crashes += 1;
                    node =
                        Node::start(node.disk.after_power_cut(), &Setup::cramped(), START, round)
                            .unwrap();
                    workers = [1, 2, 3].map(|id| Worker::connect(&mut node, 3 * round + id));
                }
                2..10 => {
                    node.send(worker.id, Command::Disconnect { lost: true });
                    *worker = Worker::connect(&mut node, 3 * round + 1);
                }
                10..250 => drop(node.work().unwrap()),
                250..450 => {
                    let effects = take_effects(&mut node, worker.id);
                    effects
                        .into_iter()
                        .for_each(|effect| worker.react(effect, &mut history, &mut rng));
                }
                _ => {
                    worker.in_transit.pop_front().into_iter().for_each(|c| node.send(worker.id, c))
                }
            }
        }

        let mut node = start(node.disk.after_power_cut());
        let (done, left) = (browse(&mut node, "OUT").unwrap(), browse(&mut node, "IN").unwrap());
        assert!(done.len() as u64 >= history.committed.max(MESSAGES - 1) && crashes > 0);
        assert_eq!([done, left].concat(), (1..=MESSAGES).collect::<Vec<_>>());
        assert_eq!(browse(&mut node, "TOKEN").unwrap(), [TOKEN]);
    }
}
