//! An engine on a tenure, as the server runs one, with channels in place of sockets.

use std::collections::{BTreeMap, VecDeque};
use std::future::pending;
use std::pin::Pin;
use std::time::Duration;

use baton_engine::{Command, Config, ConnectionId, Effect, Engine, LoadTicket, StoreId};
use baton_model::load::{Load, Loaded, Recovered};
use baton_model::record::Record;
use baton_model::replica::NodeNumber;
use baton_replica::{Deposed, Host, Tenure};
use tokio::sync::mpsc;

use super::host::SimHost;
use super::runtime::sleep;

const ROOM_POLL_MS: u64 = 200;
const QUIESCE_MS: u64 = 300;

/// When an effect left its engine. Tenures are numbered as they begin, over the whole group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub tenure: u64,
    pub effect: u64,
}

pub enum Input {
    Open(ConnectionId, mpsc::UnboundedSender<(Moment, Effect)>),
    Command(ConnectionId, Command),
    /// Then it hands over to these nodes, or else stops.
    Quiesce(Option<Vec<NodeNumber>>),
}

pub type Door = mpsc::UnboundedSender<Input>;

/// A client's connection to one engine. Dropping it loses it.
pub struct Connection {
    pub node: NodeNumber,
    id: ConnectionId,
    door: Door,
    effects: mpsc::UnboundedReceiver<(Moment, Effect)>,
}

impl Connection {
    pub(super) fn open(node: NodeNumber, id: ConnectionId, door: Door) -> Option<Self> {
        let (told, effects) = mpsc::unbounded_channel();
        door.send(Input::Open(id, told)).ok().map(|()| Self { node, id, door, effects })
    }

    pub fn send(&self, command: Command) {
        drop(self.door.send(Input::Command(self.id, command)));
    }

    /// `None` once the engine has gone.
    pub async fn receive(&mut self) -> Option<(Moment, Effect)> {
        self.effects.recv().await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.send(Command::Disconnect { lost: true });
    }
}

enum Done {
    Appended(usize),
    Loaded(LoadTicket, Loaded),
}

type Work = Pin<Box<dyn Future<Output = Result<Done, Deposed>> + Send>>;

pub struct Server {
    engine: Engine,
    tenure: Tenure,
    host: SimHost,
    moment: Moment,
    clients: BTreeMap<ConnectionId, mpsc::UnboundedSender<(Moment, Effect)>>,
    records: Vec<Record>,
    stored: u64,
    /// Each with the number of records that it must see.
    loads: VecDeque<(u64, LoadTicket, Load)>,
}

impl Server {
    pub fn new(
        config: Config,
        (tenure, recovered): (Tenure, Recovered),
        host: SimHost,
        number: u64,
    ) -> Self {
        let config = Config { replicated: true, ..config };
        let engine = Engine::new(config, &recovered, &[], host.wall_clock());
        let engine = engine.expect("the engine reads its own definitions");
        let (clients, records, loads) = Default::default();
        let moment = Moment { tenure: number, effect: 0 };
        Self { engine, tenure, host, moment, clients, records, stored: 0, loads }
    }

    /// Serves until it has quiesced, and returns what was to follow.
    pub async fn run(
        mut self,
        mut inputs: mpsc::UnboundedReceiver<Input>,
    ) -> Result<Option<Vec<NodeNumber>>, Deposed> {
        let (mut work, mut successors) = (None, None);
        loop {
            self.step();
            work = work.or_else(|| self.next_work());
            if work.is_none() && self.engine.is_finished() {
                return Ok(successors);
            }
            let now = self.host.wall_clock();
            let due = self.engine.next_deadline().map_or(u64::MAX, |at| at.saturating_sub(now));
            // On a fixed beat, as in the broker: a wait that each input began anew might never end.
            let poll = ROOM_POLL_MS - now % ROOM_POLL_MS;
            let finished = async {
                match &mut work {
                    Some(work) => work.await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                done = finished => {
                    work = None;
                    self.finish(done?);
                }
                Some(input) = inputs.recv() => match input {
                    Input::Open(id, told) => drop(self.clients.insert(id, told)),
                    Input::Command(id, command) => {
                        self.engine.handle(id, command, self.host.wall_clock());
                    }
                    Input::Quiesce(to) => {
                        successors = to;
                        self.engine.stop(false, Some(QUIESCE_MS), self.host.wall_clock());
                    }
                },
                () = self.tenure.ended() => return Err(Deposed),
                () = sleep(Duration::from_millis(due.clamp(1, poll))) => {
                    self.engine.set_full(StoreId::JOURNAL, self.tenure.is_full());
                }
            }
        }
    }

    fn step(&mut self) {
        let output = self.engine.step(self.host.wall_clock());
        output.notices.clear();
        output.requests.clear();
        for (to, effect) in output.effects.drain(..) {
            self.moment.effect += 1;
            if let Some(client) = self.clients.get(&to) {
                let _ = client.send((self.moment, effect));
            }
        }
        for (index, work) in output.stores.iter_mut().enumerate() {
            let has_work = !(work.records.is_empty() && work.loads.is_empty());
            assert!(
                index == StoreId::JOURNAL.index() || !has_work,
                "only the journal is simulated"
            );
            let before = self.stored + self.records.len() as u64;
            self.records.append(&mut work.records);
            let placed = |(at, ticket, load)| (before + at as u64, ticket, load);
            self.loads.extend(work.loads.drain(..).map(placed));
        }
    }

    /// A store's thread does one thing at a time.
    fn next_work(&mut self) -> Option<Work> {
        let tenure = self.tenure.clone();
        if let Some((_, ticket, load)) = self.loads.pop_front_if(|it| it.0 <= self.stored) {
            return Some(Box::pin(
                async move { Ok(Done::Loaded(ticket, tenure.load(load).await?)) },
            ));
        }
        let records = (!self.records.is_empty()).then(|| self.records.clone())?;
        Some(Box::pin(async move { tenure.append(&records).await.map(Done::Appended) }))
    }

    fn finish(&mut self, done: Done) {
        match done {
            Done::Loaded(ticket, loaded) => self.engine.loaded(ticket, loaded),
            Done::Appended(count) => {
                self.records.drain(..count);
                self.stored += count as u64;
                self.engine.durable(StoreId::JOURNAL, self.stored);
                self.engine.set_full(StoreId::JOURNAL, self.tenure.is_full());
            }
        }
    }
}
