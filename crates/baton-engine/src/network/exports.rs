//! What transports and multicast channels take from queues and topics.

use baton_model::address::Kind;
use baton_model::attribute::{QueueType, Settings};
use baton_model::gateway::{Cargo, Family, GatewayType};
use baton_model::record::QueueId;
use baton_model::{QueueAttributes, ReasonCode, Refusal, TopicName};

use super::Gateway;
use crate::connection::Route;
use crate::rules::Routing;
use crate::{ConnectionId, Engine};

pub(super) const MULTICAST_PREFIX: &str = "$multicast.";
/// Publishers wait while this much has yet to be multicast.
const MULTICAST_BACKLOG: &str = "8388608";

impl Gateway {
    /// The queue of the publications that it is to send.
    pub fn export_queue(&self) -> Option<String> {
        match self.attributes.kind {
            GatewayType::Multicast => Some(format!("{MULTICAST_PREFIX}{}", self.name)),
            _ if self.family() == Family::Transport => Some(format!("$export.{}", self.name)),
            _ => None,
        }
    }
}

pub fn uses_transports(attributes: &QueueAttributes) -> bool {
    !(attributes.import.is_empty() && attributes.export.is_empty())
}

/// The gateways that a definition's own settings name.
fn named_in(own: &Settings) -> impl Iterator<Item = (Family, &str)> {
    let families = [
        ("import", Family::Transport),
        ("export", Family::Transport),
        ("channel", Family::Channel),
    ];
    let lists = families.into_iter().filter_map(|(name, family)| Some((family, own.get(name)?)));
    lists.flat_map(|(family, list)| list.split_terminator(',').map(move |name| (family, name)))
}

impl Engine {
    pub(crate) fn provide_export_queue(&mut self, id: QueueId) {
        let gateway = &self.network.gateways.by_id[&id];
        let is_multicast = gateway.attributes.kind == GatewayType::Multicast;
        if let Some(name) = gateway.export_queue() {
            let paced = [("flow_control", MULTICAST_BACKLOG)];
            self.own_xmit_queue(&name, if is_multicast { &paced } else { &[] });
        }
    }

    pub(crate) fn check_gateways_of(&self, own: &Settings) -> Result<(), Refusal> {
        named_in(own).try_for_each(|(family, name)| {
            let found = self.network.gateways.find(family, name);
            let fits = |id| self.network.gateways.by_id[&id].export_queue().is_some();
            let what = if family == Family::Channel { "multicast channel" } else { "transport" };
            found.is_some_and(fits).then_some(()).ok_or_else(|| {
                Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, format!("no such {what}"))
                    .with_remedy(format!("Make it first, with `baton {family} create`."))
            })
        })
    }

    fn definitions(&self) -> impl Iterator<Item = (Kind, &str, &Settings)> {
        let queues = self.names.iter().map(|(name, id)| (name.as_str(), &self.queues[id].own));
        let topics = self.topics.defined.values().map(|it| (it.name.as_str(), &it.own));
        let queues = queues.map(|(name, own)| (Kind::Queue, name, own));
        queues.chain(topics.map(|(name, own)| (Kind::Topic, name, own)))
    }

    /// A destination that names the gateway.
    pub(crate) fn user_of(&self, gateway: &Gateway) -> Option<String> {
        let names_it = |own| named_in(own).any(|it| it == (gateway.family(), &gateway.name));
        self.definitions().find(|it| names_it(it.2)).map(|(kind, name, _)| format!("{kind} {name}"))
    }

    /// The destinations that import from a transport, and the queues that export to it.
    pub(super) fn traffic_of(&self, gateway: &Gateway) -> (Vec<(Kind, String)>, Vec<String>) {
        if gateway.family() != Family::Transport {
            return Default::default();
        }
        let imports = self.definitions().filter(|(.., own)| {
            own.get("import").is_some_and(|list| list.split(',').any(|it| it == gateway.name))
        });
        let exports = self.names.iter().filter(|(_, id)| {
            let queue = &self.queues[id];
            queue.attributes.kind == QueueType::Local
                && !queue.is_temporary()
                && queue.attributes.export.contains(&gateway.name)
        });
        (
            imports.map(|(kind, name, _)| (kind, name.to_owned())).collect(),
            exports.map(|(name, _)| name.to_string()).collect(),
        )
    }

    fn gateway_of_agent(&self, connection: ConnectionId) -> Option<QueueId> {
        let id = self.connections.get(&connection).filter(|it| it.is_agent)?.gateway?;
        self.network.gateways.by_id.contains_key(&id).then_some(id)
    }

    /// An agent needs no grant to empty its own gateway's queue.
    pub(crate) fn is_own_export_queue(&self, connection: ConnectionId, name: &str) -> bool {
        let gateway = self.gateway_of_agent(connection).map(|id| &self.network.gateways.by_id[&id]);
        gateway.and_then(Gateway::export_queue).is_some_and(|it| it == name)
    }

    /// Tells a transport's status what became of a message that its agent rejected.
    pub(crate) fn note_rejection(&mut self, by: ConnectionId, queue: QueueId, is_dead: bool) {
        let Some(id) = self.gateway_of_agent(by) else { return };
        if is_dead {
            return self.network.gateways.get_mut(id).count("dead_lettered", 1);
        }
        let cause = "a message can be neither exported nor dead-lettered, so it stays";
        let problem = Refusal::new(ReasonCode::REJECTED, &self.queues[&queue].name, cause);
        let remedy = "Make the dead-letter queue take it, then stop and start the transport.";
        self.note_problem(id, problem.with_remedy(remedy));
    }

    /// Adds the routes of a publication to its topic's transports.
    pub(crate) fn add_exports(
        &mut self,
        routing: &mut Routing<'_>,
        topic: &TopicName,
        rules: &QueueAttributes,
        is_bridged: bool,
    ) {
        for name in &rules.export {
            let Some(id) = self.network.gateways.find(Family::Transport, name) else { continue };
            // The far side has what it sent, but not a bridge's copy on another topic.
            let is_its_own = !is_bridged && self.connections[&routing.from].gateway == Some(id);
            let queue = self.network.gateways.by_id[&id].export_queue();
            let queue = queue.and_then(|name| self.names.get(&*name).copied());
            if let Some(queue) = queue.filter(|_| !is_its_own) {
                let route =
                    self.route_abroad(routing, queue, (Cargo::Publication, topic.as_str()), &[]);
                routing.routes.push(Route { is_copy: true, ..route });
            }
        }
    }
}
