//! Giving messages their places in queues.

use baton_model::message::NEVER;
use baton_model::position::{DELAYED_LANE, PAGE_SLOTS};
use baton_model::record::{BodyId, Change, Content, Place, QueueId, RecordNumber};
use baton_model::{MessageInfo, Position};
use bytes::Bytes;

use crate::backlog::Entry;
use crate::connection::{Arrival, Body, Routes, stores_of};
use crate::{Engine, StoreId};

/// Past this much in memory, a queue's new persistent messages are left on disk until needed.
const QUEUE_WINDOW_BYTES: usize = 4 << 20;

impl Engine {
    /// Puts a message at the back of its queues, to be seen no sooner than record `after`. A store
    /// keeps its bytes once, however many queues have it. Returns the record that its confirmation
    /// waits for.
    pub(crate) fn enqueue(&mut self, arrival: Arrival, after: RecordNumber) -> RecordNumber {
        let Arrival { routes, priority, info, body } = arrival;
        let after = if self.is_journalled(&routes) { self.outbox.open_record() } else { after };
        let lane = if info.delay.is_some() { DELAYED_LANE } else { priority.lane() };
        let mut first_in: [Option<Place>; 2] = [None; 2];
        let mut confirm_after = after;
        for route in &routes {
            // A subscription may have ended since the message was routed.
            let Some(queue) = self.queues.get_mut(&route.queue) else { continue };
            queue.enqueued += 1;
            confirm_after = confirm_after.max(queue.defined_after);
            let expires_at = if queue.attributes.token { NEVER } else { info.expires_at };
            let info = MessageInfo { expires_at, ..info.clone() };
            let head = match &body {
                Body::Inline(bytes) => Some(bytes.clone()),
                Body::Staged(_) => None,
            };
            let store =
                Some(route.store).filter(|store| *store == StoreId::Journal || head.is_none());
            let position = self.take_position(route.queue, lane, store.is_none());
            if let Some(store) = store {
                let at = Place { queue: route.queue, position };
                let content = match (first_in[store as usize].replace(at), &body) {
                    (Some(earlier), _) => Content::Same(earlier),
                    (None, Body::Inline(bytes)) => Content::Inline(bytes.clone()),
                    (None, Body::Staged(body)) => Content::Staged(*body),
                };
                self.outbox.change(store, Change::Put { at, info: info.clone(), content });
            }
            self.place(route.queue, position, Entry { info, head, store, visible_after: after });
        }
        if let Body::Staged(body) = body {
            let unused = stores_of(&routes).filter(|store| first_in[*store as usize].is_none());
            unused.for_each(|store| self.outbox.change(store, Change::Discard { body }));
        }
        confirm_after
    }

    /// Whether putting a message on these queues will write to the journal.
    pub(crate) fn is_journalled(&self, routes: &Routes) -> bool {
        routes
            .iter()
            .any(|route| route.store == StoreId::Journal && self.queues.contains_key(&route.queue))
    }

    pub(crate) fn discard(&mut self, routes: &Routes, body: BodyId) {
        stores_of(routes).for_each(|store| self.outbox.change(store, Change::Discard { body }));
    }

    /// Gives a message a new place at the back of a lane, and new metadata.
    pub(crate) fn move_to(
        &mut self,
        from: Place,
        (queue, lane): (QueueId, usize),
        change: impl FnOnce(&mut MessageInfo),
    ) {
        let mut entry = self.take(from);
        change(&mut entry.info);
        let position = self.take_position(queue, lane, entry.store.is_none());
        if let Some(store) = entry.store {
            let to = Place { queue, position };
            self.outbox.change(store, Change::Move { from, to, info: entry.info.clone() });
        }
        // Even a non-persistent message may be moving as part of a persistent commit.
        entry.visible_after = self.outbox.latest();
        self.place(queue, position, entry);
    }

    /// The place at the back of a lane.
    fn take_position(&mut self, id: QueueId, lane: usize, in_memory_only: bool) -> Position {
        let memory_has_room = self.pages.bytes < self.config.cache_bytes / 2 || !self.may_spill();
        let page_fill = self.config.page_fill;
        let queue = self.queue_mut(id);
        let mut position = Position::new(lane, queue.next_sequence[lane]);
        // Beginning a page is cheaper than spilling because the last one happens to be on disk.
        let avoids_spill =
            in_memory_only && memory_has_room && !queue.backlog.has_window_for(position);
        if position.slot() >= page_fill || avoids_spill {
            position = position.page().position(PAGE_SLOTS - 1).next();
        }
        queue.next_sequence[lane] = position.sequence() + 1;
        position
    }

    /// Adds an entry to a queue's backlog, keeping it in memory if it may soon be wanted or has
    /// nowhere else to be.
    fn place(&mut self, id: QueueId, position: Position, mut entry: Entry) {
        let may_spill = self.may_spill();
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let near_the_front = queue.backlog.cached_bytes < QUEUE_WINDOW_BYTES;
        let room = self.pages.bytes + entry.head_bytes() < self.config.cache_bytes;
        let keep = queue.backlog.has_window_for(position)
            && (near_the_front || (entry.store.is_none() && (room || !may_spill)));
        if !keep {
            let head: Option<Bytes> = entry.head.take();
            if let (None, Some(bytes)) = (entry.store, head) {
                let (at, info) = (Place { queue: id, position }, entry.info.clone());
                self.outbox.change(
                    StoreId::Scratch,
                    Change::Put { at, info, content: Content::Inline(bytes) },
                );
                entry.store = Some(StoreId::Scratch);
            }
        }
        queue.backlog.append(position, entry, keep, &mut self.pages);
        self.touch(id);
    }
}
