//! Admin commands for users, groups, grants and client channels.

use super::*;

impl Admin {
    /// Creates a user, with attributes such as `[("password", "...")]` or [`NO_ATTRIBUTES`].
    pub async fn user_create(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<UserStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        ask!(self, AdminRequest::UserCreate { name, attributes }, AdminReply::User(it) => it)
    }

    /// Changes some of a user's attributes.
    pub async fn user_alter(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<UserStatus> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        ask!(self, AdminRequest::UserAlter { name, attributes }, AdminReply::User(it) => it)
    }

    /// One built-in user.
    pub async fn user_show(&self, name: &str) -> Result<UserStatus> {
        ask!(self, AdminRequest::UserShow { name: name.to_owned() }, AdminReply::User(it) => it)
    }

    /// Deletes a user with its grants and memberships, and ends its connections.
    pub async fn user_delete(&self, name: &str) -> Result<()> {
        ask!(self, AdminRequest::UserDelete { name: name.to_owned() }, AdminReply::Done => ())
    }

    /// The built-in users, in name order.
    pub async fn user_list(&self) -> Result<Vec<UserStatus>> {
        ask!(self, AdminRequest::UserList, AdminReply::Users(all) => all)
    }

    /// Creates a group, with attributes such as `[("members", "ann,bob")]`.
    pub async fn group_create(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<GroupMembers> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        ask!(self, AdminRequest::GroupCreate { name, attributes }, AdminReply::Members(it) => it)
    }

    /// Changes a group, with attributes such as `[("add", "ann")]`.
    pub async fn group_alter(
        &self,
        name: &str,
        attributes: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<GroupMembers> {
        let (name, attributes) = (name.to_owned(), settings(attributes));
        ask!(self, AdminRequest::GroupAlter { name, attributes }, AdminReply::Members(it) => it)
    }

    /// One built-in group.
    pub async fn group_show(&self, name: &str) -> Result<GroupMembers> {
        ask!(self, AdminRequest::GroupShow { name: name.to_owned() }, AdminReply::Members(it) => it)
    }

    /// Deletes a group with its grants.
    pub async fn group_delete(&self, name: &str) -> Result<()> {
        ask!(self, AdminRequest::GroupDelete { name: name.to_owned() }, AdminReply::Done => ())
    }

    /// The built-in groups, in name order.
    pub async fn group_list(&self) -> Result<Vec<GroupMembers>> {
        ask!(self, AdminRequest::GroupList, AdminReply::Groups(all) => all)
    }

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

    /// Adds to someone's rights on an object, and gives all of them.
    pub async fn grant(&self, grant: Grant) -> Result<Grant> {
        ask!(self, AdminRequest::Grant { grant }, AdminReply::Grant(all) => all)
    }

    /// Takes rights out of the grant on that very name, and gives what is left.
    pub async fn revoke(&self, grant: Grant) -> Result<Grant> {
        ask!(self, AdminRequest::Revoke { grant }, AdminReply::Grant(left) => left)
    }

    /// Every grant.
    pub async fn grant_list(&self) -> Result<Vec<Grant>> {
        ask!(self, AdminRequest::GrantList, AdminReply::Grants(all) => all)
    }

    /// Whether a user has a right, and why. `groups` are those that LDAP or a token would give.
    pub async fn auth_check(
        &self,
        user: &str,
        groups: &[String],
        right: Right,
        on: Object,
    ) -> Result<Decision> {
        let (user, groups) = (user.to_owned(), groups.to_vec());
        let request = AdminRequest::AuthCheck { user, groups, right, on };
        ask!(self, request, AdminReply::Decision(it) => it)
    }
}
