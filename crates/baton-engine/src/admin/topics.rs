//! Admin commands for topics and subscriptions.

use std::collections::BTreeSet;

use baton_model::admin::{SubscriptionStatus, TopicStatus};
use baton_model::record::{Definition, ObjectKind, Record};
use baton_model::{ReasonCode, Refusal, TopicName};

use crate::queue::Queue;
use crate::topics::Topic;
use crate::{Engine, StoreId};

impl Engine {
    pub(super) fn define_topic(&mut self, text: &str) -> Result<(), Refusal> {
        let name = TopicName::new(text)?;
        if name.is_reserved() {
            let cause = "names that start with `$` belong to the queue manager";
            return Err(Refusal::new(ReasonCode::OBJECT_NAME_ERROR, name, cause)
                .with_remedy("Choose another name."));
        } else if !self.topics.definitions.exactly(&name).is_empty() {
            return Err(Refusal::new(ReasonCode::OBJECT_ALREADY_EXISTS, name, "the topic exists")
                .with_remedy("Choose another name."));
        }
        self.check_room_to_define(&name)?;
        let id = self.new_object();
        let definition = Definition {
            kind: ObjectKind::Topic,
            name: text.to_owned(),
            settings: Default::default(),
        };
        self.outbox.record(StoreId::Journal, Record::Define { queue: id, definition });
        self.topics.define(id, Topic { name, creator: None });
        Ok(())
    }

    pub(super) fn delete_topic(&mut self, text: &str) -> Result<(), Refusal> {
        let name = TopicName::new(text)?;
        let Some(&id) =
            self.topics.definitions.exactly(&name).first().filter(|_| !name.is_reserved())
        else {
            return Err(Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, "no such topic")
                .with_remedy("See those that exist with `baton topic list`."));
        };
        if let subscriptions @ 1.. = self.topics.subscribers.exactly(&name).len() {
            return Err(Refusal::new(
                ReasonCode::OBJECT_IN_USE,
                name,
                format!("it has {subscriptions} subscriptions"),
            )
            .with_remedy("Find them with `baton subscription list`, and end them first."));
        }
        self.topics.undefine(id);
        self.outbox.record(StoreId::Journal, Record::Delete { queue: id });
        Ok(())
    }

    pub(super) fn list_topics(&self) -> Vec<TopicStatus> {
        let subscribed = self.queues.values().filter_map(Queue::subscription).map(|it| &it.topic);
        let names: BTreeSet<_> =
            self.topics.defined.values().map(|topic| &topic.name).chain(subscribed).collect();
        let status = |name: &TopicName| TopicStatus {
            name: name.to_string(),
            defined: !self.topics.definitions.exactly(name).is_empty(),
            subscriptions: self.topics.subscribers.exactly(name).len() as u64,
        };
        names.into_iter().filter(|name| !name.is_reserved()).map(status).collect()
    }

    pub(super) fn list_subscriptions(&self) -> Vec<SubscriptionStatus> {
        let status = |queue: &Queue| {
            let subscription = queue.subscription()?;
            let key = subscription.key.as_ref();
            Some(SubscriptionStatus {
                name: key.map(|key| key.name.clone()),
                client_id: key.and_then(|key| key.client_id.clone()),
                topic: subscription.topic.to_string(),
                selector: subscription
                    .selector
                    .as_ref()
                    .map(|selector| selector.as_str().to_owned()),
                durable: subscription.is_durable(),
                shared: subscription.shared,
                no_local: subscription.no_local.is_some(),
                consumers: queue.consumers.len() as u64,
                depth: queue.backlog.depth,
                queue: queue.name.to_string(),
            })
        };
        let mut list: Vec<_> = self.queues.values().filter_map(status).collect();
        list.sort_by(|a, b| (&a.topic, &a.name, &a.queue).cmp(&(&b.topic, &b.name, &b.queue)));
        list
    }
}
