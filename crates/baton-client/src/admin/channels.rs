//! Admin commands for client channels.

use baton_model::access::{ChannelStatus, Rule};

use super::*;

#[doc(hidden)]
impl Admin {
    /// Creates a client channel, with attributes such as `[("require_tls", "true")]`.
    pub async fn channel_create(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<ChannelStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        ask!(self, AdminRequest::ChannelCreate { name, attributes }, AdminReply::Channel(it) => it)
    }

    /// Changes some of a channel's attributes.
    pub async fn channel_alter(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<ChannelStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        ask!(self, AdminRequest::ChannelAlter { name, attributes }, AdminReply::Channel(it) => it)
    }

    /// One channel's attributes and rules.
    pub async fn channel_show(&self, name: &str) -> Result<ChannelStatus> {
        ask!(self, AdminRequest::ChannelShow { name: name.to_owned() }, AdminReply::Channel(it) => it)
    }

    /// Deletes a channel, and ends its connections.
    pub async fn channel_delete(&self, name: &str) -> Result<()> {
        ask!(self, AdminRequest::ChannelDelete { name: name.to_owned() }, AdminReply::Done => ())
    }

    /// Every channel, in name order.
    pub async fn channel_list(&self) -> Result<Vec<ChannelStatus>> {
        ask!(self, AdminRequest::ChannelList, AdminReply::Channels(all) => all)
    }

    /// Lets a stopped channel take connections again.
    pub async fn channel_start(&self, name: &str) -> Result<ChannelStatus> {
        ask!(self, AdminRequest::ChannelStart { name: name.to_owned() }, AdminReply::Channel(it) => it)
    }

    /// Ends a channel's connections, backing out their work, and refuses new ones.
    pub async fn channel_stop(&self, name: &str) -> Result<ChannelStatus> {
        ask!(self, AdminRequest::ChannelStop { name: name.to_owned() }, AdminReply::Channel(it) => it)
    }

    /// Adds a rule as the given number, from 1, or else as the last.
    pub async fn channel_rule_add(
        &self,
        name: &str,
        rule: Rule,
        number: Option<usize>,
    ) -> Result<ChannelStatus> {
        let request = AdminRequest::ChannelRuleAdd { name: name.to_owned(), rule, number };
        ask!(self, request, AdminReply::Channel(it) => it)
    }

    /// Removes a rule by its number, from 1.
    pub async fn channel_rule_remove(&self, name: &str, number: usize) -> Result<ChannelStatus> {
        let request = AdminRequest::ChannelRuleRemove { name: name.to_owned(), number };
        ask!(self, request, AdminReply::Channel(it) => it)
    }
}
