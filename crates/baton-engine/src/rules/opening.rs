//! Opening links.

use baton_model::access::Right;
use baton_model::address::{Kind, SubscriptionAddress};
use baton_model::attribute::QueueType;
use baton_model::record::QueueId;
use baton_model::{ReasonCode, Refusal};

use super::authorizing::{right_to_get, right_to_put};
use super::ordering::unfit_for_order;
use crate::link::{Channel, Consumer, Destination, LinkKey, Producer, Upload};
use crate::outbox::Barrier;
use crate::queue::Queue;
use crate::topics::Subscription;
use crate::{ConnectionId, ConsumerOptions, Effect, Engine, Node, Opened, Pace, Target};

/// What a consumer will read.
struct Input {
    queue: QueueId,
    alias: Option<QueueId>,
    is_new: bool,
}

impl Engine {
    pub(crate) fn open_producer(&mut self, key: LinkKey, target: Target) {
        if !self.has_room_for(key) {
            return;
        }
        let opened = match target {
            Target::Link { hello, is_ping } => {
                return self.open_for_partner(key, Some(*hello), is_ping);
            }
            Target::Route { is_ping } => return self.open_for_partner(key, None, is_ping),
            Target::Admin => Ok((Destination::Admin, false)),
            Target::Coordinator => Ok((Destination::Coordinator, false)),
            Target::Relay => self.check_may_work(key.0, "").map(|()| (Destination::Relay, false)),
            Target::Node(Node::Queue(name) | Node::Either(name))
                if let Some(address) = SubscriptionAddress::parse(&name) =>
            {
                let found = self
                    .check_may_work(key.0, "")
                    .and_then(|()| self.open_subscription_for_put(key, address));
                found.map(|id| (Destination::Queue(id), false))
            }
            Target::Node(node) => self
                .check_may_work(key.0, "")
                .and_then(|()| self.open_for(&node, key, right_to_put)),
        };
        let checked = opened.and_then(|opened| self.check_output(key, &opened.0).map(|()| opened));
        match checked {
            Ok((destination, is_new)) => self.add_producer(Channel::new(key), destination, is_new),
            Err(refusal) => self.refuse_link(key, refusal),
        }
    }

    pub(crate) fn add_producer(
        &mut self,
        mut channel: Channel,
        destination: Destination,
        is_new: bool,
    ) {
        let key = channel.key;
        let pace = if self.controls_flow { Pace::Limited } else { Pace::Free };
        if let Destination::Queue(id) = destination {
            self.queue_mut(id).producers.push(key);
        }
        if pace != Pace::Free {
            channel.emit(&mut self.outbox, Barrier::NONE, Effect::Pace { link: key.1, pace });
        }
        self.announce(&mut channel, &destination, is_new);
        let producer =
            Producer { channel, destination, upload: Upload::None, pace, stalls: 0, free_puts: 0 };
        self.producers.insert(key, producer);
        self.monitor_link("producer.create", key);
    }

    /// Refuses a link that its connection has no room for.
    fn has_room_for(&mut self, key: LinkKey) -> bool {
        self.connections.contains_key(&key.0)
            && self.check_room_for_link(key.0).map_err(|it| self.refuse_link(key, it)).is_ok()
    }

    pub(crate) fn check_room_for_link(&self, id: ConnectionId) -> Result<(), Refusal> {
        let limit = self.manager.max_links as usize;
        if self.connections[&id].links.len() < limit {
            return Ok(());
        }
        let cause = format!("the connection has its max_links of {limit}");
        Err(Refusal::new(ReasonCode::HANDLE_NOT_AVAILABLE, "", cause))
    }

    fn open_for(
        &mut self,
        node: &Node,
        key: LinkKey,
        right: impl FnOnce(Kind) -> Right,
    ) -> Result<(Destination, bool), Refusal> {
        let plain = self.without_server(node);
        let node = plain.as_ref().unwrap_or(node);
        if let Some(kind) = self.kind_of(node) {
            let right = right(kind);
            if right != Right::Receive || !self.is_own_export_queue(key.0, node.name()) {
                self.require_for_link(key, right, (kind, node.name()))?;
            }
            self.create_if_granted(key.0, kind, node);
        }
        self.open_node(node, key)
    }

    fn check_output(&mut self, key: LinkKey, destination: &Destination) -> Result<(), Refusal> {
        match destination {
            Destination::Topic(topic) => self.check_publishable(topic),
            Destination::Queue(id) if self.queues[id].attributes.kind == QueueType::Alias => {
                let target = self.follow(*id)?;
                if let Destination::Topic(topic) = &target {
                    self.require_for_link(key, Right::Publish, (Kind::Topic, topic.as_str()))?;
                }
                self.check_output(key, &target)
            }
            Destination::Queue(id) => self.check_outward(*id),
            _ => Ok(()),
        }
    }

    pub(crate) fn open_consumer(&mut self, key: LinkKey, node: Node, mut options: ConsumerOptions) {
        if !self.has_room_for(key) {
            return;
        }
        let Input { queue: id, alias, is_new } = match self.find_input(key, &node, &options) {
            Ok(input) => input,
            Err(refusal) => return self.refuse_link(key, refusal),
        };
        if options.multicast {
            self.add_daemon_subscription(key, id);
        }
        let queue = self.queue_mut(id);
        if queue.subscription().is_some() {
            // Its selector has chosen already.
            (options.browse, options.exclusive, options.selector) = (false, false, None);
        }
        if options.browse {
            queue.browsers.push(key);
        } else {
            queue.consumers.push(key);
            if options.selector.is_some() {
                queue.choosy.add(key);
            }
            queue.opened_exclusively = options.exclusive;
        }
        let mut consumer = Consumer::new(key, id, options);
        consumer.alias = alias;
        consumer.set_prefetch(queue.attributes.prefetch);
        queue.backlog.is_indexed |= consumer.cursor.as_ref().is_some_and(|it| it.id.is_some());
        if queue.consumers == [key] {
            self.retrigger_for(id);
        }
        self.announce(&mut consumer.channel, &Destination::Queue(id), is_new);
        self.consumers.insert(key, consumer);
        self.monitor_link("consumer.create", key);
    }

    fn find_input(
        &mut self,
        key: LinkKey,
        node: &Node,
        options: &ConsumerOptions,
    ) -> Result<Input, Refusal> {
        if let Some(token_queue) = &options.controls {
            self.require_for_link(key, Right::Receive, (Kind::Queue, token_queue))?;
        }
        if matches!(node, Node::Subscription) {
            let queue = self.find_subscription(key, options)?;
            return Ok(Input { queue, alias: None, is_new: false });
        }
        let (mut destination, is_new) =
            self.open_for(node, key, |kind| right_to_get(kind, options))?;
        let mut alias = None;
        if let Destination::Queue(id) = destination
            && self.queues[&id].attributes.kind == QueueType::Alias
        {
            self.get_refusal(&self.queues[&id]).map_or(Ok(()), Err)?;
            (destination, alias) = (self.follow(id)?, Some(id));
            if let Destination::Topic(topic) = &destination {
                let right = right_to_get(Kind::Topic, options);
                self.require_for_link(key, right, (Kind::Topic, topic.as_str()))?;
            }
        }
        let queue = match destination {
            Destination::Queue(id)
                if self.queues[&id].creator().is_some_and(|it| it.0 != key.0) =>
            {
                let cause = "only the connection that made a temporary queue may read it";
                let refusal =
                    Refusal::new(ReasonCode::NOT_AUTHORIZED, &self.queues[&id].name, cause);
                Err(self.deny_outright(key.0, refusal.with_remedy("Read it on that connection.")))
            }
            Destination::Queue(id) => {
                if !options.browse && !self.is_own_export_queue(key.0, node.name()) {
                    self.check_not_multicast(id, "consumed from")?;
                }
                self.check_input(&self.queues[&id], options).inspect_err(|_| {
                    if is_new {
                        self.delete_queue(id);
                    }
                })
            }
            Destination::Topic(topic) => match self.quiescing_refusal(topic.as_str()) {
                Some(refusal) => {
                    self.delete_temporary_topic(&topic, key);
                    Err(refusal)
                }
                None => self.subscribe(key.0, topic, options),
            },
            _ => {
                let cause = "it is on another queue manager";
                Err(Refusal::new(ReasonCode::OPTION_NOT_VALID_FOR_TYPE, node.name(), cause))
            }
        }?;
        Ok(Input { queue, alias, is_new })
    }

    pub(crate) fn check_input(
        &self,
        queue: &Queue,
        options: &ConsumerOptions,
    ) -> Result<QueueId, Refusal> {
        self.check_remote_input(queue, options)?;
        if let Some(refusal) = self.get_refusal(queue).or_else(|| unfit_for_order(queue, options)) {
            return Err(refusal);
        }
        let cause = if options.browse {
            return Ok(queue.id);
        } else if queue.opened_exclusively {
            format!("connection {} has it open for exclusive input", queue.consumers[0].0.0)
        } else if let Some((other, _)) = queue.consumers.first().filter(|_| options.exclusive) {
            format!("it cannot be opened exclusively: connection {} has it open for input", other.0)
        } else if let Some((other, _)) = queue.consumers.first().filter(|_| !queue.attributes.share)
        {
            format!("it has share=false, and connection {} has it open for input", other.0)
        } else if options.exclusive && queue.held() > 0 {
            "it cannot be opened exclusively: a unit of work holds some of its messages".to_owned()
        } else {
            return Ok(queue.id);
        };
        Err(Refusal::new(ReasonCode::OBJECT_IN_USE, &queue.name, cause))
    }

    fn announce(&mut self, channel: &mut Channel, destination: &Destination, is_new: bool) {
        let (connection, link) = channel.key;
        self.connections.get_mut(&connection).expect("checked by the caller").links.insert(link);
        let opened = |name: &str, is_topic| Opened {
            name: name.to_owned(),
            is_topic,
            selector: None,
            no_local: false,
            is_new,
            prefetch: None,
            carriers: None,
        };
        let (after, to) = match destination {
            Destination::Queue(id) => {
                let queue = &self.queues[id];
                let to = match queue.subscription() {
                    None => opened(queue.name.as_str(), false),
                    Some(Subscription { topic, selector, no_local, .. }) => Opened {
                        selector: selector.clone(),
                        no_local: no_local.is_some(),
                        ..opened(topic.as_str(), true)
                    },
                };
                let carriers = self.network.multicast.carriers_of(*id);
                (
                    queue.defined_after,
                    Some(Box::new(Opened { prefetch: queue.attributes.prefetch, carriers, ..to })),
                )
            }
            Destination::Topic(topic) => {
                (Barrier::EPOCH, Some(Box::new(opened(topic.as_str(), true))))
            }
            _ => (Barrier::NONE, None),
        };
        channel.emit(&mut self.outbox, after, Effect::Opened { link, to });
    }

    pub(crate) fn refuse_link(&mut self, (connection, link): LinkKey, refusal: Refusal) {
        self.note_refusal(connection, &refusal);
        self.connections.get_mut(&connection).and_then(|it| it.pass.needs.remove(&link));
        self.outbox.emit(
            connection,
            Barrier::NONE,
            Effect::Closed { link, refusal: Some(Box::new(refusal)) },
        );
    }
}
