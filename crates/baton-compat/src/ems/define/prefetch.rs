//! EMS's default `prefetch`, which any wildcard entry's beats.
//!
//! The queue manager has no such default, and a destination's own value beats an entry's. So the
//! default is set only where no entry gives one, and is taken back when one does. A destination
//! that asked for that very value has it among its extras too.

use baton_model::address::Kind;
use baton_model::admin::AdminRequest;
use baton_model::attribute::{INHERIT, Settings};
use baton_model::{QueueName, TopicName};

use super::destinations::{Change, Destination, extras_of};
use super::{Answer, Definer};
use crate::Verdict;
use crate::ems::command::Edit;

const PREFETCH: &str = "prefetch";

pub fn usual_prefetch(kind: Kind) -> &'static str {
    if kind == Kind::Queue { "5" } else { "64" }
}

/// The wildcard entries that have a `prefetch`, for queues and for topics, once they are known.
#[derive(Default)]
pub struct Givers([Option<Vec<TopicName>>; 2]);

fn covers(pattern: &TopicName, name: &str) -> bool {
    TopicName::new(name)
        .is_ok_and(|name| pattern.covers(&name) && pattern.is_reserved() == name.is_reserved())
}

fn takes_default(name: &str) -> bool {
    !QueueName::is_pattern(name) && !name.starts_with('$')
}

impl Definer<'_> {
    fn is_given_prefetch(&mut self, kind: Kind, name: &str) -> Answer<bool> {
        let known = &mut self.givers.0[kind as usize];
        if known.is_none() {
            let all = Destination::all(self.manager, kind)?;
            let entries = all.iter().filter(|it| it.is_static && QueueName::is_pattern(&it.name));
            let giving = entries.filter(|it| it.has_own(PREFETCH));
            *known = Some(giving.filter_map(|it| TopicName::new(&it.name).ok()).collect());
        }
        Ok(known.iter().flatten().any(|pattern| covers(pattern, name)))
    }

    pub(super) fn settle_prefetch(
        &mut self,
        edit: Edit,
        (kind, name): (Kind, &str),
        change: &mut Change,
    ) -> Answer {
        let (usual, given) = (usual_prefetch(kind), change.attributes.get(PREFETCH));
        let is_unset = given.map_or(edit == Edit::Create, |value| value == INHERIT);
        if !takes_default(name) {
            return Ok(());
        } else if given.is_some_and(|value| value == usual) {
            change.kept.insert(PREFETCH.to_owned(), usual.to_owned());
        } else if is_unset && !self.is_given_prefetch(kind, name)? {
            change.attributes.insert(PREFETCH.to_owned(), usual.to_owned());
            let text = "EMS's default prefetch, 5 for queues and 64 for topics, also bounds what a \
                        plain AMQP client may leave unacknowledged";
            self.note(Verdict::Differs, name, text);
        }
        Ok(())
    }

    /// If an entry is about to gain or lose its `prefetch`: those under it that have not chosen one.
    pub fn prefetch_heirs(
        &mut self,
        (kind, name): (Kind, &str),
        old: Option<&Destination>,
        changes: &Settings,
    ) -> Answer<Option<Vec<String>>> {
        let gave = old.is_some_and(|old| old.is_static && old.has_own(PREFETCH));
        let gives = changes.get(PREFETCH).map_or(gave, |value| value != INHERIT);
        let pattern = TopicName::new(name).ok().filter(|_| QueueName::is_pattern(name));
        let Some(pattern) = pattern.filter(|_| gave != gives) else { return Ok(None) };
        let mut heirs = Vec::new();
        for it in Destination::all(self.manager, kind)? {
            if !it.is_static || !takes_default(&it.name) || !covers(&pattern, &it.name) {
                continue;
            }
            let has_usual = it.value(PREFETCH) == usual_prefetch(kind);
            if it.inherits(PREFETCH)
                || (has_usual && !self.kept(extras_of(kind), &it.name)?.contains_key(PREFETCH))
            {
                heirs.push(it.name);
            }
        }
        Ok(Some(heirs))
    }

    pub fn pass_on_prefetch(&mut self, kind: Kind, heirs: Option<Vec<String>>) -> Answer {
        let Some(heirs) = heirs else { return Ok(()) };
        self.givers.0[kind as usize] = None;
        heirs.into_iter().try_for_each(|name| {
            let inherits = self.is_given_prefetch(kind, &name)?;
            let value = if inherits { INHERIT } else { usual_prefetch(kind) };
            let attributes = super::settings([(PREFETCH, value)]);
            self.send(match kind {
                Kind::Queue => AdminRequest::QueueAlter { name, attributes },
                Kind::Topic => AdminRequest::TopicAlter { name, attributes },
            })
        })
    }
}
