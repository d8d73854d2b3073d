//! The delivery mark, which lets a redelivery say so after a crash at no cost per message.
//!
//! A durable mark runs a little ahead of delivery in each lane. After a crash, whatever lies under
//! it may have been delivered, and is flagged.

use baton_model::Position;
use baton_model::record::{Change, Place, QueueId, RecordNumber};

use crate::StoreId;
use crate::outbox::Outbox;

const LEAST_LEAD: u64 = 16;
const MOST_LEAD: u64 = 2048;

/// Sequence numbers below the first value are covered once the record is durable.
type Cover = (u64, RecordNumber);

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
        Self { inherited, previous: (inherited, 0), current: (stored, 0) }
    }

    pub fn may_have_been_delivered(&self, position: Position) -> bool {
        position.sequence() < self.inherited
    }

    /// Keeps the mark ahead of a delivery, and returns the record that the delivery must wait for.
    pub fn cover(&mut self, at: Place, credit: u32, outbox: &mut Outbox) -> RecordNumber {
        let sequence = at.position.sequence();
        let lead = (2 * u64::from(credit)).clamp(LEAST_LEAD, MOST_LEAD);
        if sequence + lead / 2 >= self.current.0 {
            self.previous = self.current;
            self.write(at.queue, at.position.lane(), sequence + lead, outbox);
        }
        if sequence < self.previous.0 { self.previous.1 } else { self.current.1 }
    }

    /// Takes the mark back. Every delivery must have been consumed, or returned with its count.
    pub fn retract(&mut self, queue: QueueId, lane: usize, outbox: &mut Outbox) {
        if self.current.0 > self.inherited {
            self.previous = (self.inherited, 0);
            self.write(queue, lane, self.inherited, outbox);
        }
    }

    fn write(&mut self, queue: QueueId, lane: usize, sequence: u64, outbox: &mut Outbox) {
        let at = Place { queue, position: Position::new(lane, sequence) };
        outbox.change(StoreId::Journal, Change::Mark { at });
        self.current = (sequence, outbox.latest());
    }
}
