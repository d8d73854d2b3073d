//! Admin commands that change something. Those that only report are in `reports`.

mod reports;
mod topics;

use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::attribute::Settings;
use baton_model::record::QueueId;
use baton_model::wire::DEAD_LETTER_QUEUE;
use baton_model::{QueueAttributes, QueueName, ReasonCode, Refusal};

use crate::link::LinkKey;
use crate::rules::Ending;
use crate::topics::SubscriptionKey;
use crate::{ConnectionId, Effect, Engine};

impl Engine {
    pub(crate) fn admin(&mut self, key: LinkKey, tag: u64, request: AdminRequest) {
        if !self.producers.contains_key(&key) {
            return;
        }
        let writes = self.outbox.writes;
        let reply = Box::new(self.execute(key.0, request).unwrap_or_else(AdminReply::Refused));
        // Counts are only a glimpse, and an operator needs them most while the disk stalls. What
        // exists must not be undone by a crash.
        let after = match &*reply {
            _ if self.outbox.writes != writes => self.outbox.latest(),
            AdminReply::Status(_) | AdminReply::Connections(_) | AdminReply::Done => 0,
            _ => self.outbox.last_definition,
        };
        // The command may have ended its own connection.
        if let Some(producer) = self.producers.get_mut(&key) {
            producer.channel.emit(
                &mut self.outbox,
                after,
                Effect::AdminReply { link: key.1, tag, reply },
            );
        }
    }

    fn execute(
        &mut self,
        from: ConnectionId,
        request: AdminRequest,
    ) -> Result<AdminReply, Refusal> {
        let show = |engine: &Self, id| AdminReply::Queue(Box::new(engine.queue_status(id)));
        Ok(match request {
            AdminRequest::Status => AdminReply::Status(self.status()),
            AdminRequest::Stop { immediate, timeout_ms } => {
                self.stop(immediate, timeout_ms, self.now);
                self.connections.get_mut(&from).expect("a link has a connection").awaits_stop =
                    true;
                AdminReply::Done
            }
            AdminRequest::QueueCreate { name, attributes } => {
                let id = self.define(&name, &attributes)?;
                show(self, id)
            }
            AdminRequest::QueueAlter { name, attributes } => {
                let id = self.alter(&name, &attributes)?;
                show(self, id)
            }
            AdminRequest::QueueDelete { name, purge, force } => {
                self.delete_queue(self.check_deletable(&name, purge, force)?);
                AdminReply::Done
            }
            AdminRequest::QueuePurge { name } => {
                AdminReply::Purged(self.purge_queue(self.find_queue(&name)?))
            }
            AdminRequest::QueueList { pattern } => {
                AdminReply::Queues(self.list_queues(pattern.as_deref().unwrap_or("*")))
            }
            AdminRequest::QueueShow { name } => show(self, self.find_queue(&name)?),
            AdminRequest::TopicCreate { name } => {
                self.define_topic(&name).map(|()| AdminReply::Done)?
            }
            AdminRequest::TopicDelete { name } => {
                self.delete_topic(&name).map(|()| AdminReply::Done)?
            }
            AdminRequest::TopicList => AdminReply::Topics(self.list_topics()),
            AdminRequest::SubscriptionList => AdminReply::Subscriptions(self.list_subscriptions()),
            AdminRequest::SubscriptionDelete { name, client_id } => {
                self.delete_queue(self.find_unused_durable(&SubscriptionKey {
                    client_id,
                    name,
                    durable: true,
                })?);
                AdminReply::Done
            }
            AdminRequest::ConnectionList => AdminReply::Connections(self.list_connections()),
            AdminRequest::ConnectionStop { id } => {
                self.stop_connection(ConnectionId(id))?;
                AdminReply::Done
            }
            AdminRequest::TokenStatus { queue } => {
                AdminReply::Token(self.token_status(self.find_queue(&queue)?))
            }
            _ => return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, "", "unknown command")),
        })
    }

    fn define(&mut self, name: &str, settings: &Settings) -> Result<QueueId, Refusal> {
        let name = QueueName::new(name)?;
        let attributes = QueueAttributes::default().with(name.as_str(), settings)?;
        if self.names.contains_key(&name) {
            return Err(Refusal::new(ReasonCode::OBJECT_ALREADY_EXISTS, name, "the queue exists"));
        }
        self.check_room_to_define(&name)?;
        Ok(self.create_queue(name, attributes))
    }

    fn alter(&mut self, name: &str, settings: &Settings) -> Result<QueueId, Refusal> {
        let id = self.check_addressable(self.find_queue(name)?)?;
        let queue = self.queue_mut(id);
        let attributes = queue.attributes.with(name, settings)?;
        if attributes.token && name == DEAD_LETTER_QUEUE {
            let cause = "the dead-letter queue cannot be a token queue";
            return Err(Refusal::new(ReasonCode::OPTIONS_ERROR, name, cause)
                .with_remedy("Use another queue."));
        }
        queue.attributes = attributes;
        self.write_definition(id);
        self.touch(id);
        Ok(id)
    }

    fn check_deletable(&self, name: &str, purge: bool, force: bool) -> Result<QueueId, Refusal> {
        let queue = &self.queues[&self.check_addressable(self.find_queue(name)?)?];
        let in_use = |cause: String| {
            Refusal::new(ReasonCode::OBJECT_IN_USE, name, cause).with_remedy(
                "Find its users with `baton connection list`, or delete it anyway with --force.",
            )
        };
        let (handles, depth) = (queue.links().count(), queue.backlog.depth);
        if name == DEAD_LETTER_QUEUE {
            Err(Refusal::new(ReasonCode::OBJECT_IN_USE, name, "the queue manager needs it")
                .with_remedy("To empty it, use `baton queue purge`."))
        } else if handles > 0 && !force {
            Err(in_use(format!("it has {handles} open handles")))
        } else if queue.backlog.held + queue.uncommitted_puts > 0 && !force {
            Err(in_use("a unit of work is using it".to_owned()))
        } else if depth > 0 && !purge {
            Err(Refusal::new(ReasonCode::Q_NOT_EMPTY, name, format!("its depth is {depth}")))
        } else {
            Ok(queue.id)
        }
    }

    fn stop_connection(&mut self, id: ConnectionId) -> Result<(), Refusal> {
        if !self.connections.contains_key(&id) {
            return Err(Refusal::new(ReasonCode::HCONN_ERROR, id.0, "no such connection"));
        }
        let cause = "an administrator stopped this connection";
        let refusal = Refusal::new(ReasonCode::CONNECTION_QUIESCING, "", cause);
        self.end_connection(id, Ending::ClientFailed, Some(Box::new(refusal)));
        Ok(())
    }
}
