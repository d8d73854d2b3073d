//! AMQP addresses: a bare name, or MQ's `queue://QM/NAME?option=value`.

use crate::{Priority, ReasonCode, Refusal};

/// A parsed address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address<'a> {
    pub name: &'a str,
    pub queue_manager: Option<&'a str>,
    /// What the prefix says it is.
    pub kind: Option<Kind>,
    /// Open for exclusive input.
    pub exclusive: bool,
    pub overrides: PutOverrides,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Queue,
    Topic,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Queue => "queue",
            Self::Topic => "topic",
        })
    }
}

/// What an address imposes on every message put through it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PutOverrides {
    pub persistent: Option<bool>,
    pub priority: Option<Priority>,
    /// Milliseconds; 0 is for ever.
    pub time_to_live: Option<u64>,
}

/// Options of MQ's destination URIs that steer only IBM's own client library.
const CLIENT_SIDE_OPTIONS: &[&str] = &[
    "ccsid",
    "encoding",
    "failifquiesce",
    "mdmessagecontext",
    "mdreadenabled",
    "mdwriteenabled",
    "messagebody",
    "putasyncallowed",
    "readaheadallowed",
    "readaheadclosepolicy",
    "receiveccsid",
    "receiveconversion",
    "replytostyle",
    "targetclient",
];

impl<'a> Address<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Refusal> {
        if let Some(name) = text.strip_prefix("topic://") {
            return Ok(Self { name, kind: Some(Kind::Topic), ..Self::default() });
        }
        let Some(rest) = text.strip_prefix("queue://") else {
            return Ok(Self { name: text, ..Self::default() });
        };
        let (path, options) = rest.split_once('?').unwrap_or((rest, ""));
        let (manager, name) = path.split_once('/').unwrap_or(("", path));
        let queue_manager = (!manager.is_empty()).then_some(manager);
        let mut address = Self { name, queue_manager, kind: Some(Kind::Queue), ..Self::default() };
        for option in options.split('&').filter(|option| !option.is_empty()) {
            address.set(option).ok_or_else(|| {
                let option: String = option.chars().take(64).collect();
                Refusal::new(ReasonCode::OPTIONS_ERROR, name, format!("bad option `{option}`"))
                    .with_remedy(
                        "Use exclusive=true|false, persistence=1|2, priority=0..9 or expiry=MS.",
                    )
            })?;
        }
        Ok(address)
    }

    fn set(&mut self, option: &str) -> Option<()> {
        let (key, value) = option.split_once('=').unwrap_or((option, "true"));
        match (key.to_ascii_lowercase().as_str(), value) {
            ("exclusive", _) => self.exclusive = crate::units::parse_switch(value).ok()?,
            // MQ's "as the queue says" and "as the application says".
            ("persistence" | "priority" | "expiry", "-1" | "-2") => {}
            ("persistence", "1" | "2") => self.overrides.persistent = Some(value == "2"),
            ("priority", _) => self.overrides.priority = Some(Priority::new(value.parse().ok()?)?),
            ("expiry", _) => self.overrides.time_to_live = Some(value.parse().ok()?),
            (key, _) if CLIENT_SIDE_OPTIONS.contains(&key) => {}
            _ => return None,
        }
        Some(())
    }
}

/// The source of a subscription's dead letters. It is never a queue's address, whatever the
/// subscriber has called it.
#[derive(Debug, PartialEq, Eq)]
pub enum SubscriptionAddress {
    /// An administrator can put to it.
    Durable { client_id: Option<String>, name: String },
    /// With its name or topic.
    Passing(String),
}

impl SubscriptionAddress {
    const DURABLE: &str = "subscription://";
    const PASSING: &str = "subscriber://";

    pub fn parse(text: &str) -> Option<Self> {
        let Some(path) = text.strip_prefix(Self::DURABLE) else {
            return text.strip_prefix(Self::PASSING).map(|label| Self::Passing(label.to_owned()));
        };
        let unescape = |part: &str| part.replace("%2F", "/").replace("%25", "%");
        let (client_id, name) =
            path.split_once('/').map_or((None, path), |(id, name)| (Some(id), name));
        Some(Self::Durable { client_id: client_id.map(unescape), name: unescape(name) })
    }

    pub fn label(&self) -> &str {
        let (Self::Durable { name: label, .. } | Self::Passing(label)) = self;
        label
    }
}

impl std::fmt::Display for SubscriptionAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let escape = |part: &str| part.replace('%', "%25").replace('/', "%2F");
        match self {
            Self::Durable { client_id, name } => {
                let client = client_id.as_deref().map(|id| escape(id) + "/").unwrap_or_default();
                write!(f, "{}{client}{}", Self::DURABLE, escape(name))
            }
            Self::Passing(label) => write!(f, "{}{label}", Self::PASSING),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_the_name() {
        for text in ["A.B", "queue://A.B", "queue:///A.B", "queue://QM1/A.B?targetClient=1"] {
            assert_eq!(Address::parse(text).unwrap().name, "A.B", "{text}");
        }
        assert_eq!(Address::parse("queue://QM1/A/B").unwrap().queue_manager, Some("QM1"));
        assert_eq!(Address::parse("topic://prices").unwrap().kind, Some(Kind::Topic));
    }

    #[test]
    fn options_take_effect_or_are_refused() {
        let address = Address::parse("queue:///Q?exclusive&persistence=2&priority=7").unwrap();
        assert!(address.exclusive);
        assert_eq!(address.overrides.persistent, Some(true));
        assert_eq!(address.overrides.priority, Priority::new(7));
        for text in ["queue:///Q?exclusiv=true", "queue:///Q?priority=10"] {
            assert_eq!(Address::parse(text).unwrap_err().code, ReasonCode::OPTIONS_ERROR);
        }
    }
}
