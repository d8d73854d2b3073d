//! DEFINE, ALTER and DELETE, for every kind of object.

use baton_model::attribute::Settings;
use baton_model::{QueueName, ReasonCode, Refusal};

use super::answer::{BAD_NAME, Fault, Outcome, done};
use super::catalogue::attribute::Form;
use super::catalogue::{Kind, Noun};
use super::grammar::{EXTENDED, GUARDED};
use super::interpreter::Interpreter;
use super::objects::Object;
use super::security::may_lack_rules;
use super::statement::Statement;
use super::words::HIDDEN;
use crate::Verdict;

/// The cause when DEFINE lacks REPLACE.
pub const ALREADY_DEFINED: &str = "it is defined already";

fn said(noun: Noun, number: usize) -> Outcome {
    let (class, what) = (noun.class(), ["created", "changed", "deleted"][number]);
    done(format!("AMQ{}I: IBM MQ {} {what}.", class.numbers[number], class.called))
}

impl Interpreter<'_> {
    pub(super) fn define(&mut self, kind: &'static Kind, statement: &Statement) -> Outcome {
        let mut name = statement.name.clone();
        if kind.subtype == "CLUSRCVR" {
            name = name.replace("+QMNAME+", &self.name()?);
        } else if kind.noun == Noun::Queue && QueueName::is_pattern(&name) {
            let cause = "a queue's name cannot have a wildcard";
            return Err(Fault::new(BAD_NAME, ReasonCode::OBJECT_NAME_ERROR, &name, cause));
        }
        let mut old = self.find_as(kind, &name)?;
        if let Some(old) = &old {
            if !statement.has("REPLACE") {
                let code = ReasonCode::OBJECT_ALREADY_EXISTS;
                let refusal = Refusal::new(code, &name, ALREADY_DEFINED);
                return Err(refusal.with_remedy("Add REPLACE, or use ALTER.").into());
            } else if old.kind != kind {
                return Err(Fault::wrong_type(&name, old.kind.subtype));
            }
        }
        let mut values = match statement.option("LIKE") {
            "" => self.template(kind)?,
            like => self.require(kind, like)?.values,
        };
        // An export leaves these out while they have their defaults.
        for rare in kind.attributes().filter(|it| it.is_rare && statement.option("LIKE").is_empty())
        {
            values.insert(rare.keyword.to_owned(), rare.default.to_owned());
        }
        if statement.has(GUARDED) {
            self.guard(&Object::new(kind, &name))?;
            old = self.find_as(kind, &name)?;
        }
        self.change(Object { values, ..Object::new(kind, &name) }, old, statement)?;
        said(kind.noun, 0)
    }

    pub(super) fn alter(&mut self, kind: &'static Kind, statement: &Statement) -> Outcome {
        let old = self.require(kind, &statement.name)?;
        self.change(old.clone(), Some(old), statement)?;
        said(kind.noun, 1)
    }

    pub(super) fn delete(&mut self, noun: Noun, statement: &Statement) -> Outcome {
        let name = &statement.name;
        let found = match statement.option("CHLTABLE") {
            "CLNTTBL" => self.find_as(Noun::Channel.the("CLNTCONN"), name)?,
            _ => self.find(noun, name)?,
        };
        match found {
            None if statement.ignores_state() => {}
            None => return Err(Fault::not_found(name)),
            Some(old) if old.kind.object() != statement.object => {
                return Err(Fault::wrong_type(name, old.kind.subtype));
            }
            Some(old) if !old.is_stored => {
                return Err(Fault::in_use(name, "it supplies defaults, and cannot be deleted"));
            }
            Some(old) => {
                self.known.templates.remove(name.as_str());
                self.remove(&old, statement.has("PURGE"))?;
                self.follow_deletion(&old, statement.option("AUTHREC") != "NO")?;
            }
        }
        said(noun, 2)
    }

    pub(super) fn require(&mut self, kind: &'static Kind, name: &str) -> Outcome<Object> {
        match self.find_as(kind, name)? {
            Some(found) if found.kind == kind => Ok(found),
            Some(other) => Err(Fault::wrong_type(name, other.kind.subtype)),
            None => Err(Fault::not_found(name)),
        }
    }

    pub(super) fn template(&mut self, kind: &'static Kind) -> Outcome<Settings> {
        let ibms = || kind.values(&Settings::new());
        let Some(&name) = kind.built_in.first() else { return Ok(ibms()) };
        if !self.known.templates.contains_key(name) {
            let found = match self.find_as(kind, name) {
                // One who may only create some queues may not see it.
                Err(fault) if fault.refusal.code == ReasonCode::NOT_AUTHORIZED => None,
                found => found?.filter(|it| it.kind == kind),
            };
            self.known.templates.insert(name, found.map_or_else(ibms, |it| it.values));
        }
        Ok(self.known.templates[name].clone())
    }

    fn change(&mut self, mut new: Object, old: Option<Object>, by: &Statement) -> Outcome<()> {
        let mut password = None;
        for attribute in new.kind.attributes() {
            match (attribute.form, by.values.get(attribute.keyword)) {
                (_, None) => {}
                (Form::Secret, Some(secret)) => {
                    let is_given = attribute.has_effect && !["", HIDDEN].contains(&secret.as_str());
                    password = password.or(is_given.then_some(secret.as_str()));
                }
                (_, Some(given)) => {
                    drop(new.values.insert(attribute.keyword.into(), given.clone()))
                }
            }
        }
        if new.kind.noun == Noun::Topic {
            self.check_topic(&mut new, old.as_ref(), by.has(EXTENDED))?;
        }
        let is_same = old.as_ref().is_some_and(|old| old.is_stored && old.values == new.values);
        if !is_same || password.is_some() {
            self.known.templates.remove(new.name.as_str());
            new.kept = old.as_ref().map(|old| old.kept.clone()).unwrap_or_default();
            self.save(&new, old.as_ref().filter(|old| old.is_stored), password)?;
        } else if old.as_ref().is_some_and(may_lack_rules) {
            // An earlier run may have been cut short before it gave the channel its rules.
            self.enforce_under(&new.name)?;
        }
        self.remark_on(&new, &by.values);
        Ok(())
    }

    /// Says what becomes of each attribute that a command gave.
    fn remark_on(&mut self, Object { kind, name, .. }: &Object, given: &Settings) {
        if let Some(lack) = kind.lack() {
            return self.note(Verdict::Unsupported, name, lack);
        }
        for attribute in kind.attributes() {
            let (keyword, Some(value)) = (attribute.keyword, given.get(attribute.keyword)) else {
                continue;
            };
            let is_usual = value == kind.default_of(attribute);
            let (verdict, text) = match attribute.remark {
                _ if value.is_empty() && is_usual => continue,
                _ if attribute.form == Form::Secret && !attribute.has_effect => {
                    (Verdict::Unsupported, format!("{keyword} is a secret, and is not kept"))
                }
                Some((verdict, why)) if !is_usual || verdict == Verdict::WithoutEffect => {
                    (verdict, format!("{keyword}: {why}"))
                }
                _ if attribute.has_effect => (Verdict::Works, keyword.to_owned()),
                _ => (Verdict::WithoutEffect, keyword.to_owned()),
            };
            self.note(verdict, name, text);
        }
    }
}
