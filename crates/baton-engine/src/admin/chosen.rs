//! Deleting, moving and retrying chosen messages.
//!
//! A command goes on through any number of steps, as pages and chunks are loaded. It holds nothing
//! meanwhile: a message that a consumer gets first is left to it.

use baton_model::access::{Object, Right};
use baton_model::admin::AdminReply;
use baton_model::limits::CHUNK_BYTES;
use baton_model::record::{Change, Place, QueueId};
use baton_model::{Position, ReasonCode, Refusal};
use bytes::Bytes;

use super::reissuing::{Onward, Reissue};
use crate::backlog::{Entry, Next};
use crate::link::LinkKey;
use crate::outbox::Barrier;
use crate::rules::wrong_type;
use crate::watch::Step;
use crate::{Engine, StoreId};

const MAX_POSITIONS: usize = 10_000;
/// These two bound the memory that chores take. Each waits for the disk after a batch.
const MAX_CHORES: usize = 16;
const BATCH_BYTES: usize = 2 * CHUNK_BYTES;

pub enum Fate {
    Delete,
    Move(Onward),
    Retry,
}

/// A command in progress.
pub struct Chore {
    pub(super) link: LinkKey,
    tag: u64,
    pub(super) serial: u64,
    queue: QueueId,
    pub(super) fate: Fate,
    /// The last is in hand, and is the first in the queue.
    positions: Vec<Position>,
    reissue: Option<Box<Reissue>>,
    done: u64,
    left: Vec<(String, Refusal)>,
    /// All that it has written, and how much of that it has not waited for.
    pub(super) after: Barrier,
    pub(super) batch_bytes: usize,
}

/// How far one message has got.
pub(super) enum Progress {
    Done,
    Going,
    Loading,
}

impl Chore {
    pub fn is_copying_to(&self, store: StoreId) -> bool {
        self.reissue.as_ref().is_some_and(|it| it.routes.iter().any(|route| route.store == store))
    }
}

impl Engine {
    pub(super) fn begin_chore(
        &mut self,
        (link, tag): (LinkKey, u64),
        name: &str,
        positions: &[String],
        fate: Fate,
    ) -> Result<(), Refusal> {
        let wrong = |cause: String| {
            Refusal::new(ReasonCode::OPTIONS_ERROR, name, cause)
                .with_remedy("Give positions as a browse gave them.")
        };
        if positions.len() > MAX_POSITIONS {
            return Err(wrong(format!("a command may have {MAX_POSITIONS} positions"))
                .with_remedy("Split it."));
        }
        let read: Result<Vec<Position>, String> = positions.iter().map(|it| it.parse()).collect();
        let mut positions = read.map_err(wrong)?;
        positions.sort_unstable_by(|a, b| b.cmp(a));
        positions.dedup();
        let queue = self.source_of_chore(link, name)?;
        if self.chores.len() >= MAX_CHORES {
            let cause = format!("{MAX_CHORES} such commands are in progress");
            return Err(
                Refusal::new(ReasonCode::RESOURCE_PROBLEM, name, cause).with_remedy("Try again.")
            );
        }
        let (serial, (reissue, done, left, after, batch_bytes)) =
            (self.serial(), Default::default());
        let chore = Chore {
            link,
            tag,
            serial,
            queue,
            fate,
            positions,
            reissue,
            done,
            left,
            after,
            batch_bytes,
        };
        self.chores.push(chore);
        Ok(())
    }

    /// The queue, if this connection may pick messages from it.
    fn source_of_chore(&mut self, link: LinkKey, name: &str) -> Result<QueueId, Refusal> {
        let named = &self.queues[&self.check_addressable(self.find_queue(name)?)?];
        let id = self.local_queue(name).ok_or_else(|| wrong_type(named, "got from"))?;
        self.check_not_multicast(id, "consumed from")?;
        let queue = &self.queues[&id];
        self.get_refusal(named).or_else(|| self.get_refusal(queue)).map_or(Ok(()), Err)?;
        if queue.creator().is_some_and(|creator| creator.0 != link.0) {
            let cause = "only the connection that made a temporary queue may read it";
            let refusal = Refusal::new(ReasonCode::NOT_AUTHORIZED, name, cause);
            return Err(
                self.deny_outright(link.0, refusal.with_remedy("Read it on that connection."))
            );
        }
        // There a consumer could not pick, nor end a halt.
        let is_reserved = queue.attributes.exclusive
            || queue.opened_exclusively
            || !(queue.attributes.share || queue.consumers.is_empty());
        if queue.creator().is_none() && (queue.is_ordered() || is_reserved) {
            self.require(link.0, Right::Administer, Object::Queue(queue.name.to_string()))?;
        }
        Ok(id)
    }

    /// Carries on with every chore, and answers those that are finished.
    #[inline]
    pub(crate) fn advance_chores(&mut self) {
        if self.chores.is_empty() {
            return;
        }
        for mut chore in std::mem::take(&mut self.chores) {
            if !self.producers.contains_key(&chore.link) {
                self.give_up_reissue(chore.reissue.take());
            } else if self.advance_chore(&mut chore) {
                let (after, reply) =
                    (chore.after, AdminReply::Handled { done: chore.done, left: chore.left });
                self.reply(chore.link, chore.tag, after, reply);
            } else {
                self.chores.push(chore);
            }
            self.outbox.boundary();
        }
    }

    /// Says whether it is finished.
    fn advance_chore(&mut self, chore: &mut Chore) -> bool {
        // A refusal suggests only names that the caller may view.
        self.caller = chore.link.0;
        while let Some(&position) = chore.positions.last() {
            if chore.batch_bytes >= BATCH_BYTES {
                if !self.outbox.is_durable(chore.after) {
                    self.outbox.hurry(chore.after);
                    return false;
                }
                chore.batch_bytes = 0;
            }
            let mut reissue = chore.reissue.take();
            let progress =
                self.advance_message(chore, Place { queue: chore.queue, position }, &mut reissue);
            if let Ok(Progress::Going | Progress::Loading) = progress {
                chore.reissue = reissue;
            } else {
                self.give_up_reissue(reissue);
                chore.positions.pop();
            }
            chore.after = self.outbox.join(chore.after, self.outbox.latest());
            self.outbox.boundary();
            match progress {
                Ok(Progress::Loading) => return false,
                Ok(Progress::Going) => {}
                Ok(Progress::Done) => chore.done += 1,
                Err(refusal) => chore.left.push((position.to_string(), refusal)),
            }
        }
        true
    }

    fn advance_message(
        &mut self,
        chore: &mut Chore,
        at: Place,
        reissue: &mut Option<Box<Reissue>>,
    ) -> Result<Progress, Refusal> {
        if let Some(reissue) = reissue.as_mut().filter(|it| !it.is_whole()) {
            return self.copy_on(chore, at, reissue);
        }
        let needs_head = reissue.is_none() && !matches!(chore.fate, Fate::Delete);
        let Some(entry) = self.find_chosen(at, needs_head)? else { return Ok(Progress::Loading) };
        if needs_head {
            *reissue = Some(Box::new(self.begin_reissue(chore, at, &entry)?));
            return Ok(Progress::Going);
        }
        reissue.iter_mut().try_for_each(|it| self.admit_reissue(chore, it))?;

        // From here on, all is in one record.
        let step = match chore.fate {
            Fate::Delete => Step::Deleted,
            Fate::Move(_) => Step::Moved,
            Fate::Retry => Step::Retried,
        };
        let detail = || reissue.as_ref().map(|it| format!("to {}", it.address)).unwrap_or_default();
        self.note_exit(step, (at, &entry), chore.link.0, detail);
        self.take(at);
        if let Some(store) = entry.store {
            self.outbox.change(store, Change::Remove { at, size: Some(entry.info.size) });
        }
        self.touch(at.queue);
        let Some(reissue) = reissue.take() else {
            self.queue_mut(at.queue).removed.purged += 1;
            self.write_counts(at.queue);
            return Ok(Progress::Done);
        };
        self.queue_mut(at.queue).dequeued += 1;
        let after = self.outbox.join(self.outbox.latest(), entry.visible_after);
        let confirmed = self.enqueue(chore.link.0, &reissue.into_arrival(self.now), after);
        chore.after = self.outbox.join(chore.after, confirmed);
        Ok(Progress::Done)
    }

    /// The message, unless it must be loaded first.
    fn find_chosen(&mut self, at: Place, needs_head: bool) -> Result<Option<Entry>, Refusal> {
        let deleted = || Refusal::new(ReasonCode::Q_DELETED, "", "the queue was deleted");
        let queue = self.queues.get(&at.queue).ok_or_else(deleted)?;
        self.get_refusal(queue).map_or(Ok(()), Err)?;
        match queue.backlog.find(at.position..=at.position, None, None) {
            Next::Nothing if queue.backlog.is_held(at.position) => {
                let cause = "a consumer holds the message, or it waits out a redelivery delay";
                return Err(Refusal::new(ReasonCode::OBJECT_IN_USE, &queue.name, cause)
                    .with_remedy("Wait until it is back, or stop the consumer's connection."));
            }
            Next::Nothing => {
                let cause = "the message is no longer there";
                return Err(Refusal::new(ReasonCode::NO_MSG_AVAILABLE, &queue.name, cause)
                    .with_remedy("Browse again."));
            }
            Next::Ready(_) if !needs_head || queue.backlog.entry(at.position).head.is_some() => {
                return Ok(Some(queue.backlog.entry(at.position).clone()));
            }
            Next::Ready(_) | Next::NeedsLoad(_) => {}
        }
        let backlog = &mut self.queues.get_mut(&at.queue).expect("found above").backlog;
        backlog.load(
            at.position,
            if needs_head { CHUNK_BYTES } else { 0 },
            &mut self.pages,
            &mut self.outbox,
        );
        Ok(None)
    }

    pub(crate) fn take_chosen_chunk(&mut self, serial: u64, bytes: Option<Bytes>) {
        let chore = self.chores.iter_mut().find(|chore| chore.serial == serial);
        chore
            .and_then(|it| it.reissue.as_mut())
            .into_iter()
            .for_each(|it| it.take_chunk(bytes.as_deref()));
    }
}
