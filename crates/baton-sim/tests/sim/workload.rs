//! Random operations, done to the real queue manager and to the reference, with the results compared.

use std::collections::BTreeMap;

use baton_engine::{
    Command, ConnectionId, ConsumerOptions, DeliveryId, Effect, LinkId, Outcome, UnitId,
};
use baton_model::admin::{AdminReply, AdminRequest, StoreStatus};
use baton_model::limits::CHUNK_BYTES;
use baton_sim::{Node, Setup, SimDisk};
use baton_store::StoreError;
use fastrand::Rng;

use crate::client::*;
use crate::reference::{Consumer, EXPIRED, QUEUES, Reference};

/// Lifetimes and clock steps are multiples of this, which is longer than a sweep can be late.
const TICK: u64 = 1000;

/// The last is made and deleted as a run goes on.
const STORES: [&str; 4] = ["$sys.failsafe", "$sys.nonfailsafe", "second", "passing"];

pub struct Workload {
    pub node: Node,
    pub reference: Reference,
    rng: Rng,
    /// Leaves out what takes several records or a restart, so that each operation is atomic.
    atomic_only: bool,
    /// Keeps giving the queues other stores.
    moves: bool,
    last_id: u64,
    connections: [ConnectionId; 3],
    units: [Option<UnitId>; 3],
    /// By consumer: its deliveries so far. By message: its latest delivery.
    counts: BTreeMap<u64, u32>,
    deliveries: BTreeMap<u64, DeliveryId>,
}

impl Workload {
    pub fn new(disk: SimDisk, seed: u64, atomic_only: bool) -> Result<Self, StoreError> {
        Self::with_setup(disk, &Setup::cramped(), seed, atomic_only)
    }

    pub fn with_setup(
        disk: SimDisk,
        setup: &Setup,
        seed: u64,
        atomic_only: bool,
    ) -> Result<Self, StoreError> {
        let mut node = Node::start(disk, setup, START, seed)?;
        for (name, depth, threshold, backout, expiry) in &QUEUES[1..] {
            let name_of = |queue: &Option<usize>| queue.map_or("", |queue| QUEUES[queue].0);
            let settings = [
                ("max_depth", &*depth.to_string()),
                ("backout_threshold", &threshold.to_string()),
                ("backout_queue", name_of(backout)),
                ("expiry_queue", name_of(expiry)),
            ];
            create(&mut node, name, &settings)?;
        }
        let mut workload = Self {
            node,
            reference: Reference { now: START, ..Reference::default() },
            rng: Rng::with_seed(seed),
            atomic_only,
            moves: false,
            last_id: FREE_LINK,
            connections: [ConnectionId(0); 3],
            units: [None; 3],
            counts: BTreeMap::new(),
            deliveries: BTreeMap::new(),
        };
        (0..3).for_each(|connection| workload.connect(connection));
        Ok(workload)
    }

    pub fn across_stores(mut self) -> Result<Self, StoreError> {
        self.moves = true;
        create_store(&mut self.node, STORES[2], &[])?;
        for (queue, store) in [(1, 2), (2, 1), (4, 2)] {
            move_to_store(&mut self.node, QUEUES[queue].0, STORES[store])?;
        }
        Ok(self)
    }

    fn change_stores(&mut self, queue: usize) -> Result<(), StoreError> {
        let name = STORES[3].to_owned();
        let request = match self.rng.u8(..6) {
            0 => AdminRequest::StoreCreate { name, attributes: Default::default() },
            1 | 2 => AdminRequest::StoreDelete { name },
            _ => {
                return move_to_store(&mut self.node, QUEUES[queue].0, STORES[self.rng.usize(..4)])
                    .map(drop);
            }
        };
        admin(&mut self.node, request).map(drop)
    }

    /// Each persistent message is counted in one store, and only held ones are still to move.
    pub fn compare_stores(&mut self) -> Result<(), StoreError> {
        let AdminReply::Stores(stores) = admin(&mut self.node, AdminRequest::StoreList)? else {
            panic!()
        };
        let durable = || self.reference.queues.iter().flatten().filter(|it| it.sent.durable);
        let total = |count: fn(&StoreStatus) -> u64| stores.iter().map(count).sum::<u64>() as usize;
        assert_eq!(total(|it| it.messages), durable().count());
        assert_eq!(total(|it| it.bytes), durable().map(|it| it.sent.size).sum::<usize>());
        assert!(total(|it| it.moving_out) <= durable().filter(|it| it.held).count());
        Ok(())
    }

    fn id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn connect(&mut self, connection: usize) {
        self.connections[connection] = ConnectionId(self.id());
        self.units[connection] = None;
        connect(&mut self.node, self.connections[connection]);
    }

    fn send(&mut self, connection: usize, command: Command) {
        self.node.send(self.connections[connection], command);
    }

    fn unit(&mut self, connection: usize) -> Result<UnitId, StoreError> {
        if self.units[connection].is_none() {
            self.send(connection, Command::Declare { link: COORDINATOR, tag: 0 });
            self.node.settle()?;
            self.units[connection] =
                self.node.effects.iter().rev().find_map(|(_, effect)| match effect {
                    Effect::Declared { unit, .. } => Some(*unit),
                    _ => None,
                });
        }
        Ok(self.units[connection].unwrap())
    }

    /// The reference is updated before the disk is touched, so after an error it holds the state
    /// that the operation would have led to.
    pub fn step(&mut self) -> Result<(), StoreError> {
        let (connection, queue) = (self.rng.usize(..3), self.rng.usize(..EXPIRED));
        let consumer =
            self.rng.choice(self.reference.consumers.keys().copied().collect::<Vec<_>>());
        let (mut confirmed, mut drained) = (None, None);
        match (self.rng.u8(..100), consumer) {
            (0..3, _) if self.moves => self.change_stores(queue)?,
            (0..30, _) => confirmed = Some(self.put(connection, queue.max(1))?),
            (30..36, _) if self.reference.consumers.len() < 8 => self.open(connection, queue),
            (36..52, Some(consumer)) => drained = self.grant(consumer),
            (52..78, _) => self.answer()?,
            (78..88, _) => {
                let (unit, commit) = (self.unit(connection)?, self.rng.u8(..4) > 0);
                confirmed = Some(self.reference.discharge(connection, commit) || !commit);
                self.send(
                    connection,
                    Command::Discharge { link: COORDINATOR, tag: 0, unit, commit },
                );
                self.units[connection] = None;
            }
            (88..90, Some(consumer)) => {
                let owner = self.reference.consumers[&consumer].connection;
                self.reference.close(consumer);
                self.send(owner, Command::Close { link: LinkId(consumer), for_good: false });
            }
            (90..92, _) => {
                let lost = self.rng.bool();
                self.reference.disconnect(connection, lost);
                self.send(connection, Command::Disconnect { lost });
                self.connect(connection);
            }
            (92, _) if self.rng.u8(..3) == 0 => {
                self.reference.purge(queue);
                admin(&mut self.node, AdminRequest::QueuePurge { name: QUEUES[queue].0.into() })?;
            }
            (93..96, _) => {
                self.reference.now += TICK;
                self.node.now += TICK;
                self.node.step();
            }
            (96, _) if !self.atomic_only => self.restart()?,
            (97, _) if self.moves => self.compare_stores()?,
            (97.., _) => self.compare_queue(queue)?,
            _ => {}
        }
        self.compare_effects(confirmed, drained)
    }

    fn put(&mut self, connection: usize, queue: usize) -> Result<bool, StoreError> {
        let message = Numbered {
            number: self.id(),
            size: match self.rng.u8(..100) {
                0 => CHUNK_BYTES + self.rng.usize(..100),
                1..10 => self.rng.usize(8..10_000),
                _ => self.rng.usize(8..300),
            },
            priority: [4, 4, 4, 0, 9][self.rng.usize(..5)],
            durable: self.rng.u8(..4) > 0,
            time_to_live: (!self.atomic_only && self.rng.u8(..5) == 0)
                .then(|| TICK * self.rng.u64(1..5)),
            facts: Default::default(),
        };
        let unit = if self.rng.u8(..3) == 0 { Some(self.unit(connection)?) } else { None };
        message.puts(QUEUES[queue].0, unit).into_iter().for_each(|put| self.send(connection, put));
        Ok(self.reference.put(unit.map(|_| connection), queue, message))
    }

    fn open(&mut self, connection: usize, queue: usize) {
        let (id, presettled) = (self.id(), !self.atomic_only && self.rng.u8(..6) == 0);
        self.reference
            .consumers
            .insert(id, Consumer { connection, queue, presettled, ..Consumer::default() });
        let options = ConsumerOptions { presettled, ..ConsumerOptions::default() };
        self.send(connection, open_consumer(LinkId(id), QUEUES[queue].0, options));
    }

    /// Returns the consumer and its count after the drain, if it drains.
    fn grant(&mut self, consumer: u64) -> Option<(u64, u32)> {
        let (credit, drain) = (self.rng.u32(..4), self.rng.u8(..4) == 0);
        let limit = *self.counts.entry(consumer).or_default() + credit;
        self.reference.grant(consumer, credit);
        let owner = self.reference.consumers[&consumer].connection;
        self.send(owner, Command::Credit { link: LinkId(consumer), limit, drain });
        drain.then_some((consumer, limit))
    }

    fn answer(&mut self) -> Result<(), StoreError> {
        let consumers = self.reference.consumers.iter();
        let all: Vec<_> = consumers
            .flat_map(|(id, c)| c.unanswered.iter().map(|n| (*id, c.connection, *n)))
            .collect();
        let Some((consumer, connection, number)) = self.rng.choice(all) else { return Ok(()) };
        let outcome = match self.rng.u8(..12) {
            0..6 => Outcome::Accepted,
            6..9 => Outcome::Failed,
            9 => Outcome::Released,
            10 => Outcome::NotHere { failed: self.rng.bool() },
            _ => Outcome::Rejected("no".into()),
        };
        let unit = if self.rng.bool() { Some(self.unit(connection)?) } else { None };
        self.reference.answer(consumer, number, outcome.clone(), unit.is_some());
        let (link, delivery) = (LinkId(consumer), self.deliveries[&number]);
        self.send(connection, Command::Settle { link, delivery, outcome, unit, tag: None });
        Ok(())
    }

    fn restart(&mut self) -> Result<(), StoreError> {
        let crashed = self.rng.bool();
        if !crashed {
            let mut oldest_first = [0, 1, 2];
            oldest_first.sort_by_key(|connection| self.connections[*connection]);
            oldest_first
                .into_iter()
                .for_each(|oldest| self.reference.end(oldest, &Outcome::Abandoned, false));
            self.node.stop()?;
        }
        self.reference.restart(crashed);
        self.reference.now += TICK * self.rng.u64(..3);
        let (disk, loads) = (self.node.disk.after_power_cut(), self.node.loads);
        self.node = Node::start(disk, &self.node.setup, self.reference.now, self.rng.u64(..))?;
        self.node.loads = loads;
        (0..3).for_each(|connection| self.connect(connection));
        Ok(())
    }

    fn compare_effects(
        &mut self,
        confirmed: Option<bool>,
        drained: Option<(u64, u32)>,
    ) -> Result<(), StoreError> {
        let mut expected = self.reference.dispatch();
        drained.into_iter().for_each(|(consumer, _)| self.reference.grant(consumer, 0));
        let (mut actually_confirmed, mut actually_drained) = (None, None);
        self.node.settle()?;
        while let Some((to, effect)) = self.node.effects.pop_front() {
            match effect {
                Effect::Deliver { link, delivery } => {
                    let next = expected.iter().position(|(consumer, _)| *consumer == link.0);
                    let (_, message) = expected.remove(next.expect("an unexpected delivery"));
                    let number = read(&mut self.node, to, link, &delivery)?;
                    assert_eq!(
                        (number, delivery.size as usize),
                        (message.sent.number, message.sent.size)
                    );
                    assert_eq!(
                        (delivery.priority.get(), delivery.durable),
                        (message.sent.priority, message.sent.durable)
                    );
                    assert!(
                        message.allows_count(delivery.delivery_count),
                        "{message:?} as {}",
                        delivery.delivery_count
                    );
                    *self.counts.get_mut(&link.0).unwrap() += 1;
                    self.deliveries.insert(number, delivery.id);
                    if self.reference.consumers[&link.0].presettled && delivery.rest.is_some() {
                        self.node.send(to, accept(link, delivery.id, None));
                    }
                    self.node.settle()?;
                }
                Effect::Confirmed { refusal, .. } => {
                    assert_eq!(actually_confirmed.replace(refusal.is_none()), None)
                }
                Effect::Drained { link, count } => {
                    assert_eq!(actually_drained.replace((link.0, count)), None);
                    self.counts.insert(link.0, count);
                }
                Effect::Closed { refusal, .. } | Effect::Disconnected { refusal } => {
                    assert_eq!(refusal, None)
                }
                _ => {}
            }
        }
        assert!(expected.is_empty(), "not delivered: {expected:?}");
        assert_eq!((actually_confirmed, actually_drained), (confirmed, drained));
        Ok(())
    }

    pub fn compare_queue(&mut self, queue: usize) -> Result<(), StoreError> {
        let (name, messages) = (QUEUES[queue].0, &self.reference.queues[queue]);
        let mut expected: Vec<u64> =
            messages.iter().filter(|m| !m.held).map(|m| m.sent.number).collect();
        let mut found = browse(&mut self.node, name)?;
        if queue == EXPIRED {
            expected.sort_unstable();
            found.sort_unstable();
        }
        assert_eq!(found, expected, "{name}");
        let status = show(&mut self.node, name)?;
        let consumers = self.reference.consumers.values().filter(|c| c.queue == queue).count();
        let bytes = messages.iter().map(|message| message.sent.size).sum();
        assert_eq!(
            [
                status.depth,
                status.held,
                status.bytes,
                status.uncommitted_puts,
                status.input_handles
            ]
            .map(|n| n as usize),
            [
                messages.len(),
                messages.len() - found.len(),
                bytes,
                self.reference.uncommitted(queue),
                consumers
            ],
        );
        assert_eq!(status.removed.expired, self.reference.expired[queue]);
        Ok(())
    }
}
