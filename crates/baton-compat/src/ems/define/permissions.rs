//! EMS's permissions as grants. Where no right matches, less is granted and more is revoked.

use baton_model::access::{Grant, Object, Principal, Right, Rights};
use baton_model::address::Kind;
use baton_model::admin::{AdminReply, AdminRequest};

use super::{Answer, Definer, invalid};
use crate::ems::definition::Acl;
use crate::{Verdict, ask};

/// Together, what `administer` on a destination allows.
const MANAGING: [&str; 4] = ["create", "delete", "modify", "purge"];
const ADMIN_PERMISSIONS: &str = "all view-all shutdown change-acl change-admin-acl change-bridge \
    change-connection change-durable change-factory change-group change-message change-route \
    change-server change-user create-destination modify-destination delete-destination \
    purge-destination purge-durable view-acl view-admin-acl view-bridge view-connection \
    view-destination view-durable view-factory view-group view-message view-route view-server \
    view-user protect1 protect2 protect3 protect4";

fn user_rights(on: &Object) -> Rights {
    on.rights().without(Rights::of(&[Right::Create, Right::View, Right::Administer]))
}

/// Whoever administers a destination can bridge its messages elsewhere, which EMS's permissions on
/// it do not allow. So `administer` goes only with this.
fn right_to_read(on: &Object) -> Right {
    if matches!(on, Object::Queue(_)) { Right::Receive } else { Right::Subscribe }
}

fn has(acl: &Acl, permission: &str) -> bool {
    acl.permissions.iter().any(|it| it == permission)
}

fn every_destination() -> [Object; 2] {
    [Object::Queue(">".to_owned()), Object::Topic(">".to_owned())]
}

/// A grant's rights in EMS's words.
pub fn permissions_of(grant: &Grant) -> String {
    let word = |right: Right| match (right, grant.on == Object::Manager) {
        (Right::Connect, _) => None,
        (Right::Administer, true) => Some("all".to_owned()),
        (Right::View, true) => Some("view-all".to_owned()),
        (Right::Administer, false) => Some(MANAGING.join(",")),
        _ => Some(right.to_string()),
    };
    grant.rights.iter().filter_map(word).collect::<Vec<_>>().join(",")
}

/// The rights that a destination's permissions name one for one.
fn named_rights(acl: &Acl) -> Answer<Rights> {
    acl.permissions.iter().try_fold(Rights::default(), |rights, permission| {
        let named = permission.parse().ok().filter(|it| user_rights(&acl.on).contains(*it));
        Ok(rights.with(match (permission.as_str(), named) {
            (_, Some(right)) => Rights::from(right),
            ("all", _) => user_rights(&acl.on),
            ("view", _) => Right::View.into(),
            ("create", _) => Right::Create.into(),
            ("delete" | "modify" | "purge", _) => Rights::default(),
            _ => {
                return Err(invalid(format!(
                    "Invalid permission '{permission:.64}' on {}",
                    acl.on
                )));
            }
        }))
    })
}

impl Definer<'_> {
    fn check_acl(&mut self, acl: &Acl) -> Answer {
        let is_known = |it: &&String| ADMIN_PERMISSIONS.split(' ').any(|known| known == *it);
        match (&acl.on, acl.permissions.iter().find(|it| !is_known(it))) {
            (Object::Queue(name), _) => self.check_name(Kind::Queue, name),
            (Object::Topic(name), _) => self.check_name(Kind::Topic, name),
            (_, Some(other)) => Err(invalid(format!("Invalid admin permission '{other:.64}'"))),
            (_, None) => Ok(()),
        }
    }

    pub(super) fn grant(&mut self, acl: &Acl) -> Answer {
        self.check_acl(acl)?;
        if acl.on == Object::Manager {
            return self.grant_admin(acl);
        }
        let mut rights = named_rights(acl)?;
        let managing: Vec<_> = MANAGING.into_iter().filter(|it| has(acl, it)).collect();
        let reading = right_to_read(&acl.on);
        if managing.len() == MANAGING.len()
            && (rights.contains(reading) || self.holds(&acl.to, reading, &acl.on)?)
        {
            rights = rights.without(Right::Create.into()).with(Right::Administer.into());
        } else if !managing.is_empty() {
            rights = rights.with(Right::View.into());
            if managing != ["create"] {
                let text = "delete, modify and purge are granted only together, with create and \
                            with receive or subscribe; else use `baton grant administer`";
                self.note(Verdict::FailsClosed, &acl.to.to_string(), text);
            }
        }
        self.give(&acl.to, acl.on.clone(), rights)
    }

    fn grants(&mut self) -> Answer<Vec<Grant>> {
        ask!(self.manager, AdminRequest::GrantList, AdminReply::Grants(all) => all)
    }

    /// Only by a grant to that very user or group.
    pub(super) fn holds(&mut self, who: &Principal, right: Right, on: &Object) -> Answer<bool> {
        let (all, on) = (self.grants()?, on.canonical());
        let mut giving = all.iter().filter(|it| it.to == *who && it.rights.contains(right));
        Ok(giving.any(|it| it.on == on || it.on.covers(&on)))
    }

    fn give(&mut self, to: &Principal, on: Object, rights: Rights) -> Answer {
        let subject = format!("{to} on {on}");
        self.send(AdminRequest::Grant { grant: Grant { to: to.clone(), on, rights } })?;
        self.note(Verdict::Works, &subject, "permissions");
        Ok(())
    }

    fn grant_admin(&mut self, acl: &Acl) -> Answer {
        let who = acl.to.to_string();
        if !self.is_built_in(&acl.to)? {
            let text = "admin permissions go only to users and groups that are defined here; give \
                        an outside one its rights with `baton grant`";
            self.note(Verdict::FailsClosed, &who, text);
            return Ok(());
        } else if has(acl, "all") && self.includes_outsiders(&acl.to)? {
            let text = "admin `all` is not granted to a group with members who are no users here, \
                        or any certificate of such a name would have it; use `baton grant`";
            self.note(Verdict::FailsClosed, &who, text);
            return Ok(());
        } else if has(acl, "all") {
            return self.make_administrator(acl.to.clone());
        }
        for permission in &acl.permissions {
            let rights = match permission.as_str() {
                "view-all" => {
                    self.give(&acl.to, Object::Manager, Right::View.into())?;
                    continue;
                }
                viewing if viewing.starts_with("view-") && has(acl, "view-all") => continue,
                "view-destination" => Right::View.into(),
                "create-destination" => Rights::of(&[Right::Create, Right::View]),
                other => {
                    let text = format!(
                        "the admin permission `{other}` is not granted: only `view-all` or `all` would give it"
                    );
                    self.note(Verdict::FailsClosed, &who, text);
                    continue;
                }
            };
            every_destination().into_iter().try_for_each(|on| self.give(&acl.to, on, rights))?;
        }
        Ok(())
    }

    pub(super) fn make_administrator(&mut self, to: Principal) -> Answer {
        self.give(&to, Object::Manager, Right::Administer.into())?;
        let text = "an administrator may also send and receive everywhere, and change every user";
        self.note(Verdict::Differs, &to.to_string(), text);
        Ok(())
    }

    pub fn revoke(&mut self, acl: &Acl) -> Answer {
        self.check_acl(acl)?;
        let mut wanted = Vec::new();
        if acl.on == Object::Manager {
            let views = has(acl, "all") || acl.permissions.iter().any(|it| it.starts_with("view-"));
            let view = if views { Right::View.into() } else { Rights::default() };
            wanted.push((Object::Manager, view.with(Right::Administer.into())));
            let on_all = [("view-destination", Right::View), ("create-destination", Right::Create)];
            let named = on_all.into_iter().filter(|(name, _)| has(acl, name) || has(acl, "all"));
            let rights = Rights::from(named.map(|(_, right)| right).collect::<Vec<_>>());
            wanted.extend(every_destination().map(|on| (on, rights)));
        } else {
            let mut rights = named_rights(acl)?;
            if has(acl, "all") {
                rights = acl.on.rights();
            } else if has(acl, "view")
                || rights.contains(right_to_read(&acl.on))
                || MANAGING.iter().any(|it| has(acl, it))
            {
                rights = rights.with(Right::Administer.into());
            }
            wanted.push((acl.on.canonical(), rights));
        }
        let held = self.grants()?;
        let mut revoked = Rights::default();
        for grant in held.into_iter().filter(|grant| grant.to == acl.to) {
            let Some((_, rights)) = wanted.iter().find(|(on, _)| *on == grant.on) else { continue };
            let rights = grant.rights.without(grant.rights.without(*rights));
            if !rights.is_empty() {
                self.send(AdminRequest::Revoke { grant: Grant { rights, ..grant } })?;
                revoked = revoked.with(rights);
            }
        }
        let subject = format!("{} on {}", acl.to, acl.on);
        if revoked.is_empty() {
            let text =
                format!("{subject} had no such grant; a group or a wildcard may still give it");
            self.note(Verdict::Differs, "", text);
        } else if revoked.contains(Right::Administer) && !has(acl, "all") {
            let text = "admin permissions are one right, which goes with any of them, and with \
                        receive or subscribe";
            self.note(Verdict::FailsClosed, &subject, text);
        }
        Ok(())
    }
}
