//! A finding, and the commands that go with it.

use std::fmt::{self, Display};

use baton_model::admin::Severity;
use baton_model::refusal::Printable;
use baton_model::shell::quote;
use serde::Serialize;

use crate::output::word;

/// Among findings of one severity, causes come before what follows from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    BadConfiguration,
    ManagerDown,
    NetworkBreak,
    ConnectionRefused,
    UnwellReplica,
    FullDisk,
    UnavailableStore,
    SlowDisk,
    MissingToken,
    ExtraToken,
    HaltedQueue,
    DisabledQueue,
    StuckUnit,
    InDoubtBranch,
    FailedChannel,
    FullQueue,
    MissingGrant,
    FailingLogins,
    MalformedMessage,
    PoisonMessage,
    SlowConsumer,
    NoConsumer,
    DeadLetterBacklog,
    ExpiringCertificate,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    pub object: String,
    pub summary: String,
    pub evidence: Vec<String>,
    pub remedy: String,
    pub commands: Vec<Step>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// It follows "To".
    pub purpose: String,
    pub command: String,
    /// It is for the queue manager that was examined, and so needs the same connection options.
    #[serde(skip)]
    is_here: bool,
}

impl Finding {
    pub fn critical(kind: Kind, object: impl Display, summary: impl Display) -> Self {
        let (object, summary) = (object.to_string(), summary.to_string());
        let (evidence, remedy, commands) = Default::default();
        Self { kind, severity: Severity::Critical, object, summary, evidence, remedy, commands }
    }

    pub fn warning(kind: Kind, object: impl Display, summary: impl Display) -> Self {
        Self::critical(kind, object, summary).critical_if(false)
    }

    pub fn critical_if(self, is_critical: bool) -> Self {
        Self { severity: if is_critical { Severity::Critical } else { Severity::Warning }, ..self }
    }

    pub fn because(self, evidence: impl Display) -> Self {
        self.because_of([evidence])
    }

    pub fn because_of(mut self, evidence: impl IntoIterator<Item = impl Display>) -> Self {
        self.evidence.extend(evidence.into_iter().map(|it| it.to_string()));
        self
    }

    pub fn remedy(self, remedy: impl Display) -> Self {
        Self { remedy: remedy.to_string(), ..self }
    }

    pub fn to(mut self, purpose: impl Display, command: String) -> Self {
        self.commands.push(Step { purpose: purpose.to_string(), command, is_here: true });
        self
    }

    /// For a command that says for itself where it acts.
    pub fn apart_to(mut self, purpose: impl Display, command: String) -> Self {
        self.commands.push(Step { purpose: purpose.to_string(), command, is_here: false });
        self
    }

    /// Keeps a pasted command from reaching another queue manager, such as the default one.
    pub fn aim(&mut self, options: &[(&str, String)]) {
        let options = String::from_iter(options.iter().map(|(name, value)| option(name, value)));
        for Step { command, .. } in self.commands.iter_mut().filter(|step| step.is_here) {
            command.insert_str("baton".len(), &options);
        }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = word(self.severity).to_uppercase();
        write!(f, "{severity} {}: {}", word(self.kind), Printable(&self.summary))?;
        self.evidence.iter().try_for_each(|line| write!(f, "\n  - {}", Printable(line)))?;
        if !self.remedy.is_empty() {
            write!(f, "\n  {}", Printable(&self.remedy))?;
        }
        self.commands.iter().try_for_each(|Step { purpose, command, .. }| {
            write!(f, "\n  To {}:\n    {}", Printable(purpose), Printable(command))
        })
    }
}

/// A command line. An option whose value is empty is a flag.
pub fn baton(words: &str, operands: &[&str], options: &[(&str, &str)]) -> String {
    let options = String::from_iter(options.iter().map(|(name, value)| option(name, value)));
    let quoted = String::from_iter(operands.iter().map(|it| format!(" {}", quote(it))));
    match operands.iter().any(|operand| operand.starts_with('-')) {
        true => format!("baton {words}{options} --{quoted}"),
        false => format!("baton {words}{quoted}{options}"),
    }
}

fn option(name: &str, value: &str) -> String {
    match value {
        "" => format!(" --{name}"),
        _ if value.starts_with('-') => format!(" --{name}={}", quote(value)),
        _ => format!(" --{name} {}", quote(value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_stays_one_operand() {
        assert_eq!(baton("queue resume", &["Q"], &[("retry", "")]), "baton queue resume Q --retry");
        assert_eq!(
            baton("dlq retry", &["-o'x;$(id)"], &[("source", "-a b")]),
            r"baton dlq retry --source='-a b' -- '-o'\''x;$(id)'"
        );
    }
}
