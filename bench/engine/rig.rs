//! The engine with stand-ins for its clients, and a journal that drops its records.

use std::collections::VecDeque;
use std::time::Instant;

use baton_engine::{
    Command, Config, ConnectionId, Delivery, Effect, Engine, Facts, LinkId, Node, Outcome, Put,
    Sequence, StoreId, Target, UnitId, WRITE_WINDOW_BYTES,
};
use baton_model::attribute::StoreSpec;
use baton_model::load::Recovered;
use baton_model::{Priority, Timestamp};
use bytes::Bytes;

use crate::Result;

pub const PRODUCER: LinkId = LinkId(0);
pub const COORDINATOR: LinkId = LinkId(1);
const CONSUMER: LinkId = LinkId(2);
const QUEUE: &str = "WORK";
const START: Timestamp = 1_800_000_000_000;

#[derive(Default)]
pub struct Client {
    pub inbox: VecDeque<Delivery>,
    pub unit: Option<UnitId>,
    /// Its puts and commits that are yet to be confirmed.
    pub unconfirmed: u32,
    sequence: u64,
    prefetch: u32,
    accepted: u32,
    unreported_weight: usize,
}

pub struct Rig {
    engine: Engine,
    pub clients: Vec<Client>,
    pub accepted: u64,
    /// Every message shares it, as the engine never copies or reads one.
    body: Bytes,
    records: u64,
    began: Instant,
    now: Timestamp,
}

impl Rig {
    pub fn new(size: usize) -> Result<Self> {
        let journal = Recovered::default();
        let specs = StoreSpec::all(&journal, 0)?.into_iter();
        let named = Vec::from_iter(specs.map(|spec| (spec, Recovered::default())));
        let config = Config { create_on_use: true, ..Config::default() };
        Ok(Self {
            engine: Engine::new(config, &journal, &named, START)?,
            clients: Vec::new(),
            accepted: 0,
            body: vec![1; size].into(),
            records: 0,
            began: Instant::now(),
            now: START,
        })
    }

    pub fn commands(&self) -> u64 {
        self.engine.commands()
    }

    pub fn send(&mut self, client: usize, command: Command) {
        self.engine.handle(ConnectionId(client as u64 + 1), command, self.now);
    }

    /// Adds a client, which consumes unless `prefetch` is 0.
    pub fn connect(&mut self, prefetch: u32) {
        let (client, node) = (self.clients.len(), Node::Queue(QUEUE.into()));
        self.clients.push(Client { prefetch, ..Client::default() });
        self.send(client, Command::Connect { peer: Box::default(), sole: false, instance: None });
        for (link, target) in
            [(PRODUCER, Target::Node(node.clone())), (COORDINATOR, Target::Coordinator)]
        {
            self.send(client, Command::OpenProducer { link, target });
        }
        if prefetch > 0 {
            let (link, options) = (CONSUMER, Default::default());
            self.send(client, Command::OpenConsumer { link, node, options });
            self.send(client, Command::Credit { link, limit: prefetch, drain: false });
        }
    }

    /// Baton's clients number their puts and commits, so that they can repeat them safely.
    pub fn next_sequence(&mut self, client: usize) -> Sequence {
        self.clients[client].sequence += 1;
        Sequence { session: client as u128 + 1, number: self.clients[client].sequence }
    }

    pub fn put(&mut self, client: usize, unit: Option<UnitId>) {
        let sequence = unit.is_none().then(|| self.next_sequence(client));
        self.clients[client].unconfirmed += 1;
        let put = Put {
            link: PRODUCER,
            tag: Some(self.clients[client].unconfirmed),
            unit,
            to: None,
            durable: true,
            priority: Priority::DEFAULT,
            time_to_live: None,
            delayed_until: None,
            length: self.body.len() as u64,
            bytes: self.body.clone(),
            more: false,
            facts: Facts { sequence, ..Facts::default() },
        };
        self.send(client, Command::Put(put));
    }

    /// Accepts the client's oldest delivery, if it has one, with what else a connection would say.
    pub fn accept(&mut self, index: usize, unit: Option<UnitId>) -> bool {
        let (client, link) = (&mut self.clients[index], CONSUMER);
        let Some(delivery) = client.inbox.pop_front() else { return false };
        client.accepted = client.accepted.wrapping_add(1);
        client.unreported_weight += delivery.weight();
        let credit = client.accepted.is_multiple_of(client.prefetch / 2).then(|| {
            let limit = client.accepted.wrapping_add(client.prefetch);
            Command::Credit { link, limit, drain: false }
        });
        let written = (client.unreported_weight >= WRITE_WINDOW_BYTES / 4).then(|| {
            Command::Written { link, weight: std::mem::take(&mut client.unreported_weight) }
        });
        let (delivery, outcome) = (delivery.id, Outcome::Accepted);
        self.send(index, Command::Settle { link, delivery, outcome, unit, tag: None });
        credit.into_iter().chain(written).for_each(|command| self.send(index, command));
        self.accepted += 1;
        true
    }

    pub fn step(&mut self) -> Result<()> {
        self.now = START + self.began.elapsed().as_millis() as u64;
        let output = self.engine.step(self.now);
        if output.stores.iter().any(|work| !work.loads.is_empty()) {
            return Err("the messages do not all fit in memory, and there is no store".into());
        }
        self.records += output.stores[StoreId::JOURNAL.index()].records.drain(..).len() as u64;
        for (to, effect) in output.effects.drain(..) {
            let client = &mut self.clients[to.0 as usize - 1];
            match effect {
                Effect::Deliver { delivery, .. } => client.inbox.push_back(delivery),
                Effect::Confirmed { refusal: None, .. } => client.unconfirmed -= 1,
                Effect::Declared { unit, .. } => client.unit = Some(unit),
                Effect::Connected(_) | Effect::Opened { .. } => {}
                other => return Err(format!("the engine said {other:?}").into()),
            }
        }
        Ok(())
    }

    /// One group commit, after which no client may be left waiting.
    pub fn sync(&mut self) -> Result<()> {
        self.engine.durable(StoreId::JOURNAL, self.records);
        self.step()?;
        match self.clients.iter().all(|client| client.unconfirmed == 0) {
            true => Ok(()),
            false => Err("a put or a commit was not confirmed".into()),
        }
    }
}
