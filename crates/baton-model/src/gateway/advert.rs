//! What each server in a network of routes tells all the others about itself.

use std::collections::BTreeMap;

use super::{ZoneType, check_name};
use crate::attribute::Settings;
use crate::{Selector, TopicName};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Advert {
    /// The higher of two adverts of one server is the newer. It is odd in a [`Self::lasting`] copy.
    pub version: u64,
    pub neighbours: BTreeMap<String, Neighbour>,
    pub interests: Vec<Interest>,
}

/// A route, as the server at its near end sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Neighbour {
    /// Its zone, if that is a one-hop zone.
    pub one_hop_zone: Option<String>,
    pub is_up: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interest {
    pub topic: TopicName,
    pub selector: Option<Selector>,
    /// It holds while the server cannot be reached.
    pub durable: bool,
}

impl Neighbour {
    pub fn new(zone: &str, zone_type: ZoneType, is_up: bool) -> Self {
        Self { one_hop_zone: (zone_type == ZoneType::OneHop).then(|| zone.to_owned()), is_up }
    }
}

impl Advert {
    /// What is worth keeping through a restart. The whole advert replaces it when heard again.
    #[must_use]
    pub fn lasting(&self) -> Self {
        let mut lasting = Self { version: self.version.saturating_sub(1) | 1, ..self.clone() };
        lasting.neighbours.values_mut().for_each(|neighbour| neighbour.is_up = false);
        lasting.interests.retain(|interest| interest.durable);
        lasting
    }

    pub fn says_the_same(&self, other: &Self) -> bool {
        self.neighbours == other.neighbours && self.interests == other.interests
    }

    /// As it is stored and sent.
    pub fn settings(&self) -> Settings {
        let mut all = Settings::from([("version".to_owned(), self.version.to_string())]);
        for (name, Neighbour { one_hop_zone, is_up }) in &self.neighbours {
            let zone = one_hop_zone.as_deref().unwrap_or_default();
            all.insert(format!("route {name}"), format!("{is_up} {zone}"));
        }
        for (number, Interest { topic, selector, durable }) in self.interests.iter().enumerate() {
            all.insert(format!("topic {number:06}"), format!("{durable} {topic}"));
            all.extend(
                selector.as_ref().map(|it| (format!("selector {number:06}"), it.as_str().into())),
            );
        }
        all
    }

    /// Entries that a later release may add are passed over.
    pub fn from_settings(settings: &Settings) -> Option<Self> {
        let version = settings.get("version")?.parse().ok().filter(|it| *it < u64::MAX - 2)?;
        let mut advert = Self { version, ..Self::default() };
        for (key, value) in settings {
            let flagged = || value.split_once(' ').and_then(|it| Some((it.0.parse().ok()?, it.1)));
            match key.split_once(' ') {
                Some(("route", name)) => {
                    let (is_up, zone) = check_name(name).ok().and(flagged())?;
                    let one_hop_zone = (!zone.is_empty()).then(|| zone.to_owned());
                    advert.neighbours.insert(name.to_owned(), Neighbour { one_hop_zone, is_up });
                }
                Some(("topic", number)) => {
                    let (durable, topic) = flagged()?;
                    let selector = settings.get(&format!("selector {number}"));
                    advert.interests.push(Interest {
                        topic: TopicName::new(topic).ok()?,
                        selector: selector.map(|it| Selector::parse(it)).transpose().ok()?,
                        durable,
                    });
                }
                _ => {}
            }
        }
        Some(advert)
    }
}
