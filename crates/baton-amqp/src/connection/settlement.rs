//! The dispositions that change unsettled deliveries.

use super::{Connection, DeliveryUpdate, Event, LinkId, ProtocolError};
use crate::{DeliveryState, Disposition, Role};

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
