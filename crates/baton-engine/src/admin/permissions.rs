//! The rights that each admin command needs, and what a list may show.

use baton_model::access::{Object, Right};
use baton_model::address::Kind;
use baton_model::admin::{AdminReply, AdminRequest, EntryKind, Peer};
use baton_model::attribute::{Attribute, INHERIT, Settings};
use baton_model::{Refusal, TopicName};

use crate::access::{Need, Who};
use crate::bridges::{Bridge, End};
use crate::queue::Kind::Dynamic;
use crate::rules::{object, right_to_put};
use crate::topics::SubscriptionKey;
use crate::{ConnectionId, Engine, Node};

fn queue(name: &str) -> Object {
    object(Kind::Queue, name)
}

fn topic(name: &str) -> Object {
    object(Kind::Topic, name)
}

fn end(end: &End) -> Object {
    object(end.kind, end.name.as_str())
}

/// Some attributes lead to other destinations, or change who may use this one.
fn needs_of(attributes: &Settings) -> impl Iterator<Item = Need> {
    attributes.iter().filter_map(|(name, value)| {
        let other = Some(value.trim()).filter(|it| !it.is_empty() && *it != INHERIT);
        match Attribute::find(name)?.name {
            "secure" | "usage" | "remote_name" | "remote_manager" | "xmit_queue" | "global"
            | "import" | "export" | "channel" => Some((Right::Administer, Object::Manager)),
            "target" => other.map(|it| {
                (Right::Administer, it.strip_prefix("topic://").map_or_else(|| queue(it), topic))
            }),
            "process" | "trigger_data" => Some((Right::Administer, Object::Manager)),
            "backout_queue" | "expiry_queue" | "initiation_queue" => {
                other.map(|it| (Right::Send, queue(it)))
            }
            _ => None,
        }
    })
}

impl Engine {
    /// Refuses a command that the connection may not give.
    pub(super) fn permit(
        &mut self,
        id: ConnectionId,
        request: &AdminRequest,
    ) -> Result<(), Refusal> {
        if !self.config.authorizes {
            return Ok(());
        }
        let needs = self.needs(id, request)?;
        needs.into_iter().try_for_each(|(right, on)| self.require(id, right, on))
    }

    /// The same, with a record in the audit log, for a command that the caller carries out.
    pub fn permit_elsewhere(
        &mut self,
        id: ConnectionId,
        request: &AdminRequest,
    ) -> Result<(), Refusal> {
        self.permit(id, request)?;
        if let Some((by, request)) = self.change_to_audit(id, request) {
            self.audit_change(by, request, None);
        }
        Ok(())
    }

    fn needs(&self, id: ConnectionId, request: &AdminRequest) -> Result<Vec<Need>, Refusal> {
        use AdminRequest::*;
        use Right::{Administer, Create, Receive, View};
        let defining = |on: Object, is_in_use: bool, attributes| {
            let right = if is_in_use || on.is_pattern() { Administer } else { Create };
            [(right, on)].into_iter().chain(needs_of(attributes)).collect()
        };
        let is_self = |user: &str| self.connections.get(&id).is_some_and(|it| it.peer.user == user);
        Ok(match request {
            // Each is cut down to what the user may see.
            QueueList { .. } | TopicList | SubscriptionList | BridgeList | TransactionList => {
                vec![]
            }
            Figures { .. } => vec![],
            AuthCheck { user, groups, .. } if is_self(user) && groups.is_empty() => vec![],
            QueueShow { name } | TokenStatus { queue: name } => {
                // A worker looks at its token queue.
                let is_token =
                    self.names.get(&**name).is_some_and(|it| self.queues[it].attributes.token);
                let is_worker = is_token && self.may(id, Receive, &queue(name));
                if is_worker { vec![] } else { vec![(View, queue(name))] }
            }
            TopicShow { name } => vec![(View, topic(name))],
            QueueCreate { name, .. } if name.contains('@') => vec![(Administer, Object::Manager)],
            QueueCreate { name, attributes } => {
                let existing = self.names.get(&**name).map(|id| &self.queues[id].kind);
                defining(queue(name), matches!(existing, Some(Dynamic { .. })), attributes)
            }
            QueueAlter { name, attributes } => defining(queue(name), true, attributes),
            TopicCreate { name, attributes } => {
                let covered = TopicName::new(name).is_ok_and(|name| {
                    self.topics.exactly(&name).is_none() && self.topics.definition(&name).is_some()
                });
                defining(topic(name), covered, attributes)
            }
            TopicAlter { name, attributes } => defining(topic(name), true, attributes),
            QueueDelete { name, .. } | QueuePurge { name } | QueueResume { name, .. } => {
                vec![(Administer, queue(name))]
            }
            // Where a dead letter goes is checked for each.
            MessagesDelete { queue: name, .. } | MessagesRetry { queue: name, .. } => {
                vec![(Receive, queue(name))]
            }
            MessagesMove { queue: name, to, .. } => {
                vec![(Receive, queue(name)), self.need_to_put(&self.onward(to, Node::Either)?)]
            }
            TopicDelete { name } => vec![(Administer, topic(name))],
            SubscriptionDelete { name, client_id } => {
                let (name, client_id) = (name.clone(), client_id.clone());
                let found =
                    self.topics.named.get(&SubscriptionKey { client_id, name, durable: true });
                let subscription = found.and_then(|id| self.queues[id].subscription());
                vec![(
                    Administer,
                    subscription.map_or(Object::Manager, |it| topic(it.topic.as_str())),
                )]
            }
            BridgeCreate { source, target, .. } => {
                let Bridge { source, target, .. } = Bridge::new(source, target, None)?;
                vec![(Administer, end(&source)), (right_to_put(target.kind), end(&target))]
            }
            BridgeDelete { source, target } => {
                vec![(Administer, end(&Bridge::new(source, target, None)?.source))]
            }
            SubscriptionCreate { topic: name, .. } => vec![(Administer, topic(name))],
            EntryShow { kind: EntryKind::Factory | EntryKind::JndiName, .. }
            | EntryList { kind: EntryKind::QueueExtras } => vec![],
            EntryShow { kind: EntryKind::QueueExtras, name } => vec![(View, queue(name))],
            EntryPut { entry } if entry.kind == EntryKind::QueueExtras => {
                let is_first = self.entries.attributes(entry.kind, &entry.name).is_none();
                vec![(if is_first { Create } else { Administer }, queue(&entry.name))]
            }
            _ if request.is_query() => vec![(View, Object::Manager)],
            _ => vec![(Administer, Object::Manager)],
        })
    }

    /// The empty answer to a list, for a user who may view nothing. It costs no look at any object.
    pub(super) fn empty_list(
        &self,
        id: ConnectionId,
        request: &AdminRequest,
    ) -> Option<AdminReply> {
        let empty = match request {
            AdminRequest::QueueList { .. } => AdminReply::Queues(Vec::new()),
            AdminRequest::TopicList => AdminReply::Topics(Vec::new()),
            AdminRequest::SubscriptionList => AdminReply::Subscriptions(Vec::new()),
            AdminRequest::BridgeList => AdminReply::Bridges(Vec::new()),
            _ => return None,
        };
        (!self.views_any(id)).then_some(empty)
    }

    pub(super) fn views_any(&self, id: ConnectionId) -> bool {
        let Some(connection) = self.connections.get(&id) else { return false };
        let holders = self.access.principals(Who::on(id, &connection.peer));
        self.may(id, Right::View, &Object::Manager)
            || self.access.grants.give_anywhere(&holders, Right::View.given_by())
    }

    pub(super) fn hide_unviewable(&self, id: ConnectionId, reply: &mut AdminReply) {
        if self.may(id, Right::View, &Object::Manager) {
            return;
        }
        let sees = |on: Object| self.may(id, Right::View, &on);
        let user = self.connections.get(&id).map(|connection| &connection.peer.user);
        match reply {
            AdminReply::Queues(all) => all.retain(|it| sees(queue(&it.name))),
            AdminReply::Entries(all) => all.retain(|it| sees(queue(&it.name))),
            AdminReply::Topics(all) => all.retain(|it| sees(topic(&it.name))),
            AdminReply::Subscriptions(all) => all.retain(|it| sees(topic(&it.topic))),
            AdminReply::Bridges(all) => all.retain(|it| {
                Bridge::new(&it.source, &it.target, None).is_ok_and(|it| sees(end(&it.source)))
            }),
            AdminReply::Transactions(all) => all.retain(|it| Some(&it.user) == user),
            _ => {}
        }
    }

    /// Whether carrying out a command may leave a connection with less than it has.
    pub(super) fn may_narrow_access(&self, request: &AdminRequest) -> bool {
        use AdminRequest::*;
        match request {
            ManagerAlter { .. } | Revoke { .. } | Apply { .. } => true,
            UserCreate { name, attributes } => {
                let is_named = |it: &Peer| it.user == *name || it.login.user == *name;
                self.connections.values().map(|it| &it.peer).any(is_named)
                    || attributes.keys().any(|it| it.trim().eq_ignore_ascii_case("subject"))
            }
            UserAlter { .. } | UserDelete { .. } | GroupAlter { .. } | GroupDelete { .. } => true,
            ChannelAlter { .. } | ChannelDelete { .. } | ChannelStop { .. } => true,
            ChannelRuleAdd { .. } | ChannelRuleRemove { .. } | ChannelRulesSet { .. } => true,
            QueueCreate { .. } | QueueAlter { .. } | QueueDelete { .. } => {
                self.access.relies_on_insecure
            }
            TopicCreate { .. } | TopicAlter { .. } | TopicDelete { .. } => {
                self.access.relies_on_insecure
            }
            _ => false,
        }
    }
}
