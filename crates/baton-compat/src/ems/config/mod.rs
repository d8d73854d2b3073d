//! A server's configuration: `tibemsd.conf` with the files that it names, or the JSON form.

mod finding;
mod host;
mod json;
mod json_lines;
mod text;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use baton_model::admin::{AdminReply, AdminRequest};
use baton_model::{QueueName, Refusal};
pub use finding::FileKind;
pub use host::HOST_PARAMETERS;

use super::define::{Definer, Givers, SWITCHES, explain};
use super::definition::{Definition, Noun};
use super::words::{Parsed, Property};
use crate::{Location, Manager, Report, Verdict};

const MAX_STATEMENTS: usize = 200_000;
const MAX_PROPERTIES: usize = 1000;
/// A file with more is surely of some other kind.
const MAX_ERRORS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    pub at: Location,
    pub definition: Definition,
    /// The line of each property, where they have their own.
    lines: Vec<(String, usize)>,
}

impl Statement {
    /// Each comes after those that it may need.
    fn rank(&self) -> (u8, Option<Noun>, bool) {
        match &self.definition {
            Definition::Server(_) => (0, None, false),
            Definition::Object(it) => (1, Some(it.noun), !QueueName::is_pattern(&it.name)),
            Definition::JndiName { noun, .. } => (1, Some(Noun::JndiName), *noun == Noun::JndiName),
            Definition::Durable { .. } => (1, Some(Noun::Durable), false),
            Definition::Members { .. } => (2, None, false),
            Definition::Acl(_) => (3, None, false),
            other => (1, other.subject().map(|(noun, _)| noun), false),
        }
    }

    /// That of the property which the refusal names, if it names one.
    fn place_of(&self, Refusal { cause, .. }: &Refusal) -> Location {
        let is_named = |key: &str| {
            cause.strip_prefix(key).is_some_and(|rest| rest.starts_with([':', '=']))
                || [format!("`{key}`"), format!("'{key}'"), format!(" {key}:")]
                    .iter()
                    .any(|it| cause.contains(it))
        };
        let line = self.lines.iter().find(|(key, _)| is_named(key)).map_or(self.at.line, |it| it.1);
        Location { line, ..self.at.clone() }
    }
}

#[derive(Debug, Default)]
pub struct Configuration {
    pub statements: Vec<Statement>,
    /// Where the main file is, if there is one.
    directory: Option<PathBuf>,
    /// The main file, if it sets anything. Those parameters that name files do not stay statements.
    main: Option<Location>,
}

/// Gathers one file's statements and mistakes.
struct Reader<'a> {
    file: &'a str,
    statements: &'a mut Vec<Statement>,
    report: &'a mut Report,
    errors: usize,
}

impl Reader<'_> {
    fn at(&self, line: usize) -> Location {
        Location { file: self.file.to_owned(), line }
    }

    fn add(&mut self, line: usize, definition: Definition) {
        self.statements.push(Statement { at: self.at(line), definition, lines: Vec::new() });
    }

    /// Notes any mistake, and tells whether to read on.
    fn check(&mut self, line: usize, outcome: Parsed<()>) -> bool {
        let at = self.at(line);
        if let Err(cause) = outcome {
            self.errors += 1;
            self.report.note(Verdict::Error, &at, "", cause);
        }
        let excess = match self.statements.len() > MAX_STATEMENTS {
            true => format!("There are more than {MAX_STATEMENTS} definitions"),
            false if self.errors < MAX_ERRORS => return true,
            false => format!("After {MAX_ERRORS} errors, the rest of the file was not read"),
        };
        self.report.note(Verdict::Error, &at, "", excess);
        false
    }
}

impl Configuration {
    /// Adds one file's text, without the files that it names. Its mistakes go to the report.
    pub fn parse(&mut self, kind: FileKind, file: &str, text: &str, report: &mut Report) {
        let before = (self.statements.len(), report.findings().len());
        let reader = &mut Reader { file, statements: &mut self.statements, report, errors: 0 };
        match kind {
            FileKind::Json => json::read(reader, text),
            _ => text::read(reader, kind, text),
        }
        if before == (self.statements.len(), report.findings().len()) {
            let at = Location { file: file.to_owned(), line: 0 };
            report.note(Verdict::WithoutEffect, &at, file, "a file defines nothing");
        }
        if matches!(kind, FileKind::Main | FileKind::Json) {
            self.directory = Path::new(file).parent().map(Path::to_owned);
            let sets_any = self.parameters().next().is_some();
            self.main = sets_any.then(|| Location { file: file.to_owned(), line: 0 });
        }
    }

    fn parameters(&self) -> impl DoubleEndedIterator<Item = (&Location, &Property)> {
        self.statements.iter().filter_map(|it| match &it.definition {
            Definition::Server(parameter) => Some((&it.at, parameter)),
            _ => None,
        })
    }

    /// What EMS assumes of a main file that does not say.
    fn defaults(&self) -> Vec<Statement> {
        let Some(at) = &self.main else { return Vec::new() };
        let unset = SWITCHES.into_iter().chain(["authorization"]);
        let unset = unset.filter(|name| self.parameters().all(|(_, it)| !it.is(name)));
        let off = |name| Definition::Server(Property::new(name, "disabled"));
        unset
            .map(|name| Statement { at: at.clone(), definition: off(name), lines: Vec::new() })
            .collect()
    }

    /// Tries every definition, and gives the commands to apply if the report then has no error.
    ///
    /// `likeness` must be a rehearsal that treats each command which defines as `Apply` does.
    pub fn plan(&self, likeness: &mut dyn Manager, report: &mut Report) -> Vec<AdminRequest> {
        let mut commands = Vec::new();
        let mut recorder = |request: AdminRequest| -> Result<AdminReply, Refusal> {
            let reply = likeness.ask(request.clone())?;
            if !request.is_query() {
                record(&mut commands, request);
            }
            Ok(reply)
        };
        let defaults = self.defaults();
        let mut statements: Vec<_> = self.statements.iter().chain(&defaults).collect();
        statements.sort_by_key(|it| it.rank());
        let (mut givers, mut seen) = (Givers::default(), BTreeMap::new());
        for statement @ Statement { at, definition, .. } in statements {
            if let Some(subject) = definition.subject()
                && let Some(first) = seen.insert(identity(&subject), at)
            {
                let cause =
                    format!("{} '{}' already exists, at {first}", subject.0.title(), subject.1);
                report.note(Verdict::Error, at, "", cause);
                continue;
            }
            let mut definer = Definer::new(&mut recorder, &mut givers, true);
            match definer.define(definition) {
                Ok(()) => definer.succeed(report, at),
                Err(refusal) => {
                    report.note(
                        Verdict::Error,
                        &statement.place_of(&refusal),
                        "",
                        explain(&refusal),
                    );
                }
            }
        }
        if let Some(user) =
            self.statements.iter().find(|it| matches!(it.definition, Definition::User { .. }))
        {
            let text = "a reply to another user's temporary queue needs `grant queue $TMP$.> group=all send`";
            report.note(Verdict::FailsClosed, &user.at, "", text);
        }
        commands
    }
}

/// Names that differ in EMS may be one here, and the second would silently replace the first.
fn identity((noun, name): &(Noun, String)) -> (Noun, String) {
    let name = match noun {
        Noun::Queue => name.rsplit_once('@').map_or(name.as_str(), |it| it.0).to_owned(),
        Noun::Topic => name.replace('/', "."),
        _ => name.clone(),
    };
    (*noun, name)
}

/// The server's extras are put whole for each parameter, and only the last time counts.
fn record(commands: &mut Vec<AdminRequest>, command: AdminRequest) {
    if let (Some(AdminRequest::EntryPut { entry: old }), AdminRequest::EntryPut { entry }) =
        (commands.last(), &command)
        && (old.kind, &old.name) == (entry.kind, &entry.name)
    {
        commands.pop();
    }
    commands.push(command);
}
