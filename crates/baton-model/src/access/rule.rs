//! A client channel's rules, which block or map a connection by who it is and where it is from.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::check_name;
use crate::{ReasonCode, Refusal};

const MAX_PATTERN_BYTES: usize = 1024;
/// Begins a subject pattern that lists parts which a certificate must have, in any order.
const HAS_PARTS: &str = "has:";

/// It matches a connection that meets all its conditions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub action: RuleAction,
    /// An address, or a network such as `10.0.0.0/8`.
    #[serde(default)]
    pub address: Option<String>,
    /// Here and in `subject`, `*` stands for any text.
    #[serde(default)]
    pub user: Option<String>,
    #[serde(default)]
    pub subject: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RuleAction {
    /// Spares it the later rules.
    Allow,
    Block,
    /// It acts as this user.
    Map(String),
}

impl Rule {
    /// The same in its plainest form, or what is wrong with it.
    pub fn checked(self, channel: &str) -> Result<Self, Refusal> {
        let wrong = |what: &'static str| {
            move |why: String| {
                Refusal::new(
                    ReasonCode::OPTIONS_ERROR,
                    channel,
                    format!("the rule's {what}: {why}"),
                )
                .with_remedy("See `baton channel rule add --help`.")
            }
        };
        if let RuleAction::Map(user) = &self.action {
            check_name(user)?;
        }
        self.user.iter().try_for_each(|user| check_name(&user.replace('*', "x")))?;
        self.address.as_deref().map(network).transpose().map_err(wrong("address"))?;
        let subject = self.subject.as_deref().map(|text| match parse_subject(text)? {
            subject if subject.is_empty() => Err("it is empty".to_owned()),
            subject => Ok(subject),
        });
        Ok(Self { subject: subject.transpose().map_err(wrong("subject"))?, ..self })
    }

    pub fn matches(&self, address: Option<IpAddr>, user: &str, subject: Option<&str>) -> bool {
        let is_in =
            |text: &str| network(text).is_ok_and(|net| address.is_some_and(|it| net.contains(&it)));
        let is_like = |pattern: &str| subject.is_some_and(|it| subject_is_like(pattern, it));
        self.address.as_deref().is_none_or(is_in)
            && self.user.as_deref().is_none_or(|pattern| like(pattern, user))
            && self.subject.as_deref().is_none_or(is_like)
    }
}

fn network(text: &str) -> Result<IpNet, String> {
    let single = |_| text.parse().map(|address: IpAddr| address.to_canonical().into());
    text.parse().or_else(single).map_err(|_| "expected one such as 10.1.2.3 or 10.0.0.0/8".into())
}

/// Drops the spaces that people write after the commas between its parts.
pub(super) fn parse_subject(text: &str) -> Result<String, String> {
    if text.len() > MAX_PATTERN_BYTES || text.contains(char::is_control) {
        return Err(format!("expected at most {MAX_PATTERN_BYTES} bytes of plain text"));
    }
    let (mut subject, mut is_escaped, mut begins_part) = (String::new(), false, true);
    for c in text.trim_end().chars() {
        if !(begins_part && c == ' ') {
            subject.push(c);
            begins_part = c == ',' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
        }
    }
    Ok(subject)
}

fn subject_is_like(pattern: &str, subject: &str) -> bool {
    let (pattern, subject) = (comparable(pattern), comparable(subject));
    let has = |wanted: &str| subject.split([',', '+']).any(|part| like(wanted.trim_start(), part));
    match pattern.strip_prefix(HAS_PARTS) {
        Some(parts) => parts.split(',').all(has),
        None => like(&pattern, &subject),
    }
}

/// In lower case, and with each escaped character as one that nothing else in a pattern matches.
fn comparable(subject: &str) -> String {
    const PRIVATE_USE: u32 = 0xF_0000;
    let (lower, mut plain) = (subject.to_ascii_lowercase(), String::new());
    let mut chars = lower.chars();
    while let Some(c) = chars.next() {
        let escaped = (c == '\\').then(|| chars.next()).flatten();
        plain.extend(escaped.map_or(Some(c), |it| char::from_u32(PRIVATE_USE + it as u32 % 0x100)));
    }
    plain
}

fn like(pattern: &str, text: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let after = |rest: &'_ str, part: &str| rest.find(part).map(|at| at + part.len());
    inner.is_some_and(|inner| {
        middle
            .split('*')
            .try_fold(0, |from, part| Some(from + after(&inner[from..], part)?))
            .is_some()
    })
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.action {
            RuleAction::Allow => f.write_str("allow")?,
            RuleAction::Block => f.write_str("block")?,
            RuleAction::Map(user) => write!(f, "map to {user}")?,
        }
        let conditions =
            [("address", &self.address), ("user", &self.user), ("subject", &self.subject)];
        let mut joint = " if";
        for (name, value) in conditions {
            if let Some(value) = value {
                write!(f, "{} {name} is {value}", std::mem::replace(&mut joint, " and"))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, text, expected) in [
            ("*", "", true),
            ("a*a", "a", false),
            ("a*a", "aa", true),
            ("a*b*c", "a-b-b-c", true),
            ("a*b*c*d", "a-c-b-d", false),
            ("app", "app1", false),
            ("*é*", "café", true),
        ] {
            assert_eq!(like(pattern, text), expected, "{pattern} {text}");
        }
    }

    #[test]
    fn listed_parts_match_whole_and_in_any_order() {
        let has = |subject| subject_is_like("has:O=Acme,CN=*app", subject);
        assert!(has("CN=my app,OU=MQ,O=Acme,C=US") && has("O=Acme,CN=app"));
        assert!(!has("CN=x,OU=app,O=Acme") && !has("CN=app,O=Acme2") && !has("CN=app"));
        assert!(!has(r"CN=app,OU=x\,O=Acme"));
    }

    #[test]
    fn a_rule_needs_all_its_conditions() {
        let rule = Rule {
            action: RuleAction::Block,
            address: Some("10.0.0.0/8".into()),
            user: None,
            subject: Some(r"cn=*, O=Acme\, Inc".into()),
        };
        let rule = rule.checked("C").unwrap();
        let matches = |address: &str, subject| rule.matches(address.parse().ok(), "u", subject);
        assert!(matches("10.9.9.9", Some(r"CN=a,O=Acme\, Inc")));
        assert!(!matches("11.0.0.1", Some(r"CN=a,O=Acme\, Inc")));
        assert!(!matches("10.9.9.9", Some(r"CN=a\,O=Acme\, Inc,O=Other")));
        assert!(!matches("10.9.9.9", None));
        let rule = Rule { subject: Some("CN=*,O=Acme".into()), address: None, ..rule };
        assert!(rule.matches(None, "u", Some(r"CN=a\\,O=Acme")));
        assert!(!rule.matches(None, "u", Some(r"CN=a\,O=Acme")));
    }
}
