//! `baton import ems`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use baton_compat::ems::{Configuration, FileKind};
use baton_compat::{Manager, Report, Verdict};
use baton_model::admin::{AdminReply, AdminRequest};
use clap::{Args, Subcommand};
use serde_json::json;

use crate::context::Context;
use crate::estate::{Encoding, Remote, rehearsal};
use crate::export::ImportJson;
use crate::failure::{Failure, Outcome};
use crate::output::counted;

#[derive(Subcommand)]
pub enum Import {
    /// Define all that a TIBCO EMS server's configuration does, or else nothing
    Ems(ImportEms),
    /// Define all that a JSON export has, or else nothing
    Json(ImportJson),
}

#[derive(Args)]
#[command(after_help = "It creates and alters, but deletes nothing, so it can be run again.

Examples:
  baton import ems /opt/tibco/ems/data --check --toml baton.toml
  baton import ems tibemsd.conf
  baton import ems queues.conf")]
pub struct ImportEms {
    /// tibemsd.conf, tibemsd.json, one of the other files, or their folder
    path: PathBuf,
    /// Change nothing, and only report
    #[arg(long)]
    check: bool,
    /// What the file holds, if its name does not tell: tibemsd, json, queues, acl and so on
    #[arg(long = "as", value_name = "KIND")]
    kind: Option<FileKind>,
    /// Write the suggested baton.toml to this new file
    #[arg(long, value_name = "FILE")]
    toml: Option<PathBuf>,
    #[command(flatten)]
    encoding: Encoding,
}

impl Import {
    pub fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Ems(import) => import.run(context),
            Self::Json(import) => import.run(context),
        }
    }
}

impl ImportEms {
    fn run(self, context: &Context) -> Outcome {
        let (mut report, encoding) = (Report::default(), self.encoding.encoding.as_deref());
        let configuration = Configuration::read(&self.path, self.kind, encoding, &mut report);
        let (mut likeness, said) = rehearsal(context)?;
        let mut manager = |request: AdminRequest| match request.is_query() {
            true => likeness.ask(request),
            false => likeness.ensure(request).map(|()| AdminReply::Done),
        };
        let commands = configuration.plan(&mut manager, &mut report);
        let toml = configuration.suggested_toml(&mut report);
        let errors = report.of(Verdict::Error).count() as u64;
        let applies = errors == 0 && !self.check && !commands.is_empty();
        if errors == 0 {
            self.write_toml(toml.as_deref())?;
        }
        if applies {
            let remote: &mut dyn Manager = &mut Remote::connect(context.builder()?)??;
            remote.apply(commands)?;
        }
        let summary = json!({ "changed": applies, "checked": said, "findings": report.findings(), "toml": toml });
        context.print(&summary, || {
            let toml = toml.as_ref().filter(|_| errors == 0 && self.toml.is_none());
            let toml =
                toml.map(|text| format!("\nSuggested baton.toml\n\n{text}")).unwrap_or_default();
            let ending = if applies {
                "Imported.".to_owned()
            } else {
                format!("{said} Nothing was changed.")
            };
            format!("{report}{toml}\n{ending}")
        })?;
        match report.of(Verdict::Error).next() {
            Some(first) => Err(Failure::new(format!("{}, from {first}", counted(errors, "error")))),
            None => Ok(()),
        }
    }

    /// One that already says the same is left, so that the command can be repeated.
    fn write_toml(&self, text: Option<&str>) -> Outcome {
        let Some(path) = &self.toml else { return Ok(()) };
        let text =
            text.ok_or_else(|| Failure::usage("--toml needs tibemsd.conf or the JSON form"))?;
        if path.is_file() && std::fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
            return Ok(());
        }
        let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(Failure::cannot(format!("create {}", path.display())))
    }
}
