//! Keeping each queue's attributes and bridges true to the wildcard entries above it.

use std::cmp::Reverse;

use baton_model::address::Kind;
use baton_model::attribute::{OverflowPolicy, QueueType, Settings};
use baton_model::record::QueueId;
use baton_model::refusal::Printable;
use baton_model::wire::TEMPORARY_PATTERN;
use baton_model::{QueueAttributes, QueueName, TopicName};

use super::ordering::unfit_for_order;
use crate::Engine;
use crate::network::uses_transports;
use crate::queue::Queue;

impl Engine {
    /// The settings of the other wildcard entries that match a name, the longest entry first.
    pub(crate) fn patterns_over(&self, name: &str) -> Vec<&Settings> {
        let Ok(levels) = TopicName::new(name) else { return Vec::new() };
        let mut entries: Vec<&Queue> =
            self.patterns.matching(&levels).map(|id| &*self.queues[id]).collect();
        entries.retain(|entry| entry.name.as_str() != name);
        entries.sort_by_key(|entry| (Reverse(entry.name.as_str().len()), entry.id));
        entries.into_iter().map(|entry| &entry.own).collect()
    }

    /// Works out a queue's attributes and bridges afresh, and acts on what changed.
    pub(crate) fn refresh(&mut self, id: QueueId) {
        let queue = &self.queues[&id];
        let (attributes, bridges) = if let Some(subscription) = queue.subscription() {
            let topic = subscription.topic.clone();
            let mut attributes = QueueAttributes::default();
            if let Some(rules) = self.topics.rules(&topic) {
                attributes.prefetch = rules.prefetch;
                attributes.store.clone_from(&rules.store);
                // This alone acts on messages of any topic, so it cannot go by each one's own.
                if rules.overflow_policy == OverflowPolicy::DiscardOld {
                    attributes.overflow_policy = rules.overflow_policy;
                    (attributes.max_depth, attributes.max_bytes) =
                        (rules.max_depth, rules.max_bytes);
                }
            }
            (attributes, Vec::new())
        } else {
            let stands_alone = queue.is_system()
                || queue.own.get("usage").is_some_and(|usage| usage == "xmit")
                || matches!(queue.attributes.kind, QueueType::Alias | QueueType::Remote);
            let (parents, name) = if stands_alone {
                (Vec::new(), None)
            } else if queue.is_temporary() {
                let entry = self.names.get(TEMPORARY_PATTERN);
                (entry.map(|id| &self.queues[id].own).into_iter().collect(), None)
            } else {
                (self.patterns_over(queue.name.as_str()), TopicName::new(queue.name.as_str()).ok())
            };
            let bridges =
                name.map(|name| self.bridges.from(Kind::Queue, &name)).unwrap_or_default();
            (QueueAttributes::resolve(&queue.own, &parents), bridges)
        };
        let queue = self.queue_mut(id);
        queue.bridges = bridges;
        let before = std::mem::replace(&mut queue.attributes, attributes);
        let (is_changed, is_reordered) =
            (before != queue.attributes, before.order != queue.attributes.order);
        let concerns_transports = uses_transports(&before) || uses_transports(&queue.attributes);
        // Their next puts will show whether they must still wait.
        let stalled = std::mem::take(&mut queue.stalled);
        if is_reordered && queue.is_ordered() && queue.held() > 0 {
            let name = Printable(queue.name.as_str());
            let notice = format!(
                "{name} delivers nothing in its new order until its consumers have answered the {} messages that they hold",
                queue.held()
            );
            self.warn("BTN0809", notice);
        }
        self.align_trigger(id, &before);
        self.network.gateways.revision += u64::from(concerns_transports);
        let queue = &self.queues[&id];
        if queue.is_stored() && queue.attributes.kind == QueueType::Local {
            self.rehome(id, self.stores.named_by(&queue.attributes.store));
        }
        self.unstall(stalled);
        if is_reordered {
            self.end_halts(id);
        }
        if is_changed {
            self.realign_consumers(id);
        }
        self.touch(id);
    }

    fn realign_consumers(&mut self, id: QueueId) {
        for key in self.queues[&id].consumers.clone() {
            let Some(queue) = self.queues.get_mut(&id) else { return };
            let Some(consumer) = self.consumers.get_mut(&key) else { continue };
            if consumer.outlet.is_some() {
                // Another server's demand is judged afresh when it is renewed.
                if !queue.is_xmit() {
                    self.end_link(key);
                }
                continue;
            } else if let Some(refusal) = unfit_for_order(queue, &consumer.options) {
                self.close_link(key, refusal);
                continue;
            } else if queue.is_ordered() {
                consumer.skip.clear();
                consumer.cursor = None;
                queue.choosy.remove(key);
            }
            consumer.set_prefetch(queue.attributes.prefetch);
            self.review_waiting(key);
        }
        match self.queues.get(&id) {
            Some(queue) if queue.is_ordered() => drop(self.wake_resting_until(id, u64::MAX)),
            _ => {}
        }
        if self.queues.get(&id).is_some_and(|queue| queue.backlog.held > 0) {
            self.review_by(id, self.now);
        }
    }

    /// Refreshes every queue that a name, with or without wildcards, may match.
    pub(crate) fn refresh_under(&mut self, pattern: &str) {
        let first_level = pattern.split(['.', '/']).next().unwrap_or_default();
        let prefix = match first_level {
            "*" | ">" | "+" | "#" => "",
            _ if pattern == TEMPORARY_PATTERN => "$tmp.",
            literal => literal,
        };
        self.refresh_from(prefix);
    }

    pub(crate) fn refresh_from(&mut self, prefix: &str) {
        let from = self.names.range(QueueName::trusted(prefix)..);
        let under = from.take_while(|(name, _)| name.as_str().starts_with(prefix));
        for id in under.map(|(_, id)| *id).collect::<Vec<_>>() {
            // Closing a consumer may have taken a temporary queue with it.
            if self.queues.contains_key(&id) {
                self.refresh(id);
            }
        }
    }
}
