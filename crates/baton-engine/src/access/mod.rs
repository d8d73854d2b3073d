//! Users, groups, grants and channels as they are defined. Their rules are in `rules`.

mod grants;
mod pass;

use std::collections::{BTreeMap, BTreeSet};

use baton_model::Timestamp;
use baton_model::access::{ANONYMOUS, Channel, DEFAULT_CHANNEL, EVERYONE, Group, Principal, User};
use baton_model::admin::Peer;
use baton_model::record::QueueId;
pub use grants::Grants;
pub use pass::{Need, Pass, Reference};

use crate::ConnectionId;

pub struct Access {
    pub users: BTreeMap<String, (QueueId, User)>,
    /// Users by their subjects, in lower case.
    subjects: BTreeMap<String, String>,
    pub groups: BTreeMap<String, (QueueId, Group)>,
    /// Each member's groups.
    memberships: BTreeMap<String, BTreeSet<String>>,
    pub grants: Grants,
    /// By name in lower case, since clients treat it as a host name.
    pub channels: BTreeMap<String, NamedChannel>,
    pub connections_by_user: Tally,
    pub connections_by_channel: Tally,
    /// Something was allowed by `secure=false`, so a change to a destination may take that away.
    pub relies_on_insecure: bool,
    pub reprieve_ends: Option<Timestamp>,
    pub refusals: u64,
}

pub struct NamedChannel {
    /// The default channel has none until it is changed.
    pub id: Option<QueueId>,
    pub name: String,
    pub channel: Channel,
}

/// Someone whose rights are in question.
#[derive(Clone, Copy)]
pub struct Who<'a> {
    pub user: &'a str,
    /// Those that an outside source gave.
    pub groups: &'a [String],
    pub connection: Option<ConnectionId>,
}

impl<'a> Who<'a> {
    pub fn on(connection: ConnectionId, peer: &'a Peer) -> Self {
        // One who is mapped to another user has only that user's rights.
        let groups = if peer.login.user == peer.user { &peer.login.groups[..] } else { &[] };
        Self { user: &peer.user, groups, connection: Some(connection) }
    }
}

#[derive(Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    pub fn of(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn add(&mut self, name: &str) {
        *self.0.entry(name.to_owned()).or_default() += 1;
    }

    pub fn remove(&mut self, name: &str) {
        match self.0.get_mut(name) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(self.0.remove(name)),
        }
    }
}

impl Access {
    pub fn new() -> Self {
        let (users, subjects, groups, memberships, grants, channels) = Default::default();
        let mut access = Self {
            users,
            subjects,
            groups,
            memberships,
            grants,
            channels,
            connections_by_user: Tally::default(),
            connections_by_channel: Tally::default(),
            relies_on_insecure: false,
            reprieve_ends: None,
            refusals: 0,
        };
        access.set_channel(None, DEFAULT_CHANNEL, Channel::default());
        access
    }

    pub fn user(&self, name: &str) -> Option<&User> {
        self.users.get(name).map(|(_, user)| user)
    }

    pub fn user_with_subject(&self, subject: &str) -> Option<&String> {
        self.subjects.get(&subject.to_ascii_lowercase())
    }

    pub fn set_user(&mut self, id: QueueId, name: &str, user: User) {
        self.remove_user(name);
        if !user.subject.is_empty() {
            self.subjects.insert(user.subject.to_ascii_lowercase(), name.to_owned());
        }
        self.users.insert(name.to_owned(), (id, user));
    }

    pub fn remove_user(&mut self, name: &str) {
        if let Some((_, user)) = self.users.remove(name) {
            self.subjects.remove(&user.subject.to_ascii_lowercase());
        }
    }

    pub fn set_group(&mut self, id: QueueId, name: &str, group: Group) {
        self.remove_group(name);
        for member in &group.members {
            self.memberships.entry(member.clone()).or_default().insert(name.to_owned());
        }
        self.groups.insert(name.to_owned(), (id, group));
    }

    pub fn remove_group(&mut self, name: &str) {
        for member in self.groups.remove(name).into_iter().flat_map(|(_, group)| group.members) {
            let groups = self.memberships.get_mut(&member).expect("every member is indexed");
            groups.remove(name);
            if groups.is_empty() {
                self.memberships.remove(&member);
            }
        }
    }

    /// The built-in ones.
    pub fn groups_of(&self, user: &str) -> impl Iterator<Item = &String> + use<'_> {
        self.memberships.get(user).into_iter().flatten()
    }

    /// All whose grants count for someone, the user first.
    pub fn principals(&self, who: Who<'_>) -> Vec<Principal> {
        let everyone = (who.user != ANONYMOUS).then(|| EVERYONE.to_owned());
        let groups = self.groups_of(who.user).chain(who.groups).cloned().chain(everyone);
        let user = Principal::User(who.user.to_owned());
        [user].into_iter().chain(groups.map(Principal::Group)).collect()
    }

    pub fn channel(&self, name: &str) -> Option<&NamedChannel> {
        self.channels.get(&name.to_lowercase())
    }

    pub fn set_channel(&mut self, id: Option<QueueId>, name: &str, channel: Channel) {
        let named = NamedChannel { id, name: name.to_owned(), channel };
        self.channels.insert(name.to_lowercase(), named);
    }
}
