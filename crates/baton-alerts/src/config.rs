//! The `[alerts]` table of `baton.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use baton_model::units::parse_duration;
use serde::Deserialize;

use crate::receivers::ReceiverConfig;
use crate::rules::{self, RuleConfig};
use crate::snmp::SnmpConfig;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AlertsConfig {
    pub(crate) interval: Millis,
    pub(crate) group_interval: Millis,
    pub(crate) escalate_after: Millis,
    pub(crate) default_rules: bool,
    pub(crate) rules: BTreeMap<String, RuleConfig>,
    pub(crate) receivers: BTreeMap<String, ReceiverConfig>,
}

impl Default for AlertsConfig {
    fn default() -> Self {
        Self {
            interval: Millis(5000),
            group_interval: Millis(30_000),
            escalate_after: Millis(15 * 60_000),
            default_rules: true,
            rules: BTreeMap::new(),
            receivers: BTreeMap::new(),
        }
    }
}

impl AlertsConfig {
    /// Finds every mistake that needs no network, and anchors relative paths.
    pub fn check(&mut self, directory_of_file: &Path) -> Result<(), String> {
        if !(50..=3_600_000).contains(&self.interval.0) {
            return Err("alerts.interval must be from 50ms to 1h".to_owned());
        }
        let rules = rules::compile(self)?;
        for (name, receiver) in &mut self.receivers {
            check_name(name)
                .and_then(|()| receiver.check(directory_of_file, &rules))
                .map_err(|problem| format!("alerts.receivers.{name}: {problem}"))?;
        }
        Ok(())
    }

    /// Finds what the receivers need of the `[snmp]` table, and it lacks.
    pub fn check_with(&self, snmp: &SnmpConfig) -> Result<(), String> {
        let identity = snmp.identity()?;
        self.receivers.iter().try_for_each(|(name, receiver)| {
            (receiver.check_engine(&identity))
                .map_err(|problem| format!("alerts.receivers.{name}: {problem}"))
        })
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Millis(pub u64);

impl Millis {
    pub fn duration(self) -> Duration {
        Duration::from_millis(self.0)
    }
}

impl TryFrom<String> for Millis {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_duration(&text).map(|duration| Self(duration.as_millis() as u64))
    }
}

pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match is_plain && (1..=48).contains(&name.len()) {
        true => Ok(()),
        false => Err("a name is up to 48 letters, digits, `_` and `-`".to_owned()),
    }
}

pub fn anchor<'a>(directory: &Path, paths: impl IntoIterator<Item = &'a mut PathBuf>) {
    paths.into_iter().for_each(|path| *path = directory.join(&*path));
}

/// Splits `HOST:PORT`, and takes the brackets off an IPv6 address.
pub fn split_address(address: &str) -> Result<(&str, u16), String> {
    let split = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    match (baton_model::replica::check_address(address), split) {
        (Ok(()), Some((host, port))) => Ok((host.trim_matches(['[', ']']), port)),
        _ => Err(format!("expected HOST:PORT, not {address:?}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_named() {
        let mail = "server = 'localhost:25', from = 'a@localhost', to = ['b@localhost']";
        let hook = "webhook.url = 'http://127.0.0.1:1/'";
        let cases = [
            ("intervall = '5s'".to_owned(), "intervall"),
            ("interval = '0s'".into(), "alerts.interval"),
            ("rules.queue_full.severty = 'info'".into(), "severty"),
            ("rules.queue_ful.enabled = false".into(), "rules.queue_ful: it is no default rule"),
            ("rules.a = { figure = 'queue_dept', above = 1 }".into(), "\"queue_dept\""),
            ("rules.a = { event = 'queue_ful' }".into(), "\"queue_ful\""),
            ("rules.a = { figure = 'queue_depth' }".into(), "`above` or `below`"),
            ("rules.a = { figure = 'queue_depth', above = -1 }".into(), "a whole number"),
            ("rules.a = { figure = 'queue_depth', above = 1, below = 2 }".into(), "not both"),
            ("rules.a = { figure = 'queue_depth', above = 1, within = '1m' }".into(), "`within`"),
            ("rules.old_unit.above = '5 apples'".into(), "old_unit: above: expected a duration"),
            ("rules.old_unit.event = 'queue_full'".into(), "another name"),
            ("rules.'a b'.figure = 'queue_halts'".into(), "a name is"),
            ("receivers.r.retries = 1".into(), "receivers.r: it needs exactly one"),
            ("receivers.r.webhook.urll = 'x'".into(), "urll"),
            ("receivers.r.webhook.url = 'ftp://localhost/'".into(), "expected a URL"),
            ("receivers.r.webhook.url = 'http://a:b@localhost/'".into(), "token_file"),
            (format!("receivers.r = {{ {hook}, rules = ['que'] }}"), "\"que\""),
            (format!("receivers.r = {{ {hook}, webhook.token_file = 'absent' }}"), "absent"),
            (format!("receivers.r.email = {{ {mail}, user = 'u' }}"), "password_file"),
            (format!("receivers.r.email = {{ {mail}, tls = 'none', ca_file = 'c' }}"), "need TLS"),
            ("receivers.r.trap.address = 'localhost'".into(), "HOST:PORT"),
            ("receivers.r.trap.address = 'localhost:162'".into(), "community_file"),
        ];
        for (text, expected) in cases {
            let read = toml::from_str::<AlertsConfig>(&text).map_err(|it| it.message().to_owned());
            let problem = read.and_then(|mut it| it.check(Path::new("nowhere"))).unwrap_err();
            assert!(problem.contains(expected), "{text}: {problem}");
        }
    }
}
