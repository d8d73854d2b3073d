//! `dmpmqcfg`: the export, or a part of it.

use std::ffi::OsString;
use std::process::ExitCode;

use baton_compat::mqsc::{self, Exported};
use clap::Parser;

use super::exit::{Ending, Exit};
use super::flags::{Arguments, Syntax};
use crate::context::Context;
use crate::estate::Remote;
use crate::export::write_out;
use crate::failure::Outcome;
use crate::target::Binding;

static DMPMQCFG: Syntax = Syntax {
    usage: "dmpmqcfg [-m QMgrName] [-c default] [-a] [-z] [-n Name] [-t Type] \
            [-x object | authrec | chlauth | sub | all] [-o mqsc | 1line | 2line]",
    misuse: 2,
    most_operands: 0,
    working: "-m= -c= -a -z -n= -t= -x= -o=",
    without_effect: &[("-q= -w=", "no queue carries the answers")],
    refused: &[
        ("-r=", "connect to that queue manager itself"),
        ("-s=", "use RESET CHANNEL"),
        ("-u=", "set BATON_LOGIN and BATON_PASSWORD_FILE"),
    ],
};

/// The words of `-t`, and what an export calls each.
const TYPES: [(&str, &str); 11] = [
    ("authinfo", "AUTHINFO"),
    ("channel chl", "CHANNEL"),
    ("clntconn clcn", "CHANNEL"),
    ("comminfo comm", "COMMINFO"),
    ("listener lstr", "LISTENER"),
    ("namelist nl", "NAMELIST"),
    ("process prcs", "PROCESS"),
    ("queue q", "QUEUE"),
    ("qmgr", "QMGR"),
    ("service srvc", "SERVICE"),
    ("topic top", "TOPIC"),
];
/// The words of `-x` for what is not an object.
const RECORDS: [&str; 3] = ["authrec", "chlauth", "sub"];

/// The connection's options, which here come only from variables.
#[derive(Parser)]
struct Variables {
    #[command(flatten)]
    context: Context,
}

#[derive(Default, PartialEq)]
struct Selection {
    /// Words of `-x`. If there are none, all are wanted.
    parts: Vec<String>,
    /// A row of [`TYPES`].
    kind: Option<(&'static str, &'static str)>,
    name: Option<String>,
}

impl Selection {
    fn of(arguments: &Arguments) -> Ending<Self> {
        let mut parts = Vec::from_iter(arguments.values("-x").map(str::to_lowercase));
        if parts.iter().any(|part| part == "all") {
            parts.clear();
        }
        if let Some(other) =
            parts.iter().find(|it| *it != "object" && !RECORDS.contains(&it.as_str()))
        {
            return Err(DMPMQCFG.misused(format_args!("-x {other} is not supported")));
        }
        let word = arguments.value("-t")?.map(str::to_lowercase).filter(|word| word != "all");
        let kind = word.map(|word| {
            let found = TYPES.into_iter().find(|(words, _)| words.split(' ').any(|it| it == word));
            found.ok_or_else(|| DMPMQCFG.misused(format_args!("-t {word} is no type of object")))
        });
        let name = arguments.value("-n")?.filter(|name| *name != "*").map(str::to_owned);
        Ok(Self { parts, kind: kind.transpose()?, name })
    }

    fn has(&self, command: &Exported) -> bool {
        let record = RECORDS.into_iter().find(|it| it.eq_ignore_ascii_case(command.object));
        let says = |parameter: &str| command.parameters.iter().any(|it| it == parameter);
        let is_of_kind = self.kind.is_none_or(|(words, object)| match (record, words) {
            (Some("authrec"), "clntconn clcn") => says("OBJTYPE(CLNTCONN)"),
            (Some("authrec"), _) => says(&format!("OBJTYPE({object})")),
            (Some("chlauth"), _) => words == "channel chl",
            _ => {
                command.object == object && says("CHLTYPE(CLNTCONN)") == (words == "clntconn clcn")
            }
        });
        let has_name = self.name.as_ref().is_none_or(|name| match name.strip_suffix('*') {
            Some(prefix) => command.name.starts_with(prefix),
            None => command.name == *name,
        });
        let part = record.unwrap_or("object");
        is_of_kind && has_name && (self.parts.is_empty() || self.parts.iter().any(|it| it == part))
    }
}

pub fn dmpmqcfg(words: Vec<OsString>) -> Ending<ExitCode> {
    let arguments = DMPMQCFG.parse(words)?;
    let selection = Selection::of(&arguments)?;
    let layout = arguments.value("-o")?.unwrap_or("mqsc").to_lowercase();
    if !["mqsc", "1line", "2line"].contains(&layout.as_str()) {
        return Err(DMPMQCFG.misused(format_args!("-o {layout} is not supported")));
    } else if arguments.value("-c")?.is_some_and(|it| !it.eq_ignore_ascii_case("default")) {
        return Err(DMPMQCFG.misused("-c takes only `default`; give the channel in MQSERVER"));
    }
    let variables = Variables::try_parse_from(["dmpmqcfg"]);
    let mut context = variables.map_err(|it| Exit::new(2, it.to_string().trim()))?.context;
    context.target.binding = Binding::LocalOrDefault;
    let context = context.for_manager(arguments.value("-m")?, arguments.has("-c"));
    let dumped = dump(&context, &arguments, &selection, &layout);
    Ok(dumped.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS))
}

fn dump(context: &Context, arguments: &Arguments, selection: &Selection, layout: &str) -> Outcome {
    let mut remote = Remote::connect(context.builder()?)??;
    let mut commands = mqsc::export_commands(&mut remote, arguments.has("-a"))?;
    commands.retain(|command| selection.has(command));
    let lines = commands.iter().map(|command| {
        let (head, parameters) = (&command.head, command.parameters.join(" "));
        match layout {
            "1line" => format!("{head} {parameters}\n"),
            "2line" if !parameters.is_empty() => format!("{head} +\n   {parameters}\n"),
            _ => format!("{command}\n"),
        }
    });
    let mut text = String::from_iter(lines);
    // Whoever keeps this as a backup must learn what it lacks.
    if *selection == Selection::default() {
        let whole = mqsc::export(&mut remote)?;
        let remarks = Vec::from_iter(whole.lines().filter(|line| line.starts_with('*')));
        if remarks.len() > 1 && !arguments.has("-z") {
            DMPMQCFG.note("MQSC cannot express some definitions; see the comments at the end");
        }
        text.extend(remarks.iter().map(|line| format!("{line}\n")));
    }
    write_out(&text)
}
