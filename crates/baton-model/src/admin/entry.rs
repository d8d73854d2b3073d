//! Entries: definitions that are only a name and attributes, which the engine keeps for others to read.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::attribute::Settings;
use crate::{ReasonCode, Refusal, Timestamp};

const MAX_NAME_BYTES: usize = 2048;
const MAX_ENTRY_BYTES: usize = 64 << 10;

macro_rules! kinds {
    ($($(#[$doc:meta])* $variant:ident $word:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum EntryKind { $($(#[$doc])* #[serde(rename = $word)] $variant,)* }

        impl EntryKind {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),* }
            }
        }
    };
}

kinds! {
    Process "process",
    Service "service",
    Listener "listener",
    Namelist "namelist",
    Authinfo "authinfo",
    Comminfo "comminfo",
    /// An MQSC authority record, as it was given. Grants are derived from these.
    Authrec "authrec",
    /// An MQSC channel authentication record, as it was given. Channels' rules are derived from these.
    Chlauth "chlauth",
    /// MQSC's name for a topic string.
    TopicObject "topic_object",
    /// An MQSC subscription, which a bridge carries out.
    Sub "sub",
    /// An MQSC channel of a type that has no counterpart.
    OtherChannel "other_channel",
    /// A changed `SYSTEM.DEFAULT` object of MQSC.
    Default "default",
    /// A JMS connection factory, by its JNDI name. Whoever may connect may look it up.
    Factory "factory",
    /// Another JNDI name of a destination or a factory. Likewise.
    JndiName "jndi_name",
    /// What a script gave the object of this name beyond its own attributes. It goes with the object.
    QueueExtras "queue_extras",
    TopicExtras "topic_extras",
    ChannelExtras "channel_extras",
    RouteExtras "route_extras",
    TransportExtras "transport_extras",
    StoreExtras "store_extras",
    /// Named after the product whose settings they are.
    ManagerExtras "manager_extras",
}

impl fmt::Display for EntryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Whoever may view the queue manager may read it, so it must hold no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: EntryKind,
    pub name: String,
    pub attributes: Settings,
}

impl Entry {
    pub fn check(&self) -> Result<(), Refusal> {
        let bytes = self.attributes.iter().map(|(name, value)| 8 + name.len() + value.len());
        let (code, cause) = if !(1..=MAX_NAME_BYTES).contains(&self.name.len()) {
            (ReasonCode::OBJECT_NAME_ERROR, format!("a name has 1 to {MAX_NAME_BYTES} bytes"))
        } else if bytes.sum::<usize>() > MAX_ENTRY_BYTES {
            (ReasonCode::OPTIONS_ERROR, format!("its attributes exceed {MAX_ENTRY_BYTES} bytes"))
        } else {
            return Ok(());
        };
        Err(Refusal::new(code, &self.name, cause).with_remedy("Shorten it."))
    }

    /// The name of its definition, whose settings are its attributes.
    pub fn stored_name(&self) -> String {
        format!("{}:{}", self.kind, self.name)
    }

    pub fn from_stored(stored_name: &str, attributes: &Settings) -> Option<Self> {
        let (word, name) = stored_name.split_once(':')?;
        let kind = *EntryKind::ALL.iter().find(|kind| kind.as_str() == word)?;
        Some(Self { kind, name: name.to_owned(), attributes: attributes.clone() })
    }
}

/// How a service or a listener is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryState {
    pub name: String,
    pub running: bool,
    /// A service's process.
    pub pid: Option<u32>,
    /// Where a listener accepts connections.
    pub address: Option<String>,
    pub since: Timestamp,
    /// Why it last failed to start, or ended.
    pub problem: Option<Refusal>,
}
