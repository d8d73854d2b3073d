//! Carrying out statements.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use baton_model::ReasonCode;
use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::attribute::Settings;

use super::answer::{Block, Fault, Outcome};
use super::catalogue::Noun;
use super::grammar::{self, SCOPES};
use super::objects::Object;
use super::security::{Authorities, Partners, Policy};
use super::statement::Statement;
use crate::{Manager, Verdict, ask};

/// Something for the migration report.
pub struct Note {
    pub verdict: Verdict,
    pub subject: String,
    pub text: String,
}

impl Note {
    pub fn block(&self) -> Option<Block> {
        let heading = match self.verdict {
            Verdict::Works | Verdict::Error => return None,
            Verdict::Differs => "differs",
            Verdict::WithoutEffect => "kept, without effect",
            Verdict::FailsClosed => "cannot be enforced, so fails closed",
            Verdict::Unsupported => "unsupported",
        };
        Some(Block::saying(format!("Baton: {heading}: {}", self.text)))
    }
}

/// What a script reads once, so that a dump's time grows only with its length.
#[derive(Default)]
pub struct Known {
    pub name: Option<String>,
    pub is_dev: Option<bool>,
    pub templates: BTreeMap<&'static str, Settings>,
    /// The extras of the queues that name a stream queue or a topic object.
    pub dependants: Option<BTreeMap<String, Settings>>,
    pub queues: Option<Rc<BTreeSet<String>>>,
    pub authorities: Option<Authorities>,
    pub policy: Option<Rc<Policy>>,
    pub partners: Option<Partners>,
    /// The sender that last had each transmission queue.
    pub senders: Option<BTreeMap<String, String>>,
    /// Subscriptions by name, with `None` for those that the script has changed since.
    pub subs: Option<BTreeMap<String, Option<Object>>>,
}

pub struct Interpreter<'a> {
    pub manager: &'a mut dyn Manager,
    pub known: Known,
    pub is_rehearsal: bool,
    notes: Vec<Note>,
}

impl<'a> Interpreter<'a> {
    pub fn new(manager: &'a mut dyn Manager) -> Self {
        Self { manager, known: Known::default(), is_rehearsal: false, notes: Vec::new() }
    }

    pub fn forget(&mut self) {
        self.known = Known::default();
    }

    pub fn note(&mut self, verdict: Verdict, subject: &str, text: impl Into<String>) {
        let note = Note { verdict, subject: subject.to_owned(), text: text.into() };
        self.notes.push(note);
    }

    pub fn take_notes(&mut self) -> Vec<Note> {
        std::mem::take(&mut self.notes)
    }

    /// Sends a request whose reply tells nothing more than that it was done.
    pub fn tell(&mut self, request: AdminRequest) -> Outcome<()> {
        Ok(self.manager.ask(request).map(drop)?)
    }

    pub fn name(&mut self) -> Outcome<String> {
        if self.known.name.is_none() {
            let status = ask!(self.manager, AdminRequest::Status, AdminReply::Status(it) => it)?;
            self.known.name = Some(status.name);
        }
        Ok(self.known.name.clone().unwrap_or_default())
    }

    /// The queue manager's name, which must be the wanted one. A user who may not view it is not
    /// told its name, and can only go without.
    pub fn name_or(&mut self, wanted: Option<&str>) -> Outcome<String> {
        match (self.name(), wanted) {
            (Err(fault), None) if fault.refusal.code == ReasonCode::NOT_AUTHORIZED => {
                Ok(String::new())
            }
            (Ok(name), Some(wanted)) if name != wanted => Err(Fault::new(
                "AMQ8118E: IBM MQ queue manager does not exist.",
                ReasonCode::Q_MGR_NOT_AVAILABLE,
                wanted,
                format!("the queue manager that was reached is {name}"),
            )),
            (name, _) => name,
        }
    }

    pub fn execute(&mut self, statement: &Statement) -> Outcome {
        let Statement { verb, object, name, .. } = statement;
        if grammar::find(verb, object).is_none() {
            let cause = format!("{verb} {object} is not supported");
            self.note(Verdict::Unsupported, "", &*cause);
            return Err(Fault::unsupported("", cause));
        } else if let Some(filter) = &statement.filter
            && grammar::unrecorded(object).any(|it| it == filter.keyword)
        {
            // A blank would pick every object or none, and a script would act on that.
            let cause = format!("WHERE cannot test {}, which is not recorded", filter.keyword);
            self.note(Verdict::Unsupported, "", &*cause);
            return Err(Fault::unsupported("", cause));
        }
        let outcome = self.dispatch(statement);
        if outcome.is_ok() {
            self.note(Verdict::Works, name, format!("{verb} {object}"));
            for scope in SCOPES.iter().filter(|it| !statement.option(it.keyword).is_empty()) {
                self.note(Verdict::Unsupported, name, format!("{} is ignored", scope.keyword));
            }
        } else {
            // It may have got part of the way.
            (self.known.authorities, self.known.policy) = (None, None);
        }
        outcome
    }

    fn dispatch(&mut self, statement: &Statement) -> Outcome {
        let object = statement.object.as_str();
        match (statement.verb.as_str(), object, Noun::of(object), statement.kind) {
            ("DEFINE", _, _, Some(kind)) => self.define(kind, statement),
            ("ALTER", _, _, Some(kind)) => self.alter(kind, statement),
            ("DISPLAY", "AUTHREC", ..) => self.display_authorities(statement),
            (_, "AUTHREC", ..) => self.set_authority(statement),
            ("DISPLAY", "CHLAUTH", ..) => self.display_channel_records(statement),
            (_, "CHLAUTH", ..) => self.set_channel_record(statement),
            ("DELETE", _, Some(noun), _) => self.delete(noun, statement),
            ("DISPLAY", _, Some(noun), _) => self.display(noun, statement),
            ("DISPLAY", ..) => self.display_status(statement),
            _ => self.control(statement),
        }
    }
}
