//! What a definition sets itself, and what it inherits from wildcard entries.

use super::catalogue::Inheritance;
use super::{Attribute, CATALOGUE, QueueAttributes, QueueType, Settings, Usage};
use crate::address::Kind;
use crate::name::closest;
use crate::wire::TEMPORARY_PATTERN;
use crate::{ReasonCode, Refusal};

/// The value that unsets an attribute.
pub const INHERIT: &str = "inherit";

/// A definition's own settings with `changes` applied, each under its first name and as it prints;
/// or the first thing wrong with them.
pub fn amend(
    (kind, object): (Kind, &str),
    own: &Settings,
    changes: &Settings,
) -> Result<Settings, Refusal> {
    let refuse = |cause: String| Refusal::new(ReasonCode::OPTIONS_ERROR, object, cause);
    let is_known = |attribute: &&Attribute| kind == Kind::Queue || attribute.on_topics;
    let (mut amended, mut seen) = (own.clone(), Vec::new());
    for (name, value) in changes {
        let attribute = Attribute::find(name).filter(is_known).ok_or_else(|| {
            let names = || CATALOGUE.iter().filter(is_known).map(|attribute| attribute.name);
            refuse(format!("a {kind} has no attribute `{name:.64}`")).with_remedy(
                match closest(name, names()) {
                    Some(meant) => format!("Did you mean `{meant}`?"),
                    None => format!("Use one of {}.", names().collect::<Vec<_>>().join(", ")),
                },
            )
        })?;
        if seen.contains(&attribute.name) {
            return Err(refuse(format!("`{}` is given twice", attribute.name)));
        }
        seen.push(attribute.name);
        amended.remove(attribute.name);
        if value.trim() != INHERIT || attribute.name == "description" {
            let parsed = (attribute.alone(value))
                .map_err(|why| refuse(format!("{}={value:.64}: {why}", attribute.name)))?;
            // To EMS, a prefetch of 0 means to inherit.
            if attribute.name != "prefetch" || parsed.prefetch.is_some() {
                amended.insert(attribute.name.to_owned(), attribute.value_in(&parsed));
            }
        }
    }
    contradiction((kind, object), &QueueAttributes::resolve(&amended, &[]))
        .map_or(Ok(amended), |cause| Err(refuse(cause)))
}

fn contradiction((of, object): (Kind, &str), attributes: &QueueAttributes) -> Option<String> {
    let (kind, usual) = (attributes.kind, QueueAttributes::default());
    let misplaced = CATALOGUE.iter().find(|attribute| {
        !attribute.applies_to(kind) && attribute.value_in(attributes) != attribute.value_in(&usual)
    });
    let others = [&attributes.backout_queue, &attributes.expiry_queue, &attributes.target];
    if let Some(attribute) = misplaced.filter(|_| of == Kind::Queue) {
        Some(format!("a queue of type {kind} has no attribute `{}`", attribute.name))
    } else if kind == QueueType::Alias && attributes.target.is_none() {
        Some("an alias needs a target".to_owned())
    } else if kind == QueueType::Remote && attributes.remote_manager.is_empty() {
        Some("a remote queue needs a remote_manager".to_owned())
    } else if attributes.xmit_queue.is_some() && attributes.remote_manager.len() > 1 {
        Some("with several queue managers, each has its own transmission queue".to_owned())
    } else if let Some(name) = attributes.unfit_for_transmission() {
        Some(format!("a transmission queue has no attribute `{name}`"))
    } else if object == TEMPORARY_PATTERN && (!attributes.get || attributes.order != usual.order) {
        Some(
            "admin replies come on temporary queues, so these keep their `get` and `order`"
                .to_owned(),
        )
    } else if others.iter().any(|other| other.as_deref() == Some(object)) {
        Some("a queue cannot be its own target, backout queue or expiry queue".to_owned())
    } else {
        None
    }
}

impl Attribute {
    /// The defaults, but for this value.
    fn alone(&self, value: &str) -> Result<QueueAttributes, String> {
        let mut attributes = QueueAttributes::default();
        (self.parse)(&mut attributes, value).map(|()| attributes)
    }

    fn choose<'a>(&self, own: &'a Settings, parents: &[&'a Settings]) -> Option<&'a String> {
        let rank = |value: &&String| self.alone(value).map_or(0, |parsed| (self.rank)(&parsed));
        let own = own.get(self.name);
        let given = parents.iter().filter_map(|parent| parent.get(self.name));
        match self.inheritance {
            Inheritance::Never => own,
            Inheritance::Least => own.or_else(|| given.min_by_key(rank)),
            Inheritance::Most => own.or_else(|| given.max_by_key(rank)),
            Inheritance::Accumulates => given.chain(own).max_by_key(rank),
        }
    }
}

impl QueueAttributes {
    /// A link counts on messages leaving in their order, and by no other way.
    fn unfit_for_transmission(&self) -> Option<&'static str> {
        let usual = Self::default();
        let misfits = [
            ("order", self.order != usual.order),
            ("token", self.token),
            ("fifo", self.fifo),
            ("redelivery_delay", self.redelivery_delay > 0),
            ("backout_threshold", self.backout_threshold > 0),
            ("max_redelivery", self.max_redelivery > 0),
            ("global", self.global),
            ("import", !self.import.is_empty()),
            ("export", !self.export.is_empty()),
        ];
        misfits.into_iter().find(|it| it.1 && self.usage == Usage::Xmit).map(|it| it.0)
    }

    /// What settings from [`amend`] come to, under those of the wildcard entries that match. Where
    /// values have no order, the first of `parents` wins.
    pub fn resolve(own: &Settings, parents: &[&Settings]) -> Self {
        let mut attributes = Self::default();
        for attribute in CATALOGUE {
            if let Some(value) = attribute.choose(own, parents) {
                (attribute.parse)(&mut attributes, value).expect("it was checked when it was set");
            }
        }
        attributes
    }

    /// The attributes whose values do not follow from `own`.
    pub fn inherited(&self, own: &Settings) -> Vec<String> {
        let alone = Self::resolve(own, &[]);
        let differing = CATALOGUE.iter().filter(|it| it.value_in(self) != it.value_in(&alone));
        differing.map(|attribute| attribute.name.to_owned()).collect()
    }

    /// Every value that a topic has, as text.
    pub fn of_topic(&self) -> Settings {
        let attributes = CATALOGUE.iter().filter(|attribute| attribute.on_topics);
        attributes.map(|it| (it.name.to_owned(), it.value_in(self))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::attribute::OverflowPolicy;

    fn pairs(text: &str) -> Settings {
        let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    fn own(text: &str) -> Result<Settings, Refusal> {
        amend((Kind::Queue, "Q"), &Settings::new(), &pairs(text))
    }

    fn under(text: &str, parents: [&str; 2]) -> QueueAttributes {
        let parents = parents.map(|parent| own(parent).unwrap());
        QueueAttributes::resolve(&own(text).unwrap(), &parents.each_ref())
    }

    #[test]
    fn every_spelling_sets_the_same_attribute() {
        for name in ["max_depth", "max-depth", "MAXDEPTH", "maxdepth", "maxmsgs"] {
            assert_eq!(own(&format!("{name}=7")), Ok(pairs("max_depth=7")), "{name}");
        }
        assert_eq!(
            own("overflowPolicy=discardOld flowControl= expiration=90 trace="),
            Ok(pairs("overflow_policy=discard_old flow_control=262144 expiration=90s trace=basic"))
        );
    }

    #[test]
    fn every_printed_value_reads_back_the_same() {
        let changed = under("put=no boqname=B prefetch=none hold_timeout=1500ms", ["", ""]);
        let printed = CATALOGUE.iter().map(|it| (it.name.to_owned(), it.value_in(&changed)));
        let read = amend((Kind::Queue, "Q"), &Settings::new(), &printed.collect()).unwrap();
        assert_eq!(QueueAttributes::resolve(&read, &[]), changed);
    }

    #[test]
    fn inheritance_is_as_in_ems() {
        assert_eq!(under("", ["maxmsgs=0", "maxmsgs=9"]).max_depth, 9);
        assert_eq!(under("maxmsgs=20", ["maxmsgs=3", "maxmsgs=9"]).max_depth, 20);
        assert_eq!(under("prefetch=0", ["prefetch=none", "prefetch=4"]).prefetch, Some(4));
        assert_eq!(under("", ["prefetch=none", ""]).prefetch, Some(0));
        assert!(under("sender_name=false", ["", "sender_name=true"]).sender_name);
        let policies = ["overflowPolicy=rejectIncoming", "overflowPolicy=discardOld"];
        assert_eq!(under("", policies).overflow_policy, OverflowPolicy::RejectIncoming);
        let child = under("turn=5", ["description=x order=strict", "token=true"]);
        assert_eq!(child.inherited(&pairs("turn=5")), ["order"]);
        let unset = amend((Kind::Queue, "Q"), &pairs("turn=5"), &pairs("turn=inherit"));
        assert_eq!(unset, Ok(Settings::new()));
    }

    #[test]
    fn mistakes_name_their_cause() {
        assert_eq!(own("max_dept=1").unwrap_err().remedy, "Did you mean `max_depth`?");
        for (text, cause) in [
            ("max_depth=-1", "max_depth=-1"),
            ("MAXDEPTH=1 maxmsgs=2", "twice"),
            ("backout_queue=Q", "its own"),
            ("turn=0", "from 1"),
            ("order=fifo", "one of priority, group, strict"),
            ("type=alias", "needs a target"),
            ("type=alias target=B max_depth=1", "no attribute `max_depth`"),
            ("target=B", "no attribute `target`"),
            ("type=remote remote_name=R", "needs a remote_manager"),
            ("usage=xmit redelivery_delay=1", "no attribute `redelivery_delay`"),
            ("channel=C", "no attribute `channel`"),
        ] {
            assert!(own(text).unwrap_err().cause.contains(cause), "{text}");
        }
        let refusal = amend((Kind::Topic, "t"), &Settings::new(), &pairs("turn=2")).unwrap_err();
        assert_eq!(refusal.cause, "a topic has no attribute `turn`");
    }
}
