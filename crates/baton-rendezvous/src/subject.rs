//! Subjects: words joined by dots. A listener's may have `*` for a word, and `>` for the rest.

use std::fmt;

use crate::FormatError;
use crate::message::text_of;

const MAX_BYTES: usize = 255;
const MAX_WORD_BYTES: usize = 127;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject(String);

impl Subject {
    pub fn new(text: &str) -> Result<Self, FormatError> {
        let words = || text.split('.');
        let fault = if text.len() > MAX_BYTES {
            "is longer than 255 bytes"
        } else if words().any(str::is_empty) {
            "has an empty word"
        } else if words().any(|word| word.len() > MAX_WORD_BYTES) {
            "has a word longer than 127 bytes"
        } else if words().rev().skip(1).any(|word| word == ">") {
            "has a > before its end"
        } else if text.contains('\0') {
            "contains a NUL"
        } else {
            return Ok(Self(text.to_owned()));
        };
        Err(FormatError::Subject(fault))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn has_wildcard(&self) -> bool {
        self.words().any(|word| word == "*" || word == ">")
    }

    /// Whether it is Rendezvous's own, as advisories are.
    pub fn is_system(&self) -> bool {
        self.words().next() == Some("_RV")
    }

    /// Whether a listener on this hears `subject`. No wildcard stands for a first word that begins
    /// with `_`, as those of inboxes and advisories do.
    pub fn matches(&self, subject: &Self) -> bool {
        let mut words = subject.words();
        for (index, wanted) in self.words().enumerate() {
            let Some(word) = words.next() else { return false };
            let is_reserved = index == 0 && word.starts_with('_');
            match wanted {
                ">" => return !is_reserved,
                "*" if !is_reserved => {}
                _ if wanted == word => {}
                _ => return false,
            }
        }
        words.next().is_none()
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.0.split('.')
    }

    /// The number of words, then each between a length and a NUL. The length counts both.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![self.words().count() as u8];
        for word in self.words() {
            bytes.push(word.len() as u8 + 2);
            bytes.extend(word.bytes().chain([0]));
        }
        bytes
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let malformed = || FormatError::Subject("is malformed");
        let (&count, mut rest) = bytes.split_first().ok_or_else(malformed)?;
        let mut words = Vec::new();
        for _ in 0..count {
            let split = rest.first().and_then(|length| rest.split_at_checked(usize::from(*length)));
            let Some(([_, word @ .., 0], after)) = split else { return Err(malformed()) };
            words.push(text_of(word));
            rest = after;
        }
        if !rest.is_empty() || words.iter().any(|word| word.contains('.')) {
            return Err(malformed());
        }
        Self::new(&words.join("."))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
