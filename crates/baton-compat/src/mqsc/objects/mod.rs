//! MQSC's objects, as Baton's definitions hold them.
//!
//! An object is read as IBM's defaults, under what MQSC was given, under whatever its native
//! definition says otherwise. It is written as only those native attributes that it changes.

pub mod channels;
mod kept;
pub mod links;
mod manager;
pub mod queues;
pub mod senders;
mod subs;
pub mod topics;

use baton_model::admin::EntryKind;
use baton_model::attribute::Settings;

use super::answer::Outcome;
use super::catalogue::{Kind, Noun};
use super::filter::is_named;
use super::interpreter::Interpreter;
use super::statement::value;

#[derive(Clone)]
pub struct Object {
    pub kind: &'static Kind,
    pub name: String,
    /// Every attribute that can be set.
    pub values: Settings,
    /// Those that can only be displayed.
    pub status: Settings,
    /// Its entry's attributes. Keys in lower case are Baton's, or another product's.
    pub kept: Settings,
    /// False for a built-in object that no command has defined or altered.
    pub is_stored: bool,
}

impl Object {
    pub fn new(kind: &'static Kind, name: &str) -> Self {
        Self::from_kept(kind, name, Settings::new())
    }

    pub fn from_kept(kind: &'static Kind, name: &str, kept: Settings) -> Self {
        let (name, values, status) = (name.to_owned(), kind.values(&kept), Settings::new());
        Self { kind, name, values, status, kept, is_stored: true }
    }

    pub fn get(&self, keyword: &str) -> &str {
        value(&self.values, keyword)
    }

    pub fn set(&mut self, keyword: &str, value: &str) {
        self.values.insert(keyword.to_owned(), value.to_owned());
    }

    pub fn show(&mut self, keyword: &str, value: impl ToString) {
        self.status.insert(keyword.to_owned(), value.to_string());
    }

    pub fn is_built_in(&self) -> bool {
        self.kind.built_in.contains(&self.name.as_str())
    }

    /// What its entry is to have: only the values that are not IBM's defaults.
    pub fn to_keep(&self) -> Settings {
        let mut kept = self.kept.clone();
        for attribute in self.kind.attributes().filter(|it| it.is_kept()) {
            match self.get(attribute.keyword) {
                usual if usual == self.kind.default_of(attribute) => kept.remove(attribute.keyword),
                other => kept.insert(attribute.keyword.to_owned(), other.to_owned()),
            };
        }
        kept.extend(self.kind.type_parameter().map(|it| (it.0.to_owned(), it.1.to_owned())));
        kept
    }
}

fn built_in(noun: Noun, name: &str) -> Option<Object> {
    let mut object = Object { is_stored: false, ..Object::new(noun.built_in(name)?, name) };
    if noun == Noun::Queue {
        ["CURDEPTH", "IPPROCS", "OPPROCS"].into_iter().for_each(|it| object.show(it, 0));
        object.show("DEFTYPE", "PREDEFINED");
    }
    Some(object)
}

impl Interpreter<'_> {
    pub fn find(&mut self, noun: Noun, name: &str) -> Outcome<Option<Object>> {
        let stored = match noun {
            Noun::Manager => Some(self.read_manager()?),
            Noun::Queue => self.find_queue(name)?,
            Noun::Channel => self.find_channel(name)?,
            Noun::Topic => self.find_topic(name)?,
            Noun::Sub => self.find_sub(name)?,
            _ => self.find_kept(noun, name)?,
        };
        Ok(stored.or_else(|| built_in(noun, name)))
    }

    /// Looks among the names that this kind shares: a CLNTCONN may have another channel's.
    pub fn find_as(&mut self, kind: &'static Kind, name: &str) -> Outcome<Option<Object>> {
        if kind.subtype == "CLNTCONN" && kind.noun.built_in(name).is_none() {
            return self.find_client_connection(name);
        }
        let is_apart = |it: &Object| it.kind.subtype == "CLNTCONN" && !it.is_built_in();
        Ok(self.find(kind.noun, name)?.filter(|it| !is_apart(it)))
    }

    /// In name order.
    pub fn list(&mut self, noun: Noun, generic: &str) -> Outcome<Vec<Object>> {
        let mut all = match noun {
            Noun::Manager => return Ok(vec![self.read_manager()?]),
            Noun::Queue => self.list_queues(generic)?,
            Noun::Channel => self.list_channels(generic)?,
            Noun::Topic => self.list_topics()?,
            Noun::Sub => self.list_subs(generic)?,
            _ => self.list_kept(noun)?,
        };
        for name in noun.kinds().flat_map(|kind| kind.built_in) {
            if all.iter().all(|it| it.name != *name) {
                all.extend(built_in(noun, name));
            }
        }
        all.retain(|it| is_named(generic, &it.name));
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }

    pub fn save(
        &mut self,
        new: &Object,
        old: Option<&Object>,
        password: Option<&str>,
    ) -> Outcome<()> {
        match new.kind.noun {
            Noun::Manager => self.save_manager(new, old.unwrap_or(new)),
            Noun::Queue => self.save_queue(new, old),
            Noun::Channel => self.save_channel(new, old, password),
            Noun::Topic => self.save_topic(new, old),
            Noun::Sub => self.save_sub(new, old),
            _ => self.save_kept(new),
        }
    }

    pub fn remove(&mut self, old: &Object, purge: bool) -> Outcome<()> {
        match old.kind.noun {
            Noun::Queue => self.remove_queue(old, purge),
            Noun::Channel => self.remove_channel(old),
            Noun::Topic => self.remove_topic(old),
            Noun::Sub => self.remove_sub(old),
            _ => self.remove_kept(old),
        }
    }

    /// Writes extras, unless they are as they were.
    pub fn keep(
        &mut self,
        kind: EntryKind,
        name: &str,
        old: &Settings,
        new: Settings,
    ) -> Outcome<()> {
        match new.is_empty() {
            _ if new == *old => {}
            true => self.manager.delete_entry(kind, name)?,
            false => self.manager.put_entry(kind, name, new)?,
        }
        Ok(())
    }
}
