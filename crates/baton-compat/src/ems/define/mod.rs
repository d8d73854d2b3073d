//! Carrying out definitions, and noting where the result is not what EMS would give.

mod accounts;
mod destinations;
mod gateways;
mod jndi;
mod permissions;
mod prefetch;
mod properties;
mod server;
mod stores;
mod subscribers;

use baton_model::admin::{AdminRequest, EntryKind};
use baton_model::attribute::Settings;
use baton_model::refusal::Printable;
use baton_model::{ReasonCode, Refusal};
pub use destinations::{Destination, extras_of, is_monitor};
pub use permissions::permissions_of;
pub use prefetch::{Givers, usual_prefetch};
pub use properties::PROPERTIES;
pub use server::{SERVER_EXTRAS, SWITCHES};

use super::command::Edit;
use super::definition::{Definition, Noun, Object};
use super::words::Property;
use crate::{Location, Manager, Report, Verdict};

pub type Answer<T = ()> = Result<T, Refusal>;

/// Begins our names among an object's extras, which other products' scripts share.
const KEPT_PREFIX: &str = "ems.";

/// A mistake that EMS would refuse too, or that needs no reason code.
pub fn invalid(cause: impl Into<String>) -> Refusal {
    Refusal::new(ReasonCode::OPTIONS_ERROR, "", cause).with_remedy("")
}

pub fn not_found(noun: Noun, name: &str) -> Refusal {
    Refusal::new(ReasonCode::UNKNOWN_OBJECT_NAME, name, format!("no such {noun}")).with_remedy("")
}

fn exists(noun: Noun, name: &str) -> Refusal {
    let cause = format!("the {noun} exists");
    Refusal::new(ReasonCode::OBJECT_ALREADY_EXISTS, name, cause).with_remedy("")
}

/// `None` if there is no such object.
pub fn found<T>(answer: Answer<T>) -> Answer<Option<T>> {
    match answer {
        Err(refusal) if refusal.code == ReasonCode::UNKNOWN_OBJECT_NAME => Ok(None),
        answer => answer.map(Some),
    }
}

/// One line, which begins with the words that scripts around `tibemsadmin` look for.
pub fn explain(refusal: &Refusal) -> String {
    let rest = Refusal { object: String::new(), ..refusal.clone() };
    let state = match refusal.code {
        ReasonCode::OPTIONS_ERROR if refusal.remedy.is_empty() && refusal.object.is_empty() => {
            return Printable(&refusal.cause).to_string();
        }
        ReasonCode::NOT_AUTHORIZED => {
            return format!("Not authorized to execute command. {refusal}");
        }
        ReasonCode::OBJECT_NAME_ERROR => {
            return format!("Invalid name '{}'. {rest}", Printable(&refusal.object));
        }
        ReasonCode::SELECTOR_SYNTAX_ERROR => return format!("Invalid selector. {refusal}"),
        ReasonCode::OBJECT_ALREADY_EXISTS => "already exists",
        ReasonCode::UNKNOWN_OBJECT_NAME | ReasonCode::HCONN_ERROR
            if ["no such", "there is no bridge"].iter().any(|it| refusal.cause.starts_with(it)) =>
        {
            "not found"
        }
        _ => return refusal.to_string(),
    };
    format!("{} {state}. {rest}", Printable(&subject_of(refusal)))
}

/// Such as `Queue 'a'`. It may be something that the command only refers to.
fn subject_of(Refusal { object, cause, .. }: &Refusal) -> String {
    if let Some((_, source)) = cause.split_once("bridge to it from ") {
        return format!("Bridge '{source} to {object}'");
    }
    let word = cause.strip_prefix("no such ");
    let word = word.or_else(|| cause.strip_prefix("the ")?.strip_suffix(" exists"));
    match word.and_then(|word| Noun::find(&word.replace('_', ""))) {
        Some(noun) => format!("{} '{object}'", noun.title()),
        None => format!("'{object}'"),
    }
}

pub fn settings<const N: usize>(pairs: [(&str, &str); N]) -> Settings {
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

/// What EMS input has left among these extras.
pub fn ours(extras: Settings) -> Settings {
    let bare = |(name, value): (String, _)| Some((name.strip_prefix(KEPT_PREFIX)?.into(), value));
    extras.into_iter().filter_map(bare).collect()
}

/// Whoever manages only some destinations may not see extras, and can do without.
pub fn unless_hidden<T: Default>(answer: Answer<T>) -> Answer<T> {
    match answer {
        Err(refusal) if refusal.code == ReasonCode::NOT_AUTHORIZED => Ok(T::default()),
        answer => answer,
    }
}

pub fn kept(manager: &mut dyn Manager, kind: EntryKind, name: &str) -> Answer<Settings> {
    Ok(ours(unless_hidden(manager.entry(kind, name))?.unwrap_or_default()))
}

pub struct Definer<'a> {
    pub manager: &'a mut dyn Manager,
    notes: Vec<(Verdict, String, String)>,
    givers: &'a mut Givers,
    /// The manager then alters what a command would create, and takes only commands that define.
    is_import: bool,
}

impl<'a> Definer<'a> {
    pub fn new(manager: &'a mut dyn Manager, givers: &'a mut Givers, is_import: bool) -> Self {
        Self { manager, notes: Vec::new(), givers, is_import }
    }

    /// Its notes are true only of a command that has succeeded.
    pub fn succeed(self, report: &mut Report, at: &Location) {
        for (verdict, subject, text) in self.notes {
            report.note(verdict, at, &subject, text);
        }
    }

    /// The subjects of its notes so far.
    pub fn noted(&self, verdict: Verdict) -> Vec<&str> {
        self.notes.iter().filter(|it| it.0 == verdict).map(|it| it.1.as_str()).collect()
    }

    pub fn define(&mut self, definition: &Definition) -> Answer {
        let is_real = match definition {
            Definition::Server(parameter) => return self.set_server(parameter),
            Definition::Acl(acl) => return self.grant(acl),
            Definition::Members { group, users } => return self.add_members(group, users),
            Definition::Object(object) => self.edit(Edit::Create, object)?,
            Definition::Bridge(bridge) => self.create_bridge(bridge)?,
            Definition::Durable { topic, durable } => self.create_durable(topic, durable)?,
            Definition::JndiName { name, noun, target } => {
                self.create_jndi_name(name, *noun, target).map(|()| true)?
            }
            Definition::User { name, description, password } => {
                self.create_user(name, description, password)?
            }
            Definition::Group { name, description } => {
                self.create_group(name, description).map(|()| true)?
            }
        };
        if let Some((noun, name)) = definition.subject().filter(|_| is_real) {
            self.note(Verdict::Works, &name, noun.plural());
        }
        Ok(())
    }

    /// Tells whether the object is one here, rather than only a note.
    pub fn edit(&mut self, edit: Edit, object: &Object) -> Answer<bool> {
        match (object.noun, object.noun.kind()) {
            (_, Some(kind)) => return self.edit_destination(edit, kind, object),
            (Noun::Store, _) => self.create_store(object),
            (Noun::Factory, _) => self.edit_factory(edit, object),
            _ => self.edit_gateway(edit, object),
        }
        .map(|()| true)
    }

    pub fn send(&mut self, request: AdminRequest) -> Answer {
        self.manager.ask(request).map(drop)
    }

    pub fn note(&mut self, verdict: Verdict, subject: &str, text: impl Into<String>) {
        self.notes.push((verdict, subject.to_owned(), text.into()));
    }

    fn kept(&mut self, kind: EntryKind, name: &str) -> Answer<Settings> {
        kept(self.manager, kind, name)
    }

    /// Replaces our part of an object's extras.
    fn keep(&mut self, kind: EntryKind, name: &str, kept: Settings) -> Answer {
        let before = unless_hidden(self.manager.entry(kind, name))?.unwrap_or_default();
        let mut after = before.clone();
        after.retain(|name, _| !name.starts_with(KEPT_PREFIX));
        after.extend(kept.into_iter().map(|(name, value)| (format!("{KEPT_PREFIX}{name}"), value)));
        if after == before { Ok(()) } else { self.manager.put_entry(kind, name, after) }
    }

    /// Adds a property that does nothing here to `kept`, unless it is a secret, and says so.
    fn set_aside(&mut self, object: &Object, property: &Property, kept: &mut Settings) {
        let (noun, key) = (object.noun, property.key());
        if property.may_be_secret() {
            let text = format!("a {noun}'s `{key}` may hold a secret, so it is not kept");
            self.note(Verdict::Unsupported, &object.name, text);
        } else {
            self.note(
                Verdict::WithoutEffect,
                &object.name,
                format!("a {noun}'s `{key}` has no effect"),
            );
            kept.insert(key, property.text().to_owned());
        }
    }
}
