//! The steps of a test that stages one fault.

use std::sync::Arc;
use std::time::Duration;

use baton_engine::{Facts, Sequence};
use baton_model::replica::NodeNumber;
use baton_sim::group::{Machine, now, sleep, within};
use baton_sim::{Crash, Setup, seeds};

use crate::client::Client;
use crate::group::{Group, ms, run};
use crate::message::{Message, beginnings};

pub const IN: &str = "IN";
pub const OUT: &str = "OUT";
const LONGEST: Duration = Duration::from_secs(600);

/// Plays a scene, for a few seeds, on a whole group of three in which node 1 is active.
pub fn play(scene: impl AsyncFn(&Arc<Group>)) {
    play_with(3, |_| {}, scene);
}

pub fn play_with(size: NodeNumber, prepare: impl Fn(&Machine), scene: impl AsyncFn(&Arc<Group>)) {
    play_on(&Setup::cramped(), size, prepare, scene);
}

pub fn play_on(
    setup: &Setup,
    size: NodeNumber,
    prepare: impl Fn(&Machine),
    scene: impl AsyncFn(&Arc<Group>),
) {
    for seed in seeds(3).take(3) {
        run(seed, async {
            let group = Group::new(seed, size, setup.clone());
            group.machines.values().for_each(|machine| prepare(machine));
            group.start();
            group.activate(1).await;
            tokio::select! {
                biased;
                () = scene(&group) => {}
                () = sleep(LONGEST) => panic!("no progress with seed {seed}\n{}", group.describe()),
            }
        });
    }
}

impl std::ops::Index<NodeNumber> for Group {
    type Output = Arc<Machine>;

    fn index(&self, node: NodeNumber) -> &Arc<Machine> {
        &self.machines[&node]
    }
}

impl Group {
    pub async fn settle(&self) {
        // Reports from before the last step must not count.
        sleep(ms(300)).await;
        self.until("the group is whole", || self.is_whole()).await;
    }

    pub async fn activate(&self, node: NodeNumber) {
        loop {
            self.settle().await;
            match self.active() {
                Some((machine, _)) if machine.node == node => return,
                active => active.unwrap().0.transfer(vec![node]).await,
            };
            sleep(ms(500)).await;
        }
    }

    /// Puts a message exactly once, through any failover.
    pub async fn put(self: &Arc<Self>, queue: &str, size: u32) -> Message {
        let message = self.message(size);
        let sequence = Some(Sequence { session: message.id.into(), number: 1 });
        let facts = Facts { sequence, ..Facts::default() };
        while Client::connect(self).await.put(queue, message, &facts).await != Ok(Ok(())) {
            sleep(ms(50)).await;
        }
        message
    }

    pub async fn fill(self: &Arc<Self>, count: usize, size: u32) -> Vec<Message> {
        let mut messages = Vec::new();
        for _ in 0..count {
            messages.push(self.put(IN, size).await);
        }
        messages
    }

    /// Sends a put to one node, and says whether that confirmed it.
    pub async fn offer(self: &Arc<Self>, node: NodeNumber, message: Message) -> bool {
        let mut client = Client::connect_to(self, node).expect("it has an engine");
        client.put(IN, message, &Facts::default()).await == Ok(Ok(()))
    }

    pub async fn browse(self: &Arc<Self>, queue: &str) -> Vec<Message> {
        loop {
            match Client::connect(self).await.browse(queue).await {
                Ok(messages) => return messages,
                Err(_) => sleep(ms(50)).await,
            }
        }
    }

    /// Makes each of the first members active in turn, so that its own copy is read.
    pub async fn assert_all_hold(self: &Arc<Self>, expected: &[Message]) {
        for node in 1..=self.size {
            // Reading may be what finds damage, which ends its tenure.
            loop {
                self.activate(node).await;
                let Some(mut client) = Client::connect_to(self, node) else { continue };
                if let Ok(found) = client.browse(IN).await {
                    break assert_eq!(found, expected, "on node {node}");
                }
            }
        }
    }

    pub async fn assert_nobody_serves(self: &Arc<Self>) {
        let client = within(ms(10_000), Client::connect(self)).await;
        assert!(client.is_none(), "a node serves:\n{}", self.describe());
    }

    /// How long a put takes, from now.
    pub async fn time_put(self: &Arc<Self>) -> Duration {
        let began = now();
        self.put(IN, 100).await;
        now() - began
    }

    pub fn isolate(&self, node: NodeNumber) {
        let routes = self.machines.keys().flat_map(|other| [(node, *other), (*other, node)]);
        self.network.change(|weather| weather.cut.extend(routes));
    }

    pub fn reconnect(&self) {
        self.network.change(|weather| weather.cut.clear());
    }

    /// Cuts a node's power, and spoils every file with that message, given where in it that begins.
    pub fn spoil(&self, node: NodeNumber, message: Message, spoil: impl Fn(&mut Vec<u8>, usize)) {
        self[node].crash(Crash::PowerCut);
        let (disk, mut places) = (self[node].disk(), Vec::new());
        for (name, bytes) in disk.contents() {
            let found = beginnings(&bytes).filter(|(_, id)| *id == message.id);
            places.extend(found.map(|(at, _)| (name.clone(), at)).last());
        }
        assert!(!places.is_empty(), "node {node} lacks {message:?}");
        places.iter().for_each(|(name, at)| disk.damage(name, |bytes| spoil(bytes, *at)));
    }

    pub fn trouble(&self, node: NodeNumber) -> String {
        self[node].replica().and_then(|it| it.status().trouble).unwrap_or_default()
    }
}

#[allow(clippy::ptr_arg, reason = "it is given where `Vec::truncate` is")]
pub fn flip(bytes: &mut Vec<u8>, at: usize) {
    bytes[at + 20] ^= 1;
}
