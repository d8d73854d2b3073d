//! Which queues a message goes to.

use std::sync::Arc;

use baton_model::access::{Object, Right};
use baton_model::address::Kind;
use baton_model::attribute::QueueType;
use baton_model::keys::group_key;
use baton_model::record::QueueId;
use baton_model::{MessageInfo, QueueAttributes, ReasonCode, Refusal, Selector, TopicName};

use super::admission::check_rules;
use super::naming::wrong_type;
use super::placing::names_sender;
use crate::connection::{Route, Routes};
use crate::link::Destination;
use crate::queue::Queue;
use crate::selection::Candidate;
use crate::topics::Local;
use crate::{ConnectionId, Encoding, Engine, Put, StoreId};

const UNREAD_REPLIES: u64 = 16;

/// A message on its way to its routes.
struct Routing<'a> {
    from: ConnectionId,
    put: &'a Put,
    info: &'a MessageInfo,
    /// As the destination that it was sent to has them.
    sender: Option<String>,
    source_key: u64,
    routes: Routes,
}

impl Routing<'_> {
    fn passes(&self, selector: Option<&Selector>, encoding: &Encoding) -> bool {
        let Self { put, info, sender, .. } = self;
        let message =
            Candidate { priority: put.priority, info, sender: sender.as_deref(), head: &put.bytes };
        message.passes(selector, encoding)
    }
}

impl Engine {
    /// Routes a message by its first chunk, which has all that a selector can ask.
    pub(crate) fn route(
        &mut self,
        from: ConnectionId,
        destination: &Destination,
        put: &Put,
        info: &MessageInfo,
    ) -> Result<Routes, Refusal> {
        let mut routing =
            Routing { from, put, info, sender: None, source_key: 0, routes: Routes::new() };
        let named;
        let target = match (destination, &put.to) {
            (Destination::Relay, Some(node)) => {
                if let Some(kind) = self.kind_of(node) {
                    self.require_to_put(from, kind, node.name())?;
                    self.create_if_granted(from, kind, node.name());
                }
                named = self.resolve(node, (from, put.link))?;
                &named
            }
            (Destination::Admin, Some(node)) => {
                self.require_to_put(from, Kind::Queue, node.name())?;
                let id = self.check_addressable(self.find_queue(node.name())?)?;
                self.add_routes(&mut routing, &Destination::Queue(id), false)?;
                // No attribute may stand between an administrator and the answer, nor between
                // others and the few answers that they are waiting for.
                let queue = &self.queues[&id];
                if (queue.is_temporary() && queue.backlog.depth < UNREAD_REPLIES)
                    || self.may(from, Right::Administer, &Object::Manager)
                {
                    for route in &mut routing.routes {
                        (route.topic, route.is_controlled) = (Some(Arc::default()), false);
                    }
                }
                return Ok(routing.routes);
            }
            (destination, _) => destination,
        };
        match target {
            _ if self.is_running() => {}
            Destination::Queue(id) => self.check_may_work(from, self.queues[id].name.as_str())?,
            Destination::Topic(topic) => self.check_may_work(from, topic.as_str())?,
            _ => {}
        }
        // Only these bridges apply: a copy is not copied again.
        for bridge in self.add_routes(&mut routing, target, false)? {
            let bridge = &self.bridges.defined[&bridge];
            if routing.passes(bridge.selector.as_ref(), &self.config.encoding) {
                let (kind, name) = (bridge.target.kind, bridge.target.name.clone());
                self.require_to_put(from, kind, name.as_str())?;
                let target = match kind {
                    Kind::Queue => Destination::Queue(self.find_or_create_queue(name.as_str())?),
                    Kind::Topic => Destination::Topic(name),
                };
                self.add_routes(&mut routing, &target, true)?;
            }
        }
        if let Some(id) = put.facts.dedup_id() {
            self.mark_repeats(&mut routing.routes, id);
        }
        Ok(routing.routes)
    }

    fn mark_repeats(&self, routes: &mut Routes, id: u128) {
        let mut original_is_repeat = false;
        for route in routes {
            route.is_repeat =
                original_is_repeat || self.queues[&route.queue].has_seen(route, id, self.now);
            original_is_repeat |= route.is_repeat && !route.is_copy;
        }
    }

    /// Notes what copies and selectors take from the destination that a message was sent to.
    fn note_source(
        &self,
        routing: &mut Routing<'_>,
        (kind, name): (Kind, &str),
        rules: Option<&QueueAttributes>,
    ) {
        if rules.is_some_and(|rules| names_sender(rules, routing.info)) {
            routing.sender = Some(self.connections[&routing.from].peer.user.clone());
        }
        if routing.put.facts.dedup_id().is_some() {
            let name = if kind == Kind::Topic { &name.replace('/', ".") } else { name };
            routing.source_key = group_key(&format!("{kind}:{name}"));
        }
    }

    /// Adds the routes of one destination, and returns the bridges from it.
    fn add_routes(
        &mut self,
        routing: &mut Routing<'_>,
        target: &Destination,
        is_bridged: bool,
    ) -> Result<Vec<QueueId>, Refusal> {
        let put = routing.put;
        let route_to = |queue: &Queue, source_key| Route {
            queue: queue.id,
            store: match put.durable && queue.is_stored() {
                true => queue.home,
                false => StoreId::SCRATCH,
            },
            is_subscription: false,
            is_copy: is_bridged,
            source_key,
            is_repeat: false,
            is_controlled: queue.attributes.flow_control > 0,
            topic: None,
        };
        match target {
            Destination::Queue(id) => {
                let queue = &self.queues[id];
                match queue.attributes.kind {
                    QueueType::Local => {
                        routing.routes.push(route_to(queue, routing.source_key));
                        if !is_bridged && !queue.bridges.is_empty() {
                            self.note_source(
                                routing,
                                (Kind::Queue, queue.name.as_str()),
                                Some(&queue.attributes),
                            );
                        }
                        Ok(queue.bridges.clone())
                    }
                    QueueType::Alias => {
                        check_rules(queue.name.as_str(), &queue.attributes, put)?;
                        let target = self.follow(*id)?;
                        if let Destination::Topic(topic) = &target {
                            self.require_to_put(routing.from, Kind::Topic, topic.as_str())?;
                        }
                        self.add_routes(routing, &target, is_bridged)
                    }
                    _ => Err(wrong_type(queue, "put to")),
                }
            }
            Destination::Topic(name) => {
                self.check_publishable(name)?;
                let topic = self.topics.rules(name);
                topic.iter().try_for_each(|rules| check_rules(name.as_str(), rules, put))?;
                if !is_bridged {
                    self.note_source(routing, (Kind::Topic, name.as_str()), topic.as_deref());
                }
                let store =
                    topic.as_ref().map_or(StoreId::JOURNAL, |it| self.stores.named_by(&it.store));
                for id in self.topics.subscribers.matching(name) {
                    let queue = &self.queues[id];
                    if self.wants(queue, routing) {
                        let route = route_to(queue, routing.source_key);
                        routing.routes.push(Route {
                            store: if route.store.is_durable() { store } else { route.store },
                            is_subscription: true,
                            is_copy: true,
                            is_controlled: topic.as_ref().is_some_and(|it| it.flow_control > 0),
                            topic: topic.clone(),
                            ..route
                        });
                    }
                }
                let has_bridges = !self.bridges.defined.is_empty();
                Ok(if has_bridges { self.bridges.from(Kind::Topic, name) } else { Vec::new() })
            }
            _ => {
                let cause = "neither the link nor the message names a destination";
                Err(Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, "", cause)
                    .with_remedy("Set the message's `to`, or the link's target."))
            }
        }
    }

    pub(crate) fn check_publishable(&self, topic: &TopicName) -> Result<(), Refusal> {
        if topic.has_wildcard() {
            return Err(Refusal::new(ReasonCode::OBJECT_NAME_ERROR, topic, "it has a wildcard")
                .with_remedy("Publish to one topic; wildcards are for subscribing."));
        }
        self.check_topic(topic)
    }

    fn wants(&self, queue: &Queue, routing: &Routing<'_>) -> bool {
        let from = routing.from;
        let subscription = queue.subscription().expect("it is a subscription");
        let is_local = match &subscription.no_local {
            None => false,
            Some(Local::Connection(id)) => *id == from,
            Some(Local::ClientId(id)) => *id == self.connections[&from].peer.client_id,
            Some(Local::Instance(id)) => Some(id) == self.connections[&from].instance.as_ref(),
        };
        !is_local && routing.passes(subscription.selector.as_ref(), &self.config.encoding)
    }
}
