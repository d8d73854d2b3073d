//! A grant: someone's rights on something.

#![warn(missing_docs)]

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Right, Rights, check_name};
use crate::attribute::Settings;
use crate::wire::TEMPORARY_PATTERN;
use crate::{QueueName, ReasonCode, Refusal, TopicName, shell};

/// Whom a grant is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Principal {
    /// A user, from any source.
    User(String),
    /// A group, from any source. `all` has every user but `anonymous`.
    Group(String),
}

/// What a right is about. In a grant, a name may have wildcards.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Object {
    /// The queue manager itself.
    Manager,
    /// A queue, by name.
    Queue(String),
    /// A topic, by name.
    Topic(String),
}

/// Someone's rights on something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Grant {
    /// Who has them.
    pub to: Principal,
    /// What they are on.
    pub on: Object,
    /// The rights.
    pub rights: Rights,
}

/// Whether someone may do something, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Decision {
    /// The answer.
    pub allowed: bool,
    /// The grant or setting that decides, in words.
    pub rule: String,
    /// The command that would allow it, if one would.
    pub command: Option<String>,
}

fn option((kind, name): (&str, &str)) -> String {
    // A value that begins with a dash would pass for an option.
    let between = if name.starts_with('-') { '=' } else { ' ' };
    format!("--{kind}{between}{}", shell::quote(name))
}

impl Principal {
    fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::User(name) => ("user", name),
            Self::Group(name) => ("group", name),
        }
    }
}

impl Object {
    fn parts(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Manager => None,
            Self::Queue(name) => Some(("queue", name)),
            Self::Topic(name) => Some(("topic", name)),
        }
    }

    /// Its name, which is empty for the queue manager.
    pub fn name(&self) -> &str {
        self.parts().map_or("", |(_, name)| name)
    }

    /// As `baton grant` takes it in a shell. Empty for the queue manager.
    #[doc(hidden)]
    pub fn as_option(&self) -> String {
        self.parts().map(option).unwrap_or_default()
    }

    /// All that can be granted on it.
    #[doc(hidden)]
    pub fn rights(&self) -> Rights {
        use Right::*;
        Rights::of(match self {
            Self::Manager => &[Connect, View, Administer],
            Self::Queue(_) => &[Send, Receive, Browse, Create, View, Administer],
            Self::Topic(_) => &[Publish, Subscribe, Durable, UseDurable, Create, View, Administer],
        })
    }

    #[doc(hidden)]
    pub fn is_pattern(&self) -> bool {
        match self {
            Self::Manager => false,
            Self::Queue(name) => QueueName::is_pattern(name),
            Self::Topic(name) => TopicName::new(name).is_ok_and(|name| name.has_wildcard()),
        }
    }

    /// As grants name it: a topic with dots, and a temporary destination as the entry for all.
    #[must_use]
    #[doc(hidden)]
    pub fn canonical(&self) -> Self {
        let lasting = |name: &str| match name.starts_with("$tmp.") {
            true => TEMPORARY_PATTERN.to_owned(),
            false => name.to_owned(),
        };
        match self {
            Self::Manager => Self::Manager,
            Self::Queue(name) => Self::Queue(lasting(name)),
            Self::Topic(name) => Self::Topic(lasting(&name.replace('/', "."))),
        }
    }

    /// Whether this pattern matches all that `other` does. No leading wildcard matches a `$`.
    #[doc(hidden)]
    pub fn covers(&self, other: &Self) -> bool {
        let ((Self::Queue(ours), Self::Queue(theirs)) | (Self::Topic(ours), Self::Topic(theirs))) =
            (self, other)
        else {
            return false;
        };
        let (Ok(ours), Ok(theirs)) = (TopicName::new(ours), TopicName::new(theirs)) else {
            return false;
        };
        ours.covers(&theirs) && ours.is_reserved() == theirs.is_reserved()
    }
}

impl Grant {
    /// These rights on this object, for this user or group.
    pub fn new(to: Principal, on: Object, rights: impl Into<Rights>) -> Self {
        Self { to, on, rights: rights.into() }
    }

    /// The same under canonical names, or what is wrong with it.
    #[doc(hidden)]
    pub fn checked(self) -> Result<Self, Refusal> {
        check_name(self.to.parts().1)?;
        match &self.on {
            Object::Manager => {}
            Object::Queue(name) => {
                // The queue manager's own queues may be named too.
                let ordinary = name.strip_prefix('$').map(|rest| format!("_{rest}"));
                QueueName::or_pattern(ordinary.as_ref().unwrap_or(name))
                    .map_err(|refusal| Refusal { object: format!("{name:.256}"), ..refusal })?;
            }
            Object::Topic(name) => drop(TopicName::new(name)?),
        }
        let (own, kind) = (self.on.rights(), self.on.parts().map(|(kind, _)| kind));
        let cause = match self.rights.without(own).iter().next() {
            Some(alien) => format!("a {} has no right `{alien}`", kind.unwrap_or("queue manager")),
            None if self.rights.is_empty() => "no right is named".to_owned(),
            None => return Ok(Self { on: self.on.canonical(), ..self }),
        };
        Err(Refusal::new(ReasonCode::OPTIONS_ERROR, self.on.name(), cause)
            .with_remedy(format!("Use some of {own}, or name another kind of object.")))
    }

    /// The command that makes it.
    #[doc(hidden)]
    pub fn command(&self) -> String {
        let options = self.on.parts().into_iter().chain([self.to.parts()]);
        format!("baton grant {} {}", self.rights, Vec::from_iter(options.map(option)).join(" "))
    }

    /// As it is stored.
    #[doc(hidden)]
    pub fn settings(&self) -> Settings {
        let rights = self.rights.to_string();
        let pairs = self.on.parts().into_iter().chain([self.to.parts(), ("rights", &rights)]);
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    #[doc(hidden)]
    pub fn from_settings(settings: &Settings) -> Option<Self> {
        let get = |name| settings.get(name).cloned();
        let to = get("user").map(Principal::User).or(get("group").map(Principal::Group))?;
        let on = get("queue").map(Object::Queue).or(get("topic").map(Object::Topic));
        Some(Self { to, on: on.unwrap_or(Object::Manager), rights: get("rights")?.parse().ok()? })
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = self.parts();
        write!(f, "{kind} {name}")
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            Some((kind, name)) => write!(f, "{kind} {name:.256}"),
            None => f.write_str("the queue manager"),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {} to {}", self.rights, self.on, self.to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grant(rights: &str, on: Object, user: &str) -> Grant {
        Grant { to: Principal::User(user.into()), on, rights: rights.parse().unwrap() }
    }

    #[test]
    fn a_leading_wildcard_leaves_out_the_queue_managers_names() {
        let covers = |ours: &str, theirs: &str| {
            Object::Queue(ours.into()).covers(&Object::Queue(theirs.into()).canonical())
        };
        assert!(covers(">", "a.b") && covers("$sys.>", "$sys.undelivered"));
        assert!(covers("$TMP$.>", "$tmp.1.2"));
        assert!(!covers(">", "$sys.undelivered") && !covers("*.*.*", "$tmp.1.2"));
        assert!(!Object::Queue(">".into()).covers(&Object::Topic("a".into())));
    }

    #[test]
    fn its_command_keeps_every_name_one_word() {
        let hostile = grant("send", Object::Queue("a.>".into()), "-o'x; rm");
        assert_eq!(hostile.command(), r"baton grant send --queue 'a.>' --user='-o'\''x; rm'");
        assert_eq!(Grant::from_settings(&hostile.settings()), Some(hostile));
    }

    #[test]
    fn mistakes_name_their_cause() {
        for (wrong, cause) in [
            (grant("publish", Object::Queue("Q".into()), "u"), "a queue has no right `publish`"),
            (grant("send", Object::Manager, "u"), "a queue manager has no right `send`"),
            (grant("send", Object::Queue("Q*".into()), "u"), "a whole level"),
            (grant("send", Object::Queue("Q".into()), "a,b"), "contains ','"),
        ] {
            assert!(wrong.checked().unwrap_err().cause.contains(cause), "{cause}");
        }
    }
}
