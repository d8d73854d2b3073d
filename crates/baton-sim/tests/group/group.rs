//! A group's machines, and what an observer outside them knows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use baton_model::replica::{Duty, GroupStatus, MemberState, NodeNumber};
use baton_replica::Replica;
use baton_sim::Setup;
use baton_sim::group::{Machine, Network, Site, address, current_node, now, simulate, sleep};
use fastrand::Rng;
use parking_lot::Mutex;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;

use crate::history::History;
use crate::message::{Id, Message, USUAL, beginnings};

/// The machine at another site.
pub const FAR: NodeNumber = 9;
/// How long anything may take once nothing is wrong.
const DEADLINE: Duration = Duration::from_secs(30);

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Runs a simulation, with the nodes' log if `BATON_LOG` asks for one.
pub fn run<T>(seed: u64, main: impl Future<Output = T>) -> T {
    let _log = std::env::var("BATON_LOG").ok().map(|filter| {
        let stamp: fn(&mut Writer<'_>) -> _ = |out| {
            let node = current_node().map_or("-".to_owned(), |node| node.to_string());
            write!(out, "{:9.4} {node}", now().as_secs_f64())
        };
        let lines = tracing_subscriber::fmt::layer().with_timer(stamp).with_test_writer();
        let filter: Targets = filter.parse().expect("BATON_LOG is a filter such as info");
        tracing::subscriber::set_default(tracing_subscriber::registry().with(lines).with(filter))
    });
    simulate(seed, main)
}

pub struct Group {
    /// The first members are numbered from 1 to this. The next is a spare.
    pub size: NodeNumber,
    pub machines: BTreeMap<NodeNumber, Arc<Machine>>,
    pub network: Arc<Network>,
    pub setup: Setup,
    pub history: Mutex<History>,
    /// Whose disks count as the voters', and how many of them make a majority.
    pub quorum: Mutex<(BTreeSet<NodeNumber>, usize)>,
    /// The disks that each message has durably reached.
    copies: Arc<Mutex<BTreeMap<Id, BTreeSet<NodeNumber>>>>,
    rng: Mutex<Rng>,
    last_id: Mutex<Id>,
}

impl Group {
    /// No machine is running yet.
    pub fn new(seed: u64, size: NodeNumber, setup: Setup) -> Arc<Self> {
        let mut rng = Rng::with_seed(seed);
        let site = Site::new(setup.clone(), rng.fork());
        let copies = Arc::new(Mutex::new(BTreeMap::<_, BTreeSet<_>>::new()));
        let machines = (1..=size + 1).chain([FAR]).map(|node| {
            let copies = copies.clone();
            let witness = Arc::new(move |bytes: &[u8]| {
                for (_, id) in beginnings(bytes) {
                    copies.lock().entry(id).or_default().insert(node);
                }
            });
            (node, Machine::new(site.clone(), node, 1..=size, (rng.fork(), witness)))
        });
        Arc::new(Self {
            size,
            machines: machines.collect(),
            network: site.network.clone(),
            setup,
            history: Mutex::default(),
            quorum: Mutex::new(((1..=size + 1).collect(), usize::from(size / 2 + 1))),
            copies,
            rng: Mutex::new(rng),
            last_id: Mutex::default(),
        })
    }

    pub fn start(&self) {
        (1..=self.size).for_each(|node| self.machines[&node].start());
    }

    pub fn rng(&self) -> Rng {
        self.rng.lock().fork()
    }

    /// One that was never made before.
    pub fn message(&self, size: u32) -> Message {
        *self.last_id.lock() += 1;
        Message { id: *self.last_id.lock(), size, priority: USUAL }
    }

    /// Called as a client is told that a message is safe.
    pub fn check_synced(&self, id: Id) {
        let (voters, majority) = &*self.quorum.lock();
        let copies = self.copies.lock().get(&id).cloned().unwrap_or_default();
        assert!(
            // No witness can tell a message on an encrypted disk.
            self.setup.keys.is_some() || copies.intersection(voters).count() >= *majority,
            "promise 1: message {id} was confirmed when only nodes {copies:?} had synced it"
        );
    }

    /// The running node with an engine, of the highest term.
    pub fn active(&self) -> Option<(&Arc<Machine>, Replica)> {
        let serving = self.machines.values().filter(|machine| machine.is_active());
        let serving = serving.filter_map(|machine| Some((machine, machine.replica()?)));
        serving.max_by_key(|(_, replica)| replica.status().term)
    }

    pub fn status(&self) -> Option<GroupStatus> {
        self.active().map(|(_, replica)| replica.status())
    }

    /// As the active node sees it.
    pub fn state_of(&self, node: NodeNumber) -> Option<MemberState> {
        self.status()?.members.iter().find(|it| it.node == node).map(|it| it.state)
    }

    /// Every member is in touch, has its vote, and lacks nothing.
    pub fn is_whole(&self) -> bool {
        self.status().is_some_and(|status| {
            status.members.iter().all(|member| {
                let own = self.machines[&member.node].replica().map(|it| it.status());
                matches!(member.state, MemberState::Active | MemberState::Standby)
                    && member.lag.is_some_and(|lag| lag.messages == 0 && lag.ms < 500)
                    && own.is_some_and(|it| {
                        let is_advice = |trouble: String| trouble.contains("--replicas");
                        it.active == status.active && it.trouble.is_none_or(is_advice)
                    })
            })
        })
    }

    /// Asks the active node once, and says whether it agreed.
    pub async fn add(&self, node: NodeNumber, duty: Duty) -> bool {
        let Some((_, replica)) = self.active() else { return false };
        replica.add(node, address(node), duty).await.is_ok()
    }

    pub async fn until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        let deadline = now() + DEADLINE;
        while !condition() {
            assert!(
                now() < deadline,
                "no progress: waited in vain until {what}\n{}",
                self.describe()
            );
            sleep(ms(50)).await;
        }
    }

    pub fn describe(&self) -> String {
        let line = |machine: &Arc<Machine>| {
            let status = machine.replica()?.status();
            let members = status.members.iter().map(|it| (it.node, it.duty, it.state, it.lag));
            let GroupStatus { node, active, term, trouble, .. } = &status;
            Some(format!(
                "{node}: term {term}, {active:?}, {trouble:?}, {:?}\n",
                Vec::from_iter(members)
            ))
        };
        self.machines.values().filter_map(line).collect()
    }
}
