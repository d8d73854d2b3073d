//! `dmpmqmsg` and `runmqdlq`, as the commands that do their work.

use std::ffi::OsString;
use std::process::ExitCode;

use super::exit::{Ending, Exit};
use super::flags::{Arguments, Syntax};
use super::pass_on;
use crate::target::Binding;

const LOGIN: &str = "set BATON_LOGIN and BATON_PASSWORD_FILE";

static DMPMQMSG: Syntax = Syntax {
    usage: "dmpmqmsg [-m QMgr] [-c] [-i | -I InputQueue] [-o OutputQueue] [-f | -F File] [-a a] \
            [-p] [-r Range] [-t MessagesPerCommit] [-w Seconds]",
    misuse: 2,
    most_operands: 0,
    working: "-m= -c -i= -I= -o= -f= -F= -a= -p -r= -t= -w=",
    without_effect: &[
        ("-b= -l=", "it needs no buffer or library"),
        ("-C=", "every field of a message is kept"),
        ("-d= -P=", "messages are written whole and as they are, in one layout"),
        ("-D=", "messages are put without a pause"),
        ("-q", "the summary is always given"),
    ],
    refused: &[
        ("-g= -s= -S= -e= -E= -x= -X= -T=", "choose messages with `baton unload --selector`"),
        ("-h", "`baton dlq retry` sends dead letters on"),
        ("-u=", LOGIN),
    ],
};

static RUNMQDLQ: Syntax = Syntax {
    usage: "runmqdlq [-c] [QName [QMgrName]] < Rules",
    misuse: 2,
    most_operands: 2,
    working: "-c",
    without_effect: &[],
    refused: &[("-u=", LOGIN)],
};

fn binding(arguments: &Arguments) -> Binding {
    if arguments.has("-c") { Binding::Client } else { Binding::LocalOrDefault }
}

pub fn runmqdlq(words: Vec<OsString>) -> Ending<ExitCode> {
    let arguments = RUNMQDLQ.parse(words)?;
    let operands = arguments.operands.iter().map(String::as_str);
    let manager = arguments.operands.get(1).filter(|name| !name.trim().is_empty());
    let manager = manager.map(|name| format!("--qmgr={name}"));
    let words = ["run"].into_iter().chain(manager.as_deref()).chain(operands);
    Ok(pass_on("dlq", words, binding(&arguments)))
}

/// One of Baton's commands, as it is put together.
struct Call {
    command: &'static str,
    words: Vec<String>,
}

impl Call {
    fn new(command: &'static str, manager: Option<&str>) -> Self {
        Self { command, words: Vec::new() }.with("qmgr", manager)
    }

    fn with(mut self, option: &str, value: Option<impl ToString>) -> Self {
        self.words.extend(value.map(|value| format!("--{option}={}", value.to_string())));
        self
    }

    fn switched(mut self, option: &str, is_on: bool) -> Self {
        self.words.extend(is_on.then(|| format!("--{option}")));
        self
    }

    fn run(self, queues: &[&str], arguments: &Arguments) -> ExitCode {
        let words = self.words.iter().map(String::as_str).chain(["--"]);
        pass_on(self.command, words.chain(queues.iter().copied()), binding(arguments))
    }
}

pub fn dmpmqmsg(words: Vec<OsString>) -> Ending<ExitCode> {
    let arguments = &DMPMQMSG.parse(words)?;
    let input = arguments.value(arguments.one_of(&["-i", "-I"])?.unwrap_or("-i"))?;
    let file = arguments.value(arguments.one_of(&["-f", "-F"])?.unwrap_or("-f"))?;
    let (output, consumes) = (arguments.value("-o")?, arguments.has("-I") || arguments.has("-p"));
    let (from, to) = match Vec::from_iter(arguments.values("-m"))[..] {
        [from, to] if input.is_some() && output.is_some() => (Some(from), Some(to)),
        _ => (arguments.value("-m")?, arguments.value("-m")?),
    };
    let (skipped, count) = arguments.value("-r")?.map_or(Ok((0, None)), |text| {
        range(text).ok_or_else(|| DMPMQMSG.misused("-r takes x, x..y, x#y or #y, counted from 1"))
    })?;
    let batch = arguments.number::<u64>("-t")?.filter(|size| *size > 0);
    let unload = Call::new("unload", from).with("wait", arguments.number::<u64>("-w")?);
    let load = Call::new("load", to).with("batch", batch);
    let load = load.with("skip", Some(skipped).filter(|it| *it > 0)).with("count", count);
    let ignore = |flags: &[&str]| {
        for flag in flags.iter().filter(|flag| arguments.has(flag)) {
            DMPMQMSG.note(format_args!("{flag} has no effect with this source and target"));
        }
    };
    match (input, output, file) {
        (None, Some(queue), Some(file)) => {
            ignore(&["-a", "-p", "-w"]);
            Ok(load.with("file", Some(file).filter(|it| *it != "stdin")).run(&[queue], arguments))
        }
        (Some(source), Some(target), None) if !consumes => {
            ignore(&["-a"]);
            let spool = tempfile::tempdir().map_err(Exit::unexpected)?;
            let file = spool.path().join("copy.jsonl");
            let unload = unload.with("count", count.map(|count| count.saturating_add(skipped)));
            Ok(match unload.with("file", Some(file.display())).run(&[source], arguments) {
                ExitCode::SUCCESS => {
                    load.with("file", Some(file.display())).run(&[target], arguments)
                }
                failed => failed,
            })
        }
        (Some(_), ..) if skipped > 0 => {
            Err(DMPMQMSG.misused("-r must begin at 1 here; use `baton unload --selector`"))
        }
        (Some(source), Some(target), None) if from == to => {
            ignore(&["-a", "-t", "-w"]);
            Ok(Call::new("move", from).with("count", count).run(&[source, target], arguments))
        }
        (Some(_), Some(_), None) => {
            Err(DMPMQMSG.misused("to move messages to another queue manager, go by way of a file"))
        }
        // The usual way to clear a queue. An unload takes messages only into a file that keeps them.
        (Some(queue), None, Some("/dev/null")) if consumes && count.is_none() => {
            ignore(&["-a", "-t", "-w"]);
            let mut purge = Call::new("queue", from);
            purge.words.push("purge".to_owned());
            Ok(purge.run(&[queue], arguments))
        }
        (Some(queue), None, file) => {
            ignore(&["-t"]);
            let appends = arguments.values("-a").any(|mode| mode.contains('a'));
            let file = file.filter(|it| *it != "stdout");
            let unload =
                unload.with("file", file).with("format", Some("qload")).with("count", count);
            let unload = unload.switched("append", appends && file.is_some());
            let unload =
                unload.switched("force", arguments.has("-F") && !appends && file.is_some());
            Ok(unload.switched("consume", consumes).run(&[queue], arguments))
        }
        _ => Err(DMPMQMSG.misused("give one source and one target, of which one is a queue")),
    }
}

/// How many messages to pass over, and how many then to take.
fn range(text: &str) -> Option<(u64, Option<u64>)> {
    let number = |text: &str| text.parse::<u64>().ok();
    let (first, count) = match (text.split_once('#'), text.split_once("..")) {
        (Some(("", count)), _) => (1, number(count)?),
        (Some((first, count)), _) => (number(first)?, number(count)?),
        (_, Some((first, last))) => {
            (number(first)?, number(last)?.checked_sub(number(first)?)?.checked_add(1)?)
        }
        _ => (number(text)?, 1),
    };
    (count > 0).then_some((first.checked_sub(1)?, Some(count)))
}
