//! Admin commands for topics and subscriptions.

use std::collections::BTreeSet;

use baton_model::address::Kind;
use baton_model::admin::{SubscriptionStatus, TopicStatus};
use baton_model::attribute::{Settings, amend};
use baton_model::limits::MAX_NAME_CHARS;
use baton_model::record::{ObjectKind, QueueId};
use baton_model::wire::TEMPORARY_PATTERN;
use baton_model::{QueueName, ReasonCode, Refusal, Selector, TopicName};

use crate::Engine;
use crate::queue::{self, Queue};
use crate::topics::{Local, Subscription, SubscriptionKey, Topic};

pub(super) fn may_be_defined(name: &TopicName) -> bool {
    !name.is_reserved() || name.as_str() == TEMPORARY_PATTERN
}

impl Engine {
    pub(crate) fn define_topic(
        &mut self,
        text: &str,
        changes: &Settings,
    ) -> Result<TopicStatus, Refusal> {
        let name = TopicName::new(text)?;
        let own = amend((Kind::Topic, text), &Settings::new(), changes)?;
        self.check_store_of(&own)?;
        self.check_gateways_of(&own)?;
        if !may_be_defined(&name) {
            let cause = "names that start with `$` belong to the queue manager";
            return Err(Refusal::new(ReasonCode::OBJECT_NAME_ERROR, name, cause)
                .with_remedy("Choose another name."));
        } else if self.topics.exactly(&name).is_some() {
            return Err(Refusal::new(ReasonCode::OBJECT_ALREADY_EXISTS, name, "the topic exists")
                .with_remedy("Choose another name, or change it with `baton topic alter`."));
        }
        self.check_room_to_define(&name)?;
        let id = self.new_object();
        Ok(self.store_topic(id, name, own))
    }

    pub(super) fn alter_topic(
        &mut self,
        text: &str,
        changes: &Settings,
    ) -> Result<TopicStatus, Refusal> {
        let id = self.find_topic(&TopicName::new(text)?)?;
        let own = amend((Kind::Topic, text), &self.topics.defined[&id].own, changes)?;
        self.check_store_of(&own)?;
        self.check_gateways_of(&own)?;
        let published = self.published_on(&self.topics.defined[&id].name);
        let name = self.topics.undefine(id).name;
        let status = self.store_topic(id, name.clone(), own);
        self.topics.definitions.hits(&name).into_iter().for_each(|it| it.set(published));
        self.refresh_subscriptions();
        Ok(status)
    }

    fn store_topic(&mut self, id: QueueId, name: TopicName, own: Settings) -> TopicStatus {
        self.write_object(id, ObjectKind::Topic, name.to_string(), own.clone());
        let sets_any = !own.is_empty();
        self.topics.define(id, Topic { name: name.clone(), own, creator: None });
        if sets_any {
            self.refresh_subscriptions();
        }
        self.topic_status(&name)
    }

    fn refresh_subscriptions(&mut self) {
        self.refresh_from("$sub.");
        self.network.gateways.revision += 1;
        self.note_interest(None);
    }

    fn find_topic(&self, name: &TopicName) -> Result<QueueId, Refusal> {
        self.topics.exactly(name).filter(|_| may_be_defined(name)).ok_or_else(|| {
            Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, "no such topic")
                .with_remedy("See those that exist with `baton topic list`.")
        })
    }

    /// Shows any topic that is defined, covered by a wildcard entry, or subscribed to.
    pub(super) fn show_topic(&self, text: &str) -> Result<TopicStatus, Refusal> {
        let name = TopicName::new(text)?;
        if self.topics.definition(&name).is_none()
            && self.topics.subscribers.exactly(&name).is_empty()
        {
            self.find_topic(&name)?;
        }
        Ok(self.topic_status(&name))
    }

    fn topic_status(&self, name: &TopicName) -> TopicStatus {
        let own = self.topics.exactly(name).map(|id| &self.topics.defined[&id].own);
        let attributes = self.topics.attributes(name);
        TopicStatus {
            name: name.to_string(),
            defined: own.is_some(),
            subscriptions: self.topics.subscribers.exactly(name).len() as u64,
            attributes: attributes.of_topic(),
            inherited: attributes.inherited(own.unwrap_or(&Settings::new())),
        }
    }

    pub(super) fn delete_topic(&mut self, text: &str) -> Result<(), Refusal> {
        let name = TopicName::new(text)?;
        let id = self.find_topic(&name)?;
        self.bridges.check_not_an_end(Kind::Topic, text)?;
        if let subscriptions @ 1.. = self.topics.subscribers.exactly(&name).len() {
            return Err(Refusal::new(
                ReasonCode::OBJECT_IN_USE,
                name,
                format!("it has {subscriptions} subscriptions"),
            )
            .with_remedy("Find them with `baton subscription list`, and end them first."));
        }
        if !self.topics.undefine(id).own.is_empty() {
            self.refresh_subscriptions();
        }
        self.erase_object(id);
        Ok(())
    }

    pub(super) fn define_durable(
        &mut self,
        key: SubscriptionKey,
        (topic, selector): (&str, Option<&str>),
        no_local: bool,
        shared: bool,
    ) -> Result<(), Refusal> {
        let refuse = |code, cause| Err(Refusal::new(code, &key.name, cause));
        let is_fit = |name: &String| (1..=MAX_NAME_CHARS).contains(&name.chars().count());
        if !is_fit(&key.name) || !key.client_id.iter().all(is_fit) {
            let cause = format!("its name and client id may have 1 to {MAX_NAME_CHARS} characters");
            return refuse(ReasonCode::OPTIONS_ERROR, cause);
        } else if key.client_id.is_none() && (no_local || !shared) {
            let cause = "only a shared subscription without no_local may have no client id";
            return refuse(ReasonCode::OPTIONS_ERROR, cause.to_owned());
        }
        let topic = TopicName::new(topic)?;
        self.check_topic(&topic)?;
        let wanted = Subscription {
            topic,
            selector: selector
                .filter(|it| !it.trim().is_empty())
                .map(Selector::parse)
                .transpose()
                .map_err(|error| error.refusal(&key.name))?,
            no_local: key.client_id.clone().filter(|_| no_local).map(Local::ClientId),
            shared,
            key: Some(key.clone()),
            fault_tolerant: false,
        };
        match self.topics.named.get(&key).and_then(|id| self.queues[id].subscription()) {
            Some(existing)
                if Subscription { fault_tolerant: false, ..existing.clone() } == wanted =>
            {
                Ok(())
            }
            Some(_) => Err(Refusal::new(
                ReasonCode::OBJECT_ALREADY_EXISTS,
                &key.name,
                "it exists, and differs",
            )
            .with_remedy("Delete it first, with `baton subscription delete`.")),
            None => {
                self.check_room_to_define(&key.name)?;
                let id = self.new_object();
                let name = QueueName::trusted(&format!("$sub.{}", id.0));
                let kind = queue::Kind::Subscription(Box::new(wanted));
                self.add_queue(Queue::new(id, name, Settings::new(), kind));
                Ok(())
            }
        }
    }

    pub(super) fn list_topics(&self) -> Vec<TopicStatus> {
        let subscribed =
            self.queues.values().filter_map(|queue| queue.subscription()).map(|it| &it.topic);
        let names: BTreeSet<_> =
            self.topics.defined.values().map(|topic| &topic.name).chain(subscribed).collect();
        names
            .into_iter()
            .filter(|name| may_be_defined(name))
            .map(|name| self.topic_status(name))
            .collect()
    }

    pub(super) fn list_subscriptions(&self) -> Vec<SubscriptionStatus> {
        let status = |queue: &Queue| {
            let subscription = queue.subscription()?;
            let key = subscription.key.as_ref();
            Some(SubscriptionStatus {
                name: subscription.name().map(str::to_owned),
                client_id: key.and_then(|key| key.client_id.clone()),
                topic: subscription.topic.to_string(),
                selector: subscription
                    .selector
                    .as_ref()
                    .map(|selector| selector.as_str().to_owned()),
                durable: subscription.is_durable(),
                shared: subscription.shared,
                no_local: subscription.no_local.is_some(),
                fault_tolerant: subscription.fault_tolerant,
                consumers: queue.consumers.len() as u64,
                depth: queue.backlog.depth,
                queue: queue.name.to_string(),
            })
        };
        let mut list: Vec<_> = self.queues.values().filter_map(|queue| status(queue)).collect();
        list.sort_by(|a, b| (&a.topic, &a.name, &a.queue).cmp(&(&b.topic, &b.name, &b.queue)));
        list
    }
}
