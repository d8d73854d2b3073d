//! A number that only grows, through any restart: an epoch, then a counter.

use baton_model::record::{Change, RecordNumber};

use crate::StoreId;
use crate::outbox::Outbox;

const COUNTER_BITS: u32 = 32;

pub struct Fence {
    last: u64,
    /// The record that made its epoch durable.
    after: RecordNumber,
}

impl Fence {
    /// The journal's first record begins `epoch`.
    pub fn new(epoch: u64) -> Self {
        Self { last: epoch << COUNTER_BITS, after: 1 }
    }

    /// The next number, and the record that must be durable before it is revealed.
    pub fn next(&mut self, outbox: &mut Outbox) -> (u64, RecordNumber) {
        self.last += 1;
        if self.last.trailing_zeros() >= COUNTER_BITS {
            outbox.change(StoreId::Journal, Change::Epoch(self.last >> COUNTER_BITS));
            self.after = outbox.latest();
        }
        (self.last, self.after)
    }
}

#[cfg(test)]
mod tests {
    use baton_model::record::Record;

    use super::*;

    #[test]
    fn a_full_counter_carries_into_an_epoch_that_is_made_durable_first() {
        let mut outbox = Outbox::default();
        outbox.record(StoreId::Journal, Record::Epoch(7));
        let mut fence = Fence { last: (8 << COUNTER_BITS) - 2, ..Fence::new(7) };
        assert_eq!(fence.next(&mut outbox), ((8 << COUNTER_BITS) - 1, 1));
        assert_eq!(fence.next(&mut outbox), (8 << COUNTER_BITS, 2));
        outbox.seal();
        assert_eq!(outbox.output.stores[0].records[1], Record::Commit(vec![Change::Epoch(8)]));
    }
}
