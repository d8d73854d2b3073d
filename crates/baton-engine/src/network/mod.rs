//! Other queue managers and systems: gateways, the links that they carry, and the map of routes.
//!
//! A link empties a transmission queue. Each message there has a number that only grows, and the
//! receiver stores the highest of each lane in the same record as the message. So the sender just
//! starts from the front of its queue after any failure, and the receiver knows what it has.

mod addressing;
mod adverts;
mod agents;
mod arrivals;
mod demand;
mod exports;
mod gateways;
mod ledger;
mod map;
mod multicast;
mod receiving;
mod sending;
mod streams;
mod supply;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

pub use addressing::{ANY_GROUP, circle};
pub use agents::Assignment;
use baton_model::attribute::{QueueType, Settings};
use baton_model::gateway::{Heading, LANE_COUNT};
use baton_model::load::Recovered;
use baton_model::message::NEVER;
use baton_model::record::{ObjectKind, Place, QueueId};
use baton_model::{MessageInfo, Position, QueueName, Timestamp, epoch};
pub use exports::uses_transports;
pub use gateways::{Gateway, Gateways};
pub use ledger::Ledgers;
use rustc_hash::FxHashMap;
pub use sending::Outlet;

use crate::Engine;
use crate::backlog::Next;
use crate::link::LinkKey;
use crate::queue::{Kind, Queue};

#[derive(Default)]
pub struct Network {
    pub gateways: Gateways,
    pub ledgers: Ledgers,
    pub atlas: adverts::Atlas,
    pub multicast: multicast::Multicast,
    inlets: FxHashMap<LinkKey, receiving::Inlet>,
    /// By the queue that each is to empty.
    offers: BTreeMap<QueueId, sending::Offer>,
    relays: BTreeMap<QueueId, streams::Relay>,
    /// No stream from the queue is offered before this.
    pauses: BTreeMap<QueueId, Timestamp>,
    /// Relays that have lost their onward link, and have yet to close the other.
    stranded: Vec<QueueId>,
    demands: BTreeMap<QueueId, demand::Demand>,
    /// By the server that asked, and its routed queue.
    supplies: BTreeMap<(String, String), LinkKey>,
    /// Those last used, so that a run of messages shares one.
    headings: VecDeque<Arc<Heading>>,
    review_at: Option<Timestamp>,
}

/// Links number their messages from the epoch. So that a copy of the data directory, put back, uses
/// no number again, that keeps up with the clock once there is a gateway.
pub fn least_epoch(recovered: &Recovered, now: Timestamp) -> u64 {
    let mut definitions = recovered.queues.iter().filter_map(|it| it.definition.as_ref());
    let has_gateway = definitions.any(|it| it.kind == ObjectKind::Gateway);
    if has_gateway { epoch::of_clock(now / 1000) } else { 0 }
}

impl Network {
    pub fn deadline(&self) -> Option<Timestamp> {
        self.review_at
    }

    fn review_by(&mut self, at: Timestamp) {
        self.review_at = Some(self.review_at.unwrap_or(NEVER).min(at));
    }
}

impl Engine {
    /// Follows recovery, so that the first put finds its way.
    pub(crate) fn start_network(&mut self) {
        for id in self.network.gateways.by_id.keys().copied().collect::<Vec<_>>() {
            self.provide_export_queue(id);
        }
        self.note_routes_changed();
        self.review_adverts();
    }

    pub(crate) fn is_needed_by_gateway(&self, queue: &Queue) -> bool {
        let name = queue.name.as_str();
        let server = name.strip_prefix(adverts::ROUTE_QUEUE_PREFIX);
        let mut gateways = self.network.gateways.by_id.values();
        server.is_some_and(|server| self.route_queue_for(server) == Some(queue.id))
            || gateways.any(|gateway| gateway.export_queue().is_some_and(|it| it == name))
    }

    pub(crate) fn note_queue_deleted(&mut self, queue: &Queue) {
        self.network.demands.remove(&queue.id);
        self.network.pauses.remove(&queue.id);
        self.network.multicast.forget(queue.id);
        self.network.gateways.revision += u64::from(uses_transports(&queue.attributes));
        if let Some(subscription) = queue.subscription() {
            self.note_interest(Some(&subscription.topic));
        }
    }

    /// Runs between commands, where it may define queues and close links.
    pub(crate) fn review_network(&mut self) {
        if self.network.review_at.take_if(|at| *at <= self.now).is_none() {
            return;
        }
        self.tell_bereft_daemons();
        self.close_stranded_relays();
        self.end_lapsed_supplies();
        self.review_adverts();
        self.outbox.boundary();
    }

    /// What comes before a queue's consumers are served. Says whether they may be.
    #[inline]
    pub(crate) fn before_serving(&mut self, id: QueueId) -> bool {
        !self.queues[&id].is_xmit() || self.tend_xmit_queue(id)
    }

    fn tend_xmit_queue(&mut self, id: QueueId) -> bool {
        let is_clear = self.discard_arrived(id);
        self.wake_sender(id);
        self.offer_stream(id);
        is_clear
    }

    /// What comes after. Says whether more may yet come for a consumer that drains.
    #[inline]
    pub(crate) fn after_serving(&mut self, id: QueueId) -> bool {
        self.queues[&id].attributes.kind == QueueType::Remote && self.tend_routed_queue(id)
    }

    /// Finds or makes a transmission queue of the queue manager's own.
    fn own_xmit_queue(&mut self, name: &str, more: &[(&str, &str)]) -> QueueId {
        self.names.get(name).copied().unwrap_or_else(|| {
            let pairs = more.iter().chain(&[("usage", "xmit")]);
            let own: Settings = pairs.map(|it| (it.0.to_owned(), it.1.to_owned())).collect();
            self.create_queue(QueueName::trusted(name), own, Kind::Local)
        })
    }

    /// Has `take` remove messages from the front of each lane while they are due. Says whether
    /// that is done, or waits for a page.
    fn take_from_front(
        &mut self,
        id: QueueId,
        is_due: impl Fn(usize, &MessageInfo) -> bool,
        take: impl Fn(&mut Self, Place),
    ) -> bool {
        for lane in 0..LANE_COUNT {
            loop {
                let backlog = &mut self.queues.get_mut(&id).expect("the queue exists").backlog;
                match backlog.next(Position::new(lane, 0)) {
                    Next::NeedsLoad(at) if at.lane() == lane => {
                        backlog.load(at, 0, &mut self.pages, &mut self.outbox);
                        return false;
                    }
                    Next::Ready(at)
                        if at.lane() == lane && is_due(lane, &backlog.entry(at).info) =>
                    {
                        take(self, Place { queue: id, position: at });
                        self.outbox.boundary();
                    }
                    _ => break,
                }
            }
        }
        true
    }
}
