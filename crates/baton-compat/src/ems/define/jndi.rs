//! Connection factories and JNDI names, which share one set of names.

use baton_model::admin::EntryKind;
use baton_model::attribute::Settings;

use super::{Answer, Definer, Destination, exists, invalid, not_found, settings};
use crate::Verdict;
use crate::ems::command::Edit;
use crate::ems::definition::{Noun, Object};
use crate::ems::url::{Endpoint, is_amqp};
use crate::ems::words::Property;

const TYPES: [&str; 6] = ["generic", "queue", "topic", "xageneric", "xaqueue", "xatopic"];
const NUMBERS: [&str; 6] = [
    "connect_attempt_count",
    "connect_attempt_delay",
    "connect_attempt_timeout",
    "reconnect_attempt_count",
    "reconnect_attempt_delay",
    "reconnect_attempt_timeout",
];

fn key_of(property: &Property) -> String {
    if property.is("clientid") { "clientID".to_owned() } else { property.key() }
}

fn check_url(url: &str) -> Answer {
    if url.contains('@') || url.to_lowercase().contains("password") {
        Err(invalid("Whoever may connect can read a factory, so its URL may have no login"))
    } else if is_amqp(url) {
        Ok(())
    } else {
        url.split([',', '|']).try_for_each(|it| Endpoint::parse(it).map(drop).map_err(invalid))
    }
}

impl Definer<'_> {
    pub(super) fn edit_factory(&mut self, edit: Edit, factory: &Object) -> Answer {
        let name = &factory.name;
        let mut attributes = match (edit, self.manager.entry(EntryKind::Factory, name)?) {
            (Edit::Create, Some(_)) if !self.is_import => return Err(exists(Noun::Factory, name)),
            (Edit::Create, _) if self.manager.entry(EntryKind::JndiName, name)?.is_some() => {
                return Err(exists(Noun::JndiName, name));
            }
            (Edit::Create, _) => Settings::new(),
            (_, None) => return Err(not_found(Noun::Factory, name)),
            (Edit::Set, Some(old)) => {
                old.into_iter().filter(|(key, _)| key == "type" || key == "url").collect()
            }
            (_, Some(old)) => old,
        };
        for property in &factory.properties {
            if edit == Edit::Remove {
                attributes.remove(&key_of(property));
            } else {
                self.set_on_factory(factory, property, &mut attributes)?;
            }
        }
        attributes.entry("type".to_owned()).or_insert_with(|| TYPES[0].to_owned());
        self.manager.put_entry(EntryKind::Factory, name, attributes)
    }

    fn set_on_factory(
        &mut self,
        factory: &Object,
        property: &Property,
        all: &mut Settings,
    ) -> Answer {
        let (key, mut value) = (key_of(property), property.text().to_owned());
        match key.as_str() {
            "type" => {
                value.make_ascii_lowercase();
                if !TYPES.contains(&value.as_str()) {
                    let known = TYPES.join(", ");
                    return Err(invalid(format!(
                        "Invalid factory type '{value:.64}'; use {known}"
                    )));
                }
            }
            "url" => {
                check_url(&value)?;
                if value.contains('|') {
                    let text = "a factory does not balance load between the URLs around `|`";
                    self.note(Verdict::Differs, &factory.name, text);
                }
            }
            "clientID" => {}
            _ if NUMBERS.contains(&key.as_str()) => {
                let wrong =
                    |_| invalid(format!("Invalid value for {key}: expected a whole number"));
                value.parse::<u32>().map_err(wrong)?;
            }
            _ if property.value.is_none() => {
                return Err(invalid(format!("Property '{key:.64}' needs a value")));
            }
            _ => {
                self.set_aside(factory, property, all);
                return Ok(());
            }
        }
        all.insert(key, value);
        Ok(())
    }

    pub(super) fn create_jndi_name(&mut self, name: &str, noun: Noun, target: &str) -> Answer {
        if self.manager.entry(EntryKind::Factory, name)?.is_some() {
            return Err(exists(Noun::Factory, name));
        } else if !self.is_import && self.manager.entry(EntryKind::JndiName, name)?.is_some() {
            return Err(exists(Noun::JndiName, name));
        }
        let target = match noun {
            Noun::Queue => target.rsplit_once('@').map_or(target, |(bare, _)| bare),
            _ => target,
        };
        let attributes = match noun.kind() {
            Some(kind) => Destination::find(self.manager, kind, target)?
                .map(|_| settings([("kind", &kind.to_string()), ("name", target)])),
            None if self.manager.entry(EntryKind::Factory, target)?.is_some() => {
                Some(settings([("kind", "jndiname"), ("name", target)]))
            }
            // It names the same object, so that no chain can break or loop.
            None => self.manager.entry(EntryKind::JndiName, target)?,
        };
        let attributes = attributes.ok_or_else(|| not_found(noun, target))?;
        self.manager.put_entry(EntryKind::JndiName, name, attributes)
    }

    /// The JNDI names of a queue, a topic or a factory go with it.
    pub fn delete_jndi_names(&mut self, noun: Noun, target: &str) -> Answer {
        let noun = if noun == Noun::Factory { Noun::JndiName } else { noun };
        let wanted = settings([("kind", &noun.to_string()), ("name", target)]);
        let all = super::unless_hidden(self.manager.entries(EntryKind::JndiName))?;
        let mut its_own = all.iter().filter(|entry| entry.attributes == wanted);
        its_own.try_for_each(|entry| self.manager.delete_entry(EntryKind::JndiName, &entry.name))
    }
}
