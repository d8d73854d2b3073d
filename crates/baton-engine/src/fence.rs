//! A number that only grows, through any restart: an epoch, then a counter.

use baton_model::record::Change;

use crate::StoreId;
use crate::outbox::{Barrier, Outbox};

const COUNTER_BITS: u32 = 32;

pub struct Fence {
    last: u64,
    /// The record that made its epoch durable.
    pub after: Barrier,
}

impl Fence {
    /// The journal's first record begins `epoch`.
    pub fn new(epoch: u64) -> Self {
        Self { last: epoch << COUNTER_BITS, after: Barrier::EPOCH }
    }

    /// Goes on in `epoch`, if that is a later one.
    pub fn raise_to(&mut self, epoch: u64, outbox: &mut Outbox) {
        if epoch > self.last >> COUNTER_BITS {
            self.last = (epoch << COUNTER_BITS) - 1;
            self.next(outbox);
        }
    }

    pub fn epoch_of(number: u64) -> u64 {
        number >> COUNTER_BITS
    }

    /// The next number, and the record that must be durable before it is revealed.
    pub fn next(&mut self, outbox: &mut Outbox) -> (u64, Barrier) {
        self.last += 1;
        if self.last.trailing_zeros() >= COUNTER_BITS {
            outbox.change(StoreId::JOURNAL, Change::Epoch(self.last >> COUNTER_BITS));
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
        let mut outbox = Outbox::new(7);
        let mut fence = Fence { last: (8 << COUNTER_BITS) - 2, ..Fence::new(7) };
        assert_eq!(fence.next(&mut outbox), ((8 << COUNTER_BITS) - 1, Barrier::EPOCH));
        let (carried, after) = fence.next(&mut outbox);
        outbox.seal();
        outbox.release(StoreId::JOURNAL, 1);
        assert_eq!((carried, outbox.is_durable(after)), (8 << COUNTER_BITS, false));
        assert_eq!(outbox.output.stores[0].records[1], Record::Commit(vec![Change::Epoch(8)]));
    }
}
