//! Built-in users and groups.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::rule::parse_subject;
use super::{apply, check_name, settings};
use crate::Refusal;
use crate::attribute::{Settings, parse_description};
use crate::units::parse_switch;

/// The attribute that a server hashes, and replaces with [`VERIFIER`], before the engine sees it.
pub const PASSWORD: &str = "password";
/// A password's salted hash, in the form of RFC 5803.
pub const VERIFIER: &str = "verifier";

const MAX_MEMBERS: usize = 100_000;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct User {
    pub description: String,
    /// Empty if it has no password here.
    pub verifier: String,
    /// That of the certificate which stands for this user, or empty.
    pub subject: String,
    pub is_disabled: bool,
}

/// All that is shown of a user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
#[warn(missing_docs)]
pub struct UserStatus {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// It has a password here.
    pub has_password: bool,
    /// That of the certificate which stands for it.
    pub subject: Option<String>,
    /// It may log in.
    pub enabled: bool,
    /// The built-in groups that it is in.
    pub groups: Vec<String>,
    /// How many it has now.
    pub connections: u64,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Group {
    pub description: String,
    /// They need not be built-in users.
    pub members: BTreeSet<String>,
}

/// A built-in group of users.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
#[warn(missing_docs)]
pub struct GroupMembers {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// Their names, in order.
    pub members: Vec<String>,
}

impl User {
    pub fn with(mut self, name: &str, changes: &Settings) -> Result<Self, Refusal> {
        apply(name, changes, |attribute, value| match attribute {
            "description" => parse_description(value).map(|it| self.description = it),
            "subject" => parse_subject(value).map(|it| self.subject = it),
            "enabled" => parse_switch(value).map(|it| self.is_disabled = !it),
            VERIFIER => parse_verifier(value).map(|it| self.verifier = it),
            _ => Err("expected description, enabled, password or subject".to_owned()),
        })?;
        Ok(self)
    }

    pub fn settings(&self) -> Settings {
        settings([
            ("description", self.description.clone()),
            ("enabled", (!self.is_disabled).to_string()),
            ("subject", self.subject.clone()),
            (VERIFIER, self.verifier.clone()),
        ])
    }
}

fn parse_verifier(text: &str) -> Result<String, String> {
    let parts = text.strip_prefix("SCRAM-SHA-256$").map(|rest| rest.split(['$', ':']).count());
    match text.is_empty() || (parts == Some(4) && text.len() <= 512) {
        true => Ok(text.to_owned()),
        false => Err("expected SCRAM-SHA-256$ITERATIONS:SALT$STOREDKEY:SERVERKEY".to_owned()),
    }
}

impl Group {
    pub fn with(mut self, name: &str, changes: &Settings) -> Result<Self, Refusal> {
        let mut edits = Vec::new();
        apply(name, changes, |attribute, value| match attribute {
            "description" => parse_description(value).map(|it| self.description = it),
            "members" => parse_names(value).map(|it| self.members = it),
            "add" | "remove" => parse_names(value).map(|it| edits.push((attribute == "add", it))),
            _ => Err("expected add, description, members or remove".to_owned()),
        })?;
        for (adds, mut names) in edits {
            match adds {
                true => self.members.append(&mut names),
                false => self.members.retain(|member| !names.contains(member)),
            }
        }
        if self.members.len() > MAX_MEMBERS {
            let cause = format!("a group may have {MAX_MEMBERS} members");
            return Err(Refusal::new(crate::ReasonCode::OPTIONS_ERROR, name, cause));
        }
        Ok(self)
    }

    pub fn settings(&self) -> Settings {
        let members = Vec::from_iter(self.members.iter().map(String::as_str)).join(",");
        settings([("description", self.description.clone()), ("members", members)])
    }
}

fn parse_names(text: &str) -> Result<BTreeSet<String>, String> {
    let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
    names.map(|name| check_name(name).map(|()| name.to_owned()).map_err(|it| it.cause)).collect()
}
