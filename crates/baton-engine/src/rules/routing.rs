//! Which queues a message goes to.

use std::sync::Arc;

use baton_model::access::{Object, Right};
use baton_model::address::Kind;
use baton_model::attribute::{QueueType, Trace};
use baton_model::gateway::{Cargo, Heading};
use baton_model::keys::group_key;
use baton_model::message::Traits;
use baton_model::record::QueueId;
use baton_model::{MessageInfo, QueueAttributes, ReasonCode, Refusal, Selector, TopicName};

use super::admission::check_rules;
use super::naming::wrong_type;
use super::placing::names_sender;
use crate::connection::{Route, Routes};
use crate::link::Destination;
use crate::network::circle;
use crate::queue::Queue;
use crate::selection::Candidate;
use crate::topics::Local;
use crate::{ConnectionId, Encoding, Engine, Put, StoreId};

const UNREAD_REPLIES: u64 = 16;

/// How often a put may be turned back to this queue manager by remote queues and aliases.
const MAX_TURNS: u8 = 8;

/// A message on its way to its routes.
pub struct Routing<'a> {
    pub from: ConnectionId,
    pub put: &'a Put,
    info: &'a MessageInfo,
    /// Its heading, if it is from another queue manager.
    pub came_with: Option<&'a Heading>,
    /// The routes still to come are for a bridge's copies, made here or elsewhere.
    pub is_copy: bool,
    /// As the destination that it was sent to has them.
    sender: Option<String>,
    source_key: u64,
    turns: u8,
    pub routes: Routes,
}

impl Routing<'_> {
    pub fn candidate(&self) -> Candidate<'_> {
        let Self { put, info, sender, .. } = self;
        Candidate { priority: put.priority, info, sender: sender.as_deref(), head: &put.bytes }
    }

    pub fn passes(&self, selector: Option<&Selector>, encoding: &Encoding) -> bool {
        self.candidate().passes(selector, encoding)
    }

    pub fn route_to(&self, queue: &Queue) -> Route {
        let store =
            if self.put.durable && queue.is_stored() { queue.home } else { StoreId::SCRATCH };
        let is_controlled = queue.attributes.flow_control > 0;
        Route { source_key: self.source_key, is_controlled, ..Route::to(queue.id, store) }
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
        let came_with = put.facts.transit().map(|transit| &*transit.heading);
        let mut routing = Routing {
            from,
            put,
            info,
            came_with,
            is_copy: came_with.is_some_and(|it| it.is_copy),
            sender: None,
            source_key: 0,
            turns: 0,
            routes: Routes::new(),
        };
        let named;
        let target = match (destination, &put.to) {
            (Destination::Link, _) => match self.route_arrival((from, put.link), &mut routing)? {
                Some(here) => {
                    named = here;
                    &named
                }
                None => return Ok(routing.routes),
            },
            (Destination::Relay, Some(node)) => {
                let plain = self.without_server(node);
                let node = plain.as_ref().unwrap_or(node);
                if let Some(kind) = self.kind_of(node) {
                    self.require_to_put(from, kind, node.name())?;
                    self.create_if_granted(from, kind, node);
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
            Destination::Remote(names) => self.check_may_work(from, &names.1)?,
            _ => {}
        }
        // Only these bridges apply: a copy is not copied again.
        let bridges = self.add_routes(&mut routing, target, false)?;
        let came_as_copy = std::mem::replace(&mut routing.is_copy, true);
        for bridge in bridges.into_iter().filter(|_| !came_as_copy) {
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
        match target {
            Destination::Queue(id) => {
                let queue = &self.queues[id];
                match queue.attributes.kind {
                    QueueType::Local if !queue.is_xmit() => {
                        routing
                            .routes
                            .push(Route { is_copy: is_bridged, ..routing.route_to(queue) });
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
                    QueueType::Remote if let Some(name) = queue.attributes.remote_name.clone() => {
                        check_rules(queue.name.as_str(), &queue.attributes, put)?;
                        let way = self.way_of(*id, put.facts.keys.group)?;
                        self.add_way(
                            routing,
                            way.map(|it| (it.0, it.1.to_owned())),
                            &name,
                            is_bridged,
                        )
                    }
                    _ => self.check_outward(*id).and(Err(wrong_type(queue, "put to"))),
                }
            }
            Destination::Remote(names) => {
                let way = self.way_to(&names.0, put.facts.keys.group)?;
                self.add_way(routing, way.map(|it| (it.0, it.1.to_owned())), &names.1, is_bridged)
            }
            Destination::Topic(name) => {
                self.count_publication(name)?;
                let topic = self.topics.rules(name);
                topic.iter().try_for_each(|rules| check_rules(name.as_str(), rules, put))?;
                let is_traced = routing.info.traits.has(Traits::TRACE)
                    || topic.as_ref().is_some_and(|rules| rules.trace != Trace::Off);
                if is_traced || self.topics.monitors.of_messages > 0 {
                    self.note_publication(name, routing, is_traced);
                }
                if !is_bridged {
                    self.note_source(routing, (Kind::Topic, name.as_str()), topic.as_deref());
                }
                let store =
                    topic.as_ref().map_or(StoreId::JOURNAL, |it| self.stores.named_by(&it.store));
                let channel = self.add_multicast(routing, name, topic.as_deref());
                // Apart from `routing`, whose routes grow meanwhile.
                let (info, sender) = (routing.info, routing.sender.clone());
                let (priority, sender, head) = (put.priority, sender.as_deref(), &put.bytes);
                let message = Candidate { priority, info, sender, head };
                for id in self.topics.subscribers.hit(name, &message.view(&self.config.encoding)) {
                    let queue = &self.queues[&id];
                    if !self.network.multicast.serves(id, channel) && self.wants(queue, routing) {
                        let route = routing.route_to(queue);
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
                if let Some(rules) = &topic {
                    self.add_exports(routing, name, rules, is_bridged);
                    // Where it was published, all the servers that want it were chosen.
                    let was_sent =
                        routing.came_with.is_some_and(|it| it.cargo == Cargo::Publication);
                    if rules.global && (is_bridged || !was_sent) {
                        self.add_interested(routing, name);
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

    /// Adds the route to a queue of another queue manager, or of this one if the way leads back.
    fn add_way(
        &mut self,
        routing: &mut Routing<'_>,
        way: Option<(QueueId, String)>,
        name: &str,
        is_bridged: bool,
    ) -> Result<Vec<QueueId>, Refusal> {
        let Some((queue, manager)) = way else {
            routing.turns = Some(routing.turns + 1)
                .filter(|it| *it <= MAX_TURNS)
                .ok_or_else(|| circle(name))?;
            // Or the right to an alias of this queue manager would open all its queues.
            self.require_to_put(routing.from, Kind::Queue, name)?;
            let here = self.find_or_create_queue(name)?;
            return self.add_routes(routing, &Destination::Queue(here), is_bridged);
        };
        let route = self.route_abroad(routing, queue, (Cargo::Put, name), &[&manager]);
        routing.routes.push(Route { is_copy: is_bridged, ..route });
        Ok(Vec::new())
    }

    pub(crate) fn check_publishable(&self, topic: &TopicName) -> Result<(), Refusal> {
        if topic.has_wildcard() {
            return Err(Refusal::new(ReasonCode::OBJECT_NAME_ERROR, topic, "it has a wildcard")
                .with_remedy("Publish to one topic; wildcards are for subscribing."));
        } else if topic.is_monitor() {
            let cause = "only the queue manager publishes on it";
            return Err(Refusal::new(ReasonCode::PUT_INHIBITED, topic, cause)
                .with_remedy("Publish to another topic."));
        }
        self.check_topic(topic)
    }

    /// Counts in the search for a definition that the check would make anyway.
    fn count_publication(&self, topic: &TopicName) -> Result<(), Refusal> {
        let is_defined = !self.topics.defined.is_empty()
            && !topic.has_wildcard()
            && self.topics.definitions.hit(topic).next().is_some();
        if is_defined { Ok(()) } else { self.check_publishable(topic) }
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
