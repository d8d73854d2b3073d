//! Finding messages by their metadata.

use std::ops::RangeInclusive;

use baton_model::Position;
use baton_model::keys::{GroupKey, IdKey};
use baton_model::position::DELAYED_LANE;

use super::Backlog;

/// The result of looking for a message.
#[derive(Clone, Copy)]
pub enum Next {
    Ready(Position),
    /// It may be at or after this position, in a page that is not in memory.
    NeedsLoad(Position),
    Nothing,
}

impl Next {
    pub fn position(self) -> Option<Position> {
        match self {
            Self::Ready(at) | Self::NeedsLoad(at) => Some(at),
            Self::Nothing => None,
        }
    }
}

impl Backlog {
    /// The first message that is neither held nor delayed.
    pub fn first(&mut self) -> Next {
        let first = self.next(self.ready_from);
        self.ready_from = first.position().unwrap_or(Position::new(DELAYED_LANE, 0));
        first
    }

    /// The first message from `from` on that is neither held nor delayed.
    pub fn next(&self, from: Position) -> Next {
        for (id, page) in self.pages.range(from.page()..Position::new(DELAYED_LANE, 0).page()) {
            let start = from.max(id.position(0));
            match page.whole_window().map(|window| window.ready.first_from(start.slot())) {
                None => return Next::NeedsLoad(start),
                Some(Some(slot)) => return Next::Ready(id.position(slot)),
                Some(None) => {}
            }
        }
        Next::Nothing
    }

    /// The first message in the range that is not held, and has the id and group, if given.
    pub fn find(
        &self,
        range: RangeInclusive<Position>,
        id: Option<IdKey>,
        group: Option<GroupKey>,
    ) -> Next {
        let (first, last) = range.into_inner();
        for (page_id, page) in self.pages.range(first.page()..=last.page()) {
            if id.zip(page.filter()).is_some_and(|(id, ids)| !ids.may_have(id)) {
                continue;
            }
            let start = first.max(page_id.position(0));
            let Some(window) = page.whole_window() else { return Next::NeedsLoad(start) };
            let mut from = start.slot();
            let next = |from| match group {
                Some(group) => window.first_of_group(from, group),
                None => window.ready.first_from(from),
            };
            while let Some(slot) = next(from)
                && page_id.position(slot) <= last
            {
                let keys = window.get(slot).expect("a ready slot is occupied").info.keys;
                if id.is_none_or(|id| keys.ids().contains(&id))
                    && group.is_none_or(|group| keys.group == group)
                {
                    return Next::Ready(page_id.position(slot));
                }
                from = slot + 1;
            }
        }
        Next::Nothing
    }
}
