//! Opening links.

use baton_model::attribute::QueueType;
use baton_model::record::QueueId;
use baton_model::{ReasonCode, Refusal};

use super::ordering::unfit_for_order;
use crate::link::{Channel, Consumer, Destination, LinkKey, Producer, Upload};
use crate::outbox::Barrier;
use crate::queue::Queue;
use crate::topics::Subscription;
use crate::{ConsumerOptions, Effect, Engine, Node, Opened, Pace, Target};

/// What a consumer will read.
struct Input {
    queue: QueueId,
    alias: Option<QueueId>,
    is_new: bool,
}

impl Engine {
    pub(crate) fn open_producer(&mut self, key: LinkKey, target: Target) {
        if !self.connections.contains_key(&key.0) {
            return;
        }
        let opened = match &target {
            Target::Admin => Ok((Destination::Admin, false)),
            Target::Coordinator => Ok((Destination::Coordinator, false)),
            Target::Relay => self.check_may_work(key.0, "").map(|()| (Destination::Relay, false)),
            Target::Node(node) => {
                self.check_may_work(key.0, "").and_then(|()| self.open_node(node, key))
            }
        };
        let checked = opened.and_then(|opened| self.check_output(&opened.0).map(|()| opened));
        let (destination, is_new) = match checked {
            Ok(checked) => checked,
            Err(refusal) => return self.refuse_link(key, refusal),
        };
        let pace = if self.controls_flow { Pace::Limited } else { Pace::Free };
        if let Destination::Queue(id) = destination {
            self.queue_mut(id).producers.push(key);
        }
        let mut channel = Channel::new(key);
        if pace != Pace::Free {
            channel.emit(&mut self.outbox, Barrier::NONE, Effect::Pace { link: key.1, pace });
        }
        self.announce(&mut channel, &destination, is_new);
        let producer =
            Producer { channel, destination, upload: Upload::None, pace, stalls: 0, free_puts: 0 };
        self.producers.insert(key, producer);
    }

    fn check_output(&mut self, destination: &Destination) -> Result<(), Refusal> {
        match destination {
            Destination::Topic(topic) => self.check_publishable(topic),
            Destination::Queue(id) if self.queues[id].attributes.kind == QueueType::Alias => {
                self.follow(*id).and_then(|target| self.check_output(&target))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn open_consumer(&mut self, key: LinkKey, node: Node, mut options: ConsumerOptions) {
        if !self.connections.contains_key(&key.0) {
            return;
        }
        let Input { queue: id, alias, is_new } = match self.find_input(key, &node, &options) {
            Ok(input) => input,
            Err(refusal) => return self.refuse_link(key, refusal),
        };
        let queue = self.queue_mut(id);
        if queue.subscription().is_some() {
            // Its selector has chosen already.
            (options.browse, options.exclusive, options.selector) = (false, false, None);
        }
        if options.browse {
            queue.browsers.push(key);
        } else {
            queue.consumers.push(key);
            queue.choosy.extend(options.selector.as_ref().map(|_| key));
            queue.opened_exclusively = options.exclusive;
        }
        let mut consumer = Consumer::new(key, id, options);
        consumer.alias = alias;
        consumer.set_prefetch(queue.attributes.prefetch);
        queue.backlog.is_indexed |= consumer.cursor.as_ref().is_some_and(|it| it.id.is_some());
        self.announce(&mut consumer.channel, &Destination::Queue(id), is_new);
        self.consumers.insert(key, consumer);
    }

    fn find_input(
        &mut self,
        key: LinkKey,
        node: &Node,
        options: &ConsumerOptions,
    ) -> Result<Input, Refusal> {
        if matches!(node, Node::Subscription) {
            let queue = self.find_subscription(key.0, options)?;
            return Ok(Input { queue, alias: None, is_new: false });
        }
        let (mut destination, is_new) = self.open_node(node, key)?;
        let mut alias = None;
        if let Destination::Queue(id) = destination
            && self.queues[&id].attributes.kind == QueueType::Alias
        {
            self.get_refusal(&self.queues[&id]).map_or(Ok(()), Err)?;
            (destination, alias) = (self.follow(id)?, Some(id));
        }
        let queue = match destination {
            Destination::Queue(id) => {
                self.check_input(&self.queues[&id], key, options).inspect_err(|_| {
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
            _ => unreachable!("a node is a queue or a topic"),
        }?;
        Ok(Input { queue, alias, is_new })
    }

    fn check_input(
        &self,
        queue: &Queue,
        key: LinkKey,
        options: &ConsumerOptions,
    ) -> Result<QueueId, Refusal> {
        if let Some(refusal) = self.get_refusal(queue).or_else(|| unfit_for_order(queue, options)) {
            return Err(refusal);
        }
        let cause = if queue.creator().is_some_and(|creator| creator.0 != key.0) {
            let cause = "only the connection that made a temporary queue may read it";
            return Err(Refusal::new(ReasonCode::NOT_AUTHORIZED, &queue.name, cause)
                .with_remedy("Read it on that connection."));
        } else if options.browse {
            return Ok(queue.id);
        } else if queue.opened_exclusively {
            format!("connection {} has it open for exclusive input", queue.consumers[0].0.0)
        } else if let Some((other, _)) = queue.consumers.first().filter(|_| options.exclusive) {
            format!("it cannot be opened exclusively: connection {} has it open for input", other.0)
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
                (
                    queue.defined_after,
                    Some(Box::new(Opened { prefetch: queue.attributes.prefetch, ..to })),
                )
            }
            Destination::Topic(topic) => {
                (Barrier::EPOCH, Some(Box::new(opened(topic.as_str(), true))))
            }
            _ => (Barrier::NONE, None),
        };
        channel.emit(&mut self.outbox, after, Effect::Opened { link, to });
    }

    fn refuse_link(&mut self, (connection, link): LinkKey, refusal: Refusal) {
        self.outbox.emit(
            connection,
            Barrier::NONE,
            Effect::Closed { link, refusal: Some(Box::new(refusal)) },
        );
    }
}
