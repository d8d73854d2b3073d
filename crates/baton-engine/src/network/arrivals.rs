//! Which queues a message from another queue manager goes to.

use std::sync::Arc;

use baton_model::access::Right;
use baton_model::address::Kind;
use baton_model::attribute::Settings;
use baton_model::gateway::{Cargo, Family, Heading, MAX_HOPS};
use baton_model::record::QueueId;
use baton_model::{QueueAttributes, ReasonCode, Refusal, TopicName};

use super::circle;
use super::receiving::{End, Inlet};
use super::sending::passes;
use crate::connection::Route;
use crate::link::{Destination, LinkKey};
use crate::rules::Routing;
use crate::{ConnectionId, Engine};

impl Engine {
    /// Adds any routes that need no more thought, and returns the destination here that does.
    pub(crate) fn route_arrival(
        &mut self,
        key: LinkKey,
        routing: &mut Routing<'_>,
    ) -> Result<Option<Destination>, Refusal> {
        let transit = routing.put.facts.transit().expect("a link's messages have one");
        let (heading, Inlet { gateway, end, .. }) = (&*transit.heading, self.network.inlets[&key]);
        self.quiescing_refusal(&heading.name).map_or(Ok(()), Err)?;
        if let End::Ledger(ledger) = end
            && self
                .network
                .ledgers
                .of(ledger)
                .condemned
                .as_ref()
                .is_some_and(|it| it.0 == transit.number)
        {
            let refuge = &self.queues[&self.dead_letter_queue()];
            routing.routes.extend((!heading.cargo.is_control()).then(|| routing.route_to(refuge)));
            return Ok(None);
        }
        let attributes = &self.network.gateways.by_id[&gateway].attributes;
        let is_routed = attributes.kind.family() == Family::Route;
        if !is_routed && heading.cargo != Cargo::Put {
            let cause = "a channel carries only messages for queues";
            return Err(Refusal::new(ReasonCode::FORMAT_ERROR, &heading.name, cause));
        } else if heading.cargo == Cargo::Publication
            && !passes(
                &attributes.incoming_topic,
                &heading.name,
                &routing.candidate(),
                &self.config.encoding,
            )
        {
            self.network.gateways.get_mut(gateway).count("filtered", 1);
            return Ok(None);
        } else if let End::Relay(queue) = end {
            self.require_to_carry(key.0, heading)?;
            let gone = || Refusal::new(ReasonCode::Q_DELETED, "", "its relay was deleted");
            routing.routes.push(routing.route_to(self.queues.get(&queue).ok_or_else(gone)?));
            return Ok(None);
        } else if heading.hops >= MAX_HOPS {
            return Err(circle(&heading.name));
        } else if heading.cargo == Cargo::Publication {
            return self.route_publication(key.0, gateway, routing, heading);
        }
        let (name, manager) = (&*heading.name, &*heading.managers[0]);
        let way = match heading.cargo {
            Cargo::Put => self
                .way_to(manager, routing.put.facts.keys.group)?
                .map(|it| (it.0, it.1.to_owned())),
            _ if manager == self.config.name => None,
            _ => Some((
                self.route_queue_for(manager).ok_or_else(|| no_route(manager))?,
                manager.to_owned(),
            )),
        };
        match way {
            Some((queue, _)) if !is_routed || !self.is_route_queue(queue) => {
                self.require_to_put(key.0, Kind::Queue, manager)?
            }
            _ => self.require_to_carry(key.0, heading)?,
        }
        if let Cargo::Demand { into, count: 1.., .. } = &heading.cargo {
            self.check_supplier(manager, into)?;
        }
        if let Some((queue, manager)) = way {
            let route =
                self.route_abroad(routing, queue, (heading.cargo.clone(), name), &[&manager]);
            routing.routes.push(route);
            return Ok(None);
        }
        let queue = match heading.cargo {
            Cargo::Put => {
                is_routed.then(|| self.check_global(name)).transpose()?;
                return self.find_or_create_queue(name).map(|id| Some(Destination::Queue(id)));
            }
            Cargo::Supply => self.take_supply(heading)?,
            _ => self.find_shared_queue(name)?,
        };
        // It was admitted once, so no limit applies again.
        let route = routing.route_to(&self.queues[&queue]);
        routing.routes.push(Route { topic: Some(Arc::default()), is_controlled: false, ..route });
        Ok(None)
    }

    /// What a neighbour needs for a message, whether that ends here or goes on.
    pub(super) fn require_to_carry(
        &mut self,
        from: ConnectionId,
        heading: &Heading,
    ) -> Result<(), Refusal> {
        let (right, kind) = match heading.cargo {
            Cargo::Put | Cargo::Supply => (Right::Send, Kind::Queue),
            Cargo::Return => {
                self.require_often(from, Right::Receive, (Kind::Queue, &heading.name))?;
                (Right::Send, Kind::Queue)
            }
            Cargo::Publication => (Right::Publish, Kind::Topic),
            Cargo::Demand { .. } => (Right::Receive, Kind::Queue),
            Cargo::Dry { .. } => return Ok(()),
        };
        self.require_often(from, right, (kind, &heading.name))
    }

    fn route_publication(
        &mut self,
        from: ConnectionId,
        route: QueueId,
        routing: &mut Routing<'_>,
        heading: &Heading,
    ) -> Result<Option<Destination>, Refusal> {
        let topic = TopicName::new(&heading.name)?;
        if !self.topics.rules(&topic).is_some_and(|rules| rules.global) {
            self.network.gateways.get_mut(route).count("not_global", 1);
            return Ok(None);
        }
        self.require_to_carry(from, heading)?;
        self.check_publishable(&topic)?;
        self.add_servers(routing, &topic, heading.managers.iter());
        Ok(heading.managers.contains(&self.config.name).then_some(Destination::Topic(topic)))
    }

    /// Routes reach only global queues, and temporary ones for replies.
    fn check_global(&self, name: &str) -> Result<(), Refusal> {
        let is_global = match self.names.get(name).map(|id| &self.queues[id]) {
            Some(queue) => queue.attributes.global || queue.is_temporary(),
            None => QueueAttributes::resolve(&Settings::new(), &self.patterns_over(name)).global,
        };
        is_global.then_some(()).ok_or_else(|| {
            let cause = format!("{} has no global queue of that name", self.config.name);
            Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, cause)
                .with_remedy("Create it there, or alter it, with global=true.")
        })
    }

    /// A queue here that another server may get from.
    pub(super) fn find_shared_queue(&mut self, name: &str) -> Result<QueueId, Refusal> {
        self.check_global(name)?;
        self.provide(name);
        let queue = self.local_queue(name).map(|id| &self.queues[&id]);
        let cause = match queue {
            Some(it) if it.is_ordered() || it.attributes.token || it.attributes.exclusive => {
                "an ordered, exclusive or token queue serves only its own server's consumers"
            }
            Some(it) if !it.is_temporary() && !it.is_xmit() => return Ok(it.id),
            _ => "it is not a local queue of its owner",
        };
        Err(Refusal::new(ReasonCode::OPTION_NOT_VALID_FOR_TYPE, name, cause))
    }
}

pub fn no_route(server: &str) -> Refusal {
    Refusal::new(ReasonCode::UNKNOWN_REMOTE_Q_MGR, server, "no route leads there")
        .with_remedy("Make one with `baton route create`.")
}
