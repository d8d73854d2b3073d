//! Seeded records of every kind, each valid after the ones before it.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::limits::CHUNK_BYTES;
use baton_model::message::{Attempts, NEVER};
use baton_model::position::LANES;
use baton_model::record::*;
use baton_model::{MessageInfo, Position};
use bytes::Bytes;
use fastrand::Rng;

pub const QUEUES: [QueueId; 3] = [QueueId(1), QueueId(2), QueueId(3)];

#[derive(Clone, Default)]
struct State {
    /// Each message's size.
    messages: BTreeMap<Place, u32>,
    /// Each body's size, and whether it is kept.
    staged: BTreeMap<BodyId, (u32, bool)>,
    seen: BTreeSet<(QueueId, u64)>,
}

pub struct Workload {
    pub rng: Rng,
    state: State,
    /// The source of every number that must not repeat.
    serial: u64,
    /// How many prepared parts have committed.
    pub decided: u64,
}

pub fn put(at: Place, bytes: impl Into<Bytes>) -> Change {
    let bytes = bytes.into();
    let info = MessageInfo { size: bytes.len() as u32, expires_at: NEVER, ..Default::default() };
    Change::Put { at, info, content: Content::Inline(bytes) }
}

pub fn place(queue: u64, sequence: u64) -> Place {
    Place { queue: QueueId(queue), position: Position::new(5, sequence) }
}

impl Workload {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), state: State::default(), serial: 0, decided: 0 }
    }

    pub fn messages(&self) -> usize {
        self.state.messages.len()
    }

    pub fn batch(&mut self) -> Vec<Record> {
        (0..self.rng.usize(1..6)).flat_map(|_| self.records()).collect()
    }

    /// A part that is then decided one way or the other, but not yet settled.
    pub fn prepare(&mut self) -> Record {
        let (before, number) = (self.state.clone(), self.decided + 1);
        let changes = self.changes(false);
        match self.rng.bool() {
            true => self.decided = number,
            false => self.state = before,
        }
        Record::Prepare { number, changes }
    }

    /// Leaves the store with nothing.
    pub fn clear(&mut self) -> Vec<Record> {
        let state = std::mem::take(&mut self.state);
        let discards = state.staged.into_keys().map(|body| Change::Discard { body }).collect();
        QUEUES
            .map(|queue| Record::Delete { queue })
            .into_iter()
            .chain([Record::Commit(discards)])
            .collect()
    }

    fn records(&mut self) -> Vec<Record> {
        let queue = self.queue();
        match self.rng.u8(..100) {
            0 => {
                self.state.messages.retain(|at, _| at.queue != queue);
                self.state.seen.retain(|(owner, _)| *owner != queue);
                vec![Record::Delete { queue }]
            }
            1..3 => {
                self.state.messages.retain(|at, _| at.queue != queue || self.rng.u8(..4) == 0);
                let kept = self.state.messages.keys().filter(|at| at.queue == queue);
                let keep = kept.map(|at| at.position).collect();
                vec![Record::Purge { queue, keep, removed: self.removed() }]
            }
            3..6 => {
                self.state.staged.retain(|_, (_, is_kept)| *is_kept);
                vec![Record::Epoch(self.number())]
            }
            6..9 => vec![Record::Define { queue, definition: self.definition() }],
            9..24 => {
                let whole = if self.rng.u8(..6) == 0 { self.rng.usize(1..3) } else { 0 };
                let mut sizes = vec![CHUNK_BYTES; whole];
                sizes.push(self.rng.usize(1..3000));
                let body = BodyId(self.number());
                self.state.staged.insert(body, (sizes.iter().sum::<usize>() as u32, false));
                sizes
                    .into_iter()
                    .map(|size| Record::Chunk { body, bytes: self.bytes(size) })
                    .collect()
            }
            24..34 => vec![self.prepare(), Record::Settle(self.decided)],
            _ => vec![Record::Commit(self.changes(true))],
        }
    }

    fn changes(&mut self, may_inline: bool) -> Vec<Change> {
        (0..self.rng.usize(1..20)).filter_map(|_| self.change(may_inline)).collect()
    }

    fn change(&mut self, may_inline: bool) -> Option<Change> {
        let queue = self.queue();
        let message = self.rng.choice(&self.state.messages).map(|(at, size)| (*at, *size));
        let body = self.rng.choice(&self.state.staged).map(|(body, (size, _))| (*body, *size));
        Some(match self.rng.u8(..32) {
            0..10 if may_inline => {
                let size = self.rng.usize(..600);
                let (at, info) = self.add(size as u32);
                Change::Put { at, info, content: Content::Inline(self.bytes(size)) }
            }
            0..11 => {
                let (body, size) = body?;
                self.state.staged.remove(&body);
                let (at, info) = self.add(size);
                Change::Put { at, info, content: Content::Staged(body) }
            }
            11..13 => {
                let (at, info) = self.add(message?.1);
                Change::Put { at, info, content: Content::Same(message?.0) }
            }
            13..19 => {
                Change::Remove { at: self.state.messages.remove_entry(&message?.0)?.0, size: None }
            }
            19..21 => {
                let (from, size) = self.state.messages.remove_entry(&message?.0)?;
                let (to, info) = self.add(size);
                Change::Move { from, to, info }
            }
            21..23 => {
                let attempts = Attempts { backouts: self.rng.u32(..9), losses: 1, seen: true };
                Change::Retry { at: message?.0, attempts }
            }
            23 => Change::Mark { at: message?.0 },
            24 if self.rng.bool() => {
                self.state.staged.get_mut(&body?.0)?.1 = true;
                Change::Keep { body: body?.0 }
            }
            24 => Change::Discard { body: self.state.staged.remove_entry(&body?.0)?.0 },
            25..27 => {
                let seen = SeenId {
                    number: self.number(),
                    id: self.rng.u128(..),
                    until: self.rng.u64(..),
                };
                self.state.seen.insert((queue, seen.number));
                Change::Remember { queue, seen }
            }
            27 => {
                let (queue, number) = self.state.seen.pop_first()?;
                Change::Forget { queue, number }
            }
            _ => self.catalog_change(queue),
        })
    }

    fn catalog_change(&mut self, queue: QueueId) -> Change {
        let (key, number) = (self.rng.u128(..5), self.number());
        match self.rng.u8(..7) {
            0 => Change::Count { queue, removed: self.removed() },
            1 => Change::Define { queue, definition: Box::new(self.definition()) },
            2 => Change::Epoch(number),
            3 => Change::Decide { store: queue, number },
            4 => Change::Session { key, progress: Progress { last: number, ..Default::default() } },
            5 => Change::ForgetSessions { keys: vec![key], age: number },
            _ => {
                let halt = Halt {
                    position: Position::new(0, number),
                    since: number,
                    deliveries: 2,
                    group: None,
                    message_id: Some("ID:1".into()),
                    last_consumer: "c".into(),
                };
                Change::Halt {
                    queue,
                    group: key as u64,
                    halt: self.rng.bool().then(|| halt.into()),
                }
            }
        }
    }

    fn add(&mut self, size: u32) -> (Place, MessageInfo) {
        // The last lanes' positions have their top bit set.
        let lane = [0, 5, 5, 8, LANES - 1][self.rng.usize(..5)];
        let at = Place { queue: self.queue(), position: Position::new(lane, self.number()) };
        self.state.messages.insert(at, size);
        let expires_at = if self.rng.bool() { NEVER } else { self.rng.u64(..1 << 50) };
        (
            at,
            MessageInfo {
                size,
                durable: true,
                put_at: self.serial,
                expires_at,
                ..Default::default()
            },
        )
    }

    fn queue(&mut self) -> QueueId {
        QUEUES[self.rng.usize(..QUEUES.len())]
    }

    fn number(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn bytes(&mut self, size: usize) -> Bytes {
        let mut bytes = vec![0; size];
        self.rng.fill(&mut bytes);
        bytes.into()
    }

    fn removed(&mut self) -> Removed {
        Removed { purged: self.number(), ..Default::default() }
    }

    fn definition(&mut self) -> Definition {
        let name = format!("Q{}", self.number());
        Definition { kind: ObjectKind::Queue, name, settings: Default::default() }
    }
}
