//! Channels and routes, with links cut and power lost at any moment.

use std::collections::BTreeSet;

use baton_engine::{
    Command, ConnectionId, ConsumerOptions, Effect, LinkId, SubscriptionName, UnitId,
};
use baton_model::ReasonCode;
use baton_model::admin::AdminRequest;
use baton_model::gateway::{Family, GatewayState, Resolution};
use baton_model::limits::CHUNK_BYTES;
use baton_model::wire::DEAD_LETTER_QUEUE;
use baton_sim::{Node, seeds};

use crate::client::*;
use crate::wires::{NAMES, World};

const MESSAGES: u64 = 120;
const INPUT: LinkId = LinkId(FREE_LINK);
const A: usize = 0;
const B: usize = 1;
const C: usize = 2;
const D: usize = 3;

/// Every third has another priority, and every tenth is not persistent.
fn message(number: u64, is_long: bool) -> Numbered {
    let size = if is_long { 2 * CHUNK_BYTES + 9 } else { 40 };
    let priority = if number.is_multiple_of(3) { 7 } else { 4 };
    Numbered { priority, durable: number % 10 != 5, ..Numbered::durable(number, size) }
}

/// Moves what it gets to the queue DONE on its own site, a unit of work for each.
struct Mover {
    site: usize,
    from: baton_engine::Node,
    id: ConnectionId,
    unit: Option<UnitId>,
    taken: u32,
    /// It sometimes stays away for long enough that a routed queue gives its messages back.
    wanders: bool,
    away_until: Option<u64>,
}

impl Mover {
    fn new(site: usize, from: baton_engine::Node) -> Self {
        Self {
            site,
            from,
            id: ConnectionId(0),
            unit: None,
            taken: 0,
            wanders: false,
            away_until: None,
        }
    }

    fn connect(&mut self, world: &mut World) {
        (self.id, self.taken, self.away_until) = (ConnectionId(self.id.0 + 10), 0, None);
        let durable =
            SubscriptionName { name: "S".into(), global: true, durable: true, shared: true };
        let options = ConsumerOptions { subscription: Some(durable), ..ConsumerOptions::default() };
        let node = &mut world.nodes[self.site];
        connect(node, self.id);
        node.send(self.id, Command::OpenConsumer { link: INPUT, node: self.from.clone(), options });
        node.send(self.id, Command::Credit { link: INPUT, limit: 6, drain: false });
    }

    fn act(&mut self, world: &mut World) {
        let now = world.nodes[self.site].now;
        if self.away_until.is_some_and(|until| until <= now) {
            self.connect(world);
        } else if self.wanders && self.away_until.is_none() && world.rng.u16(..3000) == 0 {
            world.nodes[self.site].send(self.id, Command::Disconnect { lost: true });
            self.away_until = Some(now + 11_000);
        }
        let told: Vec<_> =
            world.told.extract_if(.., |it| (it.0, it.1) == (self.site, self.id)).collect();
        let node = &mut world.nodes[self.site];
        let is_there = self.away_until.is_none();
        for (.., effect) in told.into_iter().filter(|_| is_there) {
            match effect {
                Effect::Deliver { delivery, .. } => self.pass_on(node, &delivery),
                Effect::Closed { refusal, .. } | Effect::Confirmed { refusal, .. } => {
                    assert_eq!(refusal, None)
                }
                _ => {}
            }
        }
    }

    fn pass_on(&mut self, node: &mut Node, delivery: &baton_engine::Delivery) {
        // A declaration waits behind the last commit's answer, so each has a link of its own.
        let link = LinkId(FREE_LINK + 1 + u64::from(self.taken));
        node.send(
            self.id,
            Command::OpenProducer { link, target: baton_engine::Target::Coordinator },
        );
        node.send(self.id, Command::Declare { link, tag: 0 });
        self.unit = node.effects.iter().rev().find_map(|(_, effect)| match effect {
            Effect::Declared { link: on, unit, .. } if *on == link => Some(*unit),
            _ => None,
        });
        self.taken += 1;
        let commands = [
            accept(INPUT, delivery.id, self.unit),
            message(number_of(&delivery.head), false).puts("DONE", self.unit).remove(0),
            Command::Discharge { link, tag: 1, unit: self.unit.unwrap(), commit: true },
            Command::Written { link: INPUT, weight: delivery.weight() },
            Command::Credit { link: INPUT, limit: self.taken + 6, drain: false },
        ];
        commands.into_iter().for_each(|command| node.send(self.id, command));
    }
}

/// Puts on site A through faults. Returns the persistent messages that were confirmed.
fn put_through_faults(world: &mut World, to: &str, movers: &mut [Mover]) -> BTreeSet<u64> {
    let (mut producer, mut confirmed, mut next) = (ConnectionId(1), BTreeSet::new(), 1);
    let sites = world.nodes.len();
    connect(&mut world.nodes[A], producer);
    let mut crashes = 0;
    while next <= MESSAGES || crashes == 0 {
        match world.rng.u16(..4000) {
            0..2 => {
                let site = world.rng.usize(..sites);
                world.cut_power(site);
                crashes += 1;
                if site == A {
                    producer.0 += 10;
                    connect(&mut world.nodes[A], producer);
                }
                movers.iter_mut().filter(|it| it.site == site).for_each(|it| it.connect(world));
            }
            2..7 => {
                let (one, other) = (world.rng.usize(..sites), world.rng.usize(..sites));
                world.cut(one, other);
            }
            7..11 => world.cuts.clear(),
            11..70 if next <= MESSAGES => {
                let puts = message(next, world.rng.u8(..40) == 0).puts(to, None);
                puts.into_iter().for_each(|put| world.nodes[A].send(producer, put));
                next += 1;
            }
            _ => world.step(),
        }
        movers.iter_mut().for_each(|mover| mover.act(world));
        for (.., effect) in world.told.extract_if(.., |it| (it.0, it.1) == (A, producer)) {
            if let Effect::Confirmed { tag: Some(number), refusal, .. } = effect {
                assert_eq!(refusal, None);
                confirmed.extend(Some(u64::from(number)).filter(|it| message(*it, false).durable));
            }
        }
    }
    world.cuts.clear();
    confirmed
}

/// Runs until the queues at the ends have all there is.
fn finish(world: &mut World, movers: &mut [Mover], ends: &[(usize, &str)]) {
    movers.iter_mut().for_each(|mover| mover.wanders = false);
    world.run_until("every other queue is empty", |world| {
        for _ in 0..500 {
            world.step();
            movers.iter_mut().for_each(|mover| mover.act(world));
        }
        (0..world.nodes.len()).all(|site| {
            let list = AdminRequest::QueueList { pattern: Some("$*".into()) };
            let lists = [list, AdminRequest::QueueList { pattern: None }];
            lists.into_iter().all(|list| match world.ask(site, list).unwrap() {
                baton_model::admin::AdminReply::Queues(queues) => {
                    queues.iter().all(|it| it.depth == 0 || ends.contains(&(site, &it.name)))
                }
                other => panic!("{other:?}"),
            })
        })
    });
}

fn check(mut arrived: Vec<u64>, confirmed: &BTreeSet<u64>, keeps_order: bool) {
    if keeps_order {
        let rank = |number: &u64| (std::cmp::Reverse(message(*number, false).priority), *number);
        assert!(arrived.is_sorted_by_key(rank), "out of order: {arrived:?}");
    }
    arrived.sort_unstable();
    assert!(arrived.windows(2).all(|pair| pair[0] != pair[1]), "repeated: {arrived:?}");
    let lost: Vec<_> = confirmed.iter().filter(|number| !arrived.contains(number)).collect();
    assert!(lost.is_empty() && confirmed.len() > 30, "lost {lost:?} of {}", confirmed.len());
}

fn channel(world: &mut World, from: usize, to: usize) {
    let (name, far) = (format!("{}.{}", NAMES[from], NAMES[to]), NAMES[to]);
    let window = [1, 3, 50][world.rng.usize(..3)];
    world.define(from, "queue", far, "usage=xmit");
    world.define(to, "channel", &name, "type=receiver");
    world.define(
        from,
        "channel",
        &name,
        &format!("type=sender xmit_queue={far} url={far} window={window}"),
    );
}

fn routes(world: &mut World, pairs: &[(usize, usize)]) {
    for &(one, other) in pairs {
        let window = [2, 50][world.rng.usize(..2)];
        let back =
            if world.rng.u8(..3) == 0 { format!("url={}", NAMES[one]) } else { String::new() };
        world.define(one, "route", NAMES[other], &format!("url={} window={window}", NAMES[other]));
        world.define(other, "route", NAMES[one], &back);
    }
    // Long enough for every advert to be heard and stored.
    world.run(4000);
    world.nodes.iter_mut().for_each(|node| node.settle().unwrap());
}

/// A chain, a triangle with a tail, and a ring.
const SHAPES: [&[(usize, usize)]; 3] = [
    &[(A, B), (B, C), (C, D)],
    &[(A, B), (B, C), (C, A), (C, D)],
    &[(A, B), (B, D), (D, C), (C, A)],
];

#[test]
fn two_channels_in_a_row_carry_each_message_once_and_in_order() {
    for seed in seeds(12) {
        let mut world = World::new(3, seed);
        channel(&mut world, A, B);
        channel(&mut world, B, C);
        world.define(A, "queue", "OUT", "type=remote remote_name=IN remote_manager=C xmit_queue=B");
        world.define(C, "queue", "IN", "");
        if seed % 2 == 1 {
            for (site, queue) in [(B, "C"), (C, "IN")] {
                create_store(&mut world.nodes[site], "other", &[]).unwrap();
                move_to_store(&mut world.nodes[site], queue, "other").unwrap();
            }
        }
        let confirmed = put_through_faults(&mut world, "OUT", &mut []);
        finish(&mut world, &mut [], &[(C, "IN")]);
        world.run_until("the ends agree", |world| {
            let [sender, receiver] = [B, C].map(|site| world.status(site, Family::Channel, "B.C"));
            (sender.sequence, sender.in_doubt) == (receiver.sequence, Some(0))
        });
        check(browse(&mut world.nodes[C], "IN").unwrap(), &confirmed, true);
    }
}

#[test]
fn a_global_topic_reaches_each_durable_subscription_once_and_in_order() {
    for seed in seeds(12) {
        let mut world = World::new(4, seed);
        (0..4).for_each(|site| world.define(site, "topic", "T", "global=true"));
        let mut movers = [C, D].map(|site| Mover::new(site, baton_engine::Node::Topic("T".into())));
        movers.iter_mut().for_each(|mover| mover.connect(&mut world));
        routes(&mut world, SHAPES[seed as usize % 3]);
        let confirmed = put_through_faults(&mut world, "T", &mut movers);
        finish(&mut world, &mut movers, &[(C, "DONE"), (D, "DONE")]);
        for site in [C, D] {
            check(browse(&mut world.nodes[site], "DONE").unwrap(), &confirmed, true);
        }
    }
}

#[test]
fn a_routed_queue_is_put_to_and_got_from_once() {
    for seed in seeds(12) {
        let mut world = World::new(4, seed);
        routes(&mut world, SHAPES[seed as usize % 3]);
        world.define(D, "queue", "Q", "global=true");
        [A, B].into_iter().for_each(|site| world.define(site, "queue", "Q@D", ""));
        let wanders = seed % 2 == 1;
        let mut movers =
            [Mover { wanders, ..Mover::new(B, baton_engine::Node::Queue("Q".into())) }];
        movers[0].connect(&mut world);
        let confirmed = put_through_faults(&mut world, "Q", &mut movers);
        finish(&mut world, &mut movers, &[(B, "DONE")]);
        check(browse(&mut world.nodes[B], "DONE").unwrap(), &confirmed, !wanders);
    }
}

#[test]
fn a_cycle_is_a_spare_path_that_carries_nothing_until_it_is_needed() {
    let mut world = World::new(3, 1);
    routes(&mut world, &[(A, B), (B, C), (C, A)]);
    world.define(C, "queue", "Q", "global=true");
    world.define(A, "queue", "Q@C", "");
    for (number, carried) in [(1, [0, 0, 1, 0]), (2, [0, 1, 2, 0])] {
        put(&mut world.nodes[A], "Q", &Numbered::durable(number, 40)).unwrap();
        finish(&mut world, &mut [], &[(C, "Q")]);
        assert_eq!(world.carried, carried);
        world.cut(A, C);
    }
    assert_eq!(browse(&mut world.nodes[C], "Q").unwrap(), [1, 2]);
}

/// A channel that has carried message 1, and has 2 and 3 in doubt and 4 unsent through a crash.
fn in_doubt() -> World {
    let mut world = World::new(2, 1);
    world.define(A, "queue", "B", "usage=xmit");
    world.define(A, "queue", "OUT", "type=remote remote_name=IN remote_manager=B");
    world.define(B, "channel", "A.B", "type=receiver");
    world.define(A, "channel", "A.B", "type=sender xmit_queue=B url=B window=2");
    put(&mut world.nodes[A], "OUT", &Numbered::durable(1, 40)).unwrap();
    finish(&mut world, &mut [], &[(B, "IN")]);
    (2..5).for_each(|number| {
        put(&mut world.nodes[A], "OUT", &Numbered::durable(number, 40)).unwrap()
    });
    world.cut_power(A);
    assert_eq!(world.status(A, Family::Channel, "A.B").in_doubt, Some(2));
    world
}

fn stops_with(world: &mut World, code: ReasonCode) {
    world.run_until("it stops", |it| {
        it.status(A, Family::Channel, "A.B").state == GatewayState::Stopped
    });
    world.cut_power(A);
    assert_eq!(world.status(A, Family::Channel, "A.B").problem.unwrap().code, code);
}

fn reset_and_start(world: &mut World) {
    world.ask(A, AdminRequest::ChannelReset { name: "A.B".into(), sequence: None }).unwrap();
    world
        .ask(A, AdminRequest::GatewayStart { family: Family::Channel, name: "A.B".into() })
        .unwrap();
    finish(world, &mut [], &[(B, "IN")]);
}

#[test]
fn doubt_about_a_receiver_that_has_gone_is_for_an_operator_to_resolve() {
    for (action, expected) in [(Resolution::Commit, &[4][..]), (Resolution::Backout, &[2, 3, 4])] {
        let mut world = in_doubt();
        world.wipe(B);
        world.define(B, "channel", "A.B", "type=receiver");
        stops_with(&mut world, ReasonCode::CHANNEL_IN_DOUBT);
        let reset = AdminRequest::ChannelReset { name: "A.B".into(), sequence: None };
        assert_eq!(world.ask(A, reset).unwrap_err().code, ReasonCode::CHANNEL_IN_DOUBT);
        world.ask(A, AdminRequest::ChannelResolve { name: "A.B".into(), action }).unwrap();
        assert_eq!(browse(&mut world.nodes[A], "B").unwrap(), expected);
        reset_and_start(&mut world);
        assert_eq!(browse(&mut world.nodes[B], "IN").unwrap(), expected);
    }
}

#[test]
fn a_receiver_that_has_lost_confirmed_messages_stops_its_sender() {
    let mut world = in_doubt();
    let Node { disk, setup, now, .. } = &world.nodes[B];
    let earlier = Node::start(disk.after_power_cut(), setup, *now, 0).unwrap();
    finish(&mut world, &mut [], &[(B, "IN")]);
    world.replace(B, earlier);
    stops_with(&mut world, ReasonCode::SEQUENCE_MISMATCH);
    put(&mut world.nodes[A], "OUT", &Numbered::durable(5, 40)).unwrap();
    reset_and_start(&mut world);
    assert_eq!(browse(&mut world.nodes[B], "IN").unwrap(), [1, 5]);
}

#[test]
fn what_a_queue_will_not_take_is_dead_lettered_once_through_faults() {
    for seed in seeds(4) {
        let mut world = World::new(2, seed);
        channel(&mut world, A, B);
        world.define(A, "queue", "OUT", "type=remote remote_name=IN remote_manager=B");
        world.define(B, "queue", "IN", "max_depth=50 max_bytes=400KiB");
        let confirmed = put_through_faults(&mut world, "OUT", &mut []);
        finish(&mut world, &mut [], &[(B, "IN"), (B, DEAD_LETTER_QUEUE)]);
        let ends =
            ["IN", DEAD_LETTER_QUEUE].map(|queue| browse(&mut world.nodes[B], queue).unwrap());
        assert!(ends.iter().all(|end| !end.is_empty()));
        check(ends.concat(), &confirmed, false);
    }
}
