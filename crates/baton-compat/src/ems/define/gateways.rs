//! Routes, multicast channels and transports.

use baton_model::admin::{AdminReply, AdminRequest, EntryKind};
use baton_model::attribute::{INHERIT, Settings};
use baton_model::gateway::{Family, GatewayState};

use super::{Answer, Definer, found, invalid, not_found, settings};
use crate::ems::command::Edit;
use crate::ems::definition::{Noun, Object};
use crate::ems::url::{amqp_url, is_amqp};
use crate::ems::words::Property;
use crate::{Verdict, ask};

const FILTERS: [&str; 2] = ["incoming_topic", "outgoing_topic"];
/// EMS's parameters that have no counterpart, beside those of TLS.
const WITHOUT_EFFECT: [&str; 3] = ["topic_prefetch", "rv_queue_policy", "temp_destination_timeout"];

impl Noun {
    /// With the kind of its extras.
    pub fn family(self) -> (Family, EntryKind) {
        match self {
            Self::Route => (Family::Route, EntryKind::RouteExtras),
            Self::Transport => (Family::Transport, EntryKind::TransportExtras),
            _ => (Family::Channel, EntryKind::ChannelExtras),
        }
    }
}

/// The entries of `TOPIC SELECTOR; …`.
fn filters_in(text: &str) -> Vec<String> {
    let mut is_quoted = false;
    let entries = text.split(|c| {
        is_quoted ^= c == '\'';
        c == ';' && !is_quoted
    });
    entries.map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

/// The value of one of [`FILTERS`]. In EMS, each topic is followed by its `selector`.
fn edited_filters(edit: Edit, key: &str, old: &str, properties: &[Property]) -> Answer<String> {
    let mut filters =
        if matches!(edit, Edit::Add | Edit::Remove) { filters_in(old) } else { vec![] };
    for (at, topic) in properties.iter().enumerate().filter(|(_, it)| it.is(key)) {
        let topic = topic.text();
        filters.retain(|it| !topic.is_empty() && it.split(' ').next() != Some(topic));
        match properties.get(at + 1).filter(|next| next.is("selector")) {
            _ if edit == Edit::Remove => {}
            Some(selector) => filters.push(format!("{topic} {}", selector.text())),
            None => return Err(invalid(format!("{key}: the topic needs a selector after it"))),
        }
    }
    Ok(if filters.is_empty() { INHERIT.to_owned() } else { filters.join("; ") })
}

impl Definer<'_> {
    pub(super) fn edit_gateway(&mut self, edit: Edit, object: &Object) -> Answer {
        let ((family, extras), name) = (object.noun.family(), object.name.clone());
        let request = AdminRequest::GatewayShow { family, name: name.clone() };
        let old = found(ask!(self.manager, request, AdminReply::Gateway(it) => it))?;
        if old.is_none() && edit != Edit::Create {
            return Err(not_found(object.noun, &name));
        }
        let mut kept = match edit {
            Edit::Add | Edit::Remove => self.kept(extras, &name)?,
            _ => Settings::new(),
        };
        let mut attributes = match family {
            Family::Channel => settings([("type", "multicast")]),
            _ => Settings::new(),
        };
        for key in FILTERS.into_iter().filter(|_| family == Family::Route) {
            let old =
                old.as_ref().and_then(|old| old.attributes.get(key)).map_or("", String::as_str);
            attributes.insert(key.to_owned(), edited_filters(edit, key, old, &object.properties)?);
        }
        let mut follows_filter = false;
        for property in &object.properties {
            let (key, is_filter) = (property.key(), FILTERS.iter().any(|it| property.is(it)));
            let is_selector =
                std::mem::replace(&mut follows_filter, is_filter) && key == "selector";
            if family == Family::Route && (is_filter || is_selector) {
                continue;
            } else if edit == Edit::Remove {
                if kept.remove(&key).is_none() {
                    attributes.insert(key, INHERIT.to_owned());
                }
            } else if key.starts_with("ssl_") || WITHOUT_EFFECT.contains(&key.as_str()) {
                self.set_aside(object, property, &mut kept);
            } else if key == "url" && !property.text().is_empty() {
                attributes.insert(key, self.url_of(object, property.text())?);
            } else if !property.text().is_empty() {
                attributes.insert(key, property.text().to_owned());
            }
        }
        self.send(match edit {
            Edit::Create => AdminRequest::GatewayCreate { family, name: name.clone(), attributes },
            _ => AdminRequest::GatewayAlter { family, name: name.clone(), attributes },
        })?;
        self.keep(extras, &name, kept)?;
        if edit == Edit::Create {
            self.note_gateway(object, old.is_some_and(|it| it.state == GatewayState::Stopped))?;
        }
        Ok(())
    }

    fn url_of(&mut self, object: &Object, url: &str) -> Answer<String> {
        let translated = amqp_url(url).map_err(|why| invalid(format!("url: {why}")))?;
        if !is_amqp(url) && translated.starts_with("amqps") {
            let text = "a route checks the far server against the system's CAs, and shows no \
                        certificate; give others in its url, as amqps://HOST:PORT?ca=FILE&cert=FILE";
            self.note(Verdict::FailsClosed, &object.name, text);
        }
        Ok(translated)
    }

    fn note_gateway(&mut self, object: &Object, was_stopped: bool) -> Answer {
        let (switch, text) = match object.noun {
            Noun::Route => (
                "routing",
                "a route speaks AMQP, so its far end must be Baton too; it needs a password or a \
                 certificate, and grants for the user of its name",
            ),
            Noun::Channel => ("multicast", "receivers run `baton multicast-daemon`, not tibemsmcd"),
            _ if object.get("type").is_some_and(|it| it.eq_ignore_ascii_case("tibrv")) => {
                ("tibrv_transports", "Rendezvous transports are untested against TIBCO's daemon")
            }
            _ => return Ok(()),
        };
        self.note(Verdict::Differs, &object.name, text);
        if self.is_off(switch)? {
            let (family, name) = (object.noun.family().0, object.name.clone());
            self.send(AdminRequest::GatewayStop { family, name })?;
            let text = format!(
                "a {} is stopped, and what it would send waits, until `set server {switch}=enabled`",
                object.noun
            );
            self.note(Verdict::Differs, &object.name, text);
        } else if was_stopped {
            let text =
                format!("an import starts no {}; use `set server {switch}=enabled`", object.noun);
            self.note(Verdict::Differs, &object.name, text);
        }
        Ok(())
    }
}
