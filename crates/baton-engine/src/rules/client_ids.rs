//! Client ids that one connection has to itself, and taking one from a connection that is dead.

use baton_model::{ReasonCode, Refusal};

use crate::connection::Newcomer;
use crate::outbox::Barrier;
use crate::{ConnectionId, Effect, Engine};

impl Engine {
    /// Gives the newcomer back if it may come in. Otherwise it is refused, or made to wait.
    pub(super) fn claim_client_id(&mut self, newcomer: Newcomer) -> Option<Newcomer> {
        let Newcomer { id, peer, sole, .. } = &newcomer;
        match self.client_ids.get_mut(&peer.client_id) {
            None => drop(self.client_ids.insert(peer.client_id.clone(), (1, sole.then_some(*id)))),
            Some((sharing, None)) if !sole => *sharing += 1,
            Some(&mut (_, Some(holder))) if self.connections[&holder].peer.user == peer.user => {
                self.contested.insert(*id, holder);
                self.connections.get_mut(&holder).expect("found above").contenders.push(newcomer);
                self.outbox.emit(holder, Barrier::NONE, Effect::Challenge);
                return None;
            }
            Some(_) => {
                self.refuse_client_id(&newcomer);
                return None;
            }
        }
        Some(newcomer)
    }

    pub(super) fn release_client_id(&mut self, client_id: &str, contenders: Vec<Newcomer>) {
        match self.client_ids.get_mut(client_id) {
            Some((sharing @ 2.., _)) => *sharing -= 1,
            _ => drop(self.client_ids.remove(client_id)),
        }
        for contender in contenders {
            self.contested.remove(&contender.id);
            self.connect(contender);
        }
    }

    pub(crate) fn refuse_contenders(&mut self, holder: ConnectionId) {
        let Some(holder) = self.connections.get_mut(&holder) else { return };
        for contender in std::mem::take(&mut holder.contenders) {
            self.contested.remove(&contender.id);
            self.refuse_client_id(&contender);
        }
    }

    pub(super) fn withdraw_contender(&mut self, id: ConnectionId) {
        if let Some(holder) = self.contested.remove(&id) {
            let holder = self.connections.get_mut(&holder).expect("its end ends the contest");
            holder.contenders.retain(|contender| contender.id != id);
            self.outbox.emit(id, Barrier::NONE, Effect::Disconnected { refusal: None });
        }
    }

    fn refuse_client_id(&mut self, Newcomer { id, peer, .. }: &Newcomer) {
        let cause = "another connection has this client id";
        let refusal = Refusal::new(ReasonCode::OBJECT_IN_USE, &peer.client_id, cause);
        self.watch.refusals.note(self.now, Some(peer), &refusal, None);
        let effect = Effect::Disconnected { refusal: Some(Box::new(refusal)) };
        self.outbox.emit(*id, Barrier::NONE, effect);
    }
}
