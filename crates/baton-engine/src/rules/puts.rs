//! Receiving a message, whole or in chunks, alone or in a unit of work.

use std::sync::Arc;

use baton_model::message::{Attempts, Delay, Extras, NEVER};
use baton_model::record::{BodyId, Record};
use baton_model::{MessageInfo, ReasonCode, Refusal, Timestamp};
use bytes::Bytes;

use crate::connection::{Arrival, Body, Routes, stores_of};
use crate::link::{Destination, LinkKey, Staging, Upload};
use crate::outbox::Barrier;
use crate::sessions::Verdict;
use crate::{Command, ConnectionId, Effect, Engine, Lost, Pace, Put, StoreId, Tag, UnitId};

/// Past this much in memory, a unit's further puts wait for the commit in a store.
const UNIT_INLINE_BYTES: usize = 512 << 10;

/// Who hears of a put's refusal.
#[derive(Clone, Copy)]
pub struct PutAnswer {
    pub key: LinkKey,
    pub tag: Option<Tag>,
    pub unit: Option<UnitId>,
    pub unreported: bool,
}

/// The record to confirm a resent put after, or why it cannot be confirmed.
fn answer_to_resend(verdict: Verdict) -> Result<Barrier, Refusal> {
    let (code, cause, remedy) = match verdict {
        Verdict::Done(after) => return Ok(after),
        Verdict::NotDone => {
            (ReasonCode::BACKED_OUT, "the put was refused when it was first sent", "Put it anew.")
        }
        Verdict::Unknown => (
            ReasonCode::CALL_INTERRUPTED,
            "the put was sent before, and its outcome is no longer kept",
            "Look at the queue before repeating it.",
        ),
    };
    Err(Refusal::new(code, "", cause).with_remedy(remedy))
}

impl Engine {
    /// Handles a `Put`, and tells of its refusal at once. The effect that does may wait for earlier
    /// confirmations, by when a later put could have overtaken this one.
    pub fn put_at_once(
        &mut self,
        from: ConnectionId,
        put: Put,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        self.last_refused_put = None;
        self.handle(from, Command::Put(put), now);
        self.last_refused_put.take().map_or(Ok(()), Err)
    }

    pub(crate) fn put(&mut self, from: ConnectionId, mut put: Put) {
        let (key, tag, unit, more) = ((from, put.link), put.tag, put.unit, put.more);
        let answer = PutAnswer { key, tag, unit, unreported: put.facts.unreported };
        let Some(producer) = self.producers.get_mut(&key) else {
            return self.doom(from, unit, &Lost::Put.refusal());
        };
        if matches!(producer.destination, Destination::Link) {
            return self.put_from_link(key, put);
        } else if matches!(producer.upload, Upload::Refused) {
            producer.upload = if more { Upload::Refused } else { Upload::None };
            return;
        }
        let (sequence, is_paced) =
            (put.facts.sequence.filter(|_| unit.is_none()), producer.pace != Pace::Free);
        let resent = match producer.upload {
            Upload::Resent(verdict) => Some(verdict),
            _ => sequence.and_then(|sequence| self.sessions.check_put(sequence)),
        };
        let after = match resent {
            Some(verdict) if more => return self.drop_upload(key, Upload::Resent(verdict)),
            Some(verdict) => {
                self.abort_put(key);
                answer_to_resend(verdict)
            }
            None => match self.receive(key, &mut put) {
                Ok(None) => return,
                Ok(Some(arrival)) => {
                    Ok(self.accept(key, unit, arrival, is_paced)).inspect(|after| {
                        sequence.into_iter().for_each(|it| {
                            self.sessions.advance(it, true, *after, &mut self.outbox)
                        });
                    })
                }
                Err(refusal) => Err(refusal),
            },
        };
        match after {
            Ok(after) if tag.is_some() => {
                let effect = Effect::Confirmed { link: key.1, tag, unit, refusal: None };
                let producer = self.producers.get_mut(&key).expect("found above");
                producer.channel.emit(&mut self.outbox, after, effect);
            }
            Ok(_) => {}
            Err(refusal) => self.refuse_put(answer, refusal, more),
        }
    }

    /// Returns the record that its confirmation waits for.
    fn accept(
        &mut self,
        key: LinkKey,
        unit: Option<UnitId>,
        arrival: Arrival,
        is_paced: bool,
    ) -> Barrier {
        let after = if unit.is_none() {
            self.enqueue(key.0, &arrival, Barrier::NONE)
        } else {
            Barrier::NONE
        };
        if is_paced || arrival.routes.iter().any(|route| route.is_controlled) {
            self.pace(key, &arrival.routes);
        }
        unit.map_or(after, |unit| self.put_in_unit(key.0, unit, arrival))
    }

    /// Takes the bytes if they are admitted, and returns the message once it is whole.
    pub(crate) fn receive(
        &mut self,
        key: LinkKey,
        put: &mut Put,
    ) -> Result<Option<Arrival>, Refusal> {
        let producer = &self.producers[&key];
        let is_admin_reply = producer.destination == Destination::Admin;
        let mut info = self.describe(put);
        let (routes, body, size) = match &producer.upload {
            Upload::Staging(staging) => (staging.routes.clone(), Some(staging.body), staging.size),
            _ => (self.route(key.0, &producer.destination.clone(), put, &info)?, None, 0),
        };
        let size = size + put.bytes.len() as u64;
        if let Err(refusal) = self.admit(key.0, &routes, put, size, is_admin_reply) {
            self.note_not_admitted(key.0, &routes, &info, &refusal);
            return Err(refusal);
        }
        info.size = size as u32;
        if let Some(request) = info.reports().filter(|it| it.options.asks_for_any()) {
            self.prepare_for_reports(key.0, request, put)?;
        }

        let body = match body.or_else(|| put.more.then(|| BodyId(self.serial()))) {
            None => Body::Inline(std::mem::take(&mut put.bytes)),
            Some(body) => {
                self.stage(&routes, body, &put.bytes);
                if put.more {
                    // A dynamic queue is in use while a message is on its way to it.
                    routes.iter().for_each(|route| self.touch(route.queue));
                    let staging = Staging { routes, body, size, unit: put.unit };
                    self.set_upload(key, Upload::Staging(Box::new(staging)));
                    return Ok(None);
                }
                self.set_upload(key, Upload::None);
                Body::Staged(body)
            }
        };
        let dedup_id = put.facts.dedup_id();
        Ok(Some(Arrival { routes, priority: put.priority, info, body, dedup_id, user: None }))
    }

    fn describe(&self, put: &Put) -> MessageInfo {
        let delay = |until: u64| Delay { until: until.min(NEVER - 1), priority: put.priority };
        let reports = put.facts.requests.as_ref().and_then(|requests| requests.reports.clone());
        MessageInfo {
            size: 0,
            durable: put.durable,
            put_at: self.now,
            expires_at: put
                .time_to_live
                .map_or(NEVER, |lifetime| self.now.saturating_add(lifetime)),
            attempts: Attempts::default(),
            dead_letter: None,
            delay: put.delayed_until.map(delay).map(Box::new),
            keys: put.facts.keys,
            traits: put.facts.traits,
            extras: reports.map(|it| Arc::new(Extras { reports: Some(it), ..Extras::default() })),
        }
    }

    pub(crate) fn stage(&mut self, routes: &Routes, body: BodyId, bytes: &Bytes) {
        for store in stores_of(routes) {
            self.outbox.record(store, Record::Chunk { body, bytes: bytes.clone() });
        }
    }

    /// Replaces a link's upload, keeping its unit's count of unfinished ones true.
    fn set_upload(&mut self, key: LinkKey, upload: Upload) -> Upload {
        let Some(producer) = self.producers.get_mut(&key) else { return Upload::None };
        let joins = upload.unit();
        let previous = std::mem::replace(&mut producer.upload, upload);
        for (unit, change) in [(joins, 1), (previous.unit(), -1)] {
            if let Some(unit) = unit.and_then(|unit| self.unit_mut(key.0, unit)) {
                unit.uploads = unit.uploads.saturating_add_signed(change);
            }
        }
        previous
    }

    fn drop_upload(&mut self, key: LinkKey, next: Upload) {
        if let Upload::Staging(staging) = self.set_upload(key, next) {
            self.discard(&staging.routes, staging.body);
        }
    }

    pub(crate) fn abort_put(&mut self, key: LinkKey) {
        self.drop_upload(key, Upload::None);
    }

    pub(crate) fn refuse_put(&mut self, answer: PutAnswer, refusal: Refusal, more: bool) {
        let PutAnswer { key, tag, unit, unreported } = answer;
        self.note_refused_put(key, &refusal);
        if self.producers.get(&key).is_some_and(|it| it.destination == Destination::Link) {
            return self.refuse_from_link(key, refusal);
        }
        self.last_refused_put = Some(refusal.clone());
        self.drop_upload(key, if more { Upload::Refused } else { Upload::None });
        self.doom(key.0, unit, &refusal);
        if let Some(producer) = self.producers.get_mut(&key) {
            if unreported && tag.is_none() && unit.is_none() {
                return self.note_unreported(key.0, &refusal);
            }
            let after = self
                .names
                .get(&*refusal.object)
                .map_or(Barrier::NONE, |id| self.queues[id].defined_after);
            let effect =
                Effect::Confirmed { link: key.1, tag, unit, refusal: Some(Box::new(refusal)) };
            producer.channel.emit(&mut self.outbox, after, effect);
        }
    }

    fn put_in_unit(&mut self, from: ConnectionId, id: UnitId, mut arrival: Arrival) -> Barrier {
        let (mut on_token_queue, mut defined_after) = (false, Barrier::NONE);
        for route in &arrival.routes {
            if let Some(queue) = self.queues.get_mut(&route.queue) {
                queue.uncommitted_puts += 1;
                queue.uncommitted_bytes += u64::from(arrival.info.size);
                on_token_queue |= queue.attributes.token;
                defined_after = self.outbox.join(defined_after, queue.defined_after);
            }
        }
        let mut kept = 0;
        if let Body::Inline(bytes) = &arrival.body {
            let in_unit = self.unit_mut(from, id).expect("admitted").inline_bytes;
            let fits = in_unit + bytes.len() <= UNIT_INLINE_BYTES
                && self.inline_bytes + bytes.len() <= self.config.cache_bytes / 8;
            let needs_scratch = stores_of(&arrival.routes).any(|store| store == StoreId::SCRATCH);
            if fits || (needs_scratch && !self.may_spill()) {
                kept = bytes.len();
            } else {
                let body = BodyId(self.serial());
                self.stage(&arrival.routes, body, bytes);
                arrival.body = Body::Staged(body);
            }
        }
        self.inline_bytes += kept;
        let now = self.now;
        let unit = self.add_to_unit(from, id);
        unit.bytes += u64::from(arrival.info.size);
        unit.inline_bytes += kept;
        unit.note_work(on_token_queue, now);
        unit.puts.push(arrival);
        defined_after
    }
}
