//! Many definitions as one: all of them, in one record, or none.

use baton_model::access::PASSWORD;
use baton_model::admin::AdminRequest;
use baton_model::{ReasonCode, Refusal};

use super::Rehearsal;
use super::queues::spelled_out;
use crate::bridges::Bridge;
use crate::{ConnectionId, Engine};

impl Engine {
    pub(super) fn apply_all(
        &mut self,
        from: ConnectionId,
        commands: Vec<AdminRequest>,
    ) -> Result<(), Refusal> {
        self.check_room_to_define("")?;
        let mut rehearsal = Rehearsal::of(self.all_definitions(), self.now);
        for (number, command) in (1..).zip(&commands) {
            let numbered = |refusal: Refusal| Refusal {
                cause: format!("command {number}: {}, so nothing was changed", refusal.cause),
                ..refusal
            };
            self.check_applicable(command).map_err(numbered)?;
            rehearsal.ensure(command.clone()).map_err(numbered)?;
        }
        self.outbox.keep_together(true);
        let outcome = (1..).zip(commands).try_for_each(|(number, command)| {
            // The rehearsal had no messages, links or dynamic queues, which a few changes depend on.
            self.ensure(from, command).map_err(|refusal| Refusal {
                cause: format!("command {number}: {}; those before it took effect", refusal.cause),
                ..refusal
            })
        });
        self.outbox.keep_together(false);
        outcome
    }

    /// Refuses what cannot be part of one record, and what only the real queue would refuse.
    fn check_applicable(&self, command: &AdminRequest) -> Result<(), Refusal> {
        use AdminRequest::*;
        match command {
            StoreCreate { name, .. } => self.show_store(name).map(drop).map_err(|refusal| {
                refusal.with_remedy("Make a new store by a command of its own, beforehand.")
            }),
            QueueCreate { name, attributes } | QueueAlter { name, attributes } => {
                let (name, attributes) = &spelled_out(name, attributes);
                let existing = self.names.get(name.as_str()).copied();
                existing.map_or(Ok(()), |id| self.check_alteration(id, attributes).map(drop))
            }
            GatewayCreate { family, name, attributes }
            | GatewayAlter { family, name, attributes } => {
                let existing = self.network.gateways.find(*family, name);
                existing.map_or(Ok(()), |id| self.amended_gateway(id, attributes).map(drop))
            }
            UserCreate { name, attributes } | UserAlter { name, attributes }
                if attributes.keys().any(|it| it.trim().eq_ignore_ascii_case(PASSWORD)) =>
            {
                Err(Refusal::new(ReasonCode::OPTIONS_ERROR, name, "it sets a password")
                    .with_remedy("Set that afterwards, with `baton user alter`."))
            }
            _ if command.only_defines() => Ok(()),
            _ => Err(Refusal::new(ReasonCode::OPTIONS_ERROR, "", "it does not define anything")
                .with_remedy("Send it by itself.")),
        }
    }

    /// Carries out a command, but alters what it would create if that exists.
    pub(super) fn ensure(
        &mut self,
        from: ConnectionId,
        command: AdminRequest,
    ) -> Result<(), Refusal> {
        use AdminRequest::*;
        let (exists, alteration) = match command.clone() {
            StoreCreate { name, mut attributes } => {
                // An export hides the secrets in a URL.
                attributes.retain(|_, value| !value.contains("***"));
                return self.alter_store(&name, &attributes).map(drop);
            }
            BridgeCreate { source, target, selector } => {
                let bridge = Bridge::new(&source, &target, selector.as_deref())?;
                return self.define_or_replace_bridge(bridge);
            }
            QueueCreate { name, attributes } => {
                let (name, attributes) = spelled_out(&name, &attributes);
                (self.names.contains_key(name.as_str()), QueueAlter { name, attributes })
            }
            TopicCreate { name, attributes } => {
                (self.show_topic(&name).is_ok_and(|it| it.defined), TopicAlter { name, attributes })
            }
            UserCreate { name, attributes } => {
                (self.user_status(&name).is_ok(), UserAlter { name, attributes })
            }
            GroupCreate { name, attributes } => {
                (self.group_members(&name).is_ok(), GroupAlter { name, attributes })
            }
            ChannelCreate { name, attributes } => {
                (self.show_channel(&name).is_ok(), ChannelAlter { name, attributes })
            }
            GatewayCreate { family, name, attributes } => {
                let existing = self.network.gateways.find(family, &name);
                if let Some(id) = existing
                    && self.amended_gateway(id, &attributes)?.1
                        == self.network.gateways.by_id[&id].own
                {
                    // Altering it would end its connections.
                    return Ok(());
                }
                (existing.is_some(), GatewayAlter { family, name, attributes })
            }
            other => return self.execute(from, other).map(drop),
        };
        self.execute(from, if exists { alteration } else { command }).map(drop)
    }
}
