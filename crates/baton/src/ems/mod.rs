//! `baton ems` and `baton import ems`.

mod flags;
mod import;
mod link;
mod terminal;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use baton_compat::Report;
use baton_compat::ems::{Ending, OneManager, Options, Shell};
use baton_model::access::PASSWORD;
use baton_model::admin::AdminRequest;
use clap::Args;
use flags::Connection;
pub use flags::with_long_flags;
pub use import::Import;
use link::Link;
use serde_json::json;

use crate::context::Context;
use crate::estate::{Encoding, Source, rehearsal};
use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[command(after_help = "These options may have one dash, as tibemsadmin's do. Without -script, \
commands come from the terminal or from standard input. Type `help` for them.

Examples:
  baton ems
  baton ems -script destinations.ems --check
  baton ems -server tcp://mq:7222 -user ops -pwdfile ops.password -script destinations.ems -ignore")]
pub struct Ems {
    /// Run the commands in this file, up to the first that fails
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Go on after a command that fails, though not after a syntax error
    #[arg(long)]
    ignore: bool,
    /// Change nothing, and report what works, what differs and what is unsupported
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    encoding: Encoding,
    #[command(flatten)]
    connection: Connection,
}

impl Ems {
    pub fn run(self, context: &Context) -> ExitCode {
        match self.succeeds(context) {
            Ok(true) => ExitCode::SUCCESS,
            Ok(false) => ExitCode::FAILURE,
            Err(failure) => failure.report(),
        }
    }

    fn succeeds(&self, context: &Context) -> Outcome<bool> {
        let mut link = Link::new(context, &self.connection)?;
        let (is_script, asks_login) = (self.script.is_some(), self.connection.user.is_none());
        if !is_script && io::stdin().is_terminal() {
            if self.check || context.json {
                return Err(Failure::usage("--check and --json need -script, or standard input"));
            }
            return terminal::converse(&mut link, Options { asks_login, ..Options::default() });
        }
        let Source { name, text } = self.encoding.read(self.script.as_deref())?;
        // Standard input is taken as if it were typed.
        let options = Options {
            echoes: is_script,
            ignores_failures: self.ignore || !is_script,
            ignores_syntax: !is_script,
            asks_login: asks_login && !is_script,
            answers_prompts: !is_script,
            ..Options::default()
        };
        let mut report = Report::default();
        if self.check {
            let (mut likeness, said) = match self.connection.is_given() {
                true => link.rehearsal()?,
                false => rehearsal(context)?,
            };
            let manager = &mut |request| likeness.ask(without_password(request));
            let options = Options { ignores_failures: true, ignores_syntax: true, ..options };
            let ran = Shell::new(&mut OneManager(manager), options, &mut io::sink(), &mut report)
                .script(&name, &text);
            ran.map_err(Failure::cannot("check"))?;
            let summary =
                json!({ "changed": false, "checked": said, "findings": report.findings() });
            context.print(&summary, || format!("{report}\n{said} Nothing was changed."))?;
            return Ok(!report.has_errors());
        }
        let (mut captured, mut stdout) = (Vec::new(), io::stdout());
        let out: &mut dyn Write = if context.json { &mut captured } else { &mut stdout };
        let mut shell = Shell::new(&mut link, options, out, &mut report);
        let ending = shell.script(&name, &text).and_then(|ending| {
            // A probe runs nothing but `exit`, and wants to know whether the server answers.
            let is_probe = ending == Ending::Done && !shell.has_tried_to_connect();
            if is_probe && self.connection.server.is_some() { shell.start() } else { Ok(ending) }
        });
        let ending = ending.map_err(Failure::cannot("write to standard output"))?;
        if context.json {
            let output = String::from_utf8_lossy(&captured);
            context
                .print(&json!({ "output": output, "findings": report.findings() }), String::new)?;
        }
        Ok(ending == Ending::Done || (ending == Ending::Failed && self.ignore))
    }
}

/// Only a real server hashes passwords.
fn without_password(mut request: AdminRequest) -> AdminRequest {
    if let AdminRequest::UserCreate { attributes, .. }
    | AdminRequest::UserAlter { attributes, .. } = &mut request
    {
        attributes.remove(PASSWORD);
    }
    request
}
