//! Users and groups.

use baton_model::access::{
    ADMINISTRATOR, ANONYMOUS, EVERYONE, Grant, Object, PASSWORD, Principal, Right, check_name,
};
use baton_model::admin::{AdminReply, AdminRequest};

use super::{Answer, Definer, exists, found, settings};
use crate::ems::definition::{Noun, Password};
use crate::{Verdict, ask};

/// EMS always has it, and its members may do anything.
const ADMINISTRATORS: &str = "$admin";

impl Definer<'_> {
    /// Tells whether there is now such a user.
    pub(super) fn create_user(
        &mut self,
        name: &str,
        description: &str,
        password: &Password,
    ) -> Answer<bool> {
        match name {
            ADMINISTRATOR if !self.is_import => return Err(exists(Noun::User, name)),
            ADMINISTRATOR => {
                let text = "the password of admin is in admin.secret, in the data directory";
                self.note(Verdict::Differs, "", text);
                return Ok(false);
            }
            ANONYMOUS => {
                let text = "clients that do not log in stay out until `baton grant connect --user anonymous`";
                self.note(Verdict::FailsClosed, "", text);
                return Ok(false);
            }
            _ => {}
        }
        let mut attributes = settings([("description", description)]);
        if let Password::Plain(password) = password {
            attributes.insert(PASSWORD.to_owned(), password.clone());
        }
        self.send(AdminRequest::UserCreate { name: name.to_owned(), attributes })?;
        let (to, rights) = (Principal::User(name.to_owned()), Right::Connect.into());
        self.send(AdminRequest::Grant { grant: Grant { to, on: Object::Manager, rights } })?;
        let cause = match password {
            Password::Plain(_) => return Ok(true),
            Password::Empty => "an empty password lets nobody in",
            Password::ServerWritten => "a password that EMS wrote cannot be read",
        };
        let text = format!("{cause}: a new user cannot log in until `set password USER PASSWORD`");
        self.note(Verdict::FailsClosed, name, text);
        Ok(true)
    }

    pub fn set_password(&mut self, user: &str, password: &str) -> Answer {
        let attributes = settings([(PASSWORD, password)]);
        self.send(AdminRequest::UserAlter { name: user.to_owned(), attributes })?;
        if password.is_empty() {
            self.note(Verdict::FailsClosed, user, "an empty password lets nobody in");
        }
        Ok(())
    }

    pub(super) fn create_group(&mut self, name: &str, description: &str) -> Answer {
        let attributes = settings([("description", description)]);
        self.send(AdminRequest::GroupCreate { name: name.to_owned(), attributes })
    }

    /// Whether it is defined here, rather than a name that an outside source might vouch for.
    pub(super) fn is_built_in(&mut self, who: &Principal) -> Answer<bool> {
        let shown = match who.clone() {
            Principal::User(name) if name == ADMINISTRATOR => return Ok(true),
            Principal::Group(name) if name == EVERYONE => return Ok(true),
            Principal::User(name) => {
                ask!(self.manager, AdminRequest::UserShow { name }, AdminReply::User(_) => ())
            }
            Principal::Group(name) => {
                ask!(self.manager, AdminRequest::GroupShow { name }, AdminReply::Members(_) => ())
            }
        };
        Ok(found(shown)?.is_some())
    }

    /// Whether someone whom only an outside source vouches for could be among them.
    pub(super) fn includes_outsiders(&mut self, who: &Principal) -> Answer<bool> {
        let Principal::Group(name) = who.clone() else { return Ok(false) };
        if name == EVERYONE {
            return Ok(true);
        }
        let request = AdminRequest::GroupShow { name };
        for member in ask!(self.manager, request, AdminReply::Members(it) => it.members)? {
            if !self.is_built_in(&Principal::User(member))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn administers(&mut self, group: &str) -> Answer<bool> {
        self.holds(&Principal::Group(group.to_owned()), Right::Administer, &Object::Manager)
    }

    pub(super) fn add_members(&mut self, group: &str, users: &[String]) -> Answer {
        let mut admitted = Vec::new();
        for user in users {
            check_name(user)?;
            if self.is_built_in(&Principal::User(user.clone()))? {
                admitted.push(user.as_str());
            } else if group == ADMINISTRATORS || self.administers(group)? {
                let text = "a member who is no user here is left out of a group of administrators, \
                            or any certificate of that name would be one";
                self.note(Verdict::FailsClosed, user, text);
            } else {
                let text = "a member who is no user here stands for that name from LDAP, a token or a certificate";
                self.note(Verdict::Differs, user, text);
                admitted.push(user);
            }
        }
        let to = Principal::Group(group.to_owned());
        if group == ADMINISTRATORS && !self.is_built_in(&to)? {
            self.create_group(group, "Administrators")?;
        }
        let attributes = settings([("add", &admitted.join(","))]);
        self.send(AdminRequest::GroupAlter { name: group.to_owned(), attributes })?;
        if group == ADMINISTRATORS && admitted.iter().any(|user| *user != ADMINISTRATOR) {
            self.make_administrator(to)?;
        }
        Ok(())
    }
}
