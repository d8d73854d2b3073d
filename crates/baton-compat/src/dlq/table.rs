//! A rules table: its control data and its rules.

use std::fmt;

use super::entries::{Entry, entries};
use super::rule::{Rule, quoted, whole_number};
use crate::messages::Fault;

const MAX_RULES: usize = 10_000;
const MAX_FAULTS: usize = 100;
pub const CONTROL_KEYWORDS: [&str; 4] = ["INPUTQ", "INPUTQM", "RETRYINT", "WAIT"];

/// For how long the handler waits once it has nothing to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Forever,
    Seconds(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub queue: Option<String>,
    pub manager: Option<String>,
    /// The seconds between attempts.
    pub retry_interval: u32,
    pub wait: Wait,
    pub rules: Vec<Rule>,
}

impl Table {
    /// Gives the faults of all entries, so that they can be mended at once.
    pub fn parse(text: &str) -> Result<Self, Vec<Fault>> {
        let (queue, manager, rules) = Default::default();
        let mut table = Self { queue, manager, retry_interval: 60, wait: Wait::Forever, rules };
        let mut faults = Vec::new();
        for (index, entry) in entries(text).enumerate() {
            let taken = entry.and_then(|entry| {
                let line = entry.line;
                table.take(entry, index == 0).map_err(|cause| Fault::new(line, cause))
            });
            faults.extend(taken.err());
            if table.rules.len() > MAX_RULES {
                faults.push(Fault::new(0, format!("it has more than {MAX_RULES} rules")));
            }
            if table.rules.len() > MAX_RULES || faults.len() == MAX_FAULTS {
                break;
            }
        }
        if faults.is_empty() && table.rules.is_empty() {
            faults.push(Fault::new(0, "the table has no rule"));
        }
        if faults.is_empty() { Ok(table) } else { Err(faults) }
    }

    fn take(&mut self, entry: Entry, is_first: bool) -> Result<(), String> {
        let mut keywords = entry.keywords.iter().map(|(keyword, _)| keyword.as_str());
        if !is_first || !keywords.all(|keyword| CONTROL_KEYWORDS.contains(&keyword)) {
            self.rules.push(Rule::parse(entry)?);
            return Ok(());
        }
        for (keyword, value) in entry.keywords {
            match (keyword.as_str(), value.to_ascii_uppercase().as_str()) {
                ("INPUTQ", _) => self.queue = Some(value).filter(|name| !name.is_empty()),
                ("INPUTQM", _) => self.manager = Some(value).filter(|name| !name.is_empty()),
                ("RETRYINT", _) => self.retry_interval = whole_number("RETRYINT", &value, 0)?,
                (_, "YES") => self.wait = Wait::Forever,
                (_, "NO") => self.wait = Wait::Seconds(0),
                _ => {
                    let seconds = whole_number("WAIT", &value, 0);
                    self.wait = Wait::Seconds(seconds.map_err(|why| format!("{why}, YES or NO"))?);
                }
            }
        }
        Ok(())
    }
}

/// An entry a line, with every default spelt out.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [queue, manager] =
            [&self.queue, &self.manager].map(|name| quoted(name.as_deref().unwrap_or_default()));
        write!(f, "INPUTQ({queue}) INPUTQM({manager}) RETRYINT({}) ", self.retry_interval)?;
        match self.wait {
            Wait::Forever => f.write_str("WAIT(YES)"),
            Wait::Seconds(0) => f.write_str("WAIT(NO)"),
            Wait::Seconds(seconds) => write!(f, "WAIT({seconds})"),
        }?;
        self.rules.iter().try_for_each(|rule| write!(f, "\n{rule}"))
    }
}
