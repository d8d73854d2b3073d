//! Unsettled deliveries and the dispositions that change them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::{Connection, Delivery, DeliveryUpdate, Event, LinkId, ProtocolError};
use crate::{DeliveryState, Disposition, Role};

/// One direction of a session's unsettled deliveries, with their links and cookies.
///
/// A tree rather than a ring, so that its size and the cost of a range depend only on what is
/// outstanding, however far apart the ids are.
#[derive(Debug, Default)]
pub struct Unsettled(BTreeMap<u32, (LinkId, u64)>);

impl Unsettled {
    /// Adds a delivery, and tells whether its id was free.
    #[inline]
    pub fn insert(&mut self, id: u32, link: LinkId, cookie: u64) -> bool {
        self.0.insert(id, (link, cookie)).is_none()
    }

    /// Tells whether `link` holds this delivery, and forgets it if it is now `settled`.
    #[inline]
    pub fn update(&mut self, id: u32, link: LinkId, settled: bool) -> bool {
        match self.0.entry(id) {
            Entry::Occupied(entry) if entry.get().0 == link => {
                if settled {
                    entry.remove();
                }
                true
            }
            _ => false,
        }
    }

    pub fn forget_link(&mut self, link: LinkId) {
        self.0.retain(|_, (owner, _)| *owner != link);
    }

    /// The deliveries from `first` to `last`, which are forgotten if now `settled`.
    fn update_range(&mut self, first: u32, last: u32, settled: bool) -> SmallVec<[Delivery; 2]> {
        let mut found = SmallVec::new();
        let delivery = |(id, (link, cookie))| Delivery { link, id, cookie };
        let mut visit = |ids: RangeInclusive<u32>| {
            if settled {
                found.extend(self.0.extract_if(ids, |_, _| true).map(delivery));
            } else {
                found.extend(self.0.range(ids).map(|(id, entry)| delivery((*id, *entry))));
            }
        };
        if first <= last {
            visit(first..=last);
        } else {
            visit(first..=u32::MAX);
            visit(0..=last);
        }
        found
    }
}

impl Connection {
    /// Gives the state of a delivery that we received, and tells whether it was still unsettled.
    /// If not, nothing is sent, so this may be called for a delivery that arrived settled.
    ///
    /// Consecutive deliveries with equal states share one disposition frame. This still works
    /// between the peer's detach or close and our answer.
    pub fn dispose(
        &mut self,
        link: LinkId,
        delivery_id: u32,
        state: impl Into<Option<DeliveryState>>,
        settled: bool,
    ) -> bool {
        self.write_disposition(Role::Receiver, link, delivery_id, state.into(), settled)
    }

    /// Settles a delivery that we sent, and tells whether it was still unsettled. Frames are shared
    /// as in [`dispose`](Self::dispose).
    pub fn settle_sent(
        &mut self,
        link: LinkId,
        delivery_id: u32,
        state: impl Into<Option<DeliveryState>>,
    ) -> bool {
        self.write_disposition(Role::Sender, link, delivery_id, state.into(), true)
    }

    fn write_disposition(
        &mut self,
        role: Role,
        link: LinkId,
        delivery_id: u32,
        state: Option<DeliveryState>,
        settled: bool,
    ) -> bool {
        let Some(Ok(session)) = self.session_of(link).map(|id| self.sessions.live(id)) else {
            return false;
        };
        let unsettled = match role {
            Role::Sender => &mut session.sent,
            Role::Receiver => &mut session.received,
        };
        let held = unsettled.update(delivery_id, link, settled);
        if held {
            self.output.disposition(session.channel(), role, delivery_id, state, settled);
        }
        held
    }

    pub(super) fn on_disposition(
        &mut self,
        channel: u16,
        disposition: Disposition,
    ) -> Result<Option<Event>, ProtocolError> {
        let session = self.sessions.by_peer_channel(channel)?;
        let Disposition { role, first, last, settled, state, .. } = disposition;
        let last = last.unwrap_or(first);
        let deliveries = match role {
            Role::Receiver => session.sent.update_range(first, last, settled),
            Role::Sender => session.received.update_range(first, last, settled),
        };
        let unmatched = u64::from(last.wrapping_sub(first)) + 1 - deliveries.len() as u64;
        let update = DeliveryUpdate { session: session.id, deliveries, unmatched, state, settled };
        Ok(match role {
            Role::Receiver => Some(Event::SentUpdated(update)),
            Role::Sender if update.deliveries.is_empty() => None,
            Role::Sender => Some(Event::ReceivedUpdated(update)),
        })
    }
}
