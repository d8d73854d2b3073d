//! The engine's state and its entry points. The rules themselves are in `rules`.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::attribute::{ManagerAttributes, Settings, StoreSpec};
use baton_model::load::{Loaded, Recovered};
use baton_model::position::PAGE_SLOTS;
use baton_model::record::{ObjectKind, QueueId, RecordNumber};
use baton_model::wire::{DEAD_LETTER_QUEUE, UNDELIVERED_QUEUE};
use baton_model::{QueueName, Refusal, Timestamp};
use rustc_hash::FxHashMap;

use crate::access::Access;
use crate::admin::{Chore, Entries, Resumption};
use crate::backlog::{PageKey, PageTable};
use crate::branch::{Branches, NO_CONNECTION};
use crate::bridges::Bridges;
use crate::connection::{Connection, Newcomer};
use crate::fence::Fence;
use crate::link::{Consumer, LinkKey, Producer};
use crate::network::{Network, least_epoch};
use crate::outbox::Outbox;
use crate::queue::{Kind, Queue};
use crate::rules::{Phase, PutAnswer, Relocations};
use crate::sessions::Sessions;
use crate::store_id::StoreSet;
use crate::stores::Stores;
use crate::topics::{Topics, Tree};
use crate::watch::Watch;
use crate::{Command, ConnectionId, Encoding, LoadTicket, Output, StoreId};

/// Other objects are numbered from 1.
const MANAGER: QueueId = QueueId(0);

/// The queues that always exist, with their descriptions.
const SYSTEM_QUEUES: [(&str, &str); 2] = [
    (DEAD_LETTER_QUEUE, "Messages that could not be processed"),
    (UNDELIVERED_QUEUE, "Undelivered messages that asked to be preserved"),
];

#[derive(Clone, Debug)]
pub struct Config {
    /// The queue manager's name.
    pub name: String,
    /// A random number, which a new queue manager keeps as its identity.
    pub fresh_id: u64,
    /// An unknown queue or topic is created on first use.
    pub create_on_use: bool,
    /// Clients need grants.
    pub authorizes: bool,
    /// Logins and changes give notices, as refusals always do.
    pub audits: bool,
    /// There is one journal, and the other stores are only labels.
    pub replicated: bool,
    /// The most memory for messages and index pages. Pages with held messages may exceed it, and
    /// indexes of ids may take a quarter as much again.
    pub cache_bytes: usize,
    /// The most pages in memory, with the same exception.
    pub cache_pages: usize,
    /// How many of a page's slots are used. Tests lower it, to cross pages often.
    pub page_fill: usize,
    /// How long a quiesce waits for units of work, in milliseconds.
    pub stop_timeout: u64,
    pub encoding: Encoding,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            name: "QM1".to_owned(),
            fresh_id: 0,
            create_on_use: false,
            authorizes: false,
            audits: false,
            replicated: false,
            cache_bytes: 64 << 20,
            cache_pages: usize::MAX,
            page_fill: PAGE_SLOTS,
            stop_timeout: 30_000,
            encoding: Encoding::default(),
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
    pub(crate) identity: String,
    pub(crate) manager: ManagerAttributes,
    pub(crate) access: Access,
    /// Whose command came last.
    pub(crate) caller: ConnectionId,
    pub(crate) age_check_at: Timestamp,

    /// Boxed, since a queue takes nearly 2 KiB and up to half of the table is empty.
    pub(crate) queues: FxHashMap<QueueId, Box<Queue>>,
    pub(crate) names: BTreeMap<QueueName, QueueId>,
    /// The queues that are wildcard entries.
    pub(crate) patterns: Tree<QueueId>,
    pub(crate) topics: Topics,
    pub(crate) bridges: Bridges,
    pub(crate) network: Network,
    pub(crate) entries: Entries,
    /// The queues whose triggering is on, by their initiation queues.
    pub(crate) triggered: BTreeSet<(QueueName, QueueId)>,
    /// By client id: how many connections have it, and the one that has it to itself.
    pub(crate) client_ids: BTreeMap<String, (usize, Option<ConnectionId>)>,
    /// For each connection that waits for a client id, the one that holds it.
    pub(crate) contested: BTreeMap<ConnectionId, ConnectionId>,
    /// By user and instance.
    pub(crate) instances: BTreeMap<(String, String), ConnectionId>,
    pub(crate) sessions: Sessions,
    pub(crate) branches: Branches,
    pub(crate) connections: FxHashMap<ConnectionId, Connection>,
    pub(crate) producers: FxHashMap<LinkKey, Producer>,
    pub(crate) consumers: FxHashMap<LinkKey, Consumer>,
    /// Queues that may have something to dispatch.
    pub(crate) dirty: Vec<QueueId>,
    /// Consumers that cannot take their next message, to be closed once their queue is served.
    pub(crate) oversized: Vec<(LinkKey, Refusal)>,
    /// Ordered queues on which this command gave outcomes, and whether a turn ended.
    pub(crate) answered: Vec<(QueueId, bool)>,
    pub(crate) reviews: BTreeSet<(Timestamp, QueueId)>,
    pub(crate) resumptions: Vec<Resumption>,
    pub(crate) chores: Vec<Chore>,
    pub(crate) watch: Watch,
    pub(crate) fence: Fence,

    pub(crate) pages: PageTable,
    /// The page that eviction looked at last.
    pub(crate) eviction_hand: Option<PageKey>,
    /// The bytes of uncommitted puts in memory.
    pub(crate) inline_bytes: usize,
    pub(crate) stores: Stores,
    pub(crate) relocations: Relocations,
    /// Some destination has had `flow_control` since the start.
    pub(crate) controls_flow: bool,
    pub(crate) syncs: u64,
    commands: u64,
    pub(crate) unreported_refusals: u64,
    pub(crate) last_refused_put: Option<Refusal>,
    /// No further one is logged before this.
    pub(crate) quiet_until: Timestamp,
    pub(crate) outbox: Outbox,

    pub(crate) last_object: u64,
    /// Numbers deliveries, units of work and staged bodies.
    pub(crate) last_serial: u64,
}

impl Engine {
    /// Starts a new epoch on what the stores hold. `named` are those of [`StoreSpec::all`], and
    /// are numbered as in [`StoreId::named`]. A replicated queue manager has none. Fails if a
    /// stored definition makes no sense to this release.
    pub fn new(
        config: Config,
        recovered: &Recovered,
        named: &[(StoreSpec, Recovered)],
        now: Timestamp,
    ) -> Result<Self, Refusal> {
        let manager = ManagerAttributes::default();
        let epoch = (recovered.epoch + 1).max(least_epoch(recovered, now));
        let mut engine = Self {
            epoch,
            started_at: now,
            now,
            phase: Phase::Running,
            sessions: Sessions::new(manager.outcome_retention),
            branches: Branches::default(),
            identity: String::new(),
            manager,
            access: Access::new(),
            caller: NO_CONNECTION,
            age_check_at: 0,
            queues: FxHashMap::default(),
            names: BTreeMap::new(),
            patterns: Tree::default(),
            topics: Topics::default(),
            bridges: Bridges::default(),
            network: Network::default(),
            entries: Entries::default(),
            triggered: BTreeSet::new(),
            instances: BTreeMap::new(),
            client_ids: BTreeMap::new(),
            contested: BTreeMap::new(),
            connections: FxHashMap::default(),
            producers: FxHashMap::default(),
            consumers: FxHashMap::default(),
            dirty: Vec::new(),
            oversized: Vec::new(),
            answered: Vec::new(),
            reviews: BTreeSet::new(),
            resumptions: Vec::new(),
            chores: Vec::new(),
            watch: Watch::default(),
            fence: Fence::new(epoch),
            pages: PageTable::new(config.cache_bytes / 4),
            eviction_hand: None,
            inline_bytes: 0,
            stores: Stores::new(),
            relocations: Relocations::default(),
            controls_flow: false,
            syncs: 0,
            commands: 0,
            unreported_refusals: 0,
            last_refused_put: None,
            quiet_until: 0,
            outbox: Outbox::new(epoch),
            last_object: 0,
            last_serial: 0,
            config,
        };
        engine.recover(recovered, named)?;
        engine.recover_sweeps();
        engine.recover_branches(recovered, named)?;
        if engine.identity.is_empty() {
            engine.identity = format!("{:016x}", engine.config.fresh_id);
            engine.write_manager();
        }
        for (name, description) in SYSTEM_QUEUES {
            if !engine.names.contains_key(name) {
                let own = Settings::from([("description".to_owned(), description.to_owned())]);
                engine.create_queue(QueueName::trusted(name), own, Kind::Local);
            }
        }
        engine.refresh_from("");
        engine.review_all_lingering(true);
        engine.start_network();
        engine.outbox.boundary();
        Ok(engine)
    }

    pub(crate) fn set_manager(&mut self, attributes: ManagerAttributes) {
        self.sessions.retention = attributes.outcome_retention;
        (self.manager, self.age_check_at) = (attributes, self.now);
    }

    /// It is stored under its identity.
    pub(crate) fn write_manager(&mut self) {
        self.write_object(
            MANAGER,
            ObjectKind::Manager,
            self.identity.clone(),
            self.manager.settings(),
        );
    }

    /// Every input does this too. Without it, the ages in [`Self::figures`] stand still when idle.
    pub fn set_time(&mut self, now: Timestamp) {
        self.sessions.tick(now.saturating_sub(std::mem::replace(&mut self.now, now)));
    }

    /// Gives back the room that a busy spell has left in its buffers.
    pub fn shrink_buffers(&mut self) {
        self.outbox.output.effects.shrink_to_fit();
        self.outbox.output.stores.iter_mut().for_each(|work| work.records.shrink_to_fit());
        self.queues.values_mut().for_each(|queue| queue.backlog.pack());
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// How many commands it has been given.
    pub fn commands(&self) -> u64 {
        self.commands
    }

    pub fn handle(&mut self, from: ConnectionId, command: Command, now: Timestamp) {
        self.commands += 1;
        self.caller = from;
        self.set_time(now);
        if let Some(relocking) = &mut self.branches.relocking {
            return relocking.commands.push((from, command));
        } else if !self.is_running() && self.parks(from, &command) {
            return;
        }
        let writes = self.outbox.writes;
        match command {
            Command::Connect { peer, sole, instance } => {
                self.connect(Newcomer { id: from, peer: *peer, sole, instance })
            }
            Command::ConnectGateway { gateway, peer } => self.connect_gateway(from, gateway, *peer),
            Command::Answer { link, ticket, answer } => {
                self.take_answer((from, link), ticket, *answer)
            }
            Command::Sever { link, refusal } => self.sever((from, link), *refusal),
            Command::Advert { server, advert } => self.hear(from, server, advert),
            Command::Alive => self.refuse_contenders(from),
            Command::Disconnect { lost } => self.disconnect(from, lost),
            Command::OpenProducer { link, target } => self.open_producer((from, link), target),
            Command::OpenConsumer { link, node, options } => {
                self.open_consumer((from, link), node, options);
            }
            Command::Close { link, for_good } => self.close_for_client((from, link), for_good),
            Command::Put(put) => self.put(from, put),
            Command::RefusePut { link, tag, unit, unreported, refusal } => {
                let answer = PutAnswer { key: (from, link), tag, unit, unreported };
                self.refuse_put(answer, *refusal, false);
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
            Command::NameUnit { link, tag, unit, name } => {
                self.name_unit((from, link), tag, unit, name)
            }
            Command::Resolve { link, tag, name, age } => {
                self.resolve_unit((from, link), tag, name, age)
            }
            Command::Branch { link, tag, xid, request } => {
                self.branch_request((from, link), tag, &xid, request);
            }
            Command::Admin { link, tag, request } => self.admin((from, link), tag, *request),
        }
        self.note_answers(writes);
        if self.outbox.writes != writes
            && let Some(connection) = self.connections.get_mut(&from)
        {
            connection.barrier = self.outbox.join(connection.barrier, self.outbox.latest());
        }
        self.outbox.boundary();
    }

    /// One sync has made a store's records durable up to this one.
    pub fn durable(&mut self, store: StoreId, record: RecordNumber) {
        if store.is_durable() {
            self.syncs += 1;
            self.outbox.release(store, record);
        }
    }

    pub fn loaded(&mut self, ticket: LoadTicket, loaded: Loaded) {
        self.take_loaded(ticket, loaded);
        self.outbox.boundary();
    }

    /// While a store is full, puts that need it are refused.
    pub fn set_full(&mut self, store: StoreId, full: bool) {
        let others = self.stores.full.without(store);
        self.stores.full = if full { others.union(StoreSet::of(store)) } else { others };
    }

    /// What `store show` tells: the space that it takes, and why it cannot be reached.
    pub fn set_condition(&mut self, store: StoreId, disk_bytes: u64, trouble: Option<String>) {
        if let Some(store) = self.stores.by_id.get_mut(&store) {
            (store.disk_bytes, store.trouble) = (disk_bytes, trouble);
        }
        let troubled = self.stores.by_id.iter().filter(|(_, store)| store.trouble.is_some());
        self.stores.troubled = troubled.map(|(id, _)| *id).collect();
    }

    /// Marks one point between units of work in the records of every durable store, and returns
    /// those stores' names. The journal comes first.
    pub fn cut(&mut self, cut: u64) -> Vec<String> {
        self.outbox.cut(self.stores.open().map(|(id, _)| id).collect(), cut);
        self.stores.open().map(|(_, store)| store.spec.name.clone()).collect()
    }

    /// It has stopped, and has handed over its last record.
    pub fn is_finished(&self) -> bool {
        self.is_stopped() && self.outbox.is_drained()
    }

    /// Expires, dispatches and evicts as the inputs so far and the time require.
    pub fn step(&mut self, now: Timestamp) -> &mut Output {
        self.set_time(now);
        if !self.relock() {
            self.trim_cache();
            self.outbox.seal();
            return &mut self.outbox.output;
        }
        self.time_out_branches();
        self.end_old_units();
        self.end_reprieves();
        self.sweep();
        self.review_network();
        self.run_reviews();
        self.advance_chores();
        self.dispatch();
        while self.post_events() {
            self.dispatch();
        }
        if self.advance_stop() {
            self.dispatch();
        }
        self.outbox.boundary();
        self.advance_relocations();
        self.sessions.write_forgotten(&mut self.outbox);
        self.trim_cache();
        self.outbox.seal();
        &mut self.outbox.output
    }

    /// When to call [`Self::step`] if nothing else happens.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let review = self.reviews.first().map(|(at, _)| *at);
        let timeout = self.branches.deadlines.first().map(|(at, _)| *at);
        let deadlines = [
            self.next_sweep(),
            review,
            timeout,
            self.next_age_check(),
            self.access.reprieve_ends,
            self.stop_deadline(),
            self.network.deadline(),
        ];
        deadlines.into_iter().flatten().min().filter(|_| self.branches.relocking.is_none())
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
