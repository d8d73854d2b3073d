//! Admin commands, and the types of their answers.

use std::time::Duration;

pub use baton_model::QueueAttributes;
pub use baton_model::access::{
    Channel, ChannelStatus, Decision, Grant, GroupMembers, Object, Principal, Right, Rights, Rule,
    RuleAction, UserStatus,
};
pub use baton_model::admin::*;
pub use baton_model::attribute::{
    DefinitionType, OnPoison, Order, OverflowPolicy, Settings, Trace, Usage,
};
pub use baton_model::gateway::{
    Family, GatewayState, GatewayStatus, GatewayType, Reach, RemoteInterest, Resolution,
};
pub use baton_model::replica::*;
use baton_model::wire::ADMIN_ADDRESS;

use crate::get::Get;
use crate::{Client, Consumer, ConsumerOptions, Error, ErrorKind, Message, Producer, ReasonCode};
use crate::{Result, Value, Wait, consumer};

/// For a queue or topic that is to have every attribute's default.
pub const NO_ATTRIBUTES: [(&str, &str); 0] = [];

/// How a queue manager treats units of work in flight when it stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopMode {
    /// They may finish, within the queue manager's `stop_timeout`.
    Quiesce,
    /// They may finish within this time.
    QuiesceWithin(Duration),
    /// They are backed out.
    Immediate,
}

/// How to delete a queue. By default, one that holds messages or is open is not deleted.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct DeleteOptions {
    purge: bool,
    force: bool,
}

impl DeleteOptions {
    /// Deletes only an empty queue that no one has open.
    pub fn new() -> Self {
        Self::default()
    }

    /// Discards its messages.
    pub fn purge(self, purge: bool) -> Self {
        Self { purge, ..self }
    }

    /// Closes its open handles.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }
}

/// The admin commands of a [`Client`]. A command whose answer is lost fails with 2549.
#[derive(Clone, Debug)]
pub struct Admin {
    client: Client,
}

/// Sends a request, and gives the contents of the one kind of reply that answers it.
macro_rules! ask {
    ($admin:expr, $request:expr, $reply:pat => $contents:expr) => {
        match $admin.request(&$request).await? {
            $reply => Ok($contents),
            _ => Err(unreadable("it answers another command")),
        }
    };
}

// They come after the macro so that they can use it.
mod access;
mod gateways;
mod watching;

pub use gateways::Ping;

impl Admin {
    pub(crate) fn new(client: Client) -> Self {
        Self { client }
    }

    /// Sends any command. [`AdminReply::Refused`] is returned as an error.
    pub async fn request(&self, request: &AdminRequest) -> Result<AdminReply> {
        let mut line = self.client.0.admin.lock().await;
        match line.get_or_insert_with(|| Line::attach(&self.client)).call(request).await? {
            AdminReply::Refused(refusal) => Err(refusal.into()),
            reply => Ok(reply),
        }
    }

    /// The queue manager's state and totals.
    pub async fn status(&self) -> Result<Status> {
        ask!(self, AdminRequest::Status, AdminReply::Status(status) => status)
    }

    /// Asks the queue manager to stop, and returns once it has begun to.
    pub async fn stop(&self, mode: StopMode) -> Result<()> {
        let timeout_ms = match mode {
            StopMode::QuiesceWithin(time) => Some(time.as_millis().try_into().unwrap_or(u64::MAX)),
            _ => None,
        };
        let request = AdminRequest::Stop { immediate: mode == StopMode::Immediate, timeout_ms };
        ask!(self, request, AdminReply::Done => ())
    }

    /// Stops the queue manager and waits until it has closed the connection. That ends the client.
    pub async fn stop_and_wait(&self, mode: StopMode) -> Result<()> {
        let owner = self.client.owner();
        self.client.connected().await?;
        owner.lock().reconnects = false;
        // A node that loses its majority meanwhile stops without a reply.
        if let Err(error) = self.stop(mode).await
            && error.reason_code() != ReasonCode::Q_MGR_STOPPING
        {
            owner.lock().reconnects = owner.settings.reconnect.enabled;
            return Err(error);
        }
        owner.until(|state| state.has_ended().then_some(Ok(()))).await
    }

    /// The queue manager's own attributes.
    pub async fn manager_show(&self) -> Result<Settings> {
        ask!(self, AdminRequest::ManagerShow, AdminReply::Manager(all) => all)
    }

    /// Changes some of them, such as `[("outcome_retention", "2h")]`, and gives them all.
    pub async fn manager_alter(
        &self,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Settings> {
        let request = AdminRequest::ManagerAlter { attributes: settings(attributes) };
        ask!(self, request, AdminReply::Manager(all) => all)
    }

    /// Creates a queue, with attributes such as `[("max_depth", "5000")]` or [`NO_ATTRIBUTES`].
    pub async fn queue_create(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<QueueStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        let request = AdminRequest::QueueCreate { name, attributes };
        ask!(self, request, AdminReply::Queue(queue) => *queue)
    }

    /// Changes some of a queue's attributes.
    pub async fn queue_alter(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<QueueStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        let request = AdminRequest::QueueAlter { name, attributes };
        ask!(self, request, AdminReply::Queue(queue) => *queue)
    }

    /// Deletes a queue, after [`Client::close_queue`].
    pub async fn queue_delete(&self, name: &str, options: DeleteOptions) -> Result<()> {
        self.client.close_queue(name).await?;
        let DeleteOptions { purge, force } = options;
        let request = AdminRequest::QueueDelete { name: name.to_owned(), purge, force };
        ask!(self, request, AdminReply::Done => ())
    }

    /// Removes every message that no consumer holds, and tells how many.
    pub async fn queue_purge(&self, name: &str) -> Result<u64> {
        let request = AdminRequest::QueuePurge { name: name.to_owned() };
        ask!(self, request, AdminReply::Purged(count) => count)
    }

    /// The queues in name order: all, or those matching a name or a prefix followed by `*`.
    pub async fn queue_list(&self, pattern: Option<&str>) -> Result<Vec<QueueStatus>> {
        let request = AdminRequest::QueueList { pattern: pattern.map(str::to_owned) };
        ask!(self, request, AdminReply::Queues(queues) => queues)
    }

    /// One queue's counts and attributes.
    pub async fn queue_show(&self, name: &str) -> Result<QueueStatus> {
        let request = AdminRequest::QueueShow { name: name.to_owned() };
        ask!(self, request, AdminReply::Queue(queue) => *queue)
    }

    /// Goes on after a poison message has halted an ordered queue: in one group, or in all.
    pub async fn queue_resume(
        &self,
        name: &str,
        action: ResumeAction,
        group: Option<&str>,
    ) -> Result<QueueStatus> {
        let (name, group) = (name.to_owned(), group.map(str::to_owned));
        let request = AdminRequest::QueueResume { name, action, group };
        ask!(self, request, AdminReply::Queue(queue) => *queue)
    }

    /// Allows a topic, or with a wildcard all that it matches.
    pub async fn topic_create(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<TopicStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        let request = AdminRequest::TopicCreate { name, attributes };
        ask!(self, request, AdminReply::Topic(topic) => topic)
    }

    /// Changes some of a topic's attributes.
    pub async fn topic_alter(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<TopicStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        let request = AdminRequest::TopicAlter { name, attributes };
        ask!(self, request, AdminReply::Topic(topic) => topic)
    }

    /// One topic's attributes.
    pub async fn topic_show(&self, name: &str) -> Result<TopicStatus> {
        let request = AdminRequest::TopicShow { name: name.to_owned() };
        ask!(self, request, AdminReply::Topic(topic) => topic)
    }

    /// Deletes a topic. Refused with 2042 while it has subscriptions.
    pub async fn topic_delete(&self, name: &str) -> Result<()> {
        ask!(self, AdminRequest::TopicDelete { name: name.to_owned() }, AdminReply::Done => ())
    }

    /// The topics that were created or are subscribed to, in name order.
    pub async fn topic_list(&self) -> Result<Vec<TopicStatus>> {
        ask!(self, AdminRequest::TopicList, AdminReply::Topics(topics) => topics)
    }

    /// Every subscription, with its depth.
    pub async fn subscription_list(&self) -> Result<Vec<SubscriptionStatus>> {
        ask!(self, AdminRequest::SubscriptionList, AdminReply::Subscriptions(all) => all)
    }

    /// Deletes any client's durable subscription, with its messages. One that is shared may have
    /// no client id.
    pub async fn subscription_delete(&self, name: &str, client_id: Option<&str>) -> Result<()> {
        let (name, client_id) = (name.to_owned(), client_id.map(str::to_owned));
        ask!(self, AdminRequest::SubscriptionDelete { name, client_id }, AdminReply::Done => ())
    }

    /// Has what is put on `source`, and matches any selector, copied to `target` in the same unit
    /// of work. Each is `queue:NAME` or `topic:NAME`, and the source may have wildcards.
    pub async fn bridge_create(
        &self,
        source: &str,
        target: &str,
        selector: Option<&str>,
    ) -> Result<()> {
        let (source, target) = (source.to_owned(), target.to_owned());
        let selector = selector.map(str::to_owned);
        ask!(self, AdminRequest::BridgeCreate { source, target, selector }, AdminReply::Done => ())
    }

    /// Deletes a bridge.
    pub async fn bridge_delete(&self, source: &str, target: &str) -> Result<()> {
        let (source, target) = (source.to_owned(), target.to_owned());
        ask!(self, AdminRequest::BridgeDelete { source, target }, AdminReply::Done => ())
    }

    /// Every bridge, by source and then target.
    pub async fn bridge_list(&self) -> Result<Vec<BridgeStatus>> {
        ask!(self, AdminRequest::BridgeList, AdminReply::Bridges(all) => all)
    }

    /// Every connection, with its units of work.
    pub async fn connection_list(&self) -> Result<Vec<ConnectionStatus>> {
        ask!(self, AdminRequest::ConnectionList, AdminReply::Connections(all) => all)
    }

    /// Makes a store, with attributes such as `[("mode", "async")]` or [`NO_ATTRIBUTES`].
    pub async fn store_create(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<StoreStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        ask!(self, AdminRequest::StoreCreate { name, attributes }, AdminReply::Store(it) => *it)
    }

    /// Changes some of a store's attributes.
    pub async fn store_alter(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<StoreStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        ask!(self, AdminRequest::StoreAlter { name, attributes }, AdminReply::Store(it) => *it)
    }

    /// A store's attributes, and how much it holds.
    pub async fn store_show(&self, name: &str) -> Result<StoreStatus> {
        ask!(self, AdminRequest::StoreShow { name: name.to_owned() }, AdminReply::Store(it) => *it)
    }

    /// Removes a store that nothing uses.
    pub async fn store_delete(&self, name: &str) -> Result<()> {
        ask!(self, AdminRequest::StoreDelete { name: name.to_owned() }, AdminReply::Done => ())
    }

    /// Every store, in name order.
    pub async fn store_list(&self) -> Result<Vec<StoreStatus>> {
        ask!(self, AdminRequest::StoreList, AdminReply::Stores(stores) => stores)
    }

    /// Ends a connection and backs out its work.
    pub async fn connection_stop(&self, id: u64) -> Result<()> {
        ask!(self, AdminRequest::ConnectionStop { id }, AdminReply::Done => ())
    }

    /// Every branch of a global transaction, oldest first.
    pub async fn transaction_list(&self) -> Result<Vec<BranchStatus>> {
        ask!(self, AdminRequest::TransactionList, AdminReply::Transactions(all) => all)
    }

    /// Commits a prepared branch by hand. Its transaction manager is told so.
    pub async fn transaction_commit(&self, xid: &Xid) -> Result<()> {
        ask!(self, AdminRequest::TransactionCommit { xid: xid.clone() }, AdminReply::Done => ())
    }

    /// Rolls a branch back by hand. Its transaction manager is told so.
    pub async fn transaction_rollback(&self, xid: &Xid) -> Result<()> {
        ask!(self, AdminRequest::TransactionRollback { xid: xid.clone() }, AdminReply::Done => ())
    }

    /// Drops what is remembered of a branch that was settled by hand.
    pub async fn transaction_forget(&self, xid: &Xid) -> Result<()> {
        ask!(self, AdminRequest::TransactionForget { xid: xid.clone() }, AdminReply::Done => ())
    }

    /// Who holds a token queue's tokens, and who waits for them.
    pub async fn token_status(&self, queue: &str) -> Result<TokenStatus> {
        let request = AdminRequest::TokenStatus { queue: queue.to_owned() };
        ask!(self, request, AdminReply::Token(status) => status)
    }

    /// The members of a replicated group, as the connected node sees them.
    pub async fn replica_status(&self) -> Result<GroupStatus> {
        ask!(self, AdminRequest::ReplicaStatus, AdminReply::Group(group) => group)
    }

    /// Adds a running node by its replication address, or changes a member's address or duty.
    pub async fn replica_add(
        &self,
        node: NodeNumber,
        address: &str,
        duty: Duty,
    ) -> Result<GroupStatus> {
        let request = AdminRequest::ReplicaAdd { node, address: address.to_owned(), duty };
        ask!(self, request, AdminReply::Group(group) => group)
    }

    /// Takes a node out of the group.
    pub async fn replica_remove(&self, node: NodeNumber) -> Result<GroupStatus> {
        ask!(self, AdminRequest::ReplicaRemove { node }, AdminReply::Group(group) => group)
    }

    /// Asks the active node to hand over to the first of `to`, or else to the best standby, and
    /// returns once it has begun to. Units of work get `timeout`, or else its `stop_timeout`.
    pub async fn replica_transfer(
        &self,
        to: &[NodeNumber],
        timeout: Option<Duration>,
    ) -> Result<()> {
        let timeout_ms = timeout.map(|time| time.as_millis().try_into().unwrap_or(u64::MAX));
        let request = AdminRequest::ReplicaTransfer { to: to.to_vec(), timeout_ms };
        ask!(self, request, AdminReply::Done => ())
    }

    /// Raises the group's format version to the newest that every member can write.
    pub async fn replica_finalize(&self) -> Result<GroupStatus> {
        ask!(self, AdminRequest::ReplicaFinalize, AdminReply::Group(group) => group)
    }

    /// Makes the connected node active by itself, and tells what it may lack. Connect with
    /// [`any_role`](crate::ClientBuilder::any_role).
    pub async fn replica_promote(&self, force: bool) -> Result<Promotion> {
        ask!(self, AdminRequest::ReplicaPromote { force }, AdminReply::Promoted(it) => it)
    }

    /// Has the connected node, which a promotion superseded, save what it alone has and
    /// resynchronise. Gives the backup's path on that node's host, and how many messages it has.
    pub async fn replica_rejoin(&self) -> Result<(String, u64)> {
        let request = AdminRequest::ReplicaRejoin;
        ask!(self, request, AdminReply::Rejoined { file, messages } => (file, messages))
    }
}

/// The links that carry requests and replies, one call at a time.
pub(crate) struct Line {
    requests: Producer,
    replies: Consumer,
    last_id: u64,
}

impl Line {
    fn attach(client: &Client) -> Self {
        let options = ConsumerOptions::new().presettled(true).prefetch(16);
        let replies = Consumer::attach(client.owner(), consumer::from_temporary_queue(), &options);
        Self { requests: Producer::attach(client.owner(), ADMIN_ADDRESS), replies, last_id: 0 }
    }

    async fn call(&mut self, request: &AdminRequest) -> Result<AdminReply> {
        self.last_id += 1;
        let id = Value::from(self.last_id);
        let generation = self.replies.link.opened().await?;
        let json = serde_json::to_string(request).expect("a request is plain data");
        let message = (Message::text(json).with_persistence(false))
            .with_message_id(id.clone())
            .with_reply_to(self.replies.address());
        match self.requests.put_checked(message).await {
            // The reply may have come even so.
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {}
            other => other?,
        }
        loop {
            let reply = Get::run(&self.replies.link, Wait::Forever, Some(generation)).await;
            let reply = reply.map_err(|error| error.in_doubt("command", ""))?;
            // Any other reply belongs to a call that was cancelled.
            if let Some(reply) = reply.filter(|reply| reply.correlation_id() == Some(&id)) {
                let json = reply.as_bytes().unwrap_or_default();
                return serde_json::from_slice(json).map_err(unreadable);
            }
        }
    }
}

fn settings(pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Settings {
    pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    let cause = format!("the reply cannot be read: {why}");
    let remedy = "Use a client of the same release as the queue manager.";
    Error::invalid(ReasonCode::FORMAT_ERROR, ADMIN_ADDRESS, &cause, remedy)
}
