//! What only a test that holds the clock and the disk can show of triggering.

use baton_engine::{
    Command, Config, ConnectionId, Effect, Engine, LinkId, Node, Put, StoreId, Target,
};
use baton_model::attribute::StoreSpec;
use baton_model::load::Recovered;
use baton_model::{Priority, Timestamp};
use bytes::Bytes;
use serde_json::{Value, json};

const CLIENT: ConnectionId = ConnectionId(1);
const ADMIN: LinkId = LinkId(1);
const PRODUCER: LinkId = LinkId(2);
const MONITOR: LinkId = LinkId(3);

struct Scene {
    engine: Engine,
    now: Timestamp,
    records: u64,
    triggers: usize,
}

impl Scene {
    fn new(trigger_type: &str) -> Self {
        let journal = Recovered::default();
        let specs = StoreSpec::all(&journal, 0).unwrap().into_iter();
        let named = Vec::from_iter(specs.map(|spec| (spec, Recovered::default())));
        let engine = Engine::new(Config::default(), &journal, &named, 1000).unwrap();
        let mut scene = Self { engine, now: 1000, records: 0, triggers: 0 };
        scene.send(Command::Connect { peer: Box::default(), sole: false, instance: None });
        scene.send(Command::OpenProducer { link: ADMIN, target: Target::Admin });
        let process = json!({ "kind": "process", "name": "P", "attributes": {} });
        scene.ask(json!({ "command": "entry_put", "entry": process }));
        scene.ask(json!({ "command": "queue_create", "name": "INIT" }));
        let attributes = json!({
            "trigger": "true", "trigger_type": trigger_type, "initiation_queue": "INIT", "process": "P"
        });
        scene.ask(json!({ "command": "queue_create", "name": "Q", "attributes": attributes }));
        let target = Target::Node(Node::Queue("Q".into()));
        scene.send(Command::OpenProducer { link: PRODUCER, target });
        scene.open_monitor();
        scene.sync();
        scene
    }

    fn open_monitor(&mut self) {
        let (node, options) = (Node::Queue("INIT".into()), Default::default());
        self.send(Command::OpenConsumer { link: MONITOR, node, options });
        self.send(Command::Credit { link: MONITOR, limit: 100, drain: false });
    }

    fn ask(&mut self, request: Value) {
        let request = serde_json::from_value(request).unwrap();
        self.send(Command::Admin { link: ADMIN, tag: 0, request });
    }

    fn send(&mut self, command: Command) {
        self.engine.handle(CLIENT, command, self.now);
        self.step();
    }

    fn step(&mut self) {
        let output = self.engine.step(self.now);
        self.records += output.stores[StoreId::JOURNAL.index()].records.drain(..).len() as u64;
        let effects = output.effects.drain(..);
        self.triggers += effects.filter(|(_, it)| matches!(it, Effect::Deliver { .. })).count();
    }

    /// Says how many trigger messages the monitor has had.
    fn sync(&mut self) -> usize {
        self.engine.durable(StoreId::JOURNAL, self.records);
        self.step();
        self.triggers
    }

    fn put(&mut self, durable: bool) {
        self.send(Command::Put(Put {
            link: PRODUCER,
            tag: None,
            unit: None,
            to: None,
            durable,
            priority: Priority::DEFAULT,
            time_to_live: None,
            delayed_until: None,
            length: 1,
            bytes: Bytes::from_static(b"m"),
            more: false,
            facts: Default::default(),
        }));
    }
}

#[test]
fn a_trigger_waits_until_its_message_is_durable() {
    for trigger_type in ["first", "every", "depth"] {
        let mut scene = Scene::new(trigger_type);
        scene.put(true);
        assert_eq!((scene.triggers, scene.sync()), (0, 1), "{trigger_type}");
    }
}

#[test]
fn so_does_one_for_a_monitor_that_came_after_the_message() {
    let mut scene = Scene::new("first");
    scene.send(Command::Close { link: MONITOR, for_good: false });
    scene.put(true);
    scene.open_monitor();
    assert_eq!((scene.triggers, scene.sync()), (0, 1));
}

#[test]
fn a_non_persistent_message_waits_for_the_disk_only_to_turn_triggering_off() {
    for (trigger_type, at_once) in [("first", 1), ("every", 1), ("depth", 0)] {
        let mut scene = Scene::new(trigger_type);
        scene.put(false);
        assert_eq!((scene.triggers, scene.sync()), (at_once, 1), "{trigger_type}");
    }
}

#[test]
fn after_the_interval_a_message_triggers_a_queue_that_nobody_has_opened() {
    let mut scene = Scene::new("first");
    scene.ask(json!({ "command": "manager_alter", "attributes": { "trigger_interval": "5s" } }));
    for (pause, triggers) in [(0, 1), (4999, 1), (1, 2), (4999, 2)] {
        scene.now += pause;
        scene.put(true);
        assert_eq!(scene.sync(), triggers);
    }
    scene.now += 60_000;
    assert_eq!(scene.sync(), 2);
}
