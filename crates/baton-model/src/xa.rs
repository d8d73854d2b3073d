//! Branches of global transactions: their names and states.

#![warn(missing_docs)]

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use crate::prepared::{Answer, PreparedGet, PreparedPut, PreparedRoute, StoredBranch};
use crate::{ReasonCode, Refusal};

/// The longest global id or branch qualifier, as XA has it.
const MAX_PART_BYTES: usize = 64;

/// A transaction manager's name for a branch. As text it is `FORMAT:GLOBAL:QUALIFIER`, the first in
/// decimal and the others in hex.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Xid {
    format_id: i32,
    global_id: Box<[u8]>,
    qualifier: Box<[u8]>,
}

impl Xid {
    /// The global id takes 1 to 64 bytes, and the qualifier up to 64. The format may not be -1.
    pub fn new(format_id: i32, global_id: &[u8], qualifier: &[u8]) -> Result<Self, Refusal> {
        let xid = Self { format_id, global_id: global_id.into(), qualifier: qualifier.into() };
        let cause = if format_id == -1 {
            "the format -1 means no XID"
        } else if !(1..=MAX_PART_BYTES).contains(&global_id.len()) {
            "an XID's global id takes 1 to 64 bytes"
        } else if qualifier.len() > MAX_PART_BYTES {
            "an XID's qualifier takes at most 64 bytes"
        } else {
            return Ok(xid);
        };
        Err(Refusal::new(ReasonCode::OPTIONS_ERROR, xid, cause))
    }

    /// The number that says how to read the other two parts.
    pub fn format_id(&self) -> i32 {
        self.format_id
    }

    /// Names the global transaction.
    pub fn global_id(&self) -> &[u8] {
        &self.global_id
    }

    /// Names this branch of it.
    pub fn qualifier(&self) -> &[u8] {
        &self.qualifier
    }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair[0])? << 4 | digit(*pair.get(1)?)?) as u8);
    text.as_bytes().chunks(2).map(byte).collect()
}

impl FromStr for Xid {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let parts = || {
            let (format_id, rest) = text.split_once(':')?;
            let (global_id, qualifier) = rest.split_once(':')?;
            Some((format_id.parse().ok()?, from_hex(global_id)?, from_hex(qualifier)?))
        };
        let (format_id, global_id, qualifier) = parts().ok_or_else(|| {
            let cause = "expected an XID such as 1:0a0b:01, with its last two parts in hex";
            Refusal::new(ReasonCode::OPTIONS_ERROR, text, cause)
        })?;
        Self::new(format_id, &global_id, &qualifier)
    }
}

impl fmt::Display for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.format_id)?;
        [&self.global_id, &self.qualifier].into_iter().try_for_each(|part| {
            f.write_str(":")?;
            part.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
        })
    }
}

impl fmt::Debug for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl TryFrom<String> for Xid {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        text.parse()
    }
}

impl From<Xid> for String {
    fn from(xid: Xid) -> Self {
        xid.to_string()
    }
}

/// How far a branch has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum BranchState {
    /// Not yet prepared, and never stored.
    Active,
    /// In doubt: only its transaction manager knows how it should end.
    Prepared,
    /// Committed by hand, and remembered until it is forgotten.
    Committed,
    /// Likewise, but rolled back.
    RolledBack,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_xid_reads_back_and_nonsense_is_refused() {
        let xid = Xid::new(-7, &[0, 0xab], &[]).unwrap();
        assert_eq!(xid.to_string(), "-7:00ab:");
        assert_eq!("-7:00AB:".parse(), Ok(xid));
        let long = "00".repeat(65);
        let too_long = [format!("1:{long}:"), format!("1:00:{long}")];
        let wrong = ["", "1:00", "1::00", "-1:00:", "x:00:", "1:0:", "1:+1:", "1:é:", "1:00:00:"];
        for text in wrong.into_iter().chain(too_long.iter().map(String::as_str)) {
            assert_eq!(text.parse::<Xid>().unwrap_err().code, ReasonCode::OPTIONS_ERROR, "{text}");
        }
    }
}
