//! The age of a queue's oldest message, without a load.

use baton_model::position::DELAYED_LANE;
use baton_model::{PageId, Position, Timestamp};

use super::Backlog;

fn first_page(lane: usize) -> PageId {
    Position::new(lane, 0).page()
}

impl Backlog {
    pub(super) fn leads_its_lane(&self, id: PageId) -> bool {
        self.pages.range(first_page(id.position(0).lane())..id).next().is_none()
    }

    /// When the oldest of the lanes' first messages was put, held or not.
    ///
    /// That is exact while its page is in memory, and also if the page led its lane when it left.
    /// For any other page, the last message to leave the queue stands in, which is too early by
    /// the gap between the two puts if they had one priority. If none has left since the start,
    /// `started_at` stands in, which is too late.
    pub fn oldest_put_at(&self, started_at: Timestamp) -> Option<Timestamp> {
        let stand_in = Some(self.left_put_at).filter(|at| *at > 0).unwrap_or(started_at);
        let first_from = |lane| self.pages.range(first_page(lane)..first_page(DELAYED_LANE)).next();
        let firsts =
            std::iter::successors(first_from(0), |(id, _)| first_from(id.position(0).lane() + 1));
        firsts.map(|(_, page)| page.first_put_at().unwrap_or(stand_in)).min()
    }
}
