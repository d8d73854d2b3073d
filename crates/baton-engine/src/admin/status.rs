//! What the queue manager tells about itself.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::Timestamp;
use baton_model::admin::{
    ConnectionStatus, HaltStatus, QueueStatus, Role, RunState, Status, TokenStatus, TokenWorker,
    UnitStatus, WorkerState,
};
use baton_model::record::{Halt, QueueId};

use crate::connection::Unit;
use crate::queue::{Kind, Queue};
use crate::turns::Mode;
use crate::{ConnectionId, Engine};

pub(super) fn count_in(status: &mut Status, queue: &Queue) {
    if queue.is_stored() {
        status.queues += u64::from(queue.subscription().is_none());
        status.messages += queue.backlog.depth;
    }
}

impl Engine {
    pub(super) fn since(&self, then: Timestamp) -> u64 {
        self.now.saturating_sub(then)
    }

    pub(super) fn status(&self) -> Status {
        let mut status = self.status_without_queues();
        self.queues.values().for_each(|queue| count_in(&mut status, queue));
        status
    }

    pub(super) fn status_without_queues(&self) -> Status {
        let units = self.connections.values().flat_map(|connection| connection.units.values());
        Status {
            name: self.config.name.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            role: Role::Active,
            state: if self.is_running() { RunState::Running } else { RunState::Quiescing },
            epoch: self.epoch,
            uptime_ms: self.since(self.started_at),
            queues: 0,
            messages: 0,
            connections: self.connections.len() as u64,
            units_of_work: units.filter(|unit| unit.began_at.is_some()).count() as u64,
            disk_full: !self.stores.full.is_empty(),
            cache_bytes: (self.pages.bytes + self.inline_bytes) as u64,
            syncs: self.syncs,
            unreported_refusals: self.unreported_refusals,
        }
    }

    pub(super) fn queue_status(&self, id: QueueId) -> QueueStatus {
        let queue = &self.queues[&id];
        let strict = queue.turns.as_ref().filter(|turns| turns.mode == Mode::Strict);
        let halt_status = |halt: &Halt| HaltStatus {
            group: halt.group.clone(),
            message_id: halt.message_id.clone(),
            sequence: halt.position.sequence(),
            deliveries: halt.deliveries,
            last_consumer: halt.last_consumer.clone(),
            age_ms: self.since(halt.since),
        };
        let mut halts: Vec<_> = queue.halts.values().map(halt_status).collect();
        halts.sort_by_key(|halt| halt.sequence);
        QueueStatus {
            name: queue.name.to_string(),
            temporary: queue.is_temporary(),
            dynamic: matches!(queue.kind, Kind::Dynamic { .. }),
            created_at: queue.dates.created,
            altered_at: queue.dates.altered,
            depth: queue.backlog.depth,
            bytes: queue.backlog.bytes,
            held: queue.held(),
            awaiting_redelivery: queue.resting.len() as u64,
            uncommitted_puts: queue.uncommitted_puts,
            input_handles: queue.consumers.len() as u64,
            output_handles: queue.producers.len() as u64,
            enqueued: queue.enqueued,
            dequeued: queue.dequeued,
            removed: queue.removed,
            attributes: queue.attributes.clone(),
            inherited: queue.attributes.inherited(&queue.own),
            holder: strict.and_then(|turns| turns.group(0)?.holder).map(|(id, _)| id.0),
            halts,
        }
    }

    pub(super) fn list_queues(&self, pattern: &str) -> Vec<QueueStatus> {
        let listed = self.names.iter().filter(|(name, id)| {
            name.matches(pattern)
                && (pattern.starts_with('$')
                    || matches!(self.queues[id].kind, Kind::Local | Kind::Dynamic { .. }))
        });
        listed.map(|(_, id)| self.queue_status(*id)).collect()
    }

    pub(super) fn list_connections(&self) -> Vec<ConnectionStatus> {
        let mut list: Vec<_> =
            self.connections.keys().map(|id| self.connection_status(*id)).collect();
        list.sort_unstable_by_key(|status| status.id);
        list
    }

    fn connection_status(&self, id: ConnectionId) -> ConnectionStatus {
        let connection = &self.connections[&id];
        let mut units: Vec<UnitStatus> =
            self.work_of(id).filter_map(|unit| self.unit_status(id, unit)).collect();
        units.sort_by_key(|unit| std::cmp::Reverse(unit.age_ms));
        let input = self.consumers_of(id).filter(|consumer| !consumer.options.browse);
        ConnectionStatus {
            id: id.0,
            peer: connection.peer.clone(),
            age_ms: self.since(connection.connected_at),
            consuming: self.lasting_names(input.map(|consumer| consumer.queue)),
            unacknowledged: self.consumers_of(id).map(|c| c.unanswered.len() as u64).sum(),
            units_of_work: units,
        }
    }

    fn unit_status(&self, owner: ConnectionId, unit: &Unit) -> Option<UnitStatus> {
        Some(UnitStatus {
            age_ms: self.since(unit.working_since.or(unit.began_at)?),
            gets: unit.gets.len() as u64,
            puts: unit.puts.len() as u64,
            queues: self.lasting_names(unit.queues()),
            idle: self.is_idle(owner, unit),
        })
    }

    pub(super) fn lasting_names(&self, ids: impl Iterator<Item = QueueId>) -> Vec<String> {
        let queues =
            ids.filter_map(|id| self.queues.get(&id)).filter(|queue| !queue.is_temporary());
        let names: BTreeSet<_> = queues.map(|queue| queue.label()).collect();
        names.into_iter().map(ToString::to_string).collect()
    }

    pub(super) fn token_status(&self, id: QueueId) -> TokenStatus {
        let queue = &self.queues[&id];
        let mut line = BTreeMap::<ConnectionId, u64>::new();
        for key in self.line_of(queue) {
            let ticket = self.consumers[&key].ticket;
            line.entry(key.0).and_modify(|it| *it = ticket.min(*it)).or_insert(ticket);
        }
        let mut workers: Vec<TokenWorker> =
            self.connections.keys().filter_map(|connection| self.worker(*connection, id)).collect();
        workers.sort_by_key(|worker| {
            (worker.state, line.get(&ConnectionId(worker.connection)).copied(), worker.connection)
        });
        TokenStatus {
            queue: queue.name.to_string(),
            is_token_queue: queue.attributes.token,
            tokens: queue.backlog.depth,
            workers,
        }
    }

    /// The connection's part in the token pattern on this queue, if it has one.
    fn worker(&self, id: ConnectionId, token_queue: QueueId) -> Option<TokenWorker> {
        let connection = &self.connections[&id];
        let name = self.queues[&token_queue].name.as_str();
        let control = self.consumers_of(id).find(|c| c.options.controls.as_deref() == Some(name));
        let links =
            || self.consumers_of(id).filter(|c| c.queue == token_queue && !c.options.browse);

        let delivered =
            links().flat_map(|link| link.unanswered.values()).map(|token| token.sent_at);
        let gets = connection.units.values().flat_map(|unit| &unit.gets);
        let in_units = gets.filter(|get| get.at.queue == token_queue).map(|get| get.sent_at);
        let held_since = delivered.chain(in_units).min();
        let waiting_since = links().filter_map(|link| link.waiting_since).min();
        let is_working = connection.units.values().any(|unit| unit.working_since.is_some());
        let (state, since) = match (held_since, waiting_since) {
            (Some(since), _) if is_working || !self.is_waiting_for_work(id) => {
                (WorkerState::Holding, since)
            }
            (Some(since), _) => (WorkerState::HoldingIdle, since),
            (None, Some(since)) => (WorkerState::Waiting, since),
            (None, None) if control.is_some() || links().next().is_some() => {
                (WorkerState::Away, self.now)
            }
            (None, None) => return None,
        };
        Some(TokenWorker {
            connection: id.0,
            peer: connection.peer.clone(),
            state,
            since_ms: self.since(since),
            control_address: control.map(|link| self.queues[&link.queue].name.to_string()),
        })
    }
}
