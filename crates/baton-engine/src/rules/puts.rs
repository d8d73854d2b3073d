//! Admitting messages and placing them on queues.

use baton_model::limits::{CHUNK_BYTES, MAX_MESSAGE_LENGTH};
use baton_model::message::{Attempts, NEVER};
use baton_model::position::PAGE_SLOTS;
use baton_model::record::{BodyId, Change, Content, Place, QueueId, Record, RecordNumber};
use baton_model::{MessageInfo, Position, Priority, ReasonCode, Refusal};
use bytes::Bytes;

use crate::backlog::Entry;
use crate::connection::Arrival;
use crate::link::{Destination, LinkKey, Staging, Upload};
use crate::{ConnectionId, Effect, Engine, Lost, Put, StoreId, Tag, UnitId};

/// Past this much in memory, a queue's new persistent messages are left on disk until needed.
const QUEUE_WINDOW_BYTES: usize = 4 << 20;
/// Past this much in memory, a unit's further puts wait for the commit in a store.
const UNIT_INLINE_BYTES: usize = 512 << 10;

impl Engine {
    pub(crate) fn put(&mut self, from: ConnectionId, put: Put) {
        let key = (from, put.link);
        let Some(producer) = self.producers.get_mut(&key) else {
            return self.doom(from, put.unit, &Lost::Put.refusal());
        };
        let (destination, upload) = (producer.destination, producer.upload);
        let staging = match upload {
            Upload::None => None,
            Upload::Staging(staging) => Some(staging),
            Upload::Refused if put.more => return,
            Upload::Refused => return producer.upload = Upload::None,
        };
        let (tag, unit) = (put.tag, put.unit);
        let (queue, store) = match self.admit(from, destination, &put, staging) {
            Ok(admitted) => admitted,
            Err(refusal) => return self.refuse_put(key, tag, unit, refusal, put.more),
        };
        let Some(arrival) = self.receive(key, put, queue, store, staging) else { return };
        let after = match unit {
            Some(unit) => self.put_in_unit(from, unit, arrival),
            None => self.enqueue(arrival, 0),
        };
        if tag.is_some() {
            let effect = Effect::Confirmed { link: key.1, tag, unit, refusal: None };
            let producer = self.producers.get_mut(&key).expect("found above");
            producer.channel.emit(&mut self.outbox, after, effect);
        }
    }

    /// Decides whether a message, or its next chunk, may go to its queue, and in which store.
    fn admit(
        &mut self,
        from: ConnectionId,
        destination: Destination,
        put: &Put,
        staging: Option<Staging>,
    ) -> Result<(QueueId, StoreId), Refusal> {
        let id = match (destination, &put.to) {
            (Destination::Queue(id), _) => id,
            (Destination::Relay, Some(name)) => self.resolve(name)?,
            (Destination::Admin, Some(name)) => self.find_queue(name)?,
            _ => {
                let cause = "neither the link nor the message names a queue";
                return Err(Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, "", cause)
                    .with_remedy("Set the message's `to`, or the link's target."));
            }
        };
        let queue = &self.queues[&id];
        let refuse = |code, cause: String| Err(Refusal::new(code, &queue.name, cause));
        if destination != Destination::Admin && staging.is_none() {
            self.check_may_work(from, queue.name.as_str())?;
        }
        let unit = put.unit.map(|unit| self.unit_with_room(from, unit)).transpose()?;
        let size = staging.map_or(0, |staging| staging.size) + put.bytes.len() as u64;
        let limit = queue.attributes.max_length;
        if !queue.attributes.put {
            return refuse(ReasonCode::PUT_INHIBITED, "puts are disabled".to_owned());
        } else if put.length > MAX_MESSAGE_LENGTH
            || size > MAX_MESSAGE_LENGTH + 2 * CHUNK_BYTES as u64
        {
            let cause = format!("the message is longer than {MAX_MESSAGE_LENGTH} bytes");
            return refuse(ReasonCode::MSG_TOO_BIG_FOR_Q_MGR, cause);
        } else if put.length > limit {
            let cause = format!("the body has {} bytes, and max_length is {limit}", put.length);
            return refuse(ReasonCode::MSG_TOO_BIG_FOR_Q, cause);
        }
        // A unit that gets a message may put one back, as a token's holder does.
        let leaving = || unit.map_or(0, |unit| unit.consumes_from(id));
        if queue.is_full(0) && queue.is_full(leaving()) {
            let cause = format!("it is at its max_depth of {}", queue.attributes.max_depth);
            return refuse(ReasonCode::Q_FULL, cause);
        }

        let persistent = put.durable && !queue.is_temporary();
        let store = match staging {
            Some(staging) => staging.store,
            None if persistent => StoreId::Journal,
            None => StoreId::Scratch,
        };
        let chunked = put.more || staging.is_some();
        let no_room = match store {
            // Without its token going back, a worker could not drain the queue that filled the disk.
            StoreId::Journal => {
                self.full[store as usize] && !(queue.attributes.token && !chunked && leaving() > 0)
            }
            StoreId::Scratch => {
                let in_memory = self.pages.bytes + self.inline_bytes + put.bytes.len();
                !self.may_spill() && (chunked || in_memory > self.config.cache_bytes)
            }
        };
        if no_room && (chunked || destination != Destination::Admin) {
            return refuse(ReasonCode::Q_SPACE_NOT_AVAILABLE, "the disk is full".to_owned());
        }
        Ok((id, store))
    }

    /// Takes the bytes, and returns the message once it is whole.
    fn receive(
        &mut self,
        key: LinkKey,
        put: Put,
        queue: QueueId,
        store: StoreId,
        staging: Option<Staging>,
    ) -> Option<Arrival> {
        let size = staging.map_or(0, |staging| staging.size) + put.bytes.len() as u64;
        let content = if put.more || staging.is_some() {
            let body = staging.map_or_else(|| BodyId(self.serial()), |staging| staging.body);
            self.outbox.record(store, Record::Chunk { body, bytes: put.bytes });
            let next = Staging { store, body, size, unit: put.unit };
            self.set_upload(key, if put.more { Upload::Staging(next) } else { Upload::None });
            if put.more {
                return None;
            }
            Content::Staged(body)
        } else {
            Content::Inline(put.bytes)
        };
        let lifetime = put.time_to_live.filter(|_| !self.queues[&queue].attributes.token);
        let info = MessageInfo {
            size: size as u32,
            durable: put.durable,
            put_at: self.now,
            expires_at: lifetime.map_or(NEVER, |lifetime| self.now.saturating_add(lifetime)),
            attempts: Attempts::default(),
            dead_letter: None,
        };
        Some(Arrival { queue, priority: put.priority, info, store, content })
    }

    /// Replaces a link's upload, keeping its unit's count of unfinished ones true.
    fn set_upload(&mut self, key: LinkKey, upload: Upload) -> Upload {
        let Some(producer) = self.producers.get_mut(&key) else { return Upload::None };
        let previous = std::mem::replace(&mut producer.upload, upload);
        for (upload, change) in [(upload, 1), (previous, -1)] {
            if let Upload::Staging(Staging { unit: Some(unit), .. }) = upload
                && let Some(unit) = self.unit_mut(key.0, unit)
            {
                unit.uploads = unit.uploads.saturating_add_signed(change);
            }
        }
        previous
    }

    fn drop_upload(&mut self, key: LinkKey, next: Upload) {
        if let Upload::Staging(Staging { store, body, .. }) = self.set_upload(key, next) {
            self.outbox.record(store, Record::Discard { body });
        }
    }

    pub(crate) fn abort_put(&mut self, key: LinkKey) {
        self.drop_upload(key, Upload::None);
    }

    pub(crate) fn refuse_put(
        &mut self,
        key: LinkKey,
        tag: Option<Tag>,
        unit: Option<UnitId>,
        refusal: Refusal,
        more: bool,
    ) {
        self.drop_upload(key, if more { Upload::Refused } else { Upload::None });
        self.doom(key.0, unit, &refusal);
        if let Some(producer) = self.producers.get_mut(&key) {
            let after =
                self.names.get(&*refusal.object).map_or(0, |id| self.queues[id].defined_after);
            let effect =
                Effect::Confirmed { link: key.1, tag, unit, refusal: Some(Box::new(refusal)) };
            producer.channel.emit(&mut self.outbox, after, effect);
        }
    }

    fn put_in_unit(
        &mut self,
        from: ConnectionId,
        unit: UnitId,
        mut arrival: Arrival,
    ) -> RecordNumber {
        let queue = self.queue_mut(arrival.queue);
        queue.uncommitted_puts += 1;
        let (on_token_queue, defined_after) = (queue.attributes.token, queue.defined_after);
        let (now, body) = (self.now, BodyId(self.serial()));
        let may_stage = arrival.store == StoreId::Journal || self.may_spill();
        let connection = self.connections.get_mut(&from).expect("admitted");
        let unit = connection.units.get_mut(&unit).expect("admitted");
        if let Content::Inline(bytes) = &mut arrival.content {
            let fits = unit.inline_bytes + bytes.len() <= UNIT_INLINE_BYTES
                && self.inline_bytes + bytes.len() <= self.config.cache_bytes / 8;
            if fits || !may_stage {
                unit.inline_bytes += bytes.len();
                self.inline_bytes += bytes.len();
            } else {
                self.outbox
                    .record(arrival.store, Record::Chunk { body, bytes: std::mem::take(bytes) });
                arrival.content = Content::Staged(body);
            }
        }
        unit.note_work(on_token_queue, now);
        unit.puts.push(arrival);
        defined_after
    }

    /// Puts a message at the back of its queue, to be seen no sooner than record `after`.
    /// Returns the record that its confirmation waits for.
    pub(crate) fn enqueue(&mut self, arrival: Arrival, after: RecordNumber) -> RecordNumber {
        let Arrival { queue, priority, info, store, content } = arrival;
        let in_memory_only = store == StoreId::Scratch && matches!(content, Content::Inline(_));
        let at = Place { queue, position: self.take_position(queue, priority, in_memory_only) };
        let entry = match content {
            Content::Inline(bytes) if in_memory_only => {
                Entry { info, head: Some(bytes), store: None, visible_after: after }
            }
            content => {
                let head = match &content {
                    Content::Inline(bytes) => Some(bytes.clone()),
                    Content::Staged(_) => None,
                };
                self.outbox.change(store, Change::Put { at, info: info.clone(), content });
                let visible_after =
                    if store == StoreId::Journal { self.outbox.latest() } else { after };
                Entry { info, head, store: Some(store), visible_after }
            }
        };
        let visible_after = entry.visible_after;
        self.place(queue, at.position, entry);
        visible_after.max(self.queues[&queue].defined_after)
    }

    /// The place at the back of a priority's lane.
    pub(crate) fn take_position(
        &mut self,
        id: QueueId,
        priority: Priority,
        in_memory_only: bool,
    ) -> Position {
        let memory_has_room = self.pages.bytes < self.config.cache_bytes / 2 || !self.may_spill();
        let (page_fill, lane) = (self.config.page_fill, priority.lane());
        let queue = self.queue_mut(id);
        let mut position = Position::new(lane, queue.next_sequence[lane]);
        // Beginning a page is cheaper than spilling because the last one happens to be on disk.
        let avoids_spill =
            in_memory_only && memory_has_room && !queue.backlog.has_window_for(position);
        if position.slot() >= page_fill || avoids_spill {
            position = position.page().position(PAGE_SLOTS - 1).next();
        }
        queue.next_sequence[lane] = position.sequence() + 1;
        position
    }

    /// Adds an entry to a queue's backlog, keeping it in memory if it may soon be wanted or has
    /// nowhere else to be.
    pub(crate) fn place(&mut self, id: QueueId, position: Position, mut entry: Entry) {
        let may_spill = self.may_spill();
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let near_the_front = queue.backlog.cached_bytes < QUEUE_WINDOW_BYTES;
        let room = self.pages.bytes + entry.head_bytes() < self.config.cache_bytes;
        let keep = queue.backlog.has_window_for(position)
            && (near_the_front || (entry.store.is_none() && (room || !may_spill)));
        if !keep {
            let head: Option<Bytes> = entry.head.take();
            if let (None, Some(bytes)) = (entry.store, head) {
                let (at, info) = (Place { queue: id, position }, entry.info.clone());
                self.outbox.change(
                    StoreId::Scratch,
                    Change::Put { at, info, content: Content::Inline(bytes) },
                );
                entry.store = Some(StoreId::Scratch);
            }
        }
        queue.backlog.append(position, entry, keep, &mut self.pages);
        queue.enqueued += 1;
        self.touch(id);
    }
}
