//! Turns: which consumer may hold the messages of a group. A strict queue is one group.
//!
//! A group has state only while it is held, stopped or passed over, so idle groups cost nothing.
//! One cursor reads the queue. It notes on a busy group where it passed that group's messages, and
//! goes on, so that no group holds up another.

mod group;
mod parked;

use std::collections::BTreeSet;

use baton_model::keys::GroupKey;
use baton_model::position::LANES;
use baton_model::{MessageInfo, Position, Timestamp};
pub use group::{Group, Lock};
use rustc_hash::FxHashMap;

use crate::DeliveryId;
use crate::backlog::{Backlog, Next};
use crate::link::LinkKey;
use crate::outbox::Barrier;
use crate::selection::Cursor;

/// How many groups may stay with their consumers while they have no messages.
const MAX_IDLE_GROUPS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Strict,
    Group,
    /// A group stays with its consumer, which may hold any number and answer in any order.
    Affinity,
}

/// A message that is held as part of a turn.
pub struct Held {
    pub group: GroupKey,
    pub delivery: DeliveryId,
    /// Its message id and group, read only if this delivery could halt the queue.
    pub names: Option<Box<[Option<String>; 2]>>,
}

pub struct Turns {
    pub mode: Mode,
    /// The most deliveries in one.
    length: u32,
    groups: FxHashMap<GroupKey, Group>,
    cursor: Cursor,
    /// Groups whose passed messages can be delivered, to one consumer or to any, by the first.
    open: BTreeSet<(Option<LinkKey>, Position, GroupKey)>,
    pub held: FxHashMap<Position, Held>,
    /// The record of the latest outcome, which the next turn waits for.
    pub acknowledged: Barrier,
    /// How many groups are waiting out a redelivery delay.
    pub paused: usize,
    prune_at: usize,
}

impl Turns {
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            length: u32::MAX,
            groups: FxHashMap::default(),
            cursor: Cursor::default(),
            open: BTreeSet::new(),
            held: FxHashMap::default(),
            acknowledged: Barrier::NONE,
            paused: 0,
            prune_at: MAX_IDLE_GROUPS,
        }
    }

    pub fn is_ordered(&self) -> bool {
        self.mode != Mode::Affinity
    }

    pub fn set_length(&mut self, length: u32) {
        if std::mem::replace(&mut self.length, length) != length {
            self.edit_all(|_| true, |_| {});
        }
    }

    /// The group whose turns a message is part of, if any.
    pub fn group_of(&self, info: &MessageInfo) -> Option<GroupKey> {
        match (self.mode, info.keys.group) {
            (Mode::Strict, _) => Some(0),
            (Mode::Affinity, 0) => None,
            (_, key) => Some(key),
        }
    }

    pub fn group(&self, key: GroupKey) -> Option<&Group> {
        self.groups.get(&key)
    }

    pub fn groups(&self) -> impl ExactSizeIterator<Item = &Group> {
        self.groups.values()
    }

    /// Changes a group, and keeps `open` true to it.
    pub fn edit<T>(&mut self, key: GroupKey, change: impl FnOnce(&mut Group) -> T) -> T {
        let group = self.groups.entry(key).or_default();
        self.paused -= usize::from(group.paused_until.is_some());
        let result = change(group);
        self.paused += usize::from(group.paused_until.is_some());
        let listing = group.open_to(self.length).zip(group.parked.first());
        if listing != group.listed {
            if let Some((taker, at)) = std::mem::replace(&mut group.listed, listing) {
                self.open.remove(&(taker, at, key));
            }
            self.open.extend(listing.map(|(taker, at)| (taker, at, key)));
        }
        if group.is_blank() {
            self.groups.remove(&key);
        }
        result
    }

    pub fn edit_all(&mut self, which: impl Fn(&Group) -> bool, change: impl Fn(&mut Group)) {
        let chosen = self.groups.iter().filter(|(_, group)| which(group));
        for key in chosen.map(|(key, _)| *key).collect::<Vec<_>>() {
            self.edit(key, &change);
        }
    }

    fn is_open_to(&self, group: &Group, link: LinkKey) -> bool {
        group.open_to(self.length).is_some_and(|taker| taker.is_none_or(|taker| taker == link))
    }

    /// Whether one consumer may find a message where another has found none.
    pub fn has_reservations(&self) -> bool {
        match self.mode {
            Mode::Strict => self.group(0).is_some_and(|it| it.open_to(self.length) > Some(None)),
            _ => self.open.last().is_some_and(|(taker, ..)| taker.is_some()),
        }
    }

    /// The first message that this consumer may be given.
    pub fn next_for(&mut self, link: LinkKey, backlog: &Backlog, ends: &[u64; LANES]) -> Next {
        if self.mode == Mode::Strict {
            let is_open = self.group(0).is_none_or(|group| self.is_open_to(group, link));
            return if is_open { backlog.next(Position::default()) } else { Next::Nothing };
        }
        loop {
            let ahead = self.cursor.seek(backlog, ends);
            let first_open = |taker| {
                let first = self.open.range((taker, Position::default(), 0)..).next();
                first.filter(|entry| entry.0 == taker).map(|&(_, from, key)| (from, key))
            };
            if let Some((from, key)) = [None, Some(link)].into_iter().filter_map(first_open).min()
                && ahead.position().is_none_or(|at| from <= at)
            {
                let found = self.edit(key, |group| group.parked.seek(backlog, key));
                if found.position() == Some(from) {
                    return found;
                }
                continue;
            }
            let Next::Ready(at) = ahead else { return ahead };
            match self.group_of(&backlog.entry(at).info) {
                Some(key) if self.group(key).is_some_and(|it| !self.is_open_to(it, link)) => {
                    self.cursor.pass(at);
                    self.edit(key, |group| group.parked.add(at));
                }
                _ => return ahead,
            }
        }
    }

    /// Counts a delivery. One that is consumed by being sent is not `held`.
    pub fn deliver(
        &mut self,
        (key, position): (GroupKey, Position),
        to: LinkKey,
        held: Option<Held>,
        now: Timestamp,
    ) {
        let counts = self.is_ordered();
        self.edit(key, |group| {
            if group.outstanding == 0 {
                group.active_at = now;
            }
            group.holder = Some(to);
            group.outstanding += u32::from(held.is_some());
            group.delivered += u32::from(counts);
            group.parked.pass(position);
        });
        self.held.extend(held.map(|held| (position, held)));
        if self.mode == Mode::Affinity && self.groups.len() >= self.prune_at {
            self.edit_all(|it| it.outstanding == 0 && it.listed.is_none(), |it| it.holder = None);
            self.prune_at = self.groups.len() + self.groups.len().max(MAX_IDLE_GROUPS);
        }
    }

    /// A held message was consumed, set aside or `came_back`. Returns its holder, if that ended
    /// the turn.
    pub fn release(&mut self, held: &Held, came_back: bool, now: Timestamp) -> Option<LinkKey> {
        let is_ordered = self.is_ordered();
        self.edit(held.group, |group| {
            (group.outstanding, group.active_at) = (group.outstanding - 1, now);
            if came_back && is_ordered {
                group.came_back = Some(held.delivery.min(group.came_back.unwrap_or(held.delivery)));
            }
            if group.outstanding > 0 {
                return None;
            }
            (group.delivered, group.came_back, group.lock) = (0, None, None);
            let has_left = std::mem::take(&mut group.holder_left);
            group.holder.take_if(|_| is_ordered || has_left)
        })
    }

    /// A message is ready again, perhaps behind the cursor.
    pub fn note_return(&mut self, position: Position, info: &MessageInfo) {
        match self.group_of(info) {
            _ if self.mode == Mode::Strict => {}
            Some(key) => self.edit(key, |group| group.parked.add(position)),
            None => self.cursor.note_return(position),
        }
    }

    /// A consumer's groups go to others, each as soon as none of its messages is held.
    pub fn forget(&mut self, link: LinkKey) {
        let give_up = |group: &mut Group| match group.outstanding {
            0 => group.holder = None,
            _ => group.holder_left = true,
        };
        self.edit_all(|group| group.holder == Some(link), give_up);
    }
}
