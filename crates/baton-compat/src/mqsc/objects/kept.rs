//! Objects that are an entry and nothing else.

use baton_model::admin::{AdminReply, AdminRequest, EntryKind, EntryState};
use baton_model::attribute::Settings;

use super::Object;
use crate::mqsc::answer::{Fault, Outcome};
use crate::mqsc::catalogue::Noun;
use crate::mqsc::catalogue::attribute::items;
use crate::mqsc::interpreter::Interpreter;
use crate::mqsc::statement::value;
use crate::{Verdict, ask};

impl Noun {
    /// For a channel, that of one which has no counterpart.
    pub fn entry_kind(self) -> EntryKind {
        match self {
            Self::Manager => EntryKind::ManagerExtras,
            Self::Queue => EntryKind::QueueExtras,
            Self::Channel => EntryKind::OtherChannel,
            Self::Topic => EntryKind::TopicObject,
            Self::Sub => EntryKind::Sub,
            Self::Listener => EntryKind::Listener,
            Self::Service => EntryKind::Service,
            Self::Process => EntryKind::Process,
            Self::Namelist => EntryKind::Namelist,
            Self::Authinfo => EntryKind::Authinfo,
            Self::Comminfo => EntryKind::Comminfo,
        }
    }
}

pub fn from_entry(noun: Noun, name: &str, kept: Settings) -> Object {
    let given = noun.kind(value(&kept, noun.class().type_keyword));
    let kind = given.or_else(|| noun.kinds().next()).expect("every noun has a kind");
    let mut object = Object::from_kept(kind, name, kept);
    if noun == Noun::Namelist {
        object.show("NAMCOUNT", items(object.get("NAMES")).count());
    }
    object
}

impl Interpreter<'_> {
    pub(super) fn find_kept(&mut self, noun: Noun, name: &str) -> Outcome<Option<Object>> {
        Ok(self.manager.entry(noun.entry_kind(), name)?.map(|kept| from_entry(noun, name, kept)))
    }

    pub(super) fn list_kept(&mut self, noun: Noun) -> Outcome<Vec<Object>> {
        let entries = self.manager.entries(noun.entry_kind())?.into_iter();
        Ok(entries.map(|it| from_entry(noun, &it.name, it.attributes)).collect())
    }

    pub(super) fn save_kept(&mut self, new: &Object) -> Outcome<()> {
        self.manager.put_entry(new.kind.noun.entry_kind(), &new.name, new.to_keep())?;
        if new.kind.noun == Noun::Authinfo && new.kind.lack().is_none() {
            let text = match new.get("CHCKCLNT") {
                "REQUIRED" => "CHCKCLNT(REQUIRED): any login will do, also one by certificate",
                _ => "CHCKCLNT: a client that does not log in has no rights, whatever it says",
            };
            self.note(Verdict::Differs, &new.name, text);
        }
        self.follow_authinfo(new)
    }

    pub(super) fn remove_kept(&mut self, old: &Object) -> Outcome<()> {
        let noun = old.kind.noun;
        if matches!(noun, Noun::Listener | Noun::Service) && self.is_running(noun, &old.name)? {
            return Err(Fault::in_use(&old.name, "it is running; stop it first"));
        }
        self.manager.delete_entry(noun.entry_kind(), &old.name)?;
        self.follow_authinfo(old)
    }

    fn follow_authinfo(&mut self, changed: &Object) -> Outcome<()> {
        let is_in_force = changed.kind.noun == Noun::Authinfo
            && self.read_manager()?.get("CONNAUTH") == changed.name;
        if is_in_force { self.renew_policy() } else { Ok(()) }
    }

    /// The listeners or services that are running.
    pub fn running(&mut self, noun: Noun) -> Outcome<Vec<EntryState>> {
        let request = AdminRequest::EntryStates { kind: noun.entry_kind() };
        let states = ask!(self.manager, request, AdminReply::States(all) => all)?;
        Ok(states.into_iter().filter(|state| state.running).collect())
    }

    pub fn is_running(&mut self, noun: Noun, name: &str) -> Outcome<bool> {
        Ok(self.running(noun)?.iter().any(|state| state.name == name))
    }
}
