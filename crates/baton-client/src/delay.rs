//! Delivery delay.

use std::time::{Duration, SystemTime};

use crate::{Message, Timestamp};

const DELIVERY_TIME: &str = "x-opt-delivery-time";

impl Message {
    /// Keeps the message from consumers and browsers until this long from now. Zero removes a delay.
    ///
    /// The time is set by this machine's clock, and awaited on the broker's.
    #[must_use]
    pub fn with_delay(self, delay: Duration) -> Self {
        if delay.is_zero() {
            return self.edit(|sections| drop(sections.message_annotations.remove(DELIVERY_TIME)));
        }
        let due = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_add(delay);
        // Rounded up, so that no message comes early.
        let due = Timestamp(due.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i64::MAX));
        self.edit(|sections| sections.message_annotations.insert(DELIVERY_TIME, due))
    }
}
