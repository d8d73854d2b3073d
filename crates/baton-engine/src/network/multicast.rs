//! Which multicast channels are sending, and which subscriptions leave their topics to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baton_model::gateway::Cargo;
use baton_model::multicast::{Broadcast, Carrier};
use baton_model::record::QueueId;
use baton_model::{QueueAttributes, ReasonCode, Refusal, TopicName};

use super::exports::MULTICAST_PREFIX;
use crate::connection::{Route, Unit};
use crate::link::LinkKey;
use crate::rules::Routing;
use crate::{Assignment, ConnectionId, Engine, StoreId};

#[derive(Default)]
pub struct Multicast {
    /// By channel, with its queue.
    sending: BTreeMap<String, (Broadcast, QueueId)>,
    /// The subscriptions of daemons, and what each was told. One ends when that no longer holds.
    subscriptions: BTreeMap<QueueId, (LinkKey, Vec<Carrier>)>,
    /// Those that were ended while a unit of work had publications for them: whose, and of what.
    recalled: BTreeMap<QueueId, (ConnectionId, TopicName)>,
    /// Those that have missed a commit's publications, and are yet to be told.
    bereft: BTreeSet<QueueId>,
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

    fn subscriptions_on(&self, channel: &str) -> Vec<QueueId> {
        let is_concerned = |carriers: &[Carrier]| carriers.iter().any(|it| it.channel == channel);
        self.subscriptions.iter().filter(|(_, it)| is_concerned(&it.1)).map(|(id, _)| *id).collect()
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
            // What was committed while it was silent would arrive after later messages.
            self.purge_queue(queue);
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

    /// Follows an operator's purge, which would otherwise leave no gap for a daemon to see.
    pub(crate) fn note_purged(&mut self, queue: &str) {
        if let Some(channel) = queue.strip_prefix(MULTICAST_PREFIX) {
            self.recall_daemons(channel, "has had its queue purged");
        }
    }

    /// Whatever else took a message from a channel's queue would leave no gap for a daemon to see.
    pub(crate) fn check_not_multicast(&self, queue: QueueId, wish: &str) -> Result<(), Refusal> {
        let name = self.queues[&queue].name.as_str();
        if !name.starts_with(MULTICAST_PREFIX) {
            return Ok(());
        }
        let cause = format!("a multicast channel's queue cannot be {wish}");
        Err(Refusal::new(ReasonCode::Q_TYPE_ERROR, name, cause)
            .with_remedy("Browse or purge it, or alter the channel."))
    }

    fn recall_daemons(&mut self, channel: &str, news: &str) {
        let cause = format!("channel {channel} {news}");
        for id in self.network.multicast.subscriptions_on(channel) {
            self.recall(id, Refusal::new(ReasonCode::MESSAGES_LOST, channel, &cause));
        }
        self.outbox.boundary();
    }

    /// The daemon tells its subscriber, and subscribes again.
    fn recall(&mut self, id: QueueId, why: Refusal) {
        let Multicast { subscriptions, recalled, .. } = &mut self.network.multicast;
        let Some(&(link, _)) = subscriptions.get(&id) else { return };
        let queue = &self.queues[&id];
        if let Some(subscription) = queue.subscription().filter(|_| queue.uncommitted_puts > 0) {
            recalled.retain(|_, (daemon, _)| self.connections.contains_key(daemon));
            recalled.insert(id, (link.0, subscription.topic.clone()));
        }
        self.close_link(link, why);
    }

    /// A unit's publications were routed when they were put. A channel may have started or stopped
    /// since, and then they do not reach its daemons.
    pub(crate) fn note_missed_by_daemons(&mut self, unit: &Unit) {
        let multicast = &self.network.multicast;
        if multicast.subscriptions.is_empty() {
            return;
        }
        let missed_by = |route: QueueId| -> Option<Vec<QueueId>> {
            if let Some(queue) = self.queues.get(&route) {
                let channel = queue.name.as_str().strip_prefix(MULTICAST_PREFIX)?;
                let is_silent = !multicast.sending.contains_key(channel);
                return is_silent.then(|| multicast.subscriptions_on(channel));
            }
            let (daemon, topic) = multicast.recalled.get(&route)?;
            let successors = multicast.subscriptions.iter().filter(|(id, (link, _))| {
                link.0 == *daemon
                    && self.queues[*id].subscription().is_some_and(|it| it.topic == *topic)
            });
            Some(successors.map(|(id, _)| *id).collect())
        };
        let copies = unit.routes().filter(|route| route.is_copy).map(|route| route.queue);
        let queues: BTreeSet<QueueId> = copies.collect();
        let bereft: Vec<QueueId> = queues.into_iter().filter_map(missed_by).flatten().collect();
        if !bereft.is_empty() {
            self.network.multicast.bereft.extend(bereft);
            self.network.review_at = Some(self.now);
        }
    }

    /// No link may be closed in the middle of a commit, so this comes after it.
    pub(super) fn tell_bereft_daemons(&mut self) {
        let cause = "their unit of work was open while a channel started or stopped";
        for id in std::mem::take(&mut self.network.multicast.bereft) {
            self.recall(id, Refusal::new(ReasonCode::MESSAGES_LOST, "", cause));
        }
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
