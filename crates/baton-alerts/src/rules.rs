//! Rules: the defaults, with what `baton.toml` changes and adds.

use std::collections::BTreeMap;

use baton_model::admin::{Event, Severity};
use baton_model::units::{parse_duration, parse_size};
use serde::Deserialize;

use crate::config::{AlertsConfig, Millis, check_name};
use crate::measures::{self, Measure, Unit};
use crate::pattern::{Pattern, any_matches, patterns};

const DEFAULTS: &str = include_str!("defaults.toml");
const DEFAULT_WINDOW_MS: u64 = 5 * 60_000;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuleConfig {
    enabled: Option<bool>,
    figure: Option<String>,
    event: Option<String>,
    above: Option<Amount>,
    below: Option<Amount>,
    #[serde(rename = "for")]
    duration: Option<Millis>,
    within: Option<Millis>,
    severity: Option<Severity>,
    escalate_after: Option<Millis>,
    objects: Option<Vec<String>>,
    except: Vec<String>,
    unless: Option<String>,
    remedy: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a whole number, or a text such as \"5m\" or \"1GiB\"")]
enum Amount {
    Number(u64),
    Text(String),
}

pub struct Rule {
    pub name: String,
    pub enabled: bool,
    pub subject: Subject,
    pub limit: Limit,
    pub duration_ms: u64,
    pub window_ms: u64,
    pub severity: Severity,
    pub escalate_after_ms: Option<u64>,
    /// The rule that says more, and hides this one for an object while both hold.
    pub unless: Option<String>,
    pub remedy: Option<String>,
    objects: Option<Vec<Pattern>>,
    except: Vec<Pattern>,
}

pub enum Subject {
    Figure(&'static Measure),
    Event(String),
}

#[derive(Clone, Copy)]
pub enum Limit {
    Above(u64),
    Below(u64),
}

impl Limit {
    pub fn is_passed_by(self, value: u64) -> bool {
        match self {
            Self::Above(limit) => value > limit,
            Self::Below(limit) => value < limit,
        }
    }
}

impl Rule {
    pub fn covers(&self, object: &str) -> bool {
        self.objects.as_ref().is_none_or(|objects| any_matches(objects, object))
            && !any_matches(&self.except, object)
    }
}

/// Those that are turned off too, since other settings may name them.
pub fn compile(config: &AlertsConfig) -> Result<Vec<Rule>, String> {
    let mut all: BTreeMap<String, RuleConfig> =
        toml::from_str(DEFAULTS).map_err(|error| format!("the default rules: {error}"))?;
    if !config.default_rules {
        all.values_mut().for_each(|rule| rule.enabled = Some(false));
    }
    let in_rule = |name: &str, problem: String| format!("alerts.rules.{name}: {problem}");
    for (name, own) in &config.rules {
        let merged = match all.remove(name) {
            Some(default) => own.clone().over(default),
            None => check_name(name).map(|()| own.clone()),
        };
        all.insert(name.clone(), merged.map_err(|problem| in_rule(name, problem))?);
    }
    let compiled = all.iter().map(|(name, rule)| {
        check_unless(name, &all)
            .and_then(|()| rule.compile(name, config.escalate_after))
            .map_err(|problem| in_rule(name, problem))
    });
    compiled.collect()
}

/// Rules that hid each other would never be heard of.
fn check_unless(name: &str, all: &BTreeMap<String, RuleConfig>) -> Result<(), String> {
    let mut at = name;
    for _ in 0..=all.len() {
        let rule = all.get(at).ok_or_else(|| format!("unless: there is no rule {at:?}"))?;
        let Some(next) = &rule.unless else { return Ok(()) };
        at = next;
    }
    Err("`unless` goes in a circle".to_owned())
}

impl RuleConfig {
    fn over(self, default: Self) -> Result<Self, String> {
        if self.figure.is_some() || self.event.is_some() {
            return Err("a default rule keeps its figure or event; give yours another name".into());
        }
        let (above, below) = match (self.above, self.below) {
            (None, None) => (default.above, default.below),
            own => own,
        };
        Ok(Self {
            figure: default.figure,
            event: default.event,
            above,
            below,
            duration: self.duration.or(default.duration),
            within: self.within.or(default.within),
            severity: self.severity.or(default.severity),
            unless: self.unless.or(default.unless),
            ..self
        })
    }

    fn compile(&self, name: &str, escalate_after: Millis) -> Result<Rule, String> {
        let subject = self.subject()?;
        let (unit, has_window) = match &subject {
            Subject::Figure(measure) => (measure.unit, measure.has_window),
            Subject::Event(_) => (Unit::Count, true),
        };
        let limit = match (&self.above, &self.below, &subject) {
            (Some(_), Some(_), _) => return Err("give `above` or `below`, not both".into()),
            (_, Some(_), Subject::Event(_)) => return Err("events take only `above`".into()),
            (Some(above), ..) => Limit::Above(above.read(unit, "above")?),
            (_, Some(below), _) => Limit::Below(below.read(unit, "below")?),
            (.., Subject::Event(_)) => Limit::Above(0),
            _ if unit == Unit::Fault => Limit::Above(0),
            _ => return Err("it needs `above` or `below`".into()),
        };
        match self.within {
            Some(_) if !has_window => return Err("its figure takes no `within`".into()),
            Some(Millis(0)) => return Err("`within` must be more than 0".into()),
            _ => {}
        }
        let severity = self.severity.unwrap_or(Severity::Warning);
        let usual = Some(escalate_after).filter(|_| severity != Severity::Info);
        Ok(Rule {
            name: name.to_owned(),
            enabled: self.enabled.unwrap_or(true),
            subject,
            limit,
            duration_ms: self.duration.map_or(0, |it| it.0),
            window_ms: self.within.map_or(DEFAULT_WINDOW_MS, |it| it.0),
            severity,
            escalate_after_ms: self.escalate_after.or(usual).map(|it| it.0).filter(|ms| *ms > 0),
            unless: self.unless.clone(),
            remedy: self.remedy.clone(),
            objects: self.objects.as_deref().map(patterns),
            except: patterns(&self.except),
        })
    }

    fn subject(&self) -> Result<Subject, String> {
        match (&self.figure, &self.event) {
            (Some(figure), None) => measures::find(figure).map(Subject::Figure),
            (None, Some(kind)) if Event::KINDS.contains(&kind.as_str()) => {
                Ok(Subject::Event(kind.clone()))
            }
            (None, Some(kind)) => {
                Err(format!("there is no event {kind:?}; there are {}", Event::KINDS.join(", ")))
            }
            (None, None) => Err("it is no default rule, and has no `figure` or `event`".into()),
            _ => Err("give `figure` or `event`, not both".into()),
        }
    }
}

impl Amount {
    fn read(&self, unit: Unit, setting: &str) -> Result<u64, String> {
        let text = match self {
            Self::Number(number) => &number.to_string(),
            Self::Text(text) => text,
        };
        let number = |text: &str| text.parse().map_err(|_| "expected a whole number".to_owned());
        let value = match unit {
            Unit::Time => parse_duration(text).map(|duration| duration.as_millis() as u64),
            Unit::Bytes => parse_size(text),
            Unit::Percent => number(text.trim_end_matches('%')),
            Unit::Count | Unit::Fault => number(text),
        };
        value.map_err(|problem| format!("{setting}: {problem}"))
    }
}
