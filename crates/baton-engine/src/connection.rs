//! A client's connection and its units of work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baton_model::admin::Peer;
use baton_model::gateway::Heading;
use baton_model::record::{BodyId, Place, QueueId};
use baton_model::xa::Xid;
use baton_model::{MessageInfo, Priority, QueueAttributes, Refusal, Timestamp};
use bytes::Bytes;
use smallvec::SmallVec;

use crate::access::Pass;
use crate::outbox::Barrier;
use crate::queue::Queue;
use crate::store_id::StoreSet;
use crate::{ConnectionId, LinkId, Outcome, Sequence, StoreId, Tag, UnitId};

pub struct Connection {
    pub peer: Peer,
    pub pass: Pass,
    pub instance: Option<String>,
    pub connected_at: Timestamp,
    pub links: BTreeSet<LinkId>,
    pub units: BTreeMap<UnitId, Unit>,
    /// The puts and gets in all its units.
    pub uncommitted: usize,
    /// The newest record that its commands made or its ended links wait for. A close is confirmed
    /// after this, so that a client that has said goodbye knows its acknowledgements are kept.
    pub barrier: Barrier,
    /// The weight of its deliveries that are not yet written, and its consumers that wait for that.
    pub unwritten: usize,
    pub throttled: Vec<LinkId>,
    /// A quiesce has woken one of its gets.
    pub woken: bool,
    /// It asked for the stop, so it is kept until the process ends: that is its answer.
    pub awaits_stop: bool,
    /// It began new work during a handover, so nothing more that it asks is done.
    pub is_parked: bool,
    /// Those that get its client id if it turns out to be dead, oldest first.
    pub contenders: Vec<Newcomer>,
    /// The gateway that made it, or the route that it has joined.
    pub gateway: Option<QueueId>,
    /// That gateway made it, so it was never let in as a client is.
    pub is_agent: bool,
}

/// A connection that has yet to be let in.
pub struct Newcomer {
    pub id: ConnectionId,
    pub peer: Peer,
    pub sole: bool,
    pub instance: Option<String>,
}

impl Connection {
    pub fn new(peer: Peer, instance: Option<String>, connected_at: Timestamp) -> Self {
        let (links, units) = Default::default();
        Self {
            peer,
            pass: Pass::default(),
            instance,
            connected_at,
            links,
            units,
            uncommitted: 0,
            barrier: Barrier::NONE,
            unwritten: 0,
            throttled: Vec::new(),
            woken: false,
            awaits_stop: false,
            is_parked: false,
            contenders: Vec::new(),
            gateway: None,
            is_agent: false,
        }
    }
}

/// One of the queues that a message goes to.
#[derive(Clone)]
pub struct Route {
    pub queue: QueueId,
    /// Where it goes if it is stored at all.
    pub store: StoreId,
    /// The message does not mind if this queue has gone.
    pub is_subscription: bool,
    /// It came by a topic or a bridge, and so leads to no reports.
    pub is_copy: bool,
    /// What its duplicate id is mixed with. The same id from two sources is no repeat.
    pub source_key: u64,
    /// Its id had been seen when it was put, so it was not asked to fit.
    pub is_repeat: bool,
    /// It has `flow_control`.
    pub is_controlled: bool,
    /// The attributes of the topic that it was published on, unless they are all the defaults.
    pub topic: Option<Arc<QueueAttributes>>,
    /// Where it goes from this transmission queue.
    pub heading: Option<Arc<Heading>>,
}

impl Route {
    pub fn to(queue: QueueId, store: StoreId) -> Self {
        Self {
            queue,
            store,
            is_subscription: false,
            is_copy: false,
            source_key: 0,
            is_repeat: false,
            is_controlled: false,
            topic: None,
            heading: None,
        }
    }

    pub fn dedup_key(&self, id: u128) -> u128 {
        id ^ u128::from(self.source_key)
    }

    pub fn rules<'a>(&'a self, queue: &'a Queue) -> &'a QueueAttributes {
        self.topic.as_deref().unwrap_or(&queue.attributes)
    }
}

pub type Routes = SmallVec<[Route; 1]>;

/// Each store that a route leads to, once.
pub fn stores_of(routes: &Routes) -> impl Iterator<Item = StoreId> {
    routes.iter().map(|route| route.store).collect::<StoreSet>().iter()
}

pub enum Body {
    Inline(Bytes),
    /// Under this name in the store of every route.
    Staged(BodyId),
}

/// A message that has been admitted, but has no place in its queues yet.
pub struct Arrival {
    pub routes: Routes,
    pub priority: Priority,
    pub info: MessageInfo,
    pub body: Body,
    pub dedup_id: Option<u128>,
    /// Who put it, once it is in a branch and may outlast its connection.
    pub user: Option<Arc<str>>,
}

/// A delivery whose outcome takes effect at commit.
pub struct Get {
    pub link: LinkId,
    pub at: Place,
    pub outcome: Outcome,
    pub tag: Option<Tag>,
    pub sent_at: Timestamp,
}

pub struct Unit {
    pub coordinator: LinkId,
    pub name: Option<Sequence>,
    /// The branch that its commit hands its work to.
    pub branch: Option<Box<Xid>>,
    pub puts: Vec<Arrival>,
    pub gets: Vec<Get>,
    consumed: SmallVec<[(QueueId, u64); 2]>,
    /// The bytes of its puts, and of those that are kept in memory.
    pub bytes: u64,
    pub inline_bytes: usize,
    /// Why it can only be backed out.
    pub doomed: Option<Box<Refusal>>,
    /// Puts whose last chunk has not come.
    pub uploads: usize,
    /// Its first work, and its first on a queue that is not a token queue.
    pub began_at: Option<Timestamp>,
    pub working_since: Option<Timestamp>,
}

impl Unit {
    pub fn new(coordinator: LinkId) -> Self {
        Self {
            coordinator,
            name: None,
            branch: None,
            puts: Vec::new(),
            gets: Vec::new(),
            consumed: SmallVec::new(),
            bytes: 0,
            inline_bytes: 0,
            doomed: None,
            uploads: 0,
            began_at: None,
            working_since: None,
        }
    }

    pub fn routes(&self) -> impl Iterator<Item = &Route> {
        self.puts.iter().flat_map(|put| &put.routes)
    }

    pub fn queues(&self) -> impl Iterator<Item = QueueId> {
        self.gets.iter().map(|get| get.at.queue).chain(self.routes().map(|route| route.queue))
    }

    /// Its gets, and its puts once for each route.
    pub fn messages(&self) -> usize {
        self.gets.len() + self.puts.iter().map(|put| put.routes.len().max(1)).sum::<usize>()
    }

    /// Takes on another's work, behind its own.
    pub fn absorb(&mut self, mut other: Self) {
        self.puts.append(&mut other.puts);
        other.gets.into_iter().for_each(|get| self.add_get(get));
        self.bytes += other.bytes;
        self.inline_bytes += other.inline_bytes;
        self.began_at = self.began_at.or(other.began_at);
        self.working_since = self.working_since.or(other.working_since);
    }

    /// Leaves it open and unbound, with nothing done.
    pub fn take_work(&mut self) -> Self {
        let (doomed, uploads) = (self.doomed.take(), self.uploads);
        std::mem::replace(self, Self { doomed, uploads, ..Self::new(self.coordinator) })
    }

    /// How many messages its commit will take off a queue.
    pub fn consumes_from(&self, queue: QueueId) -> u64 {
        self.consumed.iter().find(|(from, _)| *from == queue).map_or(0, |(_, count)| *count)
    }

    pub fn add_get(&mut self, get: Get) {
        if get.outcome == Outcome::Accepted {
            match self.consumed.iter_mut().find(|(from, _)| *from == get.at.queue) {
                Some((_, count)) => *count += 1,
                None => self.consumed.push((get.at.queue, 1)),
            }
        }
        self.gets.push(get);
    }

    pub fn note_work(&mut self, on_token_queue: bool, now: Timestamp) {
        self.began_at.get_or_insert(now);
        if !on_token_queue {
            self.working_since.get_or_insert(now);
        }
    }

    /// Keeps the first reason: the others usually follow from it.
    pub fn doom(&mut self, refusal: &Refusal) {
        self.doomed.get_or_insert_with(|| Box::new(refusal.clone()));
    }
}
