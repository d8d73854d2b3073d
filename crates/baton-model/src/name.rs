//! Queue names.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use crate::limits::MAX_NAME_CHARS;
use crate::{ReasonCode, Refusal};

/// A valid queue name. Names are case-sensitive and cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct QueueName(Arc<str>);

impl QueueName {
    /// Checks a name that a user chose.
    pub fn new(name: &str) -> Result<Self, Refusal> {
        let forbidden = |c: &char| c.is_control() || c.is_whitespace() || "*>?".contains(*c);
        let cause = if name.is_empty() {
            "the name is empty".to_owned()
        } else if name.chars().count() > MAX_NAME_CHARS {
            format!("the name is longer than {MAX_NAME_CHARS} characters")
        } else if name.starts_with('$') {
            "names that start with `$` belong to the queue manager".to_owned()
        } else if name.contains("://") {
            "a name with `://` would read as an address".to_owned()
        } else if let Some(c) = name.chars().find(forbidden) {
            format!("the name contains {c:?}")
        } else {
            return Ok(Self::trusted(name));
        };
        Err(Refusal::new(ReasonCode::OBJECT_NAME_ERROR, name, cause))
    }

    /// Also allows the name of a wildcard entry.
    pub fn or_pattern(name: &str) -> Result<Self, Refusal> {
        if name != crate::wire::TEMPORARY_PATTERN {
            Self::new(&name.replace(['*', '>'], "x"))
                .map_err(|refusal| Refusal::new(refusal.code, name, refusal.cause))?;
        }
        if Self::is_pattern(name) {
            crate::TopicName::new(name)?;
        }
        Ok(Self::trusted(name))
    }

    pub fn is_pattern(name: &str) -> bool {
        name.contains(['*', '>'])
    }

    /// Takes a name that the queue manager made or stored itself.
    pub fn trusted(name: &str) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Matches an exact name, or a prefix followed by `*`.
    pub fn matches(&self, pattern: &str) -> bool {
        match pattern.strip_suffix('*') {
            Some(prefix) => self.0.starts_with(prefix),
            None => *self.0 == *pattern,
        }
    }
}

impl Borrow<str> for QueueName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for QueueName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The known word that `word` was most likely meant to be.
pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    known
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, candidate)| *distance <= 1 + candidate.len() / 4)
        .min()
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_from_mq_and_ems_are_valid() {
        for name in ["DEV.QUEUE.1", "a/b%c_d", "订单", &"x".repeat(249)] {
            assert_eq!(QueueName::new(name).unwrap().as_str(), name);
        }
    }

    #[test]
    fn bad_names_are_refused() {
        for name in ["", "a b", "a\n", "a.*", "a.>", "$admin", "queue://a", &"x".repeat(250)] {
            assert_eq!(QueueName::new(name).unwrap_err().code, ReasonCode::OBJECT_NAME_ERROR);
        }
    }
}
