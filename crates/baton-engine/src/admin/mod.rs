//! Admin commands. Those that only report are in `status`.

mod access;
mod accounts;
mod applying;
mod branches;
mod bridges;
mod channels;
mod chosen;
mod definitions;
mod entries;
mod errands;
mod figures;
mod gateways;
mod grants;
mod labels;
mod lookups;
mod permissions;
mod queues;
mod rehearsal;
mod reissuing;
mod status;
mod stores;
mod topics;

use baton_model::admin::{AdminReply, AdminRequest, Peer};
use baton_model::attribute::Settings;
use baton_model::record::QueueId;
use baton_model::{ReasonCode, Refusal};
pub use chosen::Chore;
pub use entries::Entries;
pub use errands::Errand;
pub use queues::Resumption;
pub use rehearsal::Rehearsal;

use self::chosen::Fate;
use crate::bridges::Bridge;
use crate::link::LinkKey;
use crate::outbox::Barrier;
use crate::rules::Ending;
use crate::topics::SubscriptionKey;
use crate::{ConnectionId, Effect, Engine, Node};

impl Engine {
    pub(crate) fn admin(&mut self, key: LinkKey, tag: u64, request: AdminRequest) {
        if !self.producers.contains_key(&key) {
            return;
        }
        if let Err(refusal) = self.permit(key.0, &request) {
            self.note_refusal(key.0, &refusal);
            return self.reply(key, tag, Barrier::NONE, AdminReply::Refused(refusal));
        } else if let Some(empty) = self.empty_list(key.0, &request) {
            return self.reply(key, tag, Barrier::NONE, empty);
        } else if self.hand_out(key, tag, &request) {
            return;
        }
        let (writes, narrows) = (self.outbox.writes, self.may_narrow_access(&request));
        // One that finds its work done must wait for whoever did it.
        let defines = request.only_defines() || matches!(request, AdminRequest::Apply { .. });
        let change = self.change_to_audit(key.0, &request);
        let is_query = request.is_query();
        let outcome = self.begin(key, tag, request);
        // Tools ask whether something exists, and "no" is an answer.
        if let Err(refusal) = &outcome
            && !(is_query && refusal.code == ReasonCode::UNKNOWN_OBJECT_NAME)
        {
            self.note_refused_command(key.0, refusal);
        }
        if let Some((by, request)) = change {
            self.audit_change(by, request, outcome.as_ref().err());
        }
        let narrows = narrows && outcome.is_ok();
        let Some(mut reply) = outcome.unwrap_or_else(|it| Some(AdminReply::Refused(it))) else {
            return;
        };
        self.hide_unviewable(key.0, &mut reply);
        // Counts are only a glimpse, and an operator needs them most while the disk stalls. What
        // exists must not be undone by a crash.
        let after = match &reply {
            _ if self.outbox.writes != writes => {
                self.outbox.join(self.outbox.latest(), self.outbox.last_definition)
            }
            AdminReply::Status(_) | AdminReply::Connections(_) => Barrier::NONE,
            AdminReply::Figures(_) | AdminReply::Trace(_) => Barrier::NONE,
            AdminReply::Done if !defines => Barrier::NONE,
            AdminReply::Transactions(_) | AdminReply::Refused(_) => {
                self.outbox.join(self.branches.written, self.outbox.last_definition)
            }
            _ => self.outbox.last_definition,
        };
        self.reply(key, tag, after, reply);
        if narrows {
            self.enforce_access(Some(key.0));
        }
    }

    fn change_to_audit(
        &self,
        id: ConnectionId,
        request: &AdminRequest,
    ) -> Option<((ConnectionId, Peer), AdminRequest)> {
        let is_wanted = self.config.audits || self.topics.monitors.all > 0;
        let by = self.connections.get(&id).filter(|_| is_wanted && !request.is_query())?;
        Some(((id, by.peer.clone()), request.without_secrets()))
    }

    /// Gives the reply, unless that comes later.
    fn begin(
        &mut self,
        key: LinkKey,
        tag: u64,
        request: AdminRequest,
    ) -> Result<Option<AdminReply>, Refusal> {
        let extras = entries::extras_deleted_by(&request);
        let reply = match request {
            AdminRequest::QueueResume { name, action, group } => {
                let queue = self.find_queue(&name)?;
                let groups = self.halted(queue, group.as_deref())?;
                self.resumptions.push(Resumption { link: key, tag, queue, groups, action });
                self.advance_resumptions();
                Ok(None)
            }
            AdminRequest::StoreCreate { name, attributes } => {
                self.create_store((key, tag), &name, &attributes)
            }
            AdminRequest::StoreDelete { name } => self.delete_store((key, tag), &name),
            AdminRequest::MessagesDelete { queue, positions } => {
                self.begin_chore((key, tag), &queue, &positions, Fate::Delete).map(|()| None)
            }
            AdminRequest::MessagesMove { queue, positions, to } => {
                let fate = Fate::Move(self.onward(&to, Node::Either)?);
                self.begin_chore((key, tag), &queue, &positions, fate).map(|()| None)
            }
            AdminRequest::MessagesRetry { queue, positions } => {
                self.begin_chore((key, tag), &queue, &positions, Fate::Retry).map(|()| None)
            }
            request => self.execute(key.0, request).map(Some),
        }?;
        // Most objects have none.
        extras.into_iter().for_each(|(kind, name)| drop(self.delete_entry(kind, &name)));
        Ok(reply)
    }

    fn reply(&mut self, key: LinkKey, tag: u64, after: Barrier, reply: AdminReply) {
        // The command may have ended its own connection.
        if let Some(producer) = self.producers.get_mut(&key) {
            let effect = Effect::AdminReply { link: key.1, tag, reply: Box::new(reply) };
            producer.channel.emit(&mut self.outbox, after, effect);
        }
    }

    fn show_queue(&self, id: QueueId) -> AdminReply {
        AdminReply::Queue(Box::new(self.queue_status(id)))
    }

    fn execute(
        &mut self,
        from: ConnectionId,
        request: AdminRequest,
    ) -> Result<AdminReply, Refusal> {
        Ok(match request {
            AdminRequest::Status => AdminReply::Status(self.status()),
            AdminRequest::Figures { latency } => {
                AdminReply::Figures(Box::new(self.figures_for(from, latency)))
            }
            AdminRequest::Trace { message_id } => {
                AdminReply::Trace(self.watch.paths.of(&message_id))
            }
            AdminRequest::Stop { immediate, timeout_ms } => {
                self.stop(immediate, timeout_ms, self.now);
                self.connections.get_mut(&from).expect("a link has a connection").awaits_stop =
                    true;
                AdminReply::Done
            }
            AdminRequest::ManagerShow => AdminReply::Manager(self.manager.settings()),
            AdminRequest::ManagerAlter { attributes } => {
                AdminReply::Manager(self.alter_manager(&attributes)?)
            }
            AdminRequest::QueueCreate { name, attributes } => {
                let id = self.define_queue(&name, &attributes)?;
                self.show_queue(id)
            }
            AdminRequest::QueueAlter { name, attributes } => {
                let id = self.alter_queue(&name, &attributes)?;
                self.show_queue(id)
            }
            AdminRequest::QueueDelete { name, purge, force } => {
                self.undefine_queue(&name, purge, force)?;
                AdminReply::Done
            }
            AdminRequest::QueuePurge { name } => {
                let purged = self.purge_queue(self.find_queue(&name)?);
                if purged > 0 {
                    self.note_purged(&name);
                }
                AdminReply::Purged(purged)
            }
            AdminRequest::QueueList { pattern } => {
                AdminReply::Queues(self.list_queues(pattern.as_deref().unwrap_or("*")))
            }
            AdminRequest::QueueShow { name } => self.show_queue(self.find_queue(&name)?),
            AdminRequest::TopicCreate { name, attributes } => {
                AdminReply::Topic(self.define_topic(&name, &attributes)?)
            }
            AdminRequest::TopicAlter { name, attributes } => {
                AdminReply::Topic(self.alter_topic(&name, &attributes)?)
            }
            AdminRequest::TopicShow { name } => AdminReply::Topic(self.show_topic(&name)?),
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
            AdminRequest::BridgeCreate { source, target, selector } => {
                self.define_bridge(Bridge::new(&source, &target, selector.as_deref())?)?;
                AdminReply::Done
            }
            AdminRequest::BridgeDelete { source, target } => {
                self.delete_bridge(&Bridge::new(&source, &target, None)?)?;
                AdminReply::Done
            }
            AdminRequest::BridgeList => AdminReply::Bridges(self.list_bridges()),
            AdminRequest::StoreAlter { name, attributes } => {
                AdminReply::Store(Box::new(self.alter_store(&name, &attributes)?))
            }
            AdminRequest::StoreShow { name } => {
                AdminReply::Store(Box::new(self.show_store(&name)?))
            }
            AdminRequest::StoreList => AdminReply::Stores(self.list_stores()),
            AdminRequest::ConnectionList => AdminReply::Connections(self.list_connections()),
            AdminRequest::ConnectionStop { id } => {
                self.stop_connection(ConnectionId(id))?;
                AdminReply::Done
            }
            AdminRequest::TransactionList => AdminReply::Transactions(self.list_branches()),
            AdminRequest::TransactionCommit { xid } => {
                self.settle_by_hand(&xid, true).map(|()| AdminReply::Done)?
            }
            AdminRequest::TransactionRollback { xid } => {
                self.settle_by_hand(&xid, false).map(|()| AdminReply::Done)?
            }
            AdminRequest::TransactionForget { xid } => {
                self.forget_branch(&xid).map(|()| AdminReply::Done)?
            }
            AdminRequest::TokenStatus { queue } => {
                AdminReply::Token(self.token_status(self.find_queue(&queue)?))
            }
            AdminRequest::SubscriptionCreate {
                name,
                client_id,
                topic,
                selector,
                no_local,
                shared,
            } => {
                let key = SubscriptionKey { client_id, name, durable: true };
                self.define_durable(key, (&topic, selector.as_deref()), no_local, shared)?;
                AdminReply::Done
            }
            AdminRequest::EntryPut { entry } => self.put_entry(entry).map(|()| AdminReply::Done)?,
            AdminRequest::EntryShow { kind, name } => {
                AdminReply::Entry(self.show_entry(from, kind, &name)?)
            }
            AdminRequest::EntryDelete { kind, name } => {
                self.delete_entry(kind, &name).map(|()| AdminReply::Done)?
            }
            AdminRequest::EntryList { kind } => AdminReply::Entries(self.entries_of(kind)),
            AdminRequest::EntryStates { kind } => AdminReply::States(self.entries.states_of(kind)),
            AdminRequest::Definitions => AdminReply::Definitions(self.all_definitions()),
            AdminRequest::Apply { commands } => {
                self.apply_all(from, commands).map(|()| AdminReply::Done)?
            }
            request => self.execute_on_access(from, request)?,
        })
    }

    fn alter_manager(&mut self, changes: &Settings) -> Result<Settings, Refusal> {
        self.set_manager(self.manager.with(changes)?);
        self.write_manager();
        self.provide_event_queues();
        self.review_all_lingering(false);
        Ok(self.manager.settings())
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
