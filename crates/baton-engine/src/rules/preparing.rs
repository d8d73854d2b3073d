//! Storing a prepared branch, and bringing it back after a start with its messages locked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baton_model::address::Kind;
use baton_model::attribute::{Settings, StoreSpec, amend};
use baton_model::load::Recovered;
use baton_model::message::Attempts;
use baton_model::record::{BodyId, Change, Place, QueueId};
use baton_model::xa::{
    Answer, BranchState, PreparedGet, PreparedPut, PreparedRoute, StoredBranch, Xid,
};
use baton_model::{QueueAttributes, Refusal};

use super::outcomes::MAX_DETAIL_CHARS;
use crate::backlog::Next;
use crate::branch::{Branch, BranchId, NO_CONNECTION, NO_LINK, Relocking};
use crate::connection::{Arrival, Body, Get, Route, Routes, Unit, stores_of};
use crate::store_id::StoreSet;
use crate::{Engine, Outcome, StoreId};

/// The kept bodies of each store, by its object.
type Kept = BTreeMap<Option<QueueId>, (StoreId, BTreeSet<BodyId>)>;

fn stored_get(get: &Get) -> PreparedGet {
    let (answer, words) = match &get.outcome {
        Outcome::Accepted => (Answer::Accepted, ""),
        Outcome::Released | Outcome::Abandoned | Outcome::NotHere { failed: false } => {
            (Answer::Released, "")
        }
        Outcome::Failed | Outcome::Lost { .. } | Outcome::NotHere { failed: true } => {
            (Answer::Failed, "")
        }
        Outcome::Rejected(words) => (Answer::Rejected, &**words),
    };
    PreparedGet { at: get.at, answer, words: words.chars().take(MAX_DETAIL_CHARS).collect() }
}

fn recovered_get(get: &PreparedGet) -> Get {
    let outcome = match get.answer {
        Answer::Accepted => Outcome::Accepted,
        Answer::Released => Outcome::Released,
        Answer::Failed => Outcome::Failed,
        Answer::Rejected => Outcome::Rejected(get.words.as_str().into()),
    };
    Get { link: NO_LINK, at: get.at, outcome, tag: None, sent_at: 0 }
}

/// Only what differs from the defaults.
fn settings_of(topic: &QueueAttributes) -> Settings {
    let defaults = QueueAttributes::default().of_topic();
    topic.of_topic().into_iter().filter(|(name, value)| defaults[name] != *value).collect()
}

impl Engine {
    /// The store that has a held message, if it is persistent.
    fn durable_home(&self, at: Place) -> Option<StoreId> {
        self.queues.get(&at.queue)?.backlog.entry(at.position).store.filter(|it| it.is_durable())
    }

    /// Writes all that a commit after a restart will need, in one record behind the bodies.
    pub(super) fn make_durable(&mut self, xid: &Xid, branch: &mut Branch) {
        let work = &mut branch.work;
        for put in
            work.puts.iter_mut().filter(|put| stores_of(&put.routes).any(StoreId::is_durable))
        {
            if let Body::Inline(bytes) = &put.body {
                let body = BodyId(self.serial());
                self.stage(&put.routes, body, bytes);
                work.inline_bytes -= bytes.len();
                self.inline_bytes -= bytes.len();
                put.body = Body::Staged(body);
            }
        }
        for put in &work.puts {
            let Body::Staged(body) = put.body else { continue };
            for store in stores_of(&put.routes).filter(|store| store.is_durable()) {
                self.outbox.change(store, Change::Keep { body });
            }
        }
        for Get { at, .. } in &work.gets {
            if let Some(store) = self.durable_home(*at) {
                // An asynchronous store must not lose the message either.
                self.outbox.involve(StoreSet::of(store));
                // Flagged by itself, it needs no delivery mark.
                let attempts = self.queues[&at.queue].backlog.entry(at.position).info.attempts;
                self.record_attempts(*at, Attempts { seen: true, ..attempts });
            }
            self.queues.get_mut(&at.queue).into_iter().for_each(|queue| queue.locked += 1);
            self.touch(at.queue);
        }
        self.write_branch(xid, Some(branch));
    }

    pub(crate) fn write_branch(&mut self, xid: &Xid, branch: Option<&Branch>) {
        let branch = branch.map(|branch| Arc::new(self.stored_branch(branch)));
        self.outbox.change(StoreId::JOURNAL, Change::Branch { xid: Box::new(xid.clone()), branch });
        self.branches.written = self.outbox.join(self.branches.written, self.outbox.latest());
    }

    fn stored_branch(&self, branch: &Branch) -> StoredBranch {
        let mut topics: Vec<&Arc<QueueAttributes>> = Vec::new();
        let mut puts = Vec::new();
        for Arrival { routes, priority, info, body, dedup_id, .. } in &branch.work.puts {
            let mut stored = Vec::new();
            for route in routes.iter().filter(|route| route.store.is_durable()) {
                let topic = route.topic.as_ref().map(|topic| {
                    topics.iter().rposition(|other| *other == topic).unwrap_or_else(|| {
                        topics.push(topic);
                        topics.len() - 1
                    }) as u32
                });
                let Route { queue, is_subscription, is_copy, is_repeat, source_key, .. } = *route;
                let store = self.stores.by_id[&route.store]
                    .object
                    .filter(|_| route.store != StoreId::JOURNAL);
                stored.push(PreparedRoute {
                    queue,
                    store,
                    is_subscription,
                    is_copy,
                    is_repeat,
                    source_key,
                    topic,
                    heading: route.heading.clone(),
                });
            }
            if let (&Body::Staged(body), false) = (body, stored.is_empty()) {
                let (priority, info, dedup_id) = (*priority, info.clone(), *dedup_id);
                puts.push(PreparedPut { body, priority, info, dedup_id, routes: stored });
            }
        }
        let gets = branch.work.gets.iter().filter(|get| self.durable_home(get.at).is_some());
        StoredBranch {
            state: branch.state,
            user: branch.user.clone(),
            client_id: branch.client_id.clone(),
            began_at: branch.began_at,
            gets: gets.map(stored_get).collect(),
            puts,
            topics: topics.into_iter().map(|topic| settings_of(topic)).collect(),
        }
    }

    /// Follows the recovery of queues and stores, and comes before any queue is made.
    pub(crate) fn recover_branches(
        &mut self,
        journal: &Recovered,
        named: &[(StoreSpec, Recovered)],
    ) -> Result<(), Refusal> {
        let bodies = |store: &Recovered| store.kept_bodies.iter().copied().collect();
        let mut kept = Kept::from([(None, (StoreId::JOURNAL, bodies(journal)))]);
        for (id, (_, store)) in StoreId::named().zip(named) {
            kept.insert(self.stores.by_id[&id].object, (id, bodies(store)));
        }
        // Neither a body's number nor that of a deleted subscription may be given out again.
        for put in journal.branches.values().flat_map(|branch| &branch.puts) {
            self.last_serial = self.last_serial.max(put.body.0);
            self.last_object =
                put.routes.iter().map(|it| it.queue.0).fold(self.last_object, u64::max);
        }
        for body in kept.values().filter_map(|(_, bodies)| bodies.last()) {
            self.last_serial = self.last_serial.max(body.0);
        }
        let mut left = Vec::new();
        for (xid, stored) in &journal.branches {
            let work = self.recovered_work(xid, stored, &kept)?;
            let branch = Branch {
                id: BranchId(self.serial()),
                state: stored.state,
                owner: NO_CONNECTION,
                user: stored.user.clone(),
                client_id: stored.client_id.clone(),
                began_at: stored.began_at,
                deadline: 0,
                bound: Vec::new(),
                messages: work.messages(),
                work,
            };
            left.extend((!stored.gets.is_empty()).then(|| (xid.clone(), 0)));
            self.branches.add(xid.clone(), branch);
        }
        let in_doubt =
            journal.branches.values().filter(|it| it.state == BranchState::Prepared).count();
        if in_doubt > 0 {
            self.warn("BTN0811", format!(
                "prepared XA branches await their transaction managers: {in_doubt}. See `baton transaction list`."
            ));
        }
        self.branches.relocking =
            (!left.is_empty()).then(|| Relocking { left, commands: Vec::new() });
        Ok(())
    }

    fn recovered_work(
        &mut self,
        xid: &Xid,
        stored: &StoredBranch,
        kept: &Kept,
    ) -> Result<Unit, Refusal> {
        let mut topics = Vec::new();
        for settings in &stored.topics {
            let own = amend((Kind::Topic, &xid.to_string()), &Settings::new(), settings)?;
            topics.push(Arc::new(QueueAttributes::resolve(&own, &[])));
        }
        let (mut work, user) = (Unit::new(NO_LINK), Arc::<str>::from(&*stored.user));
        work.gets = stored.gets.iter().map(recovered_get).collect();
        work.gets.sort_unstable_by_key(|get| get.at);
        for PreparedPut { body, priority, info, dedup_id, routes: stored } in &stored.puts {
            let mut routes = Routes::new();
            for route in stored {
                let Some(&(store, _)) = kept.get(&route.store).filter(|it| it.1.contains(body))
                else {
                    self.warn_of_loss(xid, "put");
                    continue;
                };
                let PreparedRoute {
                    queue, is_subscription, is_copy, is_repeat, source_key, ..
                } = *route;
                let topic = route.topic.and_then(|index| topics.get(index as usize)).cloned();
                routes.push(Route {
                    queue,
                    store,
                    is_subscription,
                    is_copy,
                    source_key,
                    is_repeat,
                    is_controlled: false,
                    topic,
                    heading: route.heading.clone(),
                });
                if let Some(queue) = self.queues.get_mut(&queue) {
                    queue.uncommitted_puts += 1;
                    queue.uncommitted_bytes += u64::from(info.size);
                }
            }
            let (priority, info, body, user) =
                (*priority, info.clone(), Body::Staged(*body), Some(user.clone()));
            work.puts.push(Arrival { routes, priority, info, body, dedup_id: *dedup_id, user });
        }
        Ok(work)
    }

    /// Only a salvaged store can lack what a branch needs.
    fn warn_of_loss(&mut self, xid: &Xid, verb: &str) {
        self.warn(
            "BTN0812",
            format!("a message that branch {xid} {verb} is missing from its store"),
        );
    }

    /// Locks messages as their pages come, and says whether that is over. Until then the engine
    /// does nothing else, so no rule has to allow for a message that should be held and is not.
    pub(crate) fn relock(&mut self) -> bool {
        let Some(mut relocking) = self.branches.relocking.take() else { return true };
        while let Some((xid, done)) = relocking.left.last_mut() {
            let mut branch = self.branches.remove(xid);
            let is_done = self.relock_branch(xid, &mut branch, done);
            self.branches.add(xid.clone(), branch);
            if !is_done {
                self.branches.relocking = Some(relocking);
                return false;
            }
            relocking.left.pop();
        }
        self.outbox.boundary();
        relocking.commands.into_iter().for_each(|(from, it)| self.handle(from, it, self.now));
        true
    }

    fn relock_branch(&mut self, xid: &Xid, branch: &mut Branch, done: &mut usize) -> bool {
        while let Some(&Get { at, .. }) = branch.work.gets.get(*done) {
            let range = at.position..=at.position;
            let queue = self.queues.get_mut(&at.queue);
            match queue.map(|queue| (queue.backlog.find(range, None, None), queue)) {
                Some((Next::NeedsLoad(_), queue)) => {
                    queue.backlog.load(at.position, 0, &mut self.pages, &mut self.outbox);
                    return false;
                }
                Some((Next::Ready(_), _)) => {
                    self.retake_turn(at);
                    let queue = self.queues.get_mut(&at.queue).expect("found above");
                    queue.backlog.hold(at.position, &mut self.pages);
                    queue.locked += 1;
                    *done += 1;
                }
                Some((Next::Nothing, _)) | None => {
                    self.warn_of_loss(xid, "got");
                    branch.work.gets.remove(*done);
                }
            }
        }
        // A lost message's place may be given to another, which the next start must not lock.
        if branch.work.messages() < branch.messages {
            branch.messages = branch.work.messages();
            self.write_branch(xid, Some(branch));
        }
        self.lock_turns(&branch.work.gets, branch.id, true);
        true
    }
}
