//! MQ's triggering: telling a monitor that a queue has work, and nobody to do it.
//!
//! Arrivals are only noted, since they come in the middle of a record. Whether to trigger is judged
//! after each dispatch from the queue, so every way for messages to appear or consumers to go counts.

use std::sync::Arc;

use baton_model::admin::EntryKind;
use baton_model::attribute::{QueueType, Settings, TriggerType};
use baton_model::message::NEVER;
use baton_model::record::QueueId;
use baton_model::refusal::Printable;
use baton_model::{DeadLetter, MessageInfo, Position, Priority, QueueAttributes, QueueName};
use baton_model::{ReasonCode, Refusal, Timestamp};
use bytes::Bytes;

use crate::backlog::{Backlog, Entry};
use crate::branch::NO_CONNECTION;
use crate::connection::{Arrival, Body, Route};
use crate::outbox::Barrier;
use crate::{Engine, StoreId};

/// With a process's attributes, a trigger message then fits one chunk.
const MAX_DATA_BYTES: usize = 4096;

/// The fields of MQ's MQTM.
#[derive(Clone, Copy, Debug)]
pub struct TriggerMessage<'a> {
    pub manager: &'a str,
    pub queue: &'a str,
    pub process: &'a str,
    pub data: &'a str,
    pub application_type: &'a str,
    pub application: &'a str,
    pub environment_data: &'a str,
    pub user_data: &'a str,
}

/// What a queue has while its triggering is on.
pub struct Trigger {
    initiation_queue: QueueName,
    /// The messages that have come since it was last judged.
    arrivals: u64,
    /// What those, and earlier ones, wait for.
    after: Barrier,
    /// When a monitor was told of the messages that are there now.
    told_at: Option<Timestamp>,
    has_warned: bool,
}

fn last_lane(rules: &QueueAttributes) -> usize {
    Priority::capped(rules.trigger_priority as u8).lane()
}

pub fn check_trigger_data(name: &str, own: &Settings) -> Result<(), Refusal> {
    if own.get("trigger_data").is_none_or(|data| data.len() <= MAX_DATA_BYTES) {
        return Ok(());
    }
    let cause = format!("trigger_data may have {MAX_DATA_BYTES} bytes");
    Err(Refusal::new(ReasonCode::OPTIONS_ERROR, name, cause).with_remedy("Shorten it."))
}

impl Trigger {
    /// The backlog does not have the message yet.
    pub fn note_arrival(
        &mut self,
        rules: &QueueAttributes,
        backlog: &Backlog,
        position: Position,
        entry: &Entry,
    ) {
        // Or a dead-letter queue whose own triggers fail would feed itself for ever.
        let is_failed_trigger =
            entry.info.dead_letter.as_ref().is_some_and(|it| it.source == self.initiation_queue);
        if position.lane() > last_lane(rules) || is_failed_trigger {
            return;
        }
        self.arrivals += 1;
        self.after = self.after.union(entry.visible_after);
        if rules.trigger_type == TriggerType::First {
            self.told_at.take_if(|_| !backlog.has_ready(1, last_lane(rules)));
        }
    }

    pub fn note_consumer_gone(&mut self, rules: &QueueAttributes) {
        self.told_at.take_if(|_| rules.trigger_type != TriggerType::Every);
    }
}

impl Engine {
    /// Follows a change of a queue's attributes, or its creation.
    pub(crate) fn align_trigger(&mut self, id: QueueId, before: &QueueAttributes) {
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let rules = &queue.attributes;
        let is_on = rules.trigger
            && rules.trigger_type != TriggerType::None
            && rules.kind == QueueType::Local;
        let wanted = rules.initiation_queue.as_deref().filter(|_| is_on);
        if let Some(old) = queue.trigger.take_if(|it| wanted != Some(it.initiation_queue.as_str()))
        {
            self.triggered.remove(&(old.initiation_queue, id));
        }
        if let Some(name) = wanted {
            let initiation_queue = QueueName::trusted(name);
            self.triggered.insert((initiation_queue.clone(), id));
            let (arrivals, after, told_at, has_warned) = Default::default();
            let fresh = Trigger { initiation_queue, arrivals, after, told_at, has_warned };
            let terms = |it: &QueueAttributes| {
                (it.trigger_type, it.trigger_priority, it.get, it.process.clone())
            };
            let trigger = queue.trigger.get_or_insert_with(|| Box::new(fresh));
            trigger.told_at.take_if(|_| terms(before) != terms(rules));
        }
        if (before.put, before.get, before.trigger) != (rules.put, rules.get, rules.trigger) {
            self.retrigger_for(id);
        }
    }

    pub(crate) fn forget_trigger(&mut self, id: QueueId, trigger: Trigger) {
        self.triggered.remove(&(trigger.initiation_queue, id));
    }

    /// Has the queues that use this initiation queue judged afresh.
    pub(crate) fn retrigger_for(&mut self, initiation_queue: QueueId) {
        if self.triggered.is_empty() {
            return;
        }
        let name = &self.queues[&initiation_queue].name;
        let all = (name.clone(), QueueId(0))..=(name.clone(), QueueId(u64::MAX));
        for id in Vec::from_iter(self.triggered.range(all).map(|(_, id)| *id)) {
            self.queue_mut(id).trigger.iter_mut().for_each(|trigger| trigger.told_at = None);
            self.touch(id);
        }
    }

    /// Some may have been waiting for it.
    pub(crate) fn note_process_defined(&mut self) {
        for id in Vec::from_iter(self.triggered.iter().map(|(_, id)| *id)) {
            self.touch(id);
        }
    }

    /// The queue's initiation queue, if a monitor could do anything for it now.
    fn monitored_by(&self, id: QueueId) -> Option<QueueId> {
        let queue = &self.queues[&id];
        let other = &self.queues[self.names.get(&queue.trigger.as_ref()?.initiation_queue)?];
        let rules = &other.attributes;
        let is_fit = rules.kind == QueueType::Local
            && other.subscription().is_none()
            && !(rules.trigger || rules.token || other.is_xmit());
        let is_open = rules.put && rules.get && !other.consumers.is_empty();
        (is_fit && is_open && queue.attributes.get && self.is_running()).then_some(other.id)
    }

    pub(crate) fn review_trigger(&mut self, id: QueueId) {
        let monitored_by = self.monitored_by(id);
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let (rules, backlog) = (&queue.attributes, &queue.backlog);
        let Some(trigger) = &mut queue.trigger else { return };
        let (arrivals, told_at) = (std::mem::take(&mut trigger.arrivals), trigger.told_at.take());
        trigger.after = self.outbox.join(trigger.after, Barrier::NONE);
        let Some(initiation_queue) = monitored_by else { return };
        let has = |least: u32| backlog.has_ready(least.into(), last_lane(rules));
        let is_overdue = |at: Timestamp| {
            arrivals > 0 && self.now.saturating_sub(at) >= self.manager.trigger_interval
        };
        let count = match rules.trigger_type {
            TriggerType::Every => arrivals.max((told_at.is_none() && has(1)).into()),
            _ if !queue.consumers.is_empty() => return,
            TriggerType::Depth if has(rules.trigger_depth) => 1,
            TriggerType::First if has(1) => told_at.is_none_or(is_overdue).into(),
            _ => return,
        };
        if count == 0 {
            trigger.told_at = told_at.or(Some(self.now));
            return;
        }
        let stored = self.outbox.all_in(backlog.stores().durable());
        let (after, turns_off) =
            (trigger.after.union(stored), rules.trigger_type == TriggerType::Depth);
        let Some(bytes) = self.trigger_message(id) else {
            return self.warn_of_trigger(id, "its `process` is not defined");
        };
        // Without a trigger message, no program would turn it on again.
        if turns_off && self.place_for_trigger(initiation_queue).is_some() {
            self.queue_mut(id).own.insert("trigger".to_owned(), false.to_string());
            self.write_definition(id);
            self.refresh(id);
        }
        let (after, now) = (self.outbox.join(after, self.outbox.last_definition), self.now);
        let is_put = (0..count).all(|_| self.put_trigger(initiation_queue, bytes.clone(), after));
        if !is_put {
            self.warn_of_trigger(id, "there is no room for a trigger message");
        }
        if let Some(trigger) = &mut self.queue_mut(id).trigger {
            (trigger.told_at, trigger.has_warned) = (is_put.then_some(now), !is_put);
        }
    }

    fn trigger_message(&self, id: QueueId) -> Option<Bytes> {
        let queue = &self.queues[&id];
        let process = queue.attributes.process.as_deref().unwrap_or_default();
        let attributes = self.entries.attributes(EntryKind::Process, process);
        if attributes.is_none() && !(queue.is_xmit() && process.is_empty()) {
            return None;
        }
        let value = |name: &str| attributes.and_then(|it| it.get(name)).map(String::as_str);
        Some((self.config.encoding.render_trigger)(&TriggerMessage {
            manager: &self.config.name,
            queue: queue.name.as_str(),
            process,
            data: &queue.attributes.trigger_data,
            application_type: value("APPLTYPE").unwrap_or("UNIX"),
            application: value("APPLICID").unwrap_or_default(),
            environment_data: value("ENVRDATA").unwrap_or_default(),
            user_data: value("USERDATA").unwrap_or_default(),
        }))
    }

    /// The initiation queue, or else the dead-letter queue, if either has room.
    fn place_for_trigger(&self, initiation_queue: QueueId) -> Option<QueueId> {
        let has_memory = self.may_spill() || self.pages.bytes < self.config.cache_bytes;
        let takes_it = |id: &QueueId| has_memory && self.queues[id].takes_strays();
        Some(initiation_queue)
            .filter(takes_it)
            .or_else(|| Some(self.dead_letter_queue()).filter(takes_it))
    }

    /// Says whether there was a place for it.
    fn put_trigger(&mut self, initiation_queue: QueueId, bytes: Bytes, after: Barrier) -> bool {
        let Some(target) = self.place_for_trigger(initiation_queue) else { return false };
        let (size, put_at) = (bytes.len() as u32, self.now);
        let mut info = MessageInfo { size, put_at, expires_at: NEVER, ..MessageInfo::default() };
        if target != initiation_queue {
            let source = self.queues[&initiation_queue].name.clone();
            let detail = "it is a trigger message that its queue could not take".to_owned();
            info.dead_letter =
                Some(Arc::new(DeadLetter { reason: ReasonCode::Q_FULL, source, detail }));
        }
        let arrival = Arrival {
            routes: [Route::to(target, StoreId::SCRATCH)].into(),
            priority: Priority::DEFAULT,
            info,
            body: Body::Inline(bytes),
            dedup_id: None,
            user: Some(self.config.name.as_str().into()),
        };
        self.enqueue(NO_CONNECTION, &arrival, after);
        self.outbox.boundary();
        true
    }

    /// Once, until it triggers again.
    fn warn_of_trigger(&mut self, id: QueueId, why: &str) {
        let queue = self.queue_mut(id);
        if queue.trigger.as_mut().is_none_or(|it| !std::mem::replace(&mut it.has_warned, true)) {
            let notice = format!("{} cannot trigger: {why}", Printable(queue.name.as_str()));
            self.warn("BTN0807", notice);
        }
    }
}
