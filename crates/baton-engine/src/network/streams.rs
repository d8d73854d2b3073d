//! The links of routes. Each runs from a server to the next one that stores, by whatever path is
//! up. The servers between pass its messages on, and its confirmations back, and store nothing.

use baton_model::attribute::Settings;
use baton_model::gateway::{Family, Hello};
use baton_model::record::{Place, QueueId};
use baton_model::{Position, QueueName, ReasonCode, Refusal};
use rustc_hash::FxHashMap;

use super::Outlet;
use super::adverts::ROUTE_QUEUE_PREFIX;
use crate::link::LinkKey;
use crate::queue::{Kind, Queue};
use crate::{ConnectionId, Engine, Tag};

/// Between a stream's failure and its next offer, unless the map changes.
const PAUSE_MS: u64 = 500;
/// Of the series of numbers that all of a server's streams share.
const STREAMS: QueueId = QueueId(0);

/// A temporary queue between two links. It goes with the inward one.
pub struct Relay {
    inlet: LinkKey,
    /// What to confirm when each message has left.
    unconfirmed: FxHashMap<Position, Tag>,
}

impl Engine {
    /// A route that is up, and its newest connection.
    pub(super) fn connection_to(&self, neighbour: &str) -> Option<(QueueId, ConnectionId)> {
        let route = self.network.gateways.find(Family::Route, neighbour)?;
        Some((route, *self.network.gateways.by_id[&route].joined.last()?))
    }

    fn path_from(&self, queue: &Queue) -> Option<&Vec<String>> {
        let server = queue.name.as_str().strip_prefix(ROUTE_QUEUE_PREFIX)?;
        Some(&self.network.atlas.servers.get(server)?.path).filter(|path| !path.is_empty())
    }

    /// Opens a link for a route's queue that has messages and none.
    pub(super) fn offer_stream(&mut self, id: QueueId) {
        let queue = &self.queues[&id];
        if queue.opened_exclusively
            || queue.backlog.depth == 0
            || self.network.offers.contains_key(&id)
        {
            return;
        }
        let Some(path) = self.path_from(queue).cloned() else { return };
        if let Some(&until) = self.network.pauses.get(&id).filter(|until| **until > self.now) {
            return self.review_by(id, until);
        }
        if let Some((route, connection)) = self.connection_to(&path[0]) {
            let (origin, source) = (self.config.name.clone(), self.identify(STREAMS));
            let hello =
                Hello { channel: None, origin, source, onward: path[1..].to_vec(), reset: None };
            self.offer(connection, id, Outlet::Stream { route, path }, hello);
        }
    }

    pub(crate) fn note_stream_gone(&mut self, queue: QueueId) {
        if self.network.relays.contains_key(&queue) {
            self.network.stranded.push(queue);
            self.network.review_by(self.now);
        } else if self.queues.contains_key(&queue) {
            self.network.pauses.insert(queue, self.now + PAUSE_MS);
            self.touch(queue);
        }
    }

    /// Gives every depot a queue, and every stream the best path.
    pub(super) fn align_streams(&mut self) {
        let servers = self.network.atlas.servers.iter();
        let depots: Vec<_> =
            servers.filter(|(name, it)| it.depot == **name).map(|it| it.0.clone()).collect();
        for depot in depots {
            self.own_xmit_queue(&format!("{ROUTE_QUEUE_PREFIX}{depot}"), &[]);
        }
        let named = self.names.range(QueueName::trusted(ROUTE_QUEUE_PREFIX)..);
        let named = named.take_while(|(name, _)| name.as_str().starts_with(ROUTE_QUEUE_PREFIX));
        for id in named.map(|(_, id)| *id).collect::<Vec<_>>() {
            let queue = &self.queues[&id];
            let (server, best) =
                (&queue.name.as_str()[ROUTE_QUEUE_PREFIX.len()..], self.path_from(queue));
            let is_astray = |key: &&LinkKey| matches!(self.consumers[key].outlet.as_deref(), Some(Outlet::Stream { path, .. }) if Some(path) != best);
            let is_needed =
                self.network.atlas.servers.get(server).is_some_and(|it| it.depot == server);
            if let Some(&key) = queue.consumers.iter().find(is_astray) {
                self.end_link(key);
            }
            if !is_needed && self.queues[&id].is_idle() {
                self.delete_queue(id);
            }
            self.touch(id);
        }
        self.network.pauses.clear();
        let routed: Vec<_> = self.network.demands.keys().copied().collect();
        routed.into_iter().for_each(|id| self.touch(id));
    }

    /// Opens the next leg of a stream that passes through, and returns the queue between the two.
    pub(super) fn open_relay(
        &mut self,
        inlet: LinkKey,
        mut hello: Hello,
    ) -> Result<QueueId, Refusal> {
        let path = hello.onward.clone();
        let (route, connection) = self.connection_to(&hello.onward.remove(0)).ok_or_else(|| {
            let cause = format!("the route to it from {} is not up", self.config.name);
            Refusal::new(ReasonCode::CHANNEL_NOT_AVAILABLE, &path[0], cause)
                .with_remedy("Look at it there with `baton route status`.")
        })?;
        let (id, own) = (self.new_object(), Settings::from([("usage".into(), "xmit".into())]));
        let name = QueueName::trusted(&self.temporary_name(id));
        self.add_queue(Queue::new(id, name, own, Kind::Temporary(inlet)));
        self.network.relays.insert(id, Relay { inlet, unconfirmed: FxHashMap::default() });
        self.offer(connection, id, Outlet::Stream { route, path }, hello);
        Ok(id)
    }

    /// Follows the put of a message that is to be confirmed when it leaves.
    pub(super) fn await_relay(&mut self, id: QueueId, lane: usize, tag: Tag) {
        let position = Position::new(lane, self.queues[&id].next_sequence[lane] - 1);
        self.network.relays.get_mut(&id).expect("it is a relay").unconfirmed.insert(position, tag);
    }

    /// A message has left a transmission queue.
    pub(crate) fn note_departure(&mut self, at: Place) {
        if let Some(relay) = self.network.relays.get_mut(&at.queue)
            && let Some(tag) = relay.unconfirmed.remove(&at.position)
        {
            let inlet = relay.inlet;
            self.confirm_to_link(inlet, Some(tag), crate::outbox::Barrier::NONE);
        }
    }

    /// Its sender starts again from the first message that was not confirmed.
    pub(super) fn close_stranded_relays(&mut self) {
        while let Some(id) = self.network.stranded.pop() {
            let Some(&Relay { inlet, .. }) = self.network.relays.get(&id) else { continue };
            let cause = "the next leg of the path has ended";
            let refusal = Refusal::new(ReasonCode::CHANNEL_NOT_AVAILABLE, &self.config.name, cause);
            self.close_link(inlet, refusal.with_remedy("See why there, with `baton route list`."));
        }
    }
}
