//! Admin commands for gateways.

use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::attribute::Settings;
use baton_model::gateway::{
    Family, GatewayAttributes, GatewayState, GatewayStatus, GatewayType, Hello, Resolution,
    check_name,
};
use baton_model::record::QueueId;
use baton_model::{ReasonCode, Refusal};

use super::accounts::{taken, unknown};
use crate::network::Gateway;
use crate::{Assignment, Engine};

fn wrong_state(gateway: &Gateway, cause: &str, remedy: &str) -> Refusal {
    Refusal::new(ReasonCode::OBJECT_IN_USE, &gateway.name, cause).with_remedy(remedy)
}

fn wrong_type(gateway: &Gateway, cause: &str) -> Refusal {
    Refusal::new(ReasonCode::OPTIONS_ERROR, &gateway.name, cause)
        .with_remedy("Ask at the end that dials.")
}

impl Engine {
    pub(super) fn execute_on_gateway(
        &mut self,
        request: AdminRequest,
    ) -> Result<AdminReply, Refusal> {
        use AdminRequest::*;
        let id = match request {
            GatewayCreate { family, name, attributes } => {
                self.create_gateway(family, &name, &attributes)?
            }
            GatewayAlter { family, name, attributes } => {
                self.alter_gateway(self.find_gateway(family, &name)?, &attributes)?
            }
            GatewayShow { family, name } => self.find_gateway(family, &name)?,
            GatewayDelete { family, name, purge } => {
                self.delete_gateway(self.find_gateway(family, &name)?, purge)?;
                return Ok(AdminReply::Done);
            }
            GatewayList { family } => {
                let all = self.network.gateways.of(family).map(|id| self.gateway_status(id));
                return Ok(AdminReply::Gateways(all.collect()));
            }
            GatewayStart { family, name } => self.start_gateway(self.find_gateway(family, &name)?),
            GatewayStop { family, name } => self.find_gateway(family, &name).inspect(|id| {
                if !self.network.gateways.by_id[id].is_stopped() {
                    self.stop_gateway(*id, None);
                }
            })?,
            ChannelReset { name, sequence } => {
                self.reset_channel(self.find_gateway(Family::Channel, &name)?, sequence)?
            }
            ChannelResolve { name, action } => {
                self.resolve_channel(self.find_gateway(Family::Channel, &name)?, action)?
            }
            _ => return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, "", "unknown command")),
        };
        Ok(AdminReply::Gateway(Box::new(self.gateway_status(id))))
    }

    fn find_gateway(&self, family: Family, name: &str) -> Result<QueueId, Refusal> {
        self.network.gateways.find(family, name).ok_or_else(|| unknown(&family.to_string(), name))
    }

    /// Whom a ping dials, and for a channel what it says.
    pub fn ping_of(
        &self,
        family: Family,
        name: &str,
    ) -> Result<(Assignment, Option<Hello>), Refusal> {
        let id = self.find_gateway(family, name)?;
        let gateway = &self.network.gateways.by_id[&id];
        match gateway.attributes.kind {
            GatewayType::Sender => Ok((self.assignment(id), Some(self.hello_of(id)?.1))),
            GatewayType::Route if gateway.has_agent() => Ok((self.assignment(id), None)),
            _ => Err(wrong_type(gateway, "only a sender, or a route with a url, can ping")),
        }
    }

    fn create_gateway(
        &mut self,
        family: Family,
        name: &str,
        changes: &Settings,
    ) -> Result<QueueId, Refusal> {
        check_name(name)?;
        let defined = GatewayAttributes::amend((family, name), &Settings::new(), changes)?;
        let is_for_clients = family == Family::Channel && self.access.channel(name).is_some();
        if is_for_clients || self.network.gateways.find(family, name).is_some() {
            return Err(taken(&family.to_string(), name));
        } else if family == Family::Route && name == self.config.name {
            return Err(Refusal::new(ReasonCode::OBJECT_NAME_ERROR, name, "that is this server")
                .with_remedy("A route has the --name of the server at its far end."));
        }
        self.check_room_to_define(name)?;
        self.check_sole_sender(None, &defined.0)?;
        let id = self.new_object();
        self.install_gateway(id, Gateway::new(name, defined, self.now));
        Ok(id)
    }

    fn check_sole_sender(
        &self,
        id: Option<QueueId>,
        attributes: &GatewayAttributes,
    ) -> Result<(), Refusal> {
        let other =
            attributes.xmit_queue.as_ref().and_then(|it| self.network.gateways.sender_of(it));
        other.filter(|other| Some(*other) != id).map_or(Ok(()), |other| {
            let (cause, remedy) =
                ("it empties that transmission queue", "Give each sender its own.");
            Err(wrong_state(&self.network.gateways.by_id[&other], cause, remedy))
        })
    }

    fn install_gateway(&mut self, id: QueueId, gateway: Gateway) {
        self.network.gateways.add(id, gateway);
        // The queue comes first, so that no crash leaves a gateway without it.
        self.provide_export_queue(id);
        self.write_gateway(id);
        self.note_gateway_changed(id);
    }

    fn note_gateway_changed(&mut self, id: QueueId) {
        if self.network.gateways.by_id[&id].family() == Family::Route {
            self.note_routes_changed();
            // A script's next command may put to a routed queue.
            self.review_adverts();
        }
        self.queue_of_gateway(id).into_iter().for_each(|queue| self.touch(queue));
    }

    pub(super) fn amended_gateway(
        &self,
        id: QueueId,
        changes: &Settings,
    ) -> Result<(GatewayAttributes, Settings), Refusal> {
        let gateway = &self.network.gateways.by_id[&id];
        let (attributes, own) =
            GatewayAttributes::amend((gateway.family(), &gateway.name), &gateway.own, changes)?;
        self.check_sole_sender(Some(id), &attributes)?;
        if attributes.xmit_queue != gateway.attributes.xmit_queue {
            self.check_no_doubt(id)?;
        }
        Ok((attributes, own))
    }

    fn alter_gateway(&mut self, id: QueueId, changes: &Settings) -> Result<QueueId, Refusal> {
        let (attributes, own) = self.amended_gateway(id, changes)?;
        let gateway = &self.network.gateways.by_id[&id];
        let cause = format!("the {} was altered", gateway.family());
        self.hang_up(id, &Refusal::new(ReasonCode::CONNECTION_BROKEN, &gateway.name, cause));
        let mut gateway = self.network.gateways.remove(id);
        (gateway.attributes, gateway.own) = (attributes, own);
        if !gateway.is_stopped() {
            gateway.restart(self.now);
        }
        self.install_gateway(id, gateway);
        self.announce_gateway(id);
        Ok(id)
    }

    fn start_gateway(&mut self, id: QueueId) -> QueueId {
        let gateway = self.network.gateways.get_mut(id);
        if gateway.state != GatewayState::Running {
            gateway.restart(self.now);
            gateway.busy_at = Some(self.now);
            self.announce_gateway(id);
            self.write_gateway(id);
            self.note_gateway_changed(id);
        }
        id
    }

    fn delete_gateway(&mut self, id: QueueId, purge: bool) -> Result<(), Refusal> {
        let gateway = &self.network.gateways.by_id[&id];
        let (family, is_sender) =
            (gateway.family(), gateway.attributes.kind == GatewayType::Sender);
        let gateways = &self.network.gateways;
        let is_detour =
            |other| other != id && self.leads_to(&gateways.by_id[&other].name, &gateway.name);
        let has_detour = family == Family::Route && gateways.of(Family::Route).any(is_detour);
        let own_queue = self.queue_of_gateway(id).filter(|_| !is_sender && !has_detour);
        let depth = own_queue.map_or(0, |queue| self.queues[&queue].backlog.depth);
        self.check_no_doubt(id)?;
        if let Some(user) = self.user_of(gateway) {
            return Err(wrong_state(gateway, &format!("{user} uses it"), "Alter that first."));
        } else if depth > 0 && !purge {
            return Err(Refusal::new(
                ReasonCode::Q_NOT_EMPTY,
                &gateway.name,
                format!("{depth} messages wait for it"),
            )
            .with_remedy("Let it send them, or discard them with --purge."));
        }
        own_queue.iter().try_for_each(|queue| self.check_not_in_doubt(*queue, &gateway.name))?;
        let cause = format!("the {family} was deleted");
        self.hang_up(id, &Refusal::new(ReasonCode::UNKNOWN_CHANNEL_NAME, &gateway.name, cause));
        if let Some(key) = self.ledger_of(id).filter(|_| is_sender) {
            // Its queue may serve another channel next.
            let ledger = self.network.ledgers.of(key);
            (ledger.partner, ledger.sequence, ledger.is_reset) = (0, 0, false);
            self.network.ledgers.note(key, &mut self.outbox);
        }
        self.network.gateways.remove(id);
        self.erase_object(id);
        own_queue.into_iter().for_each(|queue| self.delete_queue(queue));
        if family == Family::Route {
            self.note_routes_changed();
            self.review_adverts();
        }
        Ok(())
    }

    /// The queue that holds what it has yet to send.
    fn queue_of_gateway(&self, id: QueueId) -> Option<QueueId> {
        let gateway = &self.network.gateways.by_id[&id];
        match gateway.attributes.kind {
            GatewayType::Sender => self.hello_of(id).ok().map(|(queue, _)| queue),
            GatewayType::Route => self.route_queue_for(&gateway.name),
            _ => self.names.get(&*gateway.export_queue()?).copied(),
        }
    }

    fn ledger_of(&self, id: QueueId) -> Option<u64> {
        match self.network.gateways.by_id[&id].attributes.kind {
            GatewayType::Sender => self.queue_of_gateway(id).map(|queue| queue.0),
            GatewayType::Receiver => Some(id.0),
            _ => None,
        }
    }

    /// Those that have since expired, or were purged or never stored, no longer count.
    fn in_doubt(&self, id: QueueId) -> u64 {
        let ledger = self.ledger_of(id).and_then(|key| self.network.ledgers.find(key));
        let depth = self.queue_of_gateway(id).map_or(0, |queue| self.queues[&queue].backlog.depth);
        ledger.map_or(0, |ledger| ledger.in_doubt.min(depth))
    }

    fn check_no_doubt(&self, id: QueueId) -> Result<(), Refusal> {
        let (name, in_doubt) = (&self.network.gateways.by_id[&id].name, self.in_doubt(id));
        let cause = format!("{in_doubt} messages were sent and not confirmed");
        if in_doubt == 0 {
            Ok(())
        } else {
            Err(Refusal::new(ReasonCode::CHANNEL_IN_DOUBT, name, cause))
        }
    }

    fn reset_channel(&mut self, id: QueueId, next: Option<u64>) -> Result<QueueId, Refusal> {
        let gateway = &self.network.gateways.by_id[&id];
        let key =
            self.ledger_of(id).ok_or_else(|| wrong_type(gateway, "it has no sequence numbers"))?;
        // A receiver that forgot its count would stop a healthy sender.
        let ledger = self.network.ledgers.find(key);
        let kept = ledger.filter(|_| gateway.attributes.kind == GatewayType::Receiver);
        let usual = kept.map_or(0, |it| it.sequence);
        let Some(sequence) = next.map_or(Some(usual), |next| next.checked_sub(1)) else {
            return Err(Refusal::new(
                ReasonCode::OPTIONS_ERROR,
                &gateway.name,
                "sequence numbers begin at 1",
            ));
        };
        self.check_no_doubt(id)?;
        self.hang_up(
            id,
            &Refusal::new(ReasonCode::CONNECTION_BROKEN, &gateway.name, "the channel was reset"),
        );
        let ledger = self.network.ledgers.of(key);
        (ledger.sequence, ledger.in_doubt, ledger.is_reset) = (sequence, 0, true);
        self.network.ledgers.note(key, &mut self.outbox);
        Ok(id)
    }

    fn resolve_channel(&mut self, id: QueueId, action: Resolution) -> Result<QueueId, Refusal> {
        let gateway = &self.network.gateways.by_id[&id];
        let queue =
            self.queue_of_gateway(id).filter(|_| gateway.attributes.kind == GatewayType::Sender);
        let queue =
            queue.ok_or_else(|| wrong_type(gateway, "only a sender has messages in doubt"))?;
        if !gateway.is_stopped() {
            return Err(wrong_state(
                gateway,
                "it is not stopped",
                "Use `baton channel stop` first.",
            ));
        } else if self.queues[&queue].held() > 0 {
            return Err(wrong_state(
                gateway,
                "a consumer holds messages of its queue",
                "Wait for it, or stop it.",
            ));
        }
        let ledger = self.network.ledgers.of(queue.0);
        match (action, std::mem::take(&mut ledger.in_doubt)) {
            (_, 0) | (Resolution::Backout, _) => {}
            (Resolution::Commit, in_doubt) => {
                ledger.sequence = ledger.sequence.saturating_add(in_doubt);
                (ledger.arrived, ledger.is_swept) = (ledger.sent, false);
            }
        }
        self.network.ledgers.note(queue.0, &mut self.outbox);
        self.before_serving(queue);
        // That may have ended the record, and the answer waits for the last.
        self.network.ledgers.note(queue.0, &mut self.outbox);
        Ok(id)
    }

    pub(super) fn gateway_status(&self, id: QueueId) -> GatewayStatus {
        let gateway = &self.network.gateways.by_id[&id];
        let Gateway { name, attributes, state, since, problem, partner, .. } = gateway;
        let kind = attributes.kind;
        let own = match kind {
            GatewayType::Sender => vec![("sent", gateway.sent)],
            GatewayType::Receiver => vec![("received", gateway.received)],
            GatewayType::Route => vec![("sent", gateway.sent), ("received", gateway.received)],
            _ => Vec::new(),
        };
        let counts = own.into_iter().chain(gateway.counts.clone());
        let sequence = |key| self.network.ledgers.find(key).map_or(0, |ledger| ledger.sequence);
        GatewayStatus {
            name: name.clone(),
            kind,
            state: *state,
            since: *since,
            problem: problem.clone(),
            partner: partner.clone(),
            backlog: self.queue_of_gateway(id).map_or(0, |queue| self.queues[&queue].backlog.depth),
            sequence: self.ledger_of(id).map(sequence),
            in_doubt: (kind == GatewayType::Sender).then(|| self.in_doubt(id)),
            counts: counts.map(|(what, count)| (what.to_owned(), count)).collect(),
            reaches: if kind == GatewayType::Route { self.reaches(name) } else { Vec::new() },
            attributes: attributes.shown(),
        }
    }
}
