//! Moving messages to their queue's store, in the background.
//!
//! A message keeps its position, and each batch is a commit that spans the two stores. So the queue
//! serves throughout, and a crash finds every message in exactly one of them.

use std::collections::BTreeMap;

use baton_model::Position;
use baton_model::limits::CHUNK_BYTES;
use baton_model::load::Load;
use baton_model::record::{BodyId, Change, Content, Place, QueueId, Record};
use bytes::Bytes;

use crate::backlog::Next;
use crate::effect::Purpose;
use crate::outbox::Barrier;
use crate::store_id::StoreSet;
use crate::{Engine, StoreId};

/// These two bound the memory that moving takes.
const BATCH_BYTES: usize = 512 << 10;
const QUEUES_AT_ONCE: usize = 4;

#[derive(Default)]
pub struct Relocations(BTreeMap<QueueId, Relocation>);

struct Relocation {
    /// Nothing before this is ready to move.
    from: Position,
    /// The last batch or chunk.
    after: Barrier,
    copy: Option<Copy>,
}

/// A large message, which is copied a chunk at a time.
struct Copy {
    position: Position,
    to: StoreId,
    body: BodyId,
    chunks: u32,
    is_loading: bool,
}

impl Relocations {
    pub fn note(&mut self, queue: QueueId, from: Position) {
        let fresh = Relocation { from, after: Barrier::NONE, copy: None };
        let relocation = self.0.entry(queue).or_insert(fresh);
        relocation.from = relocation.from.min(from);
    }

    pub fn is_copying_to(&self, store: StoreId) -> bool {
        self.0.values().filter_map(|it| it.copy.as_ref()).any(|copy| copy.to == store)
    }
}

impl Engine {
    /// Has a queue's new messages, and its delivery marks, go to `home`.
    pub(crate) fn rehome(&mut self, id: QueueId, home: StoreId) {
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let old = std::mem::replace(&mut queue.home, home);
        queue.backlog.known_to.insert(home);
        if old != home {
            self.outbox.greet(home);
            // Else a crash could keep a later message in the new store, and lose an earlier one.
            if queue.enqueued > 0 {
                self.outbox.involve([old, home].into_iter().collect());
            }
            for (lane, mark) in queue.marks.iter().enumerate() {
                mark.hand_over((id, lane), old, home, &mut self.outbox);
            }
        }
        if queue.backlog.stores().iter().any(|store| queue.is_stray(Some(store))) {
            self.relocations.note(id, Position::default());
        }
    }

    pub(crate) fn advance_relocations(&mut self) {
        let (mut busy, mut next) = (0, QueueId(0));
        while busy < QUEUES_AT_ONCE
            && self.is_running()
            && let Some((&id, _)) = self.relocations.0.range(next..).next()
        {
            let mut relocation = self.relocations.0.remove(&id).expect("found above");
            let home = self.queues.get(&id).map(|queue| queue.home);
            let waits_for_room = home.is_some_and(|home| self.stores.is_full(home));
            if waits_for_room || self.relocate(id, &mut relocation) {
                busy += usize::from(!waits_for_room);
                self.outbox.hurry(relocation.after);
                self.relocations.0.insert(id, relocation);
            }
            self.outbox.boundary();
            next = QueueId(id.0 + 1);
        }
    }

    /// Moves the next batch, or asks for it. `false` once only held messages are left.
    fn relocate(&mut self, id: QueueId, relocation: &mut Relocation) -> bool {
        if !self.outbox.is_durable(relocation.after)
            || relocation.copy.as_ref().is_some_and(|it| it.is_loading)
        {
            return true;
        }
        let mut moved = 0;
        while moved < BATCH_BYTES {
            let Some(queue) = self.queues.get_mut(&id) else { break };
            let strays: StoreSet =
                queue.backlog.stores().iter().filter(|it| queue.is_stray(Some(*it))).collect();
            let (position, entry) = match queue.backlog.first_in(strays, relocation.from) {
                Next::Nothing => break,
                Next::NeedsLoad(position) => (position, None),
                Next::Ready(position) => (position, Some(queue.backlog.entry(position))),
            };
            relocation.from = position;
            let (at, home) = (Place { queue: id, position }, queue.home);
            let content = match entry.map(|it| (it.info.is_chunked(), it.head.clone())) {
                Some((true, _)) if moved > 0 => return true,
                Some((true, _)) => match self.copy_large(at, home, &mut relocation.copy) {
                    Some(body) => Content::Staged(body),
                    None => return true,
                },
                Some((false, Some(head))) => Content::Inline(head),
                None | Some((false, None)) => {
                    queue.backlog.load(position, BATCH_BYTES, &mut self.pages, &mut self.outbox);
                    return true;
                }
            };
            let backlog = &mut self.queues.get_mut(&id).expect("found above").backlog;
            let (from, info) = backlog.relocate(position, home, &mut self.pages);
            moved += info.size as usize + 64;
            self.outbox.change(home, Change::Put { at, info, content });
            self.outbox.change(from, Change::Remove { at, size: None });
            relocation.after = self.outbox.latest();
        }
        if moved == 0 {
            self.abandon(relocation.copy.take());
        }
        moved > 0
    }

    /// Asks for the next chunk, and returns the staged body once it is whole.
    fn copy_large(&mut self, at: Place, to: StoreId, copy: &mut Option<Copy>) -> Option<BodyId> {
        let stale = copy.take_if(|it| (it.position, it.to) != (at.position, to));
        self.abandon(stale);
        let body = BodyId(self.serial());
        let current = copy.get_or_insert(Copy {
            position: at.position,
            to,
            body,
            chunks: 0,
            is_loading: false,
        });
        let entry = self.queues[&at.queue].backlog.entry(at.position);
        if current.chunks == entry.info.size.div_ceil(CHUNK_BYTES as u32) {
            return copy.take().map(|whole| whole.body);
        }
        current.is_loading = true;
        let (from, load) =
            (entry.store.expect("it is stored"), Load::Chunk { at, index: current.chunks });
        self.outbox.load(from, Purpose::Relocation { queue: at.queue }, load);
        None
    }

    fn abandon(&mut self, copy: Option<Copy>) {
        if let Some(Copy { to, body, chunks: 1.., .. }) = copy {
            self.outbox.change(to, Change::Discard { body });
        }
    }

    /// Without `bytes` the message has gone, which the next step will find.
    pub(crate) fn take_relocated_chunk(&mut self, queue: QueueId, bytes: Option<Bytes>) {
        let relocation = self.relocations.0.get_mut(&queue).expect("it waits for its load");
        let copy = relocation.copy.as_mut().expect("it waits for its load");
        copy.is_loading = false;
        if let Some(bytes) = bytes {
            copy.chunks += 1;
            self.outbox.record(copy.to, Record::Chunk { body: copy.body, bytes });
            // An asynchronous store too must keep up.
            self.outbox.involve(StoreSet::of(copy.to));
            self.outbox.insist();
            relocation.after = self.outbox.latest();
        }
    }
}
