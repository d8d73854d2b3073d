//! `baton export`, and `baton import json`, which reads one of its formats.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use baton_compat::{Location, Manager, Report, Verdict, ask, export, mqsc};
use baton_model::admin::{AdminReply, AdminRequest};
use baton_server::Rehearsal;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use crate::context::Context;
use crate::estate::{Encoding, Remote, rehearsal};
use crate::failure::{Failure, Outcome};
use crate::output::counted;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// For `baton mqsc`
    Mqsc,
    /// For `baton import json`
    Json,
}

#[derive(Args)]
#[command(after_help = "Passwords and messages are left out; `baton backup` has those.

Examples:
  baton export > qm1.mqsc
  baton export --format json > qm1.json")]
pub struct Export {
    /// [default: mqsc, or json with --json]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
}

impl Export {
    pub fn run(self, context: &Context) -> Outcome {
        if context.json && self.format == Some(Format::Mqsc) {
            return Err(Failure::usage("give --json or --format mqsc, but not both"));
        }
        let mut remote = Remote::connect(context.builder()?)??;
        if context.json || self.format == Some(Format::Json) {
            return write_out(&export::to_json(&mut remote)?);
        }
        let script = mqsc::export(&mut remote)?;
        // Whoever keeps this as a backup must learn what it lacks.
        if script.lines().any(|line| line == mqsc::INEXPRESSIBLE) {
            let warning = "MQSC cannot express some definitions, which are only comments at the \
                           end; --format json has them all";
            let _ = writeln!(std::io::stderr(), "baton: {warning}");
        }
        write_out(&script)
    }
}

pub fn write_out(text: &str) -> Outcome {
    let mut out = std::io::stdout().lock();
    let written = out.write_all(text.as_bytes()).and_then(|()| out.flush());
    written
        .map_err(Failure::cannot("write to standard output"))
        .or_else(Failure::unless_reader_left)
}

#[derive(Args)]
#[command(after_help = "It creates and alters, but deletes nothing, so it can be run again.

Examples:
  baton import json qm1.json --check
  baton export --json --url amqp://old | baton import json -")]
pub struct ImportJson {
    /// What `baton export --format json` wrote, or - for standard input
    file: PathBuf,
    /// Change nothing, and only report
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    encoding: Encoding,
}

impl ImportJson {
    pub fn run(self, context: &Context) -> Outcome {
        let source = self.encoding.read(Some(&self.file))?;
        let commands = export::from_json(&source.name, &source.text).map_err(Failure::new)?;
        let (likeness, said) = rehearsal(context)?;
        let (report, changes) =
            rehearse(likeness, &commands, &Location { file: source.name, line: 0 })?;
        let applies = !self.check && !report.has_errors();
        if applies {
            <dyn Manager>::apply(&mut Remote::connect(context.builder()?)??, commands)?;
        }
        let findings = report.findings();
        let summary = json!({ "changed": applies, "changes": changes, "findings": findings });
        context.print(&summary, || {
            let (gap, changes) =
                (if findings.is_empty() { "" } else { "\n" }, counted(changes, "definition"));
            match applies {
                true => format!("{report}{gap}Imported: {changes} new or changed."),
                false => format!(
                    "{report}{gap}{said} {changes} would be new or changed. Nothing was changed."
                ),
            }
        })?;
        let errors = counted(report.of(Verdict::Error).count() as u64, "error");
        let first = report.of(Verdict::Error).next();
        first.map_or(Ok(()), |first| Err(Failure::new(format_args!("{errors}, from {first}"))))
    }
}

/// Gives the report, and how many definitions are new or changed.
fn rehearse(
    mut likeness: Rehearsal,
    commands: &[AdminRequest],
    at: &Location,
) -> Outcome<(Report, u64)> {
    let definitions = |likeness: &mut Rehearsal| -> Outcome<Vec<Value>> {
        let all = ask!(likeness, AdminRequest::Definitions, AdminReply::Definitions(it) => it)?;
        Ok(all.commands.iter().map(|command| json!(command)).collect())
    };
    let (before, mut report) = (definitions(&mut likeness)?, Report::default());
    for (number, command) in (1u64..).zip(commands) {
        if let Err(refusal) = likeness.ensure(command.clone()) {
            report.note(Verdict::Error, at, "", format!("command {number}: {refusal}"));
        }
    }
    let users = BTreeSet::from_iter(before.iter().filter(|it| is_user(it)).map(name_of));
    let before = BTreeSet::from_iter(before.iter().map(Value::to_string));
    let mut changes = definitions(&mut likeness)?;
    changes.retain(|definition| !before.contains(&definition.to_string()));
    for change in &changes {
        let (kind, name) = (change["command"].as_str().unwrap_or_default(), name_of(change));
        report.note(Verdict::Works, at, name, kind);
        if is_user(change) && !users.contains(name) {
            let text = "an export has no passwords; set them with `baton user alter`";
            report.note(Verdict::Differs, at, name, text);
        }
    }
    Ok((report, changes.len() as u64))
}

fn is_user(definition: &Value) -> bool {
    definition["command"] == "user_create"
}

fn name_of(definition: &Value) -> &str {
    let names = [&definition["name"], &definition["entry"]["name"], &definition["source"]];
    names.into_iter().find_map(Value::as_str).unwrap_or_default()
}
