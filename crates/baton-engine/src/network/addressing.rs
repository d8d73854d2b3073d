//! From another queue manager's name to the transmission queue that leads there.

use std::sync::Arc;

use baton_model::attribute::{QueueType, Usage};
use baton_model::gateway::{Cargo, GatewayState, Heading, MAX_HOPS};
use baton_model::keys::{GroupKey, group_key};
use baton_model::record::QueueId;
use baton_model::{ReasonCode, Refusal};

use crate::connection::Route;
use crate::rules::Routing;
use crate::{Engine, Node};

const MAX_ALIASES: usize = 8;
/// For a look at the ways that uses up no turn.
pub const ANY_GROUP: GroupKey = 1;
const REMEMBERED_HEADINGS: usize = 4;

/// A transmission queue, and what the next queue manager is to call the destination's. `None` if
/// that is this one.
pub type Way<'a> = Option<(QueueId, &'a str)>;

pub fn circle(object: &str) -> Refusal {
    Refusal::new(ReasonCode::TOO_MANY_HOPS, object, "the way to it leads in a circle")
}

impl Engine {
    pub(crate) fn find_xmit_queue(&self, name: &str) -> Result<QueueId, Refusal> {
        match self.names.get(name) {
            Some(id) if self.queues[id].is_xmit() => Ok(*id),
            Some(_) => {
                Err(Refusal::new(ReasonCode::XMIT_Q_USAGE_ERROR, name, "it lacks usage=xmit"))
            }
            None => {
                Err(Refusal::new(ReasonCode::UNKNOWN_XMIT_Q, name, "no such transmission queue"))
            }
        }
    }

    pub(crate) fn way_to<'a>(
        &'a self,
        manager: &'a str,
        group: GroupKey,
    ) -> Result<Way<'a>, Refusal> {
        self.follow_aliases(manager, group, MAX_ALIASES)
    }

    /// The way that a remote queue, or a queue manager's alias, says.
    pub(crate) fn way_of(&self, remote: QueueId, group: GroupKey) -> Result<Way<'_>, Refusal> {
        self.follow_remote(remote, group, MAX_ALIASES)
    }

    fn follow_aliases<'a>(
        &'a self,
        manager: &'a str,
        group: GroupKey,
        steps: usize,
    ) -> Result<Way<'a>, Refusal> {
        if manager == self.config.name {
            return Ok(None);
        }
        // The queue manager's own queues stand for no other.
        let named = self
            .names
            .get(manager)
            .filter(|_| !manager.starts_with('$'))
            .map(|id| (*id, &self.queues[id].attributes));
        let queue = match named {
            Some((id, it)) if it.kind == QueueType::Remote && it.remote_name.is_none() => {
                return self.follow_remote(
                    id,
                    group,
                    steps.checked_sub(1).ok_or_else(|| circle(manager))?,
                );
            }
            Some((id, it)) if it.usage == Usage::Xmit => id,
            _ => match (self.route_queue_for(manager), &self.manager.default_xmit_queue) {
                (Some(queue), _) => queue,
                (None, Some(default)) => self.find_xmit_queue(default)?,
                (None, None) => {
                    let cause = format!("nothing leads there from {}", self.config.name);
                    return Err(Refusal::new(ReasonCode::UNKNOWN_REMOTE_Q_MGR, manager, cause));
                }
            },
        };
        Ok(Some((queue, manager)))
    }

    fn follow_remote(
        &self,
        id: QueueId,
        group: GroupKey,
        steps: usize,
    ) -> Result<Way<'_>, Refusal> {
        let attributes = &self.queues[&id].attributes;
        let managers = &attributes.remote_manager;
        if let Some(name) = &attributes.xmit_queue {
            return Ok(Some((self.find_xmit_queue(name)?, &managers[0])));
        } else if let [manager] = &managers[..] {
            return self.follow_aliases(manager, group, steps);
        }
        // Choices among choices would multiply, so each uses up most of the steps.
        let ways = managers.iter().map(|it| self.follow_aliases(it, group, steps / 4));
        let mut ways = ways.collect::<Result<Vec<_>, _>>()?;
        if group != 0 {
            // Even while its queue manager is down, since a group that moved would lose its order.
            return Ok(ways[(group % ways.len() as u64) as usize]);
        } else if ways.iter().any(|way| self.is_open_way(way)) {
            ways.retain(|way| self.is_open_way(way));
        }
        let choices = &self.queues[&id].choices;
        Ok(ways[(choices.replace(choices.get() + 1) % ways.len() as u64) as usize])
    }

    fn is_open_way(&self, way: &Way<'_>) -> bool {
        way.is_none_or(|(queue, manager)| {
            let gateways = &self.network.gateways;
            match gateways.sender_of(self.queues[&queue].name.as_str()) {
                Some(id) => {
                    let sender = &gateways.by_id[&id];
                    (sender.state == GatewayState::Running && sender.problem.is_none())
                        || (sender.attributes.disconnect_interval > 0
                            && sender.problem.is_none()
                            && !sender.is_stopped())
                }
                None => self.can_reach(manager),
            }
        })
    }

    /// Whether a put to this queue could get anywhere, if it is for other queue managers.
    pub(crate) fn check_outward(&self, id: QueueId) -> Result<(), Refusal> {
        let queue = &self.queues[&id];
        match (queue.attributes.kind, &queue.attributes.remote_name) {
            (QueueType::Remote, Some(_)) => self.way_of(id, ANY_GROUP).map(drop),
            (QueueType::Remote, None) => Err(Refusal::new(
                ReasonCode::Q_TYPE_ERROR,
                &queue.name,
                "it stands for a queue manager",
            )
            .with_remedy("Name a queue of that one, as queue://MANAGER/QUEUE.")),
            _ if queue.is_xmit() => {
                Err(Refusal::new(ReasonCode::XQH_ERROR, &queue.name, "it is a transmission queue"))
            }
            _ => Ok(()),
        }
    }

    /// What `NAME@SERVER` means, unless a queue has that very name.
    pub(crate) fn without_server(&self, node: &Node) -> Option<Node> {
        let (Node::Queue(text) | Node::Either(text)) = node else { return None };
        let (name, server) = text.rsplit_once('@').filter(|_| !self.names.contains_key(&**text))?;
        let is_routed = |id| self.owner_of(id).is_some_and(|(owner, _)| owner == server);
        if server == self.config.name || self.names.get(name).copied().is_some_and(is_routed) {
            Some(Node::Queue(name.to_owned()))
        } else {
            self.route_queue_for(server).map(|_| Node::remote(server, name))
        }
    }

    /// A route to a transmission queue, for a message that is to go on to `managers`.
    pub(crate) fn route_abroad(
        &mut self,
        routing: &Routing<'_>,
        queue: QueueId,
        (cargo, name): (Cargo, &str),
        managers: &[&str],
    ) -> Route {
        let (origin, hops) = match routing.came_with {
            Some(heading) => (&*heading.origin, heading.hops.saturating_add(1).min(MAX_HOPS)),
            None => (&*self.config.name, 0),
        };
        let is_copy = routing.is_copy;
        let recent = &mut self.network.headings;
        let same = recent.iter().find(|it| {
            (&it.cargo, &*it.name, &*it.origin, it.hops) == (&cargo, name, origin, hops)
                && it.managers == managers
                && it.is_copy == is_copy
        });
        let heading = same.cloned().unwrap_or_else(|| {
            let managers = managers.iter().map(|it| (*it).to_owned()).collect();
            let (name, origin) = (name.to_owned(), origin.to_owned());
            recent.truncate(REMEMBERED_HEADINGS - 1);
            recent.push_front(Arc::new(Heading { cargo, name, managers, origin, hops, is_copy }));
            recent[0].clone()
        });
        Route { heading: Some(heading), ..routing.route_to(&self.queues[&queue]) }
    }

    /// A heading that sets out from here.
    pub(crate) fn heading_to(&self, manager: &str, cargo: Cargo, name: &str) -> Arc<Heading> {
        let (name, origin) = (name.to_owned(), self.config.name.clone());
        let managers = vec![manager.to_owned()];
        Arc::new(Heading { cargo, name, managers, origin, hops: 0, is_copy: false })
    }

    /// Stands for one of this queue manager's objects among those of all others.
    pub(super) fn identify(&self, object: QueueId) -> u64 {
        group_key(&format!("{}.{}", self.identity, object.0))
    }
}
