//! The delivery mark, which lets a redelivery say so after a crash at no cost per message.
//!
//! A durable mark runs a little ahead of delivery in each lane. After a crash, whatever lies under
//! it may have been delivered, and is flagged.

use baton_model::Position;
use baton_model::record::{Change, Place, QueueId};

use crate::StoreId;
use crate::outbox::{Barrier, Outbox};
use crate::store_id::StoreSet;

const LEAST_LEAD: u64 = 16;
const MOST_LEAD: u64 = 2048;

/// Sequence numbers below the first value are covered once the record is durable.
type Cover = (u64, Barrier);

#[derive(Clone, Copy, Default)]
pub struct Mark {
    /// Where a crash left the mark.
    inherited: u64,
    previous: Cover,
    current: Cover,
}

impl Mark {
    /// The mark as stored, in a lane whose next message will be `next_sequence`.
    pub fn recovered(stored: u64, next_sequence: u64) -> Self {
        let inherited = stored.min(next_sequence);
        Self { inherited, previous: (inherited, Barrier::NONE), current: (stored, Barrier::NONE) }
    }

    pub fn may_have_been_delivered(&self, position: Position) -> bool {
        position.sequence() < self.inherited
    }

    /// Keeps the mark ahead of a delivery, and returns the record that the delivery must wait for.
    pub fn cover(&mut self, at: Place, home: StoreId, credit: u32, outbox: &mut Outbox) -> Barrier {
        let sequence = at.position.sequence();
        // A mark is all that an asynchronous store waits for, so there it should be rare.
        let least = if outbox.is_async(home) { MOST_LEAD } else { LEAST_LEAD };
        let lead = (2 * u64::from(credit)).clamp(least, MOST_LEAD);
        if sequence + lead / 2 >= self.current.0 {
            self.previous = self.current;
            write((at.queue, at.position.lane()), home, sequence + lead, outbox);
            outbox.insist();
            self.current = (sequence + lead, outbox.latest());
        }
        if sequence < self.previous.0 { self.previous.1 } else { self.current.1 }
    }

    /// Takes the mark back. Every delivery must have been consumed, or returned with its count, in
    /// one of the `written` stores.
    pub fn retract(
        &mut self,
        lane: (QueueId, usize),
        home: StoreId,
        written: StoreSet,
        outbox: &mut Outbox,
    ) {
        if self.current.0 > self.inherited {
            write(lane, home, self.inherited, outbox);
            self.previous = (self.inherited, Barrier::NONE);
            self.current = (self.inherited, outbox.involve(written));
        }
    }

    /// Only one store has a queue's marks at a time.
    pub fn hand_over(
        &self,
        lane: (QueueId, usize),
        from: StoreId,
        to: StoreId,
        outbox: &mut Outbox,
    ) {
        if self.current.0 > 0 {
            write(lane, from, 0, outbox);
            write(lane, to, self.current.0, outbox);
        }
    }
}

fn write((queue, lane): (QueueId, usize), store: StoreId, sequence: u64, outbox: &mut Outbox) {
    outbox.change(
        store,
        Change::Mark { at: Place { queue, position: Position::new(lane, sequence) } },
    );
}
