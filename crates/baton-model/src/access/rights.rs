//! What a grant allows.

#![warn(missing_docs)]

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Something that a grant can allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Right {
    /// To connect to the queue manager.
    Connect,
    /// To put on a queue.
    Send,
    /// To get from a queue.
    Receive,
    /// To read a queue without consuming.
    Browse,
    /// To publish on a topic.
    Publish,
    /// To subscribe, without being durable.
    Subscribe,
    /// To make, use, change and end durable subscriptions.
    Durable,
    /// To use a durable subscription that exists.
    UseDurable,
    /// To create the object.
    Create,
    /// To see its definition and counts.
    View,
    /// To create, view, change and delete it.
    Administer,
}

const NAMES: [(Right, &str); 11] = [
    (Right::Connect, "connect"),
    (Right::Send, "send"),
    (Right::Receive, "receive"),
    (Right::Browse, "browse"),
    (Right::Publish, "publish"),
    (Right::Subscribe, "subscribe"),
    (Right::Durable, "durable"),
    (Right::UseDurable, "use_durable"),
    (Right::Create, "create"),
    (Right::View, "view"),
    (Right::Administer, "administer"),
];

impl Right {
    /// Whether it is about definitions, rather than about messages or connecting.
    #[doc(hidden)]
    pub fn is_administrative(self) -> bool {
        matches!(self, Self::Create | Self::View | Self::Administer)
    }

    /// The rights on the same object of which any one gives this.
    #[doc(hidden)]
    pub fn given_by(self) -> Rights {
        match self {
            Self::UseDurable => Rights::of(&[self, Self::Durable]),
            Self::Create | Self::View => Rights::of(&[self, Self::Administer]),
            _ => self.into(),
        }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES[*self as usize].1)
    }
}

impl FromStr for Right {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word = text.trim().to_ascii_lowercase().replace('-', "_");
        let found = NAMES.iter().find(|(_, name)| *name == word).map(|(right, _)| *right);
        found.ok_or_else(|| {
            let names = NAMES.map(|(_, name)| name).join(", ");
            format!("`{text:.64}` is not a right; expected one of {names}")
        })
    }
}

/// A set of rights. As text, their names with commas between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Right>", into = "Vec<Right>")]
pub struct Rights(u16);

impl Rights {
    /// The set of these.
    pub fn of(rights: &[Right]) -> Self {
        Self(rights.iter().fold(0, |bits, right| bits | 1 << *right as u16))
    }

    /// Whether it has none.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether it has this one.
    pub fn contains(self, right: Right) -> bool {
        self.meets(right.into())
    }

    #[doc(hidden)]
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// These and the others.
    #[must_use]
    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// These, less the others.
    #[must_use]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Each right in it.
    pub fn iter(self) -> impl Iterator<Item = Right> {
        NAMES.into_iter().map(|(right, _)| right).filter(move |right| self.contains(*right))
    }
}

impl From<Right> for Rights {
    fn from(right: Right) -> Self {
        Self::of(&[right])
    }
}

impl From<Vec<Right>> for Rights {
    fn from(rights: Vec<Right>) -> Self {
        Self::of(&rights)
    }
}

impl From<Rights> for Vec<Right> {
    fn from(rights: Rights) -> Self {
        rights.iter().collect()
    }
}

impl fmt::Display for Rights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.iter().map(|right| right.to_string()).collect::<Vec<_>>().join(","))
    }
}

impl FromStr for Rights {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split(',').map(str::parse).collect::<Result<Vec<Right>, _>>().map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_right_prints_as_it_reads_and_as_json_has_it() {
        for (right, name) in NAMES {
            assert_eq!((name.parse(), right.to_string()), (Ok(right), name.to_owned()));
            assert_eq!(serde_json::to_value(right).unwrap(), name);
        }
        assert_eq!("View, use-durable".parse::<Rights>().unwrap().to_string(), "use_durable,view");
        assert!("send,".parse::<Rights>().is_err());
    }
}
