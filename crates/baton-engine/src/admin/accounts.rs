//! Admin commands for users and groups.

use baton_model::access::{
    ADMINISTRATOR, ANONYMOUS, EVERYONE, Group, GroupMembers, Principal, User, UserStatus,
    check_name,
};
use baton_model::attribute::Settings;
use baton_model::record::{ObjectKind, QueueId, Record};
use baton_model::{ReasonCode, Refusal};

use crate::{Engine, StoreId};

pub fn unknown(kind: &str, name: &str) -> Refusal {
    Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, format!("no such {kind}"))
        .with_remedy(format!("See those that exist with `baton {kind} list`."))
}

pub fn taken(kind: &str, name: &str) -> Refusal {
    Refusal::new(ReasonCode::OBJECT_ALREADY_EXISTS, name, format!("the {kind} exists"))
        .with_remedy(format!("Choose another name, or change it with `baton {kind} alter`."))
}

fn check_free(name: &str, built_in: &[&str]) -> Result<(), Refusal> {
    check_name(name)?;
    match built_in.contains(&name) {
        true => Err(Refusal::new(ReasonCode::OBJECT_NAME_ERROR, name, "the name is reserved")
            .with_remedy("Choose another name.")),
        false => Ok(()),
    }
}

impl Engine {
    pub(crate) fn erase_object(&mut self, id: QueueId) {
        self.outbox.record(StoreId::JOURNAL, Record::Delete { queue: id });
    }

    fn find_user(&self, name: &str) -> Result<(QueueId, User), Refusal> {
        self.access.users.get(name).cloned().ok_or_else(|| match name {
            ADMINISTRATOR => Refusal::new(ReasonCode::OPTIONS_ERROR, name, "it has no attributes")
                .with_remedy("Its password is the file admin.secret, which each start reads."),
            _ => unknown("user", name),
        })
    }

    pub(super) fn create_user(&mut self, name: &str, changes: &Settings) -> Result<(), Refusal> {
        check_free(name, &[ADMINISTRATOR, ANONYMOUS])?;
        if self.access.users.contains_key(name) {
            return Err(taken("user", name));
        }
        self.check_room_to_define(name)?;
        self.store_user(None, name, User::default().with(name, changes)?)
    }

    pub(super) fn alter_user(&mut self, name: &str, changes: &Settings) -> Result<(), Refusal> {
        let (id, user) = self.find_user(name)?;
        self.store_user(Some(id), name, user.with(name, changes)?)
    }

    fn store_user(&mut self, id: Option<QueueId>, name: &str, user: User) -> Result<(), Refusal> {
        if let Some(other) = self.access.user_with_subject(&user.subject).filter(|it| *it != name) {
            let cause = format!("user {other} has that subject");
            return Err(Refusal::new(ReasonCode::OBJECT_ALREADY_EXISTS, name, cause)
                .with_remedy("Take it from that user first."));
        }
        let id = id.unwrap_or_else(|| self.new_object());
        self.write_object(id, ObjectKind::User, name.to_owned(), user.settings());
        self.access.set_user(id, name, user);
        Ok(())
    }

    /// The user goes last, so that after a crash no grant waits for the next one of that name.
    pub(super) fn delete_user(&mut self, name: &str) -> Result<(), Refusal> {
        let (id, _) = self.find_user(name)?;
        self.erase_grants(&Principal::User(name.to_owned()));
        for group in Vec::from_iter(self.access.groups_of(name).cloned()) {
            let (id, mut rest) = self.find_group(&group)?;
            rest.members.remove(name);
            self.store_group(id, &group, rest);
        }
        self.erase_object(id);
        self.access.remove_user(name);
        let its_own = self.connections.iter().filter(|(_, it)| it.peer.login.user == name);
        let mut ids: Vec<_> = its_own.map(|(id, _)| *id).collect();
        ids.sort_unstable();
        ids.into_iter().for_each(|id| self.end_for_cause(id, "the user was deleted"));
        Ok(())
    }

    fn erase_grants(&mut self, to: &Principal) {
        self.access.grants.remove_all(to).into_iter().for_each(|id| self.erase_object(id));
    }

    pub(super) fn user_status(&self, name: &str) -> Result<UserStatus, Refusal> {
        let (_, User { description, verifier, subject, is_disabled }) = self.find_user(name)?;
        Ok(UserStatus {
            name: name.to_owned(),
            description,
            has_password: !verifier.is_empty(),
            subject: Some(subject).filter(|subject| !subject.is_empty()),
            enabled: !is_disabled,
            groups: self.access.groups_of(name).cloned().collect(),
            connections: self.access.connections_by_user.of(name),
        })
    }

    pub(super) fn list_users(&self) -> Result<Vec<UserStatus>, Refusal> {
        self.access.users.keys().map(|name| self.user_status(name)).collect()
    }

    fn find_group(&self, name: &str) -> Result<(QueueId, Group), Refusal> {
        self.access.groups.get(name).cloned().ok_or_else(|| unknown("group", name))
    }

    pub(super) fn create_group(&mut self, name: &str, changes: &Settings) -> Result<(), Refusal> {
        check_free(name, &[EVERYONE])?;
        if self.access.groups.contains_key(name) {
            return Err(taken("group", name));
        }
        self.check_room_to_define(name)?;
        let (group, id) = (Group::default().with(name, changes)?, self.new_object());
        self.store_group(id, name, group);
        Ok(())
    }

    pub(super) fn alter_group(&mut self, name: &str, changes: &Settings) -> Result<(), Refusal> {
        let (id, group) = self.find_group(name)?;
        self.store_group(id, name, group.with(name, changes)?);
        Ok(())
    }

    fn store_group(&mut self, id: QueueId, name: &str, group: Group) {
        self.write_object(id, ObjectKind::Group, name.to_owned(), group.settings());
        self.access.set_group(id, name, group);
    }

    pub(super) fn delete_group(&mut self, name: &str) -> Result<(), Refusal> {
        let (id, _) = self.find_group(name)?;
        self.erase_grants(&Principal::Group(name.to_owned()));
        self.erase_object(id);
        self.access.remove_group(name);
        Ok(())
    }

    pub(super) fn group_members(&self, name: &str) -> Result<GroupMembers, Refusal> {
        let (_, Group { description, members }) = self.find_group(name)?;
        Ok(GroupMembers { name: name.to_owned(), description, members: Vec::from_iter(members) })
    }

    pub(super) fn list_groups(&self) -> Result<Vec<GroupMembers>, Refusal> {
        self.access.groups.keys().map(|name| self.group_members(name)).collect()
    }
}
