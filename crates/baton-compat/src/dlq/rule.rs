//! One rule: which letters it matches, and what it does with them.

use std::borrow::Cow;
use std::fmt;

use baton_model::{ReasonCode, Refusal};
use wildmatch::WildMatch;

use super::constants::{self, find, find_reason};
use super::entries::Entry;
use super::letter::{Letter, Target};
use crate::messages::mq::Field;

const MAX_ATTEMPTS: u32 = 999_999_999;
const TEXT_PATTERNS: [&str; 8] =
    ["APPLIDAT", "APPLNAME", "DESTQ", "DESTQM", "FORMAT", "REPLYQ", "REPLYQM", "USERID"];
const NUMBER_PATTERNS: [&str; 5] = ["APPLTYPE", "FEEDBACK", "MSGTYPE", "PERSIST", "REASON"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Discard,
    Ignore,
    Retry,
    Forward { queue: Name, manager: Name, keeps_header: bool },
}

/// The queue or the queue manager to forward to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Name {
    Given(String),
    Destination,
    ReplyTo,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub line: usize,
    /// Each keyword, and its text or its number in decimal.
    patterns: Vec<(String, String)>,
    pub action: Action,
    /// How often the action is tried.
    pub attempts: u32,
}

pub fn quoted(text: &str) -> String {
    format!("'{}'", if text.is_empty() { " ".to_owned() } else { text.replace('\'', "''") })
}

pub fn whole_number(keyword: &str, value: &str, least: u32) -> Result<u32, String> {
    let number = value.parse().ok().filter(|number| (least..=MAX_ATTEMPTS).contains(number));
    number.ok_or_else(|| format!("{keyword} must be a number from {least} to {MAX_ATTEMPTS}"))
}

fn number_pattern(keyword: &str, value: &str) -> Result<String, String> {
    let named = match keyword {
        "APPLTYPE" => find(constants::APPLICATION_TYPES, value),
        "MSGTYPE" => find(constants::MESSAGE_TYPES, value),
        "PERSIST" => find(constants::PERSISTENCE, value),
        _ => find_reason(value).map(|reason| reason.0.cast_signed()),
    };
    match value.parse().ok().or(named) {
        Some(number) => Ok(number.to_string()),
        None if value == "*" => Ok(value.to_owned()),
        None => Err(format!("{keyword}({value:.48}) is no number, known constant or `*`")),
    }
}

impl Name {
    /// `suffix` is `Q` or `QM`.
    fn parse(value: &str, suffix: &str) -> Result<Self, String> {
        match value.to_ascii_uppercase().strip_suffix(suffix) {
            Some("&DEST") => Ok(Self::Destination),
            Some("&REPLY") => Ok(Self::ReplyTo),
            _ if value.starts_with('&') || value.contains(['*', '?']) => {
                Err(format!("FWD{suffix} must be a name, &DEST{suffix} or &REPLY{suffix}"))
            }
            _ => Ok(Self::Given(value.to_owned())),
        }
    }

    fn print(&self, suffix: &str) -> String {
        match self {
            Self::Given(name) => format!("FWD{suffix}({})", quoted(name)),
            Self::Destination => format!("FWD{suffix}(&DEST{suffix})"),
            Self::ReplyTo => format!("FWD{suffix}(&REPLY{suffix})"),
        }
    }

    fn choose<'a>(&'a self, destination: &'a str, reply_to: &'a str) -> &'a str {
        match self {
            Self::Given(name) => name,
            Self::Destination => destination,
            Self::ReplyTo => reply_to,
        }
    }
}

impl Rule {
    pub(super) fn parse(entry: Entry) -> Result<Self, String> {
        let (mut patterns, mut attempts, mut action) = (Vec::new(), 1, None);
        let (mut queue, mut manager, mut keeps_header) = (None, None, None);
        for (keyword, value) in entry.keywords {
            let word = value.to_ascii_uppercase();
            match (keyword.as_str(), word.as_str()) {
                ("ACTION", _) => action = Some(word),
                ("RETRY", _) => attempts = whole_number("RETRY", &value, 1)?,
                ("FWDQ", "") => return Err("FWDQ must not be blank".into()),
                ("FWDQ", _) => queue = Some(Name::parse(&value, "Q")?),
                ("FWDQM", _) => manager = Some(Name::parse(&value, "QM")?),
                ("HEADER", "YES" | "NO") => keeps_header = Some(word == "YES"),
                ("HEADER", _) => return Err("HEADER must be YES or NO".into()),
                ("PUTAUT", "DEF") => {}
                ("PUTAUT", _) => {
                    return Err("PUTAUT must be DEF: Baton cannot put with the rights of a \
                                message's own user, as CTX asks"
                        .into());
                }
                ("FORMAT", _) if let Some(format) = find(constants::FORMATS, &value) => {
                    patterns.push((keyword, format.to_owned()));
                }
                (name, _) if TEXT_PATTERNS.contains(&name) => patterns.push((keyword, value)),
                (name, _) if NUMBER_PATTERNS.contains(&name) => {
                    let number = number_pattern(name, &value)?;
                    patterns.push((keyword, number));
                }
                (name, _) if super::table::CONTROL_KEYWORDS.contains(&name) => {
                    return Err(format!("{name} belongs in the first entry, apart from any rule"));
                }
                (name, _) => return Err(format!("a rule has no keyword {name:.32}")),
            }
        }
        let forwards = queue.is_some() || manager.is_some() || keeps_header.is_some();
        let action = match action.as_deref().ok_or("the rule has no ACTION")? {
            "FWD" => Action::Forward {
                queue: queue.ok_or("ACTION(FWD) needs FWDQ")?,
                manager: manager.unwrap_or(Name::Given(String::new())),
                keeps_header: keeps_header.unwrap_or(true),
            },
            "DISCARD" | "IGNORE" | "RETRY" if forwards => {
                return Err("FWDQ, FWDQM and HEADER go only with ACTION(FWD)".into());
            }
            "DISCARD" => Action::Discard,
            "IGNORE" => Action::Ignore,
            "RETRY" => Action::Retry,
            _ => return Err("ACTION must be DISCARD, IGNORE, RETRY or FWD".into()),
        };
        Ok(Self { line: entry.line, patterns, action, attempts })
    }

    /// `local` is this queue manager's name.
    pub fn matches(&self, letter: &Letter, local: &str) -> bool {
        self.patterns.iter().all(|(keyword, pattern)| {
            WildMatch::new(pattern).matches(&subject(keyword, letter, local))
        })
    }
}

fn subject<'a>(keyword: &str, letter: &'a Letter, local: &'a str) -> Cow<'a, str> {
    let field = |field| letter.descriptor.text(field).into();
    match keyword {
        "APPLIDAT" => {
            let data = letter.descriptor.bytes(Field::IdentityData);
            String::from_utf8_lossy(&data).trim_end_matches([' ', '\0']).to_owned().into()
        }
        "APPLNAME" => field(Field::ApplicationName),
        "APPLTYPE" => field(Field::ApplicationType),
        "DESTQ" => letter.destination(local).0.into(),
        "DESTQM" => letter.destination(local).1.into(),
        "FEEDBACK" => field(Field::Feedback),
        "FORMAT" => field(Field::Format),
        "MSGTYPE" => field(Field::MessageType),
        "PERSIST" => field(Field::Persistence),
        "REPLYQ" => letter.reply_to(local).0.into(),
        "REPLYQM" => letter.reply_to(local).1.into(),
        "USERID" => field(Field::User),
        _ => letter.reason.0.cast_signed().to_string().into(),
    }
}

impl Letter {
    /// Where a retry puts it.
    pub fn origin(&self, local: &str) -> Result<Target, Refusal> {
        match self.destination(local).0 {
            "" => Err(nowhere("the letter names no source")),
            _ => Ok(Target::of(&self.source, local)),
        }
    }

    /// Where ACTION(FWD) puts it.
    pub fn forwarding(&self, queue: &Name, manager: &Name, local: &str) -> Result<Target, Refusal> {
        let (destination, reply_to) = (self.destination(local), self.reply_to(local));
        if *queue == Name::Destination
            && (self.subscription.is_some() || matches!(self.origin(local)?, Target::Topic(_)))
        {
            return Err(nowhere("the letter is a publication, so it has no &DESTQ"));
        }
        match (queue.choose(destination.0, reply_to.0), manager.choose(destination.1, reply_to.1)) {
            ("", _) => Err(nowhere("the letter has no reply-to queue")),
            (queue, "") => Ok(Target::of(queue, local)),
            (queue, manager) => Ok(Target::of(&format!("queue://{manager}/{queue}"), local)),
        }
    }
}

fn nowhere(cause: &str) -> Refusal {
    Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, "", cause).with_remedy("Forward it to a queue.")
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (keyword, pattern) in &self.patterns {
            write!(f, "{keyword}({}) ", quoted(pattern))?;
        }
        match &self.action {
            Action::Discard => f.write_str("ACTION(DISCARD)"),
            Action::Ignore => f.write_str("ACTION(IGNORE)"),
            Action::Retry => f.write_str("ACTION(RETRY)"),
            Action::Forward { queue, manager, keeps_header } => {
                let header = if *keeps_header { "YES" } else { "NO" };
                write!(
                    f,
                    "ACTION(FWD) {} {} HEADER({header})",
                    queue.print("Q"),
                    manager.print("QM")
                )
            }
        }?;
        write!(f, " RETRY({})", self.attempts)
    }
}
