//! Topics and subscriptions. A subscription is a queue that publications are put on.

mod subscribers;
mod tree;

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_model::address::SubscriptionAddress;
use baton_model::attribute::Settings;
use baton_model::record::QueueId;
use baton_model::wire::TEMPORARY_PATTERN;
use baton_model::{QueueAttributes, Selector, TopicName};
use subscribers::Subscribers;
pub use tree::Tree;

use crate::ConnectionId;
use crate::link::LinkKey;
use crate::watch::Monitors;

const MAX_CACHED_RULES: usize = 16_384;

#[derive(Default)]
pub struct Topics {
    /// Those that an administrator created, which may have wildcards, and temporary ones.
    pub defined: BTreeMap<QueueId, Topic>,
    pub definitions: Tree<QueueId>,
    pub subscribers: Subscribers,
    pub named: BTreeMap<SubscriptionKey, QueueId>,
    pub monitors: Monitors,
    /// How many definitions set an attribute, and what those come to for topics in use.
    with_settings: usize,
    rules: BTreeMap<TopicName, Option<Arc<QueueAttributes>>>,
}

pub struct Topic {
    pub name: TopicName,
    pub own: Settings,
    /// The link that a temporary topic lives and dies with.
    pub creator: Option<LinkKey>,
}

/// What tells named subscriptions apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SubscriptionKey {
    /// Absent for one that any client may share.
    pub client_id: Option<String>,
    pub name: String,
    pub durable: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Subscription {
    pub topic: TopicName,
    pub selector: Option<Selector>,
    pub no_local: Option<Local>,
    pub shared: bool,
    /// A plain one that is fault-tolerant is named after its link.
    pub key: Option<SubscriptionKey>,
    /// It is not durable, but is stored, and waits a while for a subscriber that was lost.
    pub fault_tolerant: bool,
}

/// Whose publications a no-local subscription leaves out.
#[derive(Clone, PartialEq, Eq)]
pub enum Local {
    Connection(ConnectionId),
    /// A durable subscription outlives its connection.
    ClientId(String),
    /// So does a fault-tolerant one, whose client may share its id with others.
    Instance(String),
}

impl Subscription {
    pub fn is_durable(&self) -> bool {
        self.key.as_ref().is_some_and(|key| key.durable)
    }

    /// What its subscribers call it.
    pub fn name(&self) -> Option<&str> {
        self.key.as_ref().filter(|key| key.durable || self.shared).map(|key| key.name.as_str())
    }

    pub fn address(&self) -> SubscriptionAddress {
        match self.key.clone() {
            Some(SubscriptionKey { client_id, name, durable: true }) => {
                SubscriptionAddress::Durable { client_id, name }
            }
            _ => {
                SubscriptionAddress::Passing(self.name().unwrap_or(self.topic.as_str()).to_owned())
            }
        }
    }

    /// As it is stored.
    pub fn settings(&self) -> Settings {
        let (no_local, no_local_instance) = match &self.no_local {
            Some(Local::ClientId(client_id)) => (Some(client_id.clone()), None),
            Some(Local::Instance(instance)) => (None, Some(instance.clone())),
            _ => (None, None),
        };
        let settings = [
            ("topic", Some(self.topic.to_string())),
            ("selector", self.selector.as_ref().map(|selector| selector.as_str().to_owned())),
            ("no_local", no_local),
            ("no_local_instance", no_local_instance),
            ("fault_tolerant", self.fault_tolerant.then(|| true.to_string())),
            ("shared", Some(self.shared.to_string())),
            ("name", self.key.as_ref().map(|key| key.name.clone())),
            ("client_id", self.key.as_ref().and_then(|key| key.client_id.clone())),
        ];
        settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }

    pub fn from_settings(settings: &Settings) -> Option<Self> {
        let get = |name: &str| settings.get(name).cloned();
        let fault_tolerant = settings.contains_key("fault_tolerant");
        let instance = get("no_local_instance").map(Local::Instance);
        Some(Self {
            fault_tolerant,
            topic: TopicName::new(&get("topic")?).ok()?,
            selector: get("selector").map(|text| Selector::parse(&text)).transpose().ok()?,
            no_local: get("no_local").map(Local::ClientId).or(instance),
            shared: get("shared")?.parse().ok()?,
            key: Some(SubscriptionKey {
                client_id: get("client_id"),
                name: get("name")?,
                durable: !fault_tolerant,
            }),
        })
    }
}

impl Topics {
    pub fn define(&mut self, id: QueueId, topic: Topic) {
        self.definitions.insert(&topic.name, id);
        if !topic.own.is_empty() {
            self.with_settings += 1;
            self.rules.clear();
        }
        self.defined.insert(id, topic);
    }

    pub fn undefine(&mut self, id: QueueId) -> Topic {
        let topic = self.defined.remove(&id).expect("the topic is defined");
        self.definitions.remove(&topic.name, &id);
        if !topic.own.is_empty() {
            self.with_settings -= 1;
            self.rules.clear();
        }
        topic
    }

    /// The definition of this very name or pattern.
    pub fn exactly(&self, name: &TopicName) -> Option<QueueId> {
        self.definitions.exactly(name).first().copied()
    }

    /// A topic's attributes, with all that it inherits.
    pub fn attributes(&self, name: &TopicName) -> QueueAttributes {
        let id = self.exactly(name);
        let temporary = TopicName::new(TEMPORARY_PATTERN).expect("it is a pattern");
        let mut parents: Vec<QueueId> = match id.and_then(|id| self.defined[&id].creator) {
            Some(_) => self.exactly(&temporary).into_iter().collect(),
            None => {
                let covers = |it: &QueueId| Some(*it) != id && self.defined[it].name.covers(name);
                self.definitions.matching(name).copied().filter(covers).collect()
            }
        };
        parents.sort_by_key(|id| (std::cmp::Reverse(self.defined[id].name.as_str().len()), *id));
        let parents: Vec<_> = parents.iter().map(|id| &self.defined[id].own).collect();
        QueueAttributes::resolve(id.map_or(&Settings::new(), |id| &self.defined[&id].own), &parents)
    }

    /// The same, quickly, and `None` if they are all the defaults.
    pub fn rules(&mut self, name: &TopicName) -> Option<Arc<QueueAttributes>> {
        if self.with_settings == 0 {
            return None;
        } else if let Some(known) = self.rules.get(name) {
            return known.clone();
        } else if self.rules.len() >= MAX_CACHED_RULES {
            self.rules.clear();
        }
        let rules = Some(self.attributes(name)).filter(|it| *it != QueueAttributes::default());
        self.rules.entry(name.clone()).or_insert(rules.map(Arc::new)).clone()
    }

    /// A definition that covers the name.
    pub fn definition(&self, name: &TopicName) -> Option<&Topic> {
        self.definitions.matching(name).next().map(|id| &self.defined[id])
    }

    pub fn subscribe(&mut self, id: QueueId, subscription: &Subscription) {
        self.subscribers.insert(id, subscription);
        self.monitors.count(&subscription.topic, 1);
        self.named.extend(subscription.key.clone().map(|key| (key, id)));
    }

    pub fn unsubscribe(&mut self, id: QueueId, subscription: &Subscription) {
        self.subscribers.remove(id, subscription);
        self.monitors.count(&subscription.topic, -1);
        if let Some(key) = &subscription.key {
            self.named.remove(key);
        }
    }
}
