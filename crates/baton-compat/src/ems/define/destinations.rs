//! Queues and topics.

use baton_model::address::Kind;
use baton_model::admin::{AdminReply, AdminRequest, EntryKind, QueueStatus, TopicStatus};
use baton_model::attribute::{FAILSAFE_STORE, INHERIT, QueueType, Settings};
use baton_model::units::parse_switch;
use baton_model::wire::{MONITOR_PREFIX, UNDELIVERED_QUEUE};
use baton_model::{QueueAttributes, QueueName};

use super::properties::{Known, PROPERTIES};
use super::server::is_this_server;
use super::{Answer, Definer, exists, found, invalid, not_found};
use crate::ems::command::Edit;
use crate::ems::definition::Object;
use crate::ems::words::Property;
use crate::{Manager, Verdict, ask};

/// Only an administrator of the whole queue manager may name these, even to unset them.
const PRIVILEGED: [&str; 5] = ["secure", "global", "import", "export", "channel"];

pub fn extras_of(kind: Kind) -> EntryKind {
    if kind == Kind::Queue { EntryKind::QueueExtras } else { EntryKind::TopicExtras }
}

/// These need no definition, and take none. What a script says of one is only extras.
pub fn is_monitor(kind: Kind, name: &str) -> bool {
    kind == Kind::Topic && name.starts_with(MONITOR_PREFIX)
}

/// What queues and topics have in common.
pub struct Destination {
    pub name: String,
    pub is_static: bool,
    /// The server that a routed queue is on.
    pub owner: Option<String>,
    values: Settings,
    inherited: Vec<String>,
}

impl From<&QueueStatus> for Destination {
    fn from(
        QueueStatus { name, attributes, inherited, dynamic, temporary, .. }: &QueueStatus,
    ) -> Self {
        let known = PROPERTIES.iter().map(Known::attribute);
        Self {
            name: name.clone(),
            is_static: !dynamic && !temporary,
            owner: (attributes.kind == QueueType::Remote)
                .then(|| attributes.remote_manager.join(",")),
            values: known.map(|it| (it.name.to_owned(), it.value_in(attributes))).collect(),
            inherited: inherited.clone(),
        }
    }
}

impl From<TopicStatus> for Destination {
    fn from(TopicStatus { name, defined, attributes, inherited, .. }: TopicStatus) -> Self {
        Self { name, is_static: defined, owner: None, values: attributes, inherited }
    }
}

impl Destination {
    pub fn find(manager: &mut dyn Manager, kind: Kind, name: &str) -> Answer<Option<Self>> {
        let name = name.to_owned();
        found(match kind {
            Kind::Queue => {
                ask!(manager, AdminRequest::QueueShow { name }, AdminReply::Queue(it) => (&*it).into())
            }
            Kind::Topic => {
                ask!(manager, AdminRequest::TopicShow { name }, AdminReply::Topic(it) => it.into())
            }
        })
    }

    /// By the name that a command gives. `NAME@SERVER` is never some other queue of that `NAME`.
    pub fn named(manager: &mut dyn Manager, kind: Kind, text: &str) -> Answer<Self> {
        if let Some(exact) = Self::find(manager, kind, text)? {
            return Ok(exact);
        } else if let Some((name, server)) = text.rsplit_once('@').filter(|_| kind == Kind::Queue)
            && let Some(queue) = Self::find(manager, kind, name)?
        {
            let is_there = match &queue.owner {
                Some(owner) => owner == server,
                None => is_this_server(manager, server)?,
            };
            if is_there {
                return Ok(queue);
            }
        }
        Err(not_found(kind.into(), text))
    }

    pub fn all(manager: &mut dyn Manager, kind: Kind) -> Answer<Vec<Self>> {
        match kind {
            Kind::Queue => ask!(manager, AdminRequest::QueueList { pattern: None },
                AdminReply::Queues(all) => all.iter().map(Self::from).collect()),
            Kind::Topic => ask!(manager, AdminRequest::TopicList,
                AdminReply::Topics(all) => all.into_iter().map(Self::from).collect()),
        }
    }

    /// An attribute's value, its own or inherited. It is empty if it has no such attribute.
    pub fn value(&self, attribute: &str) -> &str {
        self.values.get(attribute).map_or("", String::as_str)
    }

    pub fn inherits(&self, attribute: &str) -> bool {
        self.inherited.iter().any(|name| name == attribute)
    }

    /// Whether the property has other than the catalogue's default.
    pub fn has(&self, known: &Known) -> bool {
        let attribute = known.attribute();
        let value = self.values.get(attribute.name);
        value.is_some_and(|value| *value != attribute.value_in(&QueueAttributes::default()))
    }

    pub fn has_own(&self, attribute: &str) -> bool {
        !self.inherits(attribute) && self.value(attribute) != "0"
    }
}

/// What one command does to a destination.
pub struct Change {
    pub attributes: Settings,
    pub kept: Settings,
}

impl Definer<'_> {
    /// Refuses a name that would match more here than it does in EMS.
    pub(super) fn check_name(&mut self, kind: Kind, name: &str) -> Answer {
        if kind == Kind::Queue && !QueueName::is_pattern(name) {
            return Ok(());
        } else if let Some(level) = name.split(['.', '/']).find(|it| ["#", "+"].contains(it)) {
            let cause = format!("In '{name:.256}', '{level}' would be a wildcard here; rename it");
            return Err(invalid(cause));
        } else if name.contains('/') {
            self.note(Verdict::Differs, name, "`/` separates a name's elements, as `.` does");
        }
        Ok(())
    }

    pub(super) fn edit_destination(
        &mut self,
        edit: Edit,
        kind: Kind,
        object: &Object,
    ) -> Answer<bool> {
        let (name, owner) = self.routed(kind, &object.name)?;
        self.check_name(kind, name)?;
        if is_monitor(kind, name) {
            return self.edit_monitor(edit, object).map(|()| false);
        } else if self.is_import && name.starts_with("$sys.") && name != UNDELIVERED_QUEUE {
            self.note(
                Verdict::Unsupported,
                name,
                "EMS's own destinations do not exist, but for $sys.undelivered",
            );
            return Ok(false);
        }
        let existing = match edit == Edit::Create && !self.is_import {
            true => None,
            false => Destination::find(self.manager, kind, name)?,
        };
        let is_routed = match (edit, &existing) {
            (Edit::Create, Some(old)) if old.owner.is_some() != owner.is_some() => {
                return Err(invalid(format!(
                    "Queue '{name}' exists, and only one of the two is routed"
                )));
            }
            (Edit::Create, _) => owner.is_some(),
            (_, Some(old)) if object.name == name || old.owner.as_deref() == owner => {
                old.owner.is_some()
            }
            _ => return Err(not_found(kind.into(), &object.name)),
        };
        let mut change = Change { attributes: Settings::new(), kept: Settings::new() };
        match (edit, &existing) {
            (Edit::Add | Edit::Remove, _) => change.kept = self.kept(extras_of(kind), name)?,
            (_, Some(old)) => change.attributes = unset_all(kind, old),
            (_, None) => {}
        }
        for property in &object.properties {
            self.translate(edit, (kind, object, is_routed), property, &mut change)?;
        }
        check_together(&change.attributes, existing.as_ref())?;
        self.settle_prefetch(edit, (kind, name), &mut change)?;
        let heirs = self.prefetch_heirs((kind, name), existing.as_ref(), &change.attributes)?;
        let Change { attributes, kept } = change;
        let is_secure = attributes.get("secure").map(|value| value != INHERIT);
        let (whole, bare) =
            (if owner.is_some() { &object.name } else { name }.to_owned(), name.to_owned());
        self.send(match (kind, edit) {
            (Kind::Queue, Edit::Create) => AdminRequest::QueueCreate { name: whole, attributes },
            (Kind::Topic, Edit::Create) => AdminRequest::TopicCreate { name: bare, attributes },
            (Kind::Queue, _) => AdminRequest::QueueAlter { name: bare, attributes },
            (Kind::Topic, _) => AdminRequest::TopicAlter { name: bare, attributes },
        })?;
        if existing.is_some() || !kept.is_empty() {
            self.keep(extras_of(kind), name, kept)?;
        }
        if !is_secure.unwrap_or(matches!(edit, Edit::Add | Edit::Remove)) {
            let text = "a destination without `secure` still needs grants; to open one to all who \
                        may connect, use `baton queue alter NAME secure=false`, or `baton topic alter`";
            self.note(Verdict::FailsClosed, name, text);
        }
        self.pass_on_prefetch(kind, heirs).map(|()| true)
    }

    /// A queue's name, and the other server if it is `NAME@SERVER`.
    fn routed<'n>(&mut self, kind: Kind, text: &'n str) -> Answer<(&'n str, Option<&'n str>)> {
        match text.rsplit_once('@').filter(|_| kind == Kind::Queue) {
            Some((name, owner)) => {
                Ok((name, (!is_this_server(self.manager, owner)?).then_some(owner)))
            }
            None => Ok((text, None)),
        }
    }

    fn translate(
        &mut self,
        edit: Edit,
        (kind, object, is_routed): (Kind, &Object, bool),
        property: &Property,
        change: &mut Change,
    ) -> Answer {
        if property.is("failsafe") {
            let is_on = parse_switch(property.text()) != Ok(false);
            return match is_on && object.get("store").is_none() {
                true => {
                    let store = Property::new("store", FAILSAFE_STORE);
                    self.translate(edit, (kind, object, is_routed), &store, change)
                }
                false => Ok(()),
            };
        }
        let known = Known::find(kind, property)?;
        let attribute = known.attribute();
        let mut value = if edit == Edit::Remove { None } else { known.value(kind, property)? };
        change.kept.remove(&known.name.to_ascii_lowercase());
        let given = Property::new(known.name, property.text());
        if value.is_some() && is_routed && !attribute.applies_to(QueueType::Remote) {
            value = None;
            match known.name {
                "global" => {}
                "exclusive" | "redeliveryDelay" => {
                    return Err(invalid(format!("A routed queue cannot have {}", known.name)));
                }
                name => {
                    let text =
                        format!("`{name}` has no effect on a routed queue; its owner's applies");
                    self.note(Verdict::WithoutEffect, &object.name, text);
                    change.kept.insert(given.key(), given.text().to_owned());
                }
            }
        } else if value.is_some() && known.name == "flowControl" && self.is_off("flow_control")? {
            value = None;
            let text =
                "`flowControl` has no effect until `set server flow_control=enabled`, as in EMS";
            self.note(Verdict::WithoutEffect, &object.name, text);
            change.kept.insert(given.key(), given.text().to_owned());
        }
        if known.name == "maxRedelivery" && value.as_ref().is_some_and(|it| it != "0") {
            let text = "a message past `maxRedelivery` is dead-lettered, where EMS would delete it";
            self.note(Verdict::Differs, &object.name, text);
        }
        change.attributes.insert(attribute.name.to_owned(), value.unwrap_or(INHERIT.to_owned()));
        Ok(())
    }

    fn edit_monitor(&mut self, edit: Edit, object: &Object) -> Answer {
        let mut kept = self.kept(EntryKind::TopicExtras, &object.name)?;
        if edit == Edit::Create && !self.is_import && kept.contains_key("type") {
            return Err(exists(object.noun, &object.name));
        } else if edit == Edit::Set {
            kept.retain(|name, _| name.contains(' '));
        }
        for property in &object.properties {
            if !property.is("failsafe") {
                Known::find(Kind::Topic, property)?;
            }
            match edit {
                Edit::Remove => kept.remove(&property.key()),
                _ => kept.insert(property.key(), property.text().to_owned()),
            };
        }
        kept.insert("type".to_owned(), "monitor".to_owned());
        self.keep_monitor(&object.name, kept)
    }

    /// Its bridges are under names with a blank, such as `bridge queue:NAME`.
    pub(super) fn keep_monitor(&mut self, topic: &str, kept: Settings) -> Answer {
        if kept.keys().any(|name| name != "type") {
            let text = "the properties and bridges of $sys.monitor topics are only kept";
            self.note(Verdict::WithoutEffect, topic, text);
        }
        self.keep(EntryKind::TopicExtras, topic, kept)?;
        Ok(())
    }
}

fn unset_all(kind: Kind, old: &Destination) -> Settings {
    let may_be_set = |known: &&Known| {
        let is_own = old.has(known) && !old.inherits(known.attribute().name);
        known.is_on(kind) && (is_own || !PRIVILEGED.contains(&known.name))
    };
    let set = PROPERTIES.iter().filter(may_be_set);
    set.map(|known| (known.attribute().name.to_owned(), INHERIT.to_owned())).collect()
}

fn check_together(changes: &Settings, old: Option<&Destination>) -> Answer {
    let is = |name: &str, wanted: &str| {
        let value = changes.get(name).map(String::as_str).or(old.map(|old| old.value(name)));
        value.is_some_and(|value| value.eq_ignore_ascii_case(wanted))
    };
    if is("global", "true") && is("exclusive", "true") {
        Err(invalid("A global queue cannot be exclusive"))
    } else if is("global", "true") && is("prefetch", "none") {
        Err(invalid("A global queue cannot have prefetch=none"))
    } else {
        Ok(())
    }
}
