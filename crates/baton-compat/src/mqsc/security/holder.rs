//! The rights that a user's or a group's authority records come to.
//!
//! In MQ only the most specific of someone's profiles counts for a queue, while grants add up. So
//! a generic profile becomes a pattern only for the rights that no more specific one withholds.
//! The others are granted queue by queue.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::QueueName;
use baton_model::access::{ANONYMOUS, EVERYONE, Object, Principal, Right, Rights};

use super::authorities::{CLASS, Held, Key, OWN};
use super::profiles::{as_pattern, is_generic, matches, may_overlap, precedence, stem};
use crate::mqsc::catalogue::BASE_TOPIC;
use crate::mqsc::objects::{self, topics};

pub const QUEUE: &str = "QUEUE";

/// A user's or a group's records and grants.
#[derive(Clone, Default)]
pub struct Holder {
    pub records: BTreeMap<Key, Held>,
    /// All that it has been granted, natively or not.
    pub granted: BTreeMap<Object, Rights>,
    /// The part of that which records gave.
    pub derived: BTreeMap<Object, Rights>,
    /// Its generic queue profiles, the most specific first, once they have been worked out.
    pub generics: Option<Vec<Generic>>,
    /// Whether its grants are known to be what all its records come to.
    pub is_settled: bool,
    was_checked: bool,
}

#[derive(Clone, PartialEq)]
pub struct Generic {
    pub profile: String,
    pub rights: Rights,
    /// With those of the rights that it carries.
    pub pattern: Option<(Object, Rights)>,
}

/// These names would let in those who have not logged in, or everyone who has.
pub fn is_grantable(who: &Principal) -> bool {
    match who {
        Principal::User(name) => name != ANONYMOUS,
        Principal::Group(name) => name != EVERYONE && name != "nobody",
    }
}

pub fn rights(held: &Held, meanings: &[(&str, Right)]) -> Rights {
    let given = meanings.iter().filter(|it| held.contains(it.0));
    given.map(|it| it.1).collect::<Vec<_>>().into()
}

fn common(a: Rights, b: Rights) -> Rights {
    a.without(a.without(b))
}

/// Whether a profile's pattern covers a name that the profile does not match. To a pattern, `/`
/// ends a qualifier too.
pub fn is_stranger(profile: &str, name: &str) -> bool {
    let covers = |pattern| Object::Queue(pattern).covers(&Object::Queue(name.to_owned()));
    name.contains('/')
        && name.replace('/', ".").starts_with(stem(profile))
        && !matches(profile, name)
        && as_pattern(profile).is_some_and(covers)
}

/// Authority over a topic object reaches all that lies under it, as it does in MQ.
pub fn subtree_of(topic: &objects::Object) -> Option<Object> {
    let subtree = match topic.name.as_str() {
        BASE_TOPIC => "#".to_owned(),
        _ => topics::subtree(topic).filter(|_| !topics::is_native(topic))?,
    };
    Some(Object::Topic(subtree).canonical())
}

impl Holder {
    pub(super) fn record(&self, object_type: &str, profile: &str) -> Option<&Held> {
        self.records.get(&(object_type.to_owned(), profile.to_owned()))
    }

    pub(super) fn profiles(
        &self,
        object_type: &'static str,
    ) -> impl Iterator<Item = (&str, &Held)> {
        self.profiles_from(object_type, "")
    }

    fn profiles_from<'a>(
        &'a self,
        object_type: &'static str,
        stem: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a Held)> {
        let later = self.records.range((object_type.to_owned(), stem.to_owned())..);
        let near = later.take_while(move |it| it.0.0 == object_type && it.0.1.starts_with(stem));
        near.filter(|it| it.0.1 != CLASS).map(|(key, held)| (key.1.as_str(), held))
    }

    /// The rights of each record for one queue that a generic profile matches.
    fn exceptions<'a>(&'a self, profile: &'a str) -> impl Iterator<Item = Rights> {
        let near = self.profiles_from(QUEUE, stem(profile));
        near.filter(|it| !is_generic(it.0) && matches(profile, it.0))
            .map(|it| self.queue_rights(it.1))
    }

    pub(super) fn creates_queues(&self) -> bool {
        self.record(QUEUE, CLASS).is_some_and(|held| held.contains("CRT"))
    }

    /// `administer` on a queue also creates it, and can copy its messages elsewhere.
    pub fn administers(&self, held: &Held) -> bool {
        ["BROWSE", "CHG", "CLR", "DLT", "DSP", "GET"].iter().all(|it| held.contains(*it))
            && (held.contains("CRT") || self.creates_queues())
    }

    /// Whether nothing that records gave has been revoked natively. It says no only once.
    pub fn check_intact(&mut self) -> bool {
        std::mem::replace(&mut self.was_checked, true)
            || self.derived.iter().all(|(on, it)| it.without(self.rights_on(on)).is_empty())
    }

    pub(super) fn rights_on(&self, on: &Object) -> Rights {
        self.granted.get(on).copied().unwrap_or_default()
    }

    pub(super) fn queue_rights(&self, held: &Held) -> Rights {
        use Right::*;
        let using = [("PUT", Send), ("GET", Receive), ("BROWSE", Browse)];
        let knowing = [("INQ", View), ("DSP", View), ("CRT", Create)];
        let managing = if self.administers(held) { Administer.into() } else { Rights::default() };
        rights(held, &using).with(rights(held, &knowing)).with(managing)
    }

    pub(super) fn plan(&self, queues: &BTreeSet<String>) -> Vec<Generic> {
        let generics = self.profiles(QUEUE).filter(|it| is_generic(it.0));
        let mut all: Vec<_> = generics.map(|it| (it.0, self.queue_rights(it.1))).collect();
        all.sort_by_cached_key(|it| precedence(it.0));
        let slashed: Vec<_> = queues.iter().filter(|it| it.contains('/')).collect();
        let plan = |(place, &(profile, rights)): (usize, &(&str, Rights))| {
            let narrows = |rival: &&(&str, Rights)| {
                !rights.without(rival.1).is_empty() && may_overlap(profile, rival.0)
            };
            let rivals = all[..place].iter().filter(narrows).map(|it| it.1);
            let shared = rivals.chain(self.exceptions(profile)).fold(rights, common);
            let is_wider = slashed.iter().any(|it| is_stranger(profile, it));
            let pattern = as_pattern(profile).filter(|_| !is_wider);
            let pattern = pattern.map(|it| (Object::Queue(it), shared));
            Generic { profile: profile.to_owned(), rights, pattern }
        };
        all.iter().enumerate().map(plan).collect()
    }

    /// Whether its patterns still carry the right rights, now that one queue's record has changed.
    pub(super) fn keeps_plan(&self, name: &str, old: Option<&Held>) -> bool {
        let holds = |generic: &Generic| {
            let Some((_, shared)) = generic.pattern else { return true };
            let [before, now] = [old, self.record(QUEUE, name)].map(|held| {
                held.map(|it| generic.rights.without(self.queue_rights(it))).unwrap_or_default()
            });
            let mut freed = before.without(now);
            let is_withheld_too = |rights| {
                freed = common(freed, rights);
                freed.is_empty()
            };
            !shared.meets(now)
                && (before.without(now).is_empty()
                    || self.exceptions(&generic.profile).any(is_withheld_too))
        };
        self.generics.iter().flatten().filter(|it| matches(&it.profile, name)).all(holds)
    }

    /// What is to be granted on that very name, which may be a pattern.
    pub(super) fn wanted_on(&self, name: &str) -> (Object, Rights) {
        let (on, mut generics) = (Object::Queue(name.to_owned()), self.generics.iter().flatten());
        if name == CLASS || QueueName::new(name).is_err() {
            let creating = (name == ">" && self.creates_queues()).then_some(Right::Create.into());
            let own = generics.filter_map(|it| it.pattern.as_ref()).filter(|it| it.0 == on);
            let rights = own.map(|it| it.1).chain(creating).fold(Rights::default(), Rights::with);
            return (on, rights);
        }
        let generic = || {
            let it = generics.find(|it| matches(&it.profile, name))?;
            let covering = it.pattern.iter().find(|it| it.0.covers(&on));
            Some(it.rights.without(covering.map(|it| it.1).unwrap_or_default()))
        };
        let own = self.record(QUEUE, name).map(|held| self.queue_rights(held)).or_else(generic);
        let remote = self.record("RQMNAME", name).map(|held| rights(held, &[("PUT", Right::Send)]));
        (on, own.unwrap_or_default().with(remote.unwrap_or_default()))
    }

    pub(super) fn wanted_on_manager(&self) -> (Object, Rights) {
        let own = self.record("QMGR", OWN).map(|it| rights(it, &[("CONNECT", Right::Connect)]));
        (Object::Manager, own.unwrap_or_default())
    }

    pub(super) fn wanted_on_topic(&self, topic: &objects::Object) -> Option<(Object, Rights)> {
        use Right::*;
        let generic = || {
            let profiles = self.profiles("TOPIC").filter(|it| matches(it.0, &topic.name));
            profiles.min_by_key(|it| precedence(it.0)).map(|it| it.1)
        };
        let meanings =
            [("PUB", Publish), ("SUB", Subscribe), ("SUB", Durable), ("RESUME", UseDurable)];
        let held = self.record("TOPIC", &topic.name).or_else(generic);
        Some((subtree_of(topic)?, held.map(|it| rights(it, &meanings)).unwrap_or_default()))
    }
}
