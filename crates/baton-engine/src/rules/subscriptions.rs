//! Finding topics, and making, resuming and ending subscriptions.

use baton_model::access::{Object, Right};
use baton_model::address::{self, SubscriptionAddress};
use baton_model::attribute::Settings;
use baton_model::record::QueueId;
use baton_model::{QueueName, ReasonCode, Refusal, TopicName};

use super::authorizing::object;
use crate::connection::Connection;
use crate::link::LinkKey;
use crate::queue::{Kind, Queue};
use crate::topics::{Local, Subscription, SubscriptionKey, Topic};
use crate::{ConnectionId, ConsumerOptions, Engine, SubscriptionName};

impl Engine {
    /// Checks that a client may name this topic. A wildcard needs no definition to subscribe with.
    pub(crate) fn check_topic(&self, name: &TopicName) -> Result<(), Refusal> {
        let needs_no_definition = (!name.is_reserved()
            && (self.config.create_on_use || name.has_wildcard()))
            || name.is_monitor();
        if needs_no_definition || (!name.has_wildcard() && self.topics.definition(name).is_some()) {
            return Ok(());
        }
        let remedy = match name.is_reserved() {
            true => {
                "Names that start with `$` belong to the queue manager, whose \
                  own topics are under `$sys.monitor.>`."
            }
            false => "Create it, or a pattern that covers it, with `baton topic create`.",
        };
        Err(Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, "no such topic")
            .with_remedy(remedy))
    }

    /// The topic that a bare name means, if it is defined or has a subscriber of its own.
    pub(crate) fn existing_topic(&self, name: &str) -> Option<TopicName> {
        TopicName::new(name).ok().filter(|name| {
            name.has_wildcard()
                || name.is_monitor()
                || self.topics.definition(name).is_some()
                || !self.topics.subscribers.exactly(name).is_empty()
        })
    }

    pub(crate) fn create_temporary_topic(&mut self, creator: LinkKey) -> TopicName {
        let id = self.new_object();
        let name = TopicName::new(&self.temporary_name(id)).expect("the name is plain");
        self.topics
            .define(id, Topic { name: name.clone(), own: Settings::new(), creator: Some(creator) });
        name
    }

    /// Deletes the temporary topic that a link made, if it made one, with its subscriptions.
    pub(crate) fn delete_temporary_topic(&mut self, name: &TopicName, by: LinkKey) {
        let Some(id) = self.topics.exactly(name) else { return };
        if self.topics.defined[&id].creator == Some(by) {
            self.topics.undefine(id);
            for subscription in self.topics.subscribers.exactly(name).to_vec() {
                self.delete_queue(subscription);
            }
        }
    }

    fn subscription_key(&self, owner: ConnectionId, name: &SubscriptionName) -> SubscriptionKey {
        let client_id = (!name.global).then(|| self.connections[&owner].peer.client_id.clone());
        SubscriptionKey { client_id, name: name.name.clone(), durable: name.durable }
    }

    /// The subscription that a new consumer of `topic` reads: a new one, or a named one that exists.
    pub(crate) fn subscribe(
        &mut self,
        owner: ConnectionId,
        topic: TopicName,
        options: &ConsumerOptions,
    ) -> Result<QueueId, Refusal> {
        let key = options.subscription.as_ref().map(|name| self.subscription_key(owner, name));
        let durable = key.as_ref().is_some_and(|key| key.durable);
        let creator = self.topics.definition(&topic).and_then(|topic| topic.creator);
        if let Some(creator) = creator
            && (creator.0 != owner || durable)
        {
            let cause =
                "only the connection that made a temporary topic may subscribe, and not durably";
            let refusal = Refusal::new(ReasonCode::NOT_AUTHORIZED, topic, cause);
            return Err(self.deny_outright(owner, refusal.with_remedy("Use another topic.")));
        }
        let Connection { peer, instance, .. } = &self.connections[&owner];
        let lingers = peer.fault_tolerant
            && self.manager.ft_reconnect_timeout > 0
            && !durable
            && creator.is_none();
        let key = key.or_else(|| {
            let link = options.link_name.as_ref().filter(|_| lingers)?;
            // No shared subscription's name has a bar.
            let name = format!("{}|{}|{link}", peer.user, instance.as_deref().unwrap_or_default());
            Some(SubscriptionKey { client_id: Some(peer.client_id.clone()), name, durable: false })
        });
        let fault_tolerant = lingers && key.is_some();
        let no_local = options.no_local.then(|| match instance {
            Some(instance) if fault_tolerant => Local::Instance(instance.clone()),
            _ if durable || fault_tolerant => Local::ClientId(peer.client_id.clone()),
            _ => Local::Connection(owner),
        });
        let shared = options.subscription.as_ref().is_some_and(|name| name.shared);
        let selector = options.selector.clone();
        let wanted = Subscription { topic, selector, no_local, shared, key, fault_tolerant };

        let replaced = wanted.key.as_ref().and_then(|key| self.topics.named.get(key)).copied();
        if let Some(id) = replaced {
            let queue = &self.queues[&id];
            let existing = queue.subscription().expect("it is a subscription");
            let is_same = Subscription { fault_tolerant, ..existing.clone() } == wanted;
            if is_same && (shared || queue.consumers.is_empty()) {
                self.note_subscriber_back(id, fault_tolerant);
                return Ok(id);
            } else if existing.shared != shared {
                let cause = format!(
                    "it exists as {} subscription",
                    if shared { "an unshared" } else { "a shared" }
                );
                return Err(self
                    .in_use(id, cause)
                    .with_remedy("Unsubscribe first, or use another name."));
            }
            self.check_unused(id)?;
        }
        if durable {
            self.require(
                owner,
                Right::Durable,
                object(address::Kind::Topic, wanted.topic.as_str()),
            )?;
        }
        // JMS has a subscription replaced when its topic, selector or no-local changes.
        replaced.into_iter().try_for_each(|id| self.unsubscribe(owner, id))?;
        let id = self.new_object();
        let name = QueueName::trusted(&format!("$sub.{}", id.0));
        if durable || fault_tolerant {
            self.check_room_to_define(&name)?;
        }
        self.add_queue(Queue::new(id, name, Settings::new(), Kind::Subscription(Box::new(wanted))));
        self.audit_subscription(owner, "created", id);
        Ok(id)
    }

    /// Ends a named subscription for a client.
    pub(crate) fn unsubscribe(&mut self, by: ConnectionId, id: QueueId) -> Result<(), Refusal> {
        let subscription = self.queues[&id].subscription().expect("it is a subscription");
        let right = if subscription.is_durable() { Right::Durable } else { Right::Subscribe };
        self.require(by, right, object(address::Kind::Topic, subscription.topic.as_str()))?;
        self.check_unused(id)?;
        self.audit_subscription(by, "deleted", id);
        self.delete_queue(id);
        Ok(())
    }

    fn audit_subscription(&mut self, by: ConnectionId, verb: &str, id: QueueId) {
        if let Some(it) = self.queues[&id].subscription().filter(|it| it.is_durable()) {
            let (name, topic) = (it.name().unwrap_or_default(), &it.topic);
            let change = format!("{verb} the durable subscription {name:.256} to {topic}");
            self.audit_implied(by, || change);
        }
    }

    /// The durable subscription that a link names without saying its topic, as to unsubscribe.
    pub(crate) fn find_subscription(
        &mut self,
        link: LinkKey,
        options: &ConsumerOptions,
    ) -> Result<QueueId, Refusal> {
        let name = options.subscription.as_ref().expect("such a link has a subscription's name");
        let key = self.subscription_key(link.0, name);
        let found = self.topics.named.get(&key).and_then(|id| self.queues[id].subscription());
        if let Some(topic) = found.map(|subscription| subscription.topic.clone()) {
            self.require_for_link(link, Right::UseDurable, (address::Kind::Topic, topic.as_str()))?;
        }
        self.find_unused_durable(&key)
    }

    /// For retrying its dead letters. Such a put passes by the topic's selectors, limits and grants.
    pub(crate) fn open_subscription_for_put(
        &mut self,
        link: LinkKey,
        address: SubscriptionAddress,
    ) -> Result<QueueId, Refusal> {
        self.require_while_open(link, (Right::Administer, Object::Manager))?;
        self.subscription_at(address)
    }

    pub(crate) fn subscription_at(&self, address: SubscriptionAddress) -> Result<QueueId, Refusal> {
        let found = match address {
            SubscriptionAddress::Durable { client_id, name } => {
                self.find_durable(&SubscriptionKey { client_id, name, durable: true })
            }
            SubscriptionAddress::Passing(label) => {
                let cause = "a subscription that is not durable takes no puts";
                Err(Refusal::new(ReasonCode::OPTION_NOT_VALID_FOR_TYPE, label, cause))
            }
        };
        found.map_err(|it| {
            it.with_remedy("Send it to a queue, or to topic://NAME for all subscribers.")
        })
    }

    fn find_durable(&self, key: &SubscriptionKey) -> Result<QueueId, Refusal> {
        let missing =
            || Refusal::new(ReasonCode::NO_SUBSCRIPTION, &key.name, "no such durable subscription");
        self.topics.named.get(key).copied().ok_or_else(missing)
    }

    pub(crate) fn find_unused_durable(&self, key: &SubscriptionKey) -> Result<QueueId, Refusal> {
        let id = self.find_durable(key)?;
        self.check_unused(id).map(|()| id)
    }

    pub(crate) fn check_unused(&self, id: QueueId) -> Result<(), Refusal> {
        let queue = &self.queues[&id];
        match queue.consumers.first() {
            Some((connection, _)) => {
                Err(self.in_use(id, format!("connection {} is consuming from it", connection.0)))
            }
            None if queue.backlog.held > 0 => {
                Err(self.in_use(id, "a unit of work holds some of its messages".into()))
            }
            None => Ok(()),
        }
    }

    fn in_use(&self, id: QueueId, cause: String) -> Refusal {
        Refusal::new(ReasonCode::SUBSCRIPTION_IN_USE, self.queues[&id].label(), cause)
    }
}
