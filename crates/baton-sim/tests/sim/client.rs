//! What the tests have in common: numbered messages, and whole requests as one call.

use baton_engine::*;
use baton_model::admin::{AdminReply, AdminRequest, QueueStatus};
use baton_model::limits::CHUNK_BYTES;
use baton_model::{Priority, Refusal};
use baton_sim::{Node, Setup, SimDisk};
use baton_store::StoreError;
use bytes::Bytes;

pub const START: u64 = 1_800_000_000_000;
const OPERATOR: ConnectionId = ConnectionId(1_000_000);
pub const RELAY: LinkId = LinkId(0);
pub const COORDINATOR: LinkId = LinkId(1);
pub const ADMIN: LinkId = LinkId(2);
const BROWSER: LinkId = LinkId(3);
/// The first link that a test may choose.
pub const FREE_LINK: u64 = 10;

/// A message whose every byte follows from its number.
#[derive(Clone, Debug, PartialEq)]
pub struct Numbered {
    pub number: u64,
    pub size: usize,
    pub priority: u8,
    pub durable: bool,
    pub time_to_live: Option<u64>,
    pub facts: Facts,
}

pub fn content(number: u64, size: usize) -> Bytes {
    let mut bytes = number.to_le_bytes().repeat(size.div_ceil(8));
    bytes.truncate(size);
    // Or chunks could change places unnoticed.
    (CHUNK_BYTES..size).step_by(CHUNK_BYTES).for_each(|at| bytes[at] = (at / CHUNK_BYTES) as u8);
    bytes.into()
}

pub fn number_of(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(bytes[..8].try_into().unwrap())
}

impl Numbered {
    pub fn durable(number: u64, size: usize) -> Self {
        Self {
            number,
            size,
            priority: 4,
            durable: true,
            time_to_live: None,
            facts: Facts::default(),
        }
    }

    pub fn in_group(mut self, group: u64) -> Self {
        self.facts.keys.group = group;
        self
    }

    pub fn asking(mut self, requests: Requests) -> Self {
        self.facts.requests = Some(requests.into());
        self
    }

    pub fn puts(&self, queue: &str, unit: Option<UnitId>) -> Vec<Command> {
        let bytes = content(self.number, self.size);
        let put = |start: usize| Put {
            link: RELAY,
            tag: Some(self.number as Tag),
            unit,
            to: Some(baton_engine::Node::Either(queue.into())),
            delayed_until: None,
            durable: self.durable,
            priority: Priority::capped(self.priority),
            time_to_live: self.time_to_live,
            length: self.size as u64,
            bytes: bytes.slice(start..self.size.min(start + CHUNK_BYTES)),
            more: start + CHUNK_BYTES < self.size,
            facts: self.facts.clone(),
        };
        (0..self.size).step_by(CHUNK_BYTES).map(put).map(Command::Put).collect()
    }
}

pub fn start(disk: SimDisk) -> Node {
    Node::start(disk, &Setup::cramped(), START, 0).unwrap()
}

pub fn connect(node: &mut Node, id: ConnectionId) {
    node.send(id, Command::Connect { peer: Box::default(), sole: false, instance: None });
    for (link, target) in
        [(RELAY, Target::Relay), (COORDINATOR, Target::Coordinator), (ADMIN, Target::Admin)]
    {
        node.send(id, Command::OpenProducer { link, target });
    }
}

pub fn open_consumer(link: LinkId, queue: &str, options: ConsumerOptions) -> Command {
    Command::OpenConsumer { link, node: baton_engine::Node::Queue(queue.into()), options }
}

pub fn accept(link: LinkId, delivery: DeliveryId, unit: Option<UnitId>) -> Command {
    Command::Settle { link, delivery, outcome: Outcome::Accepted, unit, tag: None }
}

pub fn take_effects(node: &mut Node, of: ConnectionId) -> Vec<Effect> {
    let (taken, others): (Vec<_>, Vec<_>) = node.effects.drain(..).partition(|(to, _)| *to == of);
    node.effects.extend(others);
    taken.into_iter().map(|(_, effect)| effect).collect()
}

/// Runs commands on a connection of their own, and returns what it is told.
fn operate(node: &mut Node, commands: Vec<Command>) -> Result<Vec<Effect>, StoreError> {
    connect(node, OPERATOR);
    commands.into_iter().for_each(|command| node.send(OPERATOR, command));
    node.settle()?;
    node.send(OPERATOR, Command::Disconnect { lost: false });
    node.settle()?;
    Ok(take_effects(node, OPERATOR))
}

pub fn admin(node: &mut Node, request: AdminRequest) -> Result<AdminReply, StoreError> {
    let command = Command::Admin { link: ADMIN, tag: 0, request: Box::new(request) };
    let reply = operate(node, vec![command])?.into_iter().find_map(|effect| match effect {
        Effect::AdminReply { reply, .. } => Some(*reply),
        _ => None,
    });
    Ok(reply.expect("every admin command is answered"))
}

pub fn create(node: &mut Node, name: &str, settings: &[(&str, &str)]) -> Result<(), StoreError> {
    let attributes = settings.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
    let reply = admin(node, AdminRequest::QueueCreate { name: name.into(), attributes })?;
    assert!(matches!(reply, AdminReply::Queue(_)), "{reply:?}");
    Ok(())
}

pub fn create_store(
    node: &mut Node,
    name: &str,
    settings: &[(&str, &str)],
) -> Result<(), StoreError> {
    let attributes = settings.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
    let reply = admin(node, AdminRequest::StoreCreate { name: name.into(), attributes })?;
    assert!(matches!(reply, AdminReply::Store(_)), "{reply:?}");
    Ok(())
}

pub fn move_to_store(node: &mut Node, queue: &str, store: &str) -> Result<AdminReply, StoreError> {
    let attributes = [("store".to_owned(), store.to_owned())].into();
    admin(node, AdminRequest::QueueAlter { name: queue.into(), attributes })
}

pub fn show(node: &mut Node, name: &str) -> Result<QueueStatus, StoreError> {
    match admin(node, AdminRequest::QueueShow { name: name.into() })? {
        AdminReply::Queue(status) => Ok(*status),
        other => panic!("{other:?}"),
    }
}

pub fn put(node: &mut Node, queue: &str, message: &Numbered) -> Result<(), Refusal> {
    let told = operate(node, message.puts(queue, None)).unwrap();
    let refusal = told.into_iter().find_map(|effect| match effect {
        Effect::Confirmed { refusal, .. } => Some(refusal),
        _ => None,
    });
    refusal.expect("every put is answered").map_or(Ok(()), |refusal| Err(*refusal))
}

/// Puts many messages, a batch at a time.
pub fn fill(node: &mut Node, queue: &str, messages: impl Iterator<Item = Numbered>) {
    let mut puts = messages.flat_map(|message| message.puts(queue, None)).peekable();
    while puts.peek().is_some() {
        connect(node, OPERATOR);
        puts.by_ref().take(10_000).for_each(|put| node.engine.handle(OPERATOR, put, node.now));
        node.send(OPERATOR, Command::Disconnect { lost: false });
        node.settle_fully().unwrap();
        take_effects(node, OPERATOR);
    }
}

/// Fetches the rest of a delivery, checks every byte, and returns its number.
pub fn read(
    node: &mut Node,
    to: ConnectionId,
    link: LinkId,
    delivery: &Delivery,
) -> Result<u64, StoreError> {
    let mut bytes = delivery.head.to_vec();
    while bytes.len() < delivery.size as usize {
        let index = (bytes.len() / CHUNK_BYTES) as u32;
        node.send(to, Command::FetchChunk { link, rest: delivery.rest.unwrap(), index });
        node.settle()?;
        let at = node.effects.iter().position(|(_, effect)| matches!(effect, Effect::Chunk { .. }));
        let Some((_, Effect::Chunk { bytes: Some(chunk), .. })) = node.effects.remove(at.unwrap())
        else {
            panic!("chunk {index} is missing");
        };
        bytes.extend(chunk);
    }
    node.send(to, Command::Written { link, weight: delivery.weight() });
    assert!(bytes == content(number_of(&bytes), delivery.size as usize), "the content is wrong");
    Ok(number_of(&bytes))
}

/// Up to `limit` messages, as their numbers and delivery counts. Unless browsed, they are consumed.
pub fn fetch(
    node: &mut Node,
    queue: &str,
    browse: bool,
    limit: u32,
) -> Result<Vec<(u64, u32)>, StoreError> {
    connect(node, OPERATOR);
    node.send(
        OPERATOR,
        open_consumer(BROWSER, queue, ConsumerOptions { browse, ..Default::default() }),
    );
    node.send(OPERATOR, Command::Credit { link: BROWSER, limit, drain: true });
    let mut found = Vec::new();
    loop {
        node.settle()?;
        let effects = take_effects(node, OPERATOR);
        assert!(!effects.is_empty(), "the drain of {queue} is never answered");
        for effect in effects {
            match effect {
                Effect::Deliver { delivery, .. } => {
                    found
                        .push((read(node, OPERATOR, BROWSER, &delivery)?, delivery.delivery_count));
                    if !browse {
                        node.send(OPERATOR, accept(BROWSER, delivery.id, None));
                    }
                }
                Effect::Drained { .. } => {
                    node.send(OPERATOR, Command::Disconnect { lost: false });
                    node.settle()?;
                    take_effects(node, OPERATOR);
                    return Ok(found);
                }
                Effect::Closed { refusal, .. } => panic!("{refusal:?}"),
                _ => {}
            }
        }
    }
}

pub fn browse(node: &mut Node, queue: &str) -> Result<Vec<u64>, StoreError> {
    Ok(fetch(node, queue, true, 1 << 30)?.into_iter().map(|(number, _)| number).collect())
}

pub fn deliveries(node: &mut Node, id: ConnectionId) -> Vec<Delivery> {
    node.settle().unwrap();
    let delivery = |effect| match effect {
        Effect::Deliver { delivery, .. } => Some(delivery),
        _ => None,
    };
    take_effects(node, id).into_iter().filter_map(delivery).collect()
}

pub fn numbers(deliveries: &[Delivery]) -> Vec<u64> {
    deliveries.iter().map(|delivery| number_of(&delivery.head)).collect()
}

pub fn declare(node: &mut Node, id: ConnectionId) -> UnitId {
    node.send(id, Command::Declare { link: COORDINATOR, tag: 0 });
    let Some(Effect::Declared { unit, .. }) = take_effects(node, id).pop() else { panic!() };
    unit
}

pub fn commits(node: &mut Node, id: ConnectionId, unit: UnitId) -> bool {
    node.send(id, Command::Discharge { link: COORDINATOR, tag: 1, unit, commit: true });
    node.settle().unwrap();
    let Some(Effect::Confirmed { link: COORDINATOR, refusal, .. }) = take_effects(node, id).pop()
    else {
        panic!()
    };
    refusal.is_none()
}
