//! Random faults under the whole workload. Then all is healed, and the group must serve again.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::catch_unwind;
use std::sync::Arc;

use baton_engine::{Command, ConnectionId, ConsumerOptions, Effect, LinkId};
use baton_sim::group::{now, sleep, spawn, within};
use baton_sim::{Crash, Node, Setup, SimDisk, seeds};
use baton_store::StoreError;
use fastrand::Rng;
use tokio::sync::Semaphore;

use crate::client::Client;
use crate::group::{Group, ms, run};
use crate::history::{GUARDED, History, Queues, STRICT};
use crate::message::Message;
use crate::nemesis::{FAULTS, Fault, Nemesis};
use crate::workload::{self, QUEUES};

const QUICK_SEEDS: u64 = 24;

#[derive(PartialEq)]
struct Outcome {
    history: History,
    struck: BTreeSet<Fault>,
    took: std::time::Duration,
    disks: Vec<BTreeMap<String, Arc<Vec<u8>>>>,
}

fn new_group(seed: u64) -> Arc<Group> {
    let mut rng = Rng::with_seed(!seed);
    let mut setup = Setup::cramped();
    setup.store.segment_bytes *= rng.u64(1..4);
    setup.store.checkpoint_bytes = setup.store.segment_bytes * rng.u64(1..4);
    let group = Group::new(seed, if seed % 3 == 2 { 5 } else { 3 }, setup);
    let log_bytes = rng.choice([24 << 10, 96 << 10, 1 << 30]).unwrap();
    let cache_bytes = rng.choice([0, 4 << 10, 8 << 20]).unwrap();
    for machine in group.machines.values() {
        let mut settings = machine.settings.lock();
        (settings.log_bytes, settings.cache_bytes) = (log_bytes, cache_bytes);
    }
    group
}

/// What a node's own copy holds, as a lone queue manager would read it.
pub fn read_copy(disk: SimDisk, setup: &Setup) -> Result<Queues, StoreError> {
    let engine = baton_engine::Config { replicated: true, ..setup.engine.clone() };
    let mut node = Node::start(disk, &Setup { engine, ..setup.clone() }, 1_800_000_000_000, 0)?;
    let (id, mut queues) = (ConnectionId(0), Queues::new());
    node.send(id, Command::Connect { peer: Box::default(), sole: false, instance: None });
    for (link, name) in (0..).map(LinkId).zip(QUEUES) {
        let options = ConsumerOptions { browse: true, ..Default::default() };
        let queue = baton_engine::Node::Queue(name.into());
        node.send(id, Command::OpenConsumer { link, node: queue, options });
        node.send(id, Command::Credit { link, limit: 1 << 30, drain: false });
        let messages = queues.entry(name).or_default();
        while let Some((_, effect)) = node.settle().map(|()| node.effects.pop_front())? {
            if let Effect::Deliver { delivery, .. } = effect {
                messages.push(Message::read(&delivery.head, delivery.priority.get()));
                node.send(id, Command::Written { link, weight: delivery.weight() });
            }
        }
    }
    Ok(queues)
}

async fn browse_all(group: Arc<Group>) -> Queues {
    let mut queues = Queues::new();
    for name in QUEUES {
        while !queues.contains_key(name) {
            queues.extend(Client::connect(&group).await.browse(name).await.map(|it| (name, it)));
        }
    }
    queues
}

async fn simulate(seed: u64) -> Outcome {
    let (group, stop) = (new_group(seed), Arc::new(Semaphore::new(0)));
    let mut nemesis = Nemesis::new(group.clone());
    group.start();
    let clients = spawn(workload::run(group.clone(), stop.clone()));
    if !seed.is_multiple_of(4) {
        group.until("the group forms", || !group.history.lock().fed.is_empty()).await;
    }
    nemesis.rage(ms(6000)).await;
    nemesis.heal();

    let commits = || [GUARDED, STRICT].map(|queue| group.history.lock().commits_from(queue));
    let before = commits();
    let has_recovered = || {
        nemesis.operate();
        commits().iter().zip(before).all(|(after, before)| *after > before)
            && !nemesis.has_errands()
            && group.is_whole()
    };
    group.until("all work goes on, in a whole group", has_recovered).await;
    stop.close();
    let audit = within(ms(30_000), async {
        clients.await;
        // A connection whose commit is still on its way holds messages, which a browser misses.
        sleep(ms(1000)).await;
        browse_all(group.clone()).await
    });
    let found = audit.await.expect("no progress: a client never learnt an outcome");
    group.history.lock().check(&found);

    group
        .until("every member has caught up", || {
            nemesis.operate();
            group.is_whole()
        })
        .await;
    for member in group.status().unwrap().members {
        let disk = group.machines[&member.node].disk().after(Crash::PowerCut);
        match read_copy(disk, &group.setup) {
            Ok(copy) => assert_eq!(copy, found, "copies agree: not node {}'s", member.node),
            Err(error) => assert!(nemesis.has_damaged(member.node), "copies agree: {error}"),
        }
    }
    let (history, took) = (group.history.lock().clone(), now());
    let disks = group.machines.values().map(|machine| machine.disk().contents()).collect();
    Outcome { history, struck: nemesis.struck, took, disks }
}

#[test]
fn the_promises_hold_through_random_faults() {
    let (mut failed, mut struck, mut answers) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    let (mut count, mut commits) = (0, 0);
    for seed in seeds(QUICK_SEEDS) {
        count += 1;
        let Ok(outcome) = catch_unwind(|| run(seed, simulate(seed))) else {
            failed.push(seed);
            continue;
        };
        let units = outcome.history.units.values();
        commits += units.clone().filter(|it| it.committed).count();
        answers.extend(units.filter(|it| it.was_in_doubt).map(|it| it.committed));
        struck.extend(outcome.struck);
    }
    println!("{count} seeds, {commits} commits");
    assert_eq!(failed, [0; 0], "these seeds failed");
    if count >= QUICK_SEEDS {
        assert_eq!(Vec::from_iter(struck), FAULTS, "some fault never struck");
        assert_eq!(answers.len(), 2, "commits in doubt must have gone both ways");
    }
}

#[test]
fn a_seed_gives_the_same_history_twice() {
    let outcomes = [0, 1, 2].map(|seed| [(); 2].map(|()| run(seed, simulate(seed))));
    assert!(outcomes.iter().all(|[first, second]| first == second));
    assert!(outcomes[0][0].history != outcomes[1][0].history);
}
