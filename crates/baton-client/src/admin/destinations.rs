//! Admin commands for queues, topics, subscriptions and bridges.

use super::*;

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

impl Admin {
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
}
