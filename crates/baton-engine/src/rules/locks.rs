//! Keeping order behind a message that a branch has got.

use baton_model::record::Place;
use baton_model::{ReasonCode, Refusal};

use crate::branch::{BranchId, NO_CONNECTION, NO_LINK};
use crate::connection::Get;
use crate::turns::{Group, Held, Lock};
use crate::{DeliveryId, Engine};

impl Engine {
    fn edit_turn(&mut self, at: Place, change: impl FnOnce(&mut Group, DeliveryId)) {
        let turns = self.queues.get_mut(&at.queue).and_then(|queue| queue.turns.as_mut());
        if let Some(turns) = turns.filter(|turns| turns.is_ordered())
            && let Some(&Held { group, delivery, .. }) = turns.held.get(&at.position)
        {
            turns.edit(group, |group| change(group, delivery));
        }
    }

    /// The branch may yet be rolled back, so nothing more is delivered in these turns.
    pub(super) fn lock_turns(&mut self, gets: &[Get], branch: BranchId, is_prepared: bool) {
        for get in gets {
            self.edit_turn(get.at, |group, delivery| {
                let first = group.lock.map_or(delivery, |lock| lock.first.min(delivery));
                group.lock = Some(Lock { branch, first, is_prepared });
                group.cut_short();
            });
        }
    }

    pub(super) fn unlock_turns(&mut self, gets: &[Get]) {
        for get in gets {
            let mut was_untimed = false;
            self.edit_turn(get.at, |group, _| {
                was_untimed = group.lock.take().is_some_and(|lock| lock.is_prepared);
            });
            if was_untimed {
                self.review_by(get.at.queue, self.now + 1);
            }
        }
    }

    /// Refuses to consume a message outside the branch that has an earlier one, or to share a turn
    /// between two branches.
    pub(super) fn check_lock(&self, at: Place, within: Option<BranchId>) -> Result<(), Refusal> {
        let overtaken = || {
            let queue = self.queues.get(&at.queue)?;
            let turns = queue.turns.as_ref()?;
            let held = turns.held.get(&at.position)?;
            let lock = turns.group(held.group)?.lock?;
            let overtakes = within.map_or(lock.first < held.delivery, |it| it != lock.branch);
            overtakes.then_some(queue)
        };
        overtaken().map_or(Ok(()), |queue| {
            let cause =
                "a message was accepted while an unsettled XA branch had another of its turn";
            Err(Refusal::new(ReasonCode::OUT_OF_ORDER, &queue.name, cause)
                .with_remedy("Settle each branch before taking the next message, or set turn=1."))
        })
    }

    /// After a start, gives nobody the turn of a ready message that is about to be locked.
    pub(super) fn retake_turn(&mut self, at: Place) {
        self.align_turns(at.queue);
        let (delivery, now) = (DeliveryId(self.serial()), self.now);
        let queue = self.queue_mut(at.queue);
        if let Some(turns) = &mut queue.turns
            && let Some(group) = turns.group_of(&queue.backlog.entry(at.position).info)
        {
            // A turn's count of deliveries cannot go past its end.
            turns.edit(group, |group| group.delivered = 0);
            let held = Held { group, delivery, names: None };
            turns.deliver((group, at.position), (NO_CONNECTION, NO_LINK), Some(held), now);
        }
    }
}
