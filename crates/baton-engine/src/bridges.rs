//! Bridges, which copy what is put on one destination to another.

use std::collections::BTreeMap;
use std::fmt;

use baton_model::address::Kind;
use baton_model::attribute::Settings;
use baton_model::record::QueueId;
use baton_model::{QueueName, ReasonCode, Refusal, Selector, TopicName};

use crate::topics::Tree;

/// A source or a target.
#[derive(Clone, PartialEq, Eq)]
pub struct End {
    pub kind: Kind,
    /// Topics and queues have the same wildcards.
    pub name: TopicName,
}

pub struct Bridge {
    pub source: End,
    pub target: End,
    pub selector: Option<Selector>,
}

#[derive(Default)]
pub struct Bridges {
    pub defined: BTreeMap<QueueId, Bridge>,
    by_source: Tree<QueueId>,
}

impl End {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let refuse = |cause| Refusal::new(ReasonCode::OBJECT_NAME_ERROR, text, cause);
        let (kind, name) = match text.split_once(':') {
            Some(("queue", name)) => (Kind::Queue, name),
            Some(("topic", name)) => (Kind::Topic, name),
            _ => {
                let refusal = refuse("it does not say whether it is a queue or a topic");
                return Err(refusal.with_remedy("Write queue:NAME or topic:NAME."));
            }
        };
        let end = Self { kind, name: TopicName::new(name.strip_prefix("//").unwrap_or(name))? };
        if end.name.is_reserved() {
            let refusal = refuse("names that start with `$` cannot be bridged");
            return Err(refusal.with_remedy("Use another queue or topic."));
        }
        Ok(end)
    }

    /// In a queue's name, MQ's topic wildcards are ordinary characters.
    pub fn has_wildcard(&self) -> bool {
        match self.kind {
            Kind::Queue => QueueName::is_pattern(self.name.as_str()),
            Kind::Topic => self.name.has_wildcard(),
        }
    }

    pub fn is(&self, kind: Kind, name: &str) -> bool {
        self.kind == kind
            && match kind {
                Kind::Queue => self.name.as_str() == name,
                Kind::Topic => self.name.words().eq(name.split(['.', '/'])),
            }
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.name)
    }
}

impl Bridge {
    pub fn new(source: &str, target: &str, selector: Option<&str>) -> Result<Self, Refusal> {
        let parse = |text| Selector::parse(text).map_err(|error| error.refusal(source));
        let selector = selector.filter(|text| !text.trim().is_empty()).map(parse).transpose()?;
        Ok(Self { source: End::parse(source)?, target: End::parse(target)?, selector })
    }

    /// It is stored under the name of its source.
    pub fn from_settings(source: &str, settings: &Settings) -> Result<Self, Refusal> {
        let get = |name| settings.get(name).map(String::as_str);
        Self::new(source, get("target").unwrap_or_default(), get("selector"))
    }

    pub fn settings(&self) -> Settings {
        let selector = self.selector.iter().map(|it| ("selector".into(), it.as_str().into()));
        selector.chain([("target".into(), self.target.to_string())]).collect()
    }
}

impl Bridges {
    pub fn add(&mut self, id: QueueId, bridge: Bridge) {
        self.by_source.insert(&bridge.source.name, id);
        self.defined.insert(id, bridge);
    }

    pub fn remove(&mut self, id: QueueId) -> Bridge {
        let bridge = self.defined.remove(&id).expect("the bridge exists");
        self.by_source.remove(&bridge.source.name, &id);
        bridge
    }

    /// Those whose source, of either kind, is this very pattern.
    pub fn with_source(&self, pattern: &TopicName) -> &[QueueId] {
        self.by_source.exactly(pattern)
    }

    /// Those that copy from this destination, oldest first. None copies to where it copies from.
    pub fn from(&self, kind: Kind, name: &TopicName) -> Vec<QueueId> {
        let applies = |id: &QueueId| {
            let Bridge { source, target, .. } = &self.defined[id];
            (source.is(kind, name.as_str()) || (source.kind == kind && source.has_wildcard()))
                && !target.is(kind, name.as_str())
        };
        let mut found: Vec<_> = self.by_source.matching(name).copied().filter(applies).collect();
        found.sort_unstable();
        found
    }

    /// Refuses if a bridge names this very destination.
    pub fn check_not_an_end(&self, kind: Kind, name: &str) -> Result<(), Refusal> {
        let names_it = |it: &&Bridge| it.source.is(kind, name) || it.target.is(kind, name);
        self.defined.values().find(names_it).map_or(Ok(()), |Bridge { source, target, .. }| {
            let cause = format!("the bridge from {source} to {target} needs it");
            Err(Refusal::new(ReasonCode::OBJECT_IN_USE, name, cause)
                .with_remedy("Delete that first, with `baton bridge delete`."))
        })
    }
}
