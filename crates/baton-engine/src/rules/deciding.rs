//! Whether someone has a right, and on what basis.

use baton_model::access::{ADMINISTRATOR, Decision, Grant, Object, Principal, Right};
use baton_model::attribute::Settings;
use baton_model::{QueueAttributes, TopicName};

use crate::access::Who;
use crate::link::LinkKey;
use crate::{ConnectionId, Engine};

pub enum Basis {
    Unchecked,
    Administrator,
    Grant(Grant),
    Disabled,
    Insecure,
    OwnTemporary,
    /// The client will be told that instead.
    NoSuchTemporary,
}

/// As in EMS, no switch opens these.
fn is_monitor(on: &Object) -> bool {
    matches!(on, Object::Topic(name) if TopicName::new(name).is_ok_and(|name| name.is_monitor()))
}

impl Engine {
    /// Whether a connection has a right. Nothing is logged.
    pub fn may(&self, id: ConnectionId, right: Right, on: &Object) -> bool {
        let connection = self.connections.get(&id);
        connection.is_some_and(|it| self.basis(Who::on(id, &it.peer), right, on).is_some())
    }

    pub(crate) fn basis(&self, who: Who<'_>, right: Right, on: &Object) -> Option<Basis> {
        if !self.config.authorizes {
            return Some(Basis::Unchecked);
        } else if who.user == ADMINISTRATOR {
            return Some(Basis::Administrator);
        }
        let (holders, grants) = (self.access.principals(who), &self.access.grants);
        let over_all = if right == Right::View { right } else { Right::Administer };
        let granted = (grants.find(&holders, right.given_by(), &on.canonical()))
            .or_else(|| grants.find(&holders, over_all.given_by(), &Object::Manager));
        if let Some(grant) = granted {
            return Some(Basis::Grant(grant));
        } else if right.is_administrative() || is_monitor(on) {
            return None;
        } else if !self.manager.authorization {
            return Some(Basis::Disabled);
        }
        let is_own = |(owner, _): LinkKey| {
            let owner = self.connections.get(&owner);
            who.connection.is_some() && owner.is_some_and(|owner| owner.peer.user == who.user)
        };
        match self.creator_of(on) {
            Some(creator) if is_own(creator) => Some(Basis::OwnTemporary),
            None if on.name().starts_with("$tmp.") => Some(Basis::NoSuchTemporary),
            _ => (!self.is_secure(on)).then_some(Basis::Insecure),
        }
    }

    fn creator_of(&self, on: &Object) -> Option<LinkKey> {
        match on {
            Object::Queue(name) => self.queues[self.names.get(&**name)?].creator(),
            Object::Topic(name) => {
                self.topics.defined[&self.topics.exactly(&TopicName::new(name).ok()?)?].creator
            }
            _ => None,
        }
    }

    fn is_secure(&self, on: &Object) -> bool {
        match on {
            Object::Queue(name) => match self.names.get(&**name) {
                Some(id) => self.queues[id].attributes.secure,
                None => {
                    QueueAttributes::resolve(&Settings::new(), &self.patterns_over(name)).secure
                }
            },
            Object::Topic(name) => TopicName::new(name).map_or(true, |name| {
                let mut secured =
                    self.topics.defined.values().filter(|topic| {
                        topic.own.get("secure").is_some_and(|value| value == "true")
                    });
                self.topics.attributes(&name).secure
                    || (name.has_wildcard() && secured.any(|it| it.name.may_overlap(&name)))
            }),
            _ => true,
        }
    }

    /// The same as [`Self::basis`], in words.
    pub(crate) fn decide(&self, who: Who<'_>, right: Right, on: &Object) -> Decision {
        let rule = match self.basis(who, right, on) {
            None => return self.refusing_decision(who, right, on),
            Some(Basis::Unchecked) => "under --dev, everyone has every right".to_owned(),
            Some(Basis::Administrator) => format!("{ADMINISTRATOR} has every right"),
            Some(Basis::Grant(grant)) => format!("the grant of {grant}"),
            Some(Basis::Disabled) => "the queue manager has authorization=disabled".to_owned(),
            Some(Basis::Insecure) => "it has secure=false".to_owned(),
            Some(Basis::OwnTemporary) => "this user made it".to_owned(),
            Some(Basis::NoSuchTemporary) => "it does not exist".to_owned(),
        };
        Decision { allowed: true, rule, command: None }
    }

    pub(crate) fn refusing_decision(&self, who: Who<'_>, right: Right, on: &Object) -> Decision {
        let holders = self.access.principals(who);
        let holders: Vec<String> = holders.iter().map(ToString::to_string).collect();
        let what = match on.is_pattern() {
            true => "covers all that the wildcard matches",
            false => "gives that right",
        };
        let to = Principal::User(who.user.to_owned());
        let remedy = Grant { to, on: on.clone(), rights: right.into() }.checked().ok();
        Decision {
            allowed: false,
            rule: format!("no grant to {:.1000} {what}", holders.join(" or ")),
            command: remedy.map(|grant| grant.command()),
        }
    }
}
