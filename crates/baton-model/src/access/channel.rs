//! A client channel: a named entry point, which a client picks by the `hostname` of its open.

use serde::{Deserialize, Serialize};

use super::{Rule, RuleAction, apply, check_name, settings};
use crate::Refusal;
use crate::attribute::{Settings, parse_count, parse_description};
use crate::units::parse_switch;

/// Takes the clients that name no other. It always exists.
pub const DEFAULT_CHANNEL: &str = "DEFAULT";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Channel {
    pub description: String,
    /// 0 is no limit.
    pub max_connections: u64,
    pub require_tls: bool,
    /// Whom its clients act as, unless a rule maps them.
    pub user: Option<String>,
    /// Clients that have not authenticated get that user, and are mapped, too.
    pub map_anonymous: bool,
    pub stopped: bool,
    /// The first that matches decides.
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChannelStatus {
    pub name: String,
    pub connections: u64,
    #[serde(flatten)]
    pub channel: Channel,
}

impl Channel {
    pub fn with(mut self, name: &str, changes: &Settings) -> Result<Self, Refusal> {
        apply(name, changes, |attribute, value| match attribute {
            "description" | "descr" => parse_description(value).map(|it| self.description = it),
            "max_connections" | "maxinst" => parse_count(value).map(|it| self.max_connections = it),
            "require_tls" => parse_switch(value).map(|it| self.require_tls = it),
            "map_anonymous" => parse_switch(value).map(|it| self.map_anonymous = it),
            "user" | "mcauser" => {
                self.user = Some(value.trim().to_owned()).filter(|user| !user.is_empty());
                self.user.iter().try_for_each(|user| check_name(user)).map_err(|it| it.cause)
            }
            _ => Err("expected description, map_anonymous, max_connections, require_tls or user"
                .to_owned()),
        })?;
        Ok(self)
    }

    /// As it is stored.
    pub fn settings(&self) -> Settings {
        let mut all = settings([
            ("description", self.description.clone()),
            ("map_anonymous", self.map_anonymous.to_string()),
            ("max_connections", self.max_connections.to_string()),
            ("require_tls", self.require_tls.to_string()),
            ("stopped", self.stopped.to_string()),
            ("user", self.user.clone().unwrap_or_default()),
        ]);
        for (number, Rule { action, address, user, subject }) in (1..).zip(self.rules.clone()) {
            let (action, mapped) = match action {
                RuleAction::Allow => ("allow", None),
                RuleAction::Block => ("block", None),
                RuleAction::Map(user) => ("map", Some(user)),
            };
            let action = Some(action.to_owned());
            let parts = [action, mapped, address, user, subject];
            let named = RULE_PARTS.into_iter().zip(parts);
            all.extend(named.filter_map(|(part, it)| Some((format!("rule.{number}.{part}"), it?))));
        }
        all
    }

    pub fn from_settings(name: &str, stored: &Settings) -> Option<Self> {
        let mut own = stored.clone();
        let mut channel = Self { stopped: own.remove("stopped")?.parse().ok()?, ..Self::default() };
        for number in 1.. {
            let [action, mapped, address, user, subject] =
                RULE_PARTS.map(|part| own.remove(&format!("rule.{number}.{part}")));
            let action = match action.as_deref() {
                None => break,
                Some("allow") => RuleAction::Allow,
                Some("block") => RuleAction::Block,
                Some(_) => RuleAction::Map(mapped?),
            };
            channel.rules.push(Rule { action, address, user, subject });
        }
        channel.with(name, &own).ok()
    }
}

const RULE_PARTS: [&str; 5] = ["action", "to", "address", "user", "subject"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_channel_reads_back_with_its_rules_in_order() {
        let rule = |number: u8| Rule {
            action: [RuleAction::Allow, RuleAction::Block, RuleAction::Map("m".into())]
                [usize::from(number % 3)]
            .clone(),
            address: Some(format!("10.0.0.{number}")),
            user: (number > 5).then(|| "u*".into()),
            subject: (number > 8).then(|| "CN=a".into()),
        };
        let channel = Channel {
            description: "d".into(),
            max_connections: 3,
            require_tls: true,
            user: Some("fixed".into()),
            map_anonymous: true,
            stopped: true,
            rules: (0..12).map(rule).collect(),
        };
        assert_eq!(Channel::from_settings("C", &channel.settings()), Some(channel));
    }
}
