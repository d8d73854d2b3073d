//! Joining routes, telling all servers of this one's routes and interests, and hearing theirs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baton_model::address::Kind;
use baton_model::attribute::Settings;
use baton_model::gateway::{
    Advert, Cargo, Family, Heading, Interest, Neighbour, Reach, RemoteInterest, check_name,
    manager_in,
};
use baton_model::record::{ObjectKind, QueueId};
use baton_model::{QueueName, ReasonCode, Refusal, Selector, Timestamp, TopicName};

use super::map::{self, Server};
use crate::rules::{Ending, Routing};
use crate::topics::Tree;
use crate::{ConnectionId, Effect, Engine};

pub const ROUTE_QUEUE_PREFIX: &str = "$route.";
const MAX_SERVERS: usize = 256;
/// A server whose interests take more asks for every global topic instead.
const MAX_INTEREST_BYTES: usize = 512 << 10;
/// No true version gets this high, and there would be no room to outbid it.
const FAR_FETCHED: u64 = u64::MAX - (1 << 32);
/// Changes that follow each other closely share an advert.
const ADVERT_SPACING_MS: u64 = 50;

#[derive(Default)]
pub struct Atlas {
    own: Arc<Advert>,
    heard: BTreeMap<String, Arc<Advert>>,
    /// What the journal has of each.
    stored: BTreeMap<String, (QueueId, Advert)>,
    pub servers: BTreeMap<String, Server>,
    /// The subscriptions elsewhere that publications are sent for just now.
    interests: Tree<(String, Option<Selector>)>,
    /// Its own advert may be out of date, and a new one may follow at this time.
    is_stale: bool,
    quiet_until: Timestamp,
    /// Another server has this version of it, from before a restore.
    outbid: u64,
    needs_drawing: bool,
}

impl Atlas {
    pub fn recover(&mut self, id: QueueId, server: &str, stored: &Settings) -> Option<()> {
        let advert = Advert::from_settings(stored)?;
        self.heard.insert(server.to_owned(), Arc::new(advert.clone()));
        self.stored.insert(server.to_owned(), (id, advert));
        Some(())
    }
}

impl Engine {
    fn has_routes(&self) -> bool {
        self.network.gateways.of(Family::Route).next().is_some()
    }

    /// The queue of the next server to store what is for this one.
    pub(crate) fn route_queue_for(&self, server: &str) -> Option<QueueId> {
        let depot = &self.network.atlas.servers.get(server)?.depot;
        self.names.get(&*format!("{ROUTE_QUEUE_PREFIX}{depot}")).copied()
    }

    pub(super) fn is_route_queue(&self, id: QueueId) -> bool {
        self.queues[&id].name.as_str().starts_with(ROUTE_QUEUE_PREFIX)
    }

    /// Whether a route has brought a message from a server that routes lead back to.
    pub(crate) fn is_routed_from(&self, from: ConnectionId, heading: &Heading, to: &str) -> bool {
        let route = self.connections[&from].gateway.map(|id| &self.network.gateways.by_id[&id]);
        let way = self.way_to(to, super::ANY_GROUP).ok().flatten();
        heading.origin == to
            && route.is_some_and(|it| it.family() == Family::Route && self.leads_to(&it.name, to))
            && way.is_some_and(|(queue, _)| self.is_route_queue(queue))
    }

    pub(super) fn can_reach(&self, server: &str) -> bool {
        self.network.atlas.servers.get(server).is_some_and(|it| !it.path.is_empty())
    }

    /// Whether a server lies behind a neighbour, or is that neighbour.
    pub(crate) fn leads_to(&self, neighbour: &str, server: &str) -> bool {
        let heard = self.network.atlas.heard.iter().map(|(name, advert)| (&**name, &**advert));
        map::joins((server, neighbour), &self.config.name, &heard.collect())
    }

    /// A route was defined or deleted, or went up or down. The next step acts on it.
    pub(crate) fn note_routes_changed(&mut self) {
        let atlas = &mut self.network.atlas;
        (atlas.is_stale, atlas.needs_drawing, atlas.quiet_until) = (true, true, 0);
        self.network.review_by(self.now);
    }

    /// Something that wants this topic's messages came or went; or any topic's, without one.
    pub(crate) fn note_interest(&mut self, topic: Option<&TopicName>) {
        if self.has_routes() && topic.is_none_or(|topic| self.may_be_global(topic)) {
            self.network.atlas.is_stale = true;
            self.network.review_by(self.network.atlas.quiet_until);
        }
    }

    fn may_be_global(&mut self, topic: &TopicName) -> bool {
        if !topic.has_wildcard() {
            return self.topics.rules(topic).is_some_and(|rules| rules.global);
        }
        let mut defined = self.topics.defined.values();
        defined.any(|it| {
            it.own.get("global").is_some_and(|it| it == "true") && it.name.may_overlap(topic)
        })
    }

    fn own_interests(&mut self) -> Vec<Interest> {
        let named = self.names.range(QueueName::trusted("$sub.")..);
        let subscriptions = named.map_while(|(_, id)| {
            let queue = &self.queues[id];
            queue
                .subscription()
                .map(|it| (it.topic.clone(), it.selector.clone(), queue.is_stored()))
        });
        let bridges = self.bridges.defined.values().filter(|it| it.source.kind == Kind::Topic);
        let bridges = bridges.map(|it| (it.source.name.clone(), it.selector.clone(), true));
        let exports = self.topics.defined.values().filter_map(|topic| {
            let has = |name| topic.own.get(name).is_some_and(|value| !value.is_empty());
            (has("export") || has("channel")).then(|| (topic.name.clone(), None, has("export")))
        });
        let mut wanted = BTreeMap::new();
        for (topic, selector, durable) in subscriptions.chain(bridges).chain(exports) {
            let key = (topic.clone(), selector.as_ref().map(|it| it.as_str().to_owned()));
            wanted.entry(key).or_insert(Interest { topic, selector, durable }).durable |= durable;
        }
        wanted.retain(|(topic, _), _| self.may_be_global(topic));
        let weight = |(topic, selector): &(TopicName, Option<String>)| {
            64 + topic.as_str().len() + selector.as_ref().map_or(0, String::len)
        };
        if wanted.keys().map(weight).sum::<usize>() <= MAX_INTEREST_BYTES {
            return wanted.into_values().collect();
        }
        let topic = TopicName::new(">").expect("it is a pattern");
        vec![Interest { topic, selector: None, durable: wanted.values().any(|it| it.durable) }]
    }

    fn renew_advert(&mut self) {
        let gateways = &self.network.gateways;
        let neighbours = gateways.of(Family::Route).map(|id| {
            let route = &gateways.by_id[&id];
            let (zone, is_up) = (&route.attributes.zone_name, !route.joined.is_empty());
            (route.name.clone(), Neighbour::new(zone, route.attributes.zone_type, is_up))
        });
        let neighbours: BTreeMap<_, _> = neighbours.collect();
        let interests = if neighbours.is_empty() { Vec::new() } else { self.own_interests() };
        let mut advert = Advert { version: 0, neighbours, interests };
        let atlas = &mut self.network.atlas;
        (atlas.is_stale, atlas.quiet_until) = (false, self.now + ADVERT_SPACING_MS);
        if !advert.says_the_same(&atlas.own) || atlas.outbid > atlas.own.version {
            let beyond = (atlas.outbid.max(atlas.own.version) | 1) + 1;
            advert.version = (2 * self.fence.next(&mut self.outbox).0).max(beyond);
            atlas.own = Arc::new(advert);
            self.spread(&self.config.name.clone(), None);
        }
    }

    fn tell(&mut self, to: ConnectionId, about: &str) {
        let atlas = &self.network.atlas;
        let advert = atlas.heard.get(about).unwrap_or(&atlas.own).clone();
        self.outbox.emit(to, self.fence.after, Effect::Advert { server: about.to_owned(), advert });
    }

    fn spread(&mut self, about: &str, except: Option<ConnectionId>) {
        let routes = self.network.gateways.by_id.values();
        let joined: Vec<_> = routes.flat_map(|route| route.joined.iter().copied()).collect();
        joined.into_iter().filter(|it| Some(*it) != except).for_each(|it| self.tell(it, about));
    }

    /// The end that dialled speaks first.
    pub(super) fn greet(&mut self, connection: ConnectionId) {
        self.tell(connection, &self.config.name.clone());
    }

    /// The route whose far end a connection is, or may become.
    pub(crate) fn route_of(&mut self, from: ConnectionId) -> Result<QueueId, Refusal> {
        let connection = &self.connections[&from];
        let gateways = &self.network.gateways;
        let name = manager_in(&connection.peer.client_id);
        let found = gateways.find(Family::Route, name);
        match (found, connection.gateway) {
            (Some(id), Some(own)) if id == own => Ok(id),
            (Some(id), None) => self.check_partner(from, id).map(|()| id),
            _ => {
                let cause = format!("{} has no route of that name", self.config.name);
                Err(Refusal::new(ReasonCode::UNKNOWN_CHANNEL_NAME, name, cause))
            }
        }
    }

    /// The far end of a route has opened its link for adverts.
    pub(crate) fn join(&mut self, from: ConnectionId, id: QueueId) {
        let route = &self.network.gateways.by_id[&id];
        let is_agent = |it: &ConnectionId| self.connections[it].is_agent;
        let mut earlier = route.connections.iter().filter(|it| **it != from);
        if let Some(&earlier) = earlier.find(|it| is_agent(it) == is_agent(&from)) {
            let refusal =
                Refusal::new(ReasonCode::CONNECTION_BROKEN, &route.name, "it was made anew");
            self.end_connection(earlier, Ending::BrokerClosed, Some(Box::new(refusal)));
        }
        self.connections.get_mut(&from).expect("a link has a connection").gateway = Some(id);
        let route = self.network.gateways.get_mut(id);
        for connections in [&mut route.connections, &mut route.joined] {
            connections.retain(|other| *other != from);
            connections.push(from);
        }
        let partner = Some(route.name.clone());
        self.note_running(id, partner);
        self.greet(from);
        let heard: Vec<_> = self.network.atlas.heard.keys().cloned().collect();
        heard.iter().for_each(|server| self.tell(from, server));
        self.note_routes_changed();
    }

    pub(crate) fn hear(&mut self, from: ConnectionId, server: String, advert: Arc<Advert>) {
        let route = self.connections.get(&from).and_then(|it| it.gateway);
        let has_joined =
            route.is_some_and(|id| self.network.gateways.by_id[&id].joined.contains(&from));
        let atlas = &mut self.network.atlas;
        if !has_joined || check_name(&server).is_err() || advert.neighbours.len() > MAX_SERVERS {
            return;
        } else if server == self.config.name {
            if advert.version > FAR_FETCHED.max(atlas.own.version) {
                self.greet(from);
            } else if advert.version > atlas.own.version {
                atlas.outbid = advert.version;
                self.note_interest(None);
            }
            return;
        }
        let known = atlas.heard.get(&server);
        let is_first_hand = route.is_some_and(|id| self.network.gateways.by_id[&id].name == server);
        let is_disowned = |known: &Advert| is_first_hand && known.version > FAR_FETCHED;
        if known.is_some_and(|known| known.version >= advert.version && !is_disowned(known)) {
            return;
        } else if known.is_none() && atlas.heard.len() >= MAX_SERVERS {
            atlas.heard.retain(|name, _| atlas.servers.contains_key(name));
            if atlas.heard.len() >= MAX_SERVERS {
                let cause = format!("routes may join at most {MAX_SERVERS} servers");
                let problem = Refusal::new(ReasonCode::RESOURCE_PROBLEM, server, cause);
                return self.note_problem(route.expect("it has joined"), problem);
            }
        }
        atlas.heard.insert(server.clone(), advert);
        atlas.needs_drawing = true;
        self.network.review_by(self.now);
        self.spread(&server, Some(from));
    }

    pub(crate) fn review_adverts(&mut self) {
        let Atlas { is_stale, quiet_until, .. } = self.network.atlas;
        if !self.is_running() {
            return;
        } else if is_stale && quiet_until <= self.now {
            self.renew_advert();
        } else if is_stale {
            self.network.review_by(quiet_until);
        }
        if std::mem::take(&mut self.network.atlas.needs_drawing) {
            self.draw_map();
            self.store_adverts();
            self.align_streams();
        }
    }

    fn draw_map(&mut self) {
        let atlas = &mut self.network.atlas;
        let heard = atlas.heard.iter().map(|(name, advert)| (&**name, &**advert));
        let adverts = heard.chain([(&*self.config.name, &*atlas.own)]).collect();
        atlas.servers = map::draw(&self.config.name, &adverts);
        let mut interests = Tree::default();
        for name in atlas.servers.keys() {
            for Interest { topic, selector, .. } in atlas.interests_of(name) {
                interests.insert(topic, (name.clone(), selector.clone()));
            }
        }
        atlas.interests = interests;
    }

    /// So that after a restart, publications are kept for a server that has yet to be heard again.
    fn store_adverts(&mut self) {
        let atlas = &mut self.network.atlas;
        let gone: Vec<_> =
            atlas.stored.extract_if(.., |it, _| !atlas.servers.contains_key(it)).collect();
        gone.into_iter().for_each(|(_, (id, _))| self.erase_object(id));
        for name in self.network.atlas.servers.keys().cloned().collect::<Vec<_>>() {
            let atlas = &self.network.atlas;
            let Some(lasting) = atlas.heard.get(&name).map(|it| it.lasting()) else { continue };
            let id = match atlas.stored.get(&name) {
                Some((_, stored)) if stored.says_the_same(&lasting) => continue,
                Some((id, _)) => *id,
                None => self.new_object(),
            };
            self.write_object(id, ObjectKind::Advert, name.clone(), lasting.settings());
            self.network.atlas.stored.insert(name, (id, lasting));
        }
    }

    /// Adds the routes of a publication on a global topic to the servers that want it.
    pub(crate) fn add_interested(&mut self, routing: &mut Routing<'_>, topic: &TopicName) {
        let mut servers = BTreeSet::new();
        for (server, selector) in self.network.atlas.interests.matching(topic) {
            if !servers.contains(server) && routing.passes(selector.as_ref(), &self.config.encoding)
            {
                servers.insert(server.clone());
            }
        }
        self.add_servers(routing, topic, servers.iter());
    }

    /// The `expiration` of the topic that a publication is setting out from.
    pub(crate) fn lifetime_of_publication(&mut self, heading: &Heading) -> Option<u64> {
        let sets_out = heading.cargo == Cargo::Publication && heading.hops == 0;
        let topic = sets_out.then(|| TopicName::new(&heading.name).ok())??;
        Some(self.topics.rules(&topic)?.expiration).filter(|it| *it > 0)
    }

    /// One copy goes to each depot, for all the servers behind it.
    pub(super) fn add_servers<'a>(
        &mut self,
        routing: &mut Routing<'_>,
        topic: &TopicName,
        servers: impl Iterator<Item = &'a String>,
    ) {
        let mut by_queue = BTreeMap::<QueueId, Vec<&str>>::new();
        for server in servers {
            if let Some(queue) = self.route_queue_for(server) {
                by_queue.entry(queue).or_default().push(server);
            }
        }
        for (queue, servers) in by_queue {
            let mut route =
                self.route_abroad(routing, queue, (Cargo::Publication, topic.as_str()), &servers);
            route.is_copy = true;
            routing.routes.push(route);
        }
    }

    /// The servers that are behind a route, or that it carries messages for now.
    pub(crate) fn reaches(&self, route: &str) -> Vec<Reach> {
        let atlas = &self.network.atlas;
        let is_behind =
            |it: &Server| it.neighbour == route || it.path.first().is_some_and(|it| it == route);
        let show = |Interest { topic, selector, durable }: &Interest| RemoteInterest {
            topic: topic.to_string(),
            selector: selector.as_ref().map(|it| it.as_str().to_owned()),
            durable: *durable,
        };
        let reach = |(name, server): (&String, &Server)| Reach {
            server: name.clone(),
            path: server.path.clone(),
            interests: atlas.interests_of(name).map(show).collect(),
        };
        atlas.servers.iter().filter(|(_, server)| is_behind(server)).map(reach).collect()
    }
}

impl Atlas {
    fn interests_of(&self, name: &str) -> impl Iterator<Item = &Interest> {
        let server = &self.servers[name];
        let all = self.heard.get(name).into_iter().flat_map(|advert| &advert.interests);
        all.filter(|interest| server.hears && (interest.durable || !server.path.is_empty()))
    }
}
