//! From a name to a queue or topic: aliases, models, and queues that are made on first use.

use std::sync::Arc;

use baton_model::access::Right;
use baton_model::address;
use baton_model::attribute::{DefinitionType, QueueType, Settings};
use baton_model::message::NEVER;
use baton_model::name::closest;
use baton_model::record::QueueId;
use baton_model::{QueueName, ReasonCode, Refusal, Timestamp, TopicName};

use super::authorizing::object;
use crate::link::{Destination, LinkKey};
use crate::network::ANY_GROUP;
use crate::queue::{Kind, Queue};
use crate::{ConnectionId, Engine, Node};

/// How many neighbouring names are compared with an unknown one.
const SUGGESTION_CANDIDATES: usize = 16;
/// How long an idle dynamic queue stays, so that polling it does not define it over and over.
const LINGER_MS: u64 = 5000;

pub fn wrong_type(queue: &Queue, wish: &str) -> Refusal {
    let what = match queue.attributes.kind {
        QueueType::Alias => "an alias",
        QueueType::Remote => "a remote queue",
        _ if queue.is_xmit() => "a transmission queue",
        _ if queue.is_pattern() => "a wildcard entry",
        _ => "a model",
    };
    Refusal::new(ReasonCode::Q_TYPE_ERROR, &queue.name, format!("{what} cannot be {wish}"))
}

impl Engine {
    pub(crate) fn find_queue(&self, name: &str) -> Result<QueueId, Refusal> {
        self.names.get(name).copied().ok_or_else(|| {
            let refusal = Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, "no such queue");
            let key = QueueName::trusted(&refusal.object);
            let before = self.names.range::<QueueName, _>(..&key).rev().take(SUGGESTION_CANDIDATES);
            let after = self.names.range::<QueueName, _>(&key..).take(SUGGESTION_CANDIDATES);
            let others = before.chain(after).map(|(name, _)| name.as_str());
            let sees =
                |it: &&str| self.may(self.caller, Right::View, &object(address::Kind::Queue, it));
            match closest(name, others.filter(|other| !other.starts_with('$'))).filter(sees) {
                Some(meant) => {
                    let remedy = format!("Did you mean {meant}? {}", refusal.remedy);
                    refusal.with_remedy(remedy)
                }
                None => refusal,
            }
        })
    }

    /// The queue that holds what is put under this name, if there is one now.
    pub(crate) fn local_queue(&self, name: &str) -> Option<QueueId> {
        let named = &self.queues[self.names.get(name)?];
        let queue = match &named.attributes.target {
            Some(target) => &self.queues[self.names.get(&**target)?],
            None => named,
        };
        let is_local = queue.attributes.kind == QueueType::Local && queue.subscription().is_none();
        is_local.then_some(queue.id)
    }

    /// Makes the queue that this name, or its alias, stands for, if it is dynamic and absent.
    pub(crate) fn provide(&mut self, name: &str) {
        let target =
            self.names.get(name).and_then(|id| self.queues[id].attributes.target.as_deref());
        let name = target.unwrap_or(name);
        if !self.names.contains_key(name) && !self.patterns_over(name).is_empty() {
            // If it cannot be made, the caller finds it missing.
            let _ = self.find_or_create_queue(name.to_owned().as_str());
        }
    }

    /// Finds what a client names, creating it where that is allowed. It may be an alias or model.
    pub(crate) fn resolve(&mut self, node: &Node, by: LinkKey) -> Result<Destination, Refusal> {
        match node {
            Node::Queue(name) => self.find_or_create_queue(name).map(Destination::Queue),
            Node::Topic(name) => {
                let topic = TopicName::new(name)?;
                self.check_topic(&topic).map(|()| Destination::Topic(topic))
            }
            Node::Either(name) => match self.names.get(&**name) {
                Some(id) if !QueueName::is_pattern(name) => {
                    self.check_addressable(*id).map(Destination::Queue)
                }
                _ => match self.existing_topic(name) {
                    Some(topic) => self.check_topic(&topic).map(|()| Destination::Topic(topic)),
                    None => self.find_or_create_queue(name).map(Destination::Queue),
                },
            },
            Node::Remote(names) => {
                QueueName::new(&names.0)?;
                // A reply may be for a temporary queue there.
                QueueName::new(&names.1.replacen('$', "_", 1))?;
                self.way_to(&names.0, ANY_GROUP)?;
                Ok(Destination::Remote(Arc::new(*names.clone())))
            }
            Node::TemporaryQueue => {
                Ok(Destination::Queue(self.create_temporary_queue(Settings::new(), by)))
            }
            Node::TemporaryTopic => Ok(Destination::Topic(self.create_temporary_topic(by))),
            Node::Subscription => {
                Err(Refusal::new(ReasonCode::OPTIONS_ERROR, "", "nothing is named"))
            }
        }
    }

    /// As [`Self::resolve`], for a link: opening a model makes a queue. Also says whether it did.
    pub(crate) fn open_node(
        &mut self,
        node: &Node,
        by: LinkKey,
    ) -> Result<(Destination, bool), Refusal> {
        let destination = self.resolve(node, by)?;
        let model = match destination {
            Destination::Queue(id) if self.queues[&id].attributes.kind == QueueType::Model => {
                &self.queues[&id]
            }
            _ => return Ok((destination, matches!(node, Node::TemporaryQueue))),
        };
        if model.is_pattern() {
            return Err(wrong_type(model, "opened").with_remedy("Name one queue that it matches."));
        }
        let mut settings = model.own.clone();
        settings.retain(|name, _| !matches!(&**name, "type" | "definition_type"));
        if model.attributes.definition_type == DefinitionType::Temporary {
            return Ok((Destination::Queue(self.create_temporary_queue(settings, by)), true));
        }
        self.check_room_to_define(&model.name)?;
        let model = object(address::Kind::Queue, model.name.as_str());
        self.require(by.0, Right::Create, model.clone())?;
        let name = loop {
            let number = self.new_object().0;
            let name = QueueName::trusted(&format!("AMQ.{}.{number}", self.epoch));
            if !self.names.contains_key(&name) {
                break name;
            }
        };
        self.audit_implied(by.0, || format!("created queue {name} from {model}"));
        Ok((Destination::Queue(self.create_queue(name, settings, Kind::Local)), true))
    }

    /// For a client that could not go on using a model's queue. Only one with `right` is told why.
    pub fn refuse_model(
        &mut self,
        by: ConnectionId,
        node: &Node,
        right: Right,
    ) -> Result<(), Refusal> {
        let plain = self.without_server(node);
        let Node::Queue(name) = plain.as_ref().unwrap_or(node) else { return Ok(()) };
        let is_model = |it: &Queue| it.attributes.kind == QueueType::Model && !it.is_pattern();
        if !self.names.get(&**name).is_some_and(|id| is_model(&self.queues[id])) {
            return Ok(());
        }
        self.require(by, right, object(address::Kind::Queue, name))?;
        let cause = "it is a model, whose queue no later request could name";
        Err(Refusal::new(ReasonCode::Q_TYPE_ERROR, name, cause).with_remedy("Name a local queue."))
    }

    fn create_temporary_queue(&mut self, settings: Settings, by: LinkKey) -> QueueId {
        let id = self.new_object();
        let name = QueueName::trusted(&self.temporary_name(id));
        self.add_queue(Queue::new(id, name, settings, Kind::Temporary(by)));
        id
    }

    /// What an alias stands for at this moment.
    pub(crate) fn follow(&mut self, alias: QueueId) -> Result<Destination, Refusal> {
        self.provide(self.queues[&alias].name.clone().as_str());
        let alias = &self.queues[&alias];
        let target = alias.attributes.target.as_deref().expect("an alias has a target");
        let refuse =
            |code, what| Refusal::new(code, &alias.name, format!("its target {target} {what}"));
        let missing = |_| refuse(ReasonCode::UNKNOWN_ALIAS_BASE_Q, "does not exist");
        if let Some(topic) = target.strip_prefix("topic://") {
            let topic = TopicName::new(topic)?;
            return self.check_topic(&topic).map(|()| Destination::Topic(topic)).map_err(missing);
        }
        let id = self.find_queue(target).map_err(missing)?;
        match self.queues[&id].attributes.kind {
            QueueType::Local | QueueType::Remote => Ok(Destination::Queue(id)),
            _ => Err(refuse(ReasonCode::ALIAS_BASE_Q_TYPE_ERROR, "is not a local or remote queue")),
        }
    }

    pub(crate) fn find_or_create_queue(&mut self, name: &str) -> Result<QueueId, Refusal> {
        // A temporary queue that has gone must not come back.
        if !self.names.contains_key(name) && !name.starts_with('$') {
            let is_allowed = !self.patterns_over(name).is_empty();
            if is_allowed || self.config.create_on_use {
                let name = QueueName::new(name)?;
                self.check_room_to_define(&name)?;
                let kind = if is_allowed { Kind::Dynamic { idle_until: 0 } } else { Kind::Local };
                return Ok(self.create_queue(name, Settings::new(), kind));
            }
        }
        self.check_addressable(self.find_queue(name)?)
    }

    /// A subscription's queue has a name only for the sake of admin commands.
    pub(crate) fn check_addressable(&self, id: QueueId) -> Result<QueueId, Refusal> {
        let queue = &self.queues[&id];
        match queue.subscription() {
            None => Ok(id),
            Some(_) => {
                Err(Refusal::new(ReasonCode::OPTIONS_ERROR, &queue.name, "it is a subscription")
                    .with_remedy("Reach it through its topic, or with `baton subscription`."))
            }
        }
    }

    pub(crate) fn temporary_name(&self, id: QueueId) -> String {
        format!("$tmp.{}.{}", self.epoch, id.0)
    }

    /// Starts the wait after which an idle dynamic queue goes. It outlasts the duplicate ids.
    pub(crate) fn note_idle(&mut self, id: QueueId) {
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        if matches!(queue.kind, Kind::Dynamic { .. }) && queue.is_idle() {
            let idle_until = queue.seen_ids.needed_until().max(self.now + LINGER_MS);
            queue.kind = Kind::Dynamic { idle_until };
            self.review_by(id, idle_until);
        }
    }

    /// Deletes a dynamic queue whose wait is over, or else returns when it will be.
    pub(crate) fn review_idle(&mut self, id: QueueId) -> Timestamp {
        let queue = &self.queues[&id];
        match queue.kind {
            // One that was used in this very step has yet to start waiting.
            Kind::Dynamic { idle_until } if queue.is_idle() && !queue.dirty => {
                if idle_until > self.now {
                    return idle_until;
                }
                self.delete_queue(id);
                NEVER
            }
            _ => NEVER,
        }
    }
}
