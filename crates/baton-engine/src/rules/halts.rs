//! Stopping an ordered queue at a poison message, and going on.

use baton_model::admin::ResumeAction;
use baton_model::keys::{GroupKey, group_key};
use baton_model::record::{Change, Halt, Place, QueueId};
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal};

use crate::backlog::Next;
use crate::turns::Mode;
use crate::{ConnectionId, Engine, StoreId};

impl Engine {
    /// Halts the group of a message that is still held, unless an earlier one has done so.
    pub(crate) fn halt(&mut self, at: Place, by: ConnectionId, deliveries: u32) {
        let last_consumer = self.describe_connection(by);
        let queue = self.queues.get_mut(&at.queue).expect("the queue exists");
        let turns = queue.turns.as_mut().expect("the queue is ordered");
        let held = turns.held.get_mut(&at.position).expect("the message is held");
        let (group, [message_id, name]) = (held.group, *held.names.take().unwrap_or_default());
        if turns.edit(group, |group| std::mem::replace(&mut group.halted, true)) {
            return;
        }
        let halt = Halt {
            position: at.position,
            since: self.now,
            deliveries,
            group: name.filter(|_| turns.mode == Mode::Group),
            message_id,
            last_consumer,
        };
        // A message that a restart loses must not leave its halt behind.
        if queue.backlog.entry(at.position).store.is_some_and(StoreId::is_durable) {
            let halt = Some(Box::new(halt.clone()));
            self.outbox.change(StoreId::JOURNAL, Change::Halt { queue: at.queue, group, halt });
        }
        let what = match &halt.group {
            Some(group) => format!("group {group} of {}", queue.name),
            None => queue.name.to_string(),
        };
        let notice = format!(
            "halted {what}: message {} has failed {deliveries} times, last on {}. Go on with \
             `baton queue resume`.",
            halt.message_id.clone().unwrap_or_else(|| at.position.sequence().to_string()),
            halt.last_consumer,
        );
        queue.halts.insert(group, halt);
        self.warn("BTN0810", Printable(&notice).to_string());
    }

    /// The groups that a resume is about.
    pub(crate) fn halted(
        &self,
        id: QueueId,
        group: Option<&str>,
    ) -> Result<Vec<GroupKey>, Refusal> {
        let queue = &self.queues[&id];
        let is_meant = |(key, halt): &(&GroupKey, &Halt)| {
            group.is_none_or(|name| **key == group_key(name) || halt.group.as_deref() == Some(name))
        };
        let groups: Vec<_> = queue.halts.iter().filter(is_meant).map(|(key, _)| *key).collect();
        if groups.is_empty() {
            let cause =
                if group.is_some() { "that group is not halted" } else { "it is not halted" };
            return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, &queue.name, cause)
                .with_remedy("See its halts with `baton queue show`."));
        }
        Ok(groups)
    }

    /// Ends the halts of these groups, taking each off the list. Stops early to load a page.
    pub(crate) fn resume(
        &mut self,
        id: QueueId,
        groups: &mut Vec<GroupKey>,
        action: ResumeAction,
    ) -> Result<(), Refusal> {
        while let Some(&group) = groups.last() {
            let queue = self.queues.get_mut(&id).expect("the queue exists");
            let halt = queue.halts.get(&group).filter(|_| action == ResumeAction::DeadLetter);
            if let Some(&Halt { position, deliveries, .. }) = halt {
                match queue.backlog.find(position..=position, None, None) {
                    Next::NeedsLoad(_) => {
                        queue.backlog.load(position, 0, &mut self.pages, &mut self.outbox);
                        return Ok(());
                    }
                    Next::Ready(_) => {
                        let name = queue.name.clone();
                        let why = format!("it halted the queue after {deliveries} deliveries");
                        let at = Place { queue: id, position };
                        if !self.dead_letter(at, ReasonCode::BACKOUT_THRESHOLD_REACHED, why) {
                            let cause =
                                "neither its backout queue nor the dead-letter queue takes puts";
                            return Err(Refusal::new(ReasonCode::Q_FULL, name, cause)
                                .with_remedy("Make room on one of them, or enable its puts."));
                        }
                    }
                    Next::Nothing => {}
                }
            }
            self.end_halt(id, group);
            groups.pop();
        }
        Ok(())
    }

    pub(crate) fn end_halt(&mut self, id: QueueId, group: GroupKey) {
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        if queue.halts.remove(&group).is_some() && queue.is_stored() {
            self.outbox.change(StoreId::JOURNAL, Change::Halt { queue: id, group, halt: None });
            // A crash must not bring back a halt behind which messages were delivered.
            queue.in_order_after(self.outbox.latest(), &self.outbox);
        }
        queue.turns.iter_mut().for_each(|turns| turns.edit(group, |it| it.halted = false));
        self.touch(id);
    }

    pub(crate) fn end_halts(&mut self, id: QueueId) {
        while let Some((&group, _)) = self.queues[&id].halts.first_key_value() {
            self.end_halt(id, group);
        }
    }
}
