//! Which queues a message goes to, and whether they will take it.

use baton_model::limits::{CHUNK_BYTES, MAX_MESSAGE_LENGTH};
use baton_model::record::QueueId;
use baton_model::{MessageInfo, ReasonCode, Refusal, TopicName};
use smallvec::smallvec;

use crate::connection::{Route, Routes};
use crate::link::Destination;
use crate::selection::Candidate;
use crate::topics::Local;
use crate::{ConnectionId, Engine, Put, StoreId};

impl Engine {
    /// Routes a message by its first chunk, which has all that a selector can ask.
    pub(crate) fn route(
        &mut self,
        from: ConnectionId,
        destination: &Destination,
        put: &Put,
        info: &MessageInfo,
    ) -> Result<Routes, Refusal> {
        let named;
        let target = match (destination, &put.to) {
            (Destination::Relay, Some(node)) => {
                named = self.resolve(node, (from, put.link))?;
                &named
            }
            (Destination::Admin, Some(node)) => {
                return Ok(smallvec![self.route_to(self.find_queue(node.name())?, put, false)]);
            }
            (destination, _) => destination,
        };
        match target {
            Destination::Queue(id) => {
                self.check_may_work(from, self.queues[id].name.as_str())?;
                Ok(smallvec![self.route_to(*id, put, false)])
            }
            Destination::Topic(topic) => {
                self.check_may_work(from, topic.as_str())?;
                self.check_publishable(topic)?;
                let message = Candidate { priority: put.priority, info, head: &put.bytes };
                let wanting = self
                    .topics
                    .subscribers
                    .matching(topic)
                    .filter(|id| self.wants(**id, from, &message));
                Ok(wanting.map(|id| self.route_to(*id, put, true)).collect())
            }
            _ => {
                let cause = "neither the link nor the message names a destination";
                Err(Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, "", cause)
                    .with_remedy("Set the message's `to`, or the link's target."))
            }
        }
    }

    pub(crate) fn check_publishable(&self, topic: &TopicName) -> Result<(), Refusal> {
        if topic.has_wildcard() {
            return Err(Refusal::new(ReasonCode::OBJECT_NAME_ERROR, topic, "it has a wildcard")
                .with_remedy("Publish to one topic; wildcards are for subscribing."));
        }
        self.check_topic(topic)
    }

    fn wants(&self, subscription: QueueId, from: ConnectionId, message: &Candidate<'_>) -> bool {
        let subscription = self.queues[&subscription].subscription().expect("it is a subscription");
        let is_local = match &subscription.no_local {
            None => false,
            Some(Local::Connection(id)) => *id == from,
            Some(Local::ClientId(id)) => *id == self.connections[&from].peer.client_id,
        };
        !is_local && message.passes(subscription.selector.as_ref(), self.config.read_field)
    }

    fn route_to(&self, queue: QueueId, put: &Put, is_subscription: bool) -> Route {
        let persistent = put.durable && self.queues[&queue].is_stored();
        Route {
            queue,
            store: if persistent { StoreId::Journal } else { StoreId::Scratch },
            is_subscription,
        }
    }

    /// Decides whether a message, or its next chunk, may go on. `size` counts its bytes so far.
    pub(crate) fn admit(
        &self,
        from: ConnectionId,
        routes: &Routes,
        put: &Put,
        size: u64,
        is_admin_reply: bool,
    ) -> Result<(), Refusal> {
        let unit = put.unit.map(|unit| self.unit_with_room(from, unit)).transpose()?;
        if put.length > MAX_MESSAGE_LENGTH || size > MAX_MESSAGE_LENGTH + 2 * CHUNK_BYTES as u64 {
            let cause = format!("the message is longer than {MAX_MESSAGE_LENGTH} bytes");
            let queue = routes.first().and_then(|route| self.queues.get(&route.queue));
            return Err(Refusal::new(
                ReasonCode::MSG_TOO_BIG_FOR_Q_MGR,
                queue.map_or("", |q| q.label()),
                cause,
            ));
        }
        let chunked = put.more || size > put.bytes.len() as u64;
        for route in routes {
            let queue = match self.queues.get(&route.queue) {
                Some(queue) => queue,
                None if route.is_subscription => continue,
                None => {
                    return Err(Refusal::new(ReasonCode::Q_DELETED, "", "the queue was deleted"));
                }
            };
            // A unit that gets a message may put one back, as a token's holder does.
            let leaving = || unit.map_or(0, |unit| unit.consumes_from(route.queue));
            let no_room = match route.store {
                // Without its token going back, a worker could not drain the queue that filled the disk.
                StoreId::Journal => {
                    self.full[route.store as usize]
                        && !(queue.attributes.token && !chunked && leaving() > 0)
                }
                StoreId::Scratch => {
                    let in_memory = self.pages.bytes + self.inline_bytes + put.bytes.len();
                    !self.may_spill()
                        && (chunked || (in_memory > self.config.cache_bytes && !is_admin_reply))
                }
            };
            let (max_length, max_depth) = (queue.attributes.max_length, queue.attributes.max_depth);
            let (code, cause) = if !queue.attributes.put {
                (ReasonCode::PUT_INHIBITED, "puts are disabled".to_owned())
            } else if put.length > max_length {
                let cause =
                    format!("the body has {} bytes, and max_length is {max_length}", put.length);
                (ReasonCode::MSG_TOO_BIG_FOR_Q, cause)
            } else if queue.is_full(0) && queue.is_full(leaving()) {
                (ReasonCode::Q_FULL, format!("it is at its max_depth of {max_depth}"))
            } else if no_room {
                (ReasonCode::Q_SPACE_NOT_AVAILABLE, "the disk is full".to_owned())
            } else {
                continue;
            };
            return Err(Refusal::new(code, queue.label(), cause));
        }
        Ok(())
    }
}
