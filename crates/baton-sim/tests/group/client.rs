//! A client of whichever node is active.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use baton_engine::*;
use baton_model::ReasonCode;
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::limits::CHUNK_BYTES;
use baton_model::replica::NodeNumber;
use baton_sim::group::{Connection, Moment, sleep, within};

use crate::group::{Group, ms};
use crate::history::Sighting;
use crate::message::Message;

pub const RELAY: LinkId = LinkId(0);
pub const COORDINATOR: LinkId = LinkId(1);
const ADMIN: LinkId = LinkId(2);
const FIRST_CONSUMER: u64 = 10;

/// The connection ended or fell silent, and is of no more use.
#[derive(Debug, PartialEq, Eq)]
pub struct Gone;

pub type Answer = Result<(), ReasonCode>;

pub struct Got {
    pub message: Message,
    pub delivery_count: u32,
    link: LinkId,
    delivery: DeliveryId,
}

pub struct Client {
    group: Arc<Group>,
    connection: Connection,
    /// By queue: its link, and how many deliveries that has had.
    consumers: BTreeMap<String, (LinkId, u32)>,
    last_link: u64,
    pub patience: Duration,
}

impl Client {
    /// Takes any node with an engine, as a client with a list of addresses would.
    pub async fn connect(group: &Arc<Group>) -> Self {
        loop {
            let active = group.machines.values().filter(|machine| machine.is_active());
            let node = group.rng().choice(Vec::from_iter(active)).map(|machine| machine.node);
            match node.and_then(|node| Self::connect_to(group, node)) {
                Some(client) => return client,
                None => sleep(ms(50)).await,
            }
        }
    }

    pub fn connect_to(group: &Arc<Group>, node: NodeNumber) -> Option<Self> {
        let connection = group.machines[&node].connect()?;
        connection.send(Command::Connect { peer: Box::default(), sole: false, instance: None });
        for (link, target) in
            [(RELAY, Target::Relay), (COORDINATOR, Target::Coordinator), (ADMIN, Target::Admin)]
        {
            connection.send(Command::OpenProducer { link, target });
        }
        let (group, consumers) = (group.clone(), BTreeMap::new());
        Some(Self { group, connection, consumers, last_link: FIRST_CONSUMER, patience: ms(1200) })
    }

    pub fn send(&self, command: Command) {
        self.connection.send(command);
    }

    async fn expect<T>(
        &mut self,
        mut pick: impl FnMut(Moment, Effect) -> Option<T> + Send,
    ) -> Result<T, Gone> {
        let picked = async {
            loop {
                match self.connection.receive().await? {
                    (_, Effect::Disconnected { .. } | Effect::Closed { refusal: Some(_), .. }) => {
                        return None;
                    }
                    (moment, effect) => match pick(moment, effect) {
                        None => {}
                        picked => return picked,
                    },
                }
            }
        };
        within(self.patience, picked).await.flatten().ok_or(Gone)
    }

    /// Of the one request that has a tag.
    pub async fn answer(&mut self) -> Result<Answer, Gone> {
        self.expect(|_, effect| match effect {
            Effect::Confirmed { tag: Some(_), refusal, .. } => {
                Some(refusal.map_or(Ok(()), |it| Err(it.code)))
            }
            _ => None,
        })
        .await
    }

    pub async fn ask(&mut self, command: Command) -> Result<Answer, Gone> {
        self.send(command);
        self.answer().await
    }

    pub async fn admin(&mut self, request: AdminRequest) -> Result<AdminReply, Gone> {
        self.send(Command::Admin { link: ADMIN, tag: 0, request: Box::new(request) });
        self.expect(|_, effect| match effect {
            Effect::AdminReply { reply, .. } => Some(*reply),
            _ => None,
        })
        .await
    }

    pub async fn put(&mut self, to: &str, message: Message, facts: &Facts) -> Result<Answer, Gone> {
        message.puts(to, None, facts).into_iter().for_each(|put| self.send(Command::Put(put)));
        let answer = self.answer().await?;
        Ok(answer.inspect(|()| self.group.check_synced(message.id)))
    }

    pub fn put_in(&self, unit: UnitId, to: &str, message: Message) {
        let puts = message.puts(to, Some(unit), &Facts::default());
        puts.into_iter().for_each(|put| self.send(Command::Put(put)));
    }

    pub async fn declare(&mut self) -> Result<UnitId, Gone> {
        self.send(Command::Declare { link: COORDINATOR, tag: 0 });
        let declared = self.expect(|_, effect| match effect {
            Effect::Declared { unit, .. } => Some(Ok(unit)),
            Effect::Confirmed { link: COORDINATOR, .. } => Some(Err(Gone)),
            _ => None,
        });
        declared.await?
    }

    /// Sends a named commit, and does not wait for its answer.
    pub fn commit_as(&self, unit: UnitId, name: Sequence) {
        self.send(Command::NameUnit { link: COORDINATOR, tag: None, unit, name });
        self.send(Command::Discharge { link: COORDINATOR, tag: 0, unit, commit: true });
    }

    pub async fn discharge(&mut self, unit: UnitId, commit: bool) -> Result<Answer, Gone> {
        self.ask(Command::Discharge { link: COORDINATOR, tag: 0, unit, commit }).await
    }

    pub async fn resolve(&mut self, name: Sequence) -> Result<Answer, Gone> {
        self.ask(Command::Resolve { link: COORDINATOR, tag: 0, name, age: 0 }).await
    }

    /// Later gets from that name use this consumer.
    pub fn open(&mut self, node: Node, name: &str, options: ConsumerOptions) {
        self.last_link += 1;
        let link = LinkId(self.last_link);
        self.send(Command::OpenConsumer { link, node, options });
        self.consumers.insert(name.to_owned(), (link, 0));
    }

    /// Without `wait`, `None` if the queue has nothing for it.
    async fn receive(&mut self, queue: &str, wait: bool) -> Result<Option<(Got, Sighting)>, Gone> {
        if !self.consumers.contains_key(queue) {
            self.open(Node::Queue(queue.into()), queue, ConsumerOptions::default());
        }
        let (link, had) = self.consumers.get_mut(queue).unwrap();
        *had += 1;
        let (link, limit) = (*link, *had);
        self.send(Command::Credit { link, limit, drain: !wait });
        let received = self.expect(|moment, effect| match effect {
            Effect::Deliver { delivery, .. } => Some(Some((moment, delivery))),
            Effect::Drained { link: drained, count } if (drained, count) == (link, limit) => {
                Some(None)
            }
            _ => None,
        });
        let Some((moment, delivery)) = received.await? else { return Ok(None) };
        let mut bytes = delivery.head.to_vec();
        while let Some(rest) = delivery.rest.filter(|_| bytes.len() < delivery.size as usize) {
            self.send(Command::FetchChunk {
                link,
                rest,
                index: (bytes.len() / CHUNK_BYTES) as u32,
            });
            let chunk = self.expect(|_, effect| match effect {
                Effect::Chunk { bytes, .. } => Some(bytes.expect("the message is held")),
                _ => None,
            });
            bytes.extend_from_slice(&chunk.await?);
        }
        self.send(Command::Written { link, weight: delivery.weight() });
        let message = Message::read(&bytes, delivery.priority.get());
        let (delivery_count, fence) =
            (delivery.delivery_count, delivery.stamps.and_then(|it| it.fence));
        let got = Got { message, delivery_count, link, delivery: delivery.id };
        Ok(Some((got, Sighting { moment, id: message.id, delivery_count, fence })))
    }

    pub async fn get(&mut self, queue: &str, wait: bool) -> Result<Option<Got>, Gone> {
        let (got, sighting) = self.receive(queue, wait).await?.unzip();
        self.group.history.lock().sightings.extend(sighting);
        Ok(got)
    }

    pub fn accept(&self, Got { link, delivery, .. }: &Got, unit: Option<UnitId>) {
        let (link, delivery, outcome) = (*link, *delivery, Outcome::Accepted);
        self.send(Command::Settle { link, delivery, outcome, unit, tag: None });
    }

    pub async fn browse(&mut self, queue: &str) -> Result<Vec<Message>, Gone> {
        let options = ConsumerOptions { browse: true, ..Default::default() };
        self.open(Node::Queue(queue.into()), queue, options);
        let mut messages = Vec::new();
        while let Some((got, _)) = self.receive(queue, false).await? {
            messages.push(got.message);
        }
        let (link, _) = self.consumers.remove(queue).unwrap();
        self.send(Command::Close { link, for_good: false });
        Ok(messages)
    }
}

/// Makes a queue, through any faults.
pub async fn create(group: &Arc<Group>, name: &str, settings: &[(&str, &str)]) {
    loop {
        let attributes = settings.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
        let request = AdminRequest::QueueCreate { name: name.into(), attributes };
        match Client::connect(group).await.admin(request).await {
            Ok(AdminReply::Queue(_)) => return,
            Ok(AdminReply::Refused(it)) if it.code == ReasonCode::OBJECT_ALREADY_EXISTS => return,
            _ => sleep(ms(50)).await,
        }
    }
}
