//! Attribute values that are one of a few words.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::values::Rank;

/// Variants rank in the order written. Any letter case is read, with or without `_` or `-`.
macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal $(| $also:literal)*),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum $name { $($variant),* }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let bare = |word: &str| word.trim().to_ascii_lowercase().replace(['_', '-'], "");
                $(if [$word $(, $also)*].into_iter().any(|word| bare(word) == bare(text)) {
                    return Ok(Self::$variant);
                })*
                Err(format!("expected one of {}", [$($word),*].join(", ")))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $word),* })
            }
        }

        impl Rank for $name {
            fn rank(&self) -> u64 {
                *self as u64
            }
        }
    )*};
}

choices! {
    /// A wildcard entry, which others inherit from, counts as a model.
    QueueType { Local "local", Alias "alias", Model "model", Remote "remote" }
    Usage { Normal "normal", Xmit "xmit" | "xmitq" | "transmission" }
    GatewayType {
        Sender "sender" | "sdr", Receiver "receiver" | "rcvr", Multicast "multicast", Route "route",
        Amqp "amqp", Tibrv "tibrv"
    }
    ZoneType { MultiHop "mhop", OneHop "1hop" }
    DefinitionType { Temporary "temporary" | "tempdyn", Permanent "permanent" | "permdyn" }
    OverflowPolicy { Default "default", DiscardOld "discard_old", RejectIncoming "reject_incoming" }
    Order { Priority "priority", Group "group", Strict "strict" }
    TriggerType { First "first", Every "every", Depth "depth", None "none" }
    OnPoison { Halt "halt", DeadLetter "dead_letter" }
    Trace { Off "off" | "false", Basic "basic" | "true" | "on" | "", Body "body" }
    /// With `Exception`, a channel's start and its orderly end give no event message.
    ChannelEvents { Disabled "disabled" | "false", Exception "exception", Enabled "enabled" | "true" }
    StoreType { File "file", Mstore "mstore", Dbstore "dbstore" }
    /// The delivery mode of what a transport imports.
    ImportMode {
        AsSent "as_sent",
        Persistent "persistent" | "tibems_persistent",
        NonPersistent "non_persistent" | "tibems_non_persistent" | "tibems_reliable" | "reliable"
    }
    /// Whether a confirmation waits for the store to sync.
    StoreMode { Sync "sync", Async "async" }
    /// When a client waits for the outcome of a non-persistent put outside a unit of work.
    NpsendCheck {
        Always "always", Never "never", TempDest "temp_dest", Auth "auth", TempAuth "temp_auth"
    }
}
