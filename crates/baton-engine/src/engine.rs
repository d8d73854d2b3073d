//! The engine's state and its entry points. The rules themselves are in `rules`.

use std::collections::BTreeMap;

use baton_model::load::{Loaded, Recovered, RecoveredQueue};
use baton_model::position::PAGE_SLOTS;
use baton_model::record::{Definition, ObjectKind, QueueId, Record, RecordNumber};
use baton_model::selector::Operand;
use baton_model::wire::DEAD_LETTER_QUEUE;
use baton_model::{QueueAttributes, QueueName, ReasonCode, Refusal, Timestamp, TopicName};
use rustc_hash::FxHashMap;

use crate::backlog::{PageKey, PageTable};
use crate::connection::Connection;
use crate::link::{Consumer, LinkKey, Producer};
use crate::outbox::Outbox;
use crate::queue::{Kind, Queue};
use crate::rules::Phase;
use crate::topics::{Subscription, Topic, Topics};
use crate::{Command, ConnectionId, FieldReader, LoadTicket, Output, StoreId};

#[derive(Clone, Debug)]
pub struct Config {
    /// The queue manager's name.
    pub name: String,
    /// An unknown queue or topic is created on first use.
    pub create_on_use: bool,
    /// The most memory for messages and index pages. Pages with held messages may exceed it.
    pub cache_bytes: usize,
    /// The most pages in memory, with the same exception.
    pub cache_pages: usize,
    /// How many of a page's slots are used. Tests lower it, to cross pages often.
    pub page_fill: usize,
    /// How long a quiesce waits for units of work, in milliseconds.
    pub stop_timeout: u64,
    /// How selectors see messages.
    pub read_field: FieldReader,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            name: "QM1".to_owned(),
            create_on_use: false,
            cache_bytes: 64 << 20,
            cache_pages: usize::MAX,
            page_fill: PAGE_SLOTS,
            stop_timeout: 30_000,
            read_field: |_, _| Operand::Null,
        }
    }
}

/// One queue manager.
///
/// Give it any number of inputs, with [`handle`](Self::handle), [`durable`](Self::durable),
/// [`loaded`](Self::loaded) and so on, then call [`step`](Self::step) and act on its output.
/// Call `step` at [`next_deadline`](Self::next_deadline) too. Messages are dispatched only in
/// `step`, so consumers see the inputs between two steps as one.
pub struct Engine {
    pub(crate) config: Config,
    pub(crate) epoch: u64,
    pub(crate) started_at: Timestamp,
    pub(crate) now: Timestamp,
    pub(crate) phase: Phase,

    pub(crate) queues: FxHashMap<QueueId, Queue>,
    pub(crate) names: BTreeMap<QueueName, QueueId>,
    pub(crate) topics: Topics,
    /// By client id: how many connections have it, and whether one has it to itself.
    pub(crate) client_ids: BTreeMap<String, (usize, bool)>,
    pub(crate) connections: FxHashMap<ConnectionId, Connection>,
    pub(crate) producers: FxHashMap<LinkKey, Producer>,
    pub(crate) consumers: FxHashMap<LinkKey, Consumer>,
    /// Queues that may have something to dispatch.
    pub(crate) dirty: Vec<QueueId>,
    /// Consumers that cannot take their next message, to be closed once their queue is served.
    pub(crate) oversized: Vec<(LinkKey, Refusal)>,

    pub(crate) pages: PageTable,
    /// The page that eviction looked at last.
    pub(crate) eviction_hand: Option<PageKey>,
    /// The bytes of uncommitted puts in memory.
    pub(crate) inline_bytes: usize,
    pub(crate) full: [bool; 2],
    pub(crate) syncs: u64,
    pub(crate) outbox: Outbox,

    pub(crate) last_object: u64,
    /// Numbers deliveries, units of work and staged bodies.
    pub(crate) last_serial: u64,
}

impl Engine {
    /// Starts a new epoch on what the journal holds. Fails if a stored definition makes no sense
    /// to this release.
    pub fn new(config: Config, recovered: Recovered, now: Timestamp) -> Result<Self, Refusal> {
        let mut engine = Self {
            config,
            epoch: recovered.epoch + 1,
            started_at: now,
            now,
            phase: Phase::Running,
            queues: FxHashMap::default(),
            names: BTreeMap::new(),
            topics: Topics::default(),
            client_ids: BTreeMap::new(),
            connections: FxHashMap::default(),
            producers: FxHashMap::default(),
            consumers: FxHashMap::default(),
            dirty: Vec::new(),
            oversized: Vec::new(),
            pages: PageTable::default(),
            eviction_hand: None,
            inline_bytes: 0,
            full: [false; 2],
            syncs: 0,
            outbox: Outbox::default(),
            last_object: 0,
            last_serial: 0,
        };
        engine.outbox.record(StoreId::Journal, Record::Epoch(engine.epoch));
        engine.outbox.output.stores[StoreId::Journal as usize].urgent = true;
        recovered.queues.iter().try_for_each(|stored| engine.recover(stored))?;
        if !engine.names.contains_key(DEAD_LETTER_QUEUE) {
            let mut attributes = QueueAttributes::default();
            attributes.description = "Messages that could not be processed".to_owned();
            engine.create_queue(QueueName::trusted(DEAD_LETTER_QUEUE), attributes);
        }
        Ok(engine)
    }

    fn recover(&mut self, stored: &RecoveredQueue) -> Result<(), Refusal> {
        let Definition { kind, name, settings } = &stored.definition;
        self.last_object = self.last_object.max(stored.id.0);
        let (attributes, kind) = match kind {
            ObjectKind::Topic => {
                self.topics.define(stored.id, Topic { name: TopicName::new(name)?, creator: None });
                return Ok(());
            }
            ObjectKind::Queue => (QueueAttributes::default().with(name, settings)?, Kind::Local),
            ObjectKind::Subscription => {
                let unreadable =
                    || Refusal::new(ReasonCode::FORMAT_ERROR, name, "its settings are wrong");
                let subscription = Subscription::from_settings(settings).ok_or_else(unreadable)?;
                (QueueAttributes::default(), Kind::Subscription(Box::new(subscription)))
            }
        };
        let queue = Queue::recovered(stored, attributes, kind, &mut self.pages);
        self.register(queue);
        self.touch(stored.id);
        Ok(())
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn handle(&mut self, from: ConnectionId, command: Command, now: Timestamp) {
        self.now = now;
        let writes = self.outbox.writes;
        match command {
            Command::Connect { peer, sole } => self.connect(from, peer, sole),
            Command::Disconnect { lost } => self.disconnect(from, lost),
            Command::OpenProducer { link, target } => self.open_producer((from, link), target),
            Command::OpenConsumer { link, node, options } => {
                self.open_consumer((from, link), node, options);
            }
            Command::Close { link, for_good } => self.close_for_client((from, link), for_good),
            Command::Put(put) => self.put(from, put),
            Command::RefusePut { link, tag, unit, refusal } => {
                self.refuse_put((from, link), tag, unit, *refusal, false);
            }
            Command::AbortPut { link } => self.abort_put((from, link)),
            Command::Credit { link, limit, drain } => self.credit((from, link), limit, drain),
            Command::Written { link, weight } => self.written((from, link), weight),
            Command::FetchChunk { link, rest, index } => {
                self.fetch_chunk((from, link), rest, index)
            }
            Command::Settle { link, delivery, outcome, unit, tag } => {
                self.settle((from, link), delivery, outcome, unit, tag);
            }
            Command::Doom { unit, lost } => self.doom(from, Some(unit), &lost.refusal()),
            Command::Declare { link, tag } => self.declare((from, link), tag),
            Command::Discharge { link, tag, unit, commit } => {
                self.discharge((from, link), tag, unit, commit);
            }
            Command::Admin { link, tag, request } => self.admin((from, link), tag, *request),
        }
        if self.outbox.writes != writes
            && let Some(connection) = self.connections.get_mut(&from)
        {
            connection.barrier = self.outbox.latest();
        }
        self.outbox.boundary();
    }

    /// One sync has made the journal's records durable up to this one.
    pub fn durable(&mut self, record: RecordNumber) {
        self.syncs += 1;
        self.outbox.release(record);
    }

    pub fn loaded(&mut self, ticket: LoadTicket, loaded: Loaded) {
        self.take_loaded(ticket, loaded);
    }

    /// While a store is full, puts that need it are refused.
    pub fn set_full(&mut self, store: StoreId, full: bool) {
        self.full[store as usize] = full;
    }

    /// Expires, dispatches and evicts as the inputs so far and the time require.
    pub fn step(&mut self, now: Timestamp) -> &mut Output {
        self.now = now;
        self.sweep();
        self.dispatch();
        if self.advance_stop() {
            self.dispatch();
        }
        self.trim_cache();
        self.outbox.seal();
        &mut self.outbox.output
    }

    /// When to call [`Self::step`] if nothing else happens.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.next_sweep().into_iter().chain(self.stop_deadline()).min()
    }

    pub(crate) fn serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    /// Has the next step dispatch from this queue, if it still exists.
    pub(crate) fn touch(&mut self, id: QueueId) {
        if let Some(queue) = self.queues.get_mut(&id)
            && !std::mem::replace(&mut queue.dirty, true)
        {
            self.dirty.push(id);
        }
    }
}
