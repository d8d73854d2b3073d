//! Admin commands for users, groups and grants.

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
