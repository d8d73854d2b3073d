//! Topic names, and the wildcards that subscribe to many.
//!
//! Levels are separated by `.` as in EMS or `/` as in MQ, which mean the same. `*` or `+` stands
//! for one level, a final `>` for one or more, and `#` for any number or none.

use std::fmt;
use std::sync::Arc;

use crate::limits::MAX_NAME_CHARS;
use crate::{ReasonCode, Refusal};

const MAX_LEVELS: usize = 64;

/// A valid topic name, with or without wildcards.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopicName(Arc<str>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level<'a> {
    Literal(&'a str),
    One,
    /// Any number of levels, or none.
    Any,
}

impl TopicName {
    pub fn new(name: &str) -> Result<Self, Refusal> {
        let topic = Self(name.into());
        let count = topic.words().count();
        let is_partial = |word: &str| word.len() > 1 && word.contains(['*', '>']);
        let cause = if name.is_empty() {
            "the name is empty".to_owned()
        } else if name.chars().count() > MAX_NAME_CHARS || count > MAX_LEVELS {
            format!("a topic may have {MAX_NAME_CHARS} characters and {MAX_LEVELS} levels")
        } else if let Some(c) = name.chars().find(|c| c.is_control()) {
            format!("the name contains {c:?}")
        } else if topic.words().any(is_partial) {
            "a wildcard must be a whole level".to_owned()
        } else if topic.words().take(count - 1).any(|word| word == ">") {
            "`>` must be the last level".to_owned()
        } else {
            return Ok(topic);
        };
        Err(Refusal::new(ReasonCode::OBJECT_NAME_ERROR, name, cause).with_remedy(
            "Use a name such as prices.eu, or a pattern such as prices.* or prices.>.",
        ))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The levels as they are written.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.split(['.', '/'])
    }

    pub fn levels(&self) -> impl Iterator<Item = Level<'_>> {
        let levels = |word| match word {
            "*" | "+" => [Some(Level::One), None],
            ">" => [Some(Level::One), Some(Level::Any)],
            "#" => [Some(Level::Any), None],
            _ => [Some(Level::Literal(word)), None],
        };
        self.words().flat_map(levels).flatten()
    }

    pub fn has_wildcard(&self) -> bool {
        self.levels().any(|level| !matches!(level, Level::Literal(_)))
    }

    /// Whether this pattern matches every topic that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let theirs: Vec<Level<'_>> = other.levels().collect();
        // Element n: our levels so far cover their first n.
        let mut reached = vec![false; theirs.len() + 1];
        reached[0] = true;
        for ours in self.levels() {
            if ours == Level::Any {
                (1..reached.len()).for_each(|n| reached[n] |= reached[n - 1]);
                continue;
            }
            for (n, level) in theirs.iter().enumerate().rev() {
                reached[n + 1] =
                    reached[n] && (ours == *level || (ours == Level::One && *level != Level::Any));
            }
            reached[0] = false;
        }
        reached[theirs.len()]
    }

    /// Whether some topic might match both. It errs towards yes past a `#` or `>`.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let (mut ours, mut theirs) = (self.levels(), other.levels());
        loop {
            match (ours.next(), theirs.next()) {
                (Some(Level::Any), _) | (_, Some(Level::Any)) | (None, None) => return true,
                (Some(Level::Literal(a)), Some(Level::Literal(b))) if a != b => return false,
                (None, _) | (_, None) => return false,
                _ => {}
            }
        }
    }

    /// It is one of EMS's monitor topics, or a pattern over only those.
    pub fn is_monitor(&self) -> bool {
        let mut words = self.words();
        self.is_reserved()
            && [words.next(), words.next()] == [Some("$sys"), Some("monitor")]
            && words.next().is_some()
    }

    /// It belongs to the queue manager, so no leading wildcard matches it.
    pub fn is_reserved(&self) -> bool {
        self.0.starts_with('$')
    }
}

impl fmt::Display for TopicName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_only_what_is_narrower() {
        let covers = |a, b| TopicName::new(a).unwrap().covers(&TopicName::new(b).unwrap());
        assert!(
            covers("a.>", "a.*.c")
                && covers("#", "a.>")
                && covers("a/+", "a.*")
                && covers(">", "a/#")
        );
        assert!(!covers("a.*", "a.>") && !covers("a.b", "a.*") && !covers("a.>", "a/#"));
    }

    #[test]
    fn wildcards_are_whole_levels() {
        for name in ["a.*.c", "a.>", ">", "a/+/#/z", "#"] {
            assert!(TopicName::new(name).unwrap().has_wildcard(), "{name}");
        }
        assert!(!TopicName::new("C#/C++/New York").unwrap().has_wildcard());
        for name in ["", "a*", "a.>.c", "a\n", &"a.".repeat(64)] {
            assert_eq!(TopicName::new(name).unwrap_err().code, ReasonCode::OBJECT_NAME_ERROR);
        }
    }
}
