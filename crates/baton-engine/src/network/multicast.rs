//! Which multicast channels are sending, and which subscriptions leave their topics to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baton_model::gateway::Cargo;
use baton_model::multicast::{Broadcast, Carrier};
use baton_model::record::QueueId;
use baton_model::{QueueAttributes, ReasonCode, Refusal, TopicName};

use crate::connection::Route;
use crate::link::LinkKey;
use crate::rules::Routing;
use crate::{Assignment, Engine, StoreId};

#[derive(Default)]
pub struct Multicast {
    /// By channel, with its queue.
    sending: BTreeMap<String, (Broadcast, QueueId)>,
    /// The subscriptions of daemons, and what each was told. One ends when that no longer holds.
    subscriptions: BTreeMap<QueueId, (LinkKey, Vec<Carrier>)>,
}

impl Multicast {
    pub fn carriers_of(&self, subscription: QueueId) -> Option<Vec<Carrier>> {
        self.subscriptions.get(&subscription).map(|(_, carriers)| carriers.clone())
    }

    /// Whether the subscriber gets what is sent on this channel from its daemon.
    #[inline]
    pub fn serves(&self, subscription: QueueId, channel: Option<&str>) -> bool {
        let told = channel.and_then(|_| self.subscriptions.get(&subscription));
        told.is_some_and(|(_, carriers)| carriers.iter().any(|it| Some(&*it.channel) == channel))
    }

    pub fn forget(&mut self, subscription: QueueId) {
        self.subscriptions.remove(&subscription);
    }
}

/// The topic's rules that make a message what its subscribers get, if it has any. Its limits are
/// left out: on the channel's queue they would drop messages without a word to anyone.
fn rules_for_all(topic: &QueueAttributes, queue: &QueueAttributes) -> Option<Arc<QueueAttributes>> {
    let &QueueAttributes { sender_name, sender_name_enforced, expiration, dedup_window, .. } =
        topic;
    (sender_name || sender_name_enforced || expiration > 0 || dedup_window > 0).then(|| {
        let mut rules = topic.clone();
        (rules.max_depth, rules.max_bytes, rules.flow_control) = (0, 0, queue.flow_control);
        Arc::new(rules)
    })
}

impl Engine {
    /// A channel has begun a session, or has come further in it.
    pub fn multicast_sending(&mut self, assignment: &Assignment, broadcast: Broadcast) {
        let channel = &assignment.name;
        let Some(&queue) = assignment.queue.as_deref().and_then(|it| self.names.get(it)) else {
            return;
        };
        let before = self.network.multicast.sending.insert(channel.clone(), (broadcast, queue));
        if before.is_none_or(|(before, _)| before.id != broadcast.id) {
            self.recall_daemons(channel, "has begun to send");
        }
    }

    pub fn multicast_ended(&mut self, channel: &str, session: u64) {
        let sending = &mut self.network.multicast.sending;
        if let Some(&(_, queue)) = sending.get(channel).filter(|(it, _)| it.id == session) {
            sending.remove(channel);
            // What waits would hold publishers up, and then arrive after later messages.
            if self.queues.contains_key(&queue) {
                self.purge_queue(queue);
            }
            self.recall_daemons(channel, "has stopped sending");
        }
    }

    /// Each daemon tells its subscriber, and subscribes again.
    fn recall_daemons(&mut self, channel: &str, news: &str) {
        let all = self.network.multicast.subscriptions.values();
        let concerned = all.filter(|(_, carriers)| carriers.iter().any(|it| it.channel == channel));
        let cause = format!("channel {channel} {news}");
        for link in Vec::from_iter(concerned.map(|(link, _)| *link)) {
            self.close_link(link, Refusal::new(ReasonCode::MESSAGES_LOST, channel, &cause));
        }
        self.outbox.boundary();
    }

    pub(crate) fn add_daemon_subscription(&mut self, link: LinkKey, id: QueueId) {
        let Some(subscription) = self.queues[&id].subscription() else { return };
        let definitions = self.topics.defined.values();
        let overlapping = definitions.filter(|it| it.name.may_overlap(&subscription.topic));
        let channels: BTreeSet<&String> =
            overlapping.filter_map(|it| it.own.get("channel")).collect();
        let multicast = &mut self.network.multicast;
        let carriers = channels.into_iter().filter(|it| !it.is_empty()).map(|channel| Carrier {
            channel: channel.clone(),
            broadcast: multicast.sending.get(channel).map(|(broadcast, _)| *broadcast),
        });
        let carriers = carriers.collect();
        multicast.subscriptions.insert(id, (link, carriers));
    }

    /// Adds the route of a publication to its topic's channel, and names that, if it is sending.
    pub(crate) fn add_multicast<'a>(
        &mut self,
        routing: &mut Routing<'_>,
        topic: &TopicName,
        rules: Option<&'a QueueAttributes>,
    ) -> Option<&'a str> {
        let (rules, channel) = (rules?, rules?.channel.as_deref()?);
        // It must wait in each subscription, where it holds up no publisher.
        let is_delayed = routing.put.delayed_until.is_some_and(|until| until > self.now);
        let (_, queue) = *self.network.multicast.sending.get(channel).filter(|_| !is_delayed)?;
        let rules = rules_for_all(rules, &self.queues.get(&queue)?.attributes);
        let route = self.route_abroad(routing, queue, (Cargo::Publication, topic.as_str()), &[]);
        routing.routes.push(Route {
            is_copy: true,
            store: StoreId::SCRATCH,
            topic: rules,
            ..route
        });
        Some(channel)
    }
}
