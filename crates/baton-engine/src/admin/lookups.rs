//! Static queues and topics as the JNDI names `$queues.NAME` and `$topics.NAME`.

use baton_model::address::Kind;
use baton_model::admin::{Entry, EntryKind};
use baton_model::{QueueName, ReasonCode, Refusal, TopicName};

use crate::queue::Kind::Local;
use crate::rules::object;
use crate::{ConnectionId, Engine};

const PREFIXES: [(&str, Kind); 2] = [("$queues.", Kind::Queue), ("$topics.", Kind::Topic)];

impl Engine {
    /// Any right on a destination's name lets its holder learn whether it exists.
    pub(super) fn show_entry(
        &self,
        from: ConnectionId,
        kind: EntryKind,
        name: &str,
    ) -> Result<Entry, Refusal> {
        let named = PREFIXES.iter().find_map(|it| Some((it.1, name.strip_prefix(it.0)?)));
        let Some((of, target)) = named.filter(|_| kind == EntryKind::JndiName) else {
            return self.entry(kind, name);
        };
        let on = object(of, target);
        if self.config.authorizes && !on.rights().iter().any(|right| self.may(from, right, &on)) {
            // Not for the audit log: every lookup of a bare name asks about both kinds.
            let cause = format!("this user has no right on a {of} of that name");
            let refusal = Refusal::new(ReasonCode::NOT_AUTHORIZED, target, cause);
            return Err(refusal.with_remedy("Ask an administrator for a grant."));
        } else if !self.is_static(of, target) {
            let cause = format!("no such static {of}");
            return Err(Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, target, cause));
        }
        let attributes = [("kind", of.to_string()), ("name", target.to_owned())];
        let attributes = attributes.map(|(key, value)| (key.to_owned(), value)).into();
        Ok(Entry { kind, name: name.to_owned(), attributes })
    }

    fn is_static(&self, kind: Kind, name: &str) -> bool {
        match kind {
            Kind::Queue => {
                !QueueName::is_pattern(name)
                    && self.names.get(name).is_some_and(|id| matches!(self.queues[id].kind, Local))
            }
            Kind::Topic => TopicName::new(name).is_ok_and(|it| self.topics.exactly(&it).is_some()),
        }
    }
}
