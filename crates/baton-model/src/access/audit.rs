//! What the audit log records.

use std::fmt;

use serde::Serialize;

use super::{Object, Right};
use crate::admin::{AdminRequest, Peer};
use crate::refusal::Printable;

#[derive(Clone, Debug, Serialize)]
pub struct AuditRecord {
    #[serde(flatten)]
    pub event: AuditEvent,
    pub connection: u64,
    #[serde(flatten)]
    pub peer: Peer,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum AuditEvent {
    Login,
    Refusal(Denial),
    /// A command that was allowed. It has no secrets.
    Change {
        request: Box<AdminRequest>,
        /// Why it failed all the same.
        failure: Option<String>,
    },
    /// A change of definition that opening or closing a link made.
    ImpliedChange {
        change: String,
    },
}

/// All that an administrator needs to know about a refusal.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Denial {
    /// The client is given this too.
    pub reference: String,
    pub code: u32,
    /// What was missing, if a right was.
    pub right: Option<Right>,
    pub object: Option<Object>,
    /// The grant, setting or check that decided, in words.
    pub rule: String,
    /// The command that would allow it.
    pub command: Option<String>,
}

impl AuditRecord {
    /// A refusal's line in the log.
    pub fn log_line(&self) -> Option<impl fmt::Display> {
        let AuditEvent::Refusal(Denial { reference, code, right, object, rule, command }) =
            &self.event
        else {
            return None;
        };
        let Peer { user, address, channel, login, .. } = &self.peer;
        let mut line = format!("refused ({code}), reference {reference}: user {user}");
        let mut add = |label: &str, value: &str| {
            line.extend([label, value].into_iter().filter(|_| !value.is_empty()));
        };
        add(", logged in as ", if login.user == *user { "" } else { &login.user });
        add(", by ", login.source.as_deref().unwrap_or_default());
        add(", in groups ", &login.groups.join(","));
        add(", with certificate ", login.subject.as_deref().unwrap_or_default());
        add(", at ", address);
        add(", on channel ", channel);
        let missing = right.zip(object.as_ref()).map(|(right, on)| format!("{right} on {on}"));
        add(", lacks ", &missing.unwrap_or_default());
        add(": ", rule);
        add(". To allow it: ", command.as_deref().unwrap_or_default());
        Some(Printable(&line).to_string())
    }
}
