//! Reading a queue once for all the consumers that follow its lookout.
//!
//! A follower for which there is nothing stays out of the waiting line, so a dispatch does not
//! even pass it. It keeps its ticket, and so its place.

use baton_model::Position;
use baton_model::record::QueueId;

use super::dispatch::READ_AHEAD_BYTES;
use crate::Engine;
use crate::backlog::{Entry, Next};
use crate::link::LinkKey;
use crate::queue::Queue;
use crate::selection::Candidate;

/// A follower that has fallen this many messages behind reads for itself, which takes no memory.
const MAX_POINTED_OUT: usize = 1024;

impl Engine {
    /// Points out to followers what has come, or come back, since the last dispatch. Says whether
    /// it must wait for a load.
    pub(super) fn look_out(&mut self, id: QueueId) -> bool {
        loop {
            let queue = self.queues.get_mut(&id).expect("the queue exists");
            let Some(lookout) = &mut queue.choosy.lookout else { return false };
            let next = lookout.cursor.seek(&queue.backlog, &queue.next_sequence);
            lookout.held_up_at = next.position();
            let (position, entry) = match next {
                Next::Nothing => return false,
                Next::NeedsLoad(position) => (position, None),
                Next::Ready(position) => (position, Some(queue.backlog.entry(position))),
            };
            let Some(Entry { info, head: Some(head), .. }) = entry else {
                queue.backlog.load(position, READ_AHEAD_BYTES, &mut self.pages, &mut self.outbox);
                return true;
            };
            let message =
                Candidate { priority: position.priority(), info, sender: info.sender(), head };
            let view = message.view(&self.config.encoding);
            let followers: Vec<_> = lookout.index.candidates(|field| view.field(field)).collect();
            lookout.cursor.pass(position);
            followers.into_iter().for_each(|key| self.point_out(key, position));
        }
    }

    fn point_out(&mut self, key: LinkKey, position: Position) {
        let cursor = self.consumers.get_mut(&key).and_then(|consumer| consumer.cursor.as_mut());
        let cursor = cursor.expect("a follower is open, and has a cursor");
        cursor.note_return(position);
        match cursor.noted() < MAX_POINTED_OUT {
            true => self.call_back(key),
            false => self.stop_following(key),
        }
    }

    /// Has a consumer read for itself, if it does not already.
    pub(super) fn stop_following(&mut self, key: LinkKey) {
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        if let Some(cursor) = consumer.cursor.as_mut().filter(|cursor| cursor.is_following) {
            let queue = self.queues.get_mut(&consumer.queue).expect("the queue exists");
            queue.choosy.dismiss(key, cursor);
            self.call_back(key);
        }
    }

    /// Gives a follower that is waiting its place in the line again.
    fn call_back(&mut self, key: LinkKey) {
        let consumer = &self.consumers[&key];
        let line = &mut self.queues.get_mut(&consumer.queue).expect("the queue exists").waiting;
        let ticket_of = |other: &LinkKey| self.consumers[other].ticket;
        if consumer.waiting_since.is_some()
            && let Err(place) = line.binary_search_by_key(&consumer.ticket, ticket_of)
        {
            line.insert(place, key);
        }
    }

    /// The consumers that could take a message now, whether or not they have stepped aside.
    pub(crate) fn line_of(&self, queue: &Queue) -> impl Iterator<Item = LinkKey> {
        queue.consumers.iter().copied().filter(|key| self.consumers[key].waiting_since.is_some())
    }

    /// Whether a consumer that has found nothing may leave the line until the lookout calls it.
    pub(super) fn may_step_aside(&mut self, key: LinkKey) -> bool {
        let consumer = self.consumers.get_mut(&key).expect("the link is open");
        let (Some(cursor), Some(selector)) = (&mut consumer.cursor, &consumer.options.selector)
        else {
            return false;
        };
        if !cursor.is_following && consumer.skip.is_empty() {
            let queue = self.queues.get_mut(&consumer.queue).expect("the queue exists");
            queue.choosy.enlist((key, selector), cursor, queue.next_sequence);
        }
        cursor.is_following
    }
}
