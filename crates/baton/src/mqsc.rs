//! `baton mqsc`: IBM MQ's `runmqsc`.

use std::fmt::Display;
use std::io::{self, BufRead, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use baton_compat::mqsc::{self, NOT_RUN, Options, Session};
use baton_compat::{Finding, Manager, Report, Verdict};
use baton_model::ReasonCode;
use baton_model::admin::AdminRequest;
use clap::Args;
use serde_json::json;

use crate::compat::{NO_SUCH_MANAGER, NOT_AVAILABLE};
use crate::context::Context;
use crate::estate::{Encoding, Prompt, Remote, rehearsal};
use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[command(after_help = "Exit status: 0 done, 10 some command failed, 20 the script was not run.

Examples:
  baton mqsc --check -f estate.mqsc
  baton mqsc QM1 < estate.mqsc
  echo 'DISPLAY QLOCAL(*) WHERE(CURDEPTH GT 0)' | baton mqsc -e")]
pub struct Mqsc {
    /// The queue manager's name, as for --qmgr
    #[arg(value_name = "QMGR")]
    manager_name: Option<String>,
    /// The script [default: standard input]
    #[arg(short = 'f', long)]
    file: Option<PathBuf>,
    /// Do not copy the commands to the output
    #[arg(short = 'e', long)]
    no_echo: bool,
    /// Check only the syntax, without a queue manager
    #[arg(short = 'v', long, conflicts_with = "check")]
    verify: bool,
    /// Change nothing, and print what works, what differs and what is unsupported
    #[arg(long)]
    check: bool,
    /// Log in as this user, whose password is the first line of standard input
    #[arg(short = 'u', value_name = "USER", conflicts_with = "check")]
    mqsc_user: Option<String>,
    /// Connect as a client, and not as the owner of a queue manager that crtmqm made
    #[arg(short = 'c')]
    as_client: bool,
    /// runmqsc's flags for commands by way of another queue manager, or of none
    #[arg(short = 'w', short_alias = 'm', hide = true, overrides_with = "indirect")]
    indirect: Option<String>,
    #[arg(short = 'x', short_alias = 'n', hide = true)]
    elsewhere: bool,
    #[command(flatten)]
    encoding: Encoding,
}

/// The exit status for wrong usage, which for this command is runmqsc's.
pub fn usage_status() -> u8 {
    let is_mqsc =
        |word: std::ffi::OsString| word == "mqsc" || Path::new(&word).ends_with("runmqsc");
    if std::env::args_os().take(2).any(is_mqsc) { NOT_RUN } else { 2 }
}

fn cannot_write(error: io::Error) -> Failure {
    Failure::cannot("write to standard output")(error)
}

/// What is not runmqsc's own output goes to standard error, since scripts read the other.
fn remark(text: impl Display) {
    let _ = write!(io::stderr(), "{text}");
}

fn tell(findings: &[Finding]) {
    for finding in findings {
        let label = match finding.verdict {
            Verdict::Works => continue,
            Verdict::Differs => "differs",
            Verdict::WithoutEffect => "kept, without effect",
            Verdict::FailsClosed => "cannot be enforced, so fails closed",
            Verdict::Unsupported => "unsupported",
            Verdict::Error => "error",
        };
        remark(format_args!("baton: {label}: {finding}\n"));
    }
}

fn read_password() -> Outcome<String> {
    let is_typed = io::stdin().is_terminal();
    // The terminal conceals what is typed, and the line is then erased.
    remark(if is_typed { "Enter password: \x1b[8m" } else { "" });
    let mut line = String::new();
    let read = io::stdin().lock().read_line(&mut line);
    remark(if is_typed { "\x1b[0m\x1b[1A\x1b[2K" } else { "" });
    read.map_err(Failure::cannot("read the password"))?;
    Ok(line.trim_end_matches(['\r', '\n']).to_owned())
}

impl Mqsc {
    pub fn run(self, context: &Context) -> ExitCode {
        ExitCode::from(self.status(context).unwrap_or_else(|failure| {
            failure.report();
            NOT_RUN
        }))
    }

    fn status(&self, context: &Context) -> Outcome<u8> {
        if self.indirect.is_some() || self.elsewhere {
            return Err(Failure::new("-w, -x, -m and -n are not supported; give --url instead"));
        }
        let context = &context.for_manager(self.manager_name.as_deref(), self.as_client);
        let manager = self.manager_name.clone().filter(|name| !name.starts_with('*'));
        let options = Options { is_quiet: self.no_echo, manager, ..Options::default() };
        if self.check {
            return self.rehearse(context, Options { is_rehearsal: true, ..options });
        }
        let mut remote = if self.verify { None } else { Some(self.connect(context)?) };
        let manager = remote.as_mut().map(|it| it as &mut dyn Manager);
        let (mut report, mut out) = (Report::default(), BufWriter::new(io::stdout()));
        if self.file.is_none() && io::stdin().is_terminal() && !context.json {
            let options = Options { is_interactive: true, ..options };
            return converse(Session::new(manager, "line", options, &mut out, &mut report));
        }
        let (source, mut text) = (self.encoding.read(self.file.as_deref())?, Vec::new());
        let shown: &mut dyn Write = if context.json { &mut text } else { &mut out };
        let status =
            Session::new(manager, &source.name, options, shown, &mut report).run(&source.text);
        let status = status.map_err(cannot_write)?;
        if context.json {
            let output = String::from_utf8_lossy(&text);
            let all = json!({ "status": status, "output": output, "findings": report.findings() });
            context.print(&all, String::new)?;
        } else {
            tell(report.findings());
        }
        Ok(status)
    }

    fn connect(&self, context: &Context) -> Outcome<Remote> {
        // A script reads IBM's message from standard output.
        let say = |message: &str| drop(writeln!(io::stdout(), "{message}"));
        let mut builder = context.builder().inspect_err(|_| say(NOT_AVAILABLE))?;
        if let Some(user) = &self.mqsc_user {
            builder = builder.credentials(user, read_password()?);
        }
        Remote::connect(builder)?.map_err(|refusal| {
            let is_unknown = match refusal.code {
                ReasonCode::HOST_NOT_AVAILABLE => {
                    self.manager_name.is_some() && !context.target.is_named()
                }
                code => code == ReasonCode::Q_MGR_NAME_ERROR,
            };
            say(if is_unknown { NO_SUCH_MANAGER } else { mqsc::unavailable(&refusal) });
            refusal.into()
        })
    }

    fn rehearse(&self, context: &Context, options: Options) -> Outcome<u8> {
        let source = self.encoding.read(self.file.as_deref())?;
        let (mut likeness, basis) = rehearsal(context)?;
        let mut manager = |request: AdminRequest| likeness.ask(request);
        let (mut report, mut out) = (Report::default(), io::sink());
        let session =
            Session::new(Some(&mut manager), &source.name, options, &mut out, &mut report);
        let status = session.run(&source.text).map_err(cannot_write)?;
        let all = json!({ "status": status, "basis": basis, "findings": report.findings() });
        context.print(&all, || format!("{report}\n{basis} Nothing was changed."))?;
        Ok(status)
    }
}

fn converse(mut session: Session<'_>) -> Outcome<u8> {
    let mut prompt = Prompt::new("mqsc", mqsc::complete)?;
    let (mut goes_on, mut told) = (session.begin().map_err(cannot_write)?, 0);
    loop {
        let findings = session.report().findings();
        tell(&findings[told..]);
        told = findings.len();
        let Some(line) = (if goes_on { prompt.read("")? } else { None }) else {
            return session.end().map_err(cannot_write);
        };
        goes_on = session.line(&line).map_err(cannot_write)?;
    }
}
