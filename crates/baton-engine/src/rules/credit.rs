//! How much a consumer may be sent, and its place in the waiting line.

use crate::link::{CONNECTION_WINDOW_BYTES, LinkKey};
use crate::{ConnectionId, Engine};

impl Engine {
    pub(crate) fn credit(&mut self, key: LinkKey, limit: u32, drain: bool) {
        let Some(consumer) = self.consumers.get_mut(&key) else { return };
        consumer.grant(limit, drain);
        let queue = self.queues.get_mut(&consumer.queue).expect("an open link's queue exists");
        queue.draining.retain(|other| *other != key);
        if drain {
            queue.draining.push(key);
        }
        let id = queue.id;
        self.review_waiting(key);
        self.touch(id);
    }

    pub(crate) fn written(&mut self, key: LinkKey, weight: usize) {
        if let Some(consumer) = self.consumers.get_mut(&key) {
            let weight = weight.min(consumer.unwritten);
            consumer.unwritten -= weight;
            self.review_waiting(key);
            self.widen_window(key.0, weight);
        }
    }

    pub(crate) fn widen_window(&mut self, id: ConnectionId, weight: usize) {
        let connection = self.connections.get_mut(&id).expect("a link has a connection");
        connection.unwritten -= weight;
        if connection.unwritten < CONNECTION_WINDOW_BYTES {
            for link in std::mem::take(&mut connection.throttled) {
                if let Some(consumer) = self.consumers.get_mut(&(id, link)) {
                    consumer.throttled = false;
                    self.review_waiting((id, link));
                }
            }
        }
    }

    /// Has a consumer join or leave its queue's waiting line, as it now can or cannot take more.
    pub(crate) fn review_waiting(&mut self, key: LinkKey) {
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        let (id, can_take) = (consumer.queue, consumer.can_take());
        // A deleted queue's links close one at a time, and each may wake those that are left.
        if consumer.options.browse || !self.queues.contains_key(&id) {
            return self.touch(id);
        } else if can_take == consumer.waiting_since.is_some() {
            return;
        } else if can_take {
            self.join_line(key);
        } else {
            consumer.waiting_since = None;
            self.queue_mut(id).leave_line(key);
        }
        self.touch(id);
    }

    /// At the back, unless it has a place kept for it.
    fn join_line(&mut self, key: LinkKey) {
        let next_ticket = self.serial();
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        consumer.waiting_since = Some(self.now);
        let waiting = &mut self.queues.get_mut(&consumer.queue).expect("it exists").waiting;
        if std::mem::take(&mut consumer.keeps_place) {
            let ticket = consumer.ticket;
            let place = waiting.partition_point(|other| self.consumers[other].ticket < ticket);
            waiting.insert(place, key);
        } else {
            consumer.ticket = next_ticket;
            waiting.push_back(key);
        }
    }

    pub(crate) fn send_to_back(&mut self, key: LinkKey) {
        let Some(consumer) = self.consumers.get_mut(&key) else { return };
        consumer.keeps_place = false;
        if consumer.waiting_since.is_some() {
            let id = consumer.queue;
            self.queue_mut(id).leave_line(key);
            self.join_line(key);
        }
    }
}
