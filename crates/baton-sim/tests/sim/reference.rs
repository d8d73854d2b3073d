//! What a queue manager should do, written as plainly as possible: lists, and no disk or pages.

use std::collections::{BTreeMap, BTreeSet};

use baton_engine::Outcome;
use baton_model::wire::DEAD_LETTER_QUEUE;

use crate::client::Numbered;

/// Name, `max_depth`, `backout_threshold`, `backout_queue` and `expiry_queue`.
type Definition = (&'static str, usize, u32, Option<usize>, Option<usize>);

/// In order of creation.
pub const QUEUES: [Definition; 5] = [
    (DEAD_LETTER_QUEUE, 0, 0, None, None),
    ("PLAIN", 0, 0, None, None),
    ("POISON", 0, 2, Some(3), Some(EXPIRED)),
    ("SHALLOW", 6, 3, None, None),
    ("EXPIRED", 0, 0, None, None),
];
/// Nobody consumes from it, because the order of expiry is not promised.
pub const EXPIRED: usize = 4;

#[derive(Clone, Debug)]
pub struct Message {
    pub sent: Numbered,
    pub expires_at: u64,
    pub backouts: u32,
    /// Consumers that died holding it among others.
    pub losses: u32,
    pub seen: bool,
    /// It was queued at a crash, so it may be flagged though nobody saw it.
    pub maybe_flagged: bool,
    pub held: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Consumer {
    pub connection: usize,
    pub queue: usize,
    pub presettled: bool,
    pub credit: u32,
    pub unanswered: Vec<u64>,
    pub not_here: BTreeSet<u64>,
    /// Until this time it gets nothing, unless it answers all that it has.
    pub solitary_until: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub puts: Vec<(usize, Message)>,
    /// Consumer, queue, number and outcome.
    pub gets: Vec<(u64, usize, u64, Outcome)>,
    pub doomed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Reference {
    pub now: u64,
    /// Each in delivery order.
    pub queues: [Vec<Message>; 5],
    pub consumers: BTreeMap<u64, Consumer>,
    /// Consumers with credit, longest-waiting first.
    pub waiting: Vec<u64>,
    /// One for each connection.
    pub units: [Unit; 3],
    pub expired: [u64; 5],
}

impl Message {
    pub fn allows_count(&self, count: u32) -> bool {
        let exact = (self.backouts + self.losses).max(self.seen.into());
        count == exact || (self.maybe_flagged && count == exact.max(1))
    }
}

impl Reference {
    pub fn uncommitted(&self, queue: usize) -> usize {
        self.units.iter().flat_map(|unit| &unit.puts).filter(|(to, _)| *to == queue).count()
    }

    fn is_full(&self, queue: usize, leaving: usize) -> bool {
        let limit = QUEUES[queue].1;
        limit > 0 && self.queues[queue].len() + self.uncommitted(queue) >= limit + leaving
    }

    fn append(&mut self, queue: usize, message: Message) {
        let list = &mut self.queues[queue];
        list.insert(list.partition_point(|m| m.sent.priority >= message.sent.priority), message);
    }

    fn index_of(&self, queue: usize, number: u64) -> usize {
        self.queues[queue].iter().position(|message| message.sent.number == number).unwrap()
    }

    /// Returns whether it is accepted.
    pub fn put(&mut self, unit: Option<usize>, queue: usize, sent: Numbered) -> bool {
        let gets = unit.iter().flat_map(|unit| &self.units[*unit].gets);
        let leaving = gets.filter(|get| get.1 == queue && get.3 == Outcome::Accepted).count();
        let accepted = !self.is_full(queue, leaving);
        let expires_at = sent.time_to_live.map_or(u64::MAX, |lifetime| self.now + lifetime);
        let message = Message {
            sent,
            expires_at,
            backouts: 0,
            losses: 0,
            seen: false,
            maybe_flagged: false,
            held: false,
        };
        match (unit, accepted) {
            (Some(unit), true) => self.units[unit].puts.push((queue, message)),
            (Some(unit), false) => self.units[unit].doomed = true,
            (None, true) => self.append(queue, message),
            (None, false) => {}
        }
        accepted
    }

    pub fn grant(&mut self, consumer: u64, credit: u32) {
        self.consumers.get_mut(&consumer).unwrap().credit = credit;
        if credit == 0 || self.consumers[&consumer].solitary_until.is_some_and(|end| end > self.now)
        {
            self.waiting.retain(|other| *other != consumer);
        } else if !self.waiting.contains(&consumer) {
            self.waiting.push(consumer);
        }
    }

    pub fn answer(&mut self, id: u64, number: u64, outcome: Outcome, in_unit: bool) {
        let consumer = self.consumers.get_mut(&id).unwrap();
        consumer.unanswered.retain(|other| *other != number);
        let get = (id, consumer.queue, number, outcome);
        if in_unit {
            self.units[consumer.connection].gets.push(get);
        } else {
            self.apply(vec![get]);
            self.end_solitude(id);
        }
    }

    fn is_empty_handed(&self, id: u64) -> bool {
        let mut gets = self.units.iter().flat_map(|unit| &unit.gets);
        self.consumers[&id].unanswered.is_empty() && !gets.any(|get| get.0 == id)
    }

    fn end_solitude(&mut self, id: u64) {
        if self.consumers.contains_key(&id) && self.is_empty_handed(id) {
            self.consumers.get_mut(&id).unwrap().solitary_until = None;
            self.grant(id, self.consumers[&id].credit);
        }
    }

    fn apply(&mut self, mut gets: Vec<(u64, usize, u64, Outcome)>) {
        gets.sort_by_key(|(_, queue, number, _)| (*queue, self.index_of(*queue, *number)));
        for (consumer, queue, number, outcome) in gets {
            let index = self.index_of(queue, number);
            let message = &mut self.queues[queue][index];
            let rejected = matches!(outcome, Outcome::Rejected(_));
            let died_alone = outcome == Outcome::Lost { alone: true };
            let failed = rejected
                || died_alone
                || matches!(outcome, Outcome::Failed | Outcome::NotHere { failed: true });
            message.losses += u32::from(outcome == Outcome::Lost { alone: false });
            message.held = false;
            message.backouts += u32::from(failed);
            message.seen |= outcome == Outcome::Abandoned;
            let (_, _, threshold, backout_queue, _) = QUEUES[queue];
            let failures = message.backouts + if died_alone { message.losses } else { 0 };
            let poison = rejected || (failed && threshold > 0 && failures >= threshold);
            let refuge =
                backout_queue.into_iter().chain([0]).find(|q| *q != queue && !self.is_full(*q, 0));
            match (outcome, refuge) {
                (Outcome::Accepted, _) => drop(self.remove(queue, index)),
                (_, Some(refuge)) if poison => self.set_aside(queue, index, refuge),
                (Outcome::NotHere { .. } | Outcome::Rejected(_), _) => {
                    if let Some(consumer) = self.consumers.get_mut(&consumer) {
                        consumer.not_here.insert(number);
                    }
                }
                _ => {}
            }
        }
    }

    fn remove(&mut self, queue: usize, index: usize) -> Message {
        let message = self.queues[queue].remove(index);
        for consumer in self.consumers.values_mut() {
            consumer.not_here.remove(&message.sent.number);
        }
        message
    }

    fn set_aside(&mut self, queue: usize, index: usize, to: usize) {
        let message = self.remove(queue, index);
        self.append(
            to,
            Message {
                expires_at: u64::MAX,
                backouts: 0,
                losses: 0,
                seen: false,
                maybe_flagged: false,
                ..message
            },
        );
    }

    /// Returns whether the unit committed.
    pub fn discharge(&mut self, connection: usize, commit: bool) -> bool {
        let committed = commit && !self.units[connection].doomed;
        let getters: Vec<u64> = self.units[connection].gets.iter().map(|get| get.0).collect();
        if committed {
            let gets = std::mem::take(&mut self.units[connection].gets);
            self.apply(gets);
            for (queue, message) in std::mem::take(&mut self.units[connection]).puts {
                self.append(queue, message);
            }
        } else {
            let gets = self.abandon_unit(connection, &Outcome::Failed);
            self.apply(gets);
        }
        for (index, id) in getters.iter().enumerate() {
            if !getters[index + 1..].contains(id) {
                self.end_solitude(*id);
            }
        }
        committed
    }

    fn abandon_unit(
        &mut self,
        connection: usize,
        outcome: &Outcome,
    ) -> Vec<(u64, usize, u64, Outcome)> {
        let gets = std::mem::take(&mut self.units[connection]).gets.into_iter();
        gets.map(|(consumer, queue, number, _)| (consumer, queue, number, outcome.clone()))
            .collect()
    }

    fn take_back(&mut self, id: u64, outcome: &Outcome) -> Vec<(u64, usize, u64, Outcome)> {
        self.grant(id, 0);
        let Consumer { queue, unanswered, .. } = self.consumers.remove(&id).unwrap();
        unanswered.into_iter().map(|number| (id, queue, number, outcome.clone())).collect()
    }

    pub fn close(&mut self, consumer: u64) {
        let returned = self.take_back(consumer, &Outcome::Abandoned);
        self.apply(returned);
    }

    pub fn disconnect(&mut self, connection: usize, lost: bool) {
        self.end(connection, &Outcome::Failed, lost);
    }

    /// Ends a connection, with this outcome for its unit's gets.
    pub fn end(&mut self, connection: usize, in_unit: &Outcome, lost: bool) {
        let mut returned = self.abandon_unit(connection, in_unit);
        let ids: Vec<u64> = self
            .consumers
            .iter()
            .filter(|(_, c)| c.connection == connection)
            .map(|(id, _)| *id)
            .collect();
        for id in ids {
            returned.extend(self.take_back(id, &Outcome::Abandoned));
        }
        let owners: Vec<u64> = returned.iter().map(|get| get.0).collect();
        for get in returned.iter_mut().filter(|_| lost) {
            get.3 = Outcome::Lost { alone: owners.iter().filter(|id| **id == get.0).count() == 1 };
        }
        self.apply(returned);
    }

    pub fn purge(&mut self, queue: usize) {
        while let Some(index) = self.queues[queue].iter().position(|message| !message.held) {
            self.remove(queue, index);
        }
    }

    pub fn restart(&mut self, crashed: bool) {
        if !crashed {
            self.expire();
        }
        (self.units, self.consumers, self.waiting) = Default::default();
        for queue in &mut self.queues {
            queue.retain(|message| message.sent.durable);
            for message in queue {
                message.seen |= std::mem::take(&mut message.held);
                message.maybe_flagged |= crashed;
            }
        }
    }

    fn expire(&mut self) {
        for (queue, (.., expiry_queue)) in QUEUES.into_iter().enumerate() {
            while let Some(index) =
                self.queues[queue].iter().position(|m| !m.held && m.expires_at <= self.now)
            {
                self.expired[queue] += 1;
                match expiry_queue {
                    Some(to) => self.set_aside(queue, index, to),
                    None => drop(self.remove(queue, index)),
                }
            }
        }
    }

    /// Expires, then serves the longest waiter that can take something until none can.
    pub fn dispatch(&mut self) -> Vec<(u64, Message)> {
        self.expire();
        for (id, consumer) in self.consumers.clone() {
            self.grant(id, consumer.credit);
        }
        let mut deliveries = Vec::new();
        while let Some((id, index)) = self.waiting.iter().find_map(|id| {
            let consumer = &self.consumers[id];
            let available = |m: &Message| !m.held && !consumer.not_here.contains(&m.sent.number);
            Some((*id, self.queues[consumer.queue].iter().position(available)?))
        }) {
            let Consumer { queue, credit, presettled, .. } = self.consumers[&id];
            let message = self.queues[queue][index].clone();
            let consumer = self.consumers.get_mut(&id).unwrap();
            let is_suspect = (1..=message.backouts + message.losses).contains(&QUEUES[queue].2);
            if is_suspect && !presettled && consumer.solitary_until.is_none() {
                consumer.solitary_until = Some(self.now + 30_000);
                if !self.is_empty_handed(id) {
                    self.grant(id, credit);
                    continue;
                }
            }
            if presettled {
                self.remove(queue, index);
            } else {
                self.queues[queue][index].held = true;
                self.consumers.get_mut(&id).unwrap().unanswered.push(message.sent.number);
            }
            self.grant(id, 0);
            self.grant(id, credit - 1);
            deliveries.push((id, message));
        }
        deliveries
    }
}
