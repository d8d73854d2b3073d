//! Which command about users, groups, grants or channels does what.

use baton_model::Refusal;
use baton_model::admin::{AdminReply, AdminRequest};

use super::channels::{add_rule, remove_rule};
use crate::{ConnectionId, Engine};

impl Engine {
    pub(super) fn execute_on_access(
        &mut self,
        from: ConnectionId,
        request: AdminRequest,
    ) -> Result<AdminReply, Refusal> {
        use AdminRequest::*;
        let done = |()| AdminReply::Done;
        match request {
            UserCreate { name, attributes } => {
                self.create_user(&name, &attributes)?;
                self.user_status(&name).map(AdminReply::User)
            }
            UserAlter { name, attributes } => {
                self.alter_user(&name, &attributes)?;
                self.user_status(&name).map(AdminReply::User)
            }
            UserShow { name } => self.user_status(&name).map(AdminReply::User),
            UserDelete { name } => self.delete_user(&name).map(done),
            UserList => self.list_users().map(AdminReply::Users),
            GroupCreate { name, attributes } => {
                self.create_group(&name, &attributes)?;
                self.group_members(&name).map(AdminReply::Members)
            }
            GroupAlter { name, attributes } => {
                self.alter_group(&name, &attributes)?;
                self.group_members(&name).map(AdminReply::Members)
            }
            GroupShow { name } => self.group_members(&name).map(AdminReply::Members),
            GroupDelete { name } => self.delete_group(&name).map(done),
            GroupList => self.list_groups().map(AdminReply::Groups),
            Grant { grant } => self.grant(grant).map(AdminReply::Grant),
            Revoke { grant } => self.revoke(grant).map(AdminReply::Grant),
            GrantList => Ok(AdminReply::Grants(self.access.grants.list())),
            AuthCheck { user, groups, right, on } => {
                self.check_right(from, (&user, &groups), right, &on).map(AdminReply::Decision)
            }
            ChannelCreate { name, attributes } => {
                self.create_channel(&name, &attributes).map(AdminReply::Channel)
            }
            ChannelAlter { name, attributes } => {
                self.edit_channel(&name, |it| it.with(&name, &attributes)).map(AdminReply::Channel)
            }
            ChannelShow { name } => self.show_channel(&name).map(AdminReply::Channel),
            ChannelDelete { name } => self.delete_channel(&name).map(done),
            ChannelList => Ok(AdminReply::Channels(self.list_channels())),
            ChannelStart { name } => self.set_stopped(&name, false).map(AdminReply::Channel),
            ChannelStop { name } => self.set_stopped(&name, true).map(AdminReply::Channel),
            ChannelRuleAdd { name, rule, number } => {
                let edited = self.edit_channel(&name, |it| add_rule(&name, it, rule, number));
                edited.map(AdminReply::Channel)
            }
            ChannelRuleRemove { name, number } => self
                .edit_channel(&name, |it| remove_rule(&name, it, number))
                .map(AdminReply::Channel),
            ChannelRulesSet { name, rules } => {
                let edited = self.edit_channel(&name, |mut channel| {
                    channel.rules.clear();
                    rules.into_iter().try_fold(channel, |it, rule| add_rule(&name, it, rule, None))
                });
                edited.map(AdminReply::Channel)
            }
            request => self.execute_on_gateway(request),
        }
    }
}
