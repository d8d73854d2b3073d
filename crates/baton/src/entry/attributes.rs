//! The attributes of services, processes and listeners, under MQSC's names.

use baton_client::admin::Settings;
use baton_model::admin::EntryKind;

use crate::failure::{Failure, Outcome};

/// A name, its value's form, and its meaning. Of a choice, the first word is the default.
type Attribute = (&'static str, &'static str, &'static str);

const DESCRIPTION: Attribute = ("DESCR", "TEXT", "What it is for");

const SERVICE: &[Attribute] = &[
    DESCRIPTION,
    ("CONTROL", "MANUAL|QMGR|STARTONLY", "With the last two, it starts with the queue manager"),
    ("SERVTYPE", "COMMAND|SERVER", "A server runs at most once at a time"),
    ("STARTCMD", "PROGRAM", "One that [[programs.service]] in the host's baton.toml allows"),
    ("STARTARG", "ARGUMENTS", "Split at blanks, with quotes; +QMNAME+ is the queue manager's name"),
    ("STOPCMD", "PROGRAM", "Runs before the service is sent SIGTERM"),
    ("STOPARG", "ARGUMENTS", "+MQ_SERVER_PID+ is a server's process id"),
    ("STDOUT", "FILE", "Appended to; the host must allow it"),
    ("STDERR", "FILE", "Likewise"),
];

const PROCESS: &[Attribute] = &[
    DESCRIPTION,
    ("APPLICID", "COMMAND", "A program that [[programs.trigger]] allows, and its first arguments"),
    ("APPLTYPE", "TEXT", "Passed on in trigger messages"),
    ("ENVRDATA", "ARGUMENTS", "They follow the MQTMC2; with a final &, the monitor does not wait"),
    ("USERDATA", "TEXT", "Passed on to the program"),
];

const LISTENER: &[Attribute] = &[
    DESCRIPTION,
    ("CONTROL", "MANUAL|QMGR|STARTONLY", "With the last two, it starts with the queue manager"),
    ("PORT", "PORT", "On the address of the first --listen; by default 1414"),
    ("IPADDR", "ADDRESS", "Narrows a first --listen that is on every interface"),
    ("TRPTYPE", "TCP", "There is no other"),
];

fn catalogue(kind: EntryKind) -> &'static [Attribute] {
    match kind {
        EntryKind::Service => SERVICE,
        EntryKind::Listener => LISTENER,
        _ => PROCESS,
    }
}

pub fn help(kind: EntryKind, example: &str) -> String {
    let line = |(name, form, meaning): &Attribute| {
        format!("  {}={form}\n      {meaning}\n", name.to_lowercase())
    };
    let lines: String = catalogue(kind).iter().map(line).collect();
    format!("Attributes (an empty value unsets one):\n{lines}\nExample:\n  baton {kind} {example}")
}

pub fn amend(kind: EntryKind, own: &mut Settings, changes: Vec<(String, String)>) -> Outcome {
    let mut seen = Vec::new();
    for (name, value) in changes {
        let is_named = |it: &&Attribute| it.0.eq_ignore_ascii_case(name.trim());
        let Some(&(name, form, _)) = catalogue(kind).iter().find(is_named) else {
            let names = Vec::from_iter(catalogue(kind).iter().map(|it| it.0)).join(", ");
            return Err(Failure::usage(format_args!(
                "a {kind} has no attribute `{name}`; use one of {}",
                names.to_lowercase()
            )));
        };
        if seen.contains(&name) {
            return Err(Failure::usage(format_args!("`{name}` is given twice")));
        }
        seen.push(name);
        let value = value.trim();
        let checked = match form {
            _ if value.is_empty() => {
                own.remove(name);
                continue;
            }
            "PORT" => value.parse::<u16>().ok().map(|port| port.to_string()),
            _ if form == "TCP" || form.contains('|') => {
                form.split('|').find(|word| word.eq_ignore_ascii_case(value)).map(str::to_owned)
            }
            _ => Some(value.to_owned()),
        };
        let expected = if form == "PORT" { "0 to 65535" } else { form };
        let wrong = || Failure::usage(format_args!("{name}={value}: expected {expected}"));
        own.insert(name.to_owned(), checked.ok_or_else(wrong)?);
    }
    Ok(())
}
