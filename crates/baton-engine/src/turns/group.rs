//! One group's turn.

use baton_model::{Position, Timestamp};

use super::parked::Parked;
use crate::DeliveryId;
use crate::branch::BranchId;
use crate::link::LinkKey;

/// A branch's hold on some deliveries of a turn.
#[derive(Clone, Copy)]
pub struct Lock {
    pub branch: BranchId,
    pub first: DeliveryId,
    /// Then the turn cannot be taken away, so it is not timed.
    pub is_prepared: bool,
}

#[derive(Default)]
pub struct Group {
    pub holder: Option<LinkKey>,
    pub(super) holder_left: bool,
    /// Deliveries in this turn, and those whose outcome has not taken effect.
    pub delivered: u32,
    pub outstanding: u32,
    /// The earliest delivery of this turn that has gone back to the queue.
    pub came_back: Option<DeliveryId>,
    /// When the turn began, or its holder last answered.
    pub active_at: Timestamp,
    pub paused_until: Option<Timestamp>,
    pub halted: bool,
    pub lock: Option<Lock>,
    pub(super) parked: Parked,
    /// Its entry among the open groups.
    pub(super) listed: Option<(Option<LinkKey>, Position)>,
}

impl Group {
    /// Who may be given its next message: nobody, anybody (`Some(None)`) or the holder.
    pub(super) fn open_to(&self, turn: u32) -> Option<Option<LinkKey>> {
        let is_stopped = self.halted || self.paused_until.is_some() || self.came_back.is_some();
        (!is_stopped && self.delivered < turn).then_some(self.holder)
    }

    /// Nothing more is delivered in this turn.
    pub fn cut_short(&mut self) {
        self.delivered = u32::MAX;
    }

    pub(super) fn is_blank(&self) -> bool {
        self.holder.is_none()
            && !self.halted
            && self.paused_until.is_none()
            && self.parked.first().is_none()
    }
}
