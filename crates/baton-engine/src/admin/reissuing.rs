//! Putting a chosen message somewhere else, by the same rules as its administrator's own put.
//!
//! A retry rewrites the first chunk, which shifts the others. So a large message is read and
//! staged a chunk at a time, and only then takes the original's place.

use baton_model::access::{Object, Right};
use baton_model::address::{Address, Kind, SubscriptionAddress};
use baton_model::limits::CHUNK_BYTES;
use baton_model::load::Load;
use baton_model::message::{Attempts, Traits};
use baton_model::record::{BodyId, Place};
use baton_model::selector::{Field, Operand};
use baton_model::{MessageInfo, ReasonCode, Refusal, Timestamp, wire};
use bytes::BytesMut;

use super::chosen::{Chore, Fate, Progress};
use crate::access::Need;
use crate::backlog::Entry;
use crate::connection::{Arrival, Body, Routes, stores_of};
use crate::effect::Purpose;
use crate::link::Destination;
use crate::rules::{object, right_to_put};
use crate::{Engine, Facts, Node, Put, StoreId};

/// Where a message is to go.
#[derive(Clone)]
pub struct Onward {
    address: String,
    /// Absent for a subscription.
    node: Option<Node>,
}

pub struct Reissue {
    pub address: String,
    pub routes: Routes,
    put: Put,
    info: MessageInfo,
    /// Present if it is longer than a chunk.
    body: Option<BodyId>,
    unstaged: BytesMut,
    /// The original's store, and its chunks that have yet to be read.
    source: Option<StoreId>,
    unread: std::ops::Range<u32>,
    is_loading: bool,
    is_lost: bool,
}

impl Reissue {
    /// All is read, and staged if it is to be.
    pub fn is_whole(&self) -> bool {
        self.unread.is_empty() && (self.body.is_none() || self.unstaged.is_empty())
    }

    pub fn take_chunk(&mut self, bytes: Option<&[u8]>) {
        (self.is_loading, self.is_lost) = (false, bytes.is_none());
        if let Some(bytes) = bytes {
            self.unstaged.extend_from_slice(bytes);
            self.unread.start += 1;
        }
    }

    pub fn into_arrival(self, now: Timestamp) -> Arrival {
        let body = self.body.map_or(Body::Inline(self.unstaged.freeze()), Body::Staged);
        let (routes, priority, info) =
            (self.routes, self.put.priority, MessageInfo { put_at: now, ..self.info });
        // Its duplicate id has been seen, and would have it dropped.
        Arrival { routes, priority, info, body, dedup_id: None, user: None }
    }
}

/// What a message keeps as it starts afresh.
fn renewed(mut info: MessageInfo, is_retry: bool) -> MessageInfo {
    info.attempts = Attempts::default();
    if is_retry && info.dead_letter.take().is_some() {
        // The time in its bytes has not held since it died.
        info.traits.set(Traits::WRONG_EXPIRY, true);
    }
    if info.transit().is_some() || info.sender().is_some() {
        let extras = info.extras_mut();
        (extras.transit, extras.sender) = (None, None);
    }
    info
}

impl Engine {
    /// `bare` is what a name without a prefix means.
    pub(super) fn onward(&self, text: &str, bare: fn(String) -> Node) -> Result<Onward, Refusal> {
        let address = format!("{text:.1024}");
        if SubscriptionAddress::parse(&address).is_some() {
            return Ok(Onward { address, node: None });
        }
        let Address { name, queue_manager, kind, .. } = Address::parse(&address)?;
        let node = match (kind, queue_manager.filter(|it| *it != self.config.name)) {
            (_, Some(manager)) => Node::remote(manager, name),
            (Some(Kind::Topic), _) => Node::Topic(name.to_owned()),
            (Some(Kind::Queue), _) => Node::Queue(name.to_owned()),
            (None, _) => bare(name.to_owned()),
        };
        let node = Some(self.without_server(&node).unwrap_or(node));
        Ok(Onward { address, node })
    }

    pub(super) fn need_to_put(&self, to: &Onward) -> Need {
        to.node.as_ref().map_or((Right::Administer, Object::Manager), |node| {
            let kind = self.kind_of(node).unwrap_or(Kind::Queue);
            (right_to_put(kind), object(kind, node.name()))
        })
    }

    /// A letter that was loaded, imported or forwarded has its source among its own properties.
    fn origin_of(&self, at: Place, info: &MessageInfo, head: &[u8]) -> Result<Onward, Refusal> {
        let written =
            (self.config.encoding.read_field)(head, &Field::Property(wire::DLQ_SOURCE.into()));
        match (&info.dead_letter, written) {
            (Some(letter), _) => self.onward(letter.source.as_str(), Node::Queue),
            (None, Operand::Text(source)) if !source.is_empty() => {
                self.onward(&source, Node::Queue)
            }
            _ => {
                let (name, cause) = (&self.queues[&at.queue].name, "the message names no source");
                Err(Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, cause)
                    .with_remedy("Move it to a queue."))
            }
        }
    }

    /// Routes a message whose first chunk is at hand.
    pub(super) fn begin_reissue(
        &mut self,
        chore: &mut Chore,
        at: Place,
        entry: &Entry,
    ) -> Result<Reissue, Refusal> {
        let (stored, encoding) =
            (entry.head.as_ref().expect("it was loaded"), self.config.encoding);
        let (to, head) = match &chore.fate {
            Fate::Move(to) => (to.clone(), stored.clone()),
            _ => (self.origin_of(at, &entry.info, stored)?, (encoding.for_retry)(stored)),
        };
        let mut info = renewed(entry.info.clone(), matches!(chore.fate, Fate::Retry));
        info.size = info.size - stored.len() as u32 + head.len() as u32;
        let (from, link) = chore.link;
        let destination = match SubscriptionAddress::parse(&to.address) {
            Some(address) => {
                self.require(from, Right::Administer, Object::Manager)?;
                Destination::Queue(self.subscription_at(address)?)
            }
            None => Destination::Relay,
        };
        let put = Put {
            link,
            tag: None,
            unit: None,
            to: to.node,
            durable: info.durable,
            priority: at.position.priority(),
            time_to_live: None,
            delayed_until: None,
            length: (encoding.body_length)(&head, info.size.into()),
            bytes: head.clone(),
            more: false,
            facts: Facts { keys: info.keys, traits: info.traits, ..Facts::default() },
        };
        let routes = self.route(from, &destination, &put, &info)?;
        if routes.iter().any(|route| route.queue == at.queue && !route.is_copy) {
            return Err(Refusal::new(
                ReasonCode::OPTIONS_ERROR,
                to.address,
                "the message is there already",
            )
            .with_remedy("Move it to another queue."));
        }
        self.admit(from, &routes, &put, info.size.into(), false)?;
        chore.batch_bytes += head.len();
        Ok(Reissue {
            address: to.address,
            routes,
            put,
            body: info.is_chunked().then(|| BodyId(self.serial())),
            info,
            unstaged: BytesMut::from(&head[..]),
            source: entry.store,
            unread: 1..entry.info.size.div_ceil(CHUNK_BYTES as u32),
            is_loading: false,
            is_lost: false,
        })
    }

    /// Its queues may have changed while it was being copied.
    pub(super) fn admit_reissue(&self, chore: &Chore, reissue: &Reissue) -> Result<(), Refusal> {
        self.admit(chore.link.0, &reissue.routes, &reissue.put, reissue.info.size.into(), false)
    }

    /// Stages a chunk if one is ready, or else asks for the next.
    pub(super) fn copy_on(
        &mut self,
        chore: &mut Chore,
        at: Place,
        reissue: &mut Reissue,
    ) -> Result<Progress, Refusal> {
        if reissue.is_loading {
            return Ok(Progress::Loading);
        }
        self.admit_reissue(chore, reissue)?;
        let is_ready = reissue.unread.is_empty() || reissue.unstaged.len() >= CHUNK_BYTES;
        if let Some(body) = reissue.body.filter(|_| is_ready) {
            let chunk = reissue.unstaged.split_to(reissue.unstaged.len().min(CHUNK_BYTES)).freeze();
            self.stage(&reissue.routes, body, &chunk);
            // An asynchronous store too must keep up.
            self.outbox.involve(stores_of(&reissue.routes).filter(|it| it.is_durable()).collect());
            if stores_of(&reissue.routes).any(StoreId::is_durable) {
                self.outbox.insist();
            }
            chore.batch_bytes += chunk.len();
            return Ok(Progress::Going);
        }
        let Some(store) = reissue.source.filter(|it| !reissue.is_lost && self.stores.is_open(*it))
        else {
            let cause = "the message left its queue or its store while it was being read";
            return Err(
                Refusal::new(ReasonCode::NO_MSG_AVAILABLE, "", cause).with_remedy("Browse again.")
            );
        };
        reissue.is_loading = true;
        let load = Load::Chunk { at, index: reissue.unread.start };
        self.outbox.load(store, Purpose::Chosen { serial: chore.serial }, load);
        Ok(Progress::Loading)
    }

    /// After a stop, what was staged ends with the epoch.
    pub(super) fn give_up_reissue(&mut self, reissue: Option<Box<Reissue>>) {
        if let Some(reissue) = reissue.filter(|_| !self.is_stopped())
            && let Some(body) = reissue.body
        {
            self.discard(&reissue.routes, body);
        }
    }
}
