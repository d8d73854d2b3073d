//! What a script or a file defines, still in EMS's terms.

use std::fmt;

use baton_model::access::{self, Principal};
use baton_model::address::Kind;

use super::words::{Commas, Parsed, Property, Words, value_of};

/// Each comes after those that it may name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Noun {
    Store,
    Channel,
    Transport,
    Route,
    Queue,
    Topic,
    Bridge,
    Durable,
    Factory,
    JndiName,
    User,
    Group,
    Connection,
}

const NOUNS: [(Noun, &str, &str); 13] = [
    (Noun::Store, "store", "stores"),
    (Noun::Channel, "channel", "channels"),
    (Noun::Transport, "transport", "transports"),
    (Noun::Route, "route", "routes"),
    (Noun::Queue, "queue", "queues"),
    (Noun::Topic, "topic", "topics"),
    (Noun::Bridge, "bridge", "bridges"),
    (Noun::Durable, "durable", "durables"),
    (Noun::Factory, "factory", "factories"),
    (Noun::JndiName, "jndiname", "jndinames"),
    (Noun::User, "user", "users"),
    (Noun::Group, "group", "groups"),
    (Noun::Connection, "connection", "connections"),
];

impl Noun {
    pub fn find(word: &str) -> Option<Self> {
        NOUNS.iter().find(|it| it.1.eq_ignore_ascii_case(word)).map(|it| it.0)
    }

    pub fn find_plural(word: &str) -> Option<Self> {
        NOUNS.iter().find(|it| it.2.eq_ignore_ascii_case(word)).map(|it| it.0)
    }

    pub fn plural(self) -> &'static str {
        NOUNS[self as usize].2
    }

    /// As a sentence begins.
    pub fn title(self) -> String {
        let (first, rest) = NOUNS[self as usize].1.split_at(1);
        if self == Self::JndiName { "JNDI name".to_owned() } else { first.to_uppercase() + rest }
    }

    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Queue => Some(Kind::Queue),
            Self::Topic => Some(Kind::Topic),
            _ => None,
        }
    }

    pub fn commas(self) -> Commas {
        match self {
            Self::Route | Self::Factory => Commas::MayJoin,
            _ => Commas::Separate,
        }
    }
}

impl From<Kind> for Noun {
    fn from(kind: Kind) -> Self {
        if kind == Kind::Queue { Self::Queue } else { Self::Topic }
    }
}

impl fmt::Display for Noun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NOUNS[*self as usize].1)
    }
}

pub fn parse_kind(word: &str) -> Parsed<Kind> {
    let kind = Noun::find(word.trim()).and_then(Noun::kind);
    kind.ok_or_else(|| format!("Invalid destination type '{word:.64}'; expected queue or topic"))
}

/// `queue:NAME` or `topic:NAME`.
pub fn parse_end(text: &str) -> Parsed<(Kind, String)> {
    let parts = text.split_once(':');
    let (kind, name) =
        parts.ok_or_else(|| format!("'{text:.64}' is not queue:NAME or topic:NAME"))?;
    Ok((parse_kind(kind)?, name.trim().to_owned()))
}

/// Something that is only a name and properties.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub noun: Noun,
    pub name: String,
    pub properties: Vec<Property>,
}

impl Object {
    /// Its name, and then its properties.
    pub fn parse(noun: Noun, words: &mut Words<'_>) -> Parsed<Self> {
        let name = words.word(&format!("{noun}'s name"))?;
        Ok(Self { noun, name, properties: words.properties(noun.commas())? })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        value_of(&self.properties, name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bridge {
    pub source: (Kind, String),
    pub target: (Kind, String),
    pub selector: Option<String>,
}

impl Bridge {
    /// Its source and its target, as `queue:NAME` or `topic:NAME`.
    pub fn ends(&self) -> (String, String) {
        let end = |(kind, name): &(Kind, String)| format!("{kind}:{name}");
        (end(&self.source), end(&self.target))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acl {
    pub to: Principal,
    /// The queue manager stands for `admin`.
    pub on: access::Object,
    /// In lower case.
    pub permissions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Password {
    Empty,
    Plain(String),
    /// Hashed or mangled, in a way that TIBCO does not publish.
    ServerWritten,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    /// A parameter of `tibemsd.conf`.
    Server(Property),
    /// A store, channel, transport, route, queue, topic or factory.
    Object(Object),
    Bridge(Bridge),
    Durable {
        topic: String,
        durable: Object,
    },
    /// It stands for a queue, a topic or another JNDI name.
    JndiName {
        name: String,
        noun: Noun,
        target: String,
    },
    User {
        name: String,
        description: String,
        password: Password,
    },
    Group {
        name: String,
        description: String,
    },
    Members {
        group: String,
        users: Vec<String>,
    },
    Acl(Acl),
}

impl Definition {
    /// `TOPIC NAME PROPERTIES`.
    pub fn parse_durable(words: &mut Words<'_>) -> Parsed<Self> {
        let topic = words.word("topic's name")?;
        Ok(Self::Durable { topic, durable: Object::parse(Noun::Durable, words)? })
    }

    /// What it makes, under a name that nothing else of that kind may have.
    pub fn subject(&self) -> Option<(Noun, String)> {
        Some(match self {
            Self::Object(object) => (object.noun, object.name.clone()),
            Self::Bridge(bridge) => {
                let (source, target) = bridge.ends();
                (Noun::Bridge, format!("{source} to {target}"))
            }
            Self::Durable { durable, .. } if durable.get("route").is_some() => return None,
            Self::Durable { durable, .. } => {
                let client = durable.get("clientid").map(|id| format!("{id}:"));
                (Noun::Durable, client.unwrap_or_default() + &durable.name)
            }
            Self::JndiName { name, .. } => (Noun::JndiName, name.clone()),
            Self::User { name, .. } => (Noun::User, name.clone()),
            Self::Group { name, .. } => (Noun::Group, name.clone()),
            Self::Server(_) | Self::Members { .. } | Self::Acl(_) => return None,
        })
    }
}
