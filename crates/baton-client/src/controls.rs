//! The parts of a message that steer the broker, and those that the broker adds.

use baton_model::wire;
use std::time::{Duration, SystemTime};

use crate::{Message, Timestamp, Value};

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

    /// Sets the group (`JMSXGroupID`), within which a queue with `order=group` keeps order.
    #[must_use]
    pub fn with_group(self, group: impl Into<String>) -> Self {
        self.with_standard_properties(|all| all.group_id = Some(group.into()))
    }

    /// Sets the duplicate id. A queue that has seen it within its `dedup_window` confirms the put
    /// and drops the message.
    #[must_use]
    pub fn with_dedup_id(self, id: impl Into<String>) -> Self {
        self.with_property(wire::DEDUP_ID, id.into())
    }

    /// The group.
    pub fn group(&self) -> Option<&str> {
        self.standard_properties()?.group_id.as_deref()
    }

    /// On a delivery from an ordered queue, a number that only grows. Store it with each change to
    /// an outside database and refuse a lower one, so that a consumer that lost its turn can do no
    /// harm. From any other queue it is only a property that the producer left on the message.
    pub fn fence(&self) -> Option<u64> {
        self.property(wire::FENCE).and_then(Value::as_u64)
    }

    /// The user who put the message, if its destination has `sender_name`. Only Baton can set it.
    pub fn sender(&self) -> Option<&str> {
        self.property(wire::SENDER).and_then(Value::as_str)
    }
}
