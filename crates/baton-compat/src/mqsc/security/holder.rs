//! The rights that a user's or a group's authority records come to.
//!
//! In MQ only the most specific of someone's profiles counts for a queue, while grants add up. So
//! a generic profile becomes a pattern only for the rights that no more specific one withholds.
//! The others are granted queue by queue.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::QueueName;
use baton_model::access::{ANONYMOUS, EVERYONE, Object, Principal, Right, Rights};

use super::authorities::{CLASS, Held, Key};
use super::profiles::{as_pattern, is_generic, matches, may_overlap, precedence};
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
    was_checked: bool,
}

#[derive(Clone)]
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

impl Holder {
    pub(super) fn record(&self, object_type: &str, profile: &str) -> Option<&Held> {
        self.records.get(&(object_type.to_owned(), profile.to_owned()))
    }

    pub(super) fn profiles(
        &self,
        object_type: &'static str,
    ) -> impl Iterator<Item = (&str, &Held)> {
        let of_type =
            self.records.iter().filter(move |it| it.0.0 == object_type && it.0.1 != CLASS);
        of_type.map(|(key, held)| (key.1.as_str(), held))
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
        let mut all: Vec<_> = self.profiles(QUEUE).collect();
        all.sort_by_cached_key(|it| precedence(it.0));
        let plan = |(place, (profile, held)): (usize, &(&str, &Held))| {
            let rights = self.queue_rights(held);
            let rivals = all[..place].iter().filter(|rival| may_overlap(profile, rival.0));
            let shared = rivals.fold(rights, |left, it| common(left, self.queue_rights(it.1)));
            // To a pattern, `/` ends a qualifier too.
            let is_wider = |pattern: &Object| {
                let mut strangers =
                    queues.iter().filter(|it| it.contains('/') && !matches(profile, it));
                strangers.any(|it| pattern.covers(&Object::Queue(it.clone())))
            };
            let pattern = as_pattern(profile).map(Object::Queue).filter(|it| !is_wider(it));
            Generic {
                profile: profile.to_string(),
                rights,
                pattern: pattern.map(|it| (it, shared)),
            }
        };
        all.iter().enumerate().filter(|it| is_generic(it.1.0)).map(plan).collect()
    }

    /// What is to be granted on that very name.
    pub(super) fn wanted_on(&self, name: &str) -> Rights {
        let generic = || {
            let it = self.generics.iter().flatten().find(|it| matches(&it.profile, name))?;
            let covering =
                it.pattern.iter().find(|it| it.0.covers(&Object::Queue(name.to_owned())));
            Some(it.rights.without(covering.map(|it| it.1).unwrap_or_default()))
        };
        let own = self.record(QUEUE, name).map(|held| self.queue_rights(held)).or_else(generic);
        let remote = self.record("RQMNAME", name).map(|held| rights(held, &[("PUT", Right::Send)]));
        match name != CLASS && QueueName::new(name).is_ok() {
            true => own.unwrap_or_default().with(remote.unwrap_or_default()),
            false => Rights::default(),
        }
    }

    /// Authority over a topic object reaches all that lies under it, as it does in MQ.
    pub(super) fn wanted_on_topic(&self, topic: &objects::Object) -> Option<(Object, Rights)> {
        use Right::*;
        let profiles = self.profiles("TOPIC").filter(|it| matches(it.0, &topic.name));
        let (_, held) = profiles.min_by_key(|it| precedence(it.0))?;
        let subtree = match topic.name.as_str() {
            BASE_TOPIC => "#".to_owned(),
            _ => topics::subtree(topic).filter(|_| !topics::is_native(topic))?,
        };
        let meanings =
            [("PUB", Publish), ("SUB", Subscribe), ("SUB", Durable), ("RESUME", UseDurable)];
        Some((Object::Topic(subtree).canonical(), rights(held, &meanings)))
    }
}
